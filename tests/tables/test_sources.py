import sqlite3
import sys
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from synfid_pipeline import InputError
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.tables.sources.files import MAX_LINE
from tests.support import needs_shared
from tests.tables import kinds
from tests.tables.test_reading import CLEAN, EXPECTED, FRAME, read, saved


def cells(table, name):
    return source_of(table, "table", "time").column(name).to_pylist()


@pytest.mark.parametrize("write", kinds.KINDS)
def test_every_kind_of_source_reads_the_same(write, tmp_path):
    assert read(write(FRAME, tmp_path)).to_arrow().to_pydict() == EXPECTED


@needs_shared
@pytest.mark.parametrize("write", kinds.KINDS)
def test_every_kind_of_source_gives_the_retail_counts(write, tmp_path):
    kinds.gives_the_retail_counts(lambda orders: write(orders, tmp_path))


@pytest.mark.parametrize("write", [kinds.sqlite, kinds.duck])
def test_a_database_is_keyed_by_its_rows_in_any_order(write, tmp_path):
    def key(frame, name):
        (tmp_path / name).mkdir()
        return source_of(write(frame.reset_index(drop=True), tmp_path / name), "table", None).fingerprint()

    swapped, doubled = FRAME.assign(label=[1, 0, 0, 0]), pd.concat([FRAME, FRAME[:1], FRAME[:1]])
    assert key(FRAME, "a") == key(FRAME[::-1], "b")
    assert len({key(own, str(i)) for i, own in enumerate([FRAME, swapped, doubled, FRAME[:3]])}) == 4


@pytest.mark.parametrize("write", [kinds.sqlite, kinds.duck])
@pytest.mark.parametrize(
    "query",
    [
        "delete from payments",
        "select ';' from payments; drop table payments",
        "with one as (select 1) delete from payments returning *",
    ],
)
def test_a_database_file_is_only_read(write, query, tmp_path):
    path = write(FRAME, tmp_path)["path"]
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match=r"only reads|read-?only"):
        read({"path": path, "query": query})
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_database_of_several_tables_asks_which(tmp_path):
    with closing(sqlite3.connect(path := kinds.sqlite(FRAME, tmp_path)["path"])) as connection:
        connection.execute("create table refunds (id)")
    with pytest.raises(InputError, match=r"set `table` or `query`.*payments.*refunds"):
        read(path)
    with pytest.raises(InputError, match=r"no table 'payment'\. Did you mean 'payments'"):
        read({"path": path, "table": "payment"})


def test_a_missing_database_file_is_not_created(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read({"url": f"sqlite:///{tmp_path}/none.db", "table": "t"})
    assert not list(tmp_path.iterdir())


def test_a_missing_driver_is_named_with_its_install_line(tmp_path, monkeypatch):
    lake = kinds.delta(FRAME, tmp_path)
    for module in ("deltalake", "adbc_driver_postgresql", "pymysql"):
        monkeypatch.setitem(sys.modules, module, None)
    for table, package in [
        (lake, "synfid[delta]"),
        ({"url": "postgresql:///shop", "table": "t"}, "synfid[postgres]"),
        ({"url": "mysql+pymysql:///shop", "table": "t"}, "pymysql"),
    ]:
        with pytest.raises(InputError) as refusal:
            read(table)
        assert f"pip install '{package}'" in str(refusal.value)


def test_a_delta_table_is_read_without_its_deleted_rows(tmp_path):
    DeltaTable(lake := kinds.delta(FRAME, tmp_path)["path"]).delete("label = 1")
    assert sorted(cells(lake, "country")) == ["FR", "FR", "NA"]
    with pytest.raises(InputError, match="a Delta table"):
        read(f"{lake}/*.parquet")


def test_a_delta_tables_rows_have_one_order_whatever_the_scans(tmp_path, monkeypatch):
    for number in range(5):
        write_deltalake(tmp_path, pa.table({"card": [number // 2], "memo": [f"note {number}"]}), mode="append")
    scan, turns = DeltaTable.scan, iter(range(100))

    def in_another_order(table, **options):
        rows = pa.table(scan(table, **options)).to_pylist()
        turn = next(turns) % len(rows)
        return pa.Table.from_pylist(rows[turn:] + rows[:turn])

    monkeypatch.setattr(DeltaTable, "scan", in_another_order)
    for _ in range(3):
        source = source_of(tmp_path, "table", "time", ignore=["memo"])
        assert source.column("card").to_pylist() == [0, 0, 1, 1, 2]
        assert source.column("memo").to_pylist() == [f"note {number}" for number in range(5)]
        assert [memo.to_pylist() for [memo] in source.batches([1])] == [source.column("memo").to_pylist()]


def test_a_hive_value_keeps_its_zeros(tmp_path):
    FRAME.assign(country=["0742", "742", "0742", "0001"]).to_parquet(tmp_path / "hive", partition_cols=["country"])
    assert list(read(tmp_path / "hive").to_frame()["country"]) == ["0742", "742", "0742", "0001"]


def test_parts_may_differ_in_columns_order_and_types(tmp_path):
    FRAME[2:3].astype({"amount": int}).to_parquet(tmp_path / "a.parquet")
    FRAME.drop(index=2).assign(fee=1.5).iloc[:, ::-1].to_parquet(tmp_path / "b.parquet")
    for table in (tmp_path, tmp_path / "*.parquet"):
        found = read(table)
        assert found.to_arrow().to_pydict() == EXPECTED | {"fee": [1.5, 1.5, None, 1.5]}
        assert found.notes.warnings == ["Only some of the files have the column 'fee'; it is null in the others."]


def test_a_glob_names_the_file_at_fault_and_sees_a_new_file(tmp_path):
    pattern = kinds.glob(FRAME, tmp_path)
    before = source_of(pattern, "table", None).fingerprint()
    (tmp_path / "2026-09.csv.gz").touch()
    assert source_of(pattern, "table", None).fingerprint() != before
    with pytest.raises(InputError, match=r"2026-09\.csv\.gz of .* is empty"):
        read(pattern)
    with pytest.raises(InputError, match="matches no file"):
        read(tmp_path / "2027-*.csv")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.partition("\n")[2], {}, "seems to have no header. Set `names`"),
        (CLEAN, {"names": ["entity", "time"]}, "has 5 columns, and `names` lists 2"),
        (CLEAN, {"rename": {"entiti": "card"}}, "no column 'entiti' to rename. Did you mean 'entity'"),
        (CLEAN, {"rename": {"country": "amount"}}, "2 columns named 'amount'"),
        (CLEAN, {"table": "payments"}, "`table` applies only to databases"),
    ],
    ids=range(5),
)
def test_an_option_that_does_not_fit_is_named(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, text, **options))


@pytest.mark.parametrize("name", ["t.csv.zst", "t.jsonl.zst"])
def test_an_endless_line_is_refused_before_its_end_is_read(tmp_path, name):
    with pa.output_stream(tmp_path / name) as packed:
        packed.write(b"a" * 20 * MAX_LINE)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-10])  # Reading on would find it cut short.
    with pytest.raises(InputError, match="longer than the limit of 2,000,000 characters"):
        read(tmp_path / name)


@pytest.mark.parametrize("damage", [lambda b: b[:-20], lambda b: b[:4] + b"\xfe" * 300 + b[304:], lambda _: b"a,b\n"])
def test_a_corrupt_parquet_file_is_called_that(tmp_path, damage):
    with pytest.raises(InputError, match=r"t\.parquet: it is damaged, cut short or not Parquet\.$"):
        read(saved(tmp_path, damage(FRAME.to_parquet()), "t.parquet"))
