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
    help="A folder, git:BRANCH or s3://….  [default: ZLGATE_HISTORY, else .zlgate/history]",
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
shard = click.option(
    "--shard",
    metavar="I/N",
    help="Only the Ith of N parts of the suite, from 1/N. A case always falls in the same one.",
)
base = click.option(
    "--base",
    metavar="REF",
    help="The branch that the change is for.  [default: the pull request's base, else main]",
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


def posting(command: Command) -> Command:
    """Where a comment goes. In GitHub Actions, none of these is needed."""
    for name, metavar, text in (
        ("--link", "URL", "Where the full report is.  [default: this workflow run]"),
        ("--api-url", "URL", "For Enterprise or Gitea.  [default: GITHUB_API_URL, else GitHub's]"),
        ("--token", "TOKEN", "[default: GITHUB_TOKEN, else GH_TOKEN]"),
        ("--repo", "OWNER/NAME", "[default: GITHUB_REPOSITORY]"),
    ):
        command = click.option(name, metavar=metavar, help=text)(command)
    text = "The pull request.  [default: the event's]"
    return click.option("--pr", type=click.IntRange(1), metavar="NUMBER", help=text)(command)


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
