"""Finds the column that names the person, who is the unit of all protection."""

from collections.abc import Iterable

import numpy as np

from ..compiled import Ints
from ..tables.events import Events

_FEW_ENTITIES = 4
"""A person has at most this many entities on average. A branch or an employer has more."""
_FEWEST_PEOPLE_FOR_ANY_GROUPING = 200
_MOST_ENTITIES = 12
"""Where a column still tells so many people apart, they may have this many each."""


def person_column(real: Events, identifiers: Iterable[str]) -> str:
    """The role `person`; else the coarsest identifier that is constant per entity and groups few; else the entity."""
    if "person" in real.schema.roles:
        return real.schema.roles["person"]
    chosen, fewest = real.schema.roles["entity"], real.entities
    for name in identifiers:
        if not is_constant_per_entity(real, name):
            continue
        people = int(person_of_entities(real, name).max()) + 1
        most_each = _MOST_ENTITIES if people >= _FEWEST_PEOPLE_FOR_ANY_GROUPING else _FEW_ENTITIES
        if people < fewest and real.entities <= most_each * people:
            chosen, fewest = name, people
    return chosen


def is_constant_per_entity(real: Events, name: str) -> bool:
    """Whether each entity keeps one value of the column. A null counts as a value."""
    codes = real.columns[name].categories.codes
    of_entity = np.empty(real.entities, codes.dtype)
    of_entity[real.entity.codes] = codes
    return bool(np.array_equal(of_entity[real.entity.codes], codes))


def person_of_entities(events: Events, column: str) -> Ints:
    """(entities,): each one's person, numbered from 0. `column` names the person.

    An entity with no value there is a person of its own, and one with several belongs to the last in sorted order.
    """
    own = np.arange(events.entities, dtype=np.int32)
    if column not in events.columns:
        return own
    named = np.full(events.entities, -1, np.int32)
    np.maximum.at(named, events.entity.codes, events.columns[column].categories.codes)
    return np.unique(np.where(named >= 0, named, -1 - own), return_inverse=True)[1].astype(np.int32)
