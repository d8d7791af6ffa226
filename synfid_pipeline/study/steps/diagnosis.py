"""The step that says why a table's worst rules differ, and gathers the figures for the report's plots.

`@Step` caches it, to be read by `.get(work)`. `Work` holds the settings, the rules, and the generator and seed whose
table is diagnosed. A `Gap` is one rule's difference. `SideBySide` is the table beside its *reference*: the real table
or, without ids, the *control*, which is the real rows given entities in the same way.
"""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Literal, cast

from ...config.method import Partition
from ...config.sources import Histories
from ...engine.rules import Rule
from ...engine.triggers import Triggers, run_rules
from ...evaluation.decision.comparison import compare, compare_as_given
from ...evaluation.decision.counts import Alerts
from ...evaluation.decision.statuses import Judgement
from ...evaluation.diagnosis import causes, evidence
from ...evaluation.diagnosis.advice import Advice
from ...evaluation.diagnosis.findings import FEW, Findings, Gap, control_share
from ...evaluation.diagnosis.protection import with_few_people
from ...evaluation.diagnosis.sides import SideBySide
from ...evaluation.metrics.view import View
from ...results.decision import Decision, MeasureName, Reason
from ...results.diagnosis import Diagnosis, Plots, RuleDiagnosis
from ...results.scores import RuleScore
from ...results.summary import Scorecard
from ...store.cache import TRIGGERS, typed
from ...store.entries import digest
from ...tables.events import ALL
from ..inputs import Ingredients
from ..step import Step, Work
from .bound import bound_of, cost_of_protection
from .decision import alert_measures, family, tolerances
from .real import checked_rules, control_draws, real_events, real_triggers, shared_key
from .synthetic import kind_of, synthetic_triggers, with_entities
from .thresholds import tested_quantities
from .velocity import velocity_summary

_CONTROL_BAND_INFLATION = 1.5
"""Entities that were given to rows are not independent of each other, so permuting them understates their noise.

A lower factor blames the generator for the assignment's noise. `benchmarks/causes.py` checks it.
"""


def _settings(work: Work) -> Ingredients:
    """What the diagnosis depends on, beside the steps before it."""
    return tolerances(work) | tested_quantities(work) | {"the kind of generator": str(_advice(work))}


@Step(
    "fidelity",
    "One row per rule that is off or degraded: the likely causes, with evidence.",
    typed(Diagnosis),
    reads=[velocity_summary, alert_measures, cost_of_protection],
    settings=_settings,
)
def diagnosis(work: Work) -> Diagnosis:
    """The causes for the worst rules of the work's table, and its plots' figures."""
    logging.getLogger("synfid").info("Diagnosing the worst rules")
    tables, views = _side_by_side(work), _views(work)
    gaps = _findings(work, tables).worst(checked_rules(work))
    diagnosed = _diagnosed(work, tables, views, gaps)
    return Diagnosis(rules=diagnosed, plots=_plots(work, tables, views, diagnosed))


def diagnosis_of(work: Work, rule: Rule) -> RuleDiagnosis:
    """The diagnosis of any one rule. A rule that the summary diagnoses gets the same answer here."""
    for diagnosed in diagnosis.get(work).rules:
        if diagnosed.rule == rule.name:
            return diagnosed
    tables = _side_by_side(work)
    (diagnosed,) = _diagnosed(work, tables, _views(work), [_findings(work, tables).gap(rule)])
    return diagnosed


def diagnosis_over_seeds(work: Work, pooled: Decision, tables: Sequence[Scorecard]) -> dict[int, list[RuleDiagnosis]]:
    """By seed, the causes for those of a generator's worst rules that its `tables`, each by itself, left without any.

    A gap can be within one table's noise and still be off over all seeds. It is explained where it is largest.
    """
    if pooled.copies:
        return {}
    off = {(reason.rule, reason.scope, reason.measure) for reason in pooled.reasons}
    explained = set()  # The rules for which some table has a cause, of a measure that is off over all seeds.
    for table in tables:
        for found in table.diagnosis:
            if found.causes and (found.rule, found.finding.scope, found.finding.measure) in off:
                explained.add(found.rule)

    by_seed: dict[int, list[RuleDiagnosis]] = {}
    for rule in pooled.worst_first[:FEW]:
        if pooled.rules[rule] == "off" and rule not in explained:
            reason = next(reason for reason in pooled.reasons if reason.rule == rule)
            table = max(tables, key=partial(_part_in, reason))
            its_work = work.on(Partition(table.generator, table.seed))
            by_seed.setdefault(table.seed, []).append(_diagnosis_for(its_work, reason))
    return by_seed


def _part_in(reason: Reason, table: Scorecard) -> float:
    """How far one table's figure lies from the real one, in the direction of a reason of its generator's."""
    measures = table.scopes[str(reason.scope)].rules[str(reason.rule)].measures
    measure = measures[cast(MeasureName, reason.measure)]
    difference = (measure.synthetic or 0) - (measure.real or 0)
    return difference if (reason.synthetic or 0) > (reason.real or 0) else -difference


def _diagnosis_for(work: Work, reason: Reason) -> RuleDiagnosis:
    """The diagnosis of the reason's rule, scope and measure in the work's table. The store keeps it."""

    def compute() -> RuleDiagnosis:
        (rule,), tables = checked_rules(work, [str(reason.rule)]), _side_by_side(work)
        (diagnosed,) = _diagnosed(work, tables, _views(work), [_findings(work, tables).gap(rule, reason)])
        return diagnosed

    key = digest([diagnosis.tasks(work)[0].key, reason.rule, reason.scope, reason.measure])
    return work.cache.get(key, typed(RuleDiagnosis), compute)


def _advice(work: Work) -> Advice:
    """What the work's generator can still be advised to do."""
    generator = work.partition.generator
    uses_histories = isinstance(work.inputs.generators().get(generator), Histories)
    return Advice(uses_histories, calibrated=work.inputs.calibrated(generator))


def _side_by_side(work: Work) -> SideBySide:
    """The synthetic table beside its reference: the control's first draw if there is one, or else the real table."""
    real, synthetic, kind = real_events.get(work), with_entities(work), kind_of(work)
    return SideBySide(
        reference=next(kind.controls(real, kind.sizes(real, synthetic).smaller), real),
        synthetic=kind.matched(synthetic, kind.size(real), work.partition.seed),
        kind=kind,
        rarest=family(work).rarest,
        real=real,
        advice=_advice(work),
    )


def _views(work: Work) -> tuple[View, View]:
    """The real table, which all generators share, and the synthetic one, each arranged entity by entity."""
    real = work.cache.once((__name__, "view"), lambda: View(real_events.get(work)))
    return real, View(with_entities(work))


def _findings(work: Work, tables: SideBySide) -> Findings:
    """What is known of the table's rules: its trigger rates, the decision, and the decision against the control."""
    against_real = Judgement(family(work), alert_measures.get(work))
    return Findings(
        velocity=velocity_summary.get(work),
        against_real=against_real,
        against_reference=against_real if tables.reference is tables.real else _against_control(work, tables),
        schema=tables.reference.schema,
        kind=tables.kind,
        sizes=tables.kind.sizes(tables.real, with_entities(work)),
    )


def _against_control(work: Work, tables: SideBySide) -> Judgement:
    """The table judged as the decision would, with the control in the real table's place."""
    rules, tested = checked_rules(work), family(work)
    control = Alerts(tables.reference, _control_triggers(work, tables, rules))
    if len(tables.synthetic) < len(with_entities(work)):  # It was thinned, so its stored alerts are of other rows.
        synthetic = Alerts.of(tables.synthetic, rules)
    else:
        synthetic = Alerts(tables.synthetic, synthetic_triggers.each(work))

    if tables.kind.size(tables.reference) == tables.kind.size(tables.synthetic):
        comparison = compare_as_given(control, synthetic, tested.scopes, tested.rarest)
    else:
        comparison = compare(control, synthetic, rules, tested.scopes, tested.rarest)
    return Judgement(tested, comparison, band_inflation=_CONTROL_BAND_INFLATION)


def _control_triggers(work: Work, tables: SideBySide, rules: Sequence[Rule]) -> list[Triggers]:
    """Each rule's outcome on the reference. It is cached for all tables of this kind and size."""
    keys = [shared_key(work, __name__, tables.kind.key, len(tables.reference), rule.when.key) for rule in rules]
    return work.cache.get_many(
        keys, TRIGGERS, lambda missing: run_rules(tables.reference, [rules[i] for i in missing], alerts=True)
    )


def _diagnosed(work: Work, tables: SideBySide, views: tuple[View, View], gaps: Sequence[Gap]) -> list[RuleDiagnosis]:
    """For each gap: its causes, with its rule's trigger rates and the profiles of the entities that trigger it."""
    if not gaps:
        return []
    names = [gap.rule.name for gap in gaps]
    scores = velocity_summary.get(work).scopes[ALL].rules
    real_view, synthetic_view = views
    real_profiles = evidence.triggering_profiles(real_view, real_triggers.each(work, names))
    synthetic_profiles = evidence.triggering_profiles(synthetic_view, synthetic_triggers.each(work, names))
    causes_of_gaps = causes.diagnose(tables, gaps)

    diagnosed = []
    for position, gap in enumerate(gaps):
        score = scores[gap.rule.name]
        diagnosed.append(
            RuleDiagnosis(
                rule=gap.rule.name,
                finding=gap.finding(),
                **dict(score),
                direction=_direction(score),
                control_share=control_share(score),
                causes=with_few_people(causes_of_gaps[position], gap, bound_of(work)),
                entities={"real": real_profiles[position], "synthetic": synthetic_profiles[position]},
            )
        )
    return diagnosed


def _direction(score: RuleScore) -> Literal["more", "fewer", "as many"]:
    """How many entities the rule flags in the synthetic table, beside the real one."""
    if (score.synthetic or 0) > (score.real or 0):
        return "more"
    return "fewer" if score.gap else "as many"


def _plots(work: Work, tables: SideBySide, views: tuple[View, View], diagnosed: Sequence[RuleDiagnosis]) -> Plots:
    """The figures for the report's plots of this table."""
    real = Alerts(tables.real, real_triggers.each(work))
    synthetic = Alerts(with_entities(work), synthetic_triggers.each(work))
    names = [rule.name for rule in checked_rules(work)]
    plotted = checked_rules(work, _worth_plotting(diagnosed))
    return Plots(
        shapes=evidence.table_shapes(*views),
        volumes=dict(zip(names, evidence.alert_volumes(real, synthetic), strict=True)),
        curves={
            rule.name: evidence.threshold_curves(rule.test, _triggers_by_side(work, tables, rule))
            for rule in plotted
            if rule.test and not evidence.names_ids(rule, tables.real.schema)
        },
        columns={rule.name: evidence.column_comparisons(real.events, synthetic.events, rule) for rule in plotted},
    )


def _worth_plotting(worst_first: Sequence[RuleDiagnosis]) -> list[str]:
    """The names of the few worst rules, and of the worst rule of each cause."""
    names = []
    causes_seen: set[tuple[str, str | None]] = set()
    for position, diagnosed in enumerate(worst_first):
        its_causes = {(cause.cause, cause.column) for cause in diagnosed.causes}
        if position < FEW or its_causes - causes_seen:
            names.append(diagnosed.rule)
        causes_seen |= its_causes
    return names


def _triggers_by_side(work: Work, tables: SideBySide, rule: Rule) -> dict[str, Sequence[Triggers]]:
    """The rule's outcome on the `real` and the `synthetic` table, and on each draw of the `control` if there is one."""
    names = [rule.name]
    sides: dict[str, Sequence[Triggers]] = {
        "real": real_triggers.each(work, names),
        "synthetic": synthetic_triggers.each(work, names),
    }
    if tables.reference is tables.real:
        return sides
    if len(tables.reference) == len(tables.real):
        sides["control"] = control_draws(work, names)[0]
    else:  # The control of a smaller table is thinned, and only one such draw is kept.
        sides["control"] = _control_triggers(work, tables, [rule])
    return sides
