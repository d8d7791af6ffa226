"""The SQL must give the engine's alerts, row for row, in real databases."""

import random
import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
import yaml

from synfid_pipeline import InputError, alert_table, rules_to_sql
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.engine.language.rule_files import PACKS
from synfid_pipeline.engine.sql.dialects import DIALECTS
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.reading import read_real
from tests.engine import test_properties as properties
from tests.engine.databases import DATABASES
from tests.support import RETAIL, ROOT, cards, conformance_rules, needs_shared, retail_config

COLUMNS = {"entity": "entity", "time": "time"}
MARKS = {"duckdb": (), "postgres": pytest.mark.cluster, "spark": pytest.mark.spark}


@pytest.fixture(scope="module", params=[pytest.param(name, marks=MARKS[name]) for name in DATABASES])
def database(request):
    with DATABASES[request.param]() as opened:
        yield opened


def in_engine_order(rows, **reading):
    """Of rows that a rule cannot tell apart, the engine has one first and a database the first that it reads."""
    kept = read_real(source_of(rows, "rows", None), Reading(**reading)).origin
    return rows.take([*np.setdiff1d(range(len(rows)), kept), *kept])


def assert_same_alerts(database, rows, rules, **reading):
    """Returns the alerts."""
    rows = rows if isinstance(rows, pa.Table) else pa.Table.from_pandas(rows, preserve_index=False)
    rows = in_engine_order(rows, **reading)
    expected = alert_table(rows, rules=rules, **reading)
    result = database.run(rules_to_sql(rules, table="payments", dialect=database.dialect, **reading), rows)
    assert result.column_names == [*rows.column_names, *expected]
    differing = [name for name in expected if result[name].to_pylist() != expected[name].tolist()]
    assert not differing, [rule for rule in rules["rules"] if rule["name"] in differing] if "rules" in rules else ""
    return expected


def named(*conditions):
    return {"rules": [{"name": f"r{i}", "when": when} for i, when in enumerate(conditions)]}


def hours(*offsets):
    return pd.Timestamp("2024-03-01") + pd.to_timedelta(offsets, unit="h")


def random_rows(draw, timezone, tables=4):
    """Several of the oracle's small tables as one, with the time as a timestamp."""
    frame = pd.DataFrame([row for _ in range(tables) for row in properties.table(draw, timezone=timezone)])
    return frame.assign(time=pd.to_datetime(frame["time"], unit="s", utc=True))


@needs_shared
def test_the_conformance_rules_on_the_retail_orders(database):
    orders, columns = pd.read_csv(RETAIL / "orders.csv", parse_dates=["time"]), retail_config()["columns"]
    assert assert_same_alerts(database, orders, {"rules": conformance_rules()}, columns=columns).any().all()


def test_in_another_order_an_alert_moves_only_among_rows_that_the_rule_cannot_tell_apart(database):
    rows = random_rows(random.Random(0), "UTC").sample(frac=1, random_state=0).reset_index(drop=True)
    rules = named("since_previous() == 0", "amount > previous(amount)")
    query = rules_to_sql(rules, columns=COLUMNS, table="payments", dialect=database.dialect)
    result, expected = database.run(query, pa.table(rows)), alert_table(rows, rules=rules, columns=COLUMNS)
    for name, read in (("r0", ["entity", "time"]), ("r1", ["entity", "time", "amount"])):
        alerts = rows.assign(sql=result[name].to_pylist(), engine=expected[name]).groupby(read, dropna=False)
        assert alerts["sql"].sum().tolist() == alerts["engine"].sum().tolist()
        assert expected[name].any()


@pytest.fixture(scope="module")
def bank():
    frame = simulate(400, largest=150, transfers=True, bin_attacks=True)
    return frame.assign(time=frame["time"].dt.tz_localize("UTC"))


def test_the_packs(database, bank):
    alerts = assert_same_alerts(database, bank, PACKS, columns=ROLES | {"counterparty": "counterparty", "bin": "bin"})
    assert not alerts.attrs["skipped_rules"]
    assert alerts.any().mean() > 0.7


def test_the_cookbook(database, bank, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("blocked_merchants.txt").write_text(f"17\n{bank['merchant'][0]}\n")
    for text, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", (ROOT / "docs/cookbook.md").read_text(), re.DOTALL):
        Path(name).write_text(text)
    config = yaml.safe_load(Path("synfid.yaml").read_text())
    alerts = assert_same_alerts(database, bank, config["rules"], columns=config["columns"], timezone=config["timezone"])
    assert len(alerts.columns) == 20
    assert alerts.any().mean() > 0.7


@pytest.mark.parametrize("seed", range(20))
def test_ten_random_rules(database, seed, monkeypatch):
    if seed % 4 == 3:  # Ten rules are too few for the steps to be merged.
        monkeypatch.setitem(DIALECTS, database.dialect, replace(DIALECTS[database.dialect], most_steps=0))
    draw, timezone = random.Random(seed), [*properties.STARTS][seed % len(properties.STARTS)]
    rows, file = random_rows(draw, timezone), properties.rule_file(draw)
    assert_same_alerts(database, rows, file, columns=COLUMNS, timezone=timezone)


def test_every_form_on_the_row(database):
    rows = random_rows(random.Random(0), "America/New_York")
    conditions = [f"{value} {test}" for value in properties.ON_THE_ROW for test in ("> 2", "% 2 == 1")]
    file = named(*conditions, *properties.CONDITIONS) | {"lists": properties.LISTS}
    assert_same_alerts(database, rows, file, columns=COLUMNS, timezone="America/New_York")


def test_decimals_count_as_on_paper(database):
    rows = pd.DataFrame({"entity": 1, "time": hours(0, 1, 2, 3, 4), "x": [0.1, 0.2, -0.3, 1.15, 2.675]})
    rules = named(
        "sum(x) > 0.3",
        "sum(x) == 0",
        "floor(x * 100) == 115",
        "round(x, 2) == 2.68",
        "x % 0.1 == 0",
        "x + 0.2 - 0.3 == 0",
        "std(0.1 + 0 * x) == 0",
        "x * 3 in [0.3, 0.6]",
        "(5 - 2) / (4 - 2) == 1.5",
    )
    assert assert_same_alerts(database, rows, rules, columns=COLUMNS).sum().tolist() == [2, 1, 1, 1, 3, 1, 4, 2, 5]


def test_rows_without_an_entity_or_a_time_stay_and_neither_alert_nor_count(database):
    rows = pd.DataFrame({"entity": ["a", None, " ", "a", "a"], "time": hours(0, 1, 2, None, 3), "x": 5})
    alerts = assert_same_alerts(database, rows, named("x > 0", "count(by=[]) == 2"), columns=COLUMNS)
    assert alerts.sum().tolist() == [2, 1]


def test_a_column_is_read_whatever_its_type(database):
    rows = pa.table(
        {
            "entity": [4e15, 4e15, 12345678.0, 12345678.0],
            "time": [date(2024, 3, day) for day in (1, 2, 3, 4)],
            "failed": [True, False, None, True],
            "abroad": [True, False, None, True],
            "amount": pa.array([0.1, 0.2, float("nan"), float("inf")], pa.float32()),
            "price": [Decimal("2.50"), Decimal("7.00"), None, Decimal("2.50")],
            "code": ["007", " 7 ", "", "x"],
            "card": [4000001234567890123, 4000001234567890124, None, 5],
            "opened": pa.array(hours(-24, 0, None, 71), pa.timestamp("us")),
            "closed": pa.array(hours(-24, 0, None, 71), pa.timestamp("us", "UTC")),
        }
    )
    rules = named(
        'left(entity, 6) == "123456"',
        "sum(failed) == 1 and not failed",
        "abroad and abroad == true",
        "sum(amount) == 0.3",
        "is_null(amount)",
        "price == 2.5",
        "price in [7]",
        "code == 7",
        "code != price",
        "card == 4000001234567890123",
        "time - opened == 3600",
        "time - closed == 86400",
    )
    roles = COLUMNS | {"failed": "failed", "amount": "amount"}
    assert assert_same_alerts(database, rows, rules, columns=roles).any().all()


@pytest.mark.parametrize(("unit", "per_hour"), [("s", 3600), ("ms", 3_600_000), ("ns", 3600 * 10**9), ("d", 1 / 24)])
def test_a_time_that_is_a_number(database, unit, per_hour):
    rows = pd.DataFrame({"entity": 1, "time": [(475_000 + hour) * per_hour for hour in (0, 1, 3, 4, 6)]})
    rules = named('count(window="1h") == 2', "hour() == 17")
    assert assert_same_alerts(database, rows, rules, columns=COLUMNS, time_unit=unit).sum().tolist() == [2, 1]


def test_derived_columns_and_an_entity_of_several(database):
    rows = pd.DataFrame({"a": ["x|y", "x", "x", None], "b": ["z", "y|z", "y|z", "z"], "time": hours(0, 1, 2, 3)})
    rows = rows.assign(cents=[100, 250, 300, 5], card=[40000011, 40000022, 51000033, 1])
    alerts = assert_same_alerts(
        database,
        rows,
        named("sum(amount) == 5.5", "count(by=[merchant]) == 2", "double > 2"),
        columns={"entity": ["a", "b"], "time": "time", "amount": "units", "merchant": "issuer"},
        derive={"units": "cents / 100", "issuer": "floor(card / 100)", "double": "units * 2"},
    )
    assert alerts.sum().tolist() == [1, 1, 2]


def test_names_and_values_stay_names_and_values(database):
    texts = ["'; DROP TABLE payments; --", "\\", "\\'", "${env:HOME}", "100%_", "*/", 'É\n"`', "a", "A"]
    column, table = 'a"b`c \\ -- /* ?', 'pay"ments`; --'
    rows = pa.table({"select": ["u"] * len(texts), "input_row": hours(*range(len(texts))), column: texts})
    rules = [
        {"name": f"order-{i}.", "description": f"*/ {text} /*+ \\", "when": f"col({column!r}) == {text!r}"}
        for i, text in enumerate(texts)
    ]
    query = rules_to_sql(
        rules, columns={"entity": "select", "time": "input_row"}, table=table, dialect=database.dialect
    )
    result = database.run(query, rows, table)
    assert result[column].to_pylist() == texts
    assert [result[rule["name"]].to_pylist() for rule in rules] == np.eye(len(texts), dtype=bool).tolist()


AWKWARD = [
    "3e912345", "3e912346", "0a1f", "3e-912345", "1e308", "a", "a\t", "\u00a0a\u3000", "\r\n", "a\r\nb", "a\nb",
    "İZMİR", "izmir", "ÉCOLE", "ΟΔΟΣ", "ẞ", None,
]  # fmt: skip


def test_text_is_trimmed_lowered_and_sorted_as_in_the_engine(database):
    rows = pa.table({"entity": ["x"] * len(AWKWARD), "time": hours(*[0] * len(AWKWARD)), "shop": AWKWARD})
    rules = named(
        "previous(shop) != shop",
        'previous(shop) == "3e912346"',
        'shop == "a"',
        "is_null(shop)",
        r'shop == "a\r\nb"',
        'lower(shop) == "izmir"',
        'lower(shop) in ["école", "οδοσ", "ß"]',
    )
    assert assert_same_alerts(database, rows, rules, columns=COLUMNS).sum().tolist() == [12, 1, 3, 2, 1, 2, 3]


def test_every_white_space_of_the_engine_is_trimmed(database):
    spaces = [character for character in map(chr, range(0x3100)) if character.isspace()]
    shops = [f"{character}a{character}" for character in [*spaces, "\u200b", "\ufeff"]]
    rows = pa.table({"entity": ["x"] * len(shops), "time": hours(*range(len(shops))), "shop": shops})
    assert assert_same_alerts(database, rows, named('shop == "a"'), columns=COLUMNS).sum().tolist() == [len(spaces)]


def test_a_number_is_spelt_as_in_the_engine(database):
    numbers = [0.0001, -0.00025, 1e-05, 1.5e-07, 2e-10, 12345678.5, 1e15 + 0.5, 1e19, 0.1, -7.0]
    rows = pd.DataFrame({"entity": 1, "time": hours(*range(len(numbers))), "amount": numbers, "rate": numbers})
    spelt = [str(int(number)) if number.is_integer() else repr(number) for number in numbers]
    rules = named(*(f'left({name}, 30) == "{text}"' for name in ("amount", "rate") for text in spelt))
    assert (assert_same_alerts(database, rows, rules, columns=COLUMNS | {"amount": "amount"}).sum() == 1).all()


def test_no_number_is_too_large_or_too_small(database):
    amounts = [5, 7, 1e200, -1e200, 1.7e308, 1.7e308, -1.7e308, 5e-324, 1e-200, 2e-200, 3]
    rows = pd.DataFrame({"entity": 1, "time": hours(*range(len(amounts))), "amount": amounts})
    rules = named(
        "std(amount, last=2) > 1e199",
        "std(amount, last=2) > 1 and std(amount, last=2) < 3",
        "amount * amount > 30",
        "amount * 1e-200 * 1e-200 > 1e-250",
        "amount / 1e-200 > 1e250",
        "sum(amount, last=2) < -1e199",
        "amount - previous(amount) < -1e199",
        "round(amount, 9) > 6",
    )
    alerts = assert_same_alerts(database, rows, rules, columns=COLUMNS | {"amount": "amount"})
    assert alerts.sum().tolist() == [5, 2, 6, 3, 3, 1, 2, 4]


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe"])
def test_a_time_without_a_zone_is_on_the_projects_clock_also_when_that_changes(database, zone):
    days = ["2024-03-10", "2024-11-03", "2024-04-07", "2024-10-06"]
    clock = pd.DatetimeIndex([time for day in days for time in pd.date_range(day, periods=16, freq="31min")])
    rows = pd.DataFrame({"entity": 1, "time": clock, "opened": clock.floor("D"), "seen": clock.tz_localize("UTC")})
    rules = named(
        "hour() < 3",
        "since_previous() != 1860",
        'count(window="day") > 5',
        "time - opened > 3 * 3600",
        "abs(time - seen) % 7200 == 0 or time - seen == -11 * 3600",
        "seen - previous(seen) == 1860",
    )
    alerts = assert_same_alerts(database, rows, rules, columns=COLUMNS, timezone=zone)
    assert alerts.any().all() and not alerts.all().any()
    in_excel = rows[["entity"]].assign(time=(clock - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D"))
    reading = {"columns": COLUMNS, "timezone": zone, "time_unit": "excel"}
    assert assert_same_alerts(database, in_excel, {"rules": rules["rules"][:3]}, **reading).equals(alerts.iloc[:, :3])


def test_a_duration_is_in_seconds(database):
    rows = pa.table({"entity": [1, 1, 1], "time": hours(0, 1, 2), "seconds": [90.5, 86400.0, None]})
    wait = "MAKE_DT_INTERVAL(0, 0, 0, seconds)" if database.dialect == "spark" else "seconds * INTERVAL '1 second'"
    query = rules_to_sql(named("wait == 90.5", "wait > 100"), columns=COLUMNS, table="waits", dialect=database.dialect)
    waits = f"WITH waits AS (SELECT entity, time, {wait} AS wait FROM payments)"
    result = database.run(f"{waits} SELECT r0, r1 FROM ({query}) AS alerts", rows)
    assert result.to_pydict() == {"r0": [True, False, False], "r1": [False, True, False]}


@pytest.mark.cluster
def test_the_types_and_collations_of_postgres():
    rules = named(
        'ip == "10.0.0.1"',
        "amount > 2000",
        "fee < 0",
        "wait == 90.5",
        'token == "00ff"',
        'lower(town) == "école" and town != shop',
    )
    query = rules_to_sql(rules, columns=COLUMNS | {"ip": "ip", "amount": "amount"}, table="sales", dialect="postgres")
    sales = """
        CREATE DOMAIN charge AS money;
        CREATE TABLE sales (
            entity int, time timestamp, ip inet, amount money, fee charge, wait interval, token bytea,
            town text COLLATE "C", shop text COLLATE "POSIX"
        );
        INSERT INTO sales VALUES
            (1, '2024-03-01', '10.0.0.1', 2000.25, -1.5, '90.5 s', '\\x00ff', 'ÉCOLE', 'école'),
            (1, '2024-03-02', '10.0.0.1/8', 2000, 1, NULL, NULL, 'ECOLE', 'école')
    """
    with DATABASES["postgres"]() as database, database.connection.cursor() as cursor:
        cursor.executescript(sales)
        cursor.execute(f"SELECT r0, r1, r2, r3, r4, r5 FROM ({query}) AS alerts")
        assert cursor.fetchall() == [(True,) * 6, (False,) * 6]


def test_in_duckdb_a_rule_takes_the_place_of_a_column_of_its_name():
    rows = pa.table({"entity": [1, 1], "time": hours(0, 1), "amount": [5, 500], "Big": [1, 0], "bigger": [1, 0]})
    rules = [{"name": "big", "when": "amount > 100"}, {"name": "input_position", "when": "amount < 100"}]
    with DATABASES["duckdb"]() as database:
        result = database.run(rules_to_sql(rules, columns=COLUMNS, table="payments", dialect="duckdb"), rows)
    assert result.column_names == ["entity", "time", "amount", "bigger", "big", "input_position"]
    assert result["big"].to_pylist() == [False, True]


@pytest.mark.parametrize(
    ("dialect", "rules", "cause"),
    [
        ("postgres", {"failed": "failed > 0"}, "the table has a column 'failed'"),
        ("spark", {"Time": "x > 0"}, "the table has a column 'time'"),
        ("duckdb", {"a": "amount > Amount"}, "cannot tell the columns 'Amount' and 'amount' apart"),
        ("spark", {"big": "x > 0", "Big": "x > 1"}, "cannot tell the rules 'big' and 'Big' apart"),
    ],
)
def test_names_that_a_dialect_would_confuse_are_refused(dialect, rules, cause):
    rules = [{"name": name, "when": when} for name, when in rules.items()]
    with pytest.raises(InputError, match=cause):
        rules_to_sql(rules, columns=COLUMNS, table="payments", dialect=dialect)


def test_the_command_refuses_a_column_whose_namesake_the_real_table_has(project, synfid):
    cards().assign(Amount=1).to_csv(project.path / "real.csv", index=False)
    arguments = ["sql", "--table", "payments", "--config", project.config, "--dialect"]
    assert "'amount' and 'Amount'" in synfid(*arguments, "duckdb").err
    assert synfid(*arguments, "postgres").status == 0


def test_long_lists_and_long_chains(database):
    rows = pd.DataFrame({"entity": 1, "time": hours(0, 1, 2), "amount": [0.5, 7, 4000.25], "shop": ["s1", "t", None]})
    lists = {"amounts": [i / 2 for i in range(1200)], "shops": [f"s{i}" for i in range(1200)], "nothing": []}
    rules = named("amount in amounts", "shop in shops", "shop not in nothing", " + ".join(["amount"] * 40) + " == 280")
    alerts = assert_same_alerts(database, rows, rules | {"lists": lists}, columns=COLUMNS | {"amount": "amount"})
    assert alerts.sum().tolist() == [2, 1, 2, 1]


@pytest.mark.parametrize("dialect", DATABASES)
def test_the_query_is_one_select_with_named_steps_and_the_descriptions(dialect):
    text = rules_to_sql("standard", columns=ROLES, table="bank.payments", dialect=dialect)
    [query] = sqlglot.parse(text, dialect)
    assert isinstance(query, sqlglot.exp.Select)
    assert {"by_card_1h_1", "by_card_1d_1", "by_card_30d_past_1"} <= {step.alias for step in query.ctes}
    assert "/* More than 3 payments within an hour */" in text
    assert re.search("FROM .bank.[.].payments.", text)


@pytest.mark.parametrize(
    ("dialect", "rule", "cause"),
    [
        ("postgres", {"name": "r" * 64, "when": "x > 0"}, "would cut the name"),
        ("spark", {"name": "r", "when": 'col("${x}") > 0'}, "cannot hold the name"),
        ("duckdb", {"name": "r", "when": r'x == "\0"'}, "NUL"),
    ],
)
def test_what_a_dialect_cannot_express_is_refused_by_the_rules_name(dialect, rule, cause):
    with pytest.raises(InputError, match=f"the rule '{rule['name']}' .*{cause}"):
        rules_to_sql(rule, columns=COLUMNS, table="payments", dialect=dialect)


def test_an_unknown_dialect_is_named():
    with pytest.raises(InputError, match="Did you mean 'postgres'"):
        rules_to_sql("standard", columns=COLUMNS, table="payments", dialect="postgresql")
