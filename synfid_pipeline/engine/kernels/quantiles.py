"""Sliding quantiles at a cost per row that does not grow with the window.

Values are ranked once. A window is then a set of ranks, held as bits, and a cursor steps to the
next or the last set bit as rows come and go. Two coarser layers of bits skip empty stretches.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from ...compiled import Floats, Ints, Longs, at, helper, kernel

_ONE, _ALL = np.uint64(1), np.uint64(2**64 - 1)


class Ranked(NamedTuple):
    ranks: Ints
    """From 1, distinct, and consecutive within a group; 0 for a null."""
    by_rank: Floats


@kernel
def _rank_within_groups(values: Floats, ascending: Longs, group_start: Ints) -> tuple[Ints, Floats]:
    ranks, by_rank = np.empty(len(values), np.int32), np.zeros(len(values) + 2)
    used = np.zeros(len(values), np.int32)
    for i in range(len(ascending)):
        row = at(ascending[i])
        start = at(group_start[row])
        used[start] += 1
        rank = group_start[row] + used[start]
        ranks[row] = rank if values[row] == values[row] else 0
        by_rank[at(rank)] = values[row]
    return ranks, by_rank


@kernel
def _sort_keys(values: Floats, row_mask: int) -> Longs:
    """Integers that sort as the values do, but for their lowest bits, which hold the row."""
    bits, keys = values.view(np.int64), np.empty(len(values), np.int64)
    for i in range(len(values)):
        keys[i] = (bits[i] ^ ((bits[i] >> 63) & (2**63 - 1))) & ~row_mask | i
    return keys


def _ascending(values: Floats) -> Longs:
    """An argsort, by way of a plain sort, which is several times as fast."""
    row_mask = 2 ** len(values).bit_length() - 1
    order = _sort_keys(values, row_mask)
    order.sort()
    order &= row_mask
    found = values[order]
    # Values that differ only in the lost bits may be out of order. A stable sort is quick on nearly sorted ones.
    return order[np.argsort(found, kind="stable")] if np.any(found[1:] < found[:-1]) else order


def rank(values: Floats, group_start: Ints) -> Ranked:
    # Nulls go in as infinity: beside a NaN, `_ascending` could not see that two values are out of order.
    return Ranked(*_rank_within_groups(values, _ascending(np.fmin(values, np.inf)), group_start))


@helper
def _bit(position: Any) -> Any:
    return _ONE << np.uint64(position & 63)


@helper
def _above(word: Any, position: Any) -> Any:
    return word & (_ALL << np.uint64(position & 63) << _ONE)


@helper
def _below(word: Any, position: Any) -> Any:
    return word & (_bit(position) - _ONE)


@helper
def _next(fine: Any, middle: Any, coarse: Any, rank: Any) -> Any:
    i = rank >> 6
    word = _above(fine[at(i)], rank)
    if not word:
        j = i >> 6
        word = _above(middle[at(j)], i)
        if not word:
            k = j >> 6
            word = _above(coarse[at(k)], j)
            while not word:
                k += 1
                word = coarse[at(k)]
            j = (k << 6) + np.int64(trailing_zeros(word))
            word = middle[at(j)]
        i = (j << 6) + np.int64(trailing_zeros(word))
        word = fine[at(i)]
    return (i << 6) + np.int64(trailing_zeros(word))


@helper
def _last(fine: Any, middle: Any, coarse: Any, rank: Any) -> Any:
    i = rank >> 6
    word = _below(fine[at(i)], rank)
    if not word:
        j = i >> 6
        word = _below(middle[at(j)], i)
        if not word:
            k = j >> 6
            word = _below(coarse[at(k)], j)
            while not word:
                k -= 1
                word = coarse[at(k)]
            j = (k << 6) + 63 - np.int64(leading_zeros(word))
            word = middle[at(j)]
        i = (j << 6) + 63 - np.int64(leading_zeros(word))
        word = fine[at(i)]
    return (i << 6) + 63 - np.int64(leading_zeros(word))


@kernel
def quantile(ranks: Ints, by_rank: Floats, lower: Ints, upper: Ints, level: float) -> Floats:
    rows = len(ranks)
    fine = np.zeros((rows >> 6) + 1, np.uint64)
    middle = np.zeros((rows >> 12) + 1, np.uint64)
    coarse = np.zeros((rows >> 18) + 1, np.uint64)
    result = np.empty(len(lower))
    left = right = count = 0
    cursor = reached = np.int64(0)  # `reached` is how many of the window's ranks are at most the cursor.
    for i in range(len(lower)):
        while right < upper[i]:
            rank = np.int64(ranks[at(right)])
            right += 1
            if rank:
                fine[at(rank >> 6)] |= _bit(rank)
                middle[at(rank >> 12)] |= _bit(rank >> 6)
                coarse[at(rank >> 18)] |= _bit(rank >> 12)
                count += 1
                reached += rank <= cursor
        while left < lower[i]:
            rank = np.int64(ranks[at(left)])
            left += 1
            if rank:
                fine[at(rank >> 6)] ^= _bit(rank)
                middle[at(rank >> 12)] ^= _bit(rank >> 6) * np.uint64(fine[at(rank >> 6)] == 0)
                coarse[at(rank >> 18)] ^= _bit(rank >> 12) * np.uint64(middle[at(rank >> 12)] == 0)
                count -= 1
                reached -= rank <= cursor
        if count == 0:
            result[i] = np.nan
            continue
        position = level * (count - 1)
        wanted = int(position) + 1
        if reached and not fine[at(cursor >> 6)] & _bit(cursor):
            cursor = _last(fine, middle, coarse, cursor)
        while reached < wanted:
            cursor = _next(fine, middle, coarse, cursor)
            reached += 1
        while reached > wanted:
            cursor = _last(fine, middle, coarse, cursor)
            reached -= 1
        value, fraction = by_rank[at(cursor)], position - (wanted - 1)
        if fraction > 1e-9:
            value += fraction * (by_rank[at(_next(fine, middle, coarse, cursor))] - value)
        result[i] = value
    return result
