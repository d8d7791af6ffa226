"""Keeps the entities' number and sizes on the real table's course, from which small errors would carry them away.

Paced are the numbers of entities that have a first row, a second and so on, a row of a rare class, rows of both
kinds of class, and large amounts.
"""

from typing import Any

import numpy as np

from ..compiled import helper
from .histories import BOTH_CLASSES, FIRST_RARE, FIRST_TIER, PACED, RANKS
from .records import PACE

EVERY = 8
"""Rows between corrections."""
GAIN = 10.0
"""What is added to a score, per unit of the log of due over actual."""


def pace_of(sizes: np.ndarray) -> np.ndarray:
    """Where a few entities hold most rows, the rows say little about the number of entities, which then gets slack."""
    pace = np.zeros(PACED, PACE)
    pace["gain"] = GAIN
    pace["gain"][FIRST_RARE:] = 2 * GAIN
    pace[0]["gain"], pace[0]["slack"] = 2 * GAIN, min(0.3, np.linalg.norm(sizes) / sizes.sum())
    return pace


@helper
def pull(due: float, actual: float, slack: float, gain: float) -> float:
    """What draws a count back to its due, once it is further off than chance and the slack explain."""
    lag = np.log((due + 10) / (actual + 10))
    free = slack + 0.5 / np.sqrt(due + 10)
    return float(gain * (max(0.0, lag - free) + min(0.0, lag + free)))


@helper
def steer(pace: Any, curves: Any, passed: Any, i: int, rows: int) -> None:
    """`curves` is (point, kind): the real counts per row, at even steps through the table."""
    place = i * (len(curves) - 1) / rows
    point, scale = int(place), float(rows)
    for kind in range(len(pace)):
        due = scale * (curves[point, kind] + (place - point) * (curves[point + 1, kind] - curves[point, kind]))
        pace[kind].pull = pull(due, passed[kind], pace[kind].slack, pace[kind].gain)
        if kind == 0:  # The other counts are due in proportion to the entities that there are.
            scale *= (passed[0] + 10) / (due + 10)


@helper
def pulled(pace: Any, row: Any, rows: int, classes: int, tier: int) -> float:
    """The pulls on giving the row to an entity that has so many rows, these classes as bits, and this tier."""
    total = pace[rows].pull if rows < RANKS else 0.0
    for own in range(tier, row.tier):
        total += pace[FIRST_TIER + own].pull
    total += pace[BOTH_CLASSES].pull if classes == 2 >> row.rare else 0.0
    return float(total + (pace[FIRST_RARE].pull if row.rare and classes < 2 else 0.0))
