"""The totals that calibration matches, and each entity's part in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiled import Flags, Floats, Longs
from ...decision.agreement import SOLID_ENTITIES
from ...decision.counts import Alerts, Counts, count_by_group
from ...engine.rules import Rule
from ...metrics.scopes import Scope
from ...metrics.velocity import for_rules
from ...tables.events import Events

_RULES_AT_ONCE = 32
_CELLS_AT_ONCE = 4_000_000
"""Entities times scopes times rules that are counted in one dense array."""


class RealTotals(NamedTuple):
    """Arrays of (total,)."""

    per_entity: Floats
    """Each total, over the number of entities."""
    solid: Flags


@dataclass(frozen=True)
class Totals:
    """For each rule and scope, three totals: entities flagged, alerts, and alerts on the rarest class.

    Every measure of the decision is a ratio of these, and of the scopes' sizes.
    """

    rules: Sequence[Rule]
    scopes: Sequence[Scope]
    rarest: Scope | None
    group_size: int | None = None
    """Rules across entities are run on groups of about so many entities, as the decision compares them at one size."""

    @property
    def rule_of_total(self) -> Longs:
        return np.repeat(np.arange(len(self.rules)), 3 * len(self.scopes))

    def of_real(self, real: Events, random: np.random.Generator) -> RealTotals:
        parts = self.by_entity(real, random.permutation(real.entities))
        # Entities contribute to "flagged" by being flagged, and to a number of alerts by having one.
        contributors = np.bincount(parts.indices, minlength=parts.shape[1])
        return RealTotals(parts.sum(axis=0, dtype=float) / real.entities, contributors >= SOLID_ENTITIES)

    def by_entity(self, events: Events, order: Longs | None = None) -> sparse.csr_array:
        """(entities, totals). Groups are made of entities that are neighbours in `order`, or else by their codes."""
        groups = max(1, round(events.entities / (self.group_size or events.entities)))
        events = for_rules(events, self.rules, self.scopes)
        if groups == 1:
            return self._of_table(events)
        order = np.arange(events.entities) if order is None else order
        members = [np.sort(group) for group in np.array_split(order, groups)]
        tables = (events.of_entities(np.isin(np.arange(events.entities), group)) for group in members)
        return sparse.vstack([self._of_table(table) for table in tables], "csr")[np.argsort(np.concatenate(members))]

    def _of_table(self, events: Events) -> sparse.csr_array:
        blocks = [sparse.csr_array((events.entities, 0), dtype=np.float32)]
        for counts in self._counts(events):
            # In a class, the alerts on the rarest class are all of its alerts or none, and so add nothing.
            in_segment = [bool(self.rarest and scope.column not in (None, self.rarest.column)) for scope in self.scopes]
            true_alerts = counts.true_alerts * np.array(in_segment)[:, None]
            by_rule = np.stack([counts.flagged, counts.alerts, true_alerts], axis=-1, dtype=np.float32).swapaxes(1, 2)
            blocks.append(sparse.csr_array(by_rule.reshape(events.entities, -1)))
        return sparse.hstack(blocks, "csr")

    def _counts(self, events: Events) -> Iterator[Counts]:
        """Of (entity, scope, rule), for a few rules at a time."""
        at_once = max(1, _CELLS_AT_ONCE // (events.entities * len(self.scopes)))
        for first in range(0, len(self.rules), _RULES_AT_ONCE):
            alerts = Alerts.of(events, self.rules[first : first + _RULES_AT_ONCE])
            positions = range(len(alerts.rules))
            for start in positions[::at_once]:
                yield _each_entity(alerts.only(positions[start : start + at_once]), self.scopes, self.rarest)


def sizes_by_entity(events: Events, scopes: Sequence[Scope], rarest: Scope | None) -> sparse.csr_array:
    """(entities, 3 * scopes): whether each is in a scope, its rows there, and those of them in the rarest class."""
    counts = _each_entity(Alerts(events, []), scopes, rarest)
    sizes = np.concatenate([counts.entities, counts.rows, counts.positives], axis=-1, dtype=np.float32)
    return sparse.csr_array(sizes.reshape(events.entities, -1))


def _each_entity(alerts: Alerts, scopes: Sequence[Scope], rarest: Scope | None) -> Counts:
    entities = alerts.events.entities
    return count_by_group(alerts, scopes, rarest, group_of_entity=np.arange(entities), groups=entities)
