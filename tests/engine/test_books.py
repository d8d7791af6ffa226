"""Rule files as a whole: lists, features and rules that name rules, and their way through an evaluation."""

import json
import re

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml

from synfid_pipeline import InputError, alert_table, evaluate
from synfid_pipeline.api.arguments import rules_of
from synfid_pipeline.bundle import RULE_PACKS
from synfid_pipeline.engine.language.parser import Parser
from synfid_pipeline.engine.language.rule_files import PACKS, watched_files
from synfid_pipeline.evaluation.metrics.downstream import window_features
from synfid_pipeline.generators.simulator import simulate
from tests.support import COLUMNS, cards

PLAIN = {"entity": "entity", "time": "time"}


def alerts(rule, /, file=None, timezone=None, **columns):
    count = len(next(iter(columns.values())))
    rows = pd.DataFrame({"entity": "e", "time": range(count)} | columns)
    rules = (file or {}) | {"rules": [{"name": "r"} | (rule if isinstance(rule, dict) else {"when": rule})]}
    return alert_table(rows, columns=PLAIN, rules=rules, time_unit="s", timezone=timezone)["r"].astype(int).tolist()


def test_a_calendar_day_follows_the_zone_through_a_change_of_the_clocks():
    """26 October 2025 has 25 hours in London, from 23:00 UTC the day before."""
    times = ["2025-10-25 22:59Z", "2025-10-25 23:00Z", "2025-10-26 23:59Z", "2025-10-27 00:00Z"]
    rule = {"window": "day", "when": "count() == 2"}
    assert alerts(rule, timezone="Europe/London", time=times) == [0, 0, 1, 0]
    assert alerts(rule, timezone="UTC", time=times) == [0, 1, 0, 0]


def test_last_counts_the_rows_that_pass_where():
    assert alerts({"last": 3, "when": "sum(x) >= 2"}, x=[1, 0, 1, 0, 0, 1]) == [0, 0, 1, 0, 0, 0]
    assert alerts({"last": 3, "where": "x == 1", "when": "count() >= 2"}, x=[1, 0, 1, 0, 0, 1]) == [0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("name", ["day", "last", "length", "week", "rule", "left", "round", "log"])
def test_a_column_with_a_new_words_name_is_still_a_column(name):
    assert alerts({"by": ["entity", name], "when": f"sum({name}) > 5"}, **{name: [3, 4, 3]}) == [0, 0, 1]


def test_a_key_that_is_a_columns_name_is_no_expression():
    assert alerts({"by": ["a/b"], "when": "count() > 1"}, **{"a/b": [1, 2, 1], "a": 1, "b": 1}) == [0, 0, 1]


@pytest.mark.parametrize("word", ["and", "or"])
def test_thousands_of_terms_are_no_deep_nesting(word):
    when = f" {word} ".join(f"count() > {1 if word == 'or' else -i} + {i} * {int(word == 'or')}" for i in range(2000))
    assert alerts(when, x=[1, 2]) == ([0, 1] if word == "or" else [1, 1])


def test_a_long_list_of_numbers_in_the_rule():
    assert alerts(f"x in {list(range(0, 30_000, 3))}", x=np.arange(3000.0)) == [1, 0, 0] * 1000


def test_an_aliased_expression_is_parsed_once(tmp_path, monkeypatch):
    parsed, parse = [], Parser.expression
    monkeypatch.setattr(Parser, "expression", lambda parser: parsed.append(parser.text) or parse(parser))
    copies = "".join(f"- {{name: r{i}, window: {i}h, when: *shared}}\n" for i in range(1, 20))
    (file := tmp_path / "rules.yaml").write_text("rules:\n- {name: r0, when: &shared count() > 1}\n" + copies)
    assert len({rule.when for rule in rules_of(file, PLAIN).active}) == 20
    assert parsed == ["count() > 1"]


@pytest.mark.parametrize("key", ["{payee: entity}", "[amount, {payee: entity}]"])
def test_a_matched_key_needs_no_quotes_in_yaml(tmp_path, key):
    text = f"sum(amount) > 0.9 * sum(amount, by={key}) > 0"
    (file := tmp_path / "rules.yaml").write_text(f"rules:\n  - name: r\n    when: {text}\n")
    assert rules_of(file, PLAIN).active[0].when == rules_of({"name": "r", "when": text}, PLAIN).active[0].when


def test_a_file_of_too_many_values_is_refused_without_blaming_aliases(tmp_path):
    (file := tmp_path / "rules.yaml").write_text(f"lists: {{many: {[1] * 200_001}}}")
    with pytest.raises(
        InputError, match=r"rules\.yaml: the file is over the limit of 200,000 values\. Give a long list"
    ):
        rules_of(file, PLAIN)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("blocked.txt", "007\r\n\r\n b c \r\n12.0\r\n"),
        ("blocked.csv", "007\nb c\n12\n"),
        ("blocked.csv", "blocked\n007\nb c\n12\n"),
        ("blocked.parquet", None),
    ],
)
def test_a_list_comes_from_a_file_beside_the_rules(tmp_path, name, content):
    if content:
        (tmp_path / name).write_text(content)
    else:
        pd.DataFrame({"7": ["007", "b c", "12"]}).to_parquet(tmp_path / name)
    file = {"lists": {"blocked": name}, "rules": [{"name": "r", "when": "shop in blocked"}]}
    (path := tmp_path / "rules.yaml").write_text(yaml.safe_dump(file))
    rows = pd.DataFrame({"entity": 1, "time": range(6), "shop": ["007", "7", "b c", "12", "blocked", None]})
    found = alert_table(rows, columns=PLAIN, rules=path, time_unit="s")
    assert found["r"].tolist() == [True, False, True, True, False, False]
    assert tmp_path / name in watched_files(["rules.yaml"], tmp_path)


def test_a_list_of_a_million_values(tmp_path):
    (file := tmp_path / "ids.txt").write_text("\n".join(map(str, range(0, 2_000_000, 2))))
    found = alerts("x in ids and y not in ids", {"lists": {"ids": file}}, x=[1_999_998, 7, 2e6], y=["a", "b", "c"])
    assert found == [1, 0, 0]


def test_a_lists_content_is_in_the_key_and_its_order_and_name_are_not():
    def key(name, values):
        [rule] = rules_of({"lists": {name: values}, "rules": [{"name": "r", "when": f"x in {name}"}]}, PLAIN).active
        return rule.when.key

    assert key("one", ["a", "bc"]) == key("other", ["bc", "a", "a"])
    assert len({key("one", values) for values in (["a", "bc"], ["ab", "c"], ["a"], [])}) == 4


@pytest.mark.parametrize(
    ("when", "features", "place", "message"),
    [
        ("merchant in blokced", {}, "blokced", "has none named 'blokced'. Did you mean 'blocked'?"),
        ('amount > 1 and rule("othre")', {}, "rule(", "there is no rule 'othre'. Did you mean 'other'?"),
        ('amount > 1 and rule("r")', {}, "rule(", "this is a cycle, which has no value: r -> r"),
        ("a > 1", {"a": "1 + b", "b": "1 + a"}, "[ab]$", "this is a cycle"),
        ("spent > 1", {"spent": "2 * sum(amout)"}, "amout", "Did you mean 'amount'?"),
        ("1 < spnt", {"spent": "sum(amount)"}, "spnt", "no role or column is named 'spnt'. Did you mean 'spent'?"),
        ("count(last=0) > 1", {}, "0", "last is a whole number from 1"),
        ('count(window="year") > 1', {}, '"year"', "or day, week, month or all"),
        ("count(by={merchnt: entity}) > 1", {}, "merchnt", "Did you mean 'merchant'?"),
        ("count(by=[entity, 5]) > 1", {}, "5", "by takes roles, columns or expressions"),
        ("left(merchant, amount) == 1", {}, "amount", "n is a whole number"),
        ("1 < coalesce(amount)", {}, "coalesce", "coalesce is written coalesce(a, b, ...)"),
        ('log("high") > 1', {}, '"high"', "is text, where a number is needed"),
    ],
)
def test_a_mistake_in_a_new_form_has_a_caret_under_it(when, features, place, message):
    rules = [{"name": "r", "when": when}, {"name": "other", "when": "amount > 1"}]
    with pytest.raises(InputError, match=re.escape(message)) as error:
        alert_table(cards(), columns=COLUMNS, rules={"lists": {"blocked": [1]}, "features": features, "rules": rules})
    *_, text, caret = str(error.value).split("\n")
    assert re.match(place.replace("(", r"\("), text[caret.index("^") :])


@pytest.mark.parametrize(
    ("rule", "tuned"),
    [
        ({"when": "amount / median(amount) > 3 and median(amount) > 0"}, ("amount / median(amount)", ">", 3)),
        (
            {"when": "amount > 3 * median(amount) > 0", "last": 5},
            ("amount / median(amount) in the last 5 rows", ">", 3),
        ),
        ({"when": "amount > median(amount) and median(amount) > 0"}, None),
        (
            {"when": "mean(amount) > 90 and count() >= 3", "window": "week"},
            ("mean(amount) in the calendar week", ">", 90),
        ),
        ({"when": "count(past=True) >= 3 and 500 < amount"}, ("amount", ">", 500)),
        ({"when": "count() > 2", "by": "device", "where": "failed"}, ("count() per device where failed", ">", 2)),
        ({"when": "spent / 2 >= 9 and count() > 0", "window": "1h"}, ("spent / 2", ">=", 9)),
    ],
)
def test_the_threshold_is_named_and_is_never_a_guard(rule, tuned):
    [found] = rules_of({"features": {"spent": "sum(amount)"}, "rules": [{"name": "r"} | rule]}, PLAIN).active
    assert (found.test and (found.test.text, found.test.op, found.test.threshold)) == tuned


BOOK = {
    "lists": {"blocked": ["listed-only", "shop-1", "shop-2"]},
    "features": {"spent_today": 'sum(amount, window="day")'},
    "rules": [
        {"name": "limit", "action": "block", "when": "spent_today > 300 and merchant not in blocked"},
        {"name": "three_of_five", "last": 5, "when": "sum(amount > 80) >= 3"},
        {"name": "alike", "by": ["entity", "floor(amount / 50)"], "window": "week", "when": "count() > 2"},
        {"name": "paid", "by": {"counterparty": "entity"}, "window": "month", "when": "sum(amount) > 200"},
        {"name": "twice", "window": "30d", "when": 'sum(rule("limit")) >= 2'},
        {"name": "chain", "window": "3d", "when": 'distinct(left(lower(merchant), 7) if amount > 5 else "small") > 3'},
    ],
}


def bank(seed):
    rows = simulate(400, seed, largest=60, transfers=True)[[*COLUMNS.values(), "counterparty"]]
    return rows.assign(merchant="shop-" + rows["merchant"].astype("string"))


def test_every_form_reaches_the_downstream_model():
    found = window_features(rules_of(BOOK, COLUMNS).active, COLUMNS)
    assert sorted(node.op for node in found) == ["count", "distinct", "sum", "sum", "sum", "sum"]


@pytest.mark.parametrize("ids", [True, False])
def test_every_form_is_scored_and_diagnosed_and_no_list_or_example_shows(ids, tmp_path):
    book = json.loads(json.dumps(BOOK))
    book["rules"][0]["examples"] = [{"rows": [{"time": 0, "merchant": "example-only"}], "alerts": False}]
    other = bank(1).assign(amount=lambda rows: rows["amount"] * 4).drop(columns=[] if ids else "card")
    found = evaluate(bank(0), other, columns=COLUMNS, rules=book, timezone="Asia/Tokyo", layers=["downstream"] * ids)
    [result] = found.to_dict()["results"]
    assert set(result["threshold_transfer"]) == {rule["name"] for rule in BOOK["rules"]}
    assert result["diagnosis"]
    assert all(own["causes"] for own in result["diagnosis"])
    assert not ids or result["layers"]["downstream"]["verdict"] == "degraded"
    shown = found.write_report(tmp_path / "report.html").read_text() + json.dumps(found.to_dict())
    assert "sum(amount, window=&#34;day&#34;)" in shown
    assert [word for word in ("listed-only", "shop-1", "example-only") if word in shown] == []


def test_the_editor_schema_takes_every_form(synfid):
    schema = synfid("schema", "rules").json
    for file in (BOOK, *(yaml.safe_load((RULE_PACKS / f"{pack}.yaml").read_text()) for pack in PACKS)):
        jsonschema.validate(json.loads(json.dumps(file, default=str)), schema)
