"""The rules that calibration aims at beside the team's: those at other thresholds, and a grid of ordinary ones.

`decision.drafting` explains how the forms are written. They cover the probes' six families in other forms.
"""

from collections.abc import Collection, Sequence

import numpy as np

from ...engine.rules import Rule
from ...engine.triggers import run_rules
from ...evaluation.decision.agreement import SOLID_ENTITIES
from ...evaluation.decision.drafting.drafts import drafts_of, flagging, thresholds_of
from ...evaluation.decision.drafting.vocabulary import columns_of_kind, named, vocabulary_of
from ...tables.events import Events
from .targets import AddedRule

_PARTS = ("days", "dates", "hours")
"""The blanks for parts of the week, the month and the day."""
FORMS = [
    # Windows.
    *(f"count(window={{{length}}}) > X" for length in ("short", "medium", "long")),
    *(f"sum({{amount}}, window={{{length}}}) > X" for length in ("short", "medium", "long")),
    "count() > X",
    "sum({amount}) > X",
    "{amount} > X",
    "{amount} < X",
    "count(window={window}, where={amount} > {large}) > X",
    "count(window={window}, where={amount} > {huge}) > X",
    "count(window={window}, where={amount} < {small}) > X",
    "max({amount}, window={window}) > X",
    "mean({amount}, window={window}) > X",
    "std({amount}, window={window}) > X",
    "count(window={window}, where={amount} > {usual} and amount < {huge}) > X",
    "sum({amount}, window={window}, where=amount > {large}) > X",
    "max({amount}, window={long}) / sum(amount, window={long}) < X",
    "distinct({party}, window={window}) > X",
    # The calendar.
    "count(window={period}) > X",
    "sum({amount}, window={period}) > X",
    *(f"{{amount}} > X when {{{part}}}" for part in _PARTS),
    *(f"count(window={{window}}, where={{{part}}}) > X" for part in _PARTS),
    *(f"sum({{amount}}, window={{medium}}, where={{{part}}}) > X" for part in _PARTS),
    "distinct(day(), window={medium}) > X",
    *(f"count(window={{long}}, where={{{part}}} and {{amount}} > {{usual}}) > X" for part in _PARTS),
    # Sequences.
    "since_previous() > X",
    "since_previous() < X",
    "since_first() > X",
    "{distance} > X",
    "since_previous() > X when {amount} > {large}",
    "{amount} / previous(amount) > X",
    "{amount} / median(amount, window={long}, past=True) > X",
    "{amount} / max(amount, past=True) > X",
    "{amount} / mean(amount, past=True) > X",
    "{amount} > X when count(past=True) == 0",
    "{amount} > X when count(by=[entity, {party}], past=True) == 0",
    "{amount} > X when previous(amount) < {small}",
    "{amount} > X when previous(amount) > {large}",
    "since_previous(where={amount} > {large}) < X when amount > {large}",
    "{amount} > X when since_previous() < {pause}",
    "{amount} > X when since_previous() > {pause}",
    "{amount} / quantile(amount, 0.9, past=True) > X when count(past=True) >= 10",
    "{amount} / std(amount, past=True) > X when count(past=True) >= 10",
    "count() > X when since_first() < {age}",
    "sum({amount}, window={medium}) > X when since_first() < {age}",
    "count(window={medium}) / count(window={long}, past=True) > X when count(window={medium}) >= 3",
    "sum({amount}, last={few}) > X",
    "count(last=5, where={amount} > {large}) > X",
    "count(window={long}, where={amount} > previous(amount)) > X",
    # Other columns.
    "{amount} > X when {is}",
    "{amount} > X when {is} and {also}",
    "{amount} < X when {is}",
    "{number} > X",
    "{number} < X",
    "{number} > X when {is}",
    "{amount} / {number} > X",
    "count(window={window}, where={is}) > X",
    "sum({amount}, window={window}, where={is}) > X",
    "sum({number}, window={window}) > X",
    "{number} / previous({number}) > X",
    "distinct({category}, window={window}) > X",
    "count(window={window}, where={category} != previous({category})) > X",
    "{amount} > X when previous({is}) == 1",
    "{amount} / {number} < X",
    "{amount} / {number} > X when {is}",
    "{number} < X when {is}",
    "mean({number}, window={long}) > X",
    "mean({number}, window={long}) < X",
    "{number} / max({number}, window={long}) < X",
    "count(window={long}, where={is}) > X",
    "sum({amount}, window={long}, where={is}) > X",
    "count(window={window}, where={is} and {amount} > {usual}) > X",
    "count(window={long}, where={is} and {also}) > X",
    "count(last=8, where={is}) > X",
    "{amount} / max(amount, where={is}, past=True) > X when {is}",
    "sum({amount}, window={medium}, where={is}) - sum(amount, window={medium}, where={also}) > X",
    "since_previous() < X when {category} != previous({category})",
    "since_previous() < X when {party} != previous({party})",
    # Repeats.
    "count(by=[entity, {amount}], window={window}) > X",
    "count(by=[entity, {amount}]) > X",
    "count(by=[entity, {party}], window={window}) > X",
    "count(by=[entity, {party}]) > X",
    "count(by=[entity, {party}, {amount}], window={window}) > X",
    "sum({amount}, by=[entity, {party}], window={window}) > X",
    "{amount} > X when amount % {unit} == 0",
    "count(window={window}, where={amount} % {unit} == 0) > X",
    "{amount} > X when count(by=[entity, amount], window={window}) > 1",
    "count(where=abs(since_previous(by=[entity, {amount}]) / 86400 - 30) <= 3) > X",
    "count(window={window}, where={amount} == previous(amount)) > X",
    "count(by=[entity, {number}], window={window}) > X",
    "count(window={window}, where=count(by=[entity, {party}], past=True) == 0) > X",
    # Across entities.
    "distinct(entity, by=[{shared}], window={short}) > X",
    "distinct(entity, by=[{shared}], window={medium}) > X",
    "count(by=[{shared}], window={window}) > X",
    "sum({amount}, by=[{shared}], window={window}) > X",
    "{amount} / mean(amount, by=[{shared}], past=True) > X",
    "{amount} > X when count(by=[{shared}], past=True) == 0",
    "count(by=[{shared}], window={long}, where={fraud}) > X",
    "sum({amount}, by=[{shared}], window={window}, where={is}) > X",
    "count(by=[{amount}], window={medium}, where=amount > {usual}) > X",
    "count(by=[entity, {shared}]) / count(by=[{shared}]) > X when count(by=[{shared}]) >= 10",
]
_SHARES_FLAGGED = np.array([0.01, 0.04, 0.12, 0.35])
"""The shares of the real entities that the grid's thresholds flag."""
_DRAFTS_PER_ENTITY = 2
_FEWEST_AIMED_AT = 1.5 * SOLID_ENTITIES
_NEARBY = np.array([0.4, 0.7, 1.5, 2.5])
"""A team's rule is also held at thresholds that flag these multiples of its entities."""
_WORK, _FEWEST_DRAFTS, _MOST_DRAFTS = 25_000_000, 150, 400
"""`_WORK` is rows times drafts. A small table needs most drafts, as chance moves its totals furthest, and pays least
for them. benchmarks/histories.py checks both the quality and the speed."""


def nearby_rules(real: Events, rules: Sequence[Rule], ignored: Collection[Rule]) -> list[AddedRule]:
    """Each rule that has a threshold and is not `ignored`, at a few others around it."""
    nearby = []
    for position, (rule, triggers) in enumerate(zip(rules, run_rules(real, rules), strict=True)):
        if rule.test and triggers.peak is not None and rule not in ignored:
            aims = max(int(triggers.triggered.sum()), SOLID_ENTITIES) * _NEARBY
            thresholds = flagging(triggers.peak, rule.test.op, np.maximum(aims, _FEWEST_AIMED_AT))
            nearby += [AddedRule(position, at) for at in thresholds if at != rule.test.threshold]
    return nearby


def grid_rules(real: Events) -> list[AddedRule]:
    """Ordinary rules that suit the real table. Few entities get few, as they could not meet more."""
    affordable = int(np.clip(_WORK // len(real), _FEWEST_DRAFTS, _MOST_DRAFTS))
    drafts = drafts_of(FORMS, vocabulary_of(real), min(affordable, max(_DRAFTS_PER_ENTITY * real.entities, len(FORMS))))
    aims = np.maximum(_SHARES_FLAGGED * real.entities, _FEWEST_AIMED_AT)
    thresholds = thresholds_of(real, drafts, [aims] * len(drafts))
    return [AddedRule(draft.tunable, at) for draft, own in zip(drafts, thresholds, strict=True) for at in own]


def below_zero(real: Events) -> list[AddedRule]:
    """For each column of numbers, such as a running balance, the rule that it is negative. They weigh as the team's.

    A balance that is the sum of drawn amounts goes below zero far more easily than a real one, which a bank guards.
    """
    numbers = [name for name in columns_of_kind(real, "number") if name != real.schema.roles.get("amount")]
    return [AddedRule(f"{named(name)} < 1", 0) for name in numbers]
