"""Generators with known flaws, which show where a score stands."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from ..compiled import Floats, Longs
from ..evaluation.entities.blocks import numbered
from ..evaluation.metrics.view import View
from ..streams import seeded
from ..tables.columns import Numbers
from ..tables.events import Events, Notes
from ..tables.ordering import canonical


def real_rows(real: Events, _: Generator) -> Events:
    """The real rows without their ids: the best that a generator of single rows can do."""
    return real.with_ids(None)


def independent_columns(real: Events, rng: Generator) -> Events:
    """Every column shuffled on its own: perfect columns, and nothing between them."""
    columns = {name: column.take(rng.permutation(len(real))) for name, column in real.columns.items()}
    return replace(real, ids=None, columns=columns)


def row_bootstrap(real: Events, rng: Generator) -> Events:
    """Real rows drawn with replacement, without ids."""
    return real.with_ids(None).take(np.sort(rng.integers(len(real), size=len(real))))


def entity_bootstrap(real: Events, rng: Generator) -> Events:
    """Whole real entities drawn with replacement, under new ids: faithful behaviour, and all of it copied."""
    drawn = rng.integers(real.entities, size=real.entities)
    sizes = real.sizes[drawn]
    # For each new row: its new entity, its rank within that, and the real row that it copies.
    entity = np.repeat(np.arange(len(drawn), dtype=np.int32), sizes)
    rank = np.arange(len(entity)) - (np.cumsum(sizes) - sizes)[entity]
    by_entity = View(real)
    rows = by_entity.order[by_entity.starts[drawn][entity] + rank]
    in_time = np.argsort(rows, kind="stable")
    return real.with_ids(None).take(rows[in_time]).with_ids(numbered(entity[in_time]))


def gaussian_copula(real: Events, rng: Generator) -> Events:
    """Each column's own distribution, tied together by the correlations of the normal scores."""
    rows = len(real)
    variables: list[np.ndarray] = [real.time]
    for column in real.columns.values():
        variables.append(column.values if isinstance(column, Numbers) else column.codes)
    orders = [np.lexsort((rng.random(rows), variable)) for variable in variables]  # Ties are broken at random.
    scores = np.array([ndtri((np.argsort(order) + 0.5) / rows) for order in orders])  # (variable, row)
    # Draw new normal scores with the same correlation, and turn them into quantiles.
    correlation = np.atleast_2d(np.corrcoef(scores)) if rows > 1 else np.eye(len(variables))
    factor = np.linalg.cholesky(correlation + 1e-9 * np.eye(len(variables)))  # Equal columns would make it singular.
    time_quantiles, *column_quantiles = ndtr(factor @ rng.standard_normal(scores.shape))

    # Each drawn quantile picks the real value of that rank. The first variable was the time.
    columns = {}
    for name, order, quantiles in zip(real.columns, orders[1:], column_quantiles, strict=True):
        ranks = np.minimum((quantiles * rows).astype(np.int64), rows - 1)
        columns[name] = real.columns[name].take(order[ranks])
    return replace(real, time=_times_at(time_quantiles, real.time), ids=None, columns=columns)


def _times_at(quantiles: Floats, times: Longs) -> Longs:
    """The times at these quantiles of the sorted `times`. They fall between those, at the same resolution."""
    resolution = max(1, np.gcd.reduce(np.diff(times)))  # Such as a second, or a day.
    real_steps = (times - times[0]) // resolution
    fractional_ranks = quantiles * (len(times) - 1)
    steps = np.interp(fractional_ranks, np.arange(len(times)), real_steps)
    return np.asarray(times[0] + np.rint(steps).astype(np.int64) * resolution)


REFERENCES: dict[str, Callable[[Events, Generator], Events]] = {
    generator.__name__: generator
    for generator in (real_rows, independent_columns, row_bootstrap, entity_bootstrap, gaussian_copula)
}
YARDSTICKS = {generator.__name__ for generator in (real_rows, row_bootstrap, entity_bootstrap)}
"""Their rows are real ones, so they show what a score can be, and are no candidates."""


def generate(name: str, real: Events, seed: int) -> Events:
    """The table that the reference generator of this name makes from the real one, in canonical order."""
    table = REFERENCES[name](real, seeded(seed, name))
    return canonical(replace(table, notes=Notes()))  # The notes were about reading the real table.
