"""Fits the model of a table's columns to their codes.

Each column has up to three trees: for a cell's *source* (null, fresh or a repeat), a number's *step* (cents, tens)
and its *code*. A column's features form a *block*.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs, in_parallel
from ...schema.holders import FEWEST_PEOPLE, Noise, holders
from ..codecs.numbers import NULL_CODE
from ..model import features as feature
from ..model.arrays import Memory, Model, Rows, Shared
from ..model.columns import (
    AS_REFERENCE,
    CODE_TREE,
    FRESH,
    MOST_KINDS,
    OVERDRAWING,
    SOURCE_TREE,
    SOURCES,
    STEP_TREE,
    TREES_PER_COLUMN,
    Balance,
    ColumnsModel,
    Design,
    Frame,
    Treatment,
)
from ..model.sampler import walk
from ..model.trees import NONE, Tree
from .examples import Examples, Outcomes
from .growing import either, grow
from .supports import NEAR_COLUMNS, earlier_columns, with_supports

_MOST_EXAMPLES, _MOST_FEATURE_CELLS = 150_000, 40_000_000
"""A larger table, or a wider one, lends a sample of its rows to the trees."""
_NEVER = 0.01
"""A series never changes a value if it does so on less than this share of its rows."""
_ROWS_PER_TERM, _RIDGE = 10, 10
"""A linear guess needs so many rows for each of its weights, and shrinks them by this penalty."""
_APPEAL_PRIOR = 30
"""In repeats. It keeps a few people from setting an appeal."""
_OWN_CLASS_SHARE = 0.03
"""An exact number with this share of the rows is a class of its own in the search for splits."""


class Encoded(NamedTuple):
    """A real column as the model reads it."""

    design: Design
    cells: np.ndarray
    """(rows,) of `CELL`, without their sources."""
    price: Floats | None = None
    """(values,), of a `WORLD` column."""


def fit_columns(
    columns: Sequence[Encoded],
    frame: Frame,
    person: Ints,
    noise: Noise,
    name: str,
    *,
    nominal_context: Sequence[int] = (),
    linear_context: Sequence[int] = (),
    balance: tuple[Balance, np.ndarray] | None = None,
) -> ColumnsModel:
    """The model of these columns, in their order.

    Args:
        person: (rows,). Each one's rows are together.
        name: It tells this table's noise from another's.
        linear_context: The features of the frame that a number's score may rise or fall with evenly.
        balance: A running balance, and its real values as in `Rows.balance`.
    """
    if not columns:
        return ColumnsModel(designs=[])
    random = noise.stream("columns", name)
    rows = Rows.of(frame, np.column_stack([column.cells for column in columns]), balance and balance[1])
    designs = [_with_keeping_kinds(column, frame, person) for column in columns]
    designs, supports = with_supports(designs, rows.cells, frame, person, noise, name)
    model = ColumnsModel(designs=designs, supports=supports, balance=balance and balance[0])
    shared = {position: Shared(column.price) for position, column in enumerate(columns) if column.price is not None}
    width = frame.context.shape[1] + sum(map(feature.width_of, designs))
    chosen = sample_rows(np.diff(frame.starts), min(_MOST_EXAMPLES, _MOST_FEATURE_CELLS // width), random)

    # The linear guesses and the values' appeal are fitted to a first pass, and change the features of the second.
    features, blocks = _observed(model, frame, rows, shared, chosen)
    cells = rows.cells[chosen]
    terms = [_fit_terms(designs, blocks, position, features, cells, linear_context) for position in range(len(designs))]
    designs = [_with_appeal(design, cells[:, position]) for position, design in enumerate(designs)]
    model = model.model_copy(update={"terms": terms, "designs": designs})
    if any(terms) or any(design.appeal for design in designs):
        features, _ = _observed(model, frame, rows, shared, chosen)

    examples = Examples.of(features, [*nominal_context, *_nominal_features(designs, blocks)], person[chosen])
    del features
    in_series = frame.in_series[chosen]
    summaries = [block for design, block in zip(designs, blocks, strict=True) if design.is_summary]
    of_summaries = {block + offset for block in summaries for offset in range(feature.CONSTANT_WIDTH)}

    def tree_for(number: int) -> Tree:
        position, which = divmod(number, TREES_PER_COLUMN)
        known = _known_features(designs, blocks, position, which)
        design, its_cells = designs[position], cells[:, position]
        if design.is_constant or not in_series.any():
            return _grow(examples, known, design, which, its_cells)
        # A series begins seldom and then weighs much, so it gets a tree of its own, which no total can sway.
        of_singles = _grow(examples, known, design, which, _only(its_cells, ~in_series))
        known = sorted({*known} - of_summaries)
        of_series = _grow(examples, known, design, which, _only(its_cells, in_series))
        return either(frame.context.shape[1] + feature.IN_SERIES, of_singles, of_series)

    trees = in_parallel(tree_for, range(TREES_PER_COLUMN * len(designs)), rows=len(chosen) * len(designs))
    return model.model_copy(update={"trees": trees})


def sample_rows(sizes: Longs, most: int, random: np.random.Generator) -> Longs:
    """About `most` rows of entities with these sizes. Long histories are thinned first, and keep their first rows."""
    if sizes.sum() <= most:
        return np.arange(sizes.sum())
    each = most / len(sizes)
    for _ in range(30):  # Towards the number of rows that, as a limit for each entity, gives `most` in all.
        each *= most / np.minimum(sizes, each).sum()
    chance = np.repeat(each / np.maximum(sizes, 1), sizes)
    chance[(np.cumsum(sizes) - sizes)[sizes > 0]] = each
    return np.flatnonzero(random.random(len(chance)) < chance)


def places_of(chosen: Longs, rows: int) -> Ints:
    """(rows,): each one's position among the chosen, or NONE."""
    place = np.full(rows, NONE, np.int32)
    place[chosen] = np.arange(len(chosen))
    return place


def _observed(
    model: ColumnsModel, frame: Frame, rows: Rows, shared: Mapping[int, Shared], chosen: Longs
) -> tuple[np.ndarray, Ints]:
    """Note the cells' sources. Returns the chosen rows' features as (features, rows), and each column's first."""
    arrays = Model.of(model, frame.context.shape[1], shared)
    memory = Memory.of(arrays, model.designs, frame, np.random.default_rng(0))
    features = np.empty((len(memory.features), len(chosen)), np.float32)
    walk(arrays, memory, rows, False, places_of(chosen, len(rows.cells)), features)
    return features, arrays.columns["first_feature"]


def _only(cells: np.ndarray, is_wanted: Flags) -> np.ndarray:
    """The cells, where the others count as not drawn."""
    cells = cells.copy()
    cells["source"][~is_wanted] = NONE
    return cells


def _with_keeping_kinds(column: Encoded, frame: Frame, person: Ints) -> Design:
    """The column's design, with the kinds of series that never change its value."""
    follows = np.flatnonzero(frame.predecessor != NONE)
    if len(follows) == 0:
        return column.design
    values = np.nan_to_num(column.cells["value"], nan=np.inf)
    changes = values[follows] != values[frame.predecessor[follows]]
    kind = frame.kinds[follows]
    is_kept = np.bincount(kind, changes) < _NEVER * np.bincount(kind)
    is_kept &= holders(kind, person[follows], len(is_kept)) >= FEWEST_PEOPLE
    kinds = np.arange(MOST_KINDS) if changes.mean() < _NEVER else np.flatnonzero(is_kept)
    return column.design.model_copy(update={"kept_by_kinds": kinds.tolist()})


def _fit_terms(
    designs: list[Design], blocks: Ints, position: int, features: np.ndarray, cells: np.ndarray, context: Sequence[int]
) -> dict[int, float]:
    """A ridge regression of a number's score on what is known before it. Returns each feature's weight, unless it is 0.

    Args:
        blocks: (columns,): each one's first feature.
        position: That of the column.
        features: (features, rows).
        cells: (rows, columns).
        context: The features of the frame that may be used.
    """
    design, own = designs[position], cells[:, position]
    is_fresh = _is_fresh(own)
    used = [*context, *_linear_features(designs, blocks, position)]
    if not design.numbers or not used or is_fresh.sum() < _ROWS_PER_TERM * len(used):
        return {}
    known = features[used][:, is_fresh].astype(float)
    known[known == feature.MISSING] = 0
    known -= known.mean(axis=1, keepdims=True)
    score = design.numbers.bins["score"][own["code"][is_fresh]]
    weights = np.linalg.solve(known @ known.T + _RIDGE * np.eye(len(used)), known @ score).round(2)
    return {int(each): float(weight) for each, weight in zip(used, weights, strict=True) if weight}


def _linear_features(designs: list[Design], blocks: Ints, position: int) -> list[int]:
    """The features that this column's score may follow evenly: earlier scores and price levels, and its own past."""
    linear = []
    for other in earlier_columns(position):
        if designs[other].treatment == Treatment.NUMBER:
            linear.append(blocks[other] + feature.CURRENT)
        elif designs[other].treatment == Treatment.WORLD:
            linear.append(blocks[other] + feature.LEVEL)
    if not designs[position].is_constant:
        of_own_past = feature.NEEDED, feature.MEAN, feature.PREVIOUS, feature.REFERENCE
        linear += [blocks[position] + offset for offset in of_own_past]
    return linear


def _is_fresh(cells: np.ndarray) -> Flags:
    """Whether each cell's value would be drawn anew, and not be null or be taken from an earlier row."""
    return np.asarray((cells["source"] == FRESH) | (cells["source"] == OVERDRAWING))


def _with_appeal(design: Design, cells: np.ndarray) -> Design:
    """The design, with how much likelier than usual a repeat is: by a number's step, or else by code.

    Round amounts are repeated more than others, and so are the largest merchants.
    """
    cells = cells[cells["source"] >= FRESH]
    is_repeat = cells["source"] >= AS_REFERENCE
    if not design.remembered or not is_repeat.any():
        return design
    sort = cells["step" if design.numbers else "code"]
    appeal = (np.bincount(sort, is_repeat) + _APPEAL_PRIOR) / (np.bincount(sort) * is_repeat.mean() + _APPEAL_PRIOR)
    return design.model_copy(update={"appeal": appeal.round(1).clip(min=0.1).tolist()})


def _nominal_features(designs: list[Design], blocks: Ints) -> list[int]:
    """The columns' features that are codes with no order. `blocks` has each column's first feature."""
    nominal = []
    for design, block in zip(designs, blocks, strict=True):
        offsets = [] if design.numbers else [feature.CURRENT, feature.DETAIL, feature.PREVIOUS, feature.REFERENCE]
        offsets += [feature.PREVIOUS_SOURCE, feature.REFERENCE_SOURCE]
        nominal += [block + offset for offset in offsets if offset < feature.width_of(design)]
    return nominal


def _known_features(designs: list[Design], blocks: Ints, position: int, which: int) -> list[int]:
    """The features that are set when this tree of this column is asked."""
    known = list(range(blocks[0]))  # Those of the frame and of the row come before the first column's block.

    # The earlier columns' cells on this row, and on the row before.
    for other in earlier_columns(position):
        known += range(blocks[other], blocks[other] + feature.CONSTANT_WIDTH)
        if not designs[other].is_constant:
            known.append(blocks[other] + feature.PREVIOUS)

    # The column's own past, a number's expected score and, once it is drawn, its step.
    design, block = designs[position], blocks[position]
    known += range(block + feature.CONSTANT_WIDTH, block + feature.width_of(design))
    if design.numbers:
        known.append(block + feature.LEVEL)
        if which == CODE_TREE:
            known.append(block + feature.DETAIL)

    # The next few columns' cells on the row before.
    later = range(position + 1, min(position + NEAR_COLUMNS, len(designs)))
    return known + [blocks[other] + feature.PREVIOUS for other in later if not designs[other].is_constant]


def _grow(examples: Examples, known: list[int], design: Design, which: int, cells: np.ndarray) -> Tree:
    """One of a column's trees, from the `known` features. `which` is `SOURCE_TREE`, `STEP_TREE` or `CODE_TREE`."""
    if which == SOURCE_TREE:
        source = cells["source"].astype(np.int32)
        return grow(examples, known, source, Outcomes.nominal(np.bincount(source[source >= 0], minlength=SOURCES)))

    # A step and a code are drawn only for a fresh value.
    is_fresh = _is_fresh(cells)
    if which == STEP_TREE:
        value = cells["step"].astype(np.int32)
        steps = len(design.numbers.steps) if design.numbers else 1
        outcomes = Outcomes.nominal(np.bincount(value[is_fresh], minlength=steps))
    else:
        value = cells["code"].astype(np.int32)
        outcomes = _codes_as_outcomes(design, np.bincount(value[is_fresh], minlength=design.codes))
    tree = grow(examples, known, np.where(is_fresh, value, NONE), outcomes)
    if tree.chances.any():
        return tree
    return grow(examples, [], np.where(cells["code"] != NULL_CODE, value, NONE), outcomes)  # Too few were fresh.


def _codes_as_outcomes(design: Design, counts: np.ndarray) -> Outcomes:
    """The column's codes, which have these counts, in classes. A number's have an order, and others' have none."""
    codec = design.numbers
    if not codec:
        return Outcomes.nominal(counts)
    is_apart = codec.is_exact & (counts > _OWN_CLASS_SHARE * counts.sum())
    # Round amounts are kept from sharing a class with ranges, if there are both. The first bin is the null's.
    has_both = len(codec.steps) > 1 and not codec.is_exact[1:].all()
    outcomes = Outcomes.ordered(counts, is_apart, codec.is_exact if has_both else False)
    return outcomes._replace(smoothing=codec.bins["smoothing"])
