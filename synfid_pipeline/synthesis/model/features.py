"""The features that the trees of the columns see: the frame's context, the balance, and a block for each column."""

from .columns import Design, Treatment

BALANCE_FEATURES = 1
"""The balance before the row, as a signed logarithm."""
MISSING = -9.0
"""Below every code and score."""

# Positions in a column's block. Of this row:
CURRENT = 0
"""A number's normal score, or any other value's code."""
DETAIL = 1
"""A number's step, or any other value's source."""
LEVEL = 2
"""A number's expected score, or a shared value's price level."""
CONSTANT_WIDTH = 3

# Of the entity's earlier rows:
PREVIOUS = 3
PREVIOUS_SOURCE = 4
MEAN = 5
"""Of the rows' contributions to the entity's total."""
NEEDED = 6
"""What each remaining row must contribute on average, for the entity to reach its total."""
EXTENT = 7
"""The largest score of a number, the current run of a level, or the count of a world's distinct values."""
REPEATS = 8
"""The share of the values that were repeats."""
REFERENCE = 9
"""`CURRENT` on the reference row."""
REFERENCE_SOURCE = 10
HABIT = 11
"""The share of round numbers, or the favourite value's share."""
LEVEL_SHARES = 12
"""The shares of the `SHARED_LEVELS` commonest levels."""
SHARED_LEVELS = 6


def width_of(design: Design) -> int:
    """How many features a column has."""
    if design.is_constant:
        return CONSTANT_WIDTH
    if design.treatment == Treatment.LEVEL:
        return LEVEL_SHARES + min(design.codes - 1, SHARED_LEVELS)
    return LEVEL_SHARES
