"""Copying: rows, and short runs of rows, that also stand in the real table."""

import numpy as np
import pandas as pd

from ..assignment import seeded
from ..compiled import Floats, Hashes
from ..tables.ordering import row_hashes
from .distances import scalar
from .metric import Layer, Metric, Setup
from .near_copies import near_copies
from .view import View

RUN = 3


def _values(view: View) -> Hashes:
    events = view.events
    return view.once("values", lambda: row_hashes((own.hashes() for own in events.columns.values()), len(events)))


def _rows(view: View) -> Hashes:
    return row_hashes([_values(view), view.events.time.view(np.uint64)], len(view.events))


def _runs(view: View, *, shuffled: bool = False) -> Hashes:
    """Of an entity's rows or, without ids, of the table's. Times are left out, so a shifted copy is found too."""
    values = _values(view)[view.order] if view.events.ids else _values(view)
    if shuffled:
        values = seeded(0, "runs").permutation(values)
    count = max(0, len(values) - RUN + 1)
    runs = row_hashes((values[step : step + count] for step in range(RUN)), count)
    return runs[view.entity[:count] == view.entity[RUN - 1 :]] if view.events.ids else runs


def _found(own: Hashes, reference: Hashes) -> Floats:
    return scalar(pd.Series(own).isin(reference).mean() if len(own) else 0)


def copied_rows(view: View, reference: View) -> Floats:
    return _found(_rows(view), _rows(reference))


def copied_runs(view: View, reference: View) -> Floats:
    """Less the share for the same rows in a random order: a table of common values finds runs without copying."""
    runs = _runs(reference)
    return np.maximum(_found(_runs(view), runs) - _found(_runs(view, shuffled=True), runs), 0)


METRICS = [
    Metric("copied_rows", "the rows are exact copies of real ones", copied_rows, two_sample=True, by_chance=True),
    Metric(
        "copied_runs", "the runs of three rows repeat a real run's values", copied_runs, two_sample=True, by_chance=True
    ),
]
LAYER = Layer(
    "Copying", lambda real, _: Setup(METRICS, real), by_entity=False, shared_columns=True, direct=[near_copies]
)
