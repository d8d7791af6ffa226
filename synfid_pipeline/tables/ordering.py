"""One order for a table's rows, whatever their order in the file."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..compiled import Hashes, Ints, Longs, OutHashes, OutInts, at, in_parallel, kernel, mix
from .columns import Categories, Column
from .events import Events


@kernel
def _add_unnamed(keys: OutHashes, hashes: Hashes, name: int) -> None:
    """Add a column to the rows' keys, salted by its own content rather than by its name.

    Only the lowest bits take the name. They part rows whose values are swapped between two
    columns that hold the same values overall.
    """
    salt = np.uint64(0)
    for i in range(len(hashes)):
        salt += hashes[i]
    for i in range(len(hashes)):
        # A null adds nothing. The value fills the bits from the 20th up. The name fills the lowest 10 (64 - 54),
        # so that a thousand columns can add up there without carrying over.
        if hashes[i]:
            keys[i] += (mix(hashes[i] ^ salt) << np.uint64(20)) + (mix(hashes[i] ^ np.uint64(name)) >> np.uint64(54))


@kernel
def _chain(keys: OutHashes, hashes: Hashes) -> None:
    """Fold one more column's hashes into the rows' keys, in place. The order of the columns matters."""
    for i in range(len(keys)):
        keys[i] = mix(keys[i] + np.uint64(1)) ^ hashes[i]


def row_hashes(columns: Iterable[Hashes], rows: int) -> Hashes:
    """A hash of each row over columns in a given order; comparable between tables."""
    keys = np.zeros(rows, np.uint64)
    for hashes in columns:
        _chain(keys, hashes)
    return keys


def content_keys(columns: dict[str, Column], rows: int, hash_totals: Mapping[str, int] | None = None) -> Hashes:
    """A hash of each row's values that ignores the columns' names, order and types.

    For a part of a table, `hash_totals` has the sum of each column's hashes over the whole, whose keys it then gets.
    """

    def add(names: list[str]) -> Hashes:
        keys = np.zeros(rows if hash_totals is None else rows + 1, np.uint64)
        for name in names:
            hashes = columns[name].hashes()
            if hash_totals is not None:  # One further row stands for the rest of the table.
                of_the_rest = (hash_totals[name] - int(hashes.sum())) % 2**64
                hashes = np.append(hashes, np.uint64(of_the_rest))
            [name_hash] = pd.util.hash_array(np.array([name], object), categorize=False)
            _add_unnamed(keys, hashes, int(name_hash >> 1))  # Halved, to fit a signed integer.
        return keys[:rows]

    # Keys are sums over the columns, so two threads can each take half of those.
    first, second = in_parallel(add, [list(columns)[::2], list(columns)[1::2]], rows=rows)
    return np.add(first, second, out=first)


@kernel
def sort_ties(order: OutInts, time: Longs, keys: Hashes) -> None:
    """Break ties in time by a key, stably and in place.

    Args:
        order: Row numbers, in time order.
        time: The time at each place of `order`, and so sorted.
        keys: By row number.
    """
    start = 0
    while start < len(order):
        # The places from `start` to before `end` have one time.
        end = start + 1
        while end < len(order) and time[at(end)] == time[at(start)]:
            end += 1
        if end - start > 24:  # Shorter stretches get an insertion sort, which needs no new arrays.
            rows = order[start:end].copy()
            tied = np.empty(end - start, np.uint64)
            for i in range(end - start):
                tied[i] = keys[rows[i]]
            ranked = np.argsort(tied, kind="mergesort")
            for i in range(end - start):
                order[start + i] = rows[ranked[i]]
        else:
            for i in range(start + 1, end):
                row, j = order[i], i
                while j > start and keys[order[j - 1]] > keys[row]:
                    order[j] = order[j - 1]
                    j -= 1
                order[j] = row
        start = end


def canonical_order(time: Longs, columns: dict[str, Column], ids: Categories | None = None) -> tuple[Ints, Longs]:
    """The order by time and then content, and the sorted times.

    Ids only part rows that are otherwise equal, so removing them moves no value.
    """
    order = np.argsort(time).astype(np.int32)
    ordered = time[order]
    if ids:
        sort_ties(order, ordered, ids.codes.astype(np.uint64))
    sort_ties(order, ordered, content_keys(columns, len(time)))
    return order, ordered


def reordered(events: Events, order: Any) -> Events:
    """The events with their rows in `order`, an array of row numbers."""
    columns = in_parallel(lambda column: column.take(order), events.columns.values(), rows=len(order))
    return replace(
        events,
        time=events.time[order],
        origin=None if events.origin is None else events.origin[order],
        offsets=None if events.offsets is None else events.offsets[order],
        ids=events.ids and events.ids.take(order),
        columns=dict(zip(events.columns, columns, strict=True)),
    )


def in_time_order(events: Events) -> Events:
    """The events sorted by time. Rows with equal times come in no set order."""
    if np.all(events.time[1:] >= events.time[:-1]):
        return events
    return reordered(events, np.argsort(events.time))


def canonical(events: Events) -> Events:
    """The table with sorted levels and rows, so that equal content gives equal arrays."""
    columns = {
        name: column.canonical() if isinstance(column, Categories) else column
        for name, column in events.columns.items()
    }
    events = replace(events, ids=events.ids and events.ids.canonical(), columns=columns)
    return reordered(events, canonical_order(events.time, events.columns, events.ids)[0])
