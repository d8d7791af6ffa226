"""The table of counts, of whose sums every measure is a ratio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from ..engine.rules import Rule
from ..engine.triggers import Triggers
from ..metrics.scopes import Scope
from ..results.decision import MeasureName, Queue
from ..tables.events import Events

MEASURES: tuple[MeasureName, ...] = get_args(MeasureName)
PRECISION = MEASURES.index("precision")
SIZES = 3
"""The first counts are of entities, rows and rows of the rarest class. No rule bears on them."""


@dataclass(frozen=True)
class Alerts:
    """A table, and what each rule does on it."""

    events: Events
    rules: Sequence[Triggers]


def counts(table: Alerts, scopes: Sequence[Scope], rarest: Scope | None, unit: Any, units: int) -> np.ndarray:
    """By (unit, scope): the `SIZES`, then per rule the entities that trigger, its alerts, and those that catch.

    `unit` numbers each entity, or the bundle of entities that it is counted in.
    """
    events = table.events
    of_row = unit[events.entity.codes]
    positive = rarest.rows(events) if rarest else np.zeros(len(events), bool)
    found = np.empty((units, len(scopes), SIZES + 3 * len(table.rules)))
    for position, scope in enumerate(scopes):
        rows, members = scope.rows(events), scope.entities(events)
        counted = [unit[members], of_row[rows], of_row[rows & positive]]
        for rule in table.rules:
            assert rule.alerts is not None
            alerts = rule.alerts[rows[rule.alerts]]
            counted += [unit[members & rule.triggered], of_row[alerts], of_row[alerts[positive[alerts]]]]
        found[:, position] = np.transpose([np.bincount(own, minlength=units) for own in counted])
    return found


def fractions(sums: np.ndarray) -> np.ndarray:
    """From sums of `counts`, each measure's numerator and denominator, by (part, ..., scope, rule, measure)."""
    entities, rows, positives = (sums[..., i : i + 1] for i in range(SIZES))
    triggered, alerts, caught = (sums[..., SIZES + i :: 3] for i in range(3))
    above, below = [triggered, 1000 * alerts, alerts, caught, caught], [entities, rows, entities, alerts, positives]
    return np.array([np.stack(np.broadcast_arrays(*part), axis=-1) for part in (above, below)])


def values(parts: np.ndarray) -> np.ndarray:
    """The measures. A table with no rows in a scope raises no alerts there; one with no alerts has no precision."""
    above, below = parts
    empty = np.where(np.arange(len(MEASURES)) == PRECISION, np.nan, np.zeros(above.shape))
    return np.asarray(np.divide(above, below, out=empty, where=below > 0))


def queues(rules: Sequence[Rule], real: Alerts, synthetic: Alerts) -> dict[str, Queue]:
    def share(table: Alerts, chosen: list[int]) -> float:
        return float(np.any([table.rules[i].flags(len(table.events)) for i in chosen], axis=0).mean())

    actions = [rule.text.action for rule in rules]
    positions = {action: [i for i, own in enumerate(actions) if own == action] for action in actions if action}
    return {
        action: Queue(rules=[rules[i].name for i in own], real=share(real, own), synthetic=share(synthetic, own))
        for action, own in positions.items()
    }
