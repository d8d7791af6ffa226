import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from synfid_pipeline import InputError
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.tables.loading import load_real, load_synthetic
from synfid_pipeline.tables.values import to_categories

ROLES = {name: name for name in ("entity", "time", "amount", "country", "label")}
READING = Reading(columns=ROLES)
CLEAN = """entity,time,amount,country,label
007,2024-03-04 09:30:00,1234.5,NA,0
7,2024-03-05 18:00:00,0.25,Côte,1
9223372036854775807,2024-03-25 00:15:00,-3,FR,0
9223372036854775806,2024-04-01 12:00:00,,FR,0
"""
FRAME = pd.DataFrame({
    "entity": ["007", "7", "9223372036854775807", "9223372036854775806"],
    "time": pd.to_datetime(["2024-03-04 09:30", "2024-03-05 18:00", "2024-03-25 00:15", "2024-04-01 12:00"]),
    "amount": [1234.5, 0.25, -3, None],
    "country": ["NA", "Côte", "FR", "FR"],
    "label": [0, 1, 0, 0],
})  # fmt: skip
EXPECTED = {
    "entity": list(FRAME["entity"]),
    "time": list(FRAME["time"]),
    "amount": [1234.5, 0.25, -3, None],
    "country": list(FRAME["country"]),
    "label": ["0", "1", "0", "0"],
}


def read(table, unit=None):
    return load_real(source_of(table, "table", "time"), Reading(columns=ROLES, time_unit=unit))


def dated(form):
    return FRAME.assign(time=FRAME["time"].dt.strftime(form)).to_csv(index=False)


def saved(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {"path": tmp_path / name, **options}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.replace("1234.5", '"$1,234.50"').replace(",-3,", ",(3.00),"),
        CLEAN.replace("entity,time,amount", "Entity,TIME, Amount"),
        CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",TRUE\n"),
        CLEAN.replace(",0\n", ",0.0\n"),
        CLEAN.replace(",,", ",NULL,"),
        "Payments, March\n\n" + CLEAN,
        "Payments,,,,\n,,,,\n" + CLEAN,
        CLEAN.replace("\n7,", "\n\n,,,,\n7,") + ",,,,\n\n",
        dated("%d/%m/%Y %H:%M"),
        dated("%m/%d/%Y %I:%M:%S %p"),
        dated("%d.%m.%Y %H:%M:%S"),
        dated("%d-%b-%Y %H:%M"),
        dated("%Y-%m-%dT%H:%M:%S.000Z"),
        CLEAN.replace("09:30:00", "11:30:00+02:00"),
        dated("%d/%m/%Y %H:%M:%S +0000"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n7,", "\n   \n7,"),
    ],
    ids=range(24),
)
def test_text_as_people_save_it_reads_the_same(tmp_path, text):
    assert read(saved(tmp_path, text)).to_arrow().to_pydict() == EXPECTED


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv.gz", lambda path: path.write_bytes(gzip.compress(CLEAN.encode()))),
        ("t[1] é.parquet", FRAME.to_parquet),
        ("folder", lambda path: FRAME.to_parquet(path, partition_cols=["label"])),
        ("shuffled.parquet", lambda path: FRAME.iloc[[2, 0, 1, 3]].to_parquet(path)),
        ("t.feather", FRAME.to_feather),
        ("t.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso")),
        ("t.xlsx", lambda path: FRAME.to_excel(path, index=False, startrow=2)),
    ],
)
def test_every_format_reads_the_same(tmp_path, name, write):
    write(tmp_path / name)
    assert read(tmp_path / name).to_arrow().to_pydict() == EXPECTED


@pytest.mark.parametrize(
    "table",
    [
        pa.table(FRAME),
        pl.from_pandas(FRAME).with_columns(pl.col("country").cast(pl.Categorical)),
        FRAME.set_index("time"),
        FRAME.astype({"country": "category", "label": bool, "amount": "float32", "time": "datetime64[ms]"}),
        FRAME.assign(time=FRAME["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), label=FRAME["label"] * 1.0),
    ],
)
def test_types_in_memory_agree(table):
    assert read(table).to_arrow().to_pydict() == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause", "setting"),
    [
        (CLEAN.replace("-3", "-3 €").encode("cp1252"), "Set `encoding`", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "Set `encoding`", {"encoding": "utf-16"}),
        (dated("%Y%m%d%H%M"), "date_format", {"date_format": "%Y%m%d%H%M"}),
    ],
    ids=["cp1252", "utf-16", "packed dates"],
)
def test_a_refusal_names_the_setting_that_cures_it(tmp_path, content, cause, setting):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, content))
    assert read(saved(tmp_path, content, **setting)).to_arrow().to_pydict() == EXPECTED


def test_a_date_that_the_column_cannot_settle_is_refused(tmp_path):
    text = "entity,time,amount,country,label\n1,03/04/2024,1,FR,0\n"
    with pytest.raises(InputError, match=r"could be day first or month first.*date_format"):
        read(saved(tmp_path, text))
    assert read(saved(tmp_path, text, date_format="%d/%m/%Y")).to_frame()["time"][0] == pd.Timestamp("2024-04-03")


def test_a_comma_that_could_group_or_divide_is_refused(tmp_path):
    text = "entity;time;amount;country;label\n1;2024-01-01;1,234;FR;0\n"
    with pytest.raises(InputError, match="Set `decimal`"):
        read(saved(tmp_path, text))
    assert read(saved(tmp_path, text, decimal=",")).role("amount").values[0] == 1.234


@pytest.mark.parametrize(
    ("amounts", "fee", "doubtful"),
    [
        (["1.500", "250"], "1", True),
        (["1.234", "2.345"], "0,25", True),
        (["1.234", "2"], "0.25", False),
        (["1.500", "2.000"], "1", False),
        (["1.500", "0.250"], "0,25", False),
    ],
)
def test_a_point_that_may_group_thousands_is_refused(tmp_path, amounts, fee, doubtful):
    text = "entity;time;amount;country;label;fee\n" + "".join(f"1;2024-01-01;{own};FR;0;{fee}\n" for own in amounts)
    if doubtful:
        with pytest.raises(
            InputError, match=rf"'{amounts[0]}' could be .* or {amounts[0].replace('.', '')}\. Set `dec"
        ):
            read(saved(tmp_path, text))
    found = read(saved(tmp_path, text, decimal="," if doubtful else None)).role("amount").values
    assert set(found) == {float(own.replace(".", "") if doubtful else own) for own in amounts}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0], "has no rows"),
        (CLEAN.replace("amount", "amt"), "has no column 'amount'. Did you mean 'amt'"),
        (CLEAN.replace("2024-03-05 18:00:00", "soon"), "cannot read 'soon' as a time"),
        (CLEAN.replace("0.25", "a lot"), "'a lot' in data row 2 is not a number"),
        (CLEAN.replace("country", "amount"), "2 columns named 'amount'"),
        (CLEAN.replace("0.25", "0,25"), "split into the same cells"),
        (CLEAN.replace("03-25", "02-30"), "cannot read '2024-02-30 00:15:00' as a time"),
        (dated("%d/%m/%Y %H:%M:%S+0100").replace("01/04", "31/04"), "cannot read '31/04/2024"),
        (FRAME.assign(time=[45355.4, 45356.75, 45376.01, 45383.5]).to_csv(), "spreadsheet's number for a date"),
    ],
    ids=range(10),
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, text))


def test_rows_without_an_entity_or_a_time_are_counted(tmp_path):
    found = read(saved(tmp_path, CLEAN + ",2024-03-04 09:30:00,1,FR,0\n8,,1,FR,0\n"))
    assert (len(found), found.notes.dropped_rows) == (4, 2)
    assert found.notes.warnings == ["2 of 6 rows have no entity or no time, and were dropped."]


@pytest.mark.parametrize(
    ("unit", "per_second"), [("s", 1), ("ms", 1000), ("us", 10**6), ("ns", 10**9), ("d", 1 / 86400)]
)
def test_numeric_times_follow_their_unit(unit, per_second):
    seconds = FRAME["time"].astype("datetime64[s]").astype(np.int64)
    assert read(FRAME.assign(time=seconds * per_second), unit).to_arrow().to_pydict() == EXPECTED


def test_synthetic_times_in_another_unit_are_refused_with_the_right_one():
    milliseconds = FRAME.assign(time=FRAME["time"].astype("datetime64[ms]").astype(np.int64))
    with pytest.raises(InputError, match="time_unit: ms"):
        load_synthetic(source_of(milliseconds, "synthetic", None), read(FRAME), READING)
    cured = source_of({"data": milliseconds, "time_unit": "ms"}, "synthetic", None)
    assert load_synthetic(cured, read(FRAME), READING).to_arrow().to_pydict() == EXPECTED


def test_a_score_is_no_label():
    with pytest.raises(InputError, match="limit of 50 classes"):
        read(FRAME.sample(60, replace=True, random_state=0).assign(label=np.linspace(0, 1, 60)))


LONG = CLEAN + "8,2024-03-04 09:30:00,1,FR,0\n" * 30_000


@pytest.mark.parametrize("text", [CLEAN, LONG], ids=["early", "late"])
def test_only_double_quotes_quote_wherever_they_first_appear(tmp_path, text):
    cells = ["'t Hoekje", '"A, ""Inc"""', "Dunkin'", '"FR"']
    found = read(saved(tmp_path, text + "".join(f"9,2024-05-0{i + 1},1,{cell},0\n" for i, cell in enumerate(cells))))
    assert list(found.to_frame()["country"][-4:]) == ["'t Hoekje", 'A, "Inc"', "Dunkin'", "FR"]


def test_a_late_ragged_line_is_named_but_not_quoted(tmp_path):
    with pytest.raises(InputError, match="line 30006 does not split") as refusal:
        read(saved(tmp_path, LONG + "secret,2024-03-04,1,FR,0,0\n"))
    assert "secret" not in str(refusal.value)


def test_a_cut_off_archive_is_called_that(tmp_path):
    with pytest.raises(InputError, match="Truncated"):
        read(saved(tmp_path, gzip.compress(LONG.encode())[:-100], "table.csv.gz"))


@pytest.mark.parametrize(
    ("real", "synthetic", "expected"),
    [
        (["1", "2", "NA", "2"], ["1", "x9", "NA", "2"], ["1", "x9", None, "2"]),
        (["1", "x9", "NA", "2"], ["1", "2", "NA", "2"], ["1", "2", "NA", "2"]),
        ([True, False, True, True], ["true", "maybe", "FALSE", "NA"], ["1", "maybe", "0", None]),
        (["true", "maybe", "false", "true"], ["true", "false", "true", "true"], ["true", "false", "true", "true"]),
    ],
)
def test_the_real_column_decides_what_is_a_word(real, synthetic, expected):
    source = source_of(FRAME.assign(country=synthetic), "synthetic", None)
    assert (
        load_synthetic(source, read(FRAME.assign(country=real)), READING).to_arrow()["country"].to_pylist() == expected
    )


def test_one_unreadable_date_in_a_synthetic_column_nulls_only_itself():
    real = read(FRAME.assign(opened=["2020-01-01"] * 4))
    own = FRAME.assign(opened=["1970-01-02", "unknown", None, "1970-01-03"])
    found = load_synthetic(source_of(own, "synthetic", None), real, READING)
    assert found.to_arrow()["opened"].to_pylist() == [86400, None, None, 172800]
    assert found.notes.warnings == ["1 values of 'opened' are not of the real column's type, and count as null."]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7.0, None, 8.0, float("nan"), 7.0], ["7", None, "8", None, "7"]),
        ([-1.0, -0.0, 0.0], ["-1", "0", "0"]),
        ([7.0, 7.5, 8.0], ["7", "7.5", "8"]),
        ([0.5, 1.5], ["0.5", "1.5"]),
        ([1.0, float("inf")], ["1", None]),
        ([float("inf")] * 2, [None, None]),
        ([float("nan")] * 2, [None, None]),
        ([7, None, 8], ["7", None, "8"]),
        ([2**53, None, 2**53 + 1], [str(2**53), None, str(2**53 + 1)]),
    ],
)
def test_numbers_in_a_narrow_range_keep_their_values_as_categories(values, expected):
    found = to_categories(pa.chunked_array([values]))
    assert found.text.take(found.to_arrow().indices).to_pylist() == expected
