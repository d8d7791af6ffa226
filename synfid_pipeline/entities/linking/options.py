"""A choice's options: how they are laid out, and how one is drawn or the true one noted.

An *option* is an entity that a row might join, a new entity, or a new entity's *profile*: the real entity's outline
that it takes as its plan. Its utility is a fixed `offset`, the log of its prior weight, plus the learned weights of its
features' `cells`. Options collect in `offered`, and `tally` counts how full that is. With `guide.following` the real
rows' choices are noted for fitting; otherwise an option is drawn.

The constants were chosen on the simulator and the retail orders; `benchmarks.linking_accuracy` checks them.
"""

import numpy as np

from ...compiled import at, helper
from . import pacing
from .arrays import NEW, EncodedRows, EntityHistories, Guide, Options, Profiles, Supply, Weights
from .bins import int64
from .candidates import UNUSUAL_SHORTLISTS, chance_of_listing, most_candidates, uniform
from .features.beginning import put_beginning
from .features.cells import BEGINNING, PROFILE, joining_context, summed_weights
from .features.joining import feature_count, put_joining
from .features.profiling import put_profile
from .records import CANDIDATE, CHOICE, OPTION, Tally

_NEVER = -200.0
"""The offset of an option that must not be drawn."""
_FARTHEST_BELOW_BEST = 4.0
"""An option whose utility is further below the best is never drawn: a wrong link would mislead all those after it."""
_RESERVE = 0.02
"""A size class that is used up keeps this share of its prior weight."""


def room_for_options(table: EncodedRows, supply: Supply, guide: Guide, rows: int) -> Options:
    """Empty arrays that can hold the choices of so many rows at once."""
    keys, measures = table.keys.shape[1], table.scores.shape[1]
    of_entity = UNUSUAL_SHORTLISTS * guide.shortlist + 3  # With the true entity, a new one, and one for rounding.
    of_profile = max(guide.profiles_offered, len(supply.size_classes))
    per_row = of_entity + of_profile
    return Options(
        options=np.empty(rows * per_row, OPTION),
        cells=np.empty(rows * per_row * feature_count(keys, measures), np.uint16),
        choices=np.empty(2 * rows, CHOICE),
        candidates=np.empty(max(most_candidates(keys, guide.urn_draws), per_row), CANDIDATE),
    )


@helper
def offer_entities(
    table: EncodedRows,
    histories: EntityHistories,
    profiles: Profiles,
    offered: Options,
    guide: Guide,
    row: int,
    count: int,
) -> None:
    """Add an option for each of a row's first `count` candidates.

    An entity's prior weight is the rows that it lacks, over its chance of having been shortlisted.
    """
    facts, tally = table.facts[row], histories.tally[0]
    for index in range(count):
        candidate = offered.candidates[index]
        entity = candidate.entity
        latest = histories.latest[at(entity)]
        chance = candidate.shortlist_chance * chance_of_listing(table, histories, row, entity, guide.urn_draws)
        prior = max(latest.rows_left, 1) / chance
        if guide.following:
            # Whether a choice is noted depends on its answer. This term keeps that from biasing the weights.
            offset = np.log(prior * guide.sampling[entity, facts.rare])
        elif guide.profile_owner[latest.profile] == guide.owner[row]:
            offset = _NEVER
        else:
            rows_so_far = int64(histories.summary[at(entity)].rows)
            pull = pacing.total_pull(guide.paces, facts, rows_so_far, int64(latest.classes), int64(latest.tier))
            offset = np.log(prior) + pull + candidate.claim
        end = put_joining(table, histories, profiles, row, entity, offered.cells, tally.cells)
        _add_option(offered, tally, entity, joining_context(facts, latest), offset, end)


@helper
def offer_new_entity(
    table: EncodedRows, histories: EntityHistories, expected_entities: int, offered: Options, guide: Guide, row: int
) -> None:
    """Add the option that a row begins an entity. Its prior weight falls from `expected_entities` to 0 at the end."""
    facts, tally = table.facts[row], histories.tally[0]
    offset = np.log(expected_entities * (1 - row / len(table.facts)))
    if guide.following:
        offset += np.log(guide.sampling[NEW, facts.rare])
    else:
        offset += pacing.total_pull(guide.paces, facts, 0, 0, 0)
    end = put_beginning(table, histories, row, offered.cells, tally.cells)
    _add_option(offered, tally, NEW, BEGINNING + facts.rare, offset, end)


@helper
def offer_profiles(
    table: EncodedRows,
    histories: EntityHistories,
    profiles: Profiles,
    supply: Supply,
    offered: Options,
    guide: Guide,
    row: int,
) -> None:
    """Add options for the profile of the entity that a row begins, equally many from each size class.

    Together, a class's options have the prior weight of the profiles that it has left.
    """
    tally, owner = histories.tally[0], guide.owner[row]
    per_class = max(1, guide.profiles_offered // len(supply.size_classes))
    for index in range(len(supply.size_classes)):
        size_class = supply.size_classes[index]
        profiles_left = size_class.size - size_class.taken
        if guide.following and profiles_left == 0:
            continue
        count = min(per_class, size_class.on_offer)
        offset = np.log(max(profiles_left, _RESERVE * size_class.size) / count)
        first = int(uniform(tally) * size_class.on_offer)
        if not guide.following:
            offset += pacing.pull(size_class.due, size_class.taken, 0.0, pacing.GAIN)
        elif supply.pool[owner].size_class == index:  # The true profile must be among the options.
            first = supply.pool[owner].place - size_class.start

        for draw in range(count):
            place = (first + draw * size_class.on_offer // count) % size_class.on_offer
            profile = int64(supply.pool[size_class.start + place].profile)
            end = put_profile(table, histories, profiles, row, profile, offered.cells, tally.cells)
            is_barred = not guide.following and guide.profile_owner[profile] == owner
            _add_option(offered, tally, profile, PROFILE + table.facts[row].rare, _NEVER if is_barred else offset, end)


@helper
def _add_option(offered: Options, tally: Tally, answer: int, context: int, offset: float, end: int) -> None:
    """Append an option, whose cells have just been written from `tally.cells` to before `end`."""
    option = offered.options[at(tally.options)]
    option.answer, option.context, option.offset = answer, context, offset
    option.first_cell, option.features = tally.cells, end - tally.cells
    tally.options += 1
    tally.cells = end


@helper
def draw_answer(weights: Weights, offered: Options, tally: Tally) -> int:
    """Draw one of the options by the logit's probabilities, clear them all, and return its entity or profile."""
    options = offered.options
    # The options are done with afterwards, so `offset` is reused: for the utility, and then for the cumulative odds.
    best = -np.inf
    for index in range(tally.options):
        option = options[index]
        option.offset += summed_weights(weights, option.context, offered.cells, option.first_cell, option.features)
        best = max(best, option.offset)
    total = 0.0
    for index in range(tally.options):
        if options[index].offset > best - _FARTHEST_BELOW_BEST:
            total += np.exp(options[index].offset - best)
        options[index].offset = total

    target = uniform(tally) * total * (1 - 1e-6)  # Short of the total, even once that is rounded to 32 bits.
    drawn = 0
    while drawn < tally.options - 1 and options[drawn].offset <= target:
        drawn += 1
    tally.options = tally.cells = 0
    return int(options[drawn].answer)


@helper
def note_choice(offered: Options, tally: Tally, first_option: int, true_answer: int, owner: int) -> None:
    """Keep the options from `first_option` on as a choice that a row of the real entity `owner` made."""
    choice = offered.choices[tally.choices]
    choice.first_option, choice.options = first_option, tally.options - first_option
    choice.owner = owner
    choice.true_option = first_option
    while offered.options[choice.true_option].answer != true_answer:
        choice.true_option += 1
    tally.choices += 1
