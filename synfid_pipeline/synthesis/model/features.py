"""The features that the trees of the columns see: the frame's context, the balance, and a block for each column."""

from .columns import Design, Treatment

# Positions after the context:
IN_SERIES = 0
BALANCE = 1
"""The first of three signed logarithms: the balance before the row; the lowest that series will take it to before the
next row that is in none; and the lowest that they would take it to in the next `LOOK_AHEAD` rows."""
ABOVE_USUAL = 4
"""The second of those balances, over the entity's usual one."""
ROW_FEATURES = 5
LOOK_AHEAD = 12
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
ROUND = 11
"""The share of round numbers, or of a world's values that are the entity's own."""
NEAR_SCORE = 12
"""How far the amount that `NEARLY` starts from lies above the expected score."""
LISTED_SHARE = 13
"""Of the amounts at this payee so far, of all entities, the share that were on its price list already."""
RECENT = 14
"""A sum over the latest rows that fades with time: of a number's sizes, or of how often another column changed."""
UNLIKE_PREVIOUS, UNLIKE_REFERENCE = 15, 16
"""How many of the row's earlier cells differ from the row before, and from their reference rows."""
LEVEL_SHARES = 17
"""The shares of the `SHARED_LEVELS` first codes but null: the commonest levels, or a world's own and its leaders.
The days since the entity last had each of those follow."""
SHARED_LEVELS = 6

# Last in the block of a column whose values are remembered: what each source offers this row.
OFFERS = 6
"""The shares of the entity's uses that are behind the sources from `AS_REFERENCE` to `FAVOURITE`, and then the number
of values behind the later ones."""


def width_of(design: Design) -> int:
    """How many features a column has."""
    if design.is_constant:
        return CONSTANT_WIDTH
    return LEVEL_SHARES + 2 * shared_codes(design) + (OFFERS if design.remembered else 0)


def shared_codes(design: Design) -> int:
    """How many of a column's codes have features of their own."""
    if design.treatment == Treatment.NUMBER:
        return 0
    return min(design.codes - 1 if design.treatment == Treatment.LEVEL else 1 + design.leaders, SHARED_LEVELS)
