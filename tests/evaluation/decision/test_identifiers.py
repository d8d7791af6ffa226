"""The judge compares an identifier by how its values are shared, and never by their names."""

import numpy as np
import pandas as pd
import pytest

import synfid_pipeline as synfid

ROLES = {"entity": "card", "time": "time", "amount": "amount", "merchant": "shop", "label": "fraud"}
ORDINARY = [{"name": f"over_{limit}", "when": f"amount > {limit}"} for limit in (10, 20, 30, 40)]
BY_PREFIX = {"name": "bin", "when": 'startswith(pan, "411111")'}
NAMING = [
    {"name": "constant", "when": 'merchant == "shop 0" and amount > 10'},
    {"name": "members", "when": "terminal in [7000001, 7000002]"},
    {"name": "derived", "when": "is_first_shop == 1"},
    {"name": "watched", "when": "card == 3"},
]


def payments(seed, cards=400):
    """Fraud is commoner at one busy shop, and the terminal is a number."""
    random = np.random.default_rng(seed)
    card = np.repeat(np.arange(cards), random.integers(4, 16, cards))
    shop = (40 * random.random(len(card)) ** 2).astype(int)
    return pd.DataFrame({
        "card": card + 10_000 * seed,
        "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(60 * 86400, size=len(card)), "s"),
        "amount": random.lognormal(3.3, 1, len(card)).round(2),
        "shop": [f"shop {number}" for number in shop],
        "terminal": 7_000_000 + shop,
        "pan": [f"{(411111, 523421)[number % 2]}{seed}{number:09}" for number in card],
        "fraud": (random.random(len(card)) < np.where(shop == 0, 0.3, 0.02)).astype(int),
    })  # fmt: skip


def renamed(table):
    return table.assign(shop="new" + table.shop.str[::-1], terminal=9_000_000 - table.terminal % 100)


def result(table, rules=ORDINARY, layers=("copying",), **options):
    evaluation = synfid.evaluate(
        payments(0), table, columns=ROLES, rules=rules, layers=list(layers), probes=False, **options
    )
    return evaluation.to_dict()["results"][0]


@pytest.mark.parametrize("assignment", [None, "learned"])
def test_new_names_change_no_score_in_any_layer_or_segment(assignment):
    table = payments(1).drop(columns="card") if assignment else payments(1)
    layers = ["P2"] if assignment else ["P2", "P3", "columns", "downstream"]
    options = {"layers": layers, "segments": ["merchant"], "assignment": assignment or "consecutive"}
    as_named, as_renamed = (result(one, **options) for one in (table, renamed(table)))
    assert list(as_renamed["scopes"])[-3:] == [f"merchant={third} third" for third in ("busiest", "middle", "quietest")]
    assert as_renamed["scopes"] == as_named["scopes"]
    sampled = ("merchant_clustering", "merchant_log_triangles")  # Which pairs are sampled follows the values' order.
    for named, new in zip(as_named["metrics"], as_renamed["metrics"], strict=True):
        assert new["verdict"] == named["verdict"] if new["name"] in sampled else new == named
    assert assignment or not [metric["name"] for metric in as_renamed["metrics"] if metric["verdict"] == "degraded"]


def test_values_that_are_shared_otherwise_are_marked_down():
    table = payments(1)
    table["shop"] = [f"new {number}" for number in np.arange(len(table)) % 400]
    verdicts = {metric["name"]: metric["verdict"] for metric in result(table, layers=["columns"])["metrics"]}
    assert verdicts["column:shop"] == "degraded"


def test_a_rule_that_names_a_value_is_unchecked_unless_the_table_has_the_real_ones():
    options = {"rules": [*ORDINARY, BY_PREFIX, *NAMING], "derive": {"is_first_shop": 'shop == "shop 0"'}}
    judged = result(renamed(payments(1)), **options)
    decision = judged["decision"]
    assert decision["verdict"] == "fit"
    assert decision["rules"]["bin"] == "fit"
    assert decision["unchecked"] == {rule["name"]: "names_identifier" for rule in NAMING}
    assert "`kinds: {shop: category}`" in decision["gaps"]["constant"]["text"]
    assert "`kinds: {terminal: category}`" in decision["gaps"]["members"]["text"]
    assert "test it on real data" in decision["gaps"]["watched"]["text"]
    assert judged["scopes"]["all"]["verdict"] != "degraded"
    assert judged["diagnosis"] == []

    lopsided = payments(1).assign(shop=lambda table: table.shop.where(table.card % 2 == 0, "shop 0"))
    assert result(lopsided, **options)["decision"]["rules"]["constant"] == "off"
    assert result(renamed(payments(1)), kinds={"shop": "category"}, **options)["decision"]["rules"]["constant"] == "off"


def test_a_rule_on_a_prefix_is_off_where_the_new_values_lack_it():
    judged = result(payments(1).assign(pan=lambda table: "9" + table.pan.str[1:]), rules=[*ORDINARY, BY_PREFIX])
    assert judged["decision"]["rules"]["bin"] == "off"
    assert "the real form" in judged["diagnosis"][0]["causes"][0]["remedy"]
