"""Whether a kernel's outputs are its reference's."""

import math
import sys
from collections.abc import Iterator
from numbers import Number
from typing import Any

import numpy as np

from zlgate.measure.timing.arrays import as_bytes_if_packed, is_packed, is_tensor
from zlgate.model.errors import ZlgateError

# Five to ten roundings for the 16-bit types. Wider types get more, since their error comes
# from the order of long sums rather than from the last rounding.
_TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2, "bfloat16": 4e-2}
_TOLERANCES |= {"complex128": 1e-9, "complex64": 1e-4}
_FLOAT8_TOLERANCE = 0.25
_CHUNK = 1 << 24
_SAMPLE = 4099


def mismatch(outputs: list[Any], expected: list[Any], tolerance: Any) -> str | None:
    """What is wrong with `outputs`, or None.

    A `tolerance` of t allows t × (|expected| + the output's typical size) at each element, so that
    small outputs, such as a long softmax's, are not all within tolerance of zero. A pair is
    `(rtol, atol)` as in torch.
    """
    if len(outputs) != len(expected):
        return f"{len(outputs)} outputs, but the reference gives {len(expected)}"
    for number, (ours, theirs) in enumerate(zip(outputs, expected, strict=True), 1):
        if fault := _compare(ours, theirs, tolerance):
            return fault if len(outputs) == 1 else f"output {number}: {fault}"
    return None


def _compare(ours: Any, theirs: Any, tolerance: Any) -> str | None:
    if not (_is_numeric(ours) and _is_numeric(theirs)):
        if type(ours) is type(theirs) and ours == theirs:
            return None
        return f"gave {_summary(ours)}, but the reference gives {_summary(theirs)}"
    if is_packed(ours) or is_packed(theirs):
        tolerance = 0
    ours, theirs = _alike(as_bytes_if_packed(ours), as_bytes_if_packed(theirs))
    if tuple(ours.shape) != tuple(theirs.shape):
        return f"shape {tuple(ours.shape)}, but the reference's is {tuple(theirs.shape)}"
    if tolerance is None:
        tolerance = max(_default_tolerance(ours), _default_tolerance(theirs))
    relative, absolute = _bounds(tolerance, theirs)
    exact = not (relative or absolute)

    size = math.prod(ours.shape)
    wrong = nans = shared_nans = 0
    worst = (0.0, "")
    with np.errstate(all="ignore"):
        for (start, got), (_, want) in zip(
            _chunks(ours, exact), _chunks(theirs, exact), strict=True
        ):
            both_nan = (got != got) & (want != want)
            bad = (got != want) & ~both_nan
            if not exact:
                bad &= ~(abs(got - want) <= absolute + relative * abs(want)) | (
                    abs(want) == math.inf
                )
            shared_nans += int(both_nan.sum())
            if not bad.any():
                continue
            wrong += int(bad.sum())
            nans += int((bad & (got != got)).sum())
            error = abs(_widened(got) - _widened(want))
            error[error != error] = math.inf
            error[~bad] = -1
            at = int(error.argmax())
            if float(error[at]) >= worst[0]:
                index = ", ".join(map(str, np.unravel_index(start + at, tuple(ours.shape))))
                allowed = absolute + relative * abs(want[at].item())
                text = f"error {float(error[at]):.3g}, allowed {allowed:.3g}"
                if not math.isfinite(error[at]):
                    text = f"{got[at].item():.3g} for {want[at].item():.3g}"
                worst = float(error[at]), f"{text} at [{index}]" if index else text
    if size and shared_nans == size:
        return "every value is NaN, as in the reference"
    if nans:
        return f"NaN in {nans:,} of {size:,} values"
    return f"{worst[1]}; {wrong:,} of {size:,} values differ" if wrong else None


def _is_numeric(value: Any) -> bool:
    return is_tensor(value) or isinstance(value, Number | np.ndarray | np.generic)


def _summary(value: Any) -> str:
    return "an array" if hasattr(value, "shape") else repr(value)[:60]


def _alike(ours: Any, theirs: Any) -> tuple[Any, Any]:
    if not (is_tensor(ours) or is_tensor(theirs)):
        return np.asarray(ours), np.asarray(theirs)
    device = (ours if is_tensor(ours) else theirs).device
    ours, theirs = (sys.modules["torch"].as_tensor(each, device=device) for each in (ours, theirs))
    return ours.detach(), theirs.detach()


def _default_tolerance(array: Any) -> float:
    name = str(array.dtype).removeprefix("torch.")
    return _FLOAT8_TOLERANCE if name.startswith("float8") else _TOLERANCES.get(name, 0.0)


def _bounds(tolerance: Any, expected: Any) -> tuple[float, float]:
    parts = tolerance if isinstance(tolerance, tuple | list) else [tolerance]
    if len(parts) > 2 or not all(isinstance(p, int | float) and 0 <= p < math.inf for p in parts):
        raise ZlgateError(f"`tolerance` is {tolerance!r}. Give a number, or (rtol, atol)")
    if len(parts) == 2:
        return parts[0], parts[1]
    return parts[0], parts[0] * _typical_size(expected) if tolerance else 0.0


def _typical_size(array: Any) -> float:
    """The upper quartile of a sample's distinct sizes.

    So neither a few huge values nor a mask, which counts once, stretches the tolerance.
    """
    flat = array.reshape(-1)
    sample = abs(_widened(flat[:: len(flat) // _SAMPLE | 1])).tolist()
    sizes = sorted({size for size in sample if size < math.inf})
    return float(sizes[3 * (len(sizes) - 1) // 4]) if sizes else 0.0


def _chunks(array: Any, exact: bool) -> Iterator[tuple[int, Any]]:
    """Pieces small enough to widen on a card that the case nearly fills."""
    flat = array.reshape(-1)
    for start in range(0, len(flat), _CHUNK):
        chunk = flat[start : start + _CHUNK]
        yield start, chunk if exact and not _default_tolerance(chunk) else _widened(chunk)


def _widened(chunk: Any) -> Any:
    if is_tensor(chunk):
        return chunk.cdouble() if chunk.is_complex() else chunk.double()
    return chunk.astype(np.result_type(chunk.dtype, np.float64))
