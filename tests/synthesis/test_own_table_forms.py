"""synfid's own table has the real table's forms, types and spellings, and none of its identifiers."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from stdnum import luhn

import synfid_pipeline

ROWS, CARDS = 1500, 150
ROLES = {"entity": "card", "time": "time", "amount": "amount"}


def with_check_digit(start):
    return start + luhn.calc_check_digit(start)


@pytest.fixture(scope="module")
def real():
    random, owner = np.random.default_rng(0), np.arange(ROWS) % CARDS
    cards = [with_check_digit(f"{[411111, 552233][i % 2]}{random.integers(10**8, 10**9)}") for i in range(CARDS)]
    seconds = random.integers(0, 90, ROWS) * 86400 + random.integers(9 * 3600, 18 * 3600, ROWS)
    local = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"))
    risk = np.where(owner == 3, "Ada's", random.choice(["low", "high"], ROWS))
    return pd.DataFrame(
        {
            "card": np.array(cards)[owner],
            "time": local.dt.strftime("%Y-%m-%dT%H:%M:%S") + np.where(owner % 2, "+09:00", "-08:00"),
            "amount": [Decimal(f"{amount:.2f}") for amount in random.lognormal(3, 1, ROWS)],
            "id": [uuid.UUID(bytes=random.bytes(16), version=4) for _ in range(ROWS)],
            "clock": local.dt.time,
            "until": np.where(random.random(ROWS) < 0.5, "9999-12-31", "2025-06-30"),
            "risk": pd.Categorical(risk, ["low", "Ada's", "high"], ordered=True),
            "band": pd.cut(random.random(ROWS), [0, 0.5, 1]),
            "details": [{"tags": ["Ada's"] if i == 3 else ["a"][: i % 2], "email": f"u{i}@post.test"} for i in owner],
        }
    )


@pytest.fixture(scope="module")
def table(real):
    return synfid_pipeline.generate(real, columns=ROLES, calibrate=False)


def test_types_are_the_real_ones(real, table):
    assert table.iloc[0].map(type).to_dict() == real.iloc[0].map(type).to_dict()
    assert (list(table.risk.cat.categories), table.risk.cat.ordered) == (["low", "high"], True)
    assert set(table.until) == set(real.until)


def test_new_cards_are_valid_and_keep_their_bins_offset_and_hours(real, table):
    assert table.card.map(luhn.is_valid).all() and not set(table.card) & set(real.card)
    assert set(table.card.str[:6] + table.time.str[-6:]) == {"411111-08:00", "552233+09:00"}
    assert table.time.str[11:13].astype(int).between(8, 18).mean() > 0.99
    assert (table.clock.astype(str) == table.time.str[11:19]).all()


def test_what_is_inside_a_cell_is_protected(real, table):
    details = pd.DataFrame(table.details.tolist())
    assert details.email.str.fullmatch(r"u\d+@post\.test").all()
    assert not set(details.email) & {cell["email"] for cell in real.details}
    assert set(details.tags.map(tuple)) == {(), ("a",)}
