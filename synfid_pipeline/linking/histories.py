"""What a sweep remembers of each entity. Its memory and its cost per row do not grow with an entity's size."""

from typing import Any

import numpy as np

from ..compiled import Floats, Ints, Longs, at, helper, kernel
from .bins import DAY, HOUR, faded, gap_bin, wide
from .records import (
    HOLDING,
    LATEST,
    RANGE,
    SUMMARY,
    TALLY,
    TIERS,
    USE,
    VALUE,
    Histories,
    HistoryArrays,
    RowArrays,
    Rows,
)

RANKS = FIRST_RARE = 12
BOTH_CLASSES, FIRST_TIER = RANKS + 1, RANKS + 2
PACED = FIRST_TIER + len(TIERS)
"""`passed` counts the entities with a first row, a second, and so on; a rare class; both kinds; and each tier."""
_POINTS = 64


def blank(rows: Rows, counts: Longs, entities: int) -> Histories:
    """Room for so many entities. `counts` is the number of rows with each value."""
    slots = 2 ** np.ceil(np.log2(2 * np.minimum(counts, entities))).astype(np.int64)
    values = np.zeros(len(counts), VALUE)
    values["start"], values["slots"], values["holder"] = np.cumsum(slots) - slots, 2, -1
    return Histories(
        np.empty(len(rows.facts), np.int32),
        np.zeros(entities, LATEST),
        np.zeros(entities, SUMMARY),
        np.zeros((entities, rows.keys.shape[1]), USE),
        np.zeros((entities, rows.keys.shape[1]), np.int64),
        np.zeros((entities, rows.scores.shape[1]), RANGE),
        values,
        np.zeros(slots.sum() + 1, HOLDING),
        np.zeros(slots.max(), HOLDING),
        np.zeros(PACED, np.int64),
        np.zeros(1, TALLY),
    )


@helper
def _holding(holdings: Any, value: Any, entity: int) -> Any:
    """The entity's slot in the value's table; a free one, with a count of 0, if it never had the value."""
    slot = (entity * 0x9E3779B1 >> 15) & (value.slots - 1)
    while holdings[at(value.start + slot)].holder != 0 and holdings[at(value.start + slot)].holder != entity + 1:
        slot = (slot + 1) & (value.slots - 1)
    return holdings[at(value.start + slot)]


@helper
def held(histories: Any, entity: int, k: int, code: int) -> Any:
    """The entity's holding of a value of key k, to read. Its marks mostly spare the search; the last slot is free."""
    if histories.marks[at(entity), k] >> (code & 63) & 1:
        return _holding(histories.holdings, histories.values[at(code)], entity)
    return histories.holdings[at(len(histories.holdings) - 1)]


@helper
def _grow(holdings: Any, spare: Any, value: Any) -> None:
    """Tables stay at least a quarter full, so that a few neighbouring slots are a sample of the holders."""
    for slot in range(value.slots):
        own = holdings[value.start + slot]
        spare[slot].holder, spare[slot].count, spare[slot].time = own.holder, own.count, own.time
        own.holder, own.count = 0, 0
    value.slots *= 2
    for slot in range(value.slots // 2):
        if spare[slot].holder:
            own = _holding(holdings, value, spare[slot].holder - 1)
            own.holder, own.count, own.time = spare[slot].holder, spare[slot].count, spare[slot].time


@helper
def remember(rows: Any, histories: Any, i: int, entity: int) -> None:
    """Add row i to the entity's history."""
    row, latest, summary = rows.facts[i], histories.latest[entity], histories.summary[entity]
    gap = row.time - latest.time
    if summary.rows:
        latest.gap = gap_bin(gap)
        summary.hourly += gap <= HOUR
        summary.daily += HOUR < gap <= DAY
        summary.shortest, summary.longest = min(summary.shortest, latest.gap), max(summary.longest, latest.gap)
        summary.span += gap
    else:
        latest.gap, summary.shortest, summary.start = 31, 31, i / len(rows.facts)
    latest.hour, latest.day = faded(latest.hour, gap, HOUR) + 1, faded(latest.day, gap, DAY) + 1
    latest.spend = faded(latest.spend, gap, DAY) + row.spend
    latest.time, latest.row, latest.rare, latest.x, latest.y, latest.z = row.time, i, row.rare, row.x, row.y, row.z
    histories.passed[BOTH_CLASSES] += latest.classes == 2 >> row.rare
    latest.classes |= 1 << row.rare
    if summary.rows < RANKS:
        histories.passed[int(summary.rows)] += 1
    histories.passed[FIRST_RARE] += row.rare and not summary.rare
    for tier in range(latest.tier, row.tier):
        histories.passed[FIRST_TIER + tier] += 1
    latest.tier = max(latest.tier, row.tier)
    summary.rows += 1
    summary.rare += row.rare
    summary.spend, summary.burst = max(summary.spend, latest.spend), max(summary.burst, latest.hour)
    histories.entity[i] = entity
    for k in range(rows.keys.shape[1]):
        key, use = rows.keys[i, k], histories.uses[entity, k]
        value = histories.values[key.value]
        own = _holding(histories.holdings, value, entity)
        use.recent = faded(use.recent, gap, DAY) + (own.count == 0 or row.time - own.time > DAY)
        use.value, use.ahead, value.holder, value.time = key.value, key.ahead, entity, row.time
        own.holder, own.time = entity + 1, row.time
        own.count += 1
        value.rows += 1
        if own.count > value.most:
            value.main, value.most = entity, own.count
        if own.count == 1:
            use.distinct += 1
            histories.marks[entity, k] |= 1 << (key.value & 63)
            value.holders += 1
            if 2 * value.holders > value.slots:
                _grow(histories.holdings, histories.spare, value)
    for m in range(rows.scores.shape[1]):
        score, seen = rows.scores[i, m], histories.ranges[entity, m]
        if score == score:
            seen.low, seen.high = (min(seen.low, score), max(seen.high, score)) if seen.count else (score, score)
            seen.count += 1
            seen.mean += (score - seen.mean) / seen.count
            seen.last = score


@kernel
def _follow(rows: RowArrays, histories: HistoryArrays, entities: Ints, start: int, stop: int) -> None:
    for i in range(start, stop):
        remember(rows, histories, i, wide(entities[i]))


def follow(rows: Rows, counts: Longs, entities: Ints) -> tuple[Histories, Floats]:
    """The histories at the end of the table, and the course of `passed`, per row of the table."""
    histories = blank(rows, counts, int(entities.max()) + 1)
    curves, stops = np.zeros((_POINTS + 1, PACED)), np.arange(_POINTS + 1) * len(entities) // _POINTS
    for point in range(1, _POINTS + 1):
        _follow(rows, histories, entities, stops[point - 1], stops[point])
        curves[point] = histories.passed / len(entities)
    return histories, curves
