"""What the detector sees of a history and of a row. Each feature is named as it would be in a list of tells."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....compiled import Flags, Floats, Longs
from ....engine.calendar import day_of_month, local_time, weekday
from ....tables.units import DAY, HOUR, SECOND
from ...metrics.showing import printable
from ...metrics.view import View
from .sides import Side, Sides, signed_log

_BLUR = 0.3
"""The noise on the logarithm of a value's number of holders. The exact number differs between any two tables, and
would tell even halves of the real one apart."""
_VALUES_PER_HISTORY = 6
"""Of a category, a history shows its share of so many of the commonest values."""
_DAY = DAY / SECOND
_INTERVALS = {
    "at the same time as the one before": (0, 0),
    "within ten minutes of the one before": (0, 600),
    "within a day of the one before": (0, _DAY),
    "a week after the one before": (6.5 * _DAY, 7.5 * _DAY),
    "a month after the one before": (27.5 * _DAY, 31.5 * _DAY),
}
"""The shortest and the longest of each kind, in seconds."""
_SATURDAY = 5
_LAST_EARLY_DAY, _FIRST_LATE_DAY = 7, 28
"""Of a month."""


class Feature(NamedTuple):
    name: str
    about: str | None
    """The column. None stands for the time."""
    values: Floats
    """(entities,) or (rows,)."""
    is_code: bool = False
    """Its values have no order."""


def history_features(sides: Sides, side: Side, random: np.random.Generator) -> Iterator[Feature]:
    """Each of (entities,), for one of the `sides`."""
    view, roles = side.view, side.view.events.schema.roles
    yield from (Feature(name, None, values) for name, values in _of_times(view))
    for column in sides.quantities:
        yield from (Feature(name, column, values) for name, values in _of_quantity(view, column))
    for column in (*side.sharing, *sides.values):
        yield from (Feature(name, column, values) for name, values in _of_habits(view, column))
        if "amount" in roles and column != roles.get("label"):
            yield _of_repeated_amounts(view, column)
    for column in side.sharing:
        yield from (Feature(name, column, values) for name, values in _of_sharing(side, column, random))
    for column, shown in sides.values.items():
        for position, value in enumerate(shown[:_VALUES_PER_HISTORY]):
            name = f"an entity's share of rows where {printable(column)} is {value}"
            yield Feature(name, column, view.mean(side.common[column] == position))


def row_features(sides: Sides, side: Side, random: np.random.Generator) -> Iterator[Feature]:
    """Each of (rows,), for one of the `sides`. They show a row by itself, and nothing of its entity's others."""
    view = side.view
    time = local_time(view.events)[view.order]
    yield Feature("the dates", None, (time // DAY).astype(float))
    yield Feature("the time of day", None, time % DAY / HOUR)
    yield Feature("the seconds of the times", None, time % (60 * SECOND) / SECOND)
    yield Feature("the weekdays", None, weekday(time).astype(float))
    yield Feature("the days of the month", None, day_of_month(time).astype(float))
    for column in sides.quantities:
        values = _quantity(view, column)
        yield Feature(f"the values of {printable(column)}", column, signed_log(values))
        yield Feature(f"how round {printable(column)} is", column, _roundness(values))
    for column, sharing in side.sharing.items():
        blur = random.normal(0, _BLUR, len(time))
        yield Feature(f"how many entities share a row's {printable(column)}", column, np.log(sharing.entities) + blur)
        yield Feature(f"how alike amounts are that share their {printable(column)}", column, sharing.price)
    for column, codes in side.common.items():
        yield Feature(f"the shares of the values of {printable(column)}", column, codes.astype(float) + 1, is_code=True)


def _of_times(view: View) -> Iterator[tuple[str, Floats]]:
    """The features of when an entity's rows fall, each with its name and as (entities,)."""
    time = local_time(view.events)[view.order]
    first_rows, last_rows = view.starts[:-1], view.starts[1:] - 1
    first, last = time[first_rows] / DAY, time[last_rows] / DAY
    yield "an entity's number of rows", np.diff(view.starts).astype(float)
    yield "when histories begin", first
    yield "when histories end", last
    yield "how long histories last", last - first
    yield from _of_intervals(view)
    yield from _of_calendar(view, time)


def _of_intervals(view: View) -> Iterator[tuple[str, Floats]]:
    """The features of the intervals between an entity's rows, each with its name and as (entities,)."""
    log_gaps = np.log1p(view.gaps)
    yield "an entity's usual interval", view.mean(log_gaps)
    yield "how much an entity's intervals vary", view.variance(log_gaps)
    yield "an entity's shortest interval", _least(view, log_gaps)
    yield "an entity's longest interval", -_least(view, -log_gaps)
    yield "how an interval follows from the one before", view.mean(np.abs(log_gaps - view.earlier(log_gaps)))
    for name, (shortest, longest) in _INTERVALS.items():
        yield f"the share of rows {name}", _share(view, (view.gaps >= shortest) & (view.gaps <= longest))


def _of_calendar(view: View, time: Longs) -> Iterator[tuple[str, Floats]]:
    """The features of an entity's hours and days, each as (entities,). `time` is (rows,), on the local clock."""
    hours, days = time % DAY / HOUR, day_of_month(time)
    yield "an entity's usual time of day", view.mean(hours)
    yield "how much an entity's time of day varies", view.variance(hours)
    yield "an entity's share of rows at weekends", _share(view, weekday(time) >= _SATURDAY)
    yield "an entity's share of rows early in the month", _share(view, days <= _LAST_EARLY_DAY)
    yield "an entity's share of rows at the end of the month", _share(view, days >= _FIRST_LATE_DAY)
    yield "how much an entity keeps to one weekday", _loyalty(view, weekday(time))
    yield "how much an entity keeps to one day of the month", _loyalty(view, days)


def _of_quantity(view: View, column: str) -> Iterator[tuple[str, Floats]]:
    """The features of an entity's values in a column of numbers or times, each with its name and as (entities,)."""
    values = _quantity(view, column)
    logs, called = signed_log(values), printable(column)
    plural = "amounts" if column == view.events.schema.roles.get("amount") else f"values of {called}"
    step = logs - view.earlier(logs)
    yield f"an entity's usual {called}", view.mean(logs)
    yield f"how much an entity's {called} varies", view.variance(logs)
    yield f"an entity's lowest {called}", _least(view, logs)
    yield f"an entity's highest {called}", -_least(view, -logs)
    yield f"an entity's first {called}", logs[view.starts[:-1]]
    yield f"how far {called} moves from row to row", view.mean(np.abs(step))
    yield f"how often {called} rises from row to row", _share(view, step > 0)
    yield f"how often {called} stays the same from row to row", view.mean(step == 0)
    yield f"how often an entity repeats its {plural}", _share(view, _is_repeat(view, values))
    yield f"the share of round {plural}", view.mean(_roundness(values))
    yield f"an entity's share of nulls in {called}", view.mean(np.isnan(values))


def _of_habits(view: View, column: str) -> Iterator[tuple[str, Floats]]:
    """The features of how an entity repeats the values of a category or an identifier, each as (entities,)."""
    codes, called = view.events.columns[column].categories.codes[view.order], printable(column)
    value = np.where(codes < 0, np.nan, codes)
    yield f"how often an entity returns to the same {called}", _share(view, _is_repeat(view, value))
    yield f"how often {called} changes from row to row", _share(view, codes != view.earlier(codes.astype(float)))
    yield f"how much an entity keeps to one {called}", _loyalty(view, codes.astype(np.int64) + 1)
    yield f"an entity's share of nulls in {called}", _share(view, codes < 0)


def _of_repeated_amounts(view: View, column: str) -> Feature:
    codes = view.events.columns[column].categories.codes[view.order]
    is_repeat = _is_repeat(view, np.where(codes < 0, np.nan, codes), view.numbers("amount"))
    name = f"how often an entity repeats an amount with the same {printable(column)}"
    return Feature(name, view.events.schema.roles["amount"], _share(view, is_repeat))


def _of_sharing(side: Side, column: str, random: np.random.Generator) -> Iterator[tuple[str, Floats]]:
    view, sharing, called = side.view, side.sharing[column], printable(column)
    blur = random.normal(0, _BLUR, view.events.entities)
    yield f"how many entities share an entity's {called}", view.mean(np.log(sharing.entities)) + blur
    yield f"how often one entity has its {called} to itself", view.mean(sharing.entities == 1)
    yield f"how alike amounts are that share their {called}", view.mean(sharing.price)


def _quantity(view: View, column: str) -> Floats:
    """(rows,): the column's numbers. A time is given as the seconds since its row's."""
    values = view.events.columns[column].values[view.order]
    return values - view.time / SECOND if view.events.schema.kinds[column] == "time" else values


def _roundness(values: Floats) -> Floats:
    """Of the units 0.01, 0.1, 1, 10, 100 and 1,000, how many each value is a whole multiple of."""
    with np.errstate(invalid="ignore", over="ignore"):
        multiples = values[:, None] / 10.0 ** np.arange(-2, 4)
        is_whole = np.abs(multiples - np.rint(multiples)) < 1e-6  # Room for the error of a binary fraction.
    return np.where(np.isfinite(values), is_whole.sum(axis=1), np.nan)


def _share(view: View, flags: Flags) -> Floats:
    """(entities,): the share of its rows that are flagged."""
    return view.count(flags) / np.diff(view.starts)


def _least(view: View, values: Floats) -> Floats:
    """(entities,): the least of its `values`, skipping NaN."""
    return np.asarray(np.fmin.reduceat(values, view.starts[:-1]))


def _is_repeat(view: View, *columns: Floats) -> Flags:
    """(rows,): whether an earlier row of its entity has the same values. NaN equals nothing."""
    keys = np.array([*columns, view.entity])
    order = np.lexsort(keys)
    is_repeat = np.zeros(len(order), bool)
    is_repeat[order[1:]] = np.all(keys[:, order[1:]] == keys[:, order[:-1]], axis=0)
    return is_repeat


def _loyalty(view: View, codes: Longs) -> Floats:
    """(entities,): the chance that two of its rows have the same code, or NaN for one row. Codes start at 0."""
    levels = int(codes.max()) + 1
    pairs, rows = np.unique(view.entity * levels + codes, return_counts=True)
    sizes = np.diff(view.starts)
    return np.asarray(
        np.bincount(pairs // levels, rows * (rows - 1)) / np.where(sizes > 1, sizes * (sizes - 1), np.nan)
    )
