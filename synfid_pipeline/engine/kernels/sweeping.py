"""Cuts a table into blocks of whole groups, with one sort per key, and visits the blocks in parallel."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from ...compiled import Ints, Longs, in_parallel
from ...tables.columns import Categories, Column, Numbers
from ..nodes import Node, Span, column_node, walk
from .block import Block, Key
from .functions import reads_text
from .grouping import gather, inverse, sort_by
from .rows import Rows, Table
from .text import gives_text, paired

BLOCK_ROWS = 32_768
"""Fixed, whatever the number of threads, so that results are too."""


def sweep(table: Table, key: Key, nodes: Sequence[Node], visit: Callable[[Block, slice], None]) -> None:
    """Visit blocks of whole groups of `key` that can evaluate the nodes, each with the range of its groups."""
    crossings = _prepare(table, key, nodes)
    columns = [column.categories for column in whole_columns(table, key)]
    if key:
        groups = reduce(paired, columns)
        order, starts = sort_by(groups.codes, len(groups.levels))
    else:
        order, starts = np.arange(len(table.events), dtype=np.int32), np.array([0, 0, len(table.events)])
    unkeyed = int(starts[1])
    skipped = int(not unkeyed)  # The first group is that of the null keys.
    starts, reused = starts[skipped:], _reused(nodes)
    partners = {theirs: _partners(columns, whole_columns(table, theirs)) for theirs in crossings}
    cuts = np.unique([*np.searchsorted(starts, np.arange(0, len(order), BLOCK_ROWS)), len(starts) - 1])

    def block(rows: Ints, bounds: Longs) -> Block:
        return Block(table, rows[bounds[0] : bounds[-1]], reused, key, bounds - bounds[0])

    def work(cut: tuple[int, int]) -> None:
        edges = slice(cut[0], cut[1] + 1)
        if len((whole := block(order, starts[edges])).rows):
            whole.unkeyed = unkeyed if cut[0] == 0 else 0
            whole.partners = {theirs: block(rows, at[skipped:][edges]) for theirs, (rows, at) in partners.items()}
            with np.errstate(all="ignore"):
                visit(whole, slice(*cut))

    # The largest go first, so that no thread is left alone with one at the end.
    in_parallel(work, sorted(pairwise(cuts), key=lambda cut: starts[cut[0]] - starts[cut[1]]), rows=len(order))


def whole_columns(table: Table, nodes: Sequence[Node]) -> list[Column]:
    """The value of each node at every row."""
    entity, by_key = table.events.schema.roles["entity"], defaultdict(list)
    for node in nodes:
        if node.span:
            by_key[_sweep_key(node.span, entity)].append(node)
    for key, windows in by_key.items():
        if missing := [node for node in windows if node not in table.known]:
            _fill(table, key, missing)
    for node in nodes:
        if node not in table.known:
            _prepare(table, None, node.children)
            with np.errstate(all="ignore"):
                table.known[node] = Rows(table, None, _reused([node])).column(node)
    return [table.known[node] for node in nodes]


def _sweep_key(span: Span, entity: str) -> Key:
    if span.crosses:
        return span.ours
    return (column_node(entity),) if entity in span.by else span.ours[:1]


def _prepare(table: Table, key: Key | None, nodes: Sequence[Node]) -> list[Key]:
    """Compute beforehand what blocks of `key` cannot, and give the other keys under which they look rows up."""
    beforehand: list[Node] = []
    crossing: list[Node] = []

    def below(node: Node) -> tuple[Node, ...]:
        if node in table.known:
            return ()
        if _needs_whole_table(node, key, table):
            beforehand.append(node)
        elif node.span and node.span.crosses:
            crossing.append(node)
        else:
            return node.children
        return ()

    list(walk(nodes, below))
    whole_columns(table, beforehand)
    if crossing:  # Their arguments are read on the partners' rows, which are no whole groups of any window.
        _prepare(table, None, [child for node in crossing for child in node.children])
    for node in crossing:
        if node.span and node.ordered and node.span.ties not in table.ranks:
            order = np.arange(len(table.events), dtype=np.int32)
            Rows(table, None, set()).sort_ties(order, table.events.time, node.span.ties)
            table.ranks[node.span.ties] = inverse(order)
    return list(dict.fromkeys(node.span.theirs for node in crossing if node.span))


def _needs_whole_table(node: Node, key: Key | None, table: Table) -> bool:
    if not (span := node.span):
        # All blocks must number the same text alike.
        return reads_text(node.op) or (node.op in ("if", "coalesce") and gives_text(node, table.events))
    if key and not span.crosses:
        return len(key) > 1 or key[0] not in span.ours
    return key != span.ours


def _reused(nodes: Sequence[Node]) -> set[Node]:
    uses = Counter([*nodes, *(child for node in walk(nodes) for child in node.children)])
    return {node for node, count in uses.items() if count > 1}


def _partners(ours: Sequence[Categories], theirs: Sequence[Column]) -> tuple[Ints, Longs]:
    """The rows sorted by the group of `ours` that their values of `theirs` name, and where each group starts."""
    groups, found = ours[0], _in_levels_of(ours[0], theirs[0].categories)
    for column, other in zip(ours[1:], theirs[1:], strict=True):
        found = paired(found, _in_levels_of(column, other.categories))
        found = _in_levels_of(groups := paired(groups, column), found)
    order, starts = sort_by(found.codes, len(groups.levels))
    starts[0] = starts[1]  # A null key matches no other.
    return order, starts


def _in_levels_of(model: Categories, column: Categories) -> Categories:
    """Null where the value is none of the model's."""
    alike = column.levels.type == model.levels.type
    wanted, known = (column.levels, model.levels) if alike else (column.text, model.text)
    return gather(model.recoded(np.asarray(pc.fill_null(pc.index_in(wanted, value_set=known), -1))), column.codes)


def _fill(table: Table, key: Key, nodes: list[Node]) -> None:
    rows = len(table.events)
    results: dict[Node, Column] = {}
    for node in nodes:
        if gives_text(node, table.events):  # `previous`, which keeps its argument's levels.
            [argument] = whole_columns(table, node.args)
            results[node] = argument.categories.recoded(np.empty(rows, np.int32))
        else:
            results[node] = Numbers(np.empty(rows))

    def visit(block: Block, _: slice) -> None:
        for node, result in results.items():
            if isinstance(result, Categories):
                result.codes[block.rows] = block.column(node).categories.codes
            else:
                result.values[block.rows] = block.numbers(node)

    sweep(table, key, nodes, visit)
    table.known |= results
