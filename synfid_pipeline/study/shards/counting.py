"""Exact counts on a table in shards: of the rules' alerts, of the probes and of the invariants.

A `Scope` is the rows that are counted: all, a class or a segment. `rarest` is the class that precision is about.

Each public function has a private one that `on_each_shard` runs on every shard's rows, `events`, and whose result comes
back as a file. `known` has the values of the windows that look at other entities, which no shard can compute alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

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

_ScopeValues = dict[str, list[str]]
"""For each column that scopes are taken from, the values that are scopes."""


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
    """The rules' outcomes on the whole table, by *cell*: the rows of one entity that are in the same scopes.

    Args:
        sample: Some of the table's entities, for its schema.
        chosen: (entities,), to work on a table of only these.
    """
    values: _ScopeValues = {}
    for scope in scopes:
        if scope.column and scope.value not in values.setdefault(scope.column, []):
            values[scope.column].append(str(scope.value))
    nodes, work = [rule.when for rule in rules], partial(_by_cell, rules, values)
    results = on_each_shard(shards, nodes, work, stage="Running the rules", label=list(values.items()), chosen=chosen)
    cells, alerts = _joined_cells(shards, results, len(rules), chosen)

    # Each cell becomes one row of a table without times.
    entity, rows_per_cell, *codes = map(np.asarray, cells.columns)
    ids = Categories(entity, pa.array(np.arange(shards.entities))).compact()
    columns = {
        name: Categories(of_cell, pa.array([*values[name], OTHER], pa.large_string()))
        for name, of_cell in zip(values, codes, strict=True)
    }
    notes = Notes(dropped_rows=shards.dropped_rows, warnings=shards.warnings)
    events = replace(sample, time=np.zeros(len(entity), np.int64), ids=ids, columns=dict(columns), notes=notes)

    outcomes = []
    for by_shard in alerts:
        alerting_cells = np.concatenate(by_shard)
        by_shard.clear()  # So that only one rule's alerts are in memory twice.
        triggered = np.bincount(ids.codes[alerting_cells], minlength=events.entities) > 0
        outcomes.append(Triggers(triggered, peak=None, alerts=alerting_cells))
    return WholeAlerts(replace(events, origin=None, offsets=None), outcomes, rows_per_cell, shards=shards)


def _joined_cells(
    shards: Shards, results: list[Path], rules: int, chosen: Flags | None
) -> tuple[pa.Table, list[list[np.ndarray]]]:
    """Put the shards' results of `_by_cell`, for so many rules, end to end.

    Returns:
        The cells without their alerts, and with entities numbered as in the whole table.
        By rule and shard, the position of each alert's cell among all cells.
    """
    cells, first_cell = [], 0
    alerts: list[list[np.ndarray]] = [[] for _ in range(rules)]
    for shard, result in enumerate(map(files.read_table, results)):
        if not result.num_columns:  # It has none of the chosen entities.
            continue
        entity_numbers = shards.entity_numbers(shard)
        if chosen is not None:
            entity_numbers = entity_numbers[chosen[entity_numbers]]
        first_of_alerts = result.num_columns - rules
        entity = pa.array(entity_numbers[np.asarray(result[0])])
        cells.append(result.select(range(first_of_alerts)).set_column(0, "entity", entity))

        positions = np.arange(first_cell, first_cell + len(result), dtype=np.int32)
        for by_shard, alerts_per_cell in zip(alerts, result.columns[first_of_alerts:], strict=True):
            by_shard.append(np.repeat(positions, np.asarray(alerts_per_cell)))
        first_cell += len(result)
    return pa.concat_tables(cells), alerts


def _by_cell(rules: Sequence[Rule], values: _ScopeValues, events: Events, known: Known) -> pa.Table:
    """One shard's *cells*, a row for each entity and combination of the scopes' `values`.

    The columns are the entity, the cell's number of rows, its code in each column of `values`, and each rule's alerts.
    """
    codes = [events.columns[name].categories.positions_in(pa.array(values[name])) for name in values]
    # A row's entity and codes are the digits of one number. Beside the values, a code can mean null (-1) or another.
    combination = events.entity.codes.astype(np.int64)
    for code_of_row, levels in zip(codes, values.values(), strict=True):
        combination = combination * (len(levels) + 2) + code_of_row + 1
    cell_of_row, cells = pd.factorize(combination)

    row_of_cell = np.empty(len(cells), np.int64)  # Any one of its rows.
    row_of_cell[cell_of_row] = np.arange(len(cell_of_row))
    columns = [events.entity.codes[row_of_cell], np.bincount(cell_of_row)]
    columns += [code_of_row[row_of_cell].astype(np.int32) for code_of_row in codes]
    for batch in _in_batches(rules):
        for outcome in run_rules(events, batch, alerts=True, known=known):
            alerts_per_cell = np.bincount(cell_of_row[outcome.alerts], minlength=len(cells))
            columns.append(alerts_per_cell.astype(np.int32))
    return pa.table(columns, [str(position) for position in range(len(columns))])


def _in_batches(rules: Sequence[Rule]) -> list[Sequence[Rule]]:
    return [rules[first : first + _RULES_AT_ONCE] for first in range(0, len(rules), _RULES_AT_ONCE)]


def _summed(results: list[Path]) -> np.ndarray:
    """The sum, over the shards' files, of the one column that each has. A shard without rows has none."""
    by_shard = [np.asarray(table[0]) for table in map(files.read_table, results) if table.num_columns]
    return np.asarray(np.sum(by_shard, axis=0))


def counts_of(
    shards: Shards, rules: Sequence[Rule], scopes: Sequence[Scope], rarest: Scope | None, chosen: Flags | None = None
) -> np.ndarray:
    """(field, scope, rule): the rules' `Counts` as one array. Each entity lies in one shard, so they add up."""
    nodes, work = [rule.when for rule in rules], partial(_counts, rules, scopes, rarest)
    results = on_each_shard(shards, nodes, work, stage="Running the probes", label=[scopes, rarest], chosen=chosen)
    return _summed(results).reshape(-1, len(scopes), len(rules))


def _counts(
    rules: Sequence[Rule], scopes: Sequence[Scope], rarest: Scope | None, events: Events, known: Known
) -> pa.Table:
    """One shard's `Counts`, (field, scope, rule), flattened into a column."""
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
    return list(_summed(results) / shards.rows)


def _queued(queues: Sequence[Sequence[Rule]], events: Events, known: Known) -> pa.Table:
    """For each list of rules, the number of one shard's rows on which any of them alerts."""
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
    sums = _summed(results).reshape(len(readable), -1)  # (readable invariant, field of `Tally`)
    tallies = (Tally(*fields) for fields in sums.tolist())
    return [next(tallies) if absent.isdisjoint(invariant.columns) else Tally() for invariant in invariants]


def _tallies(rules: Sequence[Rule], events: Events, known: Known) -> pa.Table:
    """One shard's tallies of invariants that are written as rules: (rule, field of `Tally`), flattened."""
    tallies = []
    for rule in rules:
        [holds] = whole_columns(TableCache(events, dict(known)), [rule.when])
        tallies.append(tally_of(holds.values, events))
    return pa.table({"tallies": np.array(tallies, float).ravel()})
