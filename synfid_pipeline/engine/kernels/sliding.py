"""Kernels for aggregates over sliding windows `[lower[i], upper[i])`. All skip nulls.

There need not be as many windows as values.
"""

from typing import Any

import numpy as np

from ...compiled import Floats, Ints, Longs, at, helper, kernel


@kernel
def count_present(values: Floats, lower: Ints, upper: Ints) -> Floats:
    before = np.zeros(len(values) + 1, np.int32)
    seen = 0
    for i in range(len(values)):
        seen += values[i] == values[i]
        before[i + 1] = seen
    result = np.empty(len(lower))
    for i in range(len(lower)):
        result[i] = before[at(upper[i])] - before[at(lower[i])]
    return result


@kernel
def _passed_at(edges: Ints, positions: int) -> Ints:
    """For each position, the first window whose edge lies beyond it."""
    windows = np.zeros(positions + 1, np.int32)
    for i in range(len(edges)):
        windows[at(edges[i])] = i + 1
    latest = 0
    for position in range(len(windows)):
        latest = max(latest, windows[position])
        windows[position] = latest
    return windows


@kernel
def _count_first_sightings(codes: Ints, levels: int, enters: Ints, leaves: Ints, windows: int) -> Floats:
    covered_until = np.zeros(levels + 1, np.int32)
    steps = np.zeros(windows + 1, np.int32)
    for row in range(len(codes)):
        level, weight = at(codes[row] + 1), codes[row] >= 0
        start = min(max(enters[row], covered_until[level]), leaves[row])
        steps[at(start)] += weight
        steps[at(leaves[row])] -= weight
        covered_until[level] = leaves[row]
    result, distinct = np.empty(windows), 0
    for i in range(windows):
        distinct += steps[i]
        result[i] = distinct
    return result


def count_distinct(codes: Ints, levels: int, lower: Ints, upper: Ints) -> Floats:
    """A row counts in the run of windows that hold it but no longer hold the last row of its value."""
    enters, leaves = _passed_at(upper, len(codes)), _passed_at(lower, len(codes))
    return _count_first_sightings(codes, levels, enters, leaves, len(lower))


# Sums, extremes and deviations never subtract a row that leaves, so it leaves no trace. They cut each
# window at a pivot: what lies before the pivot is read from suffix totals, and the rest from prefix
# totals. A new pivot is set only when the lower edge passes the last, so each row is added twice.
# Suffixes are held by their distance from the pivot, which keeps them in the cache.


@helper
def _two_sum(high: float, low: float, value: float) -> tuple[float, float]:
    """Add to a total kept in two floats, the second holding the first's rounding error."""
    total = high + value
    rounded = total - high
    return total, low + ((high - (total - rounded)) + (value - rounded))


@kernel
def total(values: Floats, lower: Ints, upper: Ints) -> Floats:
    result = np.empty(len(lower))
    suffix = np.empty((len(values) + 1, 3))
    pivot, reached = -1, 0
    high = low = size = 0.0
    for i in range(len(lower)):
        if lower[i] > pivot:
            pivot = reached = upper[i]
            high = low = size = 0.0
            for j in range(pivot - 1, lower[i] - 1, -1):
                value = values[at(j)] if values[at(j)] == values[at(j)] else 0.0
                high, low = _two_sum(high, low, value)
                size += abs(value)
                back = at(pivot - j)
                suffix[back, 0], suffix[back, 1], suffix[back, 2] = high, low, size
            high = low = size = 0.0
            suffix[0, 0] = suffix[0, 1] = suffix[0, 2] = 0.0
        while reached < upper[i]:
            value = values[at(reached)] if values[at(reached)] == values[at(reached)] else 0.0
            high, low = _two_sum(high, low, value)
            size += abs(value)
            reached += 1
        start = at(pivot - lower[i])
        whole = (suffix[start, 0] + high) + (suffix[start, 1] + low)
        # 0.1 + 0.2 - 0.3 leaves only the error of writing decimals in binary.
        result[i] = 0.0 if abs(whole) < 1.2e-16 * (suffix[start, 2] + size) else whole
    return result


@kernel
def extreme(values: Floats, lower: Ints, upper: Ints, sign: float) -> Floats:
    """The maximum, or the minimum for a sign of -1."""
    result = np.empty(len(lower))
    suffix = np.empty(len(values) + 1)
    pivot, reached, best = -1, 0, -np.inf
    for i in range(len(lower)):
        if lower[i] > pivot:
            pivot = reached = upper[i]
            best = suffix[0] = -np.inf
            for j in range(pivot - 1, lower[i] - 1, -1):
                value = sign * values[at(j)]
                best = suffix[at(pivot - j)] = value if value > best else best
            best = -np.inf
        while reached < upper[i]:
            value = sign * values[at(reached)]
            best = value if value > best else best
            reached += 1
        found = max(best, suffix[at(pivot - lower[i])])
        result[i] = sign * found if found > -np.inf else np.nan
    return result


@helper
def _observe(count: float, origin: float, shift: float, squares: float, value: float) -> Any:
    """Sums of deviations from the first value seen, which keeps them exact for large, close values."""
    if value != value:
        return count, origin, shift, squares
    origin = value if count == 0 else origin
    return count + 1, origin, shift + (value - origin), squares + (value - origin) ** 2


@kernel
def deviation(values: Floats, lower: Ints, upper: Ints) -> Floats:
    result = np.empty(len(lower))
    suffix = np.empty((len(values) + 1, 3))
    pivot, reached = -1, 0
    count = origin = shift = squares = early_origin = 0.0
    for i in range(len(lower)):
        if lower[i] > pivot:
            pivot = reached = upper[i]
            count = origin = shift = squares = 0.0
            for j in range(pivot - 1, lower[i] - 1, -1):
                count, origin, shift, squares = _observe(count, origin, shift, squares, values[at(j)])
                back = at(pivot - j)
                suffix[back, 0], suffix[back, 1], suffix[back, 2] = count, shift, squares
            early_origin = origin
            count = origin = shift = squares = 0.0
            suffix[0, 0] = suffix[0, 1] = suffix[0, 2] = 0.0
        while reached < upper[i]:
            count, origin, shift, squares = _observe(count, origin, shift, squares, values[at(reached)])
            reached += 1
        start = at(pivot - lower[i])
        early, early_shift, early_squares = suffix[start, 0], suffix[start, 1], suffix[start, 2]
        step = origin - early_origin if (early > 0) & (count > 0) else 0.0
        all_shift = early_shift + shift + count * step
        all_squares = early_squares + squares + step * (2 * shift + count * step)
        rows = early + count
        spread = max(0.0, rows * all_squares - all_shift * all_shift)
        result[i] = np.sqrt(spread / (rows * (rows - 1))) if rows > 1 else np.nan
    return result


@kernel
def last_within(values: Floats, lower: Ints, upper: Ints) -> Ints:
    """The last position in the window whose value is not null, or -1."""
    latest = np.empty(len(values) + 1, np.int32)
    latest[0] = last = -1
    for i in range(len(values)):
        last = i if values[i] == values[i] else last
        latest[i + 1] = last
    result = np.empty(len(lower), np.int32)
    for i in range(len(lower)):
        found = latest[at(upper[i])]
        result[i] = found if found >= lower[i] else -1
    return result


@kernel
def first_within(values: Floats, lower: Ints, upper: Ints) -> Ints:
    """The first position in the window whose value is not null, or -1."""
    earliest = np.empty(len(values) + 1, np.int32)
    earliest[len(values)] = first = len(values)
    for i in range(len(values) - 1, -1, -1):
        first = i if values[at(i)] == values[at(i)] else first
        earliest[at(i)] = first
    result = np.empty(len(lower), np.int32)
    for i in range(len(lower)):
        found = earliest[at(lower[i])]
        result[i] = found if found < upper[i] else -1
    return result


@kernel
def seconds_since(time: Longs, earlier: Longs, rows: Ints) -> Floats:
    result = np.full(len(time), np.nan)
    for i in range(len(time) if len(earlier) else 0):
        seconds = (time[i] - earlier[at(max(rows[i], 0))]) / 1e6
        result[i] = seconds if rows[i] >= 0 else np.nan
    return result
