"""Each form of window against a plain sliding sum, and alerts per row against the trigger table."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from synfid_pipeline import alert_table, trigger_table
from synfid_pipeline.generators.simulator import simulate

from .common import RETAIL, fastest, show, show_targets
from .workloads import COLUMNS, FIVE, cards, retail_lines

ROLES = {role: role for role in ("entity", "time", "amount", "counterparty")}
PLAIN = 'sum(amount, window="24h")'
FORMS = [
    'sum(amount, window="day")',
    'sum(amount, window="week")',
    'sum(amount, window="month")',
    "sum(amount, last=5)",
    'sum(amount, last=1000, window="24h", where=amount > 20)',
    'sum(amount, window="24h", by=[entity, floor(amount / 100)])',
    'sum(amount, window="24h", by={counterparty: entity})',
    'sum(amount, window="day", by={counterparty: entity})',
    'sum(rule("large"), window="30d")',
]


def tables() -> dict[str, pd.DataFrame]:
    """Every row pays another entity, and the clocks change within each span."""
    usual = simulate().rename(columns={"card": "entity"}).astype({"time": "datetime64[us]"})
    draw = np.random.default_rng(0)
    usual["counterparty"] = draw.permutation(usual["entity"])
    time = np.datetime64("2025-03-15", "us") + np.sort(draw.integers(30 * 86400, size=10**6)) * 10**6
    one = pd.DataFrame({"entity": 1, "time": time, "amount": draw.choice(usual["amount"], 10**6), "counterparty": 1})
    found = {"The simulator": usual[list(ROLES)], "One key, a million rows": one}
    return {name: rows.assign(time=rows["time"].dt.tz_localize("UTC")) for name, rows in found.items()}


def _rules(value: str) -> list[dict[str, Any]]:
    return [{"name": "r", "when": f"{value} > 1000"}, *[{"name": "large", "when": "amount > 100"}] * ("rule(" in value)]


def forms(table: pd.DataFrame) -> dict[str, float]:
    run = partial(trigger_table, table, columns=ROLES, timezone="Europe/London")
    times = fastest({value: partial(run, rules=_rules(value)) for value in [PLAIN, *FORMS]}, 9)
    return {value: times[value] / times[PLAIN] for value in FORMS}


def alerts(table: pd.DataFrame) -> float:
    times = fastest(
        {f.__name__: partial(f, table, columns=COLUMNS, rules=FIVE) for f in (trigger_table, alert_table)}, 15
    )
    return times["alert_table"] / times["trigger_table"]


def main() -> None:
    logging.getLogger("synfid").setLevel(logging.ERROR)
    ratios = {name: forms(table) for name, table in tables().items()}
    show([f"Over `{PLAIN}`", *ratios], ([f"`{f}`", *(f"{own[f]:.2f}" for own in ratios.values())] for f in FORMS))
    workloads = {"simulator": cards()} | ({"retail lines": retail_lines()} if RETAIL.exists() else {})
    targets = [(f"{name}: the dearest form", max(own.values()), "at most", 2.0) for name, own in ratios.items()]
    targets += [(f"Alerts over triggers, {name}", alerts(rows), "at most", 1.5) for name, rows in workloads.items()]
    show_targets(targets)


if __name__ == "__main__":
    main()
