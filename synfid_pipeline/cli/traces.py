"""Prints one rule's parts on one entity's rows, for `synfid triggers --rule --entity`."""

from ..engine.rules import Rule
from ..engine.tracing import Trace, Value
from ..report import terminal
from ..results.summary import FORMAT
from .console import print_json

MOST_ROWS = 500
_WIDEST_HEADING = 24
"""A longer part is headed by a number, and spelt out below the table."""


def show_trace(rule: Rule, entity: str, trace: Trace, *, as_json: bool) -> None:
    """Print a rule's trace for the entity of this id: the rows around its first alert as a table, or all as JSON."""
    if as_json:
        rows = [row._asdict() for row in trace.rows]
        print_json({"format": FORMAT, "rule": rule.name, "entity": entity, "parts": trace.parts, "rows": rows})
        return
    alerting = [position for position, row in enumerate(trace.rows) if row.alerts]
    terminal.say(f"{rule.name}: {rule.text.when.strip()}", "bold")
    terminal.say(f"Entity {entity} alerts on {len(alerting):,} of its {len(trace.rows):,} rows.\n")

    # The first alert is in the middle of the rows shown, as far as the history's ends allow.
    centred_start = min(alerting, default=0) - MOST_ROWS // 2
    latest_start = len(trace.rows) - MOST_ROWS
    start = max(0, min(centred_start, latest_start))
    end = min(start + MOST_ROWS, len(trace.rows))
    _show_rows(trace, start, end)
    if end - start < len(trace.rows):
        terminal.say(f"These are rows {start + 1:,} to {end:,}. --json gives all.", "dim")


def _show_rows(trace: Trace, start: int, end: int) -> None:
    """Print these rows of the trace, with a column for each *part* of the rule, such as `count("1h")`."""
    long_parts = [part for part in trace.parts if len(part) > _WIDEST_HEADING]
    headings = [f"[{long_parts.index(part) + 1}]" if part in long_parts else part for part in trace.parts]
    cells = ([_cell(row.time), *map(_cell, row.values), "ALERT" if row.alerts else ""] for row in trace.rows[start:end])
    terminal.table(["Time", *headings, "Alert"], cells, numbers=range(1, len(headings) + 1))
    for number, part in enumerate(long_parts, 1):
        terminal.say(f"[{number}] {part}")


def _cell(value: Value) -> str:
    """A value as the table shows it. Whole and large numbers keep their digits, since they may be ids or times."""
    if isinstance(value, float):
        return f"{value:.15g}" if value % 1 == 0 or abs(value) >= 1e6 else f"{value:.8g}"
    return value if isinstance(value, str) else {None: "null", True: "true", False: "false"}[value]
