"""The timer for short kernels: a graph of many launches, since an event resolves only about
a microsecond. Each launch has buffers of its own, so one flush leaves all of them cold."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zlgate.measure.gpu.interface import Gpu
from zlgate.measure.timing.arrays import Snapshot, arrays_in, overwrite
from zlgate.measure.timing.timers import Call, held, prepare

LAUNCHES = 16


class NoGraph(Exception):
    """The case cannot be replayed as a graph. The attempt may have spoiled the process."""


class Graph:
    """A sampler. `last_inputs` are the arrays that the last of `calls` is given."""

    def __init__(self, calls: Sequence[Call], last_inputs: list[Any], gpu: Gpu, cold: bool):
        self._outputs: list[Any] = []  # kept alive, so that no two launches share one
        try:
            replay = gpu.capture(lambda: self._outputs.extend(call.run() for call in calls))
        except Exception as error:
            raise NoGraph(str(error).strip().partition("\n")[0]) from error
        prepare(calls, gpu, cold=False)
        _prove(replay, last_inputs, arrays_in(self._outputs[-1]), gpu)
        self._sample = held(calls, replay, gpu, cold)

    def __call__(self) -> float:
        return self._sample()


def _prove(replay: Callable[[], None], inputs: list[Any], outputs: list[Any], gpu: Gpu) -> None:
    """A launch on a stream of the kernel's own choosing is not captured, and would time as next
    to nothing. So each output is marked, and the replay has to write over all the marks."""
    given = set(map(_allocation, inputs))
    fresh = [array for array in outputs if _allocation(array) not in given]
    for array in fresh:
        overwrite(array, 1)
    marked = Snapshot(fresh or inputs)
    replay()
    gpu.synchronize()
    marked.undo()
    if len(marked.changed) < max(1, len(fresh)):
        raise NoGraph("its replay left an output unwritten")


def _allocation(array: Any) -> int:
    """The same for all views of one buffer."""
    if isinstance(array, np.ndarray):
        return id(array if array.base is None else array.base)
    return int(array.untyped_storage().data_ptr())
