"""A user's program that follows the tutorial and the pages on Python, SQL and the handover of release cb58b0d."""

import hashlib
import json
import re
from contextlib import chdir
from pathlib import Path

import duckdb
import pandas as pd

import synfid_pipeline as synfid
from tests.promises.program_531ab2f import cli, keys, table

COLUMNS = {name: name for name in ("entity", "time", "label", "amount")}
RULES = [
    {"name": "any_payment", "when": "amount > 0", "tolerance": 5},
    {"name": "big_day", "description": "Over 100 in a day", "window": "24h", "when": "sum(amount) > 100"},
    {"name": "quick", "when": "since_previous() < 3600"},
]
CONFIG = {
    "real": "payments.csv",
    "columns": COLUMNS,
    "rules": ["my_rules.yaml"],
    "tolerance": 0.2,
    "probes": False,
    "layers": dict.fromkeys(["P1", "P2", "P3", "time", "columns", "downstream"], False),
    "generators": {"other": "other.parquet"},
}


def write_inputs():
    table(0)[list(COLUMNS)].to_csv("payments.csv", index=False)
    table(1)[list(COLUMNS)].eval("entity = entity + 100").to_parquet("other.parquet")
    Path("my_rules.yaml").write_text(json.dumps({"rules": RULES}))
    Path("synfid.yaml").write_text(json.dumps(CONFIG))


def functions():
    """The figures of `generate` and `rules_to_sql` that no version may move."""
    made = synfid.generate("payments.csv", columns=COLUMNS, rules=RULES, seed=1, scale=2, calibrate=False)
    query = synfid.rules_to_sql(RULES, columns=COLUMNS, table="payments", dialect="duckdb")
    with duckdb.connect() as connection:
        connection.read_csv("payments.csv").create_view("payments")
        alerts = [
            connection.sql(text).aggregate("count(*), sum(big_day), sum(quick)").fetchall()[0]
            for text in (query, cli("sql --table payments --dialect duckdb"))
        ]
    return {"generated columns": list(made), "alerts in SQL": [list(counts) for counts in alerts]}


def receive():
    """What a receiver finds in the current folder: its files by name, and the figures that no version may move."""
    manifest = json.loads(Path("manifest.json").read_text())
    for name, checksum in manifest["files"].items():
        assert hashlib.sha256(Path(name).read_bytes()).hexdigest() == checksum
    with duckdb.connect() as connection:
        result = connection.sql(Path("rules.sql").read_text(encoding="utf-8"))
        expected = connection.read_parquet("alerts.parquet")
        assert result.select(*expected.columns).fetchall() == expected.fetchall()
        result_columns = dict.fromkeys(result.columns)
    alerts = synfid.alert_table("table.parquet", rules="rules.yaml", **manifest["settings"])
    assert alerts.equals(pd.read_parquet("alerts.parquet")[list(alerts)])
    found = {file.name: {} for file in Path().iterdir()} | {"manifest.json": manifest, "rules.sql": result_columns}
    found |= {name: dict.fromkeys(pd.read_parquet(name)) for name in ("table.parquet", "alerts.parquet")}
    return found, {"rows": manifest["rows"], "alerts in the folder": alerts.sum().to_dict()}


def run(*, upgraded):
    """Run in the current folder, with CHANGELOG.md's upgrade steps if `upgraded`.

    Returns the keys that it saw, and the figures that no version may move.
    """
    write_inputs()
    exact = functions()
    cli("generate payments.csv --entity entity --time time --amount amount --no-calibrate --output synthetic.csv")
    cli("handover other --to vendor --dialect postgres")
    cli("handover other --seed 42 --to vendor")
    summary = Path("results/summary.json").read_text()
    if upgraded:  # CHANGELOG.md: "A tuned threshold that is too rare to check has `holds: null`, where it had `false`".
        summary = re.sub(r'"holds": ?null', '"holds": false', summary)
    outputs = {"summary": json.loads(summary)}
    outputs["schema"] = dict.fromkeys(json.loads(cli("schema config"))["properties"])
    outputs["synthetic.csv"] = dict.fromkeys(pd.read_csv("synthetic.csv"))
    with chdir("vendor"):
        outputs["vendor"], received = receive()
    return {"exact": exact | received, "keys": sorted(keys(outputs))}
