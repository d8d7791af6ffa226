"""CSV, TSV and the like, packed or not."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ..times import database
from .base import RAGGED, Source
from .files import LONG_LINE, Scratch, blocks, opened
from .grid import HEADER_WITHIN, header_of
from .parts import BATCH_ROWS, Columns

_HELD = 2**25
"""A file of up to this many bytes is parsed at once. A larger one waits to be asked for, whole or in batches."""
_SPACES = re.compile(r"\n[^\S\n]+(?=\n|\Z)")


class Text(Source):
    suffixes = ("",)
    accepts = ("names",)

    def read(self) -> Columns:
        if self.given.suffix.lower() in (".zip", ".bz2", ".xz"):
            raise ValueError("only gzip (.gz) and Zstandard (.zst) compression can be read. Unpack it first.")
        options, scratch = self.options, Scratch()
        # DuckDB knows few encodings, takes one kind of line end per file, and counts a line of spaces as a row.
        with opened(self.given, options.encoding) as text, (scratch.folder / "table.csv").open("wb") as copy:
            size = sum(copy.write(_SPACES.sub("\n", f"\n{block}")[1:].encode()) for block in blocks(text))
        # With no header to miss, rows that the sniffer took for a title would be lost in silence.
        skipped = options.header_row - 1 if options.header_row else 0 if options.names else None
        given = {key: own for key, own in {"sep": options.separator, "skiprows": skipped}.items() if own is not None}

        def parsed() -> duckdb.DuckDBPyRelation:
            return _parsed(glob.escape(str(scratch.folder / "table.csv")), given)

        with _splitting():
            top = (parsed().limit(HEADER_WITHIN) if size > _HELD else parsed()).to_arrow_table()
        rows = [[(cell or "").strip() for cell in row.values()] for row in top[:HEADER_WITHIN].to_pylist()]
        header = header_of(rows, self)
        kept = list(header.names)

        @cache
        def whole() -> pa.Table:
            with _splitting():
                return _filled((parsed().to_arrow_table() if size > _HELD else top)[header.body :])

        def batches(positions: Sequence[int]) -> Iterator[list[pa.ChunkedArray]]:
            with _splitting():
                for number, batch in enumerate(parsed().to_arrow_reader(BATCH_ROWS)):
                    body = _filled(pa.table(batch)[0 if number else header.body :])
                    yield [body.column(kept[position]) for position in positions]

        names, streamed = list(header.names.values()), batches if size > _HELD else None
        if not streamed:
            scratch.remove()
        return Columns(names, lambda i: whole().column(kept[i]), streamed, typed=False, headless=header.headless)


def _parsed(path: str, given: dict[str, Any]) -> duckdb.DuckDBPyRelation:
    # Cells stay text: the real table decides each column's type, and ids keep their zeros and digits.
    # Quoting is fixed, as the sniffer sees only the first rows and takes apostrophes for quotes.
    fixed: dict[str, Any] = {"quotechar": '"', "escapechar": '"', "comment": "", "hive_partitioning": False}
    return database().read_csv(path, header=False, all_varchar=True, **fixed, **given)


@contextmanager
def _splitting() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:  # DuckDB's own message quotes the row, which must not reach the summary.
        if "Maximum line size" in str(error):
            raise ValueError(LONG_LINE) from None
        which = f"line {line[1]} does" if (line := re.search(r"on Line: (\d+)", str(error))) else "its lines do"
        raise ValueError(f"{which} not split into the same cells throughout. {RAGGED}") from None


def _filled(cells: pa.Table) -> pa.Table:
    """Without the rows in which every cell is blank."""
    filled = pa.repeat(False, len(cells))
    for column in cells.columns:
        filled = pc.or_(filled, pc.fill_null(pc.not_equal(pc.utf8_trim_whitespace(column), ""), False))
        if pc.all(filled).as_py():
            return cells
    return cells.filter(filled)
