"""The few entities that a row is compared with.

To compare each row with every entity would take quadratic time. So likely entities are searched for, a few more are
drawn from the urn, and a glance shortlists them. This is importance sampling: each one's prior weight is later divided
by its chance of getting this far, so that it stands for those that were passed over.

The *urn* has a ticket for each row that an entity is still planned to get. A *glance* is a small logit that scores a
candidate cheaply. An entity *holds* the values, such as devices, that its rows have had. `table` is the rows being
linked, `histories` what is known of each entity so far, and `guide` the weights and settings. While the model is
fitted, `truth` is the entity that the row really joins; otherwise, and for a first row, it is NEW.

The constants trade speed for accuracy. They were chosen on the simulator and the retail orders, and
`benchmarks.linking` and `benchmarks.linking_accuracy` check them.
"""

import numpy as np

from ...compiled import at, helper, mix
from .arrays import NEW, Candidates, EncodedRows, EntityHistories, Guide, Options, Urn
from .bins import DAY, int64, rough_exp, rough_log2
from .claims import claim
from .features.cells import joining_context, summed_weights
from .features.glancing import put_glance
from .histories import holding_of
from .records import Latest, Tally

_RECENT_ROWS = 5
"""The entities of so many latest rows are candidates, and that of a row d rows back with the chance of this over d."""
_FARTHEST_BACK = 2048
_SLOTS, _UNUSUAL_SLOTS = 8, 64
"""So many slots are searched for the holders of each of the row's values. A quarter to a half of them are filled."""
_MOST_SLOTS_SEARCHED = 512
"""The holders of a value with a larger hash table are left to the urn."""
UNUSUAL_SHORTLISTS = 3
"""An unusual row's shortlist is so many times as long."""
_GLANCE_TRUST = 0.8
"""Scales the glance's utilities. Under 1, it leaves a chance to candidates that the glance misjudges."""


def most_candidates(keys: int, urn_draws: int) -> int:
    """The most that `gather` can list for one row."""
    of_recent_rows = _RECENT_ROWS * (1 + int(np.log(_FARTHEST_BACK)))
    holders = keys * (2 + _UNUSUAL_SLOTS)
    return 2 + of_recent_rows + holders + urn_draws


@helper
def uniform(tally: Tally) -> float:
    """The sweep's next random number in [0, 1), by SplitMix64."""
    tally.random_state += np.uint64(0x9E3779B97F4A7C15)
    return float(int64(mix(tally.random_state) >> np.uint64(11)) * 2.0**-53)


@helper
def is_unusual(table: EncodedRows, histories: EntityHistories, row: int) -> bool:
    """Whether a row is outside the commonest class, or has a value that no one holds.

    Fewer of its values then lead to its entity, so it gets a wider search.
    """
    unusual = table.facts[row].rare > 0
    for key in range(table.keys.shape[1]):
        unusual |= histories.values[at(table.keys[row, key].value)].holders == 0
    return bool(unusual)


@helper
def gather(
    table: EncodedRows, histories: EntityHistories, urn: Urn, row: int, draws: int, truth: int, candidates: Candidates
) -> int:
    """Fill `candidates` with different entities for a row, and return how many.

    They are those of recent rows, holders of the row's values, so many `draws` from the urn, and the entity `truth`
    unless it is NEW.
    """
    tally = histories.tally[0]
    count = _list_recent(table, histories, row, candidates)
    count = _list_holders(table, histories, row, candidates, count)
    if tally.tickets:
        for _ in range(draws):
            entity = int64(urn[int(uniform(tally) * tally.tickets)].entity)
            count = _list(candidates, count, row, entity, histories.latest[at(entity)], 0.0)
    if truth != NEW:
        count = _list(candidates, count, row, truth, histories.latest[at(truth)], 0.0)
    return count


@helper
def _list(candidates: Candidates, count: int, row: int, entity: int, latest: Latest, search_chance: float) -> int:
    """Add an entity to a row's `count` candidates, unless it is among them. Returns their new number."""
    if latest.listed_for == row + 1:
        return count
    latest.listed_for = row + 1
    candidates[count].entity, candidates[count].search_chance = entity, search_chance
    return count + 1


@helper
def _list_recent(table: EncodedRows, histories: EntityHistories, row: int, candidates: Candidates) -> int:
    """Start the candidates with the entities of the latest rows, and ever fewer of the last day's. Returns how many."""
    count, back = 0, 1
    # Beyond the latest rows, the steps back grow geometrically from a random start.
    reach = _RECENT_ROWS * np.exp(uniform(histories.tally[0]) / _RECENT_ROWS)
    while back <= min(row, _FARTHEST_BACK):
        is_recent = back <= _RECENT_ROWS
        if not is_recent and table.facts[row].time - table.facts[row - back].time > DAY:
            break
        entity = int64(histories.entity[row - back])
        latest = histories.latest[at(entity)]
        # Only its latest row leads to an entity, so that its chance is known.
        if latest.row == row - back and (is_recent or latest.rows_left > 0):
            count = _list(candidates, count, row, entity, latest, _RECENT_ROWS / back)
        if back < _RECENT_ROWS:
            back += 1
        else:
            back = int(reach) + 1
            reach *= np.exp(1 / _RECENT_ROWS)
    return count


@helper
def _list_holders(table: EncodedRows, histories: EntityHistories, row: int, candidates: Candidates, count: int) -> int:
    """Add each value's last and main holder, and a sample of its others, to `count` candidates. Returns how many."""
    tally = histories.tally[0]
    searched = _UNUSUAL_SLOTS if tally.unusual else _SLOTS
    for key in range(table.keys.shape[1]):
        value = histories.values[table.keys[row, key].value]
        if value.holders == 0:
            continue
        for entity in (int64(value.last_holder), int64(value.main_holder)):
            count = _list(candidates, count, row, entity, histories.latest[at(entity)], 1.0)
        if value.holders == 1 or value.slots > _MOST_SLOTS_SEARCHED:
            continue
        searches_all = value.slots <= searched
        first = int(uniform(tally) * value.slots)
        for slot in range(first, first + min(searched, value.slots)):
            entity = histories.holdings[value.first_slot + (slot & (value.slots - 1))].holder - 1
            if entity >= 0 and (searches_all or histories.latest[entity].rows_left > 0):
                count = _list(candidates, count, row, entity, histories.latest[at(entity)], searched / value.slots)
    return count


@helper
def chance_of_listing(table: EncodedRows, histories: EntityHistories, row: int, entity: int, draws: int) -> float:
    """The chance that `gather` lists an entity for a row. With no rows left, it is listed for certain or not at all."""
    tally, latest = histories.tally[0], histories.latest[entity]
    missed = 1.0  # The chance that every search so far has missed it.

    back = row - latest.row
    if back <= _RECENT_ROWS:
        return 1.0
    if back <= _FARTHEST_BACK and table.facts[row].time - latest.time <= DAY:
        missed = 1 - _RECENT_ROWS / (back - 0.5)

    searched = _UNUSUAL_SLOTS if tally.unusual else _SLOTS
    for key in range(table.keys.shape[1]):
        code = table.keys[row, key].value
        value = histories.values[at(code)]
        if value.holders and (value.last_holder == entity or value.main_holder == entity):
            return 1.0
        if value.slots <= _MOST_SLOTS_SEARCHED and holding_of(histories, entity, key, code).rows:
            if value.slots <= searched:
                return 1.0
            missed *= 1 - searched / value.slots

    if latest.rows_left <= 0:
        return 0.0
    # The urn misses it with the chance exp(-expected), here to the second order.
    expected = draws * latest.rows_left / tally.tickets
    return float(1 - missed / (1 + expected * (1 + expected / 2)))


@helper
def shortlist(
    table: EncodedRows, histories: EntityHistories, offered: Options, guide: Guide, row: int, count: int, truth: int
) -> int:
    """Keep each of a row's `count` candidates with a chance that follows its promise at a glance, and `truth` always.

    Returns:
        How many are kept. They move to the front of `offered.candidates`.
    """
    tally, candidates = histories.tally[0], offered.candidates
    best = _glance_at(table, histories, offered, guide, row, count)
    total = 0.0
    for index in range(count):
        candidates[index].promise = rough_exp(_GLANCE_TRUST * (candidates[index].promise - best))
        total += candidates[index].promise

    # Systematic sampling: a candidate is kept whenever the running sum of the chances passes a whole number.
    places = guide.shortlist * UNUSUAL_SHORTLISTS if tally.unusual else guide.shortlist
    running, kept = uniform(tally), 0
    for index in range(count):
        candidate = candidates[index]
        chance = min(1.0, places * candidate.promise / total)
        running += chance
        if running >= 1 or candidate.entity == truth:
            candidates[kept].entity, candidates[kept].claim = candidate.entity, candidate.claim
            candidates[kept].shortlist_chance = chance
            running %= 1
            kept += 1
    return kept


@helper
def _glance_at(
    table: EncodedRows, histories: EntityHistories, offered: Options, guide: Guide, row: int, count: int
) -> float:
    """Set the claim and the promise of each of a row's `count` candidates. Returns the highest promise."""
    tally, glances = histories.tally[0], guide.glances[guide.model[row]]
    scratch = tally.cells  # The cells from here on are not yet in use.
    best = -np.inf
    for index in range(count):
        candidate = offered.candidates[index]
        latest = histories.latest[at(candidate.entity)]
        features = put_glance(table, histories, row, candidate.entity, offered.cells, scratch) - scratch
        context = joining_context(table.facts[row], latest)

        rows_left = max(latest.rows_left, 1)
        rough_chance = min(1.0, candidate.search_chance + guide.urn_draws * rows_left / (tally.tickets + 1))
        offset = rough_log2(rows_left / rough_chance) * np.log(2)
        candidate.claim = claim(table, histories, guide.claim_strengths, row, candidate.entity)
        learned = summed_weights(glances, context, offered.cells, scratch, features)
        candidate.promise = offset + candidate.claim + learned
        best = max(best, candidate.promise)
    return best
