"""Who holds which real value, as the fitting of a form asks it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Flags, Ints, Longs
from ...tables.columns import Categories
from ..holders import Noise, holders
from .strings import salted_hashes

_MOST_VALUES = 50_000
"""A form is fitted to a sample of so many distinct values."""
_MOST_EXAMPLES = 500


class Groups(NamedTuple):
    """Values that have the same key, such as a prefix."""

    keys: pa.Array
    """(groups,), sorted."""
    of_value: Ints
    """(values,); -1 for one in no group."""
    values: Longs
    """(groups,): how many distinct values it has."""
    people: Longs
    """(groups,): how many people hold one of them."""


@dataclass(frozen=True, eq=False)
class Holdings:
    """A sample of a column's distinct values, in an order that the order of the rows does not affect."""

    levels: Longs
    """(values,): each one's position among the column's levels."""
    value: Ints
    person: Ints
    """Both are (pairs,), sorted by value: a position in `levels`, and one who holds that value."""
    noise: Noise
    name: str

    @classmethod
    def of(cls, column: Categories, person: Ints, noise: Noise, name: str) -> Self:
        """Sample the column's distinct values by their hashes, and note who holds each. `person` is (rows,)."""
        used = np.flatnonzero(column.counts())
        by_hash = np.argsort(salted_hashes(column.text.take(used), salt=0))
        levels = used[by_hash[:_MOST_VALUES]]

        codes = column.only(levels).codes  # Each row's position in `levels`, or -1.
        is_sampled, people = codes >= 0, int(person.max(initial=0)) + 1
        distinct_pairs = np.unique(codes[is_sampled].astype(np.int64) * people + person[is_sampled])
        value, holder = np.divmod(distinct_pairs, people)
        return cls(levels, value.astype(np.int32), holder.astype(np.int32), noise, name)

    def grouped(self, keys: pa.Array) -> Groups:
        """Groups by (values,) keys. A value with a null key is left out."""
        distinct = pc.unique(keys).drop_null().sort()
        of_value = np.asarray(pc.index_in(keys, distinct).fill_null(-1))
        values = np.bincount(of_value[of_value >= 0], minlength=len(distinct))
        return Groups(distinct, of_value, values, holders(of_value[self.value], self.person, len(distinct)))

    def are_enough(self, counts: Longs, *purpose: object) -> Flags:
        return self.noise.are_enough(counts, "form", self.name, *purpose)

    def people_with(self, is_chosen: Flags) -> int:
        """How many people hold one of the values under these (values,) flags."""
        return len(pd.unique(self.person[is_chosen[self.value]]))

    def examples(self, is_chosen: Flags) -> Longs:
        """Some of the chosen values, each of another person. So neither one person nor one value weighs much."""
        first_pairs = np.searchsorted(self.value, np.flatnonzero(is_chosen))
        of_a_new_person = ~pd.Index(self.person[first_pairs]).duplicated()
        return self.value[first_pairs[of_a_new_person][:_MOST_EXAMPLES]].astype(np.int64)
