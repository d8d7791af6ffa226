"""The exact counts that the steps use in place of their own, where a table is larger than `memory`.

The steps' `Events` are then a sample. `Work` holds the project and the *partition*, one generator and seed. A *scope*
is all rows, a class or a segment.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...config.sources import Reference
from ...engine.rules import Rule
from ...errors import InputError
from ...evaluation.decision import counts
from ...evaluation.decision.comparison import needs_cutting
from ...evaluation.decision.counts import Alerts
from ...evaluation.metrics.scopes import rarest_class
from ...results.decision import Queue
from ...results.summary import RealCounts, RealScope
from ..shards import counting
from ..shards.budget import is_large, not_in_shards
from ..shards.table import Shards
from ..step import Work
from .real import checked_rules, real_events, real_triggers, scopes
from .sharded import real_is_large, real_shards, shards_behind
from .synthetic import synthetic_events, synthetic_source, synthetic_triggers, with_entities

ON_THE_SAMPLE = (
    "The real table is larger than `memory`. This reference is made from its sample, and is judged against that alone."
)


def is_reference(work: Work) -> bool:
    return isinstance(work.inputs.generators().get(work.partition.generator), Reference)


def in_shards(work: Work) -> bool:
    """Whether the partition's table is judged in shards: it is if it or the real table is large."""
    if is_reference(work) or not (real_is_large(work) or is_large(synthetic_events.get(work), work.method)):
        return False
    if not synthetic_events.get(work).ids:
        raise not_in_shards("Giving entities to rows without ids")
    _check_settings(work)
    return True


def _check_settings(work: Work) -> None:
    """Refuse the settings that need a whole table in memory."""
    if work.method.baseline.split == "row":
        raise not_in_shards("`baseline: {split: row}`")
    for scope in scopes(work):
        if scope.third is not None:
            raise not_in_shards(f"A segment by the identifier {scope.column!r}")


def synthetic_shards(work: Work) -> Shards:
    """The partition's table on disk, in shards of whole entities."""
    unchanged = partial(work.inputs.synthetic_unchanged, work.partition)
    return shards_behind(work, synthetic_events, lambda: synthetic_source(work), unchanged)


def real_alerts(work: Work) -> Alerts:
    """The rules' alerts on the whole real table, from its shards."""

    def compute() -> Alerts:
        _check_settings(work)
        real, shards = real_events.get(work), real_shards(work)
        alerts = counting.alerts_of(shards, real, checked_rules(work), scopes(work))
        label = alerts.events.columns.get(real.schema.roles.get("label", ""))
        if label is not None and label.categories.counts()[-1]:
            raise InputError("a class of the label is so rare that the sample has none of it. Raise `memory`.")
        return alerts

    return work.cache.once("real alerts", compute)


def alerts(work: Work) -> tuple[Alerts, Alerts]:
    """The rules' alerts on all of the real table, and on all of the partition's."""
    if not in_shards(work):
        real = Alerts(real_events.get(work), real_triggers.each(work))
        return real, Alerts(with_entities(work), synthetic_triggers.each(work))

    def of_synthetic() -> Alerts:
        sample = synthetic_events.get(work)
        return counting.alerts_of(synthetic_shards(work), sample, checked_rules(work), scopes(work))

    return real_alerts(work), work.cache.once(("alerts", work.partition), of_synthetic)


def queues_of(work: Work) -> dict[str, Queue]:
    """For each action, the share of each table's rows on which any of its rules alerts."""
    if not in_shards(work):
        return counts.queues(work.rules.active, *alerts(work))
    by_action: dict[str, list[Rule]] = {}
    for rule in checked_rules(work):
        if rule.text.action:
            by_action.setdefault(rule.text.action, []).append(rule)
    if not by_action:
        return {}
    tables = real_shards(work), synthetic_shards(work)
    real, synthetic = (counting.share_queued(shards, list(by_action.values())) for shards in tables)
    return {
        action: Queue(rules=[rule.name for rule in rules], real=real[position], synthetic=synthetic[position])
        for position, (action, rules) in enumerate(by_action.items())
    }


def probe_counts(work: Work, probes: Sequence[Rule]) -> np.ndarray:
    """The probes' `Counts` on the real and the synthetic table's shards, as (table, field, scope, rule)."""
    rarest, tables = rarest_class(real_events.get(work)), (real_shards(work), synthetic_shards(work))
    both = np.array([counting.counts_of(shards, probes, scopes(work), rarest) for shards in tables])
    real, synthetic = (side.events for side in alerts(work))

    # A rule across entities fires more in a larger table. It is counted again, with that table cut to the other's size.
    to_cut = [position for position, rule in enumerate(probes) if needs_cutting(rule, real, synthetic)]
    if to_cut:
        larger = 1 if synthetic.entities > real.entities else 0
        fewer = min(real.entities, synthetic.entities)
        across = [probes[position] for position in to_cut]
        both[larger][..., to_cut] = counting.counts_when_cut(tables[larger], fewer, across, scopes(work), rarest)
    return both


def of_all_rows(work: Work, of_sample: RealCounts) -> RealCounts:
    """The summary's account of the real table, with the counts of the whole in place of the sample's."""
    if not real_is_large(work):
        return of_sample
    whole, by_scope = real_alerts(work), {}
    for scope in scopes(work):
        in_scope, outcomes = scope.entities(whole.events), zip(checked_rules(work), whole.rules, strict=True)
        triggered = {rule.name: (outcome.triggered & in_scope).sum() for rule, outcome in outcomes}
        by_scope[scope.name] = RealScope(entities=in_scope.sum(), triggered=triggered)
    totals = {"rows": int(whole.sizes.sum()), "dropped_rows": whole.events.notes.dropped_rows, "scopes": by_scope}
    return of_sample.model_copy(update=totals)


def real_warnings(work: Work) -> list[str]:
    """What only the whole real table shows."""
    return real_shards(work).warnings if real_is_large(work) else []


def synthetic_warnings(work: Work) -> list[str]:
    """What only the whole of the partition's table shows, or that it is not held against the whole real one."""
    if in_shards(work):
        return synthetic_shards(work).warnings
    return [ON_THE_SAMPLE] if real_is_large(work) else []
