"""Pseudo-entities for rows without ids, with sizes drawn from the real entities of the same class."""

import logging
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .compiled import Ints, Longs, OutInts, at, kernel, mix
from .config.fields import BlockMode
from .tables.columns import Categories, Column
from .tables.events import ALL, Events
from .tables.ordering import canonical_order

NO_LABEL = "null"
"""The class of rows whose label is missing."""


def seeded(seed: int, *purpose: object) -> np.random.Generator:
    """A random stream of its own for each purpose, so that no draw depends on which others were made."""
    return np.random.default_rng([seed, zlib.crc32(repr(purpose).encode())])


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
        return np.sort(np.concatenate(list(self.sizes.values())))


def label_of(events: Events) -> Categories | None:
    return events.role("label").categories if "label" in events.schema.roles else None


def class_rows(label: Categories | None, rows: int) -> dict[str, Ints]:
    if label is None:
        return {ALL: np.arange(rows, dtype=np.int32)}
    names = {int(code): label.text[code].as_py() for code in np.flatnonzero(label.counts())}
    found = {name: label.codes == code for code, name in names.items()}
    if (unlabelled := label.nulls()).any():
        found[NO_LABEL] = unlabelled | found.get(NO_LABEL, False)
    return {name: np.flatnonzero(found[name]).astype(np.int32) for name in sorted(found)}


def class_sizes(entity: Categories, label: Categories | None) -> dict[str, Longs]:
    counts = {name: entity.take(rows).counts() for name, rows in class_rows(label, len(entity.codes)).items()}
    return {name: np.sort(own[own > 0]) for name, own in counts.items() if own.any()}


def size_distribution(events: Events) -> SizeDistribution:
    roles = events.schema.roles
    return SizeDistribution(class_sizes(events.entity, label_of(events)), roles["entity"], roles.get("label"))


@kernel
def shuffle_ties(rows: OutInts, keys: Longs, seed: int) -> None:
    """Shuffle `rows` within each stretch of equal `keys[rows]`."""
    start = 0
    for i in range(1, len(rows)):
        if keys[at(rows[i])] != keys[at(rows[i - 1])]:
            start = i
        else:
            j = start + np.int64(mix(np.uint64(seed) + np.uint64(i)) % np.uint64(i - start + 1))
            rows[i], rows[j] = rows[j], rows[i]


def draw_sizes(pool: Longs, rows: int, random: np.random.Generator) -> Longs:
    """Sizes drawn with replacement until they cover `rows`; the last takes what is left."""
    sizes = np.empty(0, np.int64)
    while sizes.sum() < rows:  # One draw, but for rare bad luck with a heavy tail.
        sizes = np.append(sizes, random.choice(pool, int(1.5 * rows / pool.mean()) + 32))
    sizes = sizes[: np.searchsorted(np.cumsum(sizes), rows) + 1]
    sizes[-1] -= sizes.sum() - rows
    return sizes


def entity_codes(time: Longs, label: Categories | None, sizes: SizeDistribution, seed: int, mode: BlockMode) -> Ints:
    """An entity for each row of a table in canonical order, numbered class by class."""
    codes, entities = np.empty(len(time), np.int32), 0
    for name, rows in class_rows(label, len(time)).items():
        random = seeded(seed, "assignment", name)
        blocks = draw_sizes(sizes[name] if name in sizes else sizes.pooled(), len(rows), random)
        if mode == "shuffled":
            random.shuffle(rows)
        else:
            shuffle_ties(rows, time, int(random.integers(2**62)))
        codes[rows] = np.repeat(np.arange(entities, entities + len(blocks), dtype=np.int32), blocks)
        entities += len(blocks)
    return codes


def assign_rows(
    time: Longs,
    columns: dict[str, Column],
    label: Categories | None,
    sizes: SizeDistribution,
    seed: int,
    mode: BlockMode,
) -> tuple[Ints, Ints, Categories | None]:
    """For rows in any order: their canonical order and, in that order, their entities and labels."""
    order, time = canonical_order(time, columns)
    label = label and label.take(order)
    if label and (unknown := [name for name in label.compact().text.to_pylist() if name not in sizes]):
        logging.getLogger("synfid").warning(f"The real table has no class {unknown[0]!r}; it gets the pooled sizes.")
    return order, entity_codes(time, label, sizes, seed, mode), label


def permuted_within_entities(codes: Ints, seed: int) -> Ints:
    """The rows entity by entity, in random order within each."""
    rows = np.argsort(codes, kind="stable").astype(np.int32)
    shuffle_ties(rows, codes.astype(np.int64), int(seeded(seed, "within entities").integers(2**62)))
    return rows


def entity_names(codes: Ints, label: Categories | None) -> pa.Array:
    """`syn_<class>_<k>` for each code."""
    names = []
    for name, rows in class_rows(label, len(codes)).items():
        numbers = pa.array(np.arange(np.ptp(codes[rows]) + 1)).cast(pa.string())
        names.append(pc.binary_join_element_wise(f"syn_{name}", numbers, "_"))
    return pa.concat_arrays(names)


def numbered(codes: Ints) -> Categories:
    # Far from any real id, so that no counterparty is taken for a pseudo-entity.
    return Categories(codes, pa.array(np.arange(codes.max() + 1, dtype=np.int64) - 2**62))


def assign(events: Events, sizes: SizeDistribution, seed: int, mode: BlockMode) -> Events:
    """The same rows, in the same order, under pseudo-entities. Any ids they had are ignored."""
    return events.with_ids(numbered(entity_codes(events.time, label_of(events), sizes, seed, mode)))


def thin(events: Events, rows: int, random: np.random.Generator) -> Events:
    """A uniform sample of at most `rows` rows."""
    if len(events) <= rows:
        return events
    kept = np.ones(len(events), bool)
    kept[random.choice(len(events), len(events) - rows, replace=False, shuffle=False)] = False
    return events.take(kept)


def ks_statistic(one: np.ndarray, other: np.ndarray, points: np.ndarray | None = None) -> float:
    """The largest distance between two empirical distribution functions, at `points` or else anywhere."""
    # Importing scipy.stats for this would cost every run most of a second.
    points = np.union1d(one, other) if points is None else points
    first, second = (np.searchsorted(np.sort(own), points, "right") / len(own) for own in (one, other))
    return float(np.abs(first - second).max())
