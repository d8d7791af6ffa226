"""The functions of the rule language. A new one is a function here and an entry in a table.

In the results NaN is null. A window function gives one value for each row, over the rows that it looks back on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...compiled import Floats, Ints, Longs
from ...tables.columns import Column, Numbers
from ..calendar import day_of_month, hour, weekday
from . import arithmetic, quantiles, sliding, text
from .edges import Grouping
from .grouping import dense_codes, gather

SQUARABLE = 1e140
"""Below this size, the squares of a window's values, times its rows, fit a float."""
SHRINK = 1e170
"""Divided by this, any float is `SQUARABLE`."""


@dataclass(frozen=True)
class WindowCall:
    """What a window function is given. It returns a value for each window: that of the row which looks back."""

    time: Longs
    """(windows,), the time of the row that looks back."""
    lower: Ints
    upper: Ints
    """(windows,). Window i holds the positions `[lower[i], upper[i])` of `grouping`."""
    grouping: Grouping
    """The rows that are looked at."""
    arguments: list[Column]
    """Each is (positions,)."""
    where: Floats | None
    """(positions,), the condition that a row must meet to count."""
    level: float
    """Of a quantile."""
    shared: dict[str, Any]
    """Work that functions on the same arguments, filter and grouping can share."""

    def values(self, argument: int = 0) -> Floats:
        """An argument's number at each position; null where `where` leaves the row out."""
        values = self.arguments[argument].values
        return values if self.where is None else arithmetic.only_where(values, self.where)

    def counted(self) -> Floats:
        """For each position, null if `where` leaves the row out, and otherwise some number."""
        if self.where is None:
            return np.zeros(len(self.grouping.time))
        return arithmetic.only_where(self.where, self.where)


def _count(call: WindowCall) -> Floats:
    """The number of rows in each window that meet any `where`."""
    if call.where is None:
        return (call.upper - call.lower).astype(np.float64)
    return sliding.count_present(call.counted(), call.lower, call.upper)


def _sum(call: WindowCall) -> Floats:
    return sliding.total(call.values(), call.lower, call.upper)


def _mean(call: WindowCall) -> Floats:
    values = call.values()
    sums = sliding.total(values, call.lower, call.upper)
    return arithmetic.divide(sums, sliding.count_present(values, call.lower, call.upper))


def _min(call: WindowCall) -> Floats:
    return sliding.extreme(call.values(), call.lower, call.upper, -1.0)


def _max(call: WindowCall) -> Floats:
    return sliding.extreme(call.values(), call.lower, call.upper, 1.0)


def _std(call: WindowCall) -> Floats:
    """The sample standard deviation of the argument in each window."""
    values = call.values()
    deviations = sliding.deviation(values, call.lower, call.upper)
    sizes = np.abs(values)
    if not np.any(sizes >= SQUARABLE):
        return deviations
    overflows = sliding.extreme(sizes, call.lower, call.upper, 1.0) >= SQUARABLE
    return np.where(overflows, sliding.deviation(values / SHRINK, call.lower, call.upper) * SHRINK, deviations)


def _quantile(call: WindowCall) -> Floats:
    """The argument's quantile at `call.level` in each window."""
    if "ranked" not in call.shared:
        call.shared["ranked"] = quantiles.rank(call.values(), group_start=call.grouping.lower(None))
    ranks, by_rank = call.shared["ranked"]
    return quantiles.quantile(ranks, by_rank, call.lower, call.upper, call.level)


def _distinct(call: WindowCall) -> Floats:
    """The number of different values of the argument in each window, without nulls."""
    if "codes" not in call.shared:
        codes, levels = dense_codes(call.arguments[0])
        if call.where is not None:
            codes = np.where(np.abs(call.where) > 0, codes, -1)
        call.shared["codes"] = codes, levels
    codes, levels = call.shared["codes"]
    return sliding.count_distinct(codes, levels, call.lower, call.upper)


def _previous(call: WindowCall) -> Column:
    """The argument on the last row of each window that counts. These windows end before the row that looks back."""
    return gather(call.arguments[0], sliding.last_within(call.counted(), call.lower, call.upper))


def _since_previous(call: WindowCall) -> Floats:
    """Seconds since the last row of each window that counts."""
    previous = sliding.last_within(call.counted(), call.lower, call.upper)
    return sliding.seconds_since(call.time, call.grouping.time, previous)


def _since_first(call: WindowCall) -> Floats:
    """Seconds since the first row of each window that counts."""
    first = sliding.first_within(call.counted(), call.lower, call.upper)
    return sliding.seconds_since(call.time, call.grouping.time, first)


def _round(column: Column, digits: int) -> Floats:
    return arithmetic.rounded(column.values, digits)


def _log(column: Column) -> Floats:
    """The natural logarithm; null for 0 and below."""
    return np.log(np.where(column.values > 0, column.values, np.nan))


def _km(lat1: Column, lon1: Column, lat2: Column, lon2: Column) -> Floats:
    """The distance between two places that are given in degrees."""
    return arithmetic.great_circle(lat1.values, lon1.values, lat2.values, lon2.values)


def _coalesce(*columns: Column) -> Column:
    """At each row, the first value that is not null."""
    return text.select([~column.nulls() for column in columns[:-1]], columns)


class Function(NamedTuple):
    """How a function is called in a rule, and what computes it."""

    parameters: tuple[str, ...]
    """Their names, for messages. A last one of "..." stands for any number of further arguments."""
    compute: Callable[..., np.ndarray | Column]
    on_text: bool = False
    """It reads its arguments as text."""
    setting: range | None = None
    """If given, the last parameter is no column but a whole number in this range, written out."""
    default: int | None = None
    """If given, the setting may be left out."""

    def takes(self, arguments: int) -> bool:
        """Whether it can be called with so many arguments."""
        declared = len(self.parameters)
        if "..." in self.parameters:
            return arguments >= declared - 1
        return arguments == declared or (self.default is not None and arguments == declared - 1)


WINDOW_FUNCTIONS = {
    "count": Function((), _count),
    "sum": Function(("x",), _sum),
    "mean": Function(("x",), _mean),
    "min": Function(("x",), _min),
    "max": Function(("x",), _max),
    "std": Function(("x",), _std),
    "median": Function(("x",), _quantile),
    "quantile": Function(("x", "q"), _quantile),
    "distinct": Function(("x",), _distinct),
    "previous": Function(("x",), _previous),
    "since_previous": Function((), _since_previous),
    "since_first": Function((), _since_first),
}
"""Each takes a `WindowCall`."""

ROW_FUNCTIONS = {
    "hour": Function((), hour),
    "weekday": Function((), weekday),
    "day": Function((), day_of_month),
    "abs": Function(("x",), lambda column: np.abs(column.values)),
    "floor": Function(("x",), lambda column: arithmetic.floor(column.values)),
    "round": Function(("x", "digits"), _round, setting=range(-15, 16), default=0),
    "log": Function(("x",), _log),
    "km": Function(("lat1", "lon1", "lat2", "lon2"), _km),
    "is_null": Function(("x",), lambda column: column.nulls()),
    "coalesce": Function(("a", "b", "..."), _coalesce),
    "lower": Function(("x",), text.lower, on_text=True),
    "left": Function(("x", "n"), text.left, on_text=True, setting=range(1, 1001)),
    "length": Function(("x",), text.length, on_text=True),
    "startswith": Function(("x", "s"), text.startswith, on_text=True),
    "endswith": Function(("x", "s"), text.endswith, on_text=True),
    "contains": Function(("x", "s"), text.contains, on_text=True),
}
"""Each takes its arguments as columns. One without parameters takes the rows' wall-clock times."""


def reads_text(node_op: str) -> bool:
    """Whether a node of this `op` reads its arguments as text."""
    return node_op in ROW_FUNCTIONS and ROW_FUNCTIONS[node_op].on_text


def as_column(result: np.ndarray | Column) -> Column:
    """A function's result as a column. An array of numbers or flags becomes floats."""
    return Numbers(result.astype(np.float64, copy=False)) if isinstance(result, np.ndarray) else result
