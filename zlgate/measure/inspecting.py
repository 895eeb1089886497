"""Compiling a suite's Triton kernels for a target, with no GPU."""

import re
from dataclasses import replace

from zlgate.measure.machine import Machine
from zlgate.measure.process import INSPECT_TARGET, LOADING_SECONDS
from zlgate.measure.project import Project
from zlgate.measure.rounds import SuiteSide
from zlgate.model.errors import ZlgateError
from zlgate.model.origin import Origin, Runner
from zlgate.model.progress import Say
from zlgate.model.run import Run
from zlgate.model.selection import Selection


def inspect(
    project: Project, commit: str | None, target: str, selection: Selection, say: Say
) -> Run:
    """Of a commit, or for None the working tree. A case with no Triton launch is left out."""
    if not re.fullmatch(r"sm_\d{2,3}|gfx\d{2,3}[0-9a-f]", target):
        raise ZlgateError(f"--target {target!r} is not like sm_90 or gfx942")
    runner = Runner(target, backend="cuda" if target.startswith("sm_") else "rocm")
    variables = {INSPECT_TARGET: target, "TRITON_INTERPRET": "0"}
    say(f"Compiling {commit[:8] if commit else 'the working tree'} for {target}")
    with SuiteSide.of(project, commit, Machine(runner, {}, 0), say, variables) as side:
        cases = [
            replace(each, benchmark=each.benchmark | {"timeout": LOADING_SECONDS})
            for each in side.suite.select(selection)
            if each.benchmark.get("is_kernel") or each.case.failed
        ]
        found = [each for each in side.round(cases) if each.case.state != "ok" or each.case.details]
    repository = project.repository
    edits = None if commit else repository.edits()
    origin = Origin(runner=runner).at(commit or repository.commit("HEAD"), edits)
    return Run.of(origin, found)
