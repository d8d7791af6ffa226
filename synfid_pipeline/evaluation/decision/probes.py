"""Probes: ordinary rules that nobody has written yet.

They are written from the real table alone, so they are the same for every generator. The share of them on which a
table agrees estimates how a rule written tomorrow will fare. Nothing may be calibrated on them, or that would flatter.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ...engine.rules import Rule, rules_from
from ...results.decision import ProbeFamily, Probes
from ...tables.events import Events
from ..metrics.scopes import Scope
from .agreement import Agreement
from .comparison import cuts, needs_cutting
from .counts import ALL_ROWS, Alerts, Counts, count
from .drafting.drafts import Draft, drafts_of, in_turn, thresholds_of
from .drafting.vocabulary import vocabulary_of
from .probe_forms import FORMS

MOST_PROBES = 204
RELIABLE = 0.7
"""A receiver should not rely on a family of which a smaller share is within tolerance."""
_PROBES_PER_DRAFT = 2
"""A second threshold costs next to nothing. More are used only where a family would else fall short."""
_SHARES_FLAGGED = np.array([0.003, 0.06, 0.015, 0.15])
"""The shares of the real entities at which thresholds are aimed."""
_FEWEST_AIMED_AT = 35
"""Entities. Teams' rules often flag as few, and those are the hardest to match. Probes without any would flatter."""
_RULES_AT_ONCE = 70
"""It bounds the memory that the alerts take."""


class Probe(NamedTuple):
    family: str
    when: str
    """Its condition, in the rule language."""


def probes_for(real: Events) -> list[Probe]:
    """Up to `MOST_PROBES` that suit the real table, about as many of each family. A tiny table has none."""
    vocabulary = vocabulary_of(real)
    families = [family for family, forms in FORMS.items() if drafts_of(forms, vocabulary, 1)]
    each = math.ceil(MOST_PROBES / len(families))
    probes = []
    for family in families:
        conditions = _conditions(real, drafts_of(FORMS[family], vocabulary, math.ceil(each / _PROBES_PER_DRAFT)))
        if len(conditions) < each:  # Some drafts flag too few entities at any threshold.
            conditions = _conditions(real, drafts_of(FORMS[family], vocabulary, each))
        probes += [Probe(family, when) for when in conditions[:each]]
    return probes


def _conditions(real: Events, drafts: Sequence[Draft]) -> list[str]:
    """The drafts at their thresholds. Each gets one before any gets a second."""
    aims = np.maximum(_SHARES_FLAGGED * real.entities, _FEWEST_AIMED_AT)
    thresholds = thresholds_of(real, drafts, [np.roll(aims, -position) for position in range(len(drafts))])
    return list(in_turn([[draft.at(at) for at in own] for draft, own in zip(drafts, thresholds, strict=True)]))


def as_rules(probes: Sequence[Probe], roles: dict[str, str]) -> list[Rule]:
    """The probes, ready to run. `roles` gives each role's column."""
    return rules_from([probe.when for probe in probes], roles)


def counts_of(events: Events, rules: Sequence[Rule], scopes: Sequence[Scope], rarest: Scope | None) -> np.ndarray:
    """(field, scope, rule): the rules' `Counts` on this table, as one array."""
    batches = (rules[first : first + _RULES_AT_ONCE] for first in range(0, max(len(rules), 1), _RULES_AT_ONCE))
    counts = [count(Alerts.of(events, batch), scopes, rarest).to_array() for batch in batches]
    return np.concatenate(counts, axis=-1)


def counts_beside(
    real: Events,
    real_counts: np.ndarray,
    synthetic: Events,
    rules: Sequence[Rule],
    scopes: Sequence[Scope],
    rarest: Scope | None,
) -> np.ndarray:
    """(side, field, scope, rule): the `counts_of` the real table and of the synthetic one, fit to be compared.

    As in the decision, the larger table is cut to the other's number of entities for the rules across entities.
    """
    counts = np.array([real_counts, counts_of(synthetic, rules, scopes, rarest)])
    to_cut = [position for position, rule in enumerate(rules) if needs_cutting(rule, real, synthetic)]
    if to_cut:
        larger = int(synthetic.entities > real.entities)
        across = [rules[position] for position in to_cut]
        parts = cuts((real, synthetic)[larger], min(real.entities, synthetic.entities), across, scopes)
        counts[larger][..., to_cut] = np.mean([counts_of(part, across, scopes, rarest) for part in parts], axis=0)
    return counts


def score(probes: Sequence[Probe], counts: np.ndarray, tolerance: float) -> Probes:
    """The shares of the probes that are within tolerance, and that are fit. `counts` are from `counts_beside`."""
    agreement = Agreement(Counts(*counts[0]), Counts(*counts[1]), tolerance)
    is_judged = ~agreement.too_rare  # A probe may have become so when the real table was cut.
    if not is_judged.any():
        return Probes(rules=0, within_tolerance=None, fit=None, families={}, unreliable=[])
    is_within = (agreement.within_tolerance | ~agreement.solid)[ALL_ROWS].all(axis=1)[is_judged]
    family_of = np.array([probe.family for probe in probes])[is_judged]
    families = {
        family: ProbeFamily(rules=np.sum(family_of == family), within_tolerance=is_within[family_of == family].mean())
        for family in FORMS
        if family in family_of
    }
    return _summary(len(is_within), is_within.mean(), agreement.agrees[is_judged].mean(), families)


def mean(tables: Sequence[Probes]) -> Probes | None:
    """The mean of a generator's tables' scores, or None without any.

    Pooling their counts would average the noise away, and flatter.
    """
    if not tables or not tables[0].rules:
        return tables[0] if tables else None
    families = {
        family: ProbeFamily(
            rules=first.rules,
            within_tolerance=fmean(table.families.get(family, first).within_tolerance for table in tables),
        )
        for family, first in tables[0].families.items()
    }
    within_tolerance = fmean(table.within_tolerance or 0 for table in tables)
    return _summary(tables[0].rules, within_tolerance, fmean(table.fit or 0 for table in tables), families)


def _summary(rules: int, within_tolerance: float, fit: float, families: dict[str, ProbeFamily]) -> Probes:
    worst_first = sorted(families, key=lambda family: families[family].within_tolerance)
    unreliable = [family for family in worst_first if families[family].within_tolerance < RELIABLE]
    return Probes(rules=rules, within_tolerance=within_tolerance, fit=fit, families=families, unreliable=unreliable)
