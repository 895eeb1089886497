"""The gate on compiled kernels alone."""

from typing import Any

from zlgate.judge import binaries, predicates
from zlgate.judge.case_verdict import of_failure
from zlgate.judge.comparison import Context
from zlgate.judge.merging import nothing_judged
from zlgate.judge.policy import CasePolicy, Policy, for_cases
from zlgate.model.case import Case
from zlgate.model.metrics import Metrics
from zlgate.model.notes import Cause, Caveat, Gap
from zlgate.model.run import Run
from zlgate.model.verdict import CaseVerdict, Change, Comparison, Status, Verdict


def judge_compiled(
    head: Run, base: Run, policy: Policy, context: Context = Context(), allow_empty: bool = False
) -> Verdict:
    before, now = ({case.id: case for case in run.cases} for run in (base, head))
    gone = [case for case in base.cases if case.id not in now and not case.stands_for_module]
    cases = [*head.cases, *gone]
    runner = head.origin.runner
    all_limits = list(for_cases(policy, cases, (runner.name, runner.backend)))
    verdicts = [
        _judge_case(before.get(case.id), now.get(case.id), case, limits, runner.name)
        for case, limits in zip(cases, all_limits, strict=True)
    ]
    gaps = list(nothing_judged(verdicts, has_baseline=False))
    unloaded = any(case.stands_for_module for case in base.cases)
    if unchecked := [
        each.id
        for each, limits in zip(verdicts, all_limits, strict=True)
        if each.head
        and limits.gates
        and (before[each.id].failed if each.id in before else unloaded)
    ]:
        gaps.append(Gap.BASE_NOT_COMPILED(cases=unchecked))
    if allow_empty and not any(case.head or case.blocks for case in verdicts):
        notes = [*context.last_notes, Caveat.NOTHING_COMPILED(target=runner.name)]
    else:
        notes = [*context.last_notes, *gaps]
    comparison = Comparison(
        runner=runner.name,
        backend=runner.backend,
        head=head.origin.commit,
        base=base.origin.commit,
        base_ref=context.base_ref,
        dirty=head.origin.kind == "dirty",
        baseline_runs=1,
        confirmation=True,
        runner_name=runner.name,
    )
    return Verdict.of(verdicts, notes, [comparison])


def _judge_case(
    base: Case | None, head: Case | None, case: Case, limits: CasePolicy, runner: str
) -> CaseVerdict:
    found = predicates.of_existence(base, head)
    before = Metrics() if base and base.state == "ok" else None
    now = Metrics() if head and head.state == "ok" else None
    status: Status = "SUCCESS" if now else "SKIPPED"
    change: Change = "unchanged" if before else "new"
    facts: dict[str, Any] = {"runner": runner, "source": case.source}
    if head and now:
        found += binaries.of_resources(base, head, limits, timed=False)
        cause = binaries.differences(base, head) if before else None
        facts["recompiled"] = bool(before) and not binaries.identical(base, head)
    else:
        cause = Cause.MESSAGE(text=head.headline) if head else Cause.NO_LAUNCH()
        change = "broken" if head and head.failed else "missing" if before else "unchanged"
    if not all(each.passed for each in found):
        status = "FAILED"
        change = "regressed" if before and now else change
        facts |= of_failure(base, head, limits, head_complete=True)
    causes = (cause,) if cause else ()
    return CaseVerdict(
        case.id, case.op, case.params, status, change, causes, before, now, tuple(found), **facts
    )
