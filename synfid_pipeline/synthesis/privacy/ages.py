"""An account's age. An old account's is drawn as any constant number is, and a new one's from its own history.

A new account was opened within the period, and has waited a few of its usual intervals for its first row. That is hours
for a long history and weeks for a short one. Counted in such intervals, all new accounts share one histogram.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...compiled import Floats, Longs
from ...tables.columns import Numbers
from ...tables.units import DAY, HOUR
from ..rewrites.base import Rewrite
from ..rows import Rows, value_changes
from . import grids
from .answers import Answer
from .codings import number_codec
from .estimates import chances
from .trees import Column, Table

OLD = 0
"""The outcome for an account that is not new. The bins of `grids.WAITS` follow it."""
_RANK = "<rank of the wait>"
RANK_COLUMN = Column.of_bins(_RANK, number_codec(np.zeros(1), np.ones(1), [0.0]), Table.certain(0, 1))
"""From 0 to 1. It is drawn with the history, so that an account which calibration keeps as a new one stays new."""


@dataclass(frozen=True)
class Beginnings:
    """How histories lie in the period. Each is (histories,)."""

    delay: Floats
    """The days from the period's start to the first row."""
    interval: Floats
    """The days from that row to the period's end, for each visit. A visit is the rows of one hour."""
    lateness: Floats
    """As many visits at random times of the whole period would all be this late with a chance of e to minus this."""

    @classmethod
    def of(cls, rows: Rows, opens: int, closes: int) -> Self:
        first_time = rows.time[rows.starts[:-1]].clip(opens, closes - 1)
        time_left = closes - first_time
        visits = np.bincount(rows.entity, rows.is_first | value_changes(rows.time // HOUR))
        return cls(
            delay=(first_time - opens) / DAY,
            interval=time_left / DAY / visits,
            lateness=visits * np.log((closes - opens) / time_left),
        )

    @property
    def features(self) -> dict[str, Floats]:
        return {"lateness": self.lateness, "interval": self.interval}

    def outcomes(self, ages: Floats) -> Longs:
        """(histories,): `OLD` or the bin of the wait, given each one's age at its first row."""
        waits = ages / self.interval
        is_new = (ages >= 0) & (ages <= self.delay) & (waits < grids.WAITS[-1])
        return np.where(is_new, OLD + 1 + grids.bin_of(waits, grids.WAITS), OLD)


class Aging(Rewrite):
    """Turns the age in days that was drawn for each entity's first row into one that grows with its rows."""

    column: str
    step: float
    opens: int
    closes: int
    waits: Answer | None
    """Fits before the third format have none, and draw every age as a constant."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        ages = rows.columns[self.column].values[rows.starts[:-1]]
        if self.waits:
            ages = self._with_new_accounts(ages, rows, self.waits)
        days = (rows.time - rows.at_first_row(rows.time)) / DAY
        ages = ages[rows.entity] + self._on_grid(days)
        return rows.with_columns({self.column: Numbers(ages.round(9))})

    def _with_new_accounts(self, ages: Floats, rows: Rows, waits: Answer) -> Floats:
        """(entities,): these ages, where those of the accounts that were drawn to be new are replaced."""
        beginnings, rank = Beginnings.of(rows, self.opens, self.closes), rows.columns[_RANK].values[rows.starts[:-1]]
        classes = tuple(axis.place_of(beginnings.features[axis.feature]) for axis in waits.axes)
        passed = chances(waits)[classes].cumsum(axis=1)  # (entities, outcomes)

        # Inverse transform sampling. The rank passes the chance of `OLD`, and then a part of each bin of the waits.
        is_new = (rank > passed[:, OLD]) & ~np.isnan(ages)
        part_passed = (rank[:, None] - passed[:, :-1]) / np.maximum(np.diff(passed), 1e-12)
        wait = part_passed.clip(0, 1) @ np.diff(grids.WAITS)
        new_ages = self._on_grid(np.minimum(wait * beginnings.interval, beginnings.delay))
        return np.where(is_new, new_ages, ages)

    def _on_grid(self, days: Floats) -> Floats:
        return np.floor(days / self.step) * self.step if self.step else days
