from pathlib import Path

import click

from zlgate.cli import options
from zlgate.cli.output import BAD_INPUT, emit, say


@click.command(short_help="Measure the working tree into the history.")
@options.bench
@options.shard
@click.option(
    "--rounds",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Fresh processes for each case.  [default: each benchmark's own `rounds`]",
)
@options.report
@options.history
@options.runner
@options.settings
def run(
    bench: tuple[str, ...],
    shard: str | None,
    rounds: int | None,
    format: str,
    outputs: tuple[Path, ...],
    history: str | None,
    runner: str | None,
    settings_file: Path | None,
) -> int:
    """Measure the working tree, uncommitted edits included. (`asv run` measures the commit.)

    It runs the asv suite, or where there is none, the settings' [harness] command.

    Exits 1 if a case failed, and 2 if a module of the suite did not import. Either way, the
    other cases are measured and stored.

    \b
    Example:
      zlgate run --bench softmax --rounds 5
    """
    from zlgate.cli import settings
    from zlgate.cli.workspace import Workspace
    from zlgate.measure.rounds import record
    from zlgate.model.selection import Selection

    workspace = Workspace(history, runner)
    selection = Selection.of(bench, shard)
    if not workspace.has_suite and (
        harness := settings.load(workspace.root, settings_file).harness
    ):
        from zlgate.cli.harness import record_with

        if not selection.whole:
            raise click.UsageError("--bench and --shard need an asv suite, not a [harness] command")
        measured = record_with(harness, workspace, None, rounds)
    else:
        tools = workspace.project, workspace.writable_history, workspace.machine
        measured = record(*tools, None, selection, rounds, say)
    emit(measured, format, outputs)
    unloaded = [case for case in measured.cases if case.stands_for_module]
    for case in unloaded:
        say(f"error: {case.id}: {case.headline}")
    return BAD_INPUT if unloaded else int(any(case.failed for case in measured.cases))
