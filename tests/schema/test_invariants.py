"""Discovery: what is found, what it may name, and the user's own invariants."""

import logging

import numpy as np
import pandas as pd
import pytest

from benchmarks.invariants import broken_by, loaded, real_tables
from benchmarks.planted_invariants import PLANTINGS, add_independent, payments, per_card, shuffled
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.errors import InputError
from synfid_pipeline.schema.invariants import facts
from synfid_pipeline.schema.invariants.discovery import discover
from synfid_pipeline.schema.invariants.invariant import INVARIANTS
from synfid_pipeline.schema.invariants.label import restating_columns
from synfid_pipeline.streams import seeded
from synfid_pipeline.study.reading import read_real
from tests.support import needs_shared

COLUMNS = {"entity": "card", "time": "time", "amount": "amount"}


@pytest.fixture
def random():
    return seeded(0, "invariants")


@pytest.fixture
def table(random):
    return payments(random, 300)


def found_in(table, *arguments, columns=COLUMNS, **settings):
    real = read_real(source_of(table, "real", "time"), Reading(columns=columns, **settings))
    return {invariant.name: invariant for invariant in discover(real, *arguments)}


@pytest.mark.parametrize("plant", PLANTINGS, ids=lambda plant: plant.__name__)
def test_a_planted_invariant_is_found_and_stored(plant, table, random):
    truth = plant(table, random)
    real = loaded(table)
    found = discover(real)
    assert truth.is_among(found)
    assert INVARIANTS.validate_json(INVARIANTS.dump_json(found)) == found
    if plant.__name__ == "payee":  # Chance seldom pays the payer.
        table["payee"] = table["card"]
    elif plant.__name__ == "business_days":
        table["booked"] += pd.Timedelta(days=1)
    else:
        table = shuffled(table, truth.columns[0], random)
    assert broken_by(loaded(table), real, found)


@pytest.mark.parametrize("cards", [12, 60, 600])
def test_independent_columns_have_none(cards, random):
    assert found_in(add_independent(payments(random, cards), random, 25)) == {}


def test_a_slip_is_measured_and_a_habit_is_no_invariant(table, random):
    table["refund"] = (table["amount"] * random.random(len(table))).round(2)
    table.loc[:9, "refund"] += 10_000
    assert found_in(table)["order_refund_amount"].real == pytest.approx(10 / len(table))
    table.loc[: len(table) // 50, "refund"] += 10_000
    assert found_in(table) == {}


def test_points_that_are_cut_are_a_formula_but_counts_that_nearly_agree_are_not(table, random):
    table["points"] = np.floor(table["amount"] / 4)
    table["logins"] = random.poisson(random.lognormal(1, 1, len(table)))
    table["attempts"] = table["logins"] + (random.random(len(table)) < 0.1)
    found = found_in(table)
    assert set(found) == {"product_points", "order_logins_attempts"}
    assert found["product_points"].fact.rate == 0.25


def test_a_chain_gives_only_its_links(table, random):
    earlier = "time"
    for name in ("paid", "shipped", "closed"):
        table[name] = table[earlier] + pd.to_timedelta(random.integers(60, 10**6, len(table)), "s")
        earlier = name
    assert set(found_in(table)) == {"order_time_paid", "order_paid_shipped", "order_shipped_closed"}


def test_accounts_open_before_their_payments_but_birth_dates_say_nothing(table, random):
    first = table.groupby("card")["time"].transform("min")
    table["opened"] = first - pd.to_timedelta(per_card(table, lambda cards: random.integers(0, 3000, cards)), "D")
    table["born"] = first - pd.to_timedelta(per_card(table, lambda cards: random.integers(9000, 25_000, cards)), "D")
    assert set(found_in(table)) == {"order_opened_time"}


def test_nothing_names_or_rests_on_fewer_than_ten_people(random):
    table = payments(random, 1000)
    person = pd.factorize(table["card"])[0]
    table["channel"] = random.choice(["web", "shop"], len(table))
    table["entry"] = np.where(table["channel"] == "web", "keyed", "chip")
    table["merchant"] = "M-100" + (5 * (table["channel"] == "web") + random.integers(0, 5, len(table))).astype(str)
    # Nine people have a value of their own, a pair of common values, and very large whole amounts.
    few = table.index[person < 9]
    table.loc[few[::2], ["channel", "entry", "amount"]] = ["private desk", "courier", 777_000.0]
    table.loc[table[person < 9].groupby("card").head(1).index, ["channel", "entry"]] = ["web", "chip"]

    found = found_in(table, columns=COLUMNS | {"merchant": "merchant"})
    [combinations] = found.values()
    pairs = {frozenset((value, *allowed)) for value, allowed in combinations.fact.allowed.items()}
    assert pairs == {frozenset(("web", "keyed")), frozenset(("shop", "chip"))}
    written = INVARIANTS.dump_json(list(found.values())).decode()
    assert not [secret for secret in ("private desk", "courier", "777", "M-100") if secret in written]


def test_one_person_with_many_cards_proves_nothing(table, random):
    card = pd.factorize(table["card"])[0]
    table["owner"] = np.where(card < 100, -1, card)
    table["currency"] = np.where(card < 100, "JPY", "EUR")
    table["amount"] = table["amount"].where(card >= 100, table["amount"].round())
    assert "grid_amount_currency_jpy" in found_in(table.drop(columns="owner"))
    assert found_in(table, columns=COLUMNS | {"person": "owner"}) == {}


def test_a_range_has_round_ends_and_a_margin(table, random):
    table["type"] = random.choice(["fee", "sale", "refund"], len(table))
    table["amount"] = (
        table["amount"].add(20).mask(table["type"] == "fee", random.uniform(1.1, 1.9, len(table)).round(2))
    )
    table.loc[table["type"] == "refund", "amount"] *= -1
    ends = {own.fact.case.values: (own.fact.low, own.fact.high) for own in found_in(table).values()}
    assert ends[("refund",)] == (None, 0)
    assert ends[("fee",)] == (0, 20)


def test_any_names_and_values_are_written_so_that_the_engine_reads_them(table, random):
    odd = np.array(['say "hi"', "back\\slash\n", "é'); --"])
    chosen = random.integers(0, 3, len(table))
    table["class"], table["Unit Price (€)"] = odd[chosen], np.array(["x", "y", "y"])[chosen]
    table["entity"] = (table["amount"] * random.random(len(table))).round(2)
    found = found_in(table)
    assert found["order_entity_amount"].when == 'col("entity") <= amount'
    assert [own.real for own in found.values() if own.kind == "combinations"] == [0]


def test_business_days_are_those_of_the_local_calendar(table):
    dates = np.busday_offset(table["time"].to_numpy().astype("datetime64[D]"), 1, roll="forward")
    table["booked"] = dates.astype("datetime64[s]")
    assert found_in(table, timezone="Australia/Sydney")["business_days_booked"].real == 0


def test_derived_columns_and_columns_of_nothing_have_none(table):
    table["empty"], table["constant"], table["endless"] = np.nan, 7, np.inf
    assert found_in(table, derive={"twice": "2 * amount"}) == {}


@needs_shared
def test_the_ledger():
    _, ledger = next(real_tables())
    found = {invariant.name: invariant for invariant in discover(ledger)}
    assert found["balance_balance"].fact.signs == {"credit": 1, "withdrawal": -1, "withdrawal in cash": -1}
    assert found["balance_balance"].real == 0
    pairs = {frozenset(own.columns) for own in found.values() if own.kind in ("combinations", "nulls")}
    for pair in ("type operation", "type k_symbol", "operation k_symbol", "operation bank", "operation account"):
        assert frozenset(pair.split()) in pairs


FEES = facts.Case(column="type", values=("fee",))


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ("amount >= tip", facts.Order(low="tip", high="amount")),
        ("tip < amount", facts.Order(low="tip", high="amount", strict=True)),
        ("entity != payee", facts.Different(first="card", second="payee")),
        ("0 <= tip <= 9", facts.Range(column="tip", low=0, high=9)),
        ("amount > 0", facts.Range(column="amount", low=0.01)),
        ('type != "fee" or amount <= 5', facts.Range(column="amount", high=5, case=FEES)),
        ('amount % 5 == 0 if type == "fee" else true', facts.Grid(column="amount", step=5, case=FEES)),
        ('is_null(tip) or type != "fee"', facts.Nulls(column="tip", filled=False, case=FEES)),
        ('type != "fee" or a in [0]', facts.Combinations(given="type", column="a", allowed={"fee": ("0",)})),
        (
            "amount == round(tip * a / 100, 1)",
            facts.Product(result="amount", factors=("tip", "a"), rate=0.01, digits=1),
        ),
        ("tip - a == amount", facts.Sum(result="amount", added=("tip",), subtracted=("a",), digits=2)),
        ("abs(a - (b + tip)) <= 0.5", facts.Sum(result="a", added=("b", "tip"), digits=0, tolerance=0.5)),
        ("a + b == 1", facts.OneFlag(flags=("a", "b"))),
        ("a == b", facts.Equal(result="a", source="b")),
        ("a == hour()", facts.TimePart(result="a", part="hour")),
        ("weekday() < 5", facts.BusinessDays(column="time")),
        ("a == previous(a) + 1", facts.Counter(column="a")),
        ("tip == previous(tip) - amount", facts.Balance(column="tip", amount="amount", sign=-1)),
        ("count(by=[entity, type]) == 1", facts.UniqueKey(key=("card", "type"))),
        ('count(window="1h") == 1', None),
        ("a == previous(a, by=payee) + 1", None),
        ("amount + tip == 1", None),
        ("tip <= 2 * amount", None),
    ],
)
def test_the_fact_that_a_declared_invariant_states(text, fact, random):
    table = payments(random, 5).assign(tip=0.25, payee=1, type="fee", a=0, b=1)
    [declared] = found_in(table, [text]).values()
    assert (declared.kind, declared.when, declared.fact) == ("declared", text, fact)


def test_declared_and_struck(table, random, caplog):
    table["refund"] = (table["amount"] * random.random(len(table))).round(2)
    assert [own.kind for own in found_in(table, ["amount >= refund"]).values()] == ["declared"]
    assert found_in(table, [], ["order_refund_amount"]) == {}
    with caplog.at_level(logging.WARNING, "synfid"):
        found = found_in(table, ["2 * refund <= amount"], ["order_refund_amonut"])
    assert found["declared_1"].real == pytest.approx((2 * table["refund"] > table["amount"]).mean())
    assert "Did you mean 'order_refund_amount'?" in caplog.text
    assert "of the real rows break `2 * refund <= amount`" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("amuont > 0", "Did you mean 'amount'"),
        ("amount +", "invariants, number 1"),
        ("amount * 2", "not a condition"),
        ('rule("burst")', "cannot name a rule"),
        ('amount > "a"', "is text"),
    ],
)
def test_a_mistake_in_a_declared_one(text, message, random):
    with pytest.raises(InputError, match=message):
        found_in(payments(random, 5), [text])


def test_columns_that_restate_the_label(table, random):
    fraud = random.random(len(table)) < 0.05
    table = table.assign(
        fraud=fraud.astype(int),
        kind=fraud * random.integers(1, 4, len(table)),
        loss=fraud * table["amount"],
        reported=table["time"].where(fraud),
        score=fraud + random.normal(0, 0.5, len(table)),
        blocked=(fraud & (random.random(len(table)) < 0.7)).astype(int),
        row=np.arange(len(table)),
    )
    assert set(restating_columns(loaded(table, COLUMNS | {"label": "fraud"}))) == {"kind", "loss", "reported"}
