import pandas as pd
import pyarrow.parquet as pq
import pytest

from synfid_pipeline import (
    InputError,
    assign_synthetic_entities,
    compute_entity_size_distribution,
    evaluate,
    link_entities,
)
from synfid_pipeline.config.method import Partition
from synfid_pipeline.study.steps.real import linker
from synfid_pipeline.study.steps.results import scorecard
from tests.support import COLUMNS, RULES, cards

FLAGS = [f"--{role}={column}" for role, column in COLUMNS.items()]
CARDS = 1200
"""Enough to show that a faultless table is within the tolerance. With a few hundred, its rules stay unchecked."""


@pytest.fixture(scope="module")
def summary():
    rows = cards(CARDS, 1, ids=False)
    tables = {
        "faultless": rows,
        "tripled": rows.assign(amount=rows["amount"] * 3),
        "blocks": {"data": rows, "assignment": "consecutive"},
        "native": cards(CARDS, 1),
    }
    return evaluate(
        cards(CARDS), tables, columns=COLUMNS, rules=RULES, assignment="learned", layers=["P1", "P3"], probes=False
    ).to_dict()


def by_name(entries):
    return {entry["generator"]: entry for entry in entries}


def test_each_result_names_its_assignment(summary):
    expected = {
        "faultless": ("assigned", "learned"),
        "tripled": ("assigned", "learned"),
        "blocks": ("assigned", "consecutive"),
        "native": ("native", None),
    }
    for entries in (summary["results"], summary["leaderboard"]):
        assert {entry["generator"]: (entry["entities"], entry["assignment"]) for entry in entries} == expected


def test_the_consecutive_ratio_stands_beside_the_learned_one(summary):
    board = by_name(summary["leaderboard"])
    assert board["faultless"]["dr_consecutive"] == pytest.approx(board["blocks"]["dr"])
    assert board["blocks"]["dr_consecutive"] is board["native"]["dr_consecutive"] is None
    assert board["faultless"]["dr"] < board["blocks"]["dr"] / 2
    assert board["faultless"]["dr_control"] < board["blocks"]["dr_control"] / 2


def test_a_generator_with_its_own_assignment_scores_as_in_a_project_of_that_assignment(summary):
    alone = evaluate(
        cards(CARDS),
        {"blocks": cards(CARDS, 1, ids=False)},
        columns=COLUMNS,
        rules=RULES,
        layers=["P1", "P3"],
        probes=False,
    )
    assert by_name(summary["results"])["blocks"] == alone.to_dict()["results"][0]


def test_linking_does_not_hide_tripled_amounts(summary):
    faultless, tripled = (by_name(summary["results"])[name] for name in ("faultless", "tripled"))
    assert (faultless["decision"]["rules"]["spend"], tripled["decision"]["rules"]["spend"]) == ("fit", "off")
    assert (faultless["layers"]["P1"]["verdict"], tripled["layers"]["P1"]["verdict"]) == ("within_noise", "degraded")
    assert tripled["diagnosis"][0]["causes"][0]["column"] == "amount"


def test_the_linker_is_a_step_only_where_a_generator_asks_for_it_and_is_shared(project):
    study = project.study()
    before = [task.key for task in study.of_partition(Partition("a", 42))]
    assert linker.tasks(study.work) == []
    project.set(generators={"a": "a.parquet", "c": {"path": "a.parquet", "assignment": "learned"}})
    study = project.study()
    assert [task.key for task in study.of_partition(Partition("a", 42))] == before
    assert scorecard.get(study.on(Partition("c", 42))).assignment == "learned"
    project.set(assignment="learned", seeds=[1, 2])
    project.rules(RULES[:1])
    (task,) = linker.tasks((study := project.study()).work)
    assert task.partition is None
    assert study.store.verified(task.key).suffix == ".parquet"


def test_the_function_the_command_and_the_export_give_the_same_entities(project, synfid, monkeypatch):
    monkeypatch.chdir(project.path)
    expected = link_entities("real.csv", pd.read_parquet("a.parquet"), columns=COLUMNS)
    assert "fitted on real data" in expected.attrs["note"]
    project.set(assignment="learned")
    outcomes = {
        "linked.parquet": synfid("link", "real.csv", "a.parquet", *FLAGS, "--output", "linked.parquet"),
        "export/a_42_assigned.parquet": synfid("export", "a"),
    }
    for file, outcome in outcomes.items():
        assert "fitted on real data" in outcome.err
        assert b"fitted on real data" in pq.read_schema(file).metadata[b"note"]
        pd.testing.assert_frame_equal(pd.read_parquet(file), expected, check_dtype=False)


def test_a_text_file_keeps_its_cells(project, synfid, monkeypatch):
    monkeypatch.chdir(project.path)
    lines = ["time,amount,merchant,is_fraud,note", "2025-02-01 10:00,-5.10,007,0,a b", ",3,8,1,"]
    (project.path / "rows.csv").write_text("\n".join(lines))
    outcome = synfid("link", "real.csv", "rows.csv", *FLAGS, "--output", "linked.csv")
    assert "1 of 2 rows have no time, and get no entity" in outcome.err
    written = (project.path / "linked.csv").read_text().splitlines()
    assert written == [f"{line},{added}" for line, added in zip(lines, ["card", "syn_0", ""], strict=True)]


@pytest.mark.parametrize(("output", "cause"), [("a.parquet", "overwrite the input"), ("x.txt", ".parquet or .csv")])
def test_a_bad_output_is_refused(project, synfid, monkeypatch, output, cause):
    monkeypatch.chdir(project.path)
    outcome = synfid("link", "real.csv", "a.parquet", *FLAGS, "--output", output)
    assert outcome.status == 2
    assert cause in outcome.err


def test_sizes_alone_cannot_give_learned_entities():
    sizes = compute_entity_size_distribution(cards(), "card")
    with pytest.raises(InputError, match="Use link_entities"):
        assign_synthetic_entities(cards(ids=False), sizes, "time", assignment="learned")
