"""What an option is judged by. Its score is a sum of weights, one from each of some small tables.

Each function writes the option's cell in every table, in a fixed order, and returns the place after the last.
A table is indexed by two bins, of up to 32 and up to 16.
"""

from typing import Any

import numpy as np

from ..compiled import Floats, at, helper
from .bins import DAY, HOUR, count_bin, faded, gap_bin, log2, log_bin, score_bin, share_bin, within
from .histories import held

CELLS = 32 * 16
NULL = CELLS - 1

JOINING, BEGINNING, PROFILE, CONTEXTS = 0, 4, 6, 8
"""Each kind of option has its own tables. The contexts that follow a kind's first correct its weights for rows of
a rare class, and for entities that have had no row of this row's class."""
_SHARPNESS, _MEASURE_SHARPNESS = 1.2, 1.35
_CONSTANT, _CHANGE_OF_CONSTANT = 0.99, 3.0
"""A key that agrees this well is taken for a constant of the entity, and a change in it costs this much more."""


def tables(keys: int, measures: int) -> int:
    """As many as `joining` has, which has the most."""
    return 18 + 8 * keys + 6 * measures


def _first_of_key(keys: int, k: int) -> int:
    """The table of `joining` whose second bin is under 2 where the entity never had the value."""
    return 18 + keys + 7 * k


def first_weights(agreement: Floats, measures: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the glances to start from: the more a key recurs within entities, the more a match counts."""
    keys = len(agreement)
    weights = np.zeros((CONTEXTS, tables(keys, measures), 32, 16), np.float32)
    glances = np.zeros((BEGINNING, 2 + keys, 32, 16), np.float32)
    for k, bonus in enumerate(-0.7 * np.log(1.001 - agreement)):
        weights[JOINING, _first_of_key(keys, k), :, :2] = glances[JOINING, 1 + k, :, :8] = -bonus
    return weights.reshape(CONTEXTS, -1), glances.reshape(BEGINNING, -1)


def sharpened(weights: np.ndarray, agreement: Floats, measures: int) -> np.ndarray:
    """For linking. The weights were fitted on true histories, and each wrong link blurs an entity for good."""
    own = weights.reshape(len(weights), CONTEXTS, -1, 32, 16) * np.float32(_SHARPNESS)
    own[:, :BEGINNING, own.shape[2] - 6 * measures :] *= _MEASURE_SHARPNESS
    for k in np.flatnonzero(agreement > _CONSTANT):
        own[:, :BEGINNING, _first_of_key(len(agreement), int(k)), :, :2] -= _CHANGE_OF_CONSTANT
    return own.reshape(weights.shape)


@helper
def _put(cells: Any, place: int, first: int, second: int) -> int:
    cells[at(place)] = first * 16 + second
    return place + 1


@helper
def _nulls(cells: Any, place: int, count: int) -> int:
    for own in range(place, place + count):
        cells[at(own)] = NULL
    return place + count


@helper
def _progress_bin(rows: Any, i: int) -> int:
    """Finer near both ends of the table."""
    return score_bin(log2(i + 1) - log2(len(rows.facts) - i), 1.5, 32)


@helper
def _spend_level(spend: Any) -> int:
    return log_bin(4 * spend, 1.5, 31)


@helper
def _level(score: Any) -> int:
    return score_bin(score, 2.0, 16)


@helper
def joining_context(row: Any, latest: Any) -> int:
    return int(JOINING + row.rare + 2 * (1 - (latest.classes >> row.rare & 1)))


@helper
def glance(rows: Any, histories: Any, i: int, entity: int, cells: Any, place: int) -> int:
    """A quick look at row i as an entity's next row, which spares most candidates the full one."""
    latest = histories.latest[at(entity)]
    left = count_bin(latest.left)
    place = _put(cells, place, gap_bin(rows.facts[at(i)].time - latest.time), left)
    for k in range(rows.keys.shape[1]):
        key = rows.keys[at(i), k]
        marked = histories.marks[at(entity), k] >> (key.value & 63) & 1
        place = _put(cells, place, key.sort, marked * 8 + left // 2)
    if rows.scores.shape[1] and rows.scores[i, 0] == rows.scores[i, 0]:
        level = _level(rows.scores[i, 0])
        return _put(cells, place, within(level - latest.high, -11, 4), within(latest.low - level, -11, 4))
    return _nulls(cells, place, 1)


@helper
def note_limits(profiles: Any, latest: Any) -> None:
    """Keep the profile's range in the first measure where `glance` has it at hand."""
    if profiles.ranges.shape[1]:
        whole = profiles.ranges[latest.profile, 0]
        latest.low, latest.high = _level(whole.low), _level(whole.high)


@helper
def joining(rows: Any, histories: Any, profiles: Any, i: int, entity: int, cells: Any, place: int) -> int:
    """Row i as the next row of an entity that has begun."""
    row, latest, done = rows.facts[i], histories.latest[entity], histories.summary[entity]
    plan, gap = profiles.summary[latest.profile], row.time - latest.time
    pause, had, left = gap_bin(gap), count_bin(done.rows), count_bin(latest.left)
    place = _put(cells, place, _progress_bin(rows, i), left)
    place = _timing(rows, row, latest, done, plan, cells, place)
    place = _put(cells, place, (share_bin(plan.rare - done.rare, latest.left) * 2 + row.rare) * 2 + latest.rare, left)

    spent = faded(latest.spend, gap, DAY)
    level, peak = _spend_level(spent + row.spend), _spend_level(plan.spend)
    place = _put(cells, place, within(level - peak, -11, 4) * 2 + (_spend_level(done.spend) >= peak), left)
    place = _put(cells, place, _spend_level(spent), _spend_level(row.spend) // 2)

    chord = (row.x - latest.x) ** 2 + (row.y - latest.y) ** 2 + (row.z - latest.z) ** 2
    place = _put(cells, place, pause, log_bin(chord * 6371.0**2, 0.5, 14) if chord == chord else 15)

    for k in range(rows.keys.shape[1]):
        key, use = rows.keys[i, k], histories.uses[entity, k]
        value = histories.values[at(key.value)]
        own = held(histories, entity, k, key.value)
        seen, since = own.count > 0, row.time - own.time
        # A value that the entity never had is either new to all, or another's.
        state = share_bin(own.count, done.rows) * 2 + (use.value == key.value if seen else value.holders > 0)
        lacking = profiles.distinct[latest.profile, k] - use.distinct
        crowd = min(7, count_bin(value.holders))
        fresh = 1 + (since <= DAY) + (since <= HOUR) if seen else 0
        place = _put(cells, place, key.sort, state)
        place = _put(cells, place, pause, state)
        place = _put(
            cells, place, min(had, 7) * 4 + (share_bin(own.count, value.rows) // 2 if seen else use.distinct > 1), state
        )
        place = _put(cells, place, (share_bin(lacking, latest.left) * 2 + seen) * 2 + (lacking < 0), left)
        place = _put(
            cells,
            place,
            (crowd * 2 + seen) * 2 + (value.holder == entity),
            gap_bin(max(0.0, row.time - value.time)) // 2,
        )
        place = _put(cells, place, (key.ahead if seen else use.ahead) * 2 + seen, left)
        place = _put(cells, place, log_bin(faded(use.recent, gap, DAY), 2.5, 7) * 4 + fresh, pause // 2)

    for m in range(rows.scores.shape[1]):
        score, so_far, whole = rows.scores[i, m], histories.ranges[entity, m], profiles.ranges[latest.profile, m]
        if score != score or so_far.count == 0:
            place = _nulls(cells, place, 6)
            continue
        level, low, high, step = _level(score), _level(whole.low), _level(whole.high), score - so_far.last
        away = 0 if step == 0 else 1 + log_bin(abs(step) * 512, 1.3, 14)
        place = _put(cells, place, score_bin(score, 4.0, 32), score_bin(whole.mean, 3.0, 16))
        place = _put(cells, place, within(level - high, -11, 4) * 2 + (_level(so_far.high) >= high), left)
        place = _put(cells, place, within(low - level, -11, 4) * 2 + (_level(so_far.low) <= low), left)
        place = _put(cells, place, 15 + (away if step > 0 else -away), pause // 2)
        place = _put(cells, place, score_bin(score - so_far.mean, 4.0, 32), had)
        place = _put(
            cells, place, score_bin(score - so_far.high, 6.0, 32), min(had // 2, 3) * 4 + within(level, 8, 14) // 2
        )
    return place


@helper
def _timing(rows: Any, row: Any, latest: Any, done: Any, plan: Any, cells: Any, place: int) -> int:
    gap = row.time - latest.time
    pause, left, to_come = gap_bin(gap), count_bin(latest.left), max(latest.left, 1)
    hour = faded(latest.hour, gap, HOUR)
    place = _put(cells, place, pause, count_bin(plan.rows))
    place = _put(cells, place, pause, latest.gap // 2)
    place = _put(cells, place, gap_bin(done.span + gap), count_bin(done.rows))
    place = _put(cells, place, pause, log_bin(latest.day, 3.0, 15))
    place = _put(cells, place, pause, log_bin(latest.hour, 3.0, 15))
    # The gap against those that would spread the remaining rows over the table, and over the profile's lifetime.
    spread = gap_bin(max(0.0, rows.end - latest.time) / to_come)
    place = _put(cells, place, within(pause - spread, -24, 7), left)
    place = _put(cells, place, within(pause - gap_bin(max(0.0, plan.span - done.span) / to_come), -24, 7), left)
    hourly, daily = share_bin(plan.hourly - done.hourly, to_come), share_bin(plan.daily - done.daily, to_come)
    place = _put(cells, place, hourly * 3 + (gap > HOUR) + (gap > DAY), daily * 2 + (latest.left == 1))
    place = _put(cells, place, within(pause - int(plan.longest), -11, 4) * 2 + (done.longest >= plan.longest), left)
    shortest = int(plan.shortest) // 2
    place = _put(cells, place, within(shortest - pause // 2, -11, 4) * 2 + (int(done.shortest) // 2 <= shortest), left)
    burst = count_bin(plan.burst + 0.5)
    excess = within(count_bin(hour + 1.5) - burst, -4, 3)
    return _put(cells, place, (excess * 2 + (count_bin(done.burst + 0.5) >= burst)) * 2 + (hour > 0.5), burst)


@helper
def beginning(rows: Any, histories: Any, i: int, cells: Any, place: int) -> int:
    """Row i as the first row of an entity."""
    place = _put(cells, place, _progress_bin(rows, i), 0)
    for k in range(rows.keys.shape[1]):
        key = rows.keys[i, k]
        value = histories.values[key.value]
        crowd = count_bin(value.holders)
        place = _put(cells, place, key.sort, min(crowd, 3))
        place = _put(cells, place, key.ahead, min(crowd, 3))
        place = _put(cells, place, gap_bin(max(0.0, rows.facts[i].time - value.time)) if crowd else 31, min(crowd, 3))
    for m in range(rows.scores.shape[1]):
        score = rows.scores[i, m]
        place = _put(cells, place, score_bin(score, 4.0, 32), 0) if score == score else _nulls(cells, place, 1)
    return place


@helper
def suiting(rows: Any, histories: Any, profiles: Any, i: int, profile: int, cells: Any, place: int) -> int:
    """A profile for the entity that row i begins."""
    row, plan = rows.facts[i], profiles.summary[profile]
    size = count_bin(plan.rows)
    place = _put(cells, place, _progress_bin(rows, i), size)
    place = _put(cells, place, score_bin(np.cbrt(i / len(rows.facts)) - np.cbrt(plan.start), 6.0, 12), size)
    place = _put(cells, place, score_bin(log2(1 + plan.span) - log2(1 + max(0.0, rows.end - row.time)), 2.0, 32), size)
    place = _put(cells, place, share_bin(plan.rare, plan.rows) * 2 + row.rare, size)
    place = _put(cells, place, within(_spend_level(row.spend) - _spend_level(plan.spend), -11, 4), size)
    for k in range(rows.keys.shape[1]):
        key = rows.keys[i, k]
        fresh = histories.values[key.value].holders == 0
        place = _put(cells, place, key.sort, size)
        place = _put(cells, place, key.ahead * 2 + fresh, size)
        place = _put(cells, place, key.soon * 2 + fresh, int(plan.shortest) // 2)
        place = _put(cells, place, key.sort, share_bin(profiles.distinct[profile, k] - 1, plan.rows - 1))
    for m in range(rows.scores.shape[1]):
        score, whole = rows.scores[i, m], profiles.ranges[profile, m]
        if score != score or whole.count == 0:
            place = _nulls(cells, place, 3)
            continue
        place = _put(cells, place, score_bin(score, 4.0, 32), score_bin(whole.mean, 3.0, 16))
        place = _put(cells, place, within(_level(score) - _level(whole.high), -11, 4), size)
        place = _put(cells, place, within(_level(whole.low) - _level(score), -11, 4), size)
    return place
