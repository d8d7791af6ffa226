import pandas as pd
import pytest

from synfid_pipeline import InputError
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.tables.loading import load_real, load_synthetic

ROLES = {"entity": "card", "time": "time"}


def source(times):
    return source_of(pd.DataFrame({"card": 1, "time": times}), "table", None)


def load(times, zone=None):
    return load_real(source(times), Reading(columns=ROLES, timezone=zone))


def utc(events):
    return [f"{own:%m-%d %H:%M}" for own in events.to_frame()["time"]]


@pytest.mark.parametrize("typed", [list, pd.to_datetime])
def test_a_time_that_occurs_twice_is_the_first_and_one_that_does_not_exist_moves_forward(typed):
    times = ["2024-01-01 12:00", "2024-03-31 01:30", "2024-07-01 12:00", "2024-10-27 01:10", "2024-10-27 01:30"]
    found = load(typed(times), "Europe/London")
    assert utc(found) == ["01-01 12:00", "03-31 01:30", "07-01 11:00", "10-27 00:10", "10-27 00:30"]
    [warning] = found.notes.warnings
    assert "2 time(s) in 'time' occur twice" in warning
    assert "1 do not exist" in warning


@pytest.mark.parametrize(
    ("written", "zone", "expected"),
    [
        ("2024-10-06 02:15", "Australia/Lord_Howe", "10-05 15:45"),
        ("2011-12-30 12:00", "Pacific/Apia", "12-30 22:00"),
        ("2024-07-01T10:00:00Z", "Asia/Tokyo", "07-01 10:00"),
        ("2024-07-01 10:00:00+02", "Asia/Tokyo", "07-01 08:00"),
        ("2024-07-13", "America/New_York", "07-13 04:00"),
        ("13/07/2024 10:00", "America/New_York", "07-13 14:00"),
        ("2024-07-01 10:00:00 CEST", None, "07-01 08:00"),
        ("2024-07-01 10:00:00 BST", "Europe/London", "07-01 09:00"),
        ("2024-07-01 10:00:00 IST", "Asia/Kolkata", "07-01 04:30"),
        ("2024-07-01 10:00:00 Europe/Paris", "Asia/Tokyo", "07-01 08:00"),
    ],
)
def test_a_written_zone_wins_over_the_projects(written, zone, expected):
    assert utc(load([written], zone)) == [expected]


def test_an_abbreviation_of_several_zones_is_refused():
    with pytest.raises(InputError, match=r"'BST' does not say which zone.*Set `timezone`"):
        load(["2024-07-01 10:00:00 BST"])


def test_seconds_since_1970_are_in_no_zone():
    assert load([1719828000], "Asia/Tokyo").time[0] == 1719828000 * 10**6


@pytest.mark.parametrize(("zone", "warned"), [(None, True), ("UTC", False)])
def test_a_zone_on_one_side_only_is_noted_until_the_project_names_one(zone, warned):
    real, reading = load(["2024-07-01 10:00-03:00"], zone), Reading(columns=ROLES, timezone=zone)
    warnings = load_synthetic(source(["2024-07-01 10:00"]), real, reading).notes.warnings
    assert any("real times have a zone" in own for own in warnings) == warned
