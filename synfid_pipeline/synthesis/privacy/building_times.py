"""Builds the model of when rows fall from the noisy answers."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...compiled import Floats, Longs
from ...tables.units import DAY, HOUR, MICROSECONDS, SECOND
from ..model import gaps, timeline
from ..model.clock import Clock, day_of_month, weekday_of
from ..model.outlines import TimesModel, outline_frame, stretched
from ..model.series import MONTHLY, Lifetimes, SeriesModel, schedule_frame
from . import grids
from .answers import Answer, Axis, PrivateFit
from .codings import number_codec
from .declared import Declared
from .estimates import SURE, chances, normalised, smoothed, surely_occurs
from .rare_rows import rare_share_table
from .starts import START_EDGES, start_table
from .tails import with_tail
from .trees import Column, Table, columns_model, exact_codec, whole_codec

Answers = Mapping[str, Answer]

_FEWEST_PEOPLE = 20
"""A table has at least so many, whatever the noise."""
_ON_A_TICK = 0.25
"""The resolution of times is the finest tick that this share of them needs."""
_SIZE_REACH = 3
"""By so many bins, a factor of 2.2, the first estimate of the sizes goes on beyond what was surely counted."""
_EXPECTED_GAPS, _ALWAYS_SHORT = 2.0 ** np.arange(-6, 4), 600 * SECOND / DAY
"""In days."""
_HALF_PACE = gaps.IN_PACE + 12
"""The code of an interval that is half as long as expected."""
_LEAST_RHYTHM = 1e-3
"""Keeps a little traffic everywhere, so that no real row falls where the clock stands still."""
_WINDOWS_PER_STRETCH, _NARROWEST_WINDOW = 4, 0.1
"""The trend's Gaussian window has a deviation of a stretch over the first, and of at least the second in days."""
_LEAST_DENSITY = 1e-5
"""It keeps the logarithm finite, for a group of intervals that nobody has."""


def _people_by_histories(answers: Answers) -> Floats:
    answer = answers["people"]
    counts = np.where(answer.counts > SURE * answer.deviation, answer.counts, 0)
    counts[0] += max(_FEWEST_PEOPLE - counts.sum(), 0)
    return counts


def people_of(answers: Answers) -> float:
    return float(_people_by_histories(answers).sum())


def histories_per_person(answers: Answers) -> dict[int, float]:
    """Each number of entities that a person may have, with its chance."""
    edges, shares = grids.HISTORIES_PER_PERSON, normalised(_people_by_histories(answers))
    return {int(edges[bin] + edges[bin + 1] - 1) // 2: float(shares[bin]) for bin in np.flatnonzero(shares)}


def entities_of(answers: Answers) -> int:
    return round(people_of(answers) * sum(count * share for count, share in histories_per_person(answers).items()))


def tick_of(answer: Answer, declared: Declared) -> int:
    """Where the noise hides it, it is a second, or the unit of times that are numbers."""
    needed = np.flatnonzero(answer.counts > max(_ON_A_TICK * answer.counts.sum(), SURE * answer.deviation))
    if len(needed):
        return grids.TICKS[needed[-1]]
    return SECOND if declared.dated else max(int(MICROSECONDS.get(declared.time_unit, SECOND)), 1)


def clock_of(answers: Answers, tick: int, declared: Declared) -> Clock:
    """A smooth trend, times the rhythms of the week, the month and the day."""
    days = np.array(declared.days)
    by_day = _weights_of_days(answers, days)
    if tick == DAY:  # A table of dates has one part a day.
        edges, by_part = np.array([0, DAY]), np.ones(1)
    else:
        edges, by_part = np.arange(0, DAY + 1, HOUR), _factors(answers["hours"], np.ones(DAY // HOUR))

    # These are (days, parts). The period may begin or end within a day.
    midnight = days[:, None] * DAY
    is_in_period = (midnight + edges[1:] > declared.opens) & (midnight + edges[:-1] < declared.closes)
    weights = np.outer(by_day, by_part) * is_in_period
    return Clock(first_day=days[0], tick=tick, phase=0, edges=edges, weights=weights / weights.sum(), peaks=np.zeros(0))


def _weights_of_days(answers: Answers, days: Longs) -> Floats:
    """(days,): how busy each is. Each factor explains what those before it have left over."""
    by_day = np.ones(len(days))
    for name, group in (("weekdays", weekday_of(days)), ("days of the month", day_of_month(days) - 1)):
        exposure = np.bincount(group, by_day, len(answers[name].counts))
        by_day *= _factors(answers[name], exposure)[group]

    # The trend was counted in a few equal stretches of the period, whose steps are smoothed out.
    stretch = np.arange(len(days)) * len(answers["trend"].counts) // len(days)
    trend = _factors(answers["trend"], np.bincount(stretch, by_day))[stretch]
    window = max(len(days) / grids.MOST_STRETCHES / _WINDOWS_PER_STRETCH, _NARROWEST_WINDOW)
    return np.asarray(by_day * gaussian_filter1d(trend, window))


def _factors(answer: Answer, exposure: np.ndarray) -> Floats:
    """(groups,): by how much each has more arrivals than its `exposure` explains, as far as noise does not."""
    expected = max(answer.counts.sum(), answer.deviation) * exposure / exposure.sum()
    variance = max(np.mean((answer.counts - expected) ** 2) - answer.deviation**2, 0)
    trust = variance / (variance + answer.deviation**2)  # The share of the counts' variance that is no noise.
    counts = expected + trust * (answer.counts - expected)
    # A group that would surely have shown, and has not, has no arrivals at all.
    is_closed = (answer.counts < 2 * answer.deviation) & (expected > SURE * answer.deviation)
    return np.where(is_closed, 0, counts / np.maximum(expected, 1e-12)).clip(min=_LEAST_RHYTHM)


def size_shares(answers: Answers, declared: Declared) -> Floats:
    """The share of the histories in each bin of `grids.SIZES`. A size is a number of rows outside series."""
    answer = answers["sizes"]
    # The first bin is the size 0, which only a history of nothing but series can have.
    of_zero, noisy = answer.counts[0], answer.counts[1:]
    only_series = of_zero if declared.series and of_zero > SURE * answer.deviation else 0

    log_edges = np.log(grids.SIZES[1:] - 0.5)  # Halfway between two whole sizes.
    counts = smoothed(noisy, answer.deviation, reach=_SIZE_REACH, widths=np.diff(log_edges))
    if counts.any():
        counts = with_tail(counts, noisy, answer.deviation, log_edges)
    if not only_series and not counts.any():
        counts[0] = 1  # The noise hides all, so each history gets one row.
    return normalised(np.append(only_series, counts))


def times_model(fit: PrivateFit, declared: Declared) -> TimesModel:
    """The model of each history's size, its outline, and its rows' intervals and classes."""
    answers, by_size = fit.answers, size_shares(fit.answers, declared)
    people_by_size = by_size * people_of(answers)

    def counted(name: str, answer: str, edges: np.ndarray) -> Column:
        if answer not in answers:
            return Column.fixed(name, 0)
        return Column.of_bins(name, whole_codec(edges), Table.of(answers[answer]))

    def share(name: str, table: Table, edges: np.ndarray) -> Column:
        return Column.of_bins(name, number_codec(edges[:-1], edges[1:], [0.0]), table)

    has_rare_shares = "rare shares" in answers
    if has_rare_shares:
        rare_shares = rare_share_table(answers["rare shares"], people_by_size)
        rare_rows = share("rare_rows", rare_shares, grids.RARE_SHARES)
    else:
        rare_rows = counted("rare_rows", "rare rows", grids.RARE_ROWS)
    outline = [
        counted("series", "series", grids.SERIES),
        counted("opens_with_series", "openings", np.arange(3)),
        rare_rows,
        share("quick_rows", Table.of(answers["quick rows"]), grids.QUICK_SHARES),
        share("start", start_table(answers["starts"], people_by_size), _stretched_edges(START_EDGES)),
        share("life", Table.of(answers["lives"]), _stretched_edges(grids.LIVES)),
    ]
    tables = {timeline.GAP_TREE: _within_room(_gaps(answers["gaps"], fit.tick)), timeline.CLASS_TREE: _classes(fit)}
    no_preference = Table([], np.zeros(1))
    clock = clock_of(answers, fit.tick, declared)
    return TimesModel(
        clock=clock,
        sizes=whole_codec(grids.SIZES, by_size),
        # The later columns of the outline may be split by these two earlier ones.
        outlines=columns_model(outline, _context_of_outlines(), {"start": "start", "rare_rows": "rare_rows"}),
        # What is drawn is multiplied by the size to this power: 1 for a share of the rows, and 0 for a count.
        exponents={"rare_rows": int(has_rare_shares), "quick_rows": 1},
        # The timeline has a constant of each feature's name, which is its position. No query is about a history's
        # own weekdays or hours, so those follow the clock.
        trees=[
            tables.get(tree, no_preference).tree(lambda name: getattr(timeline, name))
            for tree in range(timeline.CLASS_TREE + 1)
        ],
        fixed_gaps=np.zeros(0, np.int64),
        series=_series_model(answers, clock) if declared.series else None,
    )


def _stretched_edges(edges: Floats) -> Floats:
    """On the outlines' scale, where the first and the last bin would otherwise be drawn almost wholly at 0 and 1."""
    return stretched(edges.clip(edges[1] / 8, 1 - (1 - edges[-2]) / 8))


def _gaps(answer: Answer, tick: int) -> Table:
    """Each group's chance is divided among its codes as the groups on either side slope.

    An even division would make long intervals too long, and a long history would then run out of time.
    """
    table, edges, codes = Table.of(answer), grids.GAP_GROUPS, np.arange(gaps.CODES)
    first_codes, group = edges[:-1], grids.bin_of(codes, edges)
    of_groups = table.chances.reshape(-1, len(first_codes))  # (classes of all axes, groups)

    # (classes, codes): a pace's weight is interpolated between the groups' middles, as a logarithm. Others weigh 1.
    log_density = np.log(of_groups / np.diff(edges) + _LEAST_DENSITY)
    middles = (first_codes + edges[1:] - 1) / 2
    sloping = np.exp([np.interp(codes, middles, line) for line in log_density])
    first_possible = gaps.IN_SECONDS if tick < DAY else gaps.IN_TRAFFIC  # Dates have no intervals in seconds.
    is_possible = (codes == gaps.TIE) | (codes >= first_possible)
    weights = np.where(codes >= gaps.IN_PACE, sloping, 1) * is_possible

    weight_of_group = np.add.reduceat(weights, first_codes, axis=1)[:, group]
    of_codes = of_groups[:, group] * weights / np.maximum(weight_of_group, 1e-300)
    return Table(table.axes, of_codes.reshape(*table.chances.shape[:-1], len(codes)))


def _within_room(table: Table) -> Table:
    """With one more axis, on which no interval that is coded as short is long for the time that its history has left.

    No real one is. A drawn one would use up the history's time, and its last rows would then fall all at once.
    """
    days, lines = grids.days_of_short_gaps(), []
    for expected in _EXPECTED_GAPS:
        is_long = (days > expected / 2) & (days > _ALWAYS_SHORT)
        moved = table.chances * ~is_long
        moved[..., _HALF_PACE] += (table.chances * is_long).sum(axis=-1)
        lines.append(moved)
    edges = tuple(np.sqrt(_EXPECTED_GAPS[:-1] * _EXPECTED_GAPS[1:]))
    return Table([Axis("EXPECTED_GAP", edges), *table.axes], np.stack(lines))


def _classes(fit: PrivateFit) -> Table:
    """The chances of a row's class. They keep a history to the number of rare rows in its outline."""
    if "order of classes" not in fit.answers:
        return Table.certain(0, 1)
    table = Table.of(fit.answers["order of classes"])
    if len(fit.classes) > 1:
        table.chances[..., -1] *= surely_occurs(fit.answers["order of classes"], -1)  # A null.
    is_commonest = np.arange(len(fit.classes)) == 0
    table.chances[0] = is_commonest  # No rare row is needed.
    table.chances[-1] = normalised(table.chances[-1] * ~is_commonest)  # All that are left must be.
    return table


def _series_model(answers: Answers, clock: Clock) -> SeriesModel:
    """Each series' period, due day, delay and persistence. Its rows never slip, and follow the clock's hours."""
    by_period = _due_days(answers["due days"])
    periods = exact_codec(np.array([grids.DAYS_OF_WEEK, MONTHLY]))
    phases = exact_codec(np.arange(grids.DAYS_OF_MONTH + 1))
    is_monthly = Axis("of period", (0.5,))  # The period's feature is its position among those two.
    # The last bin of the persistences stands for exactly 1: a series that never ends.
    persistences = number_codec(np.append(grids.PERSISTENCES[:-2], 1), grids.PERSISTENCES[1:], [0.0])
    column = partial(Column.of_bins, is_constant=False)
    schedules = [
        column("period", periods, Table([], by_period.sum(axis=1))),
        column("phase", phases, Table([is_monthly], by_period)),
        column("delay", whole_codec(grids.DELAYS), Table.of(answers["delays"])),
        column("persistence", persistences, Table.of(answers["persistences"])),
    ]

    edges = clock.edges / SECOND
    seconds = number_codec(edges[:-1], edges[1:] - 1, steps=[1.0])  # A bin for each part of the day.
    dues = [
        Column.fixed("slip", 0, is_constant=False),
        Column.of_bins("second", seconds, Table([], clock.weights.sum(axis=0))),
    ]
    return SeriesModel(
        schedules=columns_model(schedules, _context_of_schedules(), aliases={"of period": "period"}),
        dues=columns_model(dues, context=[], aliases={}),
    )


def _due_days(answer: Answer) -> np.ndarray:
    """(2, phases): the chance that a series is weekly, or monthly, and falls due on each day of its period."""
    due = chances(answer)  # The days of a month, and then those of a week.
    by_period = np.zeros((2, grids.DAYS_OF_MONTH + 1))
    weekly, monthly = by_period
    weekly[: grids.DAYS_OF_WEEK] = due[grids.DAYS_OF_MONTH :]
    monthly[1:] = due[: grids.DAYS_OF_MONTH]  # A weekly phase counts from 0, and a monthly one from 1.
    return by_period


def _context_of_outlines() -> list[str]:
    """The size comes first. No tree asks for the others, but their number sets where the columns' own begin."""
    return ["size"] + [""] * (outline_frame(np.ones(1, np.int64)).context.shape[1] - 1)


def _context_of_schedules() -> list[str]:
    """No tree asks for these features, but their number sets where the columns' own begin."""
    frame, _ = schedule_frame(Lifetimes(*np.ones((5, 1), np.int64)))
    return [""] * frame.context.shape[1]
