"""The totals that calibration matches, and each entity's part in them.

Each is taken in every scope: all rows, those of one class of the label, or those of one segment.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiled import Bytes, Flags, Floats, Ints, Longs, OutInts, at, in_parallel, kernel
from ...decision.agreement import SOLID_ENTITIES
from ...decision.counts import Alerts, count_by_group
from ...engine.rules import Rule
from ...engine.triggers import Triggers, run_rules
from ...metrics.scopes import Scope
from ...metrics.velocity import for_rules
from ...tables.events import Events

_RULES_AT_ONCE = 32
"""It bounds the memory that the alerts take."""


class RealTotals(NamedTuple):
    """Arrays of (total,)."""

    per_entity: Floats
    """Each total, over the number of entities."""
    solid: Flags
    """Whether at least `SOLID_ENTITIES` entities contribute to it."""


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
        """(total,): the position of each one's rule."""
        return np.repeat(np.arange(len(self.rules)), 3 * len(self.scopes))

    def of_real(self, real: Events, random: np.random.Generator) -> RealTotals:
        """The real table's totals. `random` deals its entities into groups, where there are several."""
        parts = self.by_entity(real, random.permutation(real.entities))
        # Entities contribute to "flagged" by being flagged, and to a number of alerts by having one.
        contributors = np.bincount(parts.indices, minlength=parts.shape[1])
        return RealTotals(parts.sum(axis=0, dtype=float) / real.entities, contributors >= SOLID_ENTITIES)

    def by_entity(self, events: Events, order: Longs | None = None) -> sparse.csr_array:
        """Each entity's part in each total, as (entities, totals).

        Groups are made of entities that are neighbours in `order`, or else by their codes.
        """
        groups = max(1, round(events.entities / (self.group_size or events.entities)))
        events = for_rules(events, self.rules, self.scopes)
        if groups == 1:
            return self._of_table(events)
        order = np.arange(events.entities) if order is None else order
        members = [np.sort(group) for group in np.array_split(order, groups)]
        tables = (events.of_entities(np.isin(np.arange(events.entities), group)) for group in members)
        return sparse.vstack([self._of_table(table) for table in tables], "csr")[np.argsort(np.concatenate(members))]

    def _of_table(self, events: Events) -> sparse.csr_array:
        """Each entity's part in each total, as (entities, totals), by rule, then scope, then the three totals.

        `count_by_group` gives the same, but is slow for hundreds of rules.
        """
        is_member = np.column_stack([scope.entities(events) for scope in self.scopes])
        counts_in = np.zeros((len(events), len(self.scopes), 2), np.uint8)
        for number, scope in enumerate(self.scopes):
            counts_in[:, number, 0] = scope.rows(events)
            # In a class, the alerts on the rarest class are all of its alerts or none, and so add nothing.
            if self.rarest and scope.column not in (None, self.rarest.column):
                counts_in[:, number, 1] = scope.rows(events) & self.rarest.rows(events)

        def of_rule(triggers: Triggers) -> sparse.csr_array:
            assert triggers.alerts is not None
            flagged = np.flatnonzero(triggers.triggered)
            position = np.cumsum(triggers.triggered, dtype=np.int32) - 1  # Of each entity among those flagged.
            alerts = np.zeros((len(flagged), len(self.scopes), 2), np.int32)
            _count_alerts(triggers.alerts, events.entity.codes, position, counts_in.ravel(), alerts.ravel())
            parts = np.concatenate([is_member[flagged, :, None], alerts], axis=2, dtype=np.float32)
            entity, total = np.nonzero(parts.reshape(len(flagged), 3 * len(self.scopes)))
            return sparse.csr_array(
                (parts[parts > 0], (flagged[entity], total)), (events.entities, 3 * len(self.scopes))
            )

        blocks = [sparse.csr_array((events.entities, 0), dtype=np.float32)]
        for first in range(0, len(self.rules), _RULES_AT_ONCE):
            outcomes = run_rules(events, self.rules[first : first + _RULES_AT_ONCE], alerts=True)
            blocks.append(sparse.hstack(in_parallel(of_rule, outcomes, rows=len(events)), "csr"))
        return sparse.hstack(blocks, "csr")


@kernel
def _count_alerts(alerts: Ints, entity: Ints, position: Ints, counts_in: Bytes, counts: OutInts) -> None:
    """Add each alerting row's line of `counts_in`, which is (rows, totals), to its entity's line of `counts`.

    Both are flattened. `entity` is per row, and `position` gives each entity's line.
    """
    totals = len(counts_in) // len(entity)
    for row in alerts:
        for total in range(totals):
            counts[at(position[entity[row]] * totals + total)] += counts_in[at(row * totals + total)]


def sizes_by_entity(events: Events, scopes: Sequence[Scope], rarest: Scope | None) -> sparse.csr_array:
    """(entities, 3 * scopes): whether each is in a scope, its rows there, and those of them in the rarest class."""
    each_entity = np.arange(events.entities)
    counts = count_by_group(Alerts(events, []), scopes, rarest, group_of_entity=each_entity, groups=events.entities)
    sizes = np.concatenate([counts.entities, counts.rows, counts.positives], axis=-1, dtype=np.float32)
    return sparse.csr_array(sizes.reshape(events.entities, -1))
