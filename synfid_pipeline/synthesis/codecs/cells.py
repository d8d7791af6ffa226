"""Cuts a column's values into cells of a fixed grid, by noisy counts of people (as PrivTree does, Zhang et al., 2016).

The grid cuts the range of floats in two again and again, each time at the roundest number near the middle. So it has
every scale, no edge depends on a real value, and a limit such as 10,000 lies on an edge.
"""

import math
import sys

import numpy as np
from scipy.special import bdtr

from ...compiled import Floats, Ints
from ...schema.holders import FEWEST_PEOPLE

_SMALLEST, _LARGEST = 1e-300, sys.float_info.max
_USUAL_CELLS = 48
"""A cell with more than one in so many of the rows is cut."""
_WIDE, _FINEST_SHARE = 1.3, 1 / 4000
"""So is a cell whose ends differ by more than this factor, down to this share of the rows. That resolves the tails."""
_SPARSE_SHARE = 0.25
"""A part with too few people is left out if it also has under this share of the cell's."""
_SPARSE_BY_CHANCE = 0.06
"""In a narrow cell it must be so unlikely at that share, as none of ten is. A hole by chance shows who is absent."""
_TOO_WIDE_TO_FILL = 2.5
"""Values are not drawn evenly from a cell whose ends differ by this factor or more."""
_FLOAT_DIGITS = 17


def find_cells(values: Floats, person: Ints, step: float, random: np.random.Generator) -> list[tuple[float, float]]:
    """Each cell's lowest and highest float, ascending. Each has enough people, and sparse stretches have no cell.

    Args:
        values, person: (rows,).
        step: The grid that the values lie on. No cell is cut that is narrower.
    """
    order = np.argsort(values, kind="stable")
    ascending, earlier = values[order], _earlier_row_of_person(person[order])

    def people_in(first: int, end: int) -> int:
        return int(np.count_nonzero(earlier[first:end] < first))

    # A cell has the values above `low` and up to `high`, which are the rows from `first` to `end`.
    cells = []
    waiting = [(-_LARGEST, _LARGEST, 0, len(values))] if people_in(0, len(values)) >= FEWEST_PEOPLE else []
    while waiting:
        low, high, first, end = waiting.pop()
        if ascending[first] == ascending[end - 1]:  # Enough people hold this one value.
            cells.append((float(ascending[first]),) * 2)
            continue
        cut = cut_between(low, high)
        middle = first + int(np.searchsorted(ascending[first:end], cut, side="right"))
        parts = [(low, cut, first, middle), (cut, high, middle, end)]
        people = [people_in(first, middle), people_in(middle, end)]
        fewer, more = sorted(people)
        enough = FEWEST_PEOPLE + random.integers(4) if fewer else 0
        share, ratio = (end - first) / len(values), _ratio_of_ends(low, high)
        is_coarse = share > 1 / _USUAL_CELLS or (ratio > _WIDE and share > _FINEST_SHARE)
        edges = math.nextafter(low, math.inf), high

        if high - low <= step or not low < cut < high:
            cells.append(edges)
        elif more >= max(enough, FEWEST_PEOPLE) and fewer < max(enough, 1) and _is_sparse(fewer, more, ratio):
            waiting.append(parts[people.index(more)])
        elif fewer >= enough and is_coarse:
            waiting += reversed(parts)
        else:
            cells.append(edges)
    return cells


def cut_between(low: float, high: float) -> float:
    """The roundest number in the middle third of a range, on a logarithmic scale: 4 from 1 to 10, and 3 from 2 to 4."""
    if low < 0 < high:
        return 0.0
    if high <= 0:
        return -cut_between(-high, -low)
    log_low, log_high = math.log10(max(low, _SMALLEST)), math.log10(max(high, _SMALLEST))
    log_middle, sixth = (log_low + log_high) / 2, (log_high - log_low) / 6
    if log_high - log_low > 1.5:
        return float(f"1e{round(log_middle)}")
    for power in range(math.floor(log_middle), math.floor(log_middle) - _FLOAT_DIGITS, -1):
        for digit in (5, 2, 1):
            multiple = round(10 ** (log_middle - power) / digit) * digit
            cut = float(f"{multiple}e{power}")
            if cut > 0 and abs(math.log10(cut) - log_middle) <= sixth:
                return cut
    return high


def _ratio_of_ends(low: float, high: float) -> float:
    """Of the end that is further from 0 to the nearer one. It is infinite if the range reaches 0."""
    if low <= 0 <= high:
        return math.inf
    return max(high / low, low / high)


def _is_sparse(fewer: int, more: int, ratio_of_ends: float) -> bool:
    """Whether the part of a cell that has `fewer` people is left out."""
    if ratio_of_ends >= _TOO_WIDE_TO_FILL:
        return fewer < _SPARSE_SHARE * (fewer + more)
    return bool(bdtr(fewer, fewer + more, _SPARSE_SHARE) < _SPARSE_BY_CHANCE)


def _earlier_row_of_person(person: Ints) -> np.ndarray:
    """(rows,): the latest earlier row of the same person, or -1. A range's people are its rows with none inside it."""
    order = np.argsort(person, kind="stable")
    earlier = np.full(len(person), -1)
    is_repeat = person[order[1:]] == person[order[:-1]]
    earlier[order[1:][is_repeat]] = order[:-1][is_repeat]
    return earlier
