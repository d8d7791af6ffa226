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

    long_parts = [part for part in trace.parts if len(part) > _WIDEST_HEADING]
    part_headings = [f"[{long_parts.index(part) + 1}]" if part in long_parts else part for part in trace.parts]
    first_alert = min(alerting, default=0)
    start = max(0, min(first_alert - MOST_ROWS // 2, len(trace.rows) - MOST_ROWS))
    shown = trace.rows[start : start + MOST_ROWS]
    cells = ([_cell(row.time), *map(_cell, row.values), "ALERT" if row.alerts else ""] for row in shown)
    terminal.table(["Time", *part_headings, "Alert"], cells, numbers=range(1, len(part_headings) + 1))
    for number, part in enumerate(long_parts, 1):
        terminal.say(f"[{number}] {part}")
    if len(shown) < len(trace.rows):
        terminal.say(f"These are rows {start + 1:,} to {start + len(shown):,}. --json gives all.", "dim")


def _cell(value: Value) -> str:
    """A value as the table shows it. Whole and large numbers keep their digits, since they may be ids or times."""
    if isinstance(value, float):
        return f"{value:.15g}" if value % 1 == 0 or abs(value) >= 1e6 else f"{value:.8g}"
    return value if isinstance(value, str) else {None: "null", True: "true", False: "false"}[value]
