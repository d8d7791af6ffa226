"""Collects the rewrites that finders propose, and puts them in an order in which they can be undone."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

import numpy as np

from ....compiled import Flags
from ....config.fields import Kind
from ....tables.columns import Column
from ...real import RealRows
from ..base import Rewrite


@dataclass(frozen=True)
class Proposal:
    rewrite: Rewrite
    makes: Collection[str]
    """The real columns that undoing it makes."""
    reads: Collection[str | None]
    """The real columns that it makes them from. None is the row's time."""
    stand_ins: Mapping[str, tuple[Column, Kind]] = field(default_factory=dict)
    """What the model draws in their place. A column that it still draws is its own stand-in."""


class Plan:
    """The proposals so far. Every finder reads `real`, which stays as it was, so the first to claim a column has it."""

    def __init__(self, real: RealRows, fixed: Iterable[str] = ()) -> None:
        """No rewrite may change the label or the columns in `fixed`."""
        self.real = real
        self._fixed = {*fixed, real.roles.get("label")}
        self._proposals: list[Proposal] = []
        self._maker: dict[str, int] = {}

    def columns(self, *kinds: Kind) -> list[str]:
        """The real columns of these kinds."""
        return [name for name in self.real.columns if self.real.kinds[name] in kinds]

    def free(self, *kinds: Kind) -> list[str]:
        """Those of them that a rewrite may still claim, but for the amount, which only an invariant may move."""
        return [name for name in self.columns(*kinds) if self.can_make(name) and name != self.real.roles.get("amount")]

    def can_make(self, name: str, reads: Iterable[str | None] = ()) -> bool:
        """Whether the column is unclaimed, and none of `reads` is made from it."""
        is_unclaimed = name in self.real.columns and name not in self._fixed and name not in self._maker
        return is_unclaimed and not any(self._rests_on(source, name) for source in reads)

    def add(self, proposal: Proposal) -> None:
        assert all(self.can_make(name, proposal.reads) for name in proposal.makes)
        self._maker |= dict.fromkeys(proposal.makes, len(self._proposals))
        self._proposals.append(proposal)

    def has_enough_people(self, rows: Flags, *purpose: object) -> bool:
        """Whether enough people have one of these rows for a record to rest on them."""
        people = np.count_nonzero(np.bincount(self.real.person[rows]))
        return bool(self.real.noise.are_enough(np.array([people]), "rewrites", *purpose)[0])

    def applied(self) -> tuple[RealRows, list[Rewrite]]:
        """The rewritten rows, and the rewrites. Each comes before those that make what it reads."""
        real = self.real.without(*self._maker)
        real = replace(
            real,
            kinds={name: real.kinds[name] for name in real.columns},
            public={name: real.public[name] for name in real.columns},
        )
        for proposal in self._proposals:
            for name, (column, kind) in proposal.stand_ins.items():
                real = real.with_column(name, column, kind)

        needs = {
            position: sorted(self._maker[name] for name in proposal.reads if name in self._maker)
            for position, proposal in enumerate(self._proposals)
        }
        undoing_order = list(TopologicalSorter(needs).static_order())
        return real, [self._proposals[position].rewrite for position in reversed(undoing_order)]

    def _rests_on(self, column: str | None, other: str) -> bool:
        if column not in self._maker:
            return column == other
        return any(self._rests_on(source, other) for source in self._proposals[self._maker[column]].reads)
