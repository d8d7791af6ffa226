"""Sources whose cells each have a type of their own."""

from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest

import synfid_pipeline as synfid
from synfid_pipeline import InputError
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.tables.loading import load_real, load_synthetic
from tests.support import COLUMNS, RULES, cards

READING = Reading(columns={"entity": "card", "time": "time"})
DAYS = [datetime(2024, 3, day) for day in (13, 14, 15)]


def load(table):
    return load_real(source_of(table, "table", "time"), READING)


def values(table, name):
    return load(table).to_arrow()[name].to_pylist()


def book(folder, rows, hidden=()):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    for state in hidden:
        made.create_sheet(state, 0).append(["lookup"])
        made[state].sheet_state = state
    made.active = len(hidden)
    made.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def lines(folder, *extras):
    rows = (f'{{"card": 1, "time": "{day}", "x": {extra}}}\n' for day, extra in zip(DAYS, extras, strict=False))
    (folder / "rows.jsonl").write_text("".join(rows))
    return folder / "rows.jsonl"


def test_a_workbooks_header_keeps_its_number_and_hidden_sheets_do_not_count(tmp_path):
    rows = [["card", None, "time", 2024], [1, None, DAYS[0], 5]]
    assert values(book(tmp_path, rows, ["hidden", "veryHidden"]), "2024") == [5]


def test_date_cells_stand_beside_text(tmp_path):
    rows = [["card", "time"], [1, DAYS[0]], [1, "14/03/2024"], [1, date(2024, 3, 15)]]
    assert values(book(tmp_path, rows), "time") == DAYS
    assert values({"path": book(tmp_path, rows), "date_format": "%d/%m/%Y"}, "time") == DAYS


def test_dates_that_a_spreadsheet_swapped_are_refused(tmp_path):
    rows = [["card", "time"], *([1, datetime(2024, day, 3)] for day in range(1, 13)), [1, "13/03/2024"]]
    with pytest.raises(InputError, match="swapped day and month"):
        load(book(tmp_path, rows))


def test_a_number_cell_keeps_its_value_beside_a_decimal_comma(tmp_path):
    rows = [["card", "time", "x"], *([1, day, x] for day, x in zip(DAYS, [12.345, "7,50", 1000], strict=True))]
    assert values(book(tmp_path, rows), "x") == [12.345, 7.5, 1000]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1", '"2.5"', "null"], [1, 2.5, None]),
        (["NaN", "1.5", "2"], [None, 1.5, 2]),
        (["7", '"a7"', '"b"'], ["7", "a7", "b"]),
        (["[1, 2]", "[]", '{"a": 1}'], ["[1, 2]", "[]", '{"a": 1}']),
        ([2**64 - 1, 2**64 - 2, 3], [str(2**64 - 1), str(2**64 - 2), "3"]),
        (["true", "0", "false"], [1, 0, 0]),
    ],
)
def test_json_values_are_read_as_written(tmp_path, written, expected):
    assert values(lines(tmp_path, *written), "x") == expected


def test_json_may_be_one_array_of_rows(tmp_path):
    pd.DataFrame({"card": 1, "time": DAYS}).to_json(tmp_path / "rows.json", orient="records", date_format="iso")
    assert values(tmp_path / "rows.json", "time") == DAYS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"card": 1}\n{"card": \n', "line 2 is not valid JSON"),
        ('{"card": 1}\n[1, 2]\n', "line 2 is not an object"),
        ('["card", "time"]\n[1, 2]\n', "not one valid array of objects"),
        ('{"card": {"0": 1}, "time": {"0": 2}}', "one object, and no rows"),
    ],
)
def test_json_of_another_shape_is_refused_with_the_right_one(tmp_path, text, message):
    (tmp_path / "rows.jsonl").write_text(text)
    with pytest.raises(InputError, match=f"{message}.*an object for each row"):
        load(tmp_path / "rows.jsonl")


@pytest.mark.parametrize(
    ("real", "synthetic", "expected"),
    [
        (["Yes", "No", "No"], [False, True, False], ["No", "Yes", "No"]),
        ([True, False, False], ["no", "YES", "N"], [0, 1, 0]),
        (["Y", "N", "N"], ["0", "1", "0"], ["N", "Y", "N"]),
    ],
)
def test_yes_and_no_meet_booleans(real, synthetic, expected):
    real, synthetic = (pd.DataFrame({"card": 1, "time": DAYS, "x": own}) for own in (real, synthetic))
    assert (
        load_synthetic(source_of(synthetic, "other", None), load(real), READING).to_arrow()["x"].to_pylist() == expected
    )


def test_a_word_among_numbers_is_named_in_the_log_alone(caplog):
    table = pd.DataFrame({"card": 1, "time": DAYS, "x": ["1", "2.5", "unknown"]})
    warnings = load(table.assign(opened=["2024-01-01", "2024-01-02", "ask me"])).notes.warnings
    assert ["holds numbers and 1 other" in warnings[0], "cannot be read as times" in warnings[1]] == [True, True]
    assert [word in str(warnings) for word in ("unknown", "ask me")] == [False, False]
    assert [word in caplog.text for word in ("unknown", "ask me")] == [True, True]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("side", [0, 1])
def test_huge_amounts_give_one_warning_of_our_own(side):
    tables = [cards(60, seed).assign(fee=lambda own: own["amount"] / 7) for seed in (0, 1)]
    tables[side].loc[tables[side].index[::50], ["amount", "fee"]] = 1e200
    summary = synfid.evaluate(*tables, columns=COLUMNS, rules=RULES).to_dict()
    assert sum("'amount' are beyond" in own for own in summary["warnings"] + summary["results"][0]["warnings"]) == 1
