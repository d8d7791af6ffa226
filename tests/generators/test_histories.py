"""What the model of histories promises of any table: its form, its structure, and that nobody real is in it."""

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import InputError, alert_table
from synfid_pipeline.api.generating import generate
from synfid_pipeline.generators.histories import sweep, trees
from synfid_pipeline.generators.histories.fitting import fit
from synfid_pipeline.generators.histories.grid import Grid
from synfid_pipeline.generators.histories.pooling import blur, pools, pools_in_time
from synfid_pipeline.generators.histories.records import NONE
from tests.support import COLUMNS, cards, events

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
    trades = real.groupby("shop").trade.first()
    known = made[made.shop.isin(trades.index)]
    assert len(known) > len(made) / 3
    assert (known.trade == known.shop.map(trades)).all()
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


def test_no_category_of_fewer_than_five_entities_is_emitted(real, made):
    holders = real.groupby("shop").account.nunique()
    assert (holders < 5).sum() > 100
    assert not made.shop.isin(holders.index[holders < 5]).any()
    assert made.shop.nunique() == pytest.approx(real.shop.nunique(), rel=0.25)


def test_every_leaf_has_donors_of_five_entities():
    real = events(cards(200), entity="card", label="is_fraud")
    filled = []
    grow = trees.grow

    def watched(question, features, entity, weight, random):
        tree = grow(question, features, entity, weight, random)
        leaves = tree.nodes[tree.nodes["feature"] == NONE]
        filled.extend(len(set(entity[tree.members[first:end]])) for first, end in leaves[["left", "right"]].tolist())
        return tree

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("synfid_pipeline.generators.histories.fitting.grow", watched)
        fit(real)
    assert len(filled) > 500
    assert min(filled) == 5


def test_the_largest_size_and_amount_are_blurred_and_the_rows_still_add_up():
    real = cards(150)[["card", "time", "amount"]]
    giant = pd.DataFrame({"card": 999, "time": real.time.sample(6000, replace=True, random_state=0), "amount": 5.0})
    real = pd.concat([real, giant], ignore_index=True)
    real.loc[0, "amount"] = 9_876_543.21
    made = drawn(real, {"entity": "card", "time": "time", "amount": "amount"}, scale=4)
    largest = made.card.value_counts().head(4)
    assert largest.min() > 1000
    assert (largest / 6000 - 1).abs().mean() > 0.2
    assert made.amount.max() < 5_000_000
    assert len(made) == pytest.approx(4 * len(real), rel=0.3)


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


def test_a_seed_gives_one_table_however_the_work_is_shared(monkeypatch):
    real = cards(150)
    first = drawn(real, COLUMNS, seed=3)
    monkeypatch.setattr(sweep, "_BATCH_ROWS", 100)
    monkeypatch.setattr(sweep, "in_parallel", lambda work, items, rows: [work(item) for item in list(items)[::-1]])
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
    in_real, in_made, by_chance = (
        alert_table(table, columns=roles, rules=rules).sum() for table in (real, drawn(real, roles), independent)
    )
    assert (by_chance < 0.2 * in_real).all()
    assert (in_made / in_real).between(0.6, 1.4).all(), in_made / in_real


def test_too_few_entities_are_refused():
    with pytest.raises(InputError, match=r"has 4 entities\. The model needs 5"):
        drawn(cards(4), COLUMNS)


def test_pools_hold_five_entities_and_take_in_the_last_rows():
    entity = np.array([0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 1], np.int32)
    assert pools(entity, np.ones(13, bool), 1).tolist() == [0, 6, 13]
    assert pools(entity[:5], np.ones(5, bool), 1).tolist() == [0]


def test_pools_in_time_part_a_rush_from_the_lull_around_it():
    time = np.concatenate([np.arange(13) * 1000.0, 12_500 + np.arange(17), 13_000 + np.arange(14) * 1000.0])
    each_row, own_entities = np.arange(45), np.arange(44, dtype=np.int32)
    assert pools_in_time(own_entities, each_row, time, time + 1, 10).tolist() == [0, 13, 30, 44]
    assert pools_in_time(own_entities % 4, each_row, time, time + 1, 10).tolist() == [0]


@pytest.mark.parametrize("seed", range(5))
def test_pools_in_time_hold_five_entities_however_long_one_entity_is_alone(seed):
    random = np.random.default_rng(seed)
    entity = np.repeat(random.integers(40, size=200), random.zipf(1.6, 200).clip(max=300)).astype(np.int32)
    time = np.cumsum(random.exponential(size=len(entity)) ** 4)
    bounds = pools_in_time(entity, np.arange(len(entity) + 1), time, time + 1, 10)
    assert (bounds[0], bounds[-1]) == (0, len(entity))
    assert len(bounds) > 10
    assert all(len(run) >= 10 and len(set(run)) >= 5 for run in np.split(entity, bounds[1:-1]))


def test_a_rare_number_is_blurred_around_its_pools_mean():
    values = np.array([1.0, 10, 20, 30, 40, 900])
    pooled = blur(values, np.array([0] * 5 + [1, 2, 3, 4, 5], np.int32), np.arange(10, dtype=np.int32))
    assert pooled.mean.tolist() == [1, 200, 200, 200, 200, 200]
    largest = pooled.draw(np.full(1000, 5), np.random.default_rng(0))
    assert (largest.min(), largest.max()) == pytest.approx((10, 390), abs=2)


def test_a_grid_moves_numbers_off_the_real_ones():
    grid = Grid.of(np.array([0.05, 0.1, 0.25]))
    assert grid == (2, 5)
    assert grid.avoiding(np.array([0.05, 0.1, 0.2]), np.array([0.05, 0.1]), distinct=True).tolist() == [0.15, 0.2, 0.25]
