"""One pass over the rows in time order, in which each row joins an entity or begins one.

The same pass links a table and follows the real entities, so the weights are fitted on the choices that they will face.

`table` is the rows, and `histories` what is known of each entity so far. `profiles` are the outlines of real entities,
which new ones take as plans; `supply` is what those and random candidates are drawn from. `offered` is room for a row's
options, and `guide` has the weights and says whether to link or to follow.
"""

from ...compiled import helper, kernel
from . import pacing
from .arrays import NEW, EncodedRows, EntityHistories, Guide, Options, Profiles, Supply
from .bins import int64
from .candidates import chance_of_listing, gather, is_unusual, shortlist, uniform
from .histories import remember
from .options import draw_answer, note_choice, offer_entities, offer_new_entity, offer_profiles
from .supply import begin_entity, spend_ticket


@kernel
def sweep(
    table: EncodedRows,
    histories: EntityHistories,
    profiles: Profiles,
    supply: Supply,
    offered: Options,
    guide: Guide,
    start: int,
    stop: int,
) -> None:
    """Give an entity to each row from `start` to before `stop`, in `histories.entity`.

    When linking, the entity is drawn. When following, it is the row's owner, and a sample of the choices is left in
    `offered`. A later call can go on from `stop` with the same arguments.
    """
    # The loop is in a helper because in a kernel each use of an array would count a reference.
    _sweep(table, histories, profiles, supply, offered, guide, start, stop)


@helper
def _sweep(
    table: EncodedRows,
    histories: EntityHistories,
    profiles: Profiles,
    supply: Supply,
    offered: Options,
    guide: Guide,
    start: int,
    stop: int,
) -> None:
    """The body of `sweep`. Linking and following share one loop, so that the features are compiled once."""
    tally = histories.tally[0]
    for row in range(start, stop):
        tally.unusual = is_unusual(table, histories, row)
        owner = int64(guide.owner[row])
        truth = int64(NEW)  # When following: the entity that the row joins, or NEW.
        needs_options = True
        if guide.following:
            if histories.summary[owner].rows:
                truth = owner
            needs_options = _is_noted(table, histories, guide, row, truth)
        elif row % pacing.ROWS_BETWEEN_STEERING == 0:
            pacing.steer(guide.paces, guide.course, histories.milestones, row, len(table.facts))

        # The first choice: which entity?
        entity = truth
        if needs_options:
            first_option = tally.options
            count = gather(table, histories, supply.urn, row, guide.urn_draws, truth, offered.candidates)
            count = shortlist(table, histories, offered, guide, row, count, truth)
            offer_entities(table, histories, profiles, offered, guide, row, count)
            if tally.entities < len(histories.latest):
                offer_new_entity(table, histories, len(supply.pool), offered, guide, row)
            if guide.following:
                note_choice(offered, tally, first_option, truth, owner)
            else:
                entity = draw_answer(guide.weights[guide.model[row]], offered, tally)

        # The second choice, for a new entity: which profile?
        if entity == NEW:
            entity = owner if guide.following else tally.entities
            profile = owner
            if needs_options:
                first_option = tally.options
                offer_profiles(table, histories, profiles, supply, offered, guide, row)
                if guide.following:
                    note_choice(offered, tally, first_option, profile, owner)
                else:
                    profile = draw_answer(guide.weights[guide.model[row]], offered, tally)
            begin_entity(histories, supply, profiles, entity, profile)

        spend_ticket(supply.urn, tally, histories.latest[entity])
        remember(table, histories, row, entity)


@helper
def _is_noted(table: EncodedRows, histories: EntityHistories, guide: Guide, row: int, truth: int) -> bool:
    """Draw whether to learn from a real row that joins `truth`. One whose entity no search could list is of no use."""
    if uniform(histories.tally[0]) >= guide.sampling[truth, table.facts[row].rare]:
        return False
    return truth == NEW or chance_of_listing(table, histories, row, truth, guide.urn_draws) > 0
