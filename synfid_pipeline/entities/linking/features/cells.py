"""How features' cells and weights are laid out.

An *option* is one thing that a row might do, such as join a given entity. A *feature* of it crosses two binned
quantities, and its *cell* is the pair of bins that the option falls in. The option's utility, or log odds, sums the
learned weights of its cells. `Cells` holds many options' cells end to end. A row is *rare* if its class is any but the
commonest.
"""

import numpy as np

from ....compiled import at, helper
from ..arrays import Cells, Weights
from ..records import Latest, RowFacts

GRID = 32, 16
"""The most bins that a feature's two quantities may have."""
CELLS_PER_FEATURE = GRID[0] * GRID[1]
_NULL_CELL = CELLS_PER_FEATURE - 1

# A context is a set of weights. Each kind of option has a base context, and after it some that are fitted as
# corrections to the base, so that their few examples borrow from the many.
JOINING = 0
"""Plus 1 for a rare row, and plus 2 if the entity has had no row of this row's kind of class."""
BEGINNING = 4
"""Plus 1 for a rare row."""
PROFILE = 6
"""Plus 1 for a rare row."""
CONTEXTS = 8
JOINING_CONTEXTS = BEGINNING


@helper
def joining_context(facts: RowFacts, latest: Latest) -> int:
    """Which set of weights judges a row with these `facts` as the next row of an entity in the state `latest`."""
    has_had_class = latest.classes >> facts.rare & 1
    return int(JOINING + facts.rare + 2 * (1 - has_had_class))


@helper
def base_context(context: int) -> int:
    """JOINING, BEGINNING or PROFILE: the context that this one corrects, or is."""
    return JOINING if context < BEGINNING else context - context % 2


@helper
def put(cells: Cells, position: int, first_bin: int, second_bin: int) -> None:
    """Write one feature's cell, from a bin under 32 and a bin under 16."""
    cells[at(position)] = first_bin * GRID[1] + second_bin


@helper
def put_nulls(cells: Cells, start: int, count: int) -> None:
    """Write the cell for a missing value, in `count` features."""
    for position in range(start, start + count):
        cells[at(position)] = _NULL_CELL


@helper
def weight_index(cells: Cells, start: int, feature: int) -> int:
    """Where, in a context, the weight lies for one feature of the option whose cells begin at `start`."""
    return int(at(feature * CELLS_PER_FEATURE + cells[at(start + feature)]))


@helper
def summed_weights(weights: Weights, context: int, cells: Cells, start: int, features: int) -> float:
    """The learned part of the utility of the option whose cells are `cells[start : start + features]`."""
    even, odd = np.float32(0), np.float32(0)  # Two sums, so that neither addition waits for the other.
    for feature in range(0, features - 1, 2):
        even += weights[at(context), weight_index(cells, start, feature)]
        odd += weights[at(context), weight_index(cells, start, feature + 1)]
    if features % 2:
        even += weights[at(context), weight_index(cells, start, features - 1)]
    return float(even + odd)
