"""Keeps an entity's features up to date, row by row. Real and drawn rows pass through these same helpers.

For each row: `begin_row`, `note_day`, `note_time`; `begin_part` and `note_value` for each part; and `end_row`.

A *part* is a column that the model draws, and a *level* the code of one of its values. A number's *score* is its
quantile on a normal scale. *Traffic* is time, counted as the share of all real rows that have passed. `Memory` holds
the features, and `HistoryRows` the rows so far.
"""

import math

from ...compiled import helper
from ...tables.units import DAY, HOUR, SECOND
from .clock import period_at, traffic_at, traffic_before
from .features import UNKNOWN, Memory
from .records import DAY_PARTS, EARLIER, NEW, NONE, NULL, SAME, HistoryRows, Level, Model, Use

LONGEST_PAUSE = 2 * HOUR
"""A longer gap ends a session."""
_TINY = 1e-9
_FADING = 0.25
"""The weight of the latest row in a recent mean."""
_HIGH_SCORE = 0.99
"""Any class but the commonest, or a number in the top sixth."""
NUMBER_MEMORY, _COINCIDENCE = 8, 0.05
"""A number repeats if one of this many rows before had it, and chance would do that less often than this."""


@helper
def begin_entity(memory: Memory, first_row: int, size: int) -> None:
    """Forget the last entity, and begin one whose `size` rows start at `first_row`."""
    for position in range(len(memory.vector)):
        memory.vector[position] = 0
    progress, time = memory.progress[0], memory.time[0]
    progress.first_row, progress.days = first_row, 0
    time.size = size
    time.last_gap = time.second_gap = time.third_gap = UNKNOWN
    for part in range(len(memory.habits)):
        habit, features = memory.habits[part], memory.parts[part]
        habit.latest_row, habit.values, habit.top_count = NONE, 0, 0
        for rare_class in range(2):
            habit.class_rows[rare_class], habit.class_total[rare_class] = 0, 0
        features.last_score = features.highest_score = features.since_high = UNKNOWN


@helper
def end_entity(model: Model, memory: Memory, rows: HistoryRows) -> None:
    """Clear the slots that the entity used."""
    for part in range(len(model.parts)):
        for value in range(int(memory.parts[part].distinct)):
            use_of(model, memory, rows, part, memory.first_uses[part, value]).count = 0


@helper
def traffic_left(model: Model, memory: Memory, rows: HistoryRows, row: int) -> float:
    """The share of all traffic that comes after the entity's previous row."""
    if row == memory.progress[0].first_row:
        return 1.0
    return max(1 - traffic_at(model, rows.time[row - 1]), _TINY)


@helper
def pace_of(model: Model, memory: Memory, rows: HistoryRows, row: int) -> float:
    """A gap in units that carry over between entities and seasons.

    Were the entity's remaining rows spread over the remaining traffic at random, this would be exponential with mean 1.
    """
    after = max(1 - traffic_at(model, rows.time[row]), _TINY)
    return memory.time[0].rows_left * math.log(traffic_left(model, memory, rows, row) / after)


@helper
def within_day(model: Model, time: int) -> float:
    """The share of its day's traffic that comes before this time."""
    midnight = time - time % DAY
    opening, closing = traffic_before(model, midnight), traffic_before(model, midnight + DAY)
    return (traffic_at(model, time) - opening) / (closing - opening) if closing > opening else 0.5


@helper
def begin_row(model: Model, memory: Memory, rows: HistoryRows, row: int) -> None:
    """Set the features that are known before the row's time is."""
    time, first_row = memory.time[0], memory.progress[0].first_row
    time.position = row - first_row
    time.rows_left = time.size - time.position
    time.room = math.log(traffic_left(model, memory, rows, row) / (time.rows_left + 1))
    if time.position > 1:
        taken = time.last_traffic - traffic_at(model, rows.time[first_row])
        time.hurry = time.room - math.log(max(taken, _TINY) / (time.position - 1))
    time.pause_rate_left = time.pauses_left / time.rows_left
    for part in range(len(model.parts)):
        is_counted = model.parts[part].is_category or model.parts[part].is_class
        memory.parts[part].rate_left = memory.parts[part].left / time.rows_left if is_counted else 0
    memory.progress[0].rare_class = 0


@helper
def note_day(memory: Memory, rows: HistoryRows, row: int) -> None:
    """Set the features that follow from the row's date."""
    time, day = memory.time[0], rows.time[row] // DAY
    time.days_skipped = day - rows.time[row - 1] // DAY if time.position else UNKNOWN
    time.weekday = (day + 3) % 7  # 1970 began on a Thursday.


@helper
def note_time(model: Model, memory: Memory, rows: HistoryRows, row: int) -> None:
    """Set the features that follow from the row's final time."""
    time, progress, now = memory.time[0], memory.progress[0], rows.time[row]
    time.gap = (now - rows.time[row - 1]) / SECOND if time.position else UNKNOWN
    time.pace = math.log(max(pace_of(model, memory, rows, row), 0) + 1e-4)
    time.hour = now % DAY / HOUR
    time.traffic = traffic_at(model, now)
    time.since_first = (now - rows.time[progress.first_row]) / SECOND
    progress.day_part = now % DAY * DAY_PARTS // DAY


@helper
def slot_of(model: Model, memory: Memory, part: int, level: int, origin: int) -> int:
    """Where `memory.uses` counts a value of a category."""
    if origin == NONE:
        return memory.habits[part].first_slot + level
    return memory.habits[part].first_slot + model.parts[part].levels + origin - memory.progress[0].first_row


@helper
def use_of(model: Model, memory: Memory, rows: HistoryRows, part: int, row: int) -> Use:
    """How often and when the entity has had the value that this row has."""
    return memory.uses[slot_of(model, memory, part, rows.level[row, part], rows.origin[row, part])]


@helper
def level_of(model: Model, rows: HistoryRows, part: int, row: int) -> Level:
    """The record of the level that this row has in this part. It must not be null."""
    return model.levels[model.parts[part].first_level + rows.level[row, part]]


@helper
def lift_of(model: Model, memory: Memory, rows: HistoryRows, part: int, row: int) -> float:
    """How well the value that `row` has suits the hour and the class of the row in hand."""
    traits, progress = model.traits[level_of(model, rows, part, row).traits], memory.progress[0]
    return traits.hour_lift[progress.day_part] + traits.class_lift[progress.rare_class]


@helper
def is_rare_class(model: Model, rows: HistoryRows, row: int) -> bool:
    """Classes are numbered from the commonest."""
    label = model.settings[0].label
    return label != NONE and rows.level[row, label] > 0


@helper
def begin_part(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int) -> None:
    """Set the part's features that depend on the row's time and class, before its value is known."""
    features, habit, rare_class = memory.parts[part], memory.habits[part], memory.progress[0].rare_class
    count = habit.class_rows[rare_class]
    # One imagined row at the overall median keeps an entity's first rows from counting for too much.
    features.usual_score = habit.class_total[rare_class] / (count + 1)
    if features.budget != UNKNOWN and not rare_class and not model.parts[part].is_class:
        features.usual_score = features.budget
    if not model.parts[part].is_category:
        gap = max(memory.time[0].gap, 0)
        features.excess_6h *= 0.5 ** (gap / (6 * 3600))
        features.excess_4d *= 0.5 ** (gap / (4 * 86400))
    features.surroundings = model.surroundings[period_at(model, rows.time[row]), part]
    if model.parts[part].is_category and habit.latest_row != NONE:
        features.last_lift = lift_of(model, memory, rows, part, habit.latest_row)


@helper
def repeated_after(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int) -> int:
    """How many rows ago the entity had this number, where that is no coincidence; otherwise 0."""
    share = level_of(model, rows, part, row).share
    for lag in range(1, min(NUMBER_MEMORY, row - memory.progress[0].first_row) + 1):
        if rows.level[row - lag, part] == rows.level[row, part] and share * lag < _COINCIDENCE:
            return lag
    return 0


@helper
def note_value(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int) -> None:
    """Set the features that follow from the row's value in this part, for the parts after it."""
    features, settings = memory.parts[part], model.settings[0]
    if rows.level[row, part] == NONE:
        features.move = NULL
        features.score = features.popularity = features.share = features.last_amount = UNKNOWN
        features.typical_amount = features.first_axis = features.second_axis = 0
        return

    level = level_of(model, rows, part, row)
    features.score = level.score
    if not model.parts[part].is_category:
        lag = repeated_after(model, memory, rows, row, part)
        features.move = NEW if lag == 0 else SAME if lag == 1 else EARLIER
        if part == settings.label:
            memory.progress[0].rare_class = is_rare_class(model, rows, row)
        return

    use, traits = use_of(model, memory, rows, part, row), model.traits[level.traits]
    features.move = NEW if use.count == 0 else SAME if use.latest_row == memory.habits[part].latest_row else EARLIER
    features.popularity = level.popularity
    features.share = use.count / max(memory.habits[part].values, 1)
    features.typical_amount = traits.amount
    features.first_axis, features.second_axis = traits.first_axis, traits.second_axis
    features.last_amount = UNKNOWN
    if use.count and settings.amount != NONE and rows.level[use.latest_row, settings.amount] != NONE:
        features.last_amount = level_of(model, rows, settings.amount, use.latest_row).score


@helper
def end_row(model: Model, memory: Memory, rows: HistoryRows, row: int) -> None:
    """Make the row part of the entity's history."""
    _remember_time(model, memory, rows, row)
    for part in range(len(model.parts)):
        features, weight = memory.parts[part], 1 / (memory.time[0].position + 1)
        features.last_move = features.move
        features.new_rate += ((features.move == NEW) - features.new_rate) * weight
        features.same_rate += ((features.move == SAME) - features.same_rate) * weight
        features.null_rate += ((features.move == NULL) - features.null_rate) * weight
        features.recent_new_rate += ((features.move == NEW) - features.recent_new_rate) * max(weight, _FADING / 2)
        if features.move == NULL:
            continue
        habit = memory.habits[part]
        habit.values += 1
        same_level = habit.latest_row != NONE and rows.level[habit.latest_row, part] == rows.level[row, part]
        features.run = features.run + 1 if same_level else 1
        habit.latest_row = row
        if model.parts[part].is_category:
            features.left -= features.move == NEW and features.distinct > 0
            _remember_category(model, memory, rows, row, part)
        else:
            features.left -= model.parts[part].is_class and rows.level[row, part] > 0
            _remember_number(memory, rows, row, part)


@helper
def _remember_time(model: Model, memory: Memory, rows: HistoryRows, row: int) -> None:
    """Add the row's gap and hour to the entity's running figures."""
    time, progress = memory.time[0], memory.progress[0]
    if time.position:
        paused = time.gap < LONGEST_PAUSE / SECOND
        time.pauses_left -= paused
        time.last_pace = time.pace
        time.mean_pace += (time.pace - time.mean_pace) / time.position
        time.recent_pace += (time.pace - time.recent_pace) * max(1 / time.position, _FADING)
        time.pause_rate += (paused - time.pause_rate) / time.position
        time.session = time.session + 1 if paused else 0
        time.last_gap, time.second_gap, time.third_gap = time.gap, time.last_gap, time.second_gap

    gap = max(time.gap, 0)
    time.count_10m = 1 + time.count_10m * 0.5 ** (gap / 600)
    time.count_1h = 1 + time.count_1h * 0.5 ** (gap / 3600)
    time.count_1d = 1 + time.count_1d * 0.5 ** (gap / 86400)
    time.count_7d = 1 + time.count_7d * 0.5 ** (gap / (7 * 86400))
    time.count_60d = 1 + time.count_60d * 0.5 ** (gap / (60 * 86400))
    time.last_traffic, time.last_hour, time.last_weekday = time.traffic, time.hour, time.weekday

    time.rows_today = time.rows_today + 1 if time.days_skipped == 0 else 1
    if time.rows_today == 1:
        progress.days += 1
        time.last_within_day = within_day(model, rows.time[row])
        time.usual_within_day += (time.last_within_day - time.usual_within_day) / progress.days


@helper
def _remember_category(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int) -> None:
    """Count the row's value among the entity's."""
    features, habit, use = memory.parts[part], memory.habits[part], use_of(model, memory, rows, part, row)
    if use.count == 0:
        memory.first_uses[part, int(features.distinct)] = row
        features.distinct += 1
    use.count += 1
    use.latest_row = row
    habit.top_count = max(habit.top_count, use.count)
    features.last_share = use.count / habit.values
    features.top_share = habit.top_count / habit.values
    features.last_score = features.popularity
    features.mean_score += (features.popularity - features.mean_score) / habit.values


@helper
def _remember_number(memory: Memory, rows: HistoryRows, row: int, part: int) -> None:
    """Add the row's score to the entity's running figures."""
    features, habit, rare_class = memory.parts[part], memory.habits[part], memory.progress[0].rare_class
    score = features.score
    deviation = score - features.mean_score
    features.mean_score += deviation / habit.values
    features.score_variance += (deviation * (score - features.mean_score) - features.score_variance) / habit.values
    features.recent_score += (score - features.recent_score) * max(1 / habit.values, _FADING)
    features.last_score = score
    features.excess_6h += score - features.usual_score
    features.excess_4d += score - features.usual_score
    features.highest_score = max(features.highest_score, score)
    habit.class_rows[rare_class] += 1
    habit.class_total[rare_class] += score
    if score > _HIGH_SCORE:
        habit.high_time = rows.time[row]
    if features.highest_score > _HIGH_SCORE:
        features.since_high = (rows.time[row] - habit.high_time) / SECOND
