"""Cuts a column's values into cells of a fixed grid, by noisy counts of people (as PrivTree does, Zhang et al., 2016).

The grid halves the range of 64-bit floats again and again. So it has every scale, and no edge is a real value.
"""

import numpy as np
from scipy.special import bdtr

from ...compiled import Floats, Ints
from ...schema.holders import FEWEST_PEOPLE

_SIGN = 1 << 63
_USUAL_CELLS = 48
"""A cell with more than one in so many of the rows is halved."""
_OCTAVE, _QUARTER_OCTAVE = 1 << 52, 1 << 50
_FINEST_SHARE = 1 / 4000
"""So is a cell that is wider than a quarter of an octave, down to this share of the rows. That resolves the tails."""
_SPARSE_SHARE = 0.25
"""A half with too few people is left out if it also has under this share of the cell's."""
_SPARSE_BY_CHANCE = 0.06
"""In a narrow cell it must be so unlikely at that share, as none of ten is. A hole by chance shows who is absent."""


def find_cells(values: Floats, person: Ints, step: float, random: np.random.Generator) -> list[tuple[float, float]]:
    """Each cell's lowest and highest float, ascending. Each has enough people, and sparse stretches have no cell.

    Args:
        values, person: (rows,).
        step: The grid that the values lie on. No cell is halved that is narrower.
    """
    order = np.argsort(values, kind="stable")
    keys, earlier = _keys(values[order]), _earlier_row_of_person(person[order])

    def people_in(first: int, end: int) -> int:
        return int(np.count_nonzero(earlier[first:end] < first))

    cells = []
    waiting = [(0, 1 << 64, 0, len(keys))] if people_in(0, len(keys)) >= FEWEST_PEOPLE else []
    while waiting:
        low, width, first, end = waiting.pop()
        if keys[first] == keys[end - 1]:  # Enough people hold this one value.
            cells.append((_value(int(keys[first])),) * 2)
            continue
        middle = first + int(np.searchsorted(keys[first:end], np.uint64(low + width // 2)))
        halves = [(low, width // 2, first, middle), (low + width // 2, width // 2, middle, end)]
        people = [people_in(first, middle), people_in(middle, end)]
        fewer, more = sorted(people)
        enough = FEWEST_PEOPLE + random.integers(4) if fewer else 0
        share = (end - first) / len(keys)
        is_coarse = share > 1 / _USUAL_CELLS or (width > _QUARTER_OCTAVE and share > _FINEST_SHARE)
        edges = _value(low), _value(low + width - 1)

        if edges[1] - edges[0] < step:
            cells.append(edges)
        elif more >= max(enough, FEWEST_PEOPLE) and fewer < max(enough, 1) and _is_sparse(fewer, more, width):
            waiting.append(halves[people.index(more)])
        elif fewer >= enough and is_coarse:
            waiting += reversed(halves)
        else:
            cells.append(edges)
    return cells


def _is_sparse(fewer: int, more: int, width: int) -> bool:
    """Whether the half with `fewer` people is left out. A cell of several octaves is too wide to draw evenly from."""
    if width > _OCTAVE:
        return fewer < _SPARSE_SHARE * (fewer + more)
    return bool(bdtr(fewer, fewer + more, _SPARSE_SHARE) < _SPARSE_BY_CHANCE)


def _keys(values: Floats) -> np.ndarray:
    """The floats' bits, as unsigned integers that are in the same order."""
    bits = (values + 0.0).view(np.uint64)
    return np.where(values < 0, ~bits, bits | np.uint64(_SIGN))


def _value(key: int) -> float:
    """The inverse of `_keys`. The keys beyond the finite floats give infinity."""
    bits = key ^ _SIGN if key >= _SIGN else (1 << 64) - 1 - key
    value = float(np.uint64(bits).view(np.float64))
    if value == value:
        return value
    return np.inf if key >= _SIGN else -np.inf


def _earlier_row_of_person(person: Ints) -> np.ndarray:
    """(rows,): the latest earlier row of the same person, or -1. A range's people are its rows with none inside it."""
    order = np.argsort(person, kind="stable")
    earlier = np.full(len(person), -1)
    is_repeat = person[order[1:]] == person[order[:-1]]
    earlier[order[1:][is_repeat]] = order[:-1][is_repeat]
    return earlier
