"""Tables for other tools: a source as it came, events as synfid read them, and events as the real source has them.

A `Source` is a table as it was given, and `Events` its typed rows in time order. A `Form` notes how the real source
writes one column, such as its type and date format; the schema's `layout` has one for each.
"""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Floats, Ints, Longs
from ..config.sources import ReadOptions, ValueOptions
from ..errors import InputError
from .columns import Categories, Column, matches
from .delimited import csv_bytes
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

_LAST_MOMENT = int(np.datetime64("9999-12-31T23:59:59.999999").astype(np.int64))
_EXACT_SECONDS = 2**33
"""Beyond so many seconds, in the year 2242, a float no longer holds microseconds."""


def given_rows(events: Events) -> tuple[Ints | None, Ints]:
    """How events line up with a file that repeats their input, as an export does.

    Returns:
        The positions in the input of the rows that such a file has: a sample's, sorted, or None for all.
        Then, for each event, its row in that file.
    """
    assert events.origin is not None, "these events were not read from a source"
    if not events.notes.sample:
        return None, events.origin
    rows = np.sort(events.origin)
    return rows, np.searchsorted(rows, events.origin).astype(np.int32)


def as_given(source: Source, rows: Ints | None = None, names: Collection[str] | None = None) -> pa.Table:
    """A source's cells under its own names and types, and in its order.

    Args:
        source: The table.
        rows: The sorted positions of the rows to keep; None for all.
        names: The project's names of the columns to keep; None for all.
    """

    def is_wanted(batch: Batch, start: int) -> Flags:
        """For each row of a batch that begins at the position `start`, whether it is among `rows`."""
        assert rows is not None
        length = len(batch[0])
        first, end = np.searchsorted(rows, [start, start + length])
        return np.bincount(rows[first:end] - start, minlength=length) > 0

    headers = source.content.names
    positions = list(range(len(headers))) if names is None else [source.position(name) for name in names]
    if isinstance(source, Database):  # It has not fetched these.
        ignored = source.ignored_among(headers)
        positions = [position for position in positions if headers[position] not in ignored]
    if rows is None:
        columns = [source.column_at(position) for position in positions]
    else:
        columns, _ = picked(source, positions, is_wanted)
    return pa.table(columns, [headers[position] for position in positions], metadata=source.content.metadata)


def with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    """The table with `values` in place of its column of that name, or else as a new last column."""
    namesakes = named(name, table.column_names)
    if not namesakes:
        return table.append_column(name, values)
    header = namesakes[0]
    table = table.set_column(table.column_names.index(header), header, values)
    for_pandas = table.schema.pandas_metadata
    if for_pandas:  # pandas would restore the old column's type.
        for_pandas["columns"] = [column for column in for_pandas["columns"] if column.get("field_name") != header]
        table = table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(for_pandas)})
    return table


def with_types(table: pa.Table, source: Source, schema: Schema) -> pa.Table:
    """A text file's cells as numbers, booleans and times, wherever that loses nothing.

    Args:
        table: Columns of `source`, as from `as_given`. They are returned as they are unless it is a text file.
        source: Where they came from.
        schema: The real table's, which says what is a time and what a category.
    """
    if source.content.typed:
        return table
    project_names = dict(zip(source.content.names, source.names, strict=True))
    categories = [schema.roles["entity"], *(name for name, kind in schema.kinds.items() if kind == "category")]
    columns = []
    for header, cells in zip(table.column_names, table.columns, strict=True):
        name = project_names.get(header, header)
        if named(name, schema.time_parts):  # As a number or a timestamp, it might read otherwise.
            columns.append(cells)
            continue
        is_time = schema.dated and bool(named(name, [schema.roles["time"]]))
        columns.append(_typed(cells, source.options, is_time=is_time, is_category=bool(named(name, categories))))
    return pa.table(columns, table.column_names)


def _typed(
    cells: pa.ChunkedArray, options: ReadOptions, *, is_time: bool, is_category: bool
) -> pa.ChunkedArray | pa.Array:
    """One text column in the type that loses nothing, which may be text.

    Args:
        cells: The text.
        options: Those of its file.
        is_time: It is the table's time column, and holds dates.
        is_category: It is read as categories, and so must not become floats.
    """
    column = trimmed(cells)
    levels = pc.if_else(matches(column.levels, MISSING), None, column.levels)
    level_of_row = column.to_arrow().indices
    present = levels.drop_null()
    if not len(present):
        return cells
    with suppress(InputError, pa.ArrowInvalid):
        kind = "time" if is_time else infer_kind(cells, options.decimal)
        if kind == "time":
            times = to_times(cells, "", options if is_time else ReadOptions())
            # A column has one zone, and a microsecond's precision. Only text keeps each cell's.
            if not times.dated or times.zoned or matches(present, r"\.\d{7}").any():
                return cells
            return pa.array(times.values, pa.timestamp("us"), mask=times.values == NO_TIME)
        if matches(present, r"^(0|-?[1-9]\d*)$").all():
            return levels.cast(pa.int64()).take(level_of_row)
        if matches(present, "(?i)^(true|false)$").all():
            return pc.equal(pc.utf8_lower(levels), "true").take(level_of_row)
        if kind == "number" and not is_category:
            numbers, _ = to_numbers(cells, "", options.decimal, strict=True)
            return pa.array(numbers, from_pandas=True)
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
    if events.ids:  # An entity of several columns is split into them again.
        id_parts = {} if entity in schema.layout else _split_ids(events.ids, schema.entity_parts)
        columns |= id_parts or {entity: events.ids}

    # The `layout` has each real column, in order, with the form in which it is written.
    arrays = _time_columns(events)
    for name, form in schema.layout.items():
        if schema.kinds.get(name) == "time" and name in columns:
            arrays[name] = _further_time_column(columns[name].values, form, schema, events.offsets)
        elif name in columns:
            arrays[name] = written(columns[name], form)
    if events.ids and entity in columns and entity not in schema.layout:
        arrays[entity] = events.ids.text.take(events.ids.codes).cast(pa.string())

    joint_names = [name for name in (entity, time) if name not in schema.layout]
    names = [name for name in (*joint_names, *schema.layout) if name in arrays]
    headers = [schema.layout[name]["header"] if name in schema.layout else name for name in names]
    return pa.table([arrays[name] for name in names], headers)


def as_source_csv(events: Events) -> bytes:
    """The rows as a CSV file. If the real table is a text file, it has that one's separator, encoding and spellings."""
    schema = events.schema
    # A form may say how a text file differs from a typed one, such as in its decimal mark. That wins here.
    layout = {name: form | form.get("in_text_file", form) for name, form in schema.layout.items()}
    table = as_source(replace(events, schema=replace(schema, layout=layout)))
    form_of_header = {form["header"]: form for form in layout.values()}
    numbers = []  # The positions of the columns that are numbers spelt as text.
    for position, header in enumerate(table.column_names):
        form = form_of_header.get(header, Form(type=""))
        if "null" in form:
            table = table.set_column(position, header, table[position].cast(pa.string()).fill_null(form["null"]))
        if "number" in form:
            numbers.append(position)
    separator = schema.separator if schema.separator and len(schema.separator) == 1 else ","
    return csv_bytes(table, separator, schema.encoding or "utf-8", numbers)


def reopened(table: pa.Table, options: ValueOptions, shown: str) -> Source:
    """A table from `as_source` as a source, under those of the real table's `options` that do not concern its file."""
    settings = options.model_dump(include=set(ValueOptions.model_fields))
    settings["rename"] = {theirs: ours for theirs, ours in options.rename.items() if named(theirs, table.column_names)}
    return open_table(table, shown, ReadOptions(**settings))


def _split_ids(ids: Categories, parts: Sequence[str]) -> dict[str, Column]:
    """Ids such as `a|b` as a column for each name in `parts`. Empty unless every id has that many parts."""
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
    """By name, the time's columns in their real forms, if those read back right; else one column that holds any."""
    schema = events.schema
    time = schema.roles["time"]
    names = [time] if time in schema.layout else schema.time_parts
    forms = {name: schema.layout[name] for name in names}
    first_form = forms[names[0]]
    zone = schema.timezone if schema.dated and not first_form["zoned"] else None
    # A form's `field` says which part of the time its column holds. None is the whole.
    units = [form["unit"] for form in forms.values() if "unit" in form and form["field"] in (None, "date")]
    options = ReadOptions.model_validate({"date_format": schema.date_format, "time_unit": units[0] if units else None})
    with suppress(InputError, pa.ArrowException):
        fields = [form["field"] for form in forms.values()]
        arrays = {name: written_time(events.time, form, zone, fields, events.offsets) for name, form in forms.items()}
        columns = {name: pa.chunked_array([array]) for name, array in arrays.items()}
        if _are_read_back(events.time, read_time(columns, "", options, schema.timezone), schema.timezone):
            return arrays
    if schema.dated:
        return {time: _stamps(events.time, first_form, schema)}
    return {time: pa.array(events.time, pa.duration("us"))}


def _further_time_column(seconds: np.ndarray, form: Form, schema: Schema, offsets: Floats | None) -> pa.Array:
    """Seconds since 1970, with NaN for null, in the real column's form or else as timestamps."""
    times = _in_microseconds(seconds)
    with suppress(InputError, pa.ArrowException):
        array = written_time(times, form, None if form["zoned"] else schema.timezone, offsets=offsets)
        options = ReadOptions.model_validate({"date_format": schema.date_format, "time_unit": form.get("unit")})
        read_back = further_times(pa.chunked_array([array]), "", options, schema.timezone, strict=True)
        if _are_read_back(times, read_back, schema.timezone):
            return array
    return _stamps(times, form, schema)


def _in_microseconds(seconds: Floats) -> Longs:
    """Seconds as whole microseconds, with NO_TIME for NaN."""
    known = np.nan_to_num(seconds)
    step = np.where(np.abs(known) < _EXACT_SECONDS, 1, 1000)  # Far from 1970, a float holds only milliseconds.
    times = np.rint(known * (SECOND / step)).astype(np.int64) * step
    # The last moment of 9999 means never, and must not be rounded into the next year.
    times = np.where(times == _LAST_MOMENT + 1, _LAST_MOMENT, times)
    return np.where(np.isnan(seconds), NO_TIME, times)


def _are_read_back(times: Longs, read_back: Written, zone: str) -> bool:
    """Whether `read_back`, which was read from a written copy of `times`, gives them again in this zone."""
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
    """Events as a table, but for the columns in `without`.

    Times are timestamps, categories are text, and numbers are integers where all are whole.
    """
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
    return pa.table({name: values for name, values in arrays.items() if name not in without})
