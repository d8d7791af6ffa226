"""The fitted linker, and how it links a table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....compiled import Floats, Ints
from ....tables.events import Events
from .arrays import SamplerSettings, Templates
from .choice_sets import empty_choice_sets
from .controller import initial_controls
from .encoder import RowEncoder
from .ownership import Ownership
from .pools import initial_pools
from .records import RANGE, SUMMARY
from .sampler import sample_rows
from .state import initial_state

Progress = Callable[[float], None]
"""Is told the share of the work that is done."""

_URN_DRAWS, _SHORTLIST, _TEMPLATE_OPTIONS = 16, 12, 32
"""A row's random candidates, its options among entities, and a new entity's among templates. More are slower."""
_ENTITIES_PER_TEMPLATE, _SPARE_ENTITIES = 2, 16
"""There is room for this many entities per drawn template, and this many more. Once it is full, none can begin."""
_ROWS_BETWEEN_REPORTS = 20_000
_ARRAY_FIELDS = "folds", "setpoints", "weights", "prefilter_weights"


@dataclass(frozen=True, eq=False)
class Linker:
    """A conditional logit over the entities that a row might join, with what it needs to know of the real table."""

    encoder: RowEncoder
    templates: Templates
    """One for each real entity."""
    ownership: Ownership
    folds: Ints
    """(real entity,)"""
    setpoints: Floats
    """(checkpoint, milestone): the real counts that the controller aims at."""
    weights: np.ndarray
    """(fold, segment, feature * cell). Each fold's weights never saw its entities."""
    prefilter_weights: np.ndarray
    """(fold, segment, feature * cell), for the shortlist."""

    def link(
        self, events: Events, seed: int, real_entities: Ints | None = None, progress: Progress | None = None
    ) -> Ints:
        """Give entities to the rows of a table in time order. Any ids that it has are ignored.

        Args:
            seed: The same seed gives the same entities.
            real_entities: (row,), for real rows only: each one's entity. A row is then scored by the weights that were
                fitted without that entity, and cannot take its template. Other rows get the mean of the folds' weights.
            progress: Called now and then with the share of the rows that are done.

        Returns:
            (row,): the entities, numbered from 0 in the order of their first rows.
        """
        rng = np.random.default_rng(seed)
        rows, real_sizes = len(events), self.templates.summary["rows"]
        table, value_counts = self.encoder.encode(events)
        # Real entities, about as many as these rows can fill, lend their totals as templates.
        template_source = _draw_entities(real_sizes, rows, rng)
        templates = self.templates.take(template_source)
        pools = initial_pools(templates)

        most_entities = min(rows, _ENTITIES_PER_TEMPLATE * len(template_source) + _SPARE_ENTITIES)
        state = initial_state(table, value_counts.rows, most_entities)
        state.counters["random_state"] = rng.integers(2**63)
        state.values["is_ownable"] = self.ownership.ownable(value_counts, rows / real_sizes.sum(dtype=float))

        if real_entities is None:
            weights = self.weights.mean(axis=0, keepdims=True)
            prefilter_weights = self.prefilter_weights.mean(axis=0, keepdims=True)
            model, real_entity = np.zeros(rows, np.int32), np.full(rows, -1, np.int32)
        else:
            weights, prefilter_weights = self.weights, self.prefilter_weights
            model, real_entity = self.folds[real_entities], np.array(real_entities)
        settings = SamplerSettings(
            training=False,
            prefilter_weights=prefilter_weights,
            model=model,
            real_entity=real_entity,
            urn_draws=_URN_DRAWS,
            shortlist=_SHORTLIST,
            template_options=_TEMPLATE_OPTIONS,
            weights=weights,
            template_source=template_source,
            controls=initial_controls(real_sizes),
            setpoints=self.setpoints,
            ownership_strengths=self.ownership.strengths(value_counts, rows),
        )

        choice_sets = empty_choice_sets(table, pools, settings, rows=1)
        for start in range(0, rows, _ROWS_BETWEEN_REPORTS):
            stop = min(start + _ROWS_BETWEEN_REPORTS, rows)
            sample_rows(table, state, templates, pools, choice_sets, settings, start, stop)
            if progress:
                progress(stop / rows)
        return state.entity

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The linker as plain arrays, for the store."""
        templates = {name: array.view(np.float32) for name, array in self.templates._asdict().items()}
        fields = {name: getattr(self, name) for name in _ARRAY_FIELDS}
        return self.encoder.to_arrays() | templates | self.ownership._asdict() | fields

    @classmethod
    def from_arrays(cls, stored: dict[str, np.ndarray]) -> "Linker":
        """The inverse of `to_arrays`."""
        arrays = {name: np.array(array, order="C") for name, array in stored.items()}  # Kernels need writable ones.
        return cls(
            encoder=RowEncoder.from_arrays(arrays),
            templates=Templates(arrays["summary"].view(SUMMARY), arrays["distinct"], arrays["ranges"].view(RANGE)),
            ownership=Ownership._make(arrays[name] for name in Ownership._fields),
            **{name: arrays[name] for name in _ARRAY_FIELDS},
        )


def _draw_entities(sizes: np.ndarray, rows: int, rng: np.random.Generator) -> Ints:
    """Draw real entities to serve as templates: a systematic sample of the order by size, shuffled.

    Args:
        sizes: (real entity,), their numbers of rows.
        rows: What the drawn sizes should add up to, roughly.

    Returns:
        (template,): indices into `sizes`, which repeat if the table is larger than the real one.
    """
    by_size = np.lexsort((rng.random(len(sizes)), sizes))
    count = max(1, round(len(sizes) * rows / sizes.sum(dtype=float)))
    ranks = ((np.arange(count) + rng.random()) * len(sizes) / count).astype(np.int64)
    return rng.permutation(by_size[ranks]).astype(np.int32)
