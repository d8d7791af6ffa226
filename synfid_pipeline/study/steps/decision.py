"""The decision: each table's alerts against the real ones, and the verdict for a table or a generator.

`@Step` makes a function a cached step, read by `.get(work)`; its description says what it returns. `Work` holds the
settings, the rules and the *partition*: the generator and seed whose table is judged. A *scope* is all rows, a class or
a segment, and a *measure* a ratio such as a rule's alerts per row.
"""

from collections.abc import Sequence

from ...config.method import Partition
from ...config.sources import Histories
from ...evaluation.decision import comparison, verdict
from ...evaluation.decision.comparison import Comparison
from ...evaluation.decision.statuses import Family
from ...evaluation.metrics.scopes import rarest_class
from ...results.decision import Caution, Decision, Measures, Queue
from ...store.cache import ARRAYS, Codec, typed
from ...store.entries import digest
from ...synthesis.privacy.totals import within_entities
from ..inputs import Ingredients
from ..making import tolerance_of
from ..records.private_fits import private_model
from ..step import Step, Work
from . import whole
from .bound import bound_of, cost_of_protection
from .broken_invariants import invariants_of, real_invariants, synthetic_invariants
from .disclosure import disclosure, disclosure_of
from .generating import history_model
from .layers import layers
from .naming import rules_naming_ids
from .probes import detector, detector_of, probes_of, real_probes, synthetic_probes
from .real import checked_rules, real_events, real_triggers, scopes, segments
from .synthetic import synthetic_triggers

_COMPARISON = Codec[Comparison](
    encode=lambda compared: ARRAYS.encode(compared.to_arrays()),
    decode=lambda stored: Comparison.from_arrays(ARRAYS.decode(stored)),
)


@Step(
    "decision",
    "One row per scope, rule and measure: both tables' counts, and the standard error from permuting their entities.",
    _COMPARISON,
    reads=[real_triggers, synthetic_triggers],
    settings=segments,
)
def alert_measures(work: Work) -> Comparison:
    return comparison.compare(
        *whole.alerts(work), checked_rules(work), scopes(work), rarest_class(real_events.get(work))
    )


@Step(
    "decision",
    "One row per action: the share of rows in its queue, on each side.",
    typed(dict[str, Queue]),
    reads=[real_triggers, synthetic_triggers],
    settings=lambda work: {"the rules' actions": digest([rule.text.action for rule in work.rules.active])},
)
def queues(work: Work) -> dict[str, Queue]:
    return whole.queues_of(work)


def _tolerance_by_rule(work: Work) -> dict[str, float]:
    return {rule.name: tolerance_of(rule, work.method) for rule in work.rules.active}


def tolerances(work: Work) -> Ingredients:
    """The settings of any step that uses `family`."""
    return {"the tolerances": digest(_tolerance_by_rule(work))}


def family(work: Work, partitions: Sequence[Partition] = ()) -> Family:
    """The comparisons that are tested together: every rule, with its tolerance, in every scope.

    It is for the tables of these partitions, or else for the work's own.
    """
    real = real_events.get(work)
    entity = real.schema.roles["entity"]
    across_entities = {rule.name for rule in work.rules.active if rule.spans_entities(entity)}
    tables = [work.on(partition) for partition in partitions] or [work]
    naming = {rule: column for table in tables for rule, column in rules_naming_ids(table).items()}
    return Family(_tolerance_by_rule(work), scopes(work), rarest_class(real), across_entities, naming, entity)


def decided(work: Work, partitions: Sequence[Partition]) -> tuple[Decision, Measures]:
    """The decision on one partition, or on all of one generator's as a whole, with the measures behind it."""

    def evidence(table: Work) -> verdict.Evidence:
        metrics = [metric for scores in layers.each(table) for metric in scores]
        return verdict.Evidence(alert_measures.get(table), disclosure_of(table), metrics, probes_of(table))

    generator = partitions[0].generator
    judged, measures = verdict.decide(
        family(work, partitions),
        {partition.seed: evidence(work.on(partition)) for partition in partitions},
        invariants_of([work.on(partition) for partition in partitions]),
        must_be_clear=disclosure.needed(work),
        yardstick=work.inputs.is_yardstick(generator),
        calibrated=work.inputs.calibrated(generator),
    )

    first_table = work.on(partitions[0])  # For what all of a generator's seeds have in common.
    bound = bound_of(first_table)
    if bound:
        judged = bound.named_in(judged)
    if judged.calibrated_on and private_model(first_table):  # It leaves out the rules across entities.
        measured = {rule.when for rule in within_entities(work.rules.active, work.method.columns)}
        names = [rule.name for rule in work.rules.active if rule.when in measured]
        judged = judged.model_copy(update={"calibrated_on": names})
    told_apart = detector_of([work.on(partition) for partition in partitions])
    cautions = [*_costs_of_protection(first_table), *judged.cautions]
    return judged.model_copy(update={"detector": told_apart, "cautions": cautions}), measures


def _costs_of_protection(work: Work) -> list[Caution]:
    """What the model says of its own tables, such as that they are much smaller than the real one."""
    given = work.inputs.generators().get(work.partition.generator)
    if not isinstance(given, Histories) or given.epsilon:
        return []
    return [Caution(kind="protection", text=text) for text in history_model.get(work)["cautions"]]


def _settings(work: Work) -> Ingredients:
    """What the decision depends on beside the steps that it reads."""
    return tolerances(work) | {
        "the probes' settings": digest([work.method.probes, work.method.tolerance]),
        "whether the table is calibrated": str(work.inputs.calibrated(work.partition.generator)),
    }


@Step(
    "decision",
    "One row per rule: fit, off or unchecked. With the verdict, its reasons and its cautions.",
    typed(tuple[Decision, Measures]),
    reads=[
        alert_measures,
        disclosure,
        layers,
        real_probes,
        synthetic_probes,
        detector,
        cost_of_protection,
        real_invariants,
        synthetic_invariants,
    ],
    settings=_settings,
)
def decision(work: Work) -> tuple[Decision, Measures]:
    return decided(work, [work.partition])
