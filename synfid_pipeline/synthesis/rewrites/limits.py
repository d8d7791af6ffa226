"""Keeps a column between others, row by row or for each group of rows."""

from collections.abc import Iterable
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from ...compiled import Flags, Floats
from ..rows import Rows

TOO_LOW, TOO_HIGH = "too low", "too high"
"""The cases of rows that break a limit, as a few real ones do."""


class Group(NamedTuple):
    """The rows on which a column has one value: each entity's, or with `column` those of each of its values."""

    column: str | None = None

    def codes(self, rows: Rows) -> np.ndarray:
        """(rows,): each row's group. A row with a null is a group of its own."""
        if self.column is None:
            return rows.entity
        column = rows.columns[self.column].categories
        return np.where(column.codes >= 0, column.codes, len(column.levels) + np.arange(len(rows)))


def extreme_of_group(values: Floats, rows: Rows, group: Group | None, which: Literal["least", "greatest"]) -> Floats:
    """(rows,): the least or the greatest value in each row's group. With no group, the row's own."""
    if group is None:
        return values
    codes = group.codes(rows)
    extremes = np.full(codes.max(initial=0) + 1, np.nan)
    (np.fmin if which == "least" else np.fmax).at(extremes, codes, values)
    return np.asarray(extremes[codes])


class Limits(NamedTuple):
    """The least and the greatest value that each row may have, both (rows,). They are infinite where there is none."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, lows: Iterable[Floats], highs: Iterable[Floats], rows: Rows, group: Group | None) -> "Limits":
        """The tightest of several. A null sets no limit, and in a group every row's limit holds for all."""
        low = reduce(np.fmax, lows, np.full(len(rows), -np.inf))
        high = reduce(np.fmin, highs, np.full(len(rows), np.inf))
        return cls(extreme_of_group(low, rows, group, "greatest"), extreme_of_group(high, rows, group, "least"))

    def confined(self, values: Floats) -> Floats:
        """The values, with those beyond a limit mirrored at it. Clipping alone would heap them up there."""
        with np.errstate(invalid="ignore"):
            values = np.where(values < self.low, 2 * self.low - values, values)
            values = np.where(values > self.high, 2 * self.high - values, values)
        return np.asarray(np.minimum(np.maximum(values, self.low), self.high))

    def broken(self, drawn: Floats, kept: Floats, too_low: Flags, too_high: Flags, least: float) -> Floats:
        """The values with some rows put beyond a limit, as some real ones are. All arrays are (rows,).

        Args:
            drawn: What the model drew. A row lies as far beyond its limit as this is from it, and at least `least`.
            kept: The values within the limits, which all other rows have.
            too_low, too_high: The rows that are to break each limit.
        """
        with np.errstate(invalid="ignore"):
            below = self.low - np.maximum(np.abs(drawn - self.low), least)
            above = self.high + np.maximum(np.abs(drawn - self.high), least)
        return np.select([too_low & np.isfinite(below), too_high & np.isfinite(above)], [below, above], kept)
