"""Statistics of one table that show a fault without running any rule."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiled import Flags, Floats, Hashes, Ints, Longs
from ...engine.calendar import hour, local_time
from ...streams import seeded
from ...tables.columns import Categories, Column
from ...tables.events import Events
from ...tables.ordering import row_hashes
from ..inference.ranks import ks_statistic
from ..metrics.view import View

_MOST_ROWS = 40_000
"""How many rows a statistic reads. That gives a KS distance to about 0.01, where a suspicion takes 0.05."""
_KS_POINTS = 200
"""At about how many of each side's values the two distributions are compared."""
_ROWS_PER_ENTITY = 10
"""How many of an entity's rows count towards a link. With more, the largest entities' traits would pass for links."""
_BINS = 16
"""More than the codes that `_binned` gives."""


def strided(values: NDArray) -> NDArray:
    """An evenly spaced sample of at most `_MOST_ROWS` values."""
    return values[:: len(values) // _MOST_ROWS + 1]


def ks(first: NDArray, second: NDArray) -> float:
    """The Kolmogorov-Smirnov distance between two samples, to within about 0.01. It is 0 if either is empty."""
    if not len(first) or not len(second):
        return 0
    first, second = np.sort(strided(first)), np.sort(strided(second))
    points = np.concatenate([values[:: len(values) // _KS_POINTS + 1] for values in (first, second)])
    return ks_statistic(first, second, points)


def frequency_ranks(column: Categories) -> Floats:
    """(rows,): each row's category as a rank, with 0 for the commonest. A null is infinite, and so comes last."""
    return np.where(column.nulls(), np.inf, column.frequency_ranks())


class Holdings(NamedTuple):
    """The distinct pairs of a column's value and an entity that has it, in the order of the values."""

    holding_of_row: Longs
    """(rows,)"""
    values: Longs
    """(holdings,): the value's code plus 1, so that a null is 0."""
    holders: Longs
    """(holdings,): how many entities have that value. Nobody holds a null."""


def holdings(events: Events, name: str) -> Holdings:
    """Which entities have which values of the column `name`."""
    value_of_row = events.columns[name].categories.codes + np.int64(1)  # So null is 0. It counts as having no holders.
    value_and_entity = value_of_row * events.entities + events.entity.codes
    pairs, holding_of_row = np.unique(value_and_entity, return_inverse=True)
    values = pairs.astype(np.int64, copy=False) // events.entities
    holders_of_value = np.bincount(values)
    return Holdings(holding_of_row, values, np.where(values > 0, holders_of_value[values], 0))


class Clustering(NamedTuple):
    """How the rows of one class gather on the values of a key, such as a terminal."""

    recurrence: float
    """The chance that a row is of the class, if the row before it with the same value is, and is another entity's."""
    correlation: float
    """The same beyond chance: 0 if it is the class's share of all rows, and 1 if it is certain."""
    values: int
    """How many distinct values the class's rows have."""


def clustering(events: Events, name: str, in_class: Flags) -> Clustering:
    """How the rows marked by `in_class`, (rows,), gather on the values of the column `name`."""
    codes = events.columns[name].categories.codes
    by_value = np.argsort(codes, kind="stable")  # Within a value, the rows stay in time order.
    earlier, later = by_value[:-1], by_value[1:]
    same_value = (codes[earlier] == codes[later]) & (codes[later] >= 0)
    # A stolen card's own run of rows at one merchant says nothing about the merchant.
    other_entity = events.entity.codes[earlier] != events.entity.codes[later]
    followers = later[same_value & other_entity & in_class[earlier]]

    # How often a row of the class is followed, on its value, by another, against the class's share of all rows.
    recurrence = float(in_class[followers].mean()) if len(followers) else 0
    chance = float(in_class.mean())
    correlation = (recurrence - chance) / (1 - chance) if chance < 1 else 0
    return Clustering(recurrence, correlation, values=len(np.unique(codes[in_class & (codes >= 0)])))


def repeats(hashes: Hashes) -> Flags:
    """Whether each hash equals an earlier one."""
    _, firsts = np.unique(hashes, return_index=True)
    repeated = np.ones(len(hashes), bool)
    repeated[firsts] = False
    return repeated


def history_hashes(events: Events) -> Hashes:
    """(entities,): equal for entities whose histories are equal row for row, even if one is shifted in time."""
    view = View(events)
    starts = view.starts[:-1]
    first_time, last_time = view.time[starts], view.time[view.starts[1:] - 1]
    # A history of a single moment has only its date to tell it by, so it is not shifted.
    shift = np.where(last_time > first_time, first_time, 0)
    times = view.time - shift[view.entity]

    # The times alone tell most entities apart. Only those that they do not have their columns hashed.
    time_hashes = row_hashes([times.view(np.uint64), np.zeros(len(times), np.uint64)], len(times))
    hashes = np.add.reduceat(time_hashes, starts)
    has_twin = np.isin(hashes, hashes[repeats(hashes)])
    rows = np.flatnonzero(has_twin[view.entity])
    if len(rows):
        np.add.at(hashes, view.entity[rows], _content_hashes(events, view.order[rows], times[rows]))
    return hashes


def repeated_rows(events: Events) -> Flags:
    """(rows,): whether each equals an earlier row, whatever their entities."""
    # Only a row that shares its time with a neighbour can be a repeat, so only those are hashed.
    same_time = np.diff(events.time) == 0
    tied = np.flatnonzero(np.append(same_time, False) | np.append(False, same_time))
    repeated = np.zeros(len(events), bool)
    if len(tied):
        repeated[tied] = repeats(_content_hashes(events, tied, events.time[tied]))
    return repeated


def _content_hashes(events: Events, rows: Ints | Longs, times: Longs) -> Hashes:
    """For the rows at these positions, a hash of the given time and of the columns, leaving out transaction ids."""
    columns = [column.take(rows).hashes() for name, column in events.columns.items() if name not in events.row_keys]
    return row_hashes([times.view(np.uint64), *columns], len(times))


class Partner(NamedTuple):
    """What a column can be linked with."""

    kind: Literal["entity", "time", "column"]
    name: str = ""
    """Which column, or which aspect of the time."""


ENTITY = Partner("entity")
TIME = [Partner("time", "interval"), Partner("time", "hour"), Partner("time", "date")]


class _SampledRows(NamedTuple):
    """Positions in the table, (sampled rows,)."""

    rows: Ints
    previous: Ints
    """The same entity's row before, or -1."""


@dataclass(frozen=True)
class Links:
    """How strongly each of a table's columns goes with the others, the time and the entity, in a sample of rows."""

    events: Events
    _bins_of: dict[Partner, Longs] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        """How many rows the strengths rest on."""
        return len(self._sample.rows)

    def partners(self, name: str) -> list[Partner]:
        """All that the column `name` can be linked with."""
        return [ENTITY, *TIME, *(Partner("column", other) for other in self.events.columns if other != name)]

    def strength(self, name: str, partner: Partner) -> float:
        """The link of the column `name` with a partner: 0 where there is none, and about 1 or more for a firm one."""
        if partner == ENTITY:
            return self._memory(name)
        return _phi(self._bins(Partner("column", name)), self._bins(partner))

    @cached_property
    def _sample(self) -> _SampledRows:
        """About `_MOST_ROWS` random rows at most, with about `_ROWS_PER_ENTITY` at most from any entity."""
        view, sizes = View(self.events), self.events.sizes
        wanted = np.minimum(sizes, _ROWS_PER_ENTITY)
        thinning = min(1, _MOST_ROWS / wanted.sum())
        chance_of_row = (wanted / sizes * thinning)[view.entity]
        # These are positions in the view, where each row follows its entity's row before.
        chosen = np.flatnonzero(seeded(0, "links").random(len(chance_of_row)) < chance_of_row)
        previous = np.where(view.first[chosen], -1, view.order[chosen - 1])
        return _SampledRows(view.order[chosen], previous)

    def _bins(self, partner: Partner) -> Longs:
        """(sampled rows,): the bin of each row's value of a column, or of an aspect of its time."""
        if partner not in self._bins_of:
            self._bins_of[partner] = _binned(self._values(partner))
        return self._bins_of[partner]

    def _values(self, partner: Partner) -> NDArray:
        """(sampled rows,): the column's values, or the interval, hour or time, as numbers that can be binned."""
        rows, previous = self._sample
        time = self.events.time
        if partner.kind == "column":
            return _ordered(self.events.columns[partner.name].take(rows))
        if partner.name == "interval":
            return np.where(previous < 0, np.inf, time[rows] - time[previous])
        if partner.name == "hour":
            return hour(local_time(self.events)[rows])
        return time[rows]

    def _memory(self, name: str) -> float:
        """How much a row's value resembles that of its entity's row before, from 0 to 1.

        For categories that is Scott's pi, the agreement beyond chance. For numbers it is the correlation of their bins.
        """
        rows, previous = self._sample
        has_previous = previous >= 0
        if not has_previous.any():
            return 0
        pairs = self.events.columns[name].take(np.concatenate([rows[has_previous], previous[has_previous]]))
        if isinstance(pairs, Categories):
            return max(0, _scotts_pi(pairs.codes))
        return max(0, _pair_correlation(_binned(_ordered(pairs))))


def _scotts_pi(codes: Ints) -> float:
    """The agreement beyond chance between the first half of the codes and the second. Null, -1, is a value too."""
    first, second = np.split(codes, 2)
    observed = np.mean(first == second)
    shares = np.bincount(codes + 1) / len(codes)
    by_chance = np.sum(shares**2)
    return float((observed - by_chance) / (1 - by_chance)) if by_chance < 1 else 0


def _pair_correlation(values: Longs) -> float:
    """The correlation of the first half of the values with the second, by the mean and variance of them all."""
    first, second = np.split(values - values.mean(), 2)
    return float(np.mean(first * second) / values.var()) if values.var() else 0


def _ordered(column: Column) -> Floats:
    """(rows,): numbers as they are, and categories by frequency. Nulls come last."""
    return frequency_ranks(column) if isinstance(column, Categories) else np.nan_to_num(column.values, nan=np.inf)


def _binned(values: NDArray) -> Longs:
    """Each value's bin by the values' own octiles, so that a distorted scale changes nothing.

    A value that lies on an edge, as a common one does, has an odd bin to itself.
    """
    sample, octiles = values[::8], np.arange(1, 8) / 8  # Rough edges will do, and a sample is quicker.
    edges = np.unique(np.quantile(sample, octiles, method="nearest"))
    return np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")


def _phi(first: Longs, second: Longs) -> float:
    """The association of two binned columns, each (rows,): the root of chi-squared per row, less what chance gives."""
    # The contingency table, (first's bin, second's bin), without the bins that no row is in.
    counts = np.bincount(first * _BINS + second, minlength=_BINS**2).reshape(_BINS, _BINS)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]

    # Chi-squared over the number of rows is the sum of count ** 2 / (row total * column total), less 1.
    products_of_totals = np.outer(counts.sum(axis=1), counts.sum(axis=0))
    phi_squared = np.sum(counts**2 / products_of_totals) - 1
    # Between independent columns, chi-squared has its degrees of freedom as its mean.
    degrees_of_freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    by_chance = degrees_of_freedom / len(first)
    return float(np.sqrt(max(0, phi_squared - by_chance)))
