"""Provenance, the summaries that are kept, and `synfid compare`."""

import json

import pytest

from synfid_pipeline.config.method import Partition
from synfid_pipeline.study.records import history
from synfid_pipeline.study.records.changes import changes, read_summary
from synfid_pipeline.study.steps.results import scorecard
from tests.support import RULES, Folder, cards


def publish(project, *generators):
    study = project.study()
    for partition in study.config.select(generators, []):
        scorecard.get(study.on(partition))
    study.publish()


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    project = Folder.create(tmp_path_factory.mktemp("first") / "project")
    project.set(generators={"b": "b.parquet"}, layers=dict.fromkeys(project.get("layers"), False))
    publish(project)
    return project


@pytest.fixture
def project(first, tmp_path):
    return first.copy(tmp_path / "moved", results=True)


def kept(project):
    return len(list(project.study().history.folder.iterdir()))


def test_a_worse_decision_exits_1_naming_the_input_the_rule_and_the_move(project, first, synfid):
    cards().to_parquet(project.path / "b.parquet")  # Every rule is fit on the real table itself.
    publish(project)
    cards().eval("amount = amount * 9").to_parquet(project.path / "b.parquet")
    publish(project)
    found = (outcome := synfid("compare", "--config", project.config, "--json")).json
    assert (outcome.status, found["inputs"]) == (1, [{"kind": "generator", "name": "b", "change": "changed"}])
    assert found["decisions"] == [{"generator": "b", "old": "fit", "new": "unfit", "worse": True}]
    assert found["rules"] == [{"generator": "b", "rule": "spend", "old": "fit", "new": "off"}]
    assert {move["rule"] for move in found["moves"] if move["beyond_noise"]} - {None} == {"spend"}
    assert "b: fit -> unfit (worse)" in synfid("compare", "--config", project.config).out
    files = [own.path / "results" / "summary.json" for own in (project, first)]
    assert synfid("compare", *files).status == 0


def test_another_draw_of_the_same_generator_moves_nothing_beyond_noise(project, synfid):
    cards(seed=3).to_parquet(project.path / "b.parquet")
    publish(project)
    assert {move["beyond_noise"] for move in synfid("compare", "--config", project.config, "--json").json["moves"]} == {
        False
    }


def test_a_rules_meaning_and_a_setting_are_inputs_but_wording_is_not(project, synfid):
    project.rules([RULES[0] | {"description": "Reworded"}, RULES[1] | {"when": "sum(amount) > 301"}])
    project.set(tolerance=0.3)
    cards().iloc[1:].to_csv(project.path / "real.csv", index=False)
    publish(project)
    found = synfid("compare", "--config", project.config, "--json").json["inputs"]
    assert [own["name"] for own in found] == ["the real table", "spend", "tolerance"]


def test_only_a_changed_summary_is_kept_and_only_so_many(project, monkeypatch):
    monkeypatch.setattr(history, "KEPT", 3)
    (project.path / "results" / "summary.json").unlink()
    publish(project)
    assert kept(project) == 1
    for title in "wxyz":
        project.set(title=title)
        publish(project)
    assert [entry.content["title"] for entry in project.study().history.entries()] == ["x", "y", "z"]
    assert kept(project) == 3


def test_a_summary_with_results_missing_does_not_hide_a_worse_decision(project, synfid):
    (project.path / "b.parquet").unlink()
    project.study().publish()
    project.set(title="Still missing")
    project.study().publish()
    cards(seed=2).eval("amount = amount * 9").to_parquet(project.path / "b.parquet")
    publish(project)
    assert project.study().changes().worse
    assert synfid("compare", "--config", project.config).status == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "does not exist"), ("{", "is not readable JSON"), ("[]", "not a summary"), ("{}", "leaderboard")],
)
def test_what_is_no_summary_is_refused(first, synfid, tmp_path, content, message):
    if content:
        (tmp_path / "old.json").write_text(content)
    outcome = synfid("compare", tmp_path / "old.json", first.path / "results" / "summary.json")
    assert (outcome.status, message in outcome.err) == (2, True)


def test_provenance_holds_hashes_and_no_path(first):
    provenance = first.summary["provenance"]
    assert (list(provenance["rules"]), list(provenance["inputs"]["b"])) == (["burst", "spend"], ["42"])
    assert len(provenance["real"]) >= 32
    assert "/" not in json.dumps(provenance)


def test_a_failed_generator_is_not_called_removed_and_compare_does_not_exit_0(project, first, synfid):
    (project.path / "b.parquet").unlink()
    (study := project.study()).record_failure(Partition("b", 42), "b.parquet does not exist")
    study.publish()
    files = [folder.path / "results" / "summary.json" for folder in (first, project)]
    for arguments in (["--config", project.config], files):
        outcome = synfid("compare", *arguments)
        assert (outcome.status, "removed" in outcome.out) == (2, False)
        assert "generator b: failed" in outcome.out
        assert "b: fit -> failed" in outcome.out


@pytest.mark.parametrize(
    ("old", "new", "worse"),
    [
        ("clear", "leaks", True),
        ("clear", "unchecked", True),
        ("unchecked", "leaks", True),
        ("leaks", "clear", False),
        (None, "leaks", True),
        (None, "unchecked", False),
        (None, "clear", False),
    ],
)
def test_the_verdict_on_disclosure_can_get_worse_by_itself(old, new, worse):
    def summary(disclosure):
        """Earlier releases gave no such verdict."""
        decision = {"verdict": "unfit", "rules": {}} | ({"disclosure": {"verdict": disclosure}} if disclosure else {})
        return read_summary({"leaderboard": [{"generator": "g", "decision": decision}], "results": []}, "it")

    assert changes(summary(old), summary(new)).worse == worse
