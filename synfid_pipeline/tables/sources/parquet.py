"""Parquet and Feather files, and Parquet folders.

A source's `given` is what the user named. It is read into an `OpenedTable`: its headers, and the means to fetch columns
when they are needed.
"""

import base64
import re
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from .base import Source
from .files import files_in, starts_with
from .lakes import committed, hive_values, is_working, refuse_logged
from .parts import BATCH_ROWS, OpenedTable, joined_files, may_be_ids, of_dataset

# In nanoseconds, which is Arrow's default for INT96, the year 9999 wraps around.
_PARQUET = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")


class Parquet(Source):
    suffixes = (".parquet", ".pq", ".feather", ".arrow")

    @classmethod
    def takes(cls, given: Any) -> bool:
        return super().takes(given) or starts_with(given, b"PAR1\x15") or (isinstance(given, Path) and given.is_dir())

    def read(self) -> OpenedTable:
        """One file, or a folder's files end to end, with a column for each key of its Hive folders."""
        if not self.given.is_dir():
            return self._columns(ds.dataset(self.given, self._schema(self.given), self._format))
        inside = {file: file.relative_to(self.given) for file in files_in(self.given)}
        files = [file for file, relative in inside.items() if not any(map(is_working, relative.parts))]
        refuse_logged(files)
        files = committed(files)
        if not files:
            raise ValueError("the folder holds no Parquet file")
        parts = []
        # A dataset gives every file its first file's columns, so each run of like files is one of its own.
        for (schema, keys), alike in groupby(files, lambda file: self._layout(file, inside[file])):
            # As text, since 0742 is not 742. The column's type is inferred later, as for any text.
            folders = pa.schema([(key, pa.string()) for key in keys if key not in schema.names])
            dataset = ds.dataset(
                [str(file) for file in alike],
                pa.unify_schemas([schema, folders]),
                self._format,
                partitioning=ds.partitioning(folders, flavor="hive"),
                partition_base_dir=str(self.given),
            )
            parts.append(self._columns(dataset))
        return joined_files(parts)

    @property
    def _is_feather(self) -> bool:
        return self.given.suffix.lower() in (".feather", ".arrow")

    @property
    def _format(self) -> ds.FileFormat:
        return ds.IpcFileFormat() if self._is_feather else _PARQUET

    def _schema(self, file: Path) -> pa.Schema:
        schema = ds.dataset(file, format=self._format).schema
        return schema if self._is_feather else _with_instants(schema, file)

    def _columns(self, dataset: ds.Dataset) -> OpenedTable:
        """A dataset's columns, but for an unnamed pandas index that `rename` does not ask for."""
        # pandas saves an index with no name under such a one. Mostly it holds a filtered frame's row numbers.
        indexes = [name for name in dataset.schema.names if re.fullmatch(r"__index_level_\d+__", name)]
        left_out = [name for name in indexes if name not in self.options.rename]
        unnamed = [name for name in left_out if may_be_ids(dataset.head(BATCH_ROWS, columns=[name])[name])]
        names = [name for name in dataset.schema.names if name not in left_out]
        return of_dataset(dataset, names)._replace(unnamed=unnamed)

    def _layout(self, file: Path, relative: Path) -> tuple[pa.Schema, list[str]]:
        """A file's schema, and the Hive columns in its path, which is `relative` to the table's folder."""
        try:
            schema = self._schema(file)
        except (OSError, pa.ArrowInvalid) as error:
            advice = "A folder is read as Parquet; name other files with a glob, such as folder/*.csv."
            raise ValueError(f"{relative}: {self.cause(error)} {advice}") from None
        return schema, list(hive_values(relative.parts[:-1]))

    def cause(self, error: Exception) -> str:
        """What a message says of an error in reading. Arrow's own text on a damaged file is replaced."""
        if type(error) is ValueError or getattr(error, "errno", None) or isinstance(error, NotImplementedError):
            return super().cause(error)
        # Arrow's message quotes raw bytes.
        return f"it is damaged, cut short or not {'Feather' if self._is_feather else 'Parquet'}."


def _with_instants(schema: pa.Schema, file: Path) -> pa.Schema:
    """A Parquet file's schema with its INT96 columns in UTC. Spark writes instants so, and Arrow gives them no zone."""
    if pa.timestamp("us") not in schema.types:
        return schema
    footer = pq.read_metadata(file)
    columns = map(footer.schema.column, range(footer.num_columns))
    instants = {column.path for column in columns if column.physical_type == "INT96"}
    stored = (footer.metadata or {}).get(b"ARROW:schema")
    if instants and stored:
        # Arrow, as the writer, notes which of them were local times.
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
        instants -= {field.name for field in written if pa.types.is_timestamp(field.type) and not field.type.tz}
    fields = [field.with_type(pa.timestamp("us", "UTC")) if field.name in instants else field for field in schema]
    return pa.schema(fields, schema.metadata)
