"""The decision: each table's alerts against the real ones, and the verdict for a table or a generator."""

from collections.abc import Sequence

from ...config.method import Partition
from ...decision import counts, deals, verdict
from ...decision.identifiers import reappearing
from ...decision.measures import Family
from ...metrics.scopes import rarest_class
from ...results.decision import Decision, Measures, Queue
from ..cache import arrays_of, typed
from ..inputs import Ingredients
from ..step import Step, Work
from ..store import digest
from .layers import layers
from .real import checked_rules, holdout_events, real_events, real_triggers, scopes, segments
from .synthetic import synthetic_events, synthetic_triggers, with_entities


def _alerts(work: Work) -> tuple[counts.Alerts, counts.Alerts]:
    real = counts.Alerts(real_events.get(work), real_triggers.each(work))
    return real, counts.Alerts(with_entities(work), synthetic_triggers.each(work))


@Step(
    "decision",
    "One row per scope, rule and measure: both tables' counts, and the spread over random deals of their entities.",
    arrays_of(deals.Comparison),
    [real_triggers, synthetic_triggers],
    segments,
)
def alert_measures(work: Work) -> deals.Comparison:
    return deals.compare(*_alerts(work), checked_rules(work), scopes(work), rarest_class(real_events.get(work)))


@Step(
    "decision",
    "One row per action: the share of rows in its queue, on each side.",
    typed(dict[str, Queue]),
    [real_triggers, synthetic_triggers],
    lambda work: {"the rules' actions": digest([rule.text.action for rule in work.rules.active])},
)
def queues(work: Work) -> dict[str, Queue]:
    return counts.queues(work.rules.active, *_alerts(work))


@Step(
    "decision",
    "One row per column in which real identifiers reappear: their share.",
    typed(dict[str, float]),
    [synthetic_events, holdout_events],
)
def real_identifiers(work: Work) -> dict[str, float]:
    return reappearing(real_events.get(work), synthetic_events.get(work), holdout_events.get(work))


def _tolerances(work: Work) -> dict[str, float]:
    usual = work.method.tolerance
    return {rule.name: usual if rule.text.tolerance is None else rule.text.tolerance for rule in work.rules.active}


def tolerances(work: Work) -> Ingredients:
    return {"the tolerances": digest(_tolerances(work))}


def family(work: Work) -> Family:
    real = real_events.get(work)
    across = {rule.name for rule in work.rules.active if rule.spans_entities(real.schema.roles["entity"])}
    return Family(_tolerances(work), scopes(work), rarest_class(real), across)


def decided(work: Work, partitions: Sequence[Partition]) -> tuple[Decision, Measures]:
    """For one table, or for all of one generator's."""

    def evidence(own: Work) -> verdict.Evidence:
        metrics = [metric for scores in layers.each(own) for metric in scores]
        return verdict.Evidence(alert_measures.get(own), metrics, real_identifiers.get(own))

    tables = {partition.seed: evidence(work.on(partition)) for partition in partitions}
    return verdict.decide(family(work), tables, yardstick=work.inputs.is_yardstick(partitions[0].generator))


@Step(
    "decision",
    "One row per rule: fit, off or unchecked. With the verdict, its reasons and its cautions.",
    typed(tuple[Decision, Measures]),
    [alert_measures, real_identifiers, layers],
    tolerances,
)
def decision(work: Work) -> tuple[Decision, Measures]:
    return decided(work, [work.partition])
