"""Columns: what conventional reports show, as the contrast to behaviour.

A metric takes a short vector, its *profile*, from a table's `View`. A categorical column's *levels* are its distinct
values.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from ...compiled import Floats
from ...engine.rules import Rule
from ...schema.naming import anonymous_columns
from ...tables.columns import Categories, Column
from ...tables.events import Events
from .distances import jensen_shannon, known_mean, log_slices, shares, signed_exp, slices
from .metric import Layer, Metric, NotApplicable, Setup
from .sharing import rows_with_same_value
from .view import View

_MOST_LEVELS = 256
"""It bounds a profile's length. More would tell more values apart, and give each fewer rows."""
_SMALLEST_CORRELATION_GAP = 0.05
"""A large table makes smaller gaps significant, but listing them would bury the pairs that matter."""


class RobustScale:
    """asinh((x - median) / spread): linear among the usual real values, logarithmic in the tails.

    The spread is the real values' interquartile range or, where that is 0, their standard deviation, or else 1.
    """

    def __init__(self, real: Floats) -> None:
        """Centre on the real median. The spread is the interquartile range or, if that is 0, the deviation, or 1."""
        values = real[~np.isnan(real)]
        self.centre, self.spread = 0.0, 1.0
        if len(values):
            lower_quartile, self.centre, upper_quartile = np.percentile(values, [25, 50, 75])
            self.spread = (upper_quartile - lower_quartile) or values.std() or 1

    def __call__(self, column: Column) -> Floats:
        """(row,): the column's values on this scale."""
        return np.asarray(np.arcsinh((column.values - self.centre) / self.spread))

    def undone(self, scaled: Floats) -> Floats:
        """Values on this scale, back in the column's unit."""
        return np.asarray(self.centre + self.spread * np.sinh(scaled))


def level_shares(column: Categories, real: Categories) -> Floats:
    """A column's shares of each real level and of all others together or, among very many levels, of hashed buckets.

    Keeping the commonest levels instead would favour the table that they were picked from.
    """
    if len(real.levels) <= _MOST_LEVELS:
        return shares(column.positions_in(real.text), len(real.levels) + 1)
    buckets = (column.hashes() % _MOST_LEVELS).astype(np.int64)
    return shares(np.where(column.nulls(), -1, buckets), _MOST_LEVELS)


def correlations(table: Floats) -> Floats:
    """Pearson's r for each pair of variables, with nulls at the mean. Beside a constant it is 0.

    Args:
        table: (variable, row).

    Returns:
        (pair,), in the order of `itertools.combinations`.
    """
    centred = table - table.mean(axis=1, keepdims=True)
    for variable in np.flatnonzero(np.isnan(centred[:, 0])):  # One null has made all of it NaN.
        centred[variable] = np.nan_to_num(table[variable] - known_mean(table[variable]))
    products = centred @ centred.T
    spread = np.sqrt(np.diag(products))
    spread[spread < 1e-9] = np.inf  # A constant, but for rounding.
    return np.asarray((products / np.outer(spread, spread))[np.triu_indices(len(table), 1)])


def null_shares(view: View) -> Floats:
    """(column,): the share of rows in which it is null."""
    return np.array([column.nulls().mean() for column in view.events.columns.values()])


def unseen_categories(view: View, real: View, names: Sequence[str]) -> Floats:
    """For each of these categorical columns, the share of rows whose value no row of `real` has."""
    unseen = []
    for name in names:
        seen = real.events.columns[name].categories.compact().text
        positions = view.events.columns[name].categories.positions_in(seen)
        unseen.append(np.mean(positions == len(seen)))  # That is the position of all others.
    return np.array(unseen)


def _sharing_metric(name: str) -> Metric:
    """For an identifier, whose values a table may well make anew: how many rows share one."""
    return Metric(
        f"column:{name}",
        f"the number of rows that share a row's {name!r}",
        lambda view: log_slices(rows_with_same_value(view.events.columns[name].categories)),
        equal_size=True,
        root_n=False,
        by_population=True,
        natural=signed_exp,
    )


def _is_flag(real: Categories) -> bool:
    """Whether its only values are 0 and 1."""
    return len(real.levels) <= 2 and set(real.text.to_pylist()) <= {"0", "1"}


def _indicator(real: Categories) -> Callable[[Column], Floats]:
    """A function that turns such a column into 1 where it has the commonest real value or, for a flag, is set."""
    commonest = real.text.take(np.argsort(-real.counts(), kind="stable")[:1])
    is_inverted = _is_flag(real) and commonest.to_pylist() == ["0"]

    def indicate(column: Column) -> Floats:
        has_commonest = column.categories.positions_in(commonest) == 0
        return np.asarray(~has_commonest if is_inverted else has_commonest, float)

    return indicate


class _RealColumn:
    """One column of the real table, and how any table's column of that name is measured."""

    def __init__(self, real: Events, name: str) -> None:
        """Choose from the real column how any table's is turned into numbers: by an indicator, or by a robust scale."""
        self.name, self._column = name, real.columns[name]
        self._is_time = real.schema.kinds[name] == "time"
        self._to_numbers: Callable[[Column], Floats]
        if isinstance(self._column, Categories):
            self._to_numbers = _indicator(self._column)
        else:
            self._scale = RobustScale(self._column.values)
            self._to_numbers = self._scale

    def numbers(self, view: View) -> Floats:
        """(row,), in the table's order: its numbers on a robust scale or, for a category, its indicator."""
        return np.asarray(view.per_row(self._compute_numbers))

    def _compute_numbers(self, view: View) -> Floats:
        return self._to_numbers(view.events.columns[self.name])

    @property
    def numbers_in_words(self) -> str:
        """What `numbers` are of."""
        if isinstance(self._column, Categories) and not _is_flag(self._column):
            return f"the commonest value of {self.name!r}"
        return repr(self.name)

    def distribution(self) -> Metric:
        """The metric that compares this column by itself."""
        name, about = f"column:{self.name}", f"the column {self.name!r}"
        if isinstance(self._column, Categories):
            return Metric(name, about, self._level_shares, jensen_shannon, root_n=False)
        natural = None if self._is_time else self._scale.undone
        return Metric(name, about, lambda view: slices(self.numbers(view)), natural=natural)

    def _level_shares(self, view: View) -> Floats:
        return level_shares(view.events.columns[self.name].categories, self._column.categories)


def _correlation_metric(columns: Sequence[_RealColumn]) -> Metric:
    """The correlations of all pairs of columns, each of which is also judged by itself."""
    pairs = []
    for first, second in combinations(columns, 2):
        about = f"the correlation between {first.numbers_in_words} and {second.numbers_in_words}"
        pairs.append((f"correlation:{first.name}~{second.name}", about))
    return Metric(
        "correlations",
        "the correlation between columns",
        lambda view: correlations(np.array([column.numbers(view) for column in columns])),
        natural=None,
        elements=pairs,
        narrowest_band=_SMALLEST_CORRELATION_GAP,
    )


def _build(real: Events, _: Sequence[Rule]) -> Setup:
    """A metric for each real column, and those over all of them."""
    if not real.columns:
        raise NotApplicable("the table has no columns beside the entity and the time")
    anonymous = anonymous_columns(real)
    columns = {name: _RealColumn(real, name) for name in real.columns if name not in anonymous}
    metrics = [columns[name].distribution() if name in columns else _sharing_metric(name) for name in real.columns]
    metrics.append(Metric("null_shares", "the columns' share of nulls", null_shares, natural=None))
    if len(columns) > 1:
        metrics.append(_correlation_metric(list(columns.values())))
    categories = [name for name in columns if isinstance(real.columns[name], Categories)]
    if categories:
        about = "the categorical values are not in the real table"
        metrics.append(
            Metric("unseen_categories", about, partial(unseen_categories, names=categories), two_sample=True)
        )
    return Setup([replace(metric, by_rows=True) for metric in metrics], real)


LAYER = Layer("Columns", _build, by_entity=False)
