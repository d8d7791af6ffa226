"""The two kinds of typed column. Either can stand in for the other where a rule needs it to."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Floats, Hashes, Ints, Longs, at, kernel, mix

PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
HUGE = 1e30
"""No real quantity is as large."""
ID_DIGITS = r"^[+-]?(0\d+|\d{16,})$"
"""Digits that a float would alter: a leading zero, or too many."""
_ASCII_CLASSES = {r"\pL": "alpha", r"\PL": "^alpha", r"\p{Lu}": "upper", r"\p{Ll}": "lower", r"\pN": "digit"}
"""For classes of Unicode's, the name of the class that has the same ASCII characters."""
_PATTERN_PIECE = re.compile(r"\\[pP](?:\{\w+\}|\w)|\\.|\[:\^?\w+:\]|.", re.DOTALL)
"""A class of Unicode's, another escape, a class by its name, or one character."""


def number_text(value: float) -> str:
    """The one spelling of a number as a category: 7 and 7.0 are both "7"."""
    return str(int(value)) if float(value).is_integer() else repr(float(value))


def matches(text: Any, pattern: str) -> Flags:
    """Whether each cell of an Arrow text array holds the regular expression. A null does not."""
    return np.asarray(pc.fill_null(pc.match_substring_regex(text, _suited_to(text, pattern)), False))


def replaced(text: Any, pattern: str, replacement: str) -> Any:
    """An Arrow text array, with every match of the regular expression replaced."""
    return pc.replace_substring_regex(text, _suited_to(text, pattern), replacement)


def _suited_to(text: Any, pattern: str) -> str:
    """The pattern, or a simpler one that means the same on this text.

    Arrow compiles a pattern at every use, and each class of Unicode's letters costs as much as matching 5,000 cells.
    """
    simpler = _for_ascii(pattern)
    is_enough = simpler != pattern and pc.all(pc.string_is_ascii(text), min_count=0).as_py()
    return simpler if is_enough else pattern


@lru_cache(maxsize=256)
def _for_ascii(pattern: str) -> str:
    """The pattern with ASCII's classes in place of Unicode's. A bracket that stands for itself must be escaped."""
    pieces, in_brackets = [], False
    for piece in _PATTERN_PIECE.findall(pattern):
        if piece in ("[", "]"):
            in_brackets = piece == "["
        elif piece in _ASCII_CLASSES:
            named = f"[:{_ASCII_CLASSES[piece]}:]"
            piece = named if in_brackets else f"[{named}]"
        pieces.append(piece)
    return "".join(pieces)


def floats_where(text: Any, readable: Flags) -> Floats:
    """An Arrow text array as floats where it is `readable`, and NaN elsewhere."""
    return np.asarray(pc.cast(pc.if_else(pa.array(readable), text, None), pa.float64()))


def per_row(of_level: Any, codes: Ints, null: Any) -> Any:
    """Each row's value, from a NumPy array with a value for each level. The code -1 gets `null`."""
    return np.append(of_level, np.array(null, of_level.dtype)).take(codes)


@kernel
def _number_hashes(values: Floats) -> Hashes:
    """A hash of each number's bits: the same for 0.0 and -0.0, and 0 for NaN."""
    bits = values.view(np.uint64)
    hashes = np.empty(len(values), np.uint64)
    for i in range(len(values)):
        # Only NaN differs from itself. 1 is added since `mix` keeps 0 as 0, which stands for null.
        word = bits[i] if values[i] != 0 else np.uint64(0)
        hashes[i] = mix(word + np.uint64(1)) if values[i] == values[i] else np.uint64(0)
    return hashes


@kernel
def _counts(codes: Ints, levels: int) -> Longs:
    """How many rows have each code from 0 to `levels` - 1."""
    counts = np.zeros(levels + 2, np.int64)  # With a first place for nulls, and a last for codes out of range.
    for i in range(len(codes)):
        counts[min(at(codes[i] + 1), at(levels + 1))] += 1  # A damaged file's code must not write elsewhere.
    return counts[1:-1]


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of quantities."""

    values: Floats
    """NaN is null."""

    def take(self, rows: Any) -> "Numbers":
        return Numbers(self.values[rows])

    def nulls(self) -> Flags:
        return np.isnan(self.values)

    def hashes(self) -> Hashes:
        """A hash of each row's value; 0 for a null."""
        return _number_hashes(self.values)

    @cached_property
    def categories(self) -> "Categories":
        """The column with each distinct number as a level."""
        codes, levels = pd.factorize(self.values + 0.0)
        return Categories(codes.astype(np.int32), pa.array(levels))

    def to_arrow(self) -> pa.Array:
        return pa.array(self.values, from_pandas=True)


@dataclass(frozen=True, eq=False)
class Categories:
    """A column of words or ids: its distinct values, the levels, and a code for each row."""

    codes: Ints
    """Positions in `levels`; -1 is null."""
    levels: pa.Array
    """Distinct values. Integers stay integers until `text` is asked for. Not every level need occur."""

    def take(self, rows: Any) -> "Categories":
        return self.recoded(self.codes[rows])

    def recoded(self, codes: Ints) -> "Categories":
        """Other rows over the same levels."""
        other = Categories(codes, self.levels)
        other.__dict__["_of_levels"] = self._of_levels
        return other

    def nulls(self) -> Flags:
        return self.codes < 0

    @cached_property
    def _of_levels(self) -> "_Levels":
        return _Levels(self.levels)

    @property
    def text(self) -> pa.Array:
        """The levels as text."""
        return self._of_levels.text

    @property
    def level_numbers(self) -> Floats:
        """Each level as a number; NaN for a word."""
        return self._of_levels.numbers

    @cached_property
    def values(self) -> Floats:
        """Each row as a number; NaN for a null or a word."""
        return per_row(self.level_numbers, self.codes, np.nan)

    @property
    def categories(self) -> "Categories":
        return self

    def hashes(self) -> Hashes:
        """A hash of each row's value, which does not depend on its code; 0 for a null."""
        return per_row(self._of_levels.hashes, self.codes, 0)

    def counts(self) -> Any:
        """Each level's number of rows."""
        return _counts(np.ascontiguousarray(self.codes, np.int32), len(self.levels))

    def frequency_ranks(self) -> Ints:
        """Each row's value as its rank by rows, from 0; -1 for a null. Ties go by first row, and so by no name."""
        first_row = np.full(len(self.levels) + 1, len(self.codes))  # By code. The last place takes the null, -1.
        np.minimum.at(first_row, self.codes, np.arange(len(self.codes)))
        commonest_first = np.lexsort((first_row[:-1], -self.counts()))
        rank_of_level = np.empty(len(self.levels), np.int32)
        rank_of_level[commonest_first] = np.arange(len(self.levels))
        return per_row(rank_of_level, self.codes, -1)

    def positions_in(self, text: pa.Array) -> Ints:
        """Each row's position among other levels; -1 for a null, and `len(text)` for a value not among them."""
        positions = pc.fill_null(pc.index_in(self.text, value_set=text), len(text))
        return per_row(np.asarray(positions), self.codes, -1)

    def only(self, levels: Any) -> "Categories":
        """The same rows with only the levels at these positions, in this order. Rows of the others are null."""
        renumbered = np.full(len(self.levels), -1, np.int32)
        renumbered[levels] = np.arange(len(levels))
        return Categories(per_row(renumbered, self.codes, -1), self.levels.take(levels))

    def compact(self) -> "Categories":
        """The same rows, without the levels that no row has."""
        used = np.flatnonzero(self.counts())
        return self if len(used) == len(self.levels) else self.only(used)

    def canonical(self) -> "Categories":
        """Used levels as sorted text, so codes depend on neither the order of rows nor the file's types."""
        used = np.flatnonzero(self.counts())
        return Categories(self.codes, self.text).only(used[np.asarray(pc.sort_indices(self.text.take(used)))])

    def to_arrow(self) -> pa.Array:
        return pa.DictionaryArray.from_arrays(pa.array(self.codes, mask=self.codes < 0), self.levels)


@dataclass(frozen=True, eq=False)
class _Levels:
    """What is derived from a set of levels, shared by every selection of a column's rows."""

    levels: pa.Array

    @cached_property
    def text(self) -> pa.Array:
        """The levels as text, with a whole number spelt without a fraction."""
        if pa.types.is_floating(self.levels.type):
            return pa.array([number_text(value) for value in self.levels.to_pylist()], pa.large_string())
        return pc.cast(self.levels, pa.large_string())

    @cached_property
    def numbers(self) -> Floats:
        return floats_where(self.text, matches(self.text, PLAIN_NUMBER))

    @cached_property
    def hashes(self) -> Hashes:
        """The category "7" hashes as the number 7 does."""
        hashes = _number_hashes(self.numbers)
        words = np.flatnonzero(np.isnan(self.numbers) | matches(self.text, ID_DIGITS + r"|\.\d*0$|[eE+]"))
        hashes[words] = pd.util.hash_array(np.asarray(self.text.take(words), object), categorize=False)
        return hashes


Column = Numbers | Categories


def null_column(rows: int, *, numeric: bool) -> Column:
    """A column of so many nulls: as numbers if `numeric`, and else as categories."""
    if numeric:
        return Numbers(np.full(rows, np.nan))
    return Categories(np.full(rows, -1, np.int32), pa.array([], pa.large_string()))
