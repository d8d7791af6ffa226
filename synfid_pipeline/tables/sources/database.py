"""What all databases share: one statement that only reads, fetched into a folder and keyed by its rows."""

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

from ...config.sources import ReadOptions
from ...errors import InputError, WriteError, suggest
from ..cells import concatenated
from ..columns import per_row
from ..encoding import distinct
from ..values import plain
from .base import Source
from .files import Scratch
from .parts import Columns, spool, spooled
from .queries import one_select


@dataclass(eq=False)
class Database(Source):
    """A kind of database gives its `tables`: the statement's rows in batches, at least one.

    An ignored column keeps its name there, and holds nulls.
    """

    kept: Callable[["Database"], Path] | None = None
    """Gives the folder of a fetch that several processes share. Without it, this source fetches for itself."""
    accepts = ("table", "query")

    def tables(self) -> Generator[pa.Table, None, None]:
        raise NotImplementedError

    def identity(self) -> list[str | None]:
        """What is fetched from where. It holds no password."""
        return [str(self.given), self.options.table, self.options.query, *sorted(self.ignore)]

    def describe(self) -> object:
        """Two statements that give the same rows give the same results."""
        options = ReadOptions.model_fields.keys() - {"table", "query"}
        return type(self).__name__, self.options.model_dump(include=options)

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
            return one_select(self.options.query, dialect)
        tables, table = sorted(known()) if known else [], self.options.table
        if not table and len(tables) != 1:
            raise InputError(f"{self.shown}: set `table` or `query`. {suggest('', tables) if known else ''}".strip())
        table = table or tables[0]
        if known and "." not in table and table.lower() not in map(str.lower, tables):
            raise InputError(f"{self.shown} has no table {table!r}. {suggest(table, tables)}")
        return f"SELECT * FROM {'.'.join(map(quote, [table] if table in tables else table.split('.')))}"

    def fetch(self, folder: Path) -> str:
        """Write the rows into an empty folder. Returns a hash of them that ignores their order.

        A failure to read is an InputError. One to write is an OSError, since the source is not at fault.
        """
        total, rows, types = 0, 0, dict[str, list[pa.ChunkedArray]]()

        def hashed() -> Generator[pa.Table, None, None]:
            nonlocal total, rows
            with self.reading(), closing(self.tables()) as tables:
                if isinstance(self.given, Path) and not self.given.exists():
                    raise InputError(f"{self.shown} does not exist")
                for table in map(self._with_unique_names, tables):
                    total, rows = (total + self._sum_of_rows(table)) % 2**64, rows + len(table)
                    for name in table.column_names:
                        types.setdefault(name, []).append(pa.chunked_array([], table[name].type))
                    yield table

        with closing(hashed()) as tables:
            spool(tables, folder)
        kinds = {name: str(concatenated(empty).type).partition("(")[0] for name, empty in types.items()}
        return hashlib.sha256(json.dumps([kinds, rows, total]).encode()).hexdigest()

    def _with_unique_names(self, table: pa.Table) -> pa.Table:
        names = table.column_names
        if twice := {name for name in names if names.count(name) > 1} - self.ignored_among(names):
            raise InputError(f"{self.shown} has several columns named {min(twice)!r}. Rename all but one.")
        return table.select([names.index(name) for name in dict.fromkeys(names)])

    def _sum_of_rows(self, table: pa.Table) -> int:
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
    def _own(self) -> tuple[Scratch, str]:
        with self.reading():
            return (scratch := Scratch()), self.fetch(scratch.folder)

    def fingerprint(self) -> str:
        try:
            return self.kept(self).name if self.kept else self._own[1]
        except WriteError:  # The store is at fault, and the run must stop.
            raise
        except InputError:  # Reading it says why.
            return "unreadable"

    def read(self) -> Columns:
        if not (columns := spooled(self.kept(self) if self.kept else self._own[0])).names:
            raise InputError(f"{self.shown} changed while it was being read. Run again.")
        return columns


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def selecting(expressions: Sequence[str], statement: str, names: Sequence[str] = ()) -> str:
    """Expressions over a statement's columns, which `names` can name anew."""
    renaming = f" ({', '.join(names)})" if names else ""
    return f"SELECT {', '.join(expressions)} FROM (\n{statement}\n) AS given{renaming}"


FINITE = "CASE WHEN isfinite({0}) THEN {0} END"
"""PostgreSQL and DuckDB have the dates `infinity` and `-infinity`, which count as null."""
