"""How far each case moved, and how sure that is, from the first pass and any confirmation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from zlgate.judge import ranks
from zlgate.judge.confirm import Suspect, signed_views
from zlgate.judge.first_pass import FirstPass
from zlgate.judge.scores import View
from zlgate.model.case import Case
from zlgate.model.figures import Figures
from zlgate.model.notes import Doubt, Note

_FEWEST_FOR_RANKS = 4


@dataclass(slots=True)
class Movement:
    change: Literal["regressed", "improved", "unchanged", "unsure"]
    base: float
    head: float
    base_reference: float
    head_reference: float
    shift: float
    """The logarithm of head over base; `low` and `high` bound its 95% interval."""
    low: float
    high: float
    tolerance: float
    allowed: float
    """How far the figure may move in its bad direction, as a logarithm."""
    higher_is_better: bool
    reference: Literal["faster", "slower"] | None
    confirmed: bool = False
    pairs: int = 0
    view: View = View.MEDIANS
    """What `shift` was taken from."""
    doubt: Note | None = None
    """Why confirmation, though tried, did not settle the case."""
    unresolved: bool = False
    """It would fail unconfirmed, and confirmation stopped before it could tell."""
    broken: Case | None = None
    """The case as it failed on the head during confirmation."""
    base_references: Sequence[dict[str, float]] = ()
    head_references: Sequence[dict[str, float]] = ()
    """The named references' figures in each round that `base` and `head` were taken from."""


def movements(first: FirstPass, suspects: list[Suspect]) -> dict[str, Movement]:
    result = _unconfirmed(first)
    if not any(suspect.head or suspect.broken for suspect in suspects):
        for suspect in suspects:
            result[suspect.case.id].doubt = suspect.reason
        return result
    examined = {suspect.case.id for suspect in suspects}
    for case, limits in zip(first.cases, first.limits, strict=True):
        movement = result[case.id]
        waived = limits.accepted is not None or limits.action == "ignore"
        if case.id not in examined and movement.change != "unchanged" and not waived:
            movement.change = "unsure"
            movement.doubt = Doubt.NO_PLACE()
    for suspect in suspects:
        _apply(suspect, result[suspect.case.id])
    _spread_doubt(first, result, examined)
    return result


def _unconfirmed(first: FirstPass) -> dict[str, Movement]:
    worse = first.worse
    better = first.better
    suite_slower = worse.suite_shift > first.tolerance
    noticeable = worse.shift > np.maximum(first.tolerance, 2 * worse.scale * ~suite_slower)
    noticeable |= -worse.shift > np.maximum(first.tolerance, 4 * worse.scale)
    change = np.select(
        [worse.beyond_noise, better.beyond_noise, noticeable],
        ["regressed", "improved", "unsure"],
        "unchanged",
    )
    shift = worse.shift * first.sign
    runs = np.minimum((~np.isnan(worse.recent)).sum(axis=0), worse.RECENT_RUNS)
    half = 1.96 * worse.scale * np.sqrt(1 + 1 / runs)
    reference = np.where(first.reference.beyond_noise, "slower", np.full(len(shift), None))
    reference[first.reference_faster.beyond_noise] = "faster"
    columns = (
        *(change, first.base, first.head.kernel.median),
        *(first.base_reference, first.head.reference.median),
        *(shift, shift - half, shift + half, first.tolerance, worse.unconfirmed_limit),
        *(first.sign < 0, reference),
    )
    found = map(Movement, *(column.tolist() for column in columns))
    return {case.id: movement for case, movement in zip(first.cases, found, strict=True)}


def _apply(suspect: Suspect, movement: Movement) -> None:
    if suspect.broken:
        movement.broken = suspect.broken
        return
    if suspect.result == "cut short" and suspect.reason:
        movement.doubt = suspect.reason  # the unconfirmed rule stands
        return
    if suspect.claim == "reference faster":
        movement.reference = "faster" if suspect.result == "proven" else None
        if suspect.head and not movement.pairs:
            _take_rounds(suspect, movement)
        return
    if movement.confirmed and movement.change == "regressed":
        return
    beyond_noise = movement.change == "regressed"
    if suspect.head:
        _take_rounds(suspect, movement)
    movement.allowed = movement.tolerance
    movement.confirmed = suspect.result in ("proven", "cleared")
    if suspect.result == "proven":
        movement.change = "regressed" if suspect.claim == "worse" else "improved"
    elif suspect.result == "cleared":
        movement.change = "unchanged"
    else:
        movement.change = "unsure"
        ran_out = suspect.result == "cut short"
        movement.doubt = Doubt.STOPPED() if ran_out else Doubt.NOISY()
        movement.unresolved = ran_out and beyond_noise


def _take_rounds(suspect: Suspect, movement: Movement) -> None:
    """Replaces the first pass's figures, which were chosen for being extreme, with fresh ones."""
    base = Figures.stack(suspect.base).map(np.median)
    head = Figures.stack(suspect.head).map(np.median)
    movement.base = float(base.kernel.median)
    movement.head = float(head.kernel.median)
    movement.pairs = pairs = len(suspect.head)
    movement.base_references = suspect.base_references
    movement.head_references = suspect.head_references
    if (
        base.reference.median > 0 and head.reference.median > 0
    ):  # a harness may have measured the suspects alone
        movement.base_reference = float(base.reference.median)
        movement.head_reference = float(head.reference.median)
        slowed = math.log(head.reference.median / base.reference.median) * (
            -1 if movement.higher_is_better else 1
        )
        if movement.reference == "slower" and slowed <= movement.tolerance:
            movement.reference = None
    of_kernel = suspect.claim != "reference faster"
    view = suspect.view if of_kernel else View.MEDIANS
    plain = Suspect(suspect.case, "worse", 1, 0, 0, 0, base=suspect.base, head=suspect.head)
    theirs, ours = np.split(signed_views([plain])[view], 2)
    half = (movement.high - movement.low) / 2 * math.sqrt(2 / pairs)
    movement.shift = float(ranks.shift(ours, theirs)[0])
    movement.low = movement.shift - half
    movement.high = movement.shift + half
    if pairs >= _FEWEST_FOR_RANKS:
        movement.low, movement.high = (float(end[0]) for end in ranks.interval(ours, theirs))
    movement.view = view


def _spread_doubt(first: FirstPass, result: dict[str, Movement], examined: set[str]) -> None:
    """Beside a proven regression, an unexamined suspect of the same op is not `unchanged`."""
    regressed = {case.op for case in first.cases if result[case.id].change == "regressed"}
    for case, shift in zip(first.cases, first.worse.shift.tolist(), strict=True):
        movement = result[case.id]
        overlooked = case.id not in examined and movement.change == "unchanged"
        if overlooked and case.op in regressed and shift > movement.tolerance:
            movement.change = "unsure"
            movement.doubt = Doubt.NO_PLACE()
