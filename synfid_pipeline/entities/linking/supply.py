"""The pool of profiles for new entities, and the urn, which draws entities in proportion to the rows that they lack.

A *profile* is the outline of a real entity, which a new one takes as its plan. The urn has a *ticket* for each planned
row that an entity still lacks. `latest` is an entity's current state, and `tally` the linker's running counts.
"""

import numpy as np

from ...compiled import helper
from .arrays import EntityHistories, Profiles, Supply, Urn
from .bins import score_level
from .records import POOL_ENTRY, SIZE_CLASS, TICKET, Latest, Tally


def full_supply(profiles: Profiles) -> Supply:
    """The supply before the first row: all profiles are on offer, and the urn is empty."""
    rows = profiles.summary["rows"]
    _, size_class, sizes = np.unique(np.ceil(np.log2(rows)), return_inverse=True, return_counts=True)
    size_classes = np.zeros(len(sizes), SIZE_CLASS)
    size_classes["start"] = np.cumsum(sizes) - sizes
    size_classes["size"] = size_classes["on_offer"] = sizes

    pool = np.zeros(len(rows), POOL_ENTRY)
    pool["profile"] = np.argsort(size_class, kind="stable")
    pool["place"][pool["profile"]] = np.arange(len(pool))
    pool["size_class"] = size_class
    pool["class_due"] = size_class[np.argsort(profiles.summary["start"], kind="stable")]

    urn = np.zeros(2 * rows.astype(np.int64).sum(), TICKET)  # Twice, as a profile may be taken again.
    return Supply(urn, size_classes, pool)


@helper
def begin_entity(histories: EntityHistories, supply: Supply, profiles: Profiles, entity: int, profile: int) -> None:
    """Give a new entity its profile, which leaves the offer, and a ticket in the urn for each planned row."""
    tally, latest = histories.tally[0], histories.latest[entity]
    _take_off_offer(supply, profile)
    class_due = supply.pool[tally.entities % len(supply.pool)].class_due
    supply.size_classes[class_due].due += 1
    tally.entities += 1

    latest.profile = profile
    if profiles.ranges.shape[1]:
        planned = profiles.ranges[profile, 0]
        latest.lowest_level, latest.highest_level = score_level(planned.low), score_level(planned.high)
    latest.rows_left = min(int(profiles.summary[profile].rows), len(supply.urn) - tally.tickets_issued)
    latest.first_ticket = tally.tickets_issued
    for _ in range(latest.rows_left):
        _issue_ticket(supply.urn, tally, entity)


@helper
def spend_ticket(urn: Urn, tally: Tally, latest: Latest) -> None:
    """An entity gets a row: it has one fewer left, and its last ticket, if it has any, leaves the urn."""
    latest.rows_left -= 1
    if latest.rows_left < 0:
        return
    tally.tickets -= 1
    # The urn's last ticket fills the hole.
    hole = urn[latest.first_ticket + latest.rows_left].place
    last = urn[tally.tickets]
    urn[hole].entity, urn[hole].ticket = last.entity, last.ticket
    urn[last.ticket].place = hole


@helper
def _issue_ticket(urn: Urn, tally: Tally, entity: int) -> None:
    """Put one more ticket for the entity at the end of the urn."""
    place, ticket = tally.tickets, tally.tickets_issued
    urn[place].entity, urn[place].ticket = entity, ticket
    urn[ticket].place = place
    tally.tickets += 1
    tally.tickets_issued += 1


@helper
def _take_off_offer(supply: Supply, profile: int) -> None:
    """Swap a profile with the last of its size class that is on offer, and shorten the offer by one."""
    pool = supply.pool
    size_class = supply.size_classes[pool[profile].size_class]
    size_class.taken += 1
    size_class.on_offer -= 1
    place, last_place = pool[profile].place, size_class.start + size_class.on_offer
    last_profile = pool[last_place].profile
    pool[place].profile, pool[last_profile].place = last_profile, place
    pool[last_place].profile, pool[profile].place = profile, last_place
    if size_class.on_offer == 0:  # A table may hold more entities of a size than were drawn for it.
        size_class.on_offer = size_class.size
