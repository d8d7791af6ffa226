"""Collects the rewrites that finders propose, and puts them in an order in which they can be undone.

A rewrite takes a real column away from the model, and computes it after the draw. It *claims* that column, and may give
the model *stand-ins* to draw instead, such as a delay in place of a delivery's time.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from ....compiled import Flags, Floats
from ....config.fields import Kind
from ....schema.invariants.facts import Balance
from ....schema.invariants.invariant import Invariant
from ....tables.columns import Categories, Column, Numbers
from ...real import RealRows
from ..base import Rewrite

_Fact = TypeVar("_Fact")
NO_RANDOMNESS = np.random.default_rng(0)
"""For trying a formula on the real rows. None that is tried so draws from it."""


class StandIn(NamedTuple):
    """A column that the model draws in place of a real one."""

    column: Column
    kind: Kind
    public: list[str]
    """Of a category: the values that may be written."""

    @classmethod
    def of_numbers(cls, values: Floats) -> Self:
        return cls(Numbers(values + 0.0), "number", [])

    @classmethod
    def of_names(cls, codes: np.ndarray, names: Sequence[str]) -> Self:
        """A category whose finder has seen to it that enough people hold each value. The code -1 is null."""
        column = Categories(codes.astype(np.int32), pa.array(names, pa.large_string())).canonical()
        return cls(column, "category", column.text.to_pylist())

    @classmethod
    def like(cls, real: RealRows, name: str) -> Self:
        """A real column as it is."""
        return cls(real.columns[name], real.kinds[name], real.public[name])


@dataclass(frozen=True)
class Proposal:
    rewrite: Rewrite
    makes: Collection[str]
    """The real columns that undoing it makes."""
    reads: Collection[str | None]
    """The real columns that it makes them from. None is the row's time."""
    stand_ins: Mapping[str, StandIn] = field(default_factory=dict)
    """A column that the model still draws is its own stand-in."""


class Plan:
    """The proposals so far. Every finder reads `real`, which stays as it was, so the first to claim a column has it."""

    def __init__(self, real: RealRows, invariants: Sequence[Invariant]) -> None:
        self.real = real
        self.amount = real.roles.get("amount")
        self.main_parts: dict[str, str] = {}
        """Of each sum and product: the part that takes over its role, should that be the amount's."""
        known = {*real.columns, real.roles["entity"], real.roles["time"]}
        self.invariants = [invariant for invariant in invariants if known.issuperset(invariant.columns)]
        self._fixed = {real.roles.get("label")}
        """The columns that no rewrite may claim: the label, and those of a running balance."""
        for balance in self.facts(Balance):
            self._fixed |= {balance.column, balance.amount, balance.debit, balance.signed_by}
        self._proposals: list[Proposal] = []
        self._maker: dict[str, int] = {}
        """For each claimed column, the position of the proposal that makes it."""

    def facts(self, form: type[_Fact]) -> list[_Fact]:
        """What the invariants of this form say."""
        return [invariant.fact for invariant in self.invariants if isinstance(invariant.fact, form)]

    def operand(self, name: str) -> str | None:
        """What a record calls a fact's column: None for the row's time."""
        return None if name == self.real.roles["time"] else name

    def columns(self, *kinds: Kind) -> list[str]:
        """The real columns of these kinds."""
        return [name for name in self.real.columns if self.real.kinds[name] in kinds]

    def free(self, *kinds: Kind) -> list[str]:
        """The columns of these kinds that a rewrite may still claim. Only an invariant may move the amount."""
        return [name for name in self.columns(*kinds) if self.can_make(name) and name != self.amount]

    def can_make(self, name: str, reads: Iterable[str | None] = ()) -> bool:
        """Whether the column may be claimed, and none of `reads` is made from it.

        The model itself must draw the label, and the columns of a running balance.
        """
        is_unclaimed = name in self.real.columns and name not in self._fixed and name not in self._maker
        return is_unclaimed and not any(self._rests_on(source, name) for source in reads)

    def add(self, proposal: Proposal | None) -> bool:
        """Take the proposal, unless its columns are claimed or it would close a circle. Returns whether it did."""
        if proposal is None or not all(self.can_make(name, proposal.reads) for name in proposal.makes):
            return False
        self._maker |= dict.fromkeys(proposal.makes, len(self._proposals))
        self._proposals.append(proposal)
        return True

    def has_enough_people(self, rows: Flags | np.ndarray, *purpose: object) -> bool:
        """Whether enough people have one of these rows, given as flags or positions, for a rewrite to rest on them.

        The count is noisy. `purpose` seeds the noise, so that asking again gives the same answer.
        """
        people = np.count_nonzero(np.bincount(self.real.person[rows]))
        return bool(self.real.noise.are_enough(np.array([people]), "rewrites", *purpose)[0])

    def applied(self) -> tuple[RealRows, list[Rewrite]]:
        """The rewritten rows, and the rewrites. Each comes before those that make what it reads."""
        # The model draws the columns that nothing claims, and every proposal's stand-ins.
        drawn = {name: StandIn.like(self.real, name) for name in self.real.columns if name not in self._maker}
        for proposal in self._proposals:
            drawn |= proposal.stand_ins
        amount = self.amount  # If it is computed, its role passes to its main part, and so on.
        while amount in self.main_parts:
            amount = self.main_parts[amount]
        real = replace(
            self.real,
            columns={name: stand_in.column for name, stand_in in drawn.items()},
            kinds={name: stand_in.kind for name, stand_in in drawn.items()},
            public={name: stand_in.public for name, stand_in in drawn.items()},
            roles=self.real.roles | ({"amount": amount} if amount else {}),
        )

        # A rewrite is undone after those that make what it reads. They are applied in the opposite order.
        needs = {
            position: sorted(self._maker[name] for name in proposal.reads if name in self._maker)
            for position, proposal in enumerate(self._proposals)
        }
        undoing_order = list(TopologicalSorter(needs).static_order())
        return real, [self._proposals[position].rewrite for position in reversed(undoing_order)]

    def _rests_on(self, column: str | None, other: str) -> bool:
        """Whether `column` is `other`, or is computed from it in any number of steps."""
        waiting, seen = [column], {column}
        while waiting:
            name = waiting.pop()
            sources = set(self._proposals[self._maker[name]].reads) if name in self._maker else set()
            waiting += sources - seen
            seen |= sources
        return other in seen
