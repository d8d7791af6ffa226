"""Kernels for aggregates over sliding windows, at a cost per row that does not grow with the window.

`values` and `codes` are (positions,). `lower`, `upper` and each result are (windows,): window i holds the positions
`[lower[i], upper[i])`, and neither edge ever moves back. All skip nulls, and `x == x` asks whether x is not null.

Sums, extremes and deviations use the two-stacks algorithm. It never subtracts a row that leaves, so that row leaves no
rounding error behind. Each window is cut at a *pivot*, and its two parts are combined:

    lower ....... early part ....... pivot ....... late part ....... upper
      stored in `suffix[pivot - lower]`       running totals, up to `reached`

A new pivot is set, at the upper edge, only when the lower edge reaches the last. So each row is added twice. An entity
always starts with a pivot of its own, so not even the rounding of its sums depends on the entity before it. Suffixes
are held by their distance from the pivot, which keeps them in the cache.
"""

import numpy as np

from ...compiled import Floats, Ints, Longs, at, helper, kernel
from ...tables.units import SECOND

_DECIMAL_ERROR = 1.2e-16
"""Just above 2**-53, the largest relative error of a decimal that is written in binary."""


@kernel
def count_present(values: Floats, lower: Ints, upper: Ints) -> Floats:
    """The number of values that are not null in each window."""
    present_before = np.zeros(len(values) + 1, np.int32)
    present = 0
    for i in range(len(values)):
        present += values[i] == values[i]
        present_before[i + 1] = present
    result = np.empty(len(lower))
    for i in range(len(lower)):
        result[i] = present_before[at(upper[i])] - present_before[at(lower[i])]
    return result


def count_distinct(codes: Ints, levels: int, lower: Ints, upper: Ints) -> Floats:
    """The number of distinct codes in each window. They are below `levels`, and -1 is null."""
    # For each position: the first window that holds it, and the first that no longer does.
    enters, leaves = _first_window_past(upper, len(codes)), _first_window_past(lower, len(codes))
    return _count_first_sightings(codes, levels, enters, leaves, len(lower))


@kernel
def _first_window_past(edges: Ints, positions: int) -> Ints:
    """For each of so many positions, the first window whose edge lies beyond it."""
    windows = np.zeros(positions + 1, np.int32)
    for i in range(len(edges)):
        windows[at(edges[i])] = i + 1
    # Each entry now counts the windows up to the last with that edge. A running maximum fills those between.
    latest = 0
    for position in range(len(windows)):
        latest = max(latest, windows[position])
        windows[position] = latest
    return windows


@kernel
def _count_first_sightings(codes: Ints, levels: int, enters: Ints, leaves: Ints, windows: int) -> Floats:
    """The number of distinct codes in each of so many windows, where row r is in those `[enters[r], leaves[r])`.

    A row counts in the windows that hold it but no earlier row of its code. Those are a run, so the row adds a step
    up and a step down, and the running sum of the steps is the count.
    """
    covered_until = np.zeros(levels + 1, np.int32)  # By code + 1: the first window without its latest row.
    steps = np.zeros(windows + 1, np.int32)
    for row in range(len(codes)):
        slot, is_present = at(codes[row] + 1), codes[row] >= 0
        start = min(max(enters[row], covered_until[slot]), leaves[row])
        steps[at(start)] += is_present
        steps[at(leaves[row])] -= is_present
        covered_until[slot] = leaves[row]
    result, distinct = np.empty(windows), 0
    for i in range(windows):
        distinct += steps[i]
        result[i] = distinct
    return result


@helper
def _two_sum(high: float, low: float, value: float) -> tuple[float, float]:
    """Add a value to the total `high + low`, where `low` gathers the rounding errors of `high` (Knuth's TwoSum)."""
    total = high + value
    added = total - high
    return total, low + ((high - (total - added)) + (value - added))


@kernel
def total(values: Floats, lower: Ints, upper: Ints) -> Floats:
    """The sum of each window, by two stacks; 0 for an empty one."""
    result = np.empty(len(lower))
    suffix = np.empty((len(values) + 1, 3))  # (distance from the pivot, [high, low, size])
    pivot, reached = -1, 0
    high = low = size = 0.0  # The sum in two floats, and the sum of absolute values.
    for i in range(len(lower)):
        if lower[i] >= pivot:  # Set a new pivot, and store the result for each suffix of this window.
            pivot = reached = upper[i]
            high = low = size = 0.0
            for j in range(pivot - 1, lower[i] - 1, -1):
                value = values[at(j)] if values[at(j)] == values[at(j)] else 0.0
                high, low = _two_sum(high, low, value)
                size += abs(value)
                distance = at(pivot - j)
                suffix[distance, 0], suffix[distance, 1], suffix[distance, 2] = high, low, size
            high = low = size = 0.0
            suffix[0, 0] = suffix[0, 1] = suffix[0, 2] = 0.0
        while reached < upper[i]:  # The late part grows to the window's upper edge.
            value = values[at(reached)] if values[at(reached)] == values[at(reached)] else 0.0
            high, low = _two_sum(high, low, value)
            size += abs(value)
            reached += 1
        distance = at(pivot - lower[i])
        early_high, early_low, early_size = suffix[distance, 0], suffix[distance, 1], suffix[distance, 2]
        window_sum = (early_high + high) + (early_low + low)
        # 0.1 + 0.2 - 0.3 leaves only the error of writing decimals in binary.
        result[i] = 0.0 if abs(window_sum) < _DECIMAL_ERROR * (early_size + size) else window_sum
    return result


@kernel
def extreme(values: Floats, lower: Ints, upper: Ints, sign: float) -> Floats:
    """The maximum of each window, or its minimum for a sign of -1, by two stacks; null for an empty one."""
    result = np.empty(len(lower))
    suffix = np.empty(len(values) + 1)
    pivot, reached, best = -1, 0, -np.inf
    for i in range(len(lower)):
        if lower[i] >= pivot:  # Set a new pivot, and store the result for each suffix of this window.
            pivot = reached = upper[i]
            best = suffix[0] = -np.inf
            for j in range(pivot - 1, lower[i] - 1, -1):
                value = sign * values[at(j)]
                best = suffix[at(pivot - j)] = value if value > best else best
            best = -np.inf
        while reached < upper[i]:  # The late part grows to the window's upper edge.
            value = sign * values[at(reached)]
            best = value if value > best else best
            reached += 1
        window_best = max(best, suffix[at(pivot - lower[i])])
        result[i] = sign * window_best if window_best > -np.inf else np.nan
    return result


@helper
def _observe(count: float, origin: float, sums: float, squares: float, value: float) -> tuple[float, ...]:
    """Add a value to running moments, and return them in the same order.

    `origin` is the first value seen. `sums` and `squares` are over the distances from it, which keeps them exact
    for large, close values.
    """
    if value != value:
        return count, origin, sums, squares
    origin = value if count == 0 else origin
    return count + 1, origin, sums + (value - origin), squares + (value - origin) ** 2


@kernel
def deviation(values: Floats, lower: Ints, upper: Ints) -> Floats:
    """The sample standard deviation of each window, by two stacks; null for fewer than two values."""
    result = np.empty(len(lower))
    suffix = np.empty((len(values) + 1, 3))  # (distance from the pivot, [count, sums, squares])
    pivot, reached = -1, 0
    count = origin = sums = squares = early_origin = 0.0
    for i in range(len(lower)):
        if lower[i] >= pivot:  # Set a new pivot, and store the result for each suffix of this window.
            pivot = reached = upper[i]
            count = origin = sums = squares = 0.0
            for j in range(pivot - 1, lower[i] - 1, -1):
                count, origin, sums, squares = _observe(count, origin, sums, squares, values[at(j)])
                distance = at(pivot - j)
                suffix[distance, 0], suffix[distance, 1], suffix[distance, 2] = count, sums, squares
            early_origin = origin
            count = origin = sums = squares = 0.0
            suffix[0, 0] = suffix[0, 1] = suffix[0, 2] = 0.0
        while reached < upper[i]:  # The late part grows to the window's upper edge.
            count, origin, sums, squares = _observe(count, origin, sums, squares, values[at(reached)])
            reached += 1
        distance = at(pivot - lower[i])
        early_count, early_sums, early_squares = suffix[distance, 0], suffix[distance, 1], suffix[distance, 2]
        # The two sides of the pivot have different origins. The later one's moments move to the earlier one's.
        step = origin - early_origin if (early_count > 0) & (count > 0) else 0.0
        all_sums = early_sums + sums + count * step
        all_squares = early_squares + squares + step * (2 * sums + count * step)
        # The variance is (n * sum of squares - sum ** 2) / (n * (n - 1)), from whatever origin.
        n = early_count + count
        spread = max(0.0, n * all_squares - all_sums * all_sums)
        result[i] = np.sqrt(spread / (n * (n - 1))) if n > 1 else np.nan
    return result


@kernel
def last_within(values: Floats, lower: Ints, upper: Ints) -> Ints:
    """The last position in each window whose value is not null, or -1."""
    last_before = np.empty(len(values) + 1, np.int32)  # For each edge, the last such position before it.
    last_before[0] = last = -1
    for i in range(len(values)):
        last = i if values[i] == values[i] else last
        last_before[i + 1] = last
    result = np.empty(len(lower), np.int32)
    for i in range(len(lower)):
        position = last_before[at(upper[i])]
        result[i] = position if position >= lower[i] else -1
    return result


@kernel
def first_within(values: Floats, lower: Ints, upper: Ints) -> Ints:
    """The first position in each window whose value is not null, or -1."""
    first_from = np.empty(len(values) + 1, np.int32)  # For each edge, the first such position from it on.
    first_from[len(values)] = first = len(values)
    for i in range(len(values) - 1, -1, -1):
        first = i if values[at(i)] == values[at(i)] else first
        first_from[at(i)] = first
    result = np.empty(len(lower), np.int32)
    for i in range(len(lower)):
        position = first_from[at(lower[i])]
        result[i] = position if position < upper[i] else -1
    return result


@kernel
def seconds_since(time: Longs, earlier: Longs, positions: Ints) -> Floats:
    """`time - earlier[positions]`, from microseconds to seconds; null for the position -1."""
    result = np.full(len(time), np.nan)
    if not len(earlier):
        return result
    for i in range(len(time)):
        seconds = (time[i] - earlier[at(max(positions[i], 0))]) / SECOND
        result[i] = seconds if positions[i] >= 0 else np.nan
    return result
