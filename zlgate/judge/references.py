"""The figures of a case's named references, on either side of a comparison."""

import math
import statistics
from collections.abc import Sequence

from zlgate.model.run import Run

ByName = dict[str, float]
"""NaN for a reference that was not timed."""


def reference_figures(run: Run | None, case_id: str, confirmation: Sequence[ByName]) -> ByName:
    """From the rounds of confirmation, as the kernel's figure is; else from the side's own run."""
    if run is None or run.references is None or case_id not in run.index:
        return {}
    figures = run.reference_figures(run.index[case_id])
    for name in figures:
        rounds = (each.get(name, math.nan) for each in confirmation)
        if timed := [figure for figure in rounds if not math.isnan(figure)]:
            figures[name] = statistics.median(timed)
    return figures
