"""What protecting people costs a rule.

In a table that synfid draws or calibrates, no person counts for much more than the next few, and nothing rests on
fewer than ten. Where a few real people raise much of a rule's alerts, the table lacks those alerts on purpose.
"""

from collections.abc import Sequence

import numpy as np

from ...compiled import Floats, Ints
from ...results.decision import Decision, MeasureName
from ...schema.holders import FEWEST_PEOPLE, weight_bound
from ..metrics.scopes import Scope
from .agreement import Agreement
from .counts import MEASURES, Alerts, Counts, count_by_group

_WORTH_NAMING = 0.3
"""The least share of a gap for which the bound is given as its cause, as for any other cause."""
_CLAUSE = "a few real people raise much of this rule's alerts, and to protect them synfid does not reproduce that"


def gaps_by_bound(real: Alerts, person: Ints, scopes: Sequence[Scope], rarest: Scope | None) -> Floats:
    """(scope, rule, measure): the relative gap that a table would have if it matched the protected totals exactly.

    `person` is (entities,), numbered from 0.
    """
    gaps, people, groups = [], int(person.max()) + 1, person.astype(np.int64)
    for position in range(len(real.rules)):  # One at a time, which bounds the memory.
        each = count_by_group(real.only([position]), scopes, rarest, group_of_entity=groups, groups=people)
        protected = Counts(*(np.apply_along_axis(_protected_total, 0, counts) for counts in each))
        gaps.append(Agreement(each.total(), protected, tolerance=0).gap)
    return np.nan_to_num(np.concatenate(gaps, axis=1))


def _protected_total(amounts: Floats) -> float:
    """The sum of (people,) amounts as the generator may know it: each one bounded, and 0 if too few people add any."""
    amounts = amounts[amounts > 0]
    return float(np.minimum(amounts, weight_bound(amounts)).sum()) if len(amounts) >= FEWEST_PEOPLE else 0.0


class Bound:
    """Says how much of a table's gaps is the bound's doing. `gaps` are from `gaps_by_bound`."""

    def __init__(self, gaps: Floats, scopes: Sequence[Scope], rules: Sequence[str]) -> None:
        self._gaps, self._scopes, self._rules = gaps, [scope.name for scope in scopes], list(rules)

    def share_of(self, gap: float | None, rule: str, scope: str, measure: MeasureName) -> float:
        """The share of a relative gap that the bound on each person explains, from 0 to 1. 0 if too small to name."""
        own = self._gaps[self._scopes.index(scope), self._rules.index(rule), MEASURES.index(measure)]
        share = min(float(own / gap), 1.0) if gap else 0.0
        return share if share >= _WORTH_NAMING else 0.0

    def named_in(self, decision: Decision) -> Decision:
        """The decision, where the gap of each rule that the bound keeps from being fit says so."""
        gaps = dict(decision.gaps)
        for rule, gap in decision.gaps.items():
            is_missed = decision.rules[rule] == "off" or decision.unchecked.get(rule) == "beyond_tolerance"
            if is_missed and self.share_of(gap.gap, rule, gap.scope, gap.measure):
                gaps[rule] = gap.model_copy(update={"text": f"{gap.text}; {_CLAUSE}"})
        return decision.model_copy(update={"gaps": gaps})
