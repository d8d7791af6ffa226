import numpy as np
import pytest

from synfid_pipeline import evaluate
from tests.support import COLUMNS, RULES, cards


def measured(real, synthetic, columns=COLUMNS, rules=RULES, layers=("copying",)):
    summary = evaluate(real, synthetic, columns=columns, rules=rules, layers=layers, probes=False).to_dict()
    return summary, {metric["name"]: metric for metric in summary["results"][0]["metrics"]}


@pytest.mark.parametrize("key", [int, "txn-{}".format])
def test_new_transaction_ids_do_not_hide_a_copy(key):
    real, copy = (cards(300).assign(txn=lambda t, n=first: [key(n + i) for i in range(len(t))]) for first in (0, 10**6))
    rules = [*RULES, {"name": "many", "window": "1d", "when": "distinct(txn) > 3"}]
    summary, metrics = measured(real, copy, rules=rules, layers=["copying", "columns", "downstream"])
    assert (metrics["copied_rows"]["gap"], metrics["copied_rows"]["verdict"]) == (1, "degraded")
    assert "column:txn" not in metrics
    assert metrics["auc"]["gap"] is not None
    assert "'txn' differs on every row" in summary["warnings"][0]


def test_runs_of_common_values_are_no_copy_but_a_shifted_table_is():
    real = cards(600)[["card", "time"]]
    real["kind"], real["shop"] = np.random.default_rng(0).integers([[4], [9]], size=(2, len(real)))
    later = real.assign(time=real["time"] + np.timedelta64(1, "ms"))
    setting = {"entity": "card", "time": "time"}, RULES[:1]
    assert measured(real, later.assign(kind=0, shop=0), *setting)[1]["copied_runs"]["gap"] == 0
    assert measured(real, later, *setting)[1]["copied_runs"]["verdict"] == "degraded"
