"""Runs rules over a table, each distinct node once: which entities trigger, and which rows alert.

A `Node` is an expression. A `Test` is a rule seen as `value <op> threshold`, and its other conditions are its *gates*.
A `Block` is the rows of some whole entities, on which nodes are evaluated.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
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
from .kernels.rows import TableCache
from .kernels.sweeping import sweep, whole_columns
from .nodes import Node, Test, column_node, walk
from .rules import Rule


@dataclass(frozen=True)
class Triggers:
    """One rule's outcome on one table. An entity triggers if the rule alerts on any of its rows."""

    triggered: Flags
    """(entities,)."""
    peak: Floats | None
    """(entities,), the tested value nearest to triggering or furthest beyond. None for a rule without a threshold."""
    alerts: Ints | None = None
    """If asked for, the sorted positions of the rows on which the rule is true."""

    def flags(self, rows: int) -> Flags:
        """Whether each of the table's so many rows alerts."""
        assert self.alerts is not None, "run the rules with alerts=True"
        flags = np.zeros(rows, bool)
        flags[self.alerts] = True
        return flags

    @classmethod
    def joined(cls, outcomes: Sequence["Triggers"]) -> "Triggers":
        """A rule's outcomes on several tables, end to end. Alerts are dropped, as they are positions in each."""
        return cls.from_arrow(pa.concat_tables(replace(outcome, alerts=None).to_arrow() for outcome in outcomes))

    def split(self, lengths: Sequence[int]) -> list["Triggers"]:
        """Undo `joined`, for tables of so many entities."""
        parts = [slice(start, end) for start, end in pairwise(np.cumsum([0, *lengths]))]
        return [Triggers(self.triggered[part], None if self.peak is None else self.peak[part]) for part in parts]

    def to_arrow(self) -> pa.Table:
        """The form that is stored: a row per entity, and a column for each field that is set."""
        columns = {"triggered": pa.array(self.triggered)}
        if self.peak is not None:
            columns["peak"] = pa.array(self.peak)
        if self.alerts is not None:
            # The first entity's list holds all the alerts, and the others' are empty.
            offsets = np.append(0, np.full(len(self.triggered), len(self.alerts))).astype(np.int32)
            columns["alerts"] = pa.ListArray.from_arrays(offsets, self.alerts)
        return pa.table(columns)

    @classmethod
    def from_arrow(cls, table: pa.Table) -> "Triggers":
        """Undo `to_arrow`."""
        return cls(
            np.asarray(table["triggered"]),
            np.asarray(table["peak"]) if "peak" in table.column_names else None,
            np.asarray(pc.list_flatten(table["alerts"])) if "alerts" in table.column_names else None,
        )


def run_rules(
    events: Events, rules: Sequence[Rule], *, alerts: bool = False, known: Mapping[Node, Column] | None = None
) -> list[Triggers]:
    """Each rule's outcome on the table. With `alerts`, the outcomes also list the rows that alert.

    The `known` nodes are not computed, but have these values at the table's rows.
    """
    distinct_rules = {rule.when: rule for rule in rules}
    # Every condition, `when`, is seen as a test of a value against a threshold.
    tests = {when: rule.test or _test_for_truth(when) for when, rule in distinct_rules.items()}

    # A tally gathers each entity's peak of a value, and the rows beyond each threshold. Rules that differ only in
    # their threshold share one.
    tallies: dict[tuple[Node, float], _Tally] = {}
    tally_of: dict[Node, _Tally] = {}
    for when, test in tests.items():
        value, sign = gated(test)
        if (value, sign) not in tallies:
            tallies[value, sign] = _Tally(value, sign, peaks=np.empty(events.entities))
        tally_of[when] = tallies[value, sign]
        if alerts:
            tally_of[when].alerts[test.op, test.threshold] = [np.empty(0, np.int32)]

    _fill_tallies(TableCache(events, dict(known or {})), list(tallies.values()))

    outcomes = {}
    for when, test in tests.items():
        tally = tally_of[when]
        outcomes[when] = Triggers(
            triggered=beyond(tally.peaks, test.op, test.threshold),
            peak=tally.peaks if distinct_rules[when].test else None,
            alerts=_ascending(tally.alerts[test.op, test.threshold]) if alerts else None,
        )
    return [outcomes[rule.when] for rule in rules]


def _ascending(by_block: Sequence[Ints]) -> Ints:
    """The blocks' rows, sorted. Where each entity's rows lie together, it is enough to put the blocks in order."""
    rows = np.concatenate(sorted(by_block, key=lambda rows: rows[0] if len(rows) else 0))
    if np.any(rows[1:] < rows[:-1]):
        rows.sort()
    return rows


def row_values(events: Events, nodes: Sequence[Node]) -> list[Column]:
    """The value of each node at every row."""
    return whole_columns(TableCache(events), nodes)


def beyond(peak: Floats, op: str, threshold: float) -> Flags:
    """Whether `peak <op> threshold` is true for each value, with the tolerance of rules. A null gives False."""
    return arithmetic.compare(arithmetic.COMPARISONS[op], peak, np.array([float(threshold)])) == 1


def gated(test: Test) -> tuple[Node, float]:
    """The tested value, null where a gate fails; and 1 if high values alert, or -1 if low ones do."""
    value = Node("only_where", (test.value, Node("and", test.gates))) if test.gates else test.value
    return value, 1.0 if test.op.startswith(">") else -1.0


def _test_for_truth(condition: Node) -> Test:
    """A condition that has no threshold, as the test that its value of 1 or 0 is above 0."""
    return Test(Node("rule", (condition,)), ">", 0.0, gates=())


@dataclass
class _Tally:
    """What is gathered about one tested value, block by block."""

    value: Node
    sign: float
    """1 if high values alert, or -1 if low ones do."""
    peaks: Floats
    """(entities,)."""
    alerts: dict[tuple[str, float], list[Ints]] = field(default_factory=dict)
    """For each wanted comparison and threshold, the alerting rows of each block."""

    def add(self, block: Block, entities: slice) -> None:
        """Take in a block, which holds the rows of these entities."""
        values = block.numbers(self.value)
        peaks = arithmetic.peaks(values, block.starts, self.sign)
        self.peaks[entities] = peaks
        for (op, threshold), by_block in self.alerts.items():
            comparison = arithmetic.COMPARISONS[op]
            by_block.append(arithmetic.rows_beyond(comparison, values, threshold, block.rows, block.starts, peaks))


def _fill_tallies(table: TableCache, tallies: Sequence[_Tally]) -> None:
    """Add all of the table's rows to each tally, in one sweep by entity."""
    # A block frees a node's values after the last tally that reads them, so memory does not grow with the rules.
    last_reader = {node: position for position, tally in enumerate(tallies) for node in walk([tally.value])}
    done_after = defaultdict(list)
    for node, position in last_reader.items():
        done_after[position].append(node)

    def visit(block: Block, entities: slice) -> None:
        for position, tally in enumerate(tallies):
            tally.add(block, entities)
            block.forget(done_after[position])

    entity = column_node(table.events.schema.roles["entity"])
    sweep(table, (entity,), [tally.value for tally in tallies], visit)


def has_interchangeable_rows(events: Events, rules: Sequence[Rule], *, alerts: bool = True) -> bool:
    """Whether a rule must put rows in order that it cannot tell apart. They then keep the table's order.

    Args:
        alerts: Whether it matters which of them alerts. If only the entities' triggers matter, their order counts
            only in a rule whose alerts another rule reads.
    """
    roots = [rule.when for rule in rules]
    if not alerts:
        roots = [node for node in walk(roots) if node.op == "rule"]
    tie_orders = {node.span.ties for node in walk(roots) if node.span and node.ordered}
    if not tie_orders:
        return False
    opens_time = changes(events.time)
    closes_time = np.append(opens_time[1:], True)
    tied = np.flatnonzero(~(opens_time & closes_time))  # The rows that share their time with another.
    time_and_entity = [events.time[tied].view(np.uint64), events.entity.codes[tied].astype(np.uint64)]
    for tie_columns in tie_orders:
        values = [events.column(name).take(tied).hashes() for name in tie_columns]
        hashes = np.sort(row_hashes([*time_and_entity, *values], len(tied)))
        if not changes(hashes).all():
            return True
    return False


def trigger_frame(events: Events, rules: Sequence[Rule], outcomes: Sequence[Triggers]) -> pd.DataFrame:
    """Whether each entity triggers each rule: a row per entity, sorted by id, and a column per rule."""
    order = np.asarray(pc.sort_indices(events.entity.levels))
    ids = pd.Index(events.entity.levels.take(order).to_pandas(), name=events.schema.roles["entity"])
    columns = {rule.name: outcome.triggered[order] for rule, outcome in zip(rules, outcomes, strict=True)}
    return pd.DataFrame(columns, index=ids)
