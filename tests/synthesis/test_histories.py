"""What the model of histories promises of any table: its form, its structure, and that nobody real is in it."""

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import InputError, alert_table, evaluate
from synfid_pipeline.api.generating import generate
from synfid_pipeline.generators.simulator import simulate
from tests.support import COLUMNS, cards

ROLES = {"entity": "account", "time": "time", "amount": "amount", "merchant": "shop", "counterparty": "payee"}
START = pd.Timestamp("2024-03-01")


def drawn(real, columns, **options):
    return generate(real, columns=columns, calibrate=False, **options)


def accounts():
    """A table with one column of each kind that the model tells apart."""
    random, count = np.random.default_rng(0), 300
    owner = np.repeat(np.arange(count), random.geometric(1 / 8, count))
    rows = len(owner)
    time = START + pd.to_timedelta(random.integers(60, size=rows) * 1440 + random.integers(480, 1080, rows), "min")
    region = random.integers(3, size=count)
    shop = 3 * (120 * random.random(rows) ** 3).astype(int) + region[owner]
    amount = np.round(random.lognormal(3 + random.normal(0, 0.6, count)[owner], 0.5), 2)
    opened = START - pd.to_timedelta(random.integers(900, size=count), "D")
    is_transfer = random.random(rows) < 0.2
    return pd.DataFrame({
        "reference": [f"T{number:06}" for number in random.permutation(rows)],
        "account": [f"A{number:04}" for number in owner],
        "time": time,
        "amount": amount,
        "fee": np.round(0.5 + 0.03 * amount, 2),
        "shop": [f"shop {number}" for number in shop],
        "trade": np.array(["food", "fuel", "books", "tools", "toys"])[shop % 5],
        "region": pd.Categorical(np.array(["north", "south", "west"])[region[owner]]),
        "email": [f"person{number}@example.com" for number in owner],
        "phone": 447_000_000_000 + random.choice(10**6, count, replace=False)[owner],
        "opened": opened[owner],
        "days_open": (time - opened[owner]).days,
        "weekday": time.day_name(),
        "items": pd.array(np.where(random.random(rows) < 0.3, None, random.integers(1, 6, rows)), "Int64"),
        "payee": np.where(is_transfer, [f"A{number:04}" for number in random.integers(count, size=rows)], None),
        "risk": random.random(rows).astype("float32"),
        "online": random.random(rows) < 0.4,
    })  # fmt: skip


@pytest.fixture(scope="module")
def real():
    return accounts()


@pytest.fixture(scope="module")
def made(real):
    return generate(real, columns=ROLES)


def test_the_output_has_the_real_columns_types_decimals_and_resolution(real, made):
    assert list(made.columns) == list(real.columns)
    assert made.dtypes.astype(str).to_dict() == real.dtypes.astype(str).to_dict()
    assert made.account.nunique() == 300
    assert (made.amount.round(2) == made.amount).all()
    assert (made.time.dt.second == 0).all()
    assert made.time.dt.hour.between(8, 17).mean() > 0.99
    assert (made.opened.dt.normalize() == made.opened).all()
    assert made["items"].isna().mean() == pytest.approx(0.3, abs=0.05)
    assert made.attrs["calibrated_on"] == ["burst_1h", "merchants_24h", "spend_24h", "amount_spike"]


def test_constants_stay_constant_and_functions_stay_functions(real, made):
    assert (made.groupby("account")[["region", "email", "phone", "opened"]].nunique() == 1).all(axis=None)
    assert (made.groupby("shop")[["trade", "region"]].nunique() == 1).all(axis=None)
    assert (made.weekday == made.time.dt.day_name()).all()
    assert (made.fee - (0.5 + 0.03 * made.amount)).abs().max() < 0.02


def test_an_age_grows_with_the_clock(made):
    opened = made.time - pd.to_timedelta(made.days_open, "D")
    spread = opened.groupby(made.account).agg(lambda times: times.max() - times.min())
    assert spread.max() <= pd.Timedelta(days=1)
    assert (made.opened <= made.time).all()


def test_ids_and_keys_are_new_and_a_counterparty_names_the_new_entities(real, made):
    for column in ("account", "reference", "email", "phone"):
        assert not made[column].isin(real[column]).any(), column
    assert made.reference.is_unique
    assert made.groupby("email").account.nunique().max() == 1
    assert made.payee.notna().mean() == pytest.approx(0.2, abs=0.05)
    assert made.payee.dropna().isin(made.account).all()


def test_a_merchant_gets_new_values_unless_it_is_a_category(real, made):
    holders = real.groupby("shop").account.nunique()
    assert not made.shop.isin(real.shop).any()
    assert made.shop.nunique() == pytest.approx(real.shop.nunique(), rel=0.25)

    kept = drawn(real, ROLES, kinds={"shop": "category"})
    assert (holders < 10).sum() > 100
    assert not kept.shop.isin(holders.index[holders < 10]).any()
    common = holders.index[holders >= 20]
    assert common.isin(kept.shop).all()
    assert kept.shop.isin(common).mean() == pytest.approx(real.shop.isin(common).mean(), rel=0.3)
    trades = real.groupby("shop").trade.first()
    known = kept[kept.shop.isin(trades.index)]
    assert (known.trade == known.shop.map(trades)).all()


def test_a_lone_giant_and_a_lone_amount_are_gone_and_the_smaller_table_is_announced(caplog):
    real = cards(150)[["card", "time", "amount"]]
    giant = pd.DataFrame({"card": 999, "time": real.time.sample(6000, replace=True, random_state=0), "amount": 5.0})
    with_outliers = pd.concat([real, giant], ignore_index=True)
    with_outliers.loc[0, "amount"] = 9_876_543.21
    made = drawn(with_outliers, {"entity": "card", "time": "time", "amount": "amount"}, scale=4)
    assert made.card.value_counts().max() <= 2 * real.card.value_counts().max()
    assert made.amount.max() <= 3 * real.amount.max()
    assert (made.amount == 5).mean() < 0.02
    assert len(made) == pytest.approx(4 * len(real), rel=0.3)
    assert "of the real table's rows. A few people hold the rest" in caplog.text

    model = {"ours": {"model": "histories", "calibrate": False}}
    roles = {"entity": "card", "time": "time", "amount": "amount"}
    result = evaluate(with_outliers, model, columns=roles, layers=[], probes=False).to_dict()["results"][0]
    assert result["decision"]["cautions"][0]["kind"] == "protection"


def test_a_number_that_is_mostly_null_stays_so():
    real = cards(400)[["card", "time", "amount"]]
    random = np.random.default_rng(0)
    real["refund"] = np.where(random.random(len(real)) < 0.1, random.random(len(real)).round(2), np.nan)
    made = drawn(real, {"entity": "card", "time": "time", "amount": "amount"})
    assert made.refund.notna().mean() == pytest.approx(0.1, abs=0.02)


def test_dates_only_with_ties_and_no_other_column():
    random = np.random.default_rng(1)
    owner = np.repeat(np.arange(400), np.where(random.random(400) < 0.6, 1, 6))
    workdays = pd.bdate_range("2024-01-01", periods=30)
    real = pd.DataFrame({"who": owner, "day": random.choice(workdays, len(owner))})
    made = drawn(real, {"entity": "who", "time": "day"})
    assert made.day.isin(workdays).all()
    assert made.duplicated().mean() == pytest.approx(real.duplicated().mean(), abs=0.03)
    assert (made.who.value_counts() == 1).mean() == pytest.approx((real.who.value_counts() == 1).mean(), abs=0.02)


def test_an_entity_of_two_columns_a_local_clock_and_a_derived_column():
    real = cards(150).assign(branch=lambda rows: rows.card % 4, card=lambda rows: rows.card // 4)
    real = real[real.time.dt.hour.between(9, 16)]
    options = {"timezone": "America/New_York", "derive": {"large": "amount > 100"}, "segments": ["large"]}
    made = generate(real, columns=COLUMNS | {"entity": ["card", "branch"]}, **options)
    assert list(made.columns) == list(real.columns)
    assert made.groupby(["card", "branch"]).ngroups == real.groupby(["card", "branch"]).ngroups
    assert set(made.branch) == {0, 1, 2, 3}
    assert not made.card.isin(real.card).any()
    assert made.time.dt.hour.between(9, 16).mean() > 0.98


def test_a_seed_gives_one_table_whatever_the_order_of_the_real_rows():
    real = cards(150)
    first = drawn(real, COLUMNS, seed=3)
    pd.testing.assert_frame_equal(drawn(real.sample(frac=1, random_state=0), COLUMNS, seed=3), first)
    assert not drawn(real, COLUMNS, seed=4).amount.equals(first.amount)


def terminals():
    """Cards use a few terminals each. Some terminals have a rush of an hour, and some a fortnight of fraud."""
    random, rows = np.random.default_rng(2), 9000
    card = random.integers(600, size=rows)
    terminal = (card // 3 + random.integers(25, size=rows)) % 200
    second = random.integers(90 * 86400, size=rows)
    in_rush = random.random(rows) < 0.05
    rush = random.integers(30, size=rows)
    terminal = np.where(in_rush, rush * 6, terminal)
    second = np.where(in_rush, rush * 250_000 + random.integers(3600, size=rows), second)
    fraud = (terminal % 5 == 1) & (np.abs(second / 86400 - terminal * 7 % 90) < 7)
    table = {"card": card, "time": START + pd.to_timedelta(second, "s"), "terminal": terminal, "fraud": fraud}
    return pd.DataFrame(table)


def test_a_merchants_rush_and_a_terminals_fraud_survive_without_calibration():
    real, roles = terminals(), {"entity": "card", "time": "time", "merchant": "terminal", "label": "fraud"}
    rules = [
        {"name": "rush", "by": ["merchant"], "window": "2h", "when": "distinct(entity) > 4"},
        {
            "name": "spree",
            "by": ["merchant"],
            "window": "14d",
            "where": "label == 1",
            "when": "label == 1 and count() > 2",
        },
    ]
    independent = real.assign(terminal=np.random.default_rng(0).permutation(real.terminal))
    # One fit's counts vary by a tenth. Each row less gives the fit other noise.
    tables = [real, independent, *(drawn(real.iloc[fit:], roles, seed=fit) for fit in range(10))]
    in_real, by_chance, *in_each = (alert_table(table, columns=roles, rules=rules).sum() for table in tables)
    in_made = sum(in_each) / len(in_each)
    assert (by_chance < 0.2 * in_real).all()
    assert (in_made / in_real).between(0.6, 1.4).all(), in_made / in_real


def test_too_few_people_are_refused():
    with pytest.raises(InputError, match=r"has 19 people\. The model needs 20"):
        drawn(cards(19), COLUMNS)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_citys_country_and_coordinates_are_replaced_together(seed):
    real = simulate(400, seed, largest=60)[["card", "time", "country", "latitude", "longitude"]]
    roles = {"entity": "card"} | {name: name for name in ("time", "country", "latitude", "longitude")}
    places = [set(table.iloc[:, 2:].itertuples(index=False)) for table in (real, drawn(real, roles))]
    assert len(places[1]) >= 5
    assert places[1] <= places[0]


def test_a_number_that_follows_a_category_is_not_taken_from_one_busy_person():
    """The person's own tier is rare, and so counts as the commonest one, most of whose rows are then theirs."""
    random = np.random.default_rng(0)
    card = np.concatenate([np.repeat(np.arange(300), 4), np.full(900, 300)])
    tier = np.where(card == 300, 99, card % 15)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(10**7, size=len(card)), "s")
    real = pd.DataFrame({"card": card, "time": time, "tier": [f"tier {each}" for each in tier]})
    real["limit"] = random.uniform(100, 900, 100).round(2)[tier]
    limits = set(drawn(real, {"entity": "card", "time": "time"})["limit"])
    assert limits == set(real["limit"][card != 300])


def test_an_account_has_one_monthly_fee_and_one_credit_of_interest_beside_its_other_rows():
    month_ends, random = pd.date_range("2024-01-01", periods=8, freq="ME"), np.random.default_rng(0)
    rows = []
    for account in range(150):
        kinds = ["interest", "fee"][: 1 + (account % 3 > 0)]
        rows += [(account, day, kind) for day in month_ends for kind in kinds]
        rows += [(account, month_ends[0] + pd.Timedelta(days=day), "cash") for day in random.integers(200, size=8)]
    real = pd.DataFrame(rows, columns=["account", "time", "kind"])
    real["amount"] = random.lognormal(3, 1, len(real)).round(2)
    made = drawn(real, {"entity": "account", "time": "time", "amount": "amount"})
    recurring = made[made.kind != "cash"]
    assert recurring.duplicated(["account", "time", "kind"]).mean() < 0.005
    assert recurring.groupby("kind").account.nunique().to_dict() == pytest.approx({"interest": 150, "fee": 100}, 0.15)


def test_a_small_merchants_customers_come_on_no_closer_days_than_chance_brings_them():
    random, rows = np.random.default_rng(0), 6000
    real = pd.DataFrame({
        "account": random.integers(1500, size=rows),
        "time": START + pd.to_timedelta(random.integers(365 * 86400, size=rows), "s"),
        "shop": random.integers(1000, 2500, size=rows),
    })  # fmt: skip

    def within_a_day(table):
        first_visits = table.sort_values("time").drop_duplicates(["account", "shop"])
        return (first_visits.groupby("shop").time.diff() < pd.Timedelta(days=1)).sum()

    made = drawn(real, {"entity": "account", "time": "time", "merchant": "shop"})
    assert within_a_day(made) < 1.7 * within_a_day(real)


def test_interest_follows_the_mean_balance():
    random, rows = np.random.default_rng(0), []
    for account in range(120):
        balance, scale = 0.0, random.lognormal(6, 1)
        for month_end in pd.date_range("2024-01-01", periods=8, freq="ME"):
            deposit, days_held = round(scale * random.lognormal(), 2), int(random.integers(1, 28))
            interest = round(0.004 * (balance + deposit * days_held / 30), 2)
            rows.append((account, month_end - pd.Timedelta(days=days_held), "deposit", deposit, balance + deposit))
            balance += deposit + interest
            rows.append((account, month_end, "interest", interest, balance))
    real = pd.DataFrame(rows, columns=["account", "time", "kind", "amount", "balance"]).round({"balance": 2})
    made = drawn(real, {"entity": "account", "time": "time", "amount": "amount"})
    interest = made[made.kind == "interest"]
    assert len(interest) > 700
    assert (interest.amount <= 0.0041 * interest.balance + 0.01).all()


def payments_of(accounts, each, random):
    time = START + pd.to_timedelta(random.integers(200 * 86400, size=accounts * each), "s")
    return pd.DataFrame({"account": np.repeat(np.arange(accounts), each), "time": time})


def test_an_amount_is_repeated_with_the_quantity_that_it_was_paid_for():
    random = np.random.default_rng(0)
    real = payments_of(300, 12, random)
    real["crates"] = random.integers(1, 5, len(real))
    real["amount"] = random.lognormal(3, 1, (300, 5)).round(2)[real.account, real.crates]
    made = drawn(real, {"entity": "account", "time": "time", "amount": "amount"})
    is_repeat = made.duplicated(["account", "amount"])
    assert is_repeat.mean() > 0.5
    assert made.duplicated(["account", "amount", "crates"])[is_repeat].mean() > 0.97


def test_a_rule_that_needs_two_columns_together_is_kept():
    """Cash is drawn in notes. Deposits of cash, and transfers of either direction, may have cents."""
    random = np.random.default_rng(0)
    real = payments_of(200, 10, random)
    real["direction"], real["means"] = (random.choice(names, len(real)) for names in (["in", "out"], ["cash", "wire"]))
    amount = random.uniform(100, 2000, len(real))

    def is_in_notes(table):
        return (table.direction == "out") & (table.means == "cash")

    real["amount"] = np.where(is_in_notes(real), amount.round(-2), amount.round(2))
    made = drawn(real, {"entity": "account", "time": "time", "amount": "amount"})
    withdrawals = made[is_in_notes(made)]
    assert len(withdrawals) > 300
    assert (withdrawals.amount % 100 == 0).all()


def test_a_salary_with_its_bonus_is_a_multiple_of_the_usual_one():
    random = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=11, freq="MS")
    real = pd.DataFrame({"account": np.repeat(np.arange(150), len(days)), "time": np.tile(days, 150)})
    real["time"] += pd.to_timedelta(random.integers(25, size=150)[real.account], "D")
    real["amount"] = 2 * random.integers(1000, 3000, 150)[real.account] * np.where(real.time.dt.month == 6, 1.5, 1)
    made = drawn(real, {"entity": "account", "time": "time", "amount": "amount"})
    ratio = (made.amount / made.groupby("account").amount.transform("median")).round(2)
    assert (ratio[made.time.dt.month == 6] == 1.5).mean() > 0.7
    assert (ratio[made.time.dt.month != 6] == 1).mean() > 0.9


def test_a_kind_of_series_that_is_never_late_stays_so_beside_one_that_slips():
    random, months = np.random.default_rng(0), pd.date_range("2024-01-01", periods=10, freq="MS")
    real = pd.DataFrame({"account": np.repeat(np.arange(300), 10), "time": np.tile(months, 300)})
    real = pd.concat([real.assign(kind="cash"), real[real.account % 10 == 0].assign(kind="fee")], ignore_index=True)
    slip = random.integers(-2, 3, len(real)) * (real.kind == "cash")
    real["time"] += pd.to_timedelta(5 + random.integers(15, size=300)[real.account] + slip, "D")
    made = drawn(real, {"entity": "account", "time": "time"}, scale=5)
    days = made.time.dt.day.groupby([made.kind, made.account]).nunique()
    assert len(days["fee"]) > 100
    assert days["fee"].max() == 1
    assert days["cash"].median() > 2
