"""The real rows as discovery reads them: a sample, with each column in the forms that the searches need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ...compiled import Flags, Floats, Ints, Longs
from ...config.fields import Kind
from ...tables.columns import Column, number_text
from ...tables.events import Events
from ...tables.ordering import row_hashes
from ..holders import holders
from ..table import schema_of
from .chance import LEAST_CHANCE, MOST_BROKEN, is_beyond_chance, surprise_needed
from .facts import Case

SAMPLE_ROWS = 50_000
"""Candidates are sought in so many rows, and then checked on all."""
FEW_NUMBERS = 12
"""A column with at most so many distinct numbers counts as a category too."""
MOST_VALUES, _MOST_VALUES_IF_WIDE, _WIDE = 400, 50, 30
"""A category's commonest values are searched. Each pair of columns needs a table of them, so a wide one has fewer."""
_MOST_DIGITS = 6
_FIRST_ROWS = 1_000
"""So many rows are read to rule a column out cheaply."""
_ROWS_FOR_DIGITS, _ROWS_PER_SLIP = 5_000, 1_000
"""So many numbers show how a column is rounded, and one in so many may be otherwise."""


@dataclass(frozen=True, eq=False)
class Coded:
    """A column, or something about it such as its weekday, as small whole numbers."""

    column: str
    codes: Ints
    """(rows,), below `size`. The code `size` marks a row that is left out."""
    size: int
    values: tuple[str | None, ...] = ()
    """Of a category, what the first codes stand for. A code after them stands for all values that may not be named."""

    def case(self, codes: Longs) -> Case:
        return Case(column=self.column, values=tuple(self.values[code] for code in codes))

    @cached_property
    def filled(self) -> Self:
        """A category with its nulls left out."""
        if None not in self.values:
            return self
        return replace(self, codes=np.where(self.codes == self.values.index(None), self.size, self.codes))


class Survey:
    """Some rows of the real table. Every array has a value for each of `rows`, in their order."""

    def __init__(self, real: Events, rows: Longs) -> None:
        """A survey of the real table's rows at these positions."""
        self.real, self.rows, self.schema = real, rows, schema_of(real)
        self.entity_name, self.time_name = real.schema.roles["entity"], real.schema.roles["time"]
        person = self.schema.person_of_entities(real)[real.entity.codes[rows]]
        self.person: Ints = pd.factorize(person)[0].astype(np.int32)
        self.weights: Floats = 1 / np.bincount(self.person)[self.person]
        """Each person's rows weigh 1 together."""
        # A derived column follows from the others in every table, and the source's layout does not list it.
        in_source = [name for name in real.columns if name in real.schema.layout or not real.schema.layout]
        self.kinds: dict[str, Kind] = {
            name: self._kind(name) for name in (self.entity_name, self.time_name, *in_source)
        }
        self.needed = surprise_needed(len(self.kinds))
        self._columns: dict[str, Column] = {}

    @classmethod
    def shuffled(cls, real: Events) -> Self:
        """A sample of rows in random order. A hash of their entity and time picks them, so no seed does."""
        hashes = row_hashes([real.time.view(np.uint64), real.entity.hashes()], len(real))
        rows = np.arange(len(real))
        if len(real) > SAMPLE_ROWS:
            highest_kept = np.partition(hashes, SAMPLE_ROWS)[SAMPLE_ROWS]
            rows = np.flatnonzero(hashes <= highest_kept)[: 2 * SAMPLE_ROWS]  # Very many rows may share a hash.
        return cls(real, rows[np.argsort(hashes[rows], kind="stable")])

    def _kind(self, name: str) -> Kind:
        """Lists, structs and times that are no instant, such as 03/27, are read as text is: only for their nulls."""
        column = self.schema.columns[name]
        is_no_instant = column.kind == "time" and self.real.schema.kinds.get(name, "time") != "time"
        return "text" if column.leaves or is_no_instant else column.kind

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self.real.column(name).take(self.rows)
        return self._columns[name]

    def values(self, name: str) -> Floats:
        """The column as numbers, with times in seconds. NaN is null."""
        return self.column(name).values

    def named(self, kind: Kind) -> list[str]:
        """The columns of this kind."""
        return [name for name in self.kinds if self.kinds[name] == kind]

    @cached_property
    def quantities(self) -> list[str]:
        """The columns of numbers that do not count as categories."""
        return [name for name in self.named("number") if name not in self.categories]

    @cached_property
    def categories(self) -> dict[str, Coded]:
        """The categories, and the columns of few numbers. Null is one of their values."""
        is_wide = len(self.named("category")) > _WIDE
        most = _MOST_VALUES_IF_WIDE if is_wide else MOST_VALUES
        coded = {}
        for name, kind in self.kinds.items():
            if kind == "category":
                coded[name] = self._coded(name, list(self.schema.columns[name].public)[:most])
            elif kind == "number" and self._has_few_numbers(name):
                coded[name] = self._coded(name, self._common_numbers(name))
        return coded

    def _has_few_numbers(self, name: str) -> bool:
        """Whether the column has at most `FEW_NUMBERS` distinct values."""
        values = self.values(name)
        return all(len(pd.unique(part[~np.isnan(part)])) <= FEW_NUMBERS for part in (values[:_FIRST_ROWS], values))

    def _common_numbers(self, name: str) -> list[str]:
        """Those of a column's few numbers that enough people hold, as text."""
        values = self.values(name)
        codes, numbers = pd.factorize(np.where(np.isfinite(values), values + 0.0, np.nan), sort=True)
        people = holders(codes.astype(np.int32), self.person, len(numbers))
        return [number_text(number) for number in numbers[self.schema.noise.are_enough(people, name)]]

    def _coded(self, name: str, public: list[str]) -> Coded:
        """A category as codes, in which only its `public` values are told apart."""
        positions = self.column(name).categories.positions_in(pa.array(public, pa.large_string()))
        # The public values keep their positions. Null comes next, and then whatever may not be named.
        codes = np.select([positions < 0, positions == len(public)], [len(public), len(public) + 1], positions)
        return Coded(name, codes.astype(np.int32), len(public) + 2, (*public, None))

    def rows_of(self, case: Case) -> Flags:
        """Whether each row is one of the case's."""
        if case.values == (None,):
            return self.column(case.column).nulls() != case.negated
        coded = self.categories[case.column]
        return np.isin(coded.codes, [coded.values.index(value) for value in case.values], invert=case.negated)

    def shows(self, asked: Flags | Longs, broken: Flags, chance: Flags | Floats, least: float = LEAST_CHANCE) -> bool:
        """Whether the rows keep a condition, and beyond chance.

        Args:
            asked: A mask, or the positions, of the rows that it applies to.
            broken, chance: (asked rows,): whether each breaks it, and whether or how likely it would by chance.
            least: How often chance must break it.
        """
        if len(broken) == 0 or broken.mean() > MOST_BROKEN or chance.mean() < least:
            return False
        # Each person weighs the same, since one person's rows are not independent.
        person = self.person[asked]
        rows = np.bincount(person)
        people = np.count_nonzero(rows)
        weights = 1 / rows[person] / people
        return bool(is_beyond_chance(people, weights @ broken, weights @ chance, needed=self.needed))


def digits_of(values: Floats) -> int | None:
    """The decimals to which nearly all of these numbers are rounded. None if they are not rounded."""
    values = values[np.isfinite(values)][:_ROWS_FOR_DIGITS]
    for digits in range(_MOST_DIGITS + 1):
        # Wide enough for numbers that were stored with seven significant digits.
        is_rounded = np.isclose(values, values.round(digits), rtol=1e-7, atol=1e-12)
        if np.count_nonzero(~is_rounded) <= len(values) // _ROWS_PER_SLIP:
            return digits
    return None


def last_place(values: Floats) -> float:
    """What one in the last place of these numbers is worth. Unrounded ones count as having six significant digits."""
    digits = digits_of(values)
    if digits is None:
        largest = np.quantile(np.abs(values[np.isfinite(values)]), 0.99)
        digits_before_point = int(np.ceil(np.log10(max(largest, 1e-12))))
        digits = _MOST_DIGITS - digits_before_point
    return 10.0**-digits
