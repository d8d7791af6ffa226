"""Pools of rows that hold several entities each, so that nothing that is drawn rests on one person."""

from typing import NamedTuple

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs, kernel

FEWEST_ENTITIES = 5
"""A value is public, and a pool of rows may be drawn from, only with this many real entities behind it."""
_WIDEST_POOL = 50
"""Rows. Away from the extremes, rare numbers are blurred over this many neighbours."""
_COST_OF_A_CUT, _LENGTHS_TRIED = 3.0, 20
"""In log-likelihood, and in moments beyond a pool's least length. Together they keep a steady flow in long runs."""


def holders(levels: Ints, entity: Ints, count: int) -> Longs:
    """How many entities hold each of `count` levels. `levels` and `entity` are per row, and the level -1 is null."""
    present = levels >= 0
    pairs = np.sort(entity[present].astype(np.int64) * count + levels[present])
    return np.bincount(pairs[value_changes(pairs)] % max(count, 1), minlength=count)


def is_pool(entity: Ints) -> bool:
    """Whether rows of these entities may be drawn from."""
    return bool(np.count_nonzero(np.bincount(entity)) >= FEWEST_ENTITIES)


@kernel
def pools(entity: Ints, may_start: Flags, fewest_rows: int) -> Longs:
    """Cut rows, in their order, into runs that each have enough entities and at least `fewest_rows` rows.

    Args:
        entity: (rows,).
        may_start: (rows,), whether a run may start at the row.

    Returns:
        Each run's first row, and then the number of rows. There is no run if all rows together have too few entities.
    """
    bounds = [0]
    members = np.empty(FEWEST_ENTITIES, np.int32)
    member_count = 0
    for row in range(len(entity)):
        if may_start[row] and member_count == FEWEST_ENTITIES and row - bounds[-1] >= fewest_rows:
            bounds.append(row)
            member_count = 0
        if member_count < FEWEST_ENTITIES and entity[row] not in members[:member_count]:
            members[member_count] = entity[row]
            member_count += 1
    if member_count == FEWEST_ENTITIES:
        bounds.append(len(entity))
    elif len(bounds) > 1:
        bounds[-1] = len(entity)  # The last few rows join the run before them.
    return np.array(bounds)


@kernel
def pools_in_time(entity: Ints, starts: Longs, opens: Floats, closes: Floats, fewest_rows: int) -> Longs:
    """As `pools`, but cut where the rate of rows changes, so that a rush is not pooled with the lull beside it.

    These are Bayesian blocks (Scargle, 2013) with a least size. A run of n rows that lasts for the time t scores
    n log(n / t), less `_COST_OF_A_CUT`, and dynamic programming finds the cuts with the best total.

    Args:
        entity: (rows,), in time order.
        starts: (moments + 1,), the first row of each moment, and then the number of rows. No moment is cut.
        opens, closes: (moments,), when each begins and ends.

    Returns:
        Each run's first row, and then the number of rows. There is no run if all rows together have too few entities.
    """
    moments = len(starts) - 1
    best_total = np.full(moments + 1, -np.inf)  # Of the moments before each cut.
    best_total[0] = 0
    previous_cut = np.zeros(moments + 1, np.int64)
    rows_of_entity = np.zeros(entity.max() + 1 if len(entity) else 0, np.int64)
    entities = too_short = 0  # The run from the moment `too_short` to the cut in hand is no pool. Any longer one is.
    for cut in range(1, moments + 1):
        for row in range(starts[cut - 1], starts[cut]):
            entities += rows_of_entity[entity[row]] == 0
            rows_of_entity[entity[row]] += 1
        while entities >= FEWEST_ENTITIES and starts[cut] - starts[too_short] >= fewest_rows:
            for row in range(starts[too_short], starts[too_short + 1]):
                rows_of_entity[entity[row]] -= 1
                entities -= rows_of_entity[entity[row]] == 0
            too_short += 1
        for candidate in range(max(too_short - _LENGTHS_TRIED, 0), too_short):
            first = candidate if best_total[candidate] > -np.inf else 0
            rows = starts[cut] - starts[first]
            total = best_total[first] + rows * np.log(rows / (closes[cut - 1] - opens[first])) - _COST_OF_A_CUT
            if total > best_total[cut]:
                best_total[cut], previous_cut[cut] = total, first

    if too_short == 0:
        return np.zeros(1, np.int64)
    cuts = [moments]
    while cuts[-1] > 0:
        cuts.append(previous_cut[cuts[-1]])
    return starts[np.array(cuts[::-1])]


def value_changes(values: np.ndarray) -> Flags:
    """Whether each value differs from the one before it. The first does."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes


class Blur(NamedTuple):
    """Per level, what its pool of neighbours is like. A public level is a pool by itself."""

    mean: Floats
    deviation: Floats
    room: Floats
    """From the mean to the pool's nearer end."""

    def draw(self, levels: Ints, random: np.random.Generator) -> Floats:
        """Uniform around the pool's mean, so totals are kept, and within the pool, so no extreme is shown."""
        reach = np.minimum(np.sqrt(3) * self.deviation, self.room)[levels]  # At most, that of the pool's variance.
        return np.asarray(self.mean[levels] + reach * random.uniform(-1, 1, len(levels)))


def blur(values: Floats, levels: Ints, entity: Ints) -> Blur:
    """Microaggregation: each rare number is pooled with its neighbours, and only the pool is drawn from.

    Args:
        values: (levels,), ascending.
        levels, entity: (rows,). The level -1 is null.
    """
    public = holders(levels, entity, len(values)) >= FEWEST_ENTITIES
    pooled = Blur(np.where(public, values, np.nan), np.zeros(len(values)), np.zeros(len(values)))
    rare_rows = np.flatnonzero((levels >= 0) & ~np.append(public, True)[levels])
    rare_rows = rare_rows[np.argsort(-levels[rare_rows], kind="stable")]  # From the top, so that its pool is tight.
    rare_levels = levels[rare_rows]
    bounds = pools(entity[rare_rows], value_changes(rare_levels) & _pool_starts(len(rare_rows)), 1)

    if len(bounds) > 1:
        rare_values, starts, sizes = values[rare_levels], bounds[:-1], np.diff(bounds)
        mean = np.add.reduceat(rare_values, starts) / sizes
        variance = np.add.reduceat((rare_values - np.repeat(mean, sizes)) ** 2, starts) / sizes
        room = np.minimum(rare_values[starts] - mean, mean - rare_values[bounds[1:] - 1])
        for of_level, of_pool in zip(pooled, (mean, np.sqrt(variance), room.clip(min=0)), strict=True):
            of_level[rare_levels] = np.repeat(of_pool, sizes)
    elif public.any():  # Too few rare numbers for a pool: each becomes a public neighbour.
        neighbour = np.searchsorted(values[public], values).clip(max=public.sum() - 1)
        pooled.mean[:] = values[public][neighbour]
    return pooled


def _pool_starts(rows: int) -> Flags:
    """Where a pool of sorted numbers may start: anywhere near the ends, where they lie far apart, and rarely within."""
    position = np.arange(rows)
    from_an_end = np.minimum(position, rows - position)
    return np.asarray(position % np.clip(from_an_end // 10, 1, _WIDEST_POOL) == 0)
