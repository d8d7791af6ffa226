"""Fits the clock: a smooth trend times the daily, weekly and monthly rhythms, and only such peaks as crowds make."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.special import ndtr

from ...compiled import Flags, Floats, Ints, Longs, mix
from ...schema.holders import FEWEST_PEOPLE, Noise, bounded_counts, holders
from ...tables.units import DAY, HOUR, SECOND
from ..model.clock import Clock, day_of_month, weekday_of
from ..rows import Rows
from .discoveries import discoveries

_MINUTE = 60 * SECOND
_TICKS = (DAY, HOUR, 30 * _MINUTE, 15 * _MINUTE, 10 * _MINUTE, 5 * _MINUTE, _MINUTE, SECOND, SECOND // 1000, 1)
_PART = 30 * _MINUTE
"""The usual length of a part of the day. A row so soon after its entity's last one is no arrival."""
_FEWEST_PARTS = 200
_MOST_CELLS = 2_000_000
_TREND_ARRIVALS = 50
"""The deviation of the trend's narrowest window spans so many arrivals, so that no one person bends it."""
_FALSE_PEAKS = 0.25
_RUSH_OVER_USUAL = 20
_RHYTHM, _EXCEPTION = 2.0, 3.3
"""In standard deviations: how far a count must lie from what is expected, to be followed."""


def fit_clock(rows: Rows, person: Ints, is_counted: Flags, noise: Noise, payee: Ints | None = None) -> Clock:
    """The clock of the rows that are `is_counted`, within bounds that hold for all rows. Arrays are (rows,)."""
    random = noise.stream("clock")
    tick, phase = _resolution(rows.time, person)
    time = rows.time - phase
    opens, closes = _period(time, person)
    days = np.arange(opens // DAY, closes // DAY + 1)
    edges = _parts_of_the_day(time, person, tick, closes - opens, noise)
    cell_opens, cell_closes = days[:, None] * DAY + edges[:-1], days[:, None] * DAY + edges[1:]
    weights = np.diff(edges) * ((cell_closes > opens) & (cell_opens <= closes)).astype(float)

    is_arrival = rows.is_first | (np.diff(time, prepend=0) >= min(_PART, (closes - opens) / _FEWEST_PARTS))
    is_counted = is_counted & is_arrival & (time // DAY >= days[0]) & (time // DAY <= days[-1])
    part = np.searchsorted(edges, time[is_counted] % DAY, side="right") - 1
    fit = _Fit(weights, (time[is_counted] // DAY - days[0]) * (len(edges) - 1) + part, person[is_counted], random)

    day, weekday, hour = np.arange(len(days))[:, None], weekday_of(days)[:, None], edges[:-1] // HOUR
    fit.follow(np.arange(len(edges) - 1), _RHYTHM)
    fit.follow_trend()
    fit.follow(weekday, _RHYTHM)
    fit.follow(day_of_month(days)[:, None], _EXCEPTION)
    fit.follow(weekday * 24 + hour, _EXCEPTION)
    fit.follow(day, _EXCEPTION)
    before = fit.weights
    if payee is not None and tick < DAY:
        rush = _rushes_at_payees(time, person, payee, cell_opens.ravel(), noise).reshape(before.shape)
        fit.follow(rush, deviations=1, only=rush > 0)
    # A rush need not start on the hour, so hours are tried from the half hour too.
    for shift in (0, _PART):
        fit.follow(day * 25 + (edges[:-1] + shift) // HOUR, _EXCEPTION, false_peaks=_FALSE_PEAKS)
    is_rush = (fit.weights > before).ravel()

    weights = fit.weights / fit.weights.sum()
    passed = np.append(0, np.cumsum(weights))
    changes = np.flatnonzero(np.diff(is_rush, prepend=False, append=False))
    peaks = passed[changes].reshape(-1, 2)
    return Clock(first_day=days[0], tick=tick, phase=phase, edges=edges, weights=weights.astype("f4"), peaks=peaks)


class _Fit:
    """The cells' weights as (days, parts), fitted to the arrivals one factor at a time."""

    def __init__(self, weights: np.ndarray, cell: Longs, person: Ints, random: np.random.Generator) -> None:
        self.weights, self._cell, self._person, self._random = weights, cell, person, random

    def follow(self, group: np.ndarray, deviations: float, false_peaks: float = 0, only: Flags | bool = True) -> None:
        """Scale each group of cells to its noisy count, where that is so far off.

        Where many groups stand out upwards, more are followed, as long as only the share `false_peaks` are chance.
        `only` limits the cells that may change.
        """
        group = np.broadcast_to(group, self.weights.shape)
        observed, people = self._counts(group)
        expected = np.bincount(group.ravel(), self.weights.ravel()) * observed.sum() / self.weights.sum()
        # Anscombe's transform gives a Poisson count a standard deviation of one.
        excess = 2 * (np.sqrt(observed + 3 / 8) - np.sqrt(expected + 3 / 8)) + self._random.normal(0, 0.3, len(people))
        # A group without cells, such as an hour in a table of dates, is no test and no discovery.
        p_values = np.where(expected > 0, ndtr(-excess), np.inf)
        tests = int(np.count_nonzero(expected))
        is_high = (excess > deviations) | discoveries(p_values, tests, false_share=false_peaks)
        is_followed = (excess < -deviations) | (is_high & (people >= FEWEST_PEOPLE))
        noisy = (observed + self._random.laplace(0, 1.5, len(people))).clip(min=1) * (people > 2)
        factor = np.divide(noisy, expected, out=np.ones(len(people)), where=is_followed & (expected > 0))[group]
        factor = np.where(only, factor, 1)
        if np.any(self.weights * factor):
            self.weights = self.weights * factor

    def follow_trend(self) -> None:
        """Follow the days' counts through ever narrower Gaussian windows, each only where it is beyond chance."""
        days = len(self.weights)
        observed, _ = self._counts(np.broadcast_to(np.arange(days)[:, None], self.weights.shape))
        deviation = days / 4
        while deviation >= max(_TREND_ARRIVALS * days / max(observed.sum(), 1), 1):
            by_day = self.weights.sum(axis=1) * observed.sum() / self.weights.sum()
            smooth, expected = (gaussian_filter1d(each, deviation).clip(min=1e-9) for each in (observed, by_day))
            excess = 2 * (np.sqrt(smooth) - np.sqrt(expected)) * np.sqrt(2 * np.sqrt(np.pi) * deviation)
            # The stretch around a telling day is followed with it.
            is_off = maximum_filter1d(np.abs(excess) > _EXCEPTION, 2 * int(deviation) + 1).astype(float)
            self.weights = self.weights * ((smooth / expected) ** gaussian_filter1d(is_off, deviation / 2))[:, None]
            deviation /= 2

    def _counts(self, group: np.ndarray) -> tuple[Floats, Longs]:
        """Each group's arrivals, with each person's weight bounded, and its people."""
        of_arrival, groups = group.ravel()[self._cell], int(group.max()) + 1
        return bounded_counts(of_arrival, self._person, groups), holders(of_arrival, self._person, groups)


def _period(time: Longs, person: Ints) -> tuple[int, int]:
    """The first and the last time, but for those of a few people who lie far beyond all others."""

    def end(time: Longs) -> int:
        latest = np.full(person.max() + 1, time.min())
        np.maximum.at(latest, person, time)
        latest = np.sort(latest)[::-1]
        tenth, further_in = latest[[min(rank, len(latest)) - 1 for rank in (FEWEST_PEOPLE, 4 * FEWEST_PEOPLE)]]
        # The last time is about a third as far from the tenth person's as that is from the fortieth's.
        return int(min(latest[0], 2 * tenth - further_in))

    return -end(-time), end(time)


def _rushes_at_payees(time: Longs, person: Ints, payee: Ints, cell_opens: Longs, noise: Noise) -> Longs:
    """(cells,): a number from 1 for each stretch in which a crowd comes to one payee within an hour, and otherwise 0.

    Among all rows such a crowd may be lost in chance.
    """
    visit = mix(mix(mix(payee.astype(np.uint64)) ^ person.astype(np.uint64)) ^ (time // DAY).astype(np.uint64))
    rows = np.unique(visit, return_index=True)[1]
    rows = rows[payee[rows] >= 0]
    minutes = np.ptp(time) // _MINUTE + 62  # With room for an hour between two payees' keys.
    keys = np.sort(payee[rows] * minutes + (time[rows] - time.min()) // _MINUTE)
    last = np.searchsorted(keys, keys + 60, side="right") - 1
    people, usual = last - np.arange(len(keys)) + 1, np.bincount(keys // minutes)[keys // minutes] * 60 / minutes
    is_rush = noise.are_enough(people, "rushes") & (people > _RUSH_OVER_USUAL * usual)

    opens, closes = (time.min() + keys[ends] % minutes * _MINUTE for ends in (is_rush, last[is_rush]))
    change = np.zeros(len(cell_opens) + 1, int)
    np.add.at(change, (np.searchsorted(cell_opens, opens, side="right") - 1).clip(min=0), 1)
    np.add.at(change, np.searchsorted(cell_opens, closes, side="right"), -1)
    in_rush = np.cumsum(change)[:-1] > 0
    return np.asarray(np.cumsum(np.diff(in_rush, prepend=False) & in_rush) * in_rush)


def _resolution(time: Longs, person: Ints) -> tuple[int, int]:
    """The longest tick, and its phase, that all times lie on but for those of a few people."""
    for tick in _TICKS:
        phase = int(np.median(time[:: 1 + len(time) // 1001] % tick))
        is_off = time % tick != phase
        if is_off.mean() < 0.5 and np.count_nonzero(np.bincount(person[is_off])) < FEWEST_PEOPLE:
            return tick, phase
    return 1, 0


def _parts_of_the_day(time: Longs, person: Ints, tick: int, span: int, noise: Noise) -> Longs:
    """Their edges. A moment that many rows share every day, such as midnight, is a part of its own."""
    length = _MINUTE if span < 6 * HOUR else _PART if span // _PART < _MOST_CELLS else DAY // 4
    length = max(length, tick)
    edges = np.arange(0, DAY + 1, length)
    moments, moment, rows = np.unique(time % DAY // tick * tick, return_inverse=True, return_counts=True)
    usual_rows = np.bincount(moments // length, rows)[moments // length] * tick / length
    is_spike = (rows > 0.005 * len(time)) & (rows > 5 * usual_rows)
    is_spike &= noise.are_enough(holders(moment, person, len(moments)), "moments")
    if span < 3 * DAY:  # Too few days to tell a daily moment from one crowd.
        return edges
    return np.unique(np.concatenate([edges, moments[is_spike], moments[is_spike] + tick]))
