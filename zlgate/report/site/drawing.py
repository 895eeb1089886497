"""What the site adds to leather's charts: scales in whole tenths of a pixel, a band, and marks."""

import math
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import leather
from markupsafe import Markup

Point = tuple[float, float]


class Scale(leather.Scale):
    """From `low` to `high`, or over their logarithms. Points beyond are drawn at the edge."""

    def __init__(self, low: float, high: float, ticks: dict[float, str], *, log: bool = False):
        self._transform = math.log if log else float
        self._low = self._transform(low)
        self._span = self._transform(high) - self._transform(low) or 1
        self.low = low
        self.high = high
        self._ticks = ticks

    @classmethod
    def linear(cls, low: float, high: float) -> "Scale":
        """Widened to round ticks, and to at least 5%, so that a steady figure looks flat."""
        margin = max(0, 0.05 * max(abs(low), abs(high)) - (high - low)) / 2
        if not margin and low == high:
            margin = 1
        ticks = list(map(float, leather.Linear(low - margin, high + margin).ticks()))
        return cls(ticks[0], ticks[-1], {tick: f"{tick:g}" for tick in ticks})

    @classmethod
    def logarithmic(cls, low: float, high: float, base: int) -> "Scale":
        first = math.floor(math.log(low, base))
        last = max(first + 1, math.ceil(math.log(high, base)))
        powers = range(first, last + 1, math.ceil((last - first) / 5))
        ticks = {float(base) ** power: _short(base, power) for power in powers}
        return cls(float(base) ** first, float(base) ** last, ticks, log=True)

    def contains(self, value: float) -> bool:
        return True

    def project(self, value: float, start: float, end: float) -> float:
        share = (self._transform(value) - self._low) / self._span
        return round(start + (end - start) * min(max(share, 0), 1), 1)

    def ticks(self) -> list[float]:
        return list(self._ticks)

    def format_tick(self, value: float, *_: int) -> str:
        return self._ticks[value]


def _short(base: int, power: int) -> str:
    if base == 2 and 10 <= power < 50:
        return f"{2 ** (power % 10)}{'KMGT'[power // 10 - 1]}i"
    return f"{float(base) ** power:g}"


class _NoLegend:
    """A page has one legend for all its charts."""

    def legend_to_svg(self, *_: Any) -> list[Any]:
        return []


class Line(_NoLegend, leather.Line):
    pass


class Dots(_NoLegend, leather.Dots):
    pass


class _CustomShape(_NoLegend, leather.Shape):
    def validate_series(self, series: Any) -> None:
        pass


@dataclass
class Band(_CustomShape):
    boxes: Sequence[tuple[Point, Point]]
    """Opposite corners."""

    def to_svg(self, width: float, height: float, x: Scale, y: Scale, *_: Any) -> ET.Element:
        outline = "".join(
            f"M{x.project(left, 0, width)} {y.project(low, height, 0)}H{x.project(right, 0, width)}"
            f"V{y.project(high, height, 0)}H{x.project(left, 0, width)}Z"
            for (left, low), (right, high) in self.boxes
        )
        group = ET.Element("g")
        ET.SubElement(group, "path", {"class": "band", "d": outline})
        ET.SubElement(group, "rect", {"class": "canvas"}, width=str(width), height=str(height))
        return group


@dataclass(frozen=True)
class Mark:
    x: float
    symbol: str
    style: str
    title: str
    link: str
    y: float | None = None
    """Without it, the mark is a rule from top to bottom."""


@dataclass
class Marks(_CustomShape):
    marks: Sequence[Mark]

    def to_svg(self, width: float, height: float, x: Scale, y: Scale, *_: Any) -> ET.Element:
        group = ET.Element("g")
        for mark in self.marks:
            at = str(x.project(mark.x, 0, width))
            link = ET.SubElement(group, "a", {"class": f"mark {mark.style}", "href": mark.link})
            ET.SubElement(link, "title").text = mark.title
            if mark.y is None:
                ET.SubElement(link, "line", x1=at, x2=at, y1="0", y2=str(height))
            level = -9 if mark.y is None else y.project(mark.y, height, 0)
            ET.SubElement(link, "text", x=at, y=str(level)).text = mark.symbol
        return group


def chart(
    title: str,
    x: Scale,
    y: Scale,
    layers: Iterable[tuple[Any, Sequence[Point]]],
    size: tuple[int, int],
) -> Markup:
    """An inline SVG. Each layer is a shape and its points."""
    plot = leather.Chart()
    plot.set_x_scale(x)
    plot.set_y_scale(y)
    for shape, points in layers:
        plot.add_series(leather.Series(points or [(1, 1)]), shape)
    width, height = size
    view = f"{width // 20 - 19} {width // 20 - 4} {0.9 * width + 44} {height - width // 10 + 10}"
    root = ET.Element("svg", {"viewBox": view, "aria-label": title})  # less leather's margins
    root.append(plot.to_svg_group(width, height))
    return Markup(ET.tostring(root, encoding="unicode"))
