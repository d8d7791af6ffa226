import json
import re

import pandas as pd
import pytest

from synfid_pipeline import InputError, trigger_table
from synfid_pipeline.engine.kernels import functions, sliding
from synfid_pipeline.generators.simulator import ROLES, simulate
from tests.support import COLUMNS, RETAIL, SHARED, cards, needs_shared


def triggers(when, times=None, window="all", **columns):
    rows = pd.DataFrame({"entity": "e", "time": times or range(len(next(iter(columns.values())))), **columns})
    rule = {"name": "r", "window": window, "when": when}
    return trigger_table(rows, columns={"entity": "entity", "time": "time"}, rules=rule, time_unit="s")["r"].item()


@needs_shared
def test_the_conformance_rules_give_the_exact_counts(synfid):
    expected = json.loads((SHARED / "conformance" / "expected.json").read_text())
    real = synfid("triggers", "--config", RETAIL / "synfid.yaml", "--json").json["real"]
    assert real["rows"] == expected["rows"]
    assert len(expected["triggered"]) == 19
    for scope, entities in expected["entities"].items():
        counts = {name: own[scope] for name, own in expected["triggered"].items()}
        assert real["scopes"][scope] == {"entities": entities, "triggered": counts}


def test_a_window_includes_both_ends():
    assert triggers("count() == 2", [0, 3600], "1h")
    assert not triggers("count() == 2", [0, 3601], "1h")


def test_decimals_that_add_up_on_paper_compare_as_equal():
    assert not triggers("sum(x) > 0.30", x=[0.1, 0.2])
    assert triggers("sum(x) == 0.30", x=[0.1, 0.2])
    assert triggers("x % 0.1 == 0", x=[0.3])


@pytest.mark.parametrize("when", ["sum(x) == 0.03", "mean(x) == 0.015", "0.00707 < std(x) < 0.00708"])
def test_a_huge_amount_leaves_no_trace_once_out_of_the_window(when):
    assert triggers(when, [0, 50, 100], "1m", x=[1e18, 0.01, 0.02])


def test_null_never_triggers_even_when_negated():
    assert not triggers("not (x > 1)", x=[None, 5.0])
    assert not triggers("1 / x > 0 or 1 / x <= 0", x=[0])
    assert triggers("x > 1 or y == 1", x=[None, 0.0], y=[1, 0])


def test_a_window_function_is_given_each_of_its_arguments(monkeypatch):
    dot = functions.Function(
        ("x", "y"), lambda call: sliding.total(call.values(0) * call.values(1), call.lower, call.upper)
    )
    monkeypatch.setitem(functions.WINDOW_FUNCTIONS, "dot", dot)
    assert triggers("dot(x, y) == 2 * 5 + 3 * 7", x=[2, 3], y=[5, 7])


def test_col_reaches_any_name():
    assert triggers('col("Unit Price") > 2', **{"Unit Price": [3]})


def test_each_built_in_rule_triggers_for_some_simulated_cards_but_not_most():
    rates = trigger_table(simulate(4000), columns=ROLES, rules=["standard", "patterns"]).mean()
    assert len(rates) == 14
    assert rates.between(0.001, 0.5).all()


@pytest.mark.parametrize(("hours", "expected"), [(0, True), (6, True), (7, False)])
def test_london_to_new_york_is_impossible_in_six_hours(hours, expected):
    rows = pd.DataFrame(
        {"entity": 1, "time": [0, hours * 3600], "latitude": [51.51, 40.71], "longitude": [-0.13, -74.01]}
    )
    found = trigger_table(rows, columns={name: name for name in rows}, rules="patterns", time_unit="s")
    assert found["impossible_travel"].item() is expected


def test_a_built_in_rule_without_its_role_is_skipped_and_listed():
    table = trigger_table(cards(), columns=COLUMNS)
    assert list(table) == ["burst_1h", "merchants_24h", "spend_24h", "amount_spike"]
    assert table.attrs["skipped_rules"]["ips_24h"] == "no column has the role 'ip'"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"when": "sum(amout) > 1"}, "when, character 5: no role or column is named 'amout'. Did you mean 'amount'?"),
        ({"when": "cuont() > 1"}, "unknown function 'cuont'. Did you mean 'count'?"),
        ({"when": 'count(windw="1h") > 1'}, "unknown option 'windw'. Did you mean 'window'?"),
        ({"when": "count() > 1", "window": "1 hour"}, "'1 hour' is not a window"),
        ({"when": "count() > 1", "by": ["merchnt"]}, "Did you mean 'merchant'?"),
        ({"when": "count() > 1", "windw": "1h"}, "unknown key 'windw'. Did you mean 'window'?"),
        ({"when": "count() = 1"}, "equality is =="),
        ({"when": "count()"}, "this is a value, not a condition"),
        ({"when": "quantile(amount, 90) > 1"}, "a number from 0 to 1"),
        ({"when": "amount.real > 1"}, "does not have this form"),
        ({"when": "open('x') > 1"}, "unknown function 'open'"),
        ({"when": 'amount > "high"'}, "is text, where a number is needed"),
        ({"when": "not " * 150 + "amount > 1"}, "limit of 100 levels"),
        ({"when": "(" * 5000 + "1" + ")" * 5000}, "limit of 100 levels"),
        ({}, "when: this key is required"),
    ],
)
def test_a_mistake_names_the_file_the_rule_and_the_cure(tmp_path, fields, message):
    (file := tmp_path / "mine.json").write_text(json.dumps({"rules": [{"name": "my_rule", **fields}]}))
    with pytest.raises(InputError, match=f"mine.json, rule 'my_rule'.*{re.escape(message)}"):
        trigger_table(cards(), columns=COLUMNS, rules=file)


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{f'*a{i - 1}, ' * 10}]\n" for i in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "with its aliases expanded"),
        ("#" * 2_000_001, "larger than the limit"),
        ("rules:\n" + "".join(f"- {{name: r{i}, when: amount > 1}}\n" for i in range(2001)), "2,001 rules are over"),
        ("rules: [{name: r, when: amount > 1}, {name: r, when: amount > 2}]", "already has a rule of this name"),
        ("rules: [{name: ../r, when: amount > 1}]", "not a usable name"),
        ("rules: [{name: r, when: amount > 1, when: amount > 2}]", "'when' is given twice"),
        ("rules:\n  - name: r\n when: x", "line 3: not valid YAML"),
        ("rules:\n  - name:\u00a0r\n    when: x", "line 2: .* no-break space"),
        ("", "the file is empty"),
        ("rules:\n  - name: r\n    when: ! (amount > 100)", "line 3: .* write `not`"),
        ("rules:\n  - when: !(amount > 100)\n    name: r", "line 2: .* write `not`"),
        ("rules: !!set {a, b}", "tags are not read"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_or_oversized_rule_file_is_refused(tmp_path, text, message):
    (file := tmp_path / "rules.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        trigger_table(cards(), columns=COLUMNS, rules=file)
