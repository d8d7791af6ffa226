"""The functions of the rule language. A new one is a function here and an entry in a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...compiled import Floats, Ints, Longs
from ...tables.columns import Column, Numbers
from ..calendar import day_of_month, hour, weekday
from . import arithmetic, quantiles, sliding, text
from .grouping import Grouping, dense_codes, gather


@dataclass(frozen=True)
class Windows:
    """What a window function sees: for each of `time`, a range of the positions in `grouping`."""

    time: Longs
    lower: Ints
    upper: Ints
    grouping: Grouping
    arguments: list[Column]
    where: Floats | None
    level: float
    shared: dict[str, Any]
    """Work that functions on the same arguments, filter and grouping can share."""

    def values(self, position: int = 0) -> Floats:
        values = self.arguments[position].values
        return values if self.where is None else arithmetic.only_where(values, self.where)

    def counted(self) -> Floats:
        """Null at the rows that `where` leaves out."""
        if self.where is None:
            return np.zeros(len(self.grouping.time))
        return arithmetic.only_where(self.where, self.where)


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
    return sliding.last_within(w.counted(), w.lower, w.upper)


def _since_first(w: Windows) -> Floats:
    return sliding.seconds_since(w.time, w.grouping.time, sliding.first_within(w.counted(), w.lower, w.upper))


class Function(NamedTuple):
    parameters: tuple[str, ...]
    compute: Callable[..., Any]
    on_text: bool = False
    """It reads its arguments as text."""
    whole: range | None = None
    """Its last parameter is a whole number in this range, written out."""
    default: int | None = None
    """For that parameter."""

    def takes(self, arguments: int) -> bool:
        if self.parameters[-1:] == ("...",):
            return arguments >= len(self.parameters) - 1
        return len(self.parameters) - (self.default is not None) <= arguments <= len(self.parameters)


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
    "since_previous": Function((), lambda w: sliding.seconds_since(w.time, w.grouping.time, _previous_row(w))),
    "since_first": Function((), _since_first),
}
"""Each takes `Windows`."""

ROW_FUNCTIONS = {
    "hour": Function((), hour),
    "weekday": Function((), weekday),
    "day": Function((), day_of_month),
    "abs": Function(("x",), lambda x: np.abs(x.values)),
    "floor": Function(("x",), lambda x: arithmetic.floor(x.values)),
    "round": Function(("x", "digits"), lambda x, n: arithmetic.rounded(x.values, n), whole=range(-15, 16), default=0),
    "log": Function(("x",), lambda x: np.log(np.where(x.values > 0, x.values, np.nan))),
    "km": Function(("lat1", "lon1", "lat2", "lon2"), lambda *at: arithmetic.great_circle(*(c.values for c in at))),
    "is_null": Function(("x",), lambda x: x.nulls()),
    "coalesce": Function(("a", "b", "..."), lambda *all: text.select([~one.nulls() for one in all[:-1]], all)),
    "lower": Function(("x",), text.lower, on_text=True),
    "left": Function(("x", "n"), text.left, on_text=True, whole=range(1, 1001)),
    "length": Function(("x",), text.length, on_text=True),
    "startswith": Function(("x", "s"), text.startswith, on_text=True),
    "endswith": Function(("x", "s"), text.endswith, on_text=True),
    "contains": Function(("x", "s"), text.contains, on_text=True),
}
"""Each takes its arguments as columns. One without parameters takes the rows' wall-clock times."""


def reads_text(node_op: str) -> bool:
    return node_op in ROW_FUNCTIONS and ROW_FUNCTIONS[node_op].on_text


def as_column(result: Any) -> Column:
    return Numbers(result.astype(np.float64, copy=False)) if isinstance(result, np.ndarray) else result
