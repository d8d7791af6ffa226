"""Follows a row's *sort* from column to column: what its kind of series, small categories and nulls are so far.

Some rules need several columns together. A withdrawal may be in cents, and so may cash, but a withdrawal of cash is in
notes. As the sort is one state, a support can list the outcomes that go with it.
"""

from typing import NamedTuple

import numpy as np

from ...compiled import Ints
from ...schema.holders import Noise, holders
from ..codecs.numbers import NULL_CODE
from ..model.columns import RARE_SORT, Design, Treatment

_MOST_CODES = 12
"""A category with more, such as the payee's bank, would split the sorts too finely. Only its nulls count."""
_MOST_SORTS = 64
_MOST_RARE_ROWS = 0.05
"""A column does not count if it would put more than this share of the rows in the rare sort."""


class Refined(NamedTuple):
    sort: Ints
    """(rows,): each one's sort, once the column is known."""
    next_sort: np.ndarray
    """(sorts before, codes): the sort that each of the column's codes leads to."""


def refined(sort: Ints, design: Design, codes: Ints, person: Ints, noise: Noise) -> Refined | None:
    """The rows' sorts after one more column, or None if it tells none apart. The arrays are (rows,)."""
    every_code = np.arange(design.codes)
    is_small = design.treatment == Treatment.LEVEL and design.codes <= _MOST_CODES
    group_of_code = every_code if is_small else (every_code != NULL_CODE).astype(int)
    group = group_of_code[codes]
    if design.is_constant or group.min() == group.max():
        return None

    sorts, groups = int(sort.max()) + 1, int(group_of_code.max()) + 1
    people = holders(sort * groups + group, person, sorts * groups)
    is_common = noise.are_enough(people, "sorts", design.name)
    is_common[:groups] = False  # What follows from the rare sort is a mixture too.
    number = np.where(is_common, np.cumsum(is_common), RARE_SORT).reshape(sorts, groups).astype(np.int32)
    after = number[sort, group]
    if is_common.sum() > _MOST_SORTS or np.mean(after == RARE_SORT) > _MOST_RARE_ROWS:
        return None
    return Refined(after, number[:, group_of_code])
