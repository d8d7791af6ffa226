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
from .clock import DAYS_A_WEEK, FIRST_WEEKDAY, SATURDAY, ClockArrays, time_at, traffic_before
from .trees import NONE, Forest, chances_for, draw_outcome, uniform

GAP_TREE, WEEKDAY_TREE, HOUR_TREE, CLASS_TREE = range(4)
HOUR_RANKS = 24
"""The hour is one of so many equal shares of its day's traffic."""
KINDS_OF_DAY = 4
_TRIES = 40
"""So many intervals are drawn at most, to find one that ends on a fitting day."""
_NIGHT = 6 * HOUR
"""After so long, and on another day, a row's hour follows the entity's habits and no longer the interval."""
_FEWEST_DAYS_FOR_AN_HOUR = 0.5
"""Where rows are expected to come sooner than this, their intervals alone decide their hours."""
_FEWEST_DAYS_FOR_A_WEEKDAY = 2
"""The weekday is drawn only for a row that comes so many days after the last, or more."""
_PACE_KEPT, _PACE_ADDED = 0.7, 0.3
"""The weights of the old value and of the latest interval in the moving average `RECENT_PACE`."""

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
    short: float = gaps.SHORT
    """How real intervals are coded: see `gaps.encode_gap`."""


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
    """Go along each entity's rows. Fill in their times and classes if `is_drawing`, and otherwise the other outcomes.

    Traffic is time, as the share of all rows that have passed. The room is the traffic that the entity has left.

    Args:
        example: (rows,) unless drawing: each row's place in `examples`, or NONE.
        examples: (features, examples), which is filled in.
    """
    features, days_by_weekday = np.empty(FEATURES, np.float32), np.empty(DAYS_A_WEEK)
    anything = np.ones(max(gaps.CODES, forest.trees[CLASS_TREE].outcomes if is_drawing else 0), np.bool_)
    tick = clock.settings[0].tick
    for entity in range(len(rows.outlines)):
        outline, first_row, end = rows.outlines[entity], rows.starts[entity], rows.starts[entity + 1]
        _begin_entity(features, outline, end - first_row)
        days_by_weekday[:] = 0
        previous, quick_rows, weekend_rows, hour_ranks = outline.start_time, 0, 0, 0.0

        for row in range(first_row, end):
            rows_left, outcomes = end - row, rows.outcomes[row]
            traffic = traffic_before(clock, previous + tick)
            room = max(outline.horizon - traffic, 0.0)
            _describe_place(features, clock, outline, row - first_row, rows_left, traffic, room)
            _describe_needs(features, outline, end - first_row, rows_left, quick_rows, weekend_rows, hour_ranks)

            # The interval, which settles the day. An entity's very first row has none.
            has_gap = row > first_row or outline.opens_with_series
            time = previous if is_drawing else rows.time[row]
            if has_gap and is_drawing:
                time = _draw_day(
                    forest, clock, fixed_gaps, features, previous, traffic, room, rows_left, anything, outcomes, random
                )
            elif has_gap:
                # A time stands for its whole tick, which may be a day.
                passed = _traffic_within(clock, time, tick, uniform(random)) - traffic
                gap = time - previous
                outcomes[GAP_TREE] = gaps.encode_gap(clock, fixed_gaps, gap, passed, room, rows_left, rows.short)
                if _asks_weekday(features, previous, time):
                    outcomes[WEEKDAY_TREE] = _kind_of_day(features, time)

            # The hour, unless the interval is known to the second.
            features[DAYS_SKIPPED], features[WEEKDAY] = time // DAY - previous // DAY, _weekday(time)
            is_exact = has_gap and outcomes[GAP_TREE] < gaps.IN_TRAFFIC
            if not is_exact and _asks_hour(features, previous, time, tick):
                if is_drawing:
                    time = _draw_hour(forest, clock, features, previous, time, anything, random)
                else:
                    outcomes[HOUR_TREE] = min(int(_hour_rank(clock, time) * HOUR_RANKS), HOUR_RANKS - 1)
            rows.time[row] = time

            # The class. All features are known now.
            features[GAP] = (time - previous) / SECOND if has_gap else _UNKNOWN
            features[HOUR_OF_DAY], features[TRAFFIC] = time % DAY / HOUR, traffic_before(clock, time)
            if is_drawing:
                chances = chances_for(forest, CLASS_TREE, features)
                outcomes[CLASS_TREE] = max(draw_outcome(forest, CLASS_TREE, chances, anything, random), 0)
            elif example[row] != NONE:
                for position in range(FEATURES):
                    examples[position, example[row]] = features[position]

            # The row joins the entity's past.
            _note_row(clock, features, time, outcomes[CLASS_TREE])
            _note_session(features)
            _note_day(features, days_by_weekday, _weekday(time))
            quick_rows += row > first_row and time - previous <= gaps.QUICK
            weekend_rows += _weekday(time) >= SATURDAY
            hour_ranks += features[PREVIOUS_HOUR]
            previous = time


@helper
def _begin_entity(features: np.ndarray, outline: np.record, size: int) -> None:
    """Forget the entity before, and set the features that hold for all rows of this one. `outline` is an `OUTLINE`."""
    features[:] = _UNKNOWN
    features[SIZE] = size
    features[SERIES] = outline.series
    features[HOUR_SPREAD] = outline.hour_spread
    features[IRREGULARITY] = outline.irregularity
    features[RARE_SO_FAR] = 0


@helper
def _describe_place(
    features: np.ndarray,
    clock: ClockArrays,
    outline: np.record,
    place: int,
    rows_left: int,
    traffic: float,
    room: float,
) -> None:
    """Set the features of how far along its history the next row is.

    Args:
        traffic: The share of the table's rows that have passed, at the end of the entity's last row.
        room: The share that will pass from there to its horizon.
    """
    features[PLACE] = place
    features[ROWS_LEFT] = rows_left
    features[PREVIOUS_TRAFFIC] = traffic
    features[LIFE_LEFT] = (outline.end - traffic) / max(room, 1e-12)
    features[EXPECTED_GAP] = room * clock.settings[0].days / (rows_left + 1)  # In days.


@helper
def _describe_needs(
    features: np.ndarray,
    outline: np.record,
    size: int,
    rows_left: int,
    quick_rows: int,
    weekend_rows: int,
    hour_ranks: float,
) -> None:
    """Set what each remaining row must add on average, for the entity to reach the totals in its `outline`.

    The last three arguments are its totals so far.
    """
    features[NEEDED_RARE] = (outline.rare_rows - features[RARE_SO_FAR]) / rows_left
    features[NEEDED_QUICK] = (outline.quick_rows - quick_rows) / rows_left
    features[NEEDED_WEEKEND] = (outline.weekend_rows - weekend_rows) / rows_left
    features[NEEDED_HOUR] = (outline.usual_hour * size - hour_ranks) / rows_left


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
    """The next row's time. Intervals are drawn until one ends on the right kind of day, if that is asked.

    The first interval that ends while the table has traffic stands in, if no later one is better. The code of the
    chosen one is noted in `outcomes`. See `gaps.decode_gap` for the other arguments.
    """
    chances, tick = chances_for(forest, GAP_TREE, features), clock.settings[0].tick
    # If all tries fail, the row follows at once.
    chosen, outcomes[GAP_TREE] = previous + (tick if tick < DAY else 0), gaps.TIE
    wanted_day = NONE
    for _ in range(_TRIES):
        code = max(draw_outcome(forest, GAP_TREE, chances, anything, random), gaps.TIE)
        time = gaps.decode_gap(clock, fixed_gaps, code, previous, traffic, room, rows_left, random)
        if code != gaps.TIE and traffic_before(clock, time + tick) == traffic_before(clock, time):
            continue  # The table has no rows then, as on a day when all shops are closed.
        asks_weekday = _asks_weekday(features, previous, time)
        if wanted_day == NONE:
            chosen, outcomes[GAP_TREE] = time, code
            if not asks_weekday:
                break
            of_days = chances_for(forest, WEEKDAY_TREE, features)
            wanted_day = draw_outcome(forest, WEEKDAY_TREE, of_days, anything, random)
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
    """Another time on the same day, at the entity's own hours. `time` stays if that would be too near `previous`."""
    rank = draw_outcome(forest, HOUR_TREE, chances_for(forest, HOUR_TREE, features), anything, random)
    midnight, share_of_day = time - time % DAY, (rank + uniform(random)) / HOUR_RANKS
    moved = time_at(clock, _traffic_within(clock, midnight, DAY, share_of_day))
    fits = rank != NONE and moved // DAY == time // DAY and moved - previous > _NIGHT
    return moved if fits else time


@helper
def _note_row(clock: ClockArrays, features: np.ndarray, time: int, klass: int) -> None:
    """Make this row the previous one: its class, its interval, its hour and its weekday."""
    features[CLASS_RUN] = features[CLASS_RUN] + 1 if klass == features[PREVIOUS_CLASS] else 1
    features[PREVIOUS_CLASS] = klass
    features[RARE_SO_FAR] += klass > 0  # The class 0 is the commonest.
    features[GAP_BEFORE_THAT] = features[PREVIOUS_GAP]
    features[PREVIOUS_GAP] = features[GAP]
    features[PREVIOUS_HOUR] = _hour_rank(clock, time)
    features[PREVIOUS_WEEKDAY] = features[WEEKDAY]


@helper
def _note_session(features: np.ndarray) -> None:
    """Add the row to the entity's session, which is a run of rows in quick succession, or begin a new one."""
    seconds = features[GAP]  # Negative on a first row.
    if 0 <= seconds <= gaps.QUICK / SECOND and features[PLACE] > 0:
        features[SESSION_ROWS] += 1
        return
    features[PREVIOUS_SESSION_ROWS] = features[SESSION_ROWS]
    features[SESSION_ROWS] = 1
    if seconds > 0:
        features[PREVIOUS_SLOW_GAP] = seconds
        # The pause over the expected one. The root keeps one long pause from swamping the average.
        pace = math.sqrt(seconds * SECOND / DAY / max(features[EXPECTED_GAP], 1e-6))
        so_far = features[RECENT_PACE]
        features[RECENT_PACE] = pace if so_far == _UNKNOWN else _PACE_KEPT * so_far + _PACE_ADDED * pace


@helper
def _note_day(features: np.ndarray, days_by_weekday: np.ndarray, weekday: int) -> None:
    """If the row is the entity's first of its day, count the day, and update the usual weekday and hour.

    `days_by_weekday` is (7,): on how many days of each weekday the entity has had a row.
    """
    if features[PLACE] > 0 and features[DAYS_SKIPPED] <= 0:
        return
    days_by_weekday[weekday] += 1
    days = 0.0
    for count in days_by_weekday:
        days += count
    if days == 1 or days_by_weekday[weekday] >= days_by_weekday[int(features[USUAL_WEEKDAY])]:
        features[USUAL_WEEKDAY] = weekday
    # The share is shrunk, as one visit is no habit yet.
    usual_days = days_by_weekday[int(features[USUAL_WEEKDAY])]
    features[USUAL_WEEKDAY_SHARE] = (usual_days - 1) / (days + 1)
    features[USUAL_HOUR] += (features[PREVIOUS_HOUR] - features[USUAL_HOUR]) / days  # A running mean.


@helper
def _asks_hour(features: np.ndarray, previous: int, time: int, tick: int) -> bool:
    """Whether the row's hour is drawn: it opens a new day of an entity that is not busy, and times have hours."""
    is_new_day = features[DAYS_SKIPPED] > 0 and time - previous > _NIGHT
    return bool(is_new_day and tick < DAY and features[EXPECTED_GAP] > _FEWEST_DAYS_FOR_AN_HOUR)


@helper
def _asks_weekday(features: np.ndarray, previous: int, time: int) -> bool:
    """Whether the row's kind of day is drawn: it comes some days after an earlier row."""
    return bool(features[PLACE] > 0 and time // DAY - previous // DAY >= _FEWEST_DAYS_FOR_A_WEEKDAY)


@helper
def _kind_of_day(features: np.ndarray, time: int) -> int:
    """One of `KINDS_OF_DAY`: 1 for the entity's usual weekday, plus 2 for a weekend."""
    return int(_weekday(time) == features[USUAL_WEEKDAY]) + 2 * int(_weekday(time) >= SATURDAY)


@helper
def _weekday(time: int) -> int:
    """Monday is 0."""
    return (time // DAY + FIRST_WEEKDAY) % DAYS_A_WEEK


@helper
def _traffic_within(clock: ClockArrays, start: int, length: int, share: float) -> float:
    """The traffic when this share of that in a stretch of time has passed."""
    before = traffic_before(clock, start)
    return before + share * (traffic_before(clock, start + length) - before)


@helper
def _hour_rank(clock: ClockArrays, time: int) -> float:
    """The share of its day's traffic that has passed, in the middle of the time's tick."""
    midnight, middle = time - time % DAY, time + clock.settings[0].tick // 2
    opens, closes = traffic_before(clock, midnight), traffic_before(clock, midnight + DAY)
    return (traffic_before(clock, middle) - opens) / max(closes - opens, 1e-12)
