"""What a verdict has to say beside its cases: the evidence that it lacks, and warnings."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from zlgate.judge.case_verdict import Sides, lost_reference
from zlgate.judge.movement import Movement
from zlgate.judge.policy import CasePolicy, Policy, names
from zlgate.model.case import INTERPRETER, SECONDS, Case
from zlgate.model.metrics import INTERPRETED, OVER_PEAK
from zlgate.model.origin import Origin
from zlgate.model.run import Run
from zlgate.model.selection import Selection
from zlgate.model.units import count, percent, some
from zlgate.model.verdict import CaseVerdict


def gaps(
    origin: Origin,
    verdicts: list[CaseVerdict],
    limits: list[CasePolicy],
    moved: dict[str, Movement],
) -> Iterator[str]:
    if not origin.complete:
        yield "The head's run was cut short. Measure it again."
    if uncompared := [
        verdict.id
        for verdict, limit in zip(verdicts, limits, strict=True)
        if verdict.change == "unsure" and verdict.id not in moved and limit.gates
    ]:
        yield (
            f"Not compared, since the timer, cache mode or unit changed: {some(uncompared)}. "
            "If that is intended, add a `Perf-Accept` trailer."
        )
    if unresolved := [case_id for case_id, movement in moved.items() if movement.unresolved]:
        yield (
            f"Confirmation stopped before it could clear {some(unresolved)}, far slower on the "
            "first pass. Compare again on the runner, or raise `confirm_seconds`."
        )


def unasked(base: Run | None, cases: list[Case]) -> Iterator[str]:
    """A case that the base was never asked for is not known to be new."""
    if base and not base.origin.selection.whole:
        absent = (case for case in cases if case.id not in base.index and case.state == "ok")
        if ids := [case.id for case in absent if not base.origin.selection.takes(case)]:
            yield f"The base was measured only in part, without {some(ids)}. Add `--measure`."


def unjudged(base: Run | None, head: Run, only: Selection) -> int:
    """How many of the base's cases the head's own filter left out, though `only` takes them."""
    if not (base and head.origin.selection.filtered):
        return 0
    absent = (case for case in base.cases if case.id not in head.index and only.takes(case))
    return sum(not head.origin.selection.takes(case) for case in absent)


def of_coverage(
    base: Run | None, head: Run, policy: Policy, cases: list[Case], only: Selection
) -> Iterator[str]:
    if left := unjudged(base, head, only):
        yield f"`--bench` left {count(left, 'case')} of the baseline unjudged."
    if base and (modules := [case.id for case in base.cases if case.stands_for_module]):
        yield f"On the base, {some(modules)} did not import, so its cases count as new."
    if base and base.origin.foreign_suite:
        yield "The base was measured with another commit's suite: a removed case would go unseen."
    if not (only.whole and head.origin.selection.whole):
        return
    for rule in policy.rules:
        if rule.runner == "*" and not any(rule.covers(case, ("",)) for case in cases):
            yield f"The rule for `{rule}` matches no case."
    for glob in policy.accept:
        if not any(names(glob, case) for case in cases):
            yield f"The accepted glob `{glob}` matches no case."


def of_fixed_cases(
    head: Run, baseline: Sequence[Run], all_sides: list[Sides], limits: list[CasePolicy]
) -> Iterator[str]:
    """A case that the base fails or skips counts as new, whatever it took before that."""
    fixed = [
        (sides, 1 + limit.unconfirmed_tolerance_percent / 100)
        for sides, limit in zip(all_sides, limits, strict=True)
        if sides.base and sides.base.state != "ok"
        if sides.case.state == "ok" and sides.case.unit == SECONDS
    ]
    if not fixed:
        return
    rows = head.rows([sides.case.id for sides, _ in fixed])
    slowest = np.fmax.reduce([run.figures[0, run.rows_like(head)[rows]] for run in baseline])
    slower = [
        sides.case.id
        for (sides, allowed), past in zip(fixed, slowest.tolist(), strict=True)
        if past > 0 and sides.head_figures[0] > allowed * past
    ]
    if slower:
        yield f"Not run on the base, and slower now than in every run before that: {some(slower)}."


def of_drift(verdicts: list[CaseVerdict], runs: int) -> Iterator[str]:
    drifts = {verdict.id: verdict.drift for verdict in verdicts if verdict.drift}
    worst = sorted(drifts, key=lambda case_id: -abs(math.log(drifts[case_id])))
    if named := ", ".join(f"`{case_id}` {percent(drifts[case_id])}" for case_id in worst[:3]):
        yield (
            f"Drift: {count(len(worst), 'case')} crept past the tolerance over the last "
            f"{count(runs, 'run')}, in small steps: {named}{', …' * (len(worst) > 3)}. "
            "To gate that, compare with a release: `--base TAG`."
        )


def of_cases(
    verdicts: list[CaseVerdict], moved: dict[str, Movement], measured_peak: bool
) -> Iterator[str]:
    findings: dict[str, list[str]] = {}
    for verdict in verdicts:
        for text in _findings(verdict, moved.get(verdict.id), measured_peak):
            findings.setdefault(text, []).append(verdict.id)
    for text, ids in findings.items():
        yield f"{text}: {some(ids)}."
    if any(verdict.timer == INTERPRETER for verdict in verdicts):
        yield INTERPRETED


def _findings(
    verdict: CaseVerdict, movement: Movement | None, measured_peak: bool
) -> Iterator[str]:
    base = verdict.base
    head = verdict.head
    if head is None:
        return
    if lost_reference(base, head):
        yield "The reference is gone, and with it the speedup and the check of the result"
    if movement and movement.reference == "faster" and movement.change != "regressed":
        fell = base and base.speedup and head.speedup and head.speedup < base.speedup * 0.98
        if fell:
            yield "The speedup fell only because the reference got faster"
    if (head.bw_util_percent or 0) > 100 and not measured_peak:
        yield OVER_PEAK
