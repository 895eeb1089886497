from pathlib import Path

import click

from zlgate.cli import options
from zlgate.cli.output import EXIT_CODES, print_text, say
from zlgate.model.errors import ZlgateError


@click.command(short_help="Find where each case moved to a new level.")
@options.branch
@options.bench
@options.format("terminal", "json")
@options.history
@options.runner
@options.settings
def steps(
    base: str | None,
    bench: tuple[str, ...],
    format: str,
    history: str | None,
    runner: str | None,
    settings_file: Path | None,
) -> int:
    """List the lasting changes past each case's tolerance, oldest first, with their commits.

    Where unmeasured commits hide which one it was, it prints the `asv find` that bisects them.

    \b
    Example:
      zlgate history steps --bench softmax
    """
    from zlgate.cli.context import trends_of, workspace_here
    from zlgate.model.selection import Selection
    from zlgate.model.units import count
    from zlgate.report import steps as report

    workspace = workspace_here(history, runner)
    selection = Selection(bench)
    if not (trends := trends_of(workspace, base or workspace.main_branch(), settings_file)):
        return EXIT_CODES["inconclusive"]
    if not any(selection.takes(case) for trend in trends for case in trend.timeline.cases):
        raise ZlgateError("--bench matches no case of the history")
    found = [
        (title, step)
        for title, trend in report.by_runner(trends).items()
        for step in trend.steps
        if selection.takes(step.case)
    ]
    found.sort(key=lambda each: each[1].positions[1])
    if found or format == "json":
        print_text(report.as_json(found) if format == "json" else report.as_text(found))
    measured = sum(len(trend.timeline.origins) for trend in trends)
    say(f"{count(len(found), 'step')} in {count(measured, 'run')}")
    return 0
