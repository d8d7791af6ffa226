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
from .estimates import chances

OLD = 0
"""The outcome for an account that is not new. The bins of `grids.WAITS` follow it."""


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
            ages = self._with_new_accounts(ages, Beginnings.of(rows, self.opens, self.closes), self.waits, random)
        days = (rows.time - rows.at_first_row(rows.time)) / DAY
        ages = ages[rows.entity] + self._on_grid(days)
        return rows.with_columns({self.column: Numbers(ages.round(9))})

    def _with_new_accounts(
        self, ages: Floats, beginnings: Beginnings, waits: Answer, random: np.random.Generator
    ) -> Floats:
        """(entities,): these ages, where those of the accounts that are drawn to be new are replaced."""
        classes = tuple(axis.place_of(beginnings.features[axis.feature]) for axis in waits.axes)
        outcome = random.multinomial(1, chances(waits)[classes]).argmax(axis=1)
        bin_of_wait = outcome - OLD - 1
        wait = grids.WAITS[bin_of_wait] + np.diff(grids.WAITS)[bin_of_wait] * random.random(len(ages))
        new_ages = self._on_grid(np.minimum(wait * beginnings.interval, beginnings.delay))
        return np.where((outcome == OLD) | np.isnan(ages), ages, new_ages)

    def _on_grid(self, days: Floats) -> Floats:
        return np.floor(days / self.step) * self.step if self.step else days
