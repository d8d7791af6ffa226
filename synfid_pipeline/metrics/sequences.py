"""P2: the rhythm and order of each entity's rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..assignment import seeded
from ..compiled import Floats, Ints, Longs, kernel
from ..engine.kernels.grouping import renumber
from ..engine.rules import Rule
from ..tables.events import Events
from .distances import ratio_of, signed_exp, slices
from .encoder import Encoder
from .metric import Layer, Metric, Setup, over_entities
from .view import View

BURST_GAPS = {"5m": 300, "1h": 3600, "6h": 6 * 3600}
_MOST_FITTED_ROWS, _FEWEST_FITTED = 100_000, 200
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


def _log_gaps(view: View) -> Floats:
    return view.in_table_order(np.log1p(view.gaps))


METRICS = [
    Metric(
        "gaps",
        "the time between two rows of an entity",
        lambda view: slices(view.per_row(_log_gaps)),
        by_rows=True,
        natural=signed_exp,
        unit="seconds",
    ),
    over_entities(
        "gap_autocorrelation",
        "the correlation between an entity's successive gaps",
        lambda view: autocorrelation(view, view.gaps),
        logs=False,
    ),
    over_entities(
        "amount_autocorrelation",
        "the correlation between an entity's successive amounts",
        lambda view: autocorrelation(view, view.numbers("amount")),
        logs=False,
        needs=("amount",),
    ),
    *(
        # Assigned bursts grow with the rows per hour, and so does their noise.
        over_entities(
            f"{value.__name__}_{label}",
            f"{about} (runs of rows at most {label} apart)",
            partial(value, seconds=seconds),
            root_n=False,
        )
        for value, about in (
            (burst_length, "the length of an entity's bursts"),
            (burst_count, "an entity's number of bursts"),
        )
        for label, seconds in BURST_GAPS.items()
    ),
    *(
        over_entities(
            f"{role}_{value.__name__}",
            about.format(role.replace("_", " ")),
            partial(value, role=role),
            logs=False,
            needs=(role,),
            unit="bits",
        )
        for role in SEQUENCE_ROLES
        for value, about in (
            (entropy, "the variety in an entity's {}"),
            (transition_entropy, "the uncertainty about an entity's next {}, given its last,"),
        )
    ),
]


def _build(real: Events, _: Sequence[Rule]) -> Setup:
    chosen = seeded(0, "encoder").random(real.entities) < _MOST_FITTED_ROWS / len(real)
    encode = Encoder(View(real.of_entities(chosen) if chosen.sum() > _FEWEST_FITTED else real)).encode
    latent = Metric(
        "latent_distance",
        "the overall pattern of an entity's gaps, hours, amounts and merchants",
        lambda view: np.concatenate([slices(axis) for axis in view.per_entity(encode).T]),
        natural=None,
    )
    return Setup([*METRICS, latent], real)


LAYER = Layer("Sequences", _build)
