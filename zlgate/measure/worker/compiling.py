"""Compiling one case of a `Kernel`, on tensors that have shapes and no memory."""

from dataclasses import replace
from typing import Any

from zlgate.measure.kernel import Kernel
from zlgate.measure.timing.trial import bound, tiling_of, unmet
from zlgate.model.case import Case, Measurement
from zlgate.model.compiled import COMPILED, Details
from zlgate.tuning.offline import AbsentCard, compiled_by


def prepare(target: str) -> None:
    """Before the suite is imported, so that it chooses its sizes for a GPU."""
    AbsentCard(target).install()
    Kernel.device = "cuda"


def compile_case(
    kernel: Kernel, case: Case, params: Any, named: dict[str, Any], target: str
) -> Measurement:
    card: Any = AbsentCard(target)
    if skipped := unmet(kernel, case, params, named, card):
        return Measurement(skipped)
    kernel.device = "meta"
    try:
        inputs = kernel.inputs(*params)
    except NotImplementedError as error:
        return Measurement(case.ended("skipped", str(error) or "not implemented"))
    launches = compiled_by(bound(kernel.kernel, inputs))
    # With no card, no tuner has chosen a config.
    untuned = launches and not any(launch.config for launch in launches)
    tiling = tiling_of(kernel, {}, params, card) if untuned else None
    details = Details(launches, tiling=tiling).to_json()
    case = replace(case, unit="launches", timer=COMPILED, details=details)
    return Measurement(case, [[len(launches)]])
