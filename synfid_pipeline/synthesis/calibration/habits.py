"""The numbers of entities by their habits, such as how high their amounts are and how much those vary.

Totals of rows are met most easily by a few large entities, and leave the many small ones free to drift. Here each
entity counts once. A habit sums up the bins that its rows have on one axis of `shares.py`.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ...compiled import Floats, Ints

HABITS = ("usual", "spread", "steadiness")
GRADES = 11
"""A habit is graded from 0 to 10."""


def habit_parts(bin_of_row: Ints, bins: int, starts: Ints) -> Iterator[sparse.csc_array]:
    """For each of `HABITS`, (entities, `GRADES`): a 1 at each entity's grade.

    Args:
        bin_of_row: (rows,), with each entity's together and in time order.
        starts: (entities + 1,): where each one's rows begin.
    """
    sizes = np.diff(starts)

    def mean(values: np.ndarray) -> Floats:
        return np.asarray(np.add.reduceat(values, starts[:-1], dtype=float) / sizes)

    height = bin_of_row / np.float32(bins - 1)
    usual = mean(height)
    deviation = np.sqrt((mean(height**2) - usual**2).clip(min=0))
    is_as_before = bin_of_row == np.roll(bin_of_row, 1)
    is_as_before[starts[:-1]] = False

    # A height lies between 0 and 1, so its deviation is at most a half.
    for share in (usual, 2 * deviation, mean(is_as_before)):
        grade = np.rint(share * (GRADES - 1)).astype(np.int32)
        ones = np.ones(len(sizes), np.float32)
        yield sparse.csr_array((ones, grade, np.arange(len(sizes) + 1, dtype=np.int32)), (len(sizes), GRADES)).tocsc()
