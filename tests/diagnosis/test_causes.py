from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks import faults
from benchmarks.common import Bench
from synfid_pipeline.diagnosis.evidence import threshold_transfer
from synfid_pipeline.engine.nodes import Node
from synfid_pipeline.engine.nodes import Test as Threshold
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.steps.diagnosis import diagnosis


@cache
def draw(seed):
    return simulate(2500, seed, largest=100)


@cache
def bench():
    large_fraud = {"name": "large_failure", "when": "failed == 1 and amount > 300"}
    return Bench(draw(0), ROLES, ["standard", large_fraud])


def dealt_out(rows, real, random):
    return rows.assign(card=random.permutation(rows["card"].to_numpy()))


def failures_at_random(rows, real, random):
    return rows.assign(failed=random.permutation(rows["failed"].to_numpy()))


def without_ids(rows, real, random):
    return rows.drop(columns="card")


def tripled_without_ids(rows, real, random):
    return faults.tripled_amounts(rows, real, random).drop(columns="card")


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("fault", "cause", "column"),
    [
        (faults.tripled_amounts, "column_distorted", "amount"),
        (tripled_without_ids, "column_distorted", "amount"),
        (faults.uniform_timestamps, "timestamps_distorted", "time"),
        (faults.evenly_spaced_gaps, "timestamps_distorted", "time"),
        (dealt_out, "independent_rows", None),
        (without_ids, "independent_rows", None),
        (failures_at_random, "interaction_lost", "failed"),
    ],
)
def test_the_planted_fault_is_diagnosed_first(fault, cause, column, seed):
    worst = diagnosis.get(bench().against(fault(draw(seed), draw(0), np.random.default_rng(seed)))).to_json()["rules"][
        0
    ]
    first = worst["causes"][0]
    assert (first["cause"], first["column"]) == (cause, column), worst
    assert f"{first['share']:.0%}" in first["evidence"] or first["share"] == 1


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_fresh_draw_gets_no_diagnosis(seed):
    assert diagnosis.get(bench().against(draw(seed))).to_json()["rules"] == []


def test_a_threshold_tuned_on_halved_values_alerts_on_half_of_the_real_entities():
    real = np.arange(1.0, 101)
    one, five = threshold_transfer(Threshold(Node("column"), ">", 0, ()), real, real / 2)
    assert one.to_json() == {"target": 0.01, "op": ">", "threshold": 49.5, "synthetic": 0.01, "real": 0.51}
    assert (five.synthetic, five.real) == (0.05, 0.53)


@pytest.mark.parametrize("swap", [{"US": "NG", "NG": "US"}, {"NG": "DE"}])
def test_a_category_that_the_rule_names_is_compared_by_value(swap):
    real, own = (
        draw(seed).assign(country=lambda t: np.where(t["card"].factorize()[0] % 10, "US", "NG")) for seed in (0, 1)
    )
    own["country"] = own["country"].replace(swap)
    rule = {"name": "abroad", "when": "country == 'NG'"}
    first = diagnosis.get(Bench(real, ROLES, [rule]).against(own)).to_json()["rules"][0]["causes"][0]
    assert (first["cause"], first["column"]) == ("column_distorted", "country")


def test_alert_volume_is_per_day_at_the_real_size_and_counts_what_falls_outside_the_span():
    real = pd.DataFrame({"card": np.arange(27), "time": np.arange(27) * 86400, "amount": [9] * 2 + [1] * 25})
    own = pd.DataFrame({"card": np.arange(54), "time": np.arange(54) * 86400, "amount": [9, 1] * 27})
    columns = {"entity": "card", "time": "time", "amount": "amount"}
    work = Bench(real, columns, [{"name": "large", "when": "amount > 5"}], time_unit="s").against(own)
    volume = diagnosis.get(work).plots.volumes["large"]
    assert volume.per_day == {"real": [1, 1] + [0] * 24, "synthetic": [0.5, 0] * 12 + [0.5, 0.5]}
    assert volume.outside == pytest.approx(13 / 27)
