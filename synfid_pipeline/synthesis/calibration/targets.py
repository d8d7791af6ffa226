"""All that calibration knows of the real table: totals that are bounded per person and noisy."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...compiled import Floats
from ...engine.language.binding import Meaning
from ...engine.nodes import Node
from ...engine.rules import Rule, rules_from
from ...evaluation.metrics.subsets import Subset
from .shares import Axis, Shares
from .totals import Counted, Layout

SIZES_ACROSS = (1 / 16, 1 / 4, 1 / 2, 1.0)
"""What a rule across entities does depends on the table's size. Its totals are known at these shares of it."""
TEAM_WEIGHT = 30.0
"""How much more a total of one of the team's rules counts than one of a rule that calibration adds."""


class AddedRule(NamedTuple):
    """A rule that calibration aims at beside the team's: a template, at a threshold of its own."""

    template: int | str
    """The position of one of the team's rules, or a condition in the rule language."""
    threshold: float


class Goals(NamedTuple):
    """Arrays of (total,), in the order of a `Layout`."""

    per_entity: Floats
    """(size, total): each total over the number of entities, at each of `SIZES_ACROSS`. NaN where it is not known."""
    slack: Floats
    """The relative miss that costs nothing."""
    weight: Floats


@dataclass(frozen=True, eq=False)
class Plan:
    """Which totals are matched."""

    roles: dict[str, str]
    rules: Sequence[Rule]
    """The team's."""
    added: Sequence[AddedRule]
    shares: Shares
    scopes: Sequence[Subset]
    rarest: Subset | None
    """The class that precision and catch rate are about."""

    @cached_property
    def all_rules(self) -> list[Rule]:
        """The team's and then the added ones, ready to run."""
        conditions = list(dict.fromkeys(rule.template for rule in self.added if isinstance(rule.template, str)))
        templates: dict[int | str, Rule] = dict(enumerate(self.rules))
        templates.update(zip(conditions, rules_from(conditions, self.roles), strict=True))
        return [*self.rules, *(_at_threshold(templates[rule.template], rule.threshold) for rule in self.added)]

    @cached_property
    def layout(self) -> Layout:
        """The team's rules are counted in every scope, at any threshold. The grid's are counted over all rows."""
        is_teams = [True] * len(self.rules) + [isinstance(rule.template, int) for rule in self.added]
        within: list[Counted] = []
        across: list[Counted] = []
        for rule, in_every_scope in zip(self.all_rules, is_teams, strict=True):
            group = across if rule.spans_entities(self.roles["entity"]) else within
            group.append(Counted(rule, len(self.scopes) if in_every_scope else 1))
        return Layout(within, self.shares, across, self.scopes, self.rarest)


@dataclass(frozen=True, eq=False)
class Targets:
    """It depends on neither the user's seed nor the scale, so one serves all of a project's tables."""

    plan: Plan
    entities: int
    """The real table's."""
    goals: Goals

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The form that is stored. It leaves out the team's rules, which the project has."""
        about = {name: getattr(self.plan, name) for name in ("roles", "added", "shares", "scopes", "rarest")}
        text = json.dumps(about | {"entities": self.entities})
        return {"about": np.frombuffer(text.encode(), np.uint8), **self.goals._asdict()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], rules: Sequence[Rule]) -> Self:
        """Undo `to_arrays`. `rules` are the team's, as they were given to `fit_targets`."""
        about = json.loads(arrays["about"].tobytes())
        axes, crossings, habitual = about["shares"]
        plan = Plan(
            roles=about["roles"],
            rules=rules,
            added=[AddedRule(*rule) for rule in about["added"]],
            shares=Shares([Axis(*axis) for axis in axes], crossings, habitual),
            scopes=[Subset(*scope) for scope in about["scopes"]],
            rarest=Subset(*about["rarest"]) if about["rarest"] else None,
        )
        return cls(plan, about["entities"], Goals(*(arrays[name] for name in Goals._fields)))


def _at_threshold(rule: Rule, threshold: float) -> Rule:
    """The rule with another threshold, and its other conditions as they are."""
    assert rule.test
    comparison = Node(rule.test.op, (rule.test.value, Node("number", value=threshold)))
    root = Node("and", (*rule.test.gates, comparison)) if rule.test.gates else comparison
    return Rule(rule.text, rule.source, Meaning(root, rule.meaning.spots))
