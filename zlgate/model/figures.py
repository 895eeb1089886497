"""What judging takes from a case's samples."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from zlgate.model.ragged import Floats


class Typical(NamedTuple):
    """Of a typical round: its median sample, and its fastest."""

    median: Floats
    fastest: Floats


class Figures(NamedTuple):
    """Arrays of one shape, whose last axis is the case. NaN stands for what was not measured."""

    kernel: Typical
    reference: Typical

    def map(self, function: Callable[[Floats], Any]) -> "Figures":
        return Figures(*(Typical(*map(function, role)) for role in self))

    def at(self, rows: Any) -> "Figures":
        return self.map(lambda values: values[rows])

    @staticmethod
    def stack(parts: Iterable["Figures"]) -> "Figures":
        """Along a new first axis."""
        roles = zip(*parts, strict=True)
        return Figures(*(Typical(*map(np.array, zip(*role, strict=True))) for role in roles))

    @staticmethod
    def median_of(parts: Sequence["Figures"]) -> "Figures":
        return Figures(*map(Typical._make, np.median(parts, axis=0)))
