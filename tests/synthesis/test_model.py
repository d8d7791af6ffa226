"""The parts of the model: trees, what never occurs together, series, the clock and the world's likely truth."""

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline.synthesis.fitted import Fitted
from synfid_pipeline.synthesis.fitting.boosting import corrections_of
from synfid_pipeline.synthesis.fitting.clock import fit_clock
from synfid_pipeline.synthesis.fitting.examples import Examples, Outcomes
from synfid_pipeline.synthesis.fitting.growing import grow
from synfid_pipeline.synthesis.fitting.histories import fit
from synfid_pipeline.synthesis.fitting.latent import likely_rates
from synfid_pipeline.synthesis.fitting.pairs import Variable, allowed_pairs, pair_holders
from synfid_pipeline.synthesis.fitting.recurring import find_series
from synfid_pipeline.synthesis.fitting.splits import leaves_of
from synfid_pipeline.synthesis.model.trees import NONE
from synfid_pipeline.synthesis.real import RealRows
from tests.support import events

ROLES = {"entity": "card", "time": "time", "amount": "amount"}


def leaf_lines(tree, features):
    """Each row's line of chances. `features` is (features, rows)."""
    node, rows = np.zeros(features.shape[1], int), np.arange(features.shape[1])
    while np.any(is_split := tree.nodes["feature"][node] != NONE):
        at = tree.nodes[node]
        value = features[at["feature"], rows]
        goes_left = np.where(at["tests_equality"], value == at["threshold"], value <= at["threshold"])
        node = np.where(is_split, at["left"] + ~goes_left, node)
    return tree.nodes["left"][node]


def grown(features, outcome, person):
    examples = Examples.of(features.astype(np.float32), [], person.astype(np.int32))
    return grow(examples, range(len(features)), outcome, Outcomes.nominal(np.bincount(outcome)))


def test_every_leaf_has_ten_people_though_each_person_could_be_told_apart():
    person = np.repeat(np.arange(1500), 30)
    features = np.random.default_rng(0).random((3, 1500))[:, person].astype(np.float32)
    tree = grown(features, person % 2, person)
    people = pd.Series(person).groupby(leaf_lines(tree, features)).nunique()
    assert len(people) > 10
    assert people.min() == 10


def test_one_persons_many_rows_do_not_fill_a_leaf():
    """The feature plays the label, which sets apart 12 people with a row each and one with 200."""
    person = np.concatenate([np.arange(1000), np.full(200, 1000)])
    is_fraud = (person < 12) | (person == 1000)
    outcome = np.where(person == 1000, 2, np.where(is_fraud, 1, person % 3 // 2 * 2))
    features = is_fraud[None].astype(np.float32)
    tree = grown(features, outcome, person)
    assert tree.chances[leaf_lines(tree, features)[-1], 2] < 0.35


def chances_of(tree, features):
    """(rows, outcomes), with the corrections."""
    chances = np.prod([part.chances[leaf_lines(part, features)] for part in (tree, *tree.corrections)], axis=0)
    return chances / chances.sum(axis=1, keepdims=True)


def test_corrections_learn_the_many_weak_effects_that_one_tree_misses():
    random = np.random.default_rng(0)
    features, unseen = random.integers(2, size=(2, 24, 6000)).astype(np.float32)

    def truth(features):
        return 1 / (1 + np.exp(-0.4 * (features - 0.5).sum(axis=0)))

    tree = grown(features, (random.random(6000) < truth(features)).astype(int), np.arange(6000))
    alone = tree.model_copy(update={"corrections": []})
    slopes = [np.polyfit(truth(unseen), chances_of(model, unseen)[:, 1], 1)[0] for model in (alone, tree)]
    assert slopes[0] < 0.6
    assert slopes[1] > 0.75


def test_no_correction_rests_on_a_few_people_or_follows_one():
    """Of the forty people whom the first feature sets apart, one has 300 rows with an outcome that is rare."""
    random = np.random.default_rng(0)
    person = np.concatenate([np.repeat(np.arange(1000), 5), np.full(300, 1000)])
    features = np.vstack([(person < 39) | (person == 1000), random.integers(2, size=(12, len(person)))]).astype("f4")
    outcome = (random.random(len(person)) < features[1:].mean(axis=0)).astype(int)
    outcome[(person == 1000) | (random.random(len(person)) < 0.02)] = 2
    tree = grown(features, outcome, person)
    assert tree.corrections
    for correction in tree.corrections:
        assert pd.Series(person).groupby(leaf_lines(correction, features)).nunique().min() >= 10
    assert chances_of(tree, features)[person < 39, 2].mean() < 0.1


def test_a_pair_is_ruled_out_if_chance_would_have_given_it_even_where_one_person_has_it():
    random, person = np.random.default_rng(0), np.repeat(np.arange(300, dtype=np.int32), 5)
    channel = random.integers(2, size=1500)
    entry = np.where((channel == 0) & (person > 0), 0, random.integers(2, size=1500))
    independent = random.integers(40, size=1500)

    def allowed(outcome):
        state, outcome = (Variable(x.astype(np.int32), np.zeros(x.max() + 1, bool)) for x in (channel, outcome))
        return allowed_pairs(pair_holders(state, outcome, person), state, outcome, random)

    assert allowed(entry).tolist() == [[True, False], [True, True]]
    assert allowed(independent).all()


def payments(cards=200, seed=0):
    random = np.random.default_rng(seed)
    card = np.repeat(np.arange(cards), 15)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(365 * 24 * 60, size=len(card)), "min")
    return pd.DataFrame({"card": card, "time": time, "amount": random.lognormal(3, 1, len(card)).round(2)})


def with_series(table, cards, days):
    rows = [(card, day, 500.0 + card) for card in range(cards) for day in days(card)]
    return pd.concat([table, pd.DataFrame(rows, columns=["card", "time", "amount"])], ignore_index=True)


@pytest.mark.parametrize(
    ("days", "period"),
    [
        (lambda card: pd.date_range("2024-01-01", periods=10, freq="MS") + pd.Timedelta(days=card % 27), 31),
        (lambda card: pd.date_range("2024-01-01", periods=10, freq="BME"), 31),
        (lambda card: pd.date_range("2024-01-01", periods=10, freq="7D") + pd.Timedelta(days=card), 7),
    ],
)
def test_series_are_found_among_other_rows(days, period):
    real = RealRows.of(events(with_series(payments(), 60, days), **ROLES))
    found = find_series(real, np.ones(len(real), bool))
    is_planted = real.columns["amount"].values % 1 == 0
    is_planted &= real.columns["amount"].values >= 500
    assert np.mean(found.period[is_planted] == period) > 0.95  # A chance row between two cuts a series' end off.
    assert np.mean(found.series[~is_planted] != NONE) < 0.01


def test_a_few_peoples_rent_is_no_series():
    table = with_series(payments(), 9, lambda _: pd.date_range("2024-01-01", periods=10, freq="MS"))
    real = RealRows.of(events(table, **ROLES))
    assert (find_series(real, np.ones(len(real), bool)).series == NONE).all()


@pytest.mark.parametrize(("people", "peaks"), [(1, 0), (40, 1)])
def test_the_clock_has_a_peak_only_where_a_crowd_comes(people, peaks):
    burst = pd.Timestamp("2024-05-05 12:00") + pd.to_timedelta(np.arange(40), "min")
    table = pd.concat([payments(), pd.DataFrame({"card": np.arange(40) % people, "time": burst, "amount": 1.0})])
    real = RealRows.of(events(table, **ROLES))
    assert len(fit_clock(real, real.person, np.ones(len(real), bool), real.noise).peaks) == peaks


@pytest.mark.parametrize("tick", ["D", "h", "s"])
def test_the_clock_does_not_follow_the_chance_of_each_day(tick):
    """Each day's count holds a trace of who came that day, and over a long history the traces add up."""
    random, rows, days = np.random.default_rng(0), 20_000, 400
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.uniform(0, days, rows), "D")
    table = pd.DataFrame({"card": random.integers(5000, size=rows), "time": time.floor(tick), "amount": 1.0})
    real = RealRows.of(events(table, **ROLES))
    by_day = fit_clock(real, real.person, np.ones(len(real), bool), real.noise).weights.sum(axis=1) * rows
    by_chance = np.sqrt(rows / days)
    assert by_day.std() < 0.5 * by_chance


def test_likely_rates_undo_the_chance_in_counts():
    counts = np.random.default_rng(0).poisson(2, 5000)
    rates = likely_rates(counts, np.random.default_rng(0))[counts > 0]
    assert rates.mean() == pytest.approx(2, abs=0.1)
    assert rates.std() < 0.5 * counts[counts > 0].std()


def test_the_stored_model_reads_back_whole_and_names_no_rare_value():
    table = payments().assign(memo=lambda rows: np.where(rows.card == 3, "MARKER", np.where(rows.card % 2, "a", "b")))
    stored = fit(events(table, **ROLES)).model_dump_json()
    assert Fitted.model_validate_json(stored).model_dump_json() == stored
    assert "MARKER" not in stored


def test_corrections_find_where_a_rare_outcome_is_rarer_still():
    """Most rows are a coin's toss. Of the others 4% have the outcome, but none where the second feature is set."""
    features = np.random.default_rng(0).random((2, 19_000)) < [[0.3], [0.3]]
    chance = np.where(features[0], np.where(features[1], 0, 0.04), 0.5)
    outcome = (np.random.default_rng(1).random(19_000) < chance).astype(np.int32)
    sample = Examples.of(features.astype(np.float32), [], np.arange(19_000)).sample(np.arange(2), outcome)
    first_tree = np.array([[0.5, 0.5], [0.972, 0.028]], np.float32)
    chances = first_tree[features[0].astype(int)]
    outcomes = Outcomes.nominal(np.bincount(outcome))
    for nodes, factors in corrections_of(sample, outcomes, first_tree, features[0].astype(np.int32)):
        chances = chances * factors[leaves_of(sample, nodes)]
    assert (chances[:, 1] / chances.sum(axis=1))[features.all(axis=0)].mean() < 0.008
