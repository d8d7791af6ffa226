"""A synthetic table beside its reference, and the comparisons on which several suspects draw.

The *reference* is the real table or, if the synthetic one had no ids, the *control*: the real rows, given entities in
the same way. A *suspect* is a fault that the diagnosis looks for. A *link* is the statistical association of a column
with a `Partner`: another column, the time, or the entity's previous row. A `Scope` is the rows of a class or segment.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...compiled import Flags
from ...streams import seeded
from ...tables.events import Events
from ...tables.times import DAY
from ..entities.kinds import EntityKind
from ..metrics.scopes import Scope
from . import experiments, signs
from .advice import Advice
from .column_uses import ColumnUse
from .signs import ENTITY, Links, Partner

# These choose which experiments are run: looser ones cost time, and tighter ones miss mild faults.
# `benchmarks/causes.py` checks them.
WEAKER = 0.7
"""A link, or a habit of sharing, counts as changed where one table has under this much of the other's."""
_FAINTEST_LINK = 0.03
_LINK_STANDARD_ERRORS = 8
"""A link counts if it is above `_FAINTEST_LINK` and this many times its noise, which is about 1 / sqrt(rows)."""

SAMPLE_ROWS = 60_000
"""About how many rows the experiments are first run on. More are slower, and fewer show fewer of the gaps."""
_ALIKE_IN_SIZE = 0.98
"""Tables are not thinned to one size if the smaller has over this share of the larger's."""

Pair = tuple[Events, Events]
"""The reference, and the synthetic table."""


class Strengths(NamedTuple):
    """How strong one link is in each table. 0 is no link."""

    reference: float
    synthetic: float


def typical_ratio(links: Iterable[Strengths]) -> float:
    """How much of its strength the median link keeps in the synthetic table. With no links, 1."""
    ratios = [link.synthetic / max(link.reference, 1e-3) for link in links]
    return float(np.median(ratios)) if ratios else 1.0


def rows_in(scope: Scope | None, events: Events) -> Flags:
    """(rows,): which of the table's rows are in the scope. With no scope, all."""
    return scope.rows(events) if scope else np.ones(len(events), bool)


@dataclass(frozen=True)
class SideBySide:
    """A synthetic table and the table that its generator is held against. Comparisons are computed once."""

    reference: Events
    """The real table or, if the synthetic one had no ids, a draw of the control."""
    synthetic: Events
    kind: EntityKind
    rarest: Scope | None
    """The class that precision and catch rate are about."""
    real: Events
    """With its own entities, which decide what may be shared."""
    advice: Advice
    _column_distances: dict[tuple[str, ColumnUse, Scope | None], float] = field(default_factory=dict, init=False)

    @property
    def both(self) -> Pair:
        return self.reference, self.synthetic

    @property
    def label(self) -> str | None:
        """The label's column, if there is one."""
        return self.reference.schema.roles.get("label")

    def against(self, reference: str, synthetic: str) -> str:
        """The end of a sentence with each table's figure: "9%, against 2% for the real data."."""
        return f"{synthetic}, against {reference} for {self.kind.reference_name}."

    @cached_property
    def sample(self) -> Pair:
        """Whole entities of each table, with about `SAMPLE_ROWS` rows. A table that is not much larger is kept."""
        return self._sampled(self.reference), self._sampled(self.synthetic)

    def _sampled(self, events: Events) -> Events:
        """Whole entities with about `SAMPLE_ROWS` rows, or the table itself if it is not much larger.

        The sample is systematic, from the order by class and size, so that the heavy tail keeps its weight.
        """
        if len(events) <= 1.5 * SAMPLE_ROWS:
            return events
        is_rare = self.rarest.entities(events) if self.rarest else np.zeros(events.entities, bool)
        tie_breaker = seeded(0, "sample").random(events.entities)
        order = np.lexsort((tie_breaker, -events.sizes, is_rare))

        # Along that order, an entity is taken whenever the rounded number that is due goes up by one.
        due_so_far = np.arange(events.entities + 1) * SAMPLE_ROWS / len(events)
        taken_so_far = np.floor(due_so_far + 0.5)
        chosen = np.empty(events.entities, bool)
        chosen[order] = np.diff(taken_so_far) > 0
        return events.of_entities(chosen) if chosen.any() else events

    def equalised(self, reference: Events, synthetic: Events) -> Pair:
        """The two tables thinned to one size, for rules across entities, which depend on how many there are."""
        smaller, larger = sorted([self.kind.size(reference), self.kind.size(synthetic)])
        if smaller > _ALIKE_IN_SIZE * larger:
            return reference, synthetic
        reference = self.kind.thinned(reference, smaller, seeded(0, "cut"))
        synthetic = self.kind.thinned(synthetic, smaller, seeded(0, "cut"))
        return reference, synthetic

    @cached_property
    def _links(self) -> tuple[Links, Links]:
        return Links(self.reference), Links(self.synthetic)

    def strengths(self, name: str, partners: Sequence[Partner] = ()) -> dict[Partner, Strengths]:
        """Those links of the column `name` that either table clearly has: with these partners, or with any."""
        reference, synthetic = self._links
        rows = max(1, min(reference.rows, synthetic.rows))
        faintest = max(_FAINTEST_LINK, _LINK_STANDARD_ERRORS / np.sqrt(rows))
        links = {
            partner: Strengths(reference.strength(name, partner), synthetic.strength(name, partner))
            for partner in partners or reference.partners(name)
        }
        return {partner: link for partner, link in links.items() if max(link) > faintest}

    @cached_property
    def lost_memory(self) -> list[Strengths]:
        """The strengths of the columns' links to the entity, if all are much weaker in the synthetic table.

        It is empty otherwise, and where the generator did not make the entities.
        """
        if not self.kind.own_histories:
            return []
        links = [link for name in self.reference.columns for link in self.strengths(name, [ENTITY]).values()]
        return links if all(link.synthetic < WEAKER * link.reference for link in links) else []

    @cached_property
    def column_links_kept(self) -> float:
        """How much of its strength the typical link between two columns keeps.

        One loose column must not pass for a fault of all. So each is left out in turn, and the best result counts.
        """
        names = list(self.reference.columns)
        links = {}
        for first, second in combinations(names, 2):
            for link in self.strengths(first, [Partner("column", second)]).values():
                links[first, second] = link

        def kept_without(name: str) -> float:
            return typical_ratio(link for columns, link in links.items() if name not in columns)

        return max(map(kept_without, names), default=1)

    @cached_property
    def label_links_kept(self) -> float:
        """How much of its strength the label's typical link keeps. With no label, 1."""
        return typical_ratio(self.strengths(self.label).values()) if self.label else 1

    @property
    def labels_are_loose(self) -> bool:
        """Whether the label's typical link is much weaker in the synthetic table."""
        return self.label_links_kept < WEAKER

    def column_distance(self, name: str, use: ColumnUse, scope: Scope | None = None) -> float:
        """The KS distance between the tables' columns, on the scale that suits `use`, over all rows or a scope's."""
        key = name, use, scope
        if key not in self._column_distances:
            synthetic, reference = experiments.on_one_scale(
                self.synthetic.columns[name], self.reference.columns[name], use
            )
            if scope:
                synthetic, reference = synthetic[scope.rows(self.synthetic)], reference[scope.rows(self.reference)]
            self._column_distances[key] = signs.ks(synthetic, reference)
        return self._column_distances[key]

    def spacing_distance_within(self, scope: Scope | None) -> float:
        """The KS distance between the intervals that end at a scope's rows, in entities of like size."""
        reference, synthetic = self.sample
        in_scope = rows_in(scope, synthetic), rows_in(scope, reference)
        view, matched = experiments.matched_intervals(synthetic, reference, in_scope, seeded(0, "gaps"))
        counted = ~view.first & in_scope[0][view.order]
        return signs.ks(view.gaps[counted], matched[counted])

    @cached_property
    def spacing_distance(self) -> float:
        """The KS distance between all intervals, in entities of like size."""
        return self.spacing_distance_within(None)

    @cached_property
    def clock_distances(self) -> dict[str, float]:
        """KS distances between the tables' times, by what a sentence calls each."""
        reference, synthetic = signs.strided(self.reference.time), signs.strided(self.synthetic.time)
        return {
            "the timestamps": signs.ks(reference, synthetic),
            "the times of day": signs.ks(reference % DAY, synthetic % DAY),
            "the times of the week": signs.ks(reference % (7 * DAY), synthetic % (7 * DAY)),
        }
