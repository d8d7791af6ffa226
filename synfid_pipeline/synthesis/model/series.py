"""Recurring series: rows that fall due every week or month, such as a salary or a standing order.

This draws when they fall. What they hold is drawn with the other rows, where each follows the one before it.
"""

from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Ints, Longs
from ...tables.units import DAY, SECOND
from ..stored import Stored
from .clock import LAST_OF_MONTH, Clock, day_of_month, first_day_of, month_of, weekday_of
from .columns import KIND_STATE, ColumnsModel, Frame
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
        last_day = lifetimes.last_day[self.entity]
        ends_with_series = lifetimes.other_rows[self.entity] * self.period < last_day - first_day
        last_day = last_day + margin * ends_with_series

        # No turn lies outside the table's own days.
        first = self.turn_from(np.maximum(first_day, clock.first_day))
        end = self.turn_from(np.minimum(last_day, clock.last_day) + 1)
        return first, np.maximum(end - first, 0)


class SeriesRows(NamedTuple):
    """Each is (rows,), by series and then by time."""

    entity: Longs
    time: Longs
    series: Longs
    period: Longs
    kind: Longs


def phase_of(day: Longs, period: int) -> Longs:
    """Where each day lies in the period: its day of the month, or the remainder of its number."""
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
    frame = Frame.plain([of_row.period, of_row.phase, weekday_of(due_day), kind], starts)
    # As a state, the kind rules outcomes out: a kind that is never late in the real table is never late.
    states = np.zeros((len(kind), KIND_STATE + 1), np.int16)
    states[:, KIND_STATE] = kind
    return frame._replace(states=states)


def draw_series(model: SeriesModel, lifetimes: Lifetimes, clock: Clock, random: np.random.Generator) -> SeriesRows:
    """The rows of these entities' series. Each series gets a schedule, and then each of its turns a time."""
    frame, entity = schedule_frame(lifetimes)
    drawn = draw_numbers(model.schedules, frame, random)  # Each is (series,).
    schedules = _nearest_schedules(entity, _whole(drawn["period"]), _whole(drawn["phase"]))
    kinds = _whole(drawn.get("kind", np.zeros(len(entity))))

    # From here on, arrays are (rows,).
    series, turn = _turns(*schedules.possible_turns(lifetimes, clock), drawn["delay"], drawn["persistence"])
    of_row, kind = schedules.take(series), kinds[series]
    due_day = of_row.due_day(turn)
    dues = draw_numbers(model.dues, due_frame(of_row, series, kind, due_day), random)
    day = due_day + _whole(dues["slip"])
    of_day = _whole(dues["second"] * SECOND) // clock.tick * clock.tick
    return SeriesRows(of_row.entity, day * DAY + of_day + clock.phase, series, of_row.period, kind)


def _nearest_schedules(entity: Longs, period: Longs, phase: Longs) -> Schedules:
    """Schedules with the nearest of `PERIODS` to each drawn period, and a phase that it can have. All are (series,)."""
    distance = np.abs(period[:, None] - PERIODS)  # (series, periods)
    period = np.array(PERIODS)[distance.argmin(axis=1)]
    phase = np.where(period == MONTHLY, phase.clip(1, LAST_OF_MONTH), phase % period)
    return Schedules(entity, period, phase)


def _turns(first: Longs, possible: Longs, delay: Floats, persistence: Floats) -> tuple[Longs, Longs]:
    """(rows,) twice: the series and the number of each turn on which one falls due. The arguments are (series,).

    Args:
        first: The first turn within the entity's lifetime.
        possible: How many turns that lifetime has.
        delay: How many of those pass before the series begins.
        persistence: The share of the others for which it then runs.
    """
    skipped = np.minimum(_whole(delay), np.maximum(possible - 1, 0))
    turns = _whole(np.nan_to_num(persistence, nan=1) * (possible - skipped))
    turns = turns.clip(min=np.minimum(possible, 1))  # Each has a row, if its entity lives long enough.
    series = np.repeat(np.arange(len(turns)), turns)
    first_row = np.cumsum(turns) - turns
    place_in_series = np.arange(len(series)) - first_row[series]
    return series, (first + skipped)[series] + place_in_series


def no_series() -> SeriesRows:
    return SeriesRows(*np.zeros((len(SeriesRows._fields), 0), np.int64))


def predecessors(series: Ints) -> Ints:
    """(rows,): the row before in the same series, given each row's series or -1."""
    members = np.flatnonzero(series >= 0)
    members = members[np.argsort(series[members], kind="stable")]
    earlier, later = members[:-1], members[1:]
    follows = series[later] == series[earlier]
    predecessor = np.full(len(series), -1, np.int32)
    predecessor[later[follows]] = earlier[follows]
    return predecessor


def _whole(values: Floats) -> Longs:
    return np.rint(np.nan_to_num(values)).astype(np.int64)
