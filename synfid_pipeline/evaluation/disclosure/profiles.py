"""Whether the table's totals lean towards a person (Homer and others, 2008).

A person's *profile* is their part in many totals: whether each of a few hundred plain rules flags them, and on how
many rows. Each member moves the real totals a little towards their own profile. A table that follows those totals,
chance and all, is moved the same way, though it copies no row.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ...compiled import Flags, Floats, Ints, Longs
from ...engine.rules import rules_from
from ...engine.triggers import row_values
from ...tables.columns import Categories, Column, Numbers
from ...tables.events import Events
from .tables import stacked_columns

_OF_THE_TIME = (
    "time",
    "hour()",
    "weekday()",
    "day()",
    "since_previous()",
    "since_first()",
    *(f'count(window="{window}")' for window in ("1h", "1d", "7d", "30d")),
)
_OF_A_NUMBER = (
    "{0}",
    "{0} / previous({0})",
    "{0} / mean({0}, past=True)",
    "sum({0})",
    *(f'sum({{0}}, window="{window}")' for window in ("1d", "7d", "30d")),
    "count(by=[entity, {0}])",
)
_OF_A_CATEGORY = ("{0}", "count(by=[entity, {0}])", 'distinct({0}, window="30d")')
_QUANTILES = (0.01, 0.04, 0.12, 0.25, 0.37, 0.5, 0.63, 0.75, 0.88, 0.96, 0.99)
"""Where the rules have their thresholds."""
_COMMON_VALUES = 10
"""So many of a category's values have a rule each."""
_CAP = 0.99
"""The quantile of the people's numbers of alerts at which these are cut, so that a few do not decide a total."""
_LARGEST_LEAN = 2
"""In standard errors of a total. A table that is further off has a fault of its own there, which tells of nobody."""
_RIDGE = 0.003
"""Times the number of totals. A direction in which profiles vary less than this is mostly the generator's noise."""

People = tuple[Events, Ints]
"""Rows in any order, and (rows,) each one's person, numbered from 0."""


def profiles(candidates: People, table: People, names: Sequence[str]) -> tuple[Floats, Floats]:
    """The candidates' profiles, as (people, total), and the mean profile of the table's people, as (total,).

    The rules read the columns `names`, and have their thresholds from the candidates alone.
    """
    expressions = _expressions(candidates[0], names)
    lengths = [np.bincount(person) for _, person in (candidates, table)]
    counter = _Counter(np.concatenate(lengths), candidates=len(lengths[0]))
    ours, theirs = [], []
    for sides in zip(_values(expressions, *candidates), _values(expressions, *table), strict=True):
        for parts in counter.parts(stacked_columns(sides)):
            ours.append(parts[: counter.candidates])
            theirs.append(parts[counter.candidates :].mean())
    return np.array(ours, float).T, np.array(theirs)


def leaning(people: Floats, mean_of_table: Floats) -> Floats:
    """(people,): how far the table's totals differ from all these people's in the direction of each one.

    With x a profile and m their mean, it is (x - m)' C^-1 (table - m). The totals' covariance C keeps the many that
    say the same, such as that a person is busy, from drowning the others.

    Args:
        people: (people, total), their profiles.
        mean_of_table: (total,).
    """
    from scipy.sparse.linalg import LinearOperator, cg  # It is slow to import, and most evaluations have no use for it.

    mean, deviation = people.mean(axis=0, dtype=float), people.std(axis=0, dtype=float)
    deviation[deviation == 0] = np.inf  # A total in which all have the same part tells nobody apart.
    standard = (people - mean) / deviation
    largest = _LARGEST_LEAN / np.sqrt(len(people))
    lean = np.clip((mean_of_table - mean) / deviation, -largest, largest)

    def times_covariance(weights: Floats) -> Floats:
        return np.asarray(standard.T @ (standard @ weights) / len(people) + _RIDGE * len(lean) * weights)

    weights, _ = cg(LinearOperator((len(lean), len(lean)), times_covariance, dtype=float), lean)
    return np.asarray(standard @ weights)


def _expressions(rows: Events, names: Sequence[str]) -> list[str]:
    """What the rules compare with their thresholds, in the rule language."""
    expressions = ["count()"]
    for name in names:
        if name == rows.schema.roles["time"]:
            expressions += _OF_THE_TIME
        else:
            forms = _OF_A_NUMBER if isinstance(rows.columns[name], Numbers) else _OF_A_CATEGORY
            expressions += [form.format(f"col({name!r})") for form in forms]
    return expressions


def _values(expressions: Sequence[str], rows: Events, person: Ints) -> Iterator[Column]:
    """Each expression's value at every row, person by person. All of a person's cards count as one entity."""
    ids = Categories(person.astype(np.int32), pa.array(np.arange(person.max() + 1)).cast(pa.large_string()))
    by_person = rows.with_ids(ids).take(np.lexsort((rows.time, person)))
    for rule in rules_from([f"is_null({expression})" for expression in expressions], rows.schema.roles):
        yield from row_values(by_person, rule.when.args)


class _Counter:
    """Works out people's parts in totals. The rows come person by person, and the first people are the candidates."""

    def __init__(self, lengths: Longs, *, candidates: int) -> None:
        self.candidates = candidates
        self._lengths, self._starts = lengths, np.cumsum(lengths) - lengths
        self._candidates_rows = int(lengths[:candidates].sum())

    def parts(self, column: Column) -> Iterator[np.ndarray]:
        """(people,) for each total that is taken of these values."""
        if isinstance(column, Numbers):
            yield from self._of_numbers(column.values)
            return
        codes = column.codes + 1  # A null counts as a value.
        for code in np.argsort(-np.bincount(codes[: self._candidates_rows]), kind="stable")[:_COMMON_VALUES]:
            yield from self._of_rule(codes == code)

    def _of_numbers(self, values: Floats) -> Iterator[np.ndarray]:
        thresholds = _thresholds(values[: self._candidates_rows])
        for place, threshold in enumerate(thresholds):
            is_high = 2 * place >= len(thresholds) - 1  # A rule looks for the nearer end.
            yield from self._of_rule(values > threshold if is_high else values <= threshold)

        # Those thresholds suit rows. These suit people: their highest, lowest and usual value.
        height = np.where(np.isnan(values), 0, np.searchsorted(thresholds, values) + 1)
        usual = np.add.reduceat(height, self._starts) / self._lengths
        for of_people in (np.fmax.reduceat(values, self._starts), np.fmin.reduceat(values, self._starts), usual):
            yield from (of_people > threshold for threshold in _thresholds(of_people[: self.candidates]))

    def _of_rule(self, is_alert: Flags) -> Iterator[np.ndarray]:
        """Whether each person is flagged, and their number of alerts."""
        alerts = np.add.reduceat(is_alert, self._starts, dtype=np.int32)
        yield alerts > 0
        yield np.minimum(alerts, np.quantile(alerts[: self.candidates], _CAP))


def _thresholds(values: Floats) -> Floats:
    """The distinct `_QUANTILES` of those that are finite."""
    finite = values[np.isfinite(values)]
    return np.unique(np.quantile(finite, _QUANTILES, method="lower")) if len(finite) else finite
