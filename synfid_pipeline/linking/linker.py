"""The fitted linker, and how it links a table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..compiled import Floats, Ints
from ..tables.events import Events
from . import histories
from .candidates import room_for, supply_of
from .claims import Claims
from .pacing import pace_of
from .records import RANGE, SUMMARY, Guide, Profiles
from .sweep import sweep
from .views import Views

Progress = Callable[[float], None]
"""Is told the share of the work that is done."""

DRAWS, SHORTLIST, PROFILES = 16, 12, 32
"""Candidates from the urn, those that get a full look, and profiles on offer to a new entity."""
_CHUNK = 20_000


@dataclass(frozen=True, eq=False)
class Linker:
    views: Views
    profiles: Profiles
    """Of the real entities."""
    claims: Claims
    folds: Ints
    """Of the real entities."""
    curves: Floats
    """The real table's course, for pacing."""
    weights: np.ndarray
    """(fold, context, cell). Each fold's weights never saw its entities."""
    glances: np.ndarray
    """The same, for the shortlist."""

    def link(self, events: Events, seed: int, owners: Ints | None = None, progress: Progress | None = None) -> Ints:
        """An entity for each row of a table in time order, numbered from 0 as they begin. Ids are ignored.

        `owners` are for real rows, and give each one's real entity. It is then scored by the weights that never saw
        that entity, and is kept from that entity's profile. Other rows are scored by the mean of the folds' weights.
        """
        random, sizes = np.random.default_rng(seed), self.profiles.summary["rows"]
        rows, census = self.views.rows(events)
        profiles = self.profiles.take(source := _drawn(sizes, len(events), random))
        state = histories.blank(rows, census.counts, min(len(events), 2 * len(source) + 16))
        state.tally["random"] = random.integers(2**63)
        claims, state.values["private"] = self.claims.for_table(census, len(events), sizes.sum(dtype=float))
        weights, glances = self.weights, self.glances
        if owners is None:
            weights, glances = weights.mean(axis=0, keepdims=True), glances.mean(axis=0, keepdims=True)
        guide = Guide(
            weights=weights,
            glances=glances,
            model=np.zeros(len(events), np.int32) if owners is None else self.folds[owners],
            owner=np.full(len(events), -1, np.int32) if owners is None else np.array(owners),
            source=source,
            kept=np.empty(0),
            pace=pace_of(sizes),
            curves=self.curves,
            claims=claims,
            draws=DRAWS,
            shortlist=SHORTLIST,
            profiles=PROFILES,
        )
        room = room_for(rows, supply := supply_of(profiles), guide, 1)
        for start in range(0, len(events), _CHUNK):
            sweep(rows, state, profiles, supply, room, guide, start, stop := min(start + _CHUNK, len(events)))
            if progress:
                progress(stop / len(events))
        return state.entity

    def to_arrays(self) -> dict[str, np.ndarray]:
        profiles = {name: own.view(np.float32) for name, own in self.profiles._asdict().items()}
        return (
            self.views.to_arrays() | profiles | self.claims._asdict() | {name: getattr(self, name) for name in _ARRAYS}
        )

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Linker":
        own = {name: np.array(array, order="C") for name, array in arrays.items()}
        profiles = Profiles(own["summary"].view(SUMMARY), own["distinct"], own["ranges"].view(RANGE))
        claims = Claims._make(own[name] for name in Claims._fields)
        return cls(Views.from_arrays(own), profiles, claims, *(own[name] for name in _ARRAYS))


_ARRAYS = "folds", "curves", "weights", "glances"


def _drawn(sizes: np.ndarray, rows: int, random: np.random.Generator) -> Ints:
    """Real entities whose sizes add up to about `rows`: evenly from each stretch of the order by size."""
    order = np.lexsort((random.random(len(sizes)), sizes))
    count = max(1, round(len(sizes) * rows / sizes.sum(dtype=float)))
    drawn = order[((np.arange(count) + random.random()) * len(sizes) / count).astype(np.int64)]
    return random.permutation(drawn).astype(np.int32)
