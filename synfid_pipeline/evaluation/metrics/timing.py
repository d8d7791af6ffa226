"""Time: when rows happen, whoever makes them.

A `View` wraps a table, its `events`. A *band* is the largest difference between two tables that chance explains.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiled import Floats
from ...engine.calendar import hour, local_time, weekday
from ...engine.kernels.grouping import changes
from ...engine.rules import Rule
from ...tables.events import Events
from ...tables.times import DAY
from ..inference.floors import RULE_OF_THREE
from .distances import jensen_shannon, scalar, shares, slices
from .metric import Layer, Metric, Setup
from .view import View

_MOST_OUTSIDE_BY_TIES = 0.05
"""However few distinct times the real table has, they excuse no larger share of rows outside its span."""


def outside_span(view: View, real: View) -> Floats:
    """(1,): the share of rows before the first real row or after the last."""
    time, real_time = view.events.time, real.events.time
    return scalar(np.mean((time < real_time[0]) | (time > real_time[-1])))


def ties(view: View) -> Floats:
    """(1,): the share of rows whose time another row has too."""
    differs_from_last = changes(view.events.time)
    differs_from_next = np.append(differs_from_last[1:], True)
    return scalar(1 - np.mean(differs_from_last & differs_from_next))


def hour_shares(view: View) -> Floats:
    """(24,): the share of rows in each hour of the local day."""
    return shares(view.per_row(_hours), 24)


def weekday_shares(view: View) -> Floats:
    """(7,): the share of rows on each local weekday."""
    return shares(view.per_row(_weekdays), 7)


def _hours(view: View) -> Any:
    return hour(local_time(view.events))


def _weekdays(view: View) -> Any:
    return weekday(local_time(view.events))


def _narrowest_band_of_span(real: Events) -> float:
    """The rule of three for `outside_span`. Rows at one time fall outside together, so they count as one case.

    With a share s of the rows at each distinct time, the effective number of cases is 1 / Σs².
    """
    share_at_each_time = np.diff(np.flatnonzero(changes(real.time)), append=len(real)) / len(real)
    return min(_MOST_OUTSIDE_BY_TIES, RULE_OF_THREE * float(share_at_each_time @ share_at_each_time))


def _narrowest_band_of_ties(real: Events) -> float:
    """Three standard errors of the difference between two tables' shares of ties.

    Ties come in pairs, so each share p has the variance 2 p (1 - p) / n. Thinning lowers p as it does n, and so leaves
    this noise as it is.
    """
    share = ties(View(real))[0]
    return float(3 * np.sqrt(4 * share * (1 - share) / len(real)))


def _build(real: Events, _: Sequence[Rule]) -> Setup:
    """The metrics, which read no column but the time."""
    metrics = [
        Metric(
            "timestamps",
            "the time since the real table's first row",
            lambda view: slices(view.events.time / DAY),
            natural=lambda days: days - real.time[0] / DAY,
            unit="days",
        ),
        Metric("hour_of_day", "the hour of day", hour_shares, jensen_shannon, unit="hour"),
        Metric("weekday", "the weekday", weekday_shares, jensen_shannon, unit="weekday"),
        Metric(
            "outside_span",
            "the rows lie outside the real time span",
            outside_span,
            two_sample=True,
            narrowest_band=_narrowest_band_of_span(real),
        ),
        Metric(
            "ties",
            "the share of rows at the same time as another",
            ties,
            equal_size=True,
            root_n=False,
            by_rows=True,
            narrowest_band=_narrowest_band_of_ties(real),
            unit="share",
        ),
    ]
    return Setup(metrics, real.keeping(set()))


LAYER = Layer("Time", _build, by_entity=False)
