"""Finds the rows whose value other entities flock to at the same time: a busy hour, or a compromised terminal.

A row's value is explained by a mixture: the entity's own past, its class at large, or the other entities' rows within
some reach of it in time. EM fits the weights, and each row is given to one component at random by its posterior.
A drawn row whose donor was in a crowd takes its value from the real crowd rows of its own time. So drawn entities
meet without looking at each other, and any subset of them keeps its share of the meetings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Bytes, Flags, Floats, Ints, Longs
from .pooling import pools, value_changes
from .real import RealRows
from .records import CROWD_POOL

REACHES = (8, 64, 512, 4096, 2**31)
"""How many rows of the same class a crowd extends over, to either side. The last is the whole class."""
_STANDS_OUT = 4
"""A value counts as a crowd's only where it is this many times commoner than it usually is."""
_EM_ROUNDS = 40


class CrowdPools(NamedTuple):
    pools: np.ndarray
    """`records.CROWD_POOL`, whose stretches are of `levels`."""
    levels: Ints


class Crowds(NamedTuple):
    reach: Bytes
    """(rows,): 0, or the reach of the row's crowd, counted from 1."""
    pools: dict[tuple[int, int], CrowdPools]
    """By class (1 for all but the commonest) and by reach, counted from 0."""


def find_crowds(levels: Ints, real: RealRows, rare_class: Flags, random: np.random.Generator) -> Crowds:
    """For one category. `levels` and `rare_class` are per row."""
    choices, own_share = _choices(levels, real.entity)
    overall = _densities(levels[choices], real.entity[choices], [len(choices)])[0]
    crowds = Crowds(np.zeros(len(levels), np.uint8), {})
    for is_rare in (0, 1):
        in_class = np.flatnonzero(rare_class[choices] == is_rare)
        in_class = in_class[np.argsort(real.time[choices[in_class]], kind="stable")]
        rows = choices[in_class]
        if len(rows) <= 2 * REACHES[0]:
            continue
        densities = _densities(levels[rows], real.entity[rows], REACHES)
        component = _components(densities, overall[in_class], own_share[in_class], random)
        for number, reach in enumerate(REACHES):
            members = rows[component == number + 1]
            fewest_rows = reach * len(members) // len(rows)
            bounds = pools(real.entity[members], np.ones(len(members), bool), fewest_rows)
            if len(bounds) > 1:
                crowds.reach[members] = number + 1
                crowds.pools[is_rare, number] = CrowdPools(_timed(bounds, real.time[members]), levels[members])
    return crowds


def _choices(levels: Ints, entity: Ints) -> tuple[Longs, Floats]:
    """The rows on which an entity takes another value than its latest, and that value's share of its earlier rows."""
    rows = np.flatnonzero(levels >= 0)
    levels, entity = levels[rows], entity[rows]
    earlier_rows = _position_in_run(value_changes(entity))
    holding = entity.astype(np.int64) * (levels.max(initial=0) + 1) + levels
    order = np.argsort(holding, kind="stable")
    earlier_uses = np.empty(len(rows))
    earlier_uses[order] = _position_in_run(value_changes(holding[order]))
    changed = value_changes(holding)
    return rows[changed], (earlier_uses / np.maximum(earlier_rows, 1))[changed]


def _position_in_run(starts_run: Flags) -> Longs:
    position = np.arange(len(starts_run))
    return np.asarray(position - np.maximum.accumulate(np.where(starts_run, position, 0)))


def _neighbours(group: np.ndarray, reaches: list[int]) -> np.ndarray:
    """(reaches, rows): how many rows within each reach of a row, itself included, are of its group."""
    rows = len(group)
    order = np.argsort(group, kind="stable")
    keys = np.cumsum(value_changes(group[order])) * (3 * rows) + order  # Groups lie further apart than any reach.
    counts = np.empty((len(reaches), rows), np.int32)
    for number, reach in enumerate(reaches):
        counts[number, order] = np.searchsorted(keys, keys + reach, side="right") - np.searchsorted(keys, keys - reach)
    return counts


def _densities(levels: Ints, entity: Ints, reaches: Sequence[int]) -> np.ndarray:
    """(reaches, rows): the share of the other entities' rows within each reach of a row that have its value."""
    rows = len(levels)
    extents = [min(reach, rows) for reach in reaches]
    position, extent = np.arange(rows), np.array(extents)[:, None]
    within = np.minimum(position + extent + 1, rows) - np.maximum(position - extent, 0)
    holding = entity.astype(np.int64) * (levels.max(initial=0) + 1) + levels
    others = np.maximum(within - _neighbours(entity, extents), 1)
    return np.asarray((_neighbours(levels, extents) - _neighbours(holding, extents)) / others)


def _components(densities: np.ndarray, overall: Floats, own_share: Floats, random: np.random.Generator) -> Longs:
    """(rows,): 0, or the reach that explains each row's value, counted from 1.

    Args:
        densities: (reaches, rows), within the rows' class.
        overall: The value's share among the other entities' rows of all classes.
        own_share: Its share of the entity's earlier rows.
    """
    # Without crowds, a new value would be drawn from its class, but a return would know of no other entity.
    is_return = own_share > 0
    lift = densities / np.maximum(np.where(is_return, overall, densities[-1]), 1e-12)
    # Against the usual component. A crowd can raise the chance of a return to no more than 1.
    ratio = np.where(lift > _STANDS_OUT, lift / (1 + own_share * (lift - 1)).clip(min=1), 0)

    component = np.zeros(len(own_share), np.int64)
    for same_move in (is_return, ~is_return):
        doubtful = same_move & ratio.any(axis=0)
        if doubtful.any():
            likelihood = np.vstack([np.ones(doubtful.sum()), ratio[:, doubtful]])
            posterior = _posterior(likelihood, np.sum(same_move & ~doubtful))
            component[doubtful] = np.sum(np.cumsum(posterior, axis=0)[:-1] < random.random(doubtful.sum()), axis=0)
    return component


def _posterior(likelihood: np.ndarray, plain_rows: int) -> np.ndarray:
    """(components, rows), by EM. `plain_rows` further rows can only be of the first component."""
    weights = np.full(len(likelihood), 0.01)
    weights[0] = 1
    for _ in range(_EM_ROUNDS):
        posterior = likelihood * weights[:, None]
        posterior /= posterior.sum(axis=0)
        weights = posterior.sum(axis=1)
        weights[0] += plain_rows + 1
    return np.asarray(posterior)


def _timed(bounds: Longs, time: Longs) -> np.ndarray:
    """Each pool takes over halfway between the last row of the pool before it and its own first."""
    timed = np.zeros(len(bounds) - 1, CROWD_POOL)
    timed["first"], timed["end"] = bounds[:-1], bounds[1:]
    before = time[np.maximum(bounds[:-1] - 1, 0)]
    timed["start_time"] = before + (time[bounds[:-1]] - before + 1) // 2
    return timed
