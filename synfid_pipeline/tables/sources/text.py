"""CSV, TSV and the like, packed or not. Every line is a row, a header, a title, a closing line or an error.

A `CellGrid` says where the table lies among the file's lines. A *closing line* is a total or a note below the rows.
"""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, islice
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import matches
from ..duck import new_connection
from ..values import MISSING
from .base import RAGGED, Source
from .dialects import TextDialect, dialect_of, unquoted
from .files import LONG_LINE, Scratch, blocks, opened
from .grid import MOST_CLOSING, TOP, CellGrid, Row, grid_of, shape_of
from .parts import BATCH_ROWS, OpenedTable

_HELD = 2**25
"""A file of up to this many bytes is parsed at once. A larger one waits to be asked for, whole or in batches."""
_END_LINES = 20 * TOP
"""Looked at, at each end of a file. Blank lines count."""
_SPACES = re.compile(r"\n(?:[^\S\n]+(?=\n|\Z)|\ufeff)")
"""A line of spaces, or the byte order mark of a file that was appended."""
_IN_SINGLE_QUOTES = r"(?s)^\s*'(.*)'\s*$"
_OTHER_FORMATS = {
    (".zip", ".bz2", ".xz", ".snappy", ".lz4", ".deflate"): (
        "only gzip (.gz) and Zstandard (.zst) compression can be read. Unpack it first."
    ),
    (".orc", ".avro"): "ORC and Avro are not read. Write it as Parquet.",
}


class Text(Source):
    """Any file that no other kind of source takes."""

    suffixes = ("",)
    accepts = ("names",)

    def read(self) -> OpenedTable:
        """The file's columns, all as text. A small file is parsed now, and a large one when its rows are asked for."""
        for suffixes, refusal in _OTHER_FORMATS.items():
            if self.given.suffix.lower() in suffixes:
                raise ValueError(refusal)
        body = self._body()
        kept = list(body.grid.names)  # For each column that is read, its position in the file.
        is_large = body.file.stat().st_size > _HELD
        top = body.table(BATCH_ROWS if is_large else None)
        if self.options.quote is None:
            body.single_quoted = [i for i, cells in enumerate(top.columns) if _is_single_quoted(cells)]
        if not is_large:
            body.scratch.remove()

        @cache
        def whole() -> pa.Table:
            return body.cleaned(body.table() if is_large else top)

        def batches(positions: Sequence[int]) -> Iterator[list[pa.ChunkedArray]]:
            for batch in map(body.cleaned, body.batches()):
                yield [batch.column(kept[position]) for position in positions]

        return OpenedTable(
            list(body.grid.names.values()),
            lambda position: whole().column(kept[position]),
            batches if is_large else None,
            titles=body.grid.titles,
            closing=body.closing,
            typed=False,
            separator=body.dialect.separator,
            headless=body.grid.headless,
            unnamed=body.grid.unnamed(top.column),
        )

    def _body(self) -> "_Body":
        """Find the table in the file, and copy its lines of data for DuckDB to parse.

        DuckDB knows few encodings and takes one kind of line end per file. It is told the dialect and the width, since
        its sniffer would skip any lines before the widest.
        """
        options, skipped = self.options, (self.options.header_row or 1) - 1
        with opened(self.given, options.encoding) as text:
            titles = sum(bool(line.strip()) for line in islice(text, skipped))
            pieces = (_SPACES.sub("\n", f"\n{block}")[1:] for block in blocks(text))

            # The first lines show the separator, the header and what a row looks like.
            first_block = next(pieces, "")
            lines = first_block.split("\n", _END_LINES)[:_END_LINES]
            dialect = dialect_of(lines, self)
            dialect_of_top = dialect if options.escape else dialect.with_escape_for(lines)
            top = list(islice(dialect_of_top.rows(lines), TOP))
            grid = grid_of([unquoted(row) for row, _ in top], self)
            lines_before_row = [0, *(lines_so_far for _, lines_so_far in top)]  # A row may have several lines.
            above = lines_before_row[grid.body]

            # All lines below the header are copied.
            grid = replace(grid, titles=grid.titles + titles)
            body = _Body(grid, dialect, lines_above=skipped + above, doubts_quotes=options.quote is None)
            rest = first_block.split("\n", above)[above:]
            last_lines, with_backslash = body.copy(chain(rest, pieces))
        if not options.escape:
            body.dialect = dialect.with_escape_for(with_backslash)
        body.cut_closing_lines(last_lines)
        return body


@dataclass
class _Body:
    """The lines of data, in a temporary UTF-8 file."""

    grid: CellGrid
    dialect: TextDialect
    lines_above: int
    """How many lines of the original file come before these, for the line numbers in messages."""
    doubts_quotes: bool
    """Whether a quote may be a stray one, as no setting says that quotes are meant."""
    closing: int = 0
    """How many closing lines were cut off."""
    single_quoted: list[int] = field(default_factory=list)
    """The columns whose every value is in single quotes."""
    has_quotes: bool = False
    scratch: Scratch = field(default_factory=Scratch)

    @property
    def file(self) -> Path:
        return self.scratch.folder / "table.csv"

    def copy(self, pieces: Iterator[str]) -> tuple[list[str], list[str]]:
        """Write these whole lines. Returns the last of them, and some that have a backslash before a quote."""
        last_lines, with_backslash, quote = [""], list[str](), self.dialect.quote
        with self.file.open("wb") as copy:
            for piece in pieces:
                copy.write(piece.encode())
                last_lines = (last_lines[:-1] + piece.rsplit("\n", _END_LINES))[-_END_LINES:]
                if quote and quote in piece:
                    self.has_quotes = True
                    if len(with_backslash) < _END_LINES and f"\\{quote}" in piece:
                        with_backslash += [line for line in piece.split("\n") if f"\\{quote}" in line][:_END_LINES]
        return last_lines, with_backslash

    def cut_closing_lines(self, last_lines: list[str]) -> None:
        """Cut totals and notes off the end of the copy, whose `last_lines` these are, and count them.

        Blank lines go with them, as those may have any number of separators.
        """
        quote, size = self.dialect.quote, self.file.stat().st_size
        # From the last line upwards, gather those that are not blank, as rows, and the byte at which each ends.
        end = size + 1  # As if the last line had a line end too.
        bottom: list[Row] = []
        ends: list[int] = []
        for line in reversed(last_lines):
            is_open = quote and line.replace(f"\\{quote}", "").count(quote) % 2  # It may end a cell of several lines.
            rows = [unquoted(row) for row, _ in self.dialect.rows([line])][:1]
            if is_open or (rows and len(bottom) == MOST_CLOSING):
                break
            bottom += rows
            ends += [end] * len(rows)
            end -= len(line.encode()) + 1
        self.closing = self.grid.closing_lines(bottom[::-1])
        end_of_last_row = ends[self.closing] if self.closing < len(ends) else end
        with self.file.open("r+b") as copy:
            copy.truncate(min(end_of_last_row, size))

    def _parsed(self) -> duckdb.DuckDBPyRelation:
        # Cells stay text: the real table decides each column's type, and ids keep their zeros and digits.
        return new_connection().read_csv(
            glob.escape(str(self.file)),
            auto_detect=False,
            header=False,
            columns={f"column_{position}": "VARCHAR" for position in range(self.grid.width)},
            sep=self.dialect.separator,
            quotechar=self.dialect.quote,
            escapechar=self.dialect.escape,
            hive_partitioning=False,
        )

    def table(self, limit: int | None = None) -> pa.Table:
        """All rows, or the first `limit`, with every cell as text."""
        with self._splitting():
            return (self._parsed().limit(limit) if limit else self._parsed()).to_arrow_table()

    def batches(self) -> Iterator[pa.Table]:
        with self._splitting():
            yield from map(pa.table, self._parsed().to_arrow_reader(BATCH_ROWS))

    @contextmanager
    def _splitting(self) -> Iterator[None]:
        """Around parsing, so that a failure names the line and quotes none of it."""
        try:
            yield
        except (duckdb.Error, OSError) as error:  # DuckDB's own message quotes the row.
            if "Maximum line size" in str(error):
                raise ValueError(LONG_LINE) from None
            line = re.search(r"on Line: (\d+)", str(error))
            which = f"line {int(line[1]) + self.lines_above} does" if line else "its lines do"
            raise ValueError(f"{which} not split into the same cells as the header. {RAGGED}") from None

    def cleaned(self, cells: pa.Table) -> pa.Table:
        """The parsed cells without blank rows, repeats of the header, and single quotes."""
        if self.has_quotes and self.doubts_quotes:
            self._refuse_swallowed_rows(cells)
        for position in self.single_quoted:
            bare = pc.replace_substring_regex(cells.column(position), _IN_SINGLE_QUOTES, r"\1")
            cells = cells.set_column(position, cells.column_names[position], pc.replace_substring(bare, "''", "'"))
        cells = _without(cells, [""] * self.grid.width)
        return _without(cells, self.grid.header) if self.grid.width > 1 and not self.grid.headless else cells

    def _refuse_swallowed_rows(self, cells: pa.Table) -> None:
        """Raise a ValueError if a quoted cell seems to hold whole rows.

        A stray quote that opens one row's cell, and another that ends a later row's, make one cell of all between.
        """
        if self.grid.time is None:
            return
        separator, time_shape = self.dialect.separator, self.grid.shapes[self.grid.time]
        for column in cells.columns:
            for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
                lines = [line for line in cell.split("\n") if line]
                # From one row's cell to the same cell n rows on lie the separators of n whole rows.
                is_rows = len(lines) > 1 and cell.count(separator) == (len(lines) - 1) * (self.grid.width - 1)
                if is_rows and any(shape_of(part) == time_shape for line in lines for part in line.split(separator)):
                    raise ValueError(
                        f"one quoted cell holds {len(lines)} lines that look like rows. Remove the stray quote, or "
                        "set `quote` to '' if no cell is quoted, or to '\"' if the cell is meant."
                    )


def _is_single_quoted(cells: pa.ChunkedArray) -> bool:
    """Whether a text column's first values are all in single quotes, but for missing ones."""
    present = cells[:10_000].drop_null()
    is_quoted = matches(present, _IN_SINGLE_QUOTES)
    return bool(is_quoted.any() and (is_quoted | matches(present, rf"{MISSING}|^\s*$")).all())


def _without(cells: pa.Table, row: Row) -> pa.Table:
    """The table without the rows that equal this one. The first column nearly always shows that there are none."""
    if not row:
        return cells
    is_same = pa.repeat(True, len(cells))
    for column, cell in zip(cells.columns, row, strict=False):
        is_same = pc.and_(is_same, pc.fill_null(pc.equal(pc.utf8_trim_whitespace(column), cell), not cell))
        if not pc.any(is_same).as_py():
            return cells
    return cells.filter(pc.invert(is_same))
