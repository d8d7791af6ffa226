"""Markers in every column of the real table must reach nothing that is meant to be shared."""

import base64
import re
import sys
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import yaml

from synfid_pipeline.cli.main import COMMANDS
from synfid_pipeline.config.project import Project
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.pipeline.history import opened

MARKERS = {
    "card": "zqcard",
    "merchant": "zqmerchant",
    "payment_method": "zqmethod",
    "ip": "zqip",
    "device": "zqdevice",
    "country": "zqcountry",
    "memo": "zqmemo",
    "secret": "zqsecret",
    "amount": 73914.62,
    "account_age": 8642197,
    "latitude": 61.738291,
    "longitude": 27.519374,
}
ONE_CELL = {"is_fraud": "zqlabel", "lines": "ask zqlines", "time": pd.Timestamp("2025-03-03 03:37:41")}
SPELLINGS = [
    "zq(card|merchant|method|ip|device|country|memo|secret|label|lines)",
    "73,?914\\.6",
    "8,?642,?197",
    "61\\.73829",
    "27\\.51937",
    "03-03[ T]03:37:41",
]
RULES = [
    {"name": "any", "when": "amount > 0", "tolerance": 9},  # A handover takes one rule that is fit.
    {"name": "burst", "window": "1h", "when": "count() > 2"},
    {"name": "spend", "window": "24h", "when": "sum(amount) > 200 and account_age < 10000000 and latitude > longitude"},
    *(
        {"name": f"many_{name}", "window": "30d", "when": f"distinct({name}) > 1"}
        for name in ("merchant", "payment_method", "ip", "device", "country", "memo", "lines")
    ),
]
NOT_RUN = {"demo", "schema", "refit", "ui", "worker"}
"""The first three read no table of the user's, and the others only serve what `run` does."""


def drawn(seed):
    rows = simulate(150, seed, largest=30).astype(object)
    return rows.assign(
        card=f"s{seed}_" + rows["card"].astype(str), lines=rows.index % 7, memo=rows["country"] + " shop"
    )


def marked():
    """One entity holds the markers. It is the largest, so that they are the commonest values of many columns."""
    rows = drawn(0).assign(secret="none")
    busy = rows.sample(len(rows) // 3, random_state=0).assign(**MARKERS).astype({"lines": object})
    busy["time"] += pd.Timedelta(minutes=97)
    for row, (name, value) in enumerate(ONE_CELL.items()):
        busy.iloc[row, busy.columns.get_loc(name)] = value
    return pd.concat([rows, busy])


def as_text(file):
    if file.suffix != ".parquet":
        return file.read_text()
    table = pq.read_table(file)
    return f"{table.schema.metadata}\n{table.to_pandas().to_csv()}"


def with_images_decoded(text):
    images = re.findall(r"data:image/svg\+xml;base64,([\w+/=]+)", text)
    return re.sub(r"base64,[\w+/=]+", "", text) + "".join(base64.b64decode(image).decode() for image in images)


def dagster_metadata(config):
    with opened(Project.load(config)) as instance:
        events = [entry.dagster_event for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]
    shown = {"ASSET_MATERIALIZATION", "ASSET_OBSERVATION", "ASSET_CHECK_EVALUATION"}
    return "\n".join(repr(event.event_specific_data) for event in events if event and event.event_type_value in shown)


def test_no_command_puts_a_real_value_into_anything_that_is_shared(tmp_path, synfid, monkeypatch):
    monkeypatch.chdir(tmp_path)
    marked().to_csv("real.csv", index=False)
    # It differs enough for every rule to be explained, with plots of its columns.
    other = drawn(1)
    other = other.assign(**{name: other[name].iloc[0] for name in ("merchant", "payment_method", "country", "memo")})
    other.to_csv("other.csv", index=False)
    other.drop(columns="card").to_csv("rows.csv", index=False)
    Path("rules.yaml").write_text(yaml.safe_dump({"rules": RULES}))
    flags = [f"--{role.replace('_', '-')}={name}" for role, name in ROLES.items()] + ["--ignore", "secret"]
    printed, ran = {}, set()

    def run(command, *arguments, status=0):
        outcome = synfid(command, *arguments)
        assert outcome.status == status, outcome.err
        ran.add(command)
        if "--json" in arguments or command == "sql":
            printed[command] = outcome.out

    run("init", "shared/start", "--real", "real.csv", "--synthetic", "other=other.csv", *flags)
    failing = [sys.executable, "-c", "import sys; sys.exit(open('real.csv').readlines()[-1])"]
    config = {
        "real": "real.csv",
        "columns": ROLES,
        "ignore": ["secret"],
        "rules": ["rules.yaml"],
        "segments": ["country", "payment_method"],
        "generators": {"other": "other.csv", "copy": "real.csv", "failing": {"command": [*failing, "{output}"]}},
        "baseline": {"repeats": 5},
        "output": "shared/results",
    }
    Path("synfid.yaml").write_text(yaml.safe_dump(config))
    run("run", "--json", status=2)
    run("describe", "--json")
    run("triggers", "--json")
    run("explain", "other", "many_payment_method", "--json")
    run("compare", *["shared/results/summary.json"] * 2, "--json")
    run("sql", "--table", "payments")
    run("export", "other", "--to", "shared/export")
    run("export", "copy", "--to", "shared/copy", status=1)
    run("handover", "copy", "--to", "shared/copy", status=1)
    run("link", "real.csv", "rows.csv", "--output", "shared/linked.csv", *flags)
    options = ["--rules", "rules.yaml", "--layers", "columns", "copying", "--report", "shared/evaluated.html", "--json"]
    run("evaluate", "real.csv", "rows.csv", *options, *flags)
    run("generate", "real.csv", "--output", "shared/generated.parquet", "--rules", "rules.yaml", *flags)
    # No rule is fit in a segment that only the marked entity is in.
    simpler = {"segments": [], "generators": {"other": "other.csv"}, "output": "shared/later results"}
    Path("synfid.yaml").write_text(yaml.safe_dump(config | simpler))
    run("handover", "other", "--to", "shared/handover")
    printed["Dagster's metadata"] = dagster_metadata(tmp_path / "synfid.yaml")
    run("clean")
    assert ran | NOT_RUN == set(COMMANDS)

    shared = printed | {str(file): as_text(file) for file in Path("shared").rglob("*") if file.is_file()}
    assert {"shared/results/report.html", "shared/handover/table.parquet"} < set(shared)
    assert "data:image" in shared["Dagster's metadata"]
    assert all(re.search(spelling, Path("real.csv").read_text()) for spelling in SPELLINGS)
    pattern = re.compile(f"({'|'.join([*SPELLINGS, re.escape(str(tmp_path))])}).{{0,60}}")
    matches = {name: pattern.search(with_images_decoded(text)) for name, text in shared.items()}
    assert {name: match.group() for name, match in matches.items() if match} == {}
