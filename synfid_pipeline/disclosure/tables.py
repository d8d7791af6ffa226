"""The tables that are searched. Only one part of each need be in memory at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..tables.columns import Categories
from ..tables.events import Events


@dataclass(frozen=True)
class WholeTable:
    """Every row of a table, whether scoring uses it or not."""

    parts: Sequence[Events]
    """Each holds whole entities, and is a fair sample of them."""
    dropped: Sequence[Events] = ()
    """The rows that lack an entity or a time. They have no ids, and a missing time is made up."""

    def __iter__(self) -> Iterator[Events]:
        yield from self.parts
        yield from self.dropped


@dataclass(frozen=True)
class SearchedTables:
    """All that one search for disclosure reads."""

    real: WholeTable
    synthetic: WholeTable
    holdout: WholeTable | None = None
    own_columns: Mapping[str, Categories] = field(default_factory=dict)
    """Those of the synthetic table that the real one lacks."""

    def real_parts(self) -> Iterator[Events]:
        """Every real row that was given, the holdout's included."""
        yield from self.real
        yield from self.holdout or ()
