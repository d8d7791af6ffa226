"""Time: when rows happen, whoever makes them."""

import numpy as np

from ..compiled import Floats
from ..engine.functions import hour, weekday
from ..engine.grouping import changes
from ..tables.times import DAY
from .distances import jensen_shannon, scalar, shares, slices
from .metric import Layer, Metric, Setup
from .view import View


def outside_span(view: View, reference: View) -> Floats:
    time, span = view.events.time, reference.events.time
    return scalar(np.mean((time < span[0]) | (time > span[-1])))


def ties(view: View) -> Floats:
    """The share of rows whose time another row has too."""
    first = changes(view.events.time)
    return scalar(1 - np.mean(first & np.append(first[1:], True)))


METRICS = [
    Metric("timestamps", lambda view: slices(view.events.time / DAY)),
    Metric("hour_of_day", lambda view: shares(hour(view.events.time), 24), jensen_shannon),
    Metric("weekday", lambda view: shares(weekday(view.events.time), 7), jensen_shannon),
    Metric("outside_span", outside_span, two_sample=True),
    Metric("ties", ties, equal_size=True, root_n=False),
]
LAYER = Layer("Time", lambda real, _: Setup(METRICS, real), by_entity=False)
