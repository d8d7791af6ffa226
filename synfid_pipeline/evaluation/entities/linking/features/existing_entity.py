"""The features of the option that a row joins an existing entity.

They are the prefilter's; then `Timing` and `Behaviour`; `PerKey` for each match key; and `PerQuantity` for each
quantity. Many compare the entity's totals so far with its targets, which are its template's totals. Those are crossed
with the rows left, since an unmet target grows urgent as the rows run out.

Each feature is a cell in a grid of two bins. Where it has more variables, some share a bin as the digits of one number.
"""

from enum import IntEnum

import numpy as np

from .....compiled import at, helper
from ..arrays import Cells, EncodedRows, SamplerState, Templates
from ..bins import (
    DAY,
    HOUR,
    centred_bin,
    clipped_bin,
    count_bin,
    decayed,
    excess_bin,
    fine_score_bin,
    gap_bin,
    log_bin,
    mean_score_bin,
    progress_bin,
    recent_rows_bin,
    score_bin,
    share_bin,
    spend_bin,
    with_flag,
)
from ..records import EntitySummary, Latest, RowRecord
from ..state import holding_of
from . import prefilter
from .layout import set_cell, set_null_cells


class Timing(IntEnum):
    """Whether the entity is due for a row. The gap is the time since its latest."""

    PROGRESS_BY_ROWS_LEFT = 0
    """Near the table's end, an entity that lacks many rows must take them."""
    GAP_BY_TARGET_SIZE = 1
    """Large entities have short gaps."""
    GAP_BY_PREVIOUS_GAP = 2
    """Short gaps come in runs, and habits repeat."""
    LIFETIME_BY_ROWS_SO_FAR = 3
    """How long an entity takes to reach so many rows."""
    GAP_BY_ROWS_IN_DAY = 4
    """Whether a busy day goes on."""
    GAP_BY_ROWS_IN_HOUR = 5
    """Whether a burst goes on."""
    GAP_AGAINST_TABLE_END = 6
    """Whether the gap is longer or shorter than one that spreads the rows left over the rest of the table."""
    GAP_AGAINST_TARGET_END = 7
    """The same, over the rest of the target lifetime."""
    SHORT_GAPS_REMAINING = 8
    """Whether the template still lacks gaps of under an hour or a day, and this is one."""
    GAP_AGAINST_LONGEST = 9
    """The template's longest gap should be reached once, and not passed."""
    GAP_AGAINST_SHORTEST = 10
    """The same for the shortest."""
    BURST_AGAINST_PEAK = 11
    """The same for the template's most rows in an hour."""


class Behaviour(IntEnum):
    """Whether the row's class, amount and place suit the entity."""

    RARE_ROWS_REMAINING = 0
    """Whether the template still lacks rare rows, and whether this row and the last are rare: fraud comes in runs."""
    SPEND_AGAINST_PEAK = 1
    """The template's highest spend in a day should be reached once, and not passed."""
    AMOUNT_BY_RECENT_SPEND = 2
    """What size of payment follows a day of little or much spending."""
    DISTANCE_BY_GAP = 3
    """How far an entity travels in so much time."""


class PerKey(IntEnum):
    """Whether the row's value in a key suits the entity.

    The first three cross something with the entity's *familiarity* with the value: 0 if it is new to all, 1 if only
    others hold it, and from 2 up by the share of the entity's rows that had it, and whether the latest did.
    """

    FAMILIARITY_BY_VALUE = 0
    """A match on a rare value says more than one on a common value."""
    FAMILIARITY_BY_GAP = 1
    """Rows of one session share their values more than distant rows do."""
    FAMILIARITY_BY_LOYALTY = 2
    """With the rows so far: how much of a held value is this entity's, or else whether it has ever changed values."""
    NEW_VALUES_REMAINING = 3
    """Whether the template still lacks different values, and this is a new one."""
    SHARING_BY_RECENCY = 4
    """How many entities hold the value, whether this one had it last, and how long ago anyone did."""
    LATER_ROWS_BY_ROWS_LEFT = 5
    """Whether the entity has room for the later rows with this value or, if that is new to it, with its last one."""
    RECENT_VARIETY_BY_GAP = 6
    """How many different values it has had in the last day, and whether this is one of them."""


class PerQuantity(IntEnum):
    """Whether the row's normal score in a quantity suits the entity."""

    SCORE_BY_TARGET_MEAN = 0
    """Big spenders pay large amounts."""
    SCORE_AGAINST_HIGHEST = 1
    """The template's highest score should be reached once, and not passed."""
    SCORE_AGAINST_LOWEST = 2
    """The same for the lowest."""
    STEP_BY_GAP = 3
    """The change from the entity's last score: exact repeats, and quantities that only drift or only rise."""
    SCORE_AGAINST_MEAN_SO_FAR = 4
    """How closely an entity keeps to its mean, which is better known with more rows."""
    SCORE_AGAINST_HIGHEST_SO_FAR = 5
    """How often an entity sets a new record, and by how much."""


_TIMING, _BEHAVIOUR, _PER_KEY, _PER_QUANTITY = len(Timing), len(Behaviour), len(PerKey), len(PerQuantity)
_EARTH_RADIUS_KM = 6371.0
_NO_PLACE = 15
"""The bin of a distance where either row has no place."""
_MOST_BINS_SHORTER, _MOST_BINS_LONGER = 24, 7
"""How far a gap is told apart from an even one. Far shorter gaps are common, and far longer ones are not."""
HELD = 2
"""The lowest familiarity with a value that the entity holds."""


def first_of_key(key: int, keys: int) -> int:
    """The position of a key's first feature among an option's, where there are `keys` keys."""
    return prefilter.feature_count(keys) + _TIMING + _BEHAVIOUR + _PER_KEY * key


def first_of_quantities(keys: int) -> int:
    """The position of the quantities' features, which come last."""
    return first_of_key(keys, keys)


def feature_count(keys: int, quantities: int) -> int:
    """How many features an option of joining has, with the prefilter's. No other kind of option has more."""
    return first_of_quantities(keys) + _PER_QUANTITY * quantities


@helper
def write_existing_entity_cells(
    table: EncodedRows, state: SamplerState, templates: Templates, row: int, entity: int, cells: Cells, start: int
) -> int:
    """Write the features of the option that `row` joins `entity`, from `cells[start]` on.

    Returns:
        The position after the last.
    """
    latest, so_far = state.latest[entity], state.summary[entity]
    target = templates.summary[latest.template]
    position = prefilter.write_prefilter_cells(table, state, row, entity, cells, start)
    _write_timing(table, row, latest, so_far, target, cells, position)
    position += _TIMING
    _write_behaviour(table.rows[row], latest, so_far, target, cells, position)
    position += _BEHAVIOUR
    for key in range(table.keys.shape[1]):
        _write_key(table, state, templates, row, entity, key, cells, position)
        position += _PER_KEY
    return _write_quantities(table, state, templates, row, entity, cells, position)


@helper
def _write_timing(
    table: EncodedRows, row: int, latest: Latest, so_far: EntitySummary, target: EntitySummary, cells: Cells, start: int
) -> None:
    """Write the `Timing` features from `cells[start]` on: whether the entity is due for a row.

    Args:
        latest: The entity as of its last row.
        so_far, target: Its totals, and its template's.
    """
    seconds = table.rows[row].time - latest.time
    gap, rows_left = gap_bin(seconds), count_bin(latest.rows_left)
    set_cell(cells, start + Timing.PROGRESS_BY_ROWS_LEFT, progress_bin(row, len(table.rows)), rows_left)
    set_cell(cells, start + Timing.GAP_BY_TARGET_SIZE, gap, count_bin(target.rows))
    set_cell(cells, start + Timing.GAP_BY_PREVIOUS_GAP, gap, latest.gap // 2)
    set_cell(cells, start + Timing.LIFETIME_BY_ROWS_SO_FAR, gap_bin(so_far.lifetime + seconds), count_bin(so_far.rows))
    set_cell(cells, start + Timing.GAP_BY_ROWS_IN_DAY, gap, recent_rows_bin(latest.day_rows))
    set_cell(cells, start + Timing.GAP_BY_ROWS_IN_HOUR, gap, recent_rows_bin(latest.hour_rows))

    _write_pace(table.end, seconds, latest, so_far, target, cells, start)
    _write_extreme_timing(seconds, latest, so_far, target, cells, start)


@helper
def _against_even_gap(gap: int, seconds_left: float, gaps_to_come: int) -> int:
    """0 to 31: how many bins a gap is shorter or longer than one that spreads the gaps to come over the time left."""
    even_gap = gap_bin(max(0.0, seconds_left) / gaps_to_come)
    return clipped_bin(gap - even_gap, -_MOST_BINS_SHORTER, _MOST_BINS_LONGER)


@helper
def _write_pace(
    end: float, seconds: float, latest: Latest, so_far: EntitySummary, target: EntitySummary, cells: Cells, start: int
) -> None:
    """Write the `Timing` features that hold a gap of `seconds` against the gaps which the entity has still to have.

    `end` is the time at which the table ends. The other arguments are as in `_write_timing`.
    """
    gap, rows_left = gap_bin(seconds), count_bin(latest.rows_left)
    gaps_to_come = max(latest.rows_left, 1)
    against_table_end = _against_even_gap(gap, end - latest.time, gaps_to_come)
    set_cell(cells, start + Timing.GAP_AGAINST_TABLE_END, against_table_end, rows_left)
    against_target_end = _against_even_gap(gap, target.lifetime - so_far.lifetime, gaps_to_come)
    set_cell(cells, start + Timing.GAP_AGAINST_TARGET_END, against_target_end, rows_left)

    remaining_to_hour = share_bin(target.gaps_to_hour - so_far.gaps_to_hour, gaps_to_come)
    remaining_to_day = share_bin(target.gaps_to_day - so_far.gaps_to_day, gaps_to_come)
    length = (seconds > HOUR) + (seconds > DAY)  # 0 to 2.
    is_last_row = latest.rows_left == 1
    hour_bin = remaining_to_hour * 3 + length
    day_bin = with_flag(remaining_to_day, is_last_row)
    set_cell(cells, start + Timing.SHORT_GAPS_REMAINING, hour_bin, day_bin)


@helper
def _write_extreme_timing(
    seconds: float, latest: Latest, so_far: EntitySummary, target: EntitySummary, cells: Cells, start: int
) -> None:
    """Write the `Timing` features that hold a gap of `seconds` against the template's extreme gaps and busiest hour.

    Each has how far this row would pass the extreme, and whether the entity has reached that already.
    """
    gap, rows_left = gap_bin(seconds), count_bin(latest.rows_left)
    reached = so_far.longest_gap >= target.longest_gap
    against_longest = with_flag(excess_bin(gap, int(target.longest_gap)), reached)
    set_cell(cells, start + Timing.GAP_AGAINST_LONGEST, against_longest, rows_left)
    shortest = int(target.shortest_gap) // 2  # Halved bins are half as fine.
    reached = int(so_far.shortest_gap) // 2 <= shortest
    set_cell(cells, start + Timing.GAP_AGAINST_SHORTEST, with_flag(excess_bin(shortest, gap // 2), reached), rows_left)

    # Decayed counts are fractions: the halves round them, and the further 1 is this row.
    hour_rows = decayed(latest.hour_rows, seconds, HOUR)
    peak = count_bin(target.peak_burst + 0.5)
    excess = clipped_bin(count_bin(hour_rows + 1.5) - peak, -4, 3)
    reached = count_bin(so_far.peak_burst + 0.5) >= peak
    in_burst = hour_rows > 0.5
    set_cell(cells, start + Timing.BURST_AGAINST_PEAK, with_flag(with_flag(excess, reached), in_burst), peak)


@helper
def _write_behaviour(
    this_row: RowRecord, latest: Latest, so_far: EntitySummary, target: EntitySummary, cells: Cells, start: int
) -> None:
    """Write the `Behaviour` features from `cells[start]` on: how the row's class, amount and place suit the entity.

    Args:
        latest: The entity as of its last row.
        so_far, target: Its totals, and its template's.
    """
    seconds, rows_left = this_row.time - latest.time, count_bin(latest.rows_left)
    remaining = share_bin(target.rare_rows - so_far.rare_rows, latest.rows_left)
    with_classes = with_flag(with_flag(remaining, this_row.rare > 0), latest.rare > 0)
    set_cell(cells, start + Behaviour.RARE_ROWS_REMAINING, with_classes, rows_left)

    spent = decayed(latest.day_spend, seconds, DAY)
    peak = spend_bin(target.peak_spend)
    excess = excess_bin(spend_bin(spent + this_row.spend), peak)
    reached = spend_bin(so_far.peak_spend) >= peak
    set_cell(cells, start + Behaviour.SPEND_AGAINST_PEAK, with_flag(excess, reached), rows_left)
    set_cell(cells, start + Behaviour.AMOUNT_BY_RECENT_SPEND, spend_bin(spent), spend_bin(this_row.spend) // 2)

    # Places are points on the unit sphere, so the straight line between two stands for their distance.
    squared_chord = (this_row.x - latest.x) ** 2 + (this_row.y - latest.y) ** 2 + (this_row.z - latest.z) ** 2
    distance = _NO_PLACE if np.isnan(squared_chord) else log_bin(squared_chord * _EARTH_RADIUS_KM**2, 0.5, 14)
    set_cell(cells, start + Behaviour.DISTANCE_BY_GAP, gap_bin(seconds), distance)


@helper
def _write_key(
    table: EncodedRows,
    state: SamplerState,
    templates: Templates,
    row: int,
    entity: int,
    key: int,
    cells: Cells,
    start: int,
) -> None:
    """Write the `PerKey` features from `cells[start]` on: how the row's value in one key, such as a device, suits."""
    now, latest, so_far = table.rows[row].time, state.latest[entity], state.summary[entity]
    seconds = now - latest.time
    gap, rows_so_far, rows_left = gap_bin(seconds), count_bin(so_far.rows), count_bin(latest.rows_left)

    # The key as the row has it, as the entity has used it, and the row's value among all entities and with this one.
    occurrence, use = table.keys[row, key], state.uses[entity, key]
    value = state.values[at(occurrence.value)]
    holding = holding_of(state, entity, key, occurrence.value)
    held = holding.rows > 0
    if held:
        familiarity = with_flag(share_bin(holding.rows, so_far.rows), use.value == occurrence.value)
        loyalty = share_bin(holding.rows, value.rows) // 2  # 0 to 3.
        later_rows = occurrence.later_rows
        age = now - holding.last_time
        freshness = 1 + (age <= DAY) + (age <= HOUR)  # 1 to 3.
    else:
        familiarity = int(value.holders > 0)
        loyalty = int(use.distinct > 1)
        later_rows = use.later_rows
        freshness = 0
    # A feature is a cell in a small table of weights, picked by two bins. `a * 4 + b` packs a third into one of them.
    set_cell(cells, start + PerKey.FAMILIARITY_BY_VALUE, occurrence.value_bin, familiarity)
    set_cell(cells, start + PerKey.FAMILIARITY_BY_GAP, gap, familiarity)
    set_cell(cells, start + PerKey.FAMILIARITY_BY_LOYALTY, min(rows_so_far, 7) * 4 + loyalty, familiarity)
    set_cell(cells, start + PerKey.LATER_ROWS_BY_ROWS_LEFT, with_flag(later_rows, held), rows_left)

    values_to_come = templates.distinct[latest.template, key] - use.distinct
    remaining = share_bin(values_to_come, latest.rows_left)
    has_too_many = values_to_come < 0
    set_cell(cells, start + PerKey.NEW_VALUES_REMAINING, with_flag(with_flag(remaining, held), has_too_many), rows_left)

    # How many entities share the value, and how long ago any of them used it.
    holders = min(7, count_bin(value.holders))
    had_it_last = value.last_holder == entity
    idle = gap_bin(max(0.0, now - value.last_time)) // 2
    set_cell(cells, start + PerKey.SHARING_BY_RECENCY, with_flag(with_flag(holders, held), had_it_last), idle)

    variety = log_bin(decayed(use.day_distinct, seconds, DAY), 2.5, 7)  # 0 to 7: its distinct values of about a day.
    set_cell(cells, start + PerKey.RECENT_VARIETY_BY_GAP, variety * 4 + freshness, gap // 2)


@helper
def _write_quantities(
    table: EncodedRows, state: SamplerState, templates: Templates, row: int, entity: int, cells: Cells, start: int
) -> int:
    """Write the `PerQuantity` features of each quantity, such as the amount, from `cells[start]` on.

    Returns:
        The position after the last.
    """
    latest = state.latest[entity]
    gap = gap_bin(table.rows[row].time - latest.time)
    rows_so_far, rows_left = count_bin(state.summary[entity].rows), count_bin(latest.rows_left)
    for quantity in range(table.scores.shape[1]):
        first = start + quantity * _PER_QUANTITY
        score = table.scores[row, quantity]
        so_far, target = state.ranges[entity, quantity], templates.ranges[latest.template, quantity]
        if np.isnan(score) or so_far.count == 0:
            set_null_cells(cells, first, _PER_QUANTITY)
            continue
        target_mean = mean_score_bin(target.mean)
        set_cell(cells, first + PerQuantity.SCORE_BY_TARGET_MEAN, fine_score_bin(score), target_mean)

        # Against the template's range: how far the score passes each end, and whether the entity has reached that end.
        binned, lowest, highest = score_bin(score), score_bin(target.low), score_bin(target.high)
        against_highest = with_flag(excess_bin(binned, highest), score_bin(so_far.high) >= highest)
        set_cell(cells, first + PerQuantity.SCORE_AGAINST_HIGHEST, against_highest, rows_left)
        against_lowest = with_flag(excess_bin(lowest, binned), score_bin(so_far.low) <= lowest)
        set_cell(cells, first + PerQuantity.SCORE_AGAINST_LOWEST, against_lowest, rows_left)

        # Against the entity's own history.
        set_cell(cells, first + PerQuantity.STEP_BY_GAP, _step_bin(score - so_far.last), gap // 2)
        set_cell(cells, first + PerQuantity.SCORE_AGAINST_MEAN_SO_FAR, fine_score_bin(score - so_far.mean), rows_so_far)

        over_record = centred_bin(score - so_far.high, 6.0, 32)
        experience, height = min(rows_so_far // 2, 3), clipped_bin(binned, 8, 14) // 2  # Each is 0 to 3.
        set_cell(cells, first + PerQuantity.SCORE_AGAINST_HIGHEST_SO_FAR, over_record, experience * 4 + height)
    return start + table.scores.shape[1] * _PER_QUANTITY


@helper
def _step_bin(step: float) -> int:
    """0 to 30: a change in a normal score, on a log scale to either side of 15, which is no change at all."""
    if step == 0:
        return 15
    size = 1 + log_bin(abs(step) * 512, 1.3, 14)  # 1 to 15, for changes from under 1 / 512 to about 3.
    return 15 + size if step > 0 else 15 - size
