"""What all databases share: one statement that only reads, fetched into a folder and keyed by its rows."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ...config.sources import ReadOptions
from ...errors import InputError, suggest
from ..cells import concatenated
from ..columns import per_row
from ..encoding import distinct
from ..values import plain
from .base import Source
from .files import Scratch
from .parts import Columns, spool, spooled

_QUOTED = r"""[eE]'(?:[^'\\]|\\.)*'|'[^']*'|"[^"]*"|`[^`]*`|(\$\w*\$).*?\1|--[^\n]*|/\*.*?\*/"""


@dataclass(eq=False)
class Database(Source):
    """A kind of database gives its `tables`: the statement's rows in batches, at least one."""

    kept: Callable[["Database"], Path] | None = None
    """Gives the folder of a fetch that several processes share. Without it, this source fetches for itself."""
    accepts = ("table", "query")

    def tables(self) -> Iterator[pa.Table]:
        raise NotImplementedError

    def identity(self) -> list[str | None]:
        """What is fetched from where. It holds no password."""
        return [str(self.given), self.options.table, self.options.query]

    def describe(self) -> object:
        """Two statements that give the same rows give the same results."""
        options = ReadOptions.model_fields.keys() - {"table", "query"}
        return type(self).__name__, self.options.model_dump(include=options)

    def statement(self, quote: Callable[[str], str], known: Callable[[], Iterable[str]] | None = None) -> str:
        """`known` lists the tables of a file, where there may be just one."""
        if query := self.options.query:
            bare = re.sub(_QUOTED, lambda found: " " * len(found[0]), query, flags=re.DOTALL)
            if not re.match(r"(?i)[\s(]*(select|with|values|table|from)\b", bare) or re.search(r";\s*[^\s;]", bare):
                raise InputError(f"{self.shown}: `query` must be one SELECT, as synfid only reads")
            return query[: bare.index(";")] if ";" in bare else query
        tables, table = sorted(known()) if known else [], self.options.table
        if not table and len(tables) != 1:
            raise InputError(f"{self.shown}: set `table` or `query`. {suggest('', tables) if known else ''}".strip())
        table = table or tables[0]
        if known and "." not in table and table.lower() not in map(str.lower, tables):
            raise InputError(f"{self.shown} has no table {table!r}. {suggest(table, tables)}")
        return f"SELECT * FROM {'.'.join(map(quote, [table] if table in tables else table.split('.')))}"

    def fetch(self, folder: Path) -> str:
        """Write the rows into an empty folder. Returns a hash of them that ignores their order."""
        total, rows, types = 0, 0, dict[str, list[pa.ChunkedArray]]()

        def hashed() -> Iterator[pa.Table]:
            nonlocal total, rows
            for table in self.tables():
                if twice := [name for name in table.column_names if table.column_names.count(name) > 1]:
                    raise InputError(f"{self.shown} has several columns named {twice[0]!r}. Rename all but one.")
                total, rows = (total + _sum_of_rows(table)) % 2**64, rows + len(table)
                for name in table.column_names:
                    types.setdefault(name, []).append(pa.chunked_array([], table[name].type))
                yield table

        with self.reading():
            if isinstance(self.given, Path) and not self.given.exists():
                raise InputError(f"{self.shown} does not exist")
            spool(hashed(), folder)
        kinds = {name: str(concatenated(own).type).partition("(")[0] for name, own in types.items()}
        return hashlib.sha256(json.dumps([kinds, rows, total]).encode()).hexdigest()

    @cached_property
    def _own(self) -> tuple[Scratch, str]:
        return (scratch := Scratch()), self.fetch(scratch.folder)

    def fingerprint(self) -> str:
        try:
            return self.kept(self).name if self.kept else self._own[1]
        except InputError:  # Reading it says why.
            return "unreadable"

    def read(self) -> Columns:
        if not (columns := spooled(self.kept(self) if self.kept else self._own[0])).names:
            raise InputError(f"{self.shown} changed while it was being read. Run again.")
        return columns


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _sum_of_rows(table: pa.Table) -> int:
    keys = np.zeros(len(table), np.uint64)
    for column in table.columns:
        # As text, since 7 is an integer in one batch and a float in the batch that also holds 7.5.
        found = distinct(plain(column))
        text = np.asarray(found.levels.cast(pa.large_string()), object)
        keys = pd.util.hash_array(keys + np.uint64(1)) ^ per_row(
            pd.util.hash_array(text, categorize=False), found.codes, 0
        )
    return int(pd.util.hash_array(keys).sum())
