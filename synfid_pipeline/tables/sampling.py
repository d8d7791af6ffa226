"""Some of a table's rows, picked as it streams by, so that the whole need not fit in memory."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Hashes, Ints
from .cells import concatenated
from .columns import Categories, Numbers
from .ordering import row_hashes
from .sources import Source, open_table
from .values import WHOLE, is_text, plain, trimmed

Batch = list[pa.ChunkedArray]


class Sample(NamedTuple):
    source: Source
    rows: Ints
    """Their positions in the input."""
    share: float
    """Of the rows, or of those with an entity where there are any."""


def sample(source: Source, names: Sequence[str], ids: Sequence[str], entities: float, rows: float) -> Sample:
    """This share of the entities, whole, and that share of the rows which have none.

    Each is chosen by a hash of its content, so the order of the rows and the size of the batches do not matter.
    """
    at = {name: source.names.index(source.require(name)) for name in dict.fromkeys([*ids, *sorted(names)])}
    counts = np.zeros((2, 2), np.int64)

    def chosen(batch: Batch, _: int) -> Flags:
        batch = [_viewless(column) for column in batch]
        keys = [_hashes(column) for column in batch[: len(ids)]]
        loose = np.any([own == 0 for own in keys], axis=0) if ids else np.ones(len(batch[0]), bool)
        kept = _below(keys, len(loose), entities)
        if loose.any():
            kept[loose] = _below([_hashes(column.filter(loose)) for column in batch], int(loose.sum()), rows)
        counts[:] += [[np.count_nonzero(own & kept), np.count_nonzero(own)] for own in (~loose, loose)]
        return kept

    columns, positions = picked(source, list(at.values()), chosen)
    kept, total = counts[0] if counts[0, 1] else counts[1]
    held = held_like(source, dict(zip(at, columns, strict=True)), f"the sample of {source.shown}")
    return Sample(held, positions, float(kept / max(total, 1)))


def held_like(source: Source, columns: dict[str, pa.ChunkedArray], shown: str) -> Source:
    """Some of a source's cells, under the project's names, as a source that is read as that one is."""
    options = source.options.model_copy(update={"rename": {}, "names": None, "table": None, "query": None})
    held = open_table(pa.table(columns), shown, options)
    held.content = held.content._replace(typed=source.content.typed)
    return held


def picked(source: Source, positions: Sequence[int], chosen: Callable[[Batch, int], Flags]) -> tuple[Batch, Ints]:
    """These columns in the chosen rows, and which those are. `chosen` gets each batch and its first row's position."""
    pieces, rows, start = [], [np.empty(0, np.int32)], 0
    for batch in source.batches(positions):
        kept = np.flatnonzero(chosen(batch, start))
        pieces.append([_viewless(column).take(kept) for column in batch])
        rows.append((kept + start).astype(np.int32))
        start += len(batch[0])
    return [concatenated([piece[i] for piece in pieces]) for i in range(len(positions))], np.concatenate(rows)


def _viewless(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow cannot take rows of Polars' kind of text."""
    return values.cast(pa.large_string()) if pa.types.is_string_view(values.type) else values


def _below(keys: Sequence[Hashes], rows: int, share: float) -> Flags:
    # Salted, as the id 0 would hash to 0 and be in every sample.
    return np.asarray(pd.util.hash_array(row_hashes(keys, rows) + np.uint64(1)) < share * 2.0**64)


def _hashes(values: pa.ChunkedArray) -> Hashes:
    """0 for a null, and the same for 7, 7.0 and "7", whatever else is in the batch."""
    values = plain(values)
    if pa.types.is_temporal(values.type):
        values = values.cast(pa.int32() if values.type == pa.date32() else pa.int64()).cast(pa.float64(), safe=False)
    if pa.types.is_integer(values.type) and any(abs(end or 0) >= 10**15 for end in pc.min_max(values).as_py().values()):
        values = values.cast(pa.large_string())
    if not is_text(values.type):
        return Numbers(np.ascontiguousarray(values.cast(pa.float64()).to_numpy())).hashes()
    found = trimmed(values)
    return Categories(found.codes, pc.replace_substring_regex(found.levels, WHOLE, r"\1")).hashes()
