from importlib.util import find_spec
from pathlib import Path

import click

from zlgate.cli import options
from zlgate.cli.output import EXIT_CODES, emit
from zlgate.model.errors import ZlgateError


@click.command(short_help="Compile with no GPU: registers, spills, changes.")
@click.option(
    "--target",
    metavar="ARCHITECTURE",
    default="sm_90",
    show_default=True,
    help="Such as sm_80, sm_90 or gfx942.",
)
@click.option(
    "--base",
    metavar="REF",
    shell_complete=options.refs,
    help="Gate against the merge base with this branch.",
)
@click.option("--allow-empty", is_flag=True, help="With --base, pass if nothing could be compiled.")
@options.bench
@options.report
@options.settings
def inspect(
    target: str,
    base: str | None,
    allow_empty: bool,
    bench: tuple[str, ...],
    format: str,
    outputs: tuple[Path, ...],
    settings_file: Path | None,
) -> int:
    """Compile the working tree's Triton kernels for a card that need not be here.

    With --base it is a gate: it says which kernels changed, and fails if one spills more.

    \b
    Examples:
      zlgate inspect --target gfx942
      zlgate inspect --base main
    """
    from zlgate.cli.gate import Gate
    from zlgate.cli.output import say
    from zlgate.cli.publisher import Publisher
    from zlgate.cli.workspace import Workspace
    from zlgate.judge.inspection import judge_compiled
    from zlgate.measure import inspecting
    from zlgate.model.selection import Selection

    if not (find_spec("triton") and find_spec("torch")):
        raise ZlgateError(
            "inspect needs torch and triton, though no GPU: install zlgate with its `gpu` extra"
        )
    workspace = Workspace(None, None)
    selection = Selection(bench)
    publisher = Publisher(False, None, None, None, None, None)
    gate = base and Gate(workspace, base, None, selection, settings_file, publisher.labels)
    head = inspecting.inspect(workspace.project, None, target, selection, say)
    if not gate:
        if not head.cases:
            raise ZlgateError("no zlgate.Kernel of the suite launches a Triton kernel")
        emit(head, format, outputs)
        return int(any(case.failed for case in head.cases))
    before = inspecting.inspect(workspace.project, gate.fork, target, selection, say)
    verdict = judge_compiled(head, before, gate.settings)
    verdict.comparisons[0].base_ref = gate.base_ref
    verdict.warnings += gate.warnings
    if allow_empty and verdict.outcome == "inconclusive" and not any(c.head for c in verdict.cases):
        verdict.outcome = "pass"
        verdict.gaps = []
        verdict.warnings.append(f"No Triton kernel was compiled for {target}.")
    emit(verdict, format, outputs)
    publisher.publish(verdict)
    return EXIT_CODES[verdict.outcome]
