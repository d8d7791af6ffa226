"""The codec of numbers protects values when it is fitted."""

import numpy as np
import pytest

from synfid_pipeline.schema.holders import Noise, bounded_counts, holders
from synfid_pipeline.synthesis.codecs.cells import cut_between
from synfid_pipeline.synthesis.codecs.number_fitting import fit_numbers
from synfid_pipeline.synthesis.codecs.steps import find_steps
from synfid_pipeline.synthesis.model.tables import draw_evenly

PERSON = np.repeat(np.arange(500, dtype=np.int32), 8)


def amounts(seed=0):
    return np.random.default_rng(seed).lognormal(3, 1, len(PERSON)).round(2)


def drawn(codec):
    return draw_evenly(codec, 40_000, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(5))
def test_every_bin_has_ten_people_and_a_heavy_tail_stays(seed):
    values = amounts(seed)
    codec = fit_numbers(values, PERSON, Noise(seed), "amount")
    assert holders(codec.encode(values), PERSON, len(codec.bins))[1:].min() >= 10
    assert np.quantile(drawn(codec), [0.1, 0.5, 0.99]) == pytest.approx(np.quantile(values, [0.1, 0.5, 0.99]), rel=0.12)
    assert drawn(codec).max() > np.sort(values)[-8]


@pytest.mark.parametrize("outlier", [1e6, -5000.0, 1e300])
def test_a_lone_outlier_moves_no_bound_far(outlier):
    values = amounts()
    values[PERSON == 7] = outlier
    table = drawn(fit_numbers(values, PERSON, Noise(0), "amount"))
    assert 0 <= table.min() < table.max() < 2 * amounts().max()


def test_a_value_is_written_exactly_only_if_enough_people_hold_it():
    values = amounts()
    values[PERSON < 9] = 77.77
    values[(PERSON >= 100) & (PERSON < 130)] = 9.99
    for seed in range(10):
        codec = fit_numbers(values, PERSON, Noise(seed), "amount")
        exact = [*codec.bins["low"][codec.is_exact], *codec.popular["value"]]
        assert 9.99 in exact
        assert 77.77 not in exact


def test_the_gap_between_two_clusters_stays_empty():
    values = np.random.default_rng(0).normal(np.where(PERSON % 2, 40.7, 47.6), 0.05).round(4)
    table = drawn(fit_numbers(values, PERSON, Noise(0), "latitude"))
    assert (np.minimum(np.abs(table - 40.7), np.abs(table - 47.6)) < 0.5).all()


@pytest.mark.parametrize("seed", range(5))
def test_chance_makes_no_hole_and_no_tilt(seed):
    """Either would show where the members' values lie."""
    values = np.random.default_rng(seed).uniform(64, 128, len(PERSON)).round(2)[:1200]
    bins = fit_numbers(values, PERSON[:1200], Noise(seed), "amount").bins[1:]
    assert np.max(bins["low"][1:] - bins["high"][:-1]) == pytest.approx(0.01)
    assert np.mean(np.abs(bins["tilt"]) > 0.15) < 0.1


def test_chance_in_the_counts_is_not_followed_but_a_true_peak_is():
    random, person = np.random.default_rng(0), np.arange(2000, dtype=np.int32)
    values = np.where(person < 200, 12, random.integers(1, 21, 2000)).astype(float)
    codec = fit_numbers(values, person, Noise(0), "lines")
    counted, share = np.bincount(values.astype(int))[1:] / 2000, codec.bins["share"][1:]
    assert share[11] == pytest.approx(counted[11], rel=0.05)
    assert np.delete(share, 11).std() < 0.6 * np.delete(counted, 11).std()


@pytest.mark.parametrize(
    ("on_grids", "steps"),
    [
        (lambda values: values, [0.01]),
        (lambda values: np.where(PERSON % 3, values, np.ceil(values)), [1, 0.01]),
        (lambda values: np.ceil(values * 10) * 60, [60]),
        (lambda values: values * np.pi, [0]),
    ],
)
def test_the_grids_are_found(on_grids, steps):
    assert find_steps(on_grids(amounts()), PERSON).tolist() == steps


def test_with_too_few_people_there_is_only_null():
    codec = fit_numbers(np.where(PERSON < 9, amounts(), np.nan), PERSON, Noise(0), "amount")
    assert codec.encode(amounts()).max() == 0


def test_no_person_counts_for_much_more_than_the_next_few():
    person = np.repeat(np.arange(6, dtype=np.int32), [100, 4, 4, 2, 1, 50])
    codes = (person == 5).astype(np.int32)
    assert bounded_counts(codes, person, 2).tolist() == [3 + 3 + 3 + 2 + 1, 1]


@pytest.mark.parametrize(("low", "high", "cut"), [(2, 4, 3), (40_000, 62_000, 50_000), (-4, -2, -3), (-1, 7, 0)])
def test_a_range_is_cut_at_a_round_figure(low, high, cut):
    assert cut_between(low, high) == cut


@pytest.mark.parametrize("prices", [2_500, 1_000_000])
def test_people_share_an_amount_as_often_as_real_ones_but_not_the_real_amounts(prices):
    random = np.random.default_rng(0)
    values = random.choice(random.uniform(100, 500, prices).round(2), len(PERSON))
    made = draw_evenly(fit_numbers(values, PERSON, Noise(0), "amount"), len(values), random)

    def equal_pairs(amounts):
        _, counts = np.unique(amounts, return_counts=True)
        return np.sum(counts * (counts - 1) / 2)

    assert equal_pairs(made) == pytest.approx(equal_pairs(values), rel=0.35)
    by_chance = len(set(values)) / 40_000
    assert np.isin(made, values).mean() < 1.5 * by_chance
