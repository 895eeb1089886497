"""The gate: a run against its baseline."""

from collections.abc import Iterable, Iterator, Sequence

from zlgate.judge import caveats
from zlgate.judge.case_verdict import Sides, judge_case
from zlgate.judge.causes import Circumstances, op_ratios
from zlgate.judge.confirm import Remeasure, confirm
from zlgate.judge.drift import find_drift
from zlgate.judge.first_pass import FirstPass
from zlgate.judge.merging import nothing_judged
from zlgate.judge.movement import Movement, movements
from zlgate.judge.policy import CasePolicy, Policy, for_cases
from zlgate.model.case import SECONDS, Case
from zlgate.model.errors import ZlgateError
from zlgate.model.origin import MEASURED_PEAK
from zlgate.model.run import BASELINE_RUNS, Run, coverage, overlay
from zlgate.model.selection import Selection
from zlgate.model.units import some
from zlgate.model.verdict import CaseVerdict, Comparison, Outcome, Verdict, mean_ratio

NO_BASELINE = "There is no baseline to compare with."
_UNKNOWN = (float("nan"), float("nan"))


def compare(
    run: Run,
    baseline: Iterable[Run],
    policy: Policy | None = None,
    remeasure: Remeasure | None = None,
) -> Verdict:
    """Judges `run` against `baseline`, oldest first.

    The verdict rests on its last 30 runs, and warnings of drift on all of them.
    `remeasure(case_ids)` returns one more round of those cases as `(base_run, head_run)`, or
    None if it can measure no more. It is called at most 16 times. Without it, the verdict is
    unconfirmed.
    """
    runs = list(baseline) if isinstance(baseline, Iterable) else None
    if runs is None or not all(isinstance(each, Run) for each in [run, *runs]):
        raise ZlgateError("compare() takes a run and a list of runs, as zlgate.read() gives them")
    if not isinstance(policy, Policy | None):
        raise ZlgateError(f"the policy must be a zlgate.Policy, not {type(policy).__name__}")
    if not (remeasure is None or callable(remeasure)):
        raise ZlgateError("remeasure must be a function of the case ids")
    return judge(run, runs, policy or Policy(), remeasure, Selection())


def judge(
    head: Run, baseline: Sequence[Run], policy: Policy, remeasure: Remeasure | None, only: Selection
) -> Verdict:
    """As `compare`, on the cases that `only` takes."""
    baseline = [run for run in baseline if run.origin.complete and run.table.num_rows]
    base = _expected(baseline)
    all_sides = list(_sides(base, head, only))
    cases = [sides.case for sides in all_sides]
    runner = head.origin.runner
    limits = list(for_cases(policy, cases, (runner.name, runner.device, runner.backend)))
    budget = policy.false_alarm_percent / 100 / (only.shard[1] if only.shard else 1)
    first = _first_pass(head, baseline[-BASELINE_RUNS:], all_sides, limits)
    moved, could_confirm = _measure_movement(first, budget, remeasure)

    timed = [(case, moved[case.id]) for case in cases if case.id in moved and case.unit == SECONDS]
    circumstances = Circumstances.of(baseline[-1].origin if baseline else None, head.origin, timed)
    measured_peak = head.origin.conditions.get("peak_source") == MEASURED_PEAK
    verdicts = [
        judge_case(
            sides,
            moved.get(sides.case.id),
            case_limits,
            circumstances,
            head_complete=head.origin.complete,
            measured_peak=measured_peak,
        )
        for sides, case_limits in zip(all_sides, limits, strict=True)
    ]
    runner_title = str(runner)
    for verdict in verdicts:
        verdict.runner = runner_title
    if first:
        _add_past(verdicts, first, find_drift(head, baseline, first))

    gaps = [*caveats.gaps(head.origin, verdicts, limits, moved), *caveats.unasked(base, cases)]
    # One shard may well be empty. Whether all of them are is for `merge` to see.
    if (
        head.origin.complete
        and not only.shard
        and (emptiness := nothing_judged(verdicts, bool(baseline)))
    ):
        gaps.insert(0, emptiness)
    warnings = [
        *head.origin.warnings,
        *circumstances.warnings(),
        *caveats.of_coverage(base, head, policy, cases, only),
        *caveats.of_fixed_cases(head, baseline[-BASELINE_RUNS:], all_sides, limits),
        *caveats.of_drift(verdicts, len(baseline)),
        *caveats.of_cases(verdicts, moved, measured_peak),
    ]
    if not baseline:
        (warnings if policy.no_baseline == "pass" else gaps).append(NO_BASELINE)
    outcome: Outcome = "inconclusive" if gaps else "pass"
    if any(each.blocks for each in verdicts) or (not baseline and policy.no_baseline == "fail"):
        outcome = "fail"

    comparison = Comparison(runner_title, runner.backend, head.origin.commit or head.origin.file)
    comparison.base = (base.origin.commit or base.origin.file) if base else None
    comparison.runner_name = runner.name
    comparison.shard = only.shard
    comparison.unjudged = caveats.unjudged(base, head, only)
    comparison.dirty = head.origin.kind == "dirty"
    comparison.baseline_runs = min(len(baseline), BASELINE_RUNS)
    comparison.confirmation = could_confirm
    comparison.measured_peak = measured_peak and any(
        each.head and each.head.bw_util_percent for each in verdicts
    )
    comparison.suite_ratio = mean_ratio(verdicts)
    comparison.op_ratios = op_ratios(verdicts)
    return Verdict(outcome, verdicts, warnings, gaps, [comparison])


def hold_to_last_commit(
    verdict: Verdict, head: Run, baseline: Sequence[Run], policy: Policy, only: Selection
) -> None:
    """For a release. Unconfirmed, a case passes if any recent baseline run was as slow, since one
    fast run may be luck. That is no proof that the release's own level has held."""
    own = [run for run in baseline if run.origin.commit == baseline[-1].origin.commit]
    settled = {case.id for case in verdict.cases if case.confirmed or case.status == "FAILED"}
    strict = judge(head, own, policy, None, only).cases
    if ids := [
        c.id for c in strict if c.blocks and c.change == "regressed" and c.id not in settled
    ]:
        verdict.gaps.append(
            f"Far slower than at the tag itself, though not than before it: {some(ids)}. "
            "Compare on the runner, where that can be confirmed."
        )
        verdict.outcome = "inconclusive" if verdict.outcome == "pass" else verdict.outcome


def _expected(baseline: Sequence[Run]) -> Run | None:
    """The cases that the base is known to have.

    A run made with another commit's suite cannot say which those are, though its times serve.
    """
    if not baseline:
        return None
    own = [run for run in baseline if not run.origin.foreign_suite]
    return overlay(own if own and coverage(own).whole else baseline)


def _sides(base: Run | None, head: Run, only: Selection) -> Iterator[Sides]:
    theirs = {case.id: (case, figures) for case, figures in _figured(base)} if base else {}
    for case, figures in _figured(head):
        before, base_figures = theirs.pop(case.id, (None, _UNKNOWN))
        # A module that fails to import has no cases for a filter to match.
        if only.takes(case) or case.stands_for_module:
            yield Sides(before, case, base_figures, figures)
    for case, figures in theirs.values():
        if only.takes(case) and head.origin.selection.takes(case) and not case.stands_for_module:
            yield Sides(case, None, figures, _UNKNOWN)


def _figured(run: Run) -> Iterator[tuple[Case, tuple[float, float]]]:
    figures = zip(run.figures[0].tolist(), run.figures[2].tolist(), strict=True)
    return zip(run.cases, figures, strict=False)


def _first_pass(
    head: Run, window: Sequence[Run], all_sides: list[Sides], limits: list[CasePolicy]
) -> FirstPass | None:
    """Of the cases that can be compared, if there are any."""
    rows = [
        row
        for row, sides in enumerate(all_sides)
        if sides.base
        and sides.base.state == "ok"
        and sides.head
        and _has_figure(window, sides.head)
    ]
    cases = [all_sides[row].case for row in rows]
    return FirstPass(head, window, cases, [limits[row] for row in rows]) if rows else None


def _add_past(verdicts: list[CaseVerdict], first: FirstPass, drifts: dict[str, float]) -> None:
    columns = {case.id: column for column, case in enumerate(first.cases)}
    for verdict in verdicts:
        verdict.drift = drifts.get(verdict.id)
        if verdict.status == "FAILED" and verdict.id in columns and verdict.head:
            verdict.trend = [*first.trend(columns[verdict.id]), verdict.head.value or 0.0]


def _measure_movement(
    first: FirstPass | None, budget: float, remeasure: Remeasure | None
) -> tuple[dict[str, Movement], bool]:
    """The movement of each comparable case, and whether suspects could be measured again."""
    if first is None:
        return {}, remeasure is not None
    if remeasure is None:
        return movements(first, []), False
    suspects = first.suspects(budget)
    confirm(suspects, remeasure)
    return movements(first, suspects), not suspects or any(suspect.head for suspect in suspects)


def _has_figure(baseline: Sequence[Run], case: Case) -> bool:
    """Whether the last run that measured the case did so as the head has."""
    if case.state != "ok":
        return False
    for run in reversed(baseline):
        row = run.index.get(case.id, -1)
        if row >= 0 and run.cases[row].state == "ok":
            return run.methods[row] == case.method
    return False
