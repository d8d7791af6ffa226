"""Reads a source's columns so that no cell bears on how another is read.

synfid's usual readers look at whole columns to guess quotes, types, spellings and the formats of times. One person
could then change how everyone is read. Here each guess is fixed, undone, or refused.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Longs
from ...config.sources import ReadOptions
from ...errors import InputError
from ...tables.amounts import lone_credits
from ...tables.columns import HUGE, Categories, Column, Numbers, matches, number_text, per_row
from ...tables.reader import columns_behind, read_time
from ...tables.sources import Delta, DuckDbFile, Glob, InMemory, Parquet, Postgres, Source, Text
from ...tables.time_parts import fields_of, is_packed_day, split_format
from ...tables.times import EXACT_COUNT, Written, as_written, placed
from ...tables.units import NO_TIME, SECOND
from ...tables.values import MISSING, WHOLE, is_text, plain, to_numbers, trimmed
from .declared import Declared

_ISO, _CLOCK = r"^\d{4}-\d\d-\d\d($|[ T])", r"^\d\d?:\d\d"
_NUMBER = r"^-?\d+(\.\d+)?$"
_FRACTION = r"^-?\d+(\.\d+)?[eE][+-]?\d+$|^-?\d+\.\d+$"
_ABBREVIATED, _UNIVERSAL = r"\d:\d\d\S* ?([AaPp][Mm] )?[A-Za-z]{3,5}\b", r"(?i)(UTC|GMT)\b"
_GROUPED_OR_NOT = r"^-?\d{1,3}\.\d{3}$"
_TRUTHS = (("(?i)^true$", "1"), ("(?i)^false$", "0"))


def without_guesses(source: Source) -> Source:
    """With quotes as RFC 4180 has them, unless they are set. It may have no lines that were guessed away."""
    options = source.options
    if isinstance(source, Text | Glob):
        quote = '"' if options.quote is None else options.quote
        source = replace(
            source, options=options.model_copy(update={"quote": quote, "escape": options.escape or quote or '"'})
        )
    if source.content.closing or (source.content.titles and not options.header_row) or source.content.warnings:
        raise InputError(
            f"{source.shown}: with `epsilon`, nothing is guessed about which lines are rows. Remove titles and totals, "
            f"or set `header_row`. {' '.join(source.warnings())}"
        )
    return source


def _infers_types(source: Source) -> bool:
    """Whether one cell can change its column's type, as a word does among JSON's booleans."""
    if isinstance(source, InMemory):
        return isinstance(source.given, pd.DataFrame)
    return not isinstance(source, Text | Parquet | Delta | Postgres | DuckDbFile)


def read_column(source: Source, name: str, declared: Declared) -> Column:
    """The column as its declared kind: words, numbers, or times as seconds in UTC."""
    if not declared.is_number(name):
        return read_words(source, name, declared)
    values, where = plain(source.column(name)), f"{source.shown}, column {name!r}"
    if declared.kinds[name] == "time":
        _refuse_unused_format(source, values, where)
        times = placed(_further_times(values, where, source.options, declared), declared.method.timezone).values
        return Numbers(np.where(times == NO_TIME, np.nan, times / SECOND))
    if is_text(values.type) and lone_credits(trimmed(values).levels) is not None:
        raise InputError(f"{where} marks only its credits. With `epsilon`, write each amount with its own sign.")
    # One cell of text may turn everyone's 1.234 into text, whose point would then be taken to group thousands.
    may_be_respelt = source.options.decimal == "," and _infers_types(source) and is_text(values.type)
    if may_be_respelt and matches(trimmed(values).levels, _GROUPED_OR_NOT).any():
        raise InputError(f"{where} has unclear text such as 1.234. With `epsilon`, write it as 1234 or 1,234.")
    numbers, _ = to_numbers(values, where, source.options.decimal or ".", strict=True)
    return Numbers(np.where(np.abs(numbers) < HUGE, numbers, np.nan))


def read_words(source: Source, name: str, declared: Declared) -> Categories:
    """With sorted levels. A cell is spelt alike whether its column came as booleans, as numbers or as text."""
    given, infers_types = source.column(name), _infers_types(source)
    values = given if pa.types.is_decimal(given.type) else plain(given)
    if infers_types and (pa.types.is_temporal(values.type) or pa.types.is_temporal(given.type)):
        raise InputError(f"{source.shown}, column {name!r} holds times. Declare it a time, or convert it to text.")
    if infers_types and not _is_spelt_alone(given.type):
        raise InputError(
            f"{source.shown}, column {name!r} holds lists, records or bytes. With `epsilon`, convert it to text, or "
            "`ignore` it."
        )
    column = trimmed(values.cast(pa.large_string()))
    text, is_typed = column.text, declared.form(name).type in ("integer", "boolean")

    is_fractional = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    if infers_types or is_fractional:
        spelt = np.array(text.to_pylist(), object)
        is_fraction = matches(pc.replace_substring_regex(text, WHOLE, r"\1"), _FRACTION)
        spelt[is_fraction] = [number_text(float(cell)) for cell in spelt[is_fraction]]
        text = pc.replace_substring_regex(pa.array(spelt, pa.large_string()), r"(?i)^(nan|-?inf)$", "")
    respellings = [(WHOLE, r"\1"), ("^-0$", "0"), *_TRUTHS * (is_typed or infers_types), *[(MISSING, "")] * is_typed]
    for pattern, spelling in respellings:
        text = pc.replace_substring_regex(text, pattern, spelling)
    merged = trimmed(pa.chunked_array([text]))
    return merged.recoded(per_row(merged.codes, column.codes, -1)).canonical()


def _is_spelt_alone(kind: pa.DataType) -> bool:
    """Whether a cell that was inferred to have this type is spelt the same, whatever the other cells hold."""
    if pa.types.is_dictionary(kind):
        return _is_spelt_alone(kind.value_type)
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return bool(is_number or is_text(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind))


def _refuse_abbreviations(values: pa.ChunkedArray, where: str, declared: Declared) -> None:
    """An abbreviation means what it did in the years of all rows, so one old row could move everyone's times."""
    if not is_text(values.type) or declared.method.timezone == "UTC":
        return
    text = trimmed(values).levels
    if (matches(text, _ABBREVIATED) & ~matches(text, _UNIVERSAL)).any():
        raise InputError(f"{where}: with `epsilon` and a `timezone`, write a time's zone as an offset, such as +01:00.")


def _refuse_unused_format(source: Source, values: pa.ChunkedArray, where: str) -> None:
    """One cell of text would turn these times into ISO text, which the stated format would then read differently."""
    stated = source.options.date_format or ""
    reads_iso_otherwise = _could_clash_with_iso(stated) or any(zone in stated for zone in ("%z", "%Z", "UTC", "GMT"))
    if reads_iso_otherwise and _infers_types(source) and pa.types.is_temporal(values.type):
        raise InputError(
            f"{where} holds times, and no text. With `epsilon`, remove `date_format`, or write them in it."
        )


def read_times(source: Source, declared: Declared) -> Longs:
    """(rows,): microseconds in UTC, or `NO_TIME`."""
    columns = {name: plain(source.column(name)) for name in columns_behind(source, declared.roles["time"])}
    for name, values in columns.items():
        where = f"{source.shown}, column {name!r}"
        _refuse_abbreviations(values, where, declared)
        _refuse_unused_format(source, values, where)
    unit = source.options.time_unit or declared.method.time_unit
    options = source.options.model_copy(update={"time_unit": unit, "decimal": source.options.decimal or "."})
    unclear = _unclear_parts(columns, source.shown, options) if len(columns) > 1 else []
    if len(columns) == 1 and not options.date_format:
        is_counted = unit == "excel" or not declared.dated
        unclear = [
            name
            for name, values in columns.items()
            if not (is_counted and _are_counts(values, unit)) and not _all_match(values, _ISO)
        ]
    if unclear:
        raise _needs_a_format(f"{source.shown}, column {unclear[0]!r}")
    written = read_time(columns, source.shown, options, declared.method.timezone)
    if written.dated != declared.dated:
        given = "dates" if written.dated else "numbers"
        raise InputError(f"period: the times in {source.shown} are {given}, so give two {given}")
    return placed(written, declared.method.timezone).values


def _unclear_parts(columns: dict[str, pa.ChunkedArray], shown: str, options: ReadOptions) -> list[str]:
    """Those columns of a time of several whose meaning or format only their values could tell."""
    day_format, clock_format = split_format(options.date_format)
    by_name_or_place = fields_of({name: pa.chunked_array([], pa.string()) for name in columns}, shown)
    unclear = []
    for field, name in fields_of(columns, shown).items():
        values = columns[name]
        if field == "date":
            is_clear = day_format or (
                not is_packed_day(values) and (_all_match(values, _ISO) or _are_counts(values, "ns"))
            )
        elif field == "clock":
            is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
            is_clear = clock_format or (not is_number and _all_match(values, _CLOCK))
        else:
            is_clear = _all_match(values, rf"{_NUMBER}|^\pL+$")
        if not is_clear or by_name_or_place.get(field) != name:
            unclear.append(name)
    return unclear


def _further_times(values: pa.ChunkedArray, where: str, options: ReadOptions, declared: Declared) -> Written:
    """A column of times beside the rows' own. Its format must be ISO 8601 or stated, since none is guessed."""
    zone, stated = declared.method.timezone, options.date_format or ""
    _refuse_abbreviations(values, where, declared)
    if pa.types.is_temporal(values.type):
        return as_written(values, where, ReadOptions(), zone)
    # A stated format that starts with the year may not be ISO's, so the cells must not decide between the two.
    if is_text(values.type) and not _could_clash_with_iso(stated):
        if _all_match(values, _ISO):
            return as_written(values, where, ReadOptions(), zone)
        if matches(trimmed(values).levels, _ISO).any() and not stated.startswith("%Y-"):
            raise _needs_a_format(where)
    if pa.types.is_null(values.type) or (not stated and _are_counts(values, declared.time_unit)):
        return as_written(values, where, ReadOptions.model_validate({"time_unit": declared.time_unit}), zone)
    for date_format in filter(None, [stated, stated.partition(" %H")[0].partition(" %I")[0]]):
        with suppress(InputError):
            return as_written(values, where, ReadOptions(date_format=date_format), zone)
    raise _needs_a_format(where)


def _could_clash_with_iso(date_format: str) -> bool:
    """Whether it could read a text in ISO 8601 as another time."""
    return date_format.startswith("%Y-") and not date_format.startswith("%Y-%m-%d")


def _are_counts(values: pa.ChunkedArray, unit: str | None) -> bool:
    """Whether they are plain numbers. Nanoseconds must be whole: one fraction would round all the others."""
    if unit == "ns" and pa.types.is_floating(values.type):
        return False
    return _all_match(values, EXACT_COUNT if unit == "ns" else _NUMBER)


def _all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    """Whether the column has a type of its own, or each of its texts is missing or matches."""
    return not is_text(values.type) or bool(matches(trimmed(values).levels, f"{pattern}|{MISSING}").all())


def _needs_a_format(where: str) -> InputError:
    return InputError(
        f"{where}: with `epsilon`, the format of times is not guessed. Write them as in 2024-01-31, or set "
        "`date_format` for this file, or declare the column a category. List a time's parts from the largest."
    )
