"""P1: how totals, gaps and activity are distributed over entities."""

from collections.abc import Callable

import numpy as np

from ..compiled import Floats
from ..engine.grouping import changes
from ..tables.times import DAY
from .distances import log_slices
from .metric import Layer, Metric, Setup
from .view import View


def total_amount(view: View) -> Floats:
    return np.where(np.isnan(mean_amount(view)), np.nan, view.total(view.numbers("amount")))


def mean_amount(view: View) -> Floats:
    return view.mean(view.numbers("amount"))


def mean_gap(view: View) -> Floats:
    """Seconds."""
    return view.mean(view.gaps)


def gap_variance(view: View) -> Floats:
    """Square seconds."""
    return view.variance(view.gaps)


def active_days(view: View) -> Floats:
    return view.count(view.first | changes(view.time // DAY))


def rows_per_active_day(view: View) -> Floats:
    return np.diff(view.starts) / active_days(view)


def lifetime(view: View) -> Floats:
    """Seconds from the first row to the last."""
    return view.total(view.gaps)


def over_entities(value: Callable[[View], Floats], needs: tuple[str, ...] = (), name: str = "") -> Metric:
    """The Wasserstein distance between the logarithms of a value per entity."""
    return Metric(name or value.__name__, lambda view: log_slices(value(view)), needs=needs)


METRICS = [
    over_entities(total_amount, ("amount",)),
    over_entities(mean_amount, ("amount",)),
    over_entities(mean_gap),
    over_entities(gap_variance),
    over_entities(active_days),
    over_entities(rows_per_active_day),
    over_entities(lifetime),
]
LAYER = Layer("Entity aggregates", lambda real, _: Setup(METRICS, real))
