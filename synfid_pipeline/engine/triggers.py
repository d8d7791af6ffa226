"""Runs rules over a table, each distinct node once: which entities trigger, and which rows alert."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Floats, Ints
from ..tables.columns import Column
from ..tables.events import Events
from ..tables.ordering import row_hashes
from .kernels import arithmetic
from .kernels.block import Block
from .kernels.grouping import changes
from .kernels.rows import Table
from .kernels.sweeping import sweep, whole_columns
from .nodes import Node, Test, column_node, walk
from .rules import Rule


@dataclass(frozen=True)
class Triggers:
    """One rule's outcome for each entity."""

    triggered: Flags
    peak: Floats | None
    """The tested value nearest to triggering, where the rule compares one with a number."""
    alerts: Ints | None = None
    """If asked for, the sorted positions of the rows on which the rule is true."""

    def flags(self, rows: int) -> Flags:
        """Whether each of the table's rows alerts."""
        assert self.alerts is not None, "run the rules with alerts=True"
        flags = np.zeros(rows, bool)
        flags[self.alerts] = True
        return flags

    @classmethod
    def joined(cls, tables: Sequence["Triggers"]) -> "Triggers":
        """Without alerts, as those are positions in different tables."""
        return cls.from_arrow(pa.concat_tables(replace(table, alerts=None).to_arrow() for table in tables))

    def split(self, lengths: Sequence[int]) -> list["Triggers"]:
        parts = [slice(start, end) for start, end in pairwise(np.cumsum([0, *lengths]))]
        return [Triggers(self.triggered[part], None if self.peak is None else self.peak[part]) for part in parts]

    def to_arrow(self) -> pa.Table:
        table = pa.table({"triggered": self.triggered} | ({} if self.peak is None else {"peak": self.peak}))
        if self.alerts is None:
            return table
        # The table has a row per entity, so the first row's list holds them all.
        offsets = np.append(0, np.full(len(table), len(self.alerts))).astype(np.int32)
        return table.append_column("alerts", pa.ListArray.from_arrays(offsets, self.alerts))

    @classmethod
    def from_arrow(cls, table: pa.Table) -> "Triggers":
        return cls(
            np.asarray(table["triggered"]),
            np.asarray(table["peak"]) if "peak" in table.column_names else None,
            np.asarray(pc.list_flatten(table["alerts"])) if "alerts" in table.column_names else None,
        )


def beyond(peak: Floats, op: str, threshold: float) -> Flags:
    return arithmetic.compare(arithmetic.COMPARISONS[op], peak, np.array([float(threshold)])) == 1


@dataclass
class _Tested:
    """A value's peak for each entity. Rules that differ only in their threshold share one."""

    peaks: Floats
    alerts: dict[tuple[str, float], list[Ints]] = field(default_factory=dict)
    """For each comparison, the alerting rows of each block."""


def run_rules(events: Events, rules: Sequence[Rule], *, alerts: bool = False) -> list[Triggers]:
    distinct = {rule.when: rule for rule in rules}
    outcomes = dict(zip(distinct, _run(events, list(distinct.values()), alerts), strict=True))
    return [outcomes[rule.when] for rule in rules]


def _run(events: Events, rules: Sequence[Rule], alerts: bool) -> list[Triggers]:
    tests = [rule.test or Test(Node("rule", (rule.when,)), ">", 0.0, ()) for rule in rules]
    gated_tests = [gated(test) for test in tests]
    wanted = {key: _Tested(np.empty(events.entities)) for key in gated_tests}
    for test, key in zip(tests, gated_tests, strict=True) if alerts else ():
        wanted[key].alerts[test.op, test.threshold] = [np.empty(0, np.int32)]
    last_use = {node: position for position, (value, _) in enumerate(wanted) for node in walk([value])}
    expiring = defaultdict(list)
    for node, position in last_use.items():
        expiring[position].append(node)

    def visit(block: Block, entities: slice) -> None:
        for position, ((value, sign), tested) in enumerate(wanted.items()):
            values = block.numbers(value)
            tested.peaks[entities] = peaks = arithmetic.peaks(values, block.starts, sign)
            for (op, threshold), found in tested.alerts.items():
                accepted = arithmetic.COMPARISONS[op]
                found.append(arithmetic.rows_beyond(accepted, values, threshold, block.rows, block.starts, peaks))
            block.forget(expiring[position])

    def outcome(rule: Rule, test: Test, tested: _Tested) -> Triggers:
        rows = np.sort(np.concatenate(tested.alerts[test.op, test.threshold])) if alerts else None
        return Triggers(beyond(tested.peaks, test.op, test.threshold), tested.peaks if rule.test else None, rows)

    sweep(Table(events), (column_node(events.schema.roles["entity"]),), [value for value, _ in wanted], visit)
    return [outcome(rule, test, wanted[key]) for rule, test, key in zip(rules, tests, gated_tests, strict=True)]


def has_interchangeable_rows(events: Events, rules: Sequence[Rule], *, alerts: bool = True) -> bool:
    """Whether a rule must put rows in order that it cannot tell apart. They then keep the table's order.

    That decides which of them alerts. It decides whether an entity triggers only where another rule reads those alerts.
    """
    roots = [rule.when for rule in rules]
    roots = roots if alerts else [node for node in walk(roots) if node.op == "rule"]
    orders = {node.span.ties for node in walk(roots) if node.span and node.ordered}
    if not orders:
        return False
    first = changes(events.time)
    tied = np.flatnonzero(~(first & np.append(first[1:], True)))
    moment = [events.time[tied].view(np.uint64), events.entity.codes[tied].astype(np.uint64)]
    keys = (row_hashes([*moment, *(events.column(c).take(tied).hashes() for c in ties)], len(tied)) for ties in orders)
    return any(not changes(np.sort(own)).all() for own in keys)


def alert_frame(events: Events, rules: Sequence[Rule], tables: Sequence[Triggers]) -> pd.DataFrame:
    """A row per event, and a column per rule."""
    return pd.DataFrame({rule.name: table.flags(len(events)) for rule, table in zip(rules, tables, strict=True)})


def trigger_frame(events: Events, rules: Sequence[Rule], tables: Sequence[Triggers]) -> pd.DataFrame:
    """A row per entity, sorted by id, and a column per rule."""
    order = np.asarray(pc.sort_indices(events.entity.levels))
    index = pd.Index(events.entity.levels.take(order).to_pandas(), name=events.schema.roles["entity"])
    return pd.DataFrame({rule.name: own.triggered[order] for rule, own in zip(rules, tables, strict=True)}, index=index)


def gated(test: Test) -> tuple[Node, float]:
    """The tested value, null where a gate fails; and 1 if high values alert, or -1 if low ones do."""
    value = Node("only_where", (test.value, Node("and", test.gates))) if test.gates else test.value
    return value, 1.0 if test.op.startswith(">") else -1.0


def row_values(events: Events, nodes: Sequence[Node]) -> list[Column]:
    """The value of each node at every row."""
    return whole_columns(Table(events), nodes)
