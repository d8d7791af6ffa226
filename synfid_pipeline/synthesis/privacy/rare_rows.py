"""The share of a history's rows that are of a rare class, where too few histories are so long to count it.

Cancellations grow with a history, and the rows of a theft do not. The shorter histories show which kind a table has.
"""

import numpy as np

from ...compiled import Floats
from . import grids
from .answers import Answer
from .estimates import classes_of_sizes, normalised, relative_likelihoods, shrunk
from .trees import Table

_SHORT = 100
"""Up to this size one burst of rare rows may be most of a history, so the shares follow no power of the size."""
_POWERS = np.linspace(-2, 0, 9)
"""A history's share goes with such a power of its size: 0 for a steady share, and -1 for a steady number of rows. It
may fall faster still, since some of the shorter histories owe their very size to a burst of rare rows."""
_HOLDERS = 1.25 ** np.arange(-4, 5)
"""By such a factor more people than in the class before may have any rare row."""
_DOUBT_OF_HOLDERS, _MISFIT = 0.3, 0.25
"""The standard deviations of that factor's logarithm, and of a count around the expected one, relative to it."""
_POWER_CHANGES = 0.1
"""The chance that the power differs from that of the class before."""


def rare_share_table(answer: Answer, people_by_size: Floats) -> Table:
    """The chances of `grids.RARE_SHARES` by size. `people_by_size` is by the bins of `grids.SIZES`.

    The prior of each class of longer histories is the class before it, with its shares scaled as the counts make
    likely. With the same shares, a little noise would give the longest histories thousands of rare rows.
    """
    table = Table.of(answer)
    (axis,), chances = table
    people, usual_size = classes_of_sizes(axis, people_by_size)
    if axis.edges[-1] < _SHORT or not people.all():
        return table

    belief = normalised(np.ones(len(_POWERS)))  # (powers,): the chance of each, so far.
    long_classes = np.flatnonzero(np.array(axis.edges) >= _SHORT) + 1  # An edge is the upper end of the class before.
    for own in long_classes:
        belief = (1 - _POWER_CHANGES) * belief + _POWER_CHANGES / len(_POWERS)
        candidates = _candidates(chances[own - 1], usual_size[own] / usual_size[own - 1])
        posterior = _posterior(people[own] * candidates, answer.counts[own], answer.deviation, belief)
        prior_of_class = np.einsum("ph,phb->b", posterior, candidates)  # The mean over powers and holders, by bin.
        chances[own] = shrunk(answer.counts[own], answer.deviation, prior_of_class)
        belief = posterior.sum(axis=1)
    return _with_longer_classes(table, usual_size[-1], power=float(belief @ _POWERS))


def _posterior(expected: np.ndarray, noisy: Floats, deviation: float, belief: Floats) -> np.ndarray:
    """(powers, holders): the chance of each candidate, given its `expected` counts and the `noisy` ones, by bin."""
    variance = deviation**2 + (_MISFIT * noisy.clip(min=0)) ** 2
    misfit = ((expected - noisy) ** 2 / variance).sum(axis=-1)
    misfit += (np.log(_HOLDERS) / _DOUBT_OF_HOLDERS) ** 2  # The prior: about as many people have a rare row.
    posterior = belief[:, None] * relative_likelihoods(misfit)
    return np.asarray(posterior / posterior.sum())


def _with_longer_classes(table: Table, usual_size: float, power: float) -> Table:
    """The table, whose last class has no upper end, with a further class for each doubling of that one's usual size."""
    (axis,), chances = table
    doublings_in_grid = max(np.log2(grids.MIDDLE_SIZES[-1] / usual_size), 1)
    edges = usual_size * 2.0 ** np.arange(0.5, doublings_in_grid)  # Halfway between two doublings.
    longer = [_scaled(chances[-1], 2.0 ** (doublings * power)) for doublings in range(1, len(edges) + 1)]
    return Table([axis._replace(edges=(*axis.edges, *edges.tolist()))], np.vstack([chances, longer]))


def _candidates(before: Floats, size_ratio: float) -> np.ndarray:
    """(powers, holders, bins): what the chances `before` may become for histories that are so many times as long."""
    scaled = np.array([_scaled(before, size_ratio**power) for power in _POWERS])
    factors = np.where(np.arange(len(before)) == 0, 1, _HOLDERS[:, None])
    return normalised(scaled[:, None] * factors)


def _scaled(chances: Floats, factor: float) -> Floats:
    """The chances of the bins once each share above 0 is multiplied by a factor of at most 1."""
    edges = grids.RARE_SHARES[1:]
    below = np.interp(edges[1:] / factor, edges, np.append(0, np.cumsum(chances[1:])))
    return np.append(chances[0], np.diff(below, prepend=0))
