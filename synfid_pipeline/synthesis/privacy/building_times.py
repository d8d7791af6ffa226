"""Builds the model of when rows fall from the noisy answers."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...compiled import Floats, Longs
from ...tables.units import DAY, HOUR, MICROSECONDS, SECOND
from ..model import timeline
from ..model.clock import Clock, day_of_month, weekday_of
from ..model.outlines import TimesModel, outline_frame, stretched
from ..model.series import MONTHLY, Lifetimes, SeriesModel, schedule_frame
from . import grids, sessions
from .answers import Answer, Axis, PrivateFit
from .codings import number_codec
from .declared import Declared
from .estimates import SURE, chances, classes_of_sizes, normalised, smoothed, surely_occurs
from .intervals import interval_table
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
_MOST_DOUBTFUL_LIVES = 0.03
"""As a share of a class of sizes."""
_LOWER_NEEDS = (0.003, 0.008, 0.02, 0.05)
"""Rare rows that a history still needs, for each row that it has left."""
_LEAST_RHYTHM = 1e-3
"""Keeps a little traffic everywhere, so that no real row falls where the clock stands still."""
_WINDOWS_PER_STRETCH, _NARROWEST_WINDOW = 4, 0.1
"""The trend's Gaussian window has a deviation of a stretch over the first, and of at least the second in days."""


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
        sessions.RANK_COLUMN,
        share("start", start_table(answers["starts"], people_by_size), _stretched_edges(START_EDGES)),
        share("life", _lives(answers["lives"], people_by_size), _stretched_edges(grids.LIVES)),
    ]
    tables = {timeline.GAP_TREE: interval_table(answers, fit.tick), timeline.CLASS_TREE: _classes(fit)}
    no_preference = Table([], np.zeros(1))
    clock = clock_of(answers, fit.tick, declared)
    return TimesModel(
        clock=clock,
        sizes=whole_codec(grids.SIZES, by_size),
        # A life's chances may be split by the start.
        outlines=columns_model(outline, _context_of_outlines(), {"start": "start"}),
        # What is drawn is multiplied by the size to this power: 1 for a share of the rows, and 0 for a count.
        exponents={"rare_rows": int(has_rare_shares)},
        # The timeline has a constant of each feature's name, which is its position. No query is about a history's
        # own weekdays or hours, so those follow the clock.
        trees=[
            tables.get(tree, no_preference).tree(lambda name: getattr(timeline, name))
            for tree in range(timeline.CLASS_TREE + 1)
        ],
        fixed_gaps=np.zeros(0, np.int64),
        series=_series_model(answers, clock) if declared.series else None,
    )


def _lives(answer: Answer, people_by_size: Floats) -> Table:
    """The chances of `grids.LIVES`, without each size's shortest lives, as far as noise may have made those up.

    One long history in a few hours would alert on every row, and outweigh all others under a rule that is seldom met.
    """
    axes, counted = Table.of(answer)
    people, _ = classes_of_sizes(axes[0], people_by_size)
    doubtful = np.minimum(answer.deviation / np.maximum(people, 1), _MOST_DOUBTFUL_LIVES)
    at_most = np.cumsum(counted, axis=-1) - doubtful.reshape(-1, *[1] * len(axes))
    return Table(axes, normalised(np.diff(at_most.clip(min=0), prepend=0)))


def _stretched_edges(edges: Floats) -> Floats:
    """On the outlines' scale, where the first and the last bin would otherwise be drawn almost wholly at 0 and 1."""
    return stretched(edges.clip(edges[1] / 8, 1 - (1 - edges[-2]) / 8))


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
    return _with_lower_needs(table)


def _with_lower_needs(table: Table) -> Table:
    """The classes' table, in which a run of rare rows is the less likely to begin the fewer are needed.

    The lowest need that was counted is too wide. A long history would have all its few rare rows at its very start.
    """
    by_need, *others = table.axes
    none, lowest, *higher = table.chances
    lines = []
    for need in _LOWER_NEEDS:
        line = lowest.copy()
        after_commonest = line[0] if others else line  # The previous class is the next axis.
        after_commonest[..., 1:] *= need / by_need.edges[1]
        lines.append(normalised(line))
    edges = (0, *_LOWER_NEEDS, *by_need.edges[1:])
    return Table([by_need._replace(edges=edges), *others], np.stack([none, *lines, lowest, *higher]))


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
