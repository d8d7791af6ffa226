"""What the private model makes of noisy counts, where there are too few people to count."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from synfid_pipeline import generate
from synfid_pipeline.synthesis.privacy import grids, making
from synfid_pipeline.synthesis.privacy.answers import Answer, Axis, Measurement
from synfid_pipeline.synthesis.privacy.budget import TEAM
from synfid_pipeline.synthesis.privacy.estimates import chances, smoothed
from synfid_pipeline.synthesis.privacy.noise import Accountant
from synfid_pipeline.synthesis.privacy.rare_rows import rare_share_table
from synfid_pipeline.synthesis.privacy.starts import START_EDGES, start_table
from synfid_pipeline.synthesis.privacy.tails import with_tail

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
