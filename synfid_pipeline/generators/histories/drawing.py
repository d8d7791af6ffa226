"""Draws a table from the fitted model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.special import gammaincinv

from ...compiled import Flags, Ints, Longs
from ...inference.streams import seeded
from ...tables.columns import Categories, Column, Numbers
from ...tables.events import Events, Notes, Schema
from ...tables.layout import type_of
from ...tables.reader import joint_ids
from ...tables.units import SECOND
from ...tables.values import plain
from ...tables.zones import from_local
from .decoding import Decoder, taken_ids
from .fitted import Fitted
from .naming import first_new_number, made_up
from .pooling import blur, value_changes
from .real import Coded, RealRows
from .records import NONE
from .sweep import draw_rows

_FURTHEST_QUANTILE = 0.98
_LARGE_SHARE = 0.005
"""An entity with this share of a table's rows is a large one."""
_FURTHER_TABLES, _FURTHER_ROWS = 30, 1_000_000
"""The large entities of so many further tables join a pool, as far as these rows allow."""


class Draw:
    """A pool of new entities, from which a table takes `entities`. The first so many are a fair table by themselves.

    Attributes:
        pool: All entities' rows in time order, without the derived columns. Entity codes are positions in the pool.
    """

    def __init__(
        self,
        fitted: Fitted,
        real: Events,
        *,
        entities: int,
        tables: int,
        seed: int,
        progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        """The pool has at least `tables` times the entities, and `progress` is told the share of it that is drawn."""
        self._real, self._plan, self.entities = RealRows(real), fitted.plan, entities
        random = seeded(seed, "histories")
        sizes = _pool_sizes(real, entities, tables, random)
        rows, is_drawn = draw_rows(fitted.model, sizes, seed, progress)

        entity = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[is_drawn]
        starts = np.append(0, np.cumsum(np.bincount(entity)))
        decoder = Decoder(self._real, rows.time[is_drawn], starts, entities, random)
        position = np.append(np.cumsum(is_drawn) - 1, NONE).astype(np.int32)  # Of each row among those drawn.
        columns: dict[str, Column] = {}
        for number, part in enumerate(fitted.plan.parts):
            origin = position[rows.origin[is_drawn, number]]
            columns[part.name] = decoder.part(part, rows.level[is_drawn, number], origin)
        del rows
        for lookup in fitted.plan.lookups:
            columns[lookup.name] = decoder.lookup(lookup, columns)

        time = from_local(decoder.time, real.schema.timezone).values
        order = np.argsort(time, kind="stable")
        for name, column in columns.items():
            columns[name] = _as_real(name, column, real.schema).take(order)
        unnamed = Events(real.schema, time[order], None, columns, Notes(zoned=real.notes.zoned))
        self.pool = self._named(unnamed, entity[order], np.arange(len(sizes)))

    def table(self, kept: Flags) -> Events:
        """The rows of these entities of the pool, which must be as many as a table has."""
        # Counterparties name the first entities of the pool, so one that comes in takes the id of one that goes.
        number = np.arange(len(kept))
        number[self.entities :][kept[self.entities :]] = np.flatnonzero(~kept[: self.entities])
        events = self.pool.of_entities(kept)
        return self._named(events, events.entity.codes, number[kept])

    def _named(self, events: Events, entity: Ints, number_of_entity: Longs) -> Events:
        """The rows with new ids for their entities, and new row keys in time order."""
        key, schema = self._plan.entity_key, events.schema
        taken = self._real.coded(key).text if key else taken_ids(self._real)
        ids = Categories(entity, made_up(number_of_entity, taken))
        if key:
            events = events.with_column(key, ids)
            a_row = np.empty(len(number_of_entity), np.int64)
            a_row[entity] = np.arange(len(entity))
            joint = joint_ids([events.columns[name].categories.take(a_row) for name in schema.entity_parts])
            ids = Categories(entity, joint.text.take(joint.codes))
        keys = {name: _row_keys(self._real.coded(name), len(events)) for name in self._plan.row_keys}
        columns = events.columns | keys
        return replace(events, ids=ids, columns={name: columns[name] for name in schema.kinds if name in columns})


def _pool_sizes(real: Events, entities: int, tables: int, random: np.random.Generator) -> Longs:
    """The sizes of so many tables and then, if there is more than one, of further large entities.

    One very large entity can raise most of a rule's alerts, so calibration needs many of those to choose from.
    """
    sizes = [_sizes(real, entities, random) for _ in range(tables)]
    least = _LARGE_SHARE * sizes[0].sum()
    large_rows = sizes[0][sizes[0] >= least].sum()
    if tables > 1 and large_rows:
        for _ in range(min(_FURTHER_ROWS // large_rows, _FURTHER_TABLES)):
            further = _sizes(real, entities, random)
            sizes.append(further[further >= least])
    return np.concatenate(sizes)


def _sizes(real: Events, entities: int, random: np.random.Generator) -> Longs:
    """One size from each of `entities` equal slices of the real sizes, in random order.

    A rare size comes from a gamma distribution with its pool's mean and variance. Alerts grow faster than rows, so
    the largest entities must stay as unequal as they are.
    """
    sizes = Coded.of_numbers(np.sort(real.sizes).astype(float))
    assert sizes.numbers is not None
    mean, deviation, _ = blur(sizes.numbers, sizes.levels, np.arange(real.entities, dtype=np.int32))
    mean, deviation = mean[sizes.levels], deviation[sizes.levels]  # By real entity, ascending in size.

    place = (random.permutation(entities) + random.random(entities)) * real.entities / entities
    like = place.astype(np.int64)
    bounds = np.append(np.flatnonzero(value_changes(mean)), real.entities)
    pool = np.searchsorted(bounds, like, side="right") - 1
    quantile = np.clip((place - bounds[pool]) / np.diff(bounds)[pool], 1 - _FURTHEST_QUANTILE, _FURTHEST_QUANTILE)
    shape = (mean[like] / np.maximum(deviation[like], 1e-3)) ** 2
    blurred = np.where(deviation[like] > 0, gammaincinv(shape, quantile) / shape, 1) * mean[like]
    return np.maximum(np.rint(blurred), 1).astype(np.int64)


def _as_real(name: str, column: Column, schema: Schema) -> Column:
    """Times in UTC, and numbers with no more digits than the real column's type holds."""
    if schema.kinds[name] == "time":
        return _instants(column, schema.timezone)
    if isinstance(column, Numbers) and pa.types.is_float32(type_of(schema.layout[name])):
        return Numbers(np.asarray(plain(pa.chunked_array([column.to_arrow().cast(pa.float32())]))))
    return column


def _instants(local_seconds: Column, zone: str) -> Numbers:
    """A column of times on the local clock as seconds in UTC."""
    seconds = local_seconds.values.copy()
    present = ~np.isnan(seconds)
    seconds[present] = from_local(np.rint(seconds[present] * SECOND).astype(np.int64), zone).values / SECOND
    return Numbers(seconds)


def _row_keys(real_keys: Coded, rows: int) -> Column:
    """Keys that count upwards, and are none of the real ones."""
    if real_keys.numbers is not None:
        return Numbers(first_new_number(real_keys.numbers[-1]) + np.arange(rows, dtype=float))
    return Categories(np.arange(rows, dtype=np.int32), made_up(np.arange(rows), real_keys.text))
