"""Where tables are read from. A new kind of source is a class, and a place in `SOURCES`."""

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
    if kind := next((kind for kind in SOURCES if kind.takes(table)), None):
        return kind(table, shown, options, time_column, ignore)
    raise InputError(f"{shown} must be a path or a pandas, Arrow or Polars table, not {type(table).__name__}")


def open_file(file: File, folder: Path, time_column: str | None, ignore: Sequence[str] = ()) -> Source:
    """A table as the config names it. Relative paths start from `folder`."""
    if file.url:
        url = Url(file.url.get_secret_value())
        shown = f"{file.table or 'the query'} in {url.shown}" if file.table or file.query else url.shown
        return open_table(folder / own if (own := url.file()) else url, shown, file, time_column, ignore)
    path = folder / Path(file.path).expanduser()
    is_pattern = re.search(r"[*?[]", file.path) and not path.exists()
    return open_table(
        Pattern(file.path, folder, open_table) if is_pattern else path, file.path, file, time_column, ignore
    )
