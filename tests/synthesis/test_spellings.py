"""Nested cells, times of day and offsets are taken apart for the model, and put together again."""

import json

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.study.reading import read_real
from synfid_pipeline.synthesis.real import RealRows
from synfid_pipeline.synthesis.rewrites.finders.spellings import in_plain_columns
from synfid_pipeline.synthesis.rewrites.undoing import undone
from synfid_pipeline.tables.columns import Numbers
from synfid_pipeline.tables.events import OFFSETS
from synfid_pipeline.tables.units import DAY, HOUR

ROWS, CARDS = 600, 100


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    seconds = random.integers(0, 90, ROWS) * 86400 + random.integers(8 * 3600, 21 * 3600, ROWS)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"card": np.arange(ROWS) % CARDS, "time": time})


def taken_apart(table, **settings):
    """The real rows, the same as the model sees them, and the rewrites as they come back from the store."""
    events = read_real(
        source_of(table, "table", "time"), Reading(columns={"entity": "card", "time": "time"}, **settings)
    )
    real = RealRows.of(events)
    plain, rewrites = in_plain_columns(real, events)
    return real, plain, [type(each).model_validate_json(each.model_dump_json()) for each in rewrites]


def cells(rows, name):
    return rows.columns[name].categories.to_arrow().to_pylist()


def restored(plain, rewrites):
    return undone(plain, rewrites, np.random.default_rng(0))


def test_nested_cells_become_leaves_of_their_own_kinds(table):
    details = [
        {"channel": "ab"[row % 2], "email": f"{row}@post.test", "fee": row / 8, "tags": ["x", "y"][: row % 3]}
        for row in range(ROWS)
    ]
    table["details"] = [cell if row % 7 else None for row, cell in enumerate(details)]
    real, plain, rewrites = taken_apart(table)
    assert {name: plain.kinds[name] for name in plain.columns if "<" not in name} == {
        "details.channel": "category",
        "details.email": "identifier",
        "details.fee": "number",
        "details.tags[0]": "category",
        "details.tags[1]": "category",
    }
    rows = restored(plain, rewrites)
    assert list(rows.columns) == ["details"] and cells(rows, "details") == cells(real, "details")


def test_one_persons_key_and_long_list_are_left_out(table):
    own = {"tags": list("abcdefgh"), "ada": 1}
    table["details"] = [json.dumps(own if card == 0 else {"tags": ["a"], "acct_40001234": 1}) for card in table.card]
    _, plain, rewrites = taken_apart(table)
    assert set(cells(restored(plain, rewrites), "details")) == {'{"tags": ["a"]}'}


@pytest.mark.parametrize("pattern", ["%H:%M:%S", "%I:%M %p", "%Y%m%d", "%Y-%m"])
def test_partial_times_are_drawn_as_seconds_unless_they_are_the_rows_own(table, pattern):
    table["own"] = table.time.dt.strftime(pattern)
    table["other"] = table.own.to_numpy()[::-1]
    real, plain, rewrites = taken_apart(table)
    assert list(plain.columns) == ["other <seconds>"]
    rows = restored(plain, rewrites)
    assert all(cells(rows, name) == cells(real, name) for name in ("own", "other"))


def test_entities_are_drawn_on_their_own_clocks_and_a_rare_offset_is_not_written(table):
    offsets = np.where(table.card == 0, "+05:45", np.where(table.card % 3, "+09:00", "-08:00"))
    table["time"] = table.time.dt.strftime("%Y-%m-%dT%H:%M:%S") + offsets
    real, plain, rewrites = taken_apart(table, timezone="America/New_York")
    hours = (plain.time % DAY // HOUR)[plain.entity > 0]
    assert (hours.min(), hours.max()) == (8, 20)
    rows = restored(plain, rewrites)
    assert np.array_equal(rows.time, real.time)
    assert set(rows.columns[OFFSETS].values) == {540, -480}


def test_numbers_stay_within_their_type(table):
    table["items"], table["score"] = (
        np.int8(5) + (table.card % 9).astype("int8"),
        np.float32(0.1) * table.card.astype("float32"),
    )
    _, plain, rewrites = taken_apart(table)
    drawn = plain.with_columns({"items": Numbers(np.full(ROWS, 300.0)), "score": Numbers(np.full(ROWS, 1 / 3))})
    rows = restored(drawn, rewrites)
    assert (rows.columns["items"].values[0], rows.columns["score"].values[0]) == (127, 0.33333334)
