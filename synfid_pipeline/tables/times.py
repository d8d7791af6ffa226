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
from .units import DAY, HOUR, LATEST, MICROSECONDS, NO_TIME, SECOND, YEAR, refuse_dates_as_numbers, scaled, width_of
from .values import MISSING, is_text, plain, to_categories, to_numbers, trimmed
from .zones import ZONED, from_local, with_offsets

__all__ = ["DAY", "HOUR", "LATEST", "MICROSECONDS", "NO_TIME", "SECOND", "YEAR", "Times", "to_times"]

CLOCK = r"(?i)^\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?([a-z]{1,5}|[+-]\d[\d:]*)?$"
"""A time of day with no date."""
ISO = r"^\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
DATE_LIKE = ISO + (
    r"|^(\d\d?[-/. ](\d\d?|\pL{3,9})|\pL{3,9} \d\d?,?)[-/. ]\d{4}\b|^\d\d?(/\d\d?/|-\pL{3}-)\d\d\b"
).replace(r"\pL", r"[A-Za-z\x{c0}-\x{ffff}]")  # The exact class of letters takes 20 ms to compile, at every use.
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
_ORDERS = {
    "day first": ["%d %m %y", "%d %m %Y", "%Y %m %d", *_NAMED],
    "month first": ["%m %d %y", "%m %d %Y", "%Y %m %d", *_NAMED],
    "year first": ["%y %m %d"],
}


class Written(NamedTuple):
    """Times before those without a zone are placed in one."""

    values: Longs
    """NO_TIME is null."""
    dated: bool
    """False where the column held counts of a unit."""
    zoned: Flags | bool = False
    """Which were written with a zone, and so are in UTC already."""


class Times(NamedTuple):
    values: Longs
    """NO_TIME is null."""
    dated: bool
    """False where the column held numbers."""
    zoned: int = 0
    """How many were written with a zone."""
    local: int = 0
    """How many were written without."""
    repeated: int = 0
    """How many of those occur twice, as the clocks go back."""
    skipped: int = 0


def database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def to_times(
    values: pa.ChunkedArray, where: str, options: ReadOptions, zone: str = "UTC", *, strict: bool = True
) -> Times:
    """Dates with no zone are in `zone`. Text that is no time is refused if `strict`, and otherwise null."""
    return placed(as_written(values, where, options, zone, strict=strict), zone)


def as_written(
    values: pa.ChunkedArray, where: str, options: ReadOptions, zone: str = "UTC", *, strict: bool = True
) -> Written:
    """The arguments are those of `to_times`. Here `zone` only says what an abbreviation such as BST means."""
    values, form = plain(values), options.date_format
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("us"))
    if pa.types.is_duration(values.type):
        return Written(scaled(values.cast(pa.int64()), values.type.unit, where), dated=False)
    if pa.types.is_timestamp(values.type):
        return Written(scaled(values.cast(pa.int64()), values.type.unit, where), True, bool(values.type.tz))
    if form and not is_text(values.type):
        spelt = to_categories(values)
        values = pa.chunked_array([spelt.text.take(spelt.to_arrow().indices)])
    if is_text(values.type):
        cells = trimmed(values)
        text = pc.if_else(matches(cells.levels, _NO_DATE), None, cells.levels)
        present = text.drop_null()
        if form or not matches(present, r"^[+-]?(\d+([.,]\d+)?([eE][+-]?\d+)?|[iI]nf)$").all():
            if not form or "%Z" in form:
                text, form = with_offsets(text, zone, where, anywhere=bool(form)), form and form.replace("%Z", "%z")
            zoned = matches(text, ZONED) | bool(form and re.search("%z|%[Sfgn] ?(UTC|GMT)$", form))
            times = per_row(_read_dates(text, where, form, strict), cells.codes, NO_TIME)
            return Written(times, True, per_row(zoned, cells.codes, False))
        if matches(present, r"^-?\d{1,18}$|^[1-8]\d{18}$").all():
            values = text.cast(pa.int64()).take(cells.to_arrow().indices)
        else:
            values = pa.array(to_numbers(values, where, options.decimal, strict=True)[0])
    if options.time_unit is None:
        refuse_dates_as_numbers(values, where)
    return Written(scaled(values, options.time_unit or "s", where), dated=options.time_unit == "excel")


def refuse_clock_alone(written: Written, where: str) -> None:
    """For the time column, all of whose rows would otherwise fall on one day."""
    if not written.dated or not len(written.values) or written.values.max() // DAY not in _FIRST_DAYS:
        return
    raise InputError(f"{where} holds times of day with no date. {_SEVERAL_COLUMNS}")


def placed(written: Written, zone: str) -> Times:
    times, zoned = written.values, written.zoned
    if not written.dated:
        return Times(times, dated=False)
    present = times != NO_TIME
    local = present & ~zoned if isinstance(zoned, np.ndarray) else present[: 0 if zoned else None]
    counts = int(np.count_nonzero(present) - np.count_nonzero(local)), int(np.count_nonzero(local))
    if zone == "UTC" or not counts[1]:
        return Times(times, True, *counts)
    times, localized = times.copy(), from_local(times[local], zone)
    times[local] = localized.values
    return Times(times, True, *counts, len(localized.repeated), len(localized.skipped))


def further_times(values: pa.ChunkedArray, where: str, options: ReadOptions, zone: str, *, strict: bool) -> Written:
    """A column of times other than the time column, whose `date_format` it need not share."""
    if options.date_format and is_text(values.type):
        # The order of day and month does hold for the whole file.
        day_format = options.date_format.partition(" %H")[0].partition(" %I")[0]
        for form in (options.date_format, day_format):
            with suppress(InputError):
                return as_written(values, where, ReadOptions(date_format=form), zone)
    return as_written(values, where, ReadOptions(time_unit=options.time_unit or "s"), zone, strict=strict)


def _select(expression: str, text: pa.Array, *parameters: object) -> Longs:
    connection = database().register("cells", pa.table({"text": text}))
    query = f"SELECT coalesce(epoch_us(({expression})::TIMESTAMPTZ), {NO_TIME}) AS time FROM cells"
    return np.asarray(connection.execute(query, parameters).fetchnumpy()["time"], np.int64)


def by_format(text: pa.Array, formats: list[str]) -> Longs:
    times = _select("try_strptime(text, ?)", text, formats)
    if not any(form.endswith("%z") for form in formats):
        return times
    # Given a format with a zone, DuckDB rolls 30 February over into March. Without one it refuses that day.
    local = pc.replace_substring_regex(text, r" ?(Z|[+-]\d\d:?\d*)$", "")
    valid = by_format(local, [re.sub(" ?%z$", "", form) for form in formats]) != NO_TIME
    return np.where(valid, times, NO_TIME)


def _read_dates(text: pa.Array, where: str, date_format: str | None, strict: bool) -> Longs:
    present = np.asarray(text.is_valid())
    if date_format:
        _refuse_format_without_day(date_format, where)
        if re.fullmatch("(%[YymdHMS])+", date_format):  # As a number, 01022024 has lost its zero.
            short = pc.equal(pc.utf8_length(text), width_of(date_format) - 1)
            text = pc.if_else(short, pc.utf8_lpad(text, width_of(date_format), "0"), text)
        try:
            readings = {"": by_format(text, [date_format])}
        except duckdb.Error:
            raise InputError(f"{where}: `date_format` {date_format!r} is not a strptime format") from None
        if not date_format.startswith("%Y-") and (left := present & (readings[""] == NO_TIME)).any():
            # A workbook's date cells beside its text.
            readings[""] = np.where(left, by_format(text, ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f"]), readings[""])
    else:
        readings = _readings(text, present)
    unread = {order: present & (reading == NO_TIME) for order, reading in readings.items()}
    whole = {order: readings[order] for order in readings if not unread[order].any()}
    if not whole:
        failed = min(unread.values(), key=np.sum)
        if not strict:
            return _read_dates(pc.if_else(failed, None, text), where, date_format, True)
        if matches(text, CLOCK)[present].all():
            raise InputError(f"{where} holds times of day with no date. {_SEVERAL_COLUMNS}")
        raise InputError(
            f"{where}: cannot read {text[int(np.argmax(failed))].as_py()!r} as a time "
            f"({failed.sum():,} such value(s)). Correct it, or set `date_format` for this file."
        )
    (order, reading), *others = whole.items()
    for other_order, other in others:
        # Nearly every dd/mm/yy column also reads as yy/mm/dd; that is a real doubt only if it spans less time.
        doubtful = other_order != "year first" or np.ptp(other[present]) < np.ptp(reading[present])
        if doubtful and (other != reading).any():
            cell = text[int(np.argmax(other != reading))].as_py()
            raise InputError(
                f"{where}: {cell!r} could be {order} or {other_order}, and no other value settles it. Set "
                f'`date_format` for this file to "{_format_for(cell, order)}" or "{_format_for(cell, other_order)}".'
            )
    return reading


def _refuse_format_without_day(form: str, where: str) -> None:
    """strptime fills in 1 January 1900, so rows of different days would meet."""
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

    def directive(part: re.Match[str]) -> str:
        if not part[0].isdigit():
            next(fields, "")
            return "%b" if len(part[0]) == 3 else "%B"
        return "%Y" if len(part[0]) == 4 else f"%{next(fields, 'y')}"

    date = re.sub(r"\d+|[A-Za-z]{3,}", directive, cell[: clock.start()] if clock else cell)
    if not clock:
        return date
    offset = re.search(r" ?(?=[+-]\d[\d:]*$)", clock[0])
    return date + clock_format(clock[0]) + (f"{offset[0]}%z" if offset else "")


def clock_format(cell: str) -> str:
    """The format of a time of day such as `9:30 PM`, without its zone."""
    half_of_day = re.search("(?i)( ?)[ap]m", cell)
    form = "%I:%M" if half_of_day else "%H:%M"
    if re.match(r"\d+:\d+:\d", cell):
        form += ":%S"
    if fraction := re.search(r"\.(\d+)", cell):
        form += ".%g" if len(fraction[1]) == 3 else ".%f"
    return f"{form}{half_of_day[1]}%p" if half_of_day else form


def _readings(text: pa.Array, present: np.ndarray) -> dict[str, Longs]:
    """The column under each order of day, month and year. ISO 8601 values have only one."""
    # The cast takes a zone only after seconds, and with no space before it.
    iso = pc.replace_substring_regex(text, r"([ T]\d\d?:\d\d)( ?(Z|[+-]\d\d:?\d*))$", r"\1:00\2")
    iso = pc.replace_substring_regex(iso, r" ([+-]\d\d:?\d*)$", r"\1")
    is_iso = matches(text, ISO) & ~matches(text, r"(?i)[ap]m$")
    known = _select("try_cast(text AS TIMESTAMPTZ)", pc.if_else(is_iso, iso, None))
    if not (present & (known == NO_TIME)).any():
        return {"": known}
    spaced = pc.replace_substring_regex(text, r"^(\w+)[-/.](\w+)[-/.](\d+)T?", r"\1 \2 \3 ")
    spaced = pc.utf8_trim_whitespace(pc.replace_substring_regex(spaced, r"[,\s\x{a0}\x{202f}]+", " "))
    readings = {}
    for order, dates in _ORDERS.items():
        formats = [date + clock for date in dates for clock in _CLOCKS]
        readings[order] = np.where(known == NO_TIME, by_format(spaced, formats), known)
    return readings
