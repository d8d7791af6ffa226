"""What worked with release 531ab2f keeps working, and what it stored still opens."""

import json
import lzma
import shutil
from pathlib import Path

import dagster as dg

from synfid_pipeline.pipeline import history
from synfid_pipeline.pipeline.definitions import build
from synfid_pipeline.results.summary import Summary
from tests.promises import program
from tests.support import Folder, publish

HERE = Path(__file__).parent


def test_a_program_that_uses_every_function_flag_and_key_of_the_release_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    released, now = json.loads((HERE / "released.json").read_text()), program.run()
    assert len(released["keys"]) > 1000
    assert sorted(set(released["keys"]) - set(now["keys"])) == []
    assert now["exact"] == released["exact"]


def test_a_project_stored_by_the_release_keeps_its_history_and_its_generated_table(tmp_path, synfid):
    shutil.unpack_archive(HERE / "stored.tar.xz", tmp_path)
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


def test_a_summary_of_release_e0ce0e0_opens_whole_and_can_be_compared(project, synfid):
    text = lzma.decompress((HERE / "summary_e0ce0e0.json.xz").read_bytes())
    assert Summary.model_validate_json(text).to_json() == json.loads(text)

    (old := project.path / "old.json").write_bytes(text)
    publish(project.config)
    compared = synfid("compare", old, project.path / "results" / "summary.json", "--json").json
    before = {row["generator"]: row["decision"]["verdict"] for row in json.loads(text)["leaderboard"]}
    assert before.items() <= {change["generator"]: change["old"] for change in compared["decisions"]}.items()
