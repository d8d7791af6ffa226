"""The rules on one table, with no project and no Dagster."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..config.method import Method
from ..documents import validate
from ..engine.rules import RuleSet, check_names, check_types, columns_of
from ..engine.triggers import has_interchangeable_rows, run_rules, trigger_frame
from ..study.checks import tables as checks
from ..study.reading import read_for_rules, read_real
from ..tables.events import Events
from ..tables.exporting import given_rows
from ..tables.loading import column_names
from ..tables.sources import Source
from .arguments import Columns, Rules, reading, rules_of, source_of


def events_for_rules(source: Source, method: Method, rules: RuleSet, *also: str, alerts: bool = False) -> Events:
    """Read the columns that the rules need, and check the rules against them. Warnings go to the log.

    Args:
        source: The table.
        method: Its roles and settings.
        rules: Those that will be run.
        also: Further columns to read.
        alerts: The rules will be run for each row's alert, and not only for each entity's trigger.
    """
    check_names(rules.active, method.columns, [*column_names(source, method), method.columns["entity"], *method.derive])
    events = read_for_rules(source, method, {*columns_of(rules.active), *also})
    check_types(rules.active, events)
    for warning in events.notes.warnings + checks.date_warnings(events, rules.active):
        logging.getLogger("synfid").warning(warning)
    if has_interchangeable_rows(events, rules.active, alerts=alerts):
        # The other columns then decide which row comes first, as they do in an evaluation.
        return read_real(source, method)
    return events


def trigger_table(
    real: Any,
    *,
    columns: Columns,
    rules: Rules = "standard",
    time_unit: str | None = None,
    timezone: str | None = None,
    derive: Mapping[str, str] | None = None,
    ignore: Iterable[str] = (),
    sample: float | None = None,
    kinds: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A row per entity, sorted by id, and a boolean column per rule: whether it ever triggers.

    `attrs` holds `skipped_rules` and `dropped_rows`. The arguments are those of `evaluate`.
    """
    method = validate(Method, reading(columns, time_unit, timezone, derive, ignore, sample, kinds), "trigger_table")
    source = source_of(real, "the real table", method.columns["time"], method.ignore)
    rule_set = rules_of(rules, method.columns, source)
    events = events_for_rules(source, method, rule_set)
    frame = trigger_frame(events, rule_set.active, run_rules(events, rule_set.active))
    frame.attrs = {"skipped_rules": rule_set.skipped, "dropped_rows": events.notes.dropped_rows}
    return frame


def alert_table(
    table: Any,
    *,
    columns: Columns,
    rules: Rules = "standard",
    time_unit: str | None = None,
    timezone: str | None = None,
    derive: Mapping[str, str] | None = None,
    ignore: Iterable[str] = (),
    sample: float | None = None,
    kinds: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A row per input row, in its order and with its index, and a boolean column per rule: whether it alerts there.

    A dropped row is all false, and a `sample` has only its own rows. `attrs` and the arguments are those of
    `trigger_table`.
    """
    method = validate(Method, reading(columns, time_unit, timezone, derive, ignore, sample, kinds), "alert_table")
    source = source_of(table, "the table", method.columns["time"], method.ignore)
    rule_set = rules_of(rules, method.columns, source)
    events = events_for_rules(source, method, rule_set, alerts=True)

    # `rows` are the input's positions that a sample kept, or None for all. `places` has each event's place among those.
    rows, places = given_rows(events)
    length = len(events) + events.notes.dropped_rows if rows is None else len(rows)
    flags = np.zeros((len(rule_set.active), length), bool)  # (rule, row)
    for column, outcome in zip(flags, run_rules(events, rule_set.active, alerts=True), strict=True):
        column[places[outcome.alerts]] = True

    data = table.get("data") if isinstance(table, Mapping) else table  # A mapping holds a table with its read options.
    index = data.index if isinstance(data, pd.DataFrame) else None
    if rows is not None:
        index = pd.Index(rows, np.int64) if index is None else index[rows]
    frame = pd.DataFrame(flags.T, index, [rule.name for rule in rule_set.active], copy=False)
    frame.attrs = {"skipped_rules": rule_set.skipped, "dropped_rows": events.notes.dropped_rows}
    return frame
