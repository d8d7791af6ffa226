"""Two tables of equal size, sampled and coded so that nothing but their content tells them apart."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ....compiled import Flags, Floats, Ints, Longs
from ....schema.holders import holders
from ....schema.table import TableSchema, schema_of
from ....tables.events import Events
from ...metrics.showing import printable
from ...metrics.view import View

_MOST_ENTITIES, _MOST_ROWS = 2_500, 100_000
"""Of each table. With so many entities, chance moves an AUC by about 0.01."""
_ENTITIES_HOWEVER_LONG = 300
_MOST_COLUMNS = 30
_COMMON_VALUES = 24
"""A category's other values are lumped together."""


class Sharing(NamedTuple):
    """How a column's values are shared in a whole table. Arrays are (rows,), and NaN at a null."""

    entities: Floats
    """How many hold the row's value."""
    price: Floats
    """How far the row's amount lies from that of another entity with the same value, in logarithms."""


@dataclass(frozen=True)
class Side:
    """A sample of one table's entities. Arrays of (rows,) go entity by entity, as in `view`."""

    view: View
    person: Ints
    """(entities,)."""
    sharing: dict[str, Sharing]
    """Of each identifier and free text. Their values are never seen."""
    common: dict[str, Ints]
    """Of each category, (rows,): a position in its `Sides.values`, one more for any other value, or -1 for a null."""


class Sides(NamedTuple):
    real: Side
    synthetic: Side
    quantities: list[str]
    """The columns of numbers and of times."""
    values: dict[str, list[str]]
    """Of each category: what to call its commonest values. One that may not be written is called by its rank."""


class _Plan(NamedTuple):
    """What is taken of each table."""

    schema: TableSchema
    shared: list[str]
    values: dict[str, list[str]]


def sides_of(real: Events, synthetic: Events, random: np.random.Generator) -> Sides:
    """Both tables with equally many entities, as a value is shared more widely in a larger table."""
    schema = schema_of(real)
    names = sorted(real.columns, key=lambda name: not real.schema.roles_of(name))[:_MOST_COLUMNS]
    quantities = [name for name in names if schema.columns[name].kind in ("number", "time")]

    entities = min(real.entities, synthetic.entities)
    tables = [_cut(table.keeping({*names, schema.person}), entities, random) for table in (real, synthetic)]
    # Sharing is counted among all those entities. Only a sample of them is shown to the classifier.
    affordable = _MOST_ROWS * entities // max(map(len, tables))
    sampled = min(entities, _MOST_ENTITIES, max(affordable, _ENTITIES_HOWEVER_LONG))

    values = {name: _commonest(tables, name) for name in names if schema.columns[name].kind == "category"}
    plan = _Plan(schema, [name for name in names if name not in quantities and name not in values], values)
    real_side, synthetic_side = (_side(table, random.permutation(entities) < sampled, plan, random) for table in tables)
    shown = {name: _shown(its_values, schema.columns[name].public) for name, its_values in values.items()}
    return Sides(real_side, synthetic_side, quantities, shown)


def signed_log(values: Floats) -> Floats:
    """A logarithm that takes zero and negative numbers too."""
    return np.asarray(np.sign(values) * np.log1p(np.abs(np.where(np.isinf(values), np.nan, values))))


def _cut(table: Events, entities: int, random: np.random.Generator) -> Events:
    return table if table.entities == entities else table.of_entities(random.permutation(table.entities) < entities)


def _commonest(tables: list[Events], name: str) -> list[str]:
    """The values that most entities hold in both tables together. Those of the real one alone would favour it."""
    entities: dict[str, int] = {}
    for table in tables:
        column = table.columns[name].categories.compact()
        counts = holders(column.codes, table.entity.codes, len(column.levels))
        for value, count in zip(column.text.to_pylist(), counts.tolist(), strict=True):
            entities[value] = entities.get(value, 0) + count
    return sorted(entities, key=lambda value: (-entities[value], value))[:_COMMON_VALUES]


def _shown(values: list[str], public: dict[str, int]) -> list[str]:
    return [f'"{printable(value)}"' if value in public else f"#{rank}" for rank, value in enumerate(values, 1)]


def _side(table: Events, chosen: Flags, plan: _Plan, random: np.random.Generator) -> Side:
    """The sample of the `chosen` entities."""
    rows = np.flatnonzero(chosen[table.entity.codes])
    view = View(table.take(rows))
    common = {
        name: view.events.columns[name].categories.positions_in(pa.array(values, pa.large_string()))[view.order]
        for name, values in plan.values.items()
    }
    sharing = {name: _sharing(table, name, rows[view.order], random) for name in plan.shared}
    return Side(view, plan.schema.person_of_entities(view.events), sharing, common)


def _sharing(table: Events, name: str, rows: Longs, random: np.random.Generator) -> Sharing:
    """How the values on these `rows` are shared in all of the table."""
    value = table.columns[name].categories.codes.astype(np.int64)
    pair_of_row = value * table.entities + table.entity.codes
    pairs, first_row = np.unique(pair_of_row, return_index=True)  # By value, and then by entity.
    # For each of the rows, the range of the pairs that have its value: one for each entity that holds it.
    start, end = (np.searchsorted(pairs // table.entities, value[rows], side) for side in ("left", "right"))
    entities = np.where(value[rows] >= 0, end - start, np.nan)
    if "amount" not in table.schema.roles:
        return Sharing(entities, np.full(len(rows), np.nan))

    # A row's amount is held against the first of another holder, picked at random. The value's mean amount would be a
    # constant of this table, and so a mark by which to know it.
    holders, own = end - start, np.searchsorted(pairs, pair_of_row[rows]) - start
    steps_on = 1 + random.integers(np.maximum(holders - 1, 1))
    other = start + (own + steps_on) % holders
    amounts = table.role("amount").values
    distance = np.abs(signed_log(amounts[rows]) - signed_log(amounts[first_row[other]]))
    return Sharing(entities, np.where(entities > 1, distance, np.nan))
