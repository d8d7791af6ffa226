import hashlib
import json
from pathlib import Path

import dagster as dg
import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from synfid_pipeline import InputError, alert_table
from synfid_pipeline.api.arguments import rules_of
from synfid_pipeline.config.method import LAYER_NAMES, Partition
from synfid_pipeline.handover import hand_over
from synfid_pipeline.handover.rule_file import rule_file
from synfid_pipeline.handover.withheld import NAMES_AN_ID, NEEDS_A_LIST
from synfid_pipeline.pipeline.definitions import build
from synfid_pipeline.study.steps.results import scorecard
from tests.support import COLUMNS, cards

FILES = ["README.md", "alerts.parquet", "invariants.sql", "load.sql", "manifest.json", "rules.sql", "rules.yaml"]
FILES += ["table.parquet"]
ANY_PAYMENT = {"name": "any_payment", "when": "amount > 0", "tolerance": 5}
"""Fit on any table."""
SECRET = "zq7real"


@pytest.fixture
def project(project):
    project.set(layers={name: name == "copying" for name in LAYER_NAMES}, probes=False, generators={"b": "b.parquet"})
    project.rules([ANY_PAYMENT])
    return project


def handed_over(project, dialect="duckdb"):
    hand_over(project.study(), Partition("b", 42), project.path / "out", dialect)
    return project.path / "out", json.loads((project.path / "out/manifest.json").read_text())


def assert_stands_alone(folder, manifest, monkeypatch):
    """Both forms of the rules give the alerts, row for row."""
    monkeypatch.chdir(folder)
    alerts, names = pd.read_parquet("alerts.parquet"), list(manifest["rules"])
    with duckdb.connect() as connection:
        assert connection.sql(Path("rules.sql").read_text()).df()[names].equals(alerts[names])
    assert alert_table("table.parquet", rules="rules.yaml", **manifest["settings"]).equals(alerts[names])
    monkeypatch.chdir(folder.parent)
    return alerts[names]


def test_the_command_evaluates_writes_the_folder_and_names_its_hashes_in_the_report(project, synfid, monkeypatch):
    cards(seed=2).assign(amount=lambda rows: rows["amount"] * 20).to_parquet(project.path / "b.parquet")
    project.rules([ANY_PAYMENT, {"name": "large", "when": "amount > 200"}])
    folder = project.path / "sent" / "vendor"
    outcome = synfid("handover", "b", "--to", folder, "--config", project.config)
    assert outcome.status == 0
    assert "These constants leave with the rules:\n  any_payment: 0\n  large: 200\n" in outcome.out
    assert sorted(path.name for path in folder.iterdir()) == FILES
    hashes = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in FILES}
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["files"] == {name: hashes[name] for name in FILES if name != "manifest.json"}
    assert (manifest["verdict"], manifest["rules"]) == ("unfit", {"any_payment": "fit", "large": "off"})
    may, may_not = (folder / "README.md").read_text().split("## What it may not")
    assert ("`any_payment`" in may, "`large`" in may, "`large`" in may_not) == (True, False, True)
    assert assert_stands_alone(folder, manifest, monkeypatch).any().all()

    assert "\nIt is off: " in synfid("explain", "b", "large", "--config", project.config).out

    report = project.path / "results/report.html"
    assert all(checksum in report.read_text() for checksum in hashes.values())
    assert "This report is its evidence" in report.read_text()
    cards(seed=3).to_parquet(project.path / "b.parquet")
    scorecard.get(project.study().on(Partition("b", 42)))
    project.study().clean()
    project.study().publish()
    assert hashes["table.parquet"] in report.read_text()
    assert "this report is not its evidence" in report.read_text()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"generators": {"b": "real.csv"}}, "leaks real data"),
        ({"generators": {"b": {"reference": "gaussian_copula"}}}, "is a reference"),
        ({"layers": {"copying": False}}, "the layer `copying` is off"),
        ({"rules": ["rare.yaml"]}, "is fit for no rule"),
    ],
)
def test_a_table_that_may_not_go_is_refused(project, synfid, settings, cause):
    (project.path / "rare.yaml").write_text("[{name: rare, when: amount > 1e9}]")
    project.set(**settings)
    if "reference" not in cause and "layer" not in cause:
        scorecard.get(project.study().on(Partition("b", 42)))
    outcome = synfid("handover", "b", "--to", project.path / "out", "--config", project.config)
    assert (outcome.status, (project.path / "out").exists()) == (1, False)
    assert cause in outcome.err


def test_a_table_that_could_not_be_searched_is_refused(project):
    for name, seed in (("real.parquet", 0), ("b.parquet", 2)):
        cards(seed=seed).head(4)[["card", "time"]].to_parquet(project.path / name)
    project.set(real="real.parquet", columns={"entity": "card", "time": "time"})
    project.rules([{"name": "any", "when": "count() > 0"}])
    with pytest.raises(InputError, match="not known to be clear"):
        handed_over(project)


def test_the_folder_holds_nothing_but_what_was_judged(project, monkeypatch):
    cards().assign(email=SECRET).to_csv(project.path / "real.csv", index=False)
    rows = cards(seed=2).assign(email=SECRET, origin=SECRET, merchant=lambda rows: rows["merchant"].astype(str))
    rows.loc[0, ["time", "merchant"]] = pd.NaT, SECRET
    pq.write_table(pa.Table.from_pandas(rows).replace_schema_metadata({"from": SECRET}), project.path / "b.parquet")
    example = {"rows": [{"time": "2025-01-01", "amount": 1, "merchant": SECRET}], "alerts": True}
    rules = [
        ANY_PAYMENT | {"description": f"As on {SECRET}", "examples": [example], "when": f"paid > 0  # {SECRET}"},
        {"name": "listed", "when": "merchant in blocked"},
        {"name": f"card_of_{SECRET}", "when": "is_known"},
    ]
    features = {"paid": f"units  # {SECRET}", "unused": f"merchant == '{SECRET}'"}
    (project.path / "rules.yaml").write_text(
        yaml.safe_dump({"lists": {"blocked": [SECRET]}, "features": features, "rules": rules}) + f"# {SECRET}"
    )
    project.set(
        ignore=["email"], title=SECRET, derive={"units": f"amount # {SECRET}", "is_known": f"card == '{SECRET}'"}
    )
    folder, manifest = handed_over(project)
    assert manifest["left_out"] == {"withheld_1": NEEDS_A_LIST, "withheld_2": NAMES_AN_ID}
    assert "`withheld_1`" in (folder / "README.md").read_text()
    table = pq.read_table(folder / "table.parquet")
    names = [*cards(), "row_number"]
    assert (len(table), table.column_names, table.schema.metadata) == (len(rows) - 1, names, None)
    texts = [str(table.to_pydict()), *((folder / name).read_bytes().decode("latin-1") for name in FILES)]
    assert not any(SECRET in text or str(project.path) in text for text in texts)
    assert_stands_alone(folder, manifest, monkeypatch)


HISTORY = [
    ANY_PAYMENT,
    {"name": "quick", "when": "since_previous() < 600"},
    {"name": "dearer", "by": ["merchant"], "when": "amount > previous(amount) and online"},
    {"name": "today", "window": "day", "when": "count() > 1 and hour() < 12"},
]


def by_the_hour(rows):
    """With many equal times, and a column of booleans."""
    return rows.assign(time=rows["time"].dt.floor("h"), online=rows["amount"] > 20)


SAVED_AS = {
    "dates": ({}, lambda rows: rows),
    "hours": (
        {"time_unit": "h"},
        lambda rows: rows.assign(time=(rows["time"] - pd.Timestamp(0)) // pd.Timedelta("1h")),
    ),
    "parts": (
        {"columns": COLUMNS | {"entity": ["bank", "card"], "time": ["date", "clock"]}, "timezone": "Asia/Tokyo"},
        lambda rows: rows.assign(bank="x", date=rows["time"].dt.date, clock=rows["time"].dt.time).drop(columns="time"),
    ),
}


@pytest.mark.parametrize(("form", "ids"), [("dates", False), ("hours", True), ("parts", True), ("parts", False)])
def test_the_rules_give_the_alerts_however_the_tables_were_saved(project, monkeypatch, form, ids):
    settings, saved = SAVED_AS[form]
    saved(by_the_hour(cards())).to_csv(project.path / "real.csv", index=False)
    saved(by_the_hour(cards(seed=2, ids=ids))).to_csv(project.path / "b.csv", index=False)
    project.set(generators={"b": "b.csv"}, **settings)
    project.rules(HISTORY)
    folder, manifest = handed_over(project)
    assert assert_stands_alone(folder, manifest, monkeypatch).any().all()
    table = pd.read_parquet(folder / "table.parquet")
    assert table[["is_fraud", "amount", "online"]].dtypes.tolist() == [int, float, bool]
    assert table[manifest["settings"]["columns"]["entity"]].notna().all()


def test_two_files_features_of_one_name_both_keep_their_meaning(tmp_path):
    for name, window in (("a", "1h"), ("b", "1d")):
        file = {"features": {"count": f"count(window='{window}')"}, "rules": [{"name": name, "when": "count > 1"}]}
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(file))
    content = rule_file(rules_of([tmp_path, "aml"], COLUMNS).active, COLUMNS, [])
    assert content["features"] == {"count_1": "count(window='1h')", "count_2": "count(window='1d')"}
    assert [rule["when"] for rule in content["rules"][:2]] == ["count_1 > 1", "count_2 > 1"]
    assert content["rules"][2]["description"].startswith("A third payment")


def test_the_asset_writes_a_folder_only_when_asked_and_fails_on_a_leak_only_when_asked_alone(project):
    project.set(generators={"b": "b.parquet", "copy": "real.csv"})
    definitions = build(project.study())
    assert dg.AssetKey("handover") not in definitions.resolve_job_def("evaluate").asset_layer.executable_asset_keys

    def materialize(generator, *names, tags=None, **config):
        """The handover's metadata, or else the run's error."""
        result = definitions.resolve_implicit_global_asset_job_def().execute_in_process(
            run_config={"ops": {"handover": {"config": config}}},
            partition_key=dg.MultiPartitionKey({"generator": generator, "seed": "42"}),
            asset_selection=[dg.AssetKey(name) for name in [*names, "handover"]],
            tags=tags,
            raise_on_error=False,
        )
        if not result.success:
            return result.failure_data_for_node("handover").error.message
        return {
            key: value.value for key, value in result.asset_materializations_for_node("handover")[0].metadata.items()
        }

    assert materialize("b", "scorecard")["handed_over"] is False
    assert materialize("copy", "scorecard", to="handover/copy")["handed_over"] is False
    assert "leaks real data" in materialize("copy")
    assert "keep only the last" in materialize("b", to="handover/{seed}", tags={"dagster/backfill": "of_both"})
    assert not (project.path / "handover").exists()

    assert materialize("b", tags={"dagster/backfill": "of_both"})["folder"] == str(project.path / "handover/b_42")
    assert sorted(path.name for path in (project.path / "handover/b_42").iterdir()) == FILES
    assert materialize("b", "scorecard", to="vendor", format="csv")["handed_over"] is True
    assert (project.path / "vendor/table.csv").exists()
