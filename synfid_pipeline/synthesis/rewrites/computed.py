"""What the rewrites of a single column share: stand-ins for the model to draw, and special values."""

from abc import abstractmethod

import numpy as np

from ...compiled import Floats
from ...tables.columns import Categories, Column, Numbers, per_row
from ...tables.units import SECOND
from ..rows import Rows
from .base import Rewrite

CASE = "case"
"""The stand-in that says of each row whether it is `USUAL`, or which special value it has."""
USUAL = "usual"


def stand_in(column: str, what: str) -> str:
    """The name of a column that the model draws in place of `column`, such as `shipped <offset>`."""
    return f"{column} <{what}>"


def stand_ins(rows: Rows, column: str) -> list[str]:
    """The names of all that stand in for `column`."""
    return [name for name in rows.columns if name.startswith(f"{column} <") and name.endswith(">")]


def is_value(column: Column, value: str) -> np.ndarray:
    """(rows,): whether a category has this value."""
    categories = column.categories
    return per_row(np.array([text == value for text in categories.text.to_pylist()], bool), categories.codes, False)


def numbers_of(rows: Rows, column: str | None) -> Floats:
    """(rows,): a column's numbers. None names the row's own time, in seconds as a column of times is."""
    return rows.time / SECOND if column is None else rows.columns[column].values


class Computed(Rewrite):
    """A column that is computed after the draw, from other columns and from its stand-ins."""

    column: str
    specials: dict[str, float | None] = {}  # noqa: RUF012  Pydantic copies defaults.
    """The cases in which it is not computed, each with its value: -1, a date for "never", or None for a null."""

    @abstractmethod
    def compute(self, rows: Rows, random: np.random.Generator) -> Column:
        """The column, were every row usual."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        column = self.compute(rows, random)
        for case, value in self.specials.items():
            is_special = is_value(rows.columns[stand_in(self.column, CASE)], case)
            if isinstance(column, Categories):
                column = column.recoded(np.where(is_special, np.int32(-1), column.codes))
            else:
                column = Numbers(np.where(is_special, np.nan if value is None else value, column.values))
        return rows.without(*stand_ins(rows, self.column)).with_columns({self.column: column})

    def drawn(self, rows: Rows, what: str) -> Floats:
        """(rows,): the numbers of one of the stand-ins."""
        return rows.columns[stand_in(self.column, what)].values
