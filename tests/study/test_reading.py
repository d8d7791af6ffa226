"""Settings that apply to every table: entities of several columns, `derive`, `ignore` and `timezone`."""

import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest

import synfid_pipeline as synfid
from synfid_pipeline import InputError
from synfid_pipeline.config.method import Partition
from synfid_pipeline.handover.export import export
from synfid_pipeline.handover.plain import PlainFiles
from synfid_pipeline.study.steps.results import scorecard
from synfid_pipeline.study.steps.synthetic import synthetic_events
from tests.support import COLUMNS, RULES, cards
from tests.tables import kinds

PAIR = COLUMNS | {"entity": ["card1", "addr1"]}


def split(table):
    return table.assign(card1=table["card"] // 10, addr1=table["card"] % 10).drop(columns="card")


def alerts(table, when, columns=None, **settings):
    table = pd.DataFrame({"card": 1, "time": "2024-07-01 23:30"} | table)
    columns = columns or {"entity": "card", "time": "time"}
    return list(synfid.alert_table(table, columns=columns, rules={"name": "r", "when": when}, **settings)["r"])


def test_parts_of_an_entity_do_not_run_together_and_a_null_in_any_drops_the_row():
    table = {"a": ["1", "12", "1|", "1", "1", None, None], "b": ["23", "3", "x", "|x", "23", "3", "3"]}
    roles = {"entity": ["a", "b"], "time": "time"}
    assert alerts(table, "count() == 1", roles) == [False, True, True, True, False, False, False]
    assert alerts(table, "count(by=[a]) == 3", roles) == [True, False, False, True, True, False, False]


@pytest.mark.parametrize("ids", [True, False])
def test_an_entity_of_two_columns_is_scored_as_one_of_one(ids):
    def result(real, synthetic, columns):
        [own] = synfid.evaluate(real, synthetic, columns=columns, rules=RULES, layers=["columns"]).to_dict()["results"]
        rates = {name: (rule["real"], rule["synthetic"]) for name, rule in own["scopes"]["all"]["rules"].items()}
        return own["entities"], rates if ids else None, [metric["name"] for metric in own["metrics"]], own["warnings"]

    other = cards(seed=1, ids=ids)
    assert result(split(cards()), split(other) if ids else other, PAIR) == result(cards(), other, COLUMNS)


def test_a_repeated_flag_is_an_entity_of_several_columns_but_no_label(synfid, tmp_path):
    split(cards()).to_csv(real := tmp_path / "real.csv", index=False)
    assert synfid("init", tmp_path, "--real", real, "--entity", "card1", "--entity", "addr1").status == 0
    found = synfid("triggers", "--config", tmp_path / "synfid.yaml", "--json").json
    assert found["real"]["scopes"]["all"]["entities"] == 120
    twice = synfid(
        "evaluate", real, real, "--entity", "card1", "--time", "time", "--label", "card", "--label", "amount"
    )
    assert "the role 'label' is given twice" in twice.err


def test_derived_columns_build_on_each_other_and_may_have_a_role():
    table, derive = {"number": ["0412345", "0412399", "5100000"]}, {"bin": "left(number, 5)", "one": "left(bin, 1)"}
    roles = {"entity": "card", "time": "time", "merchant": "bin"}
    assert alerts(table, "count(by=[merchant]) == 2 and one == '0'", roles, derive=derive) == [True, True, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"derive": {"x": "amout * 2"}}, "Did you mean 'amount'"),
        ({"derive": {"x": "sum(amount)"}}, "sees only its own row"),
        ({"derive": {"amount": "1"}}, "already has a column"),
        ({"derive": {"x": "amount"}, "ignore": ["amount"]}, "`ignore` leaves out"),
        ({"ignore": "card"}, "has the role 'entity'"),
        ({"sample": 10}, "sample: .*less than or equal to 1"),
        ({"timezone": "London"}, "timezone"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(settings, message):
    with pytest.raises(InputError, match=message):
        alerts({"amount": [1]}, "count() > 1", **settings)


def test_times_and_the_calendar_are_in_the_same_zone():
    times = {"time": ["2024-07-01 23:30", "2024-07-01T23:30Z"]}
    assert alerts(times, "hour() == 23", timezone="Europe/London") == [True, False]
    assert alerts(times, "day == 2", timezone="Europe/London", derive={"day": "day()"}) == [False, True]


def test_every_setting_is_a_flag_and_applies_to_every_table(synfid, project):
    for name, seed in [("real", 0), ("mine", 1), ("unseen", 2)]:
        cards(seed=seed).assign(note=seed).to_parquet(project.path / f"{name}.parquet")
    project.rules([{"name": "r", "when": "hundreds >= 2"}])
    real, mine, unseen = (project.path / f"{name}.parquet" for name in ("real", "mine", "unseen"))
    flags = ["--entity", "card", "--time", "time", "--layers", "columns", "--json"]
    flags += ["--ignore", "note", "--timezone", "Asia/Tokyo", "--sample", "0.9"]
    flags += ["--derive", "hundreds=floor(amount / 100)", "--rules", project.path / "rules.yaml", "--holdout", unseen]
    summary = synfid("evaluate", real, mine, *flags).json
    names = [metric["name"] for metric in summary["results"][0]["metrics"]]
    assert ("column:hundreds" in names, "column:note" in names) == (True, False)
    assert summary["results"][0]["scopes"]["all"]["rules"]["r"]["synthetic"] > 0
    assert summary["warnings"][0].startswith("This is a sample: 90%")


def test_a_project_with_every_setting_is_scored_and_exported(project):
    split(cards()).to_csv(project.path / "real.csv", index=False)
    generators = {
        "a": "a.parquet",
        "copula": {"reference": "gaussian_copula"},
        "whole": {"reference": "entity_bootstrap"},
    }
    project.set(columns=PAIR, derive={"big": "amount > 100"}, timezone="Asia/Tokyo", generators=generators)
    project.set(segments=["big"], holdout=kinds.sqlite(split(cards(seed=3)), project.path))
    project.rules([{"name": "r", "when": "big != (amount > 100)"}, *RULES])
    for name in generators:
        card = scorecard.get((study := project.study()).on(partition := Partition(name, 42)))
        assert card.scopes["all"].rules["r"].synthetic == 0
        rows = export(study, partition, project.path / "export", PlainFiles("parquet", with_real=True))[0]
        again = synfid.trigger_table(rows, columns=PAIR, rules=RULES, timezone="Asia/Tokyo")
        assert again["burst"].mean() == card.scopes["all"].rules["burst"].synthetic


@pytest.mark.parametrize("write", [kinds.duck, kinds.delta, kinds.glob, kinds.headless])
def test_a_holdout_is_any_kind_of_source(project, write):
    project.set(holdout=write(cards(seed=3), project.path))
    files = project.study().files
    assert len(files.holdout(files.real())) == len(cards(seed=3))


def test_a_run_keeps_its_fetch_and_the_next_sees_new_rows(project):
    project.set(real=kinds.sqlite(cards(), project.path))
    before = (study := project.study()).files.real_ingredients()
    kinds.sqlite(cards()[:100], project.path)
    same_run = type(study).load(project.config, study.invocation).files
    assert (same_run.real_ingredients(), len(same_run.real())) == (before, len(cards()))
    later = project.study()
    assert len(later.files.real()) == 100
    later.clean()
    assert len([own for own in later.store.folder.glob("fetched/*/*") if own.is_dir()]) == 1


def test_a_command_gets_the_table_as_synfid_read_it(project):
    (project.path / "real.csv").write_text("7;1719828000000;0;1,5;007\n8;;0;2;008\n8;1719828001000;1;2;008\n")
    copy = [sys.executable, "-c", "import shutil, sys; [shutil.copy(sys.argv[1], own) for own in sys.argv[2:]]"]
    generators = {"mine": {"command": [*copy, "{real_parquet}", "{output}", "seen.parquet"]}}
    project.set(real={"path": "real.csv", "names": list(COLUMNS.values())}, time_unit="ms", generators=generators)
    study = project.study()
    assert list(synthetic_events.get(study.on(Partition("mine", 42))).time) == list(study.files.real().time)
    first = {"card": "7", "time": pd.Timestamp("2024-07-01 10:00"), "is_fraud": "0", "amount": 1.5, "merchant": "007"}
    assert pq.read_table(project.path / "seen.parquet").to_pylist()[0] == first


def test_the_holdout_flag_does_not_inherit_the_real_tables_name(synfid, project):
    database, flags = kinds.sqlite(cards(), project.path)["path"], ["--entity", "card", "--time", "time", "--layers"]
    call = "evaluate", database, project.path / "b.parquet", "--table", "payments", *flags, "--json", "--holdout"
    assert synfid(*call, project.path / "real.csv").json["provenance"]["holdout"]
    assert "has no table 'unseen'" in synfid(*call, database, "--holdout-table", "unseen").err
