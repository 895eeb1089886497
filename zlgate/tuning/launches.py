"""Watching one untimed call for what Triton does in it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Launches:
    interpreted: bool = False
    configs: dict[str, str] = field(default_factory=dict)
    """For each autotuned function, the config that its tuner chose."""

    @property
    def config(self) -> str | None:
        if len(self.configs) > 1:
            return "; ".join(f"{name}: {config}" for name, config in self.configs.items())
        return next(iter(self.configs.values()), None)


@contextmanager
def watch() -> Iterator[Launches]:
    """Imports nothing: a suite that has not loaded Triton launches no Triton kernel."""
    seen = Launches()

    def tuned(tuner: Any) -> None:
        config = tuner.best_config
        chosen = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
        seen.configs[tuner.base_fn.__name__] = ", ".join(f"{k}={v}" for k, v in chosen.items())

    def interpreted(_: Any) -> None:
        seen.interpreted = True

    with ExitStack() as stack:
        if module := sys.modules.get("triton.runtime.autotuner"):
            stack.enter_context(_after_run(module.Autotuner, tuned))
        if module := sys.modules.get("triton.runtime.interpreter"):
            stack.enter_context(_after_run(module.InterpretedFunction, interpreted))
        yield seen


@contextmanager
def _after_run(owner: Any, note: Callable[[Any], None]) -> Iterator[None]:
    run = owner.run

    def noted(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = run(self, *args, **kwargs)
        note(self)
        return result

    owner.run = noted
    try:
        yield
    finally:
        owner.run = run
