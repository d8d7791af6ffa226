"""Time columns of any spelling as whole microseconds since 1970, UTC."""

import re
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Longs
from ..config.sources import ReadOptions
from ..errors import InputError
from .columns import matches, per_row
from .values import MISSING, is_text, plain, to_categories, to_numbers, trimmed
from .zones import ZONED, from_local, with_offsets

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
YEAR = 365 * DAY
NO_TIME = np.iinfo(np.int64).min
MICROSECONDS = {"s": SECOND, "ms": 1000, "us": 1, "ns": 0.001, "d": DAY}
LATEST = 2**61
"""Times and windows stay below this, so that their sums and differences fit in 64 bits."""

ISO = r"^\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
DATE_LIKE = ISO + (
    r"|^(\d\d?[-/. ](\d\d?|\pL{3,9})|\pL{3,9} \d\d?,?)[-/. ]\d{4}\b|^\d\d?(/\d\d?/|-\pL{3}-)\d\d\b"
).replace(r"\pL", r"[A-Za-z\x{c0}-\x{ffff}]")  # The exact class of letters takes 20 ms to compile, at every use.
_PACKED_DAYS = ("%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d", "%d%m%y", "%m%d%y")
_CLOCKS = ["", " %H:%M:%S", " %H:%M", " %H:%M:%S.%n", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%z", " %H:%M:%S %z"]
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
    values, form = plain(values), options.date_format
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("us"))
    if pa.types.is_timestamp(values.type) or pa.types.is_duration(values.type):
        times = _scale(values.cast(pa.int64()), values.type.unit, where)
        return Times(times, False) if pa.types.is_duration(values.type) else _placed(times, bool(values.type.tz), zone)
    if form and not is_text(values.type):
        spelt = to_categories(values)
        values = pa.chunked_array([spelt.text.take(spelt.to_arrow().indices)])
    if is_text(values.type):
        found = trimmed(values)
        text = pc.if_else(matches(found.levels, MISSING), None, found.levels)
        present = text.drop_null()
        if form or not matches(present, r"^[+-]?(\d+([.,]\d+)?([eE][+-]?\d+)?|[iI]nf)$").all():
            if not form or "%Z" in form:
                text, form = with_offsets(text, zone, where, anywhere=bool(form)), form and form.replace("%Z", "%z")
            zoned = matches(text, ZONED) | bool(form and re.search("%z|%[Sfgn] ?(UTC|GMT)$", form))
            times = per_row(_read_dates(text, where, form, strict), found.codes, NO_TIME)
            return _placed(times, per_row(zoned, found.codes, False), zone)
        if matches(present, r"^-?\d{1,18}$|^[1-8]\d{18}$").all():
            values = text.cast(pa.int64()).take(found.to_arrow().indices)
        else:
            values = pa.array(to_numbers(values, where, options.decimal, strict=True)[0])
    if options.time_unit is None:
        _refuse_dates_as_numbers(values, where)
    return Times(_scale(values, options.time_unit or "s", where), False)


def _placed(times: Longs, zoned: Flags | bool, zone: str) -> Times:
    present = times != NO_TIME
    local = present & ~zoned if isinstance(zoned, np.ndarray) else present[: 0 if zoned else None]
    counts = int(np.count_nonzero(present) - np.count_nonzero(local)), int(np.count_nonzero(local))
    if zone == "UTC" or not counts[1]:
        return Times(times, True, *counts)
    times, found = times.copy(), from_local(times[local], zone)
    times[local] = found.values
    return Times(times, True, *counts, len(found.repeated), len(found.skipped))


def _scale(values: pa.ChunkedArray, unit: str, where: str) -> Longs:
    factor = MICROSECONDS[unit]
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, None)
    numbers = np.asarray(pc.fill_null(values, 0) if values.null_count else values)
    ends = numbers.min(initial=0).item(), numbers.max(initial=0).item()
    if any(abs(end) * factor >= LATEST for end in ends):
        raise InputError(f"{where}: {max(ends, key=abs):g} is too large for a time in {unit!r}. Set `time_unit`.")
    if numbers.dtype.kind == "f":
        # A day's fraction, as spreadsheets write it, is exact only to about a millisecond.
        step = 1000 if unit == "d" else 1
        scaled = np.rint(numbers * (factor / step)).astype(np.int64) * step
    else:
        whole = numbers.astype(np.int64, copy=False)
        scaled = whole if factor == 1 else whole // 1000 if unit == "ns" else whole * int(factor)
    return np.where(np.asarray(values.is_null()), NO_TIME, scaled) if values.null_count else scaled


def _refuse_dates_as_numbers(values: pa.ChunkedArray, where: str) -> None:
    lowest, highest = pc.min_max(values).as_py().values()
    if lowest is not None and 36526 <= lowest <= highest < 51136:  # The years 2000 to 2039.
        raise InputError(
            f"{where}: {lowest:g} could be a spreadsheet's number for a date, or a count of seconds. "
            "Format the column as dates and save it again, or set `time_unit`."
        )
    if lowest is None or not 10**4 <= lowest <= highest < 10**14:
        return
    for form in (day + clock for day in _PACKED_DAYS for clock in ("", "%H%M", "%H%M%S")):
        if 10 ** (_width(form) - 2) <= lowest <= highest < 10 ** _width(form) and _are_packed(values, form):
            raise InputError(
                f"{where}: {lowest:.0f} could be a date or a count of seconds. "
                f'Set `date_format` for this file, such as "{form}", or set `time_unit`.'
            )


def _width(form: str) -> int:
    """Of a format that is all digits."""
    return len(form) + 2 * form.count("%Y")


def _are_packed(values: pa.ChunkedArray, form: str) -> bool:
    """Whether the digits of every number spell a time in this format."""
    limits = {"Y": (1950, 2099), "y": (0, 99), "m": (1, 12), "d": (1, 31), "H": (0, 24), "M": (0, 59), "S": (0, 60)}
    for some in (values[:1000], values):
        numbers = rest = np.asarray(some.drop_null())
        for field in form[::-2]:
            rest, own = np.divmod(rest, 10_000 if field == "Y" else 100)
            if np.any((own < limits[field][0]) | (own >= limits[field][1] + 1)):
                return False
    # A few counts of seconds can fit by chance, unless the year comes first and in full.
    return form.startswith("%Y") or len(np.unique(numbers)) >= (2 if "%Y" in form else 20)


def _select(expression: str, text: pa.Array, *parameters: object) -> Longs:
    connection = database().register("cells", pa.table({"text": text}))
    query = f"SELECT coalesce(epoch_us(({expression})::TIMESTAMPTZ), {NO_TIME}) AS time FROM cells"
    return np.asarray(connection.execute(query, parameters).fetchnumpy()["time"], np.int64)


def _by_format(text: pa.Array, formats: list[str]) -> Longs:
    times = _select("try_strptime(text, ?)", text, formats)
    if not any(form.endswith("%z") for form in formats):
        return times
    # Given a format with a zone, DuckDB rolls 30 February over into March. Without one it refuses that day.
    local = pc.replace_substring_regex(text, r" ?(Z|[+-]\d\d:?\d*)$", "")
    valid = _by_format(local, [re.sub(" ?%z$", "", form) for form in formats]) != NO_TIME
    return np.where(valid, times, NO_TIME)


def _read_dates(text: pa.Array, where: str, date_format: str | None, strict: bool) -> Longs:
    present = np.asarray(text.is_valid())
    if date_format:
        if re.fullmatch("(%[YymdHMS])+", date_format):  # As a number, 01022024 has lost its zero.
            short = pc.equal(pc.utf8_length(text), _width(date_format) - 1)
            text = pc.if_else(short, pc.utf8_lpad(text, _width(date_format), "0"), text)
        try:
            readings = {"": _by_format(text, [date_format])}
        except duckdb.Error:
            raise InputError(f"{where}: `date_format` {date_format!r} is not a strptime format") from None
        if not date_format.startswith("%Y-") and (left := present & (readings[""] == NO_TIME)).any():
            # A workbook's date cells beside its text.
            readings[""] = np.where(left, _by_format(text, ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f"]), readings[""])
    else:
        readings = _readings(text, present)
    unread = {order: present & (reading == NO_TIME) for order, reading in readings.items()}
    whole = {order: readings[order] for order in readings if not unread[order].any()}
    if not whole:
        failed = min(unread.values(), key=np.sum)
        if not strict:
            return _read_dates(pc.if_else(failed, None, text), where, date_format, True)
        raise InputError(
            f"{where}: cannot read {text[int(np.argmax(failed))].as_py()!r} as a time "
            f"({failed.sum():,} such value(s)). Correct it, or set `date_format` for this file."
        )
    (order, reading), *others = whole.items()
    for other_order, other in others:
        # Nearly every dd/mm/yy column also reads as yy/mm/dd; that is a real doubt only if it spans less time.
        doubtful = other_order != "year first" or np.ptp(other[present]) < np.ptp(reading[present])
        if doubtful and (other != reading).any():
            raise InputError(
                f"{where}: {text[int(np.argmax(other != reading))].as_py()!r} could be {order} or {other_order}, and "
                'no other value settles it. Set `date_format` for this file, such as "%d/%m/%Y %H:%M".'
            )
    return reading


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
        readings[order] = np.where(known == NO_TIME, _by_format(spaced, formats), known)
    return readings
