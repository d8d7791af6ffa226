"""Equality between categories, numbers, the constants in a rule and its lists.

A column of `Categories` has its distinct texts, the *levels*, and a code for each row. A condition is 1, 0 or NaN.
"""

import hashlib
import weakref
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Floats
from ...tables.columns import PLAIN_NUMBER, Categories, Column, floats_where, matches, number_text, per_row
from ...tables.values import TRUTHS
from . import arithmetic

_LONG_LIST = 1000
"""A look-up in a longer list is remembered. It trades memory against hashing the list again for every block."""
_long_list_lookups: dict[tuple[int, str], Floats] = {}
"""By the id of a column's levels and the list. Every block of a table, and every resample, has the same levels."""


def as_number(constant: float | str) -> float:
    """A rule's constant as a number: "7" is 7, "true" is 1, and any other word is NaN."""
    try:
        return float(TRUTHS.get(str(constant).lower(), constant))
    except ValueError:
        return np.nan


@dataclass(frozen=True, eq=False, repr=False)
class Members:
    """The values after `in`."""

    identity: str
    """What stands for them in a node's key."""
    spellings: pa.Array
    """As text, to be compared with categories."""
    constants: tuple[float | str, ...] = ()
    """Where the rule spells them out."""
    name: str | None = None
    """Where they are a named list."""

    def __repr__(self) -> str:
        return self.identity

    @classmethod
    def written(cls, constants: tuple[float | str, ...]) -> "Members":
        """Those that a rule spells out, as in `country in ["FR", "DE"]`."""
        spellings = []
        for constant in constants:
            is_whole = isinstance(constant, float) and constant.is_integer()
            spellings.append(str(int(constant)) if is_whole else str(constant))
        # Reading turned a column of true and false into 1 and 0.
        spellings += [number_text(as_number(text)) for text in spellings if text.lower() in ("true", "false")]
        return cls(repr(constants), pa.array(spellings, pa.large_string()), constants)

    @classmethod
    def named(cls, name: str, values: pa.Array) -> "Members":
        """A named list of distinct texts. Its identity is a hash of them, in whatever order they come."""
        ordered = values.take(pc.sort_indices(values))
        # The lengths tell ["ab", "c"] from ["a", "bc"], which are the same once joined.
        content = hashlib.sha256(np.asarray(pc.binary_length(ordered), np.int64).tobytes())
        as_one_list = pa.LargeListArray.from_arrays([0, len(ordered)], ordered.cast(pa.large_binary()))
        content.update(pc.binary_join(as_one_list, pa.scalar(b"", pa.large_binary()))[0].as_buffer())
        return cls(f"list {content.hexdigest()}", ordered, name=name)

    @cached_property
    def numbers(self) -> Floats:
        """The members as sorted numbers, with NaN for each word."""
        if self.name is None:
            return np.sort([as_number(constant) for constant in self.constants])
        return np.sort(floats_where(self.spellings, matches(self.spellings, PLAIN_NUMBER)))

    def contain(self, column: Column) -> Floats:
        """At each row, 1 if the value is a member, 0 if not, and null if it is null."""
        if isinstance(column, Categories):
            return per_row(self._contain_levels(column.text), column.codes, np.nan)
        # A named list holds ids, and two of fifteen digits can differ by less than the tolerance for amounts.
        are_ids = self.name is not None
        if not are_ids and len(self.numbers) == 1 and not np.isnan(self.numbers[0]):  # Far quicker than a search.
            return arithmetic.compare(arithmetic.COMPARISONS["=="], column.values, self.numbers)
        return arithmetic.near_any(column.values, self.numbers, are_ids)

    def _contain_levels(self, levels: pa.Array) -> Floats:
        """For each of a column's distinct texts, 1 if it is a member, and otherwise 0."""
        key = id(levels), self.identity
        is_member = _long_list_lookups.get(key)
        if is_member is None:
            is_member = np.asarray(pc.is_in(levels, value_set=self.spellings), np.float64)
            if len(self.spellings) > _LONG_LIST:
                _long_list_lookups[key] = is_member
                weakref.finalize(levels, _long_list_lookups.pop, key, None)  # A later object may get the same id.
        return is_member


def equal(left: Column, right: Column) -> Floats:
    """The condition `left == right`. Two columns of categories are compared as text, and all others as numbers."""
    if isinstance(left, Categories) and isinstance(right, Categories):
        codes = left.codes if left.levels is right.levels else left.positions_in(right.text)
        same = codes == right.codes
    else:
        same = arithmetic.compare(arithmetic.COMPARISONS["=="], left.values, right.values) == 1
    return np.where(left.nulls() | right.nulls(), np.nan, same)
