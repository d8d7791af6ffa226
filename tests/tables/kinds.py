"""Writes a DataFrame as each kind of source, and returns how a config names it."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from deltalake import write_deltalake

import synfid_pipeline as synfid
from tests.support import RETAIL, SHARED, conformance_rules, retail_config


def sqlite(frame, folder):
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        frame.to_sql("payments", connection, index=False, if_exists="replace")
    return {"path": str(folder / "shop.db"), "table": "payments"}


def sqlite_url(frame, folder):
    return {"url": f"sqlite:///{sqlite(frame, folder)['path']}", "query": "select * from payments;"}


def duck(frame, folder):
    with closing(duckdb.connect(folder / "it's.duckdb")) as connection:
        connection.from_arrow(pa.table(frame)).create("payments")
    return {"path": str(folder / "it's.duckdb")}


def delta(frame, folder):
    """With an older version, whose files are still there."""
    for rows in (frame[:2], frame):
        write_deltalake(folder / "lake", pa.Table.from_pandas(rows, preserve_index=False), mode="overwrite")
    return {"path": str(folder / "lake")}


def _thirds(frame):
    return enumerate(frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), 3))


def glob(frame, folder):
    for number, rows in _thirds(frame):
        rows.to_csv(folder / f"2026-0{number}.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1})
    return {"path": str(folder / "2026-*.csv.gz")}


def parquet_folder(frame, folder):
    (folder / "parts").mkdir()
    for number, rows in _thirds(frame):
        rows.to_parquet(folder / "parts" / f"{number}.parquet", index=False)
    return {"path": str(folder / "parts")}


def json_lines(frame, folder):
    frame.to_json(folder / "rows.jsonl", orient="records", lines=True, date_format="iso")
    return {"path": str(folder / "rows.jsonl")}


def headless(frame, folder):
    frame.to_csv(folder / "bare.csv", index=False, header=False)
    return {"path": str(folder / "bare.csv"), "names": list(frame)}


def renamed(frame, folder):
    frame.add_prefix("their ").to_csv(folder / "vendor.csv", index=False)
    return {"path": str(folder / "vendor.csv"), "rename": {f"their {name}": name for name in frame}}


KINDS = [sqlite, sqlite_url, duck, delta, glob, parquet_folder, json_lines, headless, renamed]


def gives_the_retail_counts(write):
    """`write` takes the retail orders and returns a source."""
    orders = pd.read_csv(RETAIL / "orders.csv", dtype={"product": str}, parse_dates=["time"])
    found = synfid.trigger_table(write(orders), columns=retail_config()["columns"], rules=conformance_rules())
    expected = json.loads((SHARED / "conformance" / "expected.json").read_text())
    assert len(found) == expected["entities"]["all"]
    assert found.sum().to_dict() == {name: own["all"] for name, own in expected["triggered"].items()}
