from pathlib import Path
from typing import Any

import click

from zlgate.cli import options


@click.command("import", short_help="Store another harness's results in the history.")
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path)
)
@click.option(
    "--commit",
    metavar="REF",
    shell_complete=options.refs,
    help="The commit that they measured.  [default: the file's own, else HEAD]",
)
@options.history
@options.runner
@options.reading
def import_(
    files: tuple[Path, ...],
    commit: str | None,
    history: str | None,
    runner: str | None,
    hints: dict[str, Any],
) -> None:
    """Store result files as one run. A case that is in several of them gets further rounds.

    Where files name no op, as perf_report's do, their own names tell their cases apart. In
    a folder, a file's name is always its op.

    asv's results folder is stored as a history: one run a file, each at its own commit.

    \b
    Examples:
      zlgate import results.json --commit main --runner h100
      zlgate import .asv/results
    """
    from zlgate.cli.context import workspace_here
    from zlgate.gate.asv_import import import_as_history, is_asv_folder
    from zlgate.gate.files import import_as_one_run

    workspace = workspace_here(history, runner)
    if not any(file.is_dir() and is_asv_folder(file) for file in files):
        import_as_one_run(workspace, files, commit, hints)
    elif len(files) > 1 or commit:
        raise click.UsageError("give asv's results folder alone, and without --commit")
    else:
        import_as_history(workspace, files[0], hints["reference"])
