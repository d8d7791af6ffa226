"""Changes to a table that repair one thing, or break one thing, and leave the rest."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..metrics.view import View
from ..tables.columns import Categories, Column, Numbers, per_row
from ..tables.events import Events
from ..tables.ordering import in_time_order
from ..tables.times import SECOND


def _matching_rows(own: Any, real: Any, random: np.random.Generator) -> Any:
    """For each own value, the row of the real value at the same quantile. Ties and nulls are spread at random."""
    shuffled = random.permutation(len(own))
    ranks = np.empty(len(own))
    ranks[shuffled[np.argsort(own[shuffled], kind="stable")]] = np.arange(len(own)) + 0.5
    return np.argsort(real, kind="stable")[(ranks * len(real) / len(own)).astype(np.int64)]


def _by_frequency(column: Categories) -> Any:
    rank = np.argsort(np.argsort(-column.counts(), kind="stable"))
    return per_row(rank.astype(float), column.codes, np.inf)


def positions(own: Column, real: Column, *, by_value: bool) -> tuple[Any, Any]:
    """Both columns on one scale, with nulls last: numbers by size, and categories from the commonest to the rarest.

    With `by_value` a category takes its real rank on both sides, for rules to which it matters which is which.
    """
    if isinstance(real, Numbers):
        return np.nan_to_num(own.values, nan=np.inf), np.nan_to_num(real.values, nan=np.inf)
    ranks = _by_frequency(own.categories)
    if by_value:
        known = own.categories.positions_in(real.text.take(np.argsort(-real.counts(), kind="stable")))
        ranks = np.where((known >= 0) & (known < len(real.levels)), known, len(real.levels) + ranks)
    return ranks, _by_frequency(real)


def with_real_quantiles(
    events: Events, real: Events, name: str, random: np.random.Generator, *, by_value: bool
) -> Events:
    """The column gets the real distribution, and keeps its ranks."""
    rows = _matching_rows(*positions(events.columns[name], real.columns[name], by_value=by_value), random)
    return events.with_column(name, real.columns[name].take(rows))


def with_real_timestamps(events: Events, real: Events) -> Events:
    return replace(events, time=real.time[((np.arange(len(events)) + 0.5) * len(real) / len(events)).astype(np.int64)])


def with_real_gaps(events: Events, real: Events, random: np.random.Generator) -> Events:
    """Each entity keeps its first time, and its gaps get the real distribution for entities of its size."""
    own, other = View(events), View(real)
    own_band, real_band = (np.log2(np.diff(v.starts))[v.entity].astype(np.int64) for v in (own, other))
    gaps = np.nan_to_num(own.gaps)
    for band in np.unique(own_band[~own.first]):
        rows, pool = (own_band == band) & ~own.first, other.gaps[(real_band == band) & ~other.first]
        if len(pool):
            gaps[rows] = pool[_matching_rows(gaps[rows], pool, random)]
    elapsed, start = np.cumsum(np.rint(gaps * SECOND).astype(np.int64)), own.starts[:-1][own.entity]
    time = np.empty(len(events), np.int64)
    time[own.order] = own.time[start] + (elapsed - elapsed[start])
    return in_time_order(replace(events, time=time))


def with_column_shuffled(events: Events, name: str, random: np.random.Generator) -> Events:
    return events.with_column(name, events.columns[name].take(random.permutation(len(events))))


def with_ids_shuffled(events: Events, random: np.random.Generator) -> Events:
    return events.with_ids(events.entity.take(random.permutation(len(events))))


def memory(events: Events) -> float:
    """How much a row resembles its entity's last one, beyond chance: 0 to 1, averaged over the columns."""
    view, likeness = View(events), []
    later = np.flatnonzero(~view.first)
    rows, before = view.order[later], view.order[later - 1]
    for column in events.columns.values() if len(later) else ():
        if isinstance(column, Categories):
            chance = np.sum((np.bincount(column.codes + 1) / len(events)) ** 2)
            agree = np.mean(column.codes[rows] == column.codes[before])
            likeness.append((agree - chance) / (1 - chance) if chance < 1 else 0)
        else:
            ranks = pd.Series(column.values).rank(na_option="bottom").to_numpy()
            ranks = ranks - ranks.mean()
            likeness.append(np.mean(ranks[rows] * ranks[before]) / ranks.var() if ranks.any() else 0)
    return float(np.mean(likeness)) if likeness else 0.0
