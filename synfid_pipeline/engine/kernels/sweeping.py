"""Cuts a table into blocks of whole groups, with one sort per key, and visits the blocks in parallel.

A sweep by one key, such as the entity, computes every window function whose groups lie within that key's. The others
are computed first, by sweeps of their own, and the blocks read them from the table's cache.

A `Node` is an expression, and a window function's `Span` says which rows it sees. A *key* is the nodes to group by. A
span *crosses* if a row sees another group than its own, as under `by: {payee: entity}`; those rows are its *partners*.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from ...compiled import Ints, Longs, in_parallel
from ...tables.columns import Categories, Column, Numbers
from ..nodes import Node, Span, column_node, walk
from .block import Block, GroupKey
from .functions import reads_text
from .grouping import gather, inverse, sort_by
from .rows import RowEvaluator, TableCache
from .text import gives_text, paired

BLOCK_ROWS = 32_768
"""A block's size, before it is filled up to whole groups. It trades Python's cost per block against the size of the
processor's cache. It is fixed, whatever the number of threads, so that results are too."""


class _SortedRows(NamedTuple):
    """A table's rows, by group and then time. Group 0 is that of the null keys."""

    order: Ints
    starts: Longs
    """(groups + 1,), where each group starts in `order`, and where the last one ends."""


def sweep(table: TableCache, key: GroupKey, nodes: Sequence[Node], visit: Callable[[Block, slice], None]) -> None:
    """Cut the table into blocks of whole groups of `key`, which can evaluate the `nodes`.

    Args:
        visit: Is called, on several threads, with each block and the range of its groups. If no key is null, the
            groups of a single column are numbered as its levels are.
    """
    crossed_keys = _prepare(table, key, nodes)
    key_columns = [column.categories for column in whole_columns(table, key)]
    ours = _sort_by_key(key_columns, len(table.events))
    partners = {theirs: _sort_partners(key_columns, whole_columns(table, theirs)) for theirs in crossed_keys}
    reused = _reused(nodes)

    null_keys = int(ours.starts[1])
    first_group = 0 if null_keys else 1  # The group of null keys is skipped if it is empty.
    group_ranges = _block_ranges(ours.starts[first_group:])

    def block_of(rows: _SortedRows, groups: slice) -> Block:
        bounds = rows.starts[first_group + groups.start : first_group + groups.stop + 1]
        return Block(table, rows=rows.order[bounds[0] : bounds[-1]], reused=reused, key=key, starts=bounds - bounds[0])

    def visit_groups(groups: slice) -> None:
        block = block_of(ours, groups)
        if not len(block.rows):
            return
        block.null_keys = null_keys if groups.start == 0 else 0
        block.partners = {theirs: block_of(rows, groups) for theirs, rows in partners.items()}
        with np.errstate(all="ignore"):
            visit(block, groups)

    in_parallel(visit_groups, group_ranges, rows=len(ours.order))


def _block_ranges(starts: Longs) -> list[slice]:
    """Ranges of groups with about `BLOCK_ROWS` rows each. `starts` is (groups + 1,), and ends with the rows' number."""
    groups, rows = len(starts) - 1, starts[-1]
    first_groups = np.searchsorted(starts, np.arange(0, rows, BLOCK_ROWS))
    ranges = [slice(first, end) for first, end in pairwise(np.unique([*first_groups, groups]))]
    # The largest go first, so that no thread is left alone with one at the end.
    return sorted(ranges, key=lambda block: starts[block.stop] - starts[block.start], reverse=True)


def whole_columns(table: TableCache, nodes: Sequence[Node]) -> list[Column]:
    """The value of each node at every row. They stay in the table's cache."""
    entity = table.events.schema.roles["entity"]
    windows_by_key = defaultdict(list)
    for node in nodes:
        if node.span:
            windows_by_key[_sweep_key(node.span, entity)].append(node)
    for key, windows in windows_by_key.items():
        missing = [node for node in windows if node not in table.columns]
        if missing:
            _cache_windows(table, key, missing)
    for node in nodes:
        if node not in table.columns:
            _prepare(table, None, node.children)
            with np.errstate(all="ignore"):
                table.columns[node] = RowEvaluator(table, reused=_reused([node])).column(node)
    return [table.columns[node] for node in nodes]


def _sweep_key(span: Span, entity: str) -> GroupKey:
    """The key to sweep by for a window function. One part of its own key will do, and many share the entity's."""
    if span.crosses:
        return span.ours
    return (column_node(entity),) if entity in span.by else span.ours[:1]


def _cache_windows(table: TableCache, key: GroupKey, windows: list[Node]) -> None:
    """Compute these window functions at every row, in one sweep by `key`, and put them in the table's cache."""
    rows = len(table.events)
    results: dict[Node, Column] = {}
    for node in windows:
        if gives_text(node, table.events):  # `previous`, which keeps its argument's levels.
            [argument] = whole_columns(table, node.args)
            results[node] = argument.categories.recoded(np.empty(rows, np.int32))
        else:
            results[node] = Numbers(np.empty(rows))

    def fill_in(block: Block, _groups: slice) -> None:
        for node, result in results.items():
            if isinstance(result, Categories):
                result.codes[block.rows] = block.column(node).categories.codes
            else:
                result.values[block.rows] = block.numbers(node)

    sweep(table, key, windows, fill_in)
    table.columns |= results


def _prepare(table: TableCache, key: GroupKey | None, nodes: Sequence[Node]) -> list[GroupKey]:
    """Cache those parts of the nodes that blocks of `key` cannot compute. None stands for rows in no groups at all.

    Returns:
        The other keys under which the blocks will look rows up, such as `payee` for `by: {payee: entity}`.
    """

    def left_to_blocks(node: Node) -> tuple[Node, ...]:
        if node in table.columns or _needs_whole_table(node, key, table) or (node.span and node.span.crosses):
            return ()
        return node.children

    whole_table_nodes: list[Node] = []
    crossings: dict[Node, Span] = {}
    for node in walk(nodes, left_to_blocks):
        if node in table.columns:
            continue
        if _needs_whole_table(node, key, table):
            whole_table_nodes.append(node)
        elif node.span and node.span.crosses:
            crossings[node] = node.span

    whole_columns(table, whole_table_nodes)
    if crossings:  # Their arguments are read on the partners' rows, which are no whole groups of any window.
        _prepare(table, None, [child for node in crossings for child in node.children])
    for node, span in crossings.items():
        # Ties between our rows and theirs need one order over the whole table.
        if node.ordered and span.ties not in table.row_ranks:
            order = np.arange(len(table.events), dtype=np.int32)
            RowEvaluator(table).sort_ties(order, table.events.time, span.ties)
            table.row_ranks[span.ties] = inverse(order)
    return list(dict.fromkeys(span.theirs for span in crossings.values()))


def _needs_whole_table(node: Node, key: GroupKey | None, table: TableCache) -> bool:
    """Whether a block of whole groups of `key` is too little to compute this node from its children."""
    span = node.span
    if not span:
        # All blocks must number the same text alike.
        return reads_text(node.op) or (node.op in ("if", "coalesce") and gives_text(node, table.events))
    if key and not span.crosses:
        splits_the_blocks_groups = len(key) == 1 and key[0] in span.ours
        return not splits_the_blocks_groups
    return key != span.ours


def _reused(nodes: Sequence[Node]) -> set[Node]:
    """Those of the nodes and their descendants whose values are read more than once."""
    uses = Counter(nodes)
    uses.update(child for node in walk(nodes) for child in node.children)
    return {node for node, count in uses.items() if count > 1}


def _sort_by_key(key_columns: Sequence[Categories], rows: int) -> _SortedRows:
    """A table's rows, grouped by the values of these columns. With no column, they are one group."""
    if not key_columns:
        return _SortedRows(np.arange(rows, dtype=np.int32), np.array([0, 0, rows]))
    groups = reduce(paired, key_columns)
    return _SortedRows(*sort_by(groups.codes, len(groups.levels)))


def _sort_partners(ours: Sequence[Categories], theirs: Sequence[Column]) -> _SortedRows:
    """The rows, each in that group of the key `ours` which its values of the key `theirs` name."""
    # A key of several columns is paired up one column at a time, on both sides alike.
    our_groups = ours[0]
    named_groups = _in_levels_of(our_groups, theirs[0].categories)
    for our_column, their_column in zip(ours[1:], theirs[1:], strict=True):
        our_groups = paired(our_groups, our_column)
        named_pairs = paired(named_groups, _in_levels_of(our_column, their_column.categories))
        named_groups = _in_levels_of(our_groups, named_pairs)
    order, starts = sort_by(named_groups.codes, len(our_groups.levels))
    starts[0] = starts[1]  # A null key matches no other, so its group is emptied.
    return _SortedRows(order, starts)


def _in_levels_of(model: Categories, column: Categories) -> Categories:
    """The column, coded with the model's levels; null where its value is none of those."""
    if column.levels.type == model.levels.type:
        model_codes = pc.index_in(column.levels, value_set=model.levels)
    else:
        model_codes = pc.index_in(column.text, value_set=model.text)
    by_level = model.recoded(np.asarray(pc.fill_null(model_codes, -1)))
    return gather(by_level, column.codes)
