"""Finds the rows whose value other entities flock to at the same time: a busy hour, or a compromised terminal.

A row is in a crowd if more of the other entities' rows around it, in its class, have its value than chance explains.
A drawn row follows a real one, its donor. If that was in a crowd, it takes its value from the real crowd rows of its
own time. So drawn entities meet without looking at each other, and any subset of them keeps its share of the meetings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import pdtrc

from ...compiled import Bytes, Flags, Floats, Ints, Longs
from ...tables.units import SECOND
from .pooling import pools_in_time, value_changes
from .real import RealRows
from .records import CROWD_POOL

REACHES = (8, 32, 256, 2048, 2**31)
"""How many rows of the same class a crowd extends over, to either side. The last is the whole class."""
_STANDS_OUT = 2
"""A value counts as a crowd's only where it is this many times commoner than it usually is."""
_GRADES = 4


class Company(NamedTuple):
    """Arrays of (reaches, rows)."""

    others: np.ndarray
    """The other entities' rows within the reach."""
    companions: np.ndarray
    """Those of them with the row's value."""

    @property
    def share(self) -> Floats:
        """(rows,): of companions, at the widest reach."""
        return np.asarray(self.companions[-1] / np.maximum(self.others[-1], 1))


class CrowdPools(NamedTuple):
    pools: np.ndarray
    """`records.CROWD_POOL`: each has a `start_time`, and from then on offers the values `levels[first:end]`."""
    levels: Ints
    """The codes of the crowd rows' values, in time order."""


class Crowds(NamedTuple):
    reach: Bytes
    """(rows,): 0, or the reach of the row's crowd, counted from 1."""
    pools: dict[tuple[int, int], CrowdPools]
    """By class (1 for all but the commonest) and by reach, counted from 0."""


def find_crowds(levels: Ints, real: RealRows, rare_class: Flags, random: np.random.Generator) -> Crowds:
    """Which rows are in a crowd in one categorical column, and the values that its crowds have over time.

    Args:
        levels: (rows,), each row's value as an integer code, or -1 for null.
        rare_class: (rows,), whether its label is another than the commonest.
    """
    choices, is_return = _choices(levels, real.entity)
    overall = _company(levels[choices], real.entity[choices], [len(choices)]).share
    crowds = Crowds(np.zeros(len(levels), np.uint8), {})
    for is_rare in (0, 1):
        in_class = np.flatnonzero(rare_class[choices] == is_rare)
        in_class = in_class[np.argsort(real.time[choices[in_class]], kind="stable")]
        rows = choices[in_class]
        if len(rows) <= 2 * REACHES[0]:
            continue
        company = _company(levels[rows], real.entity[rows], REACHES)
        reach_of_rows = _reach_of_rows(company, overall[in_class], is_return[in_class], random)
        for number, reach in enumerate(REACHES):
            members = rows[reach_of_rows == number + 1]
            fewest_rows = min(reach, len(rows)) * len(members) // len(rows)
            time = (real.time[members] - real.time[rows[0]]) / SECOND
            each_row = np.arange(len(members) + 1)
            bounds = pools_in_time(real.entity[members], each_row, time, time + 1, fewest_rows)
            if len(bounds) > 1:
                crowds.reach[members] = number + 1
                crowds.pools[is_rare, number] = CrowdPools(_timed(bounds, real.time[members]), levels[members])
    return crowds


def _choices(levels: Ints, entity: Ints) -> tuple[Longs, Flags]:
    """The rows on which an entity takes another value than its latest, and whether it has had that value before."""
    rows = np.flatnonzero(levels >= 0)
    holding = entity[rows].astype(np.int64) * (levels.max(initial=0) + 1) + levels[rows]
    is_return = np.ones(len(rows), bool)
    is_return[np.unique(holding, return_index=True)[1]] = False
    changed = value_changes(holding)
    return rows[changed], is_return[changed]


def _neighbours(group: np.ndarray, reaches: list[int]) -> np.ndarray:
    """(reaches, rows): how many rows within each reach of a row, itself included, are of its group."""
    rows = len(group)
    order = np.argsort(group, kind="stable")
    keys = np.cumsum(value_changes(group[order])) * (3 * rows) + order  # Groups lie further apart than any reach.
    counts = np.empty((len(reaches), rows), np.int32)
    for number, reach in enumerate(reaches):
        counts[number, order] = np.searchsorted(keys, keys + reach, side="right") - np.searchsorted(keys, keys - reach)
    return counts


def _company(levels: Ints, entity: Ints, reaches: Sequence[int]) -> Company:
    """Each row's company at each reach. `levels` and `entity` are per row, in time order."""
    rows = len(levels)
    extents = [min(reach, rows) for reach in reaches]
    position, extent = np.arange(rows), np.array(extents)[:, None]
    within = np.minimum(position + extent + 1, rows) - np.maximum(position - extent, 0)
    holding = entity.astype(np.int64) * (levels.max(initial=0) + 1) + levels
    return Company(
        others=within - _neighbours(entity, extents),
        companions=_neighbours(levels, extents) - _neighbours(holding, extents),
    )


def _reach_of_rows(company: Company, overall: Floats, is_return: Flags, random: np.random.Generator) -> Longs:
    """(rows,): 0, or the smallest reach at which a row has companions beyond chance, counted from 1.

    `overall` is the value's share among the other entities' rows of all classes.
    """
    reach = np.zeros(len(overall), np.int64)
    for number, (others, companions) in enumerate(zip(*company, strict=True)):
        # A whole class is a crowd only to a return. A new value is drawn from its class in any case.
        usual_share = np.where(is_return & (number == len(REACHES) - 1), overall, company.share)
        for same_move in (is_return, ~is_return):
            rows = np.flatnonzero(same_move & (reach == 0))
            chance = _chance_of_a_crowd(companions[rows], usual_share[rows] * others[rows])
            reach[rows[random.random(len(rows)) < chance]] = number + 1
    return reach


def _chance_of_a_crowd(companions: Longs, by_chance: Floats) -> Floats:
    """(rows,): one minus the local false discovery rate, where chance makes the companions Poisson with this mean.

    Rows are graded by how far their companions stand out. Only a grade's excess over chance counts, so a table without
    crowds gets none. The share of rows in no crowd is estimated from the lowest grade, as Storey (2002) does.
    """
    standing_out = np.floor(_STANDS_OUT * by_chance) + 1  # The fewest companions that do.
    grade = np.clip(companions - standing_out + 1, 0, _GRADES - 1).astype(np.int64)
    observed = np.bincount(grade, minlength=_GRADES)

    glance = slice(None, None, len(companions) // 20_000 + 1)
    at_least = [pdtrc(standing_out[glance] + extra - 1, by_chance[glance]).sum() for extra in range(_GRADES - 1)]
    expected = -np.diff([len(by_chance[glance]), *at_least, 0]) * glance.step
    expected *= min(1, observed[0] / max(expected[0], 1))
    excess = observed - expected - 2 * np.sqrt(2 * expected.clip(min=0))  # Two standard errors, of rows in pairs.
    excess[0] = 0
    return np.asarray((excess / np.maximum(observed, 1))[grade])


def _timed(bounds: Longs, time: Longs) -> np.ndarray:
    """The pools that `bounds` cut, as records. Each takes over halfway from the last row before it to its first."""
    timed = np.zeros(len(bounds) - 1, CROWD_POOL)
    timed["first"], timed["end"] = bounds[:-1], bounds[1:]
    before = time[np.maximum(bounds[:-1] - 1, 0)]
    timed["start_time"] = before + (time[bounds[:-1]] - before + 1) // 2
    return timed
