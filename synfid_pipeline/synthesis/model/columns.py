"""The model of a table's columns: how each is drawn, given the row's context and the columns before it.

A cell is drawn in up to three steps, each with a tree:

1. its *source*: null, a fresh value, or one that the entity has had before;
2. for a fresh number, its *step*: whether it is in cents, whole or a multiple of 50;
3. for any fresh value, its *code*: a category's level, a number's bin, or a group of the world's values.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Ints, Longs
from ..codecs.numbers import NumberCodec
from ..stored import Array, Stored
from .trees import NONE, Tree

SOURCE_TREE, STEP_TREE, CODE_TREE = range(3)
TREES_PER_COLUMN = 3

# The sources. A value of the entity's own past has the first of these that applies to it.
NULL = 0
FRESH = 1
OVERDRAWING = 2
"""A fresh amount that leaves the balance below zero."""
NEARLY = 3
"""An amount within `NEAR` of the one on the reference row or, without such a row, on the row before."""
LISTED = 4
"""One of the first `PRICE_POINTS` amounts that any entity paid at this payee."""
MULTIPLE = 5
"""The first of a source for each of `RATIOS`: so many times the series' last amount, as a salary with its bonus is."""
RATIOS = (1.5, 1 / 1.5, 2.0, 0.5)
AS_REFERENCE = MULTIPLE + len(RATIOS)
"""As on the row before in its series or, outside a series, on the most alike row with the same payee."""
AS_OTHER_ROW = AS_REFERENCE + 1
"""The latest value, if the entity first used it on another kind of row: of another class, or another type."""
OF_OTHER_ROWS = AS_REFERENCE + 2
"""An earlier value of that sort."""
LATEST = AS_REFERENCE + 3
FAVOURITE = AS_REFERENCE + 4
EARLIER = AS_REFERENCE + 5
"""The first of `EARLIER_RANGES` sources, by how many other values were used since: 1, 2 to 3, 4 to 7, and so on."""
EARLIER_RANGES = 7
SOURCES = EARLIER + EARLIER_RANGES

NEAR = 0.06
PRICE_POINTS = 6
MOST_REMEMBERED = 256
OWN_CODE = 1
"""Of a `WORLD` column: a new value that no other entity has."""


KIND_STATE = 5
"""Among a frame's states, the position of the kind of a row's series."""
SORT_STATE = -1
"""The last of all states: the row's kind of series, small categories and nulls so far, in one number.

Before the first column it is 1 plus the kind.
"""
RARE_SORT = 0
"""It stands for every sort that too few people have. As it is a mixture, it rules nothing out."""
MOST_KINDS = 32
"""With the kind 0, of the rows outside series."""


class Treatment(IntEnum):
    """What a code stands for."""

    LEVEL = 0
    NUMBER = 1
    WORLD = 2


LEVEL, NUMBER, WORLD = int(Treatment.LEVEL), int(Treatment.NUMBER), int(Treatment.WORLD)
"""As plain numbers, for the compiled sampler."""


class Design(Stored):
    """How one column is drawn. Other columns are given by their positions."""

    name: str
    treatment: Treatment
    codes: int
    numbers: NumberCodec | None = None
    is_constant: bool = False
    """Whether it is drawn once for each entity."""
    is_summary: bool = False
    """Whether it only sums up a later column, and so rules no outcome out."""
    is_amount: bool = False
    """Whether the sources `NEARLY`, `LISTED` and `MULTIPLE` are open to it."""
    remembered: int = 0
    """How many of its latest values an entity may return to."""
    remembers_only_series: bool = False
    """Whether those are only the values of its series."""
    parent: int = NONE
    """An earlier column that this one is a function of."""
    guard: int = NONE
    """An earlier, constant column that is a function of this one, as a customer's region is of the shop."""
    anchor: int = NONE
    """The earlier column, such as the payee, whose value the reference row shares."""
    companion: int = NONE
    """The earlier column whose codes tell kinds of row apart."""
    once_per: int = NONE
    """An earlier column within whose value this one's do not repeat, as products within an order."""
    kept_by_kinds: list[int] = []
    """The kinds of series that always keep its value, as all do their payee, and a standing order its amount."""
    once: list[int] = []
    """The codes that an entity has at most once."""
    total: int = NONE
    """The constant column with the entity's total of this one outside its series; see `state.contribution`."""
    total_exponent: float = 1
    """That column holds the total over the entity's size to this power, which hardly depends on the size."""
    usual_code: int = NONE
    """A category's commonest or, of a number that is often null, that code. The total then counts the other rows."""
    leaders: int = 0
    """Of a `WORLD` column: how many of its values have codes of their own. Those follow `OWN_CODE`."""
    appeal: list[float] = []
    """How much likelier than others a remembered value is to be used again: by a number's step, or else by code."""
    by_parent: Array | None = None
    """This column's `arrays.CELL` for each public value of the parent, where that may be written too."""
    of_guard: Array | None = None
    """The guard's cell for each public value of this column, likewise."""
    next_sort: Array | None = None
    """(sorts, codes): the row's sort after this column, given the one before. See `fitting/row_sorts.py`."""


class Support(Stored):
    """The outcomes of one tree that real rows have together with each state of something known."""

    tree: int
    state: int
    """A position among the frame's states and then the columns' codes, or `SORT_STATE`."""
    is_allowed: Array
    """(states, outcomes)."""


class Balance(Stored):
    """A running balance, which is part of a history's state."""

    amount: int
    opening: int
    """The constant column with the balance before the first row."""
    usual: int = NONE
    """The constant column with the entity's mean balance."""
    small_debit: float = 0
    """A row is no debit, unless it overdraws, where less than this may be spent."""
    debit: int = NONE
    """A second column of amounts, which is subtracted."""
    signed_by: int = NONE
    signs: list[float] = [1.0]
    """What the amount is multiplied by, for each code of the column `signed_by`."""
    rates: dict[int, tuple[float, float]] = {}
    """For each kind of series that is interest: the least and the most of its amount over the mean balance."""


class ColumnsModel(Stored):
    designs: list[Design]
    trees: list[Tree] = []
    """`TREES_PER_COLUMN` for each column."""
    supports: list[Support] = []
    terms: list[dict[int, float]] = []
    """For each column, the weights of the features in a linear guess at a number's score."""
    balance: Balance | None = None


class Frame(NamedTuple):
    """What is known of the rows before their columns are drawn. Each entity's rows are together, in time order."""

    starts: Longs
    """(entities + 1,)."""
    context: np.ndarray
    """(rows, features) of float32."""
    states: np.ndarray
    """(rows, states) of int16: small codes, such as the row's class, on which some outcomes never occur."""
    predecessor: Ints
    """(rows,): the row before in the same series, or NONE."""
    in_series: np.ndarray
    """(rows,): whether the row is in one."""
    is_rare: np.ndarray
    """(rows,): whether the row's class is not the commonest."""
    traffic: Floats
    """(rows,): the share of all traffic that has passed."""
    day: Floats
    """(rows,): the time, in days."""

    @property
    def kinds(self) -> Ints:
        """(rows,): the kind of each one's series, and 0 outside any."""
        return self.states[:, KIND_STATE].astype(np.int32) if self.states.size else np.zeros(len(self.day), np.int32)

    @classmethod
    def plain(cls, context: list[np.ndarray], starts: Longs | None = None) -> "Frame":
        """For rows with no times, given each feature of their context. Without `starts`, each row stands alone."""
        rows = len(context[0])
        return cls(
            np.arange(rows + 1) if starts is None else starts,
            np.column_stack(context).astype(np.float32),
            np.zeros((rows, 0), np.int16),
            np.full(rows, NONE, np.int32),
            np.zeros(rows, bool),
            np.zeros(rows, bool),
            np.zeros(rows),
            np.zeros(rows),
        )
