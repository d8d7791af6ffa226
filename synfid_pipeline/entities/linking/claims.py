"""An entity's claim to rows with its private values, such as its device.

An entity that was planned too small would lose such rows to a new one, and the two would share them for good. No real
history shows that state, so the linker's weights cannot learn to avoid it. A claim adds utility, the log odds that the
row joins the entity, by a fixed rule instead.

A *key* is a column whose values recur within an entity. A `Census` lists every value of a table's keys, with its key
and its number of rows. `EntityHistories` says which entities have had a value; its *main holder* has had it most often.
A row is *rare* if its class is any but the commonest.

The constants were chosen on the simulator and the retail orders; `benchmarks.linking_accuracy` checks them.
"""

from typing import NamedTuple

import numpy as np

from ...compiled import Flags, Floats, Hashes, Longs, at, helper
from .arrays import Census, EncodedRows, EntityHistories
from .bins import rough_log2

_UTILITY_PER_DOUBLING, _MOST_DOUBLINGS = 3.0, 5.0
"""A claim grows with the rows on which the entity had the value."""
_FEWEST_PUBLIC_HOLDERS = 8
_MOST_ROWS_READ = 200_000
"""To measure a key's privacy. It bounds the time and the memory."""


class Claims(NamedTuple):
    """What the real table says of each key."""

    privacy: Floats
    """(key,): 1 if all rows with a recurring value lie with its main holder, and 0 if half do or fewer."""
    variety: Floats
    """(key,): different values per row."""
    largest: Longs
    """(key,): the rows of its commonest value."""
    public: Hashes
    """The values of private keys that many entities share even so."""

    @classmethod
    def of(cls, table: EncodedRows, census: Census, histories: EntityHistories) -> "Claims":
        """Measure the real table, given its entities' histories at its end."""
        privacy = _privacy(table, census, histories)
        has_many_holders = histories.values["holders"] >= _FEWEST_PUBLIC_HOLDERS
        has_no_majority = 2 * histories.values["main_rows"] < census.rows
        is_public = (privacy[census.key] > 0) & has_many_holders & has_no_majority
        return cls(
            privacy=privacy,
            variety=np.bincount(census.key) / len(table.facts),
            largest=np.array([census.rows[census.key == key].max() for key in range(len(privacy))]),
            public=census.hash[is_public],
        )

    def strengths(self, census: Census, rows: int) -> Floats:
        """(key,): a claim's utility per doubling, in a table of so many rows with these values.

        It fades where the table has under half of the real variety: claims to a generator's few values make giants.
        """
        variety = np.minimum(1, 2 * np.bincount(census.key) / rows / self.variety)
        return _UTILITY_PER_DOUBLING * self.privacy * variety**2

    def claimable(self, census: Census, relative_size: float) -> Flags:
        """(value,): which values can be claimed, in a table that has `relative_size` times the real rows.

        A value far commoner than any real one cannot: a generator has lumped many values into it.
        """
        is_lump = census.rows > 2 * self.largest[census.key] * max(1, relative_size)
        return ~(is_lump | census.is_null | np.isin(census.hash, self.public))


def _privacy(table: EncodedRows, census: Census, histories: EntityHistories) -> Floats:
    """(key,): from 0 to 1, how far recurring values keep to one entity. Entities count alike, rare rows not."""
    step = 1 + len(table.facts) // _MOST_ROWS_READ
    rows = np.flatnonzero(table.facts["rare"] == 0)[::step]
    entity = histories.entity[rows, None]
    codes = table.keys["value"][rows]  # (row, key)
    recurs = census.rows[codes] > 2
    weights = recurs / histories.summary["rows"][entity].astype(float)
    with_main_holder = np.sum(weights * (histories.values["main_holder"][codes] == entity), axis=0)
    return np.asarray(np.maximum(0, 2 * with_main_holder / (weights.sum(axis=0) + 1) - 1))


@helper
def claim(table: EncodedRows, histories: EntityHistories, strengths: Floats, row: int, entity: int) -> float:
    """The utility of an entity's claim to a row, given each key's strength. A rare row cannot be claimed."""
    total = 0.0
    if table.facts[row].rare:
        return total
    for key in range(len(strengths)):
        value = histories.values[at(table.keys[row, key].value)]
        has_over_a_quarter = 4 * value.main_rows > value.rows
        if value.main_holder == entity and value.private and has_over_a_quarter:
            total += strengths[key] * min(rough_log2(1 + value.main_rows), _MOST_DOUBLINGS)
    return total
