"""The file formats in which synfid writes a table."""

import pyarrow as pa
import pyarrow.parquet as pq

from .delimited import csv_bytes


def parquet_bytes(table: pa.Table) -> bytes:
    """The table as a Parquet file."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return bytes(sink.getvalue())


FORMATS = {"parquet": parquet_bytes, "csv": csv_bytes}
"""For each file suffix, what turns a table into the file's content."""
