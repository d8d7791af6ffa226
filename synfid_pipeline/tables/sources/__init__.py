"""Where tables are read from. A new kind of source is a class, and a place in `SOURCES`.

A `Source` gives a table's named Arrow columns, whatever holds them, and reads only when asked.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...config.sources import File, ReadOptions
from ...errors import InputError
from .base import Source
from .delta import Delta
from .globs import Glob, Pattern
from .json_lines import JsonLines
from .memory import InMemory
from .parquet import Parquet
from .postgres import Postgres
from .sql import DuckDbFile, Sql, SqliteFile
from .text import Text
from .urls import Url
from .workbook import Workbook

SOURCES: list[type[Source]] = [
    InMemory, Glob, Postgres, Sql, SqliteFile, DuckDbFile, Delta, Parquet, JsonLines, Workbook, Text,
]  # fmt: skip
"""The first that takes a table reads it."""


def open_table(
    table: Any, shown: str, options: ReadOptions, time_column: str | None = None, ignore: Sequence[str] = ()
) -> Source:
    """The source for a path, a URL, a pattern or a table in memory. Nothing is read yet.

    Args:
        table: What holds the rows.
        shown: What messages call it.
        options: How to read it.
        time_column: The project's name for the time, which marks the header among title rows.
        ignore: The project's names of columns that will not be asked for.
    """
    for kind in SOURCES:
        if kind.takes(table):
            return kind(table, shown, options, time_column, ignore)
    raise InputError(f"{shown} must be a path or a pandas, Arrow or Polars table, not {type(table).__name__}")


def open_file(file: File, folder: Path, time_column: str | None, ignore: Sequence[str] = ()) -> Source:
    """As `open_table`, for a table as the config names it. Relative paths start from `folder`."""
    if file.url:
        url = Url(file.url.get_secret_value())
        shown = f"{file.table or 'the query'} in {url.shown}" if file.table or file.query else url.shown
        database_file = url.file()
        return open_table(folder / database_file if database_file else url, shown, file, time_column, ignore)
    path = folder / Path(file.path).expanduser()
    is_pattern = re.search(r"[*?[]", file.path) and not path.exists()
    table = Pattern(file.path, folder, open_table) if is_pattern else path
    return open_table(table, file.path, file, time_column, ignore)
