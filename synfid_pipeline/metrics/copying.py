"""Copying: rows, and short runs of rows, that also stand in the real table."""

import numpy as np

from ..assignment import seeded
from ..compiled import Floats, Hashes
from ..tables.ordering import row_hashes
from .distances import scalar
from .metric import Layer, Metric, Setup
from .view import View

RUN = 3


def _values(view: View) -> Hashes:
    return row_hashes((own.hashes() for own in view.events.columns.values()), len(view.events))


def _rows(view: View) -> Hashes:
    return row_hashes([view.per_row(_values), view.events.time.view(np.uint64)], len(view.events))


def _successive(values: Hashes) -> Hashes:
    count = max(0, len(values) - RUN + 1)
    return row_hashes((values[step : step + count] for step in range(RUN)), count)


def _entity_runs(view: View) -> Hashes:
    """The run that starts at each row, or 0."""
    runs, found = _successive(view.per_row(_values)[view.order]), np.zeros(len(view.events), np.uint64)
    found[view.order[: len(runs)]] = np.where(view.entity[: len(runs)] == view.entity[RUN - 1 :], runs, 0)
    return found


def _runs(view: View) -> Hashes:
    """Of an entity's rows or, without ids, of the table's. Times are left out, so a shifted copy is found too."""
    runs = view.per_row(_entity_runs) if view.has_ids else _successive(view.per_row(_values))
    return np.asarray(runs[runs != 0])


def _found(own: Hashes, reference: Hashes) -> Floats:
    if not len(own) or not len(reference):
        return scalar(0)
    own, reference = np.sort(own), np.sort(reference)  # Sorted keys search several times as fast as a hash table.
    return scalar(np.mean(reference.take(np.searchsorted(reference, own), mode="clip") == own))


def copied_rows(view: View, reference: View) -> Floats:
    return _found(view.per_row(_rows), reference.per_row(_rows))


def copied_runs(view: View, reference: View) -> Floats:
    """Less the share for the same rows in a random order: a table of common values finds runs without copying."""
    found = _found(_runs(view), runs := _runs(reference))
    if not found.any():
        return found
    return np.maximum(found - _found(_successive(seeded(0, "runs").permutation(view.per_row(_values))), runs), 0)


METRICS = [
    Metric("copied_rows", "the rows are exact copies of real ones", copied_rows, two_sample=True, by_chance=True),
    Metric(
        "copied_runs", "the runs of three rows repeat a real run's values", copied_runs, two_sample=True, by_chance=True
    ),
]
LAYER = Layer("Copying", lambda real, _: Setup(METRICS, real), by_entity=False, shared_columns=True)
