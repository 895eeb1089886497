"""The gate on compiled kernels alone."""

from zlgate.judge import binaries, predicates
from zlgate.judge.case_verdict import fail
from zlgate.judge.merging import nothing_judged
from zlgate.judge.policy import CasePolicy, Policy, for_cases
from zlgate.model.case import Case
from zlgate.model.metrics import Metrics
from zlgate.model.run import Run
from zlgate.model.units import some
from zlgate.model.verdict import CaseVerdict, Comparison, Outcome, Verdict


def judge_compiled(head: Run, base: Run, policy: Policy) -> Verdict:
    before, now = ({case.id: case for case in run.cases} for run in (base, head))
    gone = [case for case in base.cases if case.id not in now and not case.stands_for_module]
    cases = [*head.cases, *gone]
    runner = head.origin.runner
    all_limits = list(for_cases(policy, cases, (runner.name, runner.backend)))
    verdicts = [
        _judge_case(before.get(case.id), now.get(case.id), case, limits, runner.name)
        for case, limits in zip(cases, all_limits, strict=True)
    ]
    gaps = list(filter(None, [nothing_judged(verdicts, has_baseline=False)]))
    unloaded = any(case.stands_for_module for case in base.cases)
    if unchecked := [
        each.id
        for each, limits in zip(verdicts, all_limits, strict=True)
        if each.head
        and limits.gates
        and (before[each.id].failed if each.id in before else unloaded)
    ]:
        gaps.append(
            f"The base did not import or compile, so the spills of {some(unchecked)} were not "
            "compared. If this change mends the base, add a `Perf-Accept` trailer."
        )
    outcome: Outcome = (
        "fail" if any(each.blocks for each in verdicts) else "inconclusive" if gaps else "pass"
    )
    comparison = Comparison(runner.name, runner.backend, head.origin.commit, base.origin.commit)
    comparison.runner_name = runner.name
    comparison.baseline_runs = 1
    comparison.confirmation = True
    comparison.dirty = head.origin.kind == "dirty"
    return Verdict(outcome, verdicts, [], gaps, [comparison])


def _judge_case(
    base: Case | None, head: Case | None, case: Case, limits: CasePolicy, runner: str
) -> CaseVerdict:
    verdict = CaseVerdict(
        case.id, case.op, case.params, "SUCCESS", "new", runner=runner, source=case.source
    )
    verdict.predicates = predicates.of_existence(base, head)
    verdict.base = Metrics() if base and base.state == "ok" else None
    if head is None or head.state != "ok":
        verdict.cause = head.headline if head else "it launches no Triton kernel at the head"
        verdict.change = (
            "broken" if head and head.failed else "missing" if verdict.base else "unchanged"
        )
        verdict.status = "SKIPPED"
        verdict.error = head.message if head and head.failed else None
    else:
        verdict.head = Metrics()
        verdict.predicates += binaries.of_resources(base, head, limits, timed=False)
        if verdict.base:
            verdict.change = "unchanged"
            verdict.cause = binaries.differences(base, head)
            verdict.recompiled = not binaries.identical(base, head)
    if not all(each.passed for each in verdict.predicates):
        fail(verdict, base, head, limits, head_complete=True)
        verdict.change = "regressed" if verdict.head and verdict.base else verdict.change
    return verdict
