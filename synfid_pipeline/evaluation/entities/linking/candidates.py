"""Candidate generation (blocking): the few entities that a row is compared with.

To compare each row with every entity would take quadratic time. So likely entities are looked up, a few more are drawn
at random, and the prefilter shortlists them. This is importance sampling: each one's prior weight is later divided by
its chance of getting this far, so that it stands for those that were passed over.

The constants trade speed for accuracy.
"""

import numpy as np

from ....compiled import at, helper, mix
from .arrays import NEW, Candidates, ChoiceSets, EncodedRows, SamplerSettings, SamplerState, Urn
from .bins import DAY, int64, rough_exp, rough_log2
from .features.layout import existing_entity_segment, summed_weights
from .features.prefilter import write_prefilter_cells
from .ownership import ownership_bonus
from .records import Counters, Latest
from .state import holding_of

_RECENT_ROWS = 5
"""The entities of so many latest rows are candidates, and that of a row d rows back with the chance of this over d."""
_FARTHEST_BACK = 2048
_SLOTS, _UNUSUAL_SLOTS = 8, 64
"""So many slots are searched for the holders of each of the row's values. A quarter to a half of them are filled."""
_MOST_SLOTS_SEARCHED = 512
"""The holders of a value with a larger hash table are left to the urn."""
UNUSUAL_SHORTLISTS = 3
"""An unusual row's shortlist is so many times as long."""
_PREFILTER_SCALE = 0.8
"""Scales the prefilter's utilities. Under 1, it leaves a chance to candidates that the prefilter misjudges."""
_SPLITMIX_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio."""


def most_candidates(keys: int, urn_draws: int) -> int:
    """The most that `generate_candidates` can list for one row."""
    of_recent_rows = _RECENT_ROWS * (1 + int(np.log(_FARTHEST_BACK)))
    holders = keys * (2 + _UNUSUAL_SLOTS)  # Each value's last and main holder, and those in the slots searched.
    return 2 + of_recent_rows + holders + urn_draws  # With the true entity, and one for rounding.


@helper
def uniform(counters: Counters) -> float:
    """The sampler's next random number in [0, 1), by SplitMix64."""
    counters.random_state += _SPLITMIX_INCREMENT
    top_53_bits = int64(mix(counters.random_state) >> np.uint64(11))  # As many as a float holds.
    return float(top_53_bits * 2.0**-53)


@helper
def is_unusual(table: EncodedRows, state: SamplerState, row: int) -> bool:
    """Whether a row is outside the commonest class, or has a value that no one holds.

    Fewer of its values then lead to its entity, so it gets a wider search.
    """
    unusual = table.rows[row].rare > 0
    for key in range(table.keys.shape[1]):
        unusual |= state.values[at(table.keys[row, key].value)].holders == 0
    return bool(unusual)


@helper
def generate_candidates(
    table: EncodedRows, state: SamplerState, urn: Urn, row: int, draws: int, true_entity: int, candidates: Candidates
) -> int:
    """List the entities of recent rows, those that have had one of the row's values, and some at random.

    Args:
        urn: A ticket for each row that an entity's template has left.
        draws: How many tickets to draw.
        true_entity: In training, the entity that the row really joins, which is always listed. Otherwise NEW.
        candidates: (candidate,), which is filled from the start, without repeats.

    Returns:
        How many there are.
    """
    counters = state.counters[0]
    count = _add_recent_entities(table, state, row, candidates)
    count = _add_holders(table, state, row, candidates, count)
    if counters.tickets:
        for _ in range(draws):
            entity = int64(urn[int(uniform(counters) * counters.tickets)].entity)
            count = _add_candidate(candidates, count, row, entity, state.latest[at(entity)], 0.0)
    if true_entity != NEW:
        count = _add_candidate(candidates, count, row, true_entity, state.latest[at(true_entity)], 0.0)
    return count


@helper
def _add_candidate(
    candidates: Candidates, count: int, row: int, entity: int, latest: Latest, search_chance: float
) -> int:
    """Add an entity to a row's `count` candidates, unless it is among them. Returns their new number."""
    if latest.candidate_for == row + 1:  # Rows count from 1 here, since 0 means never.
        return count
    latest.candidate_for = row + 1
    candidates[count].entity, candidates[count].search_chance = entity, search_chance
    return count + 1


@helper
def _add_recent_entities(table: EncodedRows, state: SamplerState, row: int, candidates: Candidates) -> int:
    """Start the candidates with the entities of the latest rows, and ever fewer of the last day's. Returns how many."""
    count, back = 0, 1
    # Beyond the latest rows, the steps back grow geometrically from a random start.
    reach = _RECENT_ROWS * np.exp(uniform(state.counters[0]) / _RECENT_ROWS)
    while back <= min(row, _FARTHEST_BACK):
        is_recent = back <= _RECENT_ROWS
        if not is_recent and table.rows[row].time - table.rows[row - back].time > DAY:
            break
        entity = int64(state.entity[row - back])
        latest = state.latest[at(entity)]
        # Only its latest row leads to an entity, so that its chance is known.
        if latest.row == row - back and (is_recent or latest.rows_left > 0):
            count = _add_candidate(candidates, count, row, entity, latest, _RECENT_ROWS / back)
        if back < _RECENT_ROWS:
            back += 1
        else:
            back = int(reach) + 1
            reach *= np.exp(1 / _RECENT_ROWS)
    return count


@helper
def _add_holders(table: EncodedRows, state: SamplerState, row: int, candidates: Candidates, count: int) -> int:
    """Add each value's last and main holder, and a sample of its others, to `count` candidates. Returns how many."""
    counters = state.counters[0]
    searched = _UNUSUAL_SLOTS if counters.unusual else _SLOTS
    for key in range(table.keys.shape[1]):
        value = state.values[table.keys[row, key].value]
        if value.holders == 0:
            continue
        for entity in (int64(value.last_holder), int64(value.main_holder)):
            count = _add_candidate(candidates, count, row, entity, state.latest[at(entity)], 1.0)
        if value.holders == 1 or value.slots > _MOST_SLOTS_SEARCHED:
            continue
        # Read a run of the value's hash table, from a random slot and wrapping round. A slot holds its entity plus 1.
        searches_all = value.slots <= searched
        first = int(uniform(counters) * value.slots)
        for slot in range(first, first + min(searched, value.slots)):
            entity = state.holdings[value.first_slot + (slot & (value.slots - 1))].holder - 1
            if entity >= 0 and (searches_all or state.latest[entity].rows_left > 0):
                count = _add_candidate(candidates, count, row, entity, state.latest[at(entity)], searched / value.slots)
    return count


@helper
def inclusion_probability(table: EncodedRows, state: SamplerState, row: int, entity: int, draws: int) -> float:
    """The chance that `generate_candidates` lists an entity for a row, with so many `draws` from the urn.

    It is 1 minus the chance that every search misses. For an entity with no rows left it is 0 or 1.
    """
    counters, latest = state.counters[0], state.latest[entity]
    missed = 1.0  # The chance that every search so far has missed it.

    # The search among the entities of recent rows.
    back = row - latest.row
    if back <= _RECENT_ROWS:
        return 1.0
    if back <= _FARTHEST_BACK and table.rows[row].time - latest.time <= DAY:
        missed = 1 - _RECENT_ROWS / (back - 0.5)

    # The searches among the holders of each of the row's values.
    searched = _UNUSUAL_SLOTS if counters.unusual else _SLOTS
    for key in range(table.keys.shape[1]):
        code = table.keys[row, key].value
        value = state.values[at(code)]
        if value.holders and (value.last_holder == entity or value.main_holder == entity):
            return 1.0
        if value.slots <= _MOST_SLOTS_SEARCHED and holding_of(state, entity, key, code).rows:
            if value.slots <= searched:
                return 1.0
            missed *= 1 - searched / value.slots

    if latest.rows_left <= 0:
        return 0.0
    # The urn misses it with the chance exp(-expected), here to the second order.
    expected = draws * latest.rows_left / counters.tickets
    return float(1 - missed / (1 + expected * (1 + expected / 2)))


@helper
def shortlist(
    table: EncodedRows,
    state: SamplerState,
    choice_sets: ChoiceSets,
    settings: SamplerSettings,
    row: int,
    count: int,
    true_entity: int,
) -> int:
    """Keep each candidate with a chance in proportion to its odds under the prefilter.

    Args:
        count: How many of `choice_sets.candidates` are filled.
        true_entity: In training, the entity that the row really joins, which is always kept. Otherwise NEW.

    Returns:
        How many are kept. They move to the front of `choice_sets.candidates`.
    """
    counters, candidates = state.counters[0], choice_sets.candidates
    best = _score_candidates(table, state, choice_sets, settings, row, count)
    total = 0.0
    for index in range(count):
        candidates[index].score = rough_exp(_PREFILTER_SCALE * (candidates[index].score - best))
        total += candidates[index].score

    # Systematic sampling: a candidate is kept whenever the running sum of the chances passes a whole number.
    places = settings.shortlist * UNUSUAL_SHORTLISTS if counters.unusual else settings.shortlist
    running, kept = uniform(counters), 0
    for index in range(count):
        candidate = candidates[index]
        chance = min(1.0, places * candidate.score / total)
        running += chance
        if running >= 1 or candidate.entity == true_entity:
            candidates[kept].entity, candidates[kept].ownership_bonus = candidate.entity, candidate.ownership_bonus
            candidates[kept].shortlist_chance = chance
            running %= 1
            kept += 1
    return kept


@helper
def _score_candidates(
    table: EncodedRows, state: SamplerState, choice_sets: ChoiceSets, settings: SamplerSettings, row: int, count: int
) -> float:
    """Set the ownership bonus and the prefilter's score of a row's `count` candidates. Returns the highest score."""
    counters, prefilter_weights = state.counters[0], settings.prefilter_weights[settings.model[row]]
    scratch = counters.cells  # The cells from here on are not yet in use.
    best = -np.inf
    for index in range(count):
        candidate = choice_sets.candidates[index]
        latest = state.latest[at(candidate.entity)]
        features = write_prefilter_cells(table, state, row, candidate.entity, choice_sets.cells, scratch) - scratch
        segment = existing_entity_segment(table.rows[row], latest)

        # The log of its prior weight: the rows that it has left, over its chance of having become a candidate.
        rows_left = max(latest.rows_left, 1)
        rough_chance = min(1.0, candidate.search_chance + settings.urn_draws * rows_left / (counters.tickets + 1))
        offset = rough_log2(rows_left / rough_chance) * np.log(2)
        candidate.ownership_bonus = ownership_bonus(table, state, settings.ownership_strengths, row, candidate.entity)
        learned = summed_weights(prefilter_weights, segment, choice_sets.cells, scratch, features)
        candidate.score = offset + candidate.ownership_bonus + learned
        best = max(best, candidate.score)
    return best
