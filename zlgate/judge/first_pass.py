"""How each case of a run stands against its baseline, in each view."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zlgate.judge import noise
from zlgate.judge.clearing import FAR
from zlgate.judge.policy import CasePolicy
from zlgate.judge.scores import View, higher_is_better, score, tolerance_percent, views
from zlgate.judge.screen import Screen
from zlgate.model.case import SECONDS, Case
from zlgate.model.figures import Figures
from zlgate.model.ragged import Flags, Floats, Ints, column_quantiles
from zlgate.model.run import Run

_TREND_RUNS = 9
_MOST_STATED_ERROR = 0.07
_OVER_TOLERANCE = 0.075


class Rounds(NamedTuple):
    """How one run's rounds of each case lie, as signed scores. NaN where it lacks the case."""

    best: Floats
    typical: Floats
    worst: Floats
    within: Floats
    """The spread of the samples inside a round."""

    @classmethod
    def of(cls, run: Run, rows: Ints, sign: Floats) -> "Rounds":
        samples = run.kernel
        ordered = np.pad(
            samples.medians.quantiles(0, 0.5, 1), [(0, 0), (0, 1)], constant_values=np.nan
        )
        within = samples.interquartile / np.maximum(np.abs(samples.typical), 1e-300)
        best, typical, worst = np.sort(score(ordered[:, rows]) * sign, axis=0)
        return cls(best, typical, worst, np.log1p(np.append(within, np.nan)[rows]))


class FirstPass:
    """`cases` are the head's cases that the baseline has a comparable figure for."""

    def __init__(
        self, head: Run, baseline: Sequence[Run], cases: list[Case], limits: list[CasePolicy]
    ):
        self.cases = cases
        self.limits = limits
        self.last_run = baseline[-1]
        head_rows = head.rows([case.id for case in cases])
        rows = [run.rows_like(head)[head_rows] for run in baseline]
        self.head = head.figures.at(head_rows)
        past = [run.figures.at(at) for run, at in zip(baseline, rows, strict=True)]
        figures = Figures.stack([*past, self.head])
        self._history = figures.map(lambda matrix: noise.settle(matrix[:-1]))

        pairs = list(zip(cases, limits, strict=True))
        self.sign = np.array([-1.0 if higher_is_better(*pair) else 1.0 for pair in pairs])
        self.tolerance = np.log1p(np.array([tolerance_percent(*pair) for pair in pairs]) / 100)
        unconfirmed = np.array([limit.unconfirmed_tolerance_percent for limit in limits])
        shared = (
            self.tolerance,
            np.maximum(self.tolerance, np.log1p(unconfirmed / 100)),
            np.array([case.unit == SECONDS for case in cases]),
        )
        self.limit = np.maximum(shared[1], self.tolerance + _OVER_TOLERANCE)
        """The slowdown that a pass has to rule out."""
        self.base_rounds = Rounds.of(baseline[-1], rows[-1], self.sign)
        self.head_rounds = Rounds.of(head, head_rows, self.sign)
        own = noise.own_error(baseline[-1].kernel, rows[-1], head.kernel, head_rows)
        own = np.fmax(own, np.hypot(_stated(baseline[-1])[rows[-1]], _stated(head)[head_rows]))
        of_reference = noise.own_error(baseline[-1].reference, rows[-1], head.reference, head_rows)
        self.views = [
            Screen(
                noise.settle(scores[:-1] * self.sign),
                scores[-1] * self.sign,
                own if view is View.MEDIANS else np.zeros_like(own),
                *shared,
            )
            for view, scores in views(figures).items()
        ]
        self.worse = self.views[0]
        self.better = self.worse.mirrored()
        before = score(self._history.reference.median) * self.sign
        now = score(self.head.reference.median) * self.sign
        self.reference = Screen(before, now, of_reference, *shared)
        self.reference_faster = self.reference.mirrored()

    @cached_property
    def base(self) -> Floats:
        """The base's figure for each case."""
        return _level(self.worse, self._history.kernel.median)

    @cached_property
    def base_reference(self) -> Floats:
        return _level(self.reference, self._history.reference.median)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {case.id: column for column, case in enumerate(self.cases)}

    @cached_property
    def runs(self) -> Ints:
        """How many baseline runs have each case."""
        return (~np.isnan(self.worse.history)).sum(axis=0)

    @cached_property
    def doubted(self) -> Flags:
        """The cases that this pass alone does not show to be within their `limit`."""
        worse = self.worse
        base = self.base_rounds
        recent = worse.recent[-Screen.RECENT_RUNS :]
        lowest, quartile = column_quantiles(recent, 0, 0.25)
        # A scattered run was made on a busy machine, and even its best round may be slow.
        scatter = np.nan_to_num(np.fmax(base.worst - base.best, base.within)) / self.runs**2
        level = np.minimum(quartile, worse.history[-1]) + np.minimum(worse.suite_shift, 0) - scatter
        excess = worse.head - level
        # Where several runs were as slow, it is a second mode, and too small to hide much.
        as_slow = (worse.recent > worse.head - self.tolerance).sum(axis=0)
        known_mode = (as_slow >= 2) & (excess < self.limit + _OVER_TOLERANCE)
        one_slow_round = self.head_rounds.worst - level > np.maximum(self.limit, FAR)
        far_faster = lowest - worse.head > self.limit  # so the stored base may not reproduce
        return ((excess > self.limit) & ~known_mode) | one_slow_round | far_faster

    @cached_property
    def doubted_unconfirmed(self) -> Flags:
        """The cases that cannot pass if they cannot be measured again."""
        base = self.base_rounds
        scatter = np.nan_to_num(base.typical - base.best) / self.runs**2
        is_far = self.worse.above_best_level + scatter > np.maximum(self.limit, FAR)
        return is_far | self.worse.beyond_noise

    def trend(self, column: int) -> list[float]:
        """A case's figure in the last few baseline runs."""
        figures = self._history.kernel.median[-_TREND_RUNS:, column]
        return figures[~np.isnan(figures)].tolist()


def _level(screen: Screen, history: Floats) -> Floats:
    recent = np.where(np.isnan(screen.recent), np.nan, history)[-Screen.RECENT_RUNS :]
    return np.where(screen.from_last_run, history[-1], column_quantiles(recent, 0.5)[0])


def _stated(run: Run) -> Floats:
    """The standard error that a file's own summary of its samples implies, if it has one."""
    stated = np.nan_to_num(run.table["noise"].to_numpy())
    # Such a summary counts outliers in full, which must not excuse a slowdown of any size.
    return np.append(np.minimum(stated / 2, _MOST_STATED_ERROR), 0)
