"""The options `window` and `by` as fields of a `Span`. A rule and a call both have them.

A `Span` says which rows a window function sees. Its `window` is in microseconds, and a `Match` is one part of its key.
"""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from ...tables.units import DAY, HOUR, LATEST, MINUTE, SECOND
from ..calendar import PERIODS
from ..nodes import Match

MOST_LAST = 10**9
"""The largest value of the option `last`, which keeps positions within 32 bits."""
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}


def window_fields(text: str) -> dict[str, Any]:
    """A span's `window` and `calendar`, for a text such as `30m`, `week` or `all`.

    Raises:
        ValueError: With a message for the user, if the text is no window.
    """
    spelt = text.strip().lower()
    if spelt == "all":
        return {"window": None, "calendar": None}
    if spelt in PERIODS:
        return {"window": None, "calendar": spelt}
    duration = re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?) *([smhd])", spelt)
    if not duration:
        raise ValueError(
            f"{text!r} is not a window. Write a number with s, m, h or d, such as 30m; or day, week, month or all."
        )
    number, unit = duration.groups()
    return {"window": min(int(Fraction(number) * _UNITS[unit]), LATEST), "calendar": None}


def key_fields(matches: Iterable[Match]) -> dict[str, Any]:
    """A span's `by` and `matches`, for the parts of a grouping key. They are the same in whatever order those come."""
    parts = set(matches)
    plain_columns = {match for match in parts if match.ours == match.theirs and match.ours.op == "column"}
    return {
        "by": tuple(sorted(match.ours.value for match in plain_columns)),
        "matches": tuple(sorted(parts - plain_columns, key=repr)),
    }
