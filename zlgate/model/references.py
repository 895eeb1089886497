"""The named references of every case of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa

from zlgate.model.case import Rounds
from zlgate.model.ragged import Ints
from zlgate.model.samples import Samples, unnested


@dataclass(frozen=True)
class References:
    names: list[str]
    """For all cases in turn."""
    samples: Samples
    """One entry for each of `names`."""
    case_offsets: Ints
    """Where each case's references start."""

    @classmethod
    def of(cls, cases: Sequence[Mapping[str, Rounds]]) -> Self | None:
        """None if no case has any. A round that is not finite is left out, and fails no case."""
        if not any(cases):
            return None
        rounds = [
            [samples for samples in own if np.isfinite(samples).all()]
            for case in cases
            for own in case.values()
        ]
        offsets = np.cumsum([0, *map(len, cases)])
        return cls(list(chain.from_iterable(cases)), Samples.of(rounds), offsets)

    @classmethod
    def from_arrow(cls, names: pa.ChunkedArray, samples: pa.ChunkedArray) -> Self:
        all_names, offsets = unnested(names.combine_chunks())
        all_samples, sample_offsets = unnested(samples.combine_chunks())
        if not np.array_equal(offsets, sample_offsets):
            raise ValueError("its references' names do not match their samples")
        by_name = Samples.from_arrow(pa.chunked_array([all_samples]))
        return cls(all_names.to_pylist(), by_name, offsets)

    def to_arrow(self) -> tuple[pa.Array, pa.Array]:
        """The names and the samples, each as one list a case."""
        names = pa.ListArray.from_arrays(self.case_offsets, pa.array(self.names, pa.string()))
        return names, pa.ListArray.from_arrays(self.case_offsets, self.samples.to_arrow())

    def rounds(self, case: int) -> dict[str, Rounds]:
        return {self.names[at]: self.samples.rounds(at) for at in self._entries(case)}

    def figures(self, case: int) -> dict[str, float]:
        """NaN for a reference that was not timed."""
        return {self.names[at]: float(self.samples.typical[at]) for at in self._entries(case)}

    def _entries(self, case: int) -> range:
        return range(*self.case_offsets[case : case + 2])
