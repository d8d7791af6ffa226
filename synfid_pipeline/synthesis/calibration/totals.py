"""The totals that calibration matches, and each entity's part in them.

A *total* is a count over a table, such as one rule's alerts among the fraud rows. Each is taken in every *scope*: all
rows, those of one class of the label, or those of one segment.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiled import Bytes, Flags, Ints, Longs, OutInts, at, in_parallel, kernel
from ...engine.kernels.grouping import sort_by
from ...engine.rules import Rule, columns_of
from ...engine.triggers import Triggers, run_rules
from ...evaluation.metrics.subsets import Subset
from ...tables.events import Events
from .shares import Shares

_RULES_AT_ONCE = 128
"""It bounds the memory that the alerts take."""
PER_SCOPE = 3
"""Entities, rows, and rows of the rarest class. Every measure of the decision is a ratio of such totals."""


class Counted(NamedTuple):
    """A rule, and in how many of the scopes its totals are taken."""

    rule: Rule
    scopes: int

    @property
    def totals(self) -> int:
        return PER_SCOPE * self.scopes


@dataclass(frozen=True)
class Layout:
    """The totals in their order: the scopes' sizes, those of rules `within` an entity, `shares`, and rules `across`."""

    within: Sequence[Counted]
    shares: Shares
    across: Sequence[Counted]
    scopes: Sequence[Subset]
    """The whole table is the first."""
    rarest: Subset | None

    def own_parts(self, events: Events) -> sparse.csc_array:
        """(entities, totals): each one's part in the totals that do not depend on other entities."""
        # These rules need the time order only within an entity. With its rows together, memory is read in sequence.
        by_entity, _ = sort_by(events.entity.codes, events.entities)
        counter = _Counter(self._for(self.within, events).take(by_entity), self.scopes, self.rarest)
        sizes = counter.parts(np.ones(events.entities, bool), np.arange(len(events), dtype=np.int32), len(self.scopes))
        return sparse.hstack([sizes, *counter.parts_in_rules(self.within), *self.shares.parts(events)], "csc")

    def parts_across(self, events: Events, group_size: int, order: Longs | None = None) -> sparse.csc_array:
        """(entities, totals): each one's part in the totals of the rules across entities.

        They are run on groups of about `group_size` entities, as the decision compares tables at one size. A group's
        entities are neighbours in `order`, or else by their codes.
        """
        if not self.across:
            return sparse.csc_array((events.entities, 0), dtype=np.float32)
        events = self._for(self.across, events)
        groups = max(1, round(events.entities / group_size))

        def of_table(table: Events) -> sparse.csc_array:
            return sparse.hstack(list(_Counter(table, self.scopes, self.rarest).parts_in_rules(self.across)), "csc")

        if groups == 1:
            return of_table(events)
        order = np.arange(events.entities) if order is None else order
        members = [np.sort(group) for group in np.array_split(order, groups)]
        tables = (events.of_entities(np.isin(np.arange(events.entities), group)) for group in members)
        parts = sparse.vstack([of_table(table).tocsr() for table in tables], "csr")
        return parts[np.argsort(np.concatenate(members))].tocsc()

    def _for(self, rules: Sequence[Counted], events: Events) -> Events:
        """The table with only the columns that these rules and the scopes read."""
        of_scopes = {scope.column for scope in (*self.scopes, self.rarest) if scope and scope.column}
        return events.keeping(columns_of(counted.rule for counted in rules) | of_scopes)


class _Counter:
    """Counts one table's rows by entity and scope. `decision.counts` does too, but is slow for hundreds of rules."""

    def __init__(self, events: Events, scopes: Sequence[Subset], rarest: Subset | None) -> None:
        self.events = events
        self.is_member = np.zeros((events.entities, len(scopes)), bool)
        """Whether each entity has a row in each scope."""
        self.counts_in = np.zeros((len(events), len(scopes), 2), np.uint8)
        """Whether each row is in each scope, and whether also in the rarest class."""
        for number, scope in enumerate(scopes):
            in_scope = scope.rows(events)
            self.is_member[events.entity.codes[in_scope], number] = True
            self.counts_in[:, number, 0] = in_scope
            if rarest and scope.column != rarest.column:  # In a class, that is all of its rows or none.
                self.counts_in[:, number, 1] = in_scope & rarest.rows(events)

    def parts(self, is_flagged: Flags, rows: Ints, scopes: int) -> sparse.csc_array:
        """(entities, scopes * `PER_SCOPE`): each flagged entity's part in the totals of the first so many scopes.

        Those are whether it is in the scope, how many of these `rows` it has there, and how many of those are of the
        rarest class.
        """
        flagged = np.flatnonzero(is_flagged).astype(np.int32)
        position = np.empty(len(is_flagged), np.int32)  # Of each entity among those flagged.
        position[flagged] = np.arange(len(flagged))
        counts = np.zeros((len(flagged), scopes, 2), np.int32)
        _count_rows(rows, self.events.entity.codes, position, self.counts_in.ravel(), 2 * scopes, counts.ravel())
        parts = np.concatenate([self.is_member[flagged, :scopes, None], counts], axis=2, dtype=np.float32)

        # As a sparse matrix, total by total, and with a line for every entity.
        by_total = parts.reshape(len(flagged), PER_SCOPE * scopes).T
        total, entity = np.nonzero(by_total)
        starts = np.searchsorted(total, np.arange(len(by_total) + 1)).astype(np.int32)
        return sparse.csc_array((by_total[total, entity], flagged[entity], starts), (len(is_flagged), len(by_total)))

    def parts_in_rules(self, rules: Sequence[Counted]) -> Iterator[sparse.csc_array]:
        """`parts` for each rule's alerts."""

        def of_rule(outcome: tuple[Counted, Triggers]) -> sparse.csc_array:
            counted, triggers = outcome
            assert triggers.alerts is not None
            return self.parts(triggers.triggered, triggers.alerts, counted.scopes)

        for first in range(0, len(rules), _RULES_AT_ONCE):
            batch = rules[first : first + _RULES_AT_ONCE]
            outcomes = run_rules(self.events, [counted.rule for counted in batch], alerts=True)
            yield from in_parallel(of_rule, zip(batch, outcomes, strict=True), rows=len(self.events))


@kernel
def _count_rows(rows: Ints, entity: Ints, position: Ints, counts_in: Bytes, totals: int, counts: OutInts) -> None:
    """For each of these `rows`, add the first `totals` of its line of `counts_in` to its entity's line of `counts`.

    Both are flattened. `entity` is per row, and `position` gives each entity's line.
    """
    line = len(counts_in) // len(entity)
    for row in rows:
        for total in range(totals):
            counts[at(position[entity[row]] * totals + total)] += counts_in[at(row * line + total)]
