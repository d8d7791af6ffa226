"""What rules do on a table, as counts, and the five measures that are ratios of them.

A `Scope` is the rows that are counted: all, one class of the label, or one segment. The measures are the share of
entities flagged, alerts per 1,000 rows, alerts per entity, precision and catch rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, get_args

import numpy as np

from ...compiled import Bytes, Flags, Floats, Ints, Longs, at, kernel
from ...engine.rules import Rule
from ...engine.triggers import Triggers, run_rules
from ...results.decision import MeasureName, Queue
from ...tables.events import Events
from ..metrics.scopes import Scope
from ..metrics.velocity import for_rules

MEASURES: tuple[MeasureName, ...] = get_args(MeasureName)
"""In the order of every array's measure axis."""
ENTITY_SHARE, ALERTS_PER_ROW, ALERTS_PER_ENTITY, PRECISION, CATCH_RATE = range(len(MEASURES))
ALL_ROWS = 0
"""The first scope is the whole table."""
_FIELDS_OF_RULE = 5
"""So many fields of `Counts`, the last, depend on the rule."""


@dataclass(frozen=True)
class Alerts:
    """A table, and what each rule does on it."""

    events: Events
    rules: Sequence[Triggers]
    weights: Longs | None = None
    """How many of the table's rows each of the events stands for, if not one."""

    @classmethod
    def of(cls, events: Events, rules: Sequence[Rule]) -> Self:
        return cls(events, run_rules(events, rules, alerts=True))

    def only(self, positions: Sequence[int]) -> "Alerts":
        """The same table, with only the rules at these positions."""
        return replace(self, rules=[self.rules[position] for position in positions])

    def among(self, chosen: Flags, rules: Sequence[Rule], scopes: Sequence[Scope]) -> "Alerts":
        """What these rules do on a table of only the `chosen` entities, with the columns that the scopes read."""
        return Alerts.of(for_rules(self.events, rules, scopes).of_entities(chosen), rules)

    @property
    def sizes(self) -> Longs:
        """Each entity's number of rows."""
        if self.weights is None:
            return self.events.sizes
        return np.bincount(self.events.entity.codes, self.weights).astype(np.int64)


class Counts(NamedTuple):
    """Arrays of (..., scope, rule). No rule bears on the first three, whose last axis may have a length of 1."""

    entities: Floats
    """Those with a row in the scope."""
    rows: Floats
    positives: Floats
    """Rows of the rarest class."""
    flagged: Floats
    """The scope's entities that have an alert, on any of their rows."""
    alerts: Floats
    true_alerts: Floats
    """Alerts on rows of the rarest class."""
    alerting_entities: Floats
    """The entities that `alerts` come from."""
    caught_entities: Floats
    """The entities that `true_alerts` come from."""

    @classmethod
    def mean(cls, tables: Sequence["Counts"]) -> "Counts":
        """The mean of each count over several tables, such as a generator's seeds."""
        return cls(*np.mean([table.to_array() for table in tables], axis=0))

    def to_array(self) -> Floats:
        """(field, ..., scope, rule). `Counts(*array)` undoes it."""
        return np.array(np.broadcast_arrays(*self))

    def total(self) -> "Counts":
        """Summed over the first axis."""
        return Counts(*(count.sum(axis=0) for count in self))

    def denominators(self) -> Floats:
        """(..., scope, rule, measure): the count that each measure divides by."""
        return _by_measure(self.entities, self.rows, self.entities, self.alerts, self.positives)

    def measures(self) -> Floats:
        """(..., scope, rule, measure): the five ratios. An empty scope has 0, but with no alert, precision is NaN."""
        numerators = _by_measure(self.flagged, 1000 * self.alerts, self.alerts, self.true_alerts, self.true_alerts)
        denominators = self.denominators()
        if_empty = np.zeros(numerators.shape)
        if_empty[..., PRECISION] = np.nan
        return np.divide(numerators, denominators, out=if_empty, where=denominators > 0)

    def contributors(self) -> Floats:
        """(..., scope, rule, measure): how many entities contribute to each numerator."""
        alerting, caught = self.alerting_entities, self.caught_entities
        return _by_measure(self.flagged, alerting, alerting, caught, caught)

    def supporting_alerts(self) -> Floats:
        """(..., scope, rule, measure): how many alerts each measure rests on."""
        return _by_measure(self.alerts, self.alerts, self.alerts, self.true_alerts, self.true_alerts)


def _by_measure(*arrays: Floats) -> Floats:
    """One array for each measure, stacked along a new last axis."""
    return np.stack(np.broadcast_arrays(*arrays), axis=-1)


def count_by_group(
    table: Alerts, scopes: Sequence[Scope], rarest: Scope | None, *, group_of_entity: Longs, groups: int
) -> Counts:
    """The counts of each group of entities, as (group, scope, rule). They add up over any set of groups.

    Args:
        rarest: The class that precision and catch rate are about, if there is one.
        group_of_entity: Numbers below `groups`. With `np.arange(entities)`, each entity is counted by itself.
    """
    events = table.events
    entity_of_row = events.entity.codes
    is_positive = rarest.rows(events) if rarest else np.zeros(len(events), bool)

    def rows_per_group(rows: Flags) -> np.ndarray:
        weights = None if table.weights is None else table.weights[rows]
        return np.bincount(group_of_entity[entity_of_row[rows]], weights, minlength=groups)

    # `Counts` begins with three sizes that all rules share. Its other fields are views of `of_rules`.
    of_rules = np.zeros((_FIELDS_OF_RULE, groups, len(scopes), len(table.rules)))
    counts = Counts(*np.zeros((3, groups, len(scopes), 1)), *of_rules)
    for scope_index, scope in enumerate(scopes):
        in_scope, is_member = scope.rows(events), scope.entities(events)
        counts.entities[:, scope_index, 0] = np.bincount(group_of_entity[is_member], minlength=groups)
        counts.rows[:, scope_index, 0] = rows_per_group(in_scope)
        counts.positives[:, scope_index, 0] = rows_per_group(in_scope & is_positive)
        # (rows,): 0 outside the scope, 2 for a row of the rarest class within it, and 1 for any other.
        row_kinds = (in_scope * (1 + is_positive)).astype(np.uint8)
        for rule_index, rule in enumerate(table.rules):
            assert rule.alerts is not None, "run the rules with alerts=True"
            by_entity = _alerts_by_entity(rule.alerts, entity_of_row, row_kinds, events.entities)
            sums = _sums_by_group(by_entity, is_member & rule.triggered, group_of_entity, groups)
            of_rules[:, :, scope_index, rule_index] = sums.reshape(groups, _FIELDS_OF_RULE).T
    return counts


@kernel
def _alerts_by_entity(alerts: Ints, entity_of_row: Ints, row_kinds: Bytes, entities: int) -> Ints:
    """(entities, 3), flattened: each one's alerts on rows of each kind.

    A row's kind is 0 outside the scope, 2 in both the scope and the rarest class, and else 1.
    """
    counts = np.zeros(3 * entities, np.int32)
    for row in alerts:
        counts[at(3 * entity_of_row[at(row)] + row_kinds[at(row)])] += 1
    return counts


@kernel
def _sums_by_group(by_entity: Ints, is_flagged: Flags, group_of_entity: Longs, groups: int) -> Longs:
    """The fields of `Counts` that depend on the rule, as (group, field), flattened.

    The fields are flagged entities, alerts, true alerts, entities with an alert, and entities with a true one.

    Args:
        by_entity: (entity, kind of row), flattened: the alerts outside the scope, on its other rows, and on its rows
            of the rarest class, which are the true ones.
        is_flagged, group_of_entity: (entity,).
    """
    sums = np.zeros((groups, _FIELDS_OF_RULE), np.int64)
    for entity, group in enumerate(group_of_entity):
        true_alerts = by_entity[3 * entity + 2]
        alerts = by_entity[3 * entity + 1] + true_alerts
        sums[group, 0] += is_flagged[entity]
        sums[group, 1] += alerts
        sums[group, 2] += true_alerts
        sums[group, 3] += alerts > 0
        sums[group, 4] += true_alerts > 0
    return sums.ravel()


def count(table: Alerts, scopes: Sequence[Scope], rarest: Scope | None) -> Counts:
    """The whole table's counts, as (scope, rule)."""
    one_group = np.zeros(table.events.entities, np.int64)
    return count_by_group(table, scopes, rarest, group_of_entity=one_group, groups=1).total()


def queues(rules: Sequence[Rule], real: Alerts, synthetic: Alerts) -> dict[str, Queue]:
    """For each action, the share of each table's rows on which any of its rules alerts."""

    def share_of_rows(table: Alerts) -> float:
        return float(np.any([rule.flags(len(table.events)) for rule in table.rules], axis=0).mean())

    by_action: dict[str, list[int]] = {}
    for position, rule in enumerate(rules):
        if rule.text.action:
            by_action.setdefault(rule.text.action, []).append(position)
    return {
        action: Queue(
            rules=[rules[position].name for position in positions],
            real=share_of_rows(real.only(positions)),
            synthetic=share_of_rows(synthetic.only(positions)),
        )
        for action, positions in by_action.items()
    }
