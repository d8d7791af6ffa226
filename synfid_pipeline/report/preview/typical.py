"""The median entity of each table: how long its history is, what it spends, and how many shops and devices it has."""

import numpy as np

from ...compiled import Floats
from ...results.preview import Trait
from ...schema.holders import holders
from ...schema.table import schema_of
from ...tables.events import Events
from ...tables.times import DAY
from . import crowds

_COUNTED_ROLES = ("merchant", "counterparty", "device", "ip")
_MOST_ENTITIES = 20_000
"""Of a larger table, about so many evenly spaced entities are enough for a median to two digits."""


def typical_entity(real: Events, synthetic: Events) -> list[Trait]:
    """Each trait's median over the entities of each table."""
    is_taken = _spaced_entities(real)
    person = schema_of(real).person_of_entities(real)[is_taken]
    real_traits = _traits(real.of_entities(is_taken))
    synthetic_traits = _traits(synthetic.of_entities(_spaced_entities(synthetic)))

    traits = []
    for about, of_entity in synthetic_traits.items():
        known = of_entity[np.isfinite(of_entity)]
        median = crowds.rounded(np.median(known)) if len(known) else None
        traits.append(Trait(about=about, real=crowds.median(real_traits[about], person), synthetic=median))
    return traits


def days_active(events: Events) -> Floats:
    """(entities,): from each one's first row to its last."""
    first, last = np.full(events.entities, events.time[-1]), np.full(events.entities, events.time[0])
    np.minimum.at(first, events.entity.codes, events.time)
    np.maximum.at(last, events.entity.codes, events.time)
    return (last - first) / DAY


def _spaced_entities(events: Events) -> np.ndarray:
    """(entities,): a mask of at most `_MOST_ENTITIES` of them, evenly spaced."""
    return np.arange(events.entities) % (1 + events.entities // _MOST_ENTITIES) == 0


def _traits(events: Events) -> dict[str, Floats]:
    """What is compared of each entity, such as its number of rows: by title, (entities,)."""
    entity, roles = events.entity.codes, events.schema.roles
    traits = {"Rows": events.sizes.astype(float), "Days from first to last row": days_active(events)}

    if "amount" in roles:
        amounts = events.role("amount").values
        is_known = np.isfinite(amounts)
        totals = np.bincount(entity[is_known], amounts[is_known], events.entities)
        counts = np.bincount(entity[is_known], minlength=events.entities)
        traits[f"Mean {roles['amount']}"] = totals / np.where(counts, counts, np.nan)
    for role in _COUNTED_ROLES:
        if roles.get(role) in events.columns:
            codes = events.role(role).categories.codes
            # With the roles swapped, `holders` counts the distinct values of each entity.
            distinct = holders(entity[codes >= 0], codes[codes >= 0], events.entities)
            traits[f"Distinct {roles[role]}"] = distinct.astype(float)
    return traits
