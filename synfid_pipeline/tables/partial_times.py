"""Times that are read as words or numbers: times of day, months, and days in digits such as 20240301."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Floats
from .columns import Categories, matches, per_row
from .times import DATE_LIKE, by_format, clock_format
from .units import DAY, NO_TIME, SECOND
from .values import is_text, words_of
from .writing import formatted

_CLOCK = r"(?i)^(([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?|(0?[1-9]|1[0-2]):[0-5]\d(:[0-5]\d)? ?[ap]m)$"
_YEAR, _MONTH, _DAY = r"(19\d\d|20\d\d|9999)", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_DATES = {"%Y%m%d": f"^{_YEAR}{_MONTH}{_DAY}$", "%Y-%m": f"^{_YEAR}-{_MONTH}$", "%m/%Y": f"^{_MONTH}/{_YEAR}$"}
_EXPIRY = rf"^{_MONTH}/\d\d$"
"""As on a card. Under another name it could be a month and a day."""
_CLOCK_PATTERNS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p", "%I:%M:%S%p"]
_WHOLE_DATES = [
    day + clock
    for day in ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y")
    for clock in ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", "T%H:%M:%SZ", " %H:%M:%S.%f", " %H:%M:%S.%fZ")
]
_FIRST_FEW = 20
"""The first few values nearly always show that a column is no such time."""


def partial_time_pattern(column: Categories, name: str) -> str | None:
    """The strftime pattern of a column whose values all spell a clock, a month or a day in digits; else None."""

    def all_match(regex: str) -> bool:
        first = Categories(np.empty(0, np.int32), column.levels.take(used[:_FIRST_FEW]))
        return bool(matches(first.text, regex).all() and matches(column.text.take(used), regex).all())

    used = np.flatnonzero(column.counts())
    if len(used) == 0:
        return None
    if all_match(_CLOCK):
        return clock_format(max(column.text.take(used).to_pylist(), key=len))
    is_expiry = any(word.startswith(("exp", "valid")) for word in words_of(name))
    patterns = _DATES | ({"%m/%y": _EXPIRY} if is_expiry else {})
    return next((pattern for pattern, regex in patterns.items() if all_match(regex)), None)


def time_pattern(column: Categories, name: str) -> str | None:
    """A column's `partial_time_pattern`, or the pattern of whole dates that were read as text, as an entity's are."""
    pattern = partial_time_pattern(column, name)
    if pattern or not is_text(column.levels.type):
        return pattern
    used = np.flatnonzero(column.counts())
    first = column.text.take(used[:_FIRST_FEW])
    if not len(first) or not matches(first, DATE_LIKE).all():
        return None
    text = column.text.take(used)
    return next((each for each in _WHOLE_DATES if _all_read(first, each) and _all_read(text, each)), None)


def _all_read(text: pa.Array, pattern: str) -> bool:
    return bool(np.all(by_format(text, [pattern]) != NO_TIME))


def is_clock(pattern: str) -> bool:
    return "%M" in pattern and "%d" not in pattern


def as_seconds(column: Categories, pattern: str) -> Floats:
    """(rows,): the seconds since 1970, or since midnight for times of day. NaN is null."""
    # One entry for each distinct text.
    times = by_format(pc.utf8_upper(column.text), _CLOCK_PATTERNS if is_clock(pattern) else [pattern])
    microseconds = times % DAY if is_clock(pattern) else times
    seconds = np.where(times == NO_TIME, np.nan, microseconds / SECOND)
    return np.asarray(per_row(seconds, column.codes, np.nan))


def as_text(seconds: Floats, pattern: str) -> pa.Array:
    """The reverse of `as_seconds`. What the pattern has no room for is cut off."""
    times = np.rint(np.nan_to_num(seconds) * SECOND).astype(np.int64)
    return formatted(pa.array(times, pa.timestamp("us"), mask=np.isnan(seconds)), pattern)
