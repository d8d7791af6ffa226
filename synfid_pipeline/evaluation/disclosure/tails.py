"""Whether the largest of some values stand apart from the rest.

The values are logarithms, whose tail is taken to be exponential (Pareto's, for the quantities themselves). The gap
below the k-th largest, times k, then has the same exponential distribution at every k (Rényi, 1953).
"""

import numpy as np
from scipy.special import fdtrc

from ...compiled import Floats

_TAIL, _SHORTEST_TAIL = 30, 10
"""How many gaps show the tail's scale: at most, and at least."""
_LEAST_SCALE = 0.1
"""Values that tie at a limit have no gaps at all, and would make any step look like a leap."""
_TOPS = (1, 2, 4, 8, 16, 32)
_HEAVIER = 1.5
"""A real tail may be this much heavier at its end than just before."""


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


def chance_of_heavier_top(ranked: Floats) -> float:
    """The p-value that the largest 1, 2, 4, ... values spread further than the tail below them allows.

    Unlike one gap, this also shows an extreme that was blurred into many smaller ones. The ratio of the two scales has
    an F distribution.
    """
    weighted = -np.diff(ranked[: _TOPS[-1] + _TAIL + 1])
    weighted *= np.arange(1, len(weighted) + 1)
    p_values = []
    for top in _TOPS:
        below = weighted[top : top + _TAIL]
        if len(below) >= _SHORTEST_TAIL:
            ratio = weighted[:top].mean() / max(_HEAVIER * below.mean(), _LEAST_SCALE)
            p_values.append(float(fdtrc(2 * top, 2 * len(below), ratio)))
    return min([1.0, *(len(p_values) * p_value for p_value in p_values)])
