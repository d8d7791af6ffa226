"""Tables for other tools: a source as it came, and events as synfid read them."""

import json
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Ints
from ..config.sources import ReadOptions
from ..errors import InputError
from .columns import Categories, Column, matches
from .events import Events, Schema
from .reader import infer_kind
from .sampling import Batch, picked
from .sources import Source
from .sources.base import named
from .times import NO_TIME, SECOND, to_times
from .values import MISSING, to_numbers, trimmed


def given_rows(events: Events) -> tuple[Ints | None, Ints]:
    """Which of the input's rows a file about these events has (None is all), and each event's place among them."""
    assert events.origin is not None, "these events were not read from a source"
    if not events.notes.sample:
        return None, events.origin
    rows = np.sort(events.origin)
    return rows, np.searchsorted(rows, events.origin).astype(np.int32)


def as_given(source: Source, rows: Ints | None = None, names: Collection[str] | None = None) -> pa.Table:
    """The source's own names, types and order. `rows` are sorted positions, and `names` the project's."""

    def chosen(batch: Batch, start: int) -> Flags:
        assert rows is not None
        first, last = np.searchsorted(rows, [start, start + len(batch[0])])
        return np.bincount(rows[first:last] - start, minlength=len(batch[0])) > 0

    at = range(len(source.names)) if names is None else [source.names.index(source.require(name)) for name in names]
    columns = [source.column_at(i) for i in at] if rows is None else picked(source, at, chosen)[0]
    return pa.table(columns, [source.content.names[i] for i in at], metadata=source.content.metadata)


def with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    """In place of the column of that name, or else last."""
    if not (same := named(name, table.column_names)):
        return table.append_column(name, values)
    table = table.set_column(table.column_names.index(same[0]), same[0], values)
    if about := table.schema.pandas_metadata:  # pandas would restore the old column's type.
        about["columns"] = [column for column in about["columns"] if column.get("field_name") != same[0]]
        table = table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(about)})
    return table


def with_types(table: pa.Table, source: Source, schema: Schema) -> pa.Table:
    """A text file's cells as numbers, booleans and times, wherever that loses nothing."""
    if source.content.typed:
        return table
    ours = dict(zip(source.content.names, source.names, strict=True))
    words = [schema.roles["entity"], *(name for name, kind in schema.kinds.items() if kind == "category")]
    columns = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        own = ours.get(name, name)
        dated = schema.dated and bool(named(own, [schema.roles["time"]]))
        columns.append(_typed(cells, source.options, dated=dated, words=bool(named(own, words))))
    return pa.table(columns, table.column_names)


def _typed(cells: pa.ChunkedArray, options: ReadOptions, *, dated: bool, words: bool) -> pa.ChunkedArray | pa.Array:
    found = trimmed(cells)
    text, rows = pc.if_else(matches(found.levels, MISSING), None, found.levels), found.to_arrow().indices
    if not len(present := text.drop_null()):
        return cells
    with suppress(InputError, pa.ArrowInvalid):
        if (kind := "time" if dated else infer_kind(cells, options.decimal)) == "time":
            times = to_times(cells, "", options if dated else ReadOptions())
            values = pa.array(times.values, pa.timestamp("us"), mask=times.values == NO_TIME)
            # A column has one zone, and a microsecond's precision. Only text keeps each cell's.
            return values if times.dated and not times.zoned and not matches(present, r"\.\d{7}").any() else cells
        if matches(present, r"^(0|-?[1-9]\d*)$").all():
            return text.cast(pa.int64()).take(rows)
        if matches(present, "(?i)^(true|false)$").all():
            return pc.equal(pc.utf8_lower(text), "true").take(rows)
        if kind == "number" and not words:
            return pa.array(to_numbers(cells, "", options.decimal, strict=True)[0], from_pandas=True)
    return cells


def as_read(events: Events, without: Collection[str] = ()) -> pa.Table:
    """Times as timestamps, categories as text, and numbers as integers where all are whole."""
    schema = events.schema
    # With a zone wherever times without one would be read back as other times, or be warned about.
    stamp = pa.timestamp("us", schema.timezone if events.notes.zoned or schema.timezone != "UTC" else None)

    def array(column: Column, kind: str = "category") -> pa.Array:
        if isinstance(column, Categories):
            return column.text.take(column.to_arrow().indices).cast(pa.string())
        if kind == "time":
            return pc.round(pc.multiply(column.to_arrow(), SECOND)).cast(pa.int64(), safe=False).cast(stamp)
        with suppress(pa.ArrowInvalid):
            return column.to_arrow().cast(pa.int64())
        return column.to_arrow()

    arrays = {schema.roles["entity"]: array(events.ids)} if events.ids else {}
    arrays[schema.roles["time"]] = pa.array(events.time, stamp)
    arrays |= {name: array(column, schema.kinds[name]) for name, column in events.columns.items()}
    return pa.table({name: own for name, own in arrays.items() if name not in without})
