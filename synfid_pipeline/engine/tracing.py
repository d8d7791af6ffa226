"""Why a rule alerts or not: the value of each of its parts on one entity's rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..tables.columns import Categories, Column
from ..tables.events import Events
from ..tables.times import SECOND
from ..tables.values import to_categories
from .kernels.arithmetic import COMPARISONS
from .kernels.rows import Rows, Table
from .kernels.sweeping import whole_columns
from .nodes import Node, walk, within_rule
from .rules import Rule

Value = str | float | bool | None
_CONDITIONS = (*COMPARISONS, "and", "or", "not", "in", "rule", "is_null", "startswith", "endswith", "contains")


class Row(NamedTuple):
    time: str | float
    values: list[Value]
    alerts: bool


class Trace(NamedTuple):
    parts: list[str]
    """As the rule spells them: its columns first, and then each part after those that it is made of."""
    rows: list[Row]
    """In the order that the rule's history follows."""


def trace(events: Events, rule: Rule, entity: str) -> Trace:
    chosen = _find(events, entity)
    if not rule.spans_entities(events.schema.roles["entity"]):
        events, chosen = events.of_entities(chosen), np.ones(1, bool)
    table, parts = Table(events), _parts(rule, events)
    rows = np.flatnonzero(chosen[events.entity.codes]).astype(np.int32)
    if ties := next((n.span.ties for n in walk([rule.when], within_rule) if n.span and n.ordered), ()):
        Rows(table, None, set()).sort_ties(rows, events.time[rows], ties)
    nodes = [*parts, Node("rule", (rule.when,))]
    *values, alerts = (_values(n, own.take(rows)) for n, own in zip(nodes, whole_columns(table, nodes), strict=True))
    times = _times(events, events.time[rows])
    return Trace(list(parts.values()), [Row(t, [v[i] for v in values], bool(alerts[i])) for i, t in enumerate(times)])


def _find(events: Events, entity: str) -> np.ndarray:
    spellings = pa.concat_arrays([to_categories(pa.chunked_array([[entity]])).text, pa.array([entity], "large_string")])
    if not (chosen := np.asarray(pc.is_in(events.entity.text, value_set=spellings))).any():
        example = events.entity.text[0].as_py()
        raise InputError(f"there is no entity {entity!r} in {events.schema.roles['entity']!r}. One is {example!r}.")
    return chosen


def _parts(rule: Rule, events: Events) -> dict[Node, str]:
    spots, roles = rule.meaning.spots, events.schema.roles
    # A comparison's operands come straight before it, as the parser met them.
    used = set(walk([rule.when], within_rule)) - {rule.when}
    keys = {key for node in used | {rule.when} if node.span for key in node.span.ours}
    nodes = [node for node in spots if node in used | keys and node.op not in ("number", "text")]
    columns = {n: n.value for n in nodes if n.op == "column" and n.value not in (roles["entity"], roles["time"])}
    return columns | {node: spots[node].written for node in nodes if node.op != "column"}


def _values(node: Node, column: Column) -> list[Value]:
    if isinstance(column, Categories):
        return list(column.text.take(pa.array(column.codes, mask=column.nulls())).to_pylist())
    kind = bool if node.op in _CONDITIONS else float
    return [kind(value) if np.isfinite(value) else None for value in column.values]


def _times(events: Events, time: np.ndarray) -> list[str | float]:
    if not events.schema.dated:
        return list(map(float, time / SECOND))
    moments = pd.DatetimeIndex(time.view("datetime64[us]"), tz="UTC").tz_convert(events.schema.timezone)
    return [moment.isoformat(" ").removesuffix("+00:00" * (events.schema.timezone == "UTC")) for moment in moments]
