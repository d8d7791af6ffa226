import numpy as np
import pandas as pd
import pytest

from benchmarks.common import Bench
from synfid_pipeline import evaluate
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.evaluation.disclosure.hash_ranges import HashRanges
from synfid_pipeline.study import whole_tables
from synfid_pipeline.study.reading import read_real
from synfid_pipeline.study.steps.disclosure import disclosure
from tests.support import COLUMNS, RULES, cards

REAL = cards(400).assign(card=lambda rows: rows["card"] * 7919)
FRESH = cards(400, 1)
COPIED = REAL[REAL["card"] % 5 == 0].assign(
    card=lambda rows: rows["card"] + 1, amount=lambda rows: rows["amount"] + 0.01
)


def texts(synthetic, real=REAL, **settings):
    result = disclosure.get(Bench(real, COLUMNS, RULES, **settings).against(synthetic))
    return {finding.kind: finding.text for finding in result.findings}


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(whole_tables, "CELLS_PER_PART", 8000)


@pytest.mark.parametrize("blank", [{"card": None}, {"time": pd.NaT}, {"card": None, "time": pd.NaT}], ids=str)
def test_rows_that_scoring_drops_are_searched_on_both_sides(blank):
    def emptied(rows):
        return rows.assign(**{name: rows[name].where(rows.index < 0) for name in blank})

    assert "rows" in texts(pd.concat([FRESH, emptied(REAL.head(100))]))
    unknown = cards(30, 2)
    assert "rows" in texts(pd.concat([FRESH, unknown]), pd.concat([REAL, emptied(unknown)]))
    assert not texts(pd.concat([FRESH, emptied(unknown)]))


def test_under_a_sample_every_row_lands_in_one_part_with_its_whole_entity(small_parts, tmp_path):
    real = pd.concat([REAL.astype({"card": "Int64"}), REAL.head(50).assign(card=pd.NA)])
    real.rename(columns={"amount": "value"}).to_csv(tmp_path / "real.csv", index=False)
    source = source_of({"path": tmp_path / "real.csv", "rename": {"value": "amount"}}, "real", "time")
    reading = Reading(columns=COLUMNS, sample=0.05)
    scored = read_real(source, reading)
    table = whole_tables.whole_table(source, scored, scored, reading)
    assert len(table.parts) > 2
    assert sum(len(part) for part in table.dropped) == 50
    assert sorted(size for part in table.parts for size in part.sizes) == sorted(REAL["card"].value_counts())
    assert sum(part.columns["amount"].values.sum() for part in table) == pytest.approx(real["amount"].sum())


def test_hashes_come_back_sorted_and_complete_range_by_range():
    parts = [np.random.default_rng(seed).integers(2**64, size=300 * seed, dtype=np.uint64) for seed in range(4)]
    parts.append(np.array([0, 0, 2**64 - 1], np.uint64))
    with HashRanges(5, fields=1) as hashes:
        for part in parts:
            hashes.add(part, ~part)
        ranges = list(hashes)
    ascending = np.sort(np.concatenate(parts))
    np.testing.assert_array_equal(np.hstack(ranges), [ascending, ~ascending])
    assert max(lines.shape[1] for lines in ranges) < 450


def test_copies_of_rows_outside_the_sample_are_found(small_parts):
    assert set(texts(pd.concat([FRESH, COPIED]), sample=0.05)) >= {"rows"}
    assert set(texts(COPIED, sample=0.3)) == {"rows", "twins"}
    assert not texts(FRESH, sample=0.05)


def test_real_ids_are_found_under_another_name_and_an_ignored_column_is_named():
    origin = REAL["card"].unique()[FRESH["card"] % 400]
    assert "'modelled_on'" in texts(FRESH.assign(modelled_on=origin, batch=FRESH["card"] % 9))["identifiers"]
    assert not texts(FRESH.assign(model_version=7919))
    result = disclosure.get(Bench(REAL.assign(note="a"), COLUMNS, RULES, ignore="note").against(FRESH.assign(note="a")))
    assert "'note', which `ignore` leaves out" in result.cautions[0]


def test_twins_count_as_copied_and_degrade_the_layer():
    table = REAL.assign(time=REAL["time"] + pd.to_timedelta(REAL["card"] % 50, "D"), amount=1.0, card=REAL["card"] + 1)
    summary = evaluate(REAL, table, columns=COLUMNS, rules=RULES, layers="copying").to_dict()
    assert summary["leaderboard"][0]["copied"] > 0.9
    assert "twins" in summary["results"][0]["layers"]["copying"]["degraded"]
    assert summary["results"][0]["decision"]["verdict"] == "unfit"
