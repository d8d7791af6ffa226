"""Equality between categories, numbers and the constants in a rule."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Floats
from ..tables.columns import Categories, Column, number_text, per_row
from ..tables.values import TRUTHS
from . import arithmetic


def as_number(constant: float | str) -> float:
    try:
        return float(TRUTHS.get(str(constant).lower(), constant))
    except ValueError:
        return np.nan


@lru_cache(maxsize=64)
def _spellings(members: tuple[float | str, ...]) -> pa.Array:
    spelt = [str(int(m)) if isinstance(m, float) and m.is_integer() else str(m) for m in members]
    # Reading turned a column of true and false into 1 and 0.
    spelt += [number_text(as_number(text)) for text in spelt if text.lower() in ("true", "false")]
    return pa.array(spelt, pa.large_string())


def is_member(column: Column, members: tuple[Any, ...]) -> Floats:
    if isinstance(column, Categories):
        found = np.asarray(pc.is_in(column.text, value_set=_spellings(members)), np.float64)
        return per_row(found, column.codes, np.nan)
    return arithmetic.near_any(column.values, np.sort([as_number(member) for member in members]))


def equal(left: Column, right: Column) -> Floats:
    if isinstance(left, Categories) and isinstance(right, Categories):
        codes = left.codes if left.levels is right.levels else left.positions_in(right.text)
        same = codes == right.codes
    else:
        same = arithmetic.compare(arithmetic.COMPARISONS["=="], left.values, right.values) == 1
    return np.where(left.nulls() | right.nulls(), np.nan, same)
