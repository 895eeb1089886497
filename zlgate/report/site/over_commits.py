"""A case's latency, speedup and bandwidth utilisation over commits."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from zlgate.model.case import INTERPRETER, RATES, SECONDS
from zlgate.model.origin import Commit
from zlgate.model.ragged import Floats, Ints
from zlgate.model.timeline import Step, Trend
from zlgate.model.units import prefixed
from zlgate.report import steps as step_words
from zlgate.report.site.drawing import Band, Dots, Line, Mark, Marks, Point, Scale, chart

_MOST_POINTS = 600
_MOST_DOTS = 40
_MOST_MARKS = 40
_ENOUGH_FOR_A_BAND = 20
_ONE_OF_THREE = (380, 190)
_ALONE = (1240, 300)


class Figure(NamedTuple):
    caption: str
    svg: Markup
    legend: list[tuple[Markup, str]] | None = None


class Commits(NamedTuple):
    """The axis that all of a site's charts share."""

    scale: Scale
    link: Callable[[Commit], str]


def commit_scale(commits: list[Commit], first: int) -> Scale:
    last = len(commits) - 1
    places = sorted({round(first + (last - first) * share) for share in (0.1, 0.5, 0.9)})
    return Scale(first, last, {place: commits[place].date for place in places})


def figures(trend: Trend, column: int, steps: list[Step], axis: Commits) -> Iterator[Figure]:
    timeline = trend.timeline
    with np.errstate(over="ignore"):
        series = [each for each in _series(trend, column) if np.isfinite(each[2]).any()]
    on_every_chart = [*_missing_figures(trend, column, axis), *_environment_changes(trend, axis)]
    for number, (name, unit, values) in enumerate(series):
        rows = np.flatnonzero(np.isfinite(values))
        size, symbol = prefixed(unit, float(np.abs(values[rows]).max()))
        values = values / size
        boxes = _band(trend, column, rows, values)
        ends = [*np.quantile(values[rows], [0.01, 0.99]), *(y for box in boxes for _, y in box)]
        ends += values[rows[-3:]].tolist()  # too new to be a level, but no outlier to hide
        points = _thinned(timeline.positions[rows], values[rows])
        marks = [*on_every_chart, *(_step(s, values, number, axis) for s in steps)]
        layers = [(Band(boxes), []), (Line("currentColor", 1), points)]
        if len(points) <= _MOST_DOTS:
            layers.append((Dots("currentColor", 2), points))
        caption = f"{name}, {symbol}" if symbol else name
        scale = Scale.linear(float(min(ends)), float(max(ends)))
        extent = _ONE_OF_THREE if len(series) > 1 else _ALONE
        yield Figure(
            caption, chart(caption, axis.scale, scale, [*layers, (Marks(marks), [])], extent)
        )


def _series(trend: Trend, column: int) -> Iterator[tuple[str, str, Floats]]:
    timeline = trend.timeline
    case = timeline.cases[column]
    values = timeline.values[:, column]
    yield ("Latency" if case.unit == SECONDS else "Value"), case.unit, values
    named = timeline.named_references.get(column, {})
    references = {f"Speedup vs {name}": figures for name, figures in named.items()}
    # The commits whose one reference had no name.
    unnamed = timeline.references[:, column].copy()
    for figures in named.values():
        unnamed[np.isfinite(figures)] = np.nan
    references["Speedup"] = unnamed
    for title, figures in references.items():
        if case.unit in RATES:
            yield title, "×", values / figures
        elif case.unit == SECONDS:
            yield title, "×", figures / values
    if case.unit == SECONDS and case.timer != INTERPRETER:
        yield "BW util", "%", 100 * timeline.peak_seconds[:, column] / values


def _band(trend: Trend, column: int, rows: Ints, values: Floats) -> list[tuple[Point, Point]]:
    """Around each level, the range that holds nine in ten of its runs, or of the case's."""
    parts = [
        part for part in np.split(rows, np.searchsorted(rows, trend.starts[column])) if len(part)
    ]
    levels = [float(np.median(values[part])) for part in parts]
    sizes = [abs(level) or 1 for level in levels]
    departures = [(values[p] - v) / size for p, v, size in zip(parts, levels, sizes, strict=True)]
    pooled = np.concatenate(departures)
    ranges = [
        np.quantile(own if len(own) >= _ENOUGH_FOR_A_BAND else pooled, [0.05, 0.95]).tolist()
        for own in departures
    ]
    edges = trend.timeline.positions[[*(part[0] for part in parts), rows[-1]]].tolist()
    return [
        ((left, level + low * size), (right, level + high * size))
        for (left, right), level, size, (low, high) in zip(
            pairwise(edges), levels, sizes, ranges, strict=True
        )
    ]


def _thinned(positions: Ints, values: Floats) -> list[Point]:
    """Where several points share a pixel, only its lowest and highest are seen."""
    if len(values) > _MOST_POINTS:
        width = math.ceil(2 * len(values) / _MOST_POINTS)
        pixels = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
        extremes = np.array([pixels.argmin(axis=1), pixels.argmax(axis=1)])
        kept = np.union1d(extremes + width * np.arange(len(pixels)), [0, len(values) - 1])
        positions = positions[kept]
        values = values[kept]
    return list(zip(positions.tolist(), values.tolist(), strict=True))


def _environment_changes(trend: Trend, axis: Commits) -> Iterator[Mark]:
    timeline = trend.timeline
    for row, text in list(trend.environment.items())[-_MOST_MARKS:]:
        commit = timeline.commit(row)
        title = f"{commit.sha:.7}: {text}"
        yield Mark(int(timeline.positions[row]), "◆", "environment", title, axis.link(commit))


def _missing_figures(trend: Trend, column: int, axis: Commits) -> Iterator[Mark]:
    """The line goes straight through these, as if all were well."""
    timeline = trend.timeline
    absent = np.isnan(timeline.values[: timeline.last_rows[column] + 1, column])
    rows = np.flatnonzero(absent & np.maximum.accumulate(~absent)).tolist()
    case = timeline.cases[column]
    for row in [row for row in rows if timeline.origins[row].selection.takes(case)][-_MOST_MARKS:]:
        commit = timeline.commit(row)
        title = f"{commit.sha:.7}: it failed, was skipped or was absent"
        yield Mark(int(timeline.positions[row]), "×", "hole", title, axis.link(commit))


def _step(step: Step, values: Floats, chart_number: int, axis: Commits) -> Mark:
    """It points the way that its chart's line goes, and is filled if that is for the worse."""
    commit = step.timeline.commit(step.first_row)
    rose = (step.after > step.before) == (chart_number == 0 or step.case.unit != SECONDS)
    up, down = "▲▼" if step.worse else "△▽"
    symbol = up if rose else down
    title = f"{commit.sha:.7} {commit.subject}: {step_words.change(step)}"
    style = "worse" if step.worse else "better"
    return Mark(step.positions[1], symbol, style, title, axis.link(commit))
