"""What the rewrites of a single column share: stand-ins for the model to draw, and the rows that are exceptions."""

from abc import abstractmethod

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Flags, Floats
from ...schema.invariants.facts import Case
from ...tables.columns import Categories, Column, Numbers, null_column
from ...tables.units import SECOND
from ..rows import Rows
from .base import Rewrite

CASE = "case"
"""The stand-in that says of each row whether it is `USUAL`, has a value of its `OWN`, or has a special value."""
USUAL = "usual"
OWN = "own"
"""The case of a row that the formula does not explain. It is also the stand-in that holds such rows' values."""


def stand_in(column: str, what: str) -> str:
    """The name of a column that the model draws in place of `column`, such as `shipped <offset>`."""
    return f"{column} <{what}>"


def without_stand_ins(rows: Rows, column: str) -> Rows:
    """The rows without the columns that the model drew in this one's place, such as `delivered <offset>`."""
    return rows.without(*(name for name in rows.columns if name.startswith(f"{column} <") and name.endswith(">")))


def numbers_of(rows: Rows, column: str | None) -> Floats:
    """(rows,): a column's numbers. None names the row's own time, in seconds as a column of times is."""
    return rows.time / SECOND if column is None else rows.columns[column].values


def positions_among(column: Column, values: list[str]) -> np.ndarray:
    """(rows,): each row's position among these values of a category, or -1 for a null and for any other value."""
    positions = column.categories.positions_in(pa.array(values, pa.large_string()))
    return np.where(positions < len(values), positions, -1)


def rows_of(case: Case, rows: Rows) -> Flags:
    """(rows,): whether each is one of the case's."""
    column = rows.columns[case.column]
    is_listed = positions_among(column, [value for value in case.values if value is not None]) >= 0
    return np.asarray((is_listed | (column.nulls() & (None in case.values))) != case.negated)


def either(condition: Flags, chosen: Column, other: Column) -> Column:
    """`chosen` where the condition holds, and `other` elsewhere."""
    if isinstance(other, Numbers):
        return Numbers(np.where(condition, chosen.values, other.values))
    levels = pc.unique(pa.concat_arrays([other.text, chosen.categories.text]))
    codes = np.where(condition, chosen.categories.positions_in(levels), other.positions_in(levels))
    return Categories(codes.astype(np.int32), levels)


class Computed(Rewrite):
    """A column that is computed after the draw, from other columns and from its stand-ins."""

    column: str
    specials: dict[str, float | None] = {}
    """The cases in which it is not computed, each with its value: -1, a date for "never", or None for a null."""

    @abstractmethod
    def compute(self, rows: Rows, random: np.random.Generator) -> Column:
        """The column, were every row usual."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        """The rows with the column in place of its stand-ins. A row that was drawn as an exception keeps that value."""
        column = self.compute(rows, random)
        for case, value in self.specials.items():
            special = null_column(len(rows), numeric=False) if value is None else Numbers(np.full(len(rows), value))
            column = either(self.is_case(rows, case), special, column)
        if own := rows.columns.get(stand_in(self.column, OWN)):
            column = either(self.is_case(rows, OWN) & ~own.nulls(), own, column)
        return without_stand_ins(rows, self.column).with_columns({self.column: column})

    def drawn(self, rows: Rows, what: str) -> Floats:
        """(rows,): the numbers of one of the stand-ins."""
        return rows.columns[stand_in(self.column, what)].values

    def is_case(self, rows: Rows, case: str) -> Flags:
        """(rows,): whether the model drew this case."""
        cases = rows.columns.get(stand_in(self.column, CASE))
        return np.zeros(len(rows), bool) if cases is None else positions_among(cases, [case]) == 0
