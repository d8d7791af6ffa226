"""Describes each level by numbers, so that trees can split on a category with thousands of values.

A *part* is a column that the model draws, and a *level* the code of one of its values, or -1 for null. A level is
*public* if at least `FEWEST_ENTITIES` entities hold it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from ...compiled import Flags, Floats, Ints, Longs, in_parallel
from ...tables.units import DAY
from .expecting import price_points
from .plan import Part
from .pooling import FEWEST_ENTITIES
from .real import Coded, RealRows
from .records import DAY_PARTS, LEVEL, NONE, TRAITS

_COMMONEST = 4
"""So many of a category's levels are told apart by name."""
AXES = 4


class Described(NamedTuple):
    """All parts' levels, with the traits of the public categories among them."""

    levels: np.ndarray
    """`Model.levels`."""
    traits: np.ndarray
    """`Model.traits`."""
    scores: list[Floats]
    """Per part, (levels,)."""
    axes: np.ndarray
    """(rows of `traits`, AXES): see `CategoryTraits`."""
    closeness: np.ndarray
    """(parts, parts): how strongly two parts are correlated."""


def describe_parts(
    real: RealRows, parts: list[Part], columns: list[Coded], donors: Longs, rare_class: Flags, amount: int
) -> Described:
    """Describe every level of every part.

    Args:
        columns: What is drawn for each part.
        donors: The rows from which traits are taken.
        rare_class: (rows,), whether each is of another class than the commonest.
        amount: The part with that role, or NONE.
    """
    holders = in_parallel(real.holders, columns, rows=len(real))
    levels, profiles = [], []
    for part, column, held in zip(parts, columns, holders, strict=True):
        levels.append(_describe_levels(part, column, held, real.events.entities))
        profiles.append(_profile(part, column.levels[donors], levels[-1]))
    amounts = profiles[amount][:, 0] if amount != NONE else np.zeros(len(donors))
    context = Context(real.time[donors], rare_class[donors], amounts)
    of_time = _time_profile(context.time)

    records, axes = [np.zeros(1, TRAITS)], [np.zeros((1, AXES), np.float32)]
    for number, part in enumerate(parts):
        if part.treatment != "category":
            continue
        public = np.flatnonzero(holders[number] >= FEWEST_ENTITIES)
        position = np.full(columns[number].count + 1, NONE, np.int32)
        position[public] = np.arange(len(public))
        others = [of_time, *profiles[:number], *profiles[number + 1 :]]
        traits = _category_traits(position[columns[number].levels[donors]], holders[number][public], others, context)
        levels[number]["traits"][public] = sum(map(len, records)) + position[public]
        records.append(traits.records)
        axes.append(traits.axes)

    leading = np.array([profile[:, 0] for profile in profiles]).reshape(-1, len(donors))
    return Described(
        levels=np.concatenate([*levels, np.zeros(1, LEVEL)], dtype=LEVEL),
        traits=np.concatenate(records, dtype=TRAITS),
        scores=[of_part["score"] for of_part in levels],
        axes=np.concatenate(axes),
        closeness=np.abs(leading @ leading.T),
    )


def _describe_levels(part: Part, column: Coded, holders: Longs, entities: int) -> np.ndarray:
    """A part's `records.LEVEL`s, as yet without traits."""
    levels, rows = np.zeros(column.count, LEVEL), column.row_counts
    levels["popularity"] = np.log(np.maximum(holders, 1) / entities)
    levels["share"] = rows / max(rows.sum(), 1)
    if part.treatment == "class":
        levels["score"], levels["share"] = np.arange(column.count), 1  # No class is ever a repeat beyond chance.
    elif column.numbers is not None and column.count:
        levels["is_price_point"] = price_points(rows, holders >= FEWEST_ENTITIES)
        levels["score"] = ndtri((np.cumsum(rows) - rows / 2) / rows.sum())

    # A rare category that k entities hold is drawn about k times. If each draw shares it with this chance, an entity
    # meets k - 1 others there on average, as each real holder does.
    chance = np.sqrt(1 - 1 / np.maximum(holders, 1)) if part.treatment == "category" else 0
    levels["shared"] = np.where(holders >= FEWEST_ENTITIES, 1, chance)
    return levels


def standardised(values: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and, unless it is a rare flag, variance 1."""
    values = values.astype(np.float32)
    return np.asarray((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 0.1))


def commonest_flags(levels: Ints, described: np.ndarray) -> Flags:
    """(rows, a few): whether each row has one of the most popular levels."""
    commonest = np.argsort(-described["popularity"], kind="stable")[:_COMMONEST]
    return np.asarray(levels[:, None] == commonest)


def _profile(part: Part, levels: Ints, described: np.ndarray) -> np.ndarray:
    """(rows, a few): a part's values as standardised numbers, the most telling first."""
    of_row = np.append(described, np.zeros(1, LEVEL))[levels]
    if part.treatment == "number":
        return standardised(np.column_stack([of_row["score"], levels < 0]))
    leading = of_row["score"] if part.treatment == "class" else of_row["popularity"]
    return standardised(np.column_stack([leading, of_row["score"], commonest_flags(levels, described)]))


def _time_profile(time: Longs) -> np.ndarray:
    """(rows, 4): the hour on a circle, whether it is the weekend, and the season."""
    angle = 2 * np.pi * (time % DAY) / DAY
    season = np.argsort(np.argsort(time, kind="stable")) / len(time)
    return standardised(np.column_stack([np.cos(angle), np.sin(angle), (time // DAY + 3) % 7 >= 5, season]))


class Context(NamedTuple):
    """Of each donor."""

    time: Longs
    rare_class: Flags
    amount: Floats
    """As a score."""


class CategoryTraits(NamedTuple):
    """By public level."""

    records: np.ndarray
    """`records.TRAITS`."""
    axes: np.ndarray
    """(public levels, a few): the principal components of its rows' means in the other columns."""


def _category_traits(
    public_level: Ints, holders: Longs, others: Sequence[np.ndarray], context: Context
) -> CategoryTraits:
    """What the rows of each public level are like. A level with few holders is pulled towards the average.

    Args:
        public_level: (donors,), the position among the public levels, or -1.
        holders: (public levels,).
        others: The profiles of the time and of the other parts.
    """
    rows = np.flatnonzero(public_level >= 0)
    membership = sparse.csr_array(
        (np.ones(len(rows), np.float32), (public_level[rows], rows)), (len(holders), len(public_level))
    )
    row_counts = membership.sum(axis=1)[:, None]
    trust = (holders / (holders + FEWEST_ENTITIES))[:, None]

    def means(values: np.ndarray) -> np.ndarray:
        """(public levels, columns) from (donors, columns)."""
        overall = values.mean(axis=0)
        return np.asarray(overall + trust * (membership @ values - row_counts * overall) / np.maximum(row_counts, 1))

    def lifts(group: Longs, groups: int) -> np.ndarray:
        flags = np.eye(groups, dtype=np.float32)[group]
        return np.asarray(np.log((means(flags) + 1e-3) / (flags.mean(axis=0) + 1e-3)))

    typical = np.column_stack([means(values) for values in others])
    _, directions = np.linalg.eigh(typical.T @ (typical * row_counts))
    axes = typical @ directions[:, ::-1][:, :AXES]

    records = np.zeros(len(holders), TRAITS)
    records["amount"] = means(context.amount[:, None])[:, 0]
    records["first_axis"], records["second_axis"] = axes[:, 0], axes[:, 1]
    records["hour_lift"] = lifts(context.time % DAY * DAY_PARTS // DAY, DAY_PARTS)
    records["class_lift"] = lifts(context.rare_class.astype(np.int64), 2)
    return CategoryTraits(records, axes.astype(np.float32))
