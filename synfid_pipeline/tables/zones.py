"""Times on a local clock, and zones that text names by an abbreviation."""

from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Longs
from ..errors import InputError
from .columns import matches

_CLOCK = r"\d:\d\d(?:[:.,]\d+)*(?: ?[AaPp][Mm])?"
ZONED = _CLOCK + r" ?(Z|[+-]\d[\d:]*| [A-Za-z_]+/[\w/+-]+)$"
"""Text that ends in a time of day and its zone: Z, an offset, or a name such as Europe/London."""
_HOURS = {
    "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "HKT": 8, "SGT": 8,
    "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "EST": -5, "EDT": -4, "CDT": -5,
    "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10,
}  # fmt: skip
"""Each abbreviation's offset from UTC. Not BST, IST, CST or AST, each of which is in wide use for several zones."""
_TWO_DAYS = 2 * 86400 * 10**6
_CALENDAR = -(2**55), 2**57
"""About the years 830 to 6500. Past them lie only placeholders such as 9999-12-31."""


class Localized(NamedTuple):
    """Local times after they were placed in a zone."""

    values: Longs
    """Microseconds since 1970, UTC."""
    repeated: Longs
    """The positions of times that occur twice, as the clocks go back."""
    skipped: Longs
    """The positions of times that do not exist, as the clocks go forward."""


def from_local(clock: Longs, zone: str) -> Localized:
    """Readings of a zone's clocks, in microseconds since 1970, as times in UTC.

    A time that occurs twice is the first, and one that the clocks skip moves forward by the length of the skip.
    """

    def localize(values: Longs, ambiguous: object = "NaT") -> pd.DatetimeIndex:
        return pd.DatetimeIndex(values.view("datetime64[us]")).tz_localize(ZoneInfo(zone), ambiguous, "NaT")

    clipped = np.clip(clock, *_CALENDAR)
    localized = localize(clipped)
    values = np.where(clipped == clock, localized.asi8, clock)
    at_change = np.flatnonzero(localized.isna())
    # Both kinds take the offset from before the change.
    values[at_change] = localize(clock[at_change] - _TWO_DAYS).asi8 + _TWO_DAYS
    is_skipped = localize(clock[at_change], ambiguous=np.ones(len(at_change), bool)).isna()
    return Localized(values, at_change[~is_skipped], at_change[is_skipped])


def to_local(times: Longs, zone: str) -> Longs:
    """What the zone's clocks show at these times."""
    inside = np.clip(times, *_CALENDAR)
    clock = pd.DatetimeIndex(inside.view("datetime64[us]"), tz="UTC").tz_convert(ZoneInfo(zone)).tz_localize(None)
    return np.where(inside == times, clock.asi8, times)


def with_offsets(text: pa.Array, zone: str, where: str, *, anywhere: bool = False) -> pa.Array:
    """Times with offsets for abbreviations: `10:00 CEST` as `10:00+02:00`. DuckDB would read BST as Bangladesh's time.

    Args:
        text: The times.
        zone: The project's, whose own abbreviations come before the usual ones.
        where: What messages call the column.
        anywhere: The abbreviation need not end the text, as in `Mar 1 10:00:00 CET 2024`.
    """
    before, after = (f"({_CLOCK} )", r"\b") if anywhere else (f"({_CLOCK}) ?", "$")
    is_abbreviated = matches(text, f"{before}[A-Za-z]{{3,5}}([+-][\\d:]+)?{after}")
    if not is_abbreviated.any():
        return text
    text = pc.replace_substring_regex(text, rf"{before}(?:UTC|GMT)([+-])(\d)\b", r"\1\20\3")  # UTC+2 as +02.
    text = pc.replace_substring_regex(text, rf"{before}(?:UTC|GMT)([+-])", r"\1\2")
    abbreviated = text.filter(is_abbreviated)
    years = _extracted(abbreviated, r"(?P<wanted>(?:19|20)\d\d)") or ["2020"]
    offsets = abbreviations_of(zone, years)
    for name in _extracted(abbreviated, f"{_CLOCK} ?(?P<wanted>[A-Za-z]{{3,5}}){after}"):
        meanings = offsets.get(name.upper(), set())
        if len(meanings) != 1:
            raise InputError(
                f"{where}: {name!r} does not say which zone is meant. "
                "Set `timezone` to the zone that uses it, such as Europe/London for BST, or write offsets."
            )
        [offset] = meanings
        sign = "-" if offset < 0 else "+"
        hours, minutes = divmod(abs(offset), 60)
        text = pc.replace_substring_regex(text, f"{before}{name}{after}", rf"\1{sign}{hours:02}:{minutes:02}")
    return text


def _extracted(text: pa.Array, pattern: str) -> list[str]:
    """The distinct texts that the pattern's group `wanted` matches, sorted."""
    return sorted(pc.unique(pc.struct_field(pc.extract_regex(text, pattern), "wanted")).drop_null().to_pylist())


def abbreviations_of(zone: str, years: list[str]) -> dict[str, set[int]]:
    """The usual abbreviations and those that a zone used in these years, each with its offsets in minutes."""
    offsets: dict[str, set[int]] = {}
    for year in years:
        for month in (1, 7):  # Winter and summer.
            moment = datetime(int(year), month, 15, tzinfo=ZoneInfo(zone))
            offset = moment.utcoffset()
            offsets.setdefault(moment.tzname() or "", set()).add(int(offset.total_seconds() // 60) if offset else 0)
    return {name: {60 * hours} for name, hours in _HOURS.items()} | offsets
