"""Where each case of a timeline moved to a new level, and stayed."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from zlgate.judge import levels
from zlgate.judge.causes import Changed, environment_changes
from zlgate.judge.noise import LASTING_RUNS
from zlgate.judge.policy import Policy, for_cases
from zlgate.judge.scores import higher_is_better, score, tolerance_percent
from zlgate.model.case import NO_UNIT
from zlgate.model.notes import format_changes
from zlgate.model.ragged import Floats, Ints
from zlgate.model.timeline import Step, Timeline, Trend


def trend_of(timeline: Timeline, policy: Policy) -> Trend:
    runner = timeline.origins[-1].runner
    cases = timeline.cases
    limits = list(for_cases(policy, cases, (runner.name, runner.device, runner.backend)))
    tolerance = np.log1p(np.array(list(map(tolerance_percent, cases, limits))) / 100)
    changes = map(environment_changes, timeline.origins, timeline.origins[1:])
    environment = {row: each for row, each in enumerate(changes, 1) if each}
    trend = Trend(timeline, {row: format_changes(each) for row, each in environment.items()})
    for column, stretches in enumerate(find(timeline.values, tolerance)):
        trend.starts.append([int(stretch.rows[0]) for stretch in stretches])
        case = cases[column]
        rising_is_good = case.unit != NO_UNIT and higher_is_better(case, limits[column])
        for old, new in steps_among(stretches, tolerance[column]):
            rows = int(old.rows[-1]), int(new.rows[0])
            worse = (new.level > old.level) != rising_is_good
            cause = _cause(timeline, column, old, new, environment)
            trend.steps.append(Step(timeline, column, *rows, old.level, new.level, worse, cause))
    return trend


@dataclass
class Stretch:
    """Runs at one level."""

    rows: Ints
    level: float


def find(values: Floats, tolerance: Floats) -> list[list[Stretch]]:
    """For each column of figures, its stretches, oldest first."""
    found = []
    for column, starts in zip(values.T, levels.starts(score(values), tolerance / 10), strict=True):
        rows = np.flatnonzero(~np.isnan(column))
        parts = np.split(rows, np.searchsorted(rows, starts)) if len(rows) else []
        stretches = [Stretch(part, float(np.median(column[part]))) for part in parts]
        found.append(_lasting(stretches))
    return found


def _lasting(stretches: list[Stretch]) -> list[Stretch]:
    """A brief one is an outlier, and joins its nearer neighbour, unless it is a stair between."""
    while len(stretches) > 1:
        for at, brief in enumerate(stretches):
            neighbours = [n for n in (at - 1, at + 1) if 0 <= n < len(stretches)]
            around = [stretches[n].level for n in neighbours]
            if len(brief.rows) < LASTING_RUNS and not min(around) < brief.level < max(around):
                nearer = min(neighbours, key=lambda n: abs(stretches[n].level - brief.level))
                host = stretches[nearer]
                host.rows = np.union1d(host.rows, brief.rows)
                del stretches[at]
                break
        else:
            break
    return stretches


def steps_among(stretches: list[Stretch], tolerance: float) -> list[tuple[Stretch, Stretch]]:
    moves = np.abs(np.diff(score(np.array([stretch.level for stretch in stretches]))))
    return [pair for pair, move in zip(pairwise(stretches), moves, strict=True) if move > tolerance]


def _cause(
    timeline: Timeline,
    column: int,
    old: Stretch,
    new: Stretch,
    environment: dict[int, list[Changed]],
) -> str | None:
    """What else changed just then."""
    last = old.rows[-1]
    first = new.rows[0]
    changes = [each for row in range(last + 1, first + 1) for each in environment.get(row, [])]
    parts = [f"environment changed: {format_changes(changes)}"] if changes else []
    if timeline.methods[last, column] != timeline.methods[first, column]:
        parts.append("the timer or cache mode changed")
    if all(
        _slope(timeline.values[each.rows, column]) / (new.level - old.level) > 0.25
        for each in (old, new)
    ):
        parts.append("part of a drift")
    before, after = (np.median(timeline.references[rows, column]) for rows in (old.rows, new.rows))
    positive = all(level > 0 for level in (before, after, old.level, new.level))
    if positive and 0.5 < math.log(after / before) / math.log(new.level / old.level) < 2:
        parts.append("the reference moved too")
    return "; ".join(parts) or None


def _slope(values: Floats) -> float:
    """From the first half's median to the second's."""
    half = len(values) // 2
    return float(np.median(values[-half:]) - np.median(values[:half])) if half else 0.0
