"""Plots as inline SVG. They cost microseconds, take their colours from the page's theme, and keep their text as text.

Each is as wide as a phone allows and is never scaled, so its type is the size that the stylesheet says.
"""

import math
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup, escape

from ..results import Figure
from .wording import printable

WIDTH = 320
LINE = 18
"""The height of a line of text."""
_LARGEST = 1e100
"""Differences of larger numbers can overflow."""
_PREFIXES = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}


def width_of(label: str) -> float:
    """At most, in the widest of the usual fonts."""
    wide = (c in "MWmw%@…" or unicodedata.east_asian_width(c) in "WF" for c in label)
    return sum(13.5 if is_wide else 10.3 if c.isupper() else 8.4 for c, is_wide in zip(label, wide, strict=True))


def short(label: str, room: float = WIDTH) -> str:
    """Cut in the middle, as long names tend to differ at their ends."""
    shown = label = printable(label)
    for kept in range(min(len(label) // 2, 20), 0, -1):
        if width_of(shown) <= room:
            break
        shown = f"{label[:kept]}…{label[-kept:]}"
    return shown


def known(values: Iterable[Figure]) -> list[float]:
    return [max(-_LARGEST, min(value, _LARGEST)) for value in values if value is not None]


def _compact(value: float, digits: int) -> str:
    prefix = next((name for name, size in _PREFIXES.items() if size <= abs(value) < 1e15), "")
    return f"{float(f'{value / _PREFIXES.get(prefix, 1):.{digits}g}'):.12g}{prefix}"


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Mapping[float, str]
    log: bool = False

    def place(self, value: float) -> float:
        """From 0 to 1."""
        scaled: Callable[[float], float] = math.log if self.log else float
        low, high = scaled(self.low), scaled(self.high)
        return (scaled(max(self.low, min(value, self.high))) - low) / (high - low)


def axis(
    title: str, values: Iterable[Figure], *, percent: bool = False, log: bool | None = False, exact: bool = False
) -> Axis:
    """It ends on round numbers unless `exact`. With `log=None` it is logarithmic where the values span decades."""
    numbers = known(values) or [0]
    positive = [value for value in numbers if value > 1 / _LARGEST]
    if log is None:
        log = len(positive) > 0.9 * len(numbers) and max(positive) > 40 * min(positive)
    if log := log and bool(positive):
        first = math.floor(math.log10(min(positive)))
        last = max(first + 1, math.ceil(math.log10(max(positive))))
        low, high, digits = 10.0**first, 10.0**last, 1
        ticks = [10.0**power for power in range(first, last + 1, math.ceil((last - first) / 5))]
    else:
        low, high = min(numbers), max(numbers)
        if high - low <= 1e-6 * max(abs(low), abs(high), 1e-12):
            low, high = min(low, 0), max(2 * high, 0) if abs(high) > 1e-12 else 1
        unit = 10.0 ** math.floor(math.log10((high - low) / 4))
        step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 5)
        if not exact:
            low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
        ticks = [i * step for i in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
        digits = 2 + math.ceil(math.log10(max(abs(low), abs(high)) / step))
    labels = {tick: _compact(100 * tick, digits) + "%" if percent else _compact(tick, digits) for tick in ticks}
    return Axis(title, low, high, labels, log)


def text(x: float, y: float, label: str, anchor: str = "") -> str:
    kind = f' class="{anchor}"' if anchor else ""
    return f'<text x="{x:.0f}" y="{y:.0f}"{kind}>{escape(label)}</text>'


def path(kind: str, *strokes: Sequence[tuple[float, float]]) -> str:
    """A stroke of one point shows as a dot."""
    moves = ("M" + " ".join(f"{x:.0f} {y:.0f}" for x, y in own) + "h0" * (len(own) == 1) for own in strokes if own)
    return f'<path class="{kind}" d="{"".join(moves)}"/>'


def svg(title: str, height: float, marks: Iterable[str]) -> Markup:
    size = f'width="{WIDTH}" height="{height:.0f}" viewBox="0 0 {WIDTH} {height:.0f}"'
    return Markup(f'<svg class="plot" {size} role="img" aria-label="{escape(title)}">{"".join(marks)}</svg>')


def _legend(entries: Mapping[str, str], *, dots: bool = False) -> list[str]:
    marks, x = [], 0.0
    for label, kind in entries.items():
        marks += [path(kind, [(x + 12, 10)] if dots else [(x + 2, 10), (x + 20, 10)]), text(x + 25, 14, label)]
        x += 34 + width_of(label)
    return marks


def _x_axis(own: Axis, left: float, right: float, y: float) -> list[str]:
    """Ticks under a line at `y`, without the labels that would touch, and the title under those."""
    marks, free = [path("rule", [(left, y), (right, y)])], 0.0
    for tick, label in own.ticks.items():
        x, half = left + own.place(tick) * (right - left), width_of(label) / 2
        if (centre := max(half, min(x, WIDTH - half))) - half >= free:
            marks += [path("rule", [(x, y), (x, y + 4)]), text(centre, y + LINE, label, "mid")]
            free = centre + half + 6
    return [*marks, text((left + right) / 2, y + 2 * LINE, own.title, "mid")]


def lines(
    x: Axis, y: Axis, series: Mapping[str, Iterable[tuple[Figure, Figure]]], *, upright: float | None = None
) -> Markup:
    """A line per side, broken where a value is missing. `upright` marks a place on the x axis."""
    left, right, top, bottom = 6 + max(map(width_of, y.ticks.values())), WIDTH - 12, 50, 160

    def at(point: Sequence[float]) -> tuple[float, float]:
        return left + x.place(point[0]) * (right - left), bottom - y.place(point[1]) * (bottom - top)

    levels = {label: at((x.low, tick))[1] for tick, label in y.ticks.items()}
    marks = [*_legend({side: side for side in series}), text(0, 33, y.title), *_x_axis(x, left, right, bottom)]
    marks.append(path("faint", *([(left, level), (right, level)] for level in levels.values())))
    marks += [text(left - 5, level + 3, label, "end") for label, level in levels.items()]
    if upright is not None:
        marks.append(path("ink", [at((upright, y.low)), at((upright, y.high))]))
    for side, points in series.items():
        runs = groupby(map(known, points), key=lambda point: len(point) == 2)
        marks.append(path(side, *([at(point) for point in run] for whole, run in runs if whole)))
    return svg(f"{y.title}, by {x.title}", bottom + 2 * LINE + 5, marks)


class Bars(NamedTuple):
    label: str
    values: Mapping[str, Figure]
    """By side."""
    band: Figure = None
    """Drawn to both sides of the bar before the last."""


def bars(title: str, groups: Sequence[Bars], show: Callable[[Figure], str]) -> Markup:
    """Each bar stands between its side's name and its value, so that none needs a colour or an axis."""
    values = [value for group in groups for value in group.values.values()]
    left, right = 72, WIDTH - 8 - max(width_of(show(value)) for value in values)
    whiskers = [known([list(group.values.values())[-2], group.band]) if group.band else [] for group in groups]
    scale = axis("", [0, *values, *(sum(own) for own in whiskers)], exact=True)

    def x(value: float) -> float:
        return left + scale.place(value) * (right - left)

    marks, y = [], -4
    for group, whisker in zip(groups, whiskers, strict=True):
        if group.label:
            marks.append(text(0, y := y + LINE, short(group.label), "name"))
        for side, value in group.values.items():
            y += LINE
            marks += [text(0, y, side), text(WIDTH, y, show(value), "end")]
            marks += [path(f"bar {side}", [(x(0), y - 4), (max(x(v), x(0) + 1) if v >= 0 else x(v), y - 4)])
                      for v in known([value])]  # fmt: skip
        if len(whisker) == 2:
            ends, level = (x(whisker[0] - whisker[1]), x(sum(whisker))), y - LINE - 4
            caps = ([(end, level - 7), (end, level + 7)] for end in ends)
            marks.append(path("ink", [(end, level) for end in ends], *caps))
        y += 5
    return svg(title, y + 2, marks)


def dots(x: Axis, rows: Mapping[str, Mapping[str, Sequence[Figure]]], kinds: Mapping[str, str]) -> Markup:
    """A labelled line per row, with a dot per value and a notch at 1. `kinds` gives each series its look."""
    left, right, y = 8, WIDTH - 12, 20
    marks = _legend(kinds, dots=True)

    def at(value: float) -> float:
        return left + x.place(value) * (right - left)

    for label, series in rows.items():
        y += 32
        marks += [text(0, y - 12, short(label), "name"), path("faint", [(left, y), (right, y)])]
        marks.append(path("ink", [(at(1), y - 6), (at(1), y + 6)]))
        marks += [path(kinds[name], *([(at(v), y)] for v in known(values))) for name, values in series.items()]
    return svg(x.title, y + 2 * LINE + 18, [*marks, *_x_axis(x, left, right, y + 12)])
