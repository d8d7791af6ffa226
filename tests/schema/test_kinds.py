"""Each column's kind and the person are inferred, and the user can correct them."""

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import generate
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.errors import InputError
from synfid_pipeline.schema.table import schema_of
from synfid_pipeline.study.reading import read_real
from synfid_pipeline.tables.exporting import as_source

ROWS, CARDS = 3000, 500
RANDOM = np.random.default_rng(0)
CARD = np.arange(ROWS) % CARDS
OWNER = np.where(CARD < 120, CARD // 12, CARD)
"""Ten people have twelve cards each."""
TIME = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(RANDOM.integers(0, 10**7, ROWS)), "s")
UNIX = (TIME - pd.Timestamp(0)).total_seconds().astype(int)


def read(columns, roles=None, **settings):
    table = pd.DataFrame({"card": CARD, "time": TIME} | columns)
    reading = Reading(columns={"entity": "card", "time": "time"} | (roles or {}), **settings)
    return read_real(source_of(table, "the table", "time"), reading)


def any_of(*values):
    return RANDOM.choice(values, ROWS)


def of_owner(low, high):
    return RANDOM.integers(low, high, CARDS)[OWNER]


COLUMNS = {
    "nome": ([f"Ada Number{owner}" for owner in OWNER], "identifier"),
    "contact": (of_owner(7_000_000_000, 8_000_000_000), "identifier"),
    "konto": (40_000_000 + CARD, "identifier"),
    "zip": (of_owner(10_000, 99_999), "identifier"),
    "seq": (np.arange(ROWS), "identifier"),
    "order": (50_000 + CARD + CARDS * RANDOM.integers(0, 3, ROWS), "identifier"),
    "wage": (RANDOM.integers(20_000, 90_000, CARDS)[CARD], "number"),
    "shop_name": (any_of("Corner", "Mega", "Books"), "identifier"),
    "terminal_id": (any_of(17, 23), "identifier"),
    "payee": (any_of("Ada", "Bob"), "identifier"),
    "Empfänger": (any_of("Ada", "Bob", "Cy"), "identifier"),
    "收款人": (any_of("王明", "李伟", "张芳"), "identifier"),
    "mcc": (any_of(5411, 5812, 4111), "category"),
    "merchant_zip": (any_of(10001, 94105, 60601), "category"),
    "category_id": (any_of(1, 2, 3), "category"),
    "bin": (any_of(411111, 523421, 650507), "category"),
    "country_name": (any_of("Chad", "Peru", "Laos"), "category"),
    "new_device": (any_of("yes", "no"), "category"),
    "memo": ([f"rent {row}" for row in range(ROWS)], "text"),
    "balance": (5_000_000 + RANDOM.permutation(ROWS) * 1001, "number"),
    "days_since_last": (RANDOM.integers(0, 90, ROWS), "number"),
    "settled": (UNIX + RANDOM.integers(0, 10**6, ROWS), "number"),
    "born": (19_500_101 + 10_000 * of_owner(0, 50), "time"),
    "opens": (any_of("08:30", "09:00", "17:45"), "time"),
    "expiry": (any_of("03/27", "11/28", "01/29"), "time"),
}


def test_kinds_of_awkward_columns():
    schema = schema_of(read({name: values for name, (values, _) in COLUMNS.items()}))
    assert {name: schema.columns[name].kind for name in COLUMNS} == {name: kind for name, (_, kind) in COLUMNS.items()}


def test_a_shops_name_beside_its_id_is_an_identifier_and_its_town_is_not():
    shop = any_of(*range(40))
    schema = schema_of(read({"terminal": shop, "sign": [f"Inn{n}" for n in shop], "town": [f"T{n % 5}" for n in shop]}))
    assert (schema.columns["sign"].kind, schema.columns["town"].kind) == ("identifier", "category")


def test_a_value_of_one_person_with_many_cards_is_not_public():
    real = read({"email": [f"{owner}@post.test" for owner in OWNER], "tier": np.where(OWNER == 0, "royal", "basic")})
    schema = schema_of(real)
    assert (schema.person, schema.columns["tier"].public) == ("email", {"basic": 389})


def test_the_person_is_found_despite_gaps_and_a_card_that_changed_hands():
    user = pd.array(np.where(np.arange(ROWS) == 7, 3, OWNER), "Int64")
    user[-ROWS // 3 :] = None
    assert schema_of(read({"user_id": user})).person == "user_id"


@pytest.mark.parametrize("values", [CARD % 5, np.where(CARD < 100, CARD % 3, np.nan), any_of(*range(300))])
def test_a_branch_an_employer_and_a_shop_are_not_the_person(values):
    assert schema_of(read({"other_id": values})).person == "card"


def test_the_users_word_decides():
    columns = {"shop": any_of("Mega", "Books", "Corner"), "group": CARD % 20, "serial": CARD * 1.0, "paid": 1000 * UNIX}
    kinds = {"shop": "category", "serial": "number", "paid": "time"}
    real = read(columns, {"merchant": "shop", "person": "group"}, kinds=kinds)
    schema = schema_of(real)
    assert (schema.person, {name: schema.columns[name].kind for name in kinds}) == ("group", kinds)
    assert schema.columns["shop"].public == {"Mega": 20, "Books": 20, "Corner": 20}
    assert np.array_equal(real.columns["paid"].values, UNIX)
    assert as_source(real)["paid"].to_pylist() == list(1000 * UNIX)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"shopp": "category"}, "has no column 'shopp'. Did you mean 'shop'?"),
        ({"shop": "number"}, "which `kinds` calls a number: 'Mega' in data row 1 is not a number"),
        ({"shop": "time"}, "`kinds` calls 'shop' a time"),
        ({"card": "category"}, "'card' has the role 'entity', so its kind is identifier"),
        ({"amount": "identifier"}, "'amount' has the role 'amount', so its kind is number"),
        ({"note": "text"}, "is under `ignore`"),
    ],
)
def test_a_kind_that_cannot_be_is_refused(kinds, message):
    with pytest.raises(InputError, match=message):
        read({"shop": "Mega", "amount": 1.5, "note": "x"}, {"amount": "amount"}, kinds=kinds, ignore=["note"])


@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%d %H:%M:%S"])
def test_a_date_among_the_entitys_columns_stays_a_date(spelling):
    opened = (pd.Timestamp("2020-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 900, CARDS), "D"))[CARD]
    real = pd.DataFrame({"card": CARD % 100, "opened": opened.strftime(spelling) if spelling else opened, "time": TIME})
    made = generate(real, columns={"entity": ["card", "opened"], "time": "time"}, calibrate=False)
    assert pd.to_datetime(made.opened, format=spelling).between(opened.min(), opened.max()).all()
    assert made.opened.dtype.kind == real.opened.dtype.kind
    assert not made.card.isin(real.card).any()
