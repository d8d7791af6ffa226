"""Whether the largest of some values stand apart from the rest.

The values are logarithms, whose tail is taken to be exponential (Pareto's, for the quantities themselves). The gap
below the k-th largest, times k, then has the same exponential distribution at every k (Rényi, 1953).
"""

import numpy as np

from ..compiled import Floats

_TAIL, _SHORTEST_TAIL = 30, 10
"""How many gaps show the tail's scale: at most, and at least."""
_LEAST_SCALE = 0.1
"""Values that tie at a limit have no gaps at all, and would make any step look like a leap."""


def highest_first(quantities: Floats) -> Floats:
    """The logarithms of the positive quantities, sorted."""
    return np.log(np.sort(quantities[(quantities > 0) & np.isfinite(quantities)])[::-1])


def chance_of_gap(ranked: Floats, above: int) -> float:
    """How often the `above` largest values lie as far beyond the next. `ranked` is from `highest_first`.

    With the scale s estimated from the next r gaps, that is (1 + above * gap / (r * s)) ** -r.
    """
    gaps = -np.diff(ranked[above - 1 : above + _TAIL + 1])
    if len(gaps) <= _SHORTEST_TAIL:
        return 1.0
    weighted = gaps * np.arange(above, above + len(gaps))
    scale, count = max(weighted[1:].mean(), _LEAST_SCALE), len(gaps) - 1
    return float((1 + weighted[0] / (count * scale)) ** -count)


def chance_of_standing_apart(ranked: Floats, floor: float) -> float:
    """The p-value that some of the values above `floor` stand apart from the rest. 1 if none is above it."""
    above = int(np.count_nonzero(ranked >= floor))
    return min([1.0, *(above * chance_of_gap(ranked, count) for count in range(1, min(above, 10 * _TAIL) + 1))])
