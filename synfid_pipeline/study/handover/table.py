"""The table that is handed over: the rows and columns that were judged, and nothing else of the generator's file."""

from typing import NamedTuple

import pyarrow as pa

from ...config.reading import Reading
from ...engine.sql.columns import Stored
from ...tables.events import Events
from ...tables.exporting import as_read
from ...tables.units import MICROSECONDS, in_unit
from ...tables.writing import written


class ReceiversTable(NamedTuple):
    rows: pa.Table
    """In the events' order, so that a database takes rows that a rule cannot tell apart in the engine's order."""
    stored: dict[str, Stored]
    """What each column but the time holds."""
    time_unit: str | None
    """None where the time is a timestamp."""


def receivers_table(events: Events, reading: Reading) -> ReceiversTable:
    """The events as a table that SQL can read without guessing.

    Columns have the real table's order. They have its types too, where those are integers, doubles or booleans that
    hold every value.
    """
    schema = events.schema
    entity, time = schema.roles["entity"], schema.roles["time"]
    plain = as_read(events, without=reading.derive)
    arrays = dict(zip(plain.column_names, plain.columns, strict=True))
    stored = {}
    for name in arrays.keys() - {time}:
        kind = "category" if name == entity else schema.kinds[name]
        if kind != "time" and name in schema.layout:
            typed = written(events.column(name), schema.layout[name])
            if _is_plain(typed.type, kind):
                arrays[name] = typed
        stored[name] = Stored(kind, boolean=pa.types.is_boolean(arrays[name].type))
    time_unit = None
    if not schema.dated:
        time_unit = reading.time_unit if reading.time_unit in MICROSECONDS else "s"
        if in_unit(events.time, time_unit).dtype.kind == "f":  # Only as seconds does a fraction keep its microseconds.
            time_unit = "s"
        arrays[time] = pa.array(in_unit(events.time, time_unit))
    joint_names = [name for name in arrays if name not in schema.layout]
    names = joint_names + [name for name in schema.layout if name in arrays]
    return ReceiversTable(pa.table({name: arrays[name] for name in names}), stored, time_unit)


def _is_plain(arrow_type: pa.DataType, kind: str) -> bool:
    """Whether every database reads a value of this type as the engine does."""
    is_exact = pa.types.is_signed_integer(arrow_type) or pa.types.is_boolean(arrow_type)
    return bool(is_exact or (kind == "number" and pa.types.is_float64(arrow_type)))
