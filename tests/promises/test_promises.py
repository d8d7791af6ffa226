"""What worked with a release keeps working, after CHANGELOG.md's upgrade steps, and what it stored still opens."""

import json
import lzma
import shutil
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from synfid_pipeline import alert_table
from synfid_pipeline.pipeline import history
from synfid_pipeline.pipeline.definitions import build
from synfid_pipeline.results.handover import Manifest, Receipt
from synfid_pipeline.results.summary import Summary
from tests.promises import program_531ab2f, program_cb58b0d, program_e0ce0e0
from tests.support import Folder, publish

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("release", "program"), [("531ab2f", program_531ab2f), ("e0ce0e0", program_e0ce0e0), ("cb58b0d", program_cb58b0d)]
)
def test_a_program_written_for_a_release_works(release, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    released = json.loads((HERE / f"released_{release}.json").read_text())
    now = program.run(upgraded=True)
    assert len(released["keys"]) > 1000
    missing = set(released["keys"]) - set(now["keys"])
    # The docs of e0ce0e0 promise a metric's `note` only where it was thinned or estimated.
    assert sorted(key for key in missing if "/metrics[]/note" not in key) == []
    assert now["exact"] == released["exact"]


def test_a_project_stored_by_531ab2f_keeps_its_history_and_its_generated_table(tmp_path, synfid):
    shutil.unpack_archive(HERE / "stored_531ab2f.tar.xz", tmp_path)
    project = Folder(tmp_path)
    before = project.summary["results"][0]
    with history.opened(project.study().project) as instance:
        runs, assets = {run.run_id for run in instance.get_runs()}, set(instance.all_asset_keys())
    assert (len(runs), (tmp_path / "calls").read_text()) == (3, "x")

    assert synfid("run", "--config", project.config).status == 0
    assert (tmp_path / "calls").read_text() == "x"
    after = project.summary["results"][0]
    assert (after["rows"], after["scopes"]["all"]["b_vr"]) == (before["rows"], before["scopes"]["all"]["b_vr"])
    assert assets <= build(project.study()).resolve_asset_graph().get_all_asset_keys()
    with history.opened(project.study().project) as instance:
        assert runs < {run.run_id for run in instance.get_runs() if run.is_success}
        records = instance.fetch_materializations(dg.AssetKey("scorecard"), limit=9).records
        assert [(own.partition_key, own.run_id in runs) for own in records] == [("made|42", False), ("made|42", True)]
    compared = synfid("compare", "--config", project.config, "--json")
    assert (compared.status, compared.json["inputs"], compared.json["decisions"][0]["old"]) == (0, None, None)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def run_history(project):
    """The status and the events of each of Dagster's runs, by its id."""
    with history.opened(project.study().project) as instance:
        return {run.run_id: (run.status, instance.all_logs(run.run_id)) for run in instance.get_runs()}


def test_a_project_stored_by_e0ce0e0_opens_whole(tmp_path, synfid):
    shutil.unpack_archive(HERE / "stored_e0ce0e0.tar.xz", tmp_path)
    project = Folder(tmp_path)
    kept = tmp_path / ".synfid" / "synfid" / "summaries"
    summaries, exported, runs = contents(kept), contents(tmp_path / "export"), run_history(project)
    assert len(summaries) == 3
    assert len(runs) >= 3
    assert all(status == dg.DagsterRunStatus.SUCCESS and events for status, events in runs.values())
    for text in summaries.values():
        assert Summary.model_validate_json(text).to_json() == json.loads(text)

    def changed_inputs(*files):
        compared = synfid("compare", *files, "--config", project.config, "--json")
        assert compared.status == 0, compared.err
        return [(change["name"], change["change"]) for change in compared.json["inputs"]]

    assert changed_inputs() == [("made", "added")]
    assert changed_inputs(kept / "000001.json", kept / "000002.json") == [("big_day", "changed")]

    assert synfid("run", "--config", project.config).status == 0
    assert synfid("clean", "--config", project.config).status == 0
    assert (tmp_path / "calls").read_text() == "x", "the command's table was made again"
    assert summaries.items() < contents(kept).items()
    assert contents(tmp_path / "export") == exported
    runs_after = run_history(project)
    assert len(runs_after) > len(runs)
    assert {run_id: runs_after[run_id] for run_id in runs} == runs
    assert changed_inputs() == []
    first_to_now = changed_inputs(kept / "000001.json", tmp_path / "results" / "summary.json")
    assert sorted(first_to_now) == [("big_day", "changed"), ("made", "added")]

    reading = {key: program_e0ce0e0.CONFIG[key] for key in ("columns", "timezone")}
    alerts = alert_table(tmp_path / "export" / "ctgan_42_assigned.csv", rules=tmp_path / "my_rules.yaml", **reading)
    assert alerts["big_day"].tolist() == pd.read_csv(tmp_path / "export" / "ctgan_42_alerts.csv")["big_day"].tolist()


def test_a_handover_by_cb58b0d_is_recognised_replaced_and_remembered(tmp_path, synfid):
    shutil.unpack_archive(HERE / "stored_cb58b0d.tar.xz", tmp_path)
    project, folder = Folder(tmp_path), tmp_path / "vendor"
    sent, runs = contents(folder), run_history(project)
    [receipt] = contents(tmp_path / ".synfid" / "synfid" / "handovers").values()
    for kind, text in ((Manifest, sent["manifest.json"]), (Receipt, receipt), (Summary, project.summary_bytes)):
        assert kind.model_validate_json(text).to_json() == json.loads(text)
    hand_over = ["handover", "other", "--to", folder, "--config", project.config]

    (folder / "rules.sql").write_text("-- Mine")
    assert "was edited after the handover" in synfid(*hand_over).err
    assert contents(folder) == sent | {"rules.sql": b"-- Mine"}

    (folder / "rules.sql").write_bytes(sent["rules.sql"])
    assert synfid(*hand_over).status == 0
    assert contents(folder).keys() == {*sent, "load.sql", "invariants.sql"}
    report = (tmp_path / "results" / "report.html").read_text()
    for manifest in (sent["manifest.json"], contents(folder)["manifest.json"]):
        assert json.loads(manifest)["files"]["table.parquet"] in report
    assert runs.items() < run_history(project).items()


def test_a_summary_of_release_e0ce0e0_opens_whole_and_can_be_compared(project, synfid):
    text = lzma.decompress((HERE / "summary_e0ce0e0.json.xz").read_bytes())
    assert Summary.model_validate_json(text).to_json() == json.loads(text)

    (old := project.path / "old.json").write_bytes(text)
    publish(project.config)
    compared = synfid("compare", old, project.path / "results" / "summary.json", "--json").json
    before = {row["generator"]: row["decision"]["verdict"] for row in json.loads(text)["leaderboard"]}
    assert before.items() <= {change["generator"]: change["old"] for change in compared["decisions"]}.items()
