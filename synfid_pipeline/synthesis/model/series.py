"""Recurring series: rows that fall due every week or month, such as a salary or a standing order.

This draws when they fall. What they hold is drawn with the other rows, where each follows the one before it.
"""

from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Ints, Longs
from ...tables.units import DAY, SECOND
from ..stored import Stored
from .clock import LAST_OF_MONTH, Clock, day_of_month, first_day_of, month_of, weekday_of
from .columns import ColumnsModel, Frame
from .tables import draw_numbers

MONTHLY = 31
PERIODS = (MONTHLY, 7, 14, 30)
"""In days, but for the first, which follows the calendar."""


class SeriesModel(Stored):
    schedules: ColumnsModel
    """One row for each of an entity's series: its `kind`, `period`, `phase`, `delay` and `persistence`.

    A *kind* is a number from 1 for series whose rows are alike, such as the rents. A model may know no kinds.
    """
    dues: ColumnsModel
    """One row for each time that one falls due: its `slip` in days, and its `second` of the day."""
    later_kinds: list[int] = []
    """The kinds with which no history begins, as an account is opened before its first salary."""


class Lifetimes(NamedTuple):
    """What the series know of their entities. Each is (entities,)."""

    first_day: Longs
    last_day: Longs
    opens_with_series: np.ndarray
    series: Longs
    other_rows: Longs


class Schedules(NamedTuple):
    """Each is (series,), by entity."""

    entity: Longs
    period: Longs
    phase: Longs
    """The day of the month or, for a fixed period, the remainder of the day's number."""

    def take(self, positions: np.ndarray) -> "Schedules":
        return Schedules(*(field[positions] for field in self))

    def due_day(self, turn: Longs) -> Longs:
        """The day on which each falls due for the turn of this number. Turns count from 1970."""
        in_month = np.minimum(first_day_of(turn) + self.phase, first_day_of(turn + 1)) - 1
        return np.where(self.period == MONTHLY, in_month, self.phase + turn * self.period)

    def turn_from(self, day: Longs) -> Longs:
        """The first turn that falls due on this day or later."""
        turn = np.where(self.period == MONTHLY, month_of(day), (day - self.phase) // self.period)
        return np.asarray(turn + (self.due_day(turn) < day))

    def possible_turns(self, lifetimes: Lifetimes, clock: Clock) -> tuple[Longs, Longs]:
        """The first turn within the entity's lifetime, and how many there are.

        A lifetime is known only by its first and last rows, so it is taken to reach half a period beyond them,
        unless other rows come oftener than the series.
        """
        margin = self.period // 2
        first_day = lifetimes.first_day[self.entity] - margin * lifetimes.opens_with_series[self.entity]
        ends_with_series = lifetimes.other_rows[self.entity] * self.period < (
            lifetimes.last_day[self.entity] - first_day
        )
        last_day = lifetimes.last_day[self.entity] + margin * ends_with_series
        first = self.turn_from(np.maximum(first_day, clock.first_day))
        return first, np.maximum(self.turn_from(np.minimum(last_day, clock.last_day) + 1) - first, 0)


class SeriesRows(NamedTuple):
    """Each is (rows,), by series and then by time."""

    entity: Longs
    time: Longs
    series: Longs
    period: Longs
    kind: Longs


def phase_of(day: Longs, period: int) -> Longs:
    return day_of_month(day) if period == MONTHLY else day % period


def schedule_frame(lifetimes: Lifetimes) -> tuple[Frame, Longs]:
    """The frame of the model `schedules`, and each of its rows' entity."""
    entity = np.repeat(np.arange(len(lifetimes.series)), lifetimes.series)
    starts = np.append(0, np.cumsum(lifetimes.series))
    place = np.arange(len(entity)) - starts[entity]
    days = lifetimes.last_day - lifetimes.first_day
    of_entity = [days, lifetimes.opens_with_series, lifetimes.series, lifetimes.other_rows]
    context = [place, lifetimes.series[entity] - place, *(values[entity] for values in of_entity)]
    return Frame.plain(context, np.unique(starts)), entity


def due_frame(of_row: Schedules, series: Longs, kind: np.ndarray, due_day: Longs) -> Frame:
    """The frame of the model `dues`, given each row's schedule, series, kind and due day."""
    starts = np.append(np.flatnonzero(np.diff(series, prepend=-1)), len(series))
    return Frame.plain([of_row.period, of_row.phase, weekday_of(due_day), kind], starts)


def draw_series(model: SeriesModel, lifetimes: Lifetimes, clock: Clock, random: np.random.Generator) -> SeriesRows:
    frame, entity = schedule_frame(lifetimes)
    drawn = draw_numbers(model.schedules, frame, random)
    period = np.array(PERIODS)[np.abs(_whole(drawn["period"])[:, None] - PERIODS).argmin(axis=1)]
    phase = _whole(drawn["phase"])
    schedules = Schedules(entity, period, np.where(period == MONTHLY, phase.clip(1, LAST_OF_MONTH), phase % period))

    first, possible = schedules.possible_turns(lifetimes, clock)
    delay = np.minimum(_whole(drawn["delay"]), np.maximum(possible - 1, 0))
    turns = _whole(np.nan_to_num(drawn["persistence"], nan=1) * (possible - delay)).clip(min=np.minimum(possible, 1))
    series = np.repeat(np.arange(len(entity)), turns)
    turn = (first + delay - (np.cumsum(turns) - turns))[series] + np.arange(len(series))
    of_row = schedules.take(series)
    due_day = of_row.due_day(turn)

    kind = _whole(drawn.get("kind", np.zeros(len(entity))))[series]
    dues = draw_numbers(model.dues, due_frame(of_row, series, kind, due_day), random)
    of_day = _whole(dues["second"] * SECOND) // clock.tick * clock.tick
    time = (due_day + _whole(dues["slip"])) * DAY + of_day + clock.phase
    return SeriesRows(of_row.entity, time, series, of_row.period, kind)


def no_series() -> SeriesRows:
    return SeriesRows(*np.zeros((len(SeriesRows._fields), 0), np.int64))


def predecessors(series: Ints) -> Ints:
    """(rows,): the row before in the same series, given each row's series or -1."""
    members = np.flatnonzero(series >= 0)
    members = members[np.argsort(series[members], kind="stable")]
    follows = series[members[1:]] == series[members[:-1]]
    predecessor = np.full(len(series), -1, np.int32)
    predecessor[members[1:][follows]] = members[:-1][follows]
    return predecessor


def _whole(values: Floats) -> Longs:
    return np.rint(np.nan_to_num(values)).astype(np.int64)
