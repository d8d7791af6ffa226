"""Real ids, devices and addresses that reappear in a synthetic table."""

import numpy as np
import pyarrow.compute as pc

from ..assignment import seeded
from ..metrics.noise import COINCIDENCES
from ..tables.columns import Categories, floats_where, matches
from ..tables.events import Events

ROLES = ("entity", "device", "ip")


def reappearing(real: Events, synthetic: Events, holdout: Events | None) -> dict[str, float]:
    """Per column, the share of its distinct values that are real, where that is far above what other entities have.

    Those are the holdout's, or else one half of the real entities against the other.
    """
    found, second = {}, seeded(0, "identifiers").random(real.entities)[real.entity.codes] < 0.5
    for role in (role for role in ROLES if role in real.schema.roles and (role != "entity" or synthetic.ids)):
        known, own = real.role(role).categories, synthetic.role(role).categories.compact()
        if _is_counter(own):
            continue
        if holdout is None:
            usual = 1 - (1 - _share(known.take(second), known.take(~second))) ** 2
        else:
            usual = _share(holdout.role(role).categories, known)
        share, count = _share(own, known), len(own.levels)
        if share * count > min(2 * usual, (1 + usual) / 2) * count + COINCIDENCES * np.sqrt(usual * count):
            found[real.schema.roles[role]] = share
    return found


def _is_counter(own: Categories) -> bool:
    """Any table may number its entities from 0 or 1, with or without a prefix. That reveals nothing."""
    digits = pc.replace_substring_regex(own.text, r"^\D*", "")
    numbers = floats_where(digits, matches(digits, r"^\d+$"))
    return bool(len(numbers) and numbers.max() <= len(numbers))


def _share(own: Categories, known: Categories) -> float:
    values, others = (side.text.filter(side.counts() > 0) for side in (own, known))
    return float(np.mean(pc.is_in(values, others))) if len(values) else 0
