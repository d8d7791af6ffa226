"""P1: how totals, gaps and activity are distributed over entities.

A `View` is a table arranged entity by entity, in time order.
"""

import numpy as np

from ...compiled import Floats
from ...engine.kernels.grouping import changes
from ...tables.times import DAY
from .metric import Layer, Setup, over_entities
from .view import View


def total_amount(view: View) -> Floats:
    """(entity,): the sum of its amounts, or NaN if it has none."""
    return np.where(np.isnan(mean_amount(view)), np.nan, view.total(view.numbers("amount")))


def mean_amount(view: View) -> Floats:
    """(entity,): the mean of its amounts, or NaN if it has none."""
    return view.mean(view.numbers("amount"))


def mean_gap(view: View) -> Floats:
    """(entity,): the mean seconds between its rows, or NaN if it has only one."""
    return view.mean(view.gaps)


def gap_variance(view: View) -> Floats:
    """(entity,): the variance of the seconds between its rows, or NaN if it has fewer than three."""
    return view.variance(view.gaps)


def active_days(view: View) -> Floats:
    """(entity,): the number of days, in UTC, on which it has a row."""
    return view.count(view.first | changes(view.time // DAY))


def rows_per_active_day(view: View) -> Floats:
    """(entity,): its rows over its `active_days`."""
    return np.diff(view.starts) / active_days(view)


def lifetime(view: View) -> Floats:
    """(entity,): the seconds from its first row to its last."""
    return view.total(view.gaps)


METRICS = [
    over_entities("total_amount", "an entity's total amount", total_amount, needs=("amount",)),
    over_entities("mean_amount", "an entity's mean amount", mean_amount, needs=("amount",)),
    over_entities("mean_gap", "the mean time between an entity's rows", mean_gap, unit="seconds"),
    over_entities("gap_variance", "the variance of the time between an entity's rows", gap_variance, unit="s²"),
    over_entities("active_days", "the number of days on which an entity is active", active_days),
    over_entities("rows_per_active_day", "an entity's number of rows per active day", rows_per_active_day),
    over_entities("lifetime", "the time from an entity's first row to its last", lifetime, unit="seconds"),
]
LAYER = Layer("Entity aggregates", lambda real, _: Setup(METRICS, real))
