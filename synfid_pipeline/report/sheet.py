"""A Matplotlib figure that is laid out in the page's pixels, from its top left corner.

The report never scales a plot, so its type is as large as the page's small print. Fixed margins also spare the second
drawing that Matplotlib's layout engines take.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from .wording import blanked

WIDTH = 340
"""One plot fits a phone, and two fit a printed page."""
LINE = 18
"""The height of a line of text."""
FONT_SIZE = 13
COLOURS = {
    "paper": "#ffffff",
    "ink": "#1a212c",
    "soft": "#4d5766",
    "line": "#d9dee5",
    "real": "#0072b2",
    "synthetic": "#d55e00",
    "control": "#7a8391",
    "good": "#11683a",
    "bad": "#b3261e",
    "tolerance": "#cde9d8",
}
"""The light theme's, under the names of the stylesheet's variables. No two are equal, as `svg.py` goes by value."""
_POINTS_PER_INCH = 72
_FONT = FontProperties(family=["DejaVu Sans"], size=FONT_SIZE)
"""Matplotlib's own. It is wider than the usual system fonts, so a label that fits here fits in a browser."""


@lru_cache(maxsize=4096)
def width_of(label: str) -> float:
    return float(text_to_path.get_text_width_height_descent(label, _FONT, ismath=False)[0])


def shortened(label: str, room: float) -> str:
    """The label, cut in the middle if it is wider than `room`: long names tend to differ at their ends."""
    label = shown = blanked(label)
    for kept in range(min(len(label) // 2, 20), 0, -1):
        if width_of(shown) <= room:
            break
        shown = f"{label[:kept]}…{label[-kept:]}"
    return shown


class Sheet:
    """A figure in which one point stands for one pixel."""

    def __init__(self, height: float, width: float = WIDTH) -> None:
        self.width, self.height = width, height
        self.figure = Figure(figsize=(width / _POINTS_PER_INCH, height / _POINTS_PER_INCH))

    def _fractions(self, x: float, y: float) -> tuple[float, float]:
        """A point in pixels from the top left, as Matplotlib's fractions of the figure from the bottom left."""
        return x / self.width, 1 - y / self.height

    def write(self, x: float, baseline: float, text: str, align: str = "left", colour: str = "soft") -> None:
        """Users' names come through here, so a dollar sign starts no mathematics."""
        self.figure.text(*self._fractions(x, baseline), text, ha=align, color=COLOURS[colour], parse_math=False)

    def legend(self, looks: Mapping[Any, dict[str, Any]], left: float = 0, top: float = 0) -> None:
        """One line of samples. `looks` gives each label its keywords of `Line2D`."""
        for label, look in looks.items():
            # A short line through three points, with the marker on the middle one, and then the label.
            points = [self._fractions(left + step, top + 10) for step in (2, 11, 20)]
            xs, ys = zip(*points, strict=True)
            self.figure.add_artist(Line2D(xs, ys, markevery=[1], **look))
            self.write(left + 24, top + 14, label)
            left += 34 + width_of(label)

    def axes(self, left: float, top: float, right: float, bottom: float) -> Axes:
        """New axes between these edges, in the sheet's pixels, with a line only along the bottom."""
        x, y = self._fractions(left, bottom)
        axes = self.figure.add_axes((x, y, (right - left) / self.width, (bottom - top) / self.height))
        axes.spines[["left", "top", "right"]].set_visible(False)
        return axes

    def rows(self, left: float, top: float, right: float, bottom: float) -> Axes:
        """Axes whose y is the sheet's own, so that marks line up with what `write` puts beside them."""
        axes = self.axes(left, top, right, bottom)
        axes.set_ylim(bottom, top)
        axes.yaxis.set_visible(False)
        return axes
