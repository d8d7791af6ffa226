"""Text files and workbooks as banks, spreadsheets and Spark write them."""

import pandas as pd
import pyarrow as pa
import pytest

from synfid_pipeline import InputError
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.tables.loading import load_real, load_synthetic
from synfid_pipeline.tables.sources import text
from tests.tables.test_reading import CLEAN, EXPECTED, FRAME, READING, read, saved
from tests.tables.test_sources import cells

HEADER, _, ROWS = CLEAN.partition("\n")


@pytest.fixture(params=["held", "streamed"])
def either_size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(text, "_HELD", 0)


@pytest.mark.parametrize(
    ("above", "below", "counted"),
    [
        ("", "\nClosing balance,1200.00\n", "1 closing line(s) at the end"),
        ("", "Total,,1231.75,,1", "1 closing"),
        ("", ',Total,"1,231.75",,\n,,,,\n\n', "1 closing"),
        ("", ",Zusammen,1231.75,,\n", "1 closing"),
        ("", "(4 rows)\nGenerated on,2024-04-02\nAcme, Inc., London, Paris, Rome, Oslo\n", "3 closing"),
        ("", "x,2024-04-01,1200,Closing balance\n", "1 closing"),
        ("Statement\nAccount,123\ntime,2024-03-31\n\n", "", "3 title line(s) above the header"),
        ("Statement,,,,\n", "End of report,,,,\n", "1 title line(s) above the header and 1 closing"),
        ("", "---,---,---,---,---\n" + ",Total,1,,\n" * 5, "6 closing"),
    ],
    ids=range(9),
)
def test_titles_and_closing_lines_are_counted(tmp_path, either_size, above, below, counted):
    events = read(saved(tmp_path, above + CLEAN + below))
    assert events.to_arrow().to_pydict() == EXPECTED
    [warning] = events.notes.warnings
    assert warning.startswith(counted)


def test_a_total_that_adds_up_a_numeric_time_is_no_row(tmp_path):
    assert cells(saved(tmp_path, "card,time,amount\na,1,5\nb,2,6\nTotal,3,11\n"), "card") == ["a", "b"]


def test_a_last_row_is_kept_whatever_its_words(tmp_path):
    for last in ("Total", '"one\ntwo, three"'):
        table = saved(tmp_path, f"shop,time,note\nShell,2024-01-01,x\nTotal,2024-01-02,{last}\n")
        assert cells(table, "shop") == ["Shell", "Total"]


def test_a_merchant_called_total_is_kept_beside_a_numeric_time(tmp_path):
    assert cells(saved(tmp_path, "shop,time\nTotal,1\nShell,2\nTotal,3\n"), "shop") == ["Total", "Shell", "Total"]


def test_the_header_is_found_below_titles_where_the_time_is_not_known(tmp_path):
    table = saved(tmp_path, "Bank,Acme\nAccount,123\n,card,time\n0,a,5\n1,b,6\n")
    assert source_of(table, "table", None).names == ["card", "time"]


def test_a_workbooks_title_and_total_are_counted(tmp_path):
    total = pd.DataFrame({"entity": ["Total"], "amount": [1231.75]})
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.concat([FRAME, total]).to_excel(book, index=False, startrow=2)
        book.sheets["Sheet1"]["A1"] = "Payments"
    events = read(tmp_path / "t.xlsx")
    assert events.to_arrow().to_pydict() == EXPECTED
    assert events.notes.warnings[0].startswith("1 title line(s) above the header and 1 closing")


def test_a_sheet_of_notes_is_passed_over_but_a_second_table_is_not(tmp_path):
    def workbook(name, first_sheet):
        with pd.ExcelWriter(tmp_path / name) as book:
            first_sheet.to_excel(book, sheet_name="Read me", index=False)
            FRAME.to_excel(book, index=False)
        return tmp_path / name

    assert read(workbook("notes.xlsx", pd.DataFrame({"Exported": ["in May"]}))).to_arrow().to_pydict() == EXPECTED
    with pytest.raises(InputError, match="2 sheets with data"):
        read(workbook("two.xlsx", FRAME))


WIDER = ROWS.replace("\n", ",x\n")
NARROWER = ROWS.replace(",0\n", "\n").replace(",1\n", "\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + f"{HEADER},mcc\n" + WIDER * 1000, "line 6 does not split"),
        (CLEAN + ROWS * 400 + WIDER * 1000, "line 1606 does not split"),
        (CLEAN + HEADER.removesuffix(",label") + "\n" + NARROWER, "line 6 does not split"),
        ("Title\n" + CLEAN + NARROWER, "line 7 does not split"),
        (f"{HEADER}\n{NARROWER}{ROWS * 30}", "line 2 does not split"),
        (ROWS + CLEAN, "above the header look like rows"),
        (NARROWER + CLEAN, "above the header look like rows"),
        (CLEAN.replace("NA", '"NA').replace("FR", 'FR"', 1), "one quoted cell holds 3 lines"),
        (CLEAN.replace("NA", '"NA'), "not split"),
        (CLEAN + "8,2024-01-01\n" * 10, "line 6 does not split"),
        ("8,2024-01-01\n" * 10 + CLEAN, "above the header look like rows"),
    ],
    ids=range(11),
)
def test_no_row_vanishes(tmp_path, either_size, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, content))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n7,", f"\n\ufeff{HEADER}\n7,"),
        f"{HEADER}\n" + ROWS.replace("\n", ",\n"),
        f"{HEADER},\n{ROWS}",
        CLEAN.replace("NA", "'NA'").replace("Côte", "'Côte'").replace("FR", "'FR'"),
        "".join(",".join(f"'{cell}'" for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()),
    ],
    ids=["header again", "rows end in a comma", "header ends in a comma", "some single quotes", "all single quotes"],
)
def test_other_ways_to_write_the_same_table(tmp_path, either_size, content):
    events = read(saved(tmp_path, content))
    assert (events.to_arrow().to_pydict(), events.notes.warnings) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("written", "options", "values"),
    [
        ([r'"12\""', "b", r'"say \"hi, \\ there\""'], {}, ['12"', "b", r'say "hi, \ there"']),
        ([r'"C:\dir\"', '"a ""b"""'], {}, ["C:\\dir\\", 'a "b"']),
        (['"a\\"\nb"'], {"escape": "\\"}, ['a"\nb']),
        (["'a, b'", "'it''s'"], {"quote": "'"}, ["a, b", "it's"]),
        (['"open', 'shut"'], {"quote": ""}, ['"open', 'shut"']),
    ],
    ids=range(5),
)
def test_quotes_are_read_or_refused_with_the_setting_that_cures_it(tmp_path, written, options, values):
    content = "time,note,n\n" + "".join(f"2024-01-01,{cell},1\n" for cell in written)
    if options:
        with pytest.raises(InputError, match=f"`{next(iter(options))}`"):
            cells(saved(tmp_path, content), "note")
    assert cells(saved(tmp_path, content, **options), "note") == values


def amounts(values, name="amount"):
    table = pa.table({"card": [1] * len(values), "time": range(len(values)), name: values})
    roles = {"entity": "card", "time": "time"} | ({"amount": name} if name == "amount" else {})
    events = load_real(source_of(table, "table", None), Reading(columns=roles, time_unit="s"))
    return events.to_arrow()[name].to_pylist(), events.notes.warnings


@pytest.mark.parametrize(
    "values",
    [
        ["NGN 2,300.25", "NGN -5.00"],
        ["2300.25USD", "(5.00 usd)"],
        ["R$ 2.300,25", "-R$ 5,00"],
        ["2\xa0300,25\xa0zł", "-5,00 zł"],
        ["Rs.2,300.25", "Rs. -5"],
        ["CHF 2'300.25", "CHF 5.00-"],
        ["€2300.25", "-5 EUR"],
        ["2,300.25 CR", "5.00DR"],
        ["Cr 2300.25", "5.00 Dr."],
        ["US$2,300.25 CR", "DR US$ 5"],
        ["2300.25 INR CR", "INR 5.00 DR"],
        ["2.300,25 C", "5,00 D"],
        ["+ 2300.25 Credit", "-5.00 DR"],
    ],
    ids=range(13),
)
def test_amounts_with_a_currency_or_a_side(values):
    assert amounts(values) == amounts(values, "fee") == ([2300.25, -5], [])


def test_ids_that_a_spreadsheet_has_grouped_are_the_same_ids():
    events = read(FRAME.assign(entity=["17,850", "1,217,850", "12", "12"]))
    assert events.to_arrow()["entity"].to_pylist() == ["17850", "1217850", "12", "12"]


def test_what_makes_sums_doubtful_is_warned_about():
    values, [warning] = amounts(["USD 1.50", "2.50 €", "£3", "$4"])
    assert values == [1.5, 2.5, 3, 4] and "mixes 3 currencies" in warning
    values, [warning] = amounts(["20.00", "5.00 CR"])
    assert values == [20, -5] and "only credits are marked" in warning


def test_letters_that_are_no_currency_make_no_number():
    for values in (["R12", "R13"], ["TOP10", "TOP20"], ["SKU 1.5", "SKU 2.5"], ["C1093", "C352"], ["12C", "14D"]):
        assert amounts(values, "code") == (values, [])
    with pytest.raises(InputError, match="is not a number"):
        amounts(["1.5 MLN"])


def test_a_point_before_three_digits_of_money_is_in_doubt():
    with pytest.raises(InputError, match="Set `decimal`"):
        amounts(["Rp 15.000", "Rp 250.000"])


@pytest.mark.parametrize(
    ("name", "stand_in"),
    [("t.csv", "column_1"), ("t.xlsx", "column_1"), ("t.parquet", "__index_level_0__"), ("", "index")],
)
def test_ids_with_no_name_are_warned_about_and_can_be_named(tmp_path, name, stand_in):
    def table(index):
        frame = FRAME.drop(columns="entity").set_axis(index)
        if not name:
            return {"data": frame}
        getattr(frame, {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[name[2:]])(tmp_path / name)
        return {"path": tmp_path / name}

    def synthetic(given):
        return load_synthetic(source_of(given, "other", "time"), read(FRAME), READING)

    assert synthetic(table([3, 0, 2, 9])).notes.warnings == []
    ids, cure = table([5, 5, 6, 6]), f"`rename: {{{stand_in}: entity}}`"
    assert cure in synthetic(ids).notes.warnings[0]
    with pytest.raises(InputError, match=cure):
        read(ids)
    assert synthetic(ids | {"rename": {stand_in: "entity"}}).to_arrow()["entity"].to_pylist() == ["5", "5", "6", "6"]
