"""The times and classes of an entity's rows, but for those of its series.

Each row takes up to four draws: the interval since the last row; after two days or more, whether it falls on the
entity's usual weekday or a weekend; on a new day, its hour; and its class. Fitting notes the features and the
outcomes of the real rows with this same code.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from ...compiled import Ints, Longs, OutHashes, array_type, helper, kernel, record
from ...tables.units import DAY, HOUR, SECOND
from . import gaps
from .clock import ClockArrays, time_at, traffic_before
from .trees import NONE, Forest, chances_for, draw_outcome, uniform

GAP_TREE, WEEKDAY_TREE, HOUR_TREE, CLASS_TREE = range(4)
HOUR_RANKS = 24
"""The hour is one of so many equal shares of its day's traffic."""
KINDS_OF_DAY = 4
_SATURDAY = 5
_TRIES = 40
_NIGHT = 6 * HOUR
"""After so long, and on another day, a row's hour follows the entity's habits and no longer the interval."""

OUTLINE = record(
    start="f8",  # In traffic, as are the next two.
    end="f8",
    horizon="f8",  # Where one more row would have been expected.
    start_time="i8",
    opens_with_series="?",
    series="i4",
    rare_rows="f8",  # Not of the commonest class.
    quick_rows="f8",  # Within `gaps.QUICK` of the row before.
    weekend_rows="f8",
    usual_hour="f8",  # The mean of the rows' ranks in their days' traffic.
    hour_spread="f8",  # Their standard deviation.
    irregularity="f8",  # That of the logarithms of the intervals that are not quick.
)
COUNTS = ("rare_rows", "quick_rows", "weekend_rows")
HABITS = ("usual_hour", "hour_spread", "irregularity")

# The features. These are known before the interval is drawn:
(
    SIZE,
    PLACE,
    ROWS_LEFT,
    SERIES,
    NEEDED_RARE,
    NEEDED_QUICK,
    NEEDED_WEEKEND,
    NEEDED_HOUR,
    HOUR_SPREAD,
    IRREGULARITY,
    RARE_SO_FAR,
    PREVIOUS_CLASS,
    CLASS_RUN,
    PREVIOUS_GAP,
    GAP_BEFORE_THAT,
    PREVIOUS_SLOW_GAP,
    SESSION_ROWS,
    PREVIOUS_SESSION_ROWS,
    EXPECTED_GAP,
    LIFE_LEFT,
    RECENT_PACE,
    PREVIOUS_HOUR,
    USUAL_HOUR,
    PREVIOUS_WEEKDAY,
    USUAL_WEEKDAY,
    USUAL_WEEKDAY_SHARE,
    PREVIOUS_TRAFFIC,
    # These before the hour:
    DAYS_SKIPPED,
    WEEKDAY,
    # And these before the class:
    GAP,
    HOUR_OF_DAY,
    TRAFFIC,
    FEATURES,
) = range(33)
NOMINAL = (PREVIOUS_CLASS, PREVIOUS_WEEKDAY, USUAL_WEEKDAY, WEEKDAY)
_UNKNOWN = -1.0


class Timeline(NamedTuple):
    starts: Annotated[np.ndarray, array_type("i8")]
    """(entities + 1,). An entity may have no row here."""
    outlines: Annotated[np.ndarray, array_type(OUTLINE)]
    time: Annotated[np.ndarray, array_type("i8")]
    outcomes: Annotated[np.ndarray, array_type("i4", 2)]
    """(rows, trees), with NONE where a tree is not asked. The last is the class."""


@kernel
def walk_timeline(
    forest: Forest,
    clock: ClockArrays,
    fixed_gaps: Longs,
    rows: Timeline,
    is_drawing: bool,
    example: Ints,
    examples: Annotated[np.ndarray, array_type("f4", 2)],
    random: OutHashes,
) -> None:
    """Fill in the times and classes if `is_drawing`, and otherwise the other outcomes.

    Args:
        example: (rows,) unless drawing: each row's place in `examples`, or NONE.
        examples: (features, examples), which is filled in.
    """
    features, days_by_weekday = np.empty(FEATURES, np.float32), np.empty(7)
    anything = np.ones(max(gaps.CODES, forest.trees[CLASS_TREE].outcomes if is_drawing else 0), np.bool_)
    settings = clock.settings[0]
    for entity in range(len(rows.outlines)):
        outline, first_row, end = rows.outlines[entity], rows.starts[entity], rows.starts[entity + 1]
        features[:] = _UNKNOWN
        features[SIZE], features[SERIES], features[RARE_SO_FAR] = end - first_row, outline.series, 0
        days_by_weekday[:] = 0
        features[HOUR_SPREAD], features[IRREGULARITY] = outline.hour_spread, outline.irregularity
        previous, quick_rows, weekend_rows, hour_ranks = outline.start_time, 0, 0, 0.0

        for row in range(first_row, end):
            rows_left, outcomes = end - row, rows.outcomes[row]
            has_gap = row > first_row or outline.opens_with_series
            traffic = traffic_before(clock, previous + settings.tick)
            room = max(outline.horizon - traffic, 0.0)
            features[PLACE], features[ROWS_LEFT], features[PREVIOUS_TRAFFIC] = row - first_row, rows_left, traffic
            features[NEEDED_RARE] = (outline.rare_rows - features[RARE_SO_FAR]) / rows_left
            features[NEEDED_QUICK] = (outline.quick_rows - quick_rows) / rows_left
            features[NEEDED_WEEKEND] = (outline.weekend_rows - weekend_rows) / rows_left
            features[NEEDED_HOUR] = (outline.usual_hour * (end - first_row) - hour_ranks) / rows_left
            features[LIFE_LEFT] = (outline.end - traffic) / max(room, 1e-12)
            features[EXPECTED_GAP] = room * settings.days / (rows_left + 1)

            time = previous if is_drawing else rows.time[row]
            if has_gap and is_drawing:
                time = _draw_day(
                    forest, clock, fixed_gaps, features, previous, traffic, room, rows_left, anything, outcomes, random
                )
            elif has_gap:
                # A time stands for its whole tick, which may be a day.
                passed = _traffic_within(clock, time, settings.tick, uniform(random)) - traffic
                outcomes[GAP_TREE] = gaps.encode_gap(clock, fixed_gaps, time - previous, passed, room, rows_left)
                if _asks_weekday(features, previous, time):
                    outcomes[WEEKDAY_TREE] = _kind_of_day(features, time)

            features[DAYS_SKIPPED], features[WEEKDAY] = time // DAY - previous // DAY, _weekday(time)
            is_exact = has_gap and outcomes[GAP_TREE] < gaps.IN_TRAFFIC
            is_new_day = features[DAYS_SKIPPED] > 0 and time - previous > _NIGHT and not is_exact
            if is_new_day and settings.tick < DAY and features[EXPECTED_GAP] > 0.5:
                if is_drawing:
                    time = _draw_hour(forest, clock, features, previous, time, anything, random)
                else:
                    outcomes[HOUR_TREE] = min(int(_hour_rank(clock, time) * HOUR_RANKS), HOUR_RANKS - 1)

            rows.time[row] = time
            features[GAP] = (time - previous) / SECOND if has_gap else _UNKNOWN
            features[HOUR_OF_DAY], features[TRAFFIC] = time % DAY / HOUR, traffic_before(clock, time)
            if is_drawing:
                chances = chances_for(forest, CLASS_TREE, features)
                outcomes[CLASS_TREE] = max(draw_outcome(forest, CLASS_TREE, chances, anything, random), 0)
            elif example[row] != NONE:
                for position in range(FEATURES):
                    examples[position, example[row]] = features[position]

            quick_rows += row > first_row and time - previous <= gaps.QUICK
            _note_row(clock, features, days_by_weekday, time, outcomes[CLASS_TREE])
            weekend_rows += _weekday(time) >= _SATURDAY
            hour_ranks += features[PREVIOUS_HOUR]
            previous = time


@helper
def _draw_day(
    forest: Forest,
    clock: ClockArrays,
    fixed_gaps: Longs,
    features: np.ndarray,
    previous: int,
    traffic: float,
    room: float,
    rows_left: int,
    anything: np.ndarray,
    outcomes: np.ndarray,
    random: OutHashes,
) -> int:
    """Draw intervals until one ends while the table has traffic and, if that is asked, on the right weekday."""
    chances, tick = chances_for(forest, GAP_TREE, features), clock.settings[0].tick
    wanted_day, chosen, outcomes[GAP_TREE] = NONE, previous + (tick if tick < DAY else 0), gaps.TIE
    for _ in range(_TRIES):
        code = max(draw_outcome(forest, GAP_TREE, chances, anything, random), gaps.TIE)
        time = gaps.decode_gap(clock, fixed_gaps, code, previous, traffic, room, rows_left, random)
        if code != gaps.TIE and traffic_before(clock, time + tick) == traffic_before(clock, time):
            continue
        asks_weekday = _asks_weekday(features, previous, time)
        if wanted_day == NONE:
            chosen, outcomes[GAP_TREE] = time, code
            if not asks_weekday:
                break
            wanted_day = draw_outcome(
                forest, WEEKDAY_TREE, chances_for(forest, WEEKDAY_TREE, features), anything, random
            )
        if asks_weekday and (wanted_day == NONE or _kind_of_day(features, time) == wanted_day):
            chosen, outcomes[GAP_TREE] = time, code
            break
    return int(chosen)


@helper
def _draw_hour(
    forest: Forest,
    clock: ClockArrays,
    features: np.ndarray,
    previous: int,
    time: int,
    anything: np.ndarray,
    random: OutHashes,
) -> int:
    """Another time on the same day."""
    rank = draw_outcome(forest, HOUR_TREE, chances_for(forest, HOUR_TREE, features), anything, random)
    moved = time_at(clock, _traffic_within(clock, time - time % DAY, DAY, (rank + uniform(random)) / HOUR_RANKS))
    return moved if rank != NONE and moved // DAY == time // DAY and moved - previous > _NIGHT else time


@helper
def _note_row(clock: ClockArrays, features: np.ndarray, days_by_weekday: np.ndarray, time: int, klass: int) -> None:
    """Update the features of the entity's past."""
    features[CLASS_RUN] = features[CLASS_RUN] + 1 if klass == features[PREVIOUS_CLASS] else 1
    features[PREVIOUS_CLASS] = klass
    features[RARE_SO_FAR] += klass > 0
    features[GAP_BEFORE_THAT], features[PREVIOUS_GAP] = features[PREVIOUS_GAP], features[GAP]
    features[PREVIOUS_HOUR], features[PREVIOUS_WEEKDAY] = _hour_rank(clock, time), features[WEEKDAY]

    if 0 <= features[GAP] <= gaps.QUICK / SECOND and features[PLACE] > 0:
        features[SESSION_ROWS] += 1
    else:
        features[PREVIOUS_SESSION_ROWS], features[SESSION_ROWS] = features[SESSION_ROWS], 1
        if features[GAP] > 0:
            features[PREVIOUS_SLOW_GAP] = features[GAP]
            pace = math.sqrt(features[GAP] * SECOND / DAY / max(features[EXPECTED_GAP], 1e-6))
            features[RECENT_PACE] = pace if features[RECENT_PACE] < 0 else 0.7 * features[RECENT_PACE] + 0.3 * pace

    if features[PLACE] == 0 or features[DAYS_SKIPPED] > 0:
        days_by_weekday[_weekday(time)] += 1
        days = 0.0
        for weekday in range(7):
            days += days_by_weekday[weekday]
        if days == 1 or days_by_weekday[_weekday(time)] >= days_by_weekday[int(features[USUAL_WEEKDAY])]:
            features[USUAL_WEEKDAY] = _weekday(time)
        features[USUAL_WEEKDAY_SHARE] = (days_by_weekday[int(features[USUAL_WEEKDAY])] - 1) / (days + 1)
        features[USUAL_HOUR] += (features[PREVIOUS_HOUR] - features[USUAL_HOUR]) / days


@helper
def _asks_weekday(features: np.ndarray, previous: int, time: int) -> bool:
    return bool(features[PLACE] > 0 and time // DAY - previous // DAY >= 2)


@helper
def _kind_of_day(features: np.ndarray, time: int) -> int:
    """Whether it is the entity's usual weekday, and whether it is at a weekend."""
    return int(_weekday(time) == features[USUAL_WEEKDAY]) + 2 * int(_weekday(time) >= _SATURDAY)


@helper
def _weekday(time: int) -> int:
    return (time // DAY + 3) % 7


@helper
def _traffic_within(clock: ClockArrays, start: int, length: int, share: float) -> float:
    """The traffic when this share of that in a stretch of time has passed."""
    before = traffic_before(clock, start)
    return before + share * (traffic_before(clock, start + length) - before)


@helper
def _hour_rank(clock: ClockArrays, time: int) -> float:
    """The share of its day's traffic that has passed, in the middle of the time's tick."""
    opens, closes = traffic_before(clock, time - time % DAY), traffic_before(clock, time - time % DAY + DAY)
    return (traffic_before(clock, time + clock.settings[0].tick // 2) - opens) / max(closes - opens, 1e-12)
