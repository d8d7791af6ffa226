import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

from synfid_pipeline import trigger_table
from synfid_pipeline.cli import handover
from synfid_pipeline.cli.main import COMMANDS
from synfid_pipeline.config.method import Partition
from synfid_pipeline.config.project import Project
from synfid_pipeline.study.steps.results import scorecard
from tests.support import COLUMNS, RETAIL, RULES, cards, needs_shared


@pytest.mark.parametrize("arguments", [["--version"], ["--help"], *([name, "--help"] for name in COMMANDS)])
def test_help_is_there(synfid, capsys, arguments):
    with pytest.raises(SystemExit, match="0"):
        synfid(*arguments)
    assert "synfid" in capsys.readouterr().out


def test_triggers_prints_the_counts_as_json_or_as_plain_text(project, synfid):
    counts = trigger_table(cards(), columns=COLUMNS, rules=RULES).sum().to_dict()
    found = synfid("triggers", "--config", project.config, "--json").json
    assert list(found) == ["format", "real", "skipped_rules"]
    assert found["real"]["scopes"]["all"] == {"entities": 120, "triggered": counts}
    text = synfid("triggers", "--config", project.config).out
    assert f"{counts['burst']} (" in text
    assert text.isascii()
    assert "\x1b" not in text


def test_evaluate_gives_the_numbers_of_a_project(project, synfid, monkeypatch):
    monkeypatch.chdir(project.path)
    command = [
        "evaluate",
        "real.csv",
        "a.parquet",
        "--rules",
        "rules.yaml",
        *(f"--{k}={v}" for k, v in COLUMNS.items()),
        "--layers",
        "P1",
    ]
    expected = scorecard.get(project.study().on(Partition("a", 42))).to_json() | {"generator": "synthetic"}
    assert synfid(*command, "--json").json["results"] == [expected]
    assert f"{expected['scopes']['all']['b_vr']:.4f}" in synfid(*command, "--report", "out.html").out
    assert "Rates and ranks" in (project.path / "out.html").read_text()
    assert synfid(*command, "--report", "real.csv").status == 2


def test_explain_prints_the_cause_with_its_evidence(project, synfid):
    cards(seed=2).assign(amount=900).to_parquet(project.path / "b.parquet")
    text = synfid("explain", "b", "spend", "--config", project.config).out
    assert "The column 'amount' is distorted\n  Evidence:" in text
    assert "Did you mean 'spend'" in synfid("explain", "b", "spent", "--config", project.config).err
    assert "no generator 'c'" in synfid("explain", "c", "spend", "--config", project.config).err


@pytest.mark.parametrize(("form", "read"), [("parquet", pd.read_parquet), ("csv", pd.read_csv)])
def test_the_exported_table_gives_the_exported_triggers(project, synfid, tmp_path, form, read):
    cards(seed=1, ids=False).assign(merchant="=SUM(A1)").to_parquet(project.path / "a.parquet")
    flags = "--config", project.config, "--to", tmp_path, "--format", form, "--with-real"
    assert synfid("export", "a", *flags).status == 0
    table, triggers = (read(tmp_path / f"a_42_{name}.{form}") for name in ("assigned", "triggers"))
    assert set(table["merchant"]) == {"'=SUM(A1)" if form == "csv" else "=SUM(A1)"}
    assert trigger_table(table, columns=COLUMNS, rules=RULES).reset_index().to_dict() == triggers.to_dict()
    assert len(read(tmp_path / f"real_triggers.{form}")) == 120


def test_init_writes_a_config_that_loads_and_overwrites_nothing(project, synfid, tmp_path):
    cards().rename(columns={"amount": "Amount: $"}).to_csv(real := tmp_path / "my #1 é.csv", index=False)
    for seed in (3, 4):
        shutil.copy(project.path / "a.parquet", tmp_path / f"s{seed}.parquet")
    command = ["init", tmp_path / "new", "--real", real, "--synthetic", f"mine={tmp_path}/s{{seed}}.parquet"]
    assert "Skipped ips_24h: no column has the role 'ip'" in synfid(*command).out
    config = Project.load(file := tmp_path / "new" / "synfid.yaml").config
    assert (config.real.path, config.seeds) == ("../my #1 é.csv", [3, 4])
    assert config.columns == COLUMNS | {"amount": "Amount: $"}
    file.write_text("mine")
    assert (synfid(*command).status, file.read_text()) == (2, "mine")


def test_init_asks_rather_than_guess(synfid, tmp_path):
    cards().assign(customer_id=lambda rows: rows["card"] // 2).to_parquet(real := tmp_path / "real.parquet")
    outcome = synfid("init", tmp_path, "--real", real)
    assert (outcome.status, (tmp_path / "synfid.yaml").exists()) == (2, False)
    assert "entity could be 'card' or 'customer_id'. Choose with --entity" in outcome.err
    assert synfid("init", tmp_path, "--real", real, "--entity", "card").status == 0


def test_init_suggests_a_threshold_for_a_rule_that_never_triggers(synfid, tmp_path):
    rows = pd.DataFrame(
        {"card": [0, *range(100)], "time": pd.Timestamp("2024-01-01 10:00"), "amount": [0, *range(100)]}
    )
    rows.to_parquet(real := tmp_path / "real.parquet")
    advice = "threshold > 94 in place of > 1000 would trigger for 5.0%"
    assert advice in synfid("init", tmp_path, "--real", real).out


@needs_shared
def test_the_retail_lines_go_from_init_to_a_report_as_they_are(synfid, tmp_path, project):
    assert "135,080 of 541,909 rows" in synfid("init", tmp_path, "--real", RETAIL / "lines.parquet").err
    layers = project.get("layers") | {"P1": False}
    config = tmp_path / "synfid.yaml"
    quick = config.read_text().replace("ours: {model: histories}", "quick: {reference: independent_columns}")
    config.write_text(f"{quick}layers: {layers}\nprobes: false\n")
    summary = synfid("run", "--config", config, "--json").json
    assert (summary["real"]["dropped_rows"], summary["real"]["scopes"]["all"]["entities"]) == (135_080, 4372)
    assert "135,080 dropped" in (tmp_path / "results" / "report.html").read_text()


def test_the_demo_leaves_another_project_alone(project, synfid):
    before = project.config.read_text()
    assert "is not the demo's" in synfid("demo", project.path).err
    assert project.config.read_text() == before


def test_out_of_memory_the_advice_is_in_the_commands_own_settings(synfid, monkeypatch):
    def exhaust(*_):
        raise MemoryError

    monkeypatch.setattr("synfid_pipeline.cli.generate.refuse_overwriting", exhaust)
    monkeypatch.setattr("synfid_pipeline.study.study.Study.load", exhaust)
    generate = ["generate", "real.csv", "--output", "made.csv", "--entity", "card", "--time", "time"]
    assert "smaller --scale, or a --sample" in synfid(*generate).err
    assert "turn layers off" in synfid("run").err


def test_a_private_folders_statuses_are_set_beside_the_reports_where_they_differ(capsys):
    folder = SimpleNamespace(verdict="fit", rules={"burst": "fit", "spend": "fit"})
    handover._compare_with_report(folder, folder)
    assert capsys.readouterr().out == ""
    handover._compare_with_report(folder, SimpleNamespace(verdict="unfit", rules={"burst": "fit", "spend": "off"}))
    said = capsys.readouterr().out
    assert "spend is fit in the folder, and off in your report." in said
    assert "burst" not in said
