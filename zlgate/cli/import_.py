from pathlib import Path

import click

from zlgate.cli import options
from zlgate.cli.output import say
from zlgate.model.errors import ZlgateError


@click.command("import", short_help="Store another harness's results in the history.")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=options.FILE)
@click.option(
    "--commit",
    metavar="REF",
    help="The commit that they measured.  [default: the file's own, else HEAD]",
)
@options.history
@options.runner
def import_(
    files: tuple[Path, ...], commit: str | None, history: str | None, runner: str | None
) -> None:
    """Store result files as one run. A case that is in several of them gets further rounds.

    \b
    Example:
      zlgate import results.csv --commit main --runner h100
    """
    from dataclasses import replace

    from zlgate._files import read
    from zlgate.cli.workspace import Workspace
    from zlgate.history.store import filed, shelf_of
    from zlgate.model.origin import Origin
    from zlgate.model.run import Run
    from zlgate.model.units import count

    workspace = Workspace(history, runner)
    runs = [read(file) for file in files]
    for file, run in zip(files, runs, strict=True):
        if not run.cases:
            raise ZlgateError(f"{file} has no cases, so nothing was imported")
    first, fresh = runs[0].origin, Origin()
    origin = replace(
        first,
        id=fresh.id,
        recorded_at=fresh.recorded_at,
        commit=workspace.repository.commit(commit or first.commit or "HEAD"),
        runner=replace(first.runner, name=runner or first.runner.name),
        complete=all(run.origin.complete for run in runs),
    )
    joined = Run.of(filed(origin), (each for run in runs for each in run.measurements()))
    earlier = workspace.history.entries(shelf_of(origin.runner), str(origin.commit))
    workspace.writable_history.add(joined)
    failed = sum(case.failed for case in joined.cases)
    say(
        f"Imported {count(len(joined.cases), 'case')}{f' ({failed:,} FAILED)' * bool(failed)} "
        f"as a run of {origin.commit:.8} on the runner `{origin.runner}`"
    )
    if earlier:
        say("That commit had a run already. The newest says which cases it has.")
