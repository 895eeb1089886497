"""One verdict from those of several runners and shards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter

from zlgate.model.errors import ZlgateError
from zlgate.model.units import some
from zlgate.model.verdict import CaseVerdict, Comparison, Outcome, Verdict


def merge(
    verdicts: Sequence[Verdict], expected: Sequence[str] = (), *, every_shard: bool = True
) -> Verdict:
    """The worst outcome of them all. A runner or a shard that did not report is never a pass."""
    cases = [case for verdict in verdicts for case in verdict.cases]
    comparisons = [comparison for verdict in verdicts for comparison in verdict.comparisons]
    if len(heads := {each.head for each in comparisons if each.base_ref}) > 1:
        commits = some(sorted(f"{head:.7}" for head in heads if head))
        raise ZlgateError(f"these verdicts are of different commits: {commits}")
    gaps = [text for verdict in verdicts for text in verdict.gaps]
    reported = {comparison.runner_name for comparison in comparisons}
    if silent := [name for name in expected if name not in reported]:
        gaps.append(f"No verdict came from the runner {some(silent, 8)}. See its job.")
    if every_shard:
        gaps += _shard_gaps(comparisons, cases)

    outcomes = {verdict.outcome for verdict in verdicts}
    undecided = "inconclusive" in outcomes or gaps or not verdicts
    outcome: Outcome = "fail" if "fail" in outcomes else "inconclusive" if undecided else "pass"
    warnings = (text for verdict in verdicts for text in verdict.warnings)
    # A module that does not import is reported by every shard.
    distinct = list(
        {(case.runner, case.id): case for case in sorted(cases, key=attrgetter("blocks"))}.values()
    )
    cases = cases if len(distinct) == len(cases) else distinct
    return Verdict(outcome, cases, [*dict.fromkeys(warnings)], [*dict.fromkeys(gaps)], comparisons)


def _shard_gaps(comparisons: list[Comparison], cases: list[CaseVerdict]) -> Iterator[str]:
    by_runner: dict[tuple[str, int], list[Comparison]] = defaultdict(list)
    for comparison in comparisons:
        if comparison.shard:
            by_runner[comparison.runner_name, comparison.shard[1]].append(comparison)
    for (name, total), parts in by_runner.items():
        reported = {part.shard for part in parts}
        devices = {part.runner for part in parts}
        if lacking := [f"{n}/{total}" for n in range(1, total + 1) if (n, total) not in reported]:
            yield f"No verdict came from the shard {some(lacking, 8)} of the runner `{name}`."
        elif emptiness := nothing_judged(
            [case for case in cases if case.runner in devices],
            any(part.baseline_runs for part in parts),
        ):
            yield emptiness


def nothing_judged(cases: list[CaseVerdict], has_baseline: bool) -> str | None:
    """Why these cases, though none of them fails the gate, do not amount to a pass."""
    if not cases:
        return "There is no case to judge: the run is empty, or `--bench` matches none of it."
    if any(case.blocks for case in cases):
        return None
    if not any(case.head for case in cases):
        return "No case was measured: each one failed, was skipped or is gone."
    # After an accepted rename, say, a base case is waived and every other one is new.
    if has_baseline and not any(case.base and (case.head or case.waiver) for case in cases):
        return "No case could be compared with the baseline."
    return None
