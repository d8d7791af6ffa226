"""Columns that are a function of one number or of a part of a time: a fee, an amount's band, a weekday's name."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ...compiled import Floats
from ...tables.columns import HUGE, Categories, Column, Numbers
from ..rows import Rows
from .calendars import DAY_SECONDS
from .computed import Computed, numbers_of, positions_among
from .limits import Limits
from .readings import Reading
from .rounding import Direction, Grids, Rounding

Scale = Literal["linear", "log", "log1p"]


def on_scale(values: Floats, scale: Scale) -> Floats:
    """NaN where the logarithm has no value."""
    if scale == "linear":
        return values
    shifted = values + (scale == "log1p")
    return np.log(np.where(shifted > 0, shifted, np.nan))


class Line(NamedTuple):
    """`intercept + slope * x`, rounded, with a floor and a cap if it has them."""

    slope: float
    intercept: float
    rounding: Rounding
    direction: Direction = "nearest"
    scale: Scale = "linear"
    least: float | None = None
    most: float | None = None

    def at(self, values: Floats) -> Floats:
        """The line's rounded and capped value at each of these readings."""
        rounded = self.rounding.rounded(self.intercept + self.slope * on_scale(values, self.scale), self.direction)
        return rounded.clip(-np.inf if self.least is None else self.least, np.inf if self.most is None else self.most)


class Lines(Computed):
    """A line, or one for each value of a category, as an exchange rate is for each currency."""

    kind: Literal["lines"] = "lines"
    reading: Reading
    lines: tuple[Line, ...]
    by: str | None = None
    values: tuple[str, ...] = ()
    """Of `by`, one for each line. The first line also serves any other value."""
    at_null: float | None = None
    """The value where the reading is null, such as 0 for the time since the row before the first."""

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        """Each row's value on the line of its category, or else on the first. With no reading it is `at_null`."""
        readings = self.reading.of(rows)
        computed = self.lines[0].at(readings)
        if self.by:
            position = positions_among(rows.columns[self.by], list(self.values))
            for number, line in enumerate(self.lines):
                computed[position == number] = line.at(readings[position == number])
        return Numbers(computed if self.at_null is None else np.where(np.isnan(readings), self.at_null, computed))


class Curve(Computed):
    """A function that only rises or only falls. It is straight between its knots, and goes on straight beyond them."""

    kind: Literal["curve"] = "curve"
    reading: Reading
    knots: tuple[float, ...]
    """Round numbers, ascending, with enough people on each side of each."""
    heights: tuple[float, ...]
    is_positive: bool
    in_logs: bool = False
    """Whether it is straight on logarithmic axes, as a power is."""
    grids: Grids

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        """Interpolates between the knots. The first and the last piece also serve the readings beyond them."""
        scale: Scale = "log" if self.in_logs else "linear"
        readings = self.reading.of(rows)
        if self.in_logs:
            readings = on_scale(readings.clip(min=np.finfo(float).tiny), scale)
        knots, heights = on_scale(np.array(self.knots), scale), on_scale(np.array(self.heights), scale)

        slopes = np.diff(heights) / np.diff(knots)
        piece = np.searchsorted(knots[1:-1], readings)
        computed = heights[piece] + slopes[piece] * (readings - knots[piece])
        if self.in_logs:
            computed = np.exp(computed.clip(max=np.log(HUGE)))
        if self.is_positive:
            computed = computed.clip(min=0)
        return Numbers(self.grids.rounded(computed, rows))


class Steps(Computed):
    """A function with few values, each of which enough people have."""

    kind: Literal["steps"] = "steps"
    reading: Reading
    thresholds: tuple[float, ...]
    """Ascending. Each is the first reading of a step, from the second step on."""
    values: tuple[float | str | None, ...]
    """Of each step, and last of a null reading. A category's are text."""

    def compute(self, rows: Rows, random: np.random.Generator) -> Column:
        """The value of the step that each row's reading is on. The last of `values` is for a row with no reading."""
        readings = self.reading.of(rows)
        step = np.where(np.isnan(readings), -1, np.searchsorted(self.thresholds, readings, side="right"))
        if any(isinstance(value, str) for value in self.values):
            return _categories(list(self.values), step)
        return Numbers(np.array(self.values, float)[step])


class WithinBand(Computed):
    """The converse of `Steps`: the model draws both the band and the number, and a number that strays is moved back."""

    kind: Literal["within band"] = "within band"
    band: str
    values: tuple[str, ...]
    """The band's, in the order of the steps."""
    thresholds: tuple[float, ...]
    """As for `Steps`."""
    rounding: Rounding

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        """The drawn numbers, with those outside their row's band mirrored back into it."""
        limits = self._limits(rows)
        numbers = numbers_of(rows, self.column)
        moved = self.rounding.nearest(limits.confined(numbers))
        # The lowest band has no floor, so mirroring could make a number negative.
        moved = np.where((moved < 0) & (numbers >= 0) & (limits.high > 0), limits.high, moved)
        is_outside = (numbers < limits.low) | (numbers > limits.high)
        return Numbers(np.where(is_outside, moved, numbers))

    def _limits(self, rows: Rows) -> Limits:
        """The least and the greatest rounded number in each row's band."""
        thresholds, spacing = np.array(self.thresholds), self.rounding.spacing
        # The first rounded number from each threshold on, and the last one before it.
        firsts = self.rounding.nearest(thresholds)
        firsts = self.rounding.nearest(np.where(firsts < thresholds, firsts + spacing, firsts))
        lasts = self.rounding.nearest(np.nextafter(firsts - spacing, -np.inf))
        # One entry for each band, and a last one without limits for the position -1: a value that has no band.
        lows, highs = np.array([-np.inf, *firsts, -np.inf]), np.array([*lasts, np.inf, np.inf])
        band = positions_among(rows.columns[self.band], list(self.values))
        return Limits(lows[band], highs[band])


class Spelling(Computed):
    """A time as text, such as `2024-03` or `Monday`."""

    kind: Literal["spelling"] = "spelling"
    source: str | None
    """None is the row's time."""
    format: str
    """For `strftime`, and of the date alone."""

    def compute(self, rows: Rows, random: np.random.Generator) -> Categories:
        days, day_of_row = np.unique(numbers_of(rows, self.source) // DAY_SECONDS, return_inverse=True)
        return _categories(spelled(days, self.format), day_of_row)


def spelled(days: Floats, format: str) -> list:
    """Days since 1970 as text, with None for a null."""
    dates = pd.to_datetime(days, unit="D", errors="coerce")
    return [text if isinstance(text, str) else None for text in dates.strftime(format)]


def _categories(texts: list, position_of_row: np.ndarray) -> Categories:
    """The column in which each row has the text at its position among `texts`. A None there is a null."""
    encoded = pa.array(texts, pa.large_string()).dictionary_encode()
    return Categories(np.asarray(encoded.indices.fill_null(-1), np.int32)[position_of_row], encoded.dictionary)
