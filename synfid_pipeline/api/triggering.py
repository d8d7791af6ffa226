"""The rules on one table, with no project and no Dagster."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..config.method import Method
from ..documents import validate
from ..engine.rules import RuleSet, check_names, check_types, columns_of
from ..engine.triggers import has_interchangeable_rows, run_rules, trigger_frame
from ..study import checks
from ..tables.events import Events
from ..tables.loading import column_names, load_for_rules, load_real
from ..tables.sources import Source
from .arguments import Rules, rules_of, source_of


def events_for_rules(source: Source, method: Method, rules: RuleSet, *also: str, alerts: bool = False) -> Events:
    """The columns that the rules read, checked against them. Warnings go to the log."""
    check_names(rules.active, method.columns, column_names(source, method))
    events = load_for_rules(source, method, {*columns_of(rules.active), *also})
    check_types(rules.active, events)
    for warning in events.notes.warnings + checks.date_warnings(events, rules.active):
        logging.getLogger("synfid").warning(warning)
    if has_interchangeable_rows(events, rules.active, alerts=alerts):
        # The other columns then decide which row comes first, as they do in an evaluation.
        return load_real(source, method)
    return events


def trigger_table(
    real: Any, *, columns: Mapping[str, str], rules: Rules = "standard", time_unit: str | None = None
) -> pd.DataFrame:
    """A row per entity, sorted by id, and a boolean column per rule: whether it ever triggers.

    `attrs` holds `skipped_rules` and `dropped_rows`. The arguments are those of `evaluate`.
    """
    method = validate(Method, {"columns": columns, "time_unit": time_unit}, "trigger_table")
    source = source_of(real, "the real table", method.columns["time"])
    rule_set = rules_of(rules, method.columns, source)
    events = events_for_rules(source, method, rule_set)
    frame = trigger_frame(events, rule_set.active, run_rules(events, rule_set.active))
    frame.attrs = {"skipped_rules": rule_set.skipped, "dropped_rows": events.notes.dropped_rows}
    return frame


def alert_table(
    table: Any, *, columns: Mapping[str, str], rules: Rules = "standard", time_unit: str | None = None
) -> pd.DataFrame:
    """A row per input row, in its order and with its index, and a boolean column per rule: whether it alerts there.

    A dropped row is all false. `attrs` and the arguments are those of `trigger_table`.
    """
    method = validate(Method, {"columns": columns, "time_unit": time_unit}, "alert_table")
    source = source_of(table, "the table", method.columns["time"])
    rule_set = rules_of(rules, method.columns, source)
    events = events_for_rules(source, method, rule_set, alerts=True)
    assert events.origin is not None
    flags = np.zeros((len(rule_set.active), len(events) + events.notes.dropped_rows), bool)
    for column, outcome in zip(flags, run_rules(events, rule_set.active, alerts=True), strict=True):
        column[events.origin[outcome.alerts]] = True
    data = table.get("data") if isinstance(table, Mapping) else table
    index = data.index if isinstance(data, pd.DataFrame) else None
    frame = pd.DataFrame(flags.T, index, [rule.name for rule in rule_set.active], copy=False)
    frame.attrs = {"skipped_rules": rule_set.skipped, "dropped_rows": events.notes.dropped_rows}
    return frame
