"""Sliding quantiles at a cost per row that does not grow with the window.

Values are ranked once. A window is then a set of ranks, held as bits, and a cursor steps to the next or the previous
set bit as rows come and go. The set has three layers of 64-bit words, so that a step skips empty stretches:

    fine      bit r is set if the rank r is in the window
    middle    bit i is set if `fine[i]` is not 0
    coarse    bit j is set if `middle[j]` is not 0

Bit n of a layer is bit `n & 63` of its word `n >> 6`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numpy.typing import NDArray

from ...compiled import Floats, Ints, Longs, at, helper, kernel

_Layer = NDArray[np.uint64]
_Integer = Any
"""Python's or NumPy's, which are the same once compiled."""

_ONE, _ALL_BITS = np.uint64(1), np.uint64(2**64 - 1)
_SMALLEST_FRACTION = 1e-9
"""A quantile that is nearer to a value than this lies on it, and is off only by the rounding of `level * count`."""


class Ranked(NamedTuple):
    ranks: Ints
    """(positions,), from 1, distinct, and consecutive within a group; 0 for a null."""
    by_rank: Floats
    """The value that has each rank."""


def rank(values: Floats, group_start: Ints) -> Ranked:
    """Rank the values within their groups. `group_start` is, for each position, the first one of its group."""
    # Nulls go in as infinity: beside a NaN, `_argsort` could not see that two values are out of order.
    ascending = _argsort(np.fmin(values, np.inf))
    return Ranked(*_rank_within_groups(values, ascending, group_start))


def _argsort(values: Floats) -> Longs:
    """`np.argsort`, by way of a plain sort, which is several times as fast."""
    # Each key is a value whose lowest bits are replaced by its row, so the sorted keys give the order.
    row_mask = 2 ** len(values).bit_length() - 1
    order = _sort_keys(values, row_mask)
    order.sort()
    order &= row_mask
    # Values that differ only in the lost bits may be out of order. A stable sort is quick on nearly sorted ones.
    nearly_sorted = values[order]
    if np.any(nearly_sorted[1:] < nearly_sorted[:-1]):
        return order[np.argsort(nearly_sorted, kind="stable")]
    return order


@kernel
def _sort_keys(values: Floats, row_mask: int) -> Longs:
    """Integers that sort as the values do, but for the bits of `row_mask`, which hold the row."""
    bits, keys = values.view(np.int64), np.empty(len(values), np.int64)
    for i in range(len(values)):
        # A negative float's bits sort backwards, until all but its sign are flipped.
        sortable = bits[i] ^ ((bits[i] >> 63) & (2**63 - 1))
        keys[i] = sortable & ~row_mask | i
    return keys


@kernel
def _rank_within_groups(values: Floats, ascending: Longs, group_start: Ints) -> tuple[Ints, Floats]:
    """The fields of `Ranked`, from the positions in `ascending` order of their values."""
    ranks, by_rank = np.empty(len(values), np.int32), np.zeros(len(values) + 2)
    ranked_so_far = np.zeros(len(values), np.int32)  # By the start of the group.
    for i in range(len(ascending)):
        row = at(ascending[i])
        start = at(group_start[row])
        ranked_so_far[start] += 1
        rank = group_start[row] + ranked_so_far[start]  # So groups have ranges of ranks that do not overlap.
        ranks[row] = rank if values[row] == values[row] else 0
        by_rank[at(rank)] = values[row]
    return ranks, by_rank


@helper
def _bit(n: _Integer) -> np.uint64:
    """The mask of a layer's bit n within its word."""
    return _ONE << np.uint64(n & 63)


@helper
def _bits_above(word: np.uint64, n: _Integer) -> np.uint64:
    """Of the word that holds a layer's bit n, the bits above that one."""
    return word & (_ALL_BITS << np.uint64(n & 63) << _ONE)


@helper
def _bits_below(word: np.uint64, n: _Integer) -> np.uint64:
    """Of the word that holds a layer's bit n, the bits below that one."""
    return word & (_bit(n) - _ONE)


@helper
def _lowest_bit(word: np.uint64, word_index: _Integer) -> _Integer:
    """The number, within its whole layer, of the word's lowest set bit."""
    return (word_index << 6) + np.int64(trailing_zeros(word))


@helper
def _highest_bit(word: np.uint64, word_index: _Integer) -> _Integer:
    """The number, within its whole layer, of the word's highest set bit."""
    return (word_index << 6) + 63 - np.int64(leading_zeros(word))


@helper
def _next_rank(fine: _Layer, middle: _Layer, coarse: _Layer, rank: _Integer) -> _Integer:
    """The smallest rank in the set that is above `rank`. There must be one.

    The search climbs the layers until a word has a bit further on, and then follows the lowest bits back down.
    """
    fine_index = rank >> 6
    word = _bits_above(fine[at(fine_index)], rank)
    if not word:
        middle_index = fine_index >> 6
        word = _bits_above(middle[at(middle_index)], fine_index)
        if not word:
            coarse_index = middle_index >> 6
            word = _bits_above(coarse[at(coarse_index)], middle_index)
            while not word:
                coarse_index += 1
                word = coarse[at(coarse_index)]
            middle_index = _lowest_bit(word, coarse_index)
            word = middle[at(middle_index)]
        fine_index = _lowest_bit(word, middle_index)
        word = fine[at(fine_index)]
    return _lowest_bit(word, fine_index)


@helper
def _previous_rank(fine: _Layer, middle: _Layer, coarse: _Layer, rank: _Integer) -> _Integer:
    """The largest rank in the set that is below `rank`. There must be one.

    The search climbs the layers until a word has an earlier bit, and then follows the highest bits back down.
    """
    fine_index = rank >> 6
    word = _bits_below(fine[at(fine_index)], rank)
    if not word:
        middle_index = fine_index >> 6
        word = _bits_below(middle[at(middle_index)], fine_index)
        if not word:
            coarse_index = middle_index >> 6
            word = _bits_below(coarse[at(coarse_index)], middle_index)
            while not word:
                coarse_index -= 1
                word = coarse[at(coarse_index)]
            middle_index = _highest_bit(word, coarse_index)
            word = middle[at(middle_index)]
        fine_index = _highest_bit(word, middle_index)
        word = fine[at(fine_index)]
    return _highest_bit(word, fine_index)


@helper
def _contains(fine: _Layer, rank: _Integer) -> bool:
    """Whether the rank is in the set. The finest layer has one bit for each rank, 64 to a word."""
    return bool(fine[at(rank >> 6)] & _bit(rank))


@helper
def _insert(fine: _Layer, middle: _Layer, coarse: _Layer, rank: _Integer) -> None:
    """Put a rank in the set. Each layer has one bit for 64 of the layer below."""
    fine[at(rank >> 6)] |= _bit(rank)
    middle[at(rank >> 12)] |= _bit(rank >> 6)
    coarse[at(rank >> 18)] |= _bit(rank >> 12)


@helper
def _remove(fine: _Layer, middle: _Layer, coarse: _Layer, rank: _Integer) -> None:
    """Take a rank out of the set, which must hold it."""
    fine[at(rank >> 6)] ^= _bit(rank)
    # A coarser bit is cleared if the word below it is now empty. The product saves a branch.
    middle[at(rank >> 12)] ^= _bit(rank >> 6) * np.uint64(fine[at(rank >> 6)] == 0)
    coarse[at(rank >> 18)] ^= _bit(rank >> 12) * np.uint64(middle[at(rank >> 12)] == 0)


@kernel
def quantile(ranks: Ints, by_rank: Floats, lower: Ints, upper: Ints, level: float) -> Floats:
    """The quantile of each window, interpolated linearly; null for an empty one.

    Args:
        ranks, by_rank: The values, as `rank` gives them.
        lower, upper: (windows,). Window i holds the positions `[lower[i], upper[i])`, and neither edge moves back.
        level: From 0 to 1.
    """
    rows = len(ranks)
    fine = np.zeros((rows >> 6) + 1, np.uint64)
    middle = np.zeros((rows >> 12) + 1, np.uint64)
    coarse = np.zeros((rows >> 18) + 1, np.uint64)
    result = np.empty(len(lower))
    left = right = count = 0  # The set holds the `count` ranks at the positions [left, right).
    cursor = up_to_cursor = np.int64(0)  # A rank, and how many in the set are at most that.
    for i in range(len(lower)):
        # Slide the window: rows enter on the right, and leave on the left. The rank 0 is a null.
        while right < upper[i]:
            rank = np.int64(ranks[at(right)])
            right += 1
            if rank:
                _insert(fine, middle, coarse, rank)
                count += 1
                up_to_cursor += rank <= cursor
        while left < lower[i]:
            rank = np.int64(ranks[at(left)])
            left += 1
            if rank:
                _remove(fine, middle, coarse, rank)
                count -= 1
                up_to_cursor -= rank <= cursor
        if count == 0:
            result[i] = np.nan
            continue
        # The quantile lies between the `wanted`-th smallest value and the next. The cursor steps to the former.
        index = level * (count - 1)
        wanted = int(index) + 1
        if up_to_cursor and not _contains(fine, cursor):  # The cursor's row has left.
            cursor = _previous_rank(fine, middle, coarse, cursor)
        while up_to_cursor < wanted:
            cursor = _next_rank(fine, middle, coarse, cursor)
            up_to_cursor += 1
        while up_to_cursor > wanted:
            cursor = _previous_rank(fine, middle, coarse, cursor)
            up_to_cursor -= 1
        value, fraction = by_rank[at(cursor)], index - (wanted - 1)
        if fraction > _SMALLEST_FRACTION:
            value += fraction * (by_rank[at(_next_rank(fine, middle, coarse, cursor))] - value)
        result[i] = value
    return result
