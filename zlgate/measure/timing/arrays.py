"""The little that measuring needs of torch tensors and numpy arrays alike."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def leaves(value: Any) -> Iterator[Any]:
    """Everything inside nested tuples, lists and dicts."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, tuple | list):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def arrays_in(value: Any) -> list[Any]:
    found = (leaf for leaf in leaves(value) if is_tensor(leaf) or isinstance(leaf, np.ndarray))
    return [array.detach() if is_tensor(array) else array for array in found]


def on_host(array: Any) -> bool:
    return not is_tensor(array) or array.device.type == "cpu"


def size_in_bytes(array: Any) -> int:
    """A broadcast axis is counted once."""
    strides = array.stride() if is_tensor(array) else array.strides
    extents = [extent for extent, stride in zip(array.shape, strides, strict=True) if stride]
    return int(np.prod(extents)) * int(array.itemsize) if all(array.shape) else 0


def copy_of(value: Any) -> Any:
    if is_tensor(value):
        return value.detach().clone()
    return value.copy() if isinstance(value, np.ndarray) else value


def is_packed(value: Any) -> bool:
    """Two 4-bit floats to a byte, which torch can neither convert nor fill."""
    return is_tensor(value) and str(value.dtype).startswith("torch.float4")


def as_bytes_if_packed(value: Any) -> Any:
    return value.view(sys.modules["torch"].uint8) if is_packed(value) else value


def overwrite(array: Any, value: Any) -> None:
    as_bytes_if_packed(array)[...] = as_bytes_if_packed(value)


def memory_poisoner(returned: Any) -> Callable[[], None]:
    """A function that leaves NaNs in free memory, where outputs like `returned` will go next.

    torch's allocator hands a freed block out again as it is. A kernel that writes only a part of
    its output would otherwise be right, with what another config or the reference left there.
    """

    def filler(array: Any) -> Callable[[], Any]:
        shape = (size_in_bytes(array),)
        if not is_tensor(array):
            return partial(np.full, shape, 0xFF, np.uint8)
        torch = sys.modules["torch"]
        return partial(torch.full, shape, 0xFF, dtype=torch.uint8, device=array.device)

    fillers = [filler(array) for array in arrays_in(returned)]

    def poison() -> None:
        blocks = [fill() for fill in fillers]  # all at once, so that each takes its own block
        blocks.clear()

    return poison


class Snapshot:
    """The contents of some arrays, to tell whether a call changed them and to put them back."""

    def __init__(self, arrays: list[Any]):
        self._saved = [copy_of(array) for array in arrays]
        self._arrays = arrays
        self.changed: set[int] = set()
        """The positions of the arrays that have ever been found changed."""

    def undo(self) -> None:
        for position, (array, saved) in enumerate(zip(self._arrays, self._saved, strict=True)):
            if not ((array == saved) | ((array != array) & (saved != saved))).all():
                self.changed.add(position)
        self.refresh(self._arrays)

    def refresh(self, arrays: list[Any]) -> None:
        """Resets what calls change, in these arrays or in another set like them."""
        for position in self.changed:
            overwrite(arrays[position], self._saved[position])
