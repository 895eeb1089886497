"""The base class of a kernel benchmark."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from zlgate.measure.gpu.detect import current_gpu
from zlgate.model.errors import ZlgateError

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class _Device:
    def __get__(self, instance: object, owner: type) -> str:
        return "cuda" if current_gpu() else "cpu"


class _Op:
    def __get__(self, instance: object, owner: type) -> str:
        return _WORD_START.sub("_", owner.__name__).lower()


class Kernel(ABC):
    """A kernel and its reference, measured for each combination of asv's `params`.

    `bytes`, `flops`, `tolerance` and `requires` are each a value, or a method that takes the
    same arguments as `inputs`. docs/benchmarks.md describes every attribute.
    """

    op: Any = _Op()
    """The name in reports; by default the class's, in snake case."""
    device: Any = _Device()
    """`"cuda"` on CUDA and ROCm, else `"cpu"`."""

    reference: Callable[..., Any] | None = None
    """Takes the inputs too, and gives the right answer and the time to beat."""
    bytes: Any = None
    flops: Any = None
    tolerance: Any = None
    requires: Any = None
    tiling: Callable[..., Any] | None = None
    """Takes the tuner's config and the parameters, and gives a spec as `zlgate tiles` reads it."""

    timing: str = "auto"
    cache: str = "cold"
    rounds: int = 3
    noise_percent: float = 0.5
    max_seconds: float = 0.25

    # asv hides a benchmark's past results when its version, by default a hash of code, changes.
    version: str = "1"

    @abstractmethod
    def inputs(self, *params: Any) -> Any:
        """The kernel's arguments: a tuple, a dict of keywords, or a single value.

        Random generators are seeded beforehand. Raise NotImplementedError to skip the case.
        """

    @abstractmethod
    def kernel(self, *inputs: Any) -> Any:
        """Runs the kernel. Gives its outputs, or None if it works in place."""

    def track_latency(self, *params: Any) -> Any:
        """How asv finds the benchmark, and how it runs outside zlgate's environment."""
        from zlgate.measure.timing.trial import measure_kernel
        from zlgate.model.case import Case

        names = getattr(self, "param_names", [])
        named = dict(zip(reversed(names), reversed(params), strict=False))
        case = Case(self.op, self.op)
        measurement, _ = measure_kernel(self, case, params, named, current_gpu(), graphs=False)
        if measurement.case.failed:
            raise ZlgateError(measurement.case.message)
        return {"samples": measurement.rounds[0], "number": 1} if measurement.rounds else math.nan

    track_latency.unit = "seconds"  # type: ignore[attr-defined]
    track_latency.type = "time"  # type: ignore[attr-defined]
