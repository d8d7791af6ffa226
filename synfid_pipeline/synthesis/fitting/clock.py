"""Fits the clock: a smooth trend times the daily, weekly and monthly rhythms, and only such peaks as crowds make."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.special import ndtr

from ...compiled import Flags, Floats, Ints, Longs, mix
from ...schema.holders import FEWEST_PEOPLE, Noise, bounded_counts, holders
from ...tables.units import DAY, HOUR, MINUTE, SECOND
from ..model.clock import Clock, day_of_month, weekday_of
from ..rows import Rows
from .discoveries import discoveries

_TICKS = (DAY, HOUR, 30 * MINUTE, 15 * MINUTE, 10 * MINUTE, 5 * MINUTE, MINUTE, SECOND, SECOND // 1000, 1)
_PART = 30 * MINUTE
"""The usual length of a part of the day. A row so soon after its entity's last one is no arrival."""
_FEWEST_PARTS = 200
"""In a table that spans fewer parts, a row is an arrival sooner."""
_MOST_CELLS = 2_000_000
_SHORT_TABLE = 6 * HOUR
"""A table that spans less has a part for each minute."""
_FEWEST_DAYS_FOR_MOMENTS = 3
_MOMENT_SHARE, _MOMENT_OVER_USUAL = 0.005, 5
"""A moment of the day is a part of its own with this share of the rows, and so many times those of the ticks around."""
_TIMES_FOR_A_PHASE = 1001
_TREND_ARRIVALS = 50
"""The deviation of the trend's narrowest window spans so many arrivals, so that no one person bends it."""
_FALSE_PEAKS = 0.25
_RUSH_MINUTES, _RUSH_OVER_USUAL = 60, 20
"""In a rush, a payee has within so many minutes so many times its usual number of people."""
_RHYTHM, _EXCEPTION = 2.0, 3.3
"""In standard deviations: how far a count must lie from what is expected, to be followed."""
_TEST_NOISE, _COUNT_NOISE = 0.3, 1.5
"""So that no one person decides: the normal noise on a test, in its standard deviations, and Laplace's on a count."""
_FEWEST_FOR_TRAFFIC = 3
"""Where the counts are followed, cells in which fewer people arrive get no traffic."""
_HOURS_A_DAY = 24


def fit_clock(rows: Rows, person: Ints, is_counted: Flags, noise: Noise, payee: Ints | None = None) -> Clock:
    """The clock of the rows that are `is_counted`, within bounds that hold for all rows. Arrays are (rows,).

    Each day is cut into parts. A *cell* is one part of one day, and its weight is its share of the arrivals.
    """
    tick, phase = _resolution(rows.time, person)
    time = rows.time - phase
    opens, closes = _period(time, person)
    days = np.arange(opens // DAY, closes // DAY + 1)
    edges = _parts_of_the_day(time, person, tick, closes - opens, noise)

    # At first, arrivals are even over the period. These arrays are (days, parts).
    midnight = days[:, None] * DAY
    cell_opens, cell_closes = midnight + edges[:-1], midnight + edges[1:]
    is_open = (cell_closes > opens) & (cell_opens <= closes)
    weights = np.diff(edges) * is_open.astype(float)

    least_pause = min(_PART, (closes - opens) / _FEWEST_PARTS)
    is_arrival = is_counted & (rows.is_first | (np.diff(time, prepend=0) >= least_pause))
    is_arrival &= (time // DAY >= days[0]) & (time // DAY <= days[-1])
    cell = np.searchsorted(cell_opens.ravel(), time[is_arrival], side="right") - 1
    fit = _Fit(weights, cell, person[is_arrival], noise.stream("clock"))

    _follow_rhythms(fit, days, edges)
    without_rushes = fit.weights
    if payee is not None and tick < DAY:
        rush = _rushes_at_payees(time, person, payee, cell_opens.ravel(), noise).reshape(weights.shape)
        fit.follow(rush, deviations=1, only=rush > 0)
    _follow_single_hours(fit, edges)

    weights = fit.weights / fit.weights.sum()
    peaks = _peaks(weights.ravel(), is_rush=(fit.weights > without_rushes).ravel())
    return Clock(first_day=days[0], tick=tick, phase=phase, edges=edges, weights=weights.astype("f4"), peaks=peaks)


def _follow_rhythms(fit: "_Fit", days: Longs, edges: Longs) -> None:
    """Fit the daily rhythm, the trend and the weekly rhythm, and then what stands out from those.

    Each step groups the cells, which are (days, parts), by an array that is broadcast to that shape.
    """
    day, weekday = np.arange(len(days))[:, None], weekday_of(days)[:, None]
    part, hour = np.arange(len(edges) - 1), edges[:-1] // HOUR
    fit.follow(part, _RHYTHM)
    fit.follow_trend()
    fit.follow(weekday, _RHYTHM)
    fit.follow(day_of_month(days)[:, None], _EXCEPTION)
    fit.follow(weekday * _HOURS_A_DAY + hour, _EXCEPTION)
    fit.follow(day, _EXCEPTION)


def _follow_single_hours(fit: "_Fit", edges: Longs) -> None:
    """Fit the hours of single days that stand out. A rush need not start on the hour, so the half hour is tried too."""
    day = np.arange(len(fit.weights))[:, None]
    for shift in (0, _PART):
        hour = (edges[:-1] + shift) // HOUR  # With the shift, a day reaches into one more.
        fit.follow(day * (_HOURS_A_DAY + 1) + hour, _EXCEPTION, false_peaks=_FALSE_PEAKS)


def _peaks(weights: Floats, is_rush: Flags) -> np.ndarray:
    """(peaks, 2): the share of the weight that has passed where each run of rush cells starts, and where it ends."""
    passed = np.append(0, np.cumsum(weights))
    starts_and_ends = np.flatnonzero(np.diff(is_rush, prepend=False, append=False))
    return passed[starts_and_ends].reshape(-1, 2)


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
        # From here on, arrays are (groups,). Anscombe's transform gives a Poisson count a standard deviation of one.
        excess = 2 * (np.sqrt(observed + 3 / 8) - np.sqrt(expected + 3 / 8))
        excess += self._random.normal(0, _TEST_NOISE, len(people))

        # A group without cells, such as an hour in a table of dates, is no test and no discovery.
        p_values = np.where(expected > 0, ndtr(-excess), np.inf)
        tests = int(np.count_nonzero(expected))
        is_high = (excess > deviations) | discoveries(p_values, tests, false_share=false_peaks)
        is_followed = (excess < -deviations) | (is_high & (people >= FEWEST_PEOPLE))

        noisy = (observed + self._random.laplace(0, _COUNT_NOISE, len(people))).clip(min=1)
        noisy[people < _FEWEST_FOR_TRAFFIC] = 0
        of_group = np.divide(noisy, expected, out=np.ones(len(people)), where=is_followed & (expected > 0))
        factor = np.where(only, of_group[group], 1)
        if np.any(self.weights * factor):
            self.weights = self.weights * factor

    def follow_trend(self) -> None:
        """Follow the days' counts through ever narrower Gaussian windows, each only where it is beyond chance."""
        days = len(self.weights)
        observed, _ = self._counts(np.broadcast_to(np.arange(days)[:, None], self.weights.shape))
        narrowest = max(_TREND_ARRIVALS * days / max(observed.sum(), 1), 1)
        window = days / 4  # Its standard deviation, in days.
        while window >= narrowest:
            expected = self.weights.sum(axis=1) * observed.sum() / self.weights.sum()
            factor = _trend_factors(observed, expected, window)
            self.weights = self.weights * factor[:, None]
            window /= 2

    def _counts(self, group: np.ndarray) -> tuple[Floats, Longs]:
        """Each group's arrivals, with each person's weight bounded, and its people."""
        of_arrival, groups = group.ravel()[self._cell], int(group.max()) + 1
        return bounded_counts(of_arrival, self._person, groups), holders(of_arrival, self._person, groups)


def _trend_factors(observed: Floats, expected: Floats, window: float) -> Floats:
    """(days,): the smoothed observed counts over the expected ones, which fades to 1 where chance explains the gap."""
    observed, expected = (gaussian_filter1d(counts, window).clip(min=1e-9) for counts in (observed, expected))
    days_averaged = 2 * np.sqrt(np.pi) * window  # A plain mean of so many is as steady as the Gaussian one.
    # In standard deviations, as twice the root of a Poisson count has one of 1.
    excess = 2 * (np.sqrt(observed) - np.sqrt(expected)) * np.sqrt(days_averaged)
    # The stretch around a telling day is followed with it.
    is_off = maximum_filter1d(np.abs(excess) > _EXCEPTION, 2 * int(window) + 1).astype(float)
    return np.asarray((observed / expected) ** gaussian_filter1d(is_off, window / 2))


def _period(time: Longs, person: Ints) -> tuple[int, int]:
    """The first and the last time, but for those of a few people who lie far beyond all others."""

    def end(time: Longs) -> int:
        latest = np.full(person.max() + 1, time.min())
        np.maximum.at(latest, person, time)  # Each person's last time.
        latest = np.sort(latest)[::-1]
        tenth, further_in = latest[[min(rank, len(latest)) - 1 for rank in (FEWEST_PEOPLE, 4 * FEWEST_PEOPLE)]]
        # The last time is about a third as far from the tenth person's as that is from the fortieth's.
        return int(min(latest[0], 2 * tenth - further_in))

    return -end(-time), end(time)  # The start is the end with time running backwards.


def _rushes_at_payees(time: Longs, person: Ints, payee: Ints, cell_opens: Longs, noise: Noise) -> Longs:
    """(cells,): a number from 1 for each stretch in which a crowd comes to one payee within an hour, and otherwise 0.

    Among all rows such a crowd may be lost in chance.
    """
    # A person's rows with one payee on one day are one visit.
    visit = mix(mix(mix(payee.astype(np.uint64)) ^ person.astype(np.uint64)) ^ (time // DAY).astype(np.uint64))
    _, rows = np.unique(visit, return_index=True)
    rows = rows[payee[rows] >= 0]

    # One key sorts the visits by payee and minute. Two payees' keys lie further apart than a rush is long.
    minutes = np.ptp(time) // MINUTE + _RUSH_MINUTES + 2
    keys = np.sort(payee[rows] * minutes + (time[rows] - time.min()) // MINUTE)
    its_payee, its_time = keys // minutes, time.min() + keys % minutes * MINUTE

    # Each visit opens a stretch, in which the payee's visits are counted.
    last = np.searchsorted(keys, keys + _RUSH_MINUTES, side="right") - 1
    people = last - np.arange(len(keys)) + 1
    usual = np.bincount(its_payee)[its_payee] * _RUSH_MINUTES / minutes
    is_rush = noise.are_enough(people, "rushes") & (people > _RUSH_OVER_USUAL * usual)
    return _numbered_stretches(cell_opens, opens=its_time[is_rush], closes=its_time[last[is_rush]])


def _numbered_stretches(cell_opens: Longs, opens: Longs, closes: Longs) -> Longs:
    """(cells,): a number from 1 for each run of cells that these stretches of time touch, and otherwise 0."""
    first_cell = (np.searchsorted(cell_opens, opens, side="right") - 1).clip(min=0)
    end_cell = np.searchsorted(cell_opens, closes, side="right")
    change = np.zeros(len(cell_opens) + 1, int)  # In the number of stretches that are open.
    np.add.at(change, first_cell, 1)
    np.add.at(change, end_cell, -1)
    is_touched = np.cumsum(change)[:-1] > 0
    opens_run = is_touched & np.diff(is_touched, prepend=False)
    return np.asarray(np.cumsum(opens_run) * is_touched)


def _resolution(time: Longs, person: Ints) -> tuple[int, int]:
    """The longest tick, and its phase, that all times lie on but for those of a few people."""
    sample = time[:: 1 + len(time) // _TIMES_FOR_A_PHASE]
    for tick in _TICKS:
        phase = int(np.median(sample % tick))
        is_off = time % tick != phase
        if is_off.mean() < 0.5 and np.count_nonzero(np.bincount(person[is_off])) < FEWEST_PEOPLE:
            return tick, phase
    return 1, 0


def _parts_of_the_day(time: Longs, person: Ints, tick: int, span: int, noise: Noise) -> Longs:
    """Their edges, for a table that covers `span`. A moment that many rows share, such as midnight, is a part too."""
    usual_length = _PART if span // _PART < _MOST_CELLS else DAY // 4
    length = max(MINUTE if span < _SHORT_TABLE else usual_length, tick)
    edges = np.arange(0, DAY + 1, length)
    if span < _FEWEST_DAYS_FOR_MOMENTS * DAY:  # Too few days to tell a daily moment from one crowd.
        return edges

    moments, moment_of_row, rows = np.unique(time % DAY // tick * tick, return_inverse=True, return_counts=True)
    part = moments // length
    usual_rows = np.bincount(part, rows)[part] * tick / length  # Of each tick in the moment's part.
    is_spike = (rows > _MOMENT_SHARE * len(time)) & (rows > _MOMENT_OVER_USUAL * usual_rows)
    is_spike &= noise.are_enough(holders(moment_of_row, person, len(moments)), "moments")
    return np.unique(np.concatenate([edges, moments[is_spike], moments[is_spike] + tick]))
