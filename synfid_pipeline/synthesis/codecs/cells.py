"""Cuts a column's values into cells of a fixed grid, by noisy counts of people (as PrivTree does, Zhang et al., 2016).

The grid cuts the range of floats in two again and again, each time at the roundest number near the middle. So it has
every scale, no edge depends on a real value, and a limit such as 10,000 lies on an edge.
"""

import math
import sys
from typing import NamedTuple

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


class _Cell(NamedTuple):
    """The values above `low` and up to `high`. Among the sorted rows, they are those from `first` to before `end`."""

    low: float
    high: float
    first: int
    end: int

    @property
    def edges(self) -> tuple[float, float]:
        """The lowest and the highest float in the cell."""
        return math.nextafter(self.low, math.inf), self.high


def find_cells(values: Floats, person: Ints, step: float, random: np.random.Generator) -> list[tuple[float, float]]:
    """Each cell's lowest and highest float, ascending. Each has enough people, and sparse stretches have no cell.

    Args:
        values, person: (rows,).
        step: The grid that the values lie on. No cell is cut that is narrower.
    """
    order = np.argsort(values, kind="stable")
    ascending, earlier = values[order], _earlier_row_of_person(person[order])

    def people_in(cell: _Cell) -> int:
        # A person is counted at their first row in the cell.
        return int(np.count_nonzero(earlier[cell.first : cell.end] < cell.first))

    all_floats = _Cell(-_LARGEST, _LARGEST, first=0, end=len(values))
    waiting = [all_floats] if people_in(all_floats) >= FEWEST_PEOPLE else []  # A stack, with the lowest cell on top.
    found = []
    while waiting:
        cell = waiting.pop()
        least, greatest = float(ascending[cell.first]), float(ascending[cell.end - 1])
        if least == greatest:  # Enough people hold this one value.
            found.append((least, least))
            continue

        cut = cut_between(cell.low, cell.high)
        middle = cell.first + int(np.searchsorted(ascending[cell.first : cell.end], cut, side="right"))
        lower, upper = cell._replace(high=cut, end=middle), cell._replace(low=cut, first=middle)
        in_lower, in_upper = people_in(lower), people_in(upper)
        fewer, more = sorted([in_lower, in_upper])
        enough = FEWEST_PEOPLE + random.integers(4) if fewer else 0  # A noisy threshold. An empty part needs none.

        can_be_cut = cell.high - cell.low > step and cell.low < cut < cell.high
        only_one_has_enough = more >= max(enough, FEWEST_PEOPLE) and fewer < max(enough, 1)
        if can_be_cut and only_one_has_enough and _is_sparse(fewer, more, _ratio_of_ends(cell)):
            waiting.append(lower if in_lower == more else upper)
        elif can_be_cut and fewer >= enough and _is_coarse(cell, all_rows=len(values)):
            waiting += [upper, lower]
        else:
            found.append(cell.edges)
    return found


def cut_between(low: float, high: float) -> float:
    """The roundest number in the middle third of a range, on a logarithmic scale: 4 from 1 to 10, and 3 from 2 to 4."""
    if low < 0 < high:
        return 0.0
    if high <= 0:
        return -cut_between(-high, -low)
    log_low, log_high = math.log10(max(low, _SMALLEST)), math.log10(max(high, _SMALLEST))
    log_middle, log_width = (log_low + log_high) / 2, log_high - log_low
    if log_width > 1.5:  # A range of over one and a half decades is cut at a power of ten.
        return float(f"1e{round(log_middle)}")

    # Round the middle to ever finer steps, such as 50, 20, 10, 5, until that stays within the middle third.
    first_power = math.floor(log_middle)
    for power in range(first_power, first_power - _FLOAT_DIGITS, -1):
        for digit in (5, 2, 1):
            multiple = round(10 ** (log_middle - power) / digit) * digit
            cut = float(f"{multiple}e{power}")  # From text, since a product would not be the exact decimal.
            if cut > 0 and abs(math.log10(cut) - log_middle) <= log_width / 6:
                return cut
    return high


def _ratio_of_ends(cell: _Cell) -> float:
    """The cell's end that is further from 0, over the nearer one. It is infinite if the cell reaches 0."""
    if cell.low <= 0 <= cell.high:
        return math.inf
    return max(cell.high / cell.low, cell.low / cell.high)


def _is_coarse(cell: _Cell, all_rows: int) -> bool:
    """Whether a cell is worth cutting: it has a large share of the rows, or it is wide and not nearly empty."""
    share = (cell.end - cell.first) / all_rows
    return share > 1 / _USUAL_CELLS or (_ratio_of_ends(cell) > _WIDE and share > _FINEST_SHARE)


def _is_sparse(fewer: int, more: int, ratio_of_ends: float) -> bool:
    """Whether the part of a cell that has `fewer` people is left out, given that the other part has `more`."""
    if ratio_of_ends >= _TOO_WIDE_TO_FILL:
        return fewer < _SPARSE_SHARE * (fewer + more)
    chance_of_so_few = bdtr(fewer, fewer + more, _SPARSE_SHARE)  # The binomial distribution function.
    return bool(chance_of_so_few < _SPARSE_BY_CHANCE)


def _earlier_row_of_person(person: Ints) -> np.ndarray:
    """(rows,): the position of the same person's previous row, or -1 on their first."""
    by_person = np.argsort(person, kind="stable")
    previous, following = by_person[:-1], by_person[1:]
    is_same_person = person[previous] == person[following]
    earlier = np.full(len(person), -1)
    earlier[following[is_same_person]] = previous[is_same_person]
    return earlier
