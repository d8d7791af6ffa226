"""The share of a history's rows that are of a rare class, where too few histories are so long to count it.

Cancellations grow with a history, and the rows of a theft do not. The shorter histories show which kind a table has.
"""

import numpy as np

from ...compiled import Floats
from . import grids
from .answers import Answer
from .trees import Table

_PEOPLE_PER_DEVIATION = 8
"""A class of sizes is trusted if so many have rare rows for each person that the noise may add to a cell."""
_CLASSES_APART = 2
"""The trend is taken between the last trusted class and the one so far before it."""
_SIZES = ((grids.SIZES[:-1] + grids.SIZES[1:] - 1) / 2).clip(min=1)
_SHARES = (grids.RARE_SHARES[:-1] + grids.RARE_SHARES[1:]) / 2


def rare_share_table(answer: Answer, people_by_size: Floats) -> Table:
    """The chances of `grids.RARE_SHARES` by size. `people_by_size` is by the bins of `grids.SIZES`."""
    table = Table.of(answer)
    (axis,), chances = table
    class_of_size = axis.place_of(_SIZES)
    people = np.bincount(class_of_size, people_by_size, len(chances))
    trusted = np.flatnonzero(people * (1 - chances[:, 0]) >= _PEOPLE_PER_DEVIATION * answer.deviation)
    if len(trusted) < 2:
        return table

    # The mean share goes with a power of the size, from 0 for a steady share to -1 for a steady number of rows.
    pair = trusted[-1 - _CLASSES_APART :][[0, -1]]
    log_size = np.bincount(class_of_size, people_by_size * np.log(_SIZES))[pair] / people[pair]
    log_share = np.log(chances[pair] @ _SHARES)
    power = np.clip(np.diff(log_share) / np.diff(log_size), -1, 0)[0]

    last, usual_size = pair[1], np.exp(log_size[1])
    longest = axis.edges[last] if last < len(axis.edges) else 2 * usual_size
    edges = longest * 2.0 ** np.arange(max(np.log2(_SIZES[-1] / longest), 1))
    longer = [_scaled(chances[last], (edge * np.sqrt(2) / usual_size) ** power) for edge in edges]
    by_size = axis._replace(edges=(*axis.edges[:last], *edges.tolist()))
    return Table([by_size], np.vstack([chances[: last + 1], longer]))


def _scaled(chances: Floats, factor: float) -> Floats:
    """The chances of the bins once each share above 0 is multiplied by a factor of at most 1."""
    edges = grids.RARE_SHARES[1:]
    below = np.interp(edges[1:] / factor, edges, np.append(0, np.cumsum(chances[1:])))
    return np.append(chances[0], np.diff(below, prepend=0))
