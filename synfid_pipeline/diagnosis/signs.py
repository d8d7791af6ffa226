"""Statistics of one table that show a fault without running any rule."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..assignment import ks_statistic, seeded
from ..compiled import Flags, Floats, Hashes, Longs
from ..engine.calendar import hour, local_time
from ..metrics.view import View
from ..tables.columns import Categories, Column, per_row
from ..tables.events import Events
from ..tables.ordering import row_hashes

_ROWS, _ROWS_PER_ENTITY = 40_000, 10


class Partner(NamedTuple):
    kind: Literal["entity", "time", "column"]
    name: str = ""


ENTITY = Partner("entity")
TIME = [Partner("time", "gap"), Partner("time", "hour"), Partner("time", "date")]


class Holdings(NamedTuple):
    pair_of_row: Longs
    values: Longs
    holders: Longs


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
    followers = in_class[later[same_value & other_entity & in_class[earlier]]]

    recurrence, chance = float(followers.mean()) if len(followers) else 0, float(in_class.mean())
    correlation = (recurrence - chance) / (1 - chance) if chance < 1 else 0
    return Clustering(recurrence, correlation, values=len(np.unique(codes[in_class & (codes >= 0)])))


def strided(values: Any) -> Any:
    return values[:: len(values) // _ROWS + 1]


def ks(one: Any, other: Any) -> float:
    """The KS distance, to within about 0.01, from a sample of a long column."""
    one, other = (np.sort(strided(own)) for own in (one, other))
    if not len(one) or not len(other):
        return 0
    return ks_statistic(one, other, np.concatenate([own[:: len(own) // 200 + 1] for own in (one, other)]))


def by_frequency(column: Categories) -> Floats:
    """Each row's category as a rank, from the commonest. Nulls come last."""
    rank = np.empty(len(column.levels))
    rank[np.argsort(-column.counts(), kind="stable")] = np.arange(len(rank))
    return per_row(rank, column.codes, np.inf)


def holdings(events: Events, name: str) -> Holdings:
    """The distinct pairs of a value and an entity that has it: each row's pair, each pair's value and its holders.

    A null is held by nobody.
    """
    codes = events.columns[name].categories.codes
    pairs, of_row = np.unique((codes + np.int64(1)) * events.entities + events.entity.codes, return_inverse=True)
    values = pairs // events.entities
    return Holdings(of_row, values, np.where(values > 0, np.bincount(values)[values], 0))


def repeats(keys: Hashes) -> Flags:
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def _hashes(events: Events, rows: Any, times: Longs) -> Hashes:
    columns = [column for name, column in events.columns.items() if name not in events.row_keys]
    return row_hashes([times.view(np.uint64), *(column.take(rows).hashes() for column in columns)], len(times))


def history_hashes(events: Events) -> Hashes:
    """Per entity. They are equal where the histories are, row for row, even if one is shifted in time."""
    view = View(events)
    first = view.time[view.starts[:-1]]
    lasts = view.time[view.starts[1:] - 1] > first  # A single moment has only its date to tell it by.
    times = view.time - np.where(lasts, first, 0)[view.entity]
    keys = np.add.reduceat(
        row_hashes([times.view(np.uint64), np.zeros(len(times), np.uint64)], len(times)), view.starts[:-1]
    )
    alike = np.flatnonzero(np.isin(keys, keys[repeats(keys)])[view.entity])
    if len(alike):
        np.add.at(keys, view.entity[alike], _hashes(events, view.order[alike], times[alike]))
    return keys


def repeated_rows(events: Events) -> Flags:
    """The rows that equal an earlier one, whatever their entity."""
    same = np.diff(events.time) == 0
    tied, repeated = np.flatnonzero(np.append(same, False) | np.append(False, same)), np.zeros(len(events), bool)
    if len(tied):
        repeated[tied] = repeats(_hashes(events, tied, events.time[tied]))
    return repeated


def _binned(values: Any) -> Longs:
    """By the values' own octiles, so that a distorted scale changes nothing. A common value is a bin of its own."""
    edges = np.unique(np.quantile(values[::8], np.arange(1, 8) / 8, method="nearest"))
    return np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")


def _association(one: Longs, other: Longs) -> float:
    """The root of chi-squared per row, less what chance gives."""
    table = np.bincount(one * 16 + other, minlength=256).reshape(16, 16)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    found = np.sum(table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))) - 1
    return float(np.sqrt(max(0, found - (len(table) - 1) * (table.shape[1] - 1) / len(one))))


def _ranks(column: Column) -> Floats:
    return by_frequency(column) if isinstance(column, Categories) else np.nan_to_num(column.values, nan=np.inf)


@dataclass(frozen=True)
class Links:
    """How strongly each column goes with the others, the time and the entity.

    It reads a few rows of each entity, as otherwise the largest entities' own traits would pass for links.
    """

    events: Events
    _bins: dict[Partner, Longs] = field(default_factory=dict)

    @cached_property
    def _sample(self) -> tuple[Any, Any]:
        """Rows, and for each the entity's row before it, or -1."""
        view, sizes = View(self.events), self.events.sizes
        taken = np.minimum(sizes, _ROWS_PER_ENTITY)
        chance = (taken / sizes * min(1, _ROWS / taken.sum()))[view.entity]
        chosen = np.flatnonzero(seeded(0, "links").random(len(chance)) < chance)
        return view.order[chosen], np.where(view.first[chosen], -1, view.order[chosen - 1])

    @property
    def rows(self) -> int:
        return len(self._sample[0])

    def partners(self, name: str) -> list[Partner]:
        return [ENTITY, *TIME, *(Partner("column", other) for other in self.events.columns if other != name)]

    def strength(self, name: str, partner: Partner) -> float:
        """0 where there is no link."""
        if partner == ENTITY:
            return self._memory(name)
        return _association(self._binned(Partner("column", name)), self._binned(partner))

    def _binned(self, partner: Partner) -> Longs:
        if partner not in self._bins:
            (rows, before), time = self._sample, self.events.time
            values: Any
            if partner[0] == "column":
                values = _ranks(self.events.columns[partner[1]].take(rows))
            elif partner[1] == "gap":
                values = np.where(before < 0, np.inf, time[rows] - time[before])
            else:
                values = hour(local_time(self.events)[rows]) if partner[1] == "hour" else time[rows]
            self._bins[partner] = _binned(values)
        return self._bins[partner]

    def _memory(self, name: str) -> float:
        """How much a row's value resembles that of its entity's row before, beyond chance."""
        (rows, before), column = self._sample, self.events.columns[name]
        both = column.take(np.concatenate([rows[before >= 0], before[before >= 0]]))
        if not np.any(before >= 0):
            return 0
        if isinstance(both, Categories):
            chance = np.sum((np.bincount(both.codes + 1) / len(both.codes)) ** 2)
            agree = np.mean(np.equal(*np.split(both.codes, 2)))
            return max(0, float((agree - chance) / (1 - chance))) if chance < 1 else 0
        bins = _binned(_ranks(both))
        later, earlier = np.split(bins - bins.mean(), 2)
        return max(0, float(np.mean(later * earlier) / bins.var())) if bins.var() else 0
