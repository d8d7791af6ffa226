"""Choice sets: the options among which a row chooses, and how one is drawn or the true one recorded.

An option is an existing entity, a new entity, or a template for a new entity. Its utility is a fixed offset, which is
mostly the log of its prior weight, plus the learned weights of its features.
"""

import numpy as np

from ....compiled import at, helper
from . import controller
from .arrays import NEW, ChoiceSets, EncodedRows, Pools, SamplerSettings, SamplerState, Templates, Weights
from .bins import int64
from .candidates import UNUSUAL_SHORTLISTS, inclusion_probability, most_candidates, uniform
from .features.existing_entity import feature_count, write_existing_entity_cells
from .features.layout import NEW_SEGMENT, TEMPLATE_SEGMENT, existing_entity_segment, summed_weights
from .features.new_entity import write_new_entity_cells
from .features.template import write_template_cells
from .records import CANDIDATE, CHOICE, OPTION, Counters

_NEVER = -200.0
"""The offset of an option that must not be drawn."""
_FARTHEST_BELOW_BEST = 4.0
"""An option whose utility is further below the best is never drawn: a wrong link would mislead all those after it."""
_RESERVE = 0.02
"""A size class that is used up keeps this share of its prior weight."""
_JUST_UNDER_ONE = 1 - 1e-6
"""Keeps a draw short of the total odds, even once that is rounded to 32 bits."""


def empty_choice_sets(table: EncodedRows, pools: Pools, settings: SamplerSettings, rows: int) -> ChoiceSets:
    """Empty arrays that can hold the choices of so many rows at once."""
    keys, quantities = table.keys.shape[1], table.scores.shape[1]
    # A row makes at most two choices: of its entity and, if that is new, of a template. These are their most options.
    of_entity = UNUSUAL_SHORTLISTS * settings.shortlist + 3  # With the true entity, a new one, and one for rounding.
    of_template = max(settings.template_options, len(pools.size_classes))
    per_row = of_entity + of_template
    return ChoiceSets(
        options=np.empty(rows * per_row, OPTION),
        cells=np.empty(rows * per_row * feature_count(keys, quantities), np.uint16),
        choices=np.empty(2 * rows, CHOICE),
        candidates=np.empty(max(most_candidates(keys, settings.urn_draws), per_row), CANDIDATE),
    )


@helper
def add_existing_entities(
    table: EncodedRows,
    state: SamplerState,
    templates: Templates,
    choice_sets: ChoiceSets,
    settings: SamplerSettings,
    row: int,
    count: int,
) -> None:
    """Add an option for each of the row's shortlisted entities, the first `count` of `choice_sets.candidates`.

    An entity's prior weight is the rows that its template has left, over its chance of having been shortlisted. That is
    McFadden's correction for a sampled choice set.
    """
    this_row, counters = table.rows[row], state.counters[0]
    for index in range(count):
        candidate = choice_sets.candidates[index]
        entity = candidate.entity
        latest = state.latest[at(entity)]
        chance = candidate.shortlist_chance * inclusion_probability(table, state, row, entity, settings.urn_draws)
        prior = max(latest.rows_left, 1) / chance
        if settings.training:
            # Whether a choice is recorded depends on its outcome. This term keeps that from biasing the weights.
            offset = np.log(prior * settings.recording_chances[entity, this_row.rare])
        elif settings.template_source[latest.template] == settings.real_entity[row]:
            offset = _NEVER
        else:
            rows_so_far = int64(state.summary[at(entity)].rows)
            correction = controller.total_correction(
                settings.controls, this_row, rows_so_far, int64(latest.classes), int64(latest.tier)
            )
            offset = np.log(prior) + correction + candidate.ownership_bonus
        end = write_existing_entity_cells(table, state, templates, row, entity, choice_sets.cells, counters.cells)
        _add_option(choice_sets, counters, entity, existing_entity_segment(this_row, latest), offset, end)


@helper
def add_new_entity(
    table: EncodedRows,
    state: SamplerState,
    expected_entities: int,
    choice_sets: ChoiceSets,
    settings: SamplerSettings,
    row: int,
) -> None:
    """Add the option that a row begins an entity.

    Args:
        expected_entities: How many the whole table should have. The option's prior weight falls evenly from this at
            the first row to 0 at the end.
    """
    this_row, counters = table.rows[row], state.counters[0]
    offset = np.log(expected_entities * (1 - row / len(table.rows)))
    if settings.training:
        offset += np.log(settings.recording_chances[NEW, this_row.rare])
    else:
        offset += controller.total_correction(settings.controls, this_row, 0, 0, 0)
    end = write_new_entity_cells(table, state, row, choice_sets.cells, counters.cells)
    _add_option(choice_sets, counters, NEW, NEW_SEGMENT + this_row.rare, offset, end)


@helper
def add_templates(
    table: EncodedRows,
    state: SamplerState,
    templates: Templates,
    pools: Pools,
    choice_sets: ChoiceSets,
    settings: SamplerSettings,
    row: int,
) -> None:
    """Add options for the template of the entity that a row begins, equally many from each size class.

    Together, a class's options have the prior weight of the templates that it has left.
    """
    counters, real_entity = state.counters[0], settings.real_entity[row]
    segment = TEMPLATE_SEGMENT + table.rows[row].rare
    per_class = max(1, settings.template_options // len(pools.size_classes))
    for index in range(len(pools.size_classes)):
        size_class = pools.size_classes[index]
        templates_left = size_class.size - size_class.taken
        if settings.training and templates_left == 0:
            continue
        count = min(per_class, size_class.available)
        # Each option's log prior weight. A class that is used up keeps a little.
        offset = np.log(max(templates_left, _RESERVE * size_class.size) / count)
        first = int(uniform(counters) * size_class.available)
        if not settings.training:
            offset += controller.correction(size_class.expected, size_class.taken, 0.0, controller.GAIN)
        elif pools.template_pool[real_entity].size_class == index:  # The true template must be among the options.
            first = pools.template_pool[real_entity].place - size_class.start

        # A systematic sample of the class's available templates, from `first` on and wrapping round.
        for draw in range(count):
            place = (first + draw * size_class.available // count) % size_class.available
            template = int64(pools.template_pool[size_class.start + place].template)
            end = write_template_cells(table, state, templates, row, template, choice_sets.cells, counters.cells)
            # A real row that is linked anew would be flattered by its own entity's template.
            is_barred = not settings.training and settings.template_source[template] == real_entity
            _add_option(choice_sets, counters, template, segment, _NEVER if is_barred else offset, end)


@helper
def _add_option(
    choice_sets: ChoiceSets, counters: Counters, outcome: int, segment: int, offset: float, end: int
) -> None:
    """Append an option, whose cells have just been written from `counters.cells` to before `end`.

    Args:
        outcome: An entity, NEW or a template.
        segment: Which set of weights scores it.
        offset: The part of its utility that is not learned.
    """
    option = choice_sets.options[at(counters.options)]
    option.outcome, option.segment, option.offset = outcome, segment, offset
    option.first_cell, option.features = counters.cells, end - counters.cells
    counters.options += 1
    counters.cells = end


@helper
def draw_outcome(weights: Weights, choice_sets: ChoiceSets, counters: Counters) -> int:
    """Draw one of the current options by the softmax of their utilities, and empty the choice set.

    Args:
        weights: (segment, feature * cell)

    Returns:
        The option's entity, NEW, or its template.
    """
    options = choice_sets.options
    # The options are done with afterwards, so `offset` is reused: for the utility, and then for the cumulative odds.
    best = -np.inf
    for index in range(counters.options):
        option = options[index]
        option.offset += summed_weights(weights, option.segment, choice_sets.cells, option.first_cell, option.features)
        best = max(best, option.offset)
    total = 0.0
    for index in range(counters.options):
        if options[index].offset > best - _FARTHEST_BELOW_BEST:
            total += np.exp(options[index].offset - best)
        options[index].offset = total

    target = uniform(counters) * total * _JUST_UNDER_ONE
    drawn = 0
    while drawn < counters.options - 1 and options[drawn].offset <= target:
        drawn += 1
    counters.options = counters.cells = 0
    return int(options[drawn].outcome)


@helper
def record_choice(
    choice_sets: ChoiceSets, counters: Counters, first_option: int, true_outcome: int, real_entity: int
) -> None:
    """Keep the options from `first_option` on as one training example.

    Args:
        true_outcome: What the real row chose. One of the options must have it.
        real_entity: The row's entity, whose fold decides which models may learn from the example.
    """
    choice = choice_sets.choices[counters.choices]
    choice.first_option, choice.options = first_option, counters.options - first_option
    choice.real_entity = real_entity
    choice.true_option = first_option
    while choice_sets.options[choice.true_option].outcome != true_outcome:
        choice.true_option += 1
    counters.choices += 1
