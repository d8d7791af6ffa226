"""The real people that the audit uses."""

from typing import NamedTuple

import numpy as np

from ....compiled import Ints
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


class Cohort(NamedTuple):
    """Three groups that share no person."""

    members: Events
    others: Events
    donors: Events
    """Canaries are made of their rows. Those of the other two groups would blur who was trained on."""


def cohort(real: Events, person: Ints, random: np.random.Generator) -> Cohort:
    """A random split of the real people, up to the limits. `person` is (entities,): each one's person."""
    place = random.permutation(person.max() + 1)[person]
    rows = np.bincount(place, np.minimum(real.sizes, _LONGEST))
    donors = int(min(np.clip(_DONOR_SHARE * len(rows), _ENOUGH_DONORS, _MOST_DONORS), _LARGEST_DONOR_SHARE * len(rows)))
    affordable = int(np.searchsorted(np.cumsum(rows[donors:]), 2 * MOST_ROWS))
    is_used = place < donors + max(affordable, FEWEST_AUDITED)
    used, place = _without_extremes(real.of_entities(is_used)), place[is_used]
    is_donor, is_even = place < donors, place % 2 == 0
    return Cohort(*(used.of_entities(chosen) for chosen in (~is_donor & is_even, ~is_donor & ~is_even, is_donor)))


def _without_extremes(events: Events) -> Events:
    """With the longest histories and the largest amounts cut back, so that an extreme canary stands alone."""
    rank = min(int(_CUT_BACK * events.entities), _MOST_CUT_BACK) + 1
    view, longest = View(events), min(np.sort(events.sizes)[-rank], _LONGEST)
    events = events.take(np.sort(view.order[np.arange(len(events)) - view.starts[view.entity] < longest]))
    amount = amount_column(events)
    if not amount:
        return events
    values, largest = events.columns[amount].values, np.zeros(events.entities)
    np.maximum.at(largest, events.entity.codes, np.nan_to_num(np.abs(values)))
    limit = np.sort(largest)[-rank] or np.inf
    return events.with_column(amount, Numbers(np.clip(values, -limit, limit)))


def amount_column(events: Events) -> str | None:
    """The column with the role `amount`, if it is the table's own and holds anything but nulls and zeros."""
    name = events.schema.roles.get("amount", "")
    column = events.columns.get(name)
    return name if isinstance(column, Numbers) and np.nan_to_num(column.values).any() else None
