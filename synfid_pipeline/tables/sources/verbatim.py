"""Any source with each cell as text, and with nothing guessed from the rows.

The usual sources look at many rows to find the header, the dialect, closing lines and each column's type. Differential
privacy cannot allow that: one person's row would change how the others are read.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa

from ..spelling import spelt_cells, spelt_column
from .base import Source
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


class Verbatim(Source):
    """Its `given` is another source. Only that one's options and header say how a row is read."""

    accepts = ("names", "table", "query")

    @classmethod
    def of(cls, source: Source) -> "Verbatim":
        if isinstance(source, Verbatim):
            return source
        return cls(source, source.shown, source.options, source.time_column, source.ignore)

    def read(self) -> OpenedTable:
        source = self.given
        if isinstance(source, Glob):
            files = source.given._replace(open=lambda *file: Verbatim.of(source.given.open(*file)))
            return replace(source, given=files).content
        if isinstance(source, Text):
            return _text(source)
        if isinstance(source, JsonLines):
            return _json(source)
        if isinstance(source, Workbook):
            return _workbook(source)
        if isinstance(source, InMemory) and isinstance(source.given, pd.DataFrame):
            return _data_frame(source)
        return _stored_types(source)

    def unnamed_hint(self, name: str) -> str:
        if not isinstance(self.given, Text | Workbook | Glob):
            return super().unnamed_hint(name)
        return " With `epsilon`, the header is the first line unless you set `header_row` or `names`."


def _stored_types(source: Source) -> OpenedTable:
    """A source whose files or tables state their types. Batches are spelt one by one, as those types may differ."""
    rows = replace(source, kept=None, spells_cells=True) if isinstance(source, Database) else source

    def fetch(position: int) -> pa.ChunkedArray:
        pieces = [spelt_column(values, source.options.decimal) for [values] in rows.batches([position])]
        return pa.chunked_array(pieces, pa.large_string())

    return OpenedTable(source.content.names, fetch, unnamed=source.content.unnamed)


def _data_frame(source: InMemory) -> OpenedTable:
    frame, decimal = source.with_named_index(), source.options.decimal

    def fetch(position: int) -> pa.Array:
        series = frame.iloc[:, position]
        if series.dtype.kind in _TYPED:
            return spelt_column(pa.chunked_array([from_pandas(series, decimal)]), decimal)
        return spelt_cells(series.astype(object), decimal)

    return OpenedTable([str(name) for name in frame.columns], fetch)


def _json(source: JsonLines) -> OpenedTable:
    """A line that is no object is no row. Numbers keep all their digits."""
    parse = partial(json.loads, parse_float=Decimal, parse_int=Decimal)

    def values() -> Iterator[Any]:
        with opened(source.given, source.options.encoding) as text:
            lines = filter(str.strip, text)
            first = next(lines, "")
            if first.lstrip().startswith("["):
                with suppress(ValueError, ArithmeticError, RecursionError):
                    yield from parse(first + text.read())
                    return
                raise ValueError("it starts with '[', but is not one valid array")
            for line in chain([first], lines):
                with suppress(ValueError, ArithmeticError, RecursionError):
                    yield parse(line)

    def rows() -> Iterator[dict[str, Any]]:
        return (value for value in values() if isinstance(value, dict))

    names = list(dict.fromkeys(chain.from_iterable(rows())))
    return _of_rows(dict(enumerate(names)), lambda: ([row.get(name) for name in names] for row in rows()), source)


def _workbook(source: Workbook) -> OpenedTable:
    options = source.options
    rows = source.filled_rows()
    header = [] if options.names and not options.header_row else chain.from_iterable(rows[:1])
    cells = [(cell or "").strip() for cell in spelt_cells(header, None).to_pylist()]
    return _of_rows(column_names_of(cells, source), lambda: rows[bool(cells) :], source)


def _text(source: Text) -> OpenedTable:
    """Each line is one row. One with more or fewer cells than the header is none, as its id could be any of them."""
    options = source.options
    has_header = bool(options.header_row or not options.names)
    if not has_header and not options.separator:
        raise ValueError("with `epsilon`, a file with no header needs `separator`")
    first_line = next(_lines(source), (0, ""))[1] if has_header else ""
    dialect = dialect_of([first_line], source)
    header = [cell.strip() for cell in _cells(dialect, first_line, 1)] if has_header else []
    names = column_names_of(header, source)
    fewest, most = max(names, default=0) + 1, max(len(header), len(names))

    def rows() -> Iterator[list[str]]:
        for number, line in islice(_lines(source), has_header, None):
            cells = _cells(dialect, line, number)
            is_whole = len(cells) >= fewest and not "".join(cells[most:]).strip()
            yield cells if is_whole else []

    return _of_rows(names, rows, source)


def _lines(source: Text) -> Iterator[tuple[int, str]]:
    """The lines from `header_row` on that are not blank, with their numbers. They end as the file's first does."""
    with opened(source.given, source.options.encoding) as text:
        text.reconfigure(newline="")
        ending = "\r" if text.readline().endswith("\r") else "\n"
    with opened(source.given, source.options.encoding) as text:
        text.reconfigure(newline=ending)
        numbered = islice(enumerate(text, 1), (source.options.header_row or 1) - 1, None)
        yield from ((number, line.removesuffix("\n").removesuffix("\r")) for number, line in numbered if line.strip())


def _cells(dialect: TextDialect, line: str, number: int) -> list[str]:
    """Refuses a quote that stays open. No reader can tell whether the next lines are rows, or a part of this cell."""
    cells = dialect.split(line)
    if cells is None:
        raise ValueError(
            f"line {number} has a stray quote, or a line break in a cell. With `epsilon`, each row must be one line. "
            "Correct it, or set `quote` or `escape`, or write the table as Parquet."
        )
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
