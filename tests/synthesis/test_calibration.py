"""Calibration, and the model as a project's generator."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import synfid_pipeline as synfid
from synfid_pipeline.api.generating import generate
from synfid_pipeline.config.method import Partition
from synfid_pipeline.engine.nodes import ORDERINGS
from synfid_pipeline.engine.rules import rules_from
from synfid_pipeline.evaluation.decision import probe_forms
from synfid_pipeline.evaluation.decision.bound import Bound
from synfid_pipeline.evaluation.decision.drafting.drafts import drafts_of
from synfid_pipeline.evaluation.decision.drafting.vocabulary import vocabulary_of
from synfid_pipeline.evaluation.diagnosis.protection import with_few_people
from synfid_pipeline.evaluation.metrics.scopes import Scope
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.results.diagnosis import Cause
from synfid_pipeline.study.steps.generating import history_model, made_table
from synfid_pipeline.study.steps.results import scorecard
from synfid_pipeline.study.study import Study
from synfid_pipeline.synthesis.calibration import grid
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
    other_real_cards = decision(real, cards(600, seed=1), layers=[])
    assert judged["probes"]["within_tolerance"] > other_real_cards["probes"]["within_tolerance"] + 0.1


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


def test_a_rule_that_one_person_dominates_is_not_matched_and_its_cause_says_so():
    rows = cards(400)
    burst = rows.head(600).assign(card=9999, time=rows.time.min() + pd.to_timedelta(np.arange(600), "min"), is_fraud=0)
    tables = {"calibrated": {"data": vendors_table(), "calibrate": True}, "given": cards(400, seed=1)}
    options = {"columns": COLUMNS, "rules": RULES[:1], "layers": [], "probes": False}
    results = synfid.evaluate(pd.concat([rows, burst]), tables, **options).to_dict()["results"]
    calibrated, given = ({result["generator"]: result for result in results}[name] for name in tables)
    assert calibrated["decision"]["rules"]["burst"] != "fit"
    assert "a few real people" in calibrated["decision"]["gaps"]["burst"]["text"]
    assert "a few real people" not in given["decision"]["gaps"]["burst"]["text"]


def test_the_bound_leads_the_causes_of_a_gap_that_it_explains():
    scopes = [Scope("all")]
    gap = SimpleNamespace(real=10, synthetic=5, rule=SimpleNamespace(name="r"), scope=scopes[0], measure="entity_share")
    fault = Cause(cause="histories_short", column=None, share=0.5, title="", evidence="", remedy="")

    def causes(by_bound):
        bound = Bound(np.full((1, 1, 5), by_bound), scopes, ["r"])
        return [(cause.cause, cause.share) for cause in with_few_people([fault], gap, bound)]

    assert causes(-0.4) == [("few_people", 0.8)]
    assert causes(-0.2) == [("few_people", 0.4), ("histories_short", 0.5)]
    assert causes(-0.1) == causes(0.4) == [("histories_short", 0.5)]


def form_of(node):
    """A rule without its columns, its numbers, its windows' lengths and what it asks of a single row."""
    if not node.windowed:
        return "row"
    below = [form_of(argument) for argument in node.args]
    if node.op == "and":
        return frozenset(part for form in below for part in (form if isinstance(form, frozenset) else [form]))
    if not node.span:
        return ("compare" if node.op in ORDERINGS else node.op, *below)
    span = node.span
    key = "card" in span.by, len(span.ours) > 1
    reach = bool(span.window), bool(span.calendar), bool(span.last), span.past
    return node.op, *below, key, reach, span.where and form_of(span.where)


def test_the_grid_shares_no_form_with_the_probes():
    real = events(simulate(400, largest=60), **ROLES)
    vocabulary = vocabulary_of(real)
    assert all(vocabulary.values()), "every form is tried"

    def forms(texts):
        conditions = [draft.at(1) for draft in drafts_of(texts, vocabulary, 4 * len(texts))]
        return {form_of(rule.when): when for when, rule in zip(conditions, rules_from(conditions, ROLES), strict=True)}

    in_grid, in_probes = forms(grid.FORMS), forms([form for family in probe_forms.FORMS.values() for form in family])
    assert len(in_grid) > 30
    assert [in_probes[form] for form in in_grid.keys() & in_probes.keys()] == []
    assert forms(["count(window={long}, where={is}) < X"]).keys() <= in_grid.keys(), "a disguised form is caught"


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
