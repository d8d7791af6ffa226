"""Equality between categories, numbers, the constants in a rule and its lists."""

import hashlib
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Floats
from ...tables.columns import PLAIN_NUMBER, Categories, Column, floats_where, matches, number_text, per_row
from ...tables.values import TRUTHS
from . import arithmetic

_LONG = 1000
_found_in_long_lists: dict[tuple[int, str], Floats] = {}
"""By set of levels and list. Every block of a table, and every resample of it, has the same levels."""


def as_number(constant: float | str) -> float:
    try:
        return float(TRUTHS.get(str(constant).lower(), constant))
    except ValueError:
        return np.nan


@dataclass(frozen=True, eq=False, repr=False)
class Members:
    """The values after `in`."""

    identity: str
    """What stands for them in a key."""
    spellings: pa.Array
    constants: tuple[float | str, ...] = ()
    """Where the rule spells them out."""
    name: str | None = None
    """Where they are a named list."""

    def __repr__(self) -> str:
        return self.identity

    @classmethod
    def written(cls, constants: tuple[float | str, ...]) -> "Members":
        spelt = [str(int(c)) if isinstance(c, float) and c.is_integer() else str(c) for c in constants]
        # Reading turned a column of true and false into 1 and 0.
        spelt += [number_text(as_number(text)) for text in spelt if text.lower() in ("true", "false")]
        return cls(repr(constants), pa.array(spelt, pa.large_string()), constants)

    @classmethod
    def named(cls, name: str, values: pa.Array) -> "Members":
        """`values` are distinct text. Their order is no part of the identity."""
        ordered = values.take(pc.sort_indices(values))
        content = hashlib.sha256(np.asarray(pc.binary_length(ordered), np.int64).tobytes())
        whole = pa.LargeListArray.from_arrays([0, len(ordered)], ordered.cast(pa.large_binary()))
        content.update(pc.binary_join(whole, pa.scalar(b"", pa.large_binary()))[0].as_buffer())
        return cls(f"list {content.hexdigest()}", ordered, name=name)

    @cached_property
    def numbers(self) -> Floats:
        """Sorted, with NaN for each word."""
        if self.name is None:
            return np.sort([as_number(constant) for constant in self.constants])
        return np.sort(floats_where(self.spellings, matches(self.spellings, PLAIN_NUMBER)))

    def _among(self, levels: Any) -> Floats:
        if (found := _found_in_long_lists.get(key := (id(levels), self.identity))) is None:
            found = np.asarray(pc.is_in(levels, value_set=self.spellings), np.float64)
            if len(self.spellings) > _LONG:
                _found_in_long_lists[key] = found
                weakref.finalize(levels, _found_in_long_lists.pop, key, None)
        return found

    def hold(self, column: Column) -> Floats:
        """Whether each value is one of them."""
        if isinstance(column, Categories):
            return per_row(self._among(column.text), column.codes, np.nan)
        # A list holds ids, and two of fifteen digits can differ by less than the tolerance for amounts.
        return arithmetic.near_any(column.values, self.numbers, self.name is not None)


def equal(left: Column, right: Column) -> Floats:
    if isinstance(left, Categories) and isinstance(right, Categories):
        codes = left.codes if left.levels is right.levels else left.positions_in(right.text)
        same = codes == right.codes
    else:
        same = arithmetic.compare(arithmetic.COMPARISONS["=="], left.values, right.values) == 1
    return np.where(left.nulls() | right.nulls(), np.nan, same)
