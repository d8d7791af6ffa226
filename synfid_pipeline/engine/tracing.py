"""Why a rule alerts or not: the value of each of its parts on one entity's rows.

A rule's *parts* are its columns and subexpressions, each a `Node`. `Events` is a typed table in time order.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Longs
from ..errors import InputError
from ..tables.columns import Categories, Column
from ..tables.events import Events
from ..tables.units import SECOND
from ..tables.values import to_categories
from .kernels.arithmetic import COMPARISONS
from .kernels.rows import RowEvaluator, TableCache
from .kernels.sweeping import whole_columns
from .nodes import Node, walk, within_rule
from .rules import Rule

Value = str | float | bool | None
_CONDITIONS = (*COMPARISONS, "and", "or", "not", "in", "rule", "is_null", "startswith", "endswith", "contains")


class TracedRow(NamedTuple):
    time: str | float
    """A date in the table's zone, or seconds if the table has no dates."""
    values: list[Value]
    """One for each of the trace's parts."""
    alerts: bool


class Trace(NamedTuple):
    parts: list[str]
    """As the rule spells them: its columns first, and then each part after those that it is made of."""
    rows: list[TracedRow]
    """In the order that the rule's history follows."""


def trace(events: Events, rule: Rule, entity: str) -> Trace:
    """The value of each of the rule's parts, and whether it alerts, on the rows of the entity with this id."""
    is_chosen = _find_entity(events, entity)
    if not rule.spans_entities(events.schema.roles["entity"]):  # The other entities' rows cannot matter.
        events, is_chosen = events.of_entities(is_chosen), np.ones(1, bool)
    table = TableCache(events)
    rows = np.flatnonzero(is_chosen[events.entity.codes]).astype(np.int32)
    RowEvaluator(table).sort_ties(rows, events.time[rows], _tie_columns(rule))

    parts = _parts(rule, events)
    nodes = [*parts, Node("rule", (rule.when,))]
    columns = whole_columns(table, nodes)
    values_by_node = [_plain_values(node, column.take(rows)) for node, column in zip(nodes, columns, strict=True)]
    times = _shown_times(events, events.time[rows])
    traced = [
        TracedRow(time, values, bool(alerts)) for time, *values, alerts in zip(times, *values_by_node, strict=True)
    ]
    return Trace(list(parts.values()), traced)


def _find_entity(events: Events, entity: str) -> Flags:
    """(entities,), marks the one with this id. Raises an `InputError` if there is none."""
    as_a_column_spells_it = to_categories(pa.chunked_array([[entity]])).text
    spellings = pa.concat_arrays([as_a_column_spells_it, pa.array([entity], "large_string")])
    is_chosen = np.asarray(pc.is_in(events.entity.text, value_set=spellings))
    if not is_chosen.any():
        example = events.entity.text[0].as_py()
        raise InputError(f"there is no entity {entity!r} in {events.schema.roles['entity']!r}. One is {example!r}.")
    return is_chosen


def _tie_columns(rule: Rule) -> tuple[str, ...]:
    """The columns by which the rule orders rows with equal times; none if their order does not matter to it."""
    for node in walk([rule.when], within_rule):
        if node.span and node.ordered:
            return node.span.ties
    return ()


def _parts(rule: Rule, events: Events) -> dict[Node, str]:
    """The parts of a rule that are worth showing, with their headings: the columns, and then what is made of them."""
    nodes = set(walk([rule.when], within_rule))
    grouping_keys = {key for node in nodes if node.span for key in node.span.ours}
    shown = (nodes - {rule.when}) | grouping_keys
    shown_anyway = events.schema.roles["entity"], events.schema.roles["time"]
    columns, computed = {}, {}
    # In the parser's order, in which a comparison's operands come straight before it.
    for node, spot in rule.meaning.spots.items():
        if node not in shown or node.op in ("number", "text"):
            continue
        if node.op != "column":
            computed[node] = spot.written
        elif node.value not in shown_anyway:
            columns[node] = node.value
    return columns | computed


def _plain_values(node: Node, column: Column) -> list[Value]:
    """A node's column as Python's values: text, True or False for a condition, floats, and None for null."""
    if isinstance(column, Categories):
        return list(column.text.take(pa.array(column.codes, mask=column.nulls())).to_pylist())
    convert = bool if node.op in _CONDITIONS else float
    return [convert(value) if np.isfinite(value) else None for value in column.values]


def _shown_times(events: Events, time: Longs) -> list[str | float]:
    """Times in microseconds as dates in the table's zone, or as seconds if the table has no dates."""
    if not events.schema.dated:
        return list(map(float, time / SECOND))
    timezone = events.schema.timezone
    moments = pd.DatetimeIndex(time.view("datetime64[us]"), tz="UTC").tz_convert(timezone)
    if timezone == "UTC":
        moments = moments.tz_localize(None)  # An offset of +00:00 on every row says nothing.
    return [moment.isoformat(" ") for moment in moments]
