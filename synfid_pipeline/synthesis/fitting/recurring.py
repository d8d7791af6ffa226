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
"""Monthly series are common once they have this share of the rows."""
_FALSE_SERIES = 0.05
"""The share of the found series that may be chance."""
_SHORTFALL = 3
"""In days. A table may be so much shorter than the fewest turns of a period, as February is short."""
_DAYS_A_MONTH = 29.5
"""Halfway between the shortest month and the longest."""
_WEEKLY = 7
_NEARLY_ALWAYS = 0.9
_MOST_VALUES = 10
"""Of a category that tells sorts of row apart. One with more, such as the payee's bank, would split them too finely."""
_MOST_A_DAY = 3
_MOST_SLIP = {MONTHLY: 3, 30: 2, 14: 2, _WEEKLY: 1}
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
    found = FoundSeries(*np.full((len(FoundSeries._fields), len(real)), NONE))
    day = real.time // DAY
    lifetime = day[real.starts[1:] - 1] - day[real.starts[:-1]] + 1  # (entities,), in days.
    periods = [period for period in PERIODS if np.ptp(day) >= (_FEWEST_TURNS - 1) * period - _SHORTFALL]
    for likeness in _likenesses(real) if periods else []:
        # A group is the rows of one entity that are alike in this way.
        _, group, rows_in_group = np.unique(likeness, return_inverse=True, return_counts=True)
        candidates = np.flatnonzero(may_recur & (rows_in_group[group] > 1))
        candidates = candidates[np.argsort(group[candidates], kind="stable")]
        rate = rows_in_group[group] / (lifetime[real.entity] + MONTHLY)

        # First among all like rows, which allows slips. Then among those of each phase, which allows others between.
        for period in periods:
            rows = candidates[found.series[candidates] == NONE]
            _add_chains(found, real, rows, group[rows], period, rate[rows])
        for period in (MONTHLY, _WEEKLY):
            rows = candidates[found.series[candidates] == NONE]
            key = _keys_by_phase(group[rows], day[rows], period)
            order = np.argsort(key, kind="stable")
            _add_chains(found, real, rows[order], key[order], period, rate[rows[order]])
    _add_short_series(found, real, may_recur)
    return found


def _keys_by_phase(group: Longs, day: Longs, period: int) -> Longs:
    """For rows by group and day: a key that is equal for those of one group on the same day of the period.

    Like rows of one day belong to different series, so the first of its day has another key than the second.
    """
    is_new_day = value_changes(group) | value_changes(day)
    place = np.arange(len(group))
    first_of_day = np.maximum.accumulate(place * is_new_day)
    place_in_day = np.minimum(place - first_of_day, _MOST_A_DAY)
    phases, places = MONTHLY + 1, _MOST_A_DAY + 1
    return np.asarray((group * phases + phase_of(day, period)) * places + place_in_day)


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
    day = real.time[rows] // DAY
    chain = _chains(day, key, period)
    is_long = np.bincount(chain)[chain] >= (1 if rate is None else _fewest_turns(found, period))
    if not is_long.any():
        return

    # Only the long chains go on, numbered anew. The other rows count as tests that failed.
    rows, day, failed_tests = rows[is_long], day[is_long], int(np.count_nonzero(~is_long))
    opens_chain = value_changes(chain[is_long])
    chain, first = np.cumsum(opens_chain) - 1, np.flatnonzero(opens_chain)

    phase = _commonest_phases(chain, day, period)[chain]
    schedules = Schedules(real.entity[rows].astype(np.int64), np.full(len(rows), period), phase)
    turn = schedules.turn_from(day - period // 2)  # The nearest one.
    slip = np.maximum.reduceat(np.abs(day - schedules.due_day(turn)), first)  # (chains,): each one's largest, in days.

    p_value = np.zeros(len(first)) if rate is None else _by_chance(slip, np.bincount(chain), rate[is_long][first])
    p_value[slip > _MOST_SLIP[period]] = 1
    is_series = discoveries(p_value, failed_tests + len(first), false_share=_FALSE_SERIES)[chain]
    rows = rows[is_series]
    if _have_enough_people(found, real, rows, period):
        found.series[rows] = found.series.max() + 1 + chain[is_series]
        found.period[rows], found.phase[rows], found.turn[rows] = period, phase[is_series], turn[is_series]


def _chains(day: Longs, key: np.ndarray, period: int) -> Longs:
    """(rows,): a number for each run of rows that have one key, and follow each other by about the period."""
    length = _DAYS_A_MONTH if period == MONTHLY else period
    tolerance = 1.5 * _MOST_SLIP[period] + 1  # Both rows may slip.
    is_linked = ~value_changes(key) & (np.abs(np.diff(day, prepend=0) - length) <= tolerance)
    return np.cumsum(~is_linked) - 1


def _fewest_turns(found: FoundSeries, period: int) -> int:
    """Two rows make a series only where the table is known to have monthly ones."""
    return 2 if period == MONTHLY and np.mean(found.period == MONTHLY) > _COMMON else _FEWEST_TURNS


def _commonest_phases(chain: Longs, day: Longs, period: int) -> Longs:
    """(chains,): the day of the period on which most of each one's rows fall. `chain` and `day` are (rows,)."""
    votes = np.zeros((chain.max() + 1, MONTHLY + 1), np.int32)
    np.add.at(votes, (chain, phase_of(day, period)), 1)
    return np.asarray(votes.argmax(axis=1))


def _by_chance(slip: Longs, turns: Longs, rate: Floats) -> Floats:
    """(chains,): the chance that so many rows, which come at this daily rate, keep within `slip` days of a schedule."""
    days_around_due_day = 2 * slip + 1
    chance_of_one = np.minimum(days_around_due_day * _BUSY_DAYS * rate, 1)
    return np.asarray(chance_of_one ** (turns - 1))  # The first row sets the schedule.


def _have_enough_people(found: FoundSeries, real: RealRows, new_rows: Longs, period: int) -> bool:
    """Whether enough people have series of this period, with those found before and these rows."""
    has_period = found.period == period
    has_period[new_rows] = True
    people = holders(np.where(has_period, 0, NONE), real.person, 1)
    return bool(real.noise.are_enough(people, "series", period)[0])
