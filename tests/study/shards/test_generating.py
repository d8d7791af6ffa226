"""A large table is drawn in parts, in one world, and is handed over in parts."""

import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import synfid_pipeline as synfid
from synfid_pipeline.cli.main import main
from synfid_pipeline.config.method import Partition
from synfid_pipeline.handover import hand_over
from synfid_pipeline.study.shards.drawing import Parts
from synfid_pipeline.study.steps.synthetic import synthetic_source
from tests.support import COLUMNS, RULES, Folder, cards

ROLES = [f"--{role}={column}" for role, column in COLUMNS.items()]
SHARED = {"name": "shared", "window": "7d", "by": "merchant", "when": "distinct(entity) > 2"}


def numbered_cards(count, seed=0):
    """The cards and the rows are counted from one number on, so new ids of their form could easily be real ones."""
    table = cards(count, seed)
    table["card"] = 10_000 + pd.factorize(table["card"])[0]
    return table.assign(reference=[f"T{100_000 + row}" for row in range(len(table))])


def generate(real, output, *flags):
    return main(["generate", str(real), "--output", f"{output}/", "--memory", "8MiB", *ROLES, *flags])


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    path = tmp_path_factory.mktemp("real") / "real.parquet"
    numbered_cards(500).to_parquet(path)
    return path


@pytest.fixture(scope="module")
def output(real):
    assert generate(real, real.parent / "parts", "--no-calibrate") == 0
    return real.parent / "parts"


def test_parts_have_new_unique_ids_and_share_their_merchants(real, output):
    rows, parts = pd.read_parquet(real), [pd.read_parquet(path) for path in sorted(output.iterdir())]
    table = pd.concat(parts).sort_values("time", kind="stable")
    assert len(parts) > 3 and all(part.dtypes.equals(rows.dtypes) for part in parts)
    assert table["card"].nunique() == sum(part["card"].nunique() for part in parts) == pytest.approx(500, rel=0.1)
    assert table["reference"].is_unique
    assert table.drop_duplicates("time")["reference"].str[1:].astype(int).is_monotonic_increasing
    for name in ("card", "reference"):  # The model saw only a sample of them.
        assert not table[name].isin(rows[name]).any()

    def seen_elsewhere(table):
        """The share of a quarter of the cards' rows whose merchant the other cards use too."""
        is_first = table["card"].isin(table["card"].unique()[: table["card"].nunique() // 4])
        return table[is_first]["merchant"].isin(table[~is_first]["merchant"]).mean()

    assert seen_elsewhere(pd.concat(parts)) > seen_elsewhere(rows) / 2 > 0.1


def test_a_stopped_run_goes_on_and_ends_with_the_same_table(real, output, tmp_path, monkeypatch):
    drawn, keep = [], Parts._keep

    def stops_at_the_third(self, number, pool):
        drawn.append(number)
        if drawn == [0, 1, 2]:
            raise KeyboardInterrupt
        keep(self, number, pool)

    monkeypatch.setattr(Parts, "_keep", stops_at_the_third)
    assert generate(real, tmp_path, "--no-calibrate") != 0
    assert not list(tmp_path.glob("*.parquet"))
    assert generate(real, tmp_path, "--no-calibrate") == 0
    assert drawn[:5] == [0, 1, 2, 2, 3]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path), pd.read_parquet(output))


def test_a_folder_with_other_files_is_left_alone(real, tmp_path, capsys):
    cards(5).to_parquet(tmp_path / "part-00000.parquet")
    assert generate(real, tmp_path) == 2
    assert "which synfid did not generate" in capsys.readouterr().err
    assert len(pd.read_parquet(tmp_path)) == len(cards(5))


def test_what_does_not_fit_is_refused_before_the_model_is_fitted(real):
    with pytest.raises(synfid.InputError, match="--output FOLDER/"):
        synfid.generate(real, columns=COLUMNS, memory="8MiB")


def test_a_project_keeps_its_parts_and_draws_a_lost_one_again(tmp_path):
    project = Folder.create(tmp_path / "project")
    cards(250).to_csv(project.path / "real.csv", index=False)
    project.set(generators={"ours": {"model": "histories", "scale": 1.5}}, memory="8MiB", layers={}, probes=False)
    study = project.study()
    source = synthetic_source(study.on(Partition("ours", 42)))
    table = pd.read_parquet(source.given)
    assert len(list(source.given.iterdir())) > 3
    assert table["card"].nunique() == pytest.approx(1.5 * 250, rel=0.1)

    min(source.given.iterdir()).unlink()
    pd.testing.assert_frame_equal(
        pd.read_parquet(synthetic_source(project.study().on(Partition("ours", 42))).given), table
    )
    study.clean()
    assert source.given.exists()
    project.set(memory="1GiB")
    project.study().clean()
    assert not source.given.exists()


def test_a_large_table_is_handed_over_whole_and_its_sql_gives_its_alerts(tmp_path, monkeypatch):
    project, folder = Folder.create(tmp_path / "project"), tmp_path / "sent"
    cards(400).to_csv(project.path / "real.csv", index=False)
    synthetic = cards(400, seed=2)
    synthetic = synthetic.assign(card=synthetic["card"] + 10**7, merchant=synthetic["merchant"] + 10**7)
    synthetic.to_parquet(project.path / "b.parquet")
    project.rules([*RULES, SHARED])
    layers = dict.fromkeys(project.get("layers"), False) | {"copying": True}
    project.set(generators={"b": "b.parquet"}, memory="6MiB", layers=layers, probes=False, tolerance=0.6)
    for _ in range(2):  # The second replaces the first.
        manifest = hand_over(project.study(), Partition("b", 42), folder, "duckdb").manifest

    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    assert files == {"manifest.json", *json.loads((folder / "manifest.json").read_text())["files"]}
    assert len(list((folder / "table.parquet").iterdir())) > 3
    table, expected = (pd.read_parquet(folder / name) for name in ("table.parquet", "alerts.parquet"))
    assert manifest.rows == len(synthetic)
    np.testing.assert_array_equal(table["row_number"], np.arange(1, len(synthetic) + 1))
    monkeypatch.chdir(folder)
    columns = ["row_number", "burst", "spend", "shared"]
    result = duckdb.connect().sql(Path("rules.sql").read_text()).df()
    assert result[columns].equals(expected[columns]) and expected[columns].any().all()
    with pytest.raises(synfid.InputError, match="for PostgreSQL needs the table in memory"):
        hand_over(project.study(), Partition("b", 42), tmp_path / "other", "postgres")
