"""What all databases share: one statement that only reads, fetched into a folder and keyed by its rows.

A source's `given` is what the user named. It is read into an `OpenedTable`: its headers, and the means to fetch columns
when they are needed.
"""

import hashlib
import json
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError, WriteError, suggest
from ..cells import concatenated
from ..columns import per_row
from ..encoding import distinct
from ..values import plain
from .base import Source
from .files import Scratch
from .parts import OpenedTable, spool, spooled
from .queries import one_select


@dataclass(eq=False)
class Database(Source):
    """A kind of database gives its `tables`: the statement's rows in batches, at least one.

    An ignored column keeps its name there, and holds nulls.
    """

    kept: Callable[["Database"], Path] | None = None
    """Gives the folder of a fetch that several processes share. Without it, this source fetches for itself."""
    is_verbatim: bool = False
    """Let no row bear on another: refuse a query in which one does, and choose no type by the cells."""
    accepts = ("table", "query")

    def tables(self) -> Generator[pa.Table, None, None]:
        """The statement's rows, a table for each batch. The first may be empty, and so only name the columns."""
        raise NotImplementedError

    def identity(self) -> list[str | None]:
        """What is fetched from where. It holds no password."""
        return [str(self.given), self.options.table, self.options.query, *sorted(self.ignore)]

    def statement(
        self, dialect: str, quote: Callable[[str], str], known: Callable[[], Iterable[str]] | None = None
    ) -> str:
        """The SELECT that gives the table.

        Args:
            dialect: SQLAlchemy's name for the database.
            quote: Quotes a name.
            known: Lists the tables of a file, where there may be just one.
        """
        if self.options.query:
            return one_select(self.options.query, dialect, row_by_row=self.is_verbatim)
        tables, table = sorted(known()) if known else [], self.options.table
        if not table and len(tables) != 1:
            raise InputError(f"{self.shown}: set `table` or `query`. {suggest('', tables) if known else ''}".strip())
        table = table or tables[0]
        if known and "." not in table and table.lower() not in map(str.lower, tables):
            raise InputError(f"{self.shown} has no table {table!r}. {suggest(table, tables)}")
        parts = [table] if table in tables else table.split(".")  # A dot parts a schema from its table.
        return f"SELECT * FROM {'.'.join(map(quote, parts))}"

    def fetch(self, folder: Path) -> str:
        """Write the rows into an empty folder. Returns a hash of them that ignores their order.

        A failure to read is an InputError. One to write is an OSError, since the source is not at fault.
        """
        rows = sum_of_hashes = 0
        empty_pieces: dict[str, list[pa.ChunkedArray]] = {}  # For each column, the type that it had in each batch.

        def hashed_tables() -> Generator[pa.Table, None, None]:
            nonlocal rows, sum_of_hashes
            with self.reading(), closing(self.tables()) as tables:
                if isinstance(self.given, Path) and not self.given.exists():
                    raise InputError(f"{self.shown} does not exist")
                for table in map(self._with_unique_names, tables):
                    rows += len(table)
                    sum_of_hashes = (sum_of_hashes + self._sum_of_row_hashes(table)) % 2**64
                    for name in table.column_names:
                        empty_pieces.setdefault(name, []).append(pa.chunked_array([], table[name].type))
                    yield table

        with closing(hashed_tables()) as tables:
            spool(tables, folder)
        # Without a decimal's precision and scale, which depend on how the rows fell into batches.
        types = {name: str(concatenated(pieces).type).partition("(")[0] for name, pieces in empty_pieces.items()}
        return hashlib.sha256(json.dumps([types, rows, sum_of_hashes]).encode()).hexdigest()

    def _with_unique_names(self, table: pa.Table) -> pa.Table:
        """The table with one column of each name. Only ignored names may be repeated."""
        names = table.column_names
        repeated = {name for name in names if names.count(name) > 1} - self.ignored_among(names)
        if repeated:
            raise InputError(f"{self.shown} has several columns named {min(repeated)!r}. Rename all but one.")
        return table.select([names.index(name) for name in dict.fromkeys(names)])

    def _sum_of_row_hashes(self, table: pa.Table) -> int:
        """A hash of each row's values, summed modulo 2**64, so that the rows' order does not matter."""
        keys = np.zeros(len(table), np.uint64)
        for name, column in zip(table.column_names, table.columns, strict=True):
            with self.converting(name):
                # As text, since 7 is an integer in one batch and a float in the batch that also holds 7.5.
                values = distinct(plain(column))
                text = np.asarray(values.levels.cast(pa.large_string()), object)
            hashes = per_row(pd.util.hash_array(text, categorize=False), values.codes, 0)
            keys = pd.util.hash_array(keys + np.uint64(1)) ^ hashes
        return int(pd.util.hash_array(keys).sum())

    @cached_property
    def _private_fetch(self) -> tuple[Scratch, str]:
        """The temporary folder into which this source has fetched for itself, and the hash of the rows."""
        with self.reading():
            scratch = Scratch()
            return scratch, self.fetch(scratch.folder)

    def fingerprint(self) -> str:
        """The hash of the rows, which are fetched for it if need be; "unreadable" if they cannot be."""
        try:
            return self.kept(self).name if self.kept else self._private_fetch[1]
        except WriteError:  # The store is at fault, and the run must stop.
            raise
        except InputError:  # Reading it says why.
            return "unreadable"

    def read(self) -> OpenedTable:
        """The fetched rows, from the shared folder if there is one, and else from this source's private fetch."""
        columns = spooled(self.kept(self) if self.kept else self._private_fetch[0])
        if not columns.names:  # Later fetches have displaced this one.
            raise InputError(f"{self.shown} changed while it was being read. Run again.")
        return columns


def quoted(name: str) -> str:
    """A name as a quoted identifier of standard SQL."""
    return '"{}"'.format(name.replace('"', '""'))


def selecting(expressions: Sequence[str], statement: str, names: Sequence[str] = ()) -> str:
    """A SELECT of these expressions from `statement` as a subquery, whose columns `names` can name anew."""
    renaming = f" ({', '.join(names)})" if names else ""
    return f"SELECT {', '.join(expressions)} FROM (\n{statement}\n) AS given{renaming}"


FINITE = "CASE WHEN isfinite({0}) THEN {0} END"
"""PostgreSQL and DuckDB have the dates `infinity` and `-infinity`, which count as null."""
