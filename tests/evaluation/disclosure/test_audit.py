import sys

import numpy as np
import pytest

from benchmarks import leaky
from benchmarks.audit import audited, said
from synfid_pipeline import InputError, evaluate
from synfid_pipeline.config.method import Partition
from synfid_pipeline.evaluation.disclosure.audit.attacks import by_lot, drawn_in_blocks
from synfid_pipeline.handover import hand_over
from synfid_pipeline.handover.export import Refused
from synfid_pipeline.study.steps.decision import decided
from tests.support import COLUMNS, RULES, cards


@pytest.mark.parametrize("leak", leaky.LEAKY)
def test_each_kind_of_leak_is_named(leak):
    assert leak in said(audited(leaky.LEAKY[leak], 0))


@pytest.mark.parametrize("generate", leaky.BLURRED_RENTS.values(), ids=leaky.BLURRED_RENTS)
def test_a_rent_is_named_though_no_amount_equals_it(generate):
    assert "the amount of a rent" in said(audited(generate, 0))


def test_a_careful_generator_passes_with_every_kind_of_canary_planted():
    outcome = audited(leaky.careful, 0)
    assert (outcome.state, "did not allow" in outcome.detail.coverage) == ("nothing_found", False)


def test_the_draw_of_lots_gives_exact_chances():
    assert by_lot("", np.array([5.0, 4, 1, 1, 1]), 2).excess[:3] == (1, 0.5, pytest.approx(1 / 10))
    assert by_lot("", np.array([5.0, 1, 1, 1, 1]), 2).excess.p_value == pytest.approx(4 / 10)
    assert by_lot("", np.zeros(5), 2).excess.p_value == 1
    assert by_lot("", np.array([[5.0, 1, 1], [9, 8, 8]])).excess.p_value == pytest.approx(1 / 9)


def test_the_canaries_of_one_kind_make_no_crowd():
    drawn = drawn_in_blocks(50, 12, np.random.default_rng(0))
    assert drawn.shape == (12, 4)
    assert (drawn[1:].min(axis=1) > drawn[:-1].max(axis=1)).all()
    assert len(set(drawn.argmin(axis=1))) > 1


@pytest.mark.parametrize(("people", "outcome"), [(60, "not_run"), (150, "nothing_found")])
def test_the_model_is_audited_unless_the_table_is_too_small(people, outcome):
    ours = {"ours": {"model": "histories", "calibrate": False}}
    summary = evaluate(cards(people), ours, columns=COLUMNS, rules=RULES, layers="copying", probes=False).to_dict()
    disclosure = summary["results"][0]["decision"]["disclosure"]
    assert (disclosure["verdict"], disclosure["searches"]["audit"]) == ("clear", outcome)
    assert ("takes 100 real people" in disclosure["details"]["audit"]["coverage"]) == (outcome == "not_run")


KEEPS_MERCHANTS = """
import sys, pyarrow.csv, pyarrow.parquet as pq
real, table = pyarrow.csv.read_csv(sys.argv[1]), pq.read_table("b.parquet")
merchants = real["merchant"].take([row * 7 % len(real) for row in range(len(table))])
pq.write_table(table.drop(["merchant"]).append_column("merchant", merchants), sys.argv[2])
open("calls", "a").write("x")
"""


def test_a_command_that_fails_the_audit_leaks_with_every_seed_and_is_not_handed_over(project):
    cards(300).to_csv(project.path / "real.csv", index=False)
    command = {"command": [sys.executable, "-c", KEEPS_MERCHANTS, "{real}", "{output}"], "audit": True}
    project.set(generators={"it": command}, layers={"copying": True}, seeds=[1, 2], probes=False)
    study = project.study()
    disclosure = decided(study.work, study.config.partitions)[0].disclosure
    assert (disclosure.verdict, disclosure.named("found")) == ("leaks", ["audit"])
    assert "kinds: {merchant: category}" in disclosure.findings[0].text
    with pytest.raises(Refused, match="In the audit"):
        hand_over(project.study(), Partition("it", 2), project.path / "out", "duckdb")
    assert (project.path / "calls").read_text() == "x" * 4  # Once for each seed, and twice for their one audit.


NOTES_ITS_RULES = """
import shutil, sys, yaml
shutil.copy("b.parquet", sys.argv[2])
rules = [rule for entry in sys.argv[3:] for rule in yaml.safe_load(open(entry))["rules"]]
open("calls", "a").write(f"{len(rules)} ")
"""


def test_a_command_gets_the_rules_and_in_the_audit_the_made_up_ones_too(project):
    cards(300).to_csv(project.path / "real.csv", index=False)
    command = {"command": [sys.executable, "-c", NOTES_ITS_RULES, "{real}", "{output}", "{rules}"], "audit": True}
    (project.path / "own.yaml").write_text("rules: [{name: large, when: amount > 50}]")
    project.set(generators={"it": command}, rules=["own.yaml"], layers={"copying": True}, seeds=[1], probes=False)
    study, partition = project.study(), Partition("it", 1)
    decided(study.work, [partition])
    assert (project.path / "calls").read_text() == "1 49 49 "

    before = study.work.inputs.command_key(partition)
    (project.path / "own.yaml").write_text("rules: [{name: large, when: amount > 60}]")
    assert project.study().work.inputs.command_key(partition) != before


@pytest.mark.parametrize(("argument", "advice"), [("./own.yaml", "as {rules}"), ("--rules={rules}", "by itself")])
def test_a_command_that_the_audit_could_not_give_its_rules_is_refused(project, argument, advice):
    command = {"command": ["make", "{real}", "{output}", argument], "audit": True}
    project.set(generators={"it": command}, rules=["own.yaml"])
    with pytest.raises(InputError, match=advice):
        project.study()


def test_a_command_that_cannot_be_given_other_rows_is_not_audited(project):
    project.set(generators={"it": {"command": ["make", "{output}"], "audit": True}})
    with pytest.raises(InputError, match="needs a command that trains on"):
        project.study()
