"""Exact counts on a table in shards: of the rules' alerts, of the probes and of the invariants.

A `Scope` is the rows that are counted: all, a class or a segment. `rarest` is the class that precision is about.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ...compiled import Flags
from ...engine.kernels.rows import TableCache
from ...engine.kernels.sweeping import whole_columns
from ...engine.rules import Rule
from ...engine.triggers import Triggers, run_rules
from ...evaluation.decision.comparison import cut_choices
from ...evaluation.decision.counts import Alerts, count
from ...evaluation.metrics.scopes import Scope
from ...schema.invariants.checking import Tally, as_rule, tally_of
from ...schema.invariants.invariant import Invariant
from ...tables.columns import Categories
from ...tables.events import Events, Notes
from . import files
from .table import Shards
from .windows import Known, on_each_shard

OTHER = "<another value>"
"""Among a scope column's levels, it stands for all values that are no scope."""
_RULES_AT_ONCE = 35
"""It bounds the memory that their alerts take."""


@dataclass(frozen=True, kw_only=True)
class WholeAlerts(Alerts):
    """What rules do on a table in shards. Its `events` have a row for each entity and combination of scopes.

    `weights` says how many rows each stands for, and a rule's alerts list it once for each of those that alerts. So
    it takes memory by the entity and by the alert, and none by the row.
    """

    shards: Shards

    def among(self, chosen: Flags, rules: Sequence[Rule], scopes: Sequence[Scope]) -> Alerts:
        return alerts_of(self.shards, self.events, rules, scopes, chosen)


def alerts_of(
    shards: Shards, sample: Events, rules: Sequence[Rule], scopes: Sequence[Scope], chosen: Flags | None = None
) -> WholeAlerts:
    """The rules' outcomes on the whole table, or on a table of only the `chosen` entities. `sample` has its schema."""
    values: dict[str, list[str]] = {}
    for scope in scopes:
        if scope.column and scope.value not in values.setdefault(scope.column, []):
            values[scope.column].append(str(scope.value))
    nodes, work = [rule.when for rule in rules], partial(_by_cell, rules, values)
    results = on_each_shard(shards, nodes, work, stage="Running the rules", label=list(values.items()), chosen=chosen)

    cells, alerts, first_cell = [], [list[np.ndarray]() for _ in rules], 0
    for number, table in enumerate(map(files.read_table, results)):
        if table.num_columns:
            numbers = shards.entity_numbers(number)
            numbers = numbers if chosen is None else numbers[chosen[numbers]]
            own = table.select(range(2 + len(values)))
            cells.append(own.set_column(0, "entity", pa.array(numbers[np.asarray(table[0])])))
            positions = np.arange(first_cell, first_cell + len(table), dtype=np.int32)
            for of_rule, per_cell in zip(alerts, table.columns[own.num_columns :], strict=True):
                of_rule.append(np.repeat(positions, np.asarray(per_cell)))
            first_cell += len(table)

    entity, weights, *codes = map(np.asarray, pa.concat_tables(cells).columns)
    ids = Categories(entity, pa.array(np.arange(shards.entities))).compact()
    columns = {
        name: Categories(of_cell, pa.array([*values[name], OTHER], pa.large_string()))
        for name, of_cell in zip(values, codes, strict=True)
    }
    notes = Notes(dropped_rows=shards.dropped_rows, warnings=shards.warnings)
    events = replace(sample, time=np.zeros(len(entity), np.int64), ids=ids, columns=dict(columns), notes=notes)
    outcomes = []
    for pieces in alerts:
        alerting = np.concatenate(pieces)
        pieces.clear()
        outcomes.append(Triggers(np.bincount(ids.codes[alerting], minlength=events.entities) > 0, None, alerting))
    return WholeAlerts(replace(events, origin=None, offsets=None), outcomes, weights, shards=shards)


def _by_cell(rules: Sequence[Rule], values: dict[str, list[str]], events: Events, known: Known) -> pa.Table:
    """A row for each entity and combination of the scopes' `values`: those, its rows, and each rule's alerts."""
    codes = [events.columns[name].categories.positions_in(pa.array(values[name])) for name in values]
    cell = events.entity.codes.astype(np.int64)
    for of_row, levels in zip(codes, values.values(), strict=True):
        cell = cell * (len(levels) + 2) + of_row + 1
    cell, distinct = pd.factorize(cell)
    one_row = np.empty(len(distinct), np.int64)
    one_row[cell] = np.arange(len(cell))
    arrays = [events.entity.codes[one_row], np.bincount(cell), *(of_row[one_row].astype(np.int32) for of_row in codes)]
    for batch in _in_batches(rules):
        for outcome in run_rules(events, batch, alerts=True, known=known):
            arrays.append(np.bincount(cell[outcome.alerts], minlength=len(distinct)).astype(np.int32))
    return pa.table(arrays, [str(position) for position in range(len(arrays))])


def _in_batches(rules: Sequence[Rule]) -> list[Sequence[Rule]]:
    return [rules[first : first + _RULES_AT_ONCE] for first in range(0, len(rules), _RULES_AT_ONCE)]


def _summed(results: list[pa.Table]) -> np.ndarray:
    return np.asarray(np.sum([np.asarray(table[0]) for table in results if table.num_columns], axis=0))


def counts_of(
    shards: Shards, rules: Sequence[Rule], scopes: Sequence[Scope], rarest: Scope | None, chosen: Flags | None = None
) -> np.ndarray:
    """(field, scope, rule): the rules' `Counts` as one array. Each entity lies in one shard, so they add up."""
    nodes, work = [rule.when for rule in rules], partial(_counts, rules, scopes, rarest)
    results = on_each_shard(shards, nodes, work, stage="Running the probes", label=[scopes, rarest], chosen=chosen)
    return _summed(list(map(files.read_table, results))).reshape(-1, len(scopes), len(rules))


def _counts(
    rules: Sequence[Rule], scopes: Sequence[Scope], rarest: Scope | None, events: Events, known: Known
) -> pa.Table:
    batches = (Alerts(events, run_rules(events, batch, alerts=True, known=known)) for batch in _in_batches(rules))
    counts = np.concatenate([count(batch, scopes, rarest).to_array() for batch in batches], axis=-1)
    return pa.table({"counts": counts.ravel()})


def counts_when_cut(
    shards: Shards, entities: int, rules: Sequence[Rule], scopes: Sequence[Scope], rarest: Scope | None
) -> np.ndarray:
    """The mean of `counts_of` over the table's cuts to so many entities."""
    choices = cut_choices(shards.entities, entities)
    return np.asarray(np.mean([counts_of(shards, rules, scopes, rarest, chosen) for chosen in choices], axis=0))


def share_queued(shards: Shards, queues: Sequence[Sequence[Rule]]) -> list[float]:
    """For each list of rules, the share of rows on which any of them alerts."""
    nodes = [rule.when for rules in queues for rule in rules]
    label = [len(rules) for rules in queues]
    results = on_each_shard(shards, nodes, partial(_queued, queues), stage="Filling the queues", label=label)
    return list(_summed(list(map(files.read_table, results))) / shards.rows)


def _queued(queues: Sequence[Sequence[Rule]], events: Events, known: Known) -> pa.Table:
    queued = np.zeros((len(queues), len(events)), bool)
    for flags, rules in zip(queued, queues, strict=True):
        for outcome in run_rules(events, rules, alerts=True, known=known):
            flags[outcome.alerts] = True
    return pa.table({"rows": queued.sum(axis=1)})


def tallies_of(shards: Shards, sample: Events, invariants: Sequence[Invariant]) -> list[Tally]:
    """Each invariant's tally on the whole table. It is empty if the table lacks a column that it reads."""
    absent = set(sample.notes.absent)
    readable = [invariant for invariant in invariants if absent.isdisjoint(invariant.columns)]
    if not readable:
        return [Tally()] * len(invariants)
    rules = [as_rule(invariant.condition, sample) for invariant in readable]
    nodes = [rule.when for rule in rules]
    results = on_each_shard(shards, nodes, partial(_tallies, rules), stage="Checking the invariants", label=None)
    sums = iter(_summed(list(map(files.read_table, results))).reshape(len(readable), -1).tolist())
    return [Tally(*next(sums)) if absent.isdisjoint(invariant.columns) else Tally() for invariant in invariants]


def _tallies(rules: Sequence[Rule], events: Events, known: Known) -> pa.Table:
    outcomes = (whole_columns(TableCache(events, dict(known)), [rule.when])[0] for rule in rules)
    return pa.table({"tallies": np.array([tally_of(outcome.values, events) for outcome in outcomes], float).ravel()})
