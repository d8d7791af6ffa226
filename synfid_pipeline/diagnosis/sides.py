"""A synthetic table beside its reference, and the signs on which several suspects draw."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..assignment import seeded
from ..compiled import Flags
from ..entities.kinds import Kind
from ..metrics.scopes import Scope
from ..tables.events import ALL, Events
from ..tables.times import DAY
from . import experiments, signs
from .advice import Advice
from .column_uses import ColumnUse
from .signs import ENTITY, Links, Partner

WEAKER = 0.7
"""A link, or a habit of sharing, counts as changed where one table has under this much of the other's."""
SAMPLE_ROWS = 60_000
Pair = tuple[Events, Events]
"""The reference, and the synthetic table."""


class Strengths(NamedTuple):
    reference: float
    synthetic: float


def typical_ratio(strengths: Iterable[Strengths]) -> float:
    return float(np.median([synthetic / max(real, 1e-3) for real, synthetic in strengths] or 1))


def rows_in(scope: Scope | None, events: Events) -> Flags:
    return (scope or Scope(ALL)).rows(events)


def rows_of(scope: Scope | None, one: Events, other: Events) -> tuple[Flags, Flags]:
    return (scope or Scope(ALL)).rows(one), (scope or Scope(ALL)).rows(other)


@dataclass(frozen=True)
class SideBySide:
    reference: Events
    """The real table, or a draw of the control."""
    synthetic: Events
    kind: Kind
    rarest: Scope | None
    real: Events
    advice: Advice
    _distances: dict[object, float] = field(default_factory=dict, init=False)

    @property
    def both(self) -> Pair:
        return self.reference, self.synthetic

    @cached_property
    def sample(self) -> Pair:
        """Whole entities, taken evenly from the order by class and size, so that the heavy tail keeps its weight."""

        def of(events: Events) -> Events:
            rare = self.rarest.entities(events) if self.rarest else np.zeros(events.entities, bool)
            order = np.lexsort((seeded(0, "sample").random(events.entities), -events.sizes, rare))
            chosen, due = np.empty(events.entities, bool), np.arange(events.entities + 1) * SAMPLE_ROWS / len(events)
            chosen[order] = np.diff(np.floor(due + 0.5)) > 0
            return events.of_entities(chosen) if chosen.any() and len(events) > 1.5 * SAMPLE_ROWS else events

        return of(self.reference), of(self.synthetic)

    def equalised(self, reference: Events, synthetic: Events) -> Pair:
        """At one size, for rules across entities, which depend on how many there are."""
        fewer, more = sorted(map(self.kind.size, (reference, synthetic)))
        if fewer > 0.98 * more:
            return reference, synthetic
        return self.kind.thinned(reference, fewer, seeded(0, "cut")), self.kind.thinned(
            synthetic, fewer, seeded(0, "cut")
        )

    @property
    def label(self) -> str | None:
        return self.reference.schema.roles.get("label")

    def against(self, reference: str, synthetic: str) -> str:
        return f"{synthetic}, against {reference} for {self.kind.reference_name}."

    @cached_property
    def _links(self) -> tuple[Links, Links]:
        return Links(self.reference), Links(self.synthetic)

    def strengths(self, name: str, partners: Iterable[Partner] = ()) -> dict[Partner, Strengths]:
        """A column's links, with these partners or with all, that either table clearly has."""
        one, other = self._links
        least = max(0.03, 8 / np.sqrt(max(1, min(one.rows, other.rows))))
        found = {
            key: Strengths(one.strength(name, key), other.strength(name, key)) for key in partners or one.partners(name)
        }
        return {key: own for key, own in found.items() if max(own) > least}

    @cached_property
    def lost_memory(self) -> list[Strengths]:
        """Each column's link to the entity, if all of them are weaker."""
        names = self.reference.columns if self.kind.own_histories else ()
        found = [own for name in names for own in self.strengths(name, [ENTITY]).values()]
        return found if all(synthetic < WEAKER * real for real, synthetic in found) else []

    @cached_property
    def column_links_kept(self) -> float:
        """How much of its strength the typical link between two columns keeps, whichever one column is left out."""
        names = list(self.reference.columns)
        pairs = {
            (name, other): own
            for i, name in enumerate(names[:-1])
            for (_, other), own in self.strengths(name, [Partner("column", other) for other in names[i + 1 :]]).items()
        }
        return max((typical_ratio(own for pair, own in pairs.items() if n not in pair) for n in names), default=1)

    @cached_property
    def label_links_kept(self) -> float:
        """How much of its strength the label's typical link keeps."""
        return typical_ratio(self.strengths(self.label).values()) if self.label else 1

    @property
    def labels_are_loose(self) -> bool:
        return self.label_links_kept < WEAKER

    def column_distance(self, name: str, use: ColumnUse, apart: Scope | None = None) -> float:
        """KS, over all rows or those of one scope."""
        key = name, apart, use
        if key not in self._distances:
            scales = experiments.positions(self.synthetic.columns[name], self.reference.columns[name], use)
            rows = rows_of(apart, self.synthetic, self.reference) if apart else (slice(None), slice(None))
            self._distances[key] = signs.ks(scales[0][rows[0]], scales[1][rows[1]])
        return self._distances[key]

    def spacing_distance_within(self, apart: Scope | None = None) -> float:
        """KS, between the gaps of entities of like size: all, or those before the rows of one scope."""
        reference, synthetic = self.sample
        rows = rows_of(apart, synthetic, reference)
        view, wanted = experiments.gap_quantiles(synthetic, reference, rows, seeded(0, "gaps"))
        counted = ~view.first & rows[0][view.order]
        return signs.ks(view.gaps[counted], wanted[counted])

    @cached_property
    def spacing_distance(self) -> float:
        return self.spacing_distance_within(None)

    @cached_property
    def clock_distances(self) -> dict[str, float]:
        """KS, of the gaps and then of the timestamps themselves."""
        one, other = (signs.strided(events.time) for events in self.both)
        return {
            "the timestamps": signs.ks(one, other),
            "the times of day": signs.ks(one % DAY, other % DAY),
            "the times of the week": signs.ks(one % (7 * DAY), other % (7 * DAY)),
        }
