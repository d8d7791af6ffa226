"""The real people that the audit uses."""

from typing import NamedTuple

import numpy as np

from ....compiled import Flags, Ints
from ....schema.holders import FEWEST_PEOPLE
from ....tables.columns import Numbers
from ....tables.events import Events
from ...metrics.view import View

FEWEST_AUDITED = 100
"""People. With fewer, the canaries would be most of the training data."""
MOST_ROWS = 30_000
"""About so many of the members' rows are trained on, which bounds the cost. As many again are left out."""
_DONOR_SHARE, _MOST_DONORS = 0.05, 250
_ENOUGH_DONORS, _LARGEST_DONOR_SHARE = 80, 0.2
"""With fewer donors, so many canaries would repeat each of their rows that its values became price points."""
_LONGEST = 100
"""The most rows that an entity keeps. It bounds the cost of the long canaries, which are a multiple of it."""
_CUT_BACK, _MOST_CUT_BACK = 0.05, 60
"""The share of entities, and their number at most, whose length and amounts are cut back to the next one's."""
_FEW_PEOPLE = 2 * FEWEST_PEOPLE
"""A state that so many people have is no longer rare, whatever the noise on their count."""


class RareState(NamedTuple):
    """That a column is filled, or that it is null, where few real people's rows are so."""

    column: str
    is_null: bool

    def rows(self, events: Events) -> Flags:
        return events.columns[self.column].nulls() == self.is_null


class Cohort(NamedTuple):
    """Three groups that share no person."""

    members: Events
    others: Events
    donors: Events
    """Canaries are made of their rows. Those of the other two groups would blur who was trained on."""
    rare_state: RareState | None
    """No row of the three groups has it, so that canaries can be the only ones."""


def cohort(real: Events, person: Ints, random: np.random.Generator) -> Cohort:
    """A random split of the real people, up to the limits. `person` is (entities,): each one's person."""
    place = random.permutation(person.max() + 1)[person]  # (entities,): its person's place in a random queue.
    rows_of_person = np.bincount(place, np.minimum(real.sizes, _LONGEST))
    people = len(rows_of_person)

    # The first in the queue are donors. Those after them are members and others in turn, as far as their rows allow.
    wanted_donors = np.clip(_DONOR_SHARE * people, _ENOUGH_DONORS, _MOST_DONORS)
    donors = int(min(wanted_donors, _LARGEST_DONOR_SHARE * people))
    affordable = int(np.searchsorted(np.cumsum(rows_of_person[donors:]), 2 * MOST_ROWS))
    is_used = place < donors + max(affordable, FEWEST_AUDITED)
    used, place = _without_extremes(real.of_entities(is_used)), place[is_used]
    is_donor, is_even = place < donors, place % 2 == 0
    state = _rare_state(real, person)
    if state:
        used = _without_state(used, state)
    members, others = used.of_entities(~is_donor & is_even), used.of_entities(~is_donor & ~is_even)
    return Cohort(members, others, used.of_entities(is_donor), state)


def _rare_state(real: Events, person: Ints) -> RareState | None:
    """That of the first column without a role that has one. `person` is (entities,)."""
    for name in real.columns:
        if real.schema.roles_of(name) or name in real.schema.entity_parts:
            continue
        for state in (RareState(name, is_null=False), RareState(name, is_null=True)):
            has_it = np.bincount(real.entity.codes[state.rows(real)], minlength=real.entities) > 0
            if 0 < len(np.unique(person[has_it])) < _FEW_PEOPLE:
                return state
    return None


def _without_state(events: Events, state: RareState) -> Events:
    """The rows, where those with the rare state have the column as the first other row has it."""
    is_rare = state.rows(events)
    source = np.where(is_rare, np.argmin(is_rare), np.arange(len(events)))
    return events.with_column(state.column, events.columns[state.column].take(source))


def _without_extremes(events: Events) -> Events:
    """With the longest histories and the largest amounts cut back, so that an extreme canary stands alone."""
    rank = min(int(_CUT_BACK * events.entities), _MOST_CUT_BACK) + 1  # The entity with this rank sets each limit.
    view, longest = View(events), min(np.sort(events.sizes)[-rank], _LONGEST)
    place_in_history = np.arange(len(events)) - view.starts[view.entity]
    events = events.take(np.sort(view.order[place_in_history < longest]))

    amount = amount_column(events)
    if not amount:
        return events
    values, largest = events.columns[amount].values, np.zeros(events.entities)
    np.maximum.at(largest, events.entity.codes, np.nan_to_num(np.abs(values)))  # Each entity's largest.
    limit = np.sort(largest)[-rank] or np.inf
    return events.with_column(amount, Numbers(np.clip(values, -limit, limit)))


def amount_column(events: Events) -> str | None:
    """The column with the role `amount`, if it is the table's own and holds anything but nulls and zeros."""
    name = events.schema.roles.get("amount", "")
    column = events.columns.get(name)
    return name if isinstance(column, Numbers) and np.nan_to_num(column.values).any() else None
