"""An entity's claim to rows with its private values, such as its device.

One that drew too small a profile would lose such rows to a new entity, and the two would share them for good. No real
history shows that state, so the weights cannot learn to avoid it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compiled import Flags, Floats, Hashes, Longs, at, helper
from .bins import log2
from .records import Census, Histories, Rows

_PER_DOUBLING, _MOST_DOUBLINGS = 3.0, 5.0
"""A claim grows with the rows on which the entity had the value."""
_CROWD, _SAMPLE = 8, 200_000


class Claims(NamedTuple):
    """What the real table says of each key."""

    privacy: Floats
    """1 if all rows with a recurring value lie with its main holder, and 0 if half do or fewer."""
    variety: Floats
    """Values per row."""
    largest: Longs
    """The rows of its commonest value."""
    public: Hashes
    """The values of private keys that many entities share even so."""

    @classmethod
    def of(cls, rows: Rows, census: Census, real: Histories) -> "Claims":
        """Entities count alike, and rows of a rare class not at all."""
        some = np.flatnonzero(rows.facts["rare"] == 0)[:: 1 + len(rows.facts) // _SAMPLE]
        entity, codes, values = real.entity[some, None], rows.keys["value"][some], real.values
        weights = (census.counts[codes] > 2) / real.summary["rows"][entity].astype(float)
        with_main = np.sum(weights * (values["main"][codes] == entity), axis=0)
        privacy = np.maximum(0, 2 * with_main / (weights.sum(axis=0) + 1) - 1)
        public = (privacy[census.keys] > 0) & (values["holders"] >= _CROWD) & (2 * values["most"] < census.counts)
        largest = np.array([census.counts[census.keys == k].max() for k in range(len(privacy))])
        return cls(privacy, np.bincount(census.keys) / len(rows.facts), largest, census.hashes[public])

    def for_table(self, census: Census, rows: int, real_rows: float) -> tuple[Floats, Flags]:
        """Each key's strength, and the values that can be claimed.

        A generator may lump values together, or emit only a few. Claims to those would make giants.
        """
        variety = np.minimum(1, 2 * np.bincount(census.keys) / rows / self.variety)
        lumps = census.counts > 2 * self.largest[census.keys] * max(1, rows / real_rows)
        return _PER_DOUBLING * self.privacy * variety**2, ~(lumps | census.nulls | np.isin(census.hashes, self.public))


@helper
def claim(rows: Any, histories: Any, strengths: Any, i: int, entity: int) -> float:
    total = 0.0
    for k in range(0 if rows.facts[i].rare else len(strengths)):
        value = histories.values[at(rows.keys[i, k].value)]
        if value.main == entity and value.private and 4 * value.most > value.rows:
            total += strengths[k] * min(log2(1 + value.most), _MOST_DOUBLINGS)
    return total
