from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline.api.arguments import rules_of
from synfid_pipeline.engine.derived import parse_derived
from synfid_pipeline.handover.withheld import NAMES_AN_ID, PICKS_OUT_FEW, Screen, neutral_names
from tests.support import events


def _real():
    """200 people with three rows each. The first 24 cards are two people's."""
    card = pd.Series([*range(222)] * 3)
    person = card.where(card >= 24, card // 12)
    table = {"entity": card, "person": person, "time": range(len(card)), "merchant": 17, "account": 4 * 10**9 + card}
    table |= {"amount": np.where(card == 30, 321.87, 5.5 + card % 50), "email": person.map("{}@example.org".format)}
    table |= {"lat": 51 + card * 0.00731, "lon": -0.12764 - card * 0.01, "city": (card % 11).map("city {}".format)}
    table |= {"method": np.where(card == 31, "4111", np.where(card % 2, "cash", "card"))}
    table |= {"memo": np.where(card == 32, "rent for Ada", np.where(card < 24, "club", "food"))}
    real = events(table | {"country": np.where(card == 33, "IS", "GB")})
    derived = parse_derived({"issuer": "floor(account / 1e7)", "is_ada": "amount == 321.87"}, real.schema.roles)
    real = replace(real, schema=replace(real.schema, declared={"memo": "text"}))
    return derived.add_to(real, check=True), {name: meaning.root for name, meaning in derived.meanings.items()}


REAL, DERIVED = _real()
SCREEN = Screen(REAL, DERIVED)


def loaded(rule):
    return rules_of({"name": "r"} | (rule if isinstance(rule, dict) else {"when": rule}), REAL.schema.roles).active[0]


@pytest.mark.parametrize(
    "rule",
    [
        'entity == "7"',
        "merchant in [17, 18]",
        'startswith(lower(email), "ada")',
        'previous(email) != ("ada" if amount > 5 else None)',
        'distinct(coalesce(email, "ada")) > 1',
        'count(by={email: lower("ADA")}) > 0',
        "account - 4000000007 == 0",
        "account >= 4000000007",
        "count(where=issuer == 400) > 1",
        {"where": "entity == 7", "when": "count(where=amount > 1) > 1"},
    ],
)
def test_a_rule_that_names_an_identifier_stays_at_home(rule):
    assert SCREEN.why_withheld(loaded(rule)) == NAMES_AN_ID


@pytest.mark.parametrize(
    "rule",
    [
        'method == "4111"',
        'method in ["cash", "4111"]',
        'country != "IS"',
        'contains(memo, "Ada")',
        'contains(memo, "somebody who is not in the table")',
        'memo == "club"',  # 24 cards, but two people.
        "amount == 321.87",
        "amount > 321 and amount < 322",
        "abs(amount - 321.9) < 0.1",
        "amount < 321.87 or count() > 3",
        "previous(amount) == 321.87",
        "count(where=is_ada) > 0",
        "km(lat, lon, 51.731, -1.12764) < 0.05",
        "km(lat, lon, 51.731, -1.12764) > 50",
        'city == "city 3" and method == "cash" and amount > 40',
        {"where": 'contains(nowhere, "Ada")', "when": "count(where=amount > 1) > 1"},
    ],
)
def test_a_rule_whose_constants_pick_out_few_people_stays_at_home(rule):
    assert SCREEN.why_withheld(loaded(rule)) == PICKS_OUT_FEW


@pytest.mark.parametrize(
    "rule",
    [
        'method != "cash" and country == "GB"',
        'contains(memo, "foo") and count() > 300',
        "amount > 300 and hour() < 6",
        "amount > 249.99 or amount > 1250",
        "lat > 51.75",
        "since_previous() > 180 * 86400",
        "distinct(merchant) > 5 and length(email) > 3",
        "email != previous(email) and not is_null(merchant)",
        'count(by=[issuer, left(email, 2)], window="1h") > 1',
    ],
)
def test_an_ordinary_rule_goes(rule):
    assert SCREEN.why_withheld(loaded(rule)) is None


def test_the_built_in_rules_go():
    rules = rules_of(["standard", "patterns", "aml", "ecommerce"], REAL.schema.roles).active
    assert {SCREEN.why_withheld(rule) for rule in rules} == {None}


def test_the_constants_that_leave_are_listed_and_withheld_rules_get_names_that_are_free():
    assert SCREEN.constants(loaded('method in ["cash"] and amount > 2.5 and count() > 3')) == ["'cash'", "2.5", "3"]
    assert neutral_names(["ada", "bo"], taken=["withheld_1"]) == {"ada": "withheld_2", "bo": "withheld_3"}
