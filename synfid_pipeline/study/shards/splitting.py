"""Splits a source into shards of whole entities, by a hash of the id, and reads each as typed rows.

A `Source` is a table as it was given, and `Events` are typed rows.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...compiled import Longs
from ...config.method import Method
from ...config.reading import Reading
from ...config.sources import ReadOptions
from ...errors import InputError
from ...tables.cells import concatenated
from ...tables.events import Events
from ...tables.reader import columns_behind
from ...tables.sampling import entity_hashes
from ...tables.sources import Source, open_table
from ...tables.sources.parts import BATCH_ROWS
from ...tables.values import plain
from ..reading import read_synthetic
from . import files
from .budget import rows_that_fit, width_of


def names_read(source: Source, real: Events, reading: Reading) -> list[str]:
    """The source's columns that the real table has too, with those of the entity and the time."""
    roles = [name for role in ("entity", "time") for name in columns_behind(source, reading.columns[role])]
    return [name for name in dict.fromkeys([*roles, *real.columns]) if name not in reading.derive and source.find(name)]


def id_names(source: Source, reading: Reading) -> list[str]:
    """Those of the entity's columns that the source has."""
    return [name for name in columns_behind(source, reading.columns["entity"]) if source.find(name)]


def shard_of_rows(table: pa.Table, ids: Sequence[str], count: int) -> Longs:
    """(rows,): by a hash of the columns `ids`. Rows without an entity are dealt out in turn."""
    hashes, lacks_id = entity_hashes([table[name] for name in ids], len(table))
    return np.where(lacks_id, np.arange(len(table)) % count, (hashes % np.uint64(count)).astype(np.int64))


def cut(source: Source, names: Sequence[str], ids: Sequence[str], count: int, folder: Path) -> list[Path]:
    """Stream these columns into files of pieces, but for the files that are there already.

    A column's type can differ between batches, so each has a file of its own.
    """
    paths: list[Path] = []
    for table in _batches(source, names):
        paths.append(folder / f"pieces-{len(paths):07}.arrow")
        if not paths[-1].exists():
            table = pa.table([plain(column) for column in table.columns], names)
            files.write_pieces(paths[-1], table, shard_of_rows(table, ids, count), count)
    return paths


def _batches(source: Source, names: Sequence[str]) -> Iterator[pa.Table]:
    """The source's columns of these names, in tables of a bounded number of rows."""
    for batch in source.batches([source.position(name) for name in names]):
        table = pa.table(batch, names)
        yield from (table.slice(start, 2 * BATCH_ROWS) for start in range(0, len(table), 2 * BATCH_ROWS))


def gathered(paths: list[Path], shard: int) -> dict[str, pa.ChunkedArray]:
    """One shard's cells from the files of `cut`, by column. Empty if it has no row."""
    pieces = [piece for piece in files.read_pieces(paths, shard) if len(piece)]
    return {name: concatenated([piece[name] for piece in pieces]) for name in pieces[0].schema.names} if pieces else {}


@dataclass(frozen=True)
class Split:
    """All that it takes to read one shard of a source, on any machine."""

    folder: Path
    count: int
    names: list[str]
    ids: list[str]
    shown: str
    options: ReadOptions
    is_typed: bool
    real: Events
    """The real table or its sample, which decides the types."""
    method: Method

    @classmethod
    def of(cls, source: Source, real: Events, method: Method, folder: Path, count: int) -> "Split":
        # A shard's cells are in memory and have their final names, so the options that find and name them are dropped.
        options = source.options.model_copy(update={"rename": {}, "names": None, "table": None, "query": None})
        names, ids = names_read(source, real, method), id_names(source, method)
        return cls(folder, count, names, ids, source.shown, options, source.content.typed, real, method)

    @property
    def outputs(self) -> list[Path]:
        return files.numbered(self.folder, "typed", self.count)

    def waiting(self) -> list[int]:
        """The numbers of the shards that have not been read yet."""
        return [number for number, path in enumerate(self.outputs) if not path.exists()]

    def shard_of_rows(self, table: pa.Table) -> Longs:
        return shard_of_rows(table, self.ids, self.count)

    def cut(self, source: Source) -> None:
        """Stream the source into pieces, and refuse it at once if a shard will not fit."""
        logging.getLogger("synfid").info(f"Splitting {self.shown} into {self.count:,} shards")
        paths = cut(source, self.names, self.ids, self.count, self.folder)
        self._check_size(files.largest_shard(paths))

    def read_from_pieces(self, number: int) -> None:
        """Read one shard from the files that `cut` wrote."""
        self.read_shard(number, gathered(sorted(self.folder.glob("pieces-*.arrow")), number))

    def read_shard(self, number: int, columns: Mapping[str, pa.ChunkedArray]) -> None:
        """Read a shard's cells as the whole table's would be, and write them with what was noticed."""
        if self.outputs[number].exists():
            return
        given = pa.table(dict(columns))
        self._check_size(len(given))
        events = self._typed(given)
        if events is None:
            files.write_table(self.outputs[number], pa.table({}), {"given": len(given), "rows": 0})
            return
        # The order of rows that tie in time depends on each column's sum of hashes over the whole table.
        totals = {name: int(column.hashes().sum()) for name, column in events.columns.items()}
        about = {"given": len(given), "rows": len(events), "hash_totals": totals, "warnings": events.notes.warnings}
        files.write_table(self.outputs[number], events.to_arrow(), about)

    def _typed(self, given: pa.Table) -> Events | None:
        """A shard's cells in the real table's types. None if no row has an entity."""
        if not len(given):
            return None
        _, lacks_id = entity_hashes([given[name] for name in self.ids], len(given))
        if lacks_id.all():
            return None
        source = open_table(given, self.shown, self.options)
        source.content = source.content._replace(typed=self.is_typed)
        return read_synthetic(source, self.real, self.method)

    def _check_size(self, rows: int) -> None:
        """Refuse a shard of so many rows if it will not fit. Shards are even, unless one entity is huge."""
        most = rows_that_fit(self.method, width_of(self.real))
        if rows > most:
            raise InputError(
                f"{self.shown}: one value of {self.method.columns['entity']!r} has too many rows for a shard. Its "
                f"shard has {rows:,}, and `memory` holds {most:,}. Raise `memory`, or take out such ids as stand for "
                "nobody."
            )
