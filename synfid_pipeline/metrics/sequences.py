"""P2: the rhythm and order of each entity's rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..compiled import Floats, Ints, Longs, kernel
from ..engine.grouping import renumber
from ..engine.rules import Rule
from ..tables.events import Events
from .aggregates import over_entities
from .distances import log_slices, ratio_of, slices
from .encoder import Encoder
from .metric import Layer, Metric, Setup
from .view import View

BURST_GAPS = {"5m": 300, "1h": 3600, "6h": 6 * 3600}
SEQUENCE_ROLES = ("merchant", "payment_method", "country")


def autocorrelation(view: View, values: Floats) -> Floats:
    """Per entity with three or more values that vary: sum(d[i] d[i-1]) / sum(d[i]^2), for d = x - mean(x)."""
    deviation = view.centred(values)
    spread = view.total(deviation**2)
    enough = (view.count(~np.isnan(values)) >= 3) & (spread > 1e-20 * view.total(values**2))
    return ratio_of(view.total(deviation * view.earlier(deviation)), np.where(enough, spread, 0))


def burst_count(view: View, seconds: float) -> Floats:
    """Per entity, the runs of two or more rows with no gap above `seconds`."""
    close = view.gaps <= seconds
    return view.count(close & ~np.roll(close, 1))


def burst_length(view: View, seconds: float) -> Floats:
    """Per entity, the mean rows in a run with no gap above `seconds`; a lone row is a run of one."""
    return np.diff(view.starts) / view.count(~(view.gaps <= seconds))


@kernel
def _entropies(codes: Ints, levels: int, starts: Longs) -> Floats:
    counts, result = np.zeros(levels, np.int64), np.empty(len(starts) - 1)
    for entity in range(len(result)):
        rows, weighted = 0, 0.0
        for i in range(starts[entity], starts[entity + 1]):
            if codes[i] >= 0:
                counts[codes[i]] += 1
                rows += 1
        for i in range(starts[entity], starts[entity + 1]):
            if codes[i] >= 0 and counts[codes[i]]:
                weighted += counts[codes[i]] * np.log2(rows / counts[codes[i]])
                counts[codes[i]] = 0
        result[entity] = weighted / rows if rows else np.nan
    return result


def entropy(view: View, role: str) -> Floats:
    """Per entity, the entropy of its values in bits."""
    column = view.categories(role)
    return _entropies(column.codes, len(column.levels), view.starts)


def transition_entropy(view: View, role: str) -> Floats:
    """Per entity, the entropy of a value given the one before: H(before, value) - H(before)."""
    column = view.categories(role)
    codes, levels = column.codes, len(column.levels)
    before = np.where(view.first | (codes < 0), -1, np.roll(codes, 1))
    pairs, distinct = renumber(np.where(before < 0, -1, before.astype(np.int64) * levels + codes), -1)
    return _entropies(pairs, distinct, view.starts) - _entropies(before, levels, view.starts)


METRICS = [
    Metric("gaps", lambda view: log_slices(view.gaps)),
    Metric("gap_autocorrelation", lambda view: slices(autocorrelation(view, view.gaps))),
    Metric("amount_autocorrelation", lambda v: slices(autocorrelation(v, v.numbers("amount"))), needs=("amount",)),
    *(
        # Assigned bursts grow with the rows per hour, and so does their noise.
        replace(over_entities(partial(value, seconds=seconds), name=f"{value.__name__}_{label}"), root_n=False)
        for value in (burst_length, burst_count)
        for label, seconds in BURST_GAPS.items()
    ),
    *(
        Metric(f"{role}_{value.__name__}", lambda view, v=value, r=role: slices(v(view, r)), needs=(role,))
        for role in SEQUENCE_ROLES
        for value in (entropy, transition_entropy)
    ),
]


def _build(real: Events, _: Sequence[Rule]) -> Setup:
    encoder = Encoder(View(real))
    latent = Metric("latent_distance", lambda view: np.concatenate([slices(axis) for axis in encoder.encode(view).T]))
    return Setup([*METRICS, latent], real)


LAYER = Layer("Sequences", _build)
