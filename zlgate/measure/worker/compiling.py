"""Compiling one case of a `Kernel`, on tensors that have shapes and no memory."""

from dataclasses import dataclass, replace
from typing import Any

from zlgate.measure.kernel import Kernel
from zlgate.measure.timing.inputs import as_arguments, bound
from zlgate.measure.timing.trial import skip_if_unmet, tiling_of
from zlgate.model.case import Case, Measurement
from zlgate.model.compiled import COMPILED, Details
from zlgate.tuning.triton_internals import compile_for, compiled_by


@dataclass(frozen=True)
class _AbsentCard:
    """Enough of a `Gpu` for `requires` and `tiling`."""

    architecture: str

    @property
    def backend(self) -> str:
        return "cuda" if self.architecture.startswith("sm_") else "rocm"

    def free_memory(self) -> int:
        return 1 << 50


def prepare(target: str) -> None:
    """Before the suite is imported, so that it chooses its sizes for a GPU."""
    compile_for(target)
    Kernel.device = "cuda"


def compile_case(
    kernel: Kernel, case: Case, params: Any, named: dict[str, Any], target: str
) -> Measurement:
    card: Any = _AbsentCard(target)
    if skipped := skip_if_unmet(kernel, case, params, named, card):
        return Measurement(skipped)
    kernel.device = "meta"
    try:
        inputs = kernel.inputs(*params)
    except NotImplementedError as error:
        return Measurement(case.ended("skipped", str(error) or "not implemented"))
    launches = compiled_by(bound(kernel.kernel, as_arguments(inputs)))
    # With no card, no tuner has chosen a config.
    untuned = launches and not any(launch.config for launch in launches)
    tiling = tiling_of(kernel, {}, params, card) if untuned else None
    details = Details(launches, tiling=tiling).to_json()
    case = replace(case, unit="launches", timer=COMPILED, details=details)
    return Measurement(case, [[len(launches)]])
