"""The columns that are finished after the draw: further times, and the person."""

from dataclasses import replace

import numpy as np

from ...tables.columns import Categories, Numbers
from ...tables.units import SECOND
from ..codecs.values import Form
from ..rewrites.base import Rewrite
from ..rows import Rows
from .answers import Coding
from .codings import origin_of


class WithinPeriod(Rewrite):
    """A history that has run out of time ends on the period's last tick."""

    first: int
    last: int

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        return replace(rows, time=rows.time.clip(self.first, self.last))


class FromOrigin(Rewrite):
    """A time that was drawn as the seconds since its row's or, for a constant, since its entity's first row's."""

    coding: Coding

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        time = rows.at_first_row(rows.time) if self.coding.is_constant else rows.time
        seconds = rows.columns[self.coding.name].values + origin_of(time / SECOND, self.coding)
        return rows.with_columns({self.coding.name: Numbers(seconds)})


class Persons(Rewrite):
    """Deals the entities out to new people."""

    column: str
    form: Form
    entities_each: dict[int, float]
    """Each number of entities that a person may have, with its chance."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        entities = len(rows.starts) - 1
        each = random.choice(list(self.entities_each), entities, p=list(self.entities_each.values()))
        person = random.permutation(np.repeat(np.arange(entities, dtype=np.int32), each)[:entities])
        names = self.form.new_values(np.zeros(person.max() + 1, np.int32), random)
        return rows.with_columns({self.column: Categories(person[rows.entity], names)})
