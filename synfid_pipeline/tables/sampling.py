"""Some of a table's rows, picked as it streams by, so that the whole need not fit in memory.

A `Source` is a table as it was given, which can be read in batches of rows.
"""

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
"""Some rows of a table, as a list of columns."""


class Sample(NamedTuple):
    source: Source
    rows: Ints
    """Their positions in the input."""
    share: float
    """Of the rows, or of those with an entity where there are any."""


def sample(source: Source, names: Sequence[str], ids: Sequence[str], entity_share: float, row_share: float) -> Sample:
    """A share of the entities, whole, and a share of the rows which have no entity.

    Each is chosen by a hash of its content, so the order of the rows and the size of the batches do not matter.

    Args:
        source: The table.
        names: The columns to keep, beside `ids`.
        ids: The columns that together name the entity. Empty for a table without ids.
        entity_share: The chance that an entity is kept.
        row_share: The chance that a row without an entity is kept.
    """
    positions = {name: source.position(name) for name in dict.fromkeys([*ids, *sorted(names)])}
    rows_seen = rows_with_id = kept_with_id = 0

    def is_drawn(batch: Batch, _: int) -> Flags:
        nonlocal rows_seen, rows_with_id, kept_with_id
        batch = [_viewless(column) for column in batch]
        rows = len(batch[0])
        id_hashes = [_hashes(column) for column in batch[: len(ids)]]
        lacks_id = np.any([hashes == 0 for hashes in id_hashes], axis=0) if ids else np.ones(rows, bool)
        is_kept = _falls_in_share(id_hashes, rows, entity_share)
        if lacks_id.any():
            cell_hashes = [_hashes(column.filter(lacks_id)) for column in batch]
            is_kept[lacks_id] = _falls_in_share(cell_hashes, int(lacks_id.sum()), row_share)
        rows_seen += rows
        rows_with_id += int(np.count_nonzero(~lacks_id))
        kept_with_id += int(np.count_nonzero(~lacks_id & is_kept))
        return is_kept

    columns, kept_rows = picked(source, list(positions.values()), is_drawn)
    share = kept_with_id / rows_with_id if rows_with_id else len(kept_rows) / max(rows_seen, 1)
    held = held_like(source, dict(zip(positions, columns, strict=True)), f"the sample of {source.shown}")
    return Sample(held, kept_rows, share)


def held_like(source: Source, columns: dict[str, pa.ChunkedArray], shown: str) -> Source:
    """Some of a source's cells, under the project's names, as a source that is read as that one is."""
    options = source.options.model_copy(update={"rename": {}, "names": None, "table": None, "query": None})
    held = open_table(pa.table(columns), shown, options)
    held.content = held.content._replace(typed=source.content.typed)
    return held


def picked(source: Source, positions: Sequence[int], chosen: Callable[[Batch, int], Flags]) -> tuple[Batch, Ints]:
    """Stream a source, and keep some rows of the columns at `positions`.

    `chosen` gets each batch and the position of its first row, and returns a flag for each of its rows.

    Returns:
        The columns with the chosen rows only, and the positions of those rows in the source.
    """
    pieces, rows, start = [], [np.empty(0, np.int32)], 0
    for batch in source.batches(positions):
        kept = np.flatnonzero(chosen(batch, start))
        pieces.append([_viewless(column).take(kept) for column in batch])
        rows.append((kept + start).astype(np.int32))
        start += len(batch[0])
    # `pieces` is by batch, and then by column.
    columns = [concatenated([piece[column] for piece in pieces]) for column in range(len(positions))]
    return columns, np.concatenate(rows)


def entity_hashes(ids: Batch, rows: int) -> tuple[Hashes, Flags]:
    """For each of a batch's rows, a hash of these columns that no batch's types alter, and whether it lacks an id."""
    hashes = [_hashes(_viewless(column)) for column in ids]
    lacks_id = np.any([of_column == 0 for of_column in hashes], axis=0) if ids else np.ones(rows, bool)
    return row_hashes(hashes, rows), lacks_id


def _viewless(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column, as ordinary text if it is a string view, as Polars' text is. Arrow cannot take rows of those."""
    return values.cast(pa.large_string()) if pa.types.is_string_view(values.type) else values


def _falls_in_share(columns: Sequence[Hashes], rows: int, share: float) -> Flags:
    """Whether each row's hash over these columns lies in the lowest `share` of all hashes."""
    # Salted, as the id 0 would hash to 0 and be in every sample.
    return np.asarray(pd.util.hash_array(row_hashes(columns, rows) + np.uint64(1)) < share * 2.0**64)


def _hashes(values: pa.ChunkedArray) -> Hashes:
    """A hash of each cell: 0 for a null, and the same for 7, 7.0 and "7", whatever else is in the batch."""
    values = plain(values)
    if pa.types.is_temporal(values.type):
        values = values.cast(pa.int32() if values.type == pa.date32() else pa.int64()).cast(pa.float64(), safe=False)
    if pa.types.is_integer(values.type):
        extremes = pc.min_max(values).as_py().values()
        if any(abs(extreme or 0) >= 10**15 for extreme in extremes):  # A float could lose their last digits.
            values = values.cast(pa.large_string())
    if not is_text(values.type):
        return Numbers(np.ascontiguousarray(values.cast(pa.float64()).to_numpy())).hashes()
    cells = trimmed(values)
    return Categories(cells.codes, pc.replace_substring_regex(cells.levels, WHOLE, r"\1")).hashes()
