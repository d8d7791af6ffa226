import numpy as np
import pytest

from synfid_pipeline.evaluation.metrics.differences import difference, duration
from synfid_pipeline.evaluation.metrics.metric import Metric


def sentence(about, real, synthetic, band=0.1, unit=""):
    metric = Metric("tried", about, np.asarray, unit=unit)
    return difference(metric, np.array([real]), np.array([synthetic]), band, "the real data").text


@pytest.mark.parametrize(
    ("real", "synthetic", "word"),
    [(-0.6, -0.1, "weaker"), (0.6, 0.1, "weaker"), (-0.1, -0.6, "stronger"), (0.4, -0.4, "reversed")],
)
def test_a_correlation_is_weaker_stronger_or_reversed(real, synthetic, word):
    assert sentence("the correlation between a and b", real, synthetic).startswith(
        f"The correlation between a and b is {word}: {synthetic}, against {real}"
    )


def test_a_variance_of_times_is_told_as_a_standard_deviation():
    text = sentence("the variance", 3 * 3600.0**2 * 3, 897_215_233_129, unit="s²")
    assert text == "The variance is higher: as a standard deviation, 11 days, against 3 hours for the real data."


def test_a_gap_at_the_edge_of_noise_is_not_one_times_it():
    assert sentence("the count", 1, 1.102).endswith("The gap is only just beyond noise.")
    assert sentence("the count", 1, 1.3).endswith("The gap is 3 times what noise allows.")


def test_seconds_are_told_in_a_unit_that_can_be_pictured():
    assert [duration(seconds) for seconds in (27_180_500, 300, 1)] == ["315 days", "5 minutes", "1 second"]
