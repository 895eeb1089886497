"""`pytest --zlgate`. pytest loads this for everyone who has zlgate, so it imports nothing more."""

from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.addoption(
        "--zlgate",
        action="store_true",
        help="print a FlagGems-style suite's results as folded tables, and record the run",
    )


def pytest_configure(config: Any) -> None:
    if config.getoption("--zlgate"):
        from zlgate.cli.pytest_recorder import Recorder

        config.pluginmanager.register(Recorder(config), "zlgate-recorder")
