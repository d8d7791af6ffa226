"""Copying: rows, and short runs of rows, that also stand in the real table. Both are compared by their hashes.

A `View` is a table, with what is computed from it kept. A *run* is three successive rows.
"""

import numpy as np

from ...compiled import Floats, Hashes
from ...streams import seeded
from ...tables.ordering import row_hashes
from .distances import scalar
from .metric import Layer, Metric, Setup
from .view import View

_RUN_LENGTH = 3
"""Shorter runs match by chance more often, and longer ones miss the entities with few rows."""
_NO_RUN = 0


def copied_rows(view: View, real: View) -> Floats:
    """(1,): the share of rows that equal a real one in the time and in every column but the id."""
    return scalar(_share_among(view.per_row(_timed_row_hashes), real.per_row(_timed_row_hashes)))


def copied_runs(view: View, real: View) -> Floats:
    """(1,): the share of runs that repeat a real run's values, less that share for the same rows in a random order.

    Times are left out, so a shifted copy is found too. A table of common values repeats runs without copying, and
    does so in any order.
    """
    real_runs = _runs(real)
    share = _share_among(_runs(view), real_runs)
    if not share:
        return scalar(0)
    shuffled = seeded(0, "runs").permutation(view.per_row(_value_hashes))
    by_chance = _share_among(_run_hashes(shuffled), real_runs)
    return scalar(max(share - by_chance, 0))


def _value_hashes(view: View) -> Hashes:
    """(row,), in the table's order: a hash of all columns but the id and the time."""
    return row_hashes((column.hashes() for column in view.events.columns.values()), len(view.events))


def _timed_row_hashes(view: View) -> Hashes:
    """(row,), in the table's order: a hash of all columns but the id."""
    return row_hashes([view.per_row(_value_hashes), view.events.time.view(np.uint64)], len(view.events))


def _run_hashes(rows: Hashes) -> Hashes:
    """A hash of each `_RUN_LENGTH` successive hashes in `rows`."""
    runs = max(0, len(rows) - _RUN_LENGTH + 1)
    return row_hashes((rows[offset : offset + runs] for offset in range(_RUN_LENGTH)), runs)


def _entity_run_hashes(view: View) -> Hashes:
    """(row,), in the table's order: the run of its entity's rows that starts there, or `_NO_RUN` if too few follow."""
    runs = _run_hashes(view.per_row(_value_hashes)[view.order])
    # In the view, rows go entity by entity. So a run is one entity's if its first and its last row are.
    is_of_one_entity = view.entity[: len(runs)] == view.entity[_RUN_LENGTH - 1 :]
    by_row = np.full(len(view.events), _NO_RUN, np.uint64)
    by_row[view.order[: len(runs)]] = np.where(is_of_one_entity, runs, _NO_RUN)
    return by_row


def _runs(view: View) -> Hashes:
    """(run,): all runs of an entity's rows or, without ids, of the table's."""
    runs = view.per_row(_entity_run_hashes) if view.has_ids else _run_hashes(view.per_row(_value_hashes))
    return np.asarray(runs[runs != _NO_RUN])


def _share_among(hashes: Hashes, real_hashes: Hashes) -> float:
    """The share of `hashes` that are among `real_hashes`. It is 0 if either is empty."""
    if not len(hashes) or not len(real_hashes):
        return 0
    # Sorted keys search several times as fast as a hash table.
    hashes, real_hashes = np.sort(hashes), np.sort(real_hashes)
    nearest = real_hashes.take(np.searchsorted(real_hashes, hashes), mode="clip")
    return float(np.mean(nearest == hashes))


METRICS = [
    Metric("copied_rows", "the rows are exact copies of real ones", copied_rows, two_sample=True, by_chance=True),
    Metric(
        "copied_runs", "the runs of three rows repeat a real run's values", copied_runs, two_sample=True, by_chance=True
    ),
]
LAYER = Layer("Copying", lambda real, _: Setup(METRICS, real), by_entity=False, shared_columns=True)
