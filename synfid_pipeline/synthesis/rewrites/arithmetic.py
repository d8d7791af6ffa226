"""Columns that follow from others on their row, or from the row's place in its history."""

from typing import Literal

import numpy as np
import pandas as pd

from ...compiled import Floats
from ...tables.columns import Column, Numbers
from ..rows import Rows
from .computed import Computed, numbers_of
from .limits import Group
from .rounding import Direction, Grids

Terms = dict[str, int]
"""A sum of columns, each with its sign: 1 or -1."""
START, STEP = "start", "step"


def sum_of(terms: Terms, rows: Rows, *, null_is_zero: bool = False) -> Floats:
    """(rows,): the signed sum of the columns. It is null where any of them is, unless `null_is_zero`."""
    signed = np.array([sign * numbers_of(rows, column) for column, sign in terms.items()])
    return np.asarray(np.nansum(signed, axis=0) if null_is_zero else signed.sum(axis=0))


class Copy(Computed):
    """A column that equals another, or with None the row's time."""

    kind: Literal["copy"] = "copy"
    source: str | None

    def compute(self, rows: Rows, random: np.random.Generator) -> Column:
        """The source column or, if there is none, the row's own time."""
        return Numbers(numbers_of(rows, None)) if self.source is None else rows.columns[self.source]


class Total(Computed):
    """A sum of other columns: a total, or what its other parts leave of it."""

    kind: Literal["total"] = "total"
    terms: Terms
    null_is_zero: bool
    grids: Grids

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        return Numbers(self.grids.rounded(sum_of(self.terms, rows, null_is_zero=self.null_is_zero), rows))


class Multiple(Computed):
    """`rate` times the product of the `factors`, over that of the `divisors`."""

    kind: Literal["multiple"] = "multiple"
    rate: float
    factors: tuple[str, ...]
    divisors: tuple[str, ...] = ()
    grids: Grids
    direction: Direction = "nearest"

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        """The rate times the factors, over the divisors, and rounded. It is null where a divisor is 0."""
        product = self.rate * np.prod([numbers_of(rows, name) for name in self.factors], axis=0)
        for name in self.divisors:
            product = product / np.where(numbers_of(rows, name) == 0, np.nan, numbers_of(rows, name))
        return Numbers(self.grids.rounded(product, rows, self.direction))


class Count(Computed):
    """A column that counts the rows of each entity, or of each value of another column."""

    kind: Literal["count"] = "count"
    start: int | None
    """With None the model draws one for each entity."""
    skips: bool
    """Whether the model draws each row's step, since a few real ones are not 1."""
    group: Group = Group()

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        """The start, plus the steps of the group's rows after its first, up to and with this one."""
        steps = np.nan_to_num(self.drawn(rows, STEP), nan=1) if self.skips else np.ones(len(rows))
        by_group = pd.Series(steps).groupby(self.group.codes(rows))
        start = self.drawn(rows, START) if self.start is None else self.start
        return Numbers(start + (by_group.cumsum() - by_group.transform("first")).to_numpy())
