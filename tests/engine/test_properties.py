import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import alert_table, compiled, trigger_table
from synfid_pipeline.api.arguments import rules_of
from synfid_pipeline.engine import triggers
from synfid_pipeline.engine.kernels import sweeping
from synfid_pipeline.engine.kernels.functions import ROW_FUNCTIONS, WINDOW_FUNCTIONS
from synfid_pipeline.engine.nodes import walk
from synfid_pipeline.generators.simulator import ROLES, simulate
from tests.engine.oracle import Oracle
from tests.support import events

COLUMNS = {"entity": "entity", "time": "time"}
AGGREGATES = [
    "count(", "sum(amount, ", "mean(amount, ", "min(amount, ", "max(amount, ", "std(amount, ", "median(amount, ",
    "quantile(amount, 0.3, ", "quantile(amount, 1, ", "distinct(shop, ", "distinct(amount, ", "distinct(entity, ",
    "since_first(", "distinct(lower(left(shop, 1)), ", "distinct(coalesce(shop, payee), ", "sum(amount > 2, ",
    "distinct(shop if amount > 1 else entity, ",
]  # fmt: skip
NEIGHBOURS = ["previous(amount, ", "since_previous("]
ON_THE_ROW = [
    "amount", "abs(amount)", "hour()", "weekday()", "day()", "km(lat, amount, 10, 20)", "floor(amount / 2)",
    "round(amount)", "round(amount, 1)", "round(amount * 5, -1)", "log(amount)", "length(shop)", "length(amount)",
    "coalesce(amount, lat, 2)", "(amount if lat > 0 else 3)", "(amount if lat > 20 else None)",
]  # fmt: skip
CONDITIONS = [
    'shop == "a"', 'shop != "b"', 'shop in ["a", "c"]', "amount not in [1, 2.5]", "is_null(amount)", "amount > 1",
    "shop in shops", "amount not in amounts", "lower(shop) in shops", 'startswith(shop, "a")', 'endswith(shop, "b")',
    'contains(shop, "b")', "contains(shop, payee)", "startswith(amount, 1)", "payee == entity",
]  # fmt: skip
LISTS = {"shops": ["ab", "c", "elsewhere"], "amounts": [0, 7.25, 100]}
WINDOWS = ["0s", "30m", "1h", "3600s", "3h", "1d", "all", "day", "day", "week", "month"]
KEYS = [
    "[entity, shop]", "[shop]", "[entity]", "[entity, amount]", "[shop, lat]", "[]", "[entity, floor(amount / 5)]",
    "[lower(shop)]", "[hour(), amount > 2]", "{payee: entity}", "{payee: entity}", "{entity: payee}",
    "{payee: entity, entity: payee}", "[shop, {payee: entity}]", "[entity, {lower(shop): shop}]", "{amount: lat}",
    "[entity, shop, lat]",
]  # fmt: skip
STARTS = {
    "UTC": "2023-12-31 12:00",
    "Europe/London": "2024-03-30 22:00",  # Clocks go forward on the Sunday that ends the week and the month.
    "America/New_York": "2021-11-06 22:00",  # They go back.
    "America/Sao_Paulo": "2017-10-14 22:00",  # Midnight is skipped,
    "America/Havana": "2020-10-31 22:00",  # or comes twice.
    "Australia/Lord_Howe": "2024-04-06 22:00",  # They go back by half an hour.
}


def table(draw, *, ties=True, timezone="UTC"):
    """Times fall on a grid of half hours, so rows tie and lie exactly on the windows' edges."""
    count, start = draw.randint(1, 45), int(pd.Timestamp(STARTS[timezone], tz=timezone).timestamp())
    slots = draw.choices(range(draw.choice([3, 12, 60, 100])), k=count) if ties else draw.sample(range(70), count)
    return [
        {
            "entity": draw.choice("uuuvwxyz"),
            "time": start + 1800 * slot,
            "amount": draw.choice([None, 0, 1, 1, 2.5, -4, 7.25, 100, 10, draw.randint(1, 40)]),
            "shop": "a" if position == 0 else draw.choice([None, "a", "a", "b", "c", "Ab", "ab"]),
            "payee": "u" if position == 0 else draw.choice([None, "u", "u", "v", "w", "b"]),
            "lat": draw.choice([None, 10, 51.5, -33]),
        }
        for position, slot in enumerate(sorted(slots))
    ]


def call(draw, head):
    options = [
        f'window="{draw.choice(WINDOWS)}"',
        f"by={draw.choice(KEYS)}",
        f"where={draw.choice(CONDITIONS)}",
        f"past={draw.choice([True, False])}",
        f"last={draw.choice([1, 2, 3, 5, 'all'])!r}",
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
    if draw.random() < 0.2:
        return draw.choice(ON_THE_ROW)
    return call(draw, head) if (head := draw.choice(heads)).endswith(("(", " ")) else head


def condition(draw, heads, depth=2):
    if depth and draw.random() < 0.5:
        left, right = condition(draw, heads, depth - 1), condition(draw, heads, depth - 1)
        return draw.choice([f"({left} and {right})", f"({left} or {right})", f"(not {left})"])
    if draw.random() < 0.15:
        return draw.choice([*CONDITIONS, "previous(shop) == shop", f"{call(draw, 'previous(lower(shop), ')} == shop"])
    if draw.random() < 0.1:
        return f"{value(draw, heads, 0)} > 0.5 * {value(draw, heads, 0)} > 0"
    other = draw.choice([0, 1, 2, 3, 2.5, 10, 1800, 3600, value(draw, heads, 0)])
    return f"{value(draw, heads, 1)} {draw.choice(['>', '>=', '<', '<=', '==', '!='])} {other}"


def rule_file(draw):
    """Later rules and features build on earlier ones, and the file lists them in any order."""
    heads, features, rules = AGGREGATES + NEIGHBOURS * 2, {}, []
    for i in range(10):
        rule = {"name": f"r{i}", "when": condition(draw, heads)}
        by = draw.choice([["entity", "shop"], {"payee": "entity"}, ["entity", "floor(amount / 5)"]])
        options = {"window": draw.choice(["1h", "2h", "day", "week"]), "by": by, "last": 3}
        if any(head in rule["when"] for head in ("count(", "sum(", "max(")):
            options["where"] = draw.choice(CONDITIONS)
        rules.append(rule | {key: own for key, own in options.items() if draw.random() < 0.3})
        if i % 2:
            features[f"f{i}"] = value(draw, heads, 1)
            heads += [f"f{i}", f"f{i}", f"sum(f{i}, ", f'rule("r{i}")', f'sum(rule("r{i}"), ']
    return {"lists": LISTS, "features": dict(reversed(features.items())), "rules": draw.sample(rules, len(rules))}


def test_the_properties_cover_every_function():
    spelt = " ".join([*AGGREGATES, *NEIGHBOURS, *ON_THE_ROW, *CONDITIONS])
    assert [name for name in [*WINDOW_FUNCTIONS, *ROW_FUNCTIONS] if f"{name}(" not in spelt] == []


def loaded_in(rows, timezone):
    loaded = events(pd.DataFrame(rows).assign(row=range(len(rows))))
    return replace(loaded, schema=replace(loaded.schema, timezone=timezone))


def history_order(loaded, rule):
    """By time, and then by the values that the rule reads, nulls last."""
    orders = {node.span.ties for node in walk([rule.when]) if node.span and node.ordered} or {()}
    if len(orders) > 1 and len(np.unique(loaded.time)) < len(loaded):
        return None  # It names a rule that orders them otherwise, and the oracle follows one order.
    values = pd.DataFrame({name: loaded.column(name).to_arrow().to_pylist() for name in ("time", *orders.pop())})
    return values.sort_values(list(values), kind="stable", na_position="last").index.to_numpy()


def found_and_expected(rows, loaded, text):
    """Each row's value of the expression, from the engine and from the oracle."""
    timezone, file = loaded.schema.timezone, {"lists": LISTS, "rules": [{"name": "r", "when": f"({text}) > 0"}]}
    [rule] = rules_of(file, COLUMNS).active
    [found], order = triggers.row_values(loaded, rule.when.args[:1]), history_order(loaded, rule)
    history = [rows[int(row)] for row in loaded.column("row").values[order]]
    return found.values[order], np.array(Oracle(history, {"when": text}, file, timezone).values(), float)


@pytest.mark.parametrize("head", AGGREGATES + NEIGHBOURS)
def test_every_rows_value_is_the_oracles(head, monkeypatch):
    monkeypatch.setattr(sweeping, "BLOCK_ROWS", 8)
    for seed, timezone in enumerate([*STARTS] * 2):
        draw = random.Random(f"{head}{seed}")
        loaded = loaded_in(rows := table(draw, timezone=timezone), timezone)
        for text in (call(draw, head) for _ in range(5)):
            np.testing.assert_allclose(*found_and_expected(rows, loaded, text), rtol=1e-12, atol=1e-12, err_msg=text)


@pytest.mark.parametrize("timezone", STARTS)
def test_every_form_on_the_row_is_the_oracles(timezone):
    loaded = loaded_in(rows := table(random.Random(timezone), timezone=timezone), timezone)
    for text in ON_THE_ROW + CONDITIONS:
        np.testing.assert_allclose(*found_and_expected(rows, loaded, text), rtol=1e-9, err_msg=text)


@pytest.mark.parametrize("seed", range(48))
def test_random_rules_alert_on_the_oracles_rows_and_entities(seed, monkeypatch):
    draw, timezone = random.Random(seed), [*STARTS][seed % len(STARTS)]
    monkeypatch.setattr(sweeping, "BLOCK_ROWS", draw.choice([16, 1000]))
    rows, file = table(draw, ties=seed % 4 > 0, timezone=timezone), rule_file(draw)
    loaded, rules = loaded_in(rows, timezone), rules_of(file, COLUMNS).active
    for text, rule, found in zip(file["rules"], rules, triggers.run_rules(loaded, rules, alerts=True), strict=True):
        if (order := history_order(loaded, rule)) is not None:
            oracle = Oracle([rows[int(row)] for row in loaded.column("row").values[order]], text, file, timezone)
            assert found.flags(len(rows))[order].tolist() == [bool(value) for value in oracle.values()], text
            assert set(loaded.entity.text.filter(found.triggered).to_pylist()) == oracle.triggered(), text


@pytest.mark.parametrize("seed", range(8))
def test_the_tables_do_not_depend_on_the_files_order(seed):
    draw = random.Random(seed)
    rows, file = pd.DataFrame(table(draw)).drop_duplicates(), rule_file(draw)
    for tabulate in (trigger_table, alert_table):
        one, other = (tabulate(own, columns=COLUMNS, rules=file, time_unit="s") for own in (rows, rows[::-1]))
        pd.testing.assert_frame_equal(one.sort_index(), other.sort_index())


def test_results_are_identical_for_any_number_of_threads(monkeypatch):
    loaded, rules, found = events(simulate(2500), **ROLES), rules_of(["standard", "patterns"], ROLES).active, []
    for count in (1, 2, 5):
        monkeypatch.setattr(compiled, "threads", lambda count=count: count)
        found.append(
            [own.to_arrow().to_pandas().to_numpy(float).tobytes() for own in triggers.run_rules(loaded, rules)]
        )
    assert len(loaded) > 2 * sweeping.BLOCK_ROWS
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
        np.testing.assert_array_equal(*found_and_expected(rows, loaded_in(rows, "UTC"), text), err_msg=text)
