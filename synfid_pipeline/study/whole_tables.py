"""Every row of a table, for the searches for disclosure: those that scoring drops or samples out as well.

A `Source` is a table as it was given, and `Events` are typed rows. `real` gives the columns and types to read by, and
`reading` the config's settings.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..config.reading import Reading
from ..evaluation.disclosure.tables import WholeTable
from ..tables.columns import Categories
from ..tables.events import Events
from ..tables.reader import columns_behind
from ..tables.sampling import held_like
from ..tables.sources import Source
from ..tables.sources.base import named
from ..tables.sources.files import Scratch
from ..tables.values import plain, to_categories
from .reading import read_synthetic
from .shards.splitting import cut, gathered, id_names, names_read
from .shards.table import Shards

CELLS_PER_PART = 10_000_000
"""Under `sample`, about this much of a table is in memory at a time, or as much as the sample if that is more."""


def whole_table(source: Source | None, scored: Events, real: Events, reading: Reading) -> WholeTable:
    """Every row of the source, in parts. It is read again only if `scored`, the rows that scoring uses, lack some."""
    if source is None or not (scored.notes.sample or scored.notes.dropped_rows):
        return WholeTable([_without_derived(scored, reading)])
    rows = (len(scored) + scored.notes.dropped_rows) / (scored.notes.sample or 1)
    rows_per_part: float = len(scored) + scored.notes.dropped_rows
    if reading.sample:  # Otherwise it is `memory` that has sized the sample.
        rows_per_part = max(rows_per_part, CELLS_PER_PART / (len(real.columns) + 2))
    count, reading = math.ceil(rows / rows_per_part), reading.model_copy(update={"sample": None})
    if count == 1:
        kept, dropped = _kept_and_dropped(source, real, reading)
        return WholeTable([kept], dropped)
    parts, dropped_parts = _OnDisk(), _OnDisk()
    for part in _split_by_entity(source, count, real, reading):
        kept, dropped = _kept_and_dropped(part, real, reading)
        parts.extend([kept])
        dropped_parts.extend(dropped)
    return WholeTable(parts, dropped_parts)


def from_shards(shards: Shards) -> WholeTable:
    """Every row of a large table that has no dropped ones, which then need not be split a second time."""
    assert not shards.dropped_rows
    return WholeTable(_InShards(shards))


def _without_derived(events: Events, reading: Reading) -> Events:
    """The events without derived columns, which say nothing new. A label is kept for its classes."""
    return events.keeping(events.columns.keys() - (reading.derive.keys() - {reading.columns.get("label")}))


def _kept_and_dropped(source: Source, real: Events, reading: Reading) -> tuple[Events, list[Events]]:
    """The rows that have an entity and a time, and a list of one table of the others; empty if there are none."""
    kept = _without_derived(read_synthetic(source, real, reading), reading)
    if not kept.notes.dropped_rows:
        return kept, []
    every = read_synthetic(source, real, reading, keep_ids=False)
    if every.notes.dropped_rows:
        every = read_synthetic(_with_times_filled(source, every, real, reading), real, reading, keep_ids=False)
    assert every.origin is not None and kept.origin is not None
    return kept, [_without_derived(every.take(~np.isin(every.origin, kept.origin)), reading)]


def _with_times_filled(source: Source, timed: Events, real: Events, reading: Reading) -> Source:
    """The source, in which each row without a time has the earliest one. `timed` is its rows that have a time."""
    assert timed.origin is not None
    donors = np.full(len(timed) + timed.notes.dropped_rows, timed.origin[0])
    donors[timed.origin] = timed.origin
    columns = {name: source.column(name) for name in names_read(source, real, reading)}
    for name in columns_behind(source, reading.columns["time"]):
        columns[name] = plain(columns[name]).take(donors)
    return held_like(source, columns, source.shown)


def _split_by_entity(source: Source, count: int, real: Events, reading: Reading) -> Iterator[Source]:
    """Streams the source once into up to `count` parts on disk. Rows without an entity are dealt out in turn."""
    scratch = Scratch()
    pieces = cut(source, names_read(source, real, reading), id_names(source, reading), count, scratch.folder)
    for number in range(count):
        if columns := gathered(pieces, number):
            yield held_like(source, columns, source.shown)


def _writer(file: Path, schema: pa.Schema) -> Any:
    return pa.ipc.new_file(str(file), schema, options=pa.ipc.IpcWriteOptions(compression="lz4"))


class _OnDisk(Sequence[Events]):
    """A list of a table's parts, in temporary files. Only the first, which the searches use most, stays in memory."""

    def __init__(self) -> None:
        self._scratch, self._count = Scratch(), 0

    def extend(self, parts: Sequence[Events]) -> None:
        """Add parts of the table. The first stays in memory, and each later one goes to a scratch file."""
        for events in parts:
            if self._count:
                table = events.to_arrow()
                with _writer(self._scratch.folder / f"{self._count}.arrow", table.schema) as writer:
                    writer.write_table(table)
            else:
                self._first = events
            self._count += 1

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: Any) -> Any:
        if not 0 <= position < self._count:
            raise IndexError(position)
        if position == 0:
            return self._first
        return Events.from_arrow(pa.ipc.open_file(str(self._scratch.folder / f"{position}.arrow")).read_all())


class _InShards(Sequence[Events]):
    """The same for a table's shards."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._first = self._load(0)

    def __len__(self) -> int:
        return self._shards.count

    def __getitem__(self, position: Any) -> Any:
        if not 0 <= position < len(self):
            raise IndexError(position)
        return self._load(position) if position else self._first

    def _load(self, number: int) -> Events:
        return _without_derived(self._shards.load(number)[0], self._shards.method)


def own_columns(source: Source, real: Events, reading: Reading) -> dict[str, Categories]:
    """The first distinct values of each column that only this table has. It may hold real ids under another name."""
    known = [*names_read(source, real, reading), *reading.derive, *reading.ignore]
    positions = [position for position, name in enumerate(source.names) if not named(name, known)]
    batch = next(iter(source.batches(positions)), []) if positions else []
    return {
        source.names[position]: to_categories(column).compact()
        for position, column in zip(positions, batch, strict=False)
    }
