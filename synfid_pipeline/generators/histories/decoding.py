"""Turns drawn levels into values. This is where rare real values are replaced, by made-up or blurred ones.

A *part* is a column that the model draws, and a *level* the integer code of one of its real values, or -1 for null.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...compiled import Floats, Ints, Longs
from ...tables.columns import Categories, Column, Numbers
from .dependencies import CALENDAR, Parent, is_habit, is_monotone, nearest
from .grid import Grid
from .naming import made_up
from .plan import Lookup, Part, drawn_column, names_entities
from .pooling import FEWEST_ENTITIES, blur
from .real import Coded, RealRows
from .records import NONE


class Values(NamedTuple):
    """A drawn column by its distinct values: first each real level, and then each value of an entity's own."""

    of_row: Ints
    """(rows,), and -1 for a null."""
    level: Ints
    """(values,): the real level that each is, or was made after."""

    @classmethod
    def of(cls, level: Ints, origin: Ints, levels: int) -> "Values":
        """From a part's column of `records.HistoryRows`, whose origins are positions among these rows."""
        origins = np.flatnonzero(origin == np.arange(len(origin)))
        own_number = np.zeros(len(origin), np.int32)
        own_number[origins] = levels + np.arange(len(origins))
        of_row = np.where(origin == NONE, level, own_number[origin])
        return cls(of_row, np.append(np.arange(levels, dtype=np.int32), level[origins]))


@dataclass
class Decoder:
    real: RealRows
    time: Longs
    """Of the drawn rows, on the local clock."""
    starts: Longs
    """Their entities' first rows, and then their number."""
    table_entities: int
    """How many entities the finished table will have. A counterparty names only those."""
    random: np.random.Generator

    def part(self, part: Part, level: Ints, origin: Ints) -> Column:
        """The column for a part's drawn levels and origins, which are per row."""
        column = drawn_column(self.real, part)
        values = Values.of(level, origin, column.count)
        if column.numbers is None:
            return self._categories(part.name, column, values)
        if part.treatment == "class":
            return Numbers(np.append(column.numbers, np.nan)[level])
        numbers = self._numbers(column, values, is_parent=bool(part.children), may_identify=not part.basis)
        return Numbers(part.basis.values(numbers, self.time, self.starts, self.random) if part.basis else numbers)

    def lookup(self, lookup: Lookup, drawn: dict[str, Column]) -> Column:
        """The child's real value at the nearest real value of the parent or, if it rises with it, in between."""
        if lookup.of_calendar:
            parent, at = Coded.of_numbers(CALENDAR[lookup.parent](self.real.time)), CALENDAR[lookup.parent](self.time)
        else:
            parent, at = self.real.coded(lookup.parent), drawn[lookup.parent].values
        assert parent.numbers is not None
        child = self.real.coded(lookup.name)
        by_level = Parent(parent, self.real).child_by_level(child)
        at_null = child.levels[parent.levels < 0].max(initial=NONE)
        level = np.where(np.isnan(at), at_null, by_level[nearest(parent.numbers, np.nan_to_num(at))]).astype(np.int32)
        values = Values(level, np.arange(child.count, dtype=np.int32))
        if child.numbers is None:
            return self._categories(lookup.name, child, values)
        numbers = self._numbers(child, values, is_parent=False, may_identify=True)
        if is_monotone(by_level) and not self._are_public(child):
            between = Grid.of(child.numbers).rounded(np.interp(at, parent.numbers, child.numbers[by_level]))
            numbers = np.where(np.isnan(at), numbers, between)
        return Numbers(numbers)

    def _are_public(self, column: Coded) -> bool:
        return bool(np.all(self.real.holders(column) >= FEWEST_ENTITIES))

    def _numbers(self, column: Coded, values: Values, *, is_parent: bool, may_identify: bool) -> Floats:
        """(rows,). A public number stays as it is, and a rare one is drawn from among its neighbours."""
        assert column.numbers is not None
        held = self.real.holders(column)
        stand_ins = blur(column.numbers, column.levels, self.real.entity).draw(values.level, self.random)
        is_blurred = (held < FEWEST_ENTITIES)[values.level] & ~np.isnan(stand_ins)
        grid = Grid.of(column.numbers)
        stand_ins[is_blurred] = grid.rounded(stand_ins[is_blurred])

        # A number that an entity keeps to itself, such as its phone's or its latitude, must not come back by chance.
        one_holder = np.mean(held == 1) if column.count else 0
        if is_parent or (may_identify and one_holder > 0.5 and self._is_kept(column)):
            is_blurred &= np.bincount(values.of_row + 1, minlength=len(stand_ins) + 1)[1:] > 0
            distinct = is_parent or one_holder > 0.9
            stand_ins[is_blurred] = grid.avoiding(stand_ins[is_blurred], column.numbers, distinct=distinct)
        return np.asarray(np.append(stand_ins, np.nan)[values.of_row])

    def _is_kept(self, column: Coded) -> bool:
        return self.real.is_constant(column) or is_habit(column, self.real.is_first)

    def _categories(self, name: str, column: Coded, values: Values) -> Categories:
        """A public category stays as it is. Any other gets a made-up name or, if it was an entity's id, a new one's."""
        assert column.text is not None
        used = np.flatnonzero(np.bincount(values.of_row + 1, minlength=len(values.level) + 1)[1:])
        level = values.level[used]
        is_entity = names_entities(self.real, name, column)[level]
        is_public = (self.real.holders(column) >= FEWEST_ENTITIES)[level] & (used < column.count) & ~is_entity

        # Numbers are dealt at random, so that their order says nothing of the real values'.
        number = np.empty(len(used), np.int64)
        number[is_entity] = self.random.permutation(max(is_entity.sum(), self.table_entities))[: is_entity.sum()]
        number[is_entity] %= self.table_entities
        is_made_up = ~is_entity & ~is_public
        number[is_made_up] = self.random.permutation(is_made_up.sum())
        if is_entity.any():
            number[is_made_up] += len(self.starts)  # Beyond the entities' own numbers.
        known = taken_ids(self.real) if is_entity.any() else column.text

        names = np.empty(len(used), object)
        names[is_public] = column.text.take(level[is_public]).to_numpy(zero_copy_only=False)
        names[~is_public] = made_up(number[~is_public], known).to_numpy(zero_copy_only=False)
        encoded = pa.array(names, pa.large_string()).dictionary_encode()
        codes = np.full(len(values.level) + 1, NONE, np.int32)
        codes[used] = np.asarray(encoded.indices)
        return Categories(codes[values.of_row], encoded.dictionary)


def taken_ids(real: RealRows) -> pa.Array:
    """The real entities' ids, and the other values of each column that names entities."""
    naming = [
        column.text
        for name, column in real.events.columns.items()
        if isinstance(column, Categories) and names_entities(real, name, real.coded(name)).any()
    ]
    return pa.concat_arrays([real.events.entity.text, *naming])
