"""The timer for short kernels: a graph of many launches, since an event resolves only about
a microsecond. Each launch has buffers of its own, so one flush leaves all of them cold."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zlgate.measure.gpu.interface import Gpu
from zlgate.measure.timing.arrays import arrays_in, copy_of, overwrite
from zlgate.measure.timing.correctness import mismatch
from zlgate.measure.timing.timers import Call, prepare, queued

LAUNCHES = 16
_REPLAY_TOLERANCE = 0.05  # atomics make two right results differ


class NoGraph(Exception):
    """The case cannot be replayed as a graph. The attempt may have corrupted the process."""


class Graph:
    """A sampler. `last_inputs` are the arrays that the last of `calls` is given."""

    def __init__(self, calls: Sequence[Call], last_inputs: list[Any], gpu: Gpu, cold: bool):
        prepare(calls, gpu, cold=False)
        expected = list(map(copy_of, arrays_in(calls[-1].run()) or last_inputs))
        prepare(calls, gpu, cold=False)
        try:
            # The outputs are kept alive, so that no two launches share one.
            replay, self._outputs = gpu.capture(lambda: [call.run() for call in calls])
        except Exception as error:
            raise NoGraph(str(error).strip().partition("\n")[0]) from error
        prepare(calls, gpu, cold=False)
        _check_replay(replay, last_inputs, arrays_in(self._outputs[-1]), expected, gpu)
        self._sample = queued(calls, replay, gpu, cold)

    def __call__(self) -> float:
        return self._sample()


def _check_replay(
    replay: Callable[[], None], inputs: list[Any], outputs: list[Any], expected: list[Any], gpu: Gpu
) -> None:
    """A launch on a stream of the kernel's own choosing is not captured, and would time as next
    to nothing. So the outputs are overwritten, and the replay has to bring a plain call's back."""
    given = set(map(_allocation, inputs))
    for array in outputs:
        if _allocation(array) not in given:
            overwrite(array, 1)
    results = outputs or inputs
    already_right = mismatch(results, expected, (0, 0)) is None
    replay()
    gpu.synchronize()
    if already_right or mismatch(results, expected, _REPLAY_TOLERANCE):
        raise NoGraph("its replay does not give the result of a plain call")


def _allocation(array: Any) -> int:
    """The same for all views of one buffer."""
    if isinstance(array, np.ndarray):
        return id(array if array.base is None else array.base)
    return int(array.untyped_storage().data_ptr())
