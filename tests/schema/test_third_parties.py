"""People whom a count of the rows' holders would miss: payees, a person with many cards, and those named in text."""

import json

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import generate
from synfid_pipeline.schema.table import schema_of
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


def test_none_of_them_is_written(real):
    made = generate(real, columns=ROLES | {"counterparty": "payee"}, calibrate=False)
    written = made.to_csv().lower()
    assert "marker" not in written
    assert "07700900123" not in written
    assert made.payee_income.isin(real.payee_income).mean() < 0.01
    assert made.payee_income.median() == pytest.approx(real.payee_income.median(), rel=0.25)
    assert not made.home.isin(real.home).any()
