"""P2: the rhythm and order of each entity's rows.

A `View` is a table arranged entity by entity, in time order. A *gap* is the seconds between two of an entity's rows.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...compiled import Floats, Ints, Longs, kernel
from ...engine.kernels.grouping import renumber
from ...engine.rules import Rule
from ...streams import seeded
from ...tables.events import Events
from .distances import ratio_of, signed_exp, slices
from .encoder import Encoder
from .metric import Layer, Metric, Setup, over_entities
from .view import View

BURST_GAPS = {"5m": 300, "1h": 3600, "6h": 6 * 3600}
"""In seconds, by their labels."""
SEQUENCE_ROLES = ("merchant", "payment_method", "country")
_ENCODER_ROWS = 100_000
"""The encoder is fitted on a sample of entities with about this many rows, which bounds its time."""
_FEWEST_ENCODER_ENTITIES = 200
"""A sample of no more would give unsteady axes, so the whole table is used."""


def autocorrelation(view: View, values: Floats) -> Floats:
    """(entity,): Σ d[i] d[i-1] / Σ d[i]², for its `values` x and d = x - mean(x).

    It is NaN unless the entity has three or more values, and they vary.
    """
    deviation = view.centred(values)
    spread = view.total(deviation**2)
    # The spread of a constant is rounding error, which is tiny beside the values themselves.
    enough = (view.count(~np.isnan(values)) >= 3) & (spread > 1e-20 * view.total(values**2))
    return ratio_of(view.total(deviation * view.earlier(deviation)), np.where(enough, spread, 0))


def burst_count(view: View, seconds: float) -> Floats:
    """(entity,): the runs of two or more rows with no gap above `seconds`."""
    continues_run = view.gaps <= seconds
    is_second_of_run = continues_run & ~np.roll(continues_run, 1)
    return view.count(is_second_of_run)


def burst_length(view: View, seconds: float) -> Floats:
    """(entity,): the mean rows in a run with no gap above `seconds`; a lone row is a run of one."""
    starts_run = ~(view.gaps <= seconds)  # Unlike `>`, this holds for the NaN at an entity's first row.
    return np.diff(view.starts) / view.count(starts_run)


@kernel
def _entropies(codes: Ints, levels: int, starts: Longs) -> Floats:
    """(entity,): the entropy of its codes in bits, Σ p log2(1 / p). NaN if all are null.

    Args:
        codes: (row,), entity by entity. Each is below `levels`, and -1 is null.
        starts: (entity + 1,), where each entity's rows begin.
    """
    counts = np.zeros(levels, np.int64)
    entropies = np.empty(len(starts) - 1)
    for entity in range(len(entropies)):
        rows, bits = 0, 0.0
        for row in range(starts[entity], starts[entity + 1]):
            if codes[row] >= 0:
                counts[codes[row]] += 1
                rows += 1
        # Going over the rows again, and not over all levels, adds each count once and clears it for the next entity.
        for row in range(starts[entity], starts[entity + 1]):
            code = codes[row]
            if code >= 0 and counts[code]:
                bits += counts[code] * np.log2(rows / counts[code])
                counts[code] = 0
        entropies[entity] = bits / rows if rows else np.nan
    return entropies


def entropy(view: View, role: str) -> Floats:
    """(entity,): the entropy, in bits, of its values in the column with this role."""
    column = view.categories(role)
    return _entropies(column.codes, len(column.levels), view.starts)


def transition_entropy(view: View, role: str) -> Floats:
    """(entity,): the entropy of a value given the one before: H(before, value) - H(before)."""
    column = view.categories(role)
    codes, levels = column.codes, len(column.levels)
    # Each row's previous code, and a number for the pair of codes. Both are -1 where there is no such pair.
    before = np.where(view.first | (codes < 0), -1, np.roll(codes, 1))
    pair_numbers = np.where(before < 0, -1, before.astype(np.int64) * levels + codes)
    pair_codes, distinct_pairs = renumber(pair_numbers, -1)
    return _entropies(pair_codes, distinct_pairs, view.starts) - _entropies(before, levels, view.starts)


def _log_gaps(view: View) -> Floats:
    """(row,), in the table's order: ln(1 + the seconds since its entity's row before)."""
    return view.in_table_order(np.log1p(view.gaps))


def _burst_metrics(name: str, about: str, value: Callable[..., Floats]) -> list[Metric]:
    """A metric of `value(view, seconds)`, (entity,), for each of `BURST_GAPS`."""
    return [
        over_entities(
            f"{name}_{label}",
            f"{about} (runs of rows at most {label} apart)",
            partial(value, seconds=seconds),
            root_n=False,  # Assigned bursts grow with the rows per hour, and so does their noise.
        )
        for label, seconds in BURST_GAPS.items()
    ]


def _entropy_metrics(role: str) -> list[Metric]:
    """How varied an entity's values are in the column with this role, by themselves and given the one before."""
    noun = role.replace("_", " ")
    in_bits = partial(over_entities, logs=False, needs=(role,), unit="bits")
    return [
        in_bits(f"{role}_entropy", f"the variety in an entity's {noun}", partial(entropy, role=role)),
        in_bits(
            f"{role}_transition_entropy",
            f"the uncertainty about an entity's next {noun}, given its last,",
            partial(transition_entropy, role=role),
        ),
    ]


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
    *_burst_metrics("burst_length", "the length of an entity's bursts", burst_length),
    *_burst_metrics("burst_count", "an entity's number of bursts", burst_count),
    *(metric for role in SEQUENCE_ROLES for metric in _entropy_metrics(role)),
]


def _build(real: Events, _: Sequence[Rule]) -> Setup:
    """`METRICS`, and the distance along the axes of an encoder that is fitted on the real table."""
    in_sample = seeded(0, "encoder").random(real.entities) < _ENCODER_ROWS / len(real)
    sample = real.of_entities(in_sample) if in_sample.sum() > _FEWEST_ENCODER_ENTITIES else real
    encode = Encoder(View(sample)).encode
    latent = Metric(
        "latent_distance",
        "the overall pattern of an entity's gaps, hours, amounts and merchants",
        lambda view: np.concatenate([slices(axis) for axis in view.per_entity(encode).T]),
        natural=None,
    )
    return Setup([*METRICS, latent], real)


LAYER = Layer("Sequences", _build)
