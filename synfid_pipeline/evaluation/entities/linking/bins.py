"""Cheap scales that turn a number into a bin, counted from 0. A gap is the time between two rows of an entity."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ....compiled import helper

HOUR, DAY = 3600.0, 86400.0
NO_GAP = 31
"""The bin after the last of `gap_bin`, for where there is no earlier row."""
_GAP_BINS_PER_DOUBLING = 1.2
"""So that the bins reach from a second to about a year."""
_DECAY_PER_WINDOW = 0.7
"""The share of a running total that is lost over a gap of one window."""
_LOWEST_EXPONENT = -80.0
"""Below about this, exp leaves the range of a 32-bit float."""

int64 = cast(Callable[[Any], int], np.int64)
"""Numba's `int` keeps a narrow type, for which it would compile each helper again."""


@helper
def rough_log2(value: float) -> float:
    """Exact at powers of two and straight between them: a float's bits, read as an integer, are its scaled log."""
    bits: Any = np.float32(value).view(np.int32)
    # The exponent lies above 23 bits of fraction, and is stored with 127 added.
    return float(np.float32(bits) * np.float32(2.0**-23) - np.float32(127))


@helper
def rough_exp(value: float) -> float:
    """Within 6% of exp(value): the float whose bits are its scaled log. It is the reverse of `rough_log2`."""
    bits: Any = np.int32((max(value, _LOWEST_EXPONENT) * np.log2(np.e) + 127) * 2.0**23)
    return float(bits.view(np.float32))


@helper
def log_bin(value: float, per_doubling: float, top: int) -> int:
    """0 to `top`, with `per_doubling` bins for each doubling of 1 + value."""
    return min(top, int(rough_log2(1 + value) * per_doubling))


@helper
def gap_bin(seconds: float) -> int:
    """0 for a tie, to 30 from about a year, on a log scale."""
    return min(NO_GAP - 1, int(rough_log2(1 + seconds) * _GAP_BINS_PER_DOUBLING + 0.5))


@helper
def count_bin(count: float) -> int:
    """0 to 15, for the counts 0 or less, 1, 2, 3, 4-5, 6-7, 8-11, 12-15, and then one bin for each doubling."""
    if count >= 16:
        return min(15, 4 + int(rough_log2(count)))
    if count > 2:
        return int(rough_log2(count) * 2)
    return int(max(count, 0))


@helper
def recent_rows_bin(rows: float) -> int:
    """0 to 15: a decayed count of rows, with three bins for each doubling."""
    return log_bin(rows, 3.0, 15)


@helper
def share_bin(part: float, whole: float) -> int:
    """0 for none, 7 for all, and between them bins that are finer for small shares."""
    if part <= 0:
        return 0
    if part >= whole:
        return 7
    # Just under 6, so that a share which rounds to 1 stays in bin 6.
    return 1 + int(5.999 * np.sqrt(np.float32(part) / np.float32(whole)))


@helper
def centred_bin(value: float, per_unit: float, bins: int) -> int:
    """One of `bins` equal bins around zero. The outer two take all that lies beyond."""
    return min(bins - 1, int(max(0.0, value * per_unit + bins / 2)))


@helper
def clipped_bin(value: int, low: int, high: int) -> int:
    """0 for `low` or less, to `high - low` for `high` or more."""
    return min(max(value, low), high) - low


@helper
def excess_bin(binned: int, limit: int) -> int:
    """0 to 15: how far one bin lies beyond another. 11 is at the limit."""
    return clipped_bin(binned - limit, -11, 4)


@helper
def fine_score_bin(score: float) -> int:
    """0 to 31: a normal score, in steps of a quarter."""
    return centred_bin(score, 4.0, 32)


@helper
def mean_score_bin(mean: float) -> int:
    """0 to 15: an entity's mean normal score, in steps of a third."""
    return centred_bin(mean, 3.0, 16)


@helper
def score_bin(score: float) -> int:
    """0 to 15: a normal score, in steps of a half."""
    return centred_bin(score, 2.0, 16)


@helper
def spend_bin(spend: float) -> int:
    """0 to 31: a sum in median amounts, on a log scale."""
    return log_bin(4 * spend, 1.5, 31)


@helper
def progress_bin(row: int, rows: int) -> int:
    """0 to 31: how far a row is through a table of `rows`, finer near both ends."""
    return centred_bin(rough_log2(row + 1) - rough_log2(rows - row), 1.5, 32)


@helper
def with_flag(binned: int, flag: bool) -> int:
    """A bin and a flag as one bin, of twice as many. So a feature can have more than two variables."""
    return binned * 2 + flag


@helper
def decayed(total: float, gap: float, window: float) -> float:
    """A running total over about the last `window` seconds, as it stands after `gap` more.

    The decay is linear, and needs no list of past rows.
    """
    return total * max(0.0, 1 - gap * (_DECAY_PER_WINDOW / window))
