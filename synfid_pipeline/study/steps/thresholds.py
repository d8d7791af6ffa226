"""How each rule fares at other thresholds.

`@Step` makes a function a cached result, read by `.get(work)`.
`Work` holds the rules, and the generator and seed in question.
"""

from ...evaluation.decision.statuses import Judgement
from ...evaluation.decision.thresholds import Tuning
from ...evaluation.diagnosis import evidence
from ...results.thresholds import Thresholds
from ...store.cache import typed
from ...store.entries import digest
from ..inputs import Ingredients
from ..step import Step, Work
from .decision import alert_measures, family, tolerances
from .real import checked_rules, real_events
from .synthetic import with_entities


def tested_quantities(work: Work) -> Ingredients:
    """A hash of what each rule compares with its threshold, for the key of any step that quotes it."""
    return {"the tested quantities": digest([rule.test.text if rule.test else None for rule in work.rules.active])}


@Step(
    "decision",
    "One row per rule with a threshold: the range in which it stays fit, and whether tuned thresholds carry over.",
    typed(Thresholds),
    reads=[alert_measures],
    settings=lambda work: tolerances(work) | tested_quantities(work),
)
def thresholds(work: Work) -> Thresholds:
    """For each rule, the thresholds at which both tables agree, and what one tuned on this table does on the real."""
    real, synthetic = real_events.get(work), with_entities(work)
    rules_and_scopes = family(work)
    statuses = Judgement(rules_and_scopes, alert_measures.get(work)).statuses()
    ranges, transfers = {}, {}
    for rule in checked_rules(work):
        # A threshold on an identifier, such as a range of card numbers, would show real ones.
        if rule.test and not evidence.carries_ids(rule.test.value, real.schema):
            shown_test = rule.test._replace(text=evidence.quantity(rule, real.schema))
            tuning = Tuning.of(rule, shown_test, real, synthetic, rules_and_scopes)
            ranges[rule.name] = tuning.range(is_fit=statuses[rule.name] == "fit")
            transfers[rule.name] = tuning.transfers()
    return Thresholds(ranges=ranges, transfers=transfers)
