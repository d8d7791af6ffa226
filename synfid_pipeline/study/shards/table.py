"""A table on disk, in shards of whole entities, whose entities and rows are in the order that memory would give.

`Events` are typed rows. Their *canonical order* is by time and then by a key of each row's content.
"""

import json
import math
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Flags, Hashes, Ints
from ...config.method import Method
from ...engine.kernels.grouping import inverse
from ...errors import InputError
from ...store.entries import read_json, write_atomically
from ...tables.events import Events
from ...tables.ordering import content_keys, reordered, sort_ties
from ...tables.sources import Source
from . import files
from .budget import check_disk, of_drops, rows_per_shard, width_of
from .running import executor_of
from .splitting import Split

ORDER_KEY = "<order key>"
_DISK_BYTES_PER_CELL = 20
"""The pieces, the shards and the rows that are sent between them, as compressed."""
_MANIFEST = "table.json"


@dataclass(frozen=True)
class Shards:
    """Where a table's shards lie. It holds no rows, and is sent to wherever a shard's work is done."""

    folder: Path
    method: Method
    count: int
    rows: int
    dropped_rows: int
    warnings: list[str]
    """What the shards showed, and the sample did not."""

    def file(self, stem: str, number: int) -> Path:
        return self.folder / f"{stem}-{number:05}.arrow"

    def load(self, number: int) -> tuple[Events, Hashes]:
        """A shard's events, and (rows,) the keys that order rows of one time across all shards."""
        table = files.read_table(self.file("rows", number))
        return Events.from_arrow(table), np.asarray(table[ORDER_KEY])

    def __iter__(self) -> Iterator[Events]:
        return (self.load(number)[0] for number in range(self.count))

    def entity_numbers(self, number: int) -> Ints:
        """(entities,): each of a shard's entities' position among all of the table's, sorted by id."""
        return np.asarray(files.read_table(self.file("numbers", number))[0])

    @cached_property
    def entities(self) -> int:
        return sum(len(self.entity_numbers(number)) for number in range(self.count))

    def chosen_in(self, number: int, chosen: Flags) -> tuple[Events, Hashes]:
        """As `load`, but only the entities that are `chosen` among all of the table's."""
        events, keys = self.load(number)
        rows = chosen[self.entity_numbers(number)][events.entity.codes]
        return events.take(rows), keys[rows]


def shards_of(source: Source, sample: Events, real: Events, method: Method, folder: Path) -> Shards:
    """A large table's shards. What the folder has of them already is not made again.

    Args:
        sample: The table's own, which tells its size.
        real: The real table or its sample, which decides the types.
    """
    if not (folder / _MANIFEST).exists():
        # The whole table's rows, as estimated from the sample and its share.
        rows = (len(sample) + sample.notes.dropped_rows) / (sample.notes.sample or 1)
        count = math.ceil(rows / rows_per_shard(method, width_of(real)))
        split = Split.of(source, real, method, folder / f"split-{count}", count)
        folder.mkdir(parents=True, exist_ok=True)
        if split.waiting():
            rows_to_write = rows * len(split.waiting()) / count
            check_disk(folder, _DISK_BYTES_PER_CELL * width_of(real) * rows_to_write)
            executor_of(method).split(source, split)
        _finish(split, sample, folder)
        shutil.rmtree(split.folder)
    return Shards(folder, method, **read_json(folder / _MANIFEST))


def as_one_shard(events: Events, method: Method, folder: Path) -> Shards:
    """A table that is in memory, so that it can be counted as a large one beside it is."""
    if not (folder / _MANIFEST).exists():
        shards = Shards(folder, method, 1, len(events), events.notes.dropped_rows, [])
        _write_rows(shards, 0, events, np.arange(len(events), dtype=np.uint64))
        _number_entities(shards)
    return Shards(folder, method, **read_json(folder / _MANIFEST))


def _finish(split: Split, sample: Events, folder: Path) -> None:
    """Turn a split's typed files into shards, whose rows and entities are in the order of the whole table."""
    # What `Split.read_shard` noted in each file. A file without rows becomes no shard.
    notes = {path: files.read_about(path) for path in split.outputs}
    given = sum(note["given"] for note in notes.values())
    notes = {path: note for path, note in notes.items() if note["rows"]}
    rows = sum(note["rows"] for note in notes.values())
    dropped = given - rows

    warnings = _new_warnings([text for note in notes.values() for text in note["warnings"]], sample)
    if dropped > 0:
        warnings.insert(0, f"{dropped:,} of {given:,} rows have no entity or no time, and were dropped.")
    shards = Shards(folder, split.method, len(notes), rows, dropped, warnings)

    # Each column's sum of hashes over all rows, which wraps round at 64 bits as it would in memory.
    names = [name for name in sample.columns if name not in split.method.derive]
    hash_totals = {name: sum(note["hash_totals"][name] for note in notes.values()) % 2**64 for name in names}
    outputs = files.numbered(folder, "rows", shards.count)
    executor_of(split.method).each("Ordering the rows", partial(_order, shards, list(notes), hash_totals), outputs)
    _number_entities(shards)


def _new_warnings(of_shards: list[str], sample: Events) -> list[str]:
    """One of each kind of warning that the sample lacks. Two are of one kind if only their numbers differ."""

    def kind(text: str) -> str:
        return re.sub(r"\d[\d,]*", "", text)

    known = set(map(kind, sample.notes.warnings))
    by_kind = {kind(text): text for text in of_shards if kind(text) not in known and not of_drops(text)}
    return [f"In one shard: {text}" for text in by_kind.values()]


def _order(shards: Shards, typed: list[Path], hash_totals: dict[str, int], number: int) -> None:
    """Give a shard the order that its rows have in the whole table, which decides between rows that are alike."""
    events = Events.from_arrow(files.read_table(typed[number]))
    keys = content_keys({name: events.columns[name] for name in hash_totals}, len(events), hash_totals)
    order = np.arange(len(events), dtype=np.int32)
    sort_ties(order, events.time, events.entity.codes.astype(np.uint64))
    sort_ties(order, events.time, keys)
    _write_rows(shards, number, reordered(events, order), keys[order])


def _write_rows(shards: Shards, number: int, events: Events, keys: Hashes) -> None:
    """Write a shard's rows with the `keys` that order ties, (rows,), and beside them its entities' ids."""
    events = replace(events, ids=events.entity.canonical())
    files.write_table(shards.file("ids", number), pa.table({"id": events.entity.text}))
    files.write_table(shards.file("rows", number), events.to_arrow().append_column(ORDER_KEY, pa.array(keys)))


def _number_entities(shards: Shards) -> None:
    """Number the entities by their sorted ids, so that seeded splits and permutations are those of a run in memory."""
    by_shard = [files.read_table(shards.file("ids", number))[0].combine_chunks() for number in range(shards.count)]
    ids = pa.concat_arrays(by_shard)
    order = pc.sort_indices(ids)
    ascending = ids.take(order)
    if pc.any(pc.equal(ascending[1:], ascending[:-1])).as_py():
        raise InputError("an entity's id is written in several ways, so its rows fell into different shards")

    rank_of_id = inverse(np.asarray(order).astype(np.int32))
    ends = np.cumsum([len(of_shard) for of_shard in by_shard])
    for shard, ranks in enumerate(np.split(rank_of_id, ends[:-1])):
        files.write_table(shards.file("numbers", shard), pa.table({"number": ranks}))

    # The manifest comes last, so a folder that has one is whole.
    about = {name: getattr(shards, name) for name in ("count", "rows", "dropped_rows", "warnings")}
    write_atomically(shards.folder / _MANIFEST, json.dumps(about).encode(), "the shards' folder")
