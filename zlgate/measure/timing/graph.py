"""The timer for short kernels: a graph of many launches, since an event resolves only about
a microsecond. Each launch has buffers of its own, so one flush leaves all of them cold."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zlgate.measure.gpu.interface import Gpu
from zlgate.measure.timing.arrays import copy_of, overwrite, storage_of
from zlgate.measure.timing.correctness import mismatch
from zlgate.measure.timing.inputs import Inputs
from zlgate.measure.timing.nested import arrays_in
from zlgate.measure.timing.timers import Call, prepare, queued

LAUNCHES = 16
_REPLAY_TOLERANCE = 0.05  # atomics make two right results differ


class NoGraph(Exception):
    """The case cannot be replayed as a graph. The attempt may have corrupted the process."""


class Graph:
    """A sampler. `buffers` are the inputs of `calls`, one set for each."""

    def __init__(self, calls: Sequence[Call], buffers: Sequence[Inputs], gpu: Gpu, cold: bool):
        def reset() -> None:
            prepare(calls, gpu, cold=False)
            for inputs in buffers:
                inputs.rewind()

        def last_inputs() -> list[Any]:
            return list(buffers[-1].arrays().values())

        reset()
        for call in calls[:-1]:  # so that the last draws the same random numbers as in a replay
            call.run()
        expected = list(map(copy_of, arrays_in(calls[-1].run()) or last_inputs()))
        prepare(calls, gpu, cold=False)
        try:
            # The outputs are kept alive, so that no two launches share one.
            replay, self._outputs = gpu.capture(lambda: [call.run() for call in calls])
        except Exception as error:
            raise NoGraph(str(error).strip().partition("\n")[0]) from error
        reset()
        _check_replay(replay, last_inputs(), arrays_in(self._outputs[-1]), expected, gpu)
        self._sample = queued(calls, replay, gpu, cold)

    def __call__(self) -> float:
        return self._sample()


def _check_replay(
    replay: Callable[[], None], inputs: list[Any], outputs: list[Any], expected: list[Any], gpu: Gpu
) -> None:
    """A launch on a stream of the kernel's own choosing is not captured, and would time as next
    to nothing. So the outputs are overwritten, and the replay has to bring a plain call's back."""
    given = {_allocation(part) for array in inputs for part in storage_of(array)}
    for array in outputs:
        if given.isdisjoint(map(_allocation, storage_of(array))):
            overwrite(array, 1)

    def differs(tolerance: Any) -> bool:
        return (
            mismatch(_comparable(outputs or inputs), _comparable(expected), tolerance) is not None
        )

    already_right = not differs((0, 0))
    replay()
    gpu.synchronize()
    if already_right or differs(_REPLAY_TOLERANCE):
        raise NoGraph("its replay does not give the result of a plain call")


def _comparable(arrays: list[Any]) -> list[Any]:
    """A nested tensor is compared part by part."""
    nested = (storage_of(each) if getattr(each, "is_nested", False) else [each] for each in arrays)
    return [part for parts in nested for part in parts]


def _allocation(array: Any) -> int:
    """The same for all views of one buffer."""
    if isinstance(array, np.ndarray):
        return id(array if array.base is None else array.base)
    return int(array.untyped_storage().data_ptr())
