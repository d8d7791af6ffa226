"""The fixed grids of the queries' outcomes, and the axes that they may be split by. None depends on real rows."""

import numpy as np

from ...tables.units import DAY, HOUR, MINUTE, SECOND
from ..model import features, gaps
from ..model.columns import AS_OTHER_ROW, AS_REFERENCE, EARLIER, FAVOURITE, FRESH, LATEST, NULL, OF_OTHER_ROWS, Design
from .answers import Axis, Coding

# Whole numbers, by each bin's lowest. The last edge ends the grid, and larger values count in the last bin.
HISTORIES_PER_PERSON = np.array([1, 2, 3, 4, 6, 9, 15, 30])
SIZES = np.append(0, np.unique(np.round(1.3 ** np.arange(46)))).astype(int)
MIDDLE_SIZES = ((SIZES[:-1] + SIZES[1:] - 1) / 2).clip(min=1)
RARE_ROWS = np.array([0, 1, 2, 3, 5, 8, 13, 22, 40, 80, 160])
"""Fits of the first format have these in place of `RARE_SHARES`."""
SERIES = np.array([0, 1, 2, 3, 4, 6, 9, 15])
DELAYS = np.array([0, 1, 3, 7, 15, 40])

# Shares, by their edges.
STARTS = np.array([0, 0.01, 0.03, 0.07, 0.13, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1])
LIVES = np.array([0, 0.002, 0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 1])
SESSION_SHARES = np.array([0, 1e-9, 0.08, 0.16, 0.26, 0.38, 0.52, 0.68, 0.82, 0.93, 1])
RARE_SHARES = np.array([0, 1e-9, 1e-3, 0.006, 0.025, 0.06, 0.13, 0.24, 0.38, 0.52, 0.68, 0.82, 0.92, 1 - 1e-9, 1])
"""The first bin is for a history with no rare row, and the last for one with no other."""
PERSISTENCES = np.array([0, 0.25, 0.5, 0.75, 0.95, 1])

TICKS = (DAY, HOUR, MINUTE, SECOND, SECOND // 1000, 1)
MOST_STRETCHES = 26
"""The period is cut into so many, for the trend."""
DAYS_OF_MONTH, DAYS_OF_WEEK = 31, 7

NUMBER_STEPS = (100.0, 10.0, 1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-6, 0.0)
TIME_STEPS = (86400.0, 3600.0, 60.0, 1.0, 0.0)
MAGNITUDES = 2.0 ** (np.arange(-28, 89) / 2)
"""The edges of half octaves. A number is counted by its sign and its magnitude, and a smaller one as zero."""
LEVELS = np.linspace(-3.3, 3.3, 23)
"""Of a history's mean normal score of its amounts."""
SPREADS = (0.5, 0.85)
"""Of their standard deviation. A history with one amount has a class of its own, before these."""
RARE_SPREAD, RARE_LEVEL = 2, 0.4
"""A row of a rare class, such as fraud, has this class of spread, and only this much of its history's level."""
RESIDUALS = np.linspace(-4.2, 4.2, 22)
WAITS = np.array([0, 0.25, 0.6, 1.2, 2.5, 8])
"""Of a new account's age at its first row, in its history's usual intervals."""
BUCKETS = 256
"""An identifier's values are hashed into so many."""

SOURCES = (NULL, FRESH, AS_REFERENCE, OF_OTHER_ROWS, LATEST, FAVOURITE, EARLIER)
"""Each stands also for the sampler's sources up to the next."""
GAP_GROUPS = np.concatenate([
    [gaps.TIE],
    [gaps.IN_SECONDS + bins for bins in (0, 12, 16, 20, 23, 26, 29)],
    np.arange(gaps.IN_TRAFFIC, gaps.IN_PACE, 3),
    [gaps.IN_PACE + bins for bins in (0, 6, 9, 12, 14, 16, 18, 20, 22, 24, 27, 31)],
    [gaps.CODES],
])  # fmt: skip
"""The first code of each group of intervals."""

_QUICK = gaps.QUICK / SECOND
BY_SIZE = Axis("size", (1, 2, 4, 8, 16, 40, 100, 300, 1000, 3000))
BY_ROUGH_SIZE = Axis("size", (2, 6, 20))
BY_START = Axis("start", (3.5, 6.5))
"""By the bin of `STARTS`."""
BY_LATENESS, BY_INTERVAL = Axis("lateness", (0.5, 1.5, 3, 6)), Axis("interval", (1,))
"""See `ages.Beginnings`."""
BY_SPREAD = Axis("spread", (1.5, 2.5))

# Of the timeline, by the names in `model/timeline.py`.
TIMELINE_FEATURES = ("SIZE", "NEEDED_RARE", "PREVIOUS_CLASS", "PREVIOUS_GAP", "GAP")
LONG = 8
"""A history with more rows has all intervals coded as paces but the very shortest. Its codes then mean the same
however busy it is, so the busiest, who are too few to count, can borrow from the others."""
BY_TIMELINE_SIZE = Axis("SIZE", (3, LONG, 30, 120))
BY_NEEDED_RARE = Axis("NEEDED_RARE", (0, 0.12, 0.3, 0.6, 0.999))
BY_RARE_TO_COME = Axis("NEEDED_RARE", (0,))
BY_PREVIOUS_CLASS = Axis("PREVIOUS_CLASS", (0,))
BY_PREVIOUS_GAP = Axis("PREVIOUS_GAP", (_QUICK,))
BY_OWN_GAP = Axis("GAP", (-0.5, _QUICK))

# Of a row, by the names in `model/frames.py`; and of its column, by those in `model/features.py`.
# Not every feature may be added. `RECENT` and `LEVEL` depend on a row's place or a value's code in the whole table, and
# so on other people.
COLUMN_FEATURES = ("REPEATS", "EXTENT", "PREVIOUS")
OFFERS = {"latest": LATEST, "latest of other rows": AS_OTHER_ROW}
"""Further features of a column whose values are remembered: the share of the history's uses that a source offers."""
BY_CLASS = Axis("class", (0,))
BY_FIRST_TRAFFIC = Axis("first traffic", (0.02, 0.1, 0.3))
BY_SERIES = Axis("in series", (1,))
BY_GAP = Axis("gap", (-0.5, _QUICK))
BY_REPEATS = Axis("REPEATS", (-1, 0.01, 0.35, 0.7, 0.88))
_DISTINCT_VALUES = (1, 3, 9)
BY_LATEST = Axis("latest", (0.2, 0.55))
"""Someone who has just strayed from a habit returns to it, and someone who has not stays."""
BY_LATEST_OF_OTHER_ROWS = Axis("latest of other rows", (0.3,))
BY_PREVIOUS = Axis("PREVIOUS", (-0.5, 0.5))
OTHER_COLUMN = "column "
"""With a category's name, the feature that is its code on the same row."""
COMMONEST_CODES = (2.5, 3.5, 4.5)


def by_distinct(coding: Coding) -> Axis:
    """By the number of values that a history has used.

    One that has used all of a category's few values is in a class of its own. It strays to an earlier value as often
    as the others stray to a fresh one.
    """
    all_but_one = len(coding.values) - 1 if len(coding.values) > 1 else np.inf
    return Axis("EXTENT", tuple(np.unique(np.minimum(_DISTINCT_VALUES, all_but_one)).tolist()))


def place_in_block(name: str, design: Design) -> int:
    """The position of one of `COLUMN_FEATURES` or `OFFERS` among the features of this column."""
    if name in OFFERS:
        return features.width_of(design) - features.OFFERS + OFFERS[name] - AS_REFERENCE
    return int(getattr(features, name))


def days_of_short_gaps() -> np.ndarray:
    """(codes,): about how many days each code of an interval stands for, or 0 for a pace."""
    days = np.zeros(gaps.CODES)
    # Each kind has two bins to a doubling. These are their middles, from lowest edges of 2**-4 seconds and 2**-8 days.
    in_seconds, in_traffic = np.arange(gaps.IN_TRAFFIC - gaps.IN_SECONDS), np.arange(gaps.IN_PACE - gaps.IN_TRAFFIC)
    days[gaps.IN_SECONDS : gaps.IN_TRAFFIC] = 2 ** ((in_seconds + 0.5) / 2 - 4) * SECOND / DAY
    days[gaps.IN_TRAFFIC : gaps.IN_PACE] = 2 ** ((in_traffic + 0.5) / 2 - 8)
    return days


def bin_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(values,): the bin whose lower edge each reaches. Values beyond the grid count in its first or last bin."""
    return np.clip(np.searchsorted(edges, values, side="right") - 1, 0, len(edges) - 2)
