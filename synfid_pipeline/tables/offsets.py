"""The offsets from UTC that times are written with, such as the +01:00 of `2024-03-01T08:05:00+01:00`."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Floats, Longs
from .columns import per_row
from .units import MINUTE, SECOND
from .values import trimmed
from .zones import to_local

OFFSET = r"(?P<gap> ?)(?P<offset>Z|(?P<sign>[+-])(?P<hours>\d\d)(?P<colon>:?)(?P<minutes>\d\d)?)$"
_AFTER_A_CLOCK = r"\d:\d\d(?:[:.,]\d+)*(?: ?[AaPp][Mm])?" + OFFSET
_USUAL_YEARS = -(2**51), 2**51
"""About 1900 to 2040. A placeholder such as 9999-12-31 gets the offset at the nearer end."""


def offsets_of(values: pa.ChunkedArray) -> Floats:
    """(rows,): each text's offset in minutes, or NaN if it ends in none."""
    cells = trimmed(values)
    parts = pc.extract_regex(cells.levels, _AFTER_A_CLOCK)

    def number(name: str) -> Floats:
        """One group of the pattern as numbers. An empty one, such as the minutes of +02, is 0."""
        return np.asarray(pc.utf8_lpad(pc.struct_field(parts, name), 1, "0").cast(pa.float64()))

    is_west = np.asarray(pc.equal(pc.struct_field(parts, "sign"), "-").fill_null(False))
    minutes = np.where(is_west, -1, 1) * (60 * number("hours") + number("minutes"))
    return np.asarray(per_row(minutes, cells.codes, np.nan))


def zone_with(offsets: Floats, times: Longs, preferred: str) -> str | int | None:
    """What gives these times these offsets: the `preferred` zone, a fixed offset in minutes, another zone, or None."""
    if np.array_equal(offsets_in(preferred, times), offsets):
        return preferred
    if np.ptp(offsets) == 0:
        return int(offsets[0])
    if np.ptp(offsets) > 60:  # More than daylight saving explains.
        return None

    # Each known zone is tried on the first time alone, which is cheap, and only then on all.
    first = datetime.fromtimestamp(np.clip(times[0], *_USUAL_YEARS) // SECOND, UTC)
    for zone in sorted(available_timezones()):
        at_first = first.astimezone(ZoneInfo(zone)).utcoffset()
        is_likely = at_first is not None and at_first.total_seconds() == 60 * offsets[0]
        if is_likely and np.array_equal(offsets_in(zone, times), offsets):
            return zone
    return None


def offsets_in(zone: str | int, times: Longs) -> Floats:
    """(rows,): the offset in minutes at each time, of a zone or of a fixed offset."""
    if isinstance(zone, int):
        return np.full(len(times), float(zone))
    usual = np.clip(times, *_USUAL_YEARS)
    return np.asarray((to_local(usual, zone) - usual) // MINUTE, np.float64)


def spelling_of(cells: list[str]) -> str:
    """How these cells spell an offset: a space if one comes first, `+00:00`, `+0000` or `+00`, and Z if that is UTC."""
    found = [match for cell in cells if (match := re.search(_AFTER_A_CLOCK, cell))]
    shortest = min((match for match in found if match["sign"]), key=lambda match: len(match["offset"]))
    unsigned = shortest["offset"][1:]
    zero = "+" + re.sub(r"\d", "0", unsigned)  # So -05:30 gives +00:00.
    utc = "Z" if any(match["offset"] == "Z" for match in found) else ""
    return shortest["gap"] + zero + utc


def offset_text(offsets: Floats, spelling: str) -> pa.Array:
    """(rows,): offsets in minutes as text, in a spelling from `spelling_of`."""

    def text(offset: int) -> str:
        if offset == 0 and spelling.endswith("Z"):
            return "Z"
        hours, minutes = divmod(abs(offset), 60)
        gap = " " if spelling.startswith(" ") else ""
        sign = "-" if offset < 0 else "+"
        start = f"{gap}{sign}{hours:02}"
        if "0000" in spelling:
            return f"{start}{minutes:02}"
        return f"{start}:{minutes:02}" if minutes or ":" in spelling else start

    distinct, position = np.unique(offsets, return_inverse=True)
    return pa.array([text(int(offset)) for offset in distinct], pa.string()).take(position)
