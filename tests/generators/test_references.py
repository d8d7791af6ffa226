import numpy as np
import pytest

from synfid_pipeline.generators.references import REFERENCES, generate
from synfid_pipeline.generators.simulator import simulate
from tests.support import COLUMNS, cards, events

REAL = events(cards(400), **COLUMNS)


def rows(table):
    return list(table.to_frame()[["time", "amount", "merchant", "is_fraud"]].itertuples(index=False))


@pytest.mark.parametrize("name", REFERENCES)
def test_a_seed_decides_the_table_and_only_whole_entities_have_ids(name):
    one, again, other = (generate(name, REAL, seed) for seed in (1, 1, 2))
    assert rows(one) == rows(again)
    assert (rows(one) == rows(other)) == (name == "real_rows")
    assert (one.ids is not None) == (name == "entity_bootstrap")


def test_independent_columns_keep_every_column_and_hardly_a_row():
    own = generate("independent_columns", REAL, 0)
    assert sorted(own.role("amount").values) == sorted(REAL.role("amount").values)
    assert len(set(rows(own)) & set(rows(REAL))) < 5


def test_bootstraps_draw_real_rows_and_whole_real_entities():
    drawn = set(rows(generate("row_bootstrap", REAL, 0)))
    assert drawn < set(rows(REAL))
    assert len(drawn) / len(REAL) == pytest.approx(1 - np.exp(-1), abs=0.03)
    own, real = (
        e.to_frame().groupby("card", observed=True)["amount"].agg(tuple)
        for e in (generate("entity_bootstrap", REAL, 0), REAL)
    )
    assert len(own) == len(real)
    assert set(own) < set(real)


def test_the_copula_keeps_a_rank_correlation():
    x = np.random.default_rng(0).normal(size=(2, 3000))
    real = events({"entity": 1, "time": range(3000), "a": np.exp(x[0]), "b": x[0] + x[1]})
    own, expected = (
        e.to_frame()[["a", "b"]].corr("spearman")["a"]["b"] for e in (generate("gaussian_copula", real, 0), real)
    )
    assert own == pytest.approx(expected, abs=0.04)


def test_the_full_simulator_has_the_shape_that_the_paper_reports():
    table = simulate()
    cards_, gaps = table.groupby("card"), table.groupby(["card", "is_fraud"])["time"].diff().dropna().dt.total_seconds()
    assert (cards_.ngroups, cards_.size().median(), (table["time"].max() - table["time"].min()).days) == (
        13_553,
        4,
        181,
    )
    assert (len(table), cards_.size().max()) == pytest.approx((590_540, 15_000), rel=0.02)
    shares = table["is_fraud"].mean(), cards_["is_fraud"].max().mean(), *(gaps < 300).groupby(table["is_fraud"]).mean()
    assert shares == pytest.approx((0.035, 0.13, 0.13, 0.21), rel=0.08)
