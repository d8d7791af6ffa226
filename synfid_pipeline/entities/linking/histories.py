"""What the linker remembers of each entity as it goes through a table's rows in time order.

Its memory and its cost per row do not grow with an entity's size. In `EntityHistories`, `latest` is an entity's state
at its last row, and `summary` its totals. A *key* is a column whose values recur within an entity, such as a device,
and a *measure* a numeric one. Each key value has a hash table of *holdings*: an entity that has had the value, stored
plus 1 so that 0 is a free slot, and on how many rows. A *milestone* is reached once, such as an entity's third row.
"""

import numpy as np

from ...compiled import Floats, Ints, Longs, at, helper, kernel
from . import records
from .arrays import EncodedRows, EntityHistories, Holdings
from .bins import DAY, HOUR, NO_GAP, faded, gap_bin, int64
from .pacing import MILESTONES, count_milestones
from .records import EntitySummary, Holding, Latest, RowFacts, Value

_STRETCHES = 64
"""The real table's course is noted after each of so many equal stretches of rows."""


def blank_histories(table: EncodedRows, rows_per_value: Longs, entities: int) -> EntityHistories:
    """Histories before the first row of `table`, with room for so many entities."""
    keys, measures = table.keys.shape[1], table.scores.shape[1]
    # Each value's hash table starts with two slots, and has room to grow in place to twice its most holders.
    most_holders = np.minimum(rows_per_value, entities)
    most_slots = 2 ** np.ceil(np.log2(2 * most_holders)).astype(np.int64)
    values = np.zeros(len(rows_per_value), records.VALUE)
    values["first_slot"] = np.cumsum(most_slots) - most_slots
    values["slots"] = 2
    values["last_holder"] = -1
    return EntityHistories(
        entity=np.empty(len(table.facts), np.int32),
        latest=np.zeros(entities, records.LATEST),
        summary=np.zeros(entities, records.SUMMARY),
        uses=np.zeros((entities, keys), records.KEY_USE),
        marks=np.zeros((entities, keys), np.int64),
        ranges=np.zeros((entities, measures), records.RANGE),
        values=values,
        holdings=np.zeros(most_slots.sum() + 1, records.HOLDING),
        spare_holdings=np.zeros(most_slots.max(), records.HOLDING),
        milestones=np.zeros(MILESTONES, np.int64),
        tally=np.zeros(1, records.TALLY),
    )


def replay(table: EncodedRows, rows_per_value: Longs, owners: Ints) -> tuple[EntityHistories, Floats]:
    """Go through a table whose rows' entities, `owners`, are known.

    Returns:
        The histories at its end.
        Its course, (checkpoint, milestone): the entities that had reached each milestone, per row of the table.
    """
    histories = blank_histories(table, rows_per_value, entities=int(owners.max()) + 1)
    checkpoints = np.arange(_STRETCHES + 1) * len(owners) // _STRETCHES
    course = np.zeros((len(checkpoints), MILESTONES))
    for checkpoint in range(1, len(checkpoints)):
        _remember_rows(table, histories, owners, checkpoints[checkpoint - 1], checkpoints[checkpoint])
        course[checkpoint] = histories.milestones / len(owners)
    return histories, course


@kernel
def _remember_rows(table: EncodedRows, histories: EntityHistories, owners: Ints, start: int, stop: int) -> None:
    """Add each row from `start` to before `stop` to its owner's history."""
    for row in range(start, stop):
        remember(table, histories, row, int64(owners[row]))


@helper
def may_hold(histories: EntityHistories, entity: int, key: int, code: int) -> int:
    """0 if the entity never had the value with this code, and 1 if it probably has."""
    return int(histories.marks[at(entity), key] >> (code & 63) & 1)


@helper
def holding_of(histories: EntityHistories, entity: int, key: int, code: int) -> Holding:
    """The entity's holding of the value with this code, only to be read. It has 0 rows if the entity never had it."""
    if may_hold(histories, entity, key, code):
        return _slot(histories.holdings, histories.values[at(code)], entity)
    return histories.holdings[at(len(histories.holdings) - 1)]


@helper
def remember(table: EncodedRows, histories: EntityHistories, row: int, entity: int) -> None:
    """Add a row to an entity's history."""
    facts, latest, summary = table.facts[row], histories.latest[entity], histories.summary[entity]
    seconds = facts.time - latest.time
    histories.entity[row] = entity
    count_milestones(histories.milestones, facts, int64(summary.rows), int64(latest.classes), int64(latest.tier))
    if summary.rows:
        _remember_gap(latest, summary, seconds)
    else:
        latest.gap = NO_GAP
        summary.shortest_gap = NO_GAP
        summary.start = row / len(table.facts)
    latest.row = row
    _remember_facts(latest, summary, facts, seconds)
    _remember_keys(table, histories, row, entity, seconds)
    _remember_measures(table, histories, row, entity)


@helper
def _remember_gap(latest: Latest, summary: EntitySummary, seconds: float) -> None:
    """Count a gap of so many seconds between two of an entity's rows."""
    latest.gap = gap_bin(seconds)
    summary.gaps_to_hour += seconds <= HOUR
    summary.gaps_to_day += HOUR < seconds <= DAY
    summary.shortest_gap = min(summary.shortest_gap, latest.gap)
    summary.longest_gap = max(summary.longest_gap, latest.gap)
    summary.lifetime += seconds


@helper
def _remember_facts(latest: Latest, summary: EntitySummary, facts: RowFacts, seconds: float) -> None:
    """Bring an entity's totals up to a row that comes `seconds` after its last."""
    latest.hour_rows = faded(latest.hour_rows, seconds, HOUR) + 1
    latest.day_rows = faded(latest.day_rows, seconds, DAY) + 1
    latest.day_spend = faded(latest.day_spend, seconds, DAY) + facts.spend
    latest.time = facts.time
    latest.x, latest.y, latest.z = facts.x, facts.y, facts.z
    latest.rare = facts.rare
    latest.classes |= 1 << facts.rare
    latest.tier = max(latest.tier, facts.tier)
    summary.rows += 1
    summary.rare_rows += facts.rare
    summary.peak_spend = max(summary.peak_spend, latest.day_spend)
    summary.peak_burst = max(summary.peak_burst, latest.hour_rows)


@helper
def _remember_keys(table: EncodedRows, histories: EntityHistories, row: int, entity: int, seconds: float) -> None:
    """Make the entity a holder of each value of a row that comes `seconds` after its last."""
    now = table.facts[row].time
    for key in range(table.keys.shape[1]):
        occurrence, use = table.keys[row, key], histories.uses[entity, key]
        value = histories.values[occurrence.value]
        holding = _slot(histories.holdings, value, entity)
        is_new = holding.rows == 0

        is_new_today = is_new or now - holding.last_time > DAY
        use.day_distinct = faded(use.day_distinct, seconds, DAY) + is_new_today
        use.value, use.later_rows = occurrence.value, occurrence.later_rows

        holding.holder, holding.last_time = entity + 1, now
        holding.rows += 1
        value.last_holder, value.last_time = entity, now
        value.rows += 1
        if holding.rows > value.main_rows:
            value.main_holder, value.main_rows = entity, holding.rows

        if is_new:
            use.distinct += 1
            histories.marks[entity, key] |= 1 << (occurrence.value & 63)
            value.holders += 1
            if 2 * value.holders > value.slots:
                _double_slots(histories.holdings, histories.spare_holdings, value)


@helper
def _remember_measures(table: EncodedRows, histories: EntityHistories, row: int, entity: int) -> None:
    """Add the row's normal scores to the entity's ranges."""
    for measure in range(table.scores.shape[1]):
        score, so_far = table.scores[row, measure], histories.ranges[entity, measure]
        if np.isnan(score):
            continue
        if so_far.count:
            so_far.low, so_far.high = min(so_far.low, score), max(so_far.high, score)
        else:
            so_far.low, so_far.high = score, score
        so_far.count += 1
        so_far.mean += (score - so_far.mean) / so_far.count
        so_far.last = score


@helper
def _slot(holdings: Holdings, value: Value, entity: int) -> Holding:
    """The entity's slot in the value's hash table, by linear probing; a free one if it never had the value."""
    slot = (entity * 0x9E3779B1 >> 15) & (value.slots - 1)  # Knuth's multiplicative hash.
    holding = holdings[at(value.first_slot + slot)]
    while holding.holder != 0 and holding.holder != entity + 1:
        slot = (slot + 1) & (value.slots - 1)
        holding = holdings[at(value.first_slot + slot)]
    return holding


@helper
def _double_slots(holdings: Holdings, spare: Holdings, value: Value) -> None:
    """Grow a value's hash table. It stays a quarter full, so a few neighbouring slots are a sample of the holders."""
    old_slots = value.slots
    for slot in range(old_slots):
        holding = holdings[value.first_slot + slot]
        _copy(holding, spare[slot])
        holding.holder, holding.rows = 0, 0
    value.slots *= 2
    for slot in range(old_slots):
        if spare[slot].holder:
            _copy(spare[slot], _slot(holdings, value, spare[slot].holder - 1))


@helper
def _copy(source: Holding, target: Holding) -> None:
    target.holder, target.rows, target.last_time = source.holder, source.rows, source.last_time
