"""Why rules differ."""

import logging
from collections.abc import Sequence

from ...config.sources import Histories
from ...decision.comparison import compare, compare_as_given
from ...decision.counts import Alerts
from ...decision.statuses import Judgement
from ...diagnosis import causes, evidence
from ...diagnosis.advice import Advice
from ...diagnosis.findings import FEW, Findings, Gap, control_share
from ...diagnosis.sides import SideBySide
from ...engine.rules import Rule
from ...engine.triggers import Triggers, run_rules
from ...metrics.view import View
from ...results.diagnosis import Curves, Diagnosis, Plots, RuleDiagnosis
from ...tables.events import ALL
from ..cache import TRIGGERS, typed
from ..step import Step, Work
from .decision import alert_measures, family, tolerances
from .real import checked_rules, control_draws, real_events, real_triggers, shared_key
from .synthetic import kind_of, synthetic_triggers, with_entities
from .thresholds import tested_quantities
from .velocity import velocity_summary

_WIDENED = 1.5
"""Entities that were given to rows are not independent of each other, so permuting them understates their noise."""


def _tables(work: Work) -> SideBySide:
    """The reference is the first draw of the control, where there is one."""
    real, synthetic, kind = real_events.get(work), with_entities(work), kind_of(work)
    reference = next(kind.controls(real, kind.sizes(real, synthetic).smaller), real)
    matched = kind.matched(synthetic, kind.size(real), work.partition.seed)
    return SideBySide(reference, matched, kind, family(work).rarest, real, _advice(work))


def _advice(work: Work) -> Advice:
    generator = work.partition.generator
    uses_histories = isinstance(work.inputs.generators().get(generator), Histories)
    return Advice(uses_histories, calibrated=work.inputs.calibrated(generator))


def _reference_triggers(work: Work, tables: SideBySide, rules: Sequence[Rule]) -> list[Triggers]:
    keys = [shared_key(work, __name__, tables.kind.key, len(tables.reference), rule.when.key) for rule in rules]
    return work.cache.get_many(
        keys, TRIGGERS, lambda missing: run_rules(tables.reference, [rules[i] for i in missing], alerts=True)
    )


def _findings(work: Work, tables: SideBySide) -> Findings:
    """The generator's own part of each gap is judged as the decision would, with the reference for the real table."""
    rules, judged, kind = checked_rules(work), family(work), tables.kind
    decided = own = Judgement(judged, alert_measures.get(work))
    sizes = kind.sizes(real_events.get(work), with_entities(work))
    if tables.reference is not real_events.get(work):
        first = _reference_triggers(work, tables, rules)
        thinned = len(tables.synthetic) < len(with_entities(work))
        second = run_rules(tables.synthetic, rules, alerts=True) if thinned else synthetic_triggers.each(work)
        both = Alerts(tables.reference, first), Alerts(tables.synthetic, second)
        same_size = kind.size(tables.reference) == kind.size(tables.synthetic)
        scoped = judged.scopes, judged.rarest
        compared = compare_as_given(*both, *scoped) if same_size else compare(*both, rules, *scoped)
        own = Judgement(judged, compared, band_inflation=_WIDENED)
    return Findings(velocity_summary.get(work), decided, own, tables.reference.schema, kind, sizes)


def _views(work: Work) -> tuple[View, View]:
    return work.cache.once((__name__, "view"), lambda: View(real_events.get(work))), View(with_entities(work))


def _diagnosed(work: Work, tables: SideBySide, views: Sequence[View], gaps: Sequence[Gap]) -> list[RuleDiagnosis]:
    if not gaps:
        return []
    names, scores = [gap.rule.name for gap in gaps], velocity_summary.get(work).scopes[ALL].rules
    real = evidence.triggering_profiles(views[0], real_triggers.each(work, names))
    synthetic = evidence.triggering_profiles(views[1], synthetic_triggers.each(work, names))
    return [
        RuleDiagnosis(
            rule=gap.rule.name,
            finding=gap.finding(),
            **dict(score := scores[gap.rule.name]),
            direction="more" if (score.synthetic or 0) > (score.real or 0) else "fewer" if score.gap else "as many",
            control_share=control_share(score),
            causes=found,
            entities={"real": one, "synthetic": other},
        )
        for gap, found, one, other in zip(gaps, causes.diagnose(tables, gaps), real, synthetic, strict=True)
    ]


def diagnosis_of(work: Work, rule: Rule) -> RuleDiagnosis:
    """For any rule. One that the summary diagnoses gets the same answer here."""
    if known := [own for own in diagnosis.get(work).rules if own.rule == rule.name]:
        return known[0]
    tables = _tables(work)
    return _diagnosed(work, tables, _views(work), [_findings(work, tables).gap(rule)])[0]


def _curves(work: Work, tables: SideBySide, rule: Rule) -> Curves | None:
    names, real = [rule.name], real_events.get(work)
    if not rule.test or evidence.names_ids(rule, real.schema):
        return None
    sides = {"real": real_triggers.each(work, names), "synthetic": synthetic_triggers.each(work, names)}
    if tables.reference is not real:  # The control of a smaller table is thinned, and only one such draw is kept.
        whole = len(tables.reference) == len(real)
        sides["control"] = control_draws(work, names)[0] if whole else _reference_triggers(work, tables, [rule])
    return evidence.threshold_curves(rule.test, sides)


@Step(
    "fidelity",
    "One row per rule that is off or degraded: the likely causes, with evidence.",
    typed(Diagnosis),
    [velocity_summary, alert_measures],
    lambda work: tolerances(work) | tested_quantities(work) | {"the kind of generator": str(_advice(work))},
)
def diagnosis(work: Work) -> Diagnosis:
    logging.getLogger("synfid").info("Diagnosing the worst rules")
    rules, tables = checked_rules(work), _tables(work)
    diagnosed = _diagnosed(work, tables, views := _views(work), _findings(work, tables).worst(rules))
    first_with = {(c.cause, c.column): own.rule for own in reversed(diagnosed) for c in own.causes}.values()
    plotted = checked_rules(work, [own.rule for i, own in enumerate(diagnosed) if i < FEW or own.rule in first_with])
    real = Alerts(real_events.get(work), real_triggers.each(work))
    synthetic = Alerts(with_entities(work), synthetic_triggers.each(work))
    return Diagnosis(
        rules=diagnosed,
        plots=Plots(
            shapes=evidence.table_shapes(views),
            volumes=dict(zip((rule.name for rule in rules), evidence.alert_volumes(real, synthetic), strict=True)),
            curves={rule.name: own for rule in plotted if (own := _curves(work, tables, rule))},
            columns={rule.name: evidence.column_comparisons(real.events, synthetic.events, rule) for rule in plotted},
        ),
    )
