import random

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import compiled, trigger_table
from synfid_pipeline.api.arguments import rules_of
from synfid_pipeline.api.triggering import alert_table
from synfid_pipeline.engine import triggers
from synfid_pipeline.engine.functions import ROW_FUNCTIONS, WINDOW_FUNCTIONS
from synfid_pipeline.generators.simulator import ROLES, simulate
from tests.engine.oracle import Oracle
from tests.support import events

COLUMNS = {"entity": "entity", "time": "time"}
AGGREGATES = [
    "count(", "sum(amount, ", "mean(amount, ", "min(amount, ", "max(amount, ", "std(amount, ", "median(amount, ",
    "quantile(amount, 0.3, ", "quantile(amount, 1, ", "distinct(shop, ", "distinct(amount, ", "distinct(entity, ",
    "since_first(",
]  # fmt: skip
NEIGHBOURS = ["previous(amount, ", "since_previous("]
ON_THE_ROW = ["amount", "abs(amount)", "hour()", "weekday()", "km(lat, amount, 10, 20)"]
CONDITIONS = [
    'shop == "a"',
    'shop != "b"',
    'shop in ["a", "c"]',
    "amount not in [1, 2.5]",
    "is_null(amount)",
    "amount > 1",
]


def table(draw, *, ties=True):
    """Times fall on a grid of half hours, so rows tie and lie exactly on the windows' edges."""
    count = draw.randint(1, 45)
    slots = draw.choices(range(draw.choice([3, 12, 100])), k=count) if ties else draw.sample(range(60), count)
    return [
        {
            "entity": draw.choice("uuuvwxyz"),
            "time": 1_700_000_000 + 1800 * slot,
            "amount": draw.choice([None, 0, 1, 1, 2.5, -4, 7.25, 100, draw.randint(1, 40)]),
            "shop": "a" if position == 0 else draw.choice([None, "a", "a", "b", "c"]),
            "lat": draw.choice([None, 10, 51.5, -33]),
        }
        for position, slot in enumerate(sorted(slots))
    ]


def call(draw, head):
    options = [
        f'window="{draw.choice(["0s", "30m", "1h", "3600s", "3h", "1d", "all"])}"',
        f"by=[{draw.choice(['entity, shop', 'shop', 'entity', 'entity, amount', 'shop, lat', ''])}]",
        f"where={draw.choice(CONDITIONS)}",
        f"past={draw.choice([True, False])}",
    ]
    return f"{head}{', '.join(option for option in options if draw.random() < 0.45)})"


def value(draw, heads, depth):
    if depth and draw.random() < 0.3:
        op = draw.choice("+-*/%")
        return (
            f"({value(draw, heads, 0)} {op} {value(draw, heads, 0)})"
            if op != "%"
            else f"({call(draw, 'sum(amount, ')} % amount)"
        )
    return call(draw, draw.choice(heads)) if draw.random() < 0.8 else draw.choice(ON_THE_ROW)


def condition(draw, heads, depth=2):
    if depth and draw.random() < 0.5:
        left, right = condition(draw, heads, depth - 1), condition(draw, heads, depth - 1)
        return draw.choice([f"({left} and {right})", f"({left} or {right})", f"(not {left})"])
    if draw.random() < 0.15:
        return draw.choice([*CONDITIONS, *["previous(shop) == shop"] * (NEIGHBOURS[0] in heads)])
    other = draw.choice([0, 1, 2, 3, 2.5, 10, 1800, 3600, value(draw, heads, 0)])
    return f"{value(draw, heads, 1)} {draw.choice(['>', '>=', '<', '<=', '==', '!='])} {other}"


def test_the_properties_cover_every_function():
    spelt = " ".join([*AGGREGATES, *NEIGHBOURS, *ON_THE_ROW, *CONDITIONS])
    assert [name for name in [*WINDOW_FUNCTIONS, *ROW_FUNCTIONS] if f"{name}(" not in spelt] == []


def found_and_expected(rows, text):
    """Each row's value of the expression, from the engine and from the oracle."""
    loaded = events(pd.DataFrame(rows).assign(row=range(len(rows))))
    [rule] = rules_of({"name": "r", "when": f"{text} > 0"}, COLUMNS).active
    [found] = triggers.row_values(loaded, [rule.test.value])
    expected = np.array(Oracle(rows, {"when": text}).values(), float)
    return found.values, expected[loaded.column("row").values.astype(int)]


@pytest.mark.parametrize("head", AGGREGATES + NEIGHBOURS)
def test_every_rows_value_is_the_oracles(head, monkeypatch):
    monkeypatch.setattr(triggers, "BLOCK_ROWS", 8)
    for seed in range(20):
        draw = random.Random(f"{head}{seed}")
        rows = table(draw, ties=head not in NEIGHBOURS)
        for text in (call(draw, head) for _ in range(4)):
            np.testing.assert_allclose(*found_and_expected(rows, text), rtol=1e-12, atol=1e-12, err_msg=text)


@pytest.mark.parametrize("seed", range(60))
def test_random_rules_alert_on_the_oracles_rows_and_entities(seed):
    draw, ties = random.Random(seed), seed % 3 > 0
    rows, rules = table(draw, ties=ties), []
    for i in range(10):
        rule = {"name": f"r{i}", "when": condition(draw, AGGREGATES + NEIGHBOURS * (not ties) * 3)}
        options = {"window": draw.choice(["1h", "2h"]), "by": ["entity", "shop"]}
        if any(head in rule["when"] for head in ("count(", "sum(", "max(")):
            options["where"] = draw.choice(CONDITIONS)
        rules.append(rule | {key: own for key, own in options.items() if draw.random() < 0.4})
    shuffled = pd.DataFrame(rows).sample(frac=1, random_state=seed)
    found = trigger_table(shuffled, columns=COLUMNS, rules=rules, time_unit="s")
    alerts = alert_table(shuffled, columns=COLUMNS, rules=rules, time_unit="s").sort_index()
    for rule in rules:
        assert alerts[rule["name"]].tolist() == [bool(value) for value in Oracle(rows, rule).values()], rule
        assert set(found.index[found[rule["name"]]]) == Oracle(rows, rule).triggered(), rule


@pytest.mark.parametrize("seed", range(20))
def test_neighbours_among_equal_times_follow_one_order_whatever_the_files(seed):
    draw = random.Random(seed)
    rows, gap = table(draw), {"name": "gap", "when": "since_previous() == 0"}
    rules = [gap, *({"name": f"r{i}", "when": condition(draw, NEIGHBOURS)} for i in range(8))]
    one, other = (
        trigger_table(pd.DataFrame(draw.sample(rows, len(rows))), columns=COLUMNS, rules=rules, time_unit="s")
        for _ in "12"
    )
    pd.testing.assert_frame_equal(one, other)
    assert set(one.index[one["gap"]]) == Oracle(rows, gap).triggered()


def test_results_are_identical_for_any_number_of_threads(monkeypatch):
    loaded, rules, found = events(simulate(2500), **ROLES), rules_of(["standard", "patterns"], ROLES).active, []
    for count in (1, 2, 5):
        monkeypatch.setattr(compiled, "threads", lambda count=count: count)
        found.append(
            [own.to_arrow().to_pandas().to_numpy(float).tobytes() for own in triggers.run_rules(loaded, rules)]
        )
    assert len(loaded) > 2 * triggers.BLOCK_ROWS
    assert found[0] == found[1] == found[2]


def test_a_long_sliding_quantile_agrees_with_pandas():
    values = np.random.default_rng(0).lognormal(size=300_000)
    [rule] = rules_of({"name": "r", "window": "5000s", "when": "quantile(x, 0.7) > 0"}, COLUMNS).active
    [found] = triggers.row_values(events({"entity": 1, "time": range(len(values)), "x": values}), [rule.test.value])
    np.testing.assert_allclose(found.values, pd.Series(values).rolling(5001, min_periods=1).quantile(0.7), rtol=1e-9)


def test_a_quantile_orders_values_that_differ_in_their_last_bits():
    draw = np.random.default_rng(0)
    values = draw.choice([-3.0, 0.0, 3.0], 2000) * (1 + draw.integers(0, 500, 2000) * 2.0**-52)
    values[::7] = np.nan
    [rule] = rules_of({"name": "r", "window": "40s", "when": "quantile(x, 1) + quantile(x, 0) > 0"}, COLUMNS).active
    loaded = events({"entity": 1, "time": range(len(values)), "x": values})
    highest, lowest = triggers.row_values(loaded, rule.test.value.args)
    windows = pd.Series(values).rolling(41, min_periods=1)
    np.testing.assert_array_equal([highest.values, lowest.values], [windows.max(), windows.min()])


@pytest.mark.parametrize("seed", range(10))
def test_windows_over_rows_that_nearly_all_tie_are_the_oracles(seed):
    draw = random.Random(seed)
    rows = [row | {"amount": draw.randint(1, 9)} for row in table(draw) for _ in range(draw.randint(5, 7))]
    for text in ('sum(amount, window="30m")', 'median(amount, window="3h", past=True)'):
        np.testing.assert_array_equal(*found_and_expected(rows, text), err_msg=text)
