"""The few entities that a row is compared with, each weighted to stand for those that were passed over."""

from typing import Any

import numpy as np

from ..compiled import at, helper, mix
from .bins import DAY, wide
from .features import note_limits, tables
from .histories import held
from .records import CANDIDATE, CHOICE, OFFER, OPTION, STOCK, TICKET, Guide, Options, Profiles, Rows, Supply

RECENT = 5
"""The entities of so many latest rows are candidates, and that of a row d rows back with the chance RECENT / d."""
FARTHEST = 2048
SLOTS = 8
"""So many slots of each of the row's values are searched for holders: two to four of them."""
UNUSUAL_SLOTS, UNUSUAL_SHORTLISTS = 64, 3
"""An unusual row searches more slots, and its shortlist is so many times as long."""
CROWDED = 512
"""The holders of a value with more slots than this are left to the urn."""


def room_for(rows: Rows, supply: Supply, guide: Guide, noted: int) -> Options:
    """For the options of so many rows."""
    keys, measures = rows.keys.shape[1], rows.scores.shape[1]
    candidates = 2 + RECENT * (1 + int(np.log(FARTHEST))) + keys * (2 + UNUSUAL_SLOTS) + guide.draws
    options = UNUSUAL_SHORTLISTS * guide.shortlist + 3 + max(guide.profiles, len(supply.stocks))
    return Options(
        np.empty(noted * options, OPTION),
        np.empty(noted * options * tables(keys, measures), np.uint16),
        np.empty(2 * noted, CHOICE),
        np.empty(max(candidates, options), CANDIDATE),
    )


def supply_of(profiles: Profiles) -> Supply:
    summary = profiles.summary
    _, stock, sizes = np.unique(np.ceil(np.log2(summary["rows"])), return_inverse=True, return_counts=True)
    stocks, pool = np.zeros(len(sizes), STOCK), np.zeros(len(summary), OFFER)
    stocks["start"], stocks["size"], stocks["unused"] = np.cumsum(sizes) - sizes, sizes, sizes
    pool["profile"], pool["stock"] = np.argsort(stock, kind="stable"), stock
    pool["place"][pool["profile"]] = np.arange(len(pool))
    pool["stock_due"] = stock[np.argsort(summary["start"], kind="stable")]
    return Supply(np.zeros(2 * summary["rows"].astype(np.int64).sum(), TICKET), stocks, pool)


@helper
def uniform(tally: Any) -> float:
    tally.random += np.uint64(0x9E3779B97F4A7C15)
    return float(wide(mix(tally.random) >> np.uint64(11)) * 2.0**-53)


@helper
def _add(latest: Any, i: int, entity: int, chance: float, found: Any, count: int) -> int:
    if latest[at(entity)].listed == i + 1:
        return count
    latest[at(entity)].listed, found[count].entity, found[count].chance = i + 1, entity, chance
    return count + 1


@helper
def is_unusual(rows: Any, histories: Any, i: int) -> bool:
    """Of a rare class, or with a value that no one has had. Only its other values can lead to its entity."""
    unusual = rows.facts[i].rare > 0
    for k in range(rows.keys.shape[1]):
        unusual |= histories.values[at(rows.keys[i, k].value)].holders == 0
    return bool(unusual)


@helper
def gather(rows: Any, histories: Any, urn: Any, i: int, draws: int, truth: int, found: Any) -> int:
    """Fill `found` with different entities: of recent rows, holders of the row's values, draws, and `truth` if any."""
    latest, tally, count = histories.latest, histories.tally[0], 0
    back, reach = 1, RECENT * np.exp(uniform(tally) / RECENT)
    while back <= min(i, FARTHEST) and (back <= RECENT or rows.facts[i].time - rows.facts[i - back].time <= DAY):
        entity = wide(histories.entity[i - back])
        if latest[entity].row == i - back and (back <= RECENT or latest[entity].left > 0):
            count = _add(latest, i, entity, RECENT / back, found, count)
        if back < RECENT:
            back += 1
        else:
            back, reach = int(reach) + 1, reach * np.exp(1 / RECENT)
    slots = UNUSUAL_SLOTS if tally.unusual else SLOTS
    for k in range(rows.keys.shape[1]):
        value = histories.values[rows.keys[i, k].value]
        if value.holders:
            count = _add(latest, i, wide(value.holder), 1.0, found, count)
            count = _add(latest, i, wide(value.main), 1.0, found, count)
        if value.holders > 1 and value.slots <= CROWDED:
            first = int(uniform(tally) * value.slots)
            for slot in range(first, first + min(slots, value.slots)):
                entity = histories.holdings[value.start + (slot & (value.slots - 1))].holder - 1
                if entity >= 0 and (value.slots <= slots or latest[entity].left > 0):
                    count = _add(latest, i, entity, slots / value.slots, found, count)
    for _ in range(draws if tally.tickets else 0):
        count = _add(latest, i, wide(urn[int(uniform(tally) * tally.tickets)].entity), 0.0, found, count)
    return _add(latest, i, truth, 0.0, found, count) if truth >= 0 else count


@helper
def chance_of_listing(rows: Any, histories: Any, i: int, entity: int, draws: int) -> float:
    """That `gather` finds the entity. One that has all its rows is found for certain or not at all."""
    latest, missed = histories.latest[entity], 1.0
    back = i - latest.row
    if back <= RECENT:
        return 1.0
    if back <= FARTHEST and rows.facts[i].time - latest.time <= DAY:
        missed = 1 - RECENT / (back - 0.5)
    slots = UNUSUAL_SLOTS if histories.tally[0].unusual else SLOTS
    for k in range(rows.keys.shape[1]):
        value = histories.values[at(rows.keys[i, k].value)]
        if value.holders and (value.holder == entity or value.main == entity):
            return 1.0
        if value.slots <= CROWDED and held(histories, entity, k, rows.keys[i, k].value).count:
            if value.slots <= slots:
                return 1.0
            missed *= 1 - slots / value.slots
    if latest.left <= 0:
        return 0.0
    drawn = draws * latest.left / histories.tally[0].tickets
    return float(1 - missed / (1 + drawn * (1 + drawn / 2)))


@helper
def begin(histories: Any, supply: Any, profiles: Any, entity: int, profile: int) -> None:
    """Take the profile off the offer, and put a ticket in the urn for each of its rows."""
    tally, latest, pool = histories.tally[0], histories.latest[entity], supply.pool
    stock = supply.stocks[pool[profile].stock]
    stock.used += 1
    stock.unused -= 1
    here, there = pool[profile].place, stock.start + stock.unused
    other = pool[there].profile
    pool[here].profile, pool[other].place = other, here
    pool[there].profile, pool[profile].place = profile, there
    if stock.unused == 0:  # A table may hold more entities of a size than were drawn for it.
        stock.unused = stock.size
    supply.stocks[pool[tally.entities % len(pool)].stock_due].due += 1
    tally.entities += 1
    latest.profile, latest.ticket = profile, tally.issued
    note_limits(profiles, latest)
    latest.left = min(int(profiles.summary[profile].rows), len(supply.urn) - tally.issued)
    for _ in range(latest.left):
        supply.urn[tally.tickets].entity, supply.urn[tally.tickets].ticket = entity, tally.issued
        supply.urn[tally.issued].place = tally.tickets
        tally.tickets += 1
        tally.issued += 1


@helper
def serve(histories: Any, urn: Any, entity: int) -> None:
    """The entity has one more of its rows."""
    tally, latest = histories.tally[0], histories.latest[entity]
    latest.left -= 1
    if latest.left >= 0:
        tally.tickets -= 1
        place, last = urn[latest.ticket + latest.left].place, urn[tally.tickets]
        urn[place].entity, urn[place].ticket, urn[last.ticket].place = last.entity, last.ticket, place
