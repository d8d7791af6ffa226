"""A table's columns, and one table made of parts whose columns and types may differ."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset

from ..cells import concatenated
from ..values import plain
from .files import Scratch

BATCH_ROWS = 2**18
Batches = Callable[[Sequence[int]], Iterator[list[pa.ChunkedArray]]]
"""Gives the columns at some positions, a batch of rows at a time."""


class OpenedTable(NamedTuple):
    """A table that has been opened: its headers, and the means to read its columns."""

    names: list[str]
    fetch: Callable[[int], Any]
    """The whole column at a position."""
    batches: Batches | None = None
    """For a table that need not fit in memory."""
    warnings: Sequence[str] = ()
    typed: bool = True
    """False where every cell is text."""
    headless: int = 0
    """Where the names look like a row of data, the number of columns."""
    metadata: dict[bytes, bytes] | None = None
    """That of the Arrow schema, where the table has one."""
    unnamed: Sequence[str] = ()
    """Columns that are left out for having no name, and may hold ids. `rename` knows them by these names."""
    titles: int = 0
    closing: int = 0
    """How many lines above the header, and after the last row, are no part of the table."""
    separator: str | None = None
    """Of a text file."""
    uneven: Sequence[str] = ()
    """The columns that only some of its files have."""


def may_be_ids(values: pa.ChunkedArray | pa.Array) -> bool:
    """Whether values repeat, as those of a row number do not."""
    present = plain(values[:BATCH_ROWS]).drop_null()
    return bool(0 < pc.count_distinct(present).as_py() < len(present))


def batches_of(part: OpenedTable, positions: list[int], *, whole: bool = False) -> Iterable[list[pa.ChunkedArray]]:
    """These columns in batches, or in one if `whole`. For no positions the first comes, to tell the number of rows."""
    positions = positions or [0]
    if part.batches and not whole:
        return part.batches(positions)
    return [[part.fetch(position) for position in positions]]


def with_constants(part: OpenedTable, constants: Mapping[str, str | None]) -> OpenedTable:
    """The table with further columns that have one value each, by name, unless it has them already."""
    added = {name: pa.scalar(value, pa.string()) for name, value in constants.items() if name not in part.names}
    if not added:
        return part
    width, values = len(part.names), list(added.values())  # The added columns have the positions from `width` on.

    def constant(position: int, rows: int) -> pa.ChunkedArray:
        return pa.chunked_array([pa.repeat(values[position - width], rows)])

    def fetch(position: int) -> Any:
        return part.fetch(position) if position < width else constant(position, len(part.fetch(0)))

    def batches(positions: Sequence[int]) -> Iterator[list[pa.ChunkedArray]]:
        stored = [position for position in positions if position < width]
        for batch in batches_of(part, stored):
            rows = len(batch[0])
            yield [batch[stored.index(i)] if i < width else constant(i, rows) for i in positions]

    return part._replace(names=[*part.names, *added], fetch=fetch, batches=batches)


def gathered(small: Iterable[pa.RecordBatch]) -> Iterator[list[pa.ChunkedArray]]:
    """Small batches joined into ones large enough to repay what each costs to handle, as lists of columns."""
    waiting, rows = [], 0
    for batch in small:
        waiting.append(batch)
        rows += len(batch)
        if rows >= BATCH_ROWS:
            yield pa.Table.from_batches(waiting).columns
            waiting, rows = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting).columns


def of_dataset(dataset: pyarrow.dataset.Dataset, names: list[str]) -> OpenedTable:
    """These columns of an Arrow dataset, each read only when it is asked for."""

    def batches(positions: Sequence[int]) -> Iterator[list[pa.ChunkedArray]]:
        # A file at a time and with no reading ahead, which piles up when the consumer is slower.
        wanted, options = [names[position] for position in positions], {"batch_readahead": 0, "use_threads": False}
        files = dataset.get_fragments()
        return gathered(batch for file in files for batch in file.to_batches(dataset.schema, wanted, **options))

    def fetch(position: int) -> pa.ChunkedArray:
        return dataset.to_table(columns=[names[position]]).column(0)

    return OpenedTable(names, fetch, batches, metadata=dataset.schema.metadata)


def joined(parts: Sequence[OpenedTable]) -> OpenedTable:
    """The parts end to end, matched by name. A column that a part lacks is null there."""
    if len(parts) == 1:
        return parts[0]
    names = list(dict.fromkeys(name for part in parts for name in part.names))

    def pieces(part: OpenedTable, positions: Sequence[int], *, whole: bool) -> Iterator[list[pa.ChunkedArray]]:
        """One part's batches of the columns at these positions of the joined table."""
        wanted = [names[position] for position in positions]
        for name in wanted:
            if part.names.count(name) > 1:
                raise ValueError(f"a file has several columns named {name!r}. Rename all but one.")
        present = [name for name in dict.fromkeys(wanted) if name in part.names]
        for batch in batches_of(part, [part.names.index(name) for name in present], whole=whole):
            columns = dict(zip(present, batch, strict=False))
            rows = len(batch[0])
            yield [columns[name] if name in columns else pa.chunked_array([pa.nulls(rows)]) for name in wanted]

    def fetch(position: int) -> pa.ChunkedArray:
        return concatenated([piece[0] for part in parts for piece in pieces(part, [position], whole=True)])

    return OpenedTable(
        names,
        fetch,
        lambda positions: (piece for part in parts for piece in pieces(part, positions, whole=False)),
        typed=any(part.typed for part in parts),
        headless=max(part.headless for part in parts),
        unnamed=[name for part in parts for name in part.unnamed],
        titles=sum(part.titles for part in parts),
        closing=sum(part.closing for part in parts),
        separator=parts[0].separator if parts else None,
        uneven=[name for name in names if any(name not in part.names or name in part.uneven for part in parts)],
    )


def joined_files(parts: Sequence[OpenedTable]) -> OpenedTable:
    """The files `joined`, with their warnings, and one for each column that only some of them have."""
    table = joined(parts)
    warnings = [warning for part in parts for warning in part.warnings]
    for name in table.uneven:
        warnings.append(f"Only some of the files have the column {name!r}; it is null in the others.")
    return table._replace(warnings=list(dict.fromkeys(warnings)))


def spool(tables: Iterable[pa.Table], folder: Path) -> None:
    """Write rows that can be had only once, as they come: a numbered Arrow file for each table."""
    options = pa.ipc.IpcWriteOptions(compression="lz4", unify_dictionaries=True)
    for number, table in enumerate(tables):
        with pa.ipc.new_file(str(folder / f"{number:08}.arrow"), table.schema, options=options) as writer:
            writer.write_table(table)


def spooled(place: Path | Scratch) -> OpenedTable:
    """The table that `spool` wrote into a folder. A Scratch is kept alive for as long as the result is."""

    def folder() -> Path:
        return place.folder if isinstance(place, Scratch) else place

    def part(name: str) -> OpenedTable:
        def reader(positions: Sequence[int]) -> pa.ipc.RecordBatchFileReader:
            options = pa.ipc.IpcReadOptions(included_fields=list(positions))
            return pa.ipc.open_file(str(folder() / name), options=options)

        return OpenedTable(reader([]).schema.names, lambda position: reader([position]).read_all().column(0))

    return joined([part(file.name) for file in sorted(folder().glob("*.arrow"))])
