"""Each metric on a table small enough to work out on paper."""

from math import log, log2, sqrt

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy, wasserstein_distance
from sklearn.metrics import average_precision_score, roc_auc_score

from synfid_pipeline.api.arguments import rules_of
from synfid_pipeline.evaluation.inference.ranks import ranking_scores
from synfid_pipeline.evaluation.metrics import (
    aggregates,
    columns,
    copying,
    distances,
    downstream,
    relations,
    sequences,
    timing,
)
from synfid_pipeline.evaluation.metrics.encoder import Encoder
from synfid_pipeline.evaluation.metrics.view import View
from tests.support import COLUMNS, cards, events

NAN = np.nan
TINY = {
    "entity": list("aaaabbc"),
    "time": [0, 100, 300, 90_000, 0, 4000, 7200],
    "amount": [1, 2, 3, 6, 10, None, 5],
    "merchant": list("xxyxyzw"),
}
GAPS = np.array([100, 200, 89_700]) - 30_000


def time_metric(name):
    def measure(view):
        [metric] = (metric for metric in timing.LAYER.build(view.events, []).metrics if metric.name == name)
        return metric.measure(view)

    return measure


@pytest.fixture
def view():
    return View(events(TINY))


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (aggregates.total_amount, [12, 10, 5]),
        (aggregates.mean_amount, [3, 10, 5]),
        (aggregates.mean_gap, [30_000, 4000, NAN]),
        (aggregates.gap_variance, [(29_900**2 + 29_800**2 + 59_700**2) / 2, NAN, NAN]),
        (aggregates.active_days, [2, 1, 1]),
        (aggregates.rows_per_active_day, [2, 2, 1]),
        (aggregates.lifetime, [90_000, 4000, 0]),
        (lambda v: v.gaps, [NAN, 100, 200, 89_700, NAN, 4000, NAN]),
        (lambda v: sequences.autocorrelation(v, v.numbers("amount")), [(2 + 0 + 0) / (4 + 1 + 0 + 9), NAN, NAN]),
        (lambda v: sequences.autocorrelation(v, v.gaps), [GAPS[1:] @ GAPS[:-1] / (GAPS @ GAPS), NAN, NAN]),
        (lambda v: sequences.burst_count(v, 300), [1, 0, 0]),
        (lambda v: sequences.burst_count(v, 6 * 3600), [1, 1, 0]),
        (lambda v: sequences.burst_length(v, 100), [4 / 3, 1, 1]),
        (lambda v: sequences.entropy(v, "merchant"), [entropy([3, 1], base=2), 1, 0]),
        (lambda v: sequences.transition_entropy(v, "merchant"), [2 / 3, 0, NAN]),
        (lambda v: relations.entity_degree(v, "merchant"), [2, 2, 1]),
        (lambda v: relations.attribute_degree(v, "merchant"), [1, 1, 2, 1]),
        (lambda v: relations.repeat_share(v, "merchant"), [2 / 3, 0, NAN]),
        (lambda v: relations.component_size(v, "merchant"), [2, 2, 1]),
        (timing.ties, [2 / 7]),
        (time_metric("hour_of_day"), np.array([5, 2, 1, *[0] * 21]) / 7 - np.eye(24)[0] / 7),
        (time_metric("weekday"), [0, 0, 0, 6 / 7, 1 / 7, 0, 0]),
        (lambda v: time_metric("timestamps")(v).mean(), 101_600 / 7 / 86_400),
        (lambda v: timing.outside_span(v, View(events({"entity": 1, "time": [100, 7200]}))), [3 / 7]),
        (columns.null_shares, [1 / 7, 0]),
        (
            lambda v: columns.unseen_categories(v, View(events(TINY | {"merchant": list("xxxxxxy")})), ["merchant"]),
            [2 / 7],
        ),
        (lambda v: copying.copied_rows(v, View(events(TINY | {"amount": [1, 2, 3, 7, 7, 7, 7]}))), [3 / 7]),
        (
            lambda v: copying.copied_runs(v, View(events(TINY | {"time": range(7), "amount": [1, 2, 3, 7, 7, 7, 7]}))),
            [1 / 2],
        ),
    ],
)
def test_values_worked_out_on_paper(view, measure, expected):
    np.testing.assert_allclose(measure(view), expected, atol=1e-12)


def test_distances_on_paper():
    assert distances.mean_difference(*(distances.slices(np.array(side)) for side in ([0.0, 2], [1.0, 5]))) == 2
    assert distances.log_slices(np.array([-3.0]))[0] == pytest.approx(-log(4))
    assert distances.jensen_shannon(np.array([1.0, 0]), np.array([0.5, 0.5])) == pytest.approx(
        sqrt(1.5 - 0.75 * log2(3))
    )


def test_distances_agree_with_scipy():
    random = np.random.default_rng(0)
    one, other = random.lognormal(size=999), random.normal(1.5, 2, size=1234)
    distance = distances.mean_difference(distances.slices(one), distances.slices(other))
    assert distance == pytest.approx(wasserstein_distance(one, other), rel=2e-3)
    shares = random.dirichlet(np.ones(9), 2)
    assert distances.jensen_shannon(*shares) == pytest.approx(jensenshannon(*shares, base=2))


def test_correlations_and_category_shares():
    table = np.array([[1.0, 2, 3], [1, 3, 2], [5, 5, 5]])
    np.testing.assert_allclose(columns.correlations(table), [0.5, 0, 0], atol=1e-12)
    real, synthetic = (events(TINY | {"merchant": list(text)}).role("merchant") for text in ("xxxxxxy", "xyyyzzq"))
    np.testing.assert_allclose(columns.level_shares(synthetic, real), [1 / 7, 3 / 7, 3 / 7])


@pytest.mark.parametrize("seed", range(4))
def test_graphs_agree_with_networkx(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"entity": random.integers(10, 50, 70), "time": 0, "device": random.integers(100, 150, 70)})
    rows["counterparty"] = 10 + (rows["entity"] - 10 + random.choice([1, 39], 70)) % 40
    view, entities = View(events(rows)), sorted(set(rows["entity"]))
    joined = nx.bipartite.projected_graph(nx.from_pandas_edgelist(rows, "entity", "device"), entities)
    assert relations.closure(view, "device") == pytest.approx(
        (nx.average_clustering(joined), sum(nx.triangles(joined).values()) / 3, False)
    )
    assert list(relations.component_size(view, "device")) == [
        len(nx.node_connected_component(joined, e)) for e in entities
    ]
    transfers = nx.from_pandas_edgelist(rows, "entity", "counterparty", create_using=nx.DiGraph)
    assert relations.reciprocity(view) == pytest.approx(nx.overall_reciprocity(transfers))
    assert list(relations.entity_degree(view, "counterparty")) == [transfers.out_degree(e) for e in entities]
    assert sorted(relations.attribute_degree(view, "counterparty")) == sorted(d for _, d in transfers.in_degree if d)


def test_one_merchant_shared_by_every_entity_is_estimated_without_building_the_graph():
    count = 100_000
    closure = relations.closure(View(events({"entity": range(count), "time": 0, "merchant": "m"})), "merchant")
    assert closure == pytest.approx((1, count * (count - 1) * (count - 2) / 6, True))


def test_ranking_scores_on_paper_and_against_scikit_learn():
    assert ranking_scores(np.array([True, False, True]), np.array([3.0, 2, 1])) == pytest.approx((0.5, 5 / 6))
    random = np.random.default_rng(0)
    truth, scores = random.random(500) < 0.2, random.integers(20, size=500).astype(float)
    expected = roc_auc_score(truth, scores), average_precision_score(truth, scores)
    assert ranking_scores(truth, scores) == pytest.approx(expected, abs=1e-12)


def test_a_share_of_rows_is_as_unsure_as_resampling_its_entities_shows():
    random = np.random.default_rng(0)
    sizes, right = random.geometric(0.1, 400), random.random(400) < 0.8
    entity = np.repeat(np.arange(400), sizes)
    influences = downstream.influences(entity, np.ones(len(entity), bool), right[entity], 400)
    drawn = random.integers(400, size=(4000, 400))
    shares = (sizes * right)[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)
    assert influences.std() / sqrt(400) == pytest.approx(shares.std(), rel=0.05)
    assert shares.std() > 3 * sqrt(0.8 * 0.2 / len(entity))


def test_the_classifier_gets_no_window_that_reads_the_label():
    whens = ["count(where=label == 1) > 1", "count(by=[entity, is_fraud]) > 1", "max(label) > 0", "sum(amount) > 1"]
    rules = rules_of([{"name": f"r{i}", "when": when} for i, when in enumerate(whens)], COLUMNS).active
    assert [node.op for node in downstream.window_features(rules, COLUMNS)] == ["sum"]


def test_a_perfectly_separable_label_scores_one_and_its_inverse_zero():
    rows = pd.DataFrame({"entity": range(400), "time": 0, "amount": [1, 1, 9, 9] * 100, "online": [0, 1] * 200})
    is_fraud = (rows["amount"] == 9) & (rows["online"] == 1)  # One column that told alone would be no feature.
    real, inverse = (events(rows.assign(label=label)) for label in (is_fraud, ~is_fraud))
    setup = downstream.LAYER.build(real, [])
    assert [metric.measure(View(real))[0] for metric in setup.metrics] == [1] * 6
    assert [metric.measure(View(inverse))[0] for metric in setup.metrics][::2] == [0, 0, 0]


def test_the_encoder_whitens_real_entities_and_sees_the_order_of_their_rows():
    real = View(events(cards(300), **COLUMNS))
    encoded = Encoder(real).encode(real)
    np.testing.assert_allclose(encoded.T @ encoded / len(encoded), np.eye(4), atol=1e-9)
    reversed_amounts = cards(300).assign(
        amount=lambda rows: rows.groupby("card")["amount"].transform(lambda a: a.to_numpy()[::-1])
    )
    moved = np.abs(Encoder(real).encode(View(events(reversed_amounts, **COLUMNS))) - encoded).max(axis=1)
    assert (moved[real.events.sizes == 1] == 0).all()
    assert (moved[real.events.sizes > 1] > 0).all()
