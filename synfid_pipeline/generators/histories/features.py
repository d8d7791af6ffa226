"""What the trees may know when a part of a row is drawn: one vector of floats, whose stretches have named fields.

A *part* is a column that the model draws, and its *levels* are its different real values. `Model.parts` has a record
for each. A number's *score* is its quantile on a normal scale, and *traffic* is time as the share of all rows so far.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ...compiled import array_type, record
from .records import Model

TIME_BEFORE = (
    "position",  # The entity's rows so far.
    "size",  # All of its rows.
    "rows_left",
    "budget",  # The shares of its rows that will follow a pause, and another on the same day.
    "second_budget",
    "pauses_left",  # Of the first budget, in rows and as a share of the rows left.
    "pause_rate_left",
    "room",  # The log of the traffic still to come, per row left.
    "last_traffic",  # The share of all traffic that had passed at the previous row.
    "last_hour",
    "last_weekday",
    "last_gap",  # The last three gaps, in seconds.
    "second_gap",
    "third_gap",
    "last_pace",  # In logs, as are the next two.
    "mean_pace",
    "recent_pace",
    "hurry",  # The log of the room, over the traffic that the entity's gaps have taken on average.
    "pause_rate",  # The share of its gaps that were under two hours.
    "session",  # Its rows since the last longer gap.
    "rows_today",
    "usual_within_day",  # The mean of where its days' first rows lie in those days' traffic.
    "last_within_day",
    "count_10m",  # Counts of its rows that fade with these half-lives.
    "count_1h",
    "count_1d",
    "count_7d",
    "count_60d",
)
DAY_KNOWN = ("days_skipped", "weekday")
TIME_KNOWN = ("gap", "pace", "hour", "traffic", "since_first")

PART_BEFORE = (
    "budget",
    "second_budget",
    "left",  # Of a class's or a category's first budget, in rows and as a share of the rows left.
    "rate_left",
    "last_move",
    "last_score",  # For a category, the value's popularity.
    "mean_score",
    "score_variance",
    "recent_score",  # A mean that fades over a few rows.
    "highest_score",
    "since_high",  # Seconds from the last row with a high score, or of a rare class, to the previous row.
    "distinct",  # The different values that the entity has had.
    "new_rate",  # The share of its rows with each move.
    "same_rate",
    "null_rate",
    "recent_new_rate",
    "run",  # Rows since the value changed.
    "last_share",  # The latest value's share of the entity's rows.
    "top_share",  # Its favourite's.
)
PART_CONTEXT = (
    "usual_score",  # The entity's mean score in this row's class.
    "expected_score",  # What a linear regression on the other features predicts.
    "excess_6h",  # How far its latest scores lay above the usual one, in sums that fade with these half-lives.
    "excess_4d",
    "last_lift",  # How well the latest value suits this row's hour and class.
    "surroundings",  # What other entities do at this time. See `Model.surroundings`.
)
PART_KNOWN = ("move", "score")
CATEGORY_KNOWN = (
    "popularity",
    "share",  # Of the entity's earlier rows.
    "typical_amount",  # The value's traits.
    "first_axis",
    "second_axis",
    "last_amount",  # The score of the amount when the entity last had this value.
)

TIME_FEATURES = record(**dict.fromkeys(TIME_BEFORE + DAY_KNOWN + TIME_KNOWN, "f4"))
PART_FEATURES = record(**dict.fromkeys(PART_BEFORE + PART_CONTEXT + PART_KNOWN + CATEGORY_KNOWN, "f4"))
UNKNOWN = -99.0
"""Below every score and logarithm, so that one split parts it from them."""

HABIT = record(
    first_slot="i8",  # Where the part's values start in `Memory.uses`.
    latest_row="i8",  # The entity's latest row with a value.
    high_time="i8",
    values="i4",  # Its rows with a value.
    top_count="i4",
    class_rows=("i4", 2),  # Those rows, and their scores' sum, in the commonest class and in the others.
    class_total=("f8", 2),
)
USE = record(count="i4", latest_row="i4")
PROGRESS = record(first_row="i8", days="i8", random="u8", rare_class="i8", day_part="i8")
"""Of the entity in hand: its first row, its days with a row, its random stream, and the row's class and hour."""


class Memory(NamedTuple):
    """What one thread remembers of the entity in hand."""

    vector: Annotated[np.ndarray, array_type("f4")]
    """The features, as the trees read them."""
    time: Annotated[np.ndarray, array_type(TIME_FEATURES)]
    """The vector's first stretch, as one record."""
    parts: Annotated[np.ndarray, array_type(PART_FEATURES)]
    """The rest of the vector, as a record per part."""
    progress: Annotated[np.ndarray, array_type(PROGRESS)]
    habits: Annotated[np.ndarray, array_type(HABIT)]
    """(parts,)"""
    uses: Annotated[np.ndarray, array_type(USE)]
    """Per category, a slot for each level, and then one for each row that may bring a value of the entity's own."""
    first_uses: Annotated[np.ndarray, array_type("i4", 2)]
    """(parts, rows): the rows that brought each of the entity's values."""


_TIME_WIDTH = TIME_FEATURES.itemsize // 4
_PART_WIDTH = PART_FEATURES.itemsize // 4


def feature_count(parts: int) -> int:
    """The length of the vector for so many parts."""
    return _TIME_WIDTH + parts * _PART_WIDTH


def time_features(*names: str) -> list[int]:
    """Their positions in the vector."""
    return [(TIME_BEFORE + DAY_KNOWN + TIME_KNOWN).index(name) for name in names]


def part_features(part: int, *names: str) -> list[int]:
    """Their positions in the vector."""
    fields = PART_BEFORE + PART_CONTEXT + PART_KNOWN + CATEGORY_KNOWN
    return [feature_count(part) + fields.index(name) for name in names]


def new_memory(model: Model, longest_history: int) -> Memory:
    """An empty memory for entities of up to `longest_history` rows."""
    parts = len(model.parts)
    vector = np.zeros(feature_count(parts), np.float32)
    slots = np.where(model.parts["is_category"], model.parts["levels"] + longest_history, 0)
    habits = np.zeros(parts, HABIT)
    habits["first_slot"] = np.cumsum(slots) - slots
    return Memory(
        vector=vector,
        time=vector[:_TIME_WIDTH].view(TIME_FEATURES),
        parts=vector[_TIME_WIDTH:].view(PART_FEATURES),
        progress=np.zeros(1, PROGRESS),
        habits=habits,
        uses=np.zeros(slots.sum(), USE),
        first_uses=np.zeros((parts, longest_history), np.int32),
    )
