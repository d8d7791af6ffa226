"""The folder at the receiver's end: its types, and its README followed to the letter in each real database."""

import json
import os
import re
import subprocess
import sys
from contextlib import nullcontext
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synfid_pipeline import InputError, alert_table
from synfid_pipeline.config.method import LAYER_NAMES, Partition
from synfid_pipeline.handover import hand_over
from tests.engine.test_sql import MARKS
from tests.servers import postgres
from tests.support import COLUMNS, cards

SHOPS = ["3e912345", "a\r\nb", "a\nb", "tab\there", "back\\slash", "\\.", "\\N", 'it\'s "x"', "İZMİR", "ΟΔΟΣ", "${x}"]
RULES = {
    "any_payment": "amount > 0",
    "night": "hour() < 3",
    "quick": "since_previous() < 7200",
    "today": 'count(window="day") > 1 and count(window="week") > 2',
    "moved": "previous(shop) != shop",
    "two_lines": r'shop == "a\r\nb"',
    "lowered": 'lower(shop) in ["izmir", "οδοσ"]',
    "rate": 'left(rate, 5) == "0.000"',
    "wild": "std(score) > 1e199",
    "over-due.1": "due - time < 10.5 * 86400",
    "slow": "wait > 60 and sum(failed) > 1",
    "old": "time - seen > 3600",
}


def awkward(seed):
    """Payments with many equal times around a change of the clocks, and with a column of each awkward kind."""
    rows, draw = cards(seed=seed), np.random.default_rng(seed)
    count = len(rows)
    time = pd.Timestamp("2024-10-20") + pd.to_timedelta(draw.integers(0, 20 * 24, count), "h")
    columns = {
        "card": rows["card"].astype(str),
        "time": pa.array(time, pa.timestamp("ns")),
        "is_fraud": rows["is_fraud"].astype(bool),
        "amount": pa.array([Decimal(f"{amount:.2f}") for amount in rows["amount"]], pa.decimal128(12, 2)),
        "shop": pa.array(draw.choice([*SHOPS, None], count)).dictionary_encode(),
        "rate": pa.array(draw.choice([0.0001, 0.25], count), pa.float32()),
        "score": draw.choice([1, 2.5, 1e200], count),
        "due": pa.array((time + pd.to_timedelta(draw.integers(10, 13, count), "D")).date),
        "wait": pa.array(draw.integers(0, 3, count) * 60, pa.duration("s")).cast(pa.duration("ms")),
        "failed": draw.choice(["Yes", "No"], count),
        "seen": pa.array(time.tz_localize("UTC") + pd.Timedelta("3h"), pa.timestamp("ms", "Asia/Tokyo")),
        "tags": pa.array([[["a", "b\\"], ["c"], None][pick] for pick in draw.integers(0, 3, count)]),
        "token": pa.array([[b"\x00\xff", b"\xfe"][pick] for pick in draw.integers(0, 2, count)]),
        "opens": pa.array(draw.choice([8, 9], count) * 3_600_000_000, pa.time64("us")),
        "Row_Number": pa.array(draw.integers(0, 3, count), pa.uint8()),
        'odd "name`\r\n': draw.integers(0, 2, count),
    }
    return pa.table(columns)


@pytest.fixture
def project(project):
    pq.write_table(awkward(0), project.path / "real.parquet")
    pq.write_table(awkward(2), project.path / "b.parquet")
    columns = {role: name for role, name in COLUMNS.items() if role != "merchant"} | {"failed": "failed"}
    project.set(real="real.parquet", columns=columns, timezone="America/New_York", kinds={"shop": "category"})
    project.set(invariants=["score < 2  # Mine", "card != '17'", "due > time"])
    project.set(layers={name: name == "copying" for name in LAYER_NAMES}, probes=False, generators={"b": "b.parquet"})
    project.rules([{"name": name, "when": when, "tolerance": 5} for name, when in RULES.items()])
    return project


def handed_over(project, dialect="duckdb", form="parquet"):
    return hand_over(project.study(), Partition("b", 42), project.path / "out", dialect, form).manifest


def follow_readme(folder, variables):
    """Runs the README's blocks in their order, in the folder. Returns what they print, and then `result`."""
    printed = ""
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL):
        keep = "result.to_parquet('../result.parquet')"
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", f"{code}{keep}"]
        done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        printed += done.stdout
    return printed, pd.read_parquet(folder.parent / "result.parquet")


def session(dialect, zone, port):
    """The environment in which a receiver's session has this zone, and a database of its own."""
    if dialect == "postgres":
        login = {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": "synfid"}
        name = zone.rpartition("/")[2].lower()
        subprocess.run(["createdb", "-T", "template0", "--locale", "C", name], env=os.environ | login, check=True)
        return login | {"PGDATABASE": name, "PGTZ": zone, "PGDATESTYLE": "German", "PGCLIENTENCODING": "LATIN1"}
    settings = ["ui.enabled=false", "driver.bindAddress=127.0.0.1", "sql.shuffle.partitions=2"]
    settings += ["sql.adaptive.enabled=false", f"sql.session.timeZone={zone}"]
    arguments = " ".join(["--master local[1]", *(f"--conf spark.{setting}" for setting in settings), "pyspark-shell"])
    return {"TZ": zone, "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_SUBMIT_ARGS": arguments}


@pytest.mark.parametrize("dialect", [pytest.param(name, marks=marks) for name, marks in MARKS.items()])
def test_the_readme_gives_the_alerts_row_for_row_in_two_session_zones(project, dialect):
    manifest, folder = handed_over(project, dialect), project.path / "out"
    assert list(manifest.rules) == list(RULES)
    alerts = pd.read_parquet(folder / "alerts.parquet")[[manifest.row_number, *RULES]]
    assert alerts[manifest.row_number].tolist() == list(range(1, manifest.rows + 1))
    assert (alerts[list(RULES)].nunique() == 2).sum() == len(RULES) - 1
    assert {0, int((awkward(2)["score"].to_numpy() > 2).sum())} <= set(manifest.invariants.values())
    with postgres() if dialect == "postgres" else nullcontext() as port:
        for zone in ("America/New_York", "Australia/Lord_Howe"):
            printed, result = follow_readme(folder, session(dialect, zone, port))
            pd.testing.assert_frame_equal(result, alerts)
            assert "The alerts agree: True" in printed
            for name, broken_rows in manifest.invariants.items():
                assert re.search(rf"\b{name}\W+(broken_rows=)?{broken_rows}\b", printed)


def test_the_table_has_the_real_types_and_a_twin_where_sql_cannot_read_one(project):
    manifest, real = handed_over(project), awkward(0)
    table = pq.read_table(project.path / "out/table.parquet")
    assert table.column_names == [*real.column_names, "wait_plain", "failed_plain", "row_number_2"]
    assert table.select(real.column_names).schema.types == real.schema.types
    assert "`failed_plain` stands for `failed`" in (project.path / "out/README.md").read_text()
    again = alert_table(table, rules=project.path / "out/rules.yaml", **manifest.settings.to_json())
    assert again.equals(pd.read_parquet(project.path / "out/alerts.parquet")[list(RULES)])


@pytest.mark.parametrize("saved_as", ["%d/%m/%Y %H:%M", "repeated hour"])
def test_a_time_that_its_real_type_blurs_is_read_from_a_twin(project, saved_as):
    real, synthetic = (awkward(seed).to_pandas()[["card", "time", "amount"]] for seed in (0, 2))
    if saved_as == "repeated hour":  # The real times are local, and these fall in both passes of 1 a.m.
        synthetic["time"] = synthetic["time"].dt.tz_localize("UTC")
    else:
        real["time"] = real["time"].dt.strftime(saved_as)
    real.to_parquet(project.path / "real.parquet")
    synthetic.to_parquet(project.path / "b.parquet")
    project.set(columns={"entity": "card", "time": "time", "amount": "amount"}, kinds={}, invariants=[])
    project.rules([{"name": name, "when": RULES[name], "tolerance": 5} for name in ("any_payment", "quick", "night")])
    settings = handed_over(project).settings
    assert (settings.columns["time"], settings.ignore) == ("time_plain", ["time", "row_number"])
    assert pd.read_parquet(project.path / "out/table.parquet")["time"].dtype == real["time"].dtype
    assert "The alerts agree: True" in follow_readme(project.path / "out", {})[0]


def test_the_csv_has_the_real_files_format_and_the_readme_names_a_broken_invariant(project):
    for name, seed in (("real.csv", 0), ("b.csv", 2)):
        rows = cards(seed=seed).assign(refunded=lambda rows: (rows["amount"] * (2 if seed else 0.5)).round(2))  # noqa: B023
        rows.to_csv(project.path / name, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False)
    project.set(real="real.csv", generators={"b": "b.csv"}, columns=COLUMNS, kinds={}, timezone="UTC")
    project.set(invariants=["refunded <= amount  # As for Ada", "card != '17'"])
    project.rules([{"name": "refunded", "when": "amount > 0", "tolerance": 5}])
    manifest, folder = handed_over(project, form="csv"), project.path / "out"

    header, *lines = (folder / "table.csv").read_text().splitlines()
    assert header == "card;time;is_fraud;amount;merchant;refunded"
    assert all(re.fullmatch(r"\w+;\d\d\.\d\d\.\d{4} \d\d:\d\d;[01];[\d,]+;\w+;[\d,]+", line) for line in lines)
    loaded = pd.read_csv(folder / "table.csv", sep=";", decimal=",", parse_dates=["time"], dayfirst=True)
    table = pd.read_parquet(folder / "table.parquet").drop(columns="row_number")
    pd.testing.assert_frame_equal(loaded, table, check_dtype=False)

    broken = [name for name, count in manifest.invariants.items() if count == manifest.rows]
    assert broken and all(f"`{name}`" in (folder / "README.md").read_text() for name in broken)
    assert not re.search("Ada|'17'", (folder / "invariants.sql").read_text())
    assert "The alerts agree: True" in follow_readme(folder, {})[0]  # The rule has the name of a column.


def test_columns_that_differ_only_in_case_go_only_to_postgres(project):
    for name, seed in (("real.parquet", 0), ("b.parquet", 2)):
        pq.write_table(awkward(seed).append_column("Amount", awkward(seed)["score"]), project.path / name)
    with pytest.raises(InputError, match="cannot tell the columns 'amount' and 'Amount' apart"):
        handed_over(project)
    assert not (project.path / "out").exists()
    handed_over(project, "postgres")
    assert json.loads((project.path / "out/manifest.json").read_text())["dialect"] == "postgres"
