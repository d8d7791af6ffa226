"""Calibration, and the model as a project's generator."""

import numpy as np
import pandas as pd
import pytest

import synfid_pipeline as synfid
from synfid_pipeline.api.generating import generate
from synfid_pipeline.config.method import Partition
from synfid_pipeline.decision.probes import probe_rules
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.steps.generating import history_model, made_table
from synfid_pipeline.study.steps.results import scorecard
from synfid_pipeline.study.study import Study
from synfid_pipeline.synthesis.calibration.grid import grid_rules
from synfid_pipeline.synthesis.calibration.targets import added_rules
from tests.support import COLUMNS, RULES, Folder, cards, events


def decision(real, synthetic, **options):
    options = {"columns": COLUMNS, "rules": RULES, "layers": ["copying"]} | options
    return synfid.evaluate(real, synthetic, **options).to_dict()["results"][0]["decision"]


def vendors_table():
    """Three times the real cards, with a third of the ordinary payments missing."""
    rows = cards(1800, seed=5).assign(card=lambda rows: rows.card + 10_000)
    return rows[(rows.is_fraud == 1) | (np.random.default_rng(0).random(len(rows)) < 0.67)]


def test_the_model_is_fit_and_clear_where_it_is_judged_as_any_table():
    real = cards(600)
    judged = decision(real, generate(real, columns=COLUMNS, rules=RULES))
    assert (judged["verdict"], judged["disclosure"]["verdict"]) == ("fit", "clear")
    assert judged["probes"]["within_tolerance"] > 0.8


def test_calibration_makes_a_vendors_table_fit_and_says_so():
    real = cards(600)
    as_given = decision(real, vendors_table())
    calibrated = decision(real, {"data": vendors_table(), "calibrate": True})
    assert (as_given["verdict"], as_given["calibrated_on"]) == ("unfit", [])
    assert (calibrated["verdict"], calibrated["calibrated_on"]) == ("fit", ["burst", "spend"])


@pytest.mark.parametrize("with_ids", [True, False])
def test_calibration_keeps_a_third_of_the_entities_whole_and_edits_no_row(tmp_path, with_ids):
    folder, pool = Folder.create(tmp_path / "study"), cards(360, seed=3, ids=with_ids)
    pool.to_parquet(folder.path / "pool.parquet")
    folder.set(generators={"vendor": {"path": "pool.parquet", "calibrate": True}})
    kept = made_table.get(Study.load(folder.config).on(Partition("vendor", 42))).to_pandas()
    kept["time"] = kept.time.astype(pool.time.dtype)
    assert len(kept[list(pool)].merge(pool)) == len(kept)
    assert kept.card.notna().all()
    if with_ids:
        assert len(kept) == pytest.approx(len(cards()), rel=0.1)
        assert kept.card.nunique() == 120
        assert len(kept) == pool.card.isin(kept.card).sum()


def test_the_grid_shares_no_rule_with_the_probes():
    real = events(simulate(400, largest=60), **ROLES)
    grid = added_rules(grid_rules(real), [], real.schema.roles)
    values, probes = ({rule.test.value for rule in rules} for rules in (grid, probe_rules(real)))
    windowed = {value for value in values if value.windowed and value.span and value.span.window}
    assert len(windowed) > 40
    assert not windowed & probes
    assert not {rule.when for rule in grid} & {rule.when for rule in probe_rules(real)}


def test_a_project_fits_once_and_only_calibration_reads_the_rules(tmp_path):
    folder = Folder.create(tmp_path / "study")
    generators = {"ours": {"model": "histories"}, "plain": {"model": "histories", "calibrate": False, "scale": 2}}
    folder.set(generators=generators, seeds=[1, 2])

    def keys():
        study = Study.load(folder.config)
        tables = [made_table.tasks(study.on(partition))[0].key for partition in study.config.partitions]
        return history_model.tasks(study.work)[0].key, tables

    work = Study.load(folder.config).on(Partition("ours", 2))
    assert scorecard.get(work).decision.calibrated_on == ["burst", "spend"]
    same = generate(str(folder.path / "real.csv"), columns=COLUMNS, rules=RULES, seed=2)
    pd.testing.assert_frame_equal(made_table.get(work).to_pandas(), same)
    assert made_table.get(work.on(Partition("plain", 1))).to_pandas().card.nunique() == 240

    model, tables = keys()
    folder.rules(RULES[:1])
    model_after, tables_after = keys()
    assert len(set(tables)) == 4
    assert model_after == model
    assert [before == after for before, after in zip(tables, tables_after, strict=True)] == [False, False, True, True]
