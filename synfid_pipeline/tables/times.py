"""Time columns of any spelling as whole microseconds since 1970, UTC."""

import re
from contextlib import suppress
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Longs
from ..config.sources import ReadOptions
from ..errors import InputError
from .columns import matches, per_row
from .duck import new_connection
from .units import DAY, HOUR, LATEST, MICROSECONDS, NO_TIME, SECOND, YEAR, refuse_dates_as_numbers, scaled, width_of
from .values import MISSING, is_text, plain, to_categories, to_numbers, trimmed
from .zones import ZONED, from_local, with_offsets

__all__ = ["DAY", "HOUR", "LATEST", "MICROSECONDS", "NO_TIME", "SECOND", "YEAR", "Times", "to_times"]

CLOCK = r"(?i)^\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?([a-z]{1,5}|[+-]\d[\d:]*)?$"
"""A time of day with no date."""
ISO = r"^\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
"""Text that starts with a year, a month and a day."""
DATE_LIKE = ISO + (
    r"|^(\d\d?[-/. ](\d\d?|\pL{3,9})|\pL{3,9} \d\d?,?)[-/. ]\d{4}\b|^\d\d?(/\d\d?/|-\pL{3}-)\d\d\b"
).replace(r"\pL", r"[A-Za-z\x{c0}-\x{ffff}]")  # The exact class of letters takes 20 ms to compile, at every use.
"""Text that starts with a date, in any usual order."""
EXACT_COUNT = r"^-?\d{1,18}$|^[1-8]\d{18}$"
"""Whole numbers that fit 64 bits. As floats, nanoseconds would be rounded."""
_ANY_NUMBER = r"^[+-]?(\d+([.,]\d+)?([eE][+-]?\d+)?|[iI]nf)$"
_NO_DATE = rf"{MISSING}|^[+-]?infinity$"
"""PostgreSQL writes `infinity` for a date that never comes."""
_FIRST_DAYS = (-25569, -25568, -25567)
"""30 December 1899 to 1 January 1900, where spreadsheets and strptime put a time that has no date."""
_SEVERAL_COLUMNS = "If the date is in another column, name both, as in `time: [Date, Time]` or --time Date --time Time."
_CLOCKS = ["", " %H:%M:%S", " %H:%M", " %H:%M:%S.%n", " %I:%M:%S %p", " %I:%M %p"]
_CLOCKS += [f"{clock}{gap}%z" for clock in (" %H:%M:%S", " %H:%M") for gap in ("", " ")]
_NAMED = [
    f"{weekday}{date} {year}"
    for weekday in ("", "%a ", "%A ")
    for date in ("%d %b", "%d %B", "%b %d", "%B %d")
    for year in ("%y", "%Y")
]
"""Formats of dates with the month's name."""
_ORDERS = {
    "day first": ["%d %m %y", "%d %m %Y", "%Y %m %d", *_NAMED],
    "month first": ["%m %d %y", "%m %d %Y", "%Y %m %d", *_NAMED],
    "year first": ["%y %m %d"],
}
"""The formats of dates in each order of their parts, once all separators have become spaces."""


class Written(NamedTuple):
    """Times before those without a zone are placed in one."""

    values: Longs
    """Microseconds since 1970, on the clock that they were written in. NO_TIME is null."""
    dated: bool
    """False where the column held counts of a unit."""
    zoned: Flags | bool = False
    """Which were written with a zone, and so are in UTC already."""


class Times(NamedTuple):
    """Times in UTC, and counts of how they were written."""

    values: Longs
    """Microseconds since 1970. NO_TIME is null."""
    dated: bool
    """False where the column held numbers."""
    zoned: int = 0
    """How many were written with a zone."""
    local: int = 0
    """How many were written without."""
    repeated: int = 0
    """How many of those occur twice, as the clocks go back."""
    skipped: int = 0
    """How many do not exist, as the clocks go forward."""


def to_times(
    values: pa.ChunkedArray, where: str, options: ReadOptions, zone: str = "UTC", *, strict: bool = True
) -> Times:
    """A column of timestamps, dates, numbers or text as times in UTC.

    Args:
        values: The column as a source gave it.
        where: What messages call the column.
        options: For the `date_format`, the `time_unit` and the `decimal` mark.
        zone: That of dates which are written without one.
        strict: Raise an InputError for text that is no time, rather than make it null.
    """
    return placed(as_written(values, where, options, zone, strict=strict), zone)


def as_written(
    values: pa.ChunkedArray, where: str, options: ReadOptions, zone: str = "UTC", *, strict: bool = True
) -> Written:
    """A column's times as they are written, before local ones are moved to UTC. The arguments are as in `to_times`.

    Here `zone` only says what an abbreviation such as BST means.
    """
    values, date_format = plain(values), options.date_format
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("us"))
    if pa.types.is_duration(values.type):
        return Written(scaled(values.cast(pa.int64()), values.type.unit, where), dated=False)
    if pa.types.is_timestamp(values.type):
        return Written(scaled(values.cast(pa.int64()), values.type.unit, where), dated=True, zoned=bool(values.type.tz))
    if date_format and not is_text(values.type):  # Digits such as 20240301.
        digits = to_categories(values)
        values = pa.chunked_array([digits.text.take(digits.to_arrow().indices)])
    if is_text(values.type):
        cells = trimmed(values)  # Each distinct text is read once.
        text = pc.if_else(matches(cells.levels, _NO_DATE), None, cells.levels)
        present = text.drop_null()
        if date_format or not matches(present, _ANY_NUMBER).all():
            return _dates_as_written(text, cells.codes, where, date_format, zone, strict=strict)
        if matches(present, EXACT_COUNT).all():
            values = text.cast(pa.int64()).take(cells.to_arrow().indices)
        else:
            numbers, _ = to_numbers(values, where, options.decimal, strict=True)
            values = pa.array(numbers)

    # What is left are numbers of some unit.
    if options.time_unit is None:
        refuse_dates_as_numbers(values, where)
    return Written(scaled(values, options.time_unit or "s", where), dated=options.time_unit == "excel")


def refuse_clock_alone(written: Written, where: str) -> None:
    """Raise an InputError if the time column holds only times of day, which would all fall on one day."""
    if not written.dated or not len(written.values) or written.values.max() // DAY not in _FIRST_DAYS:
        return
    raise InputError(f"{where} holds times of day with no date. {_SEVERAL_COLUMNS}")


def _dates_as_written(
    text: pa.Array, codes: np.ndarray, where: str, date_format: str | None, zone: str, *, strict: bool
) -> Written:
    """`as_written` for dates in text. `text` has the distinct cells, and `codes` each row's position among them."""
    # A zone's name or abbreviation is first replaced by its offset.
    if not date_format:
        text = with_offsets(text, zone, where)
    elif "%Z" in date_format:
        text = with_offsets(text, zone, where, anywhere=True)
        date_format = date_format.replace("%Z", "%z")
    format_has_zone = bool(date_format and re.search("%z|%[Sfgn] ?(UTC|GMT)$", date_format))
    is_zoned = matches(text, ZONED) | format_has_zone
    times = _read_dates(text, where, date_format, strict=strict)
    return Written(per_row(times, codes, NO_TIME), dated=True, zoned=per_row(is_zoned, codes, False))


def placed(written: Written, zone: str) -> Times:
    """The times in UTC, with those that were written without a zone taken to be in `zone`."""
    times = written.values
    if not written.dated:
        return Times(times, dated=False)
    is_present = times != NO_TIME
    is_local = is_present & np.logical_not(written.zoned)
    local = int(np.count_nonzero(is_local))
    zoned = int(np.count_nonzero(is_present)) - local
    if zone == "UTC" or not local:
        return Times(times, dated=True, zoned=zoned, local=local)
    localized = from_local(times[is_local], zone)
    times = times.copy()
    times[is_local] = localized.values
    return Times(
        times, dated=True, zoned=zoned, local=local, repeated=len(localized.repeated), skipped=len(localized.skipped)
    )


def further_times(values: pa.ChunkedArray, where: str, options: ReadOptions, zone: str, *, strict: bool) -> Written:
    """As `as_written`, for a column of times other than the time column, whose `date_format` it need not share."""
    if options.date_format and is_text(values.type):
        # The order of day and month does hold for the whole file.
        day_format = options.date_format.partition(" %H")[0].partition(" %I")[0]
        for form in (options.date_format, day_format):
            with suppress(InputError):
                return as_written(values, where, ReadOptions(date_format=form), zone)
    return as_written(values, where, ReadOptions(time_unit=options.time_unit or "s"), zone, strict=strict)


def _select(expression: str, text: pa.Array, *parameters: object) -> Longs:
    """Microseconds, or NO_TIME, from a DuckDB expression of a column `text`. `parameters` fill its `?` marks."""
    connection = new_connection().register("cells", pa.table({"text": text}))
    query = f"SELECT coalesce(epoch_us(({expression})::TIMESTAMPTZ), {NO_TIME}) AS time FROM cells"
    return np.asarray(connection.execute(query, parameters).fetchnumpy()["time"], np.int64)


def by_format(text: pa.Array, formats: list[str]) -> Longs:
    """Each text as microseconds since 1970, by the first strptime format that fits it; NO_TIME if none does."""
    times = _select("try_strptime(text, ?)", text, formats)
    if not any(form.endswith("%z") for form in formats):
        return times
    # Given a format with a zone, DuckDB rolls 30 February over into March. Without one it refuses that day.
    local = pc.replace_substring_regex(text, r" ?(Z|[+-]\d\d:?\d*)$", "")
    valid = by_format(local, [re.sub(" ?%z$", "", form) for form in formats]) != NO_TIME
    return np.where(valid, times, NO_TIME)


def _read_dates(text: pa.Array, where: str, date_format: str | None, *, strict: bool) -> Longs:
    """Each text as microseconds since 1970, or NO_TIME. `where` and `strict` are as in `to_times`.

    Without a `date_format`, one order of day, month and year must read them all, and no other order differently.
    """
    is_present = np.asarray(text.is_valid())
    if date_format:
        _refuse_format_without_day(date_format, where)
        text = _with_leading_zero(text, date_format)
        readings = {"": _by_stated_format(text, date_format, where)}
    else:
        readings = _readings(text, is_present)

    # A reading is the times under one order, such as "day first". It is complete if it reads every text.
    unread = {order: is_present & (reading == NO_TIME) for order, reading in readings.items()}
    complete = {order: reading for order, reading in readings.items() if not unread[order].any()}
    if complete:
        return _only_reading(complete, text, where)
    is_unread = min(unread.values(), key=np.sum)  # Under the order that reads most.
    if not strict:
        return _read_dates(pc.if_else(is_unread, None, text), where, date_format, strict=True)
    if matches(text, CLOCK)[is_present].all():
        raise InputError(f"{where} holds times of day with no date. {_SEVERAL_COLUMNS}")
    raise InputError(
        f"{where}: cannot read {text[int(np.argmax(is_unread))].as_py()!r} as a time "
        f"({is_unread.sum():,} such value(s)). Correct it, or set `date_format` for this file."
    )


def _with_leading_zero(text: pa.Array, date_format: str) -> pa.Array:
    """Under a format of digits alone, put back the zero that 01022024 has lost as a number."""
    if not re.fullmatch("(%[YymdHMS])+", date_format):
        return text
    width = width_of(date_format)
    return pc.if_else(pc.equal(pc.utf8_length(text), width - 1), pc.utf8_lpad(text, width, "0"), text)


def _by_stated_format(text: pa.Array, date_format: str, where: str) -> Longs:
    """As `by_format`, for the user's format. A workbook's date cells, which come as ISO text, may lie among them."""
    try:
        times = by_format(text, [date_format])
    except duckdb.Error:
        raise InputError(f"{where}: `date_format` {date_format!r} is not a strptime format") from None
    is_unread = np.asarray(text.is_valid()) & (times == NO_TIME)
    if date_format.startswith("%Y-") or not is_unread.any():
        return times
    return np.where(is_unread, by_format(text, ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f"]), times)


def _only_reading(readings: dict[str, Longs], text: pa.Array, where: str) -> Longs:
    """The first of the readings of `text`, each under an order of day, month and year. They must agree."""
    is_present = np.asarray(text.is_valid())
    (order, reading), *others = readings.items()
    for other_order, other in others:
        # Nearly every dd/mm/yy column also reads as yy/mm/dd; that is a real doubt only if it spans less time.
        is_plausible = other_order != "year first" or np.ptp(other[is_present]) < np.ptp(reading[is_present])
        if is_plausible and (other != reading).any():
            cell = text[int(np.argmax(other != reading))].as_py()
            raise InputError(
                f"{where}: {cell!r} could be {order} or {other_order}, and no other value settles it. Set "
                f'`date_format` for this file to "{_format_for(cell, order)}" or "{_format_for(cell, other_order)}".'
            )
    return reading


def _refuse_format_without_day(form: str, where: str) -> None:
    """Raise an InputError if a format names no day, for which strptime would fill in 1 January 1900."""
    directives = set(re.findall(r"%-?(.)", form))
    has_day = ("d" in directives and directives & set("mbBh")) or "j" in directives
    has_weekday = directives & set("UWV") and directives & set("aAwu")
    if not directives & set("cx") and not (directives & set("YyG") and (has_day or has_weekday)):
        raise InputError(
            f"{where}: `date_format` {form!r} names no day, for which it needs a year, a month and a day of the "
            f"month. {_SEVERAL_COLUMNS}"
        )


def _format_for(cell: str, order: str) -> str:
    """The `date_format` that reads cells like this one in this order of day, month and year."""
    clock = re.search(r"\d\d?:\d\d.*", cell)
    fields = iter({"day first": "dmy", "month first": "mdy", "year first": "ymd"}[order])

    def directive(match: re.Match[str]) -> str:
        """For a number or a month's name. Each takes the order's next field, but for a year of four digits."""
        part = match.group()
        if not part.isdigit():
            next(fields, "")
            return "%b" if len(part) == 3 else "%B"
        return "%Y" if len(part) == 4 else f"%{next(fields, 'y')}"

    date = re.sub(r"\d+|[A-Za-z]{3,}", directive, cell[: clock.start()] if clock else cell)
    if not clock:
        return date
    before_offset = re.search(r" ?(?=[+-]\d[\d:]*$)", clock.group())  # A space or nothing, if the clock ends in one.
    zone = f"{before_offset.group()}%z" if before_offset else ""
    return date + clock_format(clock.group()) + zone


def clock_format(cell: str) -> str:
    """The format of a time of day such as `9:30 PM`, without its zone."""
    half_of_day = re.search("(?i)( ?)[ap]m", cell)
    form = "%I:%M" if half_of_day else "%H:%M"
    if re.match(r"\d+:\d+:\d", cell):
        form += ":%S"
    fraction = re.search(r"\.(\d+)", cell)
    if fraction:
        form += ".%g" if len(fraction[1]) == 3 else ".%f"  # DuckDB's milliseconds and microseconds.
    return f"{form}{half_of_day[1]}%p" if half_of_day else form


def _readings(text: pa.Array, present: np.ndarray) -> dict[str, Longs]:
    """The times of `text` under each of `_ORDERS`, or under "" alone if all are ISO 8601. `present` is not null."""
    # The cast takes a zone only after seconds, and with no space before it.
    iso = pc.replace_substring_regex(text, r"([ T]\d\d?:\d\d)( ?(Z|[+-]\d\d:?\d*))$", r"\1:00\2")
    iso = pc.replace_substring_regex(iso, r" ([+-]\d\d:?\d*)$", r"\1")
    is_iso = matches(text, ISO) & ~matches(text, r"(?i)[ap]m$")
    known = _select("try_cast(text AS TIMESTAMPTZ)", pc.if_else(is_iso, iso, None))
    if not (present & (known == NO_TIME)).any():
        return {"": known}

    # The formats have single spaces between their fields, so "1/3/2024, 8:05" becomes "1 3 2024 8:05".
    spaced = pc.replace_substring_regex(text, r"^(\w+)[-/.](\w+)[-/.](\d+)T?", r"\1 \2 \3 ")
    spaced = pc.utf8_trim_whitespace(pc.replace_substring_regex(spaced, r"[,\s\x{a0}\x{202f}]+", " "))
    readings = {}
    for order, dates in _ORDERS.items():
        formats = [date + clock for date in dates for clock in _CLOCKS]
        readings[order] = np.where(known == NO_TIME, by_format(spaced, formats), known)
    return readings
