"""People whom a count of the rows' holders would miss: payees, a person with many cards, and those named in text."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from synfid_pipeline import generate
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.engine.rules import rules_from
from synfid_pipeline.handover.withheld import PICKS_OUT_FEW, Screen
from synfid_pipeline.schema.personal import quoting_ids
from synfid_pipeline.schema.table import schema_of
from synfid_pipeline.tables.encoding import distinct
from synfid_pipeline.tables.loading import load_real
from tests.support import events

ROLES = {"entity": "card", "time": "time", "amount": "amount"}
CARDS = 200


@pytest.fixture(scope="module")
def real():
    random = np.random.default_rng(0)
    card = np.repeat(np.arange(CARDS), 15)
    payee = np.where(random.random(len(card)) < 0.05, 0, random.integers(100, size=len(card)))
    owner = np.where(card < 25, 0, card)
    pays_rent = card % 3 == 0
    return pd.DataFrame({
        "card": 1000 + card,
        "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(10**7, size=len(card)), "s"),
        "amount": random.lognormal(3, 1, len(card)).round(2),
        "payee": [f"P{number:04}" for number in payee],
        "payee_income": random.lognormal(10, 0.5, 100).round(2)[payee],
        "payee_village": np.where(payee == 0, "MARKER", np.where(payee % 2, "north", "south")),
        "home": random.uniform(50, 55, CARDS).round(6)[owner],
        "village": np.where(owner == 0, "MARKER", np.where(card % 2, "east", "west")),
        "memo": np.where(pays_rent, random.choice(["to Anna Marker", "call 07700900123"], len(card)), "food"),
        "link": [f"to Anna Marker {n:06}" if pays else f"INV-{n:08}" for n, pays in enumerate(pays_rent)],
        "split": [json.dumps({"Anna Marker": 1} if pays else {"self": 2}) for pays in pays_rent],
        "seen": random.choice(["Anna Marker", "Bert Marker", "Cleo Marker"], len(card)),
    })  # fmt: skip


def test_cards_with_one_home_are_one_person_and_a_payees_columns_are_the_payees(real):
    table = events(real, **ROLES, counterparty="payee")
    schema = schema_of(table)
    assert schema.person_of_entities(table).max() + 1 == CARDS - 24
    assert {name for name, column in schema.columns.items() if column.about} == {"payee_income", "payee_village"}
    assert set(schema.columns["payee_village"].public) == {"north", "south"}


def with_a_landlord(real, *, others=100):
    """One payee, paid on a tenth of the rows, has details unlike the other payees'."""
    random = np.random.default_rng(1)
    payee = np.where(random.random(len(real)) < 0.1, 0, random.integers(1, others, len(real)))
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(random.integers(15_000, size=others), "D")
    details = pd.DataFrame({
        "payee": [f"P{number:07}" for number in range(others)],
        "payee_dob": ["1961-03-17", *born.strftime("%Y-%m-%d")[1:]],
        "payee_town": ["Zennor", *random.choice(["Leeds", "York"], others - 1)],
        "payee_income": [41234.56, *random.normal(40_000, 8000, others - 1).round(2)],
    })  # fmt: skip
    return real[list(ROLES.values())].join(details.iloc[payee].reset_index(drop=True))


def with_a_numbered_account(table):
    return table.assign(konto=123_457 + table.payee.str[1:].astype(int) * 7919).drop(columns="payee")


def with_slips(table):
    random = np.random.default_rng(2)
    details = table.filter(like="payee_")
    slips = details.sample(frac=1, random_state=random).reset_index(drop=True)
    return table.assign(**details.mask(random.random(details.shape) < 0.08, slips))


@pytest.mark.parametrize(
    "disguised",
    [
        lambda real: with_a_landlord(real).assign(payee=lambda table: table.payee.where(table.index % 2 == 0)),
        lambda real: with_slips(with_a_landlord(real)),
        lambda real: with_a_landlord(real, others=60_000),
        lambda real: with_a_landlord(real).assign(payee_dob=lambda table: table.payee_dob.str.replace("-", "")),
        lambda real: real[list(ROLES.values())].assign(cell=with_a_landlord(real).iloc[:, 3:].to_dict("records")),
        lambda real: with_a_landlord(real)[[*ROLES.values(), "payee_dob"]],
        lambda real: with_a_landlord(real).assign(payee=lambda table: table.payee.where(table.payee != "P0000000")),
        lambda real: with_a_landlord(real).assign(payee=lambda table: table.payee.str[:-1]),
        lambda real: with_a_landlord(real).query("payee == 'P0000000'"),
        lambda real: with_a_landlord(real).assign(payee=lambda table: table.payee + table.card.astype(str)),
        lambda real: with_a_numbered_account(with_a_landlord(real)),
    ],
    ids=[
        "ids missing",
        "slips",
        "the only shared payee",
        "a date in digits",
        "nested",
        "no id",
        "only his id missing",
        "ten to an id",
        "the only payee",
        "an id for each payer",
        "a plain number",
    ],
)
def test_a_payees_details_stay_behind_however_they_are_written(real, disguised):
    written = generate(disguised(real), columns=ROLES, calibrate=False).to_csv()
    assert (
        max(map(written.count, ["1961-03-17", "19610317", "1961, 3, 17", "41234.56", "123457"])) < 30
    )  # Of 300 real rows.
    assert "Zennor" not in written


def test_a_payees_balance_that_only_he_reaches_stays_behind_and_still_adds_up(real):
    table = with_a_landlord(real)[[*ROLES.values(), "payee"]].sort_values("time")
    opening = np.where(table.payee == "P0000000", 7_654_321, 1000 + 500 * table.payee.str[1:].astype(int))
    after = (opening + table.groupby("payee").amount.cumsum()).round(2)
    made = generate(table.assign(before=(after - table.amount).round(2), after=after), columns=ROLES, calibrate=False)
    assert made.after.max() < 100_000
    assert np.allclose(made.before + made.amount, made.after)


def test_a_rule_on_a_payees_details_stays_behind_too(real):
    table = with_a_landlord(real).assign(fee=np.where(real.card == 1100, 9.87, 2))
    screen = Screen(events(table, **ROLES), {})
    conditions = ['payee_town == "Zennor"', "payee_income == 41234.56", "abs(payee_income - 41234.56) < 9000"]
    conditions += ['("Zennor" if amount > 20 else "Leeds") != payee_town', "fee <= 9.87"]
    *personal, common = rules_from([*conditions, 'payee_town == "Leeds"'], ROLES)
    assert [screen.why_withheld(rule) for rule in [*personal, common]] == [PICKS_OUT_FEW] * 5 + [None]


@pytest.mark.parametrize(
    ("name", "personal"),
    [
        ("memo", ["ZELLE TO ZELDA", "zelda quirk", "Quirk", "AB 12 34 56 C", "王小明"]),
        (
            "foo",
            [
                "Quirk, Zelda",
                "Zelda van der Quirk",
                "Zelda O'Quirk",
                "rent to zelda",
                "Dr McQuirk",
                "QUIRK Zelda",
                "Quirk Z.",
                "zelda@okaxis",
                "@zelda",
            ],
        ),
        ("status", ["(415) 555-0132", "415.555.0132", "paypal.me/zelda", "www.quirk.test", "203.0.113.77"]),
    ],
)
def test_a_name_or_a_contact_is_not_public_however_many_have_it(real, name, personal):
    ordinary = ["rent", "Gift Card", "CASH WITHDRAWAL", "salary 2024", "standing_order"]
    values = np.random.default_rng(0).choice([*ordinary, *personal], len(real))
    table = real[list(ROLES.values())].assign(**{name: values, "cell": [{name: value} for value in values]})
    columns = schema_of(load_real(source_of(table, "table", None), Reading(columns=ROLES))).plain_columns
    assert set(columns[name].public) == set(columns[f"cell.{name}"].public) == set(ordinary)


def test_nor_is_a_real_id_in_a_category_or_a_sole_traders_birthday(real):
    table = with_a_landlord(real).rename(columns={"payee": "shop", "payee_dob": "born", "payee_town": "owner_town"})
    table["via"] = np.random.default_rng(0).choice(["app", "V2", "P0000007", "ref P0000008"], len(table))
    real = load_real(source_of(table, "table", None), Reading(columns=ROLES | {"merchant": "shop"}))
    columns = schema_of(real).columns
    assert set(columns["via"].public) == {"app", "V2"}
    assert (columns["born"].about, set(columns["owner_town"].public)) == ("shop", {"Leeds", "York"})


@pytest.mark.parametrize(
    ("usual", "own"),
    [([{"sku": "a"}], [{"sku": "a"}, {"sku": "b", "marker": "x"}]), ({"sku": "a", "marker": []}, {"marker": ["x"]})],
)
def test_a_key_that_one_person_fills_is_left_out_wherever_it_stands(real, usual, own):
    cells = pa.array([own if card == 1100 else usual for card in real.card])
    table = pa.Table.from_pandas(real[list(ROLES.values())]).append_column("cell", cells)
    made = pa.table(generate(table, columns=ROLES, calibrate=False))
    assert ("sku" in str(made.schema), "marker" in str(made.schema)) == (True, False)


def test_a_column_that_few_people_fill_is_empty_and_one_that_few_leave_empty_is_filled(real):
    is_theirs, numbers = real.card < 1006, np.random.default_rng(0).integers(10**7, 10**8, len(real))
    table = real[list(ROLES.values())].assign(order=pd.Series(numbers).map("R{}".format).where(is_theirs))
    made = generate(table.assign(score=pd.Series(numbers / 7).mask(is_theirs)), columns=ROLES, calibrate=False)
    assert made.order.isna().all()
    assert made.score.notna().all()


@pytest.mark.parametrize("real_id", ["C100037", "ann.1984@example.org", "GB29 NWBK 6016", "12/345/678"])
def test_a_quoted_id_is_found_whatever_its_separators(real_id):
    ids = distinct(pa.array([real_id, "7"], pa.large_string()))
    values = [f"ref {real_id}", f"to:{real_id}-rent", f"ref {real_id}9", "aisle 7"]
    assert quoting_ids(values, [ids]) == set(values[:2])


def test_an_employers_name_and_a_type_with_one_payee_stay_public(real):
    table = with_a_landlord(real).assign(agency=np.where(real.card % 2, "Banco do Brasil", "Correios da Bahia e Norte"))
    table["type"] = np.where(table.payee == "P0000000", "VYBER", "PREVOD")
    columns = schema_of(load_real(source_of(table, "table", None), Reading(columns=ROLES))).columns
    assert (len(columns["agency"].public), len(columns["type"].public)) == (2, 2)


def test_nor_is_it_written_from_a_nested_cell(real):
    table = real[list(ROLES.values())].assign(cell=[{"memo": memo} for memo in real.memo])
    written = generate(table, columns=ROLES, calibrate=False).to_csv()
    assert ("food" in written, "Marker" in written, "07700900123" in written) == (True, False, False)


@pytest.mark.parametrize(
    ("shared", "people"), [(654_321, CARDS - 24), (pd.Timestamp("1961-03-17"), CARDS - 24), (650_000, CARDS)]
)
def test_many_cards_with_one_whole_number_or_date_are_one_person_unless_it_is_round(real, shared, people):
    own = np.random.default_rng(0).integers(100_000, 900_000, CARDS)[real.card - 1000]
    own = own if isinstance(shared, int) else pd.Timestamp("1950-01-01") + pd.to_timedelta(own // 50, "D")
    table = events(real[list(ROLES.values())].assign(cif=pd.Series(own).mask(real.card < 1025, shared)), **ROLES)
    assert schema_of(table).person_of_entities(table).max() + 1 == people


def test_none_of_them_is_written(real):
    made = generate(real, columns=ROLES | {"counterparty": "payee"}, calibrate=False)
    written = made.to_csv().lower()
    assert "marker" not in written
    assert "07700900123" not in written
    assert made.payee_income.isin(real.payee_income).mean() < 0.01
    assert made.payee_income.median() == pytest.approx(real.payee_income.median(), rel=0.25)
    assert not made.home.isin(real.home).any()
