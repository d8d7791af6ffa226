"""Fills the blanks of forms, and finds thresholds at which the rules flag a useful number of entities."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from string import Formatter
from typing import NamedTuple, TypeVar

import numpy as np

from ....compiled import Floats
from ....engine.rules import rules_from
from ....engine.triggers import run_rules
from ....streams import seeded
from ....tables.events import Events
from ..agreement import SOLID_ENTITIES
from .vocabulary import Vocabulary, two_digits

T = TypeVar("T")

_LARGEST_SHARE = 0.9
"""A rule that flags more of the entities than this says next to nothing."""


class Draft(NamedTuple):
    """A rule that lacks only its threshold."""

    value: str
    op: str
    """> or <."""
    gate: str
    """Its other conditions. It may have none."""

    def at(self, threshold: float) -> str:
        """The rule's condition, as a team would write it."""
        comparison = f"{self.value} {self.op} {threshold:.12g}"
        return f"{self.gate} and {comparison}" if self.gate else comparison

    @property
    def tunable(self) -> str:
        """The condition with only one comparison, which the engine must then take for its threshold.

        A gate that fails is 0, and a division by 0 is null.
        """
        return f"({self.value}) / ({self.gate}) {self.op} 1" if self.gate else self.at(1)


def drafts_of(forms: Sequence[str], vocabulary: Vocabulary, most: int) -> list[Draft]:
    """At most so many different drafts. Each form that suits the table gets one before any gets a second."""
    distinct: dict[Draft, None] = {}
    for draft in in_turn([_filled(form, vocabulary, most) for form in forms]):
        distinct[draft] = None
        if len(distinct) == most:
            break
    return list(distinct)


def in_turn(sources: Sequence[Iterator[T] | Sequence[T]]) -> Iterator[T]:
    """The first of each source, then the second of each, and so on."""
    return (item for turn in zip_longest(*sources) for item in turn if item is not None)


def _filled(form: str, vocabulary: Vocabulary, most: int) -> Iterator[Draft]:
    """The form with its blanks filled in different ways, in a random order that is the same on every run."""
    blanks = sorted({blank for _, blank, _, _ in Formatter().parse(form) if blank})
    choices = [len(vocabulary[blank]) for blank in blanks]
    comparison, _, gate = form.partition(" when ")
    value, op, _ = comparison.rsplit(" ", 2)
    ways = math.prod(choices)
    for way in seeded(0, form).choice(ways, min(ways, most), replace=False):
        positions = np.unravel_index(way, choices) if blanks else ()
        filling = {blank: vocabulary[blank][position] for blank, position in zip(blanks, positions, strict=True)}
        yield Draft(value.format(**filling), op, gate.format(**filling))


def thresholds_of(real: Events, drafts: Sequence[Draft], aims: Sequence[Floats]) -> list[list[float]]:
    """For each draft, round thresholds at which it flags about as many real entities as its `aims`.

    A draft that does on this table just what an earlier one does gets none.
    """
    rules = rules_from([draft.tunable for draft in drafts], real.schema.roles)
    thresholds, seen = [], set()
    for draft, triggers, its_aims in zip(drafts, run_rules(real, rules), aims, strict=True):
        assert triggers.peak is not None, f"{draft} has no threshold"
        behaviour = draft.op, hash(triggers.peak.tobytes())
        thresholds.append([] if behaviour in seen else flagging(triggers.peak, draft.op, its_aims))
        seen.add(behaviour)
    return thresholds


def flagging(peaks: Floats, op: str, aims: Floats) -> list[float]:
    """For each aim the round threshold that flags the nearest number of entities, without repeats.

    Each flags at least `SOLID_ENTITIES`, and not nearly all.

    Args:
        peaks: (entities,), each one's value nearest to triggering, or NaN.
        op: Any of the four orderings.
    """
    ascending = np.sort(peaks[np.isfinite(peaks)])
    candidates = np.unique(two_digits(ascending))
    below = np.searchsorted(ascending, candidates, "right" if op in (">", "<=") else "left")
    flagged = len(ascending) - below if op.startswith(">") else below
    is_useful = (flagged >= SOLID_ENTITIES) & (flagged <= _LARGEST_SHARE * len(peaks))
    if not is_useful.any():
        return []
    nearest = np.abs(np.log(flagged[is_useful] / aims[:, None])).argmin(axis=1)
    return list(dict.fromkeys(candidates[is_useful][nearest].tolist()))
