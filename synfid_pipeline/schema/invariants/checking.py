"""Counts the rows of a table that break each invariant, with the engine that runs the rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine.language.binding import bind, with_ties
from ...engine.language.parser import Parser
from ...engine.language.rule_files import RuleText
from ...engine.nodes import Span
from ...engine.rules import Rule
from ...engine.triggers import row_values
from ...tables.events import Events
from .invariant import Invariant

_AT_ONCE = 16
"""So many invariants share a pass over the table, and their values at every row are held in memory together."""


class Tally(NamedTuple):
    """How one table fares on one invariant. The tallies of several tables add up."""

    rows: float = 0
    """Those that it applies to."""
    broken: float = 0
    entities: float = 0
    """Those with such a row."""
    shares: float = 0
    """The sum, over those entities, of the share of their rows that break it."""
    squared_shares: float = 0

    @property
    def share(self) -> float:
        """Of the rows that it applies to, the share that break it."""
        return self.broken / self.rows if self.rows else 0.0


def as_rule(condition: str, events: Events, origin: str = "invariants") -> Rule:
    """A condition as a rule with the default options: by entity, over all its history.

    A mistake in it raises an `InputError` that names its `origin`.
    """
    roles = events.schema.roles
    expression = Parser(origin, condition, roles).expression()
    for node, spot in expression.spots.items():
        if node.op == "named rule":
            raise spot.error("an invariant cannot name a rule. Write the rule's condition out.")
    meaning = with_ties(bind(expression, Span(by=(roles["entity"],)), {}), roles["entity"], roles["time"])
    return Rule(RuleText(name="invariant", when=condition), origin, meaning)


def tallies(invariants: Sequence[Invariant], events: Events) -> list[Tally]:
    """Each invariant's tally on a table that has entities. It is empty if the table lacks a column that it reads."""
    absent = set(events.notes.absent)
    results = [Tally()] * len(invariants)
    readable = [position for position, invariant in enumerate(invariants) if absent.isdisjoint(invariant.columns)]
    for start in range(0, len(readable), _AT_ONCE):
        positions = readable[start : start + _AT_ONCE]
        nodes = [as_rule(invariants[position].condition, events).when for position in positions]
        for position, outcome in zip(positions, row_values(events, nodes), strict=True):
            results[position] = tally_of(outcome.values, events)
    return results


def tally_of(outcome: np.ndarray, events: Events) -> Tally:
    """How often an invariant is broken, by rows and by entities. `outcome` is (rows,): 1, 0, or null if not asked."""
    entity, is_null = events.entity.codes, np.isnan(outcome)
    # (entities,): the rows to which it applies, and those that break it.
    asked = np.bincount(entity[~is_null], minlength=events.entities) if is_null.any() else events.sizes
    broken = np.bincount(entity[outcome == 0], minlength=events.entities)
    shares = broken[asked > 0] / asked[asked > 0]
    sum_of_shares, sum_of_squares = float(shares.sum()), float(shares @ shares)  # For their mean and its error.
    return Tally(int(asked.sum()), int(broken.sum()), len(shares), sum_of_shares, sum_of_squares)
