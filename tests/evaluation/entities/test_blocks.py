import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from synfid_pipeline import assign_synthetic_entities, compute_entity_size_distribution
from synfid_pipeline.evaluation.inference.ranks import ks_statistic
from tests.support import cards

MODES = ["consecutive", "shuffled"]


@pytest.fixture
def sizes():
    return compute_entity_size_distribution(cards(2000), "card", "is_fraud")


def test_sizes_are_counted_per_class():
    real = pd.DataFrame({"id": [*"aaabbc", None], "y": [0, 0, 1, 0, 0, 1, 1]})
    assert {k: list(v) for k, v in compute_entity_size_distribution(real, "id", "y").items()} == {
        "0": [2, 2],
        "1": [1, 1],
    }
    assert list(compute_entity_size_distribution(real, "id")["all"]) == [1, 2, 3]


@pytest.mark.parametrize("mode", MODES)
def test_assigned_sizes_match_the_real_ones_in_each_class(sizes, mode):
    assigned = assign_synthetic_entities(cards(2000, 1, ids=False), sizes, "time", 3, assignment=mode)
    for label, rows in assigned.groupby("is_fraud"):
        assert rows["card"].str.fullmatch(rf"syn_{label}_\d+").all()
        drawn = rows["card"].value_counts().to_numpy()
        assert ks_2samp(drawn, sizes[label]).pvalue > 0.05
        assert ks_statistic(drawn, sizes[label]) == pytest.approx(ks_2samp(drawn, sizes[label]).statistic)


@pytest.mark.parametrize("mode", MODES)
def test_rows_stay_whole(sizes, mode):
    synthetic = cards(300, 1, ids=False).reset_index(names="row")
    assigned = assign_synthetic_entities(synthetic, sizes, "time", 0, assignment=mode)
    assert not assigned["row"].is_monotonic_increasing
    pd.testing.assert_frame_equal(assigned.drop(columns="card").sort_values("row", ignore_index=True), synthetic)


@pytest.mark.parametrize(("mode", "blocks"), [("consecutive", True), ("shuffled", False)])
def test_only_consecutive_entities_are_blocks_in_time(sizes, mode, blocks):
    assigned = assign_synthetic_entities(cards(300, 1, ids=False), sizes, "time", 0, assignment=mode)
    spans = assigned[assigned["is_fraud"] == 0].groupby("card")["time"].agg(["min", "max"]).sort_values(["min", "max"])
    assert (spans["max"].to_numpy()[:-1] <= spans["min"].to_numpy()[1:]).all() == blocks


@pytest.mark.parametrize("mode", MODES)
def test_ties_depend_on_values_and_the_seed_but_not_on_order_names_or_types(sizes, mode):
    rows = cards(300, 1, ids=False).assign(time=lambda table: table["time"].dt.floor("30D"))
    other = (
        rows.sample(frac=1, random_state=0).astype({"merchant": str, "is_fraud": bool}).rename(columns={"amount": "z"})
    )

    def ids(table, seed):
        assigned = assign_synthetic_entities(table, sizes, "time", seed, assignment=mode).rename(
            columns={"z": "amount"}
        )
        return list(zip(assigned["card"], assigned["amount"], strict=True))

    assert ids(rows, 1) == ids(other[other.columns[::-1]], 1) != ids(rows, 2)


def test_a_class_that_the_real_table_lacks_gets_the_pooled_sizes_and_a_warning(caplog):
    sizes = compute_entity_size_distribution(
        pd.DataFrame({"id": np.repeat([1, 2], 3), "y": np.repeat([0, 1], 3)}), "id", "y"
    )
    assigned = assign_synthetic_entities(pd.DataFrame({"t": range(7), "y": 9}), sizes, "t", 0)
    assert assigned["id"].value_counts().to_dict() == {"syn_9_0": 3, "syn_9_1": 3, "syn_9_2": 1}
    assert "no class '9'" in caplog.text
