"""Finds the header of a grid of cells, as text files and workbooks are."""

import re
from typing import NamedTuple

from ...config.reading import parts_of
from ...errors import InputError
from .base import Source, named

HEADER_WITHIN = 50
_VALUE = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T].*)?")


class Header(NamedTuple):
    names: dict[int, str]
    """By position in the grid. A column with no name is left out."""
    body: int
    """The first row of data."""
    headless: int = 0


def header_of(top: list[list[str]], source: Source) -> Header:
    """The row that names the time column, or else the first full row."""
    if not any(map(any, top)):
        raise InputError(f"{source.shown} is empty")
    width = max(i + 1 for row in top for i, cell in enumerate(row) if cell)
    if given := source.options.names:
        if not width <= len(given) <= len(top[0]):
            raise InputError(f"{source.shown} has {width} columns, and `names` lists {len(given)}")
        return Header(dict(enumerate(given)), int(bool(source.options.header_row) or top[0][: len(given)] == given))
    theirs = {ours: theirs for theirs, ours in source.options.rename.items()}
    time = [theirs.get(name, name) for name in [*parts_of(source.time_column), source.time_column] if name]
    with_time = [i for i, row in enumerate(top) if any(named(name, row) for name in time)]
    widths = [sum(map(bool, row)) for row in top]
    at = (with_time or [i for i, width in enumerate(widths) if 2 * width > max(widths)])[0]
    names = {i: name for i, name in enumerate(top[at]) if name}
    return Header(names, at + 1, width * (not with_time and _is_data(top[at], top[at + 1 :])))


def _is_data(first: list[str], rest: list[list[str]]) -> bool:
    """Whether every column of numbers or dates has one in its first row too."""
    below = [[row[i] for row in rest if row[i]] for i in range(len(first))]
    above = [cell for cell, own in zip(first, below, strict=True) if cell and own and all(map(_VALUE.fullmatch, own))]
    return bool(above) and all(map(_VALUE.fullmatch, above))
