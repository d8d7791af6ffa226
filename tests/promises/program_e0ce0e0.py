"""A user's program that follows the Python page and the tutorial of release e0ce0e0, on simulated payments."""

import json
from pathlib import Path

import pandas as pd

import synfid_pipeline as synfid
from tests.promises.program_531ab2f import cli, keys, table

COLUMNS = {name: name for name in ("entity", "time", "label", "amount", "merchant")}
ROLE_FLAGS = "--entity entity --time time --label label --amount amount"
BIG_DAY = {"name": "big_day", "action": "review", "window": "24h", "when": "sum(amount) > 100"}
CONFIG = {
    "real": "payments.csv",
    "holdout": "holdout.csv",
    "columns": COLUMNS,
    "timezone": "Europe/Paris",
    "derive": {"large": "amount > 50"},
    "ignore": ["device"],
    "segments": ["large"],
    "rules": ["my_rules.yaml"],
    "assignment": "learned",
    "tolerance": 0.2,
    "layers": dict.fromkeys(["P2", "P3", "time", "columns", "downstream"], False),
    "gates": {"classes": {"1": {"b_vr": 1}}},
    "generators": {"ctgan": "ctgan.parquet"},
}


def write_inputs():
    names = [*COLUMNS, "device"]
    table(0)[names].to_csv("payments.csv", index=False)
    table(1, scale=9)[names].drop(columns="entity").to_parquet("ctgan.parquet")
    table(2)[names].eval("entity = entity + 100").to_csv("holdout.csv", index=False)


def functions():
    """What the Python functions give: their results by name, and the figures that no version may move."""
    rules = [BIG_DAY, {"name": "late", "when": "hour() > 20"}]
    reading = {"columns": COLUMNS, "timezone": "Europe/Paris", "derive": CONFIG["derive"], "ignore": ["device"]}
    result = synfid.evaluate(
        "payments.csv", {"ctgan": "ctgan.parquet"}, rules=BIG_DAY, layers=["copying"], tolerance=0.3,
        holdout="holdout.csv", gates={"decision": "fit"}, **reading,
    )  # fmt: skip
    result.write_report("report.html")
    linked = synfid.link_entities("payments.csv", "ctgan.parquet", seed=1, **reading)
    exact = {
        "triggers": synfid.trigger_table("payments.csv", rules=rules, **reading).sum().to_dict(),
        "sampled entities": len(synfid.trigger_table("payments.csv", rules=rules, sample=0.5, **reading)),
        "alerts": synfid.alert_table("payments.csv", rules=rules, **reading).sum().to_dict(),
        "rules that are off": sorted(set(result.to_frame().query("status == 'off'")["rule"])),
        "failed gates": len(result.to_dict()["results"][0]["failed_gates"]),
        "linked": [len(linked), sorted(linked)],
    }
    return {"evaluate": result.to_dict(), "frame": dict.fromkeys(result.to_frame())}, exact


def tutorial(upgraded):
    """What the commands print and write, by name. It leaves a project that was run twice in the current folder."""
    cli("init study --real payments.csv --synthetic ctgan=ctgan.parquet --entity entity")
    cli(f"link payments.csv ctgan.parquet {ROLE_FLAGS} --output linked.parquet")
    Path("synfid.yaml").write_text(json.dumps(CONFIG))
    Path("my_rules.yaml").write_text(json.dumps({"rules": [BIG_DAY | {"when": "sum(amount) > 150"}]}))
    cli("run")
    Path("my_rules.yaml").write_text(json.dumps({"rules": [BIG_DAY]}))
    cli("triggers --rule big_day --entity 7")
    outputs = {command: cli(f"{command} --json") for command in ("triggers", "run --dry-run", "run", "compare")}
    outputs["explain"] = cli("explain ctgan big_day --json")
    outputs["schema"] = dict.fromkeys(json.loads(cli("schema config"))["properties"])
    # CHANGELOG.md: "`synfid export` needs `--with-real` to write the `real_` files".
    cli("export ctgan --to export --format csv" + (" --with-real" if upgraded else ""))
    for file in [*Path("results").iterdir(), *Path("export").iterdir()]:
        outputs[str(file)] = dict.fromkeys(pd.read_csv(file) if file.suffix == ".csv" else [])
    return outputs


def run(*, upgraded):
    """Run in the current folder, with CHANGELOG.md's upgrade steps if `upgraded`.

    Returns the keys that it saw, and the figures that no version may move.
    """
    write_inputs()
    results, exact = functions()
    return {"exact": exact, "keys": sorted(keys(results | tutorial(upgraded)))}
