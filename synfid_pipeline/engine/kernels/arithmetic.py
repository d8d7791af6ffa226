"""Kernels on single rows. NaN is null, and a condition is 1, 0 or null."""

import numpy as np

from ...compiled import Floats, Ints, Longs, at, helper, kernel

TOLERANCE = 1e-12
ROUNDING = 1e-15
"""A few units in a float's last place."""

COMPARISONS = {"<": 0b001, "==": 0b010, "<=": 0b011, ">": 0b100, "!=": 0b101, ">=": 0b110}
"""The outcomes that each accepts: above, equal, below."""


@helper
def _near(a: float, b: float) -> bool:
    return (a == b) | (abs(a - b) <= TOLERANCE * min(abs(a), abs(b)))


@helper
def _holds(accepted: int, a: float, b: float) -> bool:
    near = _near(a, b)
    return (accepted & (2 * near + (not near) * (4 * (a > b) + (a < b)))) != 0


@kernel
def compare(accepted: int, left: Floats, right: Floats) -> Floats:
    """`right` can be one value for all rows."""
    below, same, above = float(accepted & 1), float(accepted >> 1 & 1), float(accepted >> 2)
    result = np.empty(len(left))
    for i in range(len(left)):
        a, b = left[i], right[i] if len(right) > 1 else right[0]
        outcome = same if _near(a, b) else above if a > b else below
        result[i] = outcome if (a == a) & (b == b) else np.nan
    return result


@kernel
def near_any(values: Floats, members: Floats, ids: bool) -> Floats:
    """Whether each value equals one of the sorted members. As `ids`, whole numbers must do so exactly."""
    result = np.empty(len(values))
    for i in range(len(values)):
        low, high = 0, len(members)
        while low < high:
            middle = (low + high) // 2
            if members[middle] < values[i]:
                low = middle + 1
            else:
                high = middle
        found = (low > 0 and _near(values[i], members[low - 1])) or (
            low < len(members) and _near(values[i], members[low])
        )
        if ids and found and abs(values[i]) > 1e11 and values[i] == np.floor(values[i]):
            found = low < len(members) and values[i] == members[low]
        result[i] = 1.0 * found if values[i] == values[i] else np.nan
    return result


@kernel
def add(left: Floats, right: Floats, sign: float) -> Floats:
    """What is left of terms that cancel is rounding, and becomes zero."""
    result = np.empty(len(left))
    for i in range(len(left)):
        total = left[i] + sign * right[i]
        result[i] = 0.0 if abs(total) < ROUNDING * abs(left[i]) else total
    return result


@kernel
def divide(left: Floats, right: Floats) -> Floats:
    """`right` can be one value for all rows."""
    result = np.empty(len(left))
    for i in range(len(left)):
        divisor = right[i] if len(right) > 1 else right[0]
        result[i] = left[i] / divisor if divisor != 0 else np.nan
    return result


@kernel
def remainder(left: Floats, right: Floats) -> Floats:
    """With the divisor's sign, as in Python; 0.3 % 0.1 is 0."""
    result = np.empty(len(left))
    for i in range(len(left)):
        a, b = left[i], right[i]
        times = a / b
        if abs(times) < 1e12:
            whole = abs(times - np.rint(times)) <= ROUNDING * abs(times)
            result[i] = 0.0 if whole else a - np.floor(times) * b
        else:
            result[i] = a % b if b != 0 else np.nan
    return result


@helper
def _floor(value: float) -> float:
    """Of the number as it is on paper: 1.15 * 100 is 115, though a little less in binary."""
    nearest = np.rint(value)
    return nearest if abs(value - nearest) <= ROUNDING * min(abs(value), 1e12) else np.floor(value)


@kernel
def floor(values: Floats) -> Floats:
    result = np.empty(len(values))
    for i in range(len(values)):
        result[i] = _floor(values[i])
    return result


@kernel
def rounded(values: Floats, digits: int) -> Floats:
    """Halves go away from zero, as in SQL and on invoices."""
    result, up, down = np.empty(len(values)), 10.0 ** max(digits, 0), 10.0 ** max(-digits, 0)
    for i in range(len(values)):
        scaled = abs(values[i]) * up / down
        result[i] = np.copysign(_floor(scaled + 0.5) * down / up, values[i]) if scaled < 2.0**52 else values[i]
    return result


@kernel
def both(left: Floats, right: Floats) -> Floats:
    result = np.empty(len(left))
    for i in range(len(left)):
        a, b = left[i], right[i]
        result[i] = 0.0 if (a == 0) | (b == 0) else 1.0 if (a == a) & (b == b) else np.nan
    return result


@kernel
def either(left: Floats, right: Floats) -> Floats:
    result = np.empty(len(left))
    for i in range(len(left)):
        a, b = left[i], right[i]
        result[i] = 1.0 if (abs(a) > 0) | (abs(b) > 0) else 0.0 if (a == a) & (b == b) else np.nan
    return result


@kernel
def negate(values: Floats) -> Floats:
    result = np.empty(len(values))
    for i in range(len(values)):
        result[i] = 1.0 if values[i] == 0 else 0.0 if values[i] == values[i] else np.nan
    return result


@kernel
def only_where(values: Floats, condition: Floats) -> Floats:
    result = np.empty(len(values))
    for i in range(len(values)):
        value = values[i]
        result[i] = value if abs(condition[i]) > 0 else np.nan
    return result


@kernel
def great_circle(lat1: Floats, lon1: Floats, lat2: Floats, lon2: Floats) -> Floats:
    result = np.zeros(len(lat1))
    for i in range(len(lat1)):
        if lat1[i] != lat2[i] or lon1[i] != lon2[i]:
            north, east = np.radians(lat2[i] - lat1[i]), np.radians(lon2[i] - lon1[i])
            across = np.cos(np.radians(lat1[i])) * np.cos(np.radians(lat2[i]))
            haversine = np.sin(north / 2) ** 2 + across * np.sin(east / 2) ** 2
            result[i] = 2 * 6371 * np.arcsin(np.sqrt(1.0 if haversine > 1 else abs(haversine)))
    return result


@kernel
def peaks(values: Floats, starts: Longs, sign: float) -> Floats:
    """Each group's largest value, or its smallest for a sign of -1; null where all are null."""
    result = np.empty(len(starts) - 1)
    for group in range(len(result)):
        even = odd = -np.inf
        i, end = starts[group], starts[group + 1]
        while i < end:  # Two chains of maxima, as each must wait for its last step.
            first, second = sign * values[at(i)], sign * values[at(min(i + 1, end - 1))]
            even = first if first > even else even
            odd = second if second > odd else odd
            i += 2
        best = max(even, odd)
        result[group] = sign * best if best > -np.inf else np.nan
    return result


@kernel
def rows_beyond(accepted: int, values: Floats, threshold: float, rows: Ints, starts: Longs, peaks: Floats) -> Ints:
    """The rows whose value compares so with the threshold. A group is read only if its peak does."""
    found, count = np.empty(len(rows) + 1, np.int32), 0
    for group in range(len(peaks)):
        if _holds(accepted, peaks[group], threshold):
            for i in range(starts[group], starts[group + 1]):
                found[at(count)] = rows[at(i)]
                count += _holds(accepted, values[at(i)], threshold)
    return found[:count].copy()
