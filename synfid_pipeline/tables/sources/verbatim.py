"""Any source with each cell as text, and with nothing guessed from the rows.

The usual sources look at many rows to find the header, the dialect, closing lines and each column's type. Differential
privacy cannot allow that: one person's row would change how the others are read.
"""

import codecs
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..spelling import spelt_cells, spelt_column
from .base import Source, named
from .database import Database
from .dialects import TextDialect, dialect_of
from .files import opened
from .globs import Glob
from .grid import column_names_of
from .json_lines import JsonLines
from .memory import InMemory, from_pandas
from .parts import BATCH_ROWS, OpenedTable
from .text import Text
from .workbook import Workbook

_TYPED = "biufmM"
"""NumPy's kinds of column whose cells all have the column's own type."""
_EXTENSIONS = (pd.ArrowDtype, pd.StringDtype, pd.DatetimeTZDtype)
_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "ascii", "iso8859-1", "iso8859-2", "iso8859-15",
    "cp1250", "cp1251", "cp1252", "cp932", "shift_jis", "gbk", "big5", "cp949",
)  # fmt: skip
"""Those in which no line bears on how a later one is decoded, by Python's own names."""
_JSON_SHAPE = "it is neither one valid JSON array of objects, nor one valid object on each line"
_ONE_LINE = "With `epsilon`, no cell may hold a line break. Correct the file, or write the table as Parquet."


@dataclass(eq=False)
class Verbatim(Source):
    """Its `given` is another source. Only that one's options and header say how a row is read."""

    keys: Sequence[str] = ()
    """The columns of JSON, which has no header, by the table's own names. Other keys are not read."""
    accepts = ("names", "table", "query")

    @classmethod
    def of(cls, source: Source, keys: Sequence[str]) -> "Verbatim":
        return cls(source, source.shown, source.options, source.time_column, source.ignore, keys)

    def read(self) -> OpenedTable:
        """The header is public, so it must not depend on whose files are there."""
        table = self._as_text()
        if table.uneven:
            raise ValueError(
                f"with `epsilon`, all files need the same columns, but only some have {table.uneven[0]!r}. "
                "Add it to the others, or take it out."
            )
        return table

    def _as_text(self) -> OpenedTable:
        source, encoding = self.given, self.options.encoding
        if encoding and codecs.lookup(encoding).name not in ENCODINGS:
            raise ValueError(f"with `epsilon`, the encoding {encoding} is not read. Convert the file to UTF-8.")
        if isinstance(source, Glob):
            return _files(source, self.keys)
        if isinstance(source, Text):
            return _text(source)
        if isinstance(source, JsonLines):
            return _json(source, self.keys)
        if isinstance(source, Workbook):
            return _workbook(source)
        if isinstance(source, InMemory) and isinstance(source.given, pd.DataFrame):
            return _data_frame(source)
        return _stored_types(source)

    def unnamed_hint(self, name: str) -> str:
        if not isinstance(self.given, Text | Workbook | Glob):
            return super().unnamed_hint(name)
        return " With `epsilon`, the header is the first line unless you set `header_row` or `names`."


def _files(source: Glob, keys: Sequence[str]) -> OpenedTable:
    """A Hive folder's value comes before a JSON key of the same name."""
    of_folders = source.matches()

    def open_file(path: Path, *settings: Any) -> Source:
        own_keys = [key for key in keys if not named(key, list(of_folders[path]))]
        return Verbatim.of(source.given.open(path, *settings), own_keys)

    return replace(source, given=source.given._replace(open=open_file)).content


def _stored_types(source: Source) -> OpenedTable:
    """A source whose files or tables state their types. Batches are spelt one by one, as those types may differ.

    All columns come from one pass, since another may give the rows in another order.
    """
    rows = replace(source, kept=None, is_verbatim=True) if isinstance(source, Database) else source
    names = source.content.names
    ignored = source.ignored_among(names)
    positions = [position for position, name in enumerate(names) if name not in ignored]

    @cache
    def columns() -> dict[int, pa.ChunkedArray]:
        batches = [[spelt_column(each, source.options.decimal) for each in batch] for batch in rows.batches(positions)]
        pieces = ([batch[place] for batch in batches] for place in range(len(positions)))
        return {
            position: pa.chunked_array(own, pa.large_string()) for position, own in zip(positions, pieces, strict=True)
        }

    def fetch(position: int) -> pa.ChunkedArray:
        if position not in positions:
            raise ValueError(f"the column {names[position]!r} is needed, so take it out of `ignore`")
        return columns()[position]

    return OpenedTable(names, fetch, unnamed=source.content.unnamed, uneven=source.content.uneven)


def _data_frame(source: InMemory) -> OpenedTable:
    frame, decimal = source.with_named_index(), source.options.decimal

    def fetch(position: int) -> pa.Array:
        series = frame.iloc[:, position]
        if not _converts_cell_by_cell(series):
            raise ValueError(
                f"with `epsilon`, the column {series.name!r} cannot have the dtype {series.dtype}. Convert it to text, "
                "numbers or times, or `ignore` it."
            )
        if isinstance(series.dtype, pd.ArrowDtype):  # As objects, one null in a list would turn all integers to floats.
            return spelt_column(pa.table({"cells": series.array}).column(0), decimal)
        if series.dtype.kind in _TYPED:
            return spelt_column(pa.chunked_array([from_pandas(series, decimal)]), decimal)
        return spelt_cells(series.astype(object), decimal)

    return OpenedTable([str(name) for name in frame.columns], fetch)


def _converts_cell_by_cell(values: pd.Series | pd.Index) -> bool:
    """Whether its dtype is known to. In others, such as sparse ones and intervals, one null changes every cell."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):  # Intervals are the bands of `pandas.cut`.
        return isinstance(dtype.categories, pd.IntervalIndex) or _converts_cell_by_cell(dtype.categories)
    if isinstance(dtype, np.dtype):
        return dtype.kind in f"{_TYPED}O"
    return isinstance(dtype, _EXTENSIONS) or isinstance(values.array, _NULLABLE)


def _json(source: JsonLines, keys: Sequence[str]) -> OpenedTable:
    """One array of objects, or an object on each line. Numbers keep all their digits.

    Any other file is refused. Whether one of its lines parses could depend on the next, as with a comma between them.
    """

    def parsed(text: str) -> Any:
        try:
            return json.loads(text, parse_float=Decimal, parse_int=Decimal)
        except (ValueError, ArithmeticError, RecursionError):
            raise ValueError(_JSON_SHAPE) from None

    def values() -> Iterator[Any]:
        with opened(source.given, source.options.encoding) as text:
            lines = filter(None, map(_bare, text))
            first = next(lines, "")
            if first.lstrip().startswith("["):
                yield from parsed(first + text.read())
            elif first:
                yield from map(parsed, chain([first], lines))

    def rows() -> Iterator[list[Any]]:
        unseen = set(keys)
        for row in values():
            if not isinstance(row, dict):
                raise ValueError(_JSON_SHAPE)
            cells = [row[key] if key in row else row.get((named(key, list(row)) or [key])[0]) for key in keys]
            unseen -= {key for key, cell in zip(keys, cells, strict=True) if unseen and cell is not None}
            yield cells
        if unseen:
            logging.getLogger("synfid").warning(
                f"No row of {source.shown} has a value for {', '.join(sorted(unseen))}."
            )

    return _of_rows(dict(enumerate(keys)), rows, source)


def _workbook(source: Workbook) -> OpenedTable:
    rows = source.filled_rows()
    header = chain.from_iterable(rows[:1]) if _has_header(source) else []
    cells = [(cell or "").strip() for cell in spelt_cells(header, None).to_pylist()]
    return _of_rows(column_names_of(cells, source), lambda: rows[bool(cells) :], source)


def _text(source: Text) -> OpenedTable:
    """Each line is one row. One with more or fewer cells than the header is none, as its id could be any of them."""
    has_header = _has_header(source)
    if not has_header and not source.options.separator:
        raise ValueError("with `epsilon`, a file with no header needs `separator`")
    first_number, first_line = next(_lines(source), (0, "")) if has_header else (0, "")
    dialect = dialect_of([first_line], source)
    header = [cell.strip() for cell in _cells(first_line, first_number, dialect, source)] if has_header else []
    names = column_names_of(header, source)
    width = max(len(header), len(names))

    def rows() -> Iterator[list[str]]:
        uneven = 0
        for number, line in islice(_lines(source), has_header, None):
            cells = _cells(line, number, dialect, source)
            if len(cells) == width:
                yield cells
            else:
                uneven += 1
        if uneven:
            logging.getLogger("synfid").warning(
                f"{uneven:,} lines of {source.shown} do not have the header's {width} cells, and are not read."
            )

    return _of_rows(names, rows, source)


def _lines(source: Text) -> Iterator[tuple[int, str]]:
    """The lines from `header_row` on that are not blank, with their numbers.

    All must end alike. Otherwise one of the kinds of end may be a part of some cell.
    """
    options, kinds_of_end = source.options, set()
    with opened(source.given, options.encoding) as text:
        text.reconfigure(newline="")  # Any end divides the lines, and stays as it was written.
        for number, line in enumerate(text, 1):
            kinds_of_end |= {line[len(line.rstrip("\r\n")) :]} - {""}  # The last line may have no end.
            if len(kinds_of_end) > 1:
                raise ValueError(f"line {number} does not end as the lines before it do. {_ONE_LINE}")
            if number >= (options.header_row or 1) and (bare := _bare(line)):
                yield number, bare


def _bare(line: str) -> str:
    """Without its end, and without byte order marks, which the file's first line loses anyway. Empty if it is blank."""
    line = line.lstrip("\ufeff").removesuffix("\n").removesuffix("\r")
    return line if line.strip() else ""


def _has_header(source: Text | Workbook) -> bool:
    return bool(source.options.header_row or not source.options.names)


def _cells(line: str, number: int, dialect: TextDialect, source: Text) -> list[str]:
    """Refuses a line whose last cell may go on, since the next lines could be rows or a part of that cell."""
    escape = source.options.escape
    if not escape and dialect.quote and f"\\{dialect.quote}" in line:
        raise ValueError(
            f"line {number} has a backslash before a quote. With `epsilon`, set `escape` to '\\' if that escapes the "
            f"quote, as in Spark's files, or else to {dialect.quote!r}."
        )
    if escape in (None, "\\") and (line.endswith("\\") or f"\\{dialect.separator}" in line):
        raise ValueError(
            f"line {number} has a backslash at its end or before a separator. With `epsilon`, set `escape` to '\"' if "
            "backslashes are plain text in this file. Otherwise write the table with quotes, or as Parquet."
        )
    cells = dialect.split(line)
    if cells is None:
        raise ValueError(f"line {number} has a stray quote, which `quote` or `escape` may explain. {_ONE_LINE}")
    return cells


def _of_rows(names: dict[int, str], rows: Callable[[], Iterable[Sequence[Any]]], source: Source) -> OpenedTable:
    """The table with these names, by position. Its rows are read when a column is asked for, and short ones padded."""

    @cache
    def columns() -> list[pa.ChunkedArray]:
        remaining = iter(rows())
        pieces: list[list[pa.Array]] = [[] for _ in names]
        while batch := list(islice(remaining, BATCH_ROWS)):
            for column, position in zip(pieces, names, strict=True):
                cells = (row[position] if position < len(row) else None for row in batch)
                column.append(spelt_cells(cells, source.options.decimal))
        return [pa.chunked_array(column, pa.large_string()) for column in pieces]

    return OpenedTable(list(names.values()), lambda position: columns()[position])
