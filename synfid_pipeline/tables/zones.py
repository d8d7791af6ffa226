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
_HOURS = {
    "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "HKT": 8, "SGT": 8,
    "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "EST": -5, "EDT": -4, "CDT": -5,
    "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10,
}  # fmt: skip
"""Not BST, IST, CST or AST, each of which is in wide use for several zones."""
_TWO_DAYS = 2 * 86400 * 10**6
_CALENDAR = -(2**55), 2**57
"""About the years 830 to 6500. Past them lie only placeholders such as 9999-12-31."""


class Localized(NamedTuple):
    values: Longs
    repeated: Longs
    """The positions of times that occur twice."""
    skipped: Longs


def from_local(clock: Longs, zone: str) -> Localized:
    """A time that occurs twice is the first, and one that the clocks skip moves forward by the length of the skip."""

    def placed(values: Longs, ambiguous: object = "NaT") -> pd.DatetimeIndex:
        return pd.DatetimeIndex(values.view("datetime64[us]")).tz_localize(ZoneInfo(zone), ambiguous, "NaT")

    inside = np.clip(clock, *_CALENDAR)
    found = placed(inside)
    odd, values = np.flatnonzero(found.isna()), np.where(inside == clock, found.asi8, clock)
    # Both kinds take the offset from before the change.
    values[odd] = placed(clock[odd] - _TWO_DAYS).asi8 + _TWO_DAYS
    skipped = placed(clock[odd], np.ones(len(odd), bool)).isna()
    return Localized(values, odd[~skipped], odd[skipped])


def to_local(times: Longs, zone: str) -> Longs:
    """What the zone's clocks show at these times."""
    inside = np.clip(times, *_CALENDAR)
    clock = pd.DatetimeIndex(inside.view("datetime64[us]"), tz="UTC").tz_convert(ZoneInfo(zone)).tz_localize(None)
    return np.where(inside == times, clock.asi8, times)


def with_offsets(text: pa.Array, zone: str, where: str, *, anywhere: bool = False) -> pa.Array:
    """`10:00 CEST` as `10:00+02:00`. DuckDB would read BST as Bangladesh's time."""
    before, after = (f"({_CLOCK} )", r"\b") if anywhere else (f"({_CLOCK}) ?", "$")
    if not (named := matches(text, f"{before}[A-Za-z]{{3,5}}([+-][\\d:]+)?{after}")).any():
        return text
    text = pc.replace_substring_regex(text, rf"{before}(?:UTC|GMT)([+-])(\d)\b", r"\1\20\3")
    text = pc.replace_substring_regex(text, rf"{before}(?:UTC|GMT)([+-])", r"\1\2")
    some = text.filter(named)
    local = _abbreviations(zone, _found(some, r"(?P<x>(?:19|20)\d\d)") or ["2020"])
    for name in _found(some, f"{_CLOCK} ?(?P<x>[A-Za-z]{{3,5}}){after}"):
        known = local.get(name.upper()) or {60 * hours for own, hours in _HOURS.items() if own == name.upper()}
        if len(known) != 1:
            raise InputError(
                f"{where}: {name!r} does not say which zone is meant. "
                "Set `timezone` to the zone that uses it, such as Europe/London for BST, or write offsets."
            )
        [minutes] = known
        offset = "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))
        text = pc.replace_substring_regex(text, f"{before}{name}{after}", rf"\1{offset}")
    return text


def _found(text: pa.Array, pattern: str) -> list[str]:
    return sorted(pc.unique(pc.struct_field(pc.extract_regex(text, pattern), "x")).drop_null().to_pylist())


def _abbreviations(zone: str, years: list[str]) -> dict[str, set[int]]:
    """The offsets, in minutes, that each has stood for in the zone."""
    found: dict[str, set[int]] = {}
    for moment in (datetime(int(year), month, 15, tzinfo=ZoneInfo(zone)) for year in years for month in (1, 7)):
        offset = moment.utcoffset()
        found.setdefault(moment.tzname() or "", set()).add(int(offset.total_seconds() // 60) if offset else 0)
    return found
