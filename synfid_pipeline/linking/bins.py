"""Cheap scales that turn a quantity into a small whole number."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ..compiled import helper

HOUR, DAY = 3600.0, 86400.0
wide = cast(Callable[[Any], int], np.int64)
"""Numba's `int` keeps a narrow type, for which it would compile each helper again."""


@helper
def log2(value: Any) -> Any:
    """Exact at powers of two and straight between them: a float's bits, read as a number."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)


@helper
def exp(value: Any) -> Any:
    """Within 6%, by the same reading in reverse."""
    return np.int32((max(value, -80.0) * np.log2(np.e) + 127) * 2.0**23).view(np.float32)


@helper
def log_bin(value: Any, per_doubling: float, top: int) -> int:
    return min(top, int(log2(1 + value) * per_doubling))


@helper
def gap_bin(seconds: Any) -> int:
    """0 for a tie, and 30 from about a year."""
    return min(30, int(log2(1 + seconds) * 1.2 + 0.5))


@helper
def count_bin(count: Any) -> int:
    """0, 1, 2, 3, 4-5, 6-7, 8-11, 12-15, and then ever wider up to 15."""
    if count < 16:
        return int(log2(count) * 2) if count > 2 else int(max(count, 0))
    return min(15, 4 + int(log2(count)))


@helper
def share_bin(part: Any, whole: Any) -> int:
    """0 for none, 7 for all, and between them bins that are finer for small shares."""
    if part <= 0:
        return 0
    return 7 if part >= whole else 1 + int(5.999 * np.sqrt(np.float32(part) / np.float32(whole)))


@helper
def score_bin(score: Any, per_unit: float, bins: int) -> int:
    """Bins around zero."""
    return min(bins - 1, int(max(0.0, score * per_unit + bins / 2)))


@helper
def within(value: int, low: int, high: int) -> int:
    """Counted from `low`."""
    return min(max(value, low), high) - low


@helper
def faded(total: Any, gap: Any, window: float) -> Any:
    """A total over about the last `window`, as it stands after a gap."""
    return total * max(0.0, 1 - gap * (0.7 / window))
