"""Time: when rows happen, whoever makes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..compiled import Floats
from ..engine.calendar import hour, local_time, weekday
from ..engine.kernels.grouping import changes
from ..engine.rules import Rule
from ..tables.events import Events
from ..tables.times import DAY
from .distances import jensen_shannon, scalar, shares, slices
from .metric import Layer, Metric, Setup
from .noise import COINCIDENCES
from .view import View

_MOST_BY_TIES = 0.05


def outside_span(view: View, reference: View) -> Floats:
    time, span = view.events.time, reference.events.time
    return scalar(np.mean((time < span[0]) | (time > span[-1])))


def ties(view: View) -> Floats:
    """The share of rows whose time another row has too."""
    first = changes(view.events.time)
    return scalar(1 - np.mean(first & np.append(first[1:], True)))


def _hours(view: View) -> Any:
    return hour(local_time(view.events))


def _weekdays(view: View) -> Any:
    return weekday(local_time(view.events))


def _build(real: Events, _: Sequence[Rule]) -> Setup:
    # Rows at one time fall outside the span together, so they count as one case.
    tied = np.diff(np.flatnonzero(changes(real.time)), append=len(real)) / len(real)
    at_once = min(_MOST_BY_TIES, COINCIDENCES * float(tied @ tied))
    # Ties come in pairs. Thinning lowers their share as it does the rows, and leaves this noise as it is.
    in_pairs = COINCIDENCES * np.sqrt(4 * (share := ties(View(real))[0]) * (1 - share) / len(real))
    metrics = [
        Metric(
            "timestamps",
            "the time since the real table's first row",
            lambda view: slices(view.events.time / DAY),
            natural=lambda days: days - real.time[0] / DAY,
            unit="days",
        ),
        Metric("hour_of_day", "the hour of day", lambda v: shares(v.per_row(_hours), 24), jensen_shannon, unit="hour"),
        Metric("weekday", "the weekday", lambda v: shares(v.per_row(_weekdays), 7), jensen_shannon, unit="weekday"),
        Metric("outside_span", "the rows lie outside the real time span", outside_span, two_sample=True, least=at_once),
        Metric(
            "ties",
            "the share of rows at the same time as another",
            ties,
            equal_size=True,
            root_n=False,
            by_rows=True,
            least=in_pairs,
            unit="share",
        ),
    ]
    return Setup(metrics, real.keeping(set()))


LAYER = Layer("Time", _build, by_entity=False)
