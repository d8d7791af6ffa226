"""The judge on invariants."""

import numpy as np
import pytest

import synfid_pipeline
from benchmarks.planted_invariants import COLUMNS, counter, payments
from synfid_pipeline.evaluation.decision.invariants import Circumstances, check, is_broken
from synfid_pipeline.schema.invariants.checking import Tally
from synfid_pipeline.schema.invariants.invariant import Invariant
from synfid_pipeline.streams import seeded

ANY_RULE = {"name": "large", "when": "amount > 20"}


def tally(broken, rows=10):
    """From each entity's broken rows, and its rows."""
    broken = np.array(broken)
    rows = np.broadcast_to(rows, broken.shape)
    return Tally(rows.sum(), broken.sum(), len(broken), (broken / rows).sum(), ((broken / rows) ** 2).sum())


CLEAN = tally([0] * 1000)


@pytest.mark.parametrize(
    ("real", "synthetic", "expected"),
    [
        (CLEAN, tally([1] * 110 + [0] * 890), True),
        (CLEAN, tally([1] * 90 + [0] * 910), False),  # Beyond noise, but 0.9%.
        (tally([1] * 90 + [0] * 910), tally([1] * 180 + [0] * 820), False),
        (CLEAN, tally([5000] + [0] * 999, [5000] + [10] * 999), False),  # A third of the rows, but one entity's.
        (CLEAN, tally([10] + [0] * 19), False),
        (tally([0] * 12), tally([10] * 50 + [0] * 950), False),  # Twelve real entities do not rule out 5%.
        (CLEAN, Tally(), False),
    ],
)
def test_broken_means_beyond_the_margin_and_beyond_noise(real, synthetic, expected):
    assert is_broken(real, synthetic, alpha=0.005) is expected


def test_one_broken_seed_is_not_averaged_away():
    invariant = Invariant(name="positive", kind="range", when="amount > 0", says="it is", columns=("amount",))
    by_seed = {1: [CLEAN], 2: [tally([1] * 200 + [0] * 800)], 3: [CLEAN]}
    [checked], [reason] = check([invariant], [CLEAN], by_seed, Circumstances())
    assert (checked.broken, checked.synthetic) == (True, pytest.approx(0.02 / 3))
    assert (reason.seed, reason.synthetic) == (2, 0.02)


def with_refunds(seed, largest=1.0):
    random = seeded(seed, "refunds")
    table = payments(random, 300)
    counter(table, seeded(0, "counter"))
    refund = (table["amount"] * largest * random.random(len(table))).round(2)
    return table.assign(card=table["card"] + 10_000 * seed, refund=refund)


def decisions(tables, **settings):
    settings = {"rules": ANY_RULE, "layers": [], "probes": False} | settings
    results = synfid_pipeline.evaluate(with_refunds(0), tables, columns=COLUMNS, **settings).to_dict()["results"]
    return {result["generator"]: result["decision"] for result in results}


def test_a_table_that_breaks_one_is_unfit():
    bad = with_refunds(1, largest=1.25)
    tables = {"good": with_refunds(1), "bad": bad, "bare": bad.drop(columns="card"), "less": bad.drop(columns="refund")}
    decided = decisions(tables)
    reasons = {
        name: {reason["invariant"]: reason for reason in decision["reasons"] if reason["kind"] == "invariant"}
        for name, decision in decided.items()
    }
    assert (decided["good"]["verdict"], reasons["good"], reasons["less"]) == ("fit", {}, {})
    assert decided["bad"]["verdict"] == "unfit"
    [reason] = reasons["bad"].values()
    assert (reason["invariant"], reason["real"]) == ("order_refund_amount", 0)
    assert reason["synthetic"] == pytest.approx((bad["refund"] > bad["amount"]).mean())
    assert "not_invariants" in reason["remedy"]
    assert set(reasons["bare"]) == {"order_refund_amount", "counter_visit"}
    assert "Imposed ids" in reasons["bare"]["counter_visit"]["remedy"]
    assert {own["name"]: own["synthetic"] for own in decided["less"]["invariants"]} == {
        "counter_visit": 0,
        "order_refund_amount": None,
    }


def test_the_users_own_and_struck_ones():
    table = with_refunds(1, largest=1.25)
    table.loc[::10, "refund"] *= -1
    [decision] = decisions(table, invariants="refund >= 0", not_invariants="order_refund_amount").values()
    assert [(own["when"], own["broken"]) for own in decision["invariants"] if own["kind"] != "history"] == [
        ("refund >= 0", True)
    ]


def test_a_column_that_restates_the_label_is_no_feature_downstream():
    def labelled(seed):
        table, random = with_refunds(seed), seeded(seed, "label")
        kind = (random.random(len(table)) < 0.05) * random.integers(1, 4, len(table))
        return table.assign(kind=kind, fraud=(kind > 0).astype(int))

    settings = {"columns": COLUMNS | {"label": "fraud"}, "rules": ANY_RULE, "layers": "downstream", "probes": False}
    [result] = synfid_pipeline.evaluate(labelled(0), labelled(1), **settings).to_dict()["results"]
    [auc] = [metric for metric in result["metrics"] if metric["name"] == "auc"]
    assert "restating the label: kind" in auc["note"]
    assert auc["synthetic"] < 0.7
