"""Changes to a table that alter one thing and leave the rest.

Each `with_` function returns `events` changed. Where it takes an `other` table, it makes `events` like that one in one
respect. `in_scope` marks some rows of each of the two, (rows,): those are matched with each other, and so are the rest.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from ...compiled import Flags, Floats, Ints, Longs
from ...tables.columns import Categories, Column, Numbers
from ...tables.events import Events
from ...tables.ordering import in_time_order
from ...tables.times import SECOND
from ..metrics.view import View
from .column_uses import ColumnUse
from .signs import frequency_ranks, holdings


def _same_quantile(values: NDArray, targets: NDArray, tie_order: Ints | Longs) -> Longs:
    """Quantile mapping: for each of the values, the position of the target that is at the same quantile.

    Args:
        tie_order: The positions of all the values, in the order in which equal ones are ranked.
    """
    ascending = tie_order[np.argsort(values[tie_order], kind="stable")]
    ranks = np.empty(len(values))
    ranks[ascending] = np.arange(len(values)) + 0.5  # The middle of each value's own slice of the quantiles.
    target_ranks = (ranks * len(targets) / len(values)).astype(np.int64)
    return np.argsort(targets)[target_ranks]


def _same_quantile_by_group(
    values: NDArray, targets: NDArray, tie_order: Ints | Longs, *, groups: NDArray, target_groups: NDArray
) -> Longs:
    """As `_same_quantile`, among the targets of each value's group. It is -1 in group -1, and with no such target."""
    positions = np.full(len(values), -1)
    groups_in_order = groups[tie_order]
    sizes = np.bincount(groups + 1)[1:]  # (group,), without -1.
    for group in np.flatnonzero(sizes):
        members = tie_order[groups_in_order == group]  # So their ties are in order already.
        pool = np.flatnonzero(target_groups == group)
        if len(pool):
            positions[members] = pool[_same_quantile(values[members], targets[pool], np.arange(len(members)))]
    return positions


def on_one_scale(column: Column, other: Column, use: ColumnUse) -> tuple[Floats, Floats]:
    """Two tables' columns as numbers that can be compared, each (rows,), with nulls last.

    Quantities are themselves. A key becomes its rank by frequency in its own table. A named value becomes its rank in
    `other`, so that it is the same in both.
    """
    if use == ColumnUse.QUANTITY:
        return np.fmin(column.values, np.inf), np.fmin(other.values, np.inf)
    column, other = column.categories, other.categories
    ranks = frequency_ranks(column)
    if use == ColumnUse.NAMED:
        rank_in_other = column.positions_in(other.text.take(np.argsort(-other.counts(), kind="stable")))
        is_in_other = (rank_in_other >= 0) & (rank_in_other < len(other.levels))
        ranks = np.where(is_in_other, rank_in_other, len(other.levels) + ranks)
    return ranks, frequency_ranks(other)


def with_distribution(
    events: Events, other: Events, name: str, use: ColumnUse, in_scope: tuple[Flags, Flags], rng: Generator
) -> Events:
    """The column `name` keeps its ranks, and takes the other table's values.

    `use` says how values are ranked: by size, or by frequency for a category.
    """
    # Equal values are ranked entity by entity, so that a value which an entity keeps does not begin to vary.
    tie_order = View(events.with_ids(events.entity.only(rng.permutation(events.entities)))).order
    values, targets = on_one_scale(events.columns[name], other.columns[name], use)
    if all(marked.any() and not marked.all() for marked in in_scope):
        donors = _same_quantile_by_group(values, targets, tie_order, groups=in_scope[0], target_groups=in_scope[1])
    else:
        donors = _same_quantile(values, targets, tie_order)
    return events.with_column(name, other.columns[name].take(donors))


def with_timestamps(events: Events, other: Events) -> Events:
    """The rows keep their order, and take the other table's times."""
    donors = ((np.arange(len(events)) + 0.5) * len(other) / len(events)).astype(np.int64)
    return replace(events, time=other.time[donors])


def matched_intervals(
    events: Events, other: Events, in_scope: tuple[Flags, Flags], rng: Generator
) -> tuple[View, Floats]:
    """For the interval before each row, the other table's at the same quantile among entities of like size.

    Returns:
        A view of `events`, and the matched intervals in seconds, (rows,) in that view's order. An entity's first row
        has NaN, and an interval with no match is kept.
    """

    def groups_of(view: View, marked: Flags) -> Longs:
        """Two groups for each doubling of an entity's size: the marked rows and the rest."""
        doublings = np.log2(view.events.sizes).astype(np.int64)[view.entity]
        return np.where(view.first, -1, 2 * doublings + marked[view.order])

    view, other_view = View(events), View(other)
    donors = _same_quantile_by_group(
        view.gaps,
        other_view.gaps,
        rng.permutation(len(events)),
        groups=groups_of(view, in_scope[0]),
        target_groups=groups_of(other_view, in_scope[1]),
    )
    return view, np.where(donors < 0, view.gaps, other_view.gaps[donors])


def with_spacing(events: Events, other: Events, in_scope: tuple[Flags, Flags], rng: Generator) -> Events:
    """Each entity keeps its first time, and the intervals between its rows take the other table's distribution."""
    view, intervals = matched_intervals(events, other, in_scope, rng)
    # In the view the rows run entity by entity. The intervals add up over all, and each row takes those since its
    # entity's first.
    microseconds = np.rint(np.nan_to_num(intervals) * SECOND).astype(np.int64)
    elapsed = np.cumsum(microseconds)
    first_row = view.starts[:-1][view.entity]
    time = np.empty(len(events), np.int64)
    time[view.order] = view.time[first_row] + (elapsed - elapsed[first_row])
    return in_time_order(replace(events, time=time))


def shortened_sizes(events: Events, other: Events, rng: Generator) -> Longs:
    """(entities,): each one's number of rows, or the other table's at the same quantile if that is less."""
    counterparts = _same_quantile(events.sizes, other.sizes, rng.permutation(events.entities))
    return np.minimum(events.sizes, other.sizes[counterparts])


def with_histories_ended(events: Events, other: Events, rng: Generator) -> Events:
    """Histories that are longer than the other table's lose their last rows."""
    return events.take(_first_rows(View(events), shortened_sizes(events, other, rng)))


def with_histories_thinned(events: Events, other: Events, rng: Generator) -> Events:
    """Histories that are longer than the other table's lose rows at random."""
    shuffled = rng.permutation(len(events))
    shuffled_view = View(events.with_ids(events.entity.take(shuffled)))
    kept = np.empty(len(events), bool)
    kept[shuffled] = _first_rows(shuffled_view, shortened_sizes(events, other, rng))
    return events.take(kept)


def _first_rows(view: View, counts: Longs) -> Flags:
    """(rows,) in the table's order: whether each is among the first `counts`, (entities,), of its entity's."""
    ends = view.starts[:-1] + counts
    is_first = np.empty(len(view.order), bool)
    is_first[view.order] = np.arange(len(view.order)) < ends[view.entity]
    return is_first


def with_less_sharing(events: Events, other: Events, rng: Generator, *, name: str) -> Events:
    """Values of the column `name` are split among their holders, until no more share one than in the other table."""
    holding_of_row, values, holders = holdings(events, name)
    other_holders = holdings(other, name).holders
    other_holders = other_holders[other_holders > 0]

    # A holding is one entity's use of one value. `held` lists those of values that are not null, value by value.
    by_value = np.lexsort((rng.random(len(values)), values))
    held = by_value[holders[by_value] > 0]
    if not len(held) or not len(other_holders):
        return events

    # A holder that should be one of n takes up 1/n of a value. Laid end to end, a value's holders fill one part of it
    # after another, and each goes to the part that its middle lies in.
    wanted_holders = other_holders[_same_quantile(holders[held], other_holders, np.arange(len(held)))]
    middles = np.cumsum(1 / wanted_holders) - 0.5 / wanted_holders
    beginnings = middles - 0.5 / wanted_holders
    first_of_value = np.searchsorted(values[held], values[held])
    part_of_holding = np.zeros(len(values), np.int64)
    part_of_holding[held] = middles - beginnings[first_of_value]
    return events.with_column(name, _split(events.columns[name], part_of_holding[holding_of_row]))


def _split(column: Column, part_of_row: Longs) -> Column:
    """Rows in part 0 keep their value. Each further part of a value gets a new one, as near to it as can be."""
    if isinstance(column, Numbers):
        return Numbers(column.values + part_of_row * np.spacing(column.values))
    rows = len(part_of_row)
    moved = np.flatnonzero(part_of_row)
    code_and_part = column.codes[moved] * np.int64(rows) + part_of_row[moved]  # So `// rows` gives the code back.
    new_values, new_codes = np.unique(code_and_part, return_inverse=True)
    codes = column.codes.copy()
    codes[moved] = len(column.levels) + new_codes

    # A new value begins with the old one's text, for rules that read a prefix.
    text_type = column.text.type
    old_text, suffixes = column.text.take(new_values // rows), pa.array(new_values).cast(text_type)
    new_text = pc.binary_join_element_wise(old_text, suffixes, pa.scalar("\0", text_type))
    return Categories(codes, pa.concat_arrays([column.text, new_text]))


def with_column_shuffled(events: Events, name: str, rng: Generator) -> Events:
    """The table with the column `name` permuted: it keeps its distribution, and no longer goes with anything else."""
    return events.with_column(name, events.columns[name].take(rng.permutation(len(events))))


def with_rows_scattered(events: Events, name: str, chosen: Flags, rng: Generator) -> Events:
    """Each row marked by `chosen`, (rows,), takes its value of the column `name` from a random row."""
    donors = np.arange(len(events))
    donors[chosen] = rng.integers(len(events), size=np.count_nonzero(chosen))
    return events.with_column(name, events.columns[name].take(donors))


def with_times_shuffled(events: Events, rng: Generator) -> Events:
    """The table keeps its times, and deals them out to its rows at random."""
    return in_time_order(replace(events, time=rng.permutation(events.time)))


def with_ids_shuffled(events: Events, rng: Generator) -> Events:
    """Entities keep their sizes, and get their rows at random."""
    return events.with_ids(events.entity.take(rng.permutation(len(events))))
