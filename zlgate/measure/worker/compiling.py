"""Compiling one case of a `Kernel`, on tensors that have shapes and no memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from zlgate.measure.kernel import Kernel
from zlgate.measure.passes import FORWARD, FULL
from zlgate.measure.timing.backward import Autograd
from zlgate.measure.timing.inputs import as_arguments, bound
from zlgate.measure.timing.settings import CaseSettings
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
    kernel: Kernel, case: Case, params: Any, named: dict[str, Any], pass_name: str, target: str
) -> Measurement:
    card: Any = _AbsentCard(target)
    settings = CaseSettings(kernel, params, pass_name)
    if skipped := settings.skip_if_unmet(case, named, card):
        return Measurement(skipped)
    kernel.device = "meta"
    try:
        inputs = kernel.inputs(*params)
    except NotImplementedError as error:
        return Measurement(case.ended("skipped", str(error) or "not implemented"))
    launches = compiled_by(partial(_ready_call, kernel, as_arguments(inputs), pass_name))
    # With no card, no tuner has chosen a config.
    untuned = launches and not any(launch.config for launch in launches)
    tiling = settings.tiling({}, card) if untuned else None
    details = Details(launches, tiling=tiling).to_json()
    case = replace(case, unit="launches", timer=COMPILED, details=details)
    return Measurement(case, [[len(launches)]])


def _ready_call(kernel: Kernel, arguments: dict[Any, Any], pass_name: str) -> Callable[[], Any]:
    if pass_name == FORWARD:
        return bound(kernel.kernel, arguments)
    call = Autograd(kernel).timed(kernel.kernel, arguments, None, with_forward=pass_name == FULL)
    if call.forward:
        call.forward()
    return call.run
