from datetime import date, datetime, time, timedelta

import pandas as pd
import pyarrow as pa
import pytest

from synfid_pipeline import InputError, alert_table
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.tables.loading import load_real, load_synthetic
from tests.tables.test_reading import saved

MOMENTS = [datetime(2024, 3, 1, 8, 5), datetime(2024, 3, 13, 19, 20)]
ISO = ["2024-03-01", "2024-03-13"]


def load(table, parts, **settings):
    reading = Reading(columns={"entity": "card", "time": parts}, **settings)
    return load_real(source_of(table, "table", reading.columns["time"]), reading)


def moments(events):
    return pa.array(events.time, pa.timestamp("us")).to_pylist()


def table_of(parts, **options):
    return {"data": pa.table({"card": ["a"] * len(next(iter(parts.values())))} | parts), **options}


PARTS = [
    ({"Date": ISO, "Time": ["08:05:00", "19:20:00"]}, {}),
    ({"Time": ["8:05 AM", "7:20 PM"], "Date": ["01/03/2024", "13/03/2024"]}, {}),
    ({"Datum": ["01.03.24", "13.03.24"], "Uhrzeit": ["08.05", "19.20"]}, {"date_format": "%d.%m.%y %H.%M"}),
    ({"Date": ISO, "Time": ["10:05+02:00", "19:20Z"]}, {}),
    ({"Date": [20240301, 20240313], "Time": [80500, 192000]}, {"date_format": "%Y%m%d%H%M%S"}),
    ({"Date": [20240301, 20240313], "Time": ["08:05", "19:20"]}, {}),
    ({"Date": ISO, "Time": [805, 1920]}, {"date_format": "%H%M"}),
    ({"Date": [date(2024, 3, 1), date(2024, 3, 13)], "Time": [time(8, 5), time(19, 20)]}, {}),
    ({"Date": ISO, "Time": [timedelta(minutes=485), timedelta(minutes=1160)]}, {}),
    ({"Date": ISO, "Time": [datetime(1900, 1, 1, 8, 5), datetime(1900, 1, 1, 19, 20)]}, {}),
    ({"Date": [45352, 45364], "Time": [485 / 1440, 1160 / 1440]}, {"time_unit": "excel"}),
    ({"Year": [2024] * 2, "Month": [3, 3], "Day": [1, 13], "Time": ["08:05", "19:20"]}, {}),
    ({"Day": ["01", "13"], "Month": ["March"] * 2, "Year": ["24"] * 2, "Hour": [8, 19], "Min": [5, 20]}, {}),
    ({"Jahr": [2024] * 2, "Monat": [3, 3], "Tag": [1, 13], "Std": [8, 19], "Mi": [5, 20], "Sek": [0, 0]}, {}),
    ({"Date": ISO, "seconds": [29100, 69600]}, {}),
    ({"day": [19783, 19795], "hour_of_day": [8, 19], "minute": [5, 20]}, {}),
]


@pytest.mark.parametrize(("parts", "options"), PARTS, ids=range(len(PARTS)))
def test_one_time_in_several_columns(parts, options):
    events = load(table_of(parts, **options), list(parts))
    assert (moments(events), events.columns) == (MOMENTS, {})


def test_parts_under_a_title_are_local_times_and_a_blank_part_drops_the_row(tmp_path):
    text = "Statement,,\ncard,Date,Time\na,2024-07-01,08:00\na,2024-07-01,\na,,09:00\n"
    events = load(saved(tmp_path, text), ["Date", "Time"], timezone="Europe/London")
    assert (moments(events), events.notes.dropped_rows) == ([datetime(2024, 7, 1, 7)], 2)


def test_rules_samples_and_synthetic_tables_take_a_time_in_parts():
    frame = pd.DataFrame({"card": "a", "Date": ISO[0], "Time": ["08:00", "19:00", "19:20"]})
    columns, rule = {"entity": "card", "time": ["Date", "Time"]}, {"name": "r", "when": 'count(window="1h") > 1'}
    assert list(alert_table(frame, columns=columns, rules=rule, sample=0.999)["r"]) == [False, False, True]
    real, reading = load(frame, columns["time"]), Reading(columns=columns)
    whole = pd.DataFrame({"card": "b", "Date+Time": moments(real)})
    for synthetic in (frame, whole):
        events = load_synthetic(source_of(synthetic, "other", None), real, reading)
        assert (moments(events), events.notes.warnings) == (moments(real), [])


def test_a_clock_of_packed_digits_needs_no_format_where_the_values_settle_it():
    events = load(
        table_of({"Date": ISO[:1] * 24, "Time": [hour * 10000 + 507 for hour in range(24)]}), ["Date", "Time"]
    )
    assert moments(events) == [datetime(2024, 3, 1, hour, 5, 7) for hour in range(24)]


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        ({"Time": ["08:00", "09:00"]}, {}, r"no date.*time: \[Date, Time\]"),
        ({"Time": [time(8), time(9)]}, {}, "no date"),
        ({"Time": [datetime(1900, 1, 1, 8)]}, {}, "no date"),
        ({"Time": ["08:00"]}, {"date_format": "%H:%M"}, "names no day"),
        ({"Time": ["2024-03"]}, {"date_format": "%Y-%m"}, "names no day"),
        ({"Time": ["01/03 08:00"]}, {"date_format": "%d/%m %H:%M"}, "names no day"),
        ({"Month": [3], "Day": [1], "Time": ["08:00"]}, {}, "not one time"),
        ({"Year": [2024], "Month": [2], "Day": [30]}, {}, "no such day"),
        ({"Dia": [1], "Mes": [3], "Ano": [2024]}, {}, "is no year"),
        ({"Date": ISO, "Time": [8, 19]}, {}, "several ways"),
        ({"Date": ISO, "Time": ["08:00", "25:00"]}, {}, "'25:00' as a time of day"),
        ({"Date": MOMENTS, "Time": ["08:00", "09:00"]}, {}, "times of day of its own"),
    ],
    ids=range(12),
)
def test_what_is_not_one_time_is_refused(parts, options, message):
    with pytest.raises(InputError, match=message):
        load(table_of(parts, **options), list(parts))


@pytest.mark.parametrize("clock", [[80500, 192000], [timedelta(hours=8), timedelta(hours=19)]])
def test_a_numeric_clock_beside_an_unused_date_is_refused(clock):
    with pytest.raises(InputError, match=r"time: \[Date, Time\]"):
        load(table_of({"Date": ISO, "Time": clock}), "Time")


def test_dates_beside_an_unused_clock_are_warned_about():
    [warning] = load(table_of({"Date": ISO, "Time": ["08:05", "19:20"]}), "Date").notes.warnings
    assert "time: [Date, Time]" in warning


@pytest.mark.parametrize(("unit", "number"), [("m", 90), ("h", 1.5), ("excel", 25569.0625)])
def test_minutes_hours_and_spreadsheet_days(unit, number):
    assert moments(load(table_of({"t": [number]}), "t", time_unit=unit)) == [datetime(1970, 1, 1, 1, 30)]


def test_spreadsheet_days_are_on_the_local_clock():
    events = load(table_of({"t": ["45444.125"]}), "t", time_unit="excel", timezone="America/New_York")
    assert moments(events) == [datetime(2024, 6, 1, 7)]


@pytest.mark.parametrize(
    ("cells", "advice", "setting"),
    [
        ([45352 + 485 / 1440], "`time_unit: excel`", {"time_unit": "excel"}),
        ([1709280300000], "`time_unit: ms`", {"time_unit": "ms"}),
        ([1709280300 * 10**9], "`time_unit: ns`", {"time_unit": "ns"}),
        ([202403010805], '"%Y%m%d%H%M"', {"date_format": "%Y%m%d%H%M"}),
        (["01.03.2024 8:05:00 AM"], '"%d.%m.%Y %I:%M:%S %p"', {"date_format": "%d.%m.%Y %I:%M:%S %p"}),
        (["03/01/24 09:05 +0100"], '"%m/%d/%y %H:%M %z"', {"date_format": "%m/%d/%y %H:%M %z"}),
    ],
    ids=range(6),
)
def test_the_advice_in_an_error_leads_to_the_right_time(cells, advice, setting):
    with pytest.raises(InputError) as refusal:
        load(table_of({"t": cells}), "t")
    assert advice in str(refusal.value)
    assert moments(load(table_of({"t": cells}, **setting), "t")) == MOMENTS[:1]


def test_the_advice_for_a_synthetic_table_names_the_unit_that_spans_the_real_times():
    reading = Reading(columns={"entity": "card", "time": "t"}, time_unit="h")
    real = load(table_of({"t": [1, 300, 700]}), "t", time_unit="h")
    with pytest.raises(InputError, match="`time_unit: m`"):
        load_synthetic(source_of(table_of({"t": [60, 18000, 42000]}), "other", None), real, reading)


def test_spreadsheet_days_that_are_read_as_days_since_1970_are_warned_about():
    assert "`time_unit: excel`" in load(table_of({"t": [45444.125]}), "t", time_unit="d").notes.warnings[0]


def test_infinity_in_a_text_export_is_no_time():
    events = load(table_of({"t": [*ISO, "-infinity"], "until": ["infinity", ISO[0], ISO[1]]}), "t")
    assert (len(events), events.to_frame()["until"].isna().tolist()) == (2, [True, False])
