"""Delta tables, at their current version."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ..duck import new_database
from .base import Source, missing_package
from .files import Scratch
from .parts import BATCH_ROWS, OpenedTable, batches_of, spool, spooled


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

        @cache
        def rows() -> OpenedTable:
            try:
                return _in_one_order(pa.RecordBatchReader.from_stream(table.scan()))
            except duckdb.Error:  # Its message may quote a cell.
                raise ValueError(
                    "the Delta table cannot be used: a file is damaged, or there is no room to sort"
                ) from None
            except OSError:
                raise
            except Exception as error:
                raise refusal(error) from None

        def batches(positions: Sequence[int]) -> Iterator[list[pa.ChunkedArray]]:
            yield from (batch for batch in batches_of(rows(), list(positions)) if len(batch[0]))

        return OpenedTable(names, lambda position: rows().fetch(position), batches)


def _in_one_order(scan: pa.RecordBatchReader) -> OpenedTable:
    """The rows sorted by all their cells, in a temporary folder.

    Each scan gives them in another order. But columns are fetched one by one, and a row's position is kept from one
    process to the next.
    """
    scratch, spill = Scratch(), Scratch()
    with closing(new_database()) as connection:
        connection.execute("SET temp_directory = ?", [str(spill.folder)])
        ordered = connection.register("scan", scan).sql("FROM scan ORDER BY ALL").to_arrow_reader(BATCH_ROWS)
        spool(chain([ordered.schema.empty_table()], map(pa.table, ordered)), scratch.folder)
    return spooled(scratch)
