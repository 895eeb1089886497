"""Figures on the scale that judging works in: logarithms, signed so that larger is worse."""

import re

import numpy as np

from zlgate.judge.policy import Limits
from zlgate.model.case import BYTES, NO_UNIT, RATES, SECONDS, Case
from zlgate.model.errors import ZlgateError
from zlgate.model.ragged import Floats

# A `track_` value may be zero or negative. This is the logarithm, plus a constant, for every
# positive value that occurs in practice, and stays finite and in order for the others.
_TINY = 1e-30

_RATE = re.compile(
    r"/\s*s(ec|econd)?\b|(?<![a-z])([kmgtp]?(flop_?s|bps|ibps)|[fqi]ps|[kmg]?hz|per[ _]sec(ond)?"
    r"|speed_?up|throughput|bandwidth|bw|util|utili[sz]ation|occupancy|accuracy|efficiency)"
    r"(?![a-z])",
    re.IGNORECASE,
)

VIEWS = (
    "medians",
    "fastest samples",
    "medians, less half the reference's change",
    "fastest samples, less half the reference's change",
    "medians, relative to the reference",
    "fastest samples, relative to the reference",
)
"""Ways to score a round. The later ones shed noise that a busy machine adds."""


def score(values: Floats) -> Floats:
    scores: Floats = np.sign(values) * (np.log(np.abs(values) + _TINY) - np.log(_TINY))
    return scores


def views(figures: Floats) -> Floats:
    """Stacks one score for each of `VIEWS`, NaN where the reference is unknown.

    `figures` stacks the kernel's medians and fastest samples, then the reference's.
    """
    kernel = score(figures[:2])
    reference = score(figures[2:])
    if np.isnan(reference).all():
        return kernel[:1] if np.array_equal(kernel[0], kernel[1], equal_nan=True) else kernel
    return np.concatenate([kernel, kernel - reference / 2, kernel - reference])


def higher_is_better(case: Case, limits: Limits) -> bool:
    """Lower is better, as in asv, unless the policy, the unit or the name says otherwise."""
    if case.unit == SECONDS:
        return False
    if case.unit in RATES:
        return True
    if case.unit == NO_UNIT and not limits.better:
        raise ZlgateError(
            f"the file gives no unit for {case.id}, so its direction is unknown. "
            "Name the unit with --unit, such as GB/s or ms"
        )
    if limits.better:
        return limits.better == "higher"
    named_only = case.unit in ("unit", "", "%", "percent", "x", "ratio")
    return _RATE.search(case.op.rpartition(".")[2] if named_only else case.unit) is not None


def tolerance_percent(case: Case, limits: Limits) -> float:
    return limits.memory_tolerance_percent if case.unit == BYTES else limits.tolerance_percent
