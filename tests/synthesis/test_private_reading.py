"""Under `epsilon`, each cell is read alone: by its declared kind, whatever other people's cells hold."""

import csv
import json
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synfid_pipeline.api import generating
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.method import Method
from synfid_pipeline.config.sources import Histories
from synfid_pipeline.errors import InputError
from synfid_pipeline.synthesis.privacy.declared import Declared
from synfid_pipeline.synthesis.privacy.reading import People, read_people
from synfid_pipeline.tables.sources.verbatim import ENCODINGS

NAMES = ["c", "t", "word", "number", "later"]
KINDS = {"word": "category", "number": "number", "later": "time"}
PUBLIC = {"columns": {"entity": "c", "time": "t"}, "period": ["2024-01-01", "2024-06-30"], "kinds": {"v": "category"}}
NOON = datetime(2024, 1, 2, 12)

TEXTS = [
    *("7", "7.0", " 7", "07", "100.1", "100.10", "1234e567", "1,234", "1.234", "7,50", "$5", "5 CR", "(5)", "true"),
    *("'web'", 'tv 55"', '"big', "a\\", '\\"', "a,b;c|d\te", "Total", "c", "t", "", " ", "\0", "9" * 5000, "infinity"),
    *("2024-01-02", "2024-02-30", "01/02/2024", "13/02/2024", "2024-01-02 10:00 CDT", "1901-01-01 10:00 CST"),
    *("2024-03-31T02:30:00+01:00", "0001-01-01T00:00+23:59", "9999-12-31 23:59:59", "10:30", "PT1.5S", "٣"),
    *("NA", "20240102"),
]  # fmt: skip
texts = st.sampled_from(TEXTS) | st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=5)
in_sqlite = texts | st.none() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.binary(max_size=3)
in_json = (
    texts | st.sampled_from([None, True, 7, 7.0, 0.1, 1e20, 10**30, [1], {"k": 1}, "\ud800", "a\nb"]) | st.floats()
)
OBJECTS = [b"7", NOON, NOON.date(), NOON.replace(tzinfo=UTC), time(10), timedelta(1), Decimal("1.50"), Decimal("sNaN")]
OBJECTS += [np.float32(0.1), np.datetime64("2024-01-03"), np.timedelta64(1, "M"), pd.NaT, pd.NA, 1j, (1,), 10**5000]
objects = in_json | st.sampled_from(range(len(OBJECTS))).map(OBJECTS.__getitem__)


def as_csv(rows: list[list], folder: Path) -> dict:
    with (folder / "real.csv").open("w", newline="") as file:
        csv.writer(file).writerows([NAMES, *rows])
    return {"path": folder / "real.csv", "escape": '"'}


def as_json(rows: list[list], folder: Path) -> dict:
    (folder / "real.jsonl").write_text("\n".join(json.dumps(dict(zip(NAMES, row, strict=True))) for row in rows))
    return {"path": folder / "real.jsonl"}


def as_files(rows: list[list], folder: Path) -> dict:
    for number, row in enumerate(rows):
        (folder / f"{number}.jsonl").write_text(json.dumps(dict(zip(NAMES, row, strict=True))))
    return {"path": folder / "*.jsonl"}


def as_parquet_folder(rows: list[list], folder: Path) -> dict:
    for number, row in enumerate(rows):
        pq.write_table(pa.table([[cell] for cell in row], NAMES), folder / f"{number}.parquet")
    return {"path": folder}


def as_sqlite(rows: list[list], folder: Path) -> dict:
    with closing(sqlite3.connect(folder / "real.sqlite")) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute(f"CREATE TABLE real ({', '.join(NAMES)})")
        database.executemany("INSERT INTO real VALUES (?, ?, ?, ?, ?)", rows)
    return {"path": folder / "real.sqlite"}


def as_frame(rows: list[list], _: Path) -> dict:
    return {"data": pd.DataFrame(rows, columns=NAMES, dtype=object)}


FORMATS = {as_csv: texts, as_json: in_json, as_files: in_json, as_frame: objects}
FORMATS |= {as_sqlite: in_sqlite, as_parquet_folder: in_sqlite}


def people_of(table: object, **declared) -> People:
    source = source_of(table, "real", None)
    return read_people(source, Declared.of(Method(**PUBLIC | declared), source))


def by_id(people: People) -> dict[str, list]:
    """Each id's rows, as they were read and in their order."""
    ids = people.events.entity.text.take(people.entity).to_pylist()
    columns = [column.to_arrow().to_pylist() for column in people.columns.values()]
    rows: dict[str, list] = {}
    for one, *cells in zip(ids, people.time.tolist(), *columns, strict=True):
        rows.setdefault(one, []).append(cells)
    return rows


@pytest.mark.parametrize("write", FORMATS)
@settings(max_examples=60, deadline=None)
@given(data=st.data())
def test_one_person_changes_nothing_about_how_the_others_are_read(write, data):
    cells = FORMATS[write]
    times = st.sampled_from(["2024-01-02", "2024-03-04 10:00"]) | cells
    options = data.draw(st.sampled_from([{}, {"decimal": ","}, {"date_format": "%d/%m/%Y"}, {"time_unit": "excel"}]))
    zone = data.draw(st.sampled_from(["UTC", "Asia/Shanghai", "Europe/Berlin"]))
    others = data.draw(
        st.lists(st.tuples(st.sampled_from(["7", "100.1", "true"]), times, cells, cells, cells), max_size=4)
    )
    others.append(("7", "2024-01-05", *data.draw(st.tuples(cells, cells, cells))))
    stranger = data.draw(st.sampled_from(["7.0", " 7", "100.10", "1", "1234e567", "Total"]))
    own = data.draw(st.lists(st.tuples(st.just(stranger), times, cells, cells, cells), min_size=1, max_size=3))

    def read(rows: list) -> dict[str, list]:
        with tempfile.TemporaryDirectory() as folder:
            return by_id(people_of(write(rows, Path(folder)) | options, kinds=KINDS, timezone=zone))

    joined = read(data.draw(st.permutations(others + own)))
    joined.pop(stranger, None)
    assert joined == read(others)


@pytest.mark.parametrize("kind", ["category", "number"])
def test_the_order_of_the_source_does_not_order_the_rows_of_one_time(kind):
    """One more person can reshuffle everyone's ties in a sort that came before."""
    rows = pd.DataFrame({"c": 1, "t": NOON, "v": ["01.1", "1.1", ".5", "0.5", "0", "-0", "7", "7.", "7.5", None]})
    forwards, backwards = (by_id(people_of(each, kinds={"v": kind})) for each in (rows, rows[::-1]))
    assert forwards == backwards


def from_lines(path: Path, lines: list[str], options: dict | None = None, **declared) -> dict[str, list]:
    path.write_text("\n".join(lines) + "\n")
    return by_id(people_of({"path": path} | (options or {}), **declared))


def microseconds(moment: str) -> int:
    return pd.Timestamp(moment).value // 1000


def value_of(cell: object, kind: str, options: dict | None = None, **declared) -> object:
    frame = pd.DataFrame({"c": [1], "t": "2024-01-02", "v": pd.Series([cell], dtype=object)})
    return by_id(people_of({"data": frame} | (options or {}), kinds={"v": kind}, **declared))["1"][0][1]


@pytest.mark.parametrize(
    ("cell", "mark", "number"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234", ",", 1234),
        (1.234, ",", 1.234),
        ("($1,200.50)", ".", -1200.5),
        ("1 200,50 EUR", ",", 1200.5),
        ("5.00 DR", ".", -5),
        ("yes", ".", 1),
        (np.float32(0.1), ".", 0.1),
        (timedelta(minutes=1), ",", 60),
        ("7,50", ".", None),
        ("1e99", ".", None),
        (NOON, ".", None),
    ],
)
def test_numbers(cell, mark, number):
    assert value_of(cell, "number", {"decimal": mark}) == number


@pytest.mark.parametrize(
    ("cell", "options", "local"),
    [
        ("2024-01-02T12:00:00.123456789Z", {}, "2024-01-02 13:00:00.123456"),
        ("2024-07-02 12:00:00 CEST", {}, "2024-07-02 12:00"),
        ("2024-01-02 12:00:00 UTC", {}, "2024-01-02 13:00"),
        ("2024-01-02 12:00:00 +03", {}, "2024-01-02 10:00"),
        (date(2024, 1, 2), {"date_format": "%d/%m/%Y"}, "2024-01-02"),
        ("2/1/2024", {"date_format": "%-d/%-m/%Y %H:%M"}, "2024-01-02"),
        ("02/01/2024 10:00+03", {"date_format": "%d/%m/%Y %H:%M%z"}, "2024-01-02 08:00"),
        ("Jan 2 10:00:00 EST 2024", {"date_format": "%b %d %H:%M:%S %Z %Y"}, "2024-01-02 16:00"),
        (2012024, {"date_format": "%d%m%Y"}, "2024-01-02"),
        (45293.5, {"time_unit": "excel"}, "2024-01-02 12:00"),
        ("2024-01-02 9:05", {}, "2024-01-02 09:05"),
        ("02/01/2024", {}, None),
    ],
)
def test_times(cell, options, local):
    assert value_of(cell, "time", options, timezone="Europe/Berlin") == (local and microseconds(local) / 1e6)


@pytest.mark.parametrize(
    ("names", "cells", "date_format"),
    [
        ("date,time", "2024-01-02,10:30", None),
        ("date,time", "20240102,10:30:00 AM", None),
        ("date,time", "2024-01-02,11:30+01:00", None),
        ("date,time", "02.01.2024,1030", "%d.%m.%Y %H%M"),
        ("year,month,day,hour,minute", "24,Jan,2,10,30", None),
    ],
)
def test_a_time_of_several_columns(tmp_path, names, cells, date_format):
    unclear = ",".join(["2024", "2", "30", "1", "1"][: names.count(",") + 1])
    lines, roles = [f"c,{names},v", f"1,{cells},a", f"2,{unclear},a"], {"entity": "c", "time": names.split(",")}
    rows = from_lines(tmp_path / "real.csv", lines, {"date_format": date_format}, columns=roles)
    assert rows == {"1": [[microseconds("2024-01-02 10:30"), "a"]]}


@pytest.mark.parametrize("cells", [[7, 8], [1.5, 7.0], [True, False], [NOON, NOON], [timedelta(1), timedelta(0)]])
@pytest.mark.parametrize("kind", ["category", "number", "time"])
def test_a_column_is_read_alike_whether_pandas_gave_it_a_type_or_not(cells, kind):
    typed = pd.DataFrame({"c": [1, 2], "t": NOON, "v": cells})
    read = [by_id(people_of(frame, kinds={"v": kind})) for frame in (typed, typed.astype(object), pa.table(typed))]
    assert read[0] == read[1] == read[2]


def test_ids_are_one_person_only_by_a_declared_type():
    frame = pd.DataFrame({"c": ["7", "7.0", " 7", "100.1", "100.10", "1234e567", None], "t": NOON, "v": 1})
    assert len(by_id(people_of(frame))) == 6
    assert list(by_id(people_of(frame, forms={"c": {"type": "integer"}}))) == ["100.1", "100.10", "1234e567", "7"]


def test_a_row_with_no_person_is_not_read(tmp_path):
    lines, roles = ["c,t,v", "1,2024-01-02,7", "1,2024-01-03,"], {"entity": "c", "time": "t", "person": "v"}
    rows = from_lines(tmp_path / "real.csv", lines, columns=roles, kinds={})
    assert rows == {"7|1": [[microseconds("2024-01-02"), "7"]]}


def test_lines_that_are_no_rows_are_left_out_with_a_warning(tmp_path, caplog):
    lines = ["Report", "c;t;v", '1;2024-01-02;"a;""b"""', "2;2024-01-02;a;b", "3;2024-01-02;a;", "c;t;v", "Total;45"]
    rows = from_lines(tmp_path / "real.csv", lines, {"header_row": 2})
    assert {one: cells[0][1] for one, cells in rows.items()} == {"1": 'a;"b"'}
    assert "3 lines of real do not have the header's 3 cells" in caplog.text.replace(str(tmp_path / "real.csv"), "real")
    assert "1 rows lack a time or an id" in caplog.text
    with pytest.raises(InputError, match="set `header_row`"):
        from_lines(tmp_path / "real.csv", lines)


def test_a_workbook_is_read_cell_by_cell(tmp_path):
    rows = pd.DataFrame({"c": [1, 2, "Total"], "t": [NOON, "2024-01-03", None], "v": [1.5, "7,50", 9]})
    rows.to_excel(tmp_path / "real.xlsx", index=False)
    read = by_id(people_of(tmp_path / "real.xlsx", kinds={"v": "number"}))
    assert read == {"1": [[microseconds("2024-01-02 12:00"), 1.5]], "2": [[microseconds("2024-01-03"), None]]}


@pytest.mark.parametrize("options", [{}, {"quote": '"'}, {"path": "*.csv"}])
@pytest.mark.parametrize(("header", "last"), [("c,t,v,memo", 'tv 55"'), ("c,t,v,", 'tv 55"'), ("c,t,v,memo", "tv")])
def test_a_quote_neither_swallows_rows_nor_forges_them(tmp_path, monkeypatch, options, header, last):
    monkeypatch.chdir(tmp_path)
    others = [f"{card},2024-01-02,a,ok" for card in range(5)]
    lines = [header, *others, '9,2024-01-02,a,"big tv', *others, f"9,2024-01-03,a,{last}", *others]
    ignored = ["memo"] * header.endswith("memo")
    with pytest.raises(InputError, match="line 7 has a stray quote"):
        from_lines(tmp_path / "real.csv", lines, options, ignore=ignored)
    rows = from_lines(tmp_path / "real.csv", lines, options | {"quote": ""}, ignore=ignored)
    assert [len(own) for own in rows.values()] == [3, 3, 3, 3, 3, 2]


@pytest.mark.parametrize("header", ["t,v,c,note", "t,v,c,"])
def test_a_separator_in_a_cell_makes_no_new_people(tmp_path, header):
    lines = [header, "2024-01-02,Rent,1,", *(f"2024-01-02,Rent, invoice {number},2," for number in range(5))]
    assert list(from_lines(tmp_path / "real.csv", lines, ignore=["note"] * header.endswith("note"))) == ["1"]


def test_a_quote_that_a_backslash_may_escape_makes_no_new_people(tmp_path):
    lines = ["c,t,v", "1,2024-01-02,a", '2,2024-01-02,"x\\"', "3,2024-01-02,a", '4,2024-01-02,a"']
    with pytest.raises(InputError, match="line 3 has a backslash before a quote"):
        from_lines(tmp_path / "real.csv", lines)
    with pytest.raises(InputError, match="line 3 has a stray quote"):
        from_lines(tmp_path / "real.csv", lines, {"escape": "\\"})
    assert list(from_lines(tmp_path / "real.csv", lines, {"escape": '"'})) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("options", [{}, {"escape": "\\"}, {"quote": ""}])
@pytest.mark.parametrize("memo", ["x\n3,y", "x,y"])
def test_a_backslash_outside_quotes_makes_no_new_people(tmp_path, options, memo):
    with (tmp_path / "real.csv").open("w", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONE, escapechar="\\", lineterminator="\n")
        writer.writerows([["c", "v", "t"], [1, "a", "2024-01-02"], [2, memo, "2024-01-02"]])
    with pytest.raises(InputError, match="line 3 has a backslash at its end or before a separator"):
        people_of({"path": tmp_path / "real.csv"} | options)


@pytest.mark.parametrize(("end", "inside"), [("\r", "\n"), ("\n", "\r"), ("\r\n", "\r"), ("\r\n", "\n")])
def test_one_row_cannot_change_how_lines_end(tmp_path, end, inside):
    path, others = tmp_path / "real.csv", ["1,2024-01-02,a", "2,2024-01-02,a", ""]
    path.write_bytes(end.join(["c,t,v", *others]).encode())
    assert list(by_id(people_of(path))) == ["1", "2"]
    path.write_bytes(end.join(["c,t,v", f"{inside}9,2024-01-02,a{inside}b", *others]).encode())
    with pytest.raises(InputError, match="does not end as the lines before it do"):
        people_of(path)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM real ORDER BY t DESC LIMIT 1",
        "SELECT * FROM real WHERE t = (SELECT max(t) FROM real)",
        "SELECT * FROM real GROUP BY t",
        "SELECT c, t, lag(word) OVER (ORDER BY t) AS word, number, later FROM real",
        "SELECT DISTINCT * FROM real",
        "SELECT * FROM real UNION SELECT * FROM real",
        "SELECT * FROM real WHERE NOT EXISTS (SELECT 1 FROM real AS other WHERE other.c < real.c)",
        "SELECT c, t, word, total(number) AS number, later FROM real",
        "SELECT * FROM real WHERE rowid <= 2",
        "SELECT * FROM real WHERE oid <= 2",
        "SELECT * FROM real WHERE (c, t, word, number, later) NOT IN real",
        "SELECT * FROM real EXCEPT SELECT * FROM real WHERE c = 1",
    ],
)
def test_a_query_may_not_let_one_row_bear_on_another(tmp_path, query):
    table = as_sqlite([[card, "2024-01-02", "a", 1, None] for card in (1, 2, 3)], tmp_path)
    row_by_row = "SELECT real.* FROM real JOIN real AS own USING (c) WHERE abs(c - 2) = 1 ORDER BY real.t"
    assert list(by_id(people_of(table | {"query": row_by_row}, kinds=KINDS))) == ["1", "3"]
    with pytest.raises(InputError, match="may only select, join, filter and order"):
        people_of(table | {"query": query}, kinds=KINDS)


@pytest.mark.parametrize("choice", [{"table": "pay.csv"}, {"table": "of_csv"}, {"query": "SELECT * FROM 'pay.csv'"}])
def test_duckdb_may_not_guess_a_files_types(tmp_path, monkeypatch, choice):
    monkeypatch.chdir(tmp_path)
    Path("pay.csv").write_text("c,t,v\n1,01/02/2024,a\n")
    with closing(duckdb.connect("real.duckdb")) as database:
        database.execute("CREATE VIEW of_csv AS FROM 'pay.csv'; CREATE TABLE stored AS FROM of_csv")
    assert list(by_id(people_of({"path": tmp_path / "real.duckdb", "table": "stored"}))) == ["1"]
    with pytest.raises(InputError, match="cannot read"):
        people_of({"path": tmp_path / "real.duckdb"} | choice)


def test_neither_the_first_file_nor_the_first_row_orders_the_columns(tmp_path):
    row = {"v": "a", "t": "2024-01-02", "c": 1}
    (tmp_path / "folder").mkdir()
    pd.DataFrame([row]).to_parquet(tmp_path / "folder" / "0.parquet")
    (tmp_path / "real.jsonl").write_text(json.dumps(row))
    for path in (tmp_path / "folder", tmp_path / "real.jsonl"):
        assert people_of(path).declared.names == ["c", "t", "v"]


def test_a_rows_cells_stay_together_when_each_scan_has_another_order(tmp_path, monkeypatch):
    deltalake = pytest.importorskip("deltalake")
    for card in range(4):
        deltalake.write_deltalake(tmp_path, pa.table({"c": [card], "t": [NOON], "v": [card]}), mode="append")
    scan, scans = deltalake.DeltaTable.scan, []

    def in_another_order(table, **options):
        rows = pa.table(scan(table, **options))
        scans.append(rows)
        return rows.sort_by(rows.column_names[0]).take(np.roll(np.arange(4), len(scans)))

    monkeypatch.setattr(deltalake.DeltaTable, "scan", in_another_order)
    assert {one: rows[0][1] for one, rows in by_id(people_of(tmp_path)).items()} == {card: card for card in "0123"}


@pytest.mark.parametrize("first", ["9,2024-01-02,a,b", "9,2024-01-02,a"])
def test_the_first_row_of_a_file_with_no_header_settles_nothing(tmp_path, first):
    lines, options = ["\ufeff1,2024-01-02,a", "1,2024-01-03,b"], {"names": ["c", "t", "v"], "separator": ","}
    alone = from_lines(tmp_path / "real.csv", lines, options)
    assert from_lines(tmp_path / "real.csv", [first, *lines], options)["1"] == alone["1"]
    assert len(alone["1"]) == 2


@pytest.mark.parametrize("key", ["v", "V", "t", "bank+c", "unheard of"])
def test_one_rows_key_changes_no_column_of_json(tmp_path, key):
    (tmp_path / "v=web").mkdir()
    row, roles = {"bank": "B", "c": 1, "T": "2024-01-02"}, {"entity": ["bank", "c"], "time": "t"}
    lines = [json.dumps({key: "x"} | row | {"c": 2}), json.dumps(row)]
    rows = from_lines(tmp_path / "v=web" / "real.jsonl", lines, {"path": tmp_path / "*/*.jsonl"}, columns=roles)
    assert rows["B|1"] == [[microseconds("2024-01-02"), "B", "1", "web"]]


def test_a_null_in_an_index_rounds_nobodys_integers():
    index = pd.MultiIndex.from_tuples([(1, 4 * 10**18 + 1), (2, None)], names=["c", "v"])
    assert by_id(people_of(pd.DataFrame({"t": NOON}, index)))["1"][0][1] == "4000000000000000001"


def test_a_ragged_line_does_not_change_what_a_rule_means(tmp_path):
    (tmp_path / "real.csv").write_text(
        "c,t,a,b,a - b\n1,2024-01-02,1,1,7\n2,2024-01-02,1,1,7,8,9\n1,2024-01-03,1,1,7\n"
    )
    source, rule = source_of(tmp_path / "real.csv", "real", None), {"name": "r", "when": "count() > 1", "by": ["a - b"]}
    [read] = generating._book([rule], source, Method(**PUBLIC), Histories(model="histories", epsilon=1))
    assert "a - b" in read.columns


@pytest.mark.parametrize(
    ("cells", "kind", "spelt"),
    [
        ([{"k": 1}, {"k": None}], pa.struct({"k": pa.int64()}), '{"k": 1}'),
        ([[1, 2], [None]], pa.list_(pa.int64()), "[1, 2]"),
        ([[0], [2**62]], pa.list_(pa.timestamp("us")), '["1970-01-01 00:00:00"]'),
    ],
)
def test_one_nested_cell_neither_respells_the_others_nor_is_an_error(cells, kind, spelt):
    table = pa.table({"c": [1, 2], "t": [NOON] * 2, "v": pa.array(cells, kind)})
    for held in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert by_id(people_of(held))["1"][0][1] == spelt


def test_one_persons_keys_do_not_show_in_the_others_structs():
    cells = [{"only_mine": 1, "b": {"inner": 1, "x": 1}}, {"a": 1, "b": {"x": 2}}]
    rows = by_id(people_of(pa.table({"c": [1, 2], "t": [NOON] * 2, "v": cells})))
    assert rows["2"][0][1] == '{"a": 1, "b": {"x": 2}}'


@pytest.mark.parametrize("shape", ['{"data": [\nROW,\nROW\n]}', "ROW,\nROW", "ROW\n7", "[ROW, 7]", "[1]\nROW"])
def test_json_of_which_only_some_rows_parse_is_refused(tmp_path, shape):
    row = json.dumps({"c": 1, "t": "2024-01-02", "v": "a"})
    with pytest.raises(InputError, match="nor one valid object on each line"):
        from_lines(tmp_path / "real.jsonl", [shape.replace("ROW", row)])


def test_a_text_that_is_no_utf_8_is_a_clear_error():
    broken = pa.array([b"a", b"\xff"]).view(pa.string())
    with pytest.raises(InputError, match="'v'"):
        people_of(pa.table({"c": [1, 2], "t": [NOON] * 2, "v": broken}))


def test_an_array_is_spelt_as_a_list():
    assert value_of(np.array([1, 2]), "category") == "[1, 2]"


LONG = 2**60 + 1
OF_EACH_DTYPE = [
    *(pd.array([LONG], dtype) for dtype in ("Int64", "UInt64", "int64[pyarrow]", "category", object)),
    *(pd.array([0.1], dtype) for dtype in ("float32", "float64", "Float32", "Float64", "category")),
    *(pd.array(["7.50"], dtype) for dtype in ("str", "string[python]", "category")),
    *(pd.array([NOON], dtype) for dtype in ("M8[us]", "datetime64[us, Europe/Berlin]", "category")),
    pd.array([True], "boolean"),
    pd.array([timedelta(1)], "m8[us]"),
    pd.cut([1], [0, 1]),
]


def with_a_null(cells, *, in_index: bool) -> list[pd.DataFrame]:
    """One person with this cell as `v`, alone and beside one whose cell is null."""
    frames = []
    for codes in ([0], [0, -1]):
        ids = [1, 2][: len(codes)]
        if in_index:
            index = pd.MultiIndex([ids, pd.Index(cells)], [range(len(ids)), codes], names=["c", "v"])
            frames.append(pd.DataFrame({"t": NOON}, index))
        else:
            frames.append(pd.DataFrame({"c": ids, "t": NOON, "v": cells.take(codes, allow_fill=True)}))
    return frames


@pytest.mark.parametrize("in_index", [False, True])
@pytest.mark.parametrize("cells", OF_EACH_DTYPE, ids=lambda cells: str(cells.dtype))
def test_a_null_changes_no_other_cell_of_an_accepted_dtype(cells, in_index):
    alone, joined = (by_id(people_of(frame))["1"] for frame in with_a_null(cells, in_index=in_index))
    assert alone == joined
    assert alone[0][1] is not None


@pytest.mark.parametrize(
    ("cells", "in_index"),
    [(pd.arrays.SparseArray([LONG], fill_value=np.nan), False), (pd.arrays.IntervalArray.from_breaks([0, 1]), True)],
)
def test_other_dtypes_are_refused_whatever_they_hold(cells, in_index):
    for frame in with_a_null(cells, in_index=in_index):
        with pytest.raises(InputError, match="cannot have the dtype"):
            people_of(frame)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_no_line_changes_how_later_ones_are_decoded(tmp_path, encoding):
    odd = "".join(map(chr, range(0x3100))).translate(dict.fromkeys(b'\r\n,"')) + "\x1b(J\x0e+\ufeff\ufffe表"
    path = tmp_path / "real.csv"
    path.write_bytes(f"c,t,v\n2,2024-01-02,{odd}\n1,2024-01-02,a~b\n".encode(encoding, "ignore"))
    assert by_id(people_of({"path": path, "encoding": encoding}))["1"][0][1] == "a~b"


def test_an_encoding_with_a_state_is_refused(tmp_path):
    with pytest.raises(InputError, match="Convert the file to UTF-8"):
        from_lines(tmp_path / "real.csv", ["c,t,v", "1,2024-01-02,a"], {"encoding": "iso2022_jp"})


@pytest.mark.parametrize("path", ["*.csv", "parquet"])
def test_one_file_cannot_add_a_column_that_changes_how_the_others_are_read(tmp_path, path):
    """A column with the joint entity's own name would be read in place of its parts, and is null for everyone else."""
    (tmp_path / "parquet").mkdir()

    def add_file(name, row):
        pd.DataFrame([row]).to_csv(tmp_path / f"{name}.csv", index=False)
        pd.DataFrame([row]).to_parquet(tmp_path / "parquet" / f"{name}.parquet")

    row, columns = {"bank": "a", "card": "b", "t": "2024-01-02", "v": "c"}, {"entity": ["bank", "card"], "time": "t"}
    add_file("first", row)
    add_file("second", row | {"card": "d"})
    assert len(by_id(people_of(tmp_path / path, columns=columns))) == 2
    add_file("third", row | {"bank+card": "x"})
    with pytest.raises(InputError, match="all files need the same columns"):
        people_of(tmp_path / path, columns=columns)


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]"])
def test_a_null_among_the_levels_of_an_index_rounds_nobodys_integers(dtype):
    rows = pd.DataFrame({"c": [1, 2], "t": NOON, "v": pd.array([4 * 10**18 + 1, None], dtype)})
    grouped = rows.groupby(["c", "v"], dropna=False).first()
    assert by_id(people_of(grouped))["1"][0][1] == "4000000000000000001"


def test_one_file_cannot_hide_the_others_of_its_folder(tmp_path):
    (tmp_path / "january.parquet").mkdir()
    rows, pattern = pd.DataFrame({"c": [1, 2], "t": NOON, "v": "a"}), tmp_path / "**" / "*.parquet"
    rows.to_parquet(tmp_path / "january.parquet" / "000000_0")
    assert len(by_id(people_of(pattern))) == 2
    rows.assign(c=3).to_parquet(tmp_path / "january.parquet" / "late.parquet")
    with pytest.raises(InputError, match="but not 000000_0"):
        people_of(pattern)


def test_the_order_of_the_columns_does_not_settle_what_is_renamed(tmp_path):
    (tmp_path / "real.csv").write_text("Id,ID,t,v\n1,2,2024-01-02,a\n")
    with pytest.raises(InputError, match="spell one exactly"):
        people_of({"path": tmp_path / "real.csv", "rename": {"id": "c"}}, ignore=["id"])
