"""A run lined up with its baseline, and the suspects that follow."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from zlgate.judge import noise
from zlgate.judge.binaries import identical
from zlgate.judge.confirm import Claim, Suspect
from zlgate.judge.policy import CasePolicy
from zlgate.judge.scores import View, higher_is_better, score, tolerance_percent, views
from zlgate.judge.screen import Screen
from zlgate.model.case import SECONDS, Case
from zlgate.model.figures import Figures
from zlgate.model.ragged import Flags, Floats, column_quantiles
from zlgate.model.run import Run

_FEWEST_SUSPECTS = 15
_SUSPECT_SHARE = 0.15
_MOST_BEYOND_NOISE = 60
_LIKELIEST = 3
_TREND_RUNS = 9
_SAME_BINARY_LOG_ODDS = 3.0
_MOST_STATED_ERROR = 0.07
_IMPROVEMENT_LOG_ODDS = 6.0


class FirstPass:
    """`cases` are the head's cases that the baseline has a comparable figure for."""

    def __init__(
        self, head: Run, baseline: Sequence[Run], cases: list[Case], limits: list[CasePolicy]
    ):
        self.cases = cases
        self.limits = limits
        self._last = baseline[-1]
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
        own = noise.own_error(baseline[-1].kernel, rows[-1], head.kernel, head_rows)
        own = np.fmax(own, np.hypot(_stated(baseline[-1])[rows[-1]], _stated(head)[head_rows]))
        of_reference = noise.own_error(baseline[-1].reference, rows[-1], head.reference, head_rows)
        self._views = [
            Screen(
                noise.settle(scores[:-1] * self.sign),
                scores[-1] * self.sign,
                own if view is View.MEDIANS else np.zeros_like(own),
                *shared,
            )
            for view, scores in views(figures).items()
        ]
        self.worse = self._views[0]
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

    def trend(self, column: int) -> list[float]:
        """A case's figure in the last few baseline runs."""
        figures = self._history.kernel.median[-_TREND_RUNS:, column]
        return figures[~np.isnan(figures)].tolist()

    def suspects(self, budget: float) -> list[Suspect]:
        """The cases worth measuring again. Claims that can fail the gate share `budget`."""
        gated = np.array([limit.action != "ignore" for limit in self.limits])
        unaccepted = gated & [limit.accepted is None for limit in self.limits]
        most = max(_FEWEST_SUSPECTS, int(_SUSPECT_SHARE * len(self.cases)))

        suspect, odds = self._steadied()
        # The same binary is less likely to have slowed, though its host code may have.
        last = self._last
        same = [
            c.details and c.id in last.index and identical(last.cases[last.index[c.id]], c)
            for c in self.cases
        ]
        odds = odds - _SAME_BINARY_LOG_ODDS * np.array(same, dtype=bool)
        worse = _likeliest(suspect & unaccepted, odds, most, self.worse.beyond_noise)
        better = self.better
        notable = better.suspect & (better.log_odds > _IMPROVEMENT_LOG_ODDS) | better.beyond_noise
        better_ones = _likeliest(notable & gated, better.log_odds, most // 3, better.beyond_noise)
        faster = self.reference_faster
        references = _likeliest(
            faster.beyond_noise & unaccepted, faster.log_odds, most, faster.beyond_noise
        )

        strict = [row for row in references if self.limits[row].reference_faster == "fail"]
        lenient = [row for row in references if row not in strict]
        share = budget / 2 if strict and worse else budget
        return [
            *self._make_suspects(worse, "worse", self.worse, share),
            *self._make_suspects(strict, "reference faster", faster, share),
            *self._make_suspects(lenient, "reference faster", faster, budget),
            *self._make_suspects(better_ones, "better", better, budget),
        ]

    def _steadied(self) -> tuple[Flags, Floats]:
        """Suspicion and its odds, also in another view where that has a fifth less noise."""
        plain = self.worse
        scales = [np.where(np.isnan(view.shift), np.inf, view.scale) for view in self._views]
        scales[0] = 0.8 * noise.scale(plain.history)
        steadiest = np.argmin(scales, axis=0)
        suspect = plain.suspect
        odds = plain.log_odds - (steadiest > 0)
        for number in set(steadiest.tolist()) - {0}:
            view = self._views[number]
            chosen = steadiest == number
            suspect = suspect | (chosen & view.suspect)
            odds = np.where(chosen, np.maximum(odds, view.log_odds), odds)
        return suspect, odds

    def _make_suspects(
        self, rows: list[int], claim: Claim, screen: Screen, budget: float
    ) -> list[Suspect]:
        weights = 1 / np.arange(1, len(rows) + 1)
        weights /= weights.sum()
        return [
            Suspect(
                self.cases[row],
                claim,
                self.sign[row] * (1 if claim == "worse" else -1),
                self.tolerance[row],
                budget * weights[rank],
                -np.inf
                if claim == "worse" and rank < _LIKELIEST
                else screen.lowest_level[row] + 0.75 * self.tolerance[row],
            )
            for rank, row in enumerate(rows)
        ]


def _level(screen: Screen, history: Floats) -> Floats:
    recent = np.where(np.isnan(screen.recent), np.nan, history)[-Screen.RECENT_RUNS :]
    return np.where(screen.from_last_run, history[-1], column_quantiles(recent, 0.5)[0])


def _stated(run: Run) -> Floats:
    """The standard error that a file's own summary of its samples implies, if it has one."""
    stated = np.nan_to_num(run.table["noise"].to_numpy())
    # Such a summary counts outliers in full, which must not excuse a slowdown of any size.
    return np.append(np.minimum(stated / 2, _MOST_STATED_ERROR), 0)


def _likeliest(candidates: Flags, odds: Floats, most: int, beyond_noise: Flags) -> list[int]:
    """The `most` likeliest candidates, and further ones beyond their noise while there is room."""
    rows = np.flatnonzero(candidates)
    rows = rows[np.argsort(-odds[rows], kind="stable")]
    beyond = rows[most:][beyond_noise[rows[most:]]][: max(0, _MOST_BEYOND_NOISE - most)]
    return [*rows[:most].tolist(), *beyond.tolist()]
