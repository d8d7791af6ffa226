"""One time from several columns: a date and a clock, or a year, a month, a day and so on.

A *field* is the part of a time that one column holds. `Written` is times in microseconds, with NO_TIME for null, before
they are placed in a zone. `where` is always what error messages call the table or the column.
"""

import calendar
import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Floats, Longs
from ..config.sources import ReadOptions
from ..errors import InputError
from .columns import matches, per_row
from .times import CLOCK, DATE_LIKE, Written, as_written
from .units import DAY, HOUR, MINUTE, NO_TIME, SECOND, are_packed, refuse_dates_as_numbers, unit_advice, width_of
from .values import MISSING, is_text, plain, to_categories, to_numbers, words_of

Field = Literal["date", "year", "month", "day", "clock", "hour", "minute", "second"]
Parts = Mapping[str, pa.ChunkedArray]

FIELD_NAMES: dict[Field, set[str]] = {
    "year": {"year", "yr", "yyyy", "yy"},
    "month": {"month", "mon", "mth"},
    "hour": {"hour", "hours", "hr", "hh"},
    "minute": {"minute", "minutes", "min"},
    "second": {"second", "seconds", "sec", "secs", "ss"},
    "clock": {"time", "clock"},
    "date": {"date"},
    "day": {"day", "days", "dd", "dom"},
}
"""Words in a column's name. The first field that has one wins, so `hour_of_day` is an hour and `date_year` a year."""
MONTHS = [name.lower() for name in calendar.month_abbr[1:]]
LENGTHS: dict[Field, int] = {"hour": HOUR, "minute": MINUTE, "second": SECOND}
"""In microseconds."""
PACKED_DAY = "%Y%m%d"
_CLOCK_FORMAT = re.compile(r"%-?[HI](.*%-?[MSfgnpzZ])?")
_ANY_DAY, _ANY_DAYS_START = "2020-01-01 ", 18262 * DAY
"""A clock is read as a time on this day."""


def joined_time(parts: Parts, where: str, options: ReadOptions, zone: str) -> Written:
    """The time of each row, null where any part is.

    Args:
        parts: The columns by name, in the config's order.
        where: What messages call the table.
        options: Its `date_format` may cover the date, the clock or both. Its `time_unit` is that of a numeric date.
        zone: For the abbreviations of zones.
    """
    names = fields_of(parts, where)
    columns = {field: plain(parts[name]) for field, name in names.items()}
    places = {field: f"{where}, column {name!r}" for field, name in names.items()}
    day_format, clock_format = split_format(options.date_format)
    if "date" in columns:
        days = _dates(columns["date"], places["date"], options.model_copy(update={"date_format": day_format}))
    else:
        days = Written(_calendar_days(columns, places, names["year"]), dated=True)
    if "clock" in columns:
        clock = _clock(parts[names["clock"]], places["clock"], clock_format, zone)
    else:
        clock = Written(_counted_clock(columns, places, len(days.values)), dated=False)
    is_null = (days.values == NO_TIME) | (clock.values == NO_TIME)
    return Written(np.where(is_null, NO_TIME, days.values + clock.values), days.dated, clock.zoned)


def split_format(date_format: str | None) -> tuple[str | None, str | None]:
    """What a format says of the day, and of the time of day."""
    clock = _CLOCK_FORMAT.search(date_format or "")
    if not date_format or not clock:
        return date_format, None
    return date_format.replace(clock[0], "").strip(" ,TZ") or None, clock[0]


def field_of(name: str, values: pa.ChunkedArray) -> Field | None:
    """Which part of a time a column holds: by its values where they show it, else by its name, else None."""
    by_name = next((field for field, words in FIELD_NAMES.items() if words & set(words_of(name))), None)
    first_rows = values[:2000].drop_null()  # Enough to tell by.
    if pa.types.is_time(first_rows.type) or pa.types.is_duration(first_rows.type):
        return "clock"
    if pa.types.is_temporal(first_rows.type):
        is_clock = pa.types.is_timestamp(first_rows.type) and by_name == "clock" and "date" not in words_of(name)
        return "clock" if is_clock else "date"
    text = to_categories(first_rows).compact().text
    if len(text) and matches(text, CLOCK).mean() > 0.5:
        return "clock"
    with_short_year = r"^\d\d?[-.]\d\d?[-.]\d\d$"  # Such as 1.3.24.
    if len(text) and matches(text, f"{DATE_LIKE}|{with_short_year}").mean() > 0.5:
        return "date"
    return by_name


def fields_of(parts: Parts, where: str) -> dict[Field, str]:
    """Which column holds each field. Where neither its name nor its values tell, its place in the list does."""
    known = [field_of(name, values) for name, values in parts.items()]
    if "day" in known and {"year", "month", "date", None}.isdisjoint(known):
        known[known.index("day")] = "date"  # A count of days.

    # Columns that are still unknown take the fields that are left, in the usual order. `LENGTHS` runs from the hour.
    by_place: list[Field]
    if len(parts) == 2 or "date" in known:
        by_place = ["date", "clock"] if len(parts) == 2 else ["date", *LENGTHS]
    else:
        by_place = ["year", "month", "day", *LENGTHS]
    unused = iter([field for field in by_place if field not in known])
    fields = [field or next(unused, None) for field in known]

    # Together they must make one day, and at most one time of day.
    of_day = {"date", "year", "month", "day"}.intersection(fields)
    of_clock = {"clock", *LENGTHS}.intersection(fields)
    is_one_day = of_day in ({"date"}, {"year", "month", "day"})
    is_one_clock = of_clock == {"clock"} or "clock" not in of_clock
    if None in fields or len(set(fields)) < len(fields) or not is_one_day or not is_one_clock:
        taken_for = ", ".join(f"{name!r} as {field or 'nothing'}" for name, field in zip(parts, fields, strict=True))
        raise InputError(
            f"{where}: the columns of the time read {taken_for}, which is not one time. "
            "List a date, or a year, a month and a day; and then a clock, or an hour, a minute and a second."
        )
    return {field: name for field, name in zip(fields, parts, strict=True) if field}


def _dates(values: pa.ChunkedArray, where: str, options: ReadOptions) -> Written:
    """Each row's midnight, from the date column of a time of several. Numbers with no `time_unit` count days."""
    if pa.types.is_timestamp(values.type) and values.type.tz:
        values = pc.local_timestamp(values)
    if not options.date_format and is_packed_day(values):
        options = ReadOptions(date_format=PACKED_DAY)
    elif not (options.date_format or options.time_unit) and holds_numbers(values):
        numbers, _ = to_numbers(values, where, None, strict=True)
        values = pa.chunked_array([pa.array(numbers, from_pandas=True)])  # NaN becomes null.
        refuse_dates_as_numbers(values, where)
        lowest, highest = pc.min_max(values).as_py().values()
        if highest is not None and highest >= 100_000:  # As days, that is over 270 years.
            raise InputError(f"{where}: the numbers are too large to count days. {unit_advice(lowest, highest)}")
        options = ReadOptions(time_unit="d")
    days = as_written(values, where, options)
    if days.dated and np.any(days.values[days.values != NO_TIME] % DAY):
        raise InputError(f"{where} has times of day of its own. Name it alone as the time.")
    return days


def is_packed_day(values: pa.ChunkedArray) -> bool:
    """Whether a column's first rows are all days such as 20240301. Beside a clock, that is no count of seconds."""
    days = to_categories(values[:2000]).compact().text
    return bool(len(days) and matches(days, r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d$").all())


def holds_numbers(values: pa.ChunkedArray) -> bool:
    """Whether a column from `plain` has a numeric type, or starts with text that is all numbers."""
    if not is_text(values.type):
        return not pa.types.is_temporal(values.type)
    return bool(matches(to_categories(values[:2000]).text, rf"^-?\d*[.,]?\d+$|{MISSING}").all())


def _within(values: pa.ChunkedArray, where: str, what: str, lowest: float, below: float) -> Floats:
    """A column's numbers, with NaN for null, which must be at least `lowest` and less than `below`.

    The InputError for any other names the column as `where`, and the part of a time that it should hold as `what`.
    """
    numbers = to_numbers(values, where, None, strict=True)[0]
    is_outside = (numbers < lowest) | (numbers >= below)
    if what in ("year", "month", "day"):
        is_outside |= numbers % 1 > 0
    if is_outside.any():
        raise InputError(
            f"{where}: the value in data row {np.argmax(is_outside) + 1} is no {what}. "
            "List the time's columns from the largest part to the smallest, as in [Year, Month, Day, Time]."
        )
    return numbers


def _calendar_days(columns: dict[Field, pa.ChunkedArray], places: dict[Field, str], year_name: str) -> Longs:
    """Each row's midnight in microseconds since 1970, or NO_TIME, from a year, a month and a day.

    Args:
        columns: The column of each field. A month may be a number or a name.
        places: What messages call each of those.
        year_name: The name of the year's column.
    """
    month_column = columns["month"]
    if not holds_numbers(month_column):
        names = to_categories(month_column)
        numbers = {name: str(number) for number, name in enumerate(MONTHS, 1)}
        levels = pa.array([numbers.get(name[:3].lower(), name) for name in names.text.to_pylist()], pa.string())
        month_column = pa.chunked_array([levels.take(names.to_arrow().indices)])
    # Two digits are a year only under that name. Under another they may well be the day.
    is_named = FIELD_NAMES["year"] & set(words_of(year_name))
    year = _within(columns["year"], places["year"], "year", 0 if is_named else 100, 10_000)
    year = year + np.select([year < 69, year < 100], [2000, 1900], 0)  # As strptime reads two digits.
    month = _within(month_column, places["month"], "month", 1, 13)
    day = _within(columns["day"], places["day"], "day", 1, 32)

    # NumPy counts months from 1970, and adds days to the first of each.
    is_null = np.isnan(year + month + day)
    months = np.where(is_null, 0, (year - 1970) * 12 + month - 1).astype(np.int64).view("datetime64[M]")
    dates = months.astype("datetime64[D]") + np.where(is_null, 0, day - 1).astype("timedelta64[D]")
    is_past_the_end = dates.astype("datetime64[M]") != months
    if is_past_the_end.any():
        raise InputError(f"{places['day']}: the month of data row {np.argmax(is_past_the_end) + 1} has no such day")
    return np.where(is_null, NO_TIME, dates.view(np.int64) * DAY)


def _counted_clock(columns: dict[Field, pa.ChunkedArray], places: dict[Field, str], rows: int) -> Longs:
    """Microseconds since midnight for each of `rows`, from those of hour, minute and second that are in `columns`.

    The largest of them counts from midnight. `places` has what messages call each column.
    """
    total, larger = np.zeros(rows), DAY + SECOND  # 24:00 is the end of a day.
    for field, length in LENGTHS.items():
        if field in columns:
            total += _within(columns[field], places[field], field, 0, larger / length) * length
            larger = length
    return _rounded(total)


def _rounded(microseconds: Floats, step: int = 1) -> Longs:
    """Microseconds as integers, to the nearest multiple of `step`, with NO_TIME for NaN."""
    is_null = np.isnan(microseconds)
    return np.where(is_null, NO_TIME, np.rint(np.where(is_null, 0, microseconds) / step).astype(np.int64) * step)


def packed_clock_format(values: pa.ChunkedArray, where: str) -> str | None:
    """For a clock that is a number: a format such as that of 143207, or None for a spreadsheet's fraction of a day."""
    numbers, _ = to_numbers(values, where, None, strict=True)
    numbers = numbers[~np.isnan(numbers)]
    if np.all((numbers >= 0) & (numbers < 1)):
        return None
    form = "%H%M" if numbers.max() <= 2400 else "%H%M%S"
    could_be_one_field = numbers.max() <= 59  # Such as hours or minutes alone.
    if not could_be_one_field and not np.any(numbers % 1) and are_packed(pa.chunked_array([numbers]), form):
        return form
    raise InputError(
        f"{where}: these numbers could spell a time of day in several ways. "
        'Add the clock\'s part to `date_format`: "%H", "%H%M", "%H%M%S" or "%H.%M". '
        "If they count minutes or seconds from midnight, `rename` the column to minute or second."
    )


def _clock(values: pa.ChunkedArray, where: str, form: str | None, zone: str) -> Written:
    """A column of times of day as microseconds since midnight. For a clock with a zone, that is midnight in UTC.

    Args:
        values: The column as the source gave it.
        where: What messages call it.
        form: The clock's part of `date_format`, if it has one.
        zone: Says what an abbreviation such as BST means.
    """
    values = plain(values)
    if pa.types.is_duration(values.type):
        return as_written(values, where, ReadOptions())
    if pa.types.is_timestamp(values.type):  # On a day that means nothing, such as a spreadsheet's first.
        stamps = as_written(values, where, ReadOptions())
        local = as_written(pc.local_timestamp(values), where, ReadOptions()).values
        return stamps._replace(values=np.where(local == NO_TIME, NO_TIME, stamps.values - local // DAY * DAY))
    if not form and holds_numbers(values):
        form = packed_clock_format(values, where)
        if not form:
            fractions_of_day, _ = to_numbers(values, where, None, strict=True)
            return Written(_rounded(fractions_of_day * DAY, 1000), dated=False)  # To the millisecond.

    # Each distinct clock is put behind one fixed date, and read as a whole time.
    clocks = to_categories(values).compact()
    text = pc.if_else(matches(clocks.text, MISSING), None, clocks.text).cast(pa.string())
    if form and re.fullmatch("(%[HMS])+", form):  # As a number, 000507 has lost its zeros.
        text = pc.utf8_lpad(text, width_of(form), "0")
    on_a_day = pa.chunked_array([pc.binary_join_element_wise(_ANY_DAY, text, "")])
    read = as_written(on_a_day, where, ReadOptions(date_format=form and f"%Y-%m-%d {form}"), zone, strict=False)
    # A zone's name would get the offset of that one day.
    is_unread = np.asarray(text.is_valid()) & ((read.values == NO_TIME) | matches(text, "/"))
    if is_unread.any():
        raise InputError(
            f"{where}: cannot read {text[int(np.argmax(is_unread))].as_py()!r} as a time of day. "
            'Correct it, or add the clock\'s part to `date_format`, such as "%H.%M.%S".'
        )
    since_midnight = np.where(read.values == NO_TIME, NO_TIME, read.values - _ANY_DAYS_START)
    zoned = np.broadcast_to(read.zoned, len(text))
    times = per_row(since_midnight, clocks.codes, NO_TIME)
    return Written(times, dated=False, zoned=per_row(zoned, clocks.codes, False))
