"""Pseudo-entities for rows without ids, with sizes drawn from the real entities of the same class.

Each class's rows are cut into blocks of the drawn sizes: in time order for `consecutive`, and in a random order for
`shuffled`. A class is a value of the label.

`Events` is a typed table. Its *canonical order* is by time and then content, whatever the order in the file.
"""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Ints, Longs, OutInts, at, kernel, mix
from ...config.fields import BlockMode
from ...streams import seeded
from ...tables.columns import Categories, Column
from ...tables.events import ALL, Events
from ...tables.ordering import canonical_order

_NO_LABEL = "null"
"""The class of rows whose label is missing."""
_BATCH_FACTOR, _BATCH_SPARE = 1.5, 32
"""Sizes are drawn in batches with this margin, so that one is enough but for rare bad luck with a heavy tail."""
_FIRST_PSEUDO_ID = -(2**62)
"""Far from any real id, so that no counterparty is taken for a pseudo-entity."""


@dataclass(frozen=True, eq=False)
class SizeDistribution(Mapping[str, Longs]):
    """Per class, the sorted row counts of the real entities that have rows of that class."""

    sizes: dict[str, Longs]
    entity_col: str
    class_col: str | None

    def __getitem__(self, label: object) -> Longs:
        """The labels 1, 1.0, True and "1" name the same class."""
        if isinstance(label, int | float | np.number | np.bool_) and float(label).is_integer():
            label = int(label)
        return self.sizes[str(label)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def pooled(self) -> Longs:
        """All classes' sizes together, sorted."""
        return np.sort(np.concatenate(list(self.sizes.values())))


def label_of(events: Events) -> Categories | None:
    """The table's label column, or None if no column has that role."""
    return events.role("label").categories if "label" in events.schema.roles else None


def _rows_by_class(label: Categories | None, rows: int) -> dict[str, Ints]:
    """Each class's row numbers, with the classes in order of name. Without a label, all `rows` are one class."""
    if label is None:
        return {ALL: np.arange(rows, dtype=np.int32)}
    masks = {}
    for code in np.flatnonzero(label.counts()):
        masks[label.text[code].as_py()] = label.codes == int(code)
    unlabelled = label.nulls()
    if unlabelled.any():
        masks[_NO_LABEL] = unlabelled | masks.get(_NO_LABEL, False)  # A class may itself be called "null".
    return {name: np.flatnonzero(masks[name]).astype(np.int32) for name in sorted(masks)}


def class_sizes(entity: Categories, label: Categories | None) -> dict[str, Longs]:
    """For each class, the sorted numbers of rows that entities have in it, without the zeros."""
    sizes = {}
    for name, rows in _rows_by_class(label, len(entity.codes)).items():
        rows_per_entity = entity.take(rows).counts()
        if rows_per_entity.any():
            sizes[name] = np.sort(rows_per_entity[rows_per_entity > 0])
    return sizes


def size_distribution(events: Events) -> SizeDistribution:
    """The sizes of the entities in a table with ids."""
    roles = events.schema.roles
    return SizeDistribution(class_sizes(events.entity, label_of(events)), roles["entity"], roles.get("label"))


@kernel
def _shuffle_ties(rows: OutInts, keys: Longs, seed: int) -> None:
    """Shuffle `rows` in place within each stretch of equal `keys[rows]`, by Fisher and Yates."""
    start = 0  # Of the stretch that the position is in.
    for position in range(1, len(rows)):
        if keys[at(rows[position])] != keys[at(rows[position - 1])]:
            start = position
        else:
            # Swap the row with a random one from the stretch's start up to itself.
            random_word = mix(np.uint64(seed) + np.uint64(position))
            other = start + np.int64(random_word % np.uint64(position - start + 1))
            rows[position], rows[other] = rows[other], rows[position]


def _draw_sizes(pool: Longs, rows: int, rng: np.random.Generator) -> Longs:
    """Sizes drawn from `pool` with replacement until they add up to `rows`; the last takes what is left."""
    batch = int(_BATCH_FACTOR * rows / pool.mean()) + _BATCH_SPARE
    sizes = np.empty(0, np.int64)
    while sizes.sum() < rows:
        sizes = np.append(sizes, rng.choice(pool, batch))
    needed = np.searchsorted(np.cumsum(sizes), rows) + 1
    sizes = sizes[:needed]
    sizes[-1] -= sizes.sum() - rows
    return sizes


def _entity_codes(time: Longs, label: Categories | None, sizes: SizeDistribution, seed: int, mode: BlockMode) -> Ints:
    """(rows,): an entity for each row of a table in canonical order. Each class is cut into blocks of real sizes."""
    codes = np.empty(len(time), np.int32)
    entities = 0
    for name, rows in _rows_by_class(label, len(time)).items():
        rng = seeded(seed, "assignment", name)
        pool = sizes[name] if name in sizes else sizes.pooled()
        blocks = _draw_sizes(pool, len(rows), rng)
        if mode == "shuffled":
            rng.shuffle(rows)
        else:  # Rows of one instant are sorted by their values, which would put like rows in one block.
            _shuffle_ties(rows, time, int(rng.integers(2**62)))
        codes[rows] = np.repeat(np.arange(entities, entities + len(blocks), dtype=np.int32), blocks)
        entities += len(blocks)
    return codes


def assign(events: Events, sizes: SizeDistribution, seed: int, mode: BlockMode) -> Events:
    """The same rows, in the same order, under pseudo-entities. Any ids they had are ignored."""
    return events.with_ids(numbered(_entity_codes(events.time, label_of(events), sizes, seed, mode)))


def assign_rows(
    time: Longs,
    columns: dict[str, Column],
    label: Categories | None,
    sizes: SizeDistribution,
    seed: int,
    mode: BlockMode,
) -> tuple[Ints, Ints, Categories | None]:
    """Pseudo-entities for rows in any order. The other `columns` serve only to order rows of the same time.

    Returns:
        The row numbers in canonical order and, in that order, the rows' entities and their labels.
    """
    order, sorted_time = canonical_order(time, columns)
    if label is not None:
        label = label.take(order)
        unknown = [name for name in label.compact().text.to_pylist() if name not in sizes]
        if unknown:
            warning = f"The real table has no class {unknown[0]!r}; it gets the pooled sizes."
            logging.getLogger("synfid").warning(warning)
    return order, _entity_codes(sorted_time, label, sizes, seed, mode), label


def permuted_within_entities(codes: Ints, seed: int) -> Ints:
    """Row numbers, entity by entity and in random order within each, given each row's entity."""
    rows = np.argsort(codes, kind="stable").astype(np.int32)
    _shuffle_ties(rows, codes.astype(np.int64), int(seeded(seed, "within entities").integers(2**62)))
    return rows


def entity_names(codes: Ints, label: Categories | None) -> pa.Array:
    """(entity,): the id `syn_<class>_<k>`, given each row's class and its entity, as numbered class by class."""
    names = []
    for name, rows in _rows_by_class(label, len(codes)).items():
        entities = np.ptp(codes[rows]) + 1
        numbers = pa.array(np.arange(entities)).cast(pa.string())
        names.append(pc.binary_join_element_wise(f"syn_{name}", numbers, "_"))
    return pa.concat_arrays(names)


def numbered(codes: Ints) -> Categories:
    """An id column from each row's entity, numbered from 0."""
    ids = np.arange(codes.max() + 1, dtype=np.int64) + _FIRST_PSEUDO_ID
    return Categories(codes, pa.array(ids))
