"""Turns drawn values into a table's cells: names for identifiers, and the rewrites undone."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..compiled import Flags, Floats, Ints, Longs
from ..schema.forms.identifiers import IdentifierForm
from ..tables.columns import Categories, Column, Numbers
from ..tables.events import OFFSETS, Events, Schema
from ..tables.reader import joint_ids
from ..tables.units import SECOND
from ..tables.zones import from_local
from .codecs.values import TextCodec
from .fitted import HIDDEN, Fitted
from .model import arrays
from .model.outlines import Moments
from .rewrites.undoing import undone
from .rows import Rows

_BALANCE_DECIMALS = 6
"""Enough for any currency, and few enough to undo the errors of adding floats."""


class Drawn(NamedTuple):
    """Rows as the model gives them, entity by entity."""

    sizes: Longs
    time: Longs
    values: dict[str, Floats]

    @classmethod
    def of(cls, fitted: Fitted, moments: Moments, rows: arrays.Rows) -> Self:
        """The drawn rows' times and values by column. Of hidden columns, only those that choose a style are kept."""
        designs = fitted.columns.designs
        styles = {codec.style_column for codec in (fitted.entity, *fitted.codecs.values())}
        values = {
            design.name: rows.cells["value"][:, position].copy()
            for position, design in enumerate(designs)
            if design.name in styles or not design.name.startswith(HIDDEN)
        }
        if fitted.label:
            values[fitted.label] = moments.klass.astype(float)
        if fitted.balance:
            moment = arrays.BEFORE if fitted.balance.is_before else arrays.AFTER
            values[fitted.balance.name] = rows.balance[:, moment].round(_BALANCE_DECIMALS)
        return cls(np.diff(moments.rows.starts), moments.rows.time, values)

    @classmethod
    def joined(cls, batches: Sequence["Drawn"]) -> Self:
        """The batches are emptied, so that no column is held twice."""
        names = list(batches[0].values)
        values = {name: np.concatenate([batch.values.pop(name) for batch in batches]) for name in names}
        return cls(
            np.concatenate([one.sizes for one in batches]), np.concatenate([one.time for one in batches]), values
        )

    def of_entities(self, kept: Flags) -> "Drawn":
        rows = np.repeat(kept, self.sizes)
        return Drawn(self.sizes[kept], self.time[rows], {name: values[rows] for name, values in self.values.items()})


class Names(NamedTuple):
    """The new identifiers of one part of a table, which were settled for all its parts together."""

    entities: pa.Array
    columns: dict[str, pa.Array]
    """For a row key, a text for each row. For another column, one for each value that is made up."""


def decode(
    fitted: Fitted, drawn: Drawn, schema: Schema, random: np.random.Generator, names: Names | None = None
) -> Events:
    """The table in time order. Its entities' codes are their positions in `drawn`. Without `names`, they are drawn."""
    assert fitted.entity.form
    entity = np.repeat(np.arange(len(drawn.sizes), dtype=np.int32), drawn.sizes)
    if names:
        ids = Categories(entity, names.entities)
    else:
        ids = Categories(entity, fitted.entity.form.new_values(entity_styles(fitted.entity, drawn), random))

    columns = _decoded_columns(fitted, drawn, ids, names.columns if names else {}, random)
    if fitted.entity_part:  # The entity is named by several columns together, and its ids are this one's.
        columns[fitted.entity_part] = ids
    columns |= _key_columns(fitted, drawn.time, names, random)

    rows = undone(Rows(drawn.time, entity, columns), fitted.rewrites, random)
    if fitted.entity_part:
        first_rows = rows.starts[:-1]
        joint = joint_ids([rows.columns[name].categories.take(first_rows) for name in schema.entity_parts])
        ids = Categories(entity, joint.text.take(joint.codes))
    return _in_time_order(rows, ids, schema)


def _decoded_columns(
    fitted: Fitted, drawn: Drawn, ids: Categories, named: dict[str, pa.Array], random: np.random.Generator
) -> dict[str, Column]:
    """Each drawn column, with texts for its codes. `named` has the new texts of those that were settled beforehand."""
    columns: dict[str, Column] = {}
    for name, values in drawn.values.items():
        codec = fitted.codecs.get(name)
        if codec:
            style = drawn.values.get(codec.style_column or "")
            columns[name] = codec.decode(values, style, random, ids, named.get(name))
        else:
            columns[name] = Numbers(values)
    return columns


def _key_columns(fitted: Fitted, time: Longs, names: Names | None, random: np.random.Generator) -> dict[str, Column]:
    """The columns that have a new value on each row, such as a payment's reference."""
    columns: dict[str, Column] = {}
    for name, codec in fitted.row_keys.items():
        if names:
            keys = Categories(np.arange(len(time), dtype=np.int32), names.columns[name])
        else:
            keys = row_keys(codec, time, random)
        columns[name] = Numbers(keys.values) if codec.is_numeric else keys
    return columns


def _in_time_order(rows: Rows, ids: Categories, schema: Schema) -> Events:
    """The rows, which are by entity and on the local clock, as a table in UTC with only the schema's columns."""
    time = from_local(rows.time, schema.timezone).values
    order = np.argsort(time, kind="stable")
    present = [name for name in schema.kinds if name in rows.columns]
    columns = {name: _as_real(name, rows.columns[name], schema).take(order) for name in present}
    offsets = rows.columns[OFFSETS].values[order] if OFFSETS in rows.columns else None
    return Events(schema, time[order], ids.take(order), columns, offsets=offsets)


def entity_styles(codec: TextCodec, drawn: Drawn) -> Ints:
    """(entities,): the style of each one's id."""
    last_rows = np.cumsum(drawn.sizes) - 1
    style = drawn.values[codec.style_column][last_rows] if codec.style_column else None
    return codec.styles_of(style, len(drawn.sizes))


def row_keys(codec: TextCodec, time: Longs, random: np.random.Generator) -> Categories:
    """A new key for each of the rows with these times."""
    assert isinstance(codec.form, IdentifierForm)
    rank = np.empty(len(time), np.int32)
    rank[np.argsort(time, kind="stable")] = np.arange(len(time))
    return Categories(rank, codec.form.new_keys(len(time), random))


def _as_real(name: str, column: Column, schema: Schema) -> Column:
    """The column, with times in UTC."""
    if schema.kinds[name] == "time":
        seconds = column.values.copy()
        is_present = ~np.isnan(seconds)
        local = np.rint(seconds[is_present] * SECOND).astype(np.int64)
        seconds[is_present] = from_local(local, schema.timezone).values / SECOND
        return Numbers(seconds)
    return column
