"""Where tables are read from. A new kind of source is a class, and a place in `SOURCES`."""

from typing import Any

from ...config.sources import ReadOptions
from ...errors import InputError
from .base import Source
from .cells import Text, Workbook
from .typed import InMemory, JsonLines, Parquet

SOURCES: list[type[Source]] = [InMemory, Parquet, JsonLines, Workbook, Text]
"""The first that takes a table reads it."""


def open_table(table: Any, shown: str, options: ReadOptions, time_column: str | None = None) -> Source:
    if kind := next((kind for kind in SOURCES if kind.takes(table)), None):
        return kind(table, shown, options, time_column)
    raise InputError(f"{shown} must be a path or a pandas, Arrow or Polars table, not {type(table).__name__}")
