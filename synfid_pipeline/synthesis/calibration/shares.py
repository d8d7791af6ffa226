"""The shares of rows by one, two or three columns together, and by neighbouring rows.

An *axis* puts each row in one of a few bins. A *crossing* of axes puts it in a *cell*, whose rows are a total.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...compiled import Ints
from ...engine.kernels.grouping import sort_by
from ...engine.rules import rules_from
from ...engine.triggers import row_values
from ...schema.holders import holders
from ...tables.columns import Column, per_row
from ...tables.events import Events
from .habits import habit_parts


class Axis(NamedTuple):
    """It has `edges`, `values` or `ranks`. The bin 0 is for nulls."""

    expression: str
    """In the rule language."""
    edges: Sequence[float] = ()
    """Ascending. Each belongs to the bin below it."""
    values: Sequence[str] = ()
    """Each has a bin, and all other values share the last."""
    ranks: Sequence[int] = ()
    """Edges, as above, for a value's rank by how many entities hold it, from 1, whatever its name in each table."""

    @property
    def bins(self) -> int:
        return len(self.edges) + len(self.values) + len(self.ranks) + 2

    def bin_of(self, column: Column, entity: Ints) -> Ints:
        """(rows,): each one's bin, given the expression's values and the rows' entities."""
        if self.ranks:
            codes, levels = column.categories.codes, len(column.categories.levels)
            rank = np.argsort(np.argsort(-holders(codes, entity, levels), kind="stable")).astype(np.int32)
            return np.asarray(per_row(np.searchsorted(self.ranks, rank + 1).astype(np.int32) + 1, codes, 0))
        if self.values:
            return column.categories.positions_in(pa.array(self.values, pa.large_string())) + 1
        bins = np.searchsorted(self.edges, column.values) + 1
        return np.where(np.isnan(column.values), 0, bins).astype(np.int32)


class Shares(NamedTuple):
    axes: Sequence[Axis]
    crossings: Sequence[Sequence[int]]
    """Each is some positions in `axes`. An axis that comes a second time is read on the entity's row before."""
    habitual: Sequence[int] = ()
    """The positions of the axes on which entities' habits are counted too; see `habits.py`."""

    def cells(self, crossing: Sequence[int]) -> int:
        return math.prod(self.axes[axis].bins for axis in crossing)

    def parts(self, events: Events) -> Iterator[sparse.csc_array]:
        """For each crossing, (entities, cells): each one's number of rows in each cell. Then the habits' parts."""
        order, starts_of_codes = sort_by(events.entity.codes, events.entities)
        starts = starts_of_codes[1:].astype(np.int32)  # The first code is the null, which no entity has.
        used = sorted({axis for crossing in self.crossings for axis in crossing} | {*self.habitual})
        columns = values_of([self.axes[axis].expression for axis in used], events)
        bins = {
            axis: self.axes[axis].bin_of(column, events.entity.codes)[order]
            for axis, column in zip(used, columns, strict=True)
        }

        for crossing in self.crossings:
            yield self._counts(crossing, bins, starts)
        for axis in self.habitual:
            yield from habit_parts(bins[axis], self.axes[axis].bins, starts)

    def _counts(self, crossing: Sequence[int], bins: dict[int, Ints], starts: Ints) -> sparse.csc_array:
        """(entities, cells): each one's rows in each cell of the crossing.

        Args:
            bins: For each axis, (rows,), with each entity's together and in time order.
            starts: (entities + 1,): where each one's rows begin.
        """
        first_rows, rows = starts[:-1], starts[-1]
        cell = np.zeros(rows, np.int32)  # Each axis adds a digit, in the base of its number of bins.
        for place, axis in enumerate(crossing):
            its_bins = bins[axis]
            if axis in crossing[:place]:  # The second time it is read on the row before, which a first row lacks.
                its_bins = np.roll(its_bins, 1)
                its_bins[first_rows] = 0
            cell = cell * self.axes[axis].bins + its_bins
        ones, shape = np.ones(rows, np.float32), (len(first_rows), self.cells(crossing))
        counts = sparse.csr_array((ones, cell, starts), shape).tocsc()
        counts.sum_duplicates()
        return counts


def values_of(expressions: Sequence[str], events: Events) -> list[Column]:
    """Each expression's value at every row."""
    rules = rules_from([f"is_null({expression})" for expression in expressions], events.schema.roles)
    return row_values(events, [rule.when.args[0] for rule in rules]) if rules else []
