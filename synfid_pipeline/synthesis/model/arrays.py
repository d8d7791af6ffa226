"""The model of the columns in flat arrays, as the sampler's kernel reads it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np

from ...compiled import array_type, record
from ..codecs.numbers import BIN, POPULAR
from .columns import (
    MOST_KINDS,
    MOST_REMEMBERED,
    OWN_CODE,
    PRICE_POINTS,
    SOURCES,
    TREES_PER_COLUMN,
    Balance,
    ColumnsModel,
    Design,
    Frame,
    Support,
    Treatment,
)
from .features import OFFERS, ROW_FEATURES, shared_codes, width_of
from .trees import NONE, Forest, first_positions, new_random_state

_FROM_DESIGN = (
    "treatment",
    "codes",
    "remembered",
    "parent",
    "guard",
    "anchor",
    "companion",
    "once_per",
    "total",
    "leaders",
)
COLUMN = record(
    **dict.fromkeys(_FROM_DESIGN, "i4"),
    is_constant="?",
    is_amount="?",
    remembers_only_series="?",
    keeping_kinds="i8",  # A bit for each kind of series that always keeps the value.
    usual_code="i4",
    total_exponent="f8",
    steps="i4",
    sorts="i4",  # Of the rows before this column. 0 if it tells none apart.
    shared_codes="i4",
    shared_values="i4",  # Values are numbered. Those from this number on are one entity's own.
    # Where its parts start, in the features and in the arrays of all columns.
    first_feature="i4",
    first_offer="i4",
    first_code="i4",
    first_step="i4",
    first_term="i4",
    end_term="i4",
    first_shared="i4",
    first_by_parent="i4",
    first_of_guard="i4",
    first_next_sort="i4",
)
CODE = record(once="?", appeal="f4", is_one_value="?", first_ticket=("i4", 2), end_ticket=("i4", 2))
"""The tickets are for rows of the commonest class, and for the others. Of a number, `appeal` is that of a step."""
SUPPORT = record(state="i4", states="i4", first_allowed="i4")
TERM = record(feature="i4", weight="f4")
TICKET = record(traffic="f4", leeway="f4", value="i4")
"""A ticket would do as well within its `leeway` of its traffic."""
CELL = record(value="f8", code="i2", step="i1", source="i1")
"""`value` is a number, a level's code or a world's value, and NaN for null. `source` is NONE if it was not drawn."""
PRICE_LIST = record(
    value=("f8", PRICE_POINTS),
    code=("i2", PRICE_POINTS),
    step=("i1", PRICE_POINTS),
    uses=("i4", PRICE_POINTS),
    length="i4",
    amounts="i4",  # All that were new to their entity.
    listed="i4",
)
BALANCE = record(amount="i4", debit="i4", opening="i4", usual="i4", signed_by="i4", small_debit="f8")
ENTRY = record(value="f8", row="i4", count="i4", appeal="f4", fit="f4", kind_of_row="i4", source="i4")
"""A value that the entity remembers, with its latest row, and the kind of its first. Its chance to be used again is in
proportion to its `count` of uses, its `appeal`, and its `fit`, which is 1 if that row was just like the present one."""
HISTORY = record(
    values="f8",
    singles="f8",
    sum="f8",
    extent="f8",
    repeats="f8",
    round="f8",
    recent="f8",
    remembered="i4",
    origin="i4",
    next_own="i8",
)
"""Of one column. `singles` and `sum` are of the rows outside series. `origin` is the latest earlier row with this row's
value, or NONE."""

BEFORE, AFTER = range(2)
"""The columns of `Rows.balance`."""
FROM_PREVIOUS, FROM_REFERENCE = range(2)
"""The positions in `Memory.unlike`."""
_FEWEST_OUTCOMES = 64
"""`Memory.allowed` is at least so wide, as its lines also serve the trees of sources and of steps."""


class Shared(NamedTuple):
    """The values of one column that entities share."""

    price: np.ndarray
    """(values,): each one's price level, as a normal score."""
    tickets: np.ndarray = np.zeros(0, TICKET)
    """Chances to take up a value at about a time. They are sorted by code, rare class and traffic."""
    ticket_starts: np.ndarray = np.zeros(0, np.int32)
    """(2 * codes + 1,)."""


class Model(NamedTuple):
    columns: Annotated[np.ndarray, array_type(COLUMN)]
    forest: Forest
    codes: Annotated[np.ndarray, array_type(CODE)]
    bins: Annotated[np.ndarray, array_type(BIN)]
    """One for each code. They are empty but for numbers."""
    steps: Annotated[np.ndarray, array_type("f8")]
    popular: Annotated[np.ndarray, array_type(POPULAR)]
    support_starts: Annotated[np.ndarray, array_type("i8")]
    """(trees + 1,)."""
    supports: Annotated[np.ndarray, array_type(SUPPORT)]
    allowed: Annotated[np.ndarray, array_type("?")]
    next_sorts: Annotated[np.ndarray, array_type("i4")]
    terms: Annotated[np.ndarray, array_type(TERM)]
    price: Annotated[np.ndarray, array_type("f4")]
    tickets: Annotated[np.ndarray, array_type(TICKET)]
    balance: Annotated[np.ndarray, array_type(BALANCE)]
    signs: Annotated[np.ndarray, array_type("f8")]
    rates: Annotated[np.ndarray, array_type("f8", 2)]
    """(kinds of series, 2), with zeros for those that are no interest."""

    @classmethod
    def of(cls, model: ColumnsModel, context_features: int, shared: Mapping[int, Shared]) -> Self:
        """Join what each column has into one array of each sort. `columns` tells where each column's share starts.

        Args:
            context_features: How many features the frame has. The columns' own follow them.
            shared: The values of each `WORLD` column, by its position.
        """
        designs = model.designs
        worlds = [shared.get(position, _no_world(design)) for position, design in enumerate(designs)]
        codecs = [design.numbers for design in designs if design.numbers]
        support_starts, supports, allowed = _support_arrays(model.supports, trees=TREES_PER_COLUMN * len(designs))
        balance, signs, rates = _balance_arrays(model.balance)
        return cls(
            columns=_column_records(model, context_features, worlds),
            forest=Forest.of(model.trees),
            codes=_code_records(designs, worlds),
            bins=_bin_records(designs),
            steps=_joined([codec.steps for codec in codecs], "f8"),
            popular=_joined([codec.popular for codec in codecs], POPULAR),
            support_starts=support_starts,
            supports=supports,
            allowed=allowed,
            next_sorts=_joined([design.next_sort.ravel() for design in designs if design.next_sort is not None], "i4"),
            terms=np.array([term for terms in model.terms for term in terms.items()], TERM),
            price=_joined([world.price for world in worlds], "f4"),
            tickets=_joined([world.tickets for world in worlds], TICKET),
            balance=balance,
            signs=signs,
            rates=rates,
        )


class Rows(NamedTuple):
    """A `Frame`, with the cells that are read or filled in."""

    starts: Annotated[np.ndarray, array_type("i8")]
    context: Annotated[np.ndarray, array_type("f4", 2)]
    states: Annotated[np.ndarray, array_type("i2", 2)]
    predecessor: Annotated[np.ndarray, array_type("i4")]
    in_series: Annotated[np.ndarray, array_type("?")]
    is_rare: Annotated[np.ndarray, array_type("?")]
    traffic: Annotated[np.ndarray, array_type("f8")]
    day: Annotated[np.ndarray, array_type("f8")]
    cells: Annotated[np.ndarray, array_type(CELL, 2)]
    """(rows, columns)."""
    balance: Annotated[np.ndarray, array_type("f8", 2)]
    """(rows, 2): the balance before the row, and after it."""

    @classmethod
    def of(cls, frame: Frame, cells: np.ndarray, balance: np.ndarray | None = None) -> Self:
        arrays = [np.require(array, requirements=["C", "W"]) for array in frame]
        return cls(*arrays, cells, np.zeros((len(cells), 2)) if balance is None else balance)  # type: ignore[call-arg]


class Memory(NamedTuple):
    """What the sampler knows as it goes along a history, and arrays to work in."""

    features: Annotated[np.ndarray, array_type("f4")]
    states: Annotated[np.ndarray, array_type("i4")]
    """The frame's, then each column's code, and last the row's sort."""
    histories: Annotated[np.ndarray, array_type(HISTORY)]
    entries: Annotated[np.ndarray, array_type(ENTRY, 2)]
    """(columns, MOST_REMEMBERED), the latest first."""
    code_counts: Annotated[np.ndarray, array_type("i4")]
    """How often the entity has had each code of each column that is no number."""
    last_used: Annotated[np.ndarray, array_type("f8")]
    """The day on which it last had each of those."""
    unlike: Annotated[np.ndarray, array_type("f4")]
    """(2,): the features `UNLIKE_PREVIOUS` and `UNLIKE_REFERENCE` for the row's next cell."""
    settled: Annotated[np.ndarray, array_type(CELL)]
    """For a column that is a function of another, its cell for each shared value of that one. The code is NONE
    until the value is first used. This is kept from one entity to the next."""
    allowed: Annotated[np.ndarray, array_type("?", 2)]
    """(4, outcomes): one line for each tree of a column, and a spare one."""
    price_lists: Annotated[np.ndarray, array_type(PRICE_LIST)]
    """For each shared value of the amount's anchor. They, too, are kept."""
    reserve: Annotated[np.ndarray, array_type("f8")]
    """(1,): what series are about to take from the balance."""
    source_weights: Annotated[np.ndarray, array_type("f8")]
    random: Annotated[np.ndarray, array_type("u8")]

    def settle(self, model: Model, designs: list[Design]) -> None:
        """Give the public values the cells that they have in the real table."""
        for about, design in zip(model.columns, designs, strict=True):
            for first, cells in (
                (about["first_by_parent"], design.by_parent),
                (about["first_of_guard"], design.of_guard),
            ):
                if cells is not None:
                    self.settled[first : first + len(cells)] = cells

    @classmethod
    def of(cls, model: Model, designs: list[Design], frame: Frame, random: np.random.Generator) -> Self:
        """An empty memory, of the sizes that this model and frames like this one need."""
        columns = model.columns
        histories = np.zeros(len(columns), HISTORY)
        histories["next_own"] = columns["shared_values"]  # An entity's own values are numbered after the shared ones.
        settled = np.zeros(_settled_lengths(columns).sum(), CELL)
        settled["code"] = NONE

        features = frame.context.shape[1] + ROW_FEATURES + sum(map(width_of, designs))
        states = frame.states.shape[1] + len(columns) + 1  # The frame's, a code for each column, and the row's sort.
        most_outcomes = max(columns["codes"].max(initial=0), _FEWEST_OUTCOMES)
        return cls(
            features=np.zeros(features, np.float32),
            states=np.zeros(states, np.int32),
            histories=histories,
            entries=np.zeros((len(columns), MOST_REMEMBERED), ENTRY),
            code_counts=np.zeros(len(model.codes), np.int32),
            last_used=np.zeros(len(model.codes)),
            unlike=np.zeros(2, np.float32),
            settled=settled,
            allowed=np.ones((TREES_PER_COLUMN + 1, most_outcomes), bool),
            price_lists=np.zeros(_shared_payees(designs, columns), PRICE_LIST),
            reserve=np.zeros(1),
            source_weights=np.zeros(SOURCES),
            random=new_random_state(random),
        )


def _shared_payees(designs: list[Design], columns: np.ndarray) -> int:
    """How many shared values there are in the column, such as the merchant, by which the amount keeps price lists."""
    anchors = [design.anchor for design in designs if design.is_amount and design.anchor != NONE]
    return sum(columns["shared_values"][anchor] for anchor in anchors if designs[anchor].treatment == Treatment.WORLD)


def _support_arrays(supports: Sequence[Support], trees: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tables of allowed outcomes, flattened.

    Returns:
        (trees + 1,): where each tree's supports start.
        (supports,) of `SUPPORT`, by tree.
        The flags of all their tables, one after another.
    """
    supports = sorted(supports, key=lambda support: support.tree)
    starts = np.searchsorted([support.tree for support in supports], np.arange(trees + 1))
    tables = [support.is_allowed for support in supports]
    records = np.zeros(len(supports), SUPPORT)
    records["state"] = [support.state for support in supports]
    records["states"] = [len(table) for table in tables]
    records["first_allowed"] = first_positions([table.size for table in tables])
    return starts, records, _joined([table.ravel() for table in tables], "?")


def _balance_arrays(balance: Balance | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Model.balance`, `signs` and `rates`. Without a running balance, each field of the first is NONE."""
    fields = tuple(getattr(balance, field, NONE) for field in BALANCE.names or ())
    rates = np.zeros((MOST_KINDS, 2))  # The least and the most interest, for each kind of series.
    if balance:
        for kind, least_and_most in balance.rates.items():
            rates[kind] = least_and_most
    return np.array([fields], BALANCE), np.array(balance.signs if balance else [], float), rates


def _joined(arrays: list[np.ndarray], dtype: np.dtype | str) -> np.ndarray:
    """The arrays as one of this type. There may be none."""
    return np.concatenate([np.zeros(0, dtype), *arrays], dtype=dtype)


def _no_world(design: Design) -> Shared:
    """A category's levels are shared values too, so that other columns can be functions of them."""
    return Shared(np.zeros(design.codes if design.treatment == Treatment.LEVEL else 0, np.float32))


def _column_records(model: ColumnsModel, context_features: int, worlds: list[Shared]) -> np.ndarray:
    """(columns,) of `COLUMN`: each design as plain numbers, and where its data lie in the model's flat arrays."""
    designs = model.designs
    columns = np.zeros(len(designs), COLUMN)
    for field in (*_FROM_DESIGN, "is_constant", "is_amount", "remembers_only_series", "usual_code", "total_exponent"):
        columns[field] = [getattr(design, field) for design in designs]
    for column, design, world in zip(columns, designs, worlds, strict=True):
        column["keeping_kinds"] = sum(1 << kind for kind in design.kept_by_kinds)  # A bit for each.
        column["steps"] = len(design.numbers.steps) if design.numbers else 0
        column["sorts"] = 0 if design.next_sort is None else len(design.next_sort)
        column["shared_codes"] = shared_codes(design)
        column["shared_values"] = len(world.price)
    _set_positions(columns, model, context_features)
    return columns


def _set_positions(columns: np.ndarray, model: ColumnsModel, context_features: int) -> None:
    """Fill in where each column's data start in the flat arrays, in which one column follows another."""
    # Each column has a block of features, after those of the frame and of the row. Its offers come last.
    widths = [width_of(design) for design in model.designs]
    columns["first_feature"] = context_features + ROW_FEATURES + first_positions(widths)
    columns["first_offer"] = columns["first_feature"] + widths - OFFERS

    terms = [len(terms) for terms in model.terms] or [0] * len(columns)  # There are none before they are fitted.
    columns["first_term"] = first_positions(terms)
    columns["end_term"] = columns["first_term"] + terms

    columns["first_code"] = first_positions(list(columns["codes"]))
    columns["first_step"] = first_positions(list(columns["steps"]))
    columns["first_shared"] = first_positions(list(columns["shared_values"]))
    columns["first_next_sort"] = first_positions(list(columns["sorts"] * columns["codes"]))

    # `Memory.settled` has all columns' cells for their parents, and then all those for their guards.
    lengths = _settled_lengths(columns)
    first_settled = first_positions(list(lengths.ravel())).reshape(lengths.shape)
    columns["first_by_parent"], columns["first_of_guard"] = first_settled


def _settled_lengths(columns: np.ndarray) -> np.ndarray:
    """(2, columns): how many cells of `Memory.settled` each has for its parent's values, and for its guard."""
    by_parent = np.where(columns["parent"] == NONE, 0, columns["shared_values"][columns["parent"]])
    return np.stack([by_parent, np.where(columns["guard"] == NONE, 0, columns["shared_values"])])


def _code_records(designs: list[Design], worlds: list[Shared]) -> np.ndarray:
    """Of `CODE`: one for each code of one column after another."""
    records = []
    first_tickets = first_positions([len(world.tickets) for world in worlds])
    for design, world, first_ticket in zip(designs, worlds, first_tickets, strict=True):
        codes = np.zeros(design.codes, CODE)
        codes["once"][design.once] = True
        # A code for which no appeal was fitted has the usual one, of 1.
        codes["appeal"] = np.append(design.appeal, np.ones(design.codes))[: design.codes]

        # An exact number, a category's level and a leader stand for one value. A range or a group stands for many.
        codes["is_one_value"] = design.numbers.is_exact if design.numbers else design.treatment == Treatment.LEVEL
        first_leader = OWN_CODE + 1
        codes["is_one_value"][first_leader : first_leader + design.leaders] = True

        if len(world.ticket_starts):
            # Each code has two runs of tickets: for rows of the commonest class, and for the others.
            starts = first_ticket + world.ticket_starts
            codes["first_ticket"] = starts[:-1].reshape(design.codes, 2)
            codes["end_ticket"] = starts[1:].reshape(design.codes, 2)
        records.append(codes)
    return _joined(records, CODE)


def _bin_records(designs: list[Design]) -> np.ndarray:
    """Of `BIN`: one for each code of each column. Their popular values are renumbered for `Model.popular`."""
    records, popular_before = [], 0
    for design in designs:
        bins = design.numbers.bins.astype(BIN) if design.numbers else np.zeros(design.codes, BIN)
        bins["first_popular"] += popular_before
        bins["end_popular"] += popular_before
        popular_before += len(design.numbers.popular) if design.numbers else 0
        records.append(bins)
    return _joined(records, BIN)
