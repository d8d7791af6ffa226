"""Sources that are a grid of cells, with a header somewhere near the top."""

import glob
import io
import re
import tempfile
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, suggest
from .base import RAGGED, Columns, Source, same

_HEADER_WITHIN = 50


def database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


class Text(Source):
    suffixes = ("",)

    def read(self) -> Columns:
        if self.given.suffix.lower() in (".zip", ".bz2", ".xz"):
            raise ValueError("only gzip (.gz) and Zstandard (.zst) compression can be read. Unpack it first.")
        try:
            return _below_header(self._cells(), self.shown, self.time_column)
        except duckdb.Error as error:  # Its own message quotes the row, which must not reach the summary.
            which = f"line {line[1]} does" if (line := re.search(r"on Line: (\d+)", str(error))) else "its lines do"
            raise ValueError(f"{which} not split into the same cells throughout. {RAGGED}") from None

    def _cells(self) -> pa.Table:
        options = self.options
        given: dict[str, Any] = {"sep": options.separator, "skiprows": options.header_row and options.header_row - 1}
        with tempfile.TemporaryDirectory() as folder:
            # DuckDB knows few encodings, takes one kind of line end per file, and counts a line of spaces as a row.
            with (
                io.TextIOWrapper(pa.input_stream(self.given), options.encoding or "utf-8") as lines,
                (copy := Path(folder, "table.csv")).open("w", encoding="utf-8") as plain,
            ):
                plain.writelines("\n" if line.isspace() else line for line in lines)
            # Cells stay text: the real table decides each column's type, and ids keep their zeros and digits.
            # Quoting is fixed, as the sniffer sees only the first rows and takes apostrophes for quotes.
            cells = database().read_csv(
                glob.escape(str(copy)),
                header=False,
                all_varchar=True,
                quotechar='"',
                escapechar='"',
                comment="",
                hive_partitioning=False,
                **{name: value for name, value in given.items() if value is not None},
            )
            return cells.to_arrow_table()


class Workbook(Source):
    suffixes = (".xlsx", ".xlsm", ".xls", ".ods")

    def read(self) -> Columns:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            book = CalamineWorkbook.from_path(self.given)
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        except CalamineError as error:
            raise InputError(f"cannot read {self.shown} as a workbook: {error}") from None
        filled = [name for name, sheet in sheets.items() if sheet.height]
        if self.options.sheet is None and len(filled) != 1:
            raise InputError(f"{self.shown} has {len(filled)} sheets with data. Set `sheet`. {suggest('', filled)}")
        if (name := self.options.sheet or filled[0]) not in sheets:
            raise InputError(f"{self.shown} has no sheet {name!r}. {suggest(name, sheets)}")
        rows = sheets[name].to_python(skip_empty_area=False)[(self.options.header_row or 1) - 1 :]
        grid = pa.table(
            {str(i): [str(cell) or None for cell in cells] for i, cells in enumerate(zip(*rows, strict=True))}
        )
        return _below_header(grid, self.shown, self.time_column)


def _below_header(cells: pa.Table, shown: str, time_column: str | None) -> Columns:
    """Split a grid of text at the row that names the time column, or else at the first full row."""
    top = [[(cell or "").strip() for cell in row.values()] for row in cells[:_HEADER_WITHIN].to_pylist()]
    if not top:
        raise InputError(f"{shown} is empty")
    named = [i for i, row in enumerate(top) if time_column and any(same(cell, time_column) for cell in row)]
    widths = [sum(map(bool, row)) for row in top]
    header = (named or [i for i, width in enumerate(widths) if 2 * width > max(widths)] or [0])[0]
    body = cells.slice(header + 1)
    filled = pa.repeat(False, len(body))
    for column in body.columns:
        filled = pc.or_(filled, pc.fill_null(pc.not_equal(pc.utf8_trim_whitespace(column), ""), False))
    kept = [i for i, name in enumerate(top[header]) if name]
    return [top[header][i] for i in kept], lambda i: body.column(kept[i]).filter(filled)
