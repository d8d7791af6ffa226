"""Why the worst rules differ."""

import logging
from collections.abc import Sequence

from ...decision import sentences
from ...decision.counts import Alerts
from ...diagnosis import causes, evidence
from ...engine.rules import Rule
from ...engine.triggers import Triggers
from ...metrics.scopes import Scope
from ...results.decision import Measure
from ...results.diagnosis import Curves, Diagnosis, Finding, Plots, RuleDiagnosis
from ...tables.events import ALL
from ..cache import typed
from ..step import Step, Work
from .real import checked_rules, control_draws, real_events, real_triggers
from .synthetic import kind_of, synthetic_triggers, with_entities
from .velocity import velocity_summary


def diagnosis_of(work: Work, rule: Rule) -> RuleDiagnosis:
    score = velocity_summary.get(work).scopes[ALL].rules[rule.name]
    real, synthetic = real_events.get(work), with_entities(work)
    measure = Measure(real=score.real, synthetic=score.synthetic, band=None, off=False)
    text = sentences.off(rule.name, Scope(ALL), "entity_share", measure, None)
    return RuleDiagnosis(
        rule=rule.name,
        finding=Finding(scope=ALL, measure="entity_share", control=score.control, text=text, **dict(measure)),
        **dict(score),
        direction="more" if (score.synthetic or 0) > (score.real or 0) else "fewer" if score.gap else "as many",
        control_share=causes.control_share(score),
        causes=causes.diagnose(real, synthetic, rule, score, kind_of(work)),
        entities={
            "real": evidence.triggering_profile(real, real_triggers.get(work, rule.name)),
            "synthetic": evidence.triggering_profile(synthetic, synthetic_triggers.get(work, rule.name)),
        },
    )


def _curves(work: Work, rule: Rule, control: float | None) -> Curves | None:
    if not rule.test or evidence.names_ids(rule, real_events.get(work).schema):
        return None
    names = [rule.name]
    sides: dict[str, Sequence[Triggers]] = {
        "real": real_triggers.each(work, names),
        "synthetic": synthetic_triggers.each(work, names),
    }
    return evidence.threshold_curves(
        rule.test, sides | ({} if control is None else {"control": control_draws(work, names)[0]})
    )


@Step("fidelity", "One row per worst rule: the likely causes, with evidence.", typed(Diagnosis), [velocity_summary])
def diagnosis(work: Work) -> Diagnosis:
    logging.getLogger("synfid").info("Diagnosing the worst rules")
    scores, real, synthetic = velocity_summary.get(work).scopes[ALL].rules, real_events.get(work), with_entities(work)
    worst = checked_rules(work, causes.worst_rules(scores))
    tables = zip(work.rules.active, real_triggers.each(work), synthetic_triggers.each(work), strict=True)
    volumes = evidence.alert_volumes(
        Alerts(real, real_triggers.each(work)), Alerts(synthetic, synthetic_triggers.each(work))
    )
    return Diagnosis(
        rules=[diagnosis_of(work, rule) for rule in worst],
        threshold_transfer={
            rule.name: evidence.threshold_transfer(rule.test, one.peak, other.peak)
            for rule, one, other in tables
            if rule.test and one.peak is not None and other.peak is not None
            if not evidence.carries_ids(rule.test.value, real.schema)
        },
        plots=Plots(
            shapes=evidence.table_shapes(real, synthetic),
            volumes={rule.name: volume for rule, volume in zip(work.rules.active, volumes, strict=True)},
            curves={rule.name: curves for rule in worst if (curves := _curves(work, rule, scores[rule.name].control))},
            columns={rule.name: evidence.column_comparisons(real, synthetic, rule) for rule in worst},
        ),
    )
