"""Running the base again where its stored run has no figure, since the fault may have passed."""

import math
import re
from dataclasses import replace

from zlgate.judge.confirm import Remeasure
from zlgate.judge.lineup import Lineup, Sides
from zlgate.model.run import Run
from zlgate.model.selection import Selection


def with_base_retried(lineup: Lineup, remeasure: Remeasure) -> tuple[Lineup, list[str]]:
    """The lineup with whatever the base measures now, and the cases that it fails again."""
    ids = [
        sides.case.id
        for sides, limits in zip(lineup.sides, lineup.limits, strict=True)
        if limits.action == "fail" and _is_in_doubt(sides, lineup)
    ]
    if not (pair := ids and remeasure(ids)):
        return lineup, []
    base, _ = pair
    still_failing = [case.id for case in base.cases if case.state != "ok"]
    if not (recovered := [each for each in base.measurements() if each.case.state == "ok"]):
        return lineup, still_failing
    selection = Selection(tuple(f"^{re.escape(each.case.id)}$" for each in recovered))
    retry = Run.of(replace(lineup.baseline[-1].origin, selection=selection), recovered)
    return Lineup(lineup.head, [*lineup.baseline, retry], lineup.policy, lineup.only), still_failing


def _is_in_doubt(sides: Sides, lineup: Lineup) -> bool:
    if sides.base is None:  # new, unless the base's run merely lost it
        return any(sides.case.id in run.index for run in lineup.window)
    if sides.base.state == "ok" or sides.base.stands_for_module:
        return False
    if sides.head and sides.head.state == sides.base.state == "skipped":
        return not math.isnan(lineup.before_latest(sides.case.id))
    return True
