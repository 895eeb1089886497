"""How far each case moved, and how sure that is, from the first pass and any confirmation."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from zlgate.judge import ranks
from zlgate.judge.clearing import FAR
from zlgate.judge.confirm import Needs, Suspect, signed_views
from zlgate.judge.first_pass import FirstPass
from zlgate.judge.scores import View, score
from zlgate.model.case import Case
from zlgate.model.figures import Figures
from zlgate.model.notes import Doubt, Gap, Note

_FEWEST_FOR_RANKS = 4
_DOUBTS = {"undecided": Doubt.NOISY, "cut short": Doubt.STOPPED, "dropped": Doubt.NO_PLACE}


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
    gap: Gap | None = None
    """Set unless the case was shown either to have regressed, or not to be much slower."""
    broken: Case | None = None
    """The case as it failed on the head during confirmation."""


def movements(
    first: FirstPass, suspects: list[Suspect], *, ran_own_code: bool = False
) -> dict[str, Movement]:
    """`ran_own_code` says that each side of the pairs is known to have run its own commit."""
    result = _unconfirmed(first)
    examined = {suspect.case.id for suspect in suspects}
    any_measured = any(suspect.head or suspect.broken for suspect in suspects)
    for case, limits in zip(first.cases, first.limits, strict=True) if any_measured else ():
        movement = result[case.id]
        waived = limits.accepted is not None or limits.action == "ignore"
        if case.id not in examined and movement.change != "unchanged" and not waived:
            movement.change = "unsure"
            movement.doubt = Doubt.NO_PLACE()
    # A claim that can fail the gate has the last word.
    for suspect in sorted(suspects, key=lambda suspect: suspect.claim == "worse"):
        movement = result[suspect.case.id]
        if suspect.broken:
            movement.broken = suspect.broken
        elif not suspect.head or (suspect.result == "cut short" and suspect.reason):
            movement.doubt = suspect.reason  # the unconfirmed rule stands
        else:
            _apply(suspect, movement)
        if suspect.needs:
            movement.gap = _gap(suspect, suspect.needs, movement, ran_own_code)
            if movement.gap:
                movement.change = "unsure"
                movement.confirmed = False
    if any_measured:
        _spread_doubt(first, result, examined)
    return result


def _gap(suspect: Suspect, needs: Needs, movement: Movement, ran_own_code: bool) -> Gap | None:
    if movement.change == "regressed" or suspect.broken:
        return None
    if suspect.result == "cut short":
        looks_slower = suspect.shift > suspect.tolerance if suspect.head else movement.gap
        if looks_slower or (needs.doubted and not suspect.shown):
            return Gap.NOT_REPEATED if suspect.reason else Gap.OUT_OF_TIME
        return None
    if not suspect.shown:
        return Gap.NO_PLACE if suspect.result == "dropped" else Gap.TOO_NOISY
    fresh_base = score(Figures.stack(suspect.base).kernel.median) * suspect.sign
    moved_too = fresh_base.min() - needs.slowest_stored > max(needs.limit, FAR)
    return Gap.BASE_MOVED if moved_too and not ran_own_code else None


def _unconfirmed(first: FirstPass) -> dict[str, Movement]:
    worse = first.worse
    better = first.better
    suite_slower = worse.suite_shift > first.tolerance
    noticeable = worse.shift > np.maximum(first.tolerance, 2 * worse.scale * ~suite_slower)
    noticeable |= -worse.shift > np.maximum(first.tolerance, 4 * worse.scale)
    doubted = first.doubted_unconfirmed
    change = np.select(
        [worse.fails_unconfirmed, better.fails_unconfirmed, noticeable | doubted],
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
    found = list(map(Movement, *(column.tolist() for column in columns)))
    for column in np.flatnonzero(doubted & (change == "unsure")):
        found[column].gap = Gap.NOT_CONFIRMED
    return {case.id: movement for case, movement in zip(first.cases, found, strict=True)}


def _apply(suspect: Suspect, movement: Movement) -> None:
    if suspect.claim == "reference faster":
        movement.reference = "faster" if suspect.result == "proven" else None
        if not movement.pairs:
            _take_rounds(suspect, movement)
        return
    if movement.confirmed and movement.change == "improved" and suspect.result != "proven":
        return
    _take_rounds(suspect, movement)
    movement.allowed = movement.tolerance
    movement.confirmed = suspect.result in ("proven", "cleared")
    movement.doubt = _DOUBTS[suspect.result]() if suspect.result in _DOUBTS else None
    if suspect.result == "proven":
        movement.change = "regressed" if suspect.claim == "worse" else "improved"
    else:
        movement.change = "unchanged" if suspect.result == "cleared" else "unsure"


def _take_rounds(suspect: Suspect, movement: Movement) -> None:
    """Replaces the first pass's figures, which were chosen for being extreme, with fresh ones."""
    base = Figures.stack(suspect.base).map(np.median)
    head = Figures.stack(suspect.head).map(np.median)
    movement.base = float(base.kernel.median)
    movement.head = float(head.kernel.median)
    movement.pairs = pairs = len(suspect.head)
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
