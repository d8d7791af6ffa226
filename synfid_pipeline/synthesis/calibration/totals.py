"""The totals that calibration matches, and each entity's part in them.

A *total* is a count over a table, such as one rule's alerts among the fraud rows. Each is taken in every *scope*: all
rows, those of one class of the label, or those of one segment.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...compiled import Bytes, Flags, Ints, Longs, OutInts, at, in_parallel, kernel
from ...engine.rules import Rule, columns_of
from ...engine.triggers import Triggers, run_rules
from ...tables.events import Events
from .shares import Shares

_RULES_AT_ONCE = 32
"""It bounds the memory that the alerts take."""
_PER_SCOPE = 3
"""Entities, rows, and rows of the rarest class. Every measure of the decision is a ratio of such totals."""


class Subset(NamedTuple):
    """The rows that have one value in a column, or all rows."""

    column: str | None = None
    value: str | None = None

    def rows(self, events: Events) -> Flags:
        if self.column is None:
            return np.ones(len(events), bool)
        return np.asarray(events.columns[self.column].categories.positions_in(pa.array([self.value])) == 0)


@dataclass(frozen=True)
class Layout:
    """The totals in their order: the scopes' sizes, those of rules `within` an entity, `shares`, and rules `across`."""

    within: Sequence[Rule]
    shares: Shares
    across: Sequence[Rule]
    scopes: Sequence[Subset]
    rarest: Subset | None

    @classmethod
    def of(
        cls, rules: Sequence[Rule], shares: Shares, scopes: Sequence[Subset], rarest: Subset | None, entity: str
    ) -> Self:
        """`entity` is the column of that role."""
        across = [rule for rule in rules if rule.spans_entities(entity)]
        return cls([rule for rule in rules if rule not in across], shares, across, scopes, rarest)

    @property
    def per_rule(self) -> int:
        """How many totals each rule has. The scopes' sizes are as many."""
        return _PER_SCOPE * len(self.scopes)

    def own_parts(self, events: Events) -> sparse.csr_array:
        """(entities, totals): each one's part in the totals that do not depend on other entities."""
        counter = _Counter.of(events, self.scopes, self.rarest)
        sizes = counter.parts(np.ones(events.entities, bool), np.arange(len(events), dtype=np.int32))
        return sparse.hstack([sizes, counter.parts_in_rules(self.within), self.shares.parts(events)], "csr")

    def parts_across(self, events: Events, group_size: int, order: Longs | None = None) -> sparse.csr_array:
        """(entities, totals): each one's part in the totals of the rules across entities.

        They are run on groups of about `group_size` entities, as the decision compares tables at one size. A group's
        entities are neighbours in `order`, or else by their codes.
        """
        if not self.across:
            return sparse.csr_array((events.entities, 0), dtype=np.float32)
        events = events.keeping(columns_of(self.across) | {scope.column for scope in self.scopes if scope.column})
        groups = max(1, round(events.entities / group_size))
        if groups == 1:
            return _Counter.of(events, self.scopes, self.rarest).parts_in_rules(self.across)
        order = np.arange(events.entities) if order is None else order
        members = [np.sort(group) for group in np.array_split(order, groups)]
        tables = (events.of_entities(np.isin(np.arange(events.entities), group)) for group in members)
        parts = [_Counter.of(table, self.scopes, self.rarest).parts_in_rules(self.across) for table in tables]
        return sparse.vstack(parts, "csr")[np.argsort(np.concatenate(members))]


class _Counter(NamedTuple):
    """Counts one table's rows by entity and scope. `decision.counts` does too, but is slow for hundreds of rules."""

    events: Events
    is_member: Flags
    """(entities, scopes): whether it has a row in the scope."""
    counts_in: Bytes
    """(rows, scopes, 2): whether it is in the scope, and whether also in the rarest class."""

    @classmethod
    def of(cls, events: Events, scopes: Sequence[Subset], rarest: Subset | None) -> "_Counter":
        is_member = np.zeros((events.entities, len(scopes)), bool)
        counts_in = np.zeros((len(events), len(scopes), 2), np.uint8)
        for number, scope in enumerate(scopes):
            in_scope = scope.rows(events)
            is_member[events.entity.codes[in_scope], number] = True
            counts_in[:, number, 0] = in_scope
            # The rarest class is a scope itself, so only within a segment do its rows add a total.
            if rarest and scope.column not in (None, rarest.column):
                counts_in[:, number, 1] = in_scope & rarest.rows(events)
        return cls(events, is_member, counts_in)

    def parts(self, is_flagged: Flags, rows: Ints) -> sparse.csr_array:
        """(entities, 3 * scopes): whether each is flagged and in the scope, and its two counts of these `rows`."""
        flagged, scopes = np.flatnonzero(is_flagged), self.is_member.shape[1]
        position = np.cumsum(is_flagged, dtype=np.int32) - 1  # Of each entity among those flagged.
        counts = np.zeros((len(flagged), scopes, 2), np.int32)
        _count_rows(rows, self.events.entity.codes, position, self.counts_in.ravel(), counts.ravel())
        parts = np.concatenate([self.is_member[flagged, :, None], counts], axis=2, dtype=np.float32)
        entity, total = np.nonzero(parts.reshape(len(flagged), _PER_SCOPE * scopes))
        return sparse.csr_array((parts[parts > 0], (flagged[entity], total)), (len(is_flagged), _PER_SCOPE * scopes))

    def parts_in_rules(self, rules: Sequence[Rule]) -> sparse.csr_array:
        """(entities, totals): `parts` for each rule's alerts, side by side."""

        def of_rule(triggers: Triggers) -> sparse.csr_array:
            assert triggers.alerts is not None
            return self.parts(triggers.triggered, triggers.alerts)

        blocks = [sparse.csr_array((self.events.entities, 0), dtype=np.float32)]
        for first in range(0, len(rules), _RULES_AT_ONCE):
            outcomes = run_rules(self.events, rules[first : first + _RULES_AT_ONCE], alerts=True)
            blocks.append(sparse.hstack(in_parallel(of_rule, outcomes, rows=len(self.events)), "csr"))
        return sparse.hstack(blocks, "csr")


@kernel
def _count_rows(rows: Ints, entity: Ints, position: Ints, counts_in: Bytes, counts: OutInts) -> None:
    """Add the line of `counts_in`, which is (rows, totals), of each of these `rows` to its entity's line of `counts`.

    Both are flattened. `entity` is per row, and `position` gives each entity's line.
    """
    totals = len(counts_in) // len(entity)
    for row in rows:
        for total in range(totals):
            counts[at(position[entity[row]] * totals + total)] += counts_in[at(row * totals + total)]
