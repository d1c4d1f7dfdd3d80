"""The page's charts, as inline SVG."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from sodedge.bench.reports.markup import tag
from sodedge.bench.reports.table import figure
from sodedge.bench.results import Row

_WIDTH = 1000
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f5539", "#6a4c93")
_SHORTEST_MS = 1e-3


class Style:
    """Gives each row the same name and colour in every chart."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._families = list(dict.fromkeys(map(_family, rows)))
        self._several_machines = len({row.machine for row in rows}) > 1

    def name(self, row: Row) -> str:
        return f"{row.label} · {row.machine}" if self._several_machines else row.label

    def colour(self, row: Row) -> str:
        return _COLOURS[self._families.index(_family(row)) % len(_COLOURS)]


@dataclass(frozen=True)
class _Axis:
    """Maps values from `low` to `high` onto positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    @classmethod
    def of_times(cls, milliseconds: Sequence[float], start: float, end: float) -> "_Axis":
        low, high = (max(pick(milliseconds), _SHORTEST_MS) for pick in (min, max))
        return cls(low / 1.6, high * 1.6, start, end, logarithmic=True)

    def __call__(self, value: float) -> float:
        if self.logarithmic:
            share = math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        return self.start + share * (self.end - self.start)

    def ticks(self) -> list[float]:
        if self.logarithmic:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
            values = [step * 10.0**power for power in powers for step in (1, 2, 5)]
        else:
            unit = 10.0 ** math.floor(math.log10((self.high - self.low) / 8))
            step = next(unit * n for n in (1, 2, 5, 10) if (self.high - self.low) / unit / n <= 8)
            values = [step * (math.ceil(self.low / step) + n) for n in range(9)]
        return [value for value in values if self.low <= value <= self.high]


def frontier(points: Sequence[tuple[float, float]]) -> list[int]:
    """The (time, quality) points that no other equals or beats in both, fastest first."""
    kept: list[int] = []
    for index in sorted(range(len(points)), key=lambda i: (points[i][0], -points[i][1])):
        if not kept or points[index][1] > points[kept[-1]][1]:
            kept.append(index)
    return kept


def frontier_chart(
    rows: Sequence[Row], qualities: Sequence[float], axis_title: str, style: Style
) -> Element:
    points = [(row.p50_ms or 0, round(q, 4)) for row, q in zip(rows, qualities, strict=True)]
    margin = max((max(qualities) - min(qualities)) * 0.12, 0.001)
    x = _Axis.of_times([time for time, _ in points], 70, _WIDTH - 320)
    y = _Axis(min(qualities) - margin, max(qualities) + margin, 380, 10)
    best = frontier(points)
    colours = {_family(row): style.colour(row) for row in rows}
    steps = "".join(f"H{x(points[i][0]):.1f}V{y(points[i][1]):.1f}" for i in best[1:])
    start = f"M{x(points[best[0]][0]):.1f} {y(points[best[0]][1]):.1f}"
    parts = [
        *_grid(x, y, "Median milliseconds a photo", axis_title),
        tag("path", d=f"{start}{steps}H{x.end}", class_="frontier"),
    ]
    for index in sorted(range(len(rows)), key=lambda index: index in best):  # The best on top.
        row, (time, quality) = rows[index], points[index]
        hint = tag("title", f"{style.name(row)}: {figure(time)} ms, {quality:.4f}")
        kind = "point best" if index in best else "point"
        fill, radius = style.colour(row), 9 if index in best else 5
        parts.append(
            tag("circle", [hint], cx=x(time), cy=y(quality), r=radius, fill=fill, class_=kind)
        )
    legend = [tag("text", "On the frontier", x=x.end + 24, y=24, class_="strong")]
    for number, index in enumerate(best, 1):
        at_x, at_y = x(points[index][0]), y(points[index][1])
        parts.append(tag("text", str(number), x=at_x, y=at_y + 4, class_="number"))
        label = f"{number}  {_cut(style.name(rows[index]), 46)}"
        legend.append(tag("text", label, x=x.end + 24, y=24 + 19 * number))
    top = 24 + 19 * (len(best) + 2)
    for line, (family, colour) in enumerate(colours.items()):
        legend.append(tag("circle", cx=x.end + 30, cy=top + 19 * line - 4, r=5, fill=colour))
        legend.append(tag("text", _cut(family, 42), x=x.end + 42, y=top + 19 * line))
    height = max(430, top + 19 * len(colours))
    return _svg(height, f"{axis_title} against latency", [*parts, *legend])


def distribution_chart(rows: Sequence[Row], style: Style) -> Element:
    """A line for each row: the whole range, the middle half, the median and the 99th percentile."""
    spreads = [np.percentile(row.samples_ms["total"], (0, 25, 50, 75, 99, 100)) for row in rows]
    bottom = 20 * len(rows) + 10
    x = _Axis.of_times([float(value) for spread in spreads for value in spread], 400, _WIDTH - 20)
    parts = list(_time_grid(x, 0, bottom, "Milliseconds a photo"))
    for line, (row, spread) in enumerate(zip(rows, spreads, strict=True)):
        low, first, median, third, tail, high = (x(float(value)) for value in spread)
        y, colour = 15 + 20 * line, style.colour(row)
        summary = (
            f"{len(row.samples_ms['total'])} queries, {figure(spread[0])} to {figure(spread[-1])}"
        )
        shapes = [
            tag("title", f"{style.name(row)}: {summary} ms"),
            tag("text", _cut(style.name(row), 64), x=x.start - 10, y=y + 4, text_anchor="end"),
            tag("line", x1=low, x2=high, y1=y, y2=y, stroke=colour, stroke_width=1.5),
            tag("rect", x=first - 2, y=y - 6, width=third - first + 4, height=12, fill=colour),
            tag("circle", cx=tail, cy=y, r=2.5, fill=colour),
            tag("line", x1=median, x2=median, y1=y - 8, y2=y + 8, class_="median"),
        ]
        parts.append(tag("g", shapes, class_="distribution"))
    return _svg(bottom + 45, "Latency distributions", parts)


def sustained_chart(row: Row) -> Element:
    """Latency over the run, with throttled stretches in red."""
    x = _Axis(0, max(0.001, *(window.start_s for window in row.timeline)), 70, _WIDTH - 20)
    y = _Axis(0, max(0.001, *(window.p50_ms for window in row.timeline)) * 1.2, 200, 10)
    line = " ".join(f"{x(window.start_s):.1f},{y(window.p50_ms):.1f}" for window in row.timeline)
    parts = [*_grid(x, y, "Seconds", "Median ms"), tag("polyline", points=line, class_="frontier")]
    for window in row.timeline:
        fill = "#d00000" if window.conditions.throttled else _COLOURS[0]
        parts.append(tag("circle", cx=x(window.start_s), cy=y(window.p50_ms), r=4, fill=fill))
    return _svg(245, "Latency over a sustained run", parts)


def _time_grid(x: _Axis, top: float, bottom: float, title: str) -> Iterator[Element]:
    for value in x.ticks():
        yield tag("line", x1=x(value), x2=x(value), y1=top, y2=bottom, class_="grid")
        yield tag("text", f"{value:g}", x=x(value), y=bottom + 17, text_anchor="middle")
    yield tag("text", title, x=(x.start + x.end) / 2, y=bottom + 37, text_anchor="middle")


def _grid(x: _Axis, y: _Axis, x_title: str, y_title: str) -> Iterator[Element]:
    yield from _time_grid(x, y.end, y.start, x_title)
    for value in y.ticks():
        yield tag("line", x1=x.start, x2=x.end, y1=y(value), y2=y(value), class_="grid")
        yield tag("text", f"{value:g}", x=x.start - 8, y=y(value) + 4, text_anchor="end")
    place = f"translate(14 {(y.start + y.end) / 2}) rotate(-90)"
    yield tag("text", y_title, transform=place, text_anchor="middle")


def _svg(height: float, description: str, parts: list[Element]) -> Element:
    return tag("svg", parts, viewBox=f"0 0 {_WIDTH} {height}", role="img", aria_label=description)


def _family(row: Row) -> str:
    return row.network or row.model


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
