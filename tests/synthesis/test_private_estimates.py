"""What the private model makes of noisy counts, where there are too few people to count."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from synfid_pipeline import generate
from synfid_pipeline.synthesis.model import gaps
from synfid_pipeline.synthesis.privacy import grids, intervals, making, sessions
from synfid_pipeline.synthesis.privacy.answers import Answer, Axis, Measurement
from synfid_pipeline.synthesis.privacy.budget import TEAM
from synfid_pipeline.synthesis.privacy.estimates import chances, smoothed
from synfid_pipeline.synthesis.privacy.noise import Accountant
from synfid_pipeline.synthesis.privacy.rare_rows import rare_share_table
from synfid_pipeline.synthesis.privacy.starts import START_EDGES, start_table
from synfid_pipeline.synthesis.privacy.tails import with_tail
from synfid_pipeline.synthesis.privacy.trees import Table

EDGES = grids.SIZES[1:]
MIDDLES = (EDGES[:-1] + EDGES[1:] - 1) / 2


def noisy(counts: np.ndarray, deviation: float, seed: int, *axes: Axis) -> Answer:
    counts = counts + deviation * np.random.default_rng(seed).normal(size=counts.shape)
    return Answer(share=1, deviation=deviation, counts=counts, axes=list(axes))


def rows_beyond(size: int, sizes: np.ndarray) -> float:
    """The estimated rows of histories that are longer, as the median over some draws of the noise."""
    counts, log_edges = np.bincount(grids.bin_of(sizes, EDGES), minlength=len(MIDDLES)), np.log(EDGES - 0.5)
    rows = []
    for seed in range(9):
        observed = noisy(counts, 5, seed).counts
        first = smoothed(observed, 5, reach=3, widths=np.diff(log_edges))
        rows.append(with_tail(first, observed, 5, log_edges) @ np.where(size < MIDDLES, MIDDLES, 0))
    return float(np.median(rows))


def test_a_heavy_tail_goes_on_where_the_noise_hides_it_and_a_limit_is_kept():
    sizes = np.rint(3 * ((np.arange(5000) + 0.5) / 5000) ** (-1 / 1.3))
    # Twelve people have more rows, and no bin holds three. Lighter tails fit too, so the estimate is a cautious one.
    assert 0.25 < rows_beyond(300, sizes) / sizes[sizes > 300].sum() < 1
    assert rows_beyond(60, sizes.clip(max=45)) == 0


def test_an_axis_that_makes_no_difference_adds_little_noise_and_one_that_does_is_followed():
    people, rates = np.array([8000, 800, 300, 100, 30, 0, 0, 0]), np.array([0.02, 0.3])
    counts = people[:, None] * np.stack([1 - rates, rates], axis=1)[:, None]
    axes = grids.BY_CLASS, Axis("other", tuple(range(7)))
    found = np.array([chances(noisy(counts, 12, seed, *axes))[..., 1] for seed in range(10)])
    assert found[:, 0].mean(axis=0) == pytest.approx(np.full(8, 0.02), abs=0.015)
    assert found[:, 0].max() < 0.1
    assert found[:, 1].mean(axis=0) == pytest.approx(np.full(8, 0.3), abs=0.04)


@pytest.mark.parametrize(("power", "fewest", "most"), [(0, 400, 600), (-1, 1, 20)])
def test_the_rare_rows_of_the_longest_histories_follow_the_trend_of_the_others(power, fewest, most):
    """A history of 5,000 rows truly has 500 or 2. With the share of the last class that counts, it would have 77."""
    sizes = np.repeat([20, 70, 200, 5000], [3000, 1500, 800, 2])
    bins, counts = grids.bin_of(0.1 * (sizes / 20) ** power, grids.RARE_SHARES), np.zeros((4, 14))
    axis = Axis("size", (40, 100, 300))
    np.add.at(counts, (axis.place_of(sizes), bins), 1)
    people = np.bincount(grids.bin_of(sizes, grids.SIZES), minlength=len(grids.SIZES) - 1)
    table = rare_share_table(noisy(counts, 5, 0, axis), people)
    of_longest = table.chances[table.axes[0].place_of(np.array([5000]))[0]]
    middles = (grids.RARE_SHARES[:-1] + grids.RARE_SHARES[1:]) / 2
    assert fewest < 5000 * of_longest @ middles < most


@pytest.mark.parametrize(("length_takes_time", "fewest", "most"), [(False, 0.08, 0.12), (True, 0, 0.03)])
def test_the_longest_histories_start_late_as_often_as_the_others_suggest(length_takes_time, fewest, most):
    """A fifth of the accounts are new. Of 300 long histories, 30 or 2 start late, and the noise adds 30 to a count."""
    random, sizes = np.random.default_rng(0), np.repeat([3, 25, 70, 200, 2000], [30_000, 10_000, 6000, 4000, 300])
    arrival = np.where(random.random(len(sizes)) < 0.2, random.random(len(sizes)), 0)
    if length_takes_time:
        arrival *= random.random(len(sizes)) < (1 - arrival) ** np.log(sizes / 3).clip(min=0)
    start = arrival + (1 - arrival) * random.beta(1, sizes)
    axis, counts = Axis("size", (8, 40, 100, 300)), np.zeros((5, len(grids.STARTS) - 1))
    np.add.at(counts, (axis.place_of(sizes), grids.bin_of(start, grids.STARTS)), 1)
    people = np.bincount(grids.bin_of(sizes, grids.SIZES), minlength=len(grids.SIZES) - 1)
    of_longest = np.array([start_table(noisy(counts, 30, seed, axis), people).chances[-1] for seed in range(9)])
    late = of_longest @ np.interp(START_EDGES[1:], [0.4, 0.55, 0.7], [0, 1 / 3, 1])  # In the period's second half.
    assert fewest < late.mean() < most
    assert late.std() < 0.02


def test_a_total_that_the_pool_cannot_reach_does_not_favour_odd_entities():
    """Thirty of 3,000 entities show each of two behaviours. The real table has 15 with one, and 500 with the other."""
    shows = sparse.csr_array(np.arange(3000)[:, None] // 30 == [0, 1], dtype=float)
    how = Measurement(scopes=[(None, None)], totals=np.arange(2), caps=np.ones(2), weights=np.ones(2))
    answer = Answer(share=1, deviation=1, counts=np.array([15.0, 500.0]))
    fit = SimpleNamespace(answers={"sizes": answer, TEAM: answer}, measurements={TEAM: how})
    pool = SimpleNamespace(entities=3000, sizes=np.ones(3000, int))
    chances = making._raked_to_answers(pool, fit, {TEAM: shows}, prior=np.full(3000, 1 / 3), scale=1)
    assert chances @ shows == pytest.approx([15, 10], abs=1)


@pytest.fixture
def no_noise(monkeypatch):
    monkeypatch.setattr(Accountant, "noisy", lambda _, sums, share: sums)
    monkeypatch.setattr(Accountant, "noisy_above_threshold", lambda _, sums, share: dict(sums))


@pytest.mark.usefixtures("no_noise")
def test_the_quick_rows_fall_to_the_histories_that_have_rare_ones():
    random, card = np.random.default_rng(0), np.repeat(np.arange(600), 10)
    is_stolen = (card % 3 == 0) & (np.arange(len(card)) % 10 < 7)
    minute = np.where(is_stolen, 60 * card + np.arange(len(card)) % 10, random.integers(0, 400_000, len(card)))
    rows = pd.DataFrame({"card": card, "minute": minute, "fraud": is_stolen.astype(int)})
    roles = {"entity": "card", "time": "minute", "label": "fraud"}
    table = generate(rows, columns=roles, epsilon=100, period=[0, 400_000], time_unit="m", calibrate=False)
    is_quick = table.groupby("card").minute.diff() <= 60
    of_others, of_stolen = is_quick.groupby(table.groupby("card").fraud.transform("max")).mean()
    assert of_others < 0.03
    assert of_stolen == pytest.approx(0.6, abs=0.15)


@pytest.mark.usefixtures("no_noise")
def test_someone_who_strays_from_a_habit_returns_to_it_in_either_class():
    random, card = np.random.default_rng(0), np.repeat(np.arange(300), 60)
    rows = pd.DataFrame({"card": card, "step": random.integers(0, 700, len(card))})
    rows["fraud"] = (random.random(len(card)) < 0.1).astype(int)
    rows["method"] = np.where(random.random(len(card)) < 0.1, random.integers(0, 5, len(card)), card % 5)
    roles = {"entity": "card", "time": "step", "label": "fraud", "payment_method": "method"}
    table = generate(rows, columns=roles, epsilon=100, period=[0, 700], time_unit="h", calibrate=False)
    is_usual = table.method == table.groupby("card").method.transform(lambda own: own.mode()[0])
    of_others, of_fraud = is_usual.groupby(table.fraud).mean()  # Both are 0.92 in the real rows.
    assert of_others == pytest.approx(0.92, abs=0.03)
    assert of_fraud > 0.75


@pytest.mark.usefixtures("no_noise")
@pytest.mark.parametrize("is_new", [True, False])
def test_a_long_history_that_starts_late_has_a_new_account_if_the_real_ones_do(is_new):
    random, sizes = np.random.default_rng(0), np.repeat([3, 25, 400], [1500, 600, 40])
    card = np.repeat(np.arange(len(sizes)), sizes)
    arrival = np.where(np.arange(len(sizes)) % 2, random.uniform(20, 150, len(sizes)), 0)
    opened = np.where((arrival > 0) & is_new, arrival, -random.uniform(100, 900, len(sizes)))
    day = random.uniform(arrival[card], 180)
    rows = pd.DataFrame({"card": card, "hour": (24 * day).astype(int), "age": (day - opened[card]).astype(int)})
    roles = {"entity": "card", "time": "hour", "account_age": "age"}
    table = generate(rows, columns=roles, epsilon=8, period=[0, 24 * 180], time_unit="h", calibrate=False, scale=8)
    cards = table.groupby("card").agg(rows=("age", "size"), start=("hour", "min"), age=("age", "min"))
    long_and_late = cards[(cards.rows > 200) & (cards.start > 24 * 15)]
    assert len(long_and_late) > 100
    assert (long_and_late.age <= 2).mean() == pytest.approx(float(is_new), abs=0.05)


@pytest.mark.usefixtures("no_noise")
def test_calibration_chooses_among_the_ages_that_the_table_then_has(monkeypatch):
    def keep_the_new_accounts(pool, *_):
        return np.bincount(pool.entity.codes, pool.columns["age"].values < 100) > 0

    monkeypatch.setattr(making, "_calibrated", keep_the_new_accounts)
    monkeypatch.setattr(making, "_FEWEST_IN_SKETCH", 300)
    rows = pd.DataFrame({"card": range(400), "day": 50, "age": [3, 500] * 200})
    roles = {"entity": "card", "time": "day", "account_age": "age"}
    table = generate(rows, columns=roles, epsilon=50, period=[0, 90], time_unit="d")
    assert len(table) > 1000
    assert table.age.max() < 100


MINUTES = {"period": [0, 260_000], "time_unit": "m", "calibrate": False}
ROLES = {"entity": "card", "time": "minute"}


def with_sessions(sizes: np.ndarray, chances_of_going_on: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    """Cards whose sessions begin at random times. Within one, the rows are two minutes apart."""
    card = np.repeat(np.arange(len(sizes)), sizes)
    opens = (random.random(len(card)) > chances_of_going_on[card]) | (np.diff(card, prepend=-1) > 0)
    session = np.cumsum(opens) - 1
    place = np.arange(len(card)) - np.flatnonzero(opens)[session]
    minute = random.integers(0, 259_000, opens.sum())[session] + 2 * place
    return pd.DataFrame({"card": card, "minute": minute}).sort_values(["card", "minute"], ignore_index=True)


def bursts(rows: pd.DataFrame) -> pd.Series:
    """Whether each row is the fourth of its card within an hour."""
    return rows.groupby("card").minute.diff(3) < 60


@pytest.mark.usefixtures("no_noise")
@pytest.mark.parametrize("do_cards_differ", [False, True])
def test_long_histories_have_the_real_bursts_however_busy_they_are(do_cards_differ):
    random = np.random.default_rng(0)
    sizes = np.geomspace(20, 2_000, 600).astype(int)
    going_on = random.beta(1, 7, len(sizes)) if do_cards_differ else np.full(len(sizes), 0.125)
    rows = with_sessions(sizes, going_on, random)
    table = generate(rows, columns=ROLES, epsilon=30, **MINUTES)

    def by_size(rows):
        return bursts(rows).groupby(rows.groupby("card").minute.transform("size") > 600).mean().tolist()

    assert by_size(table) == pytest.approx(by_size(rows), rel=0.25)


@pytest.mark.usefixtures("no_noise")
def test_an_honest_row_seldom_ends_a_theft_and_thefts_keep_their_large_amounts():
    random = np.random.default_rng(0)
    honest = with_sessions(np.full(3_000, 12), np.zeros(3_000), random)
    honest["amount"] = np.exp(random.normal(4, 0.5, 3_000)[honest.card] + random.normal(0, 0.5, len(honest)))
    card = np.repeat(np.arange(0, 3_000, 4), 8)
    minute = random.integers(0, 259_000, 3_000)[card] + np.arange(len(card)) % 8
    stolen = pd.DataFrame({"card": card, "minute": minute, "amount": np.exp(random.normal(5, 1, len(card)))})
    rows = pd.concat([honest.assign(fraud=0), stolen.assign(fraud=1)]).round(2)
    table = generate(rows, columns=ROLES | {"label": "fraud", "amount": "amount"}, epsilon=6, **MINUTES)

    assert bursts(table)[table.fraud == 0].sum() < 0.03 * bursts(table).sum()
    is_large = table.amount[table.fraud == 1] > 500
    assert is_large.mean() == pytest.approx((stolen.amount > 500).mean(), rel=0.2)


@pytest.mark.usefixtures("no_noise")
def test_rare_rows_do_not_bend_the_amounts_where_each_card_has_one_row():
    random = np.random.default_rng(0)
    rows = with_sessions(np.ones(800, int), np.zeros(800), random)
    rows = rows.assign(amount=random.lognormal(3.5, 1, 800).round(2), fraud=(random.random(800) < 0.05).astype(int))
    table = generate(rows, columns=ROLES | {"label": "fraud", "amount": "amount"}, epsilon=16, **MINUTES)
    ranks = [0.1, 0.5, 0.9]
    assert table.amount.quantile(ranks).tolist() == pytest.approx(rows.amount.quantile(ranks).tolist(), rel=0.2)


@pytest.mark.parametrize("mean", [0, 0.01, 0.3, 0.9, 0.999, 1])
def test_histories_differ_in_their_sessions_and_the_mean_chance_stays(mean):
    none_or_all = np.eye(len(grids.SESSION_SHARES) - 1)[[0, -1]].sum(axis=0)
    answer = noisy(np.outer([0, 0, 1_000], none_or_all), 5, 0, Axis("size", (1, 20)))
    usual = mean * np.eye(gaps.CODES)[gaps.IN_SECONDS] + (1 - mean) * np.eye(gaps.CODES)[gaps.IN_PACE]
    by_rank = sessions.by_rank(Table([], usual), answer).chances[:, gaps.IN_SECONDS]
    assert sessions.RANK_COLUMN.codes.chances[1:] @ by_rank == pytest.approx(mean, abs=1e-4)
    assert mean in (0, 1) or by_rank[0] < mean < by_rank[-1]


def test_noise_makes_up_no_long_pause_and_a_real_one_stays():
    """One pause of 40 times the usual interval squeezes the later rows of a long history into a few days."""
    usual = np.zeros(len(grids.GAP_GROUPS) - 1)
    usual[15:23] = 1_000
    alike = noisy(np.outer([0, 1_000], np.eye(len(grids.SESSION_SHARES) - 1)[0]), 20, 0, Axis("size", (1,)))

    def chance_of_a_pause(people: float) -> float:
        counts = usual + people * (np.arange(len(usual)) == len(usual) - 1)
        answers = {"gaps": Answer(share=1, deviation=20, counts=counts), "sessions": alike}
        return intervals.interval_table(answers, tick=1).chances[-1, 0, grids.GAP_GROUPS[-2] : gaps.CODES].sum()

    assert chance_of_a_pause(3 * 20) == 0
    assert chance_of_a_pause(400) == pytest.approx(400 / 8_400, rel=0.05)


@pytest.mark.usefixtures("no_noise")
def test_someone_who_has_used_every_value_strays_as_often_as_before():
    random = np.random.default_rng(0)
    rows = with_sessions(np.repeat([8, 300], [2_000, 100]), np.zeros(2_100), random)
    strays = random.random(len(rows)) < 0.1
    rows["method"] = np.array(list("abc"))[(rows.card + strays * random.integers(1, 3, len(rows))) % 3]
    table = generate(rows, columns=ROLES, kinds={"method": "category"}, epsilon=30, **MINUTES)
    long = table[table.groupby("card").minute.transform("size") > 100]
    usual_shares = long.groupby("card").method.value_counts(normalize=True).groupby("card").max()
    assert 1 - usual_shares.mean() == pytest.approx(0.1, rel=0.15)
