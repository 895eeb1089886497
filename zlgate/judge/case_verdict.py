"""The verdict on one case."""

import math
from dataclasses import dataclass, replace

from zlgate.judge import binaries, predicates
from zlgate.judge.causes import Circumstances
from zlgate.judge.movement import Movement
from zlgate.judge.policy import CasePolicy
from zlgate.model.case import Case
from zlgate.model.metrics import Metrics, metrics_of
from zlgate.model.verdict import ACCEPTED, ALREADY_FAILED, NOT_REACHED, CaseVerdict, Change

_WIDEST = 700  # a larger logarithm overflows


@dataclass(slots=True)
class Sides:
    """A case on either side of the comparison, with its own run's figure and its reference's."""

    base: Case | None
    head: Case | None
    base_figures: tuple[float, float]
    head_figures: tuple[float, float]

    @property
    def case(self) -> Case:
        case = self.head or self.base
        assert case is not None
        return case


def judge_case(
    sides: Sides,
    movement: Movement | None,
    limits: CasePolicy,
    circumstances: Circumstances,
    *,
    head_complete: bool,
    measured_peak: bool,
) -> CaseVerdict:
    base = sides.base
    head = sides.head
    case = sides.case
    if movement and movement.broken:
        head = movement.broken
        movement = None
    before = sides.base_figures
    now = sides.head_figures
    if movement:
        before = movement.base, movement.base_reference
        now = movement.head, movement.head_reference
    if base and head and measured_peak and head.peak_bytes_per_second:
        # A measured peak has noise of its own, which is no change in the kernel.
        base = replace(base, peak_bytes_per_second=head.peak_bytes_per_second)

    verdict = CaseVerdict(case.id, case.op, case.params, "SUCCESS", "new")
    verdict.timer = case.timer
    verdict.source = case.source
    verdict.base = metrics_of(base, *before) if base and base.state == "ok" else None
    verdict.predicates = predicates.of_existence(base, head)
    if head and head.state == "ok":
        verdict.head = metrics_of(head, *now)
        if limits.action != "ignore":
            comparable = verdict.base if movement else None
            verdict.predicates += predicates.of_figures(comparable, verdict.head, movement, limits)
            if head.details:
                verdict.predicates += binaries.of_resources(base, head, limits, timed=True)
    verdict.change, verdict.cause = _change(base, head, movement, circumstances)
    if movement:
        _add_ratio(verdict, movement)
    if base and head and base.config and head.config and base.config != head.config:
        verdict.configs = base.config, head.config
    if head and head.details and (difference := binaries.differences(base, head)):
        verdict.recompiled = difference != binaries.IDENTICAL
        if verdict.recompiled or verdict.change != "unchanged":
            verdict.cause = "; ".join(filter(None, [verdict.cause, difference]))
    if head and head.failed:
        verdict.error = head.message

    if failed := [predicate for predicate in verdict.predicates if not predicate.passed]:
        fail(verdict, base, head, limits, head_complete=head_complete)
        if verdict.head and verdict.change not in ("regressed", "missing"):
            reasons = [verdict.cause, *(f"{each.name} {each.detail}" for each in failed[:1])]
            verdict.cause = "; ".join(filter(None, reasons))
    elif verdict.head is None:
        verdict.status = "SKIPPED"
    return verdict


def _change(
    base: Case | None, head: Case | None, movement: Movement | None, circumstances: Circumstances
) -> tuple[Change, str | None]:
    if head is None:
        return "missing", "not in the head's run"
    if head.state == "skipped":
        if base and base.state == "ok":
            return "missing", f"newly skipped: {head.headline}"
        return ("unchanged" if base else "new"), head.headline
    if head.failed:
        return "broken", head.headline
    if movement:
        return movement.change, circumstances.cause(head, movement)
    if base is None:
        return "new", None
    if base.state != "ok":
        return "new", "failed on the base" if base.failed else "skipped on the base"
    changes = [
        f"{name} changed from {old or 'none'} to {new or 'none'}"
        for name in ("unit", "timer", "cache")
        if (old := getattr(base, name)) != (new := getattr(head, name))
    ]
    return "unsure", f"not compared: {', '.join(changes)}"


def _add_ratio(verdict: CaseVerdict, movement: Movement) -> None:
    verdict.confirmed = movement.confirmed
    verdict.pairs = movement.pairs
    if movement.base > 0 and movement.head > 0 and max(-movement.low, movement.high) < _WIDEST:
        verdict.ratio = math.exp(movement.shift)
        verdict.interval = math.exp(movement.low), math.exp(movement.high)


def fail(
    verdict: CaseVerdict,
    base: Case | None,
    head: Case | None,
    limits: CasePolicy,
    *,
    head_complete: bool,
) -> None:
    verdict.status = "FAILED"
    verdict.waiver = _waiver(base, head, limits, head_complete)
    verdict.tilings = binaries.changed_tilings(base, head)


def _waiver(
    base: Case | None, head: Case | None, limits: CasePolicy, head_complete: bool
) -> str | None:
    broken = head is not None and head.failed
    if broken and base and base.failed:
        return ALREADY_FAILED
    if head is None and not head_complete:
        return NOT_REACHED
    if limits.accepted and not broken:
        return f"{ACCEPTED}: {limits.accepted}"
    if limits.action != "fail":
        rule = limits.set_by.get("action")
        who = f'the rule "{rule}"' if rule else "the policy"
        return f"{who} says to {limits.action}"
    return None


def lost_reference(base: Metrics | None, head: Metrics | None) -> bool:
    return bool(base and head and base.speedup and not head.speedup)
