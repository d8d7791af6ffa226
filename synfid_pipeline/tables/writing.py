"""One column in the form that the real table has it. Where that form cannot hold a value, a wider one is used.

A `Form` is a dict with the real column's Arrow type and, as needed, its spellings, date pattern or unit.
"""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Longs
from .columns import Categories, Column, Numbers
from .duck import new_connection
from .events import Form
from .layout import type_of
from .time_parts import LENGTHS
from .units import DAY, NO_TIME, SECOND, in_unit
from .values import is_text, plain, to_categories, to_numbers
from .zones import to_local


def written(column: Column, form: Form) -> pa.Array:
    """A column of numbers or categories in the type and the spellings that `form` says the real table has."""
    kind = type_of(form)
    spellings = form.get("spellings")
    if spellings:
        column = column.categories
        words = [spellings.get(text, text) for text in column.text.to_pylist()]
        return _cast(pa.array(words, pa.string()), kind).take(column.to_arrow().indices)
    if isinstance(column, Categories):
        return _written_categories(column.compact(), kind)
    return _written_numbers(column, kind)


def _written_categories(column: Categories, kind: pa.DataType) -> pa.Array:
    """The column in the type `kind` if that gives every value back, and else as text."""
    levels = column.text.cast(pa.string())
    with suppress(pa.ArrowException):
        typed = _cast(levels, kind)
        read_back = to_categories(pa.chunked_array([typed]))
        if is_text(kind) or read_back.text.take(read_back.to_arrow().indices).equals(column.text):
            levels = typed
    return levels.take(column.to_arrow().indices)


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


def written_time(times: Longs, form: Form, zone: str | None, fields: Collection[str | None] = ()) -> pa.Array:
    """Times, or one field of them. What the form has no room for is cut off, so the caller must read them back.

    Args:
        times: Microseconds since 1970 in UTC, with NO_TIME for a null.
        form: How the real table has this column.
        zone: That of the clock to write; None for UTC, where the times have a zone of their own or are counts.
        fields: All the fields of a time of several columns.
    """
    kind, field, is_null = type_of(form), form.get("field"), times == NO_TIME
    times = np.where(is_null, 0, times)
    if pa.types.is_timestamp(kind) and kind.tz and not field:
        return pa.array(times, pa.timestamp("us", kind.tz), mask=is_null).cast(kind)
    clock = to_local(times, zone) if zone else times
    if field == "date":
        clock = clock // DAY * DAY
    stamps = pa.array(clock, pa.timestamp("us"), mask=is_null)
    pattern, unit = form.get("pattern"), form.get("unit")
    if pattern:
        pattern = re.sub("%Z", "UTC", pattern.replace("%z", "+0000"))
        connection = new_connection().register("cells", pa.table({"time": stamps}))
        cells = connection.sql("SELECT strftime(time, ?) AS text FROM cells", params=[pattern]).to_arrow_table()
        return _cast(cells["text"].combine_chunks(), kind)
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
