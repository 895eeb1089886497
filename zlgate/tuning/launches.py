"""Watching an untimed call for what Triton does in it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from zlgate.model.compiled import Launch, format_config


@dataclass
class Seen:
    interpreted: bool = False
    launches: list[Launch] = field(default_factory=list)
    configs: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each autotuned function, the config that its tuner chose."""
    timings: dict[Any, dict[Any, Any]] = field(default_factory=dict)
    """For each tuner that tuned during the call, its configs' milliseconds."""
    unreadable: str | None = None
    """Why a launch's binary could not be described."""
    trying: str | None = None
    """Set by whoever launches each config in turn."""

    @property
    def config(self) -> str | None:
        named = len(self.configs) > 1
        parts = (
            (f"{name}: " if named else "") + format_config(each)
            for name, each in self.configs.items()
        )
        return "; ".join(parts) or None


def settings_of(config: Any) -> dict[str, Any]:
    """Enough to launch with this config again. The rarer options are named only when set."""
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    if config.num_ctas != 1:
        settings["num_ctas"] = config.num_ctas
    if config.maxnreg is not None:
        settings["maxnreg"] = config.maxnreg
    return settings


@contextmanager
def watch(*, binaries: bool = True) -> Iterator[Seen]:
    """Imports nothing: a suite that has not loaded Triton launches no Triton kernel."""
    seen = Seen()

    def tune(run: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        before = getattr(tuner, "configs_timings", None)
        result = run(tuner, *args, **kwargs)
        seen.configs[tuner.base_fn.__name__] = settings_of(tuner.best_config)
        if getattr(tuner, "configs_timings", None) is not before:
            seen.timings[tuner] = tuner.configs_timings
        return result

    def interpret(run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        seen.interpreted = True
        return run(*args, **kwargs)

    def launch(run: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        compiled = run(function, *args, **kwargs)
        try:
            seen.launches.append(_described(compiled, function, args, kwargs, seen.trying))
        except Exception as error:  # a binary that cannot be read is no fault of the kernel's
            seen.unreadable = f"{type(error).__name__}: {error}"
        return compiled

    hooks = {("autotuner", "Autotuner"): tune, ("interpreter", "InterpretedFunction"): interpret}
    hooks |= {("jit", "JITFunction"): launch} if binaries else {}
    with ExitStack() as stack:
        for (module, name), hook in hooks.items():
            if loaded := sys.modules.get(f"triton.runtime.{module}"):
                stack.enter_context(around_run(getattr(loaded, name), hook))
        yield seen


def _described(
    compiled: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], config: str | None
) -> Launch:
    from zlgate.tuning.resources import launch_of

    if callable(grid := kwargs["grid"]):
        defaults = {each.name: each.default for each in function.params}
        grid = grid(defaults | dict(zip(function.arg_names, args, strict=False)) | kwargs)
    return launch_of(compiled, grid, config)


@contextmanager
def around_run(owner: Any, hook: Callable[..., Any]) -> Iterator[None]:
    """Makes `owner.run` call `hook`, with the real method as its first argument."""
    run = owner.run
    owner.run = lambda *args, **kwargs: hook(run, *args, **kwargs)
    try:
        yield
    finally:
        owner.run = run
