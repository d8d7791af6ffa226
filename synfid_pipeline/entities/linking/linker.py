"""The fitted linker, and how it links a table.

It goes through the rows in time order, and each joins an entity or begins one. A new entity takes a *profile*, the
outline of a real entity, as its plan. The real entities are split into *folds*, each with weights that never saw it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...compiled import Floats, Ints
from ...tables.events import Events
from .arrays import Guide, Profiles
from .claims import Claims
from .encoding import RowEncoder
from .histories import blank_histories
from .options import room_for_options
from .pacing import initial_paces
from .records import RANGE, SUMMARY
from .supply import full_supply
from .sweep import sweep

Progress = Callable[[float], None]
"""Is told the share of the work that is done."""

_URN_DRAWS, _SHORTLIST, _PROFILES_OFFERED = 16, 12, 32
"""More are slower. Chosen on the simulator and the retail orders; `benchmarks.linking_accuracy` checks them."""
_ROWS_BETWEEN_REPORTS = 20_000
_ARRAY_FIELDS = "folds", "course", "weights", "glances"


@dataclass(frozen=True, eq=False)
class Linker:
    """A conditional logit over the entities that a row might join, with what it needs to know of the real table."""

    encoder: RowEncoder
    profiles: Profiles
    """One for each real entity."""
    claims: Claims
    folds: Ints
    """(real entity,)"""
    course: Floats
    """(checkpoint, milestone): the real table's course, for pacing."""
    weights: np.ndarray
    """(fold, context, feature * cell). Each fold's weights never saw its entities."""
    glances: np.ndarray
    """The same, for the shortlist."""

    def link(self, events: Events, seed: int, owners: Ints | None = None, progress: Progress | None = None) -> Ints:
        """An entity for each row of a table in time order, numbered from 0 as they begin. Ids are ignored.

        Args:
            owners: For real rows, each one's real entity. A row is then judged by the weights that never saw that
                entity, and is kept from its profile. Other rows are judged by the mean of the folds' weights.
        """
        rng = np.random.default_rng(seed)
        rows, real_sizes = len(events), self.profiles.summary["rows"]
        table, census = self.encoder.encode(events)
        profile_owner = _draw_entities(real_sizes, rows, rng)
        profiles = self.profiles.take(profile_owner)
        supply = full_supply(profiles)

        most_entities = min(rows, 2 * len(profile_owner) + 16)
        histories = blank_histories(table, census.rows, most_entities)
        histories.tally["random_state"] = rng.integers(2**63)
        histories.values["private"] = self.claims.claimable(census, rows / real_sizes.sum(dtype=float))

        if owners is None:
            weights, glances = self.weights.mean(axis=0, keepdims=True), self.glances.mean(axis=0, keepdims=True)
            model, owner = np.zeros(rows, np.int32), np.full(rows, -1, np.int32)
        else:
            weights, glances = self.weights, self.glances
            model, owner = self.folds[owners], np.array(owners)
        guide = Guide(
            following=False,
            glances=glances,
            model=model,
            owner=owner,
            urn_draws=_URN_DRAWS,
            shortlist=_SHORTLIST,
            profiles_offered=_PROFILES_OFFERED,
            weights=weights,
            profile_owner=profile_owner,
            paces=initial_paces(real_sizes),
            course=self.course,
            claim_strengths=self.claims.strengths(census, rows),
        )

        offered = room_for_options(table, supply, guide, rows=1)
        for start in range(0, rows, _ROWS_BETWEEN_REPORTS):
            stop = min(start + _ROWS_BETWEEN_REPORTS, rows)
            sweep(table, histories, profiles, supply, offered, guide, start, stop)
            if progress:
                progress(stop / rows)
        return histories.entity

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The linker as plain arrays, for the store."""
        profiles = {name: array.view(np.float32) for name, array in self.profiles._asdict().items()}
        fields = {name: getattr(self, name) for name in _ARRAY_FIELDS}
        return self.encoder.to_arrays() | profiles | self.claims._asdict() | fields

    @classmethod
    def from_arrays(cls, stored: dict[str, np.ndarray]) -> "Linker":
        """The inverse of `to_arrays`."""
        arrays = {name: np.array(array, order="C") for name, array in stored.items()}  # Kernels need writable ones.
        return cls(
            encoder=RowEncoder.from_arrays(arrays),
            profiles=Profiles(arrays["summary"].view(SUMMARY), arrays["distinct"], arrays["ranges"].view(RANGE)),
            claims=Claims._make(arrays[name] for name in Claims._fields),
            **{name: arrays[name] for name in _ARRAY_FIELDS},
        )


def _draw_entities(sizes: np.ndarray, rows: int, rng: np.random.Generator) -> Ints:
    """Real entities whose `sizes` add up to about `rows`: a systematic sample of the order by size, shuffled."""
    by_size = np.lexsort((rng.random(len(sizes)), sizes))
    count = max(1, round(len(sizes) * rows / sizes.sum(dtype=float)))
    ranks = ((np.arange(count) + rng.random()) * len(sizes) / count).astype(np.int64)
    return rng.permutation(by_size[ranks]).astype(np.int32)
