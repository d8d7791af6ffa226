"""All that calibration knows of the real table: totals that are bounded per person and noisy."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...compiled import Floats
from ...engine.language.binding import Meaning
from ...engine.nodes import Node
from ...engine.rules import Rule, rules_from
from .shares import Axis, Shares
from .totals import Layout, Subset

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
class Targets:
    """It depends on neither the user's seed nor the scale, so one serves all of a project's tables."""

    roles: dict[str, str]
    rules: Sequence[Rule]
    """The team's."""
    added: Sequence[AddedRule]
    shares: Shares
    scopes: Sequence[Subset]
    rarest: Subset | None
    """The class that precision and catch rate are about."""
    entities: int
    """The real table's."""
    goals: Goals

    def layout(self) -> Layout:
        """The totals that `goals` are about."""
        rules = [*self.rules, *added_rules(self.added, self.rules, self.roles)]
        return Layout.of(rules, self.shares, self.scopes, self.rarest, self.roles["entity"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The form that is stored. It leaves out the team's rules, which the project has."""
        about = {name: getattr(self, name) for name in ("roles", "added", "shares", "scopes", "rarest", "entities")}
        return {"about": np.frombuffer(json.dumps(about).encode(), np.uint8), **self.goals._asdict()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], rules: Sequence[Rule]) -> Self:
        """Undo `to_arrays`. `rules` are the team's, as they were given to `fit_targets`."""
        about = json.loads(arrays["about"].tobytes())
        axes, crossings = about["shares"]
        return cls(
            roles=about["roles"],
            rules=rules,
            added=[AddedRule(*rule) for rule in about["added"]],
            shares=Shares([Axis(*axis) for axis in axes], crossings),
            scopes=[Subset(*scope) for scope in about["scopes"]],
            rarest=Subset(*about["rarest"]) if about["rarest"] else None,
            entities=about["entities"],
            goals=Goals(*(arrays[name] for name in Goals._fields)),
        )


def added_rules(added: Sequence[AddedRule], teams: Sequence[Rule], roles: dict[str, str]) -> list[Rule]:
    """Each of `added`, ready to run."""
    conditions = list(dict.fromkeys(rule.template for rule in added if isinstance(rule.template, str)))
    templates: dict[int | str, Rule] = dict(enumerate(teams))
    templates.update(zip(conditions, rules_from(conditions, roles), strict=True))
    return [_at_threshold(templates[rule.template], rule.threshold) for rule in added]


def _at_threshold(rule: Rule, threshold: float) -> Rule:
    """The rule with another threshold, and its other conditions as they are."""
    assert rule.test
    comparison = Node(rule.test.op, (rule.test.value, Node("number", value=threshold)))
    root = Node("and", (*rule.test.gates, comparison)) if rule.test.gates else comparison
    return Rule(rule.text, rule.source, Meaning(root, rule.meaning.spots))
