"""The sequential sampler: one pass over the rows in time order, in which each joins an entity or begins one.

Training and linking use the same loop, so the weights are fitted on the kind of choice sets that they will face.
"""

from ....compiled import helper, kernel
from . import controller
from .arrays import NEW, ChoiceSets, EncodedRows, Pools, SamplerSettings, SamplerState, Templates
from .bins import int64
from .candidates import generate_candidates, inclusion_probability, is_unusual, shortlist, uniform
from .choice_sets import add_existing_entities, add_new_entity, add_templates, draw_outcome, record_choice
from .pools import begin_entity, spend_ticket
from .state import add_row


@kernel
def sample_rows(
    table: EncodedRows,
    state: SamplerState,
    templates: Templates,
    pools: Pools,
    choice_sets: ChoiceSets,
    settings: SamplerSettings,
    start: int,
    stop: int,
) -> None:
    """Give an entity to each row from `start` to before `stop`. A later call can go on from there.

    In linking the entity is drawn. In training it is the row's real entity.

    Args:
        table: The rows.
        state: What is known of the entities so far. It is updated, and the result is `state.entity`, (row,).
        templates: The real entities' totals, from which each new entity takes its targets.
        pools: What random candidates and templates are drawn from. It is updated.
        choice_sets: Working space. In training, the recorded choices are left in it.
        settings: The weights, and whether to train or to link.
    """
    # The loop is in a helper because in a kernel each use of an array would count a reference.
    _sample_rows(table, state, templates, pools, choice_sets, settings, start, stop)


@helper
def _sample_rows(
    table: EncodedRows,
    state: SamplerState,
    templates: Templates,
    pools: Pools,
    choice_sets: ChoiceSets,
    settings: SamplerSettings,
    start: int,
    stop: int,
) -> None:
    """The body of `sample_rows`. Each row chooses an entity and, if that is a new one, a template for it.

    In training both choices are known, and the options are listed only for the rows that are recorded.
    """
    counters = state.counters[0]
    for row in range(start, stop):
        counters.unusual = is_unusual(table, state, row)
        real_entity = int64(settings.real_entity[row])
        true_entity = int64(NEW)  # In training: the entity that the row joins, or NEW.
        needs_options = True
        if settings.training:
            if state.summary[real_entity].rows:
                true_entity = real_entity
            needs_options = _is_recorded(table, state, settings, row, true_entity)
        elif row % controller.ROWS_BETWEEN_UPDATES == 0:
            controller.update_corrections(settings.controls, settings.setpoints, state.milestones, row, len(table.rows))

        # The first choice: which entity?
        entity = true_entity
        if needs_options:
            first_option = counters.options
            count = generate_candidates(
                table, state, pools.urn, row, settings.urn_draws, true_entity, choice_sets.candidates
            )
            count = shortlist(table, state, choice_sets, settings, row, count, true_entity)
            add_existing_entities(table, state, templates, choice_sets, settings, row, count)
            if counters.entities < len(state.latest):
                add_new_entity(table, state, len(pools.template_pool), choice_sets, settings, row)
            if settings.training:
                record_choice(choice_sets, counters, first_option, true_entity, real_entity)
            else:
                entity = draw_outcome(settings.weights[settings.model[row]], choice_sets, counters)

        # The second choice, for a new entity: which template?
        if entity == NEW:
            entity = real_entity if settings.training else counters.entities
            template = real_entity
            if needs_options:
                first_option = counters.options
                add_templates(table, state, templates, pools, choice_sets, settings, row)
                if settings.training:
                    record_choice(choice_sets, counters, first_option, template, real_entity)
                else:
                    template = draw_outcome(settings.weights[settings.model[row]], choice_sets, counters)
            begin_entity(state, pools, templates, entity, template)

        spend_ticket(pools.urn, counters, state.latest[entity])
        add_row(table, state, row, entity)


@helper
def _is_recorded(
    table: EncodedRows, state: SamplerState, settings: SamplerSettings, row: int, true_entity: int
) -> bool:
    """Draw whether to train on a real row. One whose `true_entity` could never be a candidate is of no use."""
    if uniform(state.counters[0]) >= settings.recording_chances[true_entity, table.rows[row].rare]:
        return False
    return true_entity == NEW or inclusion_probability(table, state, row, true_entity, settings.urn_draws) > 0
