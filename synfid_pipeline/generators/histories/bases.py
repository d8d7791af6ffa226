"""Columns that run with the clock, such as an account's age or a settlement's time. The model draws their offsets.

`RealRows` is the real table, entity by entity, with its `time` in microseconds. A `Coded` column has `values` per row
and its distinct `numbers`, in seconds if they are times. A `Grid` is their resolution.
"""

from typing import Literal, NamedTuple

import numpy as np

from ...compiled import Floats, Longs
from ...tables.units import DAY, SECOND
from .grid import Grid
from .pooling import FEWEST_ENTITIES
from .real import Coded, RealRows, at_first_row

_DAY = DAY / SECOND
_AGE_UNITS = np.array([1, 60, 3600, _DAY, 7 * _DAY, 30.4375 * _DAY, 365.25 * _DAY])


class Basis(NamedTuple):
    """What a column is measured from."""

    kind: Literal["age", "row", "first row"]
    """An age grows from its value on the entity's first row. A time lies at an offset from its row's, or from that
    first row's."""
    grid: Grid
    unit: float = 1
    """An age's, in seconds."""

    def offsets(self, values: Floats, time: Longs, starts: Longs) -> Floats:
        """What the model draws in place of the values. `starts` are the entities' first rows."""
        if self.kind == "age":
            return at_first_row(values, starts)
        return self.grid.rounded(values - self._origin(time, starts))

    def values(self, offsets: Floats, time: Longs, starts: Longs, random: np.random.Generator) -> Floats:
        """The inverse of `offsets`, for drawn rows. An age's fraction of a unit is drawn anew for each entity."""
        if self.kind != "age":
            return self.grid.rounded(offsets + self._origin(time, starts))
        head_start = np.repeat(random.random(len(starts) - 1), np.diff(starts)) * self.grid.spacing
        return self.grid.floored(offsets + head_start + (time - at_first_row(time, starts)) / SECOND / self.unit)

    def _origin(self, time: Longs, starts: Longs) -> Floats:
        return self.grid.floored((time if self.kind == "row" else at_first_row(time, starts)) / SECOND)


def basis_of_time(column: Coded, real: RealRows) -> Basis | None:
    """What a column of times is best drawn as an offset from, or None if it is best drawn as it is.

    An offset serves where it varies less than the time itself, or keeps the time on one side of its row's.
    """
    assert column.numbers is not None
    basis = Basis("first row" if real.is_constant(column) else "row", Grid.of(column.numbers))
    values = column.values
    present = ~np.isnan(values)
    if not present.any():
        return None
    offsets = basis.offsets(values, real.time, real.starts)[present]
    is_steadier = np.subtract(*np.percentile(offsets, [75, 25])) < np.subtract(
        *np.percentile(values[present], [75, 25])
    )
    within_span = (values * SECOND > real.time.min()) & (values * SECOND < real.time.max())
    is_one_sided = max(np.mean(offsets >= 0), np.mean(offsets <= 0)) >= 0.99 and within_span[present].mean() > 0.01
    return basis if is_steadier or is_one_sided else None


def basis_of_age(column: Coded, real: RealRows) -> Basis | None:
    """The basis of a number that grows by one with each day, or other usual unit, that passes. None for any other."""
    assert column.numbers is not None
    values = column.values
    growth = values - at_first_row(values, real.starts)
    seconds = (real.time - at_first_row(real.time, real.starts)) / SECOND
    last_rows = real.starts[1:] - 1
    last_rows = last_rows[~np.isnan(growth[last_rows])]
    if np.sum(growth[last_rows] > 0) < FEWEST_ENTITIES or min(growth[last_rows].sum(), seconds[last_rows].sum()) <= 0:
        return None

    misfit = np.abs(np.log(_AGE_UNITS * growth[last_rows].sum() / seconds[last_rows].sum()))
    unit, grid = float(_AGE_UNITS[np.argmin(misfit)]), Grid.of(column.numbers)
    keeps_up = (np.abs(growth - seconds / unit) <= max(grid.spacing, 0.01) * 1.1) & (growth >= 0)
    present = ~np.isnan(values) & ~real.is_first
    return Basis("age", grid, unit) if misfit.min() < 0.5 and keeps_up[present].mean() >= 0.99 else None
