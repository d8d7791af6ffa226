"""One column in the form that the real table has it. Where that form cannot hold a value, a wider one is used.

A `Form` is a dict with the real column's Arrow type and, as needed, its spellings, date pattern or unit.
"""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Floats, Longs
from .columns import Categories, Column, Numbers
from .duck import new_connection
from .events import Form
from .layout import type_of
from .nested import from_text, is_read_as_text
from .numerals import spelt
from .offsets import offset_text, offsets_in
from .time_parts import LENGTHS
from .units import DAY, MINUTE, NO_TIME, SECOND, in_unit
from .values import is_text, plain, to_categories, to_numbers
from .zones import to_local


def written(column: Column, form: Form) -> pa.Array:
    """A column of numbers or categories in the type and the spellings that `form` says the real table has."""
    kind = type_of(form)
    if pa.types.is_dictionary(kind):
        return _as_dictionary(column.categories.compact(), column, form)
    return _written(column, form, kind)


def _as_dictionary(distinct: Categories, column: Column, form: Form) -> pa.Array:
    """The column with only the values that it holds in its dictionary, and those in the real order, if there is one."""
    kind, order = type_of(form), pa.array(form.get("order", []), pa.large_string())
    rank = np.asarray(pc.index_in(distinct.text, order).fill_null(len(order)))
    distinct = distinct.only(np.argsort(rank, kind="stable"))
    levels = Categories(np.arange(len(distinct.levels), dtype=np.int32), distinct.levels)
    values = _written(Numbers(levels.values) if isinstance(column, Numbers) else levels, form, kind.value_type)
    return pa.DictionaryArray.from_arrays(distinct.to_arrow().indices, values, ordered=kind.ordered)


def _written(column: Column, form: Form, kind: pa.DataType) -> pa.Array:
    """A column in the real table's type, and in its spelling of words and numbers."""
    spellings = form.get("spellings")
    if spellings:
        column = column.categories
        words = [spellings.get(text, text) for text in column.text.to_pylist()]
        return _cast(pa.array(words, pa.string()), kind).take(column.to_arrow().indices)
    if isinstance(column, Categories):
        return _written_categories(column.compact(), kind)
    if "number" in form and is_text(kind):
        return _cast(spelt(column, form["number"]), kind)
    return _written_numbers(column, kind)


def _written_categories(column: Categories, kind: pa.DataType) -> pa.Array:
    """The column in the type `kind` if that gives every value back, and else as text."""
    levels = column.text.cast(pa.string())
    if is_read_as_text(kind) or pa.types.is_time(kind):
        with suppress(pa.ArrowException, ValueError, TypeError):
            levels = _times_of_day(levels, kind) if pa.types.is_time(kind) else from_text(levels.to_pylist(), kind)
        return levels.take(column.to_arrow().indices)
    with suppress(pa.ArrowException):
        typed = _cast(levels, kind)
        read_back = to_categories(pa.chunked_array([typed]))
        if is_text(kind) or read_back.text.take(read_back.to_arrow().indices).equals(column.text):
            levels = typed
    return levels.take(column.to_arrow().indices)


def _times_of_day(text: pa.Array, kind: pa.DataType) -> pa.Array:
    """Text such as 08:05:00 in a type for times of day."""
    return pc.utf8_replace_slice(text, 0, 0, "1970-01-01 ").cast(pa.timestamp("ns")).cast(pa.time64("ns")).cast(kind)


def _written_numbers(column: Numbers, kind: pa.DataType) -> pa.Array:
    """The column in the type `kind` if that gives every number back, and else as float64."""
    numbers = column.to_arrow()
    with suppress(pa.ArrowException):
        if pa.types.is_duration(kind):
            typed = pc.round(pc.multiply(numbers, SECOND)).cast(pa.int64()).cast(pa.duration("us")).cast(kind)
        else:
            typed = _cast(numbers, kind)
        read_back, _ = to_numbers(pa.chunked_array([typed]), "", ".", strict=False)
        if np.array_equal(read_back, column.values, equal_nan=True):
            return typed
    return numbers


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """The values in this type, or in the nearest one from which Arrow can take rows."""
    if pa.types.is_dictionary(kind):
        return _cast(values, kind.value_type).dictionary_encode().cast(pa.dictionary(pa.int32(), kind.value_type))
    return values.cast(pa.large_string() if pa.types.is_string_view(kind) else kind)  # Arrow cannot take from a view.


def written_time(
    times: Longs, form: Form, zone: str | None, fields: Collection[str | None] = (), offsets: Floats | None = None
) -> pa.Array:
    """Times, or one field of them. What the form has no room for is cut off, so the caller must read them back.

    Args:
        times: Microseconds since 1970 in UTC, with NO_TIME for a null.
        form: How the real table has this column.
        zone: That of the clock to write; None for UTC, where the times have a zone of their own or are counts.
        fields: All the fields of a time of several columns.
        offsets: The rows' own, in minutes, for a form that has offsets of no one zone.
    """
    kind, field, is_null = type_of(form), form.get("field"), times == NO_TIME
    times = np.where(is_null, 0, times)
    if pa.types.is_timestamp(kind) and kind.tz and not field:
        return pa.array(times, pa.timestamp("us", kind.tz), mask=is_null).cast(kind)
    if "offset" in form:
        return _with_offsets(times, is_null, form, offsets)
    clock = to_local(times, zone) if zone else times
    if field == "date":
        clock = clock // DAY * DAY
    stamps = pa.array(clock, pa.timestamp("us"), mask=is_null)
    pattern, unit = form.get("pattern"), form.get("unit")
    if pattern:
        return _cast(formatted(stamps, re.sub("%Z", "UTC", pattern.replace("%z", "+0000"))), kind)
    if unit:
        numbers = pa.array(_counts(clock, field, unit, fields), mask=is_null)
        with suppress(pa.ArrowInvalid):
            typed = _cast(numbers, kind)
            if not pa.types.is_floating(kind) or plain(typed).equals(numbers.cast(pa.float64(), safe=False)):
                return typed
        return numbers
    if pa.types.is_duration(kind):
        return pa.array(clock % DAY if field else clock, pa.duration("us"), mask=is_null).cast(kind)
    return stamps.cast(kind)


def formatted(stamps: pa.Array, pattern: str) -> pa.Array:
    """Timestamps as text, by a strftime pattern."""
    connection = new_connection().register("cells", pa.table({"time": stamps}))
    cells = connection.sql("SELECT strftime(time, ?) AS text FROM cells", params=[pattern]).to_arrow_table()
    return cells["text"].combine_chunks()


def _with_offsets(times: Longs, is_null: np.ndarray, form: Form, offsets: Floats | None) -> pa.Array:
    """Times as text that ends in an offset: that of the form's zone, or else the row's own, or else UTC's."""
    if "zone" in form or offsets is None:
        offsets = offsets_in(form.get("zone", 0), times)
    offsets = np.nan_to_num(offsets)
    stamps = pa.array(times + offsets.astype(np.int64) * MINUTE, pa.timestamp("us"), mask=is_null)
    clock = formatted(stamps, form["pattern"]).cast(pa.string())
    return _cast(pc.binary_join_element_wise(clock, offset_text(offsets, form["offset"]), ""), type_of(form))


def _counts(clock: Longs, field: str | None, unit: str, fields: Collection[str | None]) -> np.ndarray:
    """The numbers in a numeric column of times.

    Args:
        clock: The times on the clock that is to be written, in microseconds since 1970.
        field: The part of the time that the column holds; None for all of it.
        unit: That of a whole time or a date.
        fields: The parts that all of the time's columns hold.
    """
    if field in ("year", "month", "day"):
        return np.asarray(getattr(pc, field)(pa.array(clock, pa.timestamp("us"))))
    if field == "clock":  # A spreadsheet's fraction of a day.
        return clock % DAY / DAY
    if field not in LENGTHS:
        return in_unit(clock, unit)
    # An hour, a minute or a second counts from the next larger field there is. The smallest keeps the fraction.
    length = LENGTHS[field]
    lengths = [LENGTHS[other] for other in LENGTHS if other in fields]
    next_larger = min((other for other in lengths if other > length), default=DAY)
    elapsed = clock % next_larger
    keeps_fraction = length == min(lengths) and np.any(elapsed % length)
    return elapsed / length if keeps_fraction else elapsed // length
