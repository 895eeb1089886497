"""What `--measure` has to measure, given the runs that are stored already."""

from zlgate.gate.change import Change
from zlgate.model.run import Run, coverage
from zlgate.model.selection import Selection

Plan = list[str | None]
"""Commits to measure. None is the working tree."""


def for_head(change: Change, runs: list[Run], selection: Selection) -> Plan:
    if change.is_only_edits:
        measured = _cover(runs, selection) and runs[-1].origin.kind == "dirty"
        return [] if measured else [None]
    return [] if _cover(runs, selection) else [change.head]


def for_base(change: Change, head: list[Run], baseline: list[Run], selection: Selection) -> Plan:
    """This waits for the head's run, since only that tells a harness's runner."""
    if not change.is_on_base_branch(head[-1].origin):
        own = (run for run in baseline if not run.origin.foreign_suite)
        baseline = [run for run in own if run.origin.commit == change.base]
    return [] if _cover(baseline, selection) else [change.base]


def _cover(runs: list[Run], selection: Selection) -> bool:
    complete = all(run.origin.complete for run in runs)
    return bool(runs) and complete and coverage(runs).covers(selection)
