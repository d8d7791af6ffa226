"""Finds the recurring series in the real rows: chains of like rows, one period apart, that chance would not form."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...compiled import Flags, Floats, Hashes, Longs, mix
from ...schema.holders import holders
from ...tables.units import DAY
from ..model.series import MONTHLY, PERIODS, Schedules, phase_of
from ..model.trees import NONE
from ..real import RealRows
from ..rows import value_changes
from .discoveries import discoveries

_FEWEST_TURNS = 3
_COMMON = 0.05
"""Of the rows."""
_NEARLY_ALWAYS = 0.9
_MOST_VALUES = 10
"""Of a category that tells sorts of row apart. One with more, such as the payee's bank, would split them too finely."""
_MOST_A_DAY = 3
_MOST_SLIP = {MONTHLY: 3, 30: 2, 14: 2, 7: 1}
"""In days, by period."""
_BUSY_DAYS = 1.5
"""Allows for rows being likelier on some days than on others, as on working days."""


class FoundSeries(NamedTuple):
    """Each is (rows,). Outside a series, all are NONE."""

    series: Longs
    period: Longs
    phase: Longs
    turn: Longs


def find_series(real: RealRows, may_recur: Flags) -> FoundSeries:
    """The series among the rows that `may_recur`. A period counts only if enough people have series of it."""
    found = FoundSeries(*np.full((4, len(real)), NONE))
    day = real.time // DAY
    lifetime = day[real.starts[1:] - 1] - day[real.starts[:-1]] + 1
    periods = [period for period in PERIODS if np.ptp(day) >= (_FEWEST_TURNS - 1) * period - 3]
    for likeness in _likenesses(real) if periods else []:
        _, group, rows_in_group = np.unique(likeness, return_inverse=True, return_counts=True)
        candidates = np.flatnonzero(may_recur & (rows_in_group[group] > 1))
        candidates = candidates[np.argsort(group[candidates], kind="stable")]
        rate = rows_in_group[group] / (lifetime[real.entity] + MONTHLY)

        # First among all like rows, which allows slips. Then among those of each phase, which allows others between.
        for period, by_phase in [(period, False) for period in periods] + [(MONTHLY, True), (7, True)]:
            rows = candidates[found.series[candidates] == NONE]
            key = group[rows]
            if by_phase:
                # Like rows of one day belong to different series.
                is_new_day = value_changes(key) | value_changes(day[rows])
                place = np.arange(len(rows))
                of_its_day = np.minimum(place - np.maximum.accumulate(place * is_new_day), _MOST_A_DAY)
                key = (key * (MONTHLY + 1) + phase_of(day[rows], period)) * (_MOST_A_DAY + 1) + of_its_day
                order = np.argsort(key, kind="stable")
                rows, key = rows[order], key[order]
            _add_chains(found, real, rows, key, period, rate[rows])
    _add_short_series(found, real, may_recur)
    return found


def sorts_of_row(real: RealRows) -> Hashes:
    """(rows,): equal for rows of any entities that have the same values of the small categories, and the same nulls."""
    sort = np.zeros(len(real), np.uint64)
    for name, column in real.columns.items():
        is_small = real.kinds[name] == "category" and len(real.public[name]) <= _MOST_VALUES
        if not real.is_constant(name):
            sort = mix(sort ^ (column.hashes() if is_small else column.nulls().astype(np.uint64)))
    return sort


def _add_short_series(found: FoundSeries, real: RealRows, may_recur: Flags) -> None:
    """Note as series the remaining rows of a sort that nearly always recurs, such as a rent that was paid only twice.

    Left among the single rows, they would teach the model to pay rents on any day.
    """
    periods = np.setdiff1d(found.period, NONE).tolist()
    if not periods:
        return
    _, sort = np.unique(sorts_of_row(real), return_inverse=True)
    likeness = next(_likenesses(real))
    for period in periods:
        recurs = np.bincount(sort, found.period == period) >= _NEARLY_ALWAYS * np.bincount(sort)
        rows = np.flatnonzero(recurs[sort] & may_recur & (found.series == NONE))
        rows = rows[np.argsort(likeness[rows], kind="stable")]
        _add_chains(found, real, rows, likeness[rows], period, rate=None)


def _likenesses(real: RealRows) -> Iterator[Hashes]:
    """Hashes that are equal for like rows of one entity: in all their categories, with the amount, or in one thing."""
    varying = [name for name in real.columns if not real.is_constant(name)]
    categories = [name for name in varying if real.kinds[name] in ("category", "identifier")]
    amount = [name for name in varying if name == real.roles.get("amount")]
    payees = [name for name in categories if name in (real.roles.get("merchant"), real.roles.get("counterparty"))]
    for names in dict.fromkeys(map(tuple, [categories, categories + amount, payees or categories, amount])):
        likeness = mix(real.entity.astype(np.uint64))
        for name in names:
            likeness = mix(likeness ^ real.columns[name].hashes())
        yield likeness


def _add_chains(
    found: FoundSeries, real: RealRows, rows: Longs, key: np.ndarray, period: int, rate: Floats | None
) -> None:
    """Note as series those chains of these rows that are beyond chance.

    Args:
        rows: By `key`, and then by time. Only neighbours with one key are linked.
        rate: For each, how many like rows its entity has a day. None takes every chain, however short.
    """
    day, tests = real.time[rows] // DAY, len(rows)
    length = 29.5 if period == MONTHLY else period
    is_linked = ~value_changes(key) & (np.abs(np.diff(day, prepend=0) - length) <= 1.5 * _MOST_SLIP[period] + 1)
    chain = np.cumsum(~is_linked) - 1
    # Two rows make a series only where the table is known to have monthly ones.
    fewest = 2 if period == MONTHLY and np.mean(found.period == MONTHLY) > _COMMON else _FEWEST_TURNS
    is_long = np.bincount(chain)[chain] >= (1 if rate is None else fewest)
    if not is_long.any():
        return
    rows, day = rows[is_long], day[is_long]
    chain = np.cumsum(value_changes(chain[is_long])) - 1
    first, turns = np.flatnonzero(value_changes(chain)), np.bincount(chain)

    votes = np.zeros((len(first), MONTHLY + 1), np.int32)
    np.add.at(votes, (chain, phase_of(day, period)), 1)
    schedules = Schedules(real.entity[rows], np.full(len(rows), period), votes.argmax(axis=1)[chain])
    turn = schedules.turn_from(day - period // 2)
    slip = np.maximum.reduceat(np.abs(day - schedules.due_day(turn)), first)

    p_value = np.zeros(len(first))
    if rate is not None:
        p_value = np.minimum((2 * slip + 1) * _BUSY_DAYS * rate[is_long][first], 1) ** (turns - 1)
    p_value[slip > _MOST_SLIP[period]] = 1
    is_series = discoveries(p_value, tests - len(rows) + len(first), false_share=0.05)[chain]
    has_period = found.period == period
    has_period[rows[is_series]] = True
    people = holders(np.where(has_period, 0, NONE), real.person, 1)
    if real.noise.are_enough(people, "series", period)[0]:
        rows = rows[is_series]
        found.series[rows] = found.series.max() + 1 + chain[is_series]
        found.period[rows], found.phase[rows], found.turn[rows] = period, schedules.phase[is_series], turn[is_series]
