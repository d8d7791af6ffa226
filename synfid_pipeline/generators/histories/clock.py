"""Time as the share of all traffic that has passed, so that nights, weekends and seasons come out right."""

from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Ints, Longs, helper
from ...tables.units import DAY, HOUR, SECOND
from .pooling import FEWEST_ENTITIES, holders, pools_in_time, value_changes
from .records import Model

_USUAL_TICKS = (DAY, HOUR, 60 * SECOND, SECOND, 1000)
_USUAL_CELL = 600 * SECOND
_FEWEST_CELLS, _MOST_CELLS = 2000, 2_000_000
_PERIOD_ROWS = 10
"""A period's rows are spread over it, so that the clock shows no single row's time."""


class Clock(NamedTuple):
    """A density over equal cells of local time. The fields are those of `records.Model` and its settings."""

    start: int
    cell: int
    tick: int
    traffic: Floats
    period: Ints

    def periods_of(self, time: Longs) -> Ints:
        """The period in which each local time lies."""
        return np.asarray(self.period[np.clip((time - self.start) // self.cell, 0, len(self.period) - 1)])


def fit_clock(time: Longs, entity: Ints) -> Clock:
    """`time` is local, in microseconds. Both are per row, in any order."""
    order = np.argsort(time, kind="stable")
    time, entity = time[order], entity[order]
    tick, offset = _resolution(time)

    # The span is that in which several entities are active, so a stray date neither shows nor stretches the clock.
    first, last = time[_fifth_entity(entity)], time[::-1][_fifth_entity(entity[::-1])]
    first, last = sorted((int(first), int(last)))
    usual_cell = np.clip(_USUAL_CELL, (last - first) // _MOST_CELLS, (last - first) // _FEWEST_CELLS)
    cell = _divisor_of_an_hour(int(usual_cell), tick)
    start = first - (first - offset) % cell
    cells = (last - start) // cell + 1
    cell_of_row = np.clip((time - start) // cell, 0, cells - 1)

    # Each period's rows are spread over its cells as all rows are over the hours of the week.
    weight = _weekly_rhythm(start + cell * np.arange(cells), cell_of_row, entity)
    bounds = _period_bounds(entity, cell_of_row, weight)
    first_cells, last_cells = cell_of_row[bounds[:-1]], cell_of_row[bounds[1:] - 1]
    period = np.searchsorted(first_cells, np.arange(cells), side="right").clip(min=1) - 1
    weight *= np.arange(cells) <= last_cells[period]
    rows = weight / np.bincount(period, weight)[period] * np.diff(bounds)[period]
    traffic = np.append(0, np.cumsum(rows))
    return Clock(start, cell, tick, traffic / traffic[-1], period.astype(np.int32))


def _period_bounds(entity: Ints, cell_of_row: Longs, weight: Floats) -> Longs:
    """Each period's first row, and then the number of rows. Rows are in time order, and `weight` is per cell."""
    first_rows = np.flatnonzero(value_changes(cell_of_row))
    used_cells = cell_of_row[first_rows]
    # Time is counted in the rows that are usual for it, so a night is no lull. No cell is without length.
    length = np.maximum(weight, 1e-3 * weight.mean())
    closes = np.cumsum(length)[used_cells]
    starts, fewest_rows = np.append(first_rows, len(entity)), min(_PERIOD_ROWS, len(entity))
    return pools_in_time(entity, starts, closes - length[used_cells], closes, fewest_rows)


def _resolution(time: Longs) -> tuple[int, int]:
    """The step between possible times, and the offset of those from midnight. A few finer times do not count."""
    exact = int(np.gcd.reduce(time - time[0])) or DAY
    for tick in _USUAL_TICKS:
        if tick > exact and np.mean(time % tick == 0) >= 0.99:
            return tick, 0
    return exact, int(time[0] % exact)


def _fifth_entity(entity: Ints) -> int:
    """The first row by which enough entities have appeared."""
    return int(np.sort(np.unique(entity, return_index=True)[1])[FEWEST_ENTITIES - 1])


def _divisor_of_an_hour(cell: int, tick: int) -> int:
    """A length near `cell` that is whole ticks and, where it can, never straddles two hours."""
    lengths = [seconds * SECOND for seconds in (1, 5, 20, 60, 300, 600, 1200, 3600)]
    fitting = [length for length in lengths if cell / 5 <= length <= cell and length % tick == 0]
    return max(fitting, default=max(1, cell // tick) * tick)


def _weekly_rhythm(cell_time: Longs, cell_of_row: Longs, entity: Ints) -> Floats:
    """(cells,): the mean number of rows in cells of the same hour of the week.

    An hour with too few entities counts as nearly empty. It still has some weight, for periods that hold nothing else.
    """
    hour = (cell_time // HOUR % (7 * 24)).astype(np.int32)
    rows = np.bincount(hour[cell_of_row], minlength=7 * 24).astype(float)
    thin = holders(hour[cell_of_row], entity, 7 * 24) < FEWEST_ENTITIES
    rows[thin] = 0

    # Where the week is thinly filled, the hour of the day and the weekday say what they can.
    hour_of_day, weekday = hour % 24, hour // 24
    by_hour, by_day = (_public_counts(slot[cell_of_row], entity, 24) for slot in (hour_of_day, weekday))
    expected = np.outer(by_day[:7], by_hour).ravel() / len(entity)
    rows[thin] = np.minimum(expected[thin], 1)
    return np.asarray((rows[hour] + 1e-6) / np.bincount(hour)[hour])


def _public_counts(slot: Ints, entity: Ints, slots: int) -> Longs:
    """(slots,): the rows in each slot, or 0 where too few entities have one there."""
    return np.where(holders(slot, entity, slots) >= FEWEST_ENTITIES, np.bincount(slot, minlength=slots), 0)


@helper
def traffic_before(model: Model, time: int) -> float:
    """The share of all rows that come before this moment."""
    settings = model.settings[0]
    position = (time - settings.start) / settings.cell
    if position <= 0:
        return 0.0
    if position >= len(model.period):
        return 1.0
    cell = int(position)
    return model.traffic[cell] + (position - cell) * (model.traffic[cell + 1] - model.traffic[cell])


@helper
def traffic_at(model: Model, time: int) -> float:
    """Where a row with this time lies in all traffic: in the middle of its tick."""
    return traffic_before(model, time + model.settings[0].tick // 2)


@helper
def time_at(model: Model, traffic: float) -> int:
    """The tick in which this share of all rows has passed."""
    settings = model.settings[0]
    low, high = 0, len(model.period) - 1
    while low < high:  # The first cell that ends beyond it.
        middle = (low + high) // 2
        if model.traffic[middle + 1] > traffic:
            high = middle
        else:
            low = middle + 1
    width = model.traffic[low + 1] - model.traffic[low]
    ticks = settings.cell // settings.tick
    within = int((traffic - model.traffic[low]) / width * ticks) if width > 0 else 0
    return settings.start + low * settings.cell + min(max(within, 0), ticks - 1) * settings.tick


@helper
def period_at(model: Model, time: int) -> int:
    """The period of `Model.surroundings` in which this time lies."""
    settings = model.settings[0]
    return model.period[min(max((time - settings.start) // settings.cell, 0), len(model.period) - 1)]
