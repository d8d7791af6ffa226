"""Files and in-memory tables as named Arrow columns, read one at a time and only when asked for."""

import glob
import io
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.json

from ..config.sources import ReadOptions
from ..errors import InputError, suggest

_HEADER_WITHIN = 50
_ENCODING = "it is not in the expected encoding. Set `encoding`, such as cp1252 or utf-16."
_RAGGED = "Look for a stray separator or quote, or set `separator` and `header_row`."


@dataclass(frozen=True)
class Source:
    shown: str
    """What messages call this table."""
    names: list[str]
    fetch: Callable[[int], Any]
    options: ReadOptions

    def find(self, name: str) -> str | None:
        """The column of this name or else, as spreadsheets retype headers, of this name in another letter case."""
        matches = [own for own in self.names if own == name] or [own for own in self.names if _same(own, name)]
        if len(matches) > 1:
            raise InputError(f"{self.shown} has {len(matches)} columns named {name!r}. Rename all but one.")
        return matches[0] if matches else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            hint = f" Its lines do not split into the same cells. {_RAGGED}" if len(self.names) == 1 else ""
            raise InputError(f"{self.shown} has no column {name!r}. {suggest(name, self.names)}{hint}")
        return found

    def column(self, name: str) -> pa.ChunkedArray:
        position = self.names.index(self.require(name))
        with _reading(self.shown):
            values = self.fetch(position)
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def _same(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def open_table(table: Any, shown: str, options: ReadOptions, *, time_column: str | None = None) -> Source:
    """Open a path, or a pandas, Arrow or Polars table. `time_column` marks the header among title rows."""
    if isinstance(table, str | os.PathLike):
        with _reading(shown):
            names, fetch = _open_file(Path(table), shown, options, time_column)
    elif isinstance(table, pd.DataFrame):
        in_index = [name for name in table.index.names if name is not None and name not in table.columns]
        frame = table.reset_index(in_index) if in_index else table
        names, fetch = [str(name) for name in frame.columns], lambda i: _from_pandas(frame.iloc[:, i])
    elif hasattr(table, "__arrow_c_stream__"):
        arrow = pa.table(table)
        names, fetch = arrow.column_names, arrow.column
    else:
        raise InputError(f"{shown} must be a path or a pandas, Arrow or Polars table, not {type(table).__name__}")
    return Source(shown, names, fetch, options)


def _from_pandas(series: pd.Series) -> Any:
    try:
        # Arrow's search for NaN is much slower than NumPy's.
        return pa.array(series, from_pandas=series.dtype != "float64" or series.hasnans)
    except (pa.ArrowException, OverflowError):  # Values of mixed types meet as text.
        return pa.array(series.astype("string"), from_pandas=True)


@contextmanager
def _reading(shown: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except duckdb.Error as error:
        raise InputError(f"cannot read {shown}: {_text_file_problem(str(error))}") from None
    except UnicodeError:
        raise InputError(f"cannot read {shown}: {_ENCODING}") from None
    except (OSError, ValueError, pa.ArrowException) as error:
        # The summary repeats this message, and holds no absolute path.
        cause = re.sub(r"'(/|[A-Z]:\\)[^']*'", "the file", getattr(error, "strerror", None) or str(error))
        raise InputError(f"cannot read {shown}: {cause}") from None


def _text_file_problem(message: str) -> str:
    """DuckDB's own message quotes the row, which must not reach the summary."""
    line = re.search(r"Error on Line: (\d+)", message)
    return f"{f'line {line[1]} does' if line else 'its lines do'} not split into the same cells throughout. {_RAGGED}"


Opened = tuple[list[str], Callable[[int], Any]]


def _open_file(path: Path, shown: str, options: ReadOptions, time_column: str | None) -> Opened:
    if not path.exists():
        raise InputError(f"{shown} does not exist")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{shown} is empty")
    kind = Path(re.sub(r"\.(gz|zst)$", "", path.name.lower())).suffix
    if path.is_dir() or kind in (".parquet", ".pq", ".feather", ".arrow"):
        form = "feather" if kind in (".feather", ".arrow") else "parquet"
        dataset = pyarrow.dataset.dataset(path, format=form, partitioning="hive" if path.is_dir() else None)
        # pandas saves the row numbers of a filtered or shuffled frame under such a name.
        names = [name for name in dataset.schema.names if not re.fullmatch(r"__index_level_\d+__", name)]
        return names, lambda i: dataset.to_table(columns=[names[i]]).column(0)
    if kind in (".jsonl", ".ndjson", ".json"):
        table = pyarrow.json.read_json(pa.input_stream(path))
        return table.column_names, table.column
    if kind in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _below_header(_sheet_cells(path, shown, options), shown, time_column)
    if kind in (".zip", ".bz2", ".xz"):
        raise InputError(f"{shown}: only gzip (.gz) and Zstandard (.zst) compression can be read. Unpack it first.")
    return _below_header(_text_cells(path, options), shown, time_column)


def _text_cells(path: Path, options: ReadOptions) -> pa.Table:
    given: dict[str, Any] = {"sep": options.separator, "skiprows": options.header_row and options.header_row - 1}
    with tempfile.TemporaryDirectory() as folder:
        # DuckDB knows few encodings, takes one kind of line end per file, and counts a line of spaces as a row.
        with (
            io.TextIOWrapper(pa.input_stream(path), options.encoding or "utf-8") as lines,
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


def _sheet_cells(path: Path, shown: str, options: ReadOptions) -> pa.Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"cannot read {shown} as a workbook: {error}") from None
    filled = [name for name, sheet in sheets.items() if sheet.height]
    if options.sheet is None and len(filled) != 1:
        raise InputError(f"{shown} has {len(filled)} sheets with data. Set `sheet`. {suggest('', filled)}")
    if (name := options.sheet or filled[0]) not in sheets:
        raise InputError(f"{shown} has no sheet {name!r}. {suggest(name, sheets)}")
    rows = sheets[name].to_python(skip_empty_area=False)[(options.header_row or 1) - 1 :]
    return pa.table({str(i): [str(cell) or None for cell in cells] for i, cells in enumerate(zip(*rows, strict=True))})


def _below_header(cells: pa.Table, shown: str, time_column: str | None) -> Opened:
    """Split a grid of text at the row that names the time column, or else at the first full row."""
    top: Sequence[list[str]] = [
        [(cell or "").strip() for cell in row.values()] for row in cells.slice(0, _HEADER_WITHIN).to_pylist()
    ]
    if not top:
        raise InputError(f"{shown} is empty")
    named = [i for i, row in enumerate(top) if time_column and any(_same(cell, time_column) for cell in row)]
    widths = [sum(map(bool, row)) for row in top]
    header = (named or [i for i, width in enumerate(widths) if 2 * width > max(widths)] or [0])[0]
    body = cells.slice(header + 1)
    filled = pa.repeat(False, len(body))
    for column in body.columns:
        filled = pc.or_(filled, pc.fill_null(pc.not_equal(pc.utf8_trim_whitespace(column), ""), False))
    kept = [i for i, name in enumerate(top[header]) if name]
    return [top[header][i] for i in kept], lambda i: body.column(kept[i]).filter(filled)
