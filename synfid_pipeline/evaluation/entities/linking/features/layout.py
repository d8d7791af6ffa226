"""How the features' cells and weights are laid out in flat arrays.

An option falls in one cell of each feature's grid, and the learned part of its utility is the sum of those cells'
weights. `Cells` holds many options' cells end to end.
"""

import numpy as np

from .....compiled import at, helper
from ..arrays import Cells, Weights
from ..records import Latest, RowRecord

GRID = 32, 16
"""The most bins that a feature's two variables may have."""
CELLS_PER_FEATURE = GRID[0] * GRID[1]
_NULL_CELL = CELLS_PER_FEATURE - 1

# A segment is a group of options with weights of its own. Each kind of option has a base segment, and after it some
# that are fitted as corrections to the base, so that their few examples borrow from the many.
EXISTING_SEGMENT = 0
"""Plus 1 for a rare row, and plus 2 if the entity has had no row of this row's kind of class."""
NEW_SEGMENT = 4
"""Plus 1 for a rare row."""
TEMPLATE_SEGMENT = 6
"""Plus 1 for a rare row."""
SEGMENT_COUNT = 8
EXISTING_SEGMENT_COUNT = NEW_SEGMENT


@helper
def existing_entity_segment(this_row: RowRecord, latest: Latest) -> int:
    """Which set of weights scores `this_row` as the next row of an entity whose state is `latest`."""
    has_had_class = (latest.classes >> this_row.rare) & 1  # Bit 0 is for common rows, and bit 1 for rare ones.
    return int(EXISTING_SEGMENT + this_row.rare + 2 * (1 - has_had_class))


@helper
def base_segment(segment: int) -> int:
    """The segment that this one corrects, or the segment itself if it is a base."""
    return EXISTING_SEGMENT if segment < NEW_SEGMENT else segment - segment % 2


@helper
def set_cell(cells: Cells, position: int, first_bin: int, second_bin: int) -> None:
    """Write one feature's cell, from a bin under 32 and a bin under 16."""
    cells[at(position)] = first_bin * GRID[1] + second_bin


@helper
def set_null_cells(cells: Cells, start: int, count: int) -> None:
    """Write the cell for a missing value, in `count` features."""
    for position in range(start, start + count):
        cells[at(position)] = _NULL_CELL


@helper
def weight_index(cells: Cells, start: int, feature: int) -> int:
    """Where, in a segment, the weight lies for one feature of the option whose cells begin at `start`."""
    return int(at(feature * CELLS_PER_FEATURE + cells[at(start + feature)]))


@helper
def summed_weights(weights: Weights, segment: int, cells: Cells, start: int, features: int) -> float:
    """The learned part of an option's utility.

    Args:
        weights: (segment, feature * cell)
        cells, start, features: The option's cells are `cells[start : start + features]`.
    """
    even, odd = np.float32(0), np.float32(0)  # Two sums, so that neither addition waits for the other.
    for feature in range(0, features - 1, 2):
        even += weights[at(segment), weight_index(cells, start, feature)]
        odd += weights[at(segment), weight_index(cells, start, feature + 1)]
    if features % 2:
        even += weights[at(segment), weight_index(cells, start, features - 1)]
    return float(even + odd)
