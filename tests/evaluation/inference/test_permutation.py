import numpy as np
import pytest

from synfid_pipeline.evaluation.inference import permutation
from synfid_pipeline.evaluation.inference.resampling import regroupings


def null_of_means(first, second, rng):
    samples = [(sample, np.ones((len(sample), 1))) for sample in (first, second)]
    in_second = regroupings(len(first), len(second), permutations=2000, rng=rng)
    return permutation.permutation_null(*samples, statistic=np.divide, in_second=in_second)


def test_means_of_normal_samples_get_the_textbook_error_and_critical_values():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 400, 10))
    ten, repeated = null_of_means(first, second, rng), null_of_means(first[:, [0] * 10], second[:, [0] * 10], rng)
    assert ten.standard_error == pytest.approx(np.full(10, np.sqrt(2 / 400)), rel=0.1)
    assert ten.critical_value(0.05) == pytest.approx(2.8, abs=0.1)  # Šidák's, for ten independent tests.
    assert repeated.critical_value(0.05) == pytest.approx(1.96, abs=0.1)  # Ten times the same test is one test.


def test_bundles_are_of_equal_size_and_leave_the_rest_apart():
    small, large = permutation.bundled([6200, 9001], np.random.default_rng(0))
    assert np.bincount(small.of_member).tolist() == [3] * 2066 + [2]
    assert (large.full, np.bincount(large.of_member)[-1]) == (3000, 1)


@pytest.mark.parametrize(("draws", "error"), [([[5], [5]], 1), ([[4], [6]], 0.75**0.5)])
def test_only_draws_that_differ_shrink_the_error(draws, error):
    one_draw = permutation.MaxT(np.ones(1), np.ones(9))
    null = permutation.of_mean(one_draw, np.array(draws), variance_share=np.array(0.5))
    assert null.standard_error == pytest.approx([error])
