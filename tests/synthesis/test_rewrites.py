"""Rewrites keep relations whatever the model draws. Here a shuffle of the rewritten columns stands in for the model."""

import json
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.schema.invariants import facts
from synfid_pipeline.schema.invariants.invariant import Invariant
from synfid_pipeline.synthesis.real import RealRows
from synfid_pipeline.synthesis.rewrites.finding import rewritten
from synfid_pipeline.synthesis.rewrites.undoing import AnyRewrite, undone
from synfid_pipeline.synthesis.rows import Rows
from synfid_pipeline.tables.columns import Numbers
from synfid_pipeline.tables.loading import load_real

CARDS = 250
REWRITES = TypeAdapter(list[AnyRewrite])
CITIES = np.array([[40.7, -74.0], [34.0, -118.2], [41.9, -87.6], [25.8, -80.2], [47.6, -122.3], [29.8, -95.4]])
NEVER = pd.Timestamp("9999-12-31")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def real(random):
    """4 to 21 payments a card over 120 days, between 08:00 and 21:00, and no two at one time."""
    card = np.repeat(np.arange(CARDS), random.integers(4, 22, CARDS))
    clock = 8 * 3600 + random.choice(13 * 3600, len(card), replace=False)
    seconds = random.integers(0, 120, len(card)) * 86400 + clock
    table = pd.DataFrame({"card": card, "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")})
    table["amount"] = random.lognormal(3.3, 1, len(card)).round(2)
    return table.sort_values(["card", "time"], ignore_index=True).astype({"time": "datetime64[s]"})


def days(counts):
    return pd.to_timedelta(counts, "D").astype("timedelta64[s]")


def seconds(counts):
    return pd.to_timedelta(counts, "s").astype("timedelta64[s]")


class Outcome(NamedTuple):
    drawn: RealRows
    stored: str
    back: pd.DataFrame
    """The real rows, rewritten and undone, in their first order."""
    made: pd.DataFrame
    """The same with a shuffle in between, at other times and with other amounts."""


def through(table, *known, timezone="UTC", broken=0.0, **roles):
    """Rewrites the table, given these facts, and undoes that from the stored records."""
    columns = {"entity": "card", "time": "time", "amount": "amount"} | roles
    real = RealRows.of(load_real(source_of(table, "table", None), Reading(columns=columns, timezone=timezone)))
    invariants = [Invariant(name="", kind="declared", when="", columns=(), fact=fact, real=broken) for fact in known]
    drawn, rewrites = rewritten(real, invariants)
    stored = REWRITES.dump_json(rewrites).decode()
    random = np.random.default_rng(1)
    tables = [undone(rows, REWRITES.validate_json(stored), random) for rows in (drawn, shuffled(drawn, random))]
    assert set(tables[1].columns) == set(real.columns)
    back, made = (as_frame(rows, real.kinds) for rows in tables)
    return Outcome(drawn, stored, back.set_index("time").loc[table.time].reset_index(), made)


def shuffled(real, random):
    """Each real column's stand-ins are shuffled together. Constants stay constant, and times move by some days."""
    families = defaultdict(list)
    for name in real.columns:
        families[name.split(" <")[0]].append(name)
    columns = {}
    for names in families.values():
        of_rows, of_entities = random.permutation(len(real)), random.permutation(real.starts[:-1])[real.entity]
        columns |= {name: real.columns[name].take(of_entities if real.is_constant(name) else of_rows) for name in names}
    later = random.integers(0, 10, len(real.starts))[real.entity] * 86400 * 10**6
    return Rows(real.time + later, real.entity, columns)


def as_frame(rows, kinds):
    frame = pd.DataFrame({"card": rows.entity, "time": rows.time.astype("datetime64[us]")})
    for name, column in rows.columns.items():
        if kinds[name] == "time":
            instants = np.where(column.nulls(), np.iinfo(np.int64).min, np.rint(np.nan_to_num(column.values) * 1e6))
            frame[name] = instants.astype(np.int64).astype("datetime64[us]")
        else:
            frame[name] = column.values if isinstance(column, Numbers) else column.to_arrow().to_pylist()
    return frame


def assert_round_trip(real, outcome, *names):
    """The columns are rewritten, and come back as they were."""
    for name in names:
        assert name not in outcome.drawn.columns
        expected = real[name].astype("datetime64[us]") if real[name].dtype.kind == "M" else real[name]
        pd.testing.assert_series_equal(outcome.back[name], expected, check_dtype=False, atol=1e-9, rtol=0)


def test_a_chain_of_times_keeps_its_order_its_nulls_and_its_open_ends(real, random):
    first = real.groupby("card").time.transform("min")
    real["opened"] = first.dt.normalize() - days(random.integers(0, 2000, CARDS)[real.card])
    real["shipped"] = real.time + seconds(random.integers(3600, 5 * 86400, len(real)))
    real["delivered"] = real.shipped + seconds(random.integers(3600, 3 * 86400, len(real)))
    real["shipped"] = real.shipped.where(random.random(len(real)) < 0.8)
    last = real.groupby("card").time.transform("max").dt.normalize() + days(random.integers(1, 30, CARDS)[real.card])
    real["closed"] = last.where(real.card % 2 == 0, NEVER)
    outcome = through(real)
    assert_round_trip(real, outcome, "opened", "shipped", "delivered", "closed")

    made = outcome.made
    assert ((made.opened <= made.time) & (made.time < made.closed) & (made.time < made.delivered)).all()
    assert not ((made.shipped < made.time) | (made.delivered < made.shipped)).any()
    assert (made.groupby("card")[["opened", "closed"]].nunique() == 1).all(axis=None)
    assert (made.opened == made.opened.dt.normalize()).all()
    assert made.shipped.isna().sum() == real.shipped.isna().sum()
    assert made.closed[made.closed.dt.year > 2025].unique().tolist() == [NEVER]


@pytest.mark.parametrize(("people", "expected"), [(3, 0), (25, 25)])
def test_a_rare_break_of_an_order_is_kept_only_if_enough_people_have_it(real, random, people, expected):
    real["shipped"] = real.time + seconds(random.integers(3600, 5 * 86400, len(real)))
    real["refund"] = (real.amount * random.random(len(real))).round(2)
    rows = real.drop_duplicates("card").index[:people]
    real.loc[rows, "shipped"], real.loc[rows, "refund"] = real.time[rows] - seconds([7200] * people), real.amount + 5
    made = through(real, facts.Order(low="refund", high="amount")).made
    assert (made.shipped < made.time).sum() == expected
    assert (made.refund > made.amount).sum() == expected


def test_business_days_holidays_month_ends_and_a_batchs_own_hours(real, random):
    easter = np.array(["2024-03-29", "2024-04-01"], "datetime64[D]")
    dates, lags = real.time.to_numpy("datetime64[D]"), random.integers(1, 4, len(real))
    real["value_date"] = np.busday_offset(dates, lags, "backward", holidays=easter).astype("datetime64[s]")
    real["statement"] = real.time.dt.normalize() + pd.offsets.MonthEnd(0)
    real["batch"] = real.time.dt.normalize() + days(lags) + seconds(random.integers(7200, 10800, len(real)))
    outcome = through(real)
    assert_round_trip(real, outcome, "value_date", "statement", "batch")

    made = outcome.made
    assert np.is_busday(made.value_date.to_numpy("datetime64[D]"), holidays=easter).all()
    assert (made.value_date > made.time).all()
    assert (made.statement == made.time.dt.normalize() + pd.offsets.MonthEnd(0)).all()
    assert (made.batch.dt.hour == 2).all()
    assert (made.batch > made.time).all()


def test_one_persons_row_on_a_holiday_does_not_open_it(real, random):
    easter = np.array(["2024-03-29", "2024-04-01"], "datetime64[D]")
    dates, lags = real.time.to_numpy("datetime64[D]"), random.integers(1, 4, len(real))
    real["value_date"] = np.busday_offset(dates, lags, "backward", holidays=easter).astype("datetime64[s]")
    real.loc[real.value_date.eq("2024-03-28").idxmax(), "value_date"] = pd.Timestamp("2024-03-29")
    assert np.is_busday(through(real).made.value_date.to_numpy("datetime64[D]"), holidays=easter).all()


def test_only_the_transfers_settle_on_business_days(real, random):
    real["method"] = random.choice(["transfer", "card"], len(real))
    dates = real.time.to_numpy("datetime64[D]") + 1
    real["settled"] = np.where(real.method == "card", dates, np.busday_offset(dates, 0, "forward")).astype("M8[s]")
    case = facts.Case(column="method", values=("transfer",))
    made = through(real, facts.BusinessDays(column="settled", case=case)).made
    assert made.groupby("method").settled.agg(lambda times: times.dt.day_of_week.max()).to_dict() == {
        "card": 6,
        "transfer": 4,
    }


def test_a_date_of_birth_is_left_to_the_models_bins_and_an_age_follows_it(real, random):
    born = pd.Timestamp("1950-01-01") + days(random.integers(0, 50 * 365, CARDS))
    real["born"] = born[real.card]

    def age(table):
        is_before_birthday = table.time.dt.strftime("%m%d") < table.born.dt.strftime("%m%d")
        return table.time.dt.year - table.born.dt.year - is_before_birthday

    outcome = through(real.assign(age=age(real), birth_year=real.born.dt.year))
    assert set(outcome.drawn.columns) == {"amount", "born"}
    assert (outcome.made.age == age(outcome.made)).all()
    assert (outcome.made.birth_year == outcome.made.born.dt.year).all()
    assert max(len(json.dumps(record)) for record in json.loads(outcome.stored)) < 300


def test_an_age_grows_with_the_clock_and_keeps_its_marker(real, random):
    opened = pd.Timestamp("2024-01-01") - seconds(random.integers(0, 900 * 86400, CARDS))[real.card]
    real["days_open"] = (real.time - opened).dt.days.where(real.card % 5 > 0, -1)
    made = through(real).made
    known = made[made.days_open != -1]
    since = known.time - days(known.days_open)
    assert (since.groupby(known.card).max() - since.groupby(known.card).min()).max() <= pd.Timedelta(days=1)
    assert known.days_open.min() >= 0
    assert known.card.nunique() == 200


CALENDAR = {
    "weekday": lambda time: time.dt.day_name(),
    "hour": lambda time: time.dt.hour,
    "period": lambda time: time.dt.strftime("%G-W%V"),
    "week": lambda time: time.dt.isocalendar().week.astype(int),
    "is_weekend": lambda time: (time.dt.day_of_week > 4).astype(int),
    "shift": lambda time: np.where(time.dt.hour < 14, "early", "late"),
    "day_number": lambda time: (time - pd.Timestamp("2024-01-01")).dt.days + 1,
    "unix": lambda time: (time.dt.tz_localize("Europe/Berlin") - pd.Timestamp(0, tz="UTC")).dt.total_seconds(),
}


def test_functions_of_the_calendar_hold_on_other_dates_too(real):
    real = real.assign(**{name: of(real.time) for name, of in CALENDAR.items()})
    outcome = through(real, timezone="Europe/Berlin")
    assert_round_trip(real, outcome, *CALENDAR)
    for name, of in CALENDAR.items():
        assert (outcome.made[name] == of(outcome.made.time)).all(), name


def test_a_daily_rate_stays_one_a_day(real, random):
    real["rate"] = random.uniform(1, 1.2, 120).round(4)[real.time.dt.day_of_year - 1]
    outcome = through(real)
    assert (outcome.made.groupby(outcome.made.time.dt.date).rate.nunique() == 1).all()
    assert (outcome.back.rate == real.rate).mean() > 0.9


OF_THE_AMOUNT = {
    "band": lambda amount: np.select([amount < 10, amount <= 100], ["small", "medium"], "large"),
    "fee": lambda amount: (0.5 + 0.0293 * amount + 1e-9).round(2),
    "capped": lambda amount: (0.0213 * amount + 1e-9).round(2).clip(0.3, 2),
    "points": lambda amount: np.floor(amount / 2),
    "log_amount": np.log1p,
}


def test_functions_of_the_amount_hold_for_amounts_that_nobody_paid(real):
    real = real.assign(**{name: of(real.amount) for name, of in OF_THE_AMOUNT.items()})
    outcome = through(real)
    assert_round_trip(real, outcome, *OF_THE_AMOUNT)

    amounts = np.geomspace(0.5, 5000, len(real)).round(2)
    others = outcome.drawn.with_columns({"amount": Numbers(amounts)})
    made = as_frame(undone(others, REWRITES.validate_json(outcome.stored), None), defaultdict(str))
    for name, of in OF_THE_AMOUNT.items():
        pd.testing.assert_series_equal(made[name], pd.Series(of(made.amount), name=name), check_dtype=False, atol=1e-5)


def test_a_curve_and_a_rate_for_each_currency_with_markers_and_nulls(real, random):
    rates = {"EUR": 1.08, "GBP": 1.27, "USD": 1.0}
    real["currency"] = random.choice(list(rates), len(real))
    real["dollars"] = (real.amount * real.currency.map(rates) + 1e-9).round(2)
    real["score"] = np.sqrt(real.amount).round(3).where(random.random(len(real)) < 0.9)
    real["fee"] = (0.0293 * real.amount + 1e-9).round(2).where(random.random(len(real)) < 0.7, -1)
    outcome = through(real)
    assert_round_trip(real, outcome, "dollars", "fee")

    made = outcome.made
    assert (made.dollars - made.amount * made.currency.map(rates)).abs().max() < 0.0051
    assert (made.score / np.sqrt(made.amount) - 1).abs().max() < 0.005
    assert (made.score.isna().sum(), (made.fee == -1).sum()) == (real.score.isna().sum(), (real.fee == -1).sum())


def test_no_record_holds_what_a_few_people_have(real, random):
    real.loc[real.card == 7, "amount"] = 48_271.37
    real["band"] = np.select([real.amount < 30, real.amount < 40_000], ["small", "large"], "MARKER")
    real["score"] = np.sqrt(real.amount).round(3)
    real["valid_to"] = (real.time + days(random.integers(1, 400, len(real)))).where(real.card > 3, NEVER)
    real[["lat", "lon"]] = np.where(real[["card"]] == 7, [-77.85, 166.67], CITIES[real.card % 6])
    outcome = through(real)
    records = {record.get("column", "place"): record for record in json.loads(outcome.stored)}
    assert records["band"]["values"] == ["small", "large", "small"]
    assert max(records["score"]["knots"]) < np.sort(real.groupby("card").amount.max())[-10]
    assert records["valid_to"]["specials"] == {}
    assert outcome.made.lat.min() > 25


def test_a_busy_persons_own_rate_is_no_categorys_line(real, random):
    busy = real.sample(3000, replace=True, random_state=0).assign(card=0, amount=random.lognormal(3, 1, 3000).round(2))
    is_gold = (real.card < 20) & ~real.card.duplicated()
    real = pd.concat(
        [real.assign(plan=np.where(is_gold, "gold", "basic")), busy.assign(plan="gold")], ignore_index=True
    )
    rate = np.select([real.index >= len(real) - len(busy), real.plan == "gold"], [0.777, 0.2], 0.5)
    assert "0.777" not in through(real.assign(fee=(real.amount * rate).round(2))).stored


def test_an_identifier_is_never_looked_up_nor_the_label_computed(real, random):
    real["opened"] = (pd.Timestamp("2015-01-01") + days(np.sort(random.integers(0, 3000, CARDS))))[real.card]
    real["account"] = 40_000_000 + real.card
    real["terminal"] = np.where(real.amount < 30, 4_111_001, np.where(real.amount < 90, 4_111_002, 4_111_003))
    real["fraud"] = (real.amount > 100).astype(int)
    outcome = through(real, label="fraud", merchant="terminal")
    assert {"account", "terminal", "fraud"} <= set(outcome.drawn.columns)
    assert "4111" not in outcome.stored


@pytest.mark.parametrize("seed", range(3))
def test_independent_columns_are_left_alone(real, seed):
    random = np.random.default_rng(seed)
    for number in range(4):
        real[f"normal_{number}"] = random.normal(size=len(real)).round(number)
        real[f"rare_{number}"] = random.random(len(real)) < 0.003 * 3**number
        real[f"sparse_{number}"] = np.where(
            random.random(len(real)) < 0.01 * 3**number, random.random(len(real)), np.nan
        )
        real[f"tier_{number}"] = random.integers(0, 3**number + 1, CARDS)[real.card]
        real[f"income_{number}"] = random.lognormal(10, 1, CARDS).round(-number)[real.card]
    assert through(real).stored == "[]"


def test_a_refund_stays_within_its_amount_and_often_equals_it(real, random):
    real["currency"] = random.choice(["EUR", "JPY"], len(real))
    real["amount"] = real.amount.where(real.currency == "EUR", (real.amount * 160).round())
    share = random.choice([0, 1, 0.5], len(real)) * np.where(
        random.random(len(real)) < 0.5, 1, random.random(len(real))
    )
    real["refund"] = (real.amount * share).round(2).where(real.currency == "EUR", (real.amount * share).round())
    real.loc[random.random(len(real)) < 0.1, "refund"] = -1
    yen = facts.Grid(column="refund", step=1, case=facts.Case(column="currency", values=("JPY",)))
    outcome = through(real, facts.Order(low="refund", high="amount"), yen)
    assert_round_trip(real, outcome, "refund")

    made = outcome.made
    assert (made.refund.between(0, made.amount) | (made.refund == -1)).all()
    assert (made.refund[made.currency == "JPY"] % 1 == 0).all()
    assert (made.refund == -1).sum() == (real.refund == -1).sum()
    assert (made.refund == made.amount)[made.currency == "EUR"].mean() == pytest.approx(0.15, abs=0.03)


def test_a_limit_stays_on_its_list_and_above_all_of_a_cards_amounts(real, random):
    real["amount"] = real.amount.clip(upper=random.uniform(900, 1000, len(real)).round(2))
    limits = np.array([100, 200, 500, 1000])
    real["limit"] = limits[np.searchsorted(limits, real.groupby("card").amount.transform("max"))]
    real.loc[real.card < 30, "limit"] = 1000
    outcome = through(real, facts.Order(low="amount", high="limit"))
    made = outcome.made
    assert (made.amount <= made.limit).all()
    assert set(made.limit) <= set(limits)
    assert (made.groupby("card").limit.nunique() == 1).all()
    assert sorted(made.amount) == sorted(real.amount)


def test_the_amount_stays_and_its_parts_add_up_to_it(real, random):
    real["tip"] = (real.amount * random.uniform(0, 0.3, len(real))).round(2)
    real["tax"] = (real.amount * random.uniform(0, 0.3, len(real))).round(2)
    real["net"] = (real.amount - real.tip - real.tax).round(2)
    outcome = through(real, facts.Sum(result="amount", added=("net", "tip", "tax"), digits=2))
    assert_round_trip(real, outcome, "net", "tip", "tax")
    made = outcome.made
    assert sorted(made.amount) == sorted(real.amount)
    assert (made.amount - made.net - made.tip - made.tax).abs().max() < 1e-9
    assert made[["net", "tip", "tax"]].min(axis=None) >= 0


def test_an_invoice_is_computed_from_its_price_which_takes_the_amounts_role(real, random):
    real["price"], real["quantity"] = real.amount, random.integers(1, 9, len(real))
    real["net"] = (real.price * real.quantity).round(2)
    real["tax"] = (0.19 * real.net + 1e-9).round(2)
    real["amount"] = (real.net + real.tax).round(2)
    outcome = through(
        real,
        facts.Sum(result="amount", added=("net", "tax")),
        facts.Product(result="tax", factors=("net",), rate=0.19, digits=2),
        facts.Product(result="net", factors=("price", "quantity")),
    )
    assert_round_trip(real, outcome, "net", "tax", "amount")
    assert outcome.drawn.roles["amount"] == "price"
    made = outcome.made
    assert (made.amount - 1.19 * made.price * made.quantity).abs().max() < 0.0051


def test_a_copy_keeps_its_nulls_and_its_rare_exceptions(real, random):
    real["billing"] = random.choice(["DE", "FR", "NL"], len(real))
    real["shipping"] = real.billing.where(random.random(len(real)) < 0.98, "US").where(random.random(len(real)) < 0.7)
    outcome = through(real, facts.Equal(result="shipping", source="billing"))
    assert_round_trip(real, outcome, "shipping")
    made = outcome.made
    assert (made.shipping.notna() & (made.shipping != made.billing)).sum() == (real.shipping == "US").sum()


def test_one_flag_of_several_and_a_counter(real, random):
    real = real.join(pd.get_dummies(random.integers(0, 4, len(real)), prefix="is", dtype=int))
    real["position"] = real.groupby("card").cumcount() + random.integers(1, 500, CARDS)[real.card]
    flags = ("is_0", "is_1", "is_2", "is_3")
    outcome = through(real, facts.OneFlag(flags=flags), facts.Counter(column="position"))
    assert_round_trip(real, outcome, *flags, "position")
    assert (outcome.made[list(flags)].sum(axis=1) == 1).all()
    assert (outcome.made.groupby("card").position.diff().dropna() == 1).all()


def test_a_running_balance_and_its_amount_stay_as_they_are(real, random):
    real["balance"] = 5000 - real.groupby("card").amount.cumsum().round(2)
    real["before"] = (real.balance + real.amount).round(2)
    known = (
        facts.Balance(column="balance", amount="amount", sign=-1),
        facts.Sum(result="balance", added=("before",), subtracted=("amount",)),
    )
    assert set(through(real, *known).drawn.columns) == {"amount", "balance"}


def cities_of(table):
    """Each row's nearest city, and the degrees to it."""
    distances = np.abs(table[["lat", "lon"]].to_numpy()[:, None] - CITIES).max(axis=2)
    return pd.Series(distances.argmin(axis=1)), distances.min(axis=1)


@pytest.mark.parametrize("away", [0, 0.1, 1])
def test_places_stay_on_the_map_and_cards_in_their_cities(real, random, away):
    city = np.where(random.random(len(real)) < away, random.integers(0, 6, len(real)), real.card % 6)
    real[["lat", "lon"]] = (CITIES[city] + random.normal(0, 0.05, (len(real), 2))).round(5)
    outcome = through(real, latitude="lat", longitude="lon")
    assert (outcome.back.lat == real.lat).mean() > 0.7

    def share_at_home(table):
        return cities_of(table)[0].groupby(table.card).agg(lambda city: city.value_counts().max()).sum() / len(table)

    assert cities_of(outcome.made)[1].max() < 0.6
    assert share_at_home(outcome.made) == pytest.approx(share_at_home(real), abs=0.02)


def test_places_that_are_a_few_points_stay_those_points(real, random):
    towns = np.array([*CITIES[:4], [40.22, -74.76], [51.51, -0.13]])
    town = np.where(random.random(len(real)) < 0.1, random.integers(0, 6, len(real)), real.card % 6)
    made = through(real.assign(lat=towns[town, 0], lon=towns[town, 1])).made
    assert set(zip(made.lat, made.lon, strict=True)) == set(map(tuple, towns))


def test_a_shop_is_near_the_home_that_the_table_gives(real, random):
    real[["home_lat", "home_lon"]] = random.uniform([30, -120], [48, -75], (CARDS, 2)).round(4)[real.card]
    real[["lat", "lon"]] = (real[["home_lat", "home_lon"]] + random.uniform(-1, 1, (len(real), 2))).round(6)
    made = through(real).made
    assert np.abs(made[["lat", "lon"]].to_numpy() - made[["home_lat", "home_lon"]].to_numpy()).max() <= 1
    assert (made.groupby("card").home_lat.nunique() == 1).all()


def test_undoing_imports_nothing_that_reads_the_real_table():
    grimp = pytest.importorskip("grimp", reason="it comes with import-linter")
    graph = grimp.build_graph("synfid_pipeline", cache_dir=None)
    imported = graph.find_upstream_modules("synfid_pipeline.synthesis.rewrites.undoing")
    assert "synfid_pipeline.synthesis.rows" in imported
    assert not imported & {"synfid_pipeline.synthesis.real", "synfid_pipeline.schema.table"}


def test_terms_of_payment_stay_on_their_list_beside_a_nearer_time(real, random):
    real["shipped"] = real.time + seconds(random.exponential(86400, len(real)).astype(int))
    real["due"] = real.time.dt.normalize() + days(random.choice([14, 30, 60], len(real)))
    made = through(real).made
    assert set((made.due - made.time.dt.normalize()).dt.days) == {14, 30, 60}


def test_an_order_of_two_sums_is_kept_through_their_terms(real, random):
    real["fee"] = random.choice([0, 0.5, 1], len(real))
    real["left"] = (real.fee + random.exponential(3, len(real))).round(2)
    real["gross"], real["funds"] = (real.amount + real.fee).round(2), (real.amount + real.left).round(2)
    sums = facts.Sum(result="gross", added=("amount", "fee")), facts.Sum(result="funds", added=("amount", "left"))
    made = through(real, *sums, facts.Order(low="gross", high="funds")).made
    assert (made.gross <= made.funds).all()


def test_an_amount_yields_to_the_label_that_it_decides(real):
    made = through(real.assign(fraud=(real.amount > 100).astype(int)), label="fraud").made
    assert ((made.amount > 100) == (made.fraud == "1")).all()
    assert made.amount.min() > 0


ALONG_A_HISTORY = {
    "hours_since": lambda table: table.groupby("card").time.diff().dt.total_seconds().fillna(0) // 3600,
    "last_amount": lambda table: table.groupby("card").amount.shift(),
    "line": lambda table: table.groupby("order_id").cumcount() + 1,
    "order_total": lambda table: table.groupby("order_id").amount.transform("sum").round(2),
}


def test_figures_from_several_rows_follow_the_drawn_ones(real, random):
    real["order_id"] = 100 * real.card + real.groupby("card").cumcount() // random.integers(1, 4, CARDS)[real.card]
    real = real.assign(**{name: of(real) for name, of in ALONG_A_HISTORY.items()})
    outcome = through(real)
    assert_round_trip(real, outcome, *ALONG_A_HISTORY)
    for name, of in ALONG_A_HISTORY.items():
        pd.testing.assert_series_equal(outcome.made[name], of(outcome.made), check_dtype=False, check_names=False)
