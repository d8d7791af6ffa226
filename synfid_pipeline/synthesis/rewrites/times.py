"""A further column of times, drawn as an offset from the row's time or from another column."""

from typing import Literal, NamedTuple

import numpy as np

from ...compiled import Floats
from ...schema.invariants.facts import Case
from ...tables.columns import Numbers
from ..rows import Rows
from .calendars import DAY_SECONDS, Calendar
from .computed import Computed, numbers_of, rows_of
from .limits import TOO_HIGH, TOO_LOW, Group, Limits, extreme_of_group

OFFSET, TIME_OF_DAY = "offset", "time of day"

Strictness = Literal["strictly", "or equal", "or within a step"]
"""With the last, a date is no earlier than any time on that day."""


class TimeLimit(NamedTuple):
    column: str | None
    """None is the row's time."""
    strictness: Strictness

    def earliest(self, seconds: Floats, calendar: Calendar) -> Floats:
        """The first position that is after these times."""
        if self.strictness == "or equal":
            return calendar.up(seconds)
        if self.strictness == "strictly":
            return calendar.down(seconds) + 1
        return calendar.up(seconds // calendar.step * calendar.step)

    def latest(self, seconds: Floats, calendar: Calendar) -> Floats:
        """The last position that is before these times."""
        if self.strictness == "or equal":
            return calendar.down(seconds)
        if self.strictness == "strictly":
            return calendar.up(seconds) - 1
        return calendar.down(np.ceil(seconds / calendar.step) * calendar.step)


class Origin(NamedTuple):
    column: str | None
    """None is the row's time, which also stands in where the column is null."""
    of_group: Literal["least", "greatest"] = "least"
    shift: float = 0
    """Seconds that are added first. They stand for a cut-off, after which a payment counts as the next day's."""


class Offset(Computed):
    """The model draws how many of the calendar's moments lie between the origin and the column."""

    kind: Literal["offset"] = "offset"
    calendar: Calendar
    origin: Origin | None = None
    """With None the model draws the position on the calendar itself."""
    group: Group | None = None
    """The rows that share one value, if any do."""
    after: tuple[TimeLimit, ...] = ()
    before: tuple[TimeLimit, ...] = ()
    clock_step: float | None = None
    """If the column keeps hours of its own, the calendar has whole days and the time of day is drawn on this grid."""
    open_days: tuple[tuple[Case, tuple[int, ...]], ...] = ()
    """The weekdays to which the rows of some cases are confined."""
    markers: dict[str, tuple[float, ...]] = {}
    """The special values of the columns that it reads. Nothing is measured from 9999-12-31."""

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        """The origin plus the drawn offset and time of day, within the limits and on an open day, in seconds."""
        drawn = self.origins(rows) + np.rint(self.drawn(rows, OFFSET))
        clock = np.zeros(len(rows))
        if self.clock_step:
            clock = np.nan_to_num(self.drawn(rows, TIME_OF_DAY)).clip(0, DAY_SECONDS - self.clock_step)
            clock = np.rint(clock / self.clock_step) * self.clock_step
        limits = self.limits(rows, clock)
        too_low, too_high = self.is_case(rows, TOO_LOW), self.is_case(rows, TOO_HIGH)
        seconds = self.calendar.times(limits.broken(drawn, limits.confined(drawn), too_low, too_high, 1)) + clock
        return Numbers(self._on_open_days(seconds, rows))

    def origins(self, rows: Rows) -> Floats:
        """(rows,): the positions from which the offsets count."""
        if self.origin is None:
            return np.zeros(len(rows))
        seconds = numbers_of(rows, self.origin.column)
        seconds = np.where(self._is_ordinary(self.origin.column, seconds), seconds, numbers_of(rows, None))
        seconds = extreme_of_group(seconds, rows, self.group, self.origin.of_group)
        return self.calendar.down(seconds + self.origin.shift)

    def limits(self, rows: Rows, clock: Floats) -> Limits:
        """The first and the last position that each row may have, given (rows,) its own time of day, or 0."""

        def seconds(column: str | None) -> Floats:
            values = numbers_of(rows, column)
            return np.where(self._is_ordinary(column, values), values - clock, np.nan)

        lows = [limit.earliest(seconds(limit.column), self.calendar) for limit in self.after]
        highs = [limit.latest(seconds(limit.column), self.calendar) for limit in self.before]
        return Limits.of(lows, highs, rows, self.group)

    def _is_ordinary(self, column: str | None, seconds: Floats) -> np.ndarray:
        """Whether each of a column's times is a real one: no null, and no marker such as 9999-12-31."""
        return np.asarray(np.isfinite(seconds) & ~np.isin(seconds, self.markers.get(column or "", ())))

    def _on_open_days(self, seconds: Floats, rows: Rows) -> Floats:
        """The times, with those on a case's closed days moved to the next open one, away from a limit."""
        for case, weekdays in self.open_days:
            days, clock = np.divmod(seconds, DAY_SECONDS)
            calendar = Calendar(DAY_SECONDS, weekdays)
            nearest_open = calendar.down if self.before and not self.after else calendar.up
            seconds = np.where(rows_of(case, rows), calendar.times(nearest_open(days * DAY_SECONDS)) + clock, seconds)
        return seconds
