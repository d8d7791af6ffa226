"""Delta tables, at their current version."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from .base import Source, missing_package
from .parts import OpenedTable, gathered, of_batches


class Delta(Source):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, Path) and given.is_dir() and (given / "_delta_log").is_dir()

    def read(self) -> OpenedTable:
        """The table's column names, and the means to read its columns. No row is read yet."""
        try:
            from deltalake import DeltaTable
        except ImportError:
            raise missing_package("a Delta table", "synfid[delta]") from None
        folder = str(self.given.absolute())

        def refusal(error: Exception) -> ValueError:
            return ValueError(f"the Delta table cannot be used: {str(error).replace(folder.lstrip('/'), '...')}")

        try:
            table = DeltaTable(folder)
            names = [field.name for field in table.schema().fields]
        except Exception as error:  # deltalake's errors have no common base.
            raise refusal(error) from None

        ignored = self.ignored_among(names)

        def batches(positions: Sequence[int]) -> Iterator[list[pa.ChunkedArray]]:
            try:
                yield from gathered(pa.RecordBatchReader.from_stream(table.scan(columns=[names[i] for i in positions])))
            except Exception as error:
                raise refusal(error) from None

        return of_batches(names, batches, ignored)
