"""What the sampler draws from at random: templates for new entities, and existing entities as candidates.

The urn holds a ticket for each row that an entity's template has left. So drawing a ticket draws an entity in
proportion to those rows, in constant time.
"""

import numpy as np

from ....compiled import helper
from .arrays import Pools, SamplerState, Templates, Urn
from .bins import score_bin
from .records import POOL_ENTRY, SIZE_CLASS, TICKET, Counters, Latest


def initial_pools(templates: Templates) -> Pools:
    """The pools before the first row: all templates are available, and the urn is empty."""
    rows = templates.summary["rows"]
    # There is a size class for each doubling of the rows.
    _, size_class, sizes = np.unique(np.ceil(np.log2(rows)), return_inverse=True, return_counts=True)
    size_classes = np.zeros(len(sizes), SIZE_CLASS)
    size_classes["start"] = np.cumsum(sizes) - sizes
    size_classes["size"] = size_classes["available"] = sizes

    # One array holds four: the template at each place, each template's place and class, and the class of the n-th
    # real entity to begin.
    template_pool = np.zeros(len(rows), POOL_ENTRY)
    template_pool["template"] = np.argsort(size_class, kind="stable")
    template_pool["place"][template_pool["template"]] = np.arange(len(template_pool))
    template_pool["size_class"] = size_class
    template_pool["expected_class"] = size_class[np.argsort(templates.summary["start"], kind="stable")]

    urn = np.zeros(2 * rows.astype(np.int64).sum(), TICKET)  # Twice, as a template may be taken again.
    return Pools(urn, size_classes, template_pool)


@helper
def begin_entity(state: SamplerState, pools: Pools, templates: Templates, entity: int, template: int) -> None:
    """Give a new entity its template, mark that as taken, and put a ticket in the urn for each of its rows."""
    counters, latest = state.counters[0], state.latest[entity]
    _mark_taken(pools, template)
    # By now one more is expected of the size class that the real table's next entity had.
    expected_class = pools.template_pool[counters.entities % len(pools.template_pool)].expected_class
    pools.size_classes[expected_class].expected += 1
    counters.entities += 1

    latest.template = template
    if templates.ranges.shape[1]:
        target_range = templates.ranges[template, 0]
        latest.lowest_bin, latest.highest_bin = score_bin(target_range.low), score_bin(target_range.high)
    latest.rows_left = min(int(templates.summary[template].rows), len(pools.urn) - counters.tickets_issued)
    latest.first_ticket = counters.tickets_issued
    for _ in range(latest.rows_left):
        _issue_ticket(pools.urn, counters, entity)


@helper
def spend_ticket(urn: Urn, counters: Counters, latest: Latest) -> None:
    """An entity gets a row: it has one fewer left, and its last ticket, if it has any, leaves the urn."""
    latest.rows_left -= 1
    if latest.rows_left < 0:
        return
    counters.tickets -= 1
    # The urn's last ticket fills the hole.
    hole = urn[latest.first_ticket + latest.rows_left].place
    last = urn[counters.tickets]
    urn[hole].entity, urn[hole].ticket = last.entity, last.ticket
    urn[last.ticket].place = hole


@helper
def _issue_ticket(urn: Urn, counters: Counters, entity: int) -> None:
    """Put one more ticket for the entity at the end of the urn."""
    place, ticket = counters.tickets, counters.tickets_issued
    urn[place].entity, urn[place].ticket = entity, ticket
    urn[ticket].place = place
    counters.tickets += 1
    counters.tickets_issued += 1


@helper
def _mark_taken(pools: Pools, template: int) -> None:
    """Swap a template with the last available one of its size class, and count one fewer as available."""
    template_pool = pools.template_pool
    size_class = pools.size_classes[template_pool[template].size_class]
    size_class.taken += 1
    size_class.available -= 1
    place, last_place = template_pool[template].place, size_class.start + size_class.available
    last_template = template_pool[last_place].template
    template_pool[place].template, template_pool[last_template].place = last_template, place
    template_pool[last_place].template, template_pool[template].place = template, last_place
    if size_class.available == 0:  # A table may hold more entities of a size than were drawn for it.
        size_class.available = size_class.size
