"""What each query counts.

The guarantee rests on one rule here: **what is counted for a history depends only on its own person's rows, and on the
arguments,** which are public. Nothing may be taken from the table as a whole: no quantile, no maximum, no position in a
shared stream of random numbers. tests/synthesis/test_private.py holds every query to that.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...compiled import Flags, Floats, Ints, Longs
from ...engine.rules import Rule
from ...tables.columns import Categories
from ...tables.ordering import row_hashes
from ...tables.units import DAY, HOUR, SECOND
from ..codecs.numbers import NULL_CODE, step_of
from ..model import gaps, timeline
from ..model.arrays import CELL, Memory, Model, Rows
from ..model.clock import Clock, day_of_month, weekday_of
from ..model.columns import FRESH, OWN_CODE, ColumnsModel, Design, Frame
from ..model.frames import CONTEXT, frame_of
from ..model.outlines import Moments, outline_records
from ..model.sampler import walk
from ..model.series import MONTHLY, Lifetimes, Schedules, phase_of
from ..model.trees import NONE, Forest
from ..rows import value_changes
from . import grids
from .ages import OLD, Beginnings
from .answers import Coding, Measurement
from .codings import design_of, origin_of, value_codes
from .declared import PLACE
from .grids import bin_of
from .places import places_of
from .reading import People
from .totals import bounded, counts_of

_PERIODS = {"month": (MONTHLY, 26, 35), "week": (7, 6, 8)}
"""Of a series: its period, and the fewest and the most days between two of its rows."""
_FEWEST_TURNS = 3


class Observed(NamedTuple):
    """Arrays of (observations,). One whose outcome is negative is not counted."""

    history: Ints
    outcome: np.ndarray
    features: Mapping[str, np.ndarray] = {}
    weight: Floats | float = 1.0
    """Against the same person's other observations. It does not change the person's whole weight."""


class Known(NamedTuple):
    """What earlier answers have settled. It is the same for all queries of a fit."""

    clock: Clock
    classes: list[str | None]


Encoding = Callable[[People], Observed]


def _of_histories(outcome: np.ndarray, **features: np.ndarray) -> Observed:
    return Observed(np.arange(len(outcome), dtype=np.int32), outcome.astype(np.int64), features)


def _sums(people: People, values: np.ndarray) -> Floats:
    """(histories,): the sums of (rows,)."""
    return np.asarray(np.bincount(people.entity, values, len(people.person)), float)


# People and the calendar.


def histories_per_person(people: People) -> Observed:
    return _of_histories(bin_of(np.bincount(people.person)[people.person], grids.HISTORIES_PER_PERSON))


def ticks(people: People) -> Observed:
    """Each row's coarsest tick."""
    return Observed(people.entity, np.argmax(people.time[:, None] % grids.TICKS == 0, axis=1))


def arrivals(people: People, by: str) -> Observed:
    """The rows outside series that do not closely follow another, by a part of the calendar."""
    days, day = people.declared.days, people.time // DAY
    parts = {
        "trend": lambda: (day - days.start) * min(grids.MOST_STRETCHES, len(days)) // len(days),
        "weekdays": lambda: weekday_of(day),
        "hours": lambda: people.time % DAY // HOUR,
        "days of the month": lambda: day_of_month(day) - 1,
    }
    is_arrival = people.is_first | (np.diff(people.time, prepend=0) > gaps.QUICK)
    return Observed(people.entity, np.where(is_arrival & (_series(people).number == NONE), parts[by](), NONE))


# Series.


class _Series(NamedTuple):
    """Each is (rows,)."""

    number: Longs
    """NONE outside a series."""
    period: Longs


def _series(people: People) -> _Series:
    """A declared series is three or more rows of one history that agree in its columns, and lie a period apart."""

    def find() -> _Series:
        found = _Series(np.full(len(people), NONE), np.zeros(len(people), np.int64))
        for declared in people.declared.series:
            period, fewest_days, most_days = _PERIODS[declared.every]
            likeness = row_hashes((people.columns[name].hashes() for name in declared.same), len(people))
            rows = np.flatnonzero(found.number == NONE)
            rows = rows[np.lexsort((likeness[rows], people.entity[rows]))]
            days = np.diff(people.time[rows] // DAY, prepend=0)
            is_alike = ~value_changes(likeness[rows]) & ~value_changes(people.entity[rows])
            chain = np.cumsum(~(is_alike & (days >= fewest_days) & (days <= most_days)))
            is_long = np.bincount(chain)[chain] >= _FEWEST_TURNS
            found.number[rows[is_long]] = found.number.max() + 1 + chain[is_long]
            found.period[rows[is_long]] = period
        return found

    return people.once("series", find)


def _sizes(people: People) -> Longs:
    """(histories,): the rows outside series."""
    return _sums(people, _series(people).number == NONE).astype(np.int64)


def sizes(people: People) -> Observed:
    return _of_histories(bin_of(_sizes(people), grids.SIZES))


def schedules(people: People, known: Known, what: str) -> Observed:
    """One observation for each series: its due day, its delay or its persistence.

    Its delay is the turns that pass in its history's lifetime before it begins. Its persistence is the share of the
    later ones that it has.
    """
    found, day = _series(people), people.time // DAY
    members = np.flatnonzero(found.number != NONE)
    _, first_member, turns = np.unique(found.number[members], return_index=True, return_counts=True)
    first_row = members[first_member]

    # From here on, arrays are (series,).
    history, period, first_day = people.entity[first_row], found.period[first_row], day[first_row]
    is_monthly = period == MONTHLY
    phase = np.where(is_monthly, phase_of(first_day, MONTHLY), phase_of(first_day, grids.DAYS_OF_WEEK))
    due = Schedules(history.astype(np.int64), period, phase)
    first_turn, possible = due.possible_turns(_lifetimes(people, known), known.clock)
    delay = (due.turn_from(first_day) - first_turn).clip(min=0)
    outcomes = {
        "due days": np.where(is_monthly, phase - 1, grids.DAYS_OF_MONTH + phase),  # Those of a month, then of a week.
        "delays": bin_of(delay, grids.DELAYS),
        "persistences": bin_of(turns / np.maximum(possible - delay, 1), grids.PERSISTENCES),
    }
    return Observed(history, outcomes[what])


def _lifetimes(people: People, known: Known) -> Lifetimes:
    records, last_rows = _outlines(people, known).records, people.starts[1:] - 1
    return Lifetimes(
        first_day=records["start_time"] // DAY,
        last_day=people.time[last_rows] // DAY,
        opens_with_series=records["opens_with_series"],
        series=records["series"],
        other_rows=_sizes(people),
    )


# Outlines and timelines.


def _classes(people: People, known: Known) -> Ints:
    """(rows,): each one's place among the classes. A value that is not among them counts as the commonest."""
    label = people.declared.column("label")
    if not label:
        return np.zeros(len(people), np.int32)
    values = pa.array(known.classes[:-1], pa.large_string())
    place = people.columns[label].categories.positions_in(values)
    return np.select([place < 0, place < len(values)], [len(values), place], 0).astype(np.int32)


class _Outlines(NamedTuple):
    """Each is (histories,)."""

    records: np.ndarray
    """Of `timeline.OUTLINE`."""
    life: Floats
    """The share of the traffic after its start that it lives through."""


def _outlines(people: People, known: Known) -> _Outlines:
    """Each history's start, end and counts of series and of rare rows outside them, as the timeline needs them."""
    return people.once("outlines", lambda: _find_outlines(people, known))


def _find_outlines(people: People, known: Known) -> _Outlines:
    first_rows, last_rows = people.starts[:-1], people.starts[1:] - 1
    start = _traffic_within_tick(people, known.clock, people.time[first_rows])
    end = _traffic_within_tick(people, known.clock, people.time[last_rows])
    records = outline_records(known.clock, _sizes(people), start, end)
    records["start_time"] = people.time[first_rows]

    series = _series(people).number
    is_single, members = series == NONE, np.flatnonzero(series != NONE)
    _, first_member = np.unique(series[members], return_index=True)
    records["series"] = np.bincount(people.entity[members[first_member]], minlength=len(records))
    records["opens_with_series"] = ~is_single[first_rows]

    records["rare_rows"] = _sums(people, is_single & (_classes(people, known) > 0))
    return _Outlines(records, life=(end - start) / np.maximum(1 - start, 1e-12))


def _traffic_within_tick(people: People, clock: Clock, time: Longs) -> Floats:
    """(histories,): the traffic at one time of each. A time stands for its tick, and the seed picks a point in that."""
    share = (people.seeds >> np.uint64(11)) * 2.0**-53  # From 0 to 1. A float has room for 53 of the 64 bits.
    opens, closes = clock.traffic(time), clock.traffic(time + clock.tick)
    return np.asarray(opens + share * (closes - opens))


def outlines(people: People, known: Known, what: str) -> Observed:
    """One trait of each history."""
    (records, life), size = _outlines(people, known), _sizes(people)
    start, is_long = bin_of(records["start"], grids.STARTS), np.diff(people.starts) > 1
    outcomes = {
        "starts": start,
        "lives": np.where(is_long, bin_of(life, grids.LIVES), NONE),
        "rare shares": bin_of(records["rare_rows"] / np.maximum(size, 1), grids.RARE_SHARES),
        "series": bin_of(records["series"], grids.SERIES),
        "openings": np.where(records["series"] > 0, records["opens_with_series"], NONE),
    }
    return _of_histories(outcomes[what], size=size, start=start)


def _timeline(people: People, known: Known) -> tuple[np.ndarray, np.ndarray]:
    """Of the rows outside series: the outcomes as (rows, trees), and the features as (features, rows)."""
    is_single = _series(people).number == NONE
    time, records = people.time[is_single], _outlines(people, known).records
    starts = np.append(0, _sizes(people).cumsum())
    outcomes = np.full((len(time), timeline.CLASS_TREE + 1), NONE, np.int32)
    outcomes[:, timeline.CLASS_TREE] = _classes(people, known)[is_single]
    features, places = np.empty((timeline.FEATURES, len(time)), np.float32), np.arange(len(time), dtype=np.int32)
    public = Forest.of([]), known.clock.arrays(), np.zeros(0, np.int64)
    for history in np.flatnonzero(np.diff(starts)):  # Each is walked alone, with random numbers of its own.
        is_long = starts[history + 1] - starts[history] > grids.LONG
        short = gaps.LEAST_PACE if is_long else gaps.SHORT
        own = timeline.Timeline(starts[history : history + 2], records[history : history + 1], time, outcomes, short)
        is_drawing = False  # So the walk only fills in the real rows' `outcomes` and `features`.
        timeline.walk_timeline(*public, own, is_drawing, places, features, people.seeds[history : history + 1].copy())
    return outcomes, features


def sessions(people: People, known: Known) -> Observed:
    """The share of each history's intervals that are coded in seconds. Those after a rare row are left out."""
    outcomes, features = people.once("timeline", lambda: _timeline(people, known))
    gap, history = outcomes[:, timeline.GAP_TREE], people.entity[_series(people).number == NONE]
    is_counted = (gap != NONE) & (features[timeline.PREVIOUS_CLASS] <= 0)
    counted = np.bincount(history, is_counted, len(people.person))
    in_sessions = np.bincount(history, is_counted & (gap < gaps.IN_TRAFFIC), len(people.person))
    share = bin_of(in_sessions / np.maximum(counted, 1), grids.SESSION_SHARES)
    return _of_histories(np.where(counted > 0, share, NONE), size=counted)


def moments(people: People, known: Known, what: str, is_by_class: bool) -> Observed:
    """Each row's interval since the one before, or its class.

    Args:
        is_by_class: Whether rows that follow a rare one are counted apart.
    """
    outcomes, features = people.once("timeline", lambda: _timeline(people, known))
    named = {name: features[getattr(timeline, name)] for name in grids.TIMELINE_FEATURES}
    gap = outcomes[:, timeline.GAP_TREE]
    if what == "gaps":
        outcome = np.where(gap == NONE, NONE, bin_of(gap, grids.GAP_GROUPS))
    else:  # The outline leaves no choice once a history has had all its rare rows.
        outcome = np.where(named["NEEDED_RARE"] > 0, outcomes[:, timeline.CLASS_TREE], NONE)
    history = people.entity[_series(people).number == NONE]
    if not is_by_class:
        return Observed(history, outcome, named)

    # A long history's few rare rows would otherwise count for next to nothing, and so would the row after its last.
    follows_rare = named["PREVIOUS_CLASS"] > 0
    follows_last = follows_rare & (named["NEEDED_RARE"] <= 0)
    group = 3 * history.astype(np.int64) + follows_rare + follows_last
    return Observed(history, outcome, named, weight=np.bincount(group)[group] ** -0.5)


# Columns.


def words(people: People, name: str, values: list[str] | None = None) -> Categories:
    """A column that is no number. Of places, only those among `values` stay exact."""
    if name == PLACE:
        return places_of([people.columns[each] for each in people.declared.place], values)
    return people.columns[name].categories


def squares(people: People, exact: list[str]) -> Categories:
    """The squares of the places that are not among these."""
    places = words(people, PLACE, exact)
    return places.only(np.flatnonzero([text not in exact for text in places.text.to_pylist()]))


def constancy(people: People, name: str) -> Observed:
    """Whether a history of several rows has several values."""
    column = words(people, name) if name == PLACE else people.columns[name]
    changes = _sums(people, value_changes(column.hashes()) & ~people.is_first)
    return _of_histories(np.where(np.diff(people.starts) > 1, changes > 0, NONE))


def declared_values(people: People, name: str, values: list[str]) -> Observed:
    return Observed(people.entity, people.columns[name].categories.positions_in(pa.array(values, pa.large_string())))


def sharing(people: People, name: str) -> Observed:
    """The bucket of each value that a history uses."""
    column = people.columns[name].categories
    holding = people.entity.astype(np.int64) * (len(column.levels) + 1) + column.codes + 1
    rows = np.unique(holding, return_index=True)[1]
    bucket = (column.take(rows).hashes() % np.uint64(grids.BUCKETS)).astype(np.int64)
    return Observed(people.entity[rows], np.where(column.codes[rows] < 0, NONE, bucket))


def steps(people: People, name: str, candidates: tuple[float, ...]) -> Observed:
    values = people.columns[name].values
    return Observed(people.entity, np.where(np.isnan(values), NONE, step_of(values, np.array(candidates))))


def _numbers(people: People, coding: Coding) -> Floats:
    """(rows,): a column of numbers, or of times as the seconds since their origin. A constant is on first rows only."""
    values = people.columns[coding.name].values
    if people.declared.kind(coding.name) == "time":
        values = values - origin_of(people.time / SECOND, coding)
    return np.where(people.is_first | (not coding.is_constant), values, np.nan)


def magnitudes(people: People, coding: Coding) -> Observed:
    """The cells ascend from the most negative, with zero in the middle."""
    values, cells = _numbers(people, coding), len(grids.MAGNITUDES) - 1
    away = np.where(np.abs(values) < grids.MAGNITUDES[0], 0, 1 + bin_of(np.abs(values), grids.MAGNITUDES))
    return Observed(people.entity, np.where(np.isnan(values), NONE, cells + np.where(values < 0, -away, away)))


def _frame(people: People, known: Known) -> Frame:
    found = _series(people)
    series, period = found.number.astype(np.int32), found.period.astype(np.int32)
    real = Moments(people, _classes(people, known), series, period, kind=np.zeros_like(series))
    return people.once("frame", lambda: frame_of(real, known.clock))


def _walked(people: People, known: Known, coding: Coding, companion: Coding | None) -> tuple[np.ndarray, dict]:
    """(rows,) of `CELL`, with their sources, and the features by name. The sampler forgets all between histories."""
    design, frame = design_of(coding, people.declared), _frame(people, known)
    cells, block = _walk_alone(design, frame, _encoded(people, coding, design))

    named = {name: frame.context[:, position] for position, name in enumerate(CONTEXT)}
    if not coding.is_constant:
        for name in [*grids.COLUMN_FEATURES, *(grids.OFFERS if design.remembered else ())]:
            named[name] = block[grids.place_in_block(name, design)].copy()  # So that the other features are freed.
    if companion:
        codes = value_codes(words(people, companion.name, companion.values), companion)
        named[grids.OTHER_COLUMN + companion.name] = people.at_first_row(codes) if companion.is_constant else codes
    return cells, named


def _encoded(people: People, coding: Coding, design: Design) -> np.ndarray:
    """(rows,) of `CELL`: one column's values and codes."""
    cells = np.zeros(len(people), CELL)
    if design.numbers:
        cells["value"] = _numbers(people, coding)
        cells["code"] = design.numbers.encode(cells["value"])
    else:
        column = words(people, coding.name, coding.values)
        cells["value"] = np.where(column.nulls(), np.nan, column.codes)
        cells["code"] = value_codes(column, coding)
    return cells


def _walk_alone(design: Design, frame: Frame, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take the sampler along these real cells, as if the table had no other column.

    Returns:
        (rows,): the cells, with the source by which each would have been drawn.
        (features, rows): the column's own features on each row.
    """
    model = Model.of(ColumnsModel(designs=[design]), frame.context.shape[1], shared={})
    memory = Memory.of(model, [design], frame, np.random.default_rng(0))
    rows = Rows.of(frame, cells[:, None].copy())
    features = np.empty((len(memory.features), len(cells)), np.float32)
    is_drawing, every_row = False, np.arange(len(cells), dtype=np.int32)
    walk(model, memory, rows, is_drawing, every_row, features)
    (first_feature,) = model.columns["first_feature"]
    return rows.cells[:, 0], features[first_feature:]


def cells(people: People, known: Known, coding: Coding, companion: Coding | None, what: str) -> Observed:
    """Of one column: each cell's source, or what is drawn for a fresh one.

    Args:
        companion: An earlier category, whose code is a feature.
    """
    walked, named = people.once(("cells", coding.name), lambda: _walked(people, known, coding, companion))
    source, code = walked["source"].astype(np.int64), walked["code"].astype(np.int64)
    if what == "sources":
        return Observed(people.entity, np.searchsorted(grids.SOURCES, source, side="right") - 1, named)
    if what == "codes":  # A category's common values, and then all others; or a number's bins.
        first_code = NULL_CODE + 1 if coding.bins else OWN_CODE + 1
        return Observed(people.entity, np.where(source == FRESH, code - first_code, NONE), named)

    numbers = design_of(coding, people.declared).numbers
    assert numbers
    return _of_amounts(people, numbers.bins["score"][code], code != NULL_CODE, source == FRESH, named, what)


def waits(people: People, coding: Coding) -> Observed:
    """Whether each history's account is old, or else how long it waited for its first row."""
    beginnings = Beginnings.of(people, people.declared.opens, people.declared.closes)
    ages = people.columns[coding.name].values[people.starts[:-1]]
    return _of_histories(np.where(np.isnan(ages), NONE, beginnings.outcomes(ages)), **beginnings.features)


def old_ages(people: People, known: Known, coding: Coding) -> Observed:
    """The bin of each old account's age at its first row."""
    ages = cells(people, known, coding, companion=None, what="codes")
    is_old = waits(people, coding).outcome == OLD
    return ages._replace(outcome=np.where(is_old[people.entity], ages.outcome, NONE))


def _of_amounts(people: People, score: Floats, is_present: Flags, is_fresh: Flags, named: dict, what: str) -> Observed:
    """The histories' levels or spreads, or the rows' residuals. The arrays are (rows,).

    An amount's normal `score` is its history's level plus a residual, whose deviation falls into a class of spread.
    """
    # Each history's moments, as (histories,), are of its rows of the commonest class.
    is_rare, entity = named["class"] > 0, people.entity
    is_usual = is_present & ~is_rare
    count = _sums(people, is_usual)
    mean = _sums(people, score * is_usual) / np.maximum(count, 1)
    # Of a few amounts, the mean varies more than the history's true level does, and the residuals vary less.
    level = np.where(count > 1, mean * np.sqrt(count / (count + 1)), mean)
    residual = is_usual * (score - mean[entity]) * np.sqrt(count / np.maximum(count - 1, 1))[entity]
    deviation = np.sqrt(_sums(people, residual**2) / np.maximum(count, 1))
    spread = np.where(count > 1, 1 + np.searchsorted(grids.SPREADS, deviation), 0)  # 0 is for fewer than two amounts.

    size = np.diff(people.starts)
    if what == "levels":
        return _of_histories(np.where(count > 0, bin_of(level, grids.LEVELS), NONE), size=size)
    if what == "spreads":
        return _of_histories(spread - 1, size=size)  # So the spread 0 is not counted.

    # A rare row, such as a fraud, follows its history's level only in part.
    residual = np.where(is_rare, score - grids.RARE_LEVEL * level[entity], residual)
    spread_of_row = np.where(is_rare, grids.RARE_SPREAD, spread[entity])
    outcome = np.where(is_fresh & (spread_of_row > 0), bin_of(residual, grids.RESIDUALS), NONE)
    return Observed(entity, outcome, named | {"spread": spread_of_row})


# Rules.


def rule_totals(people: People, rules: Sequence[Rule], how: Measurement) -> sparse.csr_array:
    """(histories, measures): each one's bounded part in the totals of rules that look at one entity at a time."""
    key = "totals", *(rule.when.key for rule in rules), *how.scopes
    return bounded(people.once(key, lambda: counts_of(people.events, rules, how.scopes)), how)
