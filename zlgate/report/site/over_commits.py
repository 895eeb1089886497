"""A case's latency, speedup and bandwidth utilisation over commits."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from zlgate.model.case import INTERPRETER, RATES, SECONDS
from zlgate.model.ragged import Floats, Ints
from zlgate.model.timeline import Commit, Course, Step
from zlgate.model.units import prefixed
from zlgate.report import steps as step_words
from zlgate.report.site.drawing import Band, Dots, Line, Mark, Marks, Point, Scale, chart

_MOST_POINTS = 600
_MOST_DOTS = 40
_MOST_MARKS = 40
_HEIGHT = 190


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


def figures(course: Course, column: int, steps: list[Step], axis: Commits) -> Iterator[Figure]:
    timeline = course.timeline
    for number, (name, unit, values) in enumerate(_series(course, column)):
        rows = np.flatnonzero(np.isfinite(values))
        if not len(rows):
            continue
        size, symbol = prefixed(unit, float(np.abs(values[rows]).max()))
        values = values / size
        boxes = _band(course, column, rows, values)
        ends = [*np.quantile(values[rows], [0.01, 0.99]), *(y for box in boxes for _, y in box)]
        points = _thinned(timeline.positions[rows], values[rows])
        marks = [*_changes(course, axis), *(_step(s, values, number, axis) for s in steps)]
        layers = [(Band(boxes), []), (Line("currentColor", 1), points)]
        layers += [(Dots("currentColor", 2), points)] * (len(points) <= _MOST_DOTS)
        caption = f"{name}, {symbol}" if symbol else name
        scale = Scale.linear(float(min(ends)), float(max(ends)))
        yield Figure(
            caption, chart(caption, axis.scale, scale, [*layers, (Marks(marks), [])], _HEIGHT)
        )


def _series(course: Course, column: int) -> Iterator[tuple[str, str, Floats]]:
    timeline = course.timeline
    case, values = timeline.cases[column], timeline.values[:, column]
    yield ("Latency" if case.unit == SECONDS else "Value"), case.unit, values
    if case.unit in RATES:
        yield "Speedup", "×", values / timeline.references[:, column]
    elif case.unit == SECONDS:
        yield "Speedup", "×", timeline.references[:, column] / values
        if case.timer != INTERPRETER:
            yield "BW util", "%", 100 * timeline.peak_seconds[:, column] / values


def _band(course: Course, column: int, rows: Ints, values: Floats) -> list[tuple[Point, Point]]:
    """Around each level, the range that holds nine in ten of the case's runs."""
    parts = [
        part for part in np.split(rows, np.searchsorted(rows, course.starts[column])) if len(part)
    ]
    levels = [float(np.median(values[part])) for part in parts]
    sizes = [abs(level) or 1 for level in levels]
    departures = [(values[p] - v) / size for p, v, size in zip(parts, levels, sizes, strict=True)]
    low, high = np.quantile(np.concatenate(departures), [0.05, 0.95]).tolist()
    edges = course.timeline.positions[[*(part[0] for part in parts), rows[-1]]].tolist()
    return [
        ((left, level + low * size), (right, level + high * size))
        for (left, right), level, size in zip(pairwise(edges), levels, sizes, strict=True)
    ]


def _thinned(positions: Ints, values: Floats) -> list[Point]:
    """Where several points share a pixel, only its lowest and highest are seen."""
    if len(values) > _MOST_POINTS:
        width = math.ceil(2 * len(values) / _MOST_POINTS)
        pixels = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
        extremes = np.array([pixels.argmin(axis=1), pixels.argmax(axis=1)])
        kept = np.union1d(extremes + width * np.arange(len(pixels)), [0, len(values) - 1])
        positions, values = positions[kept], values[kept]
    return list(zip(positions.tolist(), values.tolist(), strict=True))


def _changes(course: Course, axis: Commits) -> Iterator[Mark]:
    timeline = course.timeline
    for row, text in list(course.environment.items())[-_MOST_MARKS:]:
        commit = timeline.commit(row)
        title = f"{commit.sha:.7}: {text}"
        yield Mark(int(timeline.positions[row]), "◆", "environment", title, axis.link(commit))


def _step(step: Step, values: Floats, chart_number: int, axis: Commits) -> Mark:
    """It points the way that its chart's line goes, and is filled if that is for the worse."""
    commit = step.timeline.commit(step.first_row)
    rose = (step.after > step.before) == (chart_number == 0 or step.case.unit != SECONDS)
    symbol = ("▼▲" if step.worse else "▽△")[rose]
    title = f"{commit.sha:.7} {commit.subject}: {step_words.change(step)}"
    style = "worse" if step.worse else "better"
    return Mark(step.positions[1], symbol, style, title, axis.link(commit))
