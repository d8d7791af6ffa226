"""The functions of the rule language. A new one is a function here and an entry in a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..compiled import Floats, Ints, Longs
from ..tables.columns import Column, Numbers
from ..tables.times import DAY, HOUR
from . import arithmetic, quantiles, sliding
from .grouping import Grouping, dense_codes, gather


@dataclass(frozen=True)
class Windows:
    """What a window function sees, in the order of its grouping."""

    grouping: Grouping
    lower: Ints
    upper: Ints
    arguments: list[Column]
    where: Floats | None
    level: float
    shared: dict[str, Any]
    """Work that functions on the same argument, filter and grouping can share."""

    def values(self, position: int = 0) -> Floats:
        values = self.arguments[position].values
        return values if self.where is None else arithmetic.only_where(values, self.where)

    def counted(self) -> Floats:
        """Null at the rows that `where` leaves out."""
        return np.zeros(len(self.lower)) if self.where is None else arithmetic.only_where(self.where, self.where)


def _count(w: Windows) -> Floats:
    if w.where is None:
        return (w.upper - w.lower).astype(np.float64)
    return sliding.count_present(w.counted(), w.lower, w.upper)


def _mean(w: Windows) -> Floats:
    values = w.values()
    return arithmetic.divide(sliding.total(values, w.lower, w.upper), sliding.count_present(values, w.lower, w.upper))


def _quantile(w: Windows) -> Floats:
    if "ranked" not in w.shared:
        w.shared["ranked"] = quantiles.rank(w.values(), w.grouping.lower(None))
    ranks, by_rank = w.shared["ranked"]
    return quantiles.quantile(ranks, by_rank, w.lower, w.upper, w.level)


def _distinct(w: Windows) -> Floats:
    if "codes" not in w.shared:
        codes, levels = dense_codes(*w.arguments)
        w.shared["codes"] = codes if w.where is None else np.where(np.abs(w.where) > 0, codes, -1), levels
    codes, levels = w.shared["codes"]
    return sliding.count_distinct(codes, levels, w.lower, w.upper)


def _previous_row(w: Windows) -> Ints:
    return sliding.last_before(w.counted(), w.lower, w.upper)


def _since_first(w: Windows) -> Floats:
    return sliding.seconds_since(w.grouping.time, sliding.first_within(w.counted(), w.lower, w.upper))


class Function(NamedTuple):
    parameters: tuple[str, ...]
    compute: Callable[..., Any]


WINDOW_FUNCTIONS = {
    "count": Function((), _count),
    "sum": Function(("x",), lambda w: sliding.total(w.values(), w.lower, w.upper)),
    "mean": Function(("x",), _mean),
    "min": Function(("x",), lambda w: sliding.extreme(w.values(), w.lower, w.upper, -1.0)),
    "max": Function(("x",), lambda w: sliding.extreme(w.values(), w.lower, w.upper, 1.0)),
    "std": Function(("x",), lambda w: sliding.deviation(w.values(), w.lower, w.upper)),
    "median": Function(("x",), _quantile),
    "quantile": Function(("x", "q"), _quantile),
    "distinct": Function(("x",), _distinct),
    "previous": Function(("x",), lambda w: gather(w.arguments[0], _previous_row(w))),
    "since_previous": Function((), lambda w: sliding.seconds_since(w.grouping.time, _previous_row(w))),
    "since_first": Function((), _since_first),
}
"""Each takes `Windows`."""


def hour(time: Longs) -> Longs:
    hours = time // HOUR
    return hours - hours // 24 * 24  # NumPy vectorises // by a constant, but not %.


def weekday(time: Longs) -> Longs:
    days = time // DAY + 3  # 1 January 1970 was a Thursday.
    return days - days // 7 * 7


ROW_FUNCTIONS = {
    "hour": Function((), hour),
    "weekday": Function((), weekday),
    "abs": Function(("x",), lambda _, x: np.abs(x.values)),
    "is_null": Function(("x",), lambda _, x: x.nulls()),
    "km": Function(("lat1", "lon1", "lat2", "lon2"), lambda _, *at: arithmetic.great_circle(*(c.values for c in at))),
}
"""Each takes the rows' times and then its arguments as columns."""


def as_column(result: Any) -> Column:
    return Numbers(result.astype(np.float64, copy=False)) if isinstance(result, np.ndarray) else result
