"""Each rule's status for a receiver, from the noisy totals. The team's own decision reads the real table."""

from collections.abc import Sequence

import numpy as np

from ...engine.rules import Rule
from ...results.decision import Status
from ...tables.events import Events
from .answers import PrivateFit
from .budget import TEAM
from .building_times import people_of
from .declared import Declared
from .totals import MEASURES, bounded, counts_of, rules_of

_DOUBT = 2.0
"""In standard deviations of the noise."""


def statuses_of(table: Events, fit: PrivateFit, declared: Declared, rules: Sequence[Rule]) -> dict[str, Status]:
    """By name. `table` has its derived columns, and `rules` are the team's, as the fit was given them.

    A rule is `off` if one of its totals misses the noisy one by more than the tolerance and the noise together. It is
    `fit` if both totals over all rows are within the tolerance, and the noise in its flagged entities is too.
    """
    statuses: dict[str, Status] = {rule.name: "unchecked" for rule in rules}
    if TEAM not in fit.measurements:
        return statuses
    how, answer = fit.measurements[TEAM], fit.answers[TEAM]
    counted = rules_of(how, rules, declared)
    own = bounded(counts_of(table, counted, how.scopes), how).sum(axis=0) * people_of(fit.answers) / table.entities
    miss, doubt = np.abs(own - answer.counts), _DOUBT * answer.deviation
    of_rule, within_rule = np.divmod(how.totals, MEASURES * len(how.scopes))

    positions = {rule.when.key: position for position, rule in enumerate(counted, start=1)}
    for rule in rules:
        if rule.when.key not in positions:
            continue
        is_own = of_rule == positions[rule.when.key]
        tolerance = declared.method.tolerance if rule.text.tolerance is None else rule.text.tolerance
        allowed = tolerance * answer.counts.clip(min=0)
        is_clear = np.all((miss <= allowed)[is_own & (within_rule < MEASURES)])
        if np.any((miss > allowed + 1.5 * doubt)[is_own]):
            statuses[rule.name] = "off"
        elif is_clear and np.all((doubt <= allowed)[is_own & (within_rule == 0)]):
            statuses[rule.name] = "fit"
    return statuses
