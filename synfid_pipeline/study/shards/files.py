"""The files through which shards exchange rows. Each appears whole or not at all, so a killed run can resume.

A file of *pieces* has a record batch for each shard that is to read it.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...compiled import Longs
from ...store.entries import writing

_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def numbered(folder: Path, stem: str, count: int) -> list[Path]:
    """The files of one stage, one for each of `count` shards."""
    return [folder / f"{stem}-{number:05}.arrow" for number in range(count)]


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which is renamed to `path` once the block has succeeded."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    with writing("the shards' folder"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_table(path: Path, table: pa.Table, about: Any = None) -> None:
    """`about` is any JSON value, which `read_about` gives back without reading a row."""
    table = _with_about(table, about).unify_dictionaries()
    with whole_file(path) as partial, pa.ipc.new_file(str(partial), table.schema, options=_COMPRESSED) as writer:
        writer.write_table(table)


def read_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(str(path)).read_all()


def read_about(path: Path) -> Any:
    return json.loads(pa.ipc.open_file(str(path)).schema.metadata[b"about"])


def write_pieces(path: Path, table: pa.Table, shard: Longs, count: int) -> None:
    """Write each row for its `shard`, (rows,), keeping their order. `read_about` gives the pieces' lengths."""
    lengths = np.bincount(shard, minlength=count)
    table = _with_about(table.take(np.argsort(shard, kind="stable")), lengths.tolist())
    rows = pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
    with whole_file(path) as partial, pa.ipc.new_file(str(partial), table.schema, options=_COMPRESSED) as writer:
        for start, end in pairwise(np.cumsum([0, *lengths])):
            writer.write_batch(rows.slice(start, end - start))


def read_pieces(paths: list[Path], shard: int) -> list[pa.RecordBatch]:
    """What each of these files holds for one shard."""
    return [pa.ipc.open_file(str(path)).get_batch(shard) for path in paths]


def largest_shard(paths: list[Path]) -> int:
    """The most rows that these files of pieces hold, between them, for any one shard."""
    lengths = [read_about(path) for path in paths]  # (file, shard)
    return int(np.sum(lengths, axis=0).max())


def _with_about(table: pa.Table, about: Any) -> pa.Table:
    return table.replace_schema_metadata((table.schema.metadata or {}) | {b"about": json.dumps(about)})
