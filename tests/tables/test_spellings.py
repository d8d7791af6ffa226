"""A table that is read and written back has its own types and spellings."""

import uuid
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.study.reading import read_real, read_synthetic
from synfid_pipeline.tables.events import Events
from synfid_pipeline.tables.exporting import as_source, as_source_csv, reopened

ROLES = {"entity": "card", "time": "t"}
DAYS = ["2024-03-01", "2024-03-13"]


def read(table, **settings):
    """Through the store's form."""
    events = read_real(source_of(table, "table", "t"), Reading(columns=ROLES, **settings))
    return Events.from_arrow(events.to_arrow())


FILES = {
    "dates": "card,t,until\n1,2024-03-01,9999-12-31\n2,2024-03-13,\n",
    "minutes": "card,t,until\n1,2024-03-01 08:05,9999-12-31 23:59:59.999999\n2,2024-03-13 19:20,\n",
    "no zeros": "card,t\n1,3/1/2024 8:05\n2,3/13/2024 19:20\n",
    "one offset": "card,t,until\n1,2024-03-01T08:05:00+05:30,9999-12-31T23:59:59+01:00\n2,2024-03-13T19:20:00+05:30,\n",
    "a zone": "card,t\n1,2024-03-01 08:05:00-05:00\n2,2024-03-13 19:20:00-04:00\n",
    "London": "card,t\n1,2024-03-01T08:05:00Z\n2,2024-07-13T19:20:00+0100\n",
    "own offsets": "card,t\n1,2024-03-01T08:05:00-08:00\n2,2024-03-13T19:20:00+09:00\n3,2024-03-14T19:20:00+00:00\n",
    "cents": "card,t,a,b,c\n1,2024-03-01,5.00,5.0,5\n2,2024-03-13,-12.50,0.25,0.125\n",
    "commas": "card;t;a;b\n1;01.03.2024;1.234,50 €;NA\n2;13.03.2024;-7,00 €;3\n",
    "brackets": 'card,t,a\n1,2024-03-01,"$1,200.00"\n2,2024-03-13,($5.25)\n',
    "truths": "card\tt\ta\tb\n007\t2024-03-01\tTRUE\tno\n008\t2024-03-13\tFALSE\tyes\n",
}


@pytest.mark.parametrize("name", FILES)
def test_a_text_file_comes_back_as_it_was(name, tmp_path):
    (tmp_path / "real.csv").write_text(FILES[name])
    assert as_source_csv(read(tmp_path / "real.csv")).decode() == FILES[name]


def test_a_file_keeps_its_encoding_and_gains_no_formula(tmp_path):
    (tmp_path / "real.csv").write_bytes("card,t,shop\n1,2024-03-01,Café\n2,2024-03-13,=1+1\n".encode("cp1252"))
    written = as_source_csv(read({"path": tmp_path / "real.csv", "encoding": "cp1252"}))
    assert written.decode("cp1252") == "card,t,shop\n1,2024-03-01,Café\n2,2024-03-13,'=1+1\n"


def test_a_synthetic_table_keeps_its_rows_offsets(tmp_path):
    (tmp_path / "real.csv").write_text(FILES["own offsets"])
    real, reading = read(tmp_path / "real.csv"), Reading(columns=ROLES)
    source = reopened(as_source(real).take([2, 0]), source_of(tmp_path / "real.csv", "", "t").options, "other")
    assert read_synthetic(source, real, reading).offsets.tolist() == [-480, 0]


DETAILS = pa.struct({"fee": pa.decimal128(5, 2), "on": pa.date32(), "tags": pa.list_(pa.int8()), "none": pa.string()})
COLUMNS = {
    "time of day": pa.array([time(8, 5), time(19, 20, 1)], pa.time32("s")),
    "nanoseconds": pa.array([time(8, 5, 0, 7), None], pa.time64("ns")),
    "lists": pa.array([[], ["a", "é"]]),
    "structs": pa.array([{"fee": Decimal("1.10"), "on": date(2024, 1, 2), "tags": [1]}, None], DETAILS),
    "lists of structs": pa.array([[{"at": datetime(2024, 1, 2, 3)}], None]),
    "maps": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int32())),
    "bytes": pa.array([b"\x00\xff", b"\x01\xab"], pa.binary(2)),
    "uuids": pa.array([uuid.UUID(int=1).bytes, uuid.UUID(int=2**100).bytes], pa.uuid()),
    "numbers as text": pa.array(["12.30", "5411.00"]),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_typed_column_comes_back_as_it_was(name):
    table = pa.table({"card": [1, 2], "t": DAYS, "column": COLUMNS[name]})
    assert as_source(read(table)).equals(table)


@pytest.mark.parametrize("order", [["low", "Ada's", "medium", "high"], [3, 9, 2, 1]])
def test_an_ordered_category_keeps_its_order_and_only_the_values_that_are_written(order):
    risk = pa.DictionaryArray.from_arrays([3, 0, 1], order, ordered=True)
    events = read(pa.table({"card": [1, 2, 3], "t": [*DAYS, "2024-04-01"], "risk": risk}))
    written = as_source(events.take(np.arange(2)))["risk"].chunk(0)
    assert (written.dictionary.to_pylist(), written.type.ordered) == ([order[0], order[3]], True)
    assert written.to_pylist() == [order[3], order[0]]
