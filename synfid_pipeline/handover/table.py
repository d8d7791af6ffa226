"""The table that is handed over: the rows and columns that were judged, and nothing else of the generator's file.

Its columns have the real table's order and types. SQL reads most of those exactly as the engine does, but not, say, a
time that is text. Such a column gets a *plain* twin for the rules to read: a timestamp, a number or a text.
"""

from collections.abc import Collection
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..config.reading import Reading
from ..engine.sql.dialects import Dialect
from ..engine.sql.loading import loadable
from ..engine.sql.table import Stored
from ..tables.events import ColumnKind, Events
from ..tables.exporting import as_read, as_source
from ..tables.units import MICROSECONDS, in_unit
from ..tables.values import is_text
from ..tables.zones import from_local


class ReceiversTable(NamedTuple):
    rows: pa.Table
    row_number: str
    """The column that counts the rows from 1 in the events' order, in which the engine takes rows that are alike."""
    stored: dict[str, Stored]
    """Where and how SQL reads the entity, the time and the columns that the rules name."""
    time_unit: str | None
    """None where the time is a timestamp or a date."""

    @property
    def twins(self) -> dict[str, str]:
        """For each column that has a plain twin, the twin's name."""
        return {name: stored.column for name, stored in self.stored.items() if stored.column != name}


def receivers_table(
    events: Events, reading: Reading, sql: Dialect, *, read: Collection[str], taken: Collection[str]
) -> ReceiversTable:
    """The events as a table with the real types, which SQL can read without guessing.

    Args:
        read: The columns that the rules and the invariants name.
        taken: Names that an added column must not have.
    """
    schema = events.schema
    entity, time = schema.roles["entity"], schema.roles["time"]
    # Each column as the real table writes it, and its plain twin: as the rules read it.
    columns, plain = _in_real_types(events), _in_plain_types(events, reading)
    kinds: dict[str, ColumnKind] = {**schema.kinds, entity: "category", time: "time" if schema.dated else "number"}
    time_unit = None if schema.dated else "s"
    real_unit = _exact_unit(events, columns.get(time))
    if real_unit:
        plain[time], time_unit = columns[time], real_unit

    # An entity or a time of several columns is also one column, under its joint name.
    columns = {name: plain[name] for name in (entity, time) if name not in columns} | columns

    # For each column that the SQL needs, where it reads that: in the column itself or, if it would misread it, a twin.
    held_in = {name: name for name in plain if name in (entity, time) or name in read}
    for name, twin in plain.items():
        if _reads_as(columns[name], twin, kinds[name], schema.timezone):
            continue
        if schema.separator is not None:  # A text file has no types to keep.
            columns[name] = twin
        elif name in held_in:
            held_in[name] = _free_name(f"{name}_plain", [*columns, *taken])
            columns[held_in[name]] = twin

    row_number = _free_name("row_number", [*columns, *taken])
    columns[row_number] = pa.array(np.arange(1, len(events) + 1))
    rows = loadable(pa.table(columns), sql)
    stored = {name: Stored(column, kinds[name], _value_type(rows[column].type)) for name, column in held_in.items()}
    return ReceiversTable(rows, row_number, stored, time_unit)


def _in_real_types(events: Events) -> dict[str, pa.ChunkedArray]:
    """The real table's columns, by the project's names for them."""
    table = as_source(events)
    project_names = {form["header"]: name for name, form in events.schema.layout.items()}
    return {project_names.get(header, header): table[header] for header in table.column_names}


def _in_plain_types(events: Events, reading: Reading) -> dict[str, pa.ChunkedArray]:
    """The events' columns as timestamps, numbers and text. A time that is no date is in seconds."""
    table = as_read(events, without=reading.derive)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if not events.schema.dated:  # Only as seconds does a fraction keep its microseconds.
        columns[events.schema.roles["time"]] = pa.chunked_array([in_unit(events.time, "s")])
    return columns


def _exact_unit(events: Events, times: pa.ChunkedArray | None) -> str | None:
    """The real table's unit of time, if the `times` are whole numbers of it."""
    if times is None or events.schema.dated or not pa.types.is_integer(times.type):
        return None
    form = events.schema.layout.get(events.schema.roles["time"])
    unit = form.get("unit") if form else None
    return unit if unit in MICROSECONDS and np.array_equal(times, in_unit(events.time, unit)) else None


def _reads_as(column: pa.ChunkedArray, plain: pa.ChunkedArray, kind: ColumnKind, zone: str) -> bool:
    """Whether SQL finds in a column of a real type the very values of its plain twin. `zone` is the project's."""
    column = column.cast(_value_type(column.type))
    types, arrow_type = pa.types, column.type
    if kind == "time":
        return (types.is_timestamp(arrow_type) or types.is_date(arrow_type)) and _are_same_times(column, plain, zone)
    if types.is_boolean(arrow_type):
        column = column.cast(pa.int8())  # From here on it counts as whole numbers.
    is_float = types.is_float32(arrow_type) or types.is_float64(arrow_type)
    is_number = is_float or types.is_integer(column.type) or types.is_decimal(arrow_type)
    if not (is_number or is_text(arrow_type)):
        return False

    if kind == "category":
        return bool(column.cast(pa.string()).equals(plain))
    if is_text(arrow_type):
        return False
    # SQL reads a decimal or a float32 through its digits.
    digits = column.cast(pa.string()) if types.is_decimal(arrow_type) or types.is_float32(arrow_type) else column
    return bool(digits.cast(pa.float64(), safe=False).equals(plain.cast(pa.float64(), safe=False)))


def _are_same_times(column: pa.ChunkedArray, plain: pa.ChunkedArray, zone: str) -> bool:
    """Whether timestamps or dates give the plain times. Without a zone, the hour that the clocks repeat may not."""
    has_zone = pa.types.is_timestamp(column.type) and column.type.tz is not None
    microseconds = column.cast(pa.timestamp("us", "UTC" if has_zone else None), safe=False).cast(pa.int64())
    times = np.asarray(microseconds.fill_null(0))
    if not has_zone:
        times = from_local(times, zone).values
    with_nulls = pa.array(times, mask=np.asarray(column.is_null()))
    return bool(pa.chunked_array([with_nulls]).equals(plain.cast(pa.int64())))


def _value_type(arrow_type: pa.DataType) -> pa.DataType:
    return arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type


def _free_name(wanted: str, taken: Collection[str]) -> str:
    """The wanted name, or else with the first number that sets it apart from the taken ones, whatever their case."""
    lowered = {name.lower() for name in taken}
    names = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
    return next(name for name in names if name.lower() not in lowered)
