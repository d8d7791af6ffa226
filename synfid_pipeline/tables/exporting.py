"""Tables for other tools: a source as it came, events as synfid read them, and events as the real source has them."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Ints, Longs
from ..config.sources import ReadOptions, ValueOptions
from ..errors import InputError
from .columns import Categories, Column, matches
from .events import Events, Form, Schema
from .reader import infer_kind, read_time
from .sampling import Batch, picked
from .sources import Source, open_table
from .sources.base import named
from .sources.database import Database
from .times import Written, further_times, placed, to_times
from .units import NO_TIME, SECOND
from .values import MISSING, to_categories, to_numbers, trimmed
from .writing import written, written_time
from .zones import to_local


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

    at = [source.names.index(source.require(name)) for name in names or ()]
    if names is None:
        at = list(range(len(source.names)))
    if isinstance(source, Database):  # It has not fetched these.
        ignored = source.ignored_among(source.content.names)
        at = [position for position in at if source.content.names[position] not in ignored]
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
        is_part = bool(named(own, schema.time_parts))  # As a number or a timestamp, it might read otherwise.
        columns.append(cells if is_part else _typed(cells, source.options, dated=dated, words=bool(named(own, words))))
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


def as_source(events: Events) -> pa.Table:
    """The rows in the real source's own columns: its names, order, types, units, formats and spellings.

    Read with the real table's settings, as by `reopened`, the result gives the same events. So a column whose real
    form cannot hold a value is widened: to text, to float64 or to a timestamp. An entity or a time that does not
    split into its parts is one column, under its joint name. Only a local time in the hour that the clocks repeat is
    read back otherwise, as the first.

    Args:
        events: Any rows under the real table's schema. Derived and ignored columns are left out.
    """
    schema = events.schema
    assert schema.layout, "this schema is not that of a whole real table"
    entity, time = schema.roles["entity"], schema.roles["time"]
    columns: dict[str, Column] = dict(events.columns)
    if events.ids:
        is_split = entity not in schema.layout
        columns |= (is_split and _split_ids(events.ids, schema.entity_parts)) or {entity: events.ids}
    arrays = _time_columns(events)
    for name, form in schema.layout.items():
        if schema.kinds.get(name) == "time" and name in columns:
            arrays[name] = _further_time_column(columns[name].values, form, schema)
        elif name in columns:
            arrays[name] = written(columns[name], form)
    if events.ids and entity in columns and entity not in schema.layout:
        arrays[entity] = events.ids.text.take(events.ids.codes).cast(pa.string())
    names = [name for name in (entity, time) if name not in schema.layout] + list(schema.layout)
    names = [name for name in names if name in arrays]
    headers = [schema.layout[name]["header"] if name in schema.layout else name for name in names]
    return pa.table([arrays[name] for name in names], headers)


def reopened(table: pa.Table, options: ValueOptions, shown: str) -> Source:
    """A table from `as_source` as a source, under those of the real table's `options` that do not concern its file."""
    settings = options.model_dump(include=set(ValueOptions.model_fields))
    settings["rename"] = {theirs: ours for theirs, ours in options.rename.items() if named(theirs, table.column_names)}
    return open_table(table, shown, ReadOptions(**settings))


def _split_ids(ids: Categories, parts: Sequence[str]) -> dict[str, Column]:
    """The inverse of `joint_ids`; empty unless every id has these parts."""
    pattern = r"\|".join(rf"(?P<part{i}>(?:[^|\\]|\\.)+)" for i in range(len(parts)))
    split = pc.extract_regex(ids.text, f"(?s)^{pattern}$")
    if split.null_count:
        return {}
    columns: dict[str, Column] = {}
    for name, escaped in zip(parts, split.flatten(), strict=True):
        of_ids = to_categories(pa.chunked_array([pc.replace_substring_regex(escaped, r"\\(.)", r"\1")]))
        columns[name] = of_ids.take(ids.codes)
    return columns


def _time_columns(events: Events) -> dict[str, pa.Array]:
    schema = events.schema
    time = schema.roles["time"]
    forms = {name: schema.layout[name] for name in ([time] if time in schema.layout else schema.time_parts)}
    first = next(iter(forms.values()))
    zone = schema.timezone if schema.dated and not first["zoned"] else None
    units = [form["unit"] for form in forms.values() if "unit" in form and form["field"] in (None, "date")]
    options = ReadOptions.model_validate({"date_format": schema.date_format, "time_unit": units[0] if units else None})
    with suppress(InputError, pa.ArrowException):
        fields = [form["field"] for form in forms.values()]
        arrays = {name: written_time(events.time, form, zone, fields) for name, form in forms.items()}
        columns = {name: pa.chunked_array([array]) for name, array in arrays.items()}
        if _are_read_back(events.time, read_time(columns, "", options, schema.timezone), schema.timezone):
            return arrays
    return {time: _stamps(events.time, first, schema) if schema.dated else pa.array(events.time, pa.duration("us"))}


def _further_time_column(seconds: np.ndarray, form: Form, schema: Schema) -> pa.Array:
    is_null = np.isnan(seconds)
    times = np.where(is_null, NO_TIME, np.rint(np.where(is_null, 0, seconds) * SECOND).astype(np.int64))
    with suppress(InputError, pa.ArrowException):
        array = written_time(times, form, None if form["zoned"] else schema.timezone)
        options = ReadOptions(date_format=schema.date_format)
        read_back = further_times(pa.chunked_array([array]), "", options, schema.timezone, strict=True)
        if _are_read_back(times, read_back, schema.timezone):
            return array
    return _stamps(times, form, schema)


def _are_read_back(times: Longs, read_back: Written, zone: str) -> bool:
    is_null = times == NO_TIME
    if np.array_equal(placed(read_back, zone).values, times):
        return True
    # In the hour that the clocks repeat, the right reading of the clock is the most that a local time can give.
    is_local = read_back.dated and not np.any(read_back.zoned)
    return is_local and np.array_equal(read_back.values[~is_null], to_local(times[~is_null], zone))


def _stamps(times: Longs, form: Form, schema: Schema) -> pa.Array:
    """Timestamps, which hold any time. They have a zone if the real times have."""
    if form["zoned"]:
        return pa.array(times, pa.timestamp("us", "UTC"), mask=times == NO_TIME)
    return pa.array(to_local(times, schema.timezone), pa.timestamp("us"), mask=times == NO_TIME)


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
