"""The statements that make a table of a Parquet file's rows, in each dialect."""

import pyarrow as pa
import pyarrow.compute as pc

from ...tables.nested import cell_as_text, is_read_as_text
from .dialects import POSTGRES, Dialect, Inexpressible

_ROWS_AT_ONCE = 100_000
"""It bounds the memory that rows take as text, and changes no result."""
_COPY_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
_POSTGRES_TYPES = {
    "bool": "boolean",
    **dict.fromkeys(("int8", "uint8", "int16"), "smallint"),
    **dict.fromkeys(("uint16", "int32"), "integer"),
    **dict.fromkeys(("uint32", "int64"), "bigint"),
    "uint64": "numeric(20, 0)",
    "float": "real",
    "double": "double precision",
    "extension<arrow.uuid>": "uuid",
}


def loadable(rows: pa.Table, sql: Dialect) -> pa.Table:
    """The rows, with the nearest type that the dialect reads from Parquet in place of any that it does not.

    Raises:
        Inexpressible: The dialect cannot hold the columns' names.
    """
    sql.refuse_namesakes(rows.column_names, "columns")
    for name in rows.column_names:
        sql.identifier(name)
    if sql.name != "spark":
        return rows
    return pa.table([column.cast(_for_spark(column.type)) for column in rows.columns], rows.column_names)


def _for_spark(kind: pa.DataType) -> pa.DataType:
    """Spark reads no nanoseconds, times of day, half floats, long decimals or UUIDs."""
    if isinstance(kind, pa.BaseExtensionType):
        return kind.storage_type
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.timestamp("us", kind.tz)
    if pa.types.is_float16(kind):
        return pa.float32()
    is_long_decimal = pa.types.is_decimal(kind) and kind.precision > 38
    return pa.string() if pa.types.is_time(kind) or pa.types.is_null(kind) or is_long_decimal else kind


def load_script(rows: pa.Table, file: str, table: str, sql: Dialect) -> bytes:
    """What makes the `table` of the Parquet `file`, which holds these rows. Both names are synfid's own."""
    if sql is POSTGRES:
        return _postgres_script(rows, table)
    if sql.name == "spark":
        return f"CREATE OR REPLACE TEMPORARY VIEW {table} USING parquet OPTIONS (path '{file}')\n".encode()
    return f"CREATE TABLE {table} AS SELECT * FROM '{file}';\n".encode()


def _postgres_script(rows: pa.Table, table: str) -> bytes:
    """A script for psql with the rows in it, as pg_dump writes one: PostgreSQL reads no Parquet."""
    columns = [
        f"  {POSTGRES.identifier(field.name).sql('postgres')} {_postgres_type(field.type)}" for field in rows.schema
    ]
    head = [
        "-- For psql. It loads every row or none, and stops if the table exists.",
        r"\set ON_ERROR_STOP on",
        "SET client_encoding = 'UTF8';",
        "BEGIN;",
        f"CREATE TABLE {table} (",
        ",\n".join(columns),
        ");",
        f"COPY {table} FROM STDIN;",
    ]
    blocks = ["\n".join(head)]
    for batch in rows.to_batches(_ROWS_AT_ONCE):
        cells = [_copy_cells(column, name) for name, column in zip(batch.column_names, batch.columns, strict=True)]
        blocks.append("\n".join(pc.binary_join_element_wise(*cells, "\t").to_pylist()))
    return "\n".join([*blocks, r"\.", "COMMIT;", f"ANALYZE {table};", ""]).encode()


def _postgres_type(kind: pa.DataType) -> str:
    """PostgreSQL's type for an Arrow type. Anything that it lacks is text."""
    if pa.types.is_dictionary(kind):
        return _postgres_type(kind.value_type)
    if pa.types.is_decimal(kind):
        return f"numeric({kind.precision}, {kind.scale})"
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    if pa.types.is_date(kind):
        return "date"
    if pa.types.is_time(kind):
        return "time"
    if pa.types.is_nested(kind):
        return "json"
    if _holds_bytes(kind):
        return "bytea"
    return "interval" if pa.types.is_duration(kind) else _POSTGRES_TYPES.get(str(kind), "text")


def _holds_bytes(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind))


def _copy_cells(column: pa.Array, name: str) -> pa.Array:
    """The named column's cells in the text format of COPY, which reads alike under any of the session's settings."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if is_read_as_text(column.type):
        prefix = r"\x" if _holds_bytes(column.type) else ""
        texts = map(cell_as_text, column.to_pylist())
        column = pa.array([text and prefix + text for text in texts], pa.string())
    elif pa.types.is_duration(column.type):
        microseconds = column.cast(pa.duration("us")).cast(pa.int64()).cast(pa.string())
        column = pc.binary_join_element_wise(microseconds, "microseconds", " ")
    elif pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))  # An old local offset has seconds.
    text = column.cast(pa.string())
    if pc.any(pc.match_substring(text, "\0")).as_py():
        raise Inexpressible(f"postgres cannot hold the character NUL, which is in the column {name!r}")
    for character, escape in _COPY_ESCAPES.items():
        text = pc.replace_substring(text, character, escape)
    return text.fill_null(r"\N")
