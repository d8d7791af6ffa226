"""`synfid triggers`: a rule's examples, and one rule followed through one entity's rows."""

import pandas as pd
import pytest
import yaml

from synfid_pipeline import alert_table, trigger_table
from synfid_pipeline.generators.simulator import ALL_ROLES, simulate
from tests.support import COLUMNS, ROOT, cards
from tests.test_docs import blocks

ROWS = [{"time": "2025-03-01 23:30", "amount": 60}, {"time": "2025-03-02 00:30", "amount": 60}]


def with_example(project, alerts, rows=ROWS, **rule):
    rule = {"name": "limit", "window": "day", "when": "sum(amount) > 100"} | rule
    project.rules([rule | {"examples": [{"description": "Over midnight", "rows": rows, "alerts": alerts}]}])
    return "triggers", "--config", project.config


@pytest.mark.parametrize(
    ("timezone", "alerts", "problem"),
    [
        ("UTC", False, None),
        ("UTC", [False, False], None),
        ("UTC", True, "no row alerts, and one should"),
        ("UTC", [False, True], "row 2 does not alert, and should"),
        ("Asia/Tokyo", [False, True], None),
        ("Asia/Tokyo", True, None),
        ("Asia/Tokyo", False, "row 2 alerts, and should not"),
    ],
)
def test_an_example_that_fails_is_named_and_sets_the_status(project, synfid, timezone, alerts, problem):
    project.set(timezone=timezone)
    command = with_example(project, alerts, [row | {"time": row["time"] + "Z"} for row in ROWS])
    outcome = synfid(*command, "--json")
    assert outcome.json["examples"] == [
        {"rule": "limit", "example": 1, "description": "Over midnight", "problem": problem}
    ]
    assert outcome.status == bool(problem)
    assert (f"Rule limit, example 1 (Over midnight): {problem}." if problem else "1 of 1") in synfid(*command).out


def test_an_examples_answers_follow_its_rows_in_any_order(project, synfid):
    assert synfid(*with_example(project, [True, False], ROWS[::-1], window="2h")).status == 0


def test_an_example_gives_a_derived_column_or_what_it_comes_from(project, synfid):
    project.set(derive={"tens": "floor(amount / 10)"})
    for cell in ({"tens": 6}, {"amount": 65}):
        assert synfid(*with_example(project, True, [{"time": 0} | cell], when="tens == 6")).status == 0


def test_an_examples_rows_are_of_one_entity_unless_they_name_others(project, synfid):
    project.set(columns=COLUMNS | {"entity": ["card", "merchant"]})
    rows = [{"time": i, "card": 1, "merchant": merchant} for i, merchant in enumerate("aba")]
    assert synfid(*with_example(project, [False, False, True], rows, when="count() == 2")).status == 0


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"time": 0, "amout": 1}, "example 1, row 1: no role or column is named 'amout'. Did you mean 'amount'?"),
        ({"amount": 1}, "example 1, row 1: every row needs a `time`"),
        ({"time": 0, "amount": "much"}, "example 1, column 'amount': 'much' in data row 1 is not a number"),
    ],
)
def test_a_mistake_in_an_example_is_bad_input(project, synfid, row, message):
    outcome = synfid(*with_example(project, False, [row]))
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_the_packs_examples_hold_and_each_rule_fires_for_some_but_not_most(project, synfid):
    simulate(1500, largest=100, transfers=True, bin_attacks=True).to_parquet(project.path / "bank.parquet")
    project.set(real="bank.parquet", columns=ALL_ROLES, rules=["aml", "ecommerce"])
    found = synfid("triggers", "--config", project.config, "--json").json
    assert [example["problem"] for example in found["examples"]] == [None] * 10
    triggered = found["real"]["scopes"]["all"]["triggered"]
    assert len(triggered) == 10
    assert all(0 < count < 1500 / 5 for count in triggered.values()), triggered


def test_transfers_and_attacks_leave_a_seeds_rows_as_they_are():
    plain, full = simulate(300, 3, largest=50), simulate(300, 3, largest=50, transfers=True, bin_attacks=True)
    assert len(plain.merge(full.dropna(subset="merchant"))) == len(plain) < len(full)
    assert full["counterparty"].notna().equals(full["merchant"].isna())


def test_a_pack_is_skipped_rule_by_rule():
    table = trigger_table(cards(), columns=COLUMNS, rules="aml")
    assert list(table) == ["structuring", "dormant_account_wakes", "round_amounts"]
    assert table.attrs["skipped_rules"]["pass_through"] == "no column has the role 'counterparty'"


def test_an_actions_queue_counts_a_row_once(project, synfid):
    project.rules([{"name": f"r{i}", "action": "review", "when": f"amount > {i}"} for i in (50, 100)])
    real = synfid("triggers", "--config", project.config, "--json").json["real"]
    assert real["actions"]["review"]["alerts"] == (cards()["amount"] > 50).sum()


@pytest.fixture
def bank(project):
    rows = pd.DataFrame(
        [("a", "09:00", "mule", 100), ("mule", "10:00", "b", 40), ("mule", "11:00", "ring", 55.5)],
        columns=["entity", "time", "counterparty", "amount"],
    )
    rows.assign(time="2025-07-01 " + rows["time"]).to_csv(project.path / "bank.csv", index=False)
    project.set(real="bank.csv", columns={name: name for name in rows}, timezone="Europe/London")
    file = {
        "lists": {"known": ["b"]},
        "features": {"came_in": 'sum(amount, by={counterparty: entity}, window="day")'},
        "rules": [
            {"name": "friend", "when": "counterparty in known"},
            {"name": "through", "window": "day", "when": 'sum(amount) > 0.9 * came_in and not rule("friend")'},
        ],
    }
    (project.path / "rules.yaml").write_text(yaml.safe_dump(file))
    return "triggers", "--config", project.config


def test_a_trace_gives_each_part_on_each_of_the_entitys_rows(bank, synfid):
    found = synfid(*bank, "--rule", "through", "--entity", "mule", "--json").json
    assert dict(zip(found["parts"], zip(*(row["values"] for row in found["rows"]), strict=True), strict=True)) == {
        "amount": (40, 55.5),
        "counterparty": ("b", "ring"),
        "sum(amount)": (40, 95.5),
        "came_in": (100, 100),
        "0.9 * came_in": (90, 90),
        "sum(amount) > 0.9 * came_in": (False, True),
        'rule("friend")': (True, False),
        'not rule("friend")': (False, True),
    }
    assert [(row["time"], row["alerts"]) for row in found["rows"]] == [
        ("2025-07-01 10:00:00+01:00", False),
        ("2025-07-01 11:00:00+01:00", True),
    ]
    shown = synfid(*bank, "--rule", "through", "--entity", "mule").out
    assert "alerts on 1 of its 2 rows" in shown
    assert "[1] sum(amount) > 0.9 * came_in" in shown


def test_a_trace_alerts_where_the_alert_table_does(project, synfid):
    project.rules([rule := {"name": "r", "last": 5, "when": "count(where=amount > 80) >= 2 and previous(amount) > 20"}])
    rows = cards().assign(alerts=alert_table(cards(), columns=COLUMNS, rules=rule)["r"])
    card = rows.groupby("card")["alerts"].sum().idxmax()
    found = synfid("triggers", "--config", project.config, "--rule", "r", "--entity", card, "--json").json
    assert [row["alerts"] for row in found["rows"]] == rows.loc[rows["card"] == card, "alerts"].tolist()


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--rule", "through"], 0, "Some that trigger, for --entity: a, mule"),
        (["--entity", "mule"], 2, "--entity needs --rule"),
        (["--rule", "thruogh"], 2, "Did you mean 'through'?"),
        (["--rule", "through", "--entity", "nobody"], 2, "there is no entity 'nobody'"),
    ],
)
def test_the_flags_lead_to_an_entity(bank, synfid, flags, status, message):
    outcome = synfid(*bank, *flags)
    assert (outcome.status, message in outcome.out + outcome.err) == (status, True)


def test_each_rule_of_the_cookbook_has_rows_that_alert_and_rows_that_do_not():
    """The test of the docs runs the page, and with it these examples."""
    files = [yaml.safe_load(text) for kind, text in blocks(ROOT / "docs" / "cookbook.md") if kind == "yaml"]
    rules = [rule for file in files[1:] for rule in file["rules"]]
    assert [{*rule["examples"][0]["alerts"]} for rule in rules] == [{True, False}] * 20
