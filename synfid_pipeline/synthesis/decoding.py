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
            values[fitted.balance.name] = rows.balance[:, 0 if fitted.balance.is_before else 1].round(_BALANCE_DECIMALS)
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
    entity = np.repeat(np.arange(len(drawn.sizes), dtype=np.int32), drawn.sizes)
    assert fitted.entity.form
    named = names.columns if names else {}
    ids = Categories(
        entity, names.entities if names else fitted.entity.form.new_values(entity_styles(fitted.entity, drawn), random)
    )
    columns: dict[str, Column] = {}
    for name, values in drawn.values.items():
        codec = fitted.codecs.get(name)
        if codec:
            style = drawn.values.get(codec.style_column or "")
            columns[name] = codec.decode(values, style, random, ids, named.get(name))
        else:
            columns[name] = Numbers(values)
    if fitted.entity_part:
        columns[fitted.entity_part] = ids
    for name, codec in fitted.row_keys.items():
        each_row = np.arange(len(entity), dtype=np.int32)
        keys = Categories(each_row, named[name]) if names else row_keys(codec, drawn.time, random)
        columns[name] = Numbers(keys.values) if codec.is_numeric else keys

    rows = undone(Rows(drawn.time, entity, columns), fitted.rewrites, random)
    if fitted.entity_part:
        joint = joint_ids([rows.columns[name].categories.take(rows.starts[:-1]) for name in schema.entity_parts])
        ids = Categories(entity, joint.text.take(joint.codes))
    time = from_local(rows.time, schema.timezone).values
    order = np.argsort(time, kind="stable")
    present = [name for name in schema.kinds if name in rows.columns]
    columns = {name: _as_real(name, rows.columns[name], schema).take(order) for name in present}
    offsets = rows.columns[OFFSETS].values[order] if OFFSETS in rows.columns else None
    return Events(schema, time[order], ids.take(order), columns, offsets=offsets)


def entity_styles(codec: TextCodec, drawn: Drawn) -> Ints:
    """(entities,): the style of each one's id."""
    style = drawn.values[codec.style_column][np.cumsum(drawn.sizes) - 1] if codec.style_column else None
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
