"""Threshold ranges and transfer, on tables small enough to work out on paper."""

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import evaluate

PLAIN = {"entity": "e", "time": "t"}


def result(real, synthetic, *rules, columns=PLAIN):
    book = [{"name": f"r{position}", "when": when} for position, when in enumerate(rules)]
    tables = (pd.DataFrame({"e": range(len(table["x"])), "t": 0} | table) for table in (real, synthetic))
    return evaluate(*tables, columns=columns, rules=book, layers=[], probes=False).to_dict()["results"][0]


@pytest.mark.parametrize(
    ("when", "low", "high"),
    [
        ("x > 500", 1, 900),  # 100 real alerts against 80.
        ("x >= 500", 1, 901),
        ("x < 500", 101, 1000),  # 100 against 120.
        ("x > 950", None, None),
    ],
)
def test_a_range_ends_where_the_gap_passes_the_tolerance(when, low, high):
    values = np.arange(1, 1001)
    span = result({"x": values}, {"x": values - 20}, when)["threshold_ranges"]["r0"]
    assert (span["low"], span["high"], span["current"]) == (low, high, float(when.split()[-1]))


def test_an_outlier_does_not_coarsen_a_range():
    values = np.append(np.arange(1, 1001), 10**14)
    span = result({"x": values}, {"x": values - 20}, "x > 500")["threshold_ranges"]["r0"]
    assert (span["low"], span["high"]) == (1, 901)


def test_a_range_ends_where_too_few_real_entities_are_flagged():
    values = {"x": np.arange(1, 1001)}
    assert result(values, values, "x > 500")["threshold_ranges"]["r0"]["high"] == 980


@pytest.mark.parametrize(
    ("when", "unit"),
    [
        ("count() > 3", "rows"),
        ("sum(x > 2) > 3", "rows"),
        ("since_previous() < 60", "seconds"),
        ("sum(x) - 1 > 3", "x"),
        ("x > 3 * mean(x) > 0", "times"),
        ("sum(x) / since_first() > 3", "x / seconds"),
    ],
)
def test_a_threshold_has_its_unit(when, unit):
    assert result({"x": [1, 2]}, {"x": [1, 2]}, when)["threshold_ranges"]["r0"]["unit"] == unit


def test_thresholds_tuned_on_halved_values_do_not_hold_on_the_real_ones():
    values = np.arange(1.0, 1001)
    real = {"x": values, "y": values > 900}
    found = result(real, real | {"x": values / 2}, "x > 0", "x == 7", columns=PLAIN | {"label": "y"})
    tuned = found["threshold_transfer"]["r0"] + found["budget_transfer"]["r0"]
    assert [[row[key] for key in ("measure", "target", "threshold", "synthetic", "real")] for row in tuned] == [
        ["entity_share", 0.01, 495, 0.01, 0.505],
        ["entity_share", 0.05, 475, 0.05, 0.525],
        ["alerts_per_1000_rows", 1, 500, 0, 500],
        ["alerts_per_1000_rows", 10, 495, 10, 505],
        ["catch_rate", 0.25, 487, 0.26, 1],
        ["catch_rate", 0.5, 475, 0.5, 1],
    ]
    assert not any(row["holds"] for row in tuned)
    assert found["untunable_rules"] == ["r1"]


def test_a_threshold_that_is_too_rare_to_check_has_not_failed():
    values = {"x": np.arange(1.0, 1001)}
    one_percent, five_percent = result(values, values, "x > 10")["threshold_transfer"]["r0"]
    assert (one_percent["holds"], five_percent["holds"]) == (None, True)
    assert "flags only 10 of the 20 real entities" in one_percent["gap"]


def test_a_threshold_that_flags_the_right_entities_does_not_hold_if_their_alerts_differ():
    values = np.arange(1.0, 1001)
    thrice = np.repeat(np.arange(1000), np.where(values > 950, 3, 1))
    five_percent = result({"x": values[thrice], "e": thrice}, {"x": values}, "x > 10")["threshold_transfer"]["r0"][1]
    assert five_percent["real"] == five_percent["synthetic"] == 0.05
    assert (five_percent["holds"], five_percent["gap"]) == (False, "67% fewer alerts per entity")
