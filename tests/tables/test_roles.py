import pandas as pd
import pytest

from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.tables.roles import candidates
from tests.support import cards


def proposed(frame):
    return candidates(source_of(frame, "table", None), {}, set())


def test_every_role_of_the_simulator_is_found():
    assert proposed(simulate(100)) == {role: [column] for role, column in ROLES.items()}


@pytest.mark.parametrize(
    "names",
    [
        ["card_id", "TransactionDT", "isFraud", "TransactionAmt", "MerchantID"],
        ["cc_num", "trans_date_trans_time", "is_fraud", "amt", "merchant_name"],
        ["Customer ID", "Booked", "Class", "Amount (EUR)", "Shop"],
    ],
)
def test_usual_names_are_understood(names):
    assert list(proposed(cards().set_axis(names, axis=1)).values()) == [[name] for name in names]


def test_contents_decide_where_names_say_nothing():
    found = proposed(cards()[["card", "time", "amount"]].set_axis(list("xyz"), axis=1))
    assert found == {"entity": ["x"], "time": ["y"]}


@pytest.mark.parametrize(
    ("formats", "time"),
    [
        ({"time": "%H:%M", "date": "%Y-%m-%d"}, "date+time"),
        ({"Year": "%Y", "Month": "%m", "Day": "%d", "Time": "%H:%M"}, "Year+Month+Day+Time"),
        ({"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}, "year+month+day+hour+minute"),
        ({"CustomerDOB": "%d/%m/80", "TransactionDate": "%d/%m/%y", "TransactionTime": "%H%M%S"}, None),
        ({"timestamp": "%Y-%m-%d %H:%M", "date": "%Y-%m-%d", "hour": "%H"}, "timestamp"),
    ],
    ids=range(5),
)
def test_a_time_of_several_columns_is_proposed(formats, time):
    table = cards()
    parts = {name: table["time"].dt.strftime(form) for name, form in formats.items()}
    found = proposed(table[["card"]].assign(**parts))
    assert found["time"] == [time or "TransactionDate+TransactionTime"]


def test_values_bear_out_a_hint_in_the_name():
    table = cards().rename(columns={"is_fraud": "has_cbk"}).assign(has_cbk=lambda own: own["has_cbk"] == 1)
    found = proposed(table.assign(**{"..ip": "10.0.0." + (table["card"] % 200).astype(str), "ip_risk": 0.5}))
    assert (found["label"], found["ip"]) == (["has_cbk"], ["..ip"])


def test_values_alone_show_an_address_a_rare_flag_and_seconds_since_1970():
    table = cards()
    seconds, address = table["time"].astype("datetime64[s]").astype(int), "::" + table["card"].astype(str)
    found = proposed(pd.DataFrame({"card": table["card"], "x": seconds, "y": address, "z": table["is_fraud"]}))
    assert found == {"entity": ["card"], "time": ["x"], "ip": ["y"], "label": ["z"]}
