"""Cells of any type as the text that a CSV file would hold. No cell bears on how another is spelt.

`decimal` is always the mark by which that text will be read, if one is set.
"""

import math
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .columns import number_text
from .encoding import distinct
from .nested import cell_as_text
from .values import is_text, plain

_MOST_ZEROS = 400
"""A number with a larger exponent, which no float has, keeps it."""


def spelt_cells(cells: Iterable[Any], decimal: str | None) -> pa.Array:
    """Python's objects, or Arrow's scalars, as text. One that cannot be spelt is null."""

    def encoded(cell: Any) -> bytes | None:
        try:
            text = _spelt(cell, decimal or ".")
        except Exception:  # An object's own methods may raise anything.
            return None
        return None if text is None else text.encode(errors="backslashreplace")

    return pa.array(map(encoded, cells), pa.large_binary()).cast(pa.large_string())


def spelt_column(values: pa.ChunkedArray, decimal: str | None) -> pa.Array:
    """An Arrow column as text, spelt as `spelt_cells` spells the same values."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return spelt_column(values.cast(kind.value_type) if not is_text(kind.value_type) else plain(values), decimal)
    if pa.types.is_duration(kind):
        counts = values.cast(pa.int64()).to_pylist()
        return spelt_cells((None if count is None else np.timedelta64(count, kind.unit) for count in counts), decimal)
    if pa.types.is_interval(kind) or pa.types.is_floating(kind):
        numbers = distinct(plain(values))  # Each is spelt once.
        return spelt_cells(numbers.levels.to_pylist(), decimal).take(numbers.to_arrow().indices)
    if pa.types.is_temporal(kind):
        return pc.replace_substring_regex(values.cast(pa.large_string()), r"\.0+($|[Z+-])", r"\1").combine_chunks()
    if is_text(kind) or pa.types.is_integer(kind):
        return values.cast(pa.large_string()).combine_chunks()
    return spelt_cells(values, decimal)


def _spelt(cell: Any, mark: str) -> str | None:
    """True is 1, 7.0 is 7, a length of time is as in ISO 8601, and whatever stands for null is None."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, pa.Scalar):
        return _spelt(cell.as_py(), mark)
    if isinstance(cell, np.ndarray):
        return _spelt(cell.tolist(), mark)
    if isinstance(cell, float | np.floating):
        number = float(cell if isinstance(cell, float) else str(cell))  # A float32 0.1 is not 0.10000000149.
        return number_text(number).replace(".", mark) if math.isfinite(number) else None
    if isinstance(cell, Decimal):
        return _exactly(cell).replace(".", mark) if cell.is_finite() else None
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, timedelta | np.timedelta64):
        seconds = cell.total_seconds() if isinstance(cell, timedelta) else cell / np.timedelta64(1, "s")
        return f"PT{seconds:.6f}S"
    if isinstance(cell, int | np.integer | np.bool_):
        return str(int(cell))
    return cell_as_text(bytes(cell) if isinstance(cell, memoryview | bytearray) else _with_own_keys(cell))


def _with_own_keys(cell: Any) -> Any:
    """Its mappings sorted, and without null fields. Arrow gives each struct the keys of all rows, in their order."""
    if isinstance(cell, list):
        return [_with_own_keys(each) for each in cell]
    if isinstance(cell, dict):
        return {key: _with_own_keys(cell[key]) for key in sorted(cell, key=str) if cell[key] is not None}
    return cell


def _exactly(number: Decimal) -> str:
    """With all its digits, but for zeros that end a fraction."""
    if abs(number.adjusted()) > _MOST_ZEROS:
        return str(number)
    text = f"{number:f}" if number else "0"
    return text.rstrip("0").removesuffix(".") if "." in text else text
