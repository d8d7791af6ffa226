"""Generators with known flaws, which show where a score stands."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ..assignment import numbered, seeded
from ..metrics.view import View
from ..tables.columns import Categories, Numbers
from ..tables.events import Events, Notes
from ..tables.ordering import canonical

Random = np.random.Generator


def real_rows(real: Events, _: Random) -> Events:
    """The real rows without their ids: the best that a generator of single rows can do."""
    return real.with_ids(None)


def independent_columns(real: Events, random: Random) -> Events:
    """Every column shuffled on its own: perfect columns, and nothing between them."""
    columns = {name: column.take(random.permutation(len(real))) for name, column in real.columns.items()}
    return replace(real, ids=None, columns=columns)


def row_bootstrap(real: Events, random: Random) -> Events:
    """Real rows drawn with replacement, without ids."""
    return real.with_ids(None).take(np.sort(random.integers(len(real), size=len(real))))


def entity_bootstrap(real: Events, random: Random) -> Events:
    """Whole real entities drawn with replacement, under new ids: faithful behaviour, and all of it copied."""
    view, drawn = View(real), random.integers(real.entities, size=real.entities)
    sizes = real.sizes[drawn]
    entity = np.repeat(np.arange(len(drawn), dtype=np.int32), sizes)
    rows = view.order[view.starts[drawn][entity] + np.arange(len(entity)) - (np.cumsum(sizes) - sizes)[entity]]
    order = np.argsort(rows, kind="stable")
    ids = numbered(entity[order])
    return real.with_ids(None).take(rows[order]).with_ids(Categories(ids.codes, ids.text))


def gaussian_copula(real: Events, random: Random) -> Events:
    """Each column's own distribution, tied together by the correlations of the normal scores."""
    rows = len(real)
    keys: list[Any] = [real.time, *(c.values if isinstance(c, Numbers) else c.codes for c in real.columns.values())]
    orders = [np.lexsort((random.random(rows), key)) for key in keys]
    scores = np.array([ndtri((np.argsort(order) + 0.5) / rows) for order in orders])
    correlation = np.atleast_2d(np.corrcoef(scores)) if rows > 1 else np.eye(len(keys))
    factor = np.linalg.cholesky(correlation + 1e-9 * np.eye(len(keys)))
    levels = ndtr(factor @ random.standard_normal(scores.shape))
    picks = np.minimum((levels * rows).astype(np.int64), rows - 1)
    columns = {name: own.take(orders[i][picks[i]]) for i, (name, own) in enumerate(real.columns.items(), 1)}
    # Times fall between the real ones, at the real table's resolution.
    step = max(1, np.gcd.reduce(np.diff(real.time)))
    between = np.interp(levels[0] * (rows - 1), np.arange(rows), (real.time - real.time[0]) // step)
    return replace(real, time=real.time[0] + np.rint(between).astype(np.int64) * step, ids=None, columns=columns)


REFERENCES: dict[str, Callable[[Events, Random], Events]] = {
    generator.__name__: generator
    for generator in (real_rows, independent_columns, row_bootstrap, entity_bootstrap, gaussian_copula)
}
YARDSTICKS = {generator.__name__ for generator in (real_rows, row_bootstrap, entity_bootstrap)}
"""Their rows are real ones, so they show what a score can be, and are no candidates."""


def generate(name: str, real: Events, seed: int) -> Events:
    return canonical(replace(REFERENCES[name](real, seeded(seed, name)), notes=Notes()))
