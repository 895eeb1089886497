"""What `--measure` has to measure, given the runs that are stored already."""

from collections.abc import Callable

from zlgate.gate.change import Change
from zlgate.history.baseline import Baseline
from zlgate.model.case import MODULE
from zlgate.model.run import Run, coverage, overlay
from zlgate.model.selection import Selection

Plan = list[str | None]
"""Commits to measure. None is the working tree."""


def for_head(change: Change, runs: list[Run], selection: Selection) -> Plan:
    if change.is_only_edits:
        measured = _cover(runs, selection) and runs[-1].origin.kind == "dirty"
        return [] if measured else [None]
    return [] if _cover(runs, selection) else [change.head]


def lost_cases(head: list[Run], baseline: Callable[[], Baseline]) -> list[str]:
    """What the head's stored run failed or skipped, unlike the base. The fault may have passed."""
    if not head or set((run := overlay(head)).column("state")) <= {"ok"}:
        return []
    runs = baseline().runs
    before = {case.id: case.state for case in overlay(runs).cases} if runs else {}
    not_run = (case for case in run.cases if case.state != "ok")
    return [c.id for c in not_run if before.get(c.id, "ok" if c.failed else None) == "ok"]


def selection_for_base(change: Change, selection: Selection) -> Selection:
    """Under its old name, a renamed case may be in another shard, or not match `--bench`."""
    return Selection() if change.renames else selection


def for_base(change: Change, head: list[Run], baseline: list[Run], selection: Selection) -> Plan:
    """This waits for the head's run, since only that tells a harness's runner."""
    if not change.is_on_base_branch(head[-1].origin):
        own = (run for run in baseline if not run.origin.foreign_suite)
        baseline = [run for run in own if run.origin.commit == change.base]
        # Which cases a module has is unknown until it imports, and its fault may have passed.
        if baseline and MODULE in baseline[-1].column("benchmark"):
            return [change.base]
    return [] if _cover(baseline, selection) else [change.base]


def _cover(runs: list[Run], selection: Selection) -> bool:
    complete = all(run.origin.complete for run in runs)
    return bool(runs) and complete and coverage(runs).covers(selection)
