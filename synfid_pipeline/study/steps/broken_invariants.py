"""How each table fares on the real table's invariants.

`@Step` makes a function a cached step, read by `.get(work)`; its description says what it returns. `Work` holds the
project and the *partition*, one generator and seed.
"""

from collections.abc import Sequence

from ...config.sources import Histories
from ...evaluation.decision.invariants import Checked, Circumstances, check
from ...schema.invariants.checking import Tally, tallies
from ...store.cache import typed
from ..shards.counting import tallies_of
from ..step import Step, Work
from . import whole
from .invariants import invariants
from .real import real_events
from .sharded import real_is_large, real_shards
from .synthetic import assigned_synthetic, synthetic_events, with_entities

_ROW = "One row per invariant: the rows of {} that it applies to, and those that break it."


@Step("decision", _ROW.format("the real table"), typed(list[Tally]), reads=[invariants])
def real_invariants(work: Work) -> list[Tally]:
    if real_is_large(work):
        return tallies_of(real_shards(work), real_events.get(work), invariants.get(work))
    return tallies(invariants.get(work), real_events.get(work))


@Step("decision", _ROW.format("this table"), typed(list[Tally]), reads=[invariants, assigned_synthetic])
def synthetic_invariants(work: Work) -> list[Tally]:
    """A table without ids is checked under the assigned ones, as a team would use it."""
    found = invariants.get(work)
    if whole.in_shards(work):
        return tallies_of(whole.synthetic_shards(work), synthetic_events.get(work), found)
    counted = tallies(found, with_entities(work))
    if synthetic_events.get(work).ids:
        return counted
    # Assigned ids are only numbers, which say nothing beside another column's ids.
    entity = work.method.columns["entity"]
    compares_ids = [
        bool(own.fact and own.fact.form in ("equal", "different") and entity in own.columns) for own in found
    ]
    return [Tally() if unknown else tally for unknown, tally in zip(compares_ids, counted, strict=True)]


def invariants_of(tables: Sequence[Work]) -> Checked:
    """How one table, or all of one generator's, fare."""
    work = tables[0]
    circumstances = Circumstances(
        is_ours=isinstance(work.inputs.generators().get(work.partition.generator), Histories),
        imposed_entity=None if synthetic_events.get(work).ids else work.method.columns["entity"],
    )
    by_seed = {table.partition.seed: synthetic_invariants.get(table) for table in tables}
    found, real = invariants.get(work), real_invariants.get(work)
    if real_is_large(work):  # They were found on the sample, and have its shares.
        found = [own.model_copy(update={"real": tally.share}) for own, tally in zip(found, real, strict=True)]
    return check(found, real, by_seed, circumstances)
