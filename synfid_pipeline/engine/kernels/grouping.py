"""Integer codes for keys, and the sorts and look-ups that put rows into groups.

A column's codes run from 0 to `levels - 1`, and -1 is null. The sorts are counting sorts, so they are linear.
"""

from typing import TypeVar

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs, at, kernel, mix
from ...tables.columns import Categories, Column, Numbers
from ...tables.values import dense

SameColumn = TypeVar("SameColumn", bound=Column)

_MOST_LEVELS_PER_ROW = 8
"""Beyond this, codes are renumbered. It trades a pass through a hash table against arrays over unused levels."""


@kernel
def sort_by(codes: Ints, levels: int) -> tuple[Ints, Longs]:
    """A stable counting sort, with nulls first.

    Returns:
        order: (rows,), the rows sorted by their codes.
        starts: (levels + 2,). Code c has `order[starts[c + 1] : starts[c + 2]]`, the null code -1 too.
    """
    # Counts go two places further right than their starts. Summing moves them by one, and filling by the other.
    starts = np.zeros(levels + 3, np.int64)
    for i in range(len(codes)):
        starts[at(codes[i] + 3)] += 1
    for level in range(1, len(starts)):
        starts[level] += starts[level - 1]
    order = np.empty(len(codes), np.int32)
    for i in range(len(codes)):
        slot = at(codes[i] + 2)
        order[at(starts[slot])] = i
        starts[slot] += 1
    return order, starts[:-1]


@kernel
def renumber(keys: Longs, null: int) -> tuple[Ints, int]:
    """Each row's code, in the order in which the keys first appear, and the number of codes. `null` gets -1."""
    size = 16  # Of a hash table with linear probing: a power of two, and at most half full.
    while size < 2 * len(keys):
        size *= 2
    wrap = np.uint64(size - 1)  # As a mask, it takes the remainder by the size.
    first_row = np.full(size, -1, np.int32)  # For each slot, the first row with its key, or -1 while it is free.
    codes, levels = np.empty(len(keys), np.int32), 0
    for i in range(len(keys)):
        # Go on from the key's hash to its own slot, or to a free one.
        slot = mix(np.uint64(keys[i])) & wrap
        while first_row[slot] >= 0 and keys[at(first_row[slot])] != keys[i]:
            slot = (slot + np.uint64(1)) & wrap
        if keys[i] == null:
            codes[i] = -1
        elif first_row[slot] < 0:
            first_row[slot], codes[i] = i, levels
            levels += 1
        else:
            codes[i] = codes[at(first_row[slot])]
    return codes, levels


def dense_codes(column: Column) -> tuple[Ints, int]:
    """Each row's code and the number of codes, few enough that an array over them is no burden for these rows."""
    if isinstance(column, Numbers):
        whole_numbers = dense(column.values)
        if whole_numbers:
            return whole_numbers.codes, len(whole_numbers.levels)
        return renumber(column.hashes().view(np.int64), 0)  # A null's hash is 0.
    if len(column.levels) <= _MOST_LEVELS_PER_ROW * len(column.codes):
        return column.codes, len(column.levels)
    return renumber(column.codes.astype(np.int64), -1)


def joint_codes(one: tuple[Ints, int], other: tuple[Ints, int]) -> tuple[Ints, int]:
    """Codes for pairs of codes, null where either is. The arguments and the result are (codes, their number)."""
    (codes, _), (other_codes, other_levels) = one, other
    pairs = codes.astype(np.int64) * other_levels + other_codes
    return renumber(np.where((codes < 0) | (other_codes < 0), -1, pairs), -1)


@kernel
def _gather_floats(values: Floats, rows: Ints) -> Floats:
    """`values[rows]`, with NaN for the row -1."""
    result = np.empty(len(rows))
    for i in range(len(rows)):
        result[i] = values[at(rows[i])] if rows[i] >= 0 else np.nan
    return result


@kernel
def _gather_codes(codes: Ints, rows: Ints) -> Ints:
    """`codes[rows]`, with -1 for the row -1."""
    result = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        result[i] = codes[at(rows[i])] if rows[i] >= 0 else -1
    return result


def gather(column: SameColumn, rows: Ints) -> SameColumn:
    """The column's values at these rows, where the row -1 is null."""
    if isinstance(column, Categories):
        return column.recoded(_gather_codes(column.codes, rows))  # type: ignore[return-value]
    return Numbers(_gather_floats(column.values, rows))  # type: ignore[return-value]


def gather_times(time: Longs, rows: Ints) -> Longs:
    """`time[rows]`. The kernel for floats only copies their bits, so it serves."""
    return _gather_floats(time.view(np.float64), rows).view(np.int64)


@kernel
def inverse(order: Ints) -> Ints:
    """The inverse of a permutation: for each row, its position in `order`."""
    positions = np.empty(len(order), np.int32)
    for i in range(len(order)):
        positions[at(order[i])] = i
    return positions


def changes(values: np.ndarray) -> Flags:
    """Marks the first value, and each one that differs from the one before."""
    is_first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return is_first
