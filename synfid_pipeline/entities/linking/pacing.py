"""Keeps the entities' number and sizes on the real table's course, from which small errors would carry them away.

It is a proportional controller. A *milestone* is something that an entity reaches once, such as its third row. Where
fewer entities have reached one than had in the real table by now, options that reach it gain utility, and vice versa.

A *pull* is the utility, or log odds, so added. `facts` are a row's: `rare` is 1 outside the commonest class, and `tier`
counts the quantiles that its amount passes.

The constants were chosen on the simulator and the retail orders; `benchmarks.linking_accuracy` checks them.
"""

import numpy as np

from ...compiled import Floats, Longs, helper
from .arrays import Paces
from .records import PACE, TIER_QUANTILES, RowFacts

# The milestones, as indices.
FIRST_ROW = 0
PACED_ROWS = 12
"""Milestone n, under this number, is a further row for an entity that has n."""
FIRST_RARE_ROW = PACED_ROWS
BOTH_CLASSES = PACED_ROWS + 1
"""A rare row and one of the commonest class."""
FIRST_TIER = PACED_ROWS + 2
"""From here, one for an amount above each of the tiers' quantiles."""
MILESTONES = FIRST_TIER + len(TIER_QUANTILES)

ROWS_BETWEEN_STEERING = 8
GAIN = 10.0
"""The utility that is added per unit of log(due / actual). A higher gain overrules more of what the model learned."""
_PRIOR_COUNT = 10
"""Is added to both counts, so that the first few entities cause no wild pulls."""
_MOST_SLACK = 0.3

_RARE_BIT = 2
"""In an entity's `classes`."""


def initial_paces(sizes: np.ndarray) -> Paces:
    """Each milestone's gain and slack, given the real entities' numbers of rows."""
    paces = np.zeros(MILESTONES, PACE)
    paces["gain"] = 2 * GAIN
    paces["gain"][FIRST_ROW + 1 : PACED_ROWS] = GAIN
    # Where a few entities hold most rows, the number of rows says little about the number of entities.
    concentration = np.linalg.norm(sizes) / sizes.sum()
    paces["slack"][FIRST_ROW] = min(_MOST_SLACK, concentration)
    return paces


@helper
def pull(due: float, actual: float, slack: float, gain: float) -> float:
    """The utility that draws a count back to its due; 0 while chance and the slack explain the difference."""
    lag = np.log((due + _PRIOR_COUNT) / (actual + _PRIOR_COUNT))
    dead_band = slack + 0.5 / np.sqrt(due + _PRIOR_COUNT)  # Half a standard error of the log of a Poisson count.
    return float(gain * (max(0.0, lag - dead_band) + min(0.0, lag + dead_band)))


@helper
def steer(paces: Paces, course: Floats, reached: Longs, row: int, rows: int) -> None:
    """Set each milestone's pull, as of `row` in a table of `rows`.

    Args:
        course: (checkpoint, milestone), the real counts per row of the real table, at even steps through it.
        reached: (milestone,), the counts in this sweep.
    """
    position = row * (len(course) - 1) / rows
    checkpoint = int(position)
    scale = float(rows)
    for milestone in range(len(paces)):
        before, after = course[checkpoint, milestone], course[checkpoint + 1, milestone]
        due = scale * (before + (position - checkpoint) * (after - before))
        pace = paces[milestone]
        pace.pull = pull(due, reached[milestone], pace.slack, pace.gain)
        if milestone == FIRST_ROW:  # The other counts are due in proportion to the entities that there are.
            scale *= (reached[FIRST_ROW] + _PRIOR_COUNT) / (due + _PRIOR_COUNT)


@helper
def total_pull(paces: Paces, facts: RowFacts, rows: int, classes: int, tier: int) -> float:
    """The summed pulls of the milestones that a row would make an entity reach.

    The entity has so many `rows`, these `classes` as bits, and this highest `tier`. All are 0 for a new one.
    """
    total = paces[rows].pull if rows < PACED_ROWS else 0.0
    for passed_tier in range(tier, facts.tier):
        total += paces[FIRST_TIER + passed_tier].pull
    if _has_only_other_class(classes, facts):
        total += paces[BOTH_CLASSES].pull
    if facts.rare and not classes & _RARE_BIT:
        total += paces[FIRST_RARE_ROW].pull
    return float(total)


@helper
def count_milestones(reached: Longs, facts: RowFacts, rows: int, classes: int, tier: int) -> None:
    """Add to `reached` the milestones that a row makes an entity reach. The entity is given as to `total_pull`."""
    if rows < PACED_ROWS:
        reached[rows] += 1
    for passed_tier in range(tier, facts.tier):
        reached[FIRST_TIER + passed_tier] += 1
    if _has_only_other_class(classes, facts):
        reached[BOTH_CLASSES] += 1
    if facts.rare and not classes & _RARE_BIT:
        reached[FIRST_RARE_ROW] += 1


@helper
def _has_only_other_class(classes: int, facts: RowFacts) -> bool:
    """Whether an entity has had only common rows and this one is rare, or the reverse."""
    return bool(classes == _RARE_BIT >> facts.rare)
