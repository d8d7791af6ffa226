"""Kernels on single rows, which treat floats as the decimals that they stand for.

Arrays are (rows,). NaN is null, and a condition is 1, 0 or null. Any number but 0 counts as true, so `abs(x) > 0`
asks whether x is true, and `x == x` whether it is not null. The loops use `&` and `|`, which do not branch, so that
the compiler can vectorise them.
"""

import numpy as np

from ...compiled import Floats, Ints, Longs, at, helper, kernel

TOLERANCE = 1e-12
"""The relative difference within which two numbers are equal, so that 0.1 + 0.2 is not above 0.3."""
ROUNDING = 1e-15
"""A few units in a float's last place, relative to its size."""
_LARGEST_FRACTIONAL = 1e12
"""Above this, `ROUNDING` would reach a number's third decimal, which may be meant."""
_SMALLEST_LONG_ID = 1e11
"""Above this, `TOLERANCE` comes close to the gap between two whole numbers."""
_EARTH_RADIUS_KM = 6371

_BELOW, _EQUAL, _ABOVE = 1, 2, 4
COMPARISONS = {
    "<": _BELOW,
    "==": _EQUAL,
    "<=": _BELOW | _EQUAL,
    ">": _ABOVE,
    "!=": _BELOW | _ABOVE,
    ">=": _ABOVE | _EQUAL,
}
"""Each comparison as the outcomes that it accepts, a bit for each. Kernels take this number as `comparison`."""


@helper
def _near(a: float, b: float) -> bool:
    """Whether two numbers are equal within `TOLERANCE`."""
    return (a == b) | (abs(a - b) <= TOLERANCE * min(abs(a), abs(b)))


@helper
def _holds(comparison: int, a: float, b: float) -> bool:
    """Whether `a <comparison> b` is true. It is not where either is null."""
    near = _near(a, b)
    outcome = _EQUAL * near + (not near) * (_ABOVE * (a > b) + _BELOW * (a < b))  # A sum has no branch.
    return (comparison & outcome) != 0


@kernel
def compare(comparison: int, left: Floats, right: Floats) -> Floats:
    """The condition `left <comparison> right`, for a value of `COMPARISONS`. `right` can be one value for all rows."""
    if_below = 1.0 if comparison & _BELOW else 0.0
    if_equal = 1.0 if comparison & _EQUAL else 0.0
    if_above = 1.0 if comparison & _ABOVE else 0.0
    result = np.empty(len(left))
    for i in range(len(left)):
        a = left[i]
        b = right[i] if len(right) > 1 else right[0]
        if_apart = if_above if a > b else if_below
        outcome = if_equal if _near(a, b) else if_apart
        result[i] = outcome if (a == a) & (b == b) else np.nan
    return result


@kernel
def near_any(values: Floats, members: Floats, ids: bool) -> Floats:
    """The condition that a value equals one of the sorted `members`. As `ids`, whole numbers must do so exactly."""
    result = np.empty(len(values))
    for i in range(len(values)):
        value = values[i]
        low, high = 0, len(members)
        while low < high:  # Bisects for the first member that is not below the value.
            middle = (low + high) // 2
            if members[middle] < value:
                low = middle + 1
            else:
                high = middle
        if ids and abs(value) > _SMALLEST_LONG_ID and value == np.floor(value):
            is_member = low < len(members) and value == members[low]
        else:
            near_lower = low > 0 and _near(value, members[low - 1])
            is_member = near_lower or (low < len(members) and _near(value, members[low]))
        result[i] = 1.0 * is_member if value == value else np.nan
    return result


@kernel
def add(left: Floats, right: Floats, sign: float) -> Floats:
    """`left + sign * right`. What is left of terms that cancel is rounding, and becomes zero."""
    result = np.empty(len(left))
    for i in range(len(left)):
        total = left[i] + sign * right[i]
        result[i] = 0.0 if abs(total) < ROUNDING * abs(left[i]) else total
    return result


@kernel
def divide(left: Floats, right: Floats) -> Floats:
    """`left / right`, null where `right` is 0. `right` can be one value for all rows."""
    result = np.empty(len(left))
    for i in range(len(left)):
        divisor = right[i] if len(right) > 1 else right[0]
        result[i] = left[i] / divisor if divisor != 0 else np.nan
    return result


@kernel
def remainder(left: Floats, right: Floats) -> Floats:
    """`left % right`, with the divisor's sign as in Python, and null where it is 0. 0.3 % 0.1 is 0."""
    result = np.empty(len(left))
    for i in range(len(left)):
        dividend, divisor = left[i], right[i]
        quotient = dividend / divisor
        if abs(quotient) < _LARGEST_FRACTIONAL:
            is_whole = abs(quotient - np.rint(quotient)) <= ROUNDING * abs(quotient)
            result[i] = 0.0 if is_whole else dividend - np.floor(quotient) * divisor
        else:
            result[i] = dividend % divisor if divisor != 0 else np.nan
    return result


@helper
def _floor(value: float) -> float:
    """The floor of the number as it is on paper: 1.15 * 100 is 115, though a little less in binary."""
    nearest = np.rint(value)
    is_whole = abs(value - nearest) <= ROUNDING * min(abs(value), _LARGEST_FRACTIONAL)
    return nearest if is_whole else np.floor(value)


@kernel
def floor(values: Floats) -> Floats:
    """Each value rounded down, as it is on paper."""
    result = np.empty(len(values))
    for i in range(len(values)):
        result[i] = _floor(values[i])
    return result


@kernel
def rounded(values: Floats, digits: int) -> Floats:
    """Each value to so many decimals, or to tens for -1. Halves go away from zero, as in SQL and on invoices."""
    # 100 is exact as a float and 0.01 is not, so each direction has a whole factor of its own.
    up, down = 10.0 ** max(digits, 0), 10.0 ** max(-digits, 0)
    result = np.empty(len(values))
    for i in range(len(values)):
        scaled = abs(values[i]) * up / down
        has_fraction = scaled < 2.0**52
        result[i] = np.copysign(_floor(scaled + 0.5) * down / up, values[i]) if has_fraction else values[i]
    return result


@kernel
def both(left: Floats, right: Floats) -> Floats:
    """SQL's AND: false if either side is, and otherwise null if either is."""
    result = np.empty(len(left))
    for i in range(len(left)):
        a, b = left[i], right[i]
        unless_false = 1.0 if (a == a) & (b == b) else np.nan
        result[i] = 0.0 if (a == 0) | (b == 0) else unless_false
    return result


@kernel
def either(left: Floats, right: Floats) -> Floats:
    """SQL's OR: true if either side is, and otherwise null if either is."""
    result = np.empty(len(left))
    for i in range(len(left)):
        a, b = left[i], right[i]
        unless_true = 0.0 if (a == a) & (b == b) else np.nan
        result[i] = 1.0 if (abs(a) > 0) | (abs(b) > 0) else unless_true
    return result


@kernel
def negate(condition: Floats) -> Floats:
    """SQL's NOT: null stays null."""
    result = np.empty(len(condition))
    for i in range(len(condition)):
        unless_false = 0.0 if condition[i] == condition[i] else np.nan
        result[i] = 1.0 if condition[i] == 0 else unless_false
    return result


@kernel
def only_where(values: Floats, condition: Floats) -> Floats:
    """The values, null where the condition is not true."""
    result = np.empty(len(values))
    for i in range(len(values)):
        value = values[i]  # Read whatever the condition, so that the loop has no branch.
        result[i] = value if abs(condition[i]) > 0 else np.nan
    return result


@kernel
def great_circle(lat1: Floats, lon1: Floats, lat2: Floats, lon2: Floats) -> Floats:
    """Kilometres between two places that are given in degrees, by the haversine formula."""
    result = np.zeros(len(lat1))
    for i in range(len(lat1)):
        if lat1[i] != lat2[i] or lon1[i] != lon2[i]:
            north, east = np.radians(lat2[i] - lat1[i]), np.radians(lon2[i] - lon1[i])
            cosines = np.cos(np.radians(lat1[i])) * np.cos(np.radians(lat2[i]))
            haversine = np.sin(north / 2) ** 2 + cosines * np.sin(east / 2) ** 2
            haversine = 1.0 if haversine > 1 else abs(haversine)  # Rounding can leave [0, 1].
            result[i] = 2 * _EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine))
    return result


@kernel
def peaks(values: Floats, starts: Longs, sign: float) -> Floats:
    """Each group's largest value, or its smallest for a sign of -1; null where all are null.

    Args:
        values: (rows,), group by group.
        starts: (groups + 1,), where each group starts, and where the last one ends.
    """
    result = np.empty(len(starts) - 1)
    for group in range(len(result)):
        even = odd = -np.inf
        i, end = starts[group], starts[group + 1]
        while i < end:  # Two chains of maxima run side by side, as each must wait for its last step.
            first, second = sign * values[at(i)], sign * values[at(min(i + 1, end - 1))]
            even = first if first > even else even
            odd = second if second > odd else odd
            i += 2
        best = max(even, odd)
        result[group] = sign * best if best > -np.inf else np.nan
    return result


@kernel
def rows_beyond(comparison: int, values: Floats, threshold: float, rows: Ints, starts: Longs, peaks: Floats) -> Ints:
    """Those of `rows` at which `value <comparison> threshold` is true.

    Args:
        comparison: A value of `COMPARISONS`.
        values: (rows,), group by group.
        starts: (groups + 1,), where each group starts, and where the last one ends.
        peaks: (groups,), each group's most extreme value. A group is read only if that is beyond the threshold.
    """
    alerting, count = np.empty(len(rows) + 1, np.int32), 0
    for group in range(len(peaks)):
        if _holds(comparison, peaks[group], threshold):
            for i in range(starts[group], starts[group + 1]):
                # Every row is written, and the next overwrites it unless it alerts. That needs no branch.
                alerting[at(count)] = rows[at(i)]
                count += _holds(comparison, values[at(i)], threshold)
    return alerting[:count].copy()
