"""Options that mean the same in every command that has them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from zlgate.cli.output import format_of
from zlgate.report.formats import FORMATS

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)

history = click.option(
    "--history",
    metavar="WHERE",
    help="The history's folder.  [default: ZLGATE_HISTORY, else .zlgate/history]",
)
runner = click.option(
    "--runner", metavar="NAME", envvar="ZLGATE_RUNNER", show_envvar=True, help="The runner's name."
)
bench = click.option(
    "--bench",
    "-b",
    metavar="REGEX",
    multiple=True,
    help="Only the cases whose id or asv name matches. Repeatable.",
)
base = click.option(
    "--base",
    metavar="REF",
    help="The branch that the change is for.  [default: the repository's main branch]",
)
head = click.option("--head", metavar="REF", help="The commit to judge.  [default: HEAD]")
settings = click.option(
    "--settings",
    "settings_file",
    type=FILE,
    help="A settings file.  [default: zlgate.toml, or [tool.zlgate] in pyproject.toml]",
)


def _known_suffixes(_: object, __: object, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    for path in paths:
        format_of(path)  # refused now, not after minutes of measuring
    return paths


def report(command: Command) -> Command:
    command = click.option(
        "--output",
        "-o",
        "outputs",
        type=FILE,
        multiple=True,
        callback=_known_suffixes,
        help="Also write the report here, in the format of its suffix. Repeatable.",
    )(command)
    return click.option(
        "--format",
        type=click.Choice(list(FORMATS), case_sensitive=False),
        default="terminal",
        show_default=True,
        help="What goes to stdout.",
    )(command)
