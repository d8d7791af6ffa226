from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks.common import Bench
from benchmarks.faults import FAULTS
from synfid_pipeline import evaluate
from synfid_pipeline.evaluation.entities.kinds import Sizes
from synfid_pipeline.evaluation.inference.split_half import gap_null
from synfid_pipeline.evaluation.metrics import noise
from synfid_pipeline.evaluation.metrics.distances import mean_difference
from synfid_pipeline.evaluation.metrics.ranking import downstream_correlation, indistinguishable
from synfid_pipeline.evaluation.metrics.scoring import layer_score
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.steps.layers import layers
from synfid_pipeline.study.steps.velocity import velocity_summary
from tests.support import COLUMNS, RETAIL, RULES, cards, conformance_rules, needs_shared, retail_config


@cache
def draw(seed):
    return simulate(1500, seed, largest=40)


@cache
def bench():
    return Bench(draw(0), ROLES, "standard")


@pytest.mark.parametrize(("fault", "layer"), FAULTS.items(), ids=lambda case: getattr(case, "__name__", case))
def test_a_planted_fault_is_degraded_in_its_layer_and_a_fresh_draw_is_not(fault, layer):
    faulty = fault(draw(1), draw(0), np.random.default_rng(0))
    verdicts = [layer_score(layers.get(bench().against(table), layer)).verdict for table in (faulty, draw(1))]
    assert verdicts == ["degraded", "within_noise"]


def test_b_vr_and_dr_on_paper():
    real, synthetic = (pd.DataFrame({"e": range(4), "t": 0, "x": x}) for x in ([1, 1, 0, 0], [2, 1, 1, 1]))
    rules = [{"name": "one", "when": "x > 0"}, {"name": "two", "when": "x > 1"}]
    scope = evaluate(
        real, synthetic, columns={"entity": "e", "time": "t"}, rules=rules, layers=[], probes=False
    ).to_dict()["results"][0]["scopes"]["all"]
    assert scope["b_vr"] == (0.5 + 0.25) / 2
    # A third of the halvings put both triggering entities on one side, a gap of 1 in one of the two rules.
    assert scope["baseline"] == pytest.approx(1 / 6, abs=0.05)
    assert scope["dr"] == scope["dr_adjusted"] == scope["b_vr"] / scope["baseline"]
    assert (scope["dr_control"], scope["rules"]["one"]["control"], scope["verdict"]) == (None, None, "undetermined")


@pytest.mark.parametrize("ratio", [0.1, 1, 3])
def test_the_noise_band_is_passed_about_as_often_as_it_says(ratio):
    random, sizes, alarms = np.random.default_rng(0), Sizes(1000, int(1000 * ratio), -3 if ratio < 1 else 0), []
    for seed in range(300):
        real, other = random.normal(size=(sizes.real, 4)), random.normal(size=(sizes.synthetic, 4))
        pairs = np.array(
            [[real[~half].mean(0), real[half].mean(0)] for half in noise.splits(1000, 20, seed, sizes.level)]
        )
        scale = noise.noise_scale(sizes, equal_size=False, root_n=True)
        band = gap_null(pairs, mean_difference, scale=scale).band(tests=1)
        alarms.append(mean_difference(real.mean(0), other.mean(0)) > band)
    assert 0.02 < np.mean(alarms) < 0.09


def test_a_rule_that_hardly_triggers_is_not_degraded_by_a_few_entities():
    real, synthetic = (pd.DataFrame({"e": range(1500), "t": 0, "x": np.arange(1500) < count}) for count in (1, 5))
    result = evaluate(
        real,
        synthetic,
        columns={"entity": "e", "time": "t"},
        rules={"name": "r", "when": "x > 0"},
        layers=[],
        probes=False,
    )
    assert result.to_dict()["results"][0]["scopes"]["all"]["verdict"] == "undetermined"


def test_a_layer_that_cannot_apply_stays_listed_with_its_reason():
    columns = {"entity": "card", "time": "time"}
    metrics = evaluate(cards(), cards(seed=1), columns=columns, layers=["P1", "downstream"], probes=False).to_dict()[
        "results"
    ][0]["metrics"]
    reasons = {metric["name"]: metric.get("reason") for metric in metrics}
    assert reasons["total_amount"] == "no column has the role 'amount'"
    assert reasons["downstream"] == "no column has the role 'label'"
    one_class = evaluate(
        cards().assign(is_fraud=0), cards(seed=1), columns=COLUMNS, layers=["downstream"], probes=False
    )
    assert one_class.to_dict()["results"][0]["metrics"][0]["reason"] == "the real table has only one class"


def test_generators_are_told_apart_only_beyond_the_spread_of_their_seeds():
    assert indistinguishable([2, 6, 4], [5, 9, 7])
    assert indistinguishable([2.0], [2.9])
    assert not indistinguishable([3.9, 4, 4.1], [6.9, 7, 7.1])


def test_the_rank_correlation_comes_with_its_number_of_generators():
    rows = [(0.1, 0.01), (0.2, 0.3), (0.3, 0.02), (0.4, None)]
    assert downstream_correlation(rows).to_json() == {"spearman": pytest.approx(0.5), "generators": 3}
    assert downstream_correlation(rows[:2]).spearman is None


@needs_shared
def test_only_the_adjusted_ratio_ranks_real_rows_above_a_constant_table():
    orders = pd.read_csv(RETAIL / "orders.csv")
    retail, rows = Bench(orders, retail_config()["columns"], conformance_rules()[:5]), orders.drop(columns="customer")
    constant = rows.assign(amount=50, product="x", country="x")
    faithful, flat = (
        velocity_summary.get(retail.against(table)).to_json()["scopes"]["all"] for table in (rows, constant)
    )
    assert (faithful["dr"], flat["dr"]) == pytest.approx((42, 24), rel=0.1)
    assert faithful["dr_adjusted"] < 1
    assert flat["dr_adjusted"] > 8
    assert (faithful["verdict"], flat["verdict"]) == ("within_noise", "degraded")


def test_one_lost_correlation_among_thirty_is_named():
    random = np.random.default_rng(0)
    real, other = (cards(300, s).join(pd.DataFrame(random.normal(size=(20_000, 30))).add_prefix("x")) for s in (0, 1))
    real["x1"] = 0.8 * real["x0"] + 0.6 * real["x1"]
    result = evaluate(real, other, columns=COLUMNS, rules=RULES, layers="columns", probes=False).to_dict()["results"][0]
    [pair] = (metric for metric in result["metrics"] if metric.get("part_of"))
    assert (pair["name"], pair["real"], pair["synthetic"]) == (
        "correlation:x0~x1",
        pytest.approx(0.8, abs=0.05),
        pytest.approx(0, abs=0.05),
    )
    assert "'x0' and 'x1' is weaker" in result["decision"]["cautions"][0]["text"]


def test_a_few_entities_that_stand_out_are_no_alarm():
    """No real card changes its country, so the real halves show no noise at all."""
    real, other = (cards(1500, seed).assign(country="FR") for seed in (0, 1))
    travellers = other["card"].isin(other["card"].value_counts().index[:6]) & (np.arange(len(other)) % 2 == 0)
    tables = {"few": other.assign(country=np.where(travellers, "DE", "FR"))}
    tables["all"] = other.assign(country=np.resize(["DE", "FR"], len(other)))
    summary = evaluate(
        real, tables, columns=COLUMNS | {"country": "country"}, rules=RULES, layers="P2", probes=False
    ).to_dict()
    assert ["country_entropy" in result["layers"]["P2"]["degraded"] for result in summary["results"]] == [False, True]
