"""The gate: a run against its baseline."""

from collections.abc import Iterable, Iterator, Sequence

from zlgate.judge.case_verdict import Sides, judge_case, lost_reference
from zlgate.judge.causes import Circumstances, op_ratios
from zlgate.judge.confirm import Remeasure, confirm
from zlgate.judge.first_pass import FirstPass
from zlgate.judge.merging import nothing_judged
from zlgate.judge.movement import Movement, movements
from zlgate.judge.policy import CasePolicy, Policy, for_cases, names
from zlgate.model.case import INTERPRETER, SECONDS, Case
from zlgate.model.errors import ZlgateError
from zlgate.model.metrics import INTERPRETED, OVER_PEAK
from zlgate.model.origin import MEASURED_PEAK, Origin
from zlgate.model.run import Run, coverage, overlay
from zlgate.model.selection import Selection
from zlgate.model.units import count, some
from zlgate.model.verdict import CaseVerdict, Comparison, Outcome, Verdict, mean_ratio

NO_BASELINE = "There is no baseline to compare with."
_MOST_RUNS = 30
_UNKNOWN = (float("nan"), float("nan"))


def compare(
    run: Run,
    baseline: Iterable[Run],
    policy: Policy | None = None,
    remeasure: Remeasure | None = None,
) -> Verdict:
    """Judges `run` against `baseline`, oldest first.

    `remeasure(case_ids)` returns one more round of those cases as `(base_run, head_run)`, or
    None if it can measure no more. It is called at most 16 times. Without it, the verdict is
    unconfirmed.
    """
    runs = list(baseline) if isinstance(baseline, Iterable) else None
    if runs is None or not all(isinstance(each, Run) for each in [run, *runs]):
        raise ZlgateError("compare() takes a run and a list of runs, as zlgate.read() gives them")
    if not isinstance(policy, Policy | None):
        raise ZlgateError(f"the policy must be a zlgate.Policy, not {type(policy).__name__}")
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
    moved, could_confirm = _measure_movement(head, baseline, all_sides, limits, budget, remeasure)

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
    for verdict in verdicts:
        verdict.runner = str(runner)

    gaps = list(_gaps(head.origin, verdicts, limits, moved))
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
        *_coverage_warnings(base, head, policy, cases, only),
        *_case_warnings(verdicts, moved, measured_peak),
    ]
    if not baseline:
        (warnings if policy.no_baseline == "pass" else gaps).append(NO_BASELINE)
    outcome: Outcome = "inconclusive" if gaps else "pass"
    if any(each.blocks for each in verdicts) or (not baseline and policy.no_baseline == "fail"):
        outcome = "fail"

    comparison = Comparison(str(runner), runner.backend, head.origin.commit or head.origin.file)
    comparison.base = (base.origin.commit or base.origin.file) if base else None
    comparison.runner_name, comparison.shard = runner.name, only.shard
    comparison.dirty = head.origin.kind == "dirty"
    comparison.baseline_runs = min(len(baseline), _MOST_RUNS)
    comparison.confirmation = could_confirm
    comparison.measured_peak = measured_peak and any(
        each.head and each.head.bw_util_percent for each in verdicts
    )
    comparison.suite_ratio, comparison.op_ratios = mean_ratio(verdicts), op_ratios(verdicts)
    return Verdict(outcome, verdicts, warnings, gaps, [comparison])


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


def _measure_movement(
    head: Run,
    baseline: Sequence[Run],
    all_sides: list[Sides],
    limits: list[CasePolicy],
    budget: float,
    remeasure: Remeasure | None,
) -> tuple[dict[str, Movement], bool]:
    """The movement of each comparable case, and whether suspects could be measured again."""
    window = baseline[-_MOST_RUNS:]
    rows = [
        row
        for row, sides in enumerate(all_sides)
        if sides.base and sides.head and _has_figure(window, sides.head)
    ]
    if not rows:
        return {}, remeasure is not None
    cases = [all_sides[row].case for row in rows]
    first = FirstPass(head, window, cases, [limits[row] for row in rows])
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
            return run.methods[row] == (case.unit, case.timer, case.cache)
    return False


def _gaps(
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


def _coverage_warnings(
    base: Run | None, head: Run, policy: Policy, cases: list[Case], only: Selection
) -> Iterator[str]:
    selection = head.origin.selection
    if base and selection.filtered:
        part = Selection(shard=only.shard)
        left = [case for case in base.cases if case.id not in head.index and part.takes(case)]
        if unjudged := sum(not selection.takes(case) for case in left):
            yield (
                f"The head was measured with `--bench`: {count(unjudged, 'case')} "
                "of the baseline went unjudged."
            )
    if base and not base.origin.selection.whole and selection.whole:
        yield "The baseline covers only a part of the suite; the other cases count as new."
    if base and base.origin.foreign_suite:
        yield "The base was measured with another commit's suite: a removed case would go unseen."
    for glob in policy.accept if only.whole else ():
        if not any(names(glob, case) for case in cases):
            yield f"The accepted glob `{glob}` matches no case."


def _case_warnings(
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
    base, head = verdict.base, verdict.head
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
