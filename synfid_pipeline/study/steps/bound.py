"""What the bound on a person's weight costs each rule, in the tables that synfid draws or calibrates."""

import numpy as np

from ...evaluation.decision.bound import Bound, gaps_by_bound
from ...evaluation.decision.counts import Alerts
from ...evaluation.metrics.scopes import rarest_class
from ...schema.table import schema_of
from ...store.cache import ARRAY
from ..step import Step, Work
from .generating import is_made
from .real import real_events, real_triggers, scopes, segments


@Step(
    "decision",
    "One row per scope, rule and measure: how far it moves when no real person counts for much more than the next few.",
    ARRAY,
    reads=[real_triggers],
    settings=segments,
    needed=lambda work: any(is_made(work, generator) for generator in work.inputs.generators()),
)
def cost_of_protection(work: Work) -> np.ndarray:
    real = real_events.get(work)
    person = schema_of(real).person_of_entities(real)  # (entities,)
    return gaps_by_bound(Alerts(real, real_triggers.each(work)), person, scopes(work), rarest_class(real))


def bound_of(work: Work) -> Bound | None:
    """The bound that the partition's table is under. None for a table that synfid takes as it is given."""
    if not is_made(work, work.partition.generator):
        return None
    return Bound(cost_of_protection.get(work), scopes(work), [rule.name for rule in work.rules.active])
