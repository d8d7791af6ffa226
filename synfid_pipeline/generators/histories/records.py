"""The arrays that the kernels share. A `part` is a column that the model draws, and a `level` one of its values."""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from ...compiled import array_type, record

SAME, EARLIER, NEW, NULL = range(4)
"""A row's move in a part: it repeats the entity's latest value, returns to an earlier one, has a new one, or none."""
NONE = -1
"""A null level, or no such part or row."""

TIME_BUDGET, START, GAP, HOUR = range(4)
"""The questions about time, each answered by a tree: its budget, when the first row is, when the next, and when
in its day."""
BUDGET, FIRST_ROW, LATER_ROW, NEW_VALUE = range(4)
"""The questions about each part. For a category, a later row's donor gives the move, and another one a new value."""
QUESTIONS_PER_PART = 4
QUESTIONS_ABOUT_TIME = 4

DAY_PARTS = 8

PART = record(
    is_category="u1",
    is_class="u1",
    constant="u1",  # It keeps one value per entity.
    first_level="i8",  # Where its levels start in `Model.levels`.
    levels="i4",
    parent="i4",  # An earlier part that it is a function of, or NONE.
    parent_map="i8",  # Where that function starts in `Model.maps`.
    first_guard="i4",  # Its stretch of `Model.guards`.
    end_guard="i4",
)

GUARD = record(child="i4", map="i8")
"""An earlier part that is a function of this one, and so limits the values that this one may take."""

LEVEL = record(
    score="f4",  # For a number its normal score, and for a class its rank by size.
    popularity="f4",  # The log of the share of entities that hold it.
    share="f4",  # Of the rows.
    shared="f4",  # The chance that an entity which draws it shares it with others, and gets no value of its own.
    traits="i4",  # Its row in `Model.traits`. Row 0 says nothing, and stands for every rare level.
    is_price_point="u1",
)

TRAITS = record(
    amount="f4",  # The mean score of its rows' amounts.
    first_axis="f4",  # The first two principal components of its rows' means in all columns.
    second_axis="f4",
    hour_lift=("f4", DAY_PARTS),  # The log of how much commoner it is in each part of the day than overall.
    class_lift=("f4", 2),  # The same for the commonest class, and for all others.
)

TIME_DONOR = record(
    gap="i8",  # Microseconds since the entity's previous row.
    pace="f4",  # The gap in traffic, over what the entity's remaining rows would each get. See `remembering.pace_of`.
    within_day="f4",  # The share of its day's traffic that came before it.
    in_seconds="u1",  # The gap is a pause within a session, which does not stretch when traffic is thin.
    public="u1",  # Enough entities have exactly this gap.
)

DONOR = record(
    level="i4",
    lag="i4",  # Rows since the entity last had this value, or 0.
    share="f4",  # The log of the value's share of the entity's earlier rows.
    age="f4",  # The log of the seconds since it last had the value.
    lift="f4",  # How well the value suits the row's hour and class.
    expected="f4",  # A number's score, as `expecting.py` predicts it.
    residual="f4",  # What that leaves.
    spread="f4",  # The standard deviation of its entity's scores, or `features.UNKNOWN`.
    move="u1",
    same_class="u1",  # The entity last had the value on a row of the same class.
    crowd="u1",  # 0, or which of `crowds.REACHES` explains the value, counted from 1.
)

TERM = record(feature="i4", weight="f4")

NODE = record(feature="i4", threshold="f4", left="i4", right="i4")
"""A split sends features at or under the threshold left. A leaf has the feature NONE, and its donors are
`Model.members[left:right]`."""

CROWD_POOL = record(start_time="i8", first="i4", end="i4")
"""From this time on, a row that joins a crowd takes one of `Model.crowd_levels[first:end]`."""

SETTINGS = record(
    start="i8",  # The local time at which the clock's first cell starts, in microseconds.
    cell="i8",  # A cell's length.
    tick="i8",  # The resolution of the times.
    label="i4",  # The part with this role, or NONE.
    amount="i4",
)


class Model(NamedTuple):
    """All that the kernels read."""

    settings: Annotated[np.ndarray, array_type(SETTINGS)]
    """One record."""
    traffic: Annotated[np.ndarray, array_type("f8")]
    """(cells + 1,): the share of all rows that come before each of the clock's cells."""
    period: Annotated[np.ndarray, array_type("i4")]
    """(cells,): the pool of real rows, consecutive in time, that each cell belongs to."""
    surroundings: Annotated[np.ndarray, array_type("f4", 2)]
    """(periods, parts): the share of rows that join a crowd or, for the label, are not of the commonest class."""
    parts: Annotated[np.ndarray, array_type(PART)]
    guards: Annotated[np.ndarray, array_type(GUARD)]
    maps: Annotated[np.ndarray, array_type("i4")]
    """Functions between parts, end to end: for each level of the parent, the child's level."""
    levels: Annotated[np.ndarray, array_type(LEVEL)]
    traits: Annotated[np.ndarray, array_type(TRAITS)]
    time_donors: Annotated[np.ndarray, array_type(TIME_DONOR)]
    """(donors,)"""
    donors: Annotated[np.ndarray, array_type(DONOR, 2)]
    """(parts, donors)"""
    budgets: Annotated[np.ndarray, array_type("f4", 3)]
    """(first rows, parts + 1, 2): those of the entities of the first donors, which are first rows. See `budgets.py`."""
    sizes: Annotated[np.ndarray, array_type("i8")]
    """(first rows,): those entities' numbers of rows."""
    elasticities: Annotated[np.ndarray, array_type("f8")]
    """(parts + 1,)"""
    terms: Annotated[np.ndarray, array_type(TERM, 3)]
    """(parts, class, terms): the regression for a number's expected score."""
    roots: Annotated[np.ndarray, array_type("i4")]
    """(questions,): each tree's first node."""
    nodes: Annotated[np.ndarray, array_type(NODE)]
    members: Annotated[np.ndarray, array_type("i4")]
    crowds: Annotated[np.ndarray, array_type("i4", 4)]
    """(parts, class, reach, 2): a stretch of `crowd_pools`. The class is 0 for the commonest, and 1 for the others."""
    crowd_pools: Annotated[np.ndarray, array_type(CROWD_POOL)]
    crowd_levels: Annotated[np.ndarray, array_type("i4")]


class HistoryRows(NamedTuple):
    """Histories, real or drawn, laid out entity by entity and each in time order."""

    starts: Annotated[np.ndarray, array_type("i8")]
    """(entities + 1,): each entity's first row."""
    time: Annotated[np.ndarray, array_type("i8")]
    """(rows,): microseconds on the local clock."""
    level: Annotated[np.ndarray, array_type("i4", 2)]
    """(rows, parts)"""
    origin: Annotated[np.ndarray, array_type("i4", 2)]
    """(rows, parts): NONE where the value is the level itself. Otherwise the value is the entity's own, made after the
    level's likeness, and this is the row that first had it."""


Donor: TypeAlias = Any
"""One record of `DONOR`. Within a kernel its fields are attributes, as are those of the next two."""
Level: TypeAlias = Any
"""Of `LEVEL`."""
Use: TypeAlias = Any
"""Of `features.USE`."""
Matrix = Annotated[np.ndarray, array_type("f4", 2)]
Budgets = Annotated[np.ndarray, array_type("f4", 3)]
Nodes = Annotated[np.ndarray, array_type(NODE)]
