"""Numbers that measure time: an account's age, or the days that a delivery took."""

from typing import Literal

import numpy as np

from ...compiled import Floats
from ...tables.columns import Numbers
from ...tables.units import DAY, SECOND
from ..rows import Rows
from .calendars import DAY_SECONDS, month_and_day
from .computed import Computed, numbers_of
from .rounding import Rounding

AT_FIRST_ROW = "at the first row"

Counting = Literal["down", "nearest", "up", "midnights", "anniversaries", "months"]
"""How a span is counted: by rounding its length, or on the calendar."""


class Age(Computed):
    """A number that grows with the clock, or falls with it. The model draws its value on the entity's first row."""

    kind: Literal["age"] = "age"
    unit: float
    """The seconds in which it grows by one. They are negative for a countdown."""
    rounding: Rounding
    at_midnight: bool
    """Whether it changes with the date. Otherwise each entity has a moment of its own, as a birthday is."""

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        """The value that was drawn for each entity's first row, plus the time since then in the column's unit."""
        # Each entity begins some way into its first step, as a birthday falls anywhere in the year. The factor below
        # keeps that under a whole step, so that the first row has the value that was drawn.
        head_start = random.random(len(rows.starts) - 1)[rows.entity] * self.rounding.spacing
        growth = elapsed_since_first_row(rows, at_midnight=self.at_midnight) / self.unit
        return Numbers(self.rounding.down(self.drawn(rows, AT_FIRST_ROW) + 0.99 * head_start + growth))


class Span(Computed):
    """The time from one column of times to another. None names the row's own time."""

    kind: Literal["span"] = "span"
    start: str | None
    end: str | None
    unit: float
    """In seconds."""
    counting: Counting
    rounding: Rounding

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        return Numbers(self.between(numbers_of(rows, self.start), numbers_of(rows, self.end)))

    def between(self, start: Floats, end: Floats) -> Floats:
        """The span between these times, which are in seconds."""
        if self.counting == "midnights":
            return self.rounding.down((end // DAY_SECONDS - start // DAY_SECONDS) * DAY_SECONDS / self.unit)
        if self.counting in ("anniversaries", "months"):
            (first_month, first_day), (last_month, last_day) = month_and_day(start), month_and_day(end)
            months = last_month - first_month - (last_day < first_day)
            return months if self.counting == "months" else months // 12
        return self.rounding.rounded((end - start) / self.unit, self.counting)


def elapsed_since_first_row(rows: Rows, *, at_midnight: bool) -> Floats:
    """(rows,): the seconds since each row's entity began, or with `at_midnight` those from date to date."""
    time = rows.time // DAY * DAY if at_midnight else rows.time
    return np.asarray((time - rows.at_first_row(time)) / SECOND)
