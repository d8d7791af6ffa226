"""Events in the real source's own columns."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.study.reading import read_real
from synfid_pipeline.tables.columns import Categories, Numbers
from synfid_pipeline.tables.events import Events
from synfid_pipeline.tables.exporting import as_source, reopened
from tests.tables.test_reading import CLEAN, READING, saved
from tests.tables.test_times import ISO, MOMENTS, PARTS, table_of

ROLES = {"entity": "card", "time": "t"}


def written_back(table, reading, change=lambda events: events):
    """Through the store's form. Checks that the result reads as the same events."""
    source = source_of(table, "table", reading.columns["time"])
    events = change(Events.from_arrow(read_real(source, reading).to_arrow()))
    result = as_source(events)
    again = read_real(reopened(result, source.options, "the result"), reading)
    assert again.to_arrow().to_pydict() == events.to_arrow().to_pydict()
    return result


def test_a_typed_table_comes_back_as_it_was():
    table = pa.table({
        "fraud": [True, False],
        "Card": pa.array([7, 8], pa.int32()),
        "when": pa.array(MOMENTS, pa.timestamp("ms", "Asia/Tokyo")),
        "amount": pa.array([Decimal("12.30"), None], pa.decimal128(9, 2)),
        "score": pa.array([0.1, 0.7], pa.float32()),
        "shop": pa.array(["x", "y"]).dictionary_encode(),
        "failed": ["No", "Yes"],
        "online": ["TRUE", "FALSE"],
        "born": [date(1980, 1, 2), None],
        "opened": ["13/01/2020", "01/02/2020"],
        "term": [timedelta(days=2), timedelta(seconds=1)],
    })  # fmt: skip
    columns = ROLES | {"label": "fraud", "failed": "failed", "merchant": "shop"}
    reading = Reading(columns=columns, derive={"large": "amount > 5"}, ignore=["note"], timezone="Europe/Paris")
    given = {"data": table.append_column("note", [["a", "b"]]), "rename": {"when": "t", "note": "note"}}
    assert written_back(given, reading).equals(table)


TIMES = [
    (["01/03/2024 08:05", "13/03/2024 19:20"], {}),
    (["03/01/24 08:05 AM", "03/13/24 07:20 PM"], {}),
    (["2024-03-01T08:05:00.120Z", "2024-03-13T19:20:00.000Z"], {}),
    (["01 Mar 2024", "13 Mar 2024"], {}),
    (["01.03.2024", "02.03.2024"], {"date_format": "%d.%m.%Y"}),
    ([20240301, 20240313], {"date_format": "%Y%m%d"}),
    ([1, 743], {"time_unit": "h"}),
    ([0.5, 1.25], {"time_unit": "s"}),
    ([45444.125, 45445.0], {"time_unit": "excel"}),
    ([date(2024, 3, 1), date(2024, 7, 1)], {}),
    (MOMENTS, {}),
]


@pytest.mark.parametrize(("cells", "options"), TIMES, ids=range(len(TIMES)))
def test_times_keep_their_format_and_unit(cells, options):
    table = table_of({"t": cells}, **options)
    assert written_back(table, Reading(columns=ROLES, timezone="America/New_York")).equals(table["data"])


@pytest.mark.parametrize(("parts", "options"), PARTS, ids=range(len(PARTS)))
def test_a_time_is_split_into_its_parts_again(parts, options):
    table = table_of(parts, **options)
    result = written_back(table, Reading(columns={"entity": "card", "time": list(parts)}, timezone="Europe/Paris"))
    assert result.schema == table["data"].schema


def test_a_text_files_cells_get_the_types_that_lose_nothing(tmp_path):
    result = written_back(saved(tmp_path, CLEAN), READING)
    assert result.schema.types == [pa.string(), pa.timestamp("us"), pa.float64(), pa.string(), pa.int64()]


def test_an_entity_is_split_into_its_parts_or_else_written_whole():
    table = pa.table({"bank": ["a|b", "c\\"], "account": [1, 2], "t": MOMENTS})
    reading = Reading(columns={"entity": ["bank", "account"], "time": "t"})
    assert written_back(table, reading).equals(table)
    new_ids = Categories(np.array([0, 1], np.int32), pa.array(["x", "y"]))
    result = written_back(table, reading, lambda events: events.with_ids(new_ids))
    assert result.column_names == ["bank+account", "bank", "account", "t"]


@pytest.mark.parametrize("parts", [{"t": ISO}, {"Date": ISO, "Time": ["08:05", "19:20"]}])
def test_a_column_is_widened_for_a_value_that_it_cannot_hold(parts):
    def change(events):
        ids = Categories(np.array([0, 1], np.int32), pa.array(["007", "8"]))
        return replace(events, time=events.time + 10**6, ids=ids, columns={"n": Numbers(np.array([1.5, 2]))})

    table = pa.table({"card": [1, 2], **parts, "n": [1, 2]})
    result = written_back(table, Reading(columns={"entity": "card", "time": list(parts)}), change).to_pydict()
    assert (result["card"], result["n"]) == (["007", "8"], [1.5, 2])
    assert result["+".join(parts)][0] in (datetime(2024, 3, 1, 0, 0, 1), datetime(2024, 3, 1, 8, 5, 1))
