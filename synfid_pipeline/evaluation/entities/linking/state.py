"""The sampler's state: running totals for each entity, and for each value of a key the entities that have had it.

The memory and the cost per row do not grow with an entity's size. Each value has an open-addressing hash table of its
holders, and each entity a Bloom filter of its values, which spares most look-ups.
"""

import numpy as np

from ....compiled import Floats, Ints, Longs, at, helper, kernel
from . import records
from .arrays import EncodedRows, Holdings, SamplerState
from .bins import DAY, HOUR, NO_GAP, decayed, gap_bin, int64
from .controller import MILESTONES, count_milestones
from .records import EntitySummary, Holding, Latest, RowRecord, Value

_STRETCHES = 64
"""The controller's setpoints are taken after each of so many equal stretches of rows."""
_BLOOM_MASK = 63
"""A value's bit in a one-word Bloom filter is the last six bits of its code."""
_KNUTH_MULTIPLIER = 0x9E3779B1
"""For multiplicative hashing: a prime near 2**32 over the golden ratio."""


def initial_state(table: EncodedRows, rows_per_value: Longs, entities: int) -> SamplerState:
    """The state before the first row of `table`.

    Args:
        rows_per_value: (value,), which bounds each value's number of holders.
        entities: How many to make room for.
    """
    keys, quantities = table.keys.shape[1], table.scores.shape[1]
    # Each value's hash table starts with two slots, and has room to grow in place to twice its most holders.
    most_holders = np.minimum(rows_per_value, entities)
    most_slots = 2 ** np.ceil(np.log2(2 * most_holders)).astype(np.int64)
    values = np.zeros(len(rows_per_value), records.VALUE)
    values["first_slot"] = np.cumsum(most_slots) - most_slots
    values["slots"] = 2
    values["last_holder"] = -1
    return SamplerState(
        entity=np.empty(len(table.rows), np.int32),
        latest=np.zeros(entities, records.LATEST),
        summary=np.zeros(entities, records.SUMMARY),
        uses=np.zeros((entities, keys), records.KEY_USE),
        bloom_filters=np.zeros((entities, keys), np.int64),
        ranges=np.zeros((entities, quantities), records.RANGE),
        values=values,
        holdings=np.zeros(most_slots.sum() + 1, records.HOLDING),
        spare_holdings=np.zeros(most_slots.max(), records.HOLDING),
        milestones=np.zeros(MILESTONES, np.int64),
        counters=np.zeros(1, records.COUNTERS),
    )


def replay(table: EncodedRows, rows_per_value: Longs, real_entities: Ints) -> tuple[SamplerState, Floats]:
    """Go through a table whose entities are known.

    Args:
        rows_per_value: (value,)
        real_entities: (row,), each row's entity.

    Returns:
        The state after the last row.
        The controller's setpoints, (checkpoint, milestone): the entities that had reached each, per row of the table.
    """
    state = initial_state(table, rows_per_value, entities=int(real_entities.max()) + 1)
    checkpoints = np.arange(_STRETCHES + 1) * len(real_entities) // _STRETCHES
    setpoints = np.zeros((len(checkpoints), MILESTONES))
    for checkpoint in range(1, len(checkpoints)):
        _add_rows(table, state, real_entities, checkpoints[checkpoint - 1], checkpoints[checkpoint])
        setpoints[checkpoint] = state.milestones / len(real_entities)
    return state, setpoints


@kernel
def _add_rows(table: EncodedRows, state: SamplerState, real_entities: Ints, start: int, stop: int) -> None:
    """Add each row from `start` to before `stop` to the history of its entity in `real_entities`, (row,)."""
    for row in range(start, stop):
        add_row(table, state, row, int64(real_entities[row]))


@helper
def may_hold(state: SamplerState, entity: int, key: int, code: int) -> int:
    """0 if the entity never had the value with this code, and 1 if it probably has."""
    return int(state.bloom_filters[at(entity), key] >> (code & _BLOOM_MASK) & 1)


@helper
def holding_of(state: SamplerState, entity: int, key: int, code: int) -> Holding:
    """The entity's holding of the value with this code, only to be read. It has 0 rows if the entity never had it."""
    if may_hold(state, entity, key, code):
        return _slot(state.holdings, state.values[at(code)], entity)
    return state.holdings[at(len(state.holdings) - 1)]


@helper
def add_row(table: EncodedRows, state: SamplerState, row: int, entity: int) -> None:
    """Add a row to an entity's history."""
    this_row, latest, summary = table.rows[row], state.latest[entity], state.summary[entity]
    seconds = this_row.time - latest.time
    state.entity[row] = entity
    count_milestones(state.milestones, this_row, int64(summary.rows), int64(latest.classes), int64(latest.tier))
    if summary.rows:
        _update_gaps(latest, summary, seconds)
    else:
        latest.gap = NO_GAP
        summary.shortest_gap = NO_GAP
        summary.start = row / len(table.rows)
    latest.row = row
    _update_totals(latest, summary, this_row, seconds)
    _update_keys(table, state, row, entity, seconds)
    _update_quantities(table, state, row, entity)


@helper
def _update_gaps(latest: Latest, summary: EntitySummary, seconds: float) -> None:
    """Count a gap of so many seconds between two of an entity's rows."""
    latest.gap = gap_bin(seconds)
    summary.gaps_to_hour += seconds <= HOUR
    summary.gaps_to_day += HOUR < seconds <= DAY
    summary.shortest_gap = min(summary.shortest_gap, latest.gap)
    summary.longest_gap = max(summary.longest_gap, latest.gap)
    summary.lifetime += seconds


@helper
def _update_totals(latest: Latest, summary: EntitySummary, this_row: RowRecord, seconds: float) -> None:
    """Bring an entity's totals up to a row that comes `seconds` after its last."""
    latest.hour_rows = decayed(latest.hour_rows, seconds, HOUR) + 1
    latest.day_rows = decayed(latest.day_rows, seconds, DAY) + 1
    latest.day_spend = decayed(latest.day_spend, seconds, DAY) + this_row.spend
    latest.time = this_row.time
    latest.x, latest.y, latest.z = this_row.x, this_row.y, this_row.z
    latest.rare = this_row.rare
    latest.classes |= 1 << this_row.rare
    latest.tier = max(latest.tier, this_row.tier)
    summary.rows += 1
    summary.rare_rows += this_row.rare
    summary.peak_spend = max(summary.peak_spend, latest.day_spend)
    summary.peak_burst = max(summary.peak_burst, latest.hour_rows)


@helper
def _update_keys(table: EncodedRows, state: SamplerState, row: int, entity: int, seconds: float) -> None:
    """Make the entity a holder of each value of a row that comes `seconds` after its last."""
    now = table.rows[row].time
    for key in range(table.keys.shape[1]):
        occurrence, use = table.keys[row, key], state.uses[entity, key]
        value = state.values[occurrence.value]
        holding = _slot(state.holdings, value, entity)
        is_new = holding.rows == 0

        is_new_today = is_new or now - holding.last_time > DAY
        use.day_distinct = decayed(use.day_distinct, seconds, DAY) + is_new_today
        use.value, use.later_rows = occurrence.value, occurrence.later_rows

        holding.holder, holding.last_time = entity + 1, now  # A holder of 0 marks a free slot.
        holding.rows += 1
        value.last_holder, value.last_time = entity, now
        value.rows += 1
        if holding.rows > value.main_rows:
            value.main_holder, value.main_rows = entity, holding.rows

        if is_new:
            use.distinct += 1
            state.bloom_filters[entity, key] |= 1 << (occurrence.value & _BLOOM_MASK)
            value.holders += 1
            if 2 * value.holders > value.slots:
                _double_slots(state.holdings, state.spare_holdings, value)


@helper
def _update_quantities(table: EncodedRows, state: SamplerState, row: int, entity: int) -> None:
    """Add the row's normal scores to the entity's ranges."""
    for quantity in range(table.scores.shape[1]):
        score, so_far = table.scores[row, quantity], state.ranges[entity, quantity]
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
    # The slots are a power of two, so the mask takes a remainder. A slot's `holder` is its entity plus 1, or 0 if free.
    slot = (entity * _KNUTH_MULTIPLIER >> 15) & (value.slots - 1)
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
