"""A proportional controller, which keeps the entities' number and sizes from drifting away from the real table's.

It counts the entities that have reached each milestone, such as a third row. The setpoint is the real table's count at
the same share of its rows. Where a count lags, the options that would raise it gain utility, and vice versa:

    correction = gain * log(expected / actual), less a dead band
"""

import numpy as np

from ....compiled import Floats, Longs, helper
from .arrays import Controls
from .records import CONTROL, TIER_QUANTILES, RowRecord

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

ROWS_BETWEEN_UPDATES = 8
GAIN = 10.0
"""The utility that is added per unit of log(expected / actual). A higher gain overrules more of the model."""
_PRIOR_COUNT = 10
"""Is added to both counts, so that the first few entities cause no wild corrections."""
_MOST_TOLERANCE = 0.3
"""In the log of the number of entities, however unequal their sizes are."""
_DEAD_BAND_STANDARD_ERRORS = 0.5
"""A count within so many standard errors of its setpoint, as a Poisson count, is left alone."""

_COMMON_BIT, _RARE_BIT = 1, 2
"""In an entity's `classes`."""


def initial_controls(sizes: np.ndarray) -> Controls:
    """Each milestone's gain and tolerance.

    Args:
        sizes: (real entity,), their numbers of rows.

    Returns:
        (milestone,)
    """
    controls = np.zeros(MILESTONES, CONTROL)
    controls["gain"] = 2 * GAIN
    controls["gain"][FIRST_ROW + 1 : PACED_ROWS] = GAIN
    # Where a few entities hold most rows, the number of rows says little about the number of entities.
    concentration = np.linalg.norm(sizes) / sizes.sum()
    controls["tolerance"][FIRST_ROW] = min(_MOST_TOLERANCE, concentration)
    return controls


@helper
def correction(expected: float, actual: float, tolerance: float, gain: float) -> float:
    """The utility that draws a count back to what is expected.

    Args:
        tolerance: How large log(expected / actual) may be, beyond chance, before there is any correction.
        gain: The utility per unit of that log.
    """
    lag = np.log((expected + _PRIOR_COUNT) / (actual + _PRIOR_COUNT))
    dead_band = tolerance + _DEAD_BAND_STANDARD_ERRORS / np.sqrt(expected + _PRIOR_COUNT)
    return float(gain * (max(0.0, lag - dead_band) + min(0.0, lag + dead_band)))


@helper
def update_corrections(controls: Controls, setpoints: Floats, reached: Longs, row: int, rows: int) -> None:
    """Set each milestone's correction, as of `row` in a table of `rows`.

    Args:
        controls: (milestone,), which is updated.
        setpoints: (checkpoint, milestone), the real counts per row of the real table, at even steps through it.
        reached: (milestone,), the counts so far.
    """
    # The expected counts are interpolated between the checkpoints on either side of the row.
    position = row * (len(setpoints) - 1) / rows
    checkpoint = int(position)
    scale = float(rows)
    for milestone in range(len(controls)):
        before, after = setpoints[checkpoint, milestone], setpoints[checkpoint + 1, milestone]
        expected = scale * (before + (position - checkpoint) * (after - before))
        control = controls[milestone]
        control.correction = correction(expected, reached[milestone], control.tolerance, control.gain)
        if milestone == FIRST_ROW:  # The other counts are expected in proportion to the entities that there are.
            scale *= (reached[FIRST_ROW] + _PRIOR_COUNT) / (expected + _PRIOR_COUNT)


@helper
def total_correction(controls: Controls, this_row: RowRecord, rows: int, classes: int, tier: int) -> float:
    """The summed corrections of the milestones that a row would make an entity reach.

    Args:
        rows: How many the entity has so far. This and the next two are 0 for a new entity.
        classes: Bit 0 is set if it has had a common row, and bit 1 if it has had a rare one.
        tier: The highest tier of its amounts.
    """
    total = controls[rows].correction if rows < PACED_ROWS else 0.0
    for passed_tier in range(tier, this_row.tier):
        total += controls[FIRST_TIER + passed_tier].correction
    if _has_only_other_class(classes, this_row):
        total += controls[BOTH_CLASSES].correction
    if this_row.rare and not classes & _RARE_BIT:
        total += controls[FIRST_RARE_ROW].correction
    return float(total)


@helper
def count_milestones(reached: Longs, this_row: RowRecord, rows: int, classes: int, tier: int) -> None:
    """Add to `reached`, (milestone,), what a row makes an entity reach. The rest is as in `total_correction`."""
    if rows < PACED_ROWS:
        reached[rows] += 1
    for passed_tier in range(tier, this_row.tier):
        reached[FIRST_TIER + passed_tier] += 1
    if _has_only_other_class(classes, this_row):
        reached[BOTH_CLASSES] += 1
    if this_row.rare and not classes & _RARE_BIT:
        reached[FIRST_RARE_ROW] += 1


@helper
def _has_only_other_class(classes: int, this_row: RowRecord) -> bool:
    """Whether an entity has had only common rows and this one is rare, or the reverse."""
    other_class = _COMMON_BIT if this_row.rare else _RARE_BIT
    return bool(classes == other_class)
