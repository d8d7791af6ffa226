"""Times that are written as numbers: their units, and the numbers that are dates in disguise."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Longs
from ..errors import InputError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YEAR = 365 * DAY
NO_TIME = np.iinfo(np.int64).min
LATEST = 2**61
"""Times and windows stay below this, so that their sums and differences fit in 64 bits."""
MICROSECONDS = {"s": SECOND, "ms": 1000, "us": 1, "ns": 0.001, "m": MINUTE, "h": HOUR, "d": DAY}
"""The units that count from 1970. `excel` is not one: it counts days from 1899, on the local clock."""
EXCEL_EPOCH = 25569
"""A spreadsheet's number for 1 January 1970."""
UNITS = (*MICROSECONDS, "excel")

_RECENT = 20 * YEAR, 70 * YEAR
"""About 1990 to 2040. No number falls into this span in two units."""
_PACKED_DAYS = ("%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d", "%d%m%y", "%m%d%y")
_LIMITS = {"Y": (1950, 2099), "y": (0, 99), "m": (1, 12), "d": (1, 31), "H": (0, 24), "M": (0, 59), "S": (0, 60)}
"""The lowest and highest value of each strftime field, in digits that may spell a time."""


def in_microseconds(number: float, unit: str) -> float:
    """One number of this unit as microseconds since 1970."""
    return (number - EXCEL_EPOCH) * DAY if unit == "excel" else number * MICROSECONDS[unit]


def recent_unit(lowest: float, highest: float) -> str | None:
    """The unit in which these numbers are dates of our own time."""
    for unit in UNITS:
        if _RECENT[0] <= in_microseconds(lowest, unit) and in_microseconds(highest, unit) <= _RECENT[1]:
            return unit
    return None


def unit_advice(lowest: float, highest: float) -> str:
    """A sentence on which `time_unit` to set, for a column of numbers with this range."""
    unit = recent_unit(lowest, highest)
    if unit:
        return f"If they are recent dates, set `time_unit: {unit}`."
    return f"Set `time_unit` to one of {', '.join(UNITS)}."


def scaled(values: pa.ChunkedArray, unit: str, where: str) -> Longs:
    """Numbers of this unit as microseconds, with NO_TIME for a null. `where` is what messages call the column."""
    factor = DAY if unit == "excel" else MICROSECONDS[unit]
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, None)
    numbers = np.asarray(pc.fill_null(values, 0) if values.null_count else values)
    largest_size = max(-numbers.min(initial=0).item(), numbers.max(initial=0).item())  # Python's cannot overflow.
    if largest_size * factor >= LATEST:
        lowest, highest = pc.min_max(values).as_py().values()
        raise InputError(f"{where}: the numbers are too large for times in {unit!r}. {unit_advice(lowest, highest)}")
    if numbers.dtype.kind == "f":
        # A fraction of a day or an hour, as it is printed, is exact only to about a millisecond.
        step = 1000 if factor > SECOND else 1
        times = np.rint(numbers * (factor / step)).astype(np.int64) * step
    else:
        times = numbers.astype(np.int64, copy=False)
        if unit == "ns":
            times = times // 1000
        elif unit != "us":
            times = times * int(factor)
    if unit == "excel":
        times = times - EXCEL_EPOCH * DAY
    return np.where(np.asarray(values.is_null()), NO_TIME, times) if values.null_count else times


def in_unit(times: Longs, unit: str) -> np.ndarray:
    """Microseconds as numbers of this unit, and as integers where all are whole. The inverse of `scaled`."""
    if unit == "excel":
        times, unit = times + EXCEL_EPOCH * DAY, "d"
    if unit == "ns":
        return times * 1000
    whole, rest = np.divmod(times, int(MICROSECONDS[unit]))
    return times / MICROSECONDS[unit] if rest.any() else whole


def refuse_dates_as_numbers(values: pa.ChunkedArray, where: str) -> None:
    """Raise an InputError if numbers with no stated unit may be dates, such as 45352 or 20240301.

    They would otherwise be read as seconds. `where` is what the message calls the column.
    """
    lowest, highest = pc.min_max(values).as_py().values()
    if lowest is None:
        return
    if recent_unit(lowest, highest) == "excel":
        raise InputError(
            f"{where}: each value could be a spreadsheet's number for a date, or a count of seconds. "
            "Set `time_unit: excel` for the first, or `time_unit: s` for the second."
        )
    fitting = [f'"{form}"' for form in packed_formats(values)]
    if fitting:
        raise InputError(
            f"{where}: each value could be a date or a count of seconds. Set `date_format` for this file to "
            f"{' or '.join(fitting)}, or set `time_unit: s`."
        )


def packed_formats(values: pa.ChunkedArray) -> list[str]:
    """The formats, such as %y%m%d, in which the digits of all these numbers spell a time. Not all may be null."""
    lowest, highest = pc.min_max(values).as_py().values()
    forms = [day + clock for day in _PACKED_DAYS for clock in ("", "%H", "%H%M", "%H%M%S")]
    # Seconds since 1970 have ten digits too, and those of a few hours can all spell a date and an hour.
    forms = [form for form in forms if not form.endswith("%H") or form == "%Y%m%d%H"]
    # As a number, a time may have lost one leading zero.
    of_this_width = [form for form in forms if 10 ** (width_of(form) - 2) <= lowest <= highest < 10 ** width_of(form)]
    return [form for form in of_this_width if are_packed(values, form)]


def width_of(form: str) -> int:
    """How many digits a format of digits alone writes: 8 for %Y%m%d."""
    return len(form) + 2 * form.count("%Y")


def are_packed(values: pa.ChunkedArray, form: str) -> bool:
    """Whether the digits of every number spell a time in a format such as %Y%m%d."""
    fields_from_right = form.replace("%", "")[::-1]  # Such as "dmY". Each has two digits, and the year Y four.
    for tried in (values[:1000], values):  # The first rows nearly always settle it.
        numbers = np.asarray(tried.drop_null())
        rest = numbers
        for field in fields_from_right:
            rest, digits = np.divmod(rest, 10_000 if field == "Y" else 100)
            lowest, highest = _LIMITS[field]
            if np.any((digits < lowest) | (digits >= highest + 1)):
                return False
    # A few counts of seconds can fit by chance, unless the year comes first and in full.
    fewest_distinct = 2 if "%Y" in form else 20
    return form.startswith("%Y") or len(np.unique(numbers)) >= fewest_distinct
