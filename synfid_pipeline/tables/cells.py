"""One Arrow column from cells or pieces whose types differ, as in workbooks, JSON and SQLite."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import pyarrow as pa

from .values import plain

_WITH_COMMA = re.compile(r"\d,\d")


def cell_text(cell: Any) -> str | None:
    """A cell of any Python type as the text that a CSV file would hold; None for a null."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:  # Up to there, its digits are exact.
        return str(int(cell))
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, date):
        return _moment(cell).isoformat(" ")
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    return bytes(cell).hex() if isinstance(cell, bytes | memoryview) else str(cell)


def _moment(day: date) -> datetime:
    """A date as its midnight. A datetime stays as it is."""
    return day if isinstance(day, datetime) else datetime.combine(day, time())


def from_cells(cells: Sequence[Any], decimal: str | None = None) -> pa.Array:
    """Python values as an array: of their type where they share one, and else text that reads as each value.

    `decimal` is the mark by which that text will be read, if one is set.
    """
    kinds = set(map(type, cells)) - {type(None)}
    if kinds & {float, Decimal}:
        cells = [cell if cell == cell else None for cell in cells]  # NaN alone differs from itself.
        kinds = set(map(type, cells)) - {type(None)}

    has_times = kinds - {date} and all(issubclass(kind, date) for kind in kinds)  # Datetimes, and perhaps dates.
    if has_times:  # They share a type if all have a zone, or none has.
        cells = [cell and _moment(cell) for cell in cells]
        share_a_type = len({cell.tzinfo is None for cell in cells if cell}) == 1
    else:
        share_a_type = (len(kinds) <= 1 or kinds == {int, float}) and not kinds & {list, dict}
    with suppress(pa.ArrowException, OverflowError, TypeError):
        if share_a_type:
            return pa.array(cells)

    # As text. Where a comma may be read as the decimal mark, numbers are spelt so that they need no mark.
    if decimal == "," or any(isinstance(cell, str) and _WITH_COMMA.search(cell) for cell in cells):
        cells = [_without_mark(cell) if isinstance(cell, float | Decimal) else cell for cell in cells]
    return pa.array(map(cell_text, cells), pa.large_string())


def _without_mark(number: float | Decimal) -> Any:
    """12.345 as 12345e-3, since beside "7,50" its point would be taken to group thousands."""
    sign, digits, exponent = Decimal(str(number)).as_tuple()
    if isinstance(exponent, str):
        return number
    if number == int(number):
        return int(number)
    minus = "-" if sign else ""
    return f"{minus}{''.join(map(str, digits))}e{exponent}"


def concatenated(pieces: Sequence[Any]) -> pa.ChunkedArray:
    """Arrow arrays, chunked or not, end to end, in the narrowest type that alters no value."""
    chunked = [piece if isinstance(piece, pa.ChunkedArray) else pa.chunked_array([piece]) for piece in pieces]
    if len({piece.type for piece in chunked} - {pa.null()}) > 1:
        chunked = [piece if piece.type == pa.null() else plain(piece) for piece in chunked]
    with suppress(pa.ArrowException):
        tables = [pa.table({"values": piece}) for piece in chunked or [pa.nulls(0)]]
        return pa.concat_tables(tables, promote_options="permissive").column(0)
    # Arrow has no type for them all, so they go through Python's values.
    mixed = from_cells([cell for piece in chunked for cell in piece.to_pylist()])
    return pa.chunked_array([mixed.cast(pa.large_string()) if mixed.type == pa.null() else mixed])
