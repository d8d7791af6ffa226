"""Finds the column that names the person, who is the unit of all protection."""

from collections.abc import Iterable

import numpy as np

from ..compiled import Ints
from ..tables.events import Events
from ..tables.values import words_of
from .holders import FEWEST_PEOPLE

_FEW_ENTITIES = 4
"""A person has at most this many entities on average. A branch or an employer has more."""
_FEWEST_PEOPLE_FOR_ANY_GROUPING = 200
_MOST_ENTITIES = 12
"""Where a column still tells so many people apart, they may have this many each."""
_CHANGING_HANDS = 0.1
"""The share of the entities that may have several values in a column that names their person."""
_PERSON_NAMES = {"person", "customer", "cust", "client", "user", "holder", "cardholder", "owner", "member"}
_NUMBERING = {"id", "no", "nr", "num", "number", "key", "ref"}


def person_column(real: Events, identifiers: Iterable[str]) -> str:
    """The column that says who a row's person is.

    That is the role `person`. Else it is the coarsest identifier that is constant per entity, and gives each of its
    values only a few entities, as a customer has a few cards. Else it is the entity.
    """
    if "person" in real.schema.roles:
        return real.schema.roles["person"]
    chosen, fewest = real.schema.roles["entity"], real.entities
    for name in identifiers:
        if not is_constant_per_entity(real, name):
            continue
        people = int(person_of_entities(real, name).max()) + 1
        most_each = _MOST_ENTITIES if people >= _FEWEST_PEOPLE_FOR_ANY_GROUPING else _FEW_ENTITIES
        column = real.columns[name].categories
        with_a_value = np.count_nonzero(np.bincount(real.entity.codes[column.codes >= 0]))
        with_no_value = real.entities - with_a_value
        named_people = people - with_no_value  # An entity with no value counts as a person of its own.
        if people < fewest and with_a_value <= most_each * named_people:
            chosen, fewest = name, people
    return chosen


def is_constant_per_entity(real: Events, name: str) -> bool:
    """Whether nearly every entity with several filled rows keeps one value of the column. A few cards change hands."""
    codes = real.columns[name].categories.codes
    entity, codes = real.entity.codes[codes >= 0], codes[codes >= 0]
    of_entity = np.empty(real.entities, codes.dtype)
    of_entity[entity] = codes  # Each is left with the value on one of its rows.
    changing = np.count_nonzero(np.bincount(entity[of_entity[entity] != codes]))
    with_several_rows = np.count_nonzero(np.bincount(entity) > 1)
    return bool(changing <= _CHANGING_HANDS * with_several_rows)


def named_person(real: Events) -> str | None:
    """The one column that is named for a person, is constant per entity, and groups some; else None. For `init`."""
    named = [
        name
        for name in real.columns
        if not real.schema.roles_of(name)
        and "".join(word for word in words_of(name) if word not in _NUMBERING) in _PERSON_NAMES
        and is_constant_per_entity(real, name)
        and FEWEST_PEOPLE <= person_of_entities(real, name).max() + 1 < real.entities
    ]
    return named[0] if len(named) == 1 else None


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
