"""Changes to a table that alter one thing and leave the rest. Most make it like another table in that one respect."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags
from ..metrics.view import View
from ..tables.columns import Categories, Column, Numbers
from ..tables.events import Events
from ..tables.ordering import in_time_order
from ..tables.times import SECOND
from .column_uses import ColumnUse
from .signs import by_frequency, holdings

Random = np.random.Generator


def _matching(own: Any, other: Any, ties: Any) -> Any:
    """For each own value, the position of the other side's value at the same quantile. `ties` orders equal ones."""
    ranks = np.empty(len(own))
    ranks[ties[np.argsort(own[ties], kind="stable")]] = np.arange(len(own)) + 0.5
    return np.argsort(other)[(ranks * len(other) / len(own)).astype(np.int64)]


def _matching_within(groups: Any, other_groups: Any, own: Any, other: Any, ties: Any) -> Any:
    """The same, group by group. It is -1 in a negative group, and in one that the other side lacks."""
    found, tied_groups = np.full(len(own), -1), groups[ties]
    for group in np.flatnonzero(np.bincount(groups + 1)[1:]):
        rows, pool = ties[tied_groups == group], np.flatnonzero(other_groups == group)
        if len(pool):
            found[rows] = pool[_matching(own[rows], other[pool], np.arange(len(rows)))]
    return found


def positions(own: Column, other: Column, use: ColumnUse) -> tuple[Any, Any]:
    """Both columns on one scale, with nulls last: numbers by size, and categories from the commonest to the rarest.

    With `by_value` a category has the same rank on both sides, for rules to which it matters which is which.
    """
    if use == ColumnUse.QUANTITY:
        return np.fmin(own.values, np.inf), np.fmin(other.values, np.inf)
    ranks, other = by_frequency(own.categories), other.categories
    if use == ColumnUse.NAMED:
        known = own.categories.positions_in(other.text.take(np.argsort(-other.counts(), kind="stable")))
        ranks = np.where((known >= 0) & (known < len(other.levels)), known, len(other.levels) + ranks)
    return ranks, by_frequency(other)


def with_distribution(
    events: Events, other: Events, name: str, use: ColumnUse, classes: tuple[Flags, Flags], random: Random
) -> Events:
    """The column keeps its ranks, and gets the other table's distribution on each side of the `classes`."""
    # Equal values go entity by entity, so that a value which an entity keeps does not begin to vary.
    ties = View(events.with_ids(events.entity.only(random.permutation(events.entities)))).order
    scales = positions(events.columns[name], other.columns[name], use)
    split = all(own.any() and not own.all() for own in classes)
    rows = _matching_within(*classes, *scales, ties) if split else _matching(*scales, ties)
    return events.with_column(name, other.columns[name].take(rows))


def with_timestamps(events: Events, other: Events) -> Events:
    rows = ((np.arange(len(events)) + 0.5) * len(other) / len(events)).astype(np.int64)
    return replace(events, time=other.time[rows])


def gap_quantiles(events: Events, other: Events, classes: tuple[Flags, Flags], random: Random) -> tuple[View, Any]:
    """For each gap, the other table's at the same quantile among entities of like size, on its side of `classes`."""
    views = View(events), View(other)
    groups = [
        np.where(view.first, -1, 2 * np.log2(view.events.sizes).astype(np.int64)[view.entity] + own[view.order])
        for view, own in zip(views, classes, strict=True)
    ]
    found = _matching_within(groups[0], groups[1], views[0].gaps, views[1].gaps, random.permutation(len(events)))
    return views[0], np.where(found < 0, views[0].gaps, views[1].gaps[found])


def with_spacing(events: Events, other: Events, classes: tuple[Flags, Flags], random: Random) -> Events:
    """Each entity keeps its first time, and its gaps get the other table's distribution."""
    view, gaps = gap_quantiles(events, other, classes, random)
    elapsed, start = np.cumsum(np.rint(np.nan_to_num(gaps) * SECOND).astype(np.int64)), view.starts[:-1][view.entity]
    time = np.empty(len(events), np.int64)
    time[view.order] = view.time[start] + (elapsed - elapsed[start])
    return in_time_order(replace(events, time=time))


def shortened_sizes(events: Events, other: Events, random: Random) -> Any:
    """For each entity its own size, or the other table's at the same quantile if that is less."""
    return np.minimum(
        events.sizes, other.sizes[_matching(events.sizes, other.sizes, random.permutation(events.entities))]
    )


def with_histories_ended(events: Events, other: Events, random: Random) -> Events:
    view, kept = View(events), np.empty(len(events), bool)
    kept[view.order] = np.arange(len(events)) < (view.starts[:-1] + shortened_sizes(events, other, random))[view.entity]
    return events.take(kept)


def with_histories_thinned(events: Events, other: Events, random: Random) -> Events:
    rows = random.permutation(len(events))
    view, kept = View(events.with_ids(events.entity.take(rows))), np.empty(len(events), bool)
    last = view.starts[:-1] + shortened_sizes(events, other, random)
    kept[rows[view.order]] = np.arange(len(events)) < last[view.entity]
    return events.take(kept)


def with_less_sharing(events: Events, other: Events, random: Random, *, name: str) -> Events:
    """Values are split among their holders, until no more entities share one than in the other table."""
    of_row, values, holders = holdings(events, name)
    theirs = holdings(other, name)[2]
    order = np.lexsort((random.random(len(values)), values))
    known, theirs = order[holders[order] > 0], theirs[theirs > 0]
    if not len(known) or not len(theirs):
        return events
    wanted = theirs[_matching(holders[known], theirs, np.arange(len(known)))]
    # Each holder takes up 1/n of a value that n are to share; the first of a value's groups keeps it.
    filled, part = np.cumsum(1 / wanted) - 0.5 / wanted, np.zeros(len(values), np.int64)
    starts = np.searchsorted(values[known], values[known])
    part[known] = filled - (filled - 0.5 / wanted)[starts]
    column, part = events.columns[name], part[of_row]
    if isinstance(column, Numbers):
        return events.with_column(name, Numbers(column.values + part * np.spacing(column.values)))
    moved, codes = np.flatnonzero(part), column.codes.copy()
    new, position = np.unique(codes[moved] * np.int64(len(events)) + part[moved], return_inverse=True)
    codes[moved] = len(column.levels) + position
    text = column.text.type
    names = column.text.take(new // len(events)), pa.array(new).cast(text), pa.scalar("\0", text)
    levels = pa.concat_arrays([column.text, pc.binary_join_element_wise(*names)])
    return events.with_column(name, Categories(codes, levels))


def with_column_shuffled(events: Events, name: str, random: Random) -> Events:
    return events.with_column(name, events.columns[name].take(random.permutation(len(events))))


def with_rows_scattered(events: Events, name: str, chosen: Flags, rng: Random) -> Events:
    """Each row marked by `chosen`, (rows,), takes its value of the column `name` from a random row."""
    donors = np.arange(len(events))
    donors[chosen] = rng.integers(len(events), size=np.count_nonzero(chosen))
    return events.with_column(name, events.columns[name].take(donors))


def with_times_shuffled(events: Events, random: Random) -> Events:
    return in_time_order(replace(events, time=random.permutation(events.time)))


def with_ids_shuffled(events: Events, random: Random) -> Events:
    return events.with_ids(events.entity.take(random.permutation(len(events))))
