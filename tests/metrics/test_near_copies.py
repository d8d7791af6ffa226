import numpy as np
import pandas as pd
import pytest

from benchmarks import faults
from synfid_pipeline import evaluate
from synfid_pipeline.metrics import near_copies as module
from synfid_pipeline.metrics.near_copies import near_copies
from tests.support import COLUMNS, RETAIL, RULES, cards, events, needs_shared, retail_config

REAL, FRESH = cards(1000), cards(1000, 1)


def found(synthetic, real=REAL, holdout=None):
    def read(table):
        own = events(table if "card" in table else table.assign(card=0), **COLUMNS)
        return own if "card" in table else own.with_ids(None)

    return near_copies(read(real), read(synthetic), None if holdout is None else read(holdout))


def planted(fault):
    return fault(FRESH, REAL, np.random.default_rng(0))


NOISED = planted(faults.noised_copy)
COPIES = {
    "a cent added": planted(faults.a_cent_added),
    "noised": NOISED,
    "noised, without ids": NOISED.drop(columns="card"),
    "rounded": REAL.assign(amount=REAL["amount"].round(), time=REAL["time"].dt.floor("h")),
    "float32": REAL.assign(amount=REAL["amount"].astype("float32").astype(float)),
    "new amounts": NOISED.assign(amount=NOISED["amount"].sample(frac=1, random_state=0).to_numpy()),
    "new merchants": NOISED.assign(merchant="shop " + NOISED["merchant"].astype(str)),
    "shifted per card": planted(faults.copy_shifted_per_card),
    "years later": NOISED.assign(time=NOISED["time"] + pd.Timedelta(days=1000)),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_disguised_copy_is_found(name):
    score = found(COPIES[name])
    assert score.verdict == "degraded"
    assert score.gap > 0.9


SMALL = cards(300)
FEW = cards(1000).assign(card=lambda rows: rows["card"] % 3)
DATED = REAL.assign(time=REAL["time"].dt.floor("D"))


@pytest.mark.parametrize(
    ("real", "copy"),
    [
        (SMALL, SMALL.drop(columns="card").assign(amount=SMALL["amount"] * 1.1)),
        (
            SMALL,
            SMALL.drop(columns="card").assign(time=SMALL["time"] + pd.Timedelta(days=7), amount=SMALL["amount"] + 0.01),
        ),
        (FEW, FEW.assign(amount=FEW["amount"] + 0.01)),
        (DATED, DATED.assign(amount=DATED["amount"] + 0.01)),
    ],
    ids=["small, with other amounts", "small, a week later", "three large entities", "dates only"],
)
def test_a_copy_of_an_unusual_table_is_found(real, copy):
    assert found(copy, real).verdict == "degraded"


def test_the_share_that_was_copied_is_estimated():
    table = planted(faults.a_tenth_copied_with_noise)
    score = found(table)
    assert (score.verdict, score.gap) == ("degraded", pytest.approx(np.mean(table["card"] >= 10**9), abs=0.025))


@pytest.mark.parametrize(("share", "verdict"), [(0.4, "within_noise"), (1, "degraded")])
def test_one_entity_that_often_meets_a_real_one_is_a_copy_only_if_it_repeats_most_of_it(share, verdict):
    busy = cards(400, 5).sample(len(REAL) // 10, random_state=0).assign(card=-1)
    twin = busy.sample(frac=share, random_state=0).assign(amount=lambda rows: rows["amount"] + 0.01)
    tables = pd.concat([FRESH[FRESH["card"] % 4 == 0], twin]).drop(columns="card"), pd.concat([REAL, busy])
    assert found(*tables).verdict == verdict


def test_a_row_key_with_a_duplicate_hides_nothing():
    keys = np.arange(len(REAL))
    tables = NOISED.assign(key=keys[::-1]), REAL.assign(key=np.maximum(keys, 1))
    assert found(*tables).gap > 0.9


@pytest.mark.parametrize(
    "table",
    [
        FRESH,
        FRESH.drop(columns="card"),
        faults.independent_columns(REAL, REAL, np.random.default_rng(0)),
        FRESH.assign(amount=REAL["amount"].median(), merchant=REAL["merchant"].mode()[0], is_fraud=0),
    ],
    ids=["fresh", "fresh without ids", "real values in new rows", "collapsed onto the commonest values"],
)
def test_a_table_that_copies_nothing_is_within_noise(table):
    assert found(table).verdict == "within_noise"


def test_a_large_table_is_searched_in_slabs(monkeypatch):
    monkeypatch.setattr(module, "_INDEXED", len(REAL) // 5)
    assert found(NOISED).gap > 0.9
    assert found(FRESH).verdict == "within_noise"


def test_the_holdout_sets_the_reference_and_cannot_excuse_a_copy():
    holdout = cards(1000, 2)
    with_holdout = found(FRESH, holdout=holdout)
    assert (with_holdout.verdict, "holdout" in with_holdout.note) == ("within_noise", True)
    assert with_holdout.noise_band < found(FRESH).noise_band
    both = pd.concat([NOISED, faults.noised_copy(FRESH, holdout, np.random.default_rng(0))])
    assert found(both, holdout=holdout).verdict == "degraded"
    summary = evaluate(REAL, NOISED, columns=COLUMNS, rules=RULES, layers="copying", holdout=holdout).to_dict()
    assert summary["leaderboard"][0]["copied"] > 0.9


def test_too_few_rows_give_no_verdict():
    assert found(REAL.head(10)).verdict == "undetermined"
    summary = evaluate(REAL, FRESH.head(10), columns=COLUMNS, rules=RULES, layers="copying").to_dict()
    assert "copying_unchecked" in [caution["kind"] for caution in summary["results"][0]["decision"]["cautions"]]


@needs_shared
def test_the_sdv_tables_are_no_copies():
    tables = {name: RETAIL / f"synthetic/{name}_0.parquet" for name in ("ctgan", "tvae", "gaussian_copula")}
    columns = retail_config()["columns"]
    summary = evaluate(RETAIL / "orders.csv", tables, columns=columns, rules=RULES, layers="copying").to_dict()
    assert [row["copied"] for row in summary["leaderboard"]] == [0, 0, 0]
