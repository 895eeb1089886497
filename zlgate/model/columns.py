"""Arrow columns as Python and numpy values, without the import of `pyarrow.compute`."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from zlgate.model.ragged import Flags


def to_list(column: pa.ChunkedArray) -> list[Any]:
    """As `to_pylist`, which is ten times slower on maps and on columns of one value."""
    if _is_constant(column) and not pa.types.is_map(column.type):
        return column[:1].to_pylist() * len(column)
    array = column.combine_chunks()
    if pa.types.is_map(array.type):
        pairs = list(zip(array.keys.to_pylist(), array.items.to_pylist(), strict=True))
        return [dict(pairs[start:end]) for start, end in pairwise(array.offsets.to_pylist())]
    return array.to_pylist()


def equal(column: pa.ChunkedArray, text: str) -> Flags:
    if _is_constant(column):
        return np.full(len(column), column[:1].to_pylist() == [text])
    return column.to_numpy() == text


def _is_constant(column: pa.ChunkedArray) -> bool:
    return column[1:].equals(column[:-1])
