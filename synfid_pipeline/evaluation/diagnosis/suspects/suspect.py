"""What a search yields: a suspected fault, and the experiments that test the suspicion.

A `Gap` is one rule's difference between the synthetic table and its *reference*: the real table, or its rows under
assigned entities. `SideBySide` holds those two tables.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from numpy.random import Generator

from ....tables.events import Events
from ..findings import Gap
from ..sides import SideBySide

APART = 0.05
"""A KS distance that is worth an experiment. A lower one costs time, and lets a fault's symptoms be named for it."""
FAR_APART = 0.1
"""A KS distance that noise hardly gives even to a category. `benchmarks/causes.py` checks both."""

Change = Callable[[Events, Events, Generator], Events]
"""Takes a table, the other table of the pair and a random stream, and returns the first table changed."""


class Trial(NamedTuple):
    """One experiment: a change to either table or to both, after which the rules are run again."""

    action: str
    """The change in words, as the subject of a sentence: "Keeping one of each"."""
    reference: Change | None = None
    synthetic: Change | None = None

    @property
    def is_repair(self) -> bool:
        """Whether it changes only the synthetic table, as a user could."""
        return self.reference is None


class Suspect(NamedTuple):
    """A fault that the synthetic table shows a sign of. It becomes a gap's cause if a trial closes that gap."""

    cause: str
    """Its name in the summary, as docs/causes.md lists them."""
    column: str | None
    title: str
    sign: str
    """What raised the suspicion, as sentences with both tables' figures."""
    remedy: str
    trials: Sequence[Trial]
    gaps: Sequence[Gap]
    """The gaps that it can bear on."""
    remedy_if_repair_fails: str | None = None
    """Where `remedy` words one of the trials: what to advise for a gap that this repair did not halve."""
    noise_factor: float = 1
    """How many times wider the fault makes the noise."""


Search = Callable[[SideBySide, Sequence[Gap]], Iterator[Suspect]]


def gaps_by_column(gaps: Sequence[Gap], columns_of: Callable[[Gap], Iterable[str]]) -> dict[str, list[Gap]]:
    """Groups the gaps under each of the columns that `columns_of` gives for them, in the columns' sorted order."""
    groups: dict[str, list[Gap]] = {}
    for gap in gaps:
        for name in columns_of(gap):
            groups.setdefault(name, []).append(gap)
    return dict(sorted(groups.items()))


def repair_and_damage(action: str, change: Change, tables: SideBySide) -> list[Trial]:
    """Two trials: make the synthetic table like the reference, and make the reference like the synthetic table.

    The second is needed because a repair cannot bring back an order that the synthetic table has lost.

    Args:
        action: The change in words, with {changed} for the table that is changed and {model} for the other.
    """

    def worded(changed: str, model: str) -> str:
        return action.replace("{changed}", changed).replace("{model}", model)

    reference = tables.kind.reference_name
    return [
        Trial(worded("this table", reference), synthetic=change),
        Trial(worded(reference, "this table"), reference=change),
    ]
