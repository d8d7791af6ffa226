"""A bonus in utility for the entity that owns one of a row's values, such as its device.

An entity whose template is too small would lose such rows to a new one, and the two would share the device for good.
No real history shows that state, so the weights cannot learn to avoid it, and a fixed rule does instead.

A value's owner is its main holder: the entity that has had it on most rows.
"""

from typing import NamedTuple

import numpy as np

from ....compiled import Flags, Floats, Hashes, Longs, at, helper
from .arrays import EncodedRows, SamplerState, ValueCounts
from .bins import rough_log2

_UTILITY_PER_DOUBLING, _MOST_DOUBLINGS = 3.0, 5.0
"""The bonus grows with the rows on which the entity had the value."""
_FEWEST_HOLDERS_IF_SHARED = 8
"""A value with so many holders, none of which has half of its rows, belongs to no one."""
_FEWEST_ROWS_IF_RECURRING = 3
"""With fewer rows, a value's main holder has half of them by definition."""
_CATCH_ALL_FACTOR = 2
"""A value that is so many times as common as the commonest real one stands for many that a generator has merged."""
_MOST_ROWS_READ = 200_000
"""To measure a key's exclusivity. It bounds the time and the memory."""


class Ownership(NamedTuple):
    """How far each key's values belong to single entities in the real table."""

    exclusivity: Floats
    """(key,): 1 if all rows with a recurring value lie with its main holder, and 0 if half do or fewer."""
    variety: Floats
    """(key,): different values per row."""
    largest: Longs
    """(key,): the rows of its commonest value."""
    shared: Hashes
    """(shared value,): the hashes of those values of exclusive keys that many entities share even so."""

    @classmethod
    def of(cls, table: EncodedRows, value_counts: ValueCounts, state: SamplerState) -> "Ownership":
        """Measure the real table, given the entities' `state` after its last row."""
        exclusivity = _exclusivity(table, value_counts, state)
        # (value,): even where most values keep to one entity, some belong to nobody, as a public terminal does.
        has_many_holders = state.values["holders"] >= _FEWEST_HOLDERS_IF_SHARED
        has_no_majority = 2 * state.values["main_rows"] < value_counts.rows
        is_shared = (exclusivity[value_counts.key] > 0) & has_many_holders & has_no_majority
        return cls(
            exclusivity=exclusivity,
            variety=np.bincount(value_counts.key) / len(table.rows),
            largest=np.array([value_counts.rows[value_counts.key == key].max() for key in range(len(exclusivity))]),
            shared=value_counts.hash[is_shared],
        )

    def strengths(self, value_counts: ValueCounts, rows: int) -> Floats:
        """How strong the bonus is in a table with these `value_counts` and so many `rows`.

        It is weaker where the table has under half of the real variety. A generator's few values would otherwise
        gather all rows into a few giant entities.

        Returns:
            (key,): the utility per doubling of the rows on which the owner has had the value.
        """
        variety = np.minimum(1, 2 * np.bincount(value_counts.key) / rows / self.variety)
        return _UTILITY_PER_DOUBLING * self.exclusivity * variety**2

    def ownable(self, value_counts: ValueCounts, relative_size: float) -> Flags:
        """Which values can have an owner. Nulls, shared values and a generator's catch-all, such as "other", cannot.

        Args:
            relative_size: The table's rows over the real table's.

        Returns:
            (value,)
        """
        is_catch_all = value_counts.rows > _CATCH_ALL_FACTOR * self.largest[value_counts.key] * max(1, relative_size)
        return ~(is_catch_all | value_counts.is_null | np.isin(value_counts.hash, self.shared))


def _exclusivity(table: EncodedRows, value_counts: ValueCounts, state: SamplerState) -> Floats:
    """(key,): from 0 to 1, how far recurring values keep to one entity. Entities count alike, and rare rows not."""
    step = 1 + len(table.rows) // _MOST_ROWS_READ
    rows = np.flatnonzero(table.rows["rare"] == 0)[::step]
    entity = state.entity[rows, None]

    # These are (row, key).
    codes = table.keys["value"][rows]
    recurs = value_counts.rows[codes] >= _FEWEST_ROWS_IF_RECURRING
    weights = recurs / state.summary["rows"][entity].astype(float)
    is_with_main_holder = state.values["main_holder"][codes] == entity

    # The 1 keeps a key with few recurring values near 0. A share of a half or less is no exclusivity.
    share = np.sum(weights * is_with_main_holder, axis=0) / (weights.sum(axis=0) + 1)
    return np.asarray(np.maximum(0, 2 * share - 1))


@helper
def ownership_bonus(table: EncodedRows, state: SamplerState, strengths: Floats, row: int, entity: int) -> float:
    """The utility that an entity gains for a row whose values it owns. Rare rows give none.

    Args:
        strengths: (key,), from `Ownership.strengths`. Empty in training.
    """
    total = 0.0
    if table.rows[row].rare:
        return total
    for key in range(len(strengths)):
        value = state.values[at(table.keys[row, key].value)]
        has_over_a_quarter = 4 * value.main_rows > value.rows
        if value.main_holder == entity and value.is_ownable and has_over_a_quarter:
            total += strengths[key] * min(rough_log2(1 + value.main_rows), _MOST_DOUBLINGS)
    return total
