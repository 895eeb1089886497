"""Compiling a call's Triton kernels for a card that is not there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from zlgate.model.compiled import Launch, format_config
from zlgate.model.errors import ZlgateError
from zlgate.tuning.launches import around_run, settings_of, watch


@dataclass(frozen=True)
class AbsentCard:
    """Enough of a Triton driver to compile, and of a `Gpu` for `requires` and `tiling`."""

    architecture: str

    @property
    def backend(self) -> str:
        return "cuda" if self.architecture.startswith("sm_") else "rocm"

    def get_current_target(self) -> Any:
        if self.backend == "cuda":
            return GPUTarget("cuda", int(self.architecture[3:]), 32)
        return GPUTarget("hip", self.architecture, 64 if self.architecture[3] == "9" else 32)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def free_memory(self) -> int:
        return 1 << 50

    def install(self) -> None:
        triton.runtime.driver.set_active(self)


def compiled_by(call: Callable[[], object]) -> list[Launch]:
    """Nothing is launched. With no card to tune on, an autotuned kernel compiles every config."""

    def compile_only(run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return run(*args, **kwargs | {"warmup": True})

    def every_config(_: object, tuner: Any, /, *args: Any, **kwargs: Any) -> None:
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        configs = tuner.prune_configs(kwargs)
        errors = []
        for config in configs:
            tuner.best_config = config
            seen.trying = format_config(settings_of(config))
            if config.pre_hook:  # which is where a tensor descriptor gets its block shape
                config.pre_hook(tuner.nargs | kwargs | config.all_kwargs())
            try:
                tuner.fn.run(*args, **kwargs, **config.all_kwargs())
            except triton.TritonError as error:  # as the tuner would, go on to the next
                errors.append(error)
        seen.trying = None
        if len(errors) == len(configs):
            raise errors[0]

    with (
        around_run(JITFunction, compile_only),
        around_run(Autotuner, every_config),
        watch() as seen,
    ):
        call()
    if seen.unreadable:
        raise ZlgateError(f"cannot read a compiled kernel: {seen.unreadable}")
    return seen.launches
