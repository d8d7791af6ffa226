"""The tables and rules that the speed benchmarks run on."""

from itertools import islice, product
from typing import Any

import pandas as pd
import yaml

from synfid_pipeline.bundle import RULE_PACKS
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate

from .common import RETAIL
from .peers import RULES

COLUMNS = {role: role for role in ("entity", "time", "amount", "merchant", "payment_method")}
FIVE = [rule for rule in yaml.safe_load((RULE_PACKS / "standard.yaml").read_text())["rules"] if rule["name"] in RULES]


def by_role(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.rename(columns={ROLES["entity"]: "entity"})[list(COLUMNS)].astype({"time": "datetime64[us]"})


def cards(times: float = 1) -> pd.DataFrame:
    return by_role(simulate(round(FULL_CARDS * times)))


def retail_lines() -> pd.DataFrame:
    """The country stands in for the payment method."""
    names = ["CustomerID", "InvoiceDate", "UnitPrice", "StockCode", "Country"]
    lines = pd.read_parquet(RETAIL / "lines.parquet", columns=names).set_axis(list(COLUMNS), axis=1)
    return by_role(lines).sort_values("time", kind="stable", ignore_index=True)


def varied_rules(count: int = 100) -> list[dict[str, Any]]:
    """Every function, over eight windows, with filters and two keys. No two rules test the same value."""
    conditions = [
        "count() > 4", "sum(amount) > 1500", "mean(amount) > 250", "max(amount) > 800", "min(amount) < 2",
        "std(amount) > 200", "distinct(merchant) > 6", "distinct(payment_method) > 2", "count(where=amount < 10) > 2",
        "amount > 4 * median(amount, past=True)", "count(by=[entity, merchant]) > 3",
        "since_previous(where=amount > 100) < 60", "amount > 2 * quantile(amount, 0.9, past=True)",
    ]  # fmt: skip
    pairs = islice(product(["10m", "1h", "6h", "24h", "3d", "7d", "30d", "90d"], conditions), count)
    return [{"name": f"rule_{i}", "window": window, "when": when} for i, (window, when) in enumerate(pairs)]
