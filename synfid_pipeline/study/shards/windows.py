"""Runs a function on each shard, once the windows that see other entities' rows have been computed for it.

A shard holds whole entities, so it can compute any window that is keyed by the entity. For a *foreign* window, such
as `distinct(entity, by=device)`, each row is sent to a shard chosen by a hash of that key, and its value is sent back.
A window that reads another foreign one waits for the next round.

Under a matched key, such as `by: {payee: entity}`, a row goes both to the shard of the key that it asks about and to
that of the key under which others see it.
"""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from filelock import FileLock

from ...compiled import Flags, Hashes, Ints, Longs
from ...engine.kernels.block import GroupKey
from ...engine.kernels.rows import TableCache
from ...engine.kernels.sweeping import whole_columns
from ...engine.nodes import Node, columns_read, walk
from ...errors import InputError
from ...store.entries import digest
from ...tables.columns import Categories, Column, Numbers
from ...tables.events import Events, Schema
from ...tables.ordering import row_hashes, sort_ties
from . import files
from .budget import memory_of
from .running import executor_of
from .table import ORDER_KEY, Shards

Known = dict[Node, Column]
"""The foreign windows' values at each row of a shard."""
ShardWork = Callable[[Events, Known], pa.Table]

_TIME, _ROW, _ASKS = "<time>", "<row>", "<asks>"
_BOOKKEEPING = (_TIME, ORDER_KEY, _ROW, _ASKS)
"""What is sent with each row: its time, its order among ties, its position at home, and whether it wants an answer."""
_BYTES_PER_SENT_CELL = 30
"""While windows are computed on the rows that a shard was sent."""


class _Exchange(NamedTuple):
    """The foreign windows of one round that have the same key. A row asks by `ours`, and is seen by `theirs`."""

    name: str
    ours: GroupKey
    theirs: GroupKey
    windows: list[Node]

    @property
    def inner_windows(self) -> list[Node]:
        """The windows that these read. Their values are sent with the rows."""
        children = [child for window in self.windows for child in window.children]
        return [node for node in walk(children, lambda node: () if node.span else node.children) if node.span]

    @property
    def columns(self) -> list[str]:
        """The table's columns that must be sent: those that the windows read, and those that order their ties."""
        ties = [name for window in self.windows if window.span for name in window.span.ties]
        return list(dict.fromkeys([*columns_read(self.windows), *ties]))


def _rounds(nodes: Sequence[Node], entity: str) -> list[list[_Exchange]]:
    """By round, the exchanges that these expressions need. Each reads only the results of earlier rounds.

    Args:
        entity: The entity's column. A window, which is a node with a `span`, is foreign unless its key has that.
    """
    rounds_needed: dict[Node, int] = {}  # Before the node's value is known.
    by_round: dict[int, dict[tuple[GroupKey, GroupKey], list[Node]]] = defaultdict(lambda: defaultdict(list))
    for node in sorted(walk(nodes), key=lambda node: node.depth):  # Children first.
        rounds_needed[node] = max((rounds_needed[child] for child in node.children), default=0)
        if node.span and entity not in node.span.by:
            by_round[rounds_needed[node]][node.span.ours, node.span.theirs].append(node)
            rounds_needed[node] += 1

    rounds: list[list[_Exchange]] = [[] for _ in by_round]
    for number, exchanges in enumerate(rounds):
        for (ours, theirs), windows in by_round[number].items():
            exchanges.append(_Exchange(f"{number}.{len(exchanges)}", ours, theirs, windows))
    return rounds


def on_each_shard(
    shards: Shards, nodes: Sequence[Node], work: ShardWork, *, stage: str, label: object, chosen: Flags | None = None
) -> list[Path]:
    """The files with each shard's result. They are kept, and those that are there already are not made again.

    Args:
        nodes: The expressions that `work` evaluates.
        stage: What the progress calls it.
        label: A JSON value with all else that `work` depends on.
        chosen: (entities,), to work on a table of only these. A shard with none of them gives a table of no columns.
    """
    part = None if chosen is None else hashlib.sha256(chosen.tobytes()).hexdigest()
    folder = shards.folder / digest([stage, label, [node.key for node in nodes], part])
    job = _Job(shards, folder, _rounds(nodes, shards.method.columns["entity"]), work, chosen)
    outputs = files.numbered(folder, "result", shards.count)
    with FileLock(folder.with_suffix(".lock")):  # Runs share the real table's shards.
        if all(map(Path.exists, outputs)):
            return outputs
        executor = executor_of(shards.method)
        for number, exchanges in enumerate(job.rounds):
            executor.each(f"{stage}: sending rows", partial(job.send, number), job.files("sent", exchanges[-1]))
            for exchange in exchanges:
                job.check_sizes(exchange)
            answers = job.files("answers", exchanges[-1])
            executor.each(f"{stage}: across entities", partial(job.answer, number), answers)
        executor.each(stage, job.finish, outputs)
        shutil.rmtree(folder / "exchange", ignore_errors=True)
    return outputs


@dataclass(frozen=True)
class _Job:
    """One call of `on_each_shard`. Every shard does `send` and then `answer` in each round, and `finish` at the end."""

    shards: Shards
    folder: Path
    rounds: list[list[_Exchange]]
    work: ShardWork
    chosen: Flags | None

    def files(self, stem: str, exchange: _Exchange) -> list[Path]:
        """Each shard's file for one half of an exchange: the rows that it `sent`, or its `answers`."""
        return files.numbered(self.folder / "exchange", f"{stem}-{exchange.name}", self.shards.count)

    @cached_property
    def schema(self) -> Schema:
        """The table's roles and kinds, from the header of its first shard."""
        header = pa.ipc.open_file(str(self.shards.file("rows", 0))).schema
        return Events.from_arrow(header.empty_table()).schema

    def send(self, round_number: int, number: int) -> None:
        """Write a shard's rows for the shards of their keys. A row with a null key is in no group, and stays."""
        events, order_keys = self._load(number)
        cache = TableCache(events, self._known(number, len(events), self.rounds[:round_number]))
        time = events.schema.roles["time"]
        for exchange in self.rounds[round_number]:
            # (rows,): the shard in which each row asks for its window, and that in which other rows' windows see it.
            asks_in, seen_in = self._shard_of_key(cache, exchange.ours), self._shard_of_key(cache, exchange.theirs)
            asking = np.flatnonzero(asks_in >= 0)
            only_seen = np.flatnonzero((seen_in >= 0) & (seen_in != asks_in))
            rows = np.concatenate([asking, only_seen])
            destination = np.concatenate([asks_in[asking], seen_in[only_seen]])

            columns = {name: events.column(name) for name in exchange.columns if name != time}
            inner = exchange.inner_windows
            columns |= {node.key: column for node, column in zip(inner, _values(cache, inner), strict=True)}
            arrays = {name: _as_arrow(column.take(rows)) for name, column in columns.items()}
            arrays |= {_TIME: events.time[rows], ORDER_KEY: order_keys[rows], _ROW: rows.astype(np.int32)}
            arrays[_ASKS] = np.arange(len(rows)) < len(asking)
            files.write_pieces(self.files("sent", exchange)[number], pa.table(arrays), destination, self.shards.count)

    def check_sizes(self, exchange: _Exchange) -> None:
        """Refuse a key whose rows will not fit, before any of its windows is computed."""
        rows = files.largest_shard(self.files("sent", exchange))
        cells_per_row = 3 + len(exchange.columns) + len(exchange.inner_windows) + len(exchange.windows)
        most = memory_of(self.shards.method) // (_BYTES_PER_SENT_CELL * cells_per_row)
        if rows > most:
            key = " and ".join(map(repr, columns_read(exchange.ours)))
            group = f"one value of {key}" if key else "the whole table, with `by: []`,"
            raise InputError(
                f"a rule, a probe or an invariant looks at all rows of {group} and those are too many for a shard: "
                f"{rows:,}, where `memory` holds {most:,}. Raise `memory`, or give the rule a finer key."
            )

    def answer(self, round_number: int, number: int) -> None:
        """Compute the windows on the rows that a shard was sent, and write the values for the shards that asked."""
        for exchange in self.rounds[round_number]:
            pieces = files.read_pieces(self.files("sent", exchange), number)  # One from each shard.
            sent = _joined(pieces)
            home_shard = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
            order, cache = self._in_time_order(sent, exchange)

            # The rows that asked: where they are in time order, and where among those that were sent.
            asking = np.flatnonzero(np.asarray(sent[_ASKS])[order])
            as_sent = order[asking]
            values = zip(exchange.windows, _values(cache, exchange.windows), strict=True)
            answers = {window.key: _as_arrow(column.take(asking)) for window, column in values}
            table = pa.table(answers | {_ROW: np.asarray(sent[_ROW])[as_sent]})
            files.write_pieces(self.files("answers", exchange)[number], table, home_shard[as_sent], len(pieces))

    def _in_time_order(self, sent: pa.Table, exchange: _Exchange) -> tuple[Ints, TableCache]:
        """The order that the sent rows have in the whole table, (rows,), and the rows in it, ready for the engine."""
        time = np.asarray(sent[_TIME])
        order = np.argsort(time, kind="stable").astype(np.int32)
        time = time[order]
        sort_ties(order, time, np.asarray(sent[ORDER_KEY]))

        names = sent.column_names[: -len(_BOOKKEEPING)]
        columns = {name: _from_arrow(sent[name]).take(order) for name in names}
        known = {node: columns.pop(node.key) for node in exchange.inner_windows}
        ids = columns.pop(self.schema.roles["entity"], None)
        return order, TableCache(Events(self.schema, time, ids.categories if ids else None, columns), known)

    def finish(self, number: int) -> None:
        """Do the work on a shard, now that all its foreign windows are answered, and write the result."""
        events, _ = self._load(number)
        result = self.work(events, self._known(number, len(events), self.rounds)) if len(events) else pa.table({})
        files.write_table(files.numbered(self.folder, "result", self.shards.count)[number], result)

    def _load(self, number: int) -> tuple[Events, Hashes]:
        """A shard's rows of the chosen entities, and (rows,) the keys that order rows of one time."""
        events, keys = self.shards.load(number) if self.chosen is None else self.shards.chosen_in(number, self.chosen)
        return replace(events, offsets=None), keys

    def _known(self, number: int, rows: int, rounds: list[list[_Exchange]]) -> Known:
        """What a shard of so many rows was answered in these rounds. A row that did not ask has null."""
        known = {}
        for exchange in (exchange for exchanges in rounds for exchange in exchanges):
            answers = _joined(files.read_pieces(self.files("answers", exchange), number))
            asked = np.asarray(answers[_ROW])
            for window in exchange.windows:
                known[window] = _spread(_from_arrow(answers[window.key]), asked, rows)
        return known

    def _shard_of_key(self, cache: TableCache, key: GroupKey) -> Longs:
        """(rows,): the shard of each row's value of the key, or -1 where a part of that is null."""
        rows = len(cache.events)
        parts = [column.categories for column in _values(cache, key)]
        hashes = row_hashes((part.hashes() for part in parts), rows)
        shard = (hashes % np.uint64(self.shards.count)).astype(np.int64)
        for part in parts:
            shard[part.nulls()] = -1
        return shard


def _values(cache: TableCache, nodes: Sequence[Node]) -> list[Column]:
    """Each node's value at every row. The engine takes no table without rows."""
    return whole_columns(cache, nodes) if len(cache.events) else [Numbers(np.empty(0)) for _ in nodes]


def _joined(pieces: list[pa.RecordBatch]) -> pa.Table:
    """The pieces end to end. Those without rows may have other types, and are left out."""
    return pa.Table.from_batches([piece for piece in pieces if len(piece)] or pieces[:1])


def _as_arrow(column: Column) -> pa.Array:
    """Categories as plain text, as each piece would else carry all levels of its shard."""
    return pa.array(column.values) if isinstance(column, Numbers) else column.text.take(column.to_arrow().indices)


def _from_arrow(values: pa.ChunkedArray) -> Column:
    """The reverse of `_as_arrow`: floats become numbers, and text becomes categories."""
    if pa.types.is_floating(values.type):
        return Numbers(np.asarray(values))
    encoded = values.combine_chunks().dictionary_encode()
    return Categories(np.asarray(encoded.indices.fill_null(-1)), encoded.dictionary)


def _spread(column: Column, positions: np.ndarray, rows: int) -> Column:
    """A column of so many rows, with these values at these positions and null elsewhere."""
    if isinstance(column, Numbers):
        values = np.full(rows, np.nan)
        values[positions] = column.values
        return Numbers(values)
    codes = np.full(rows, -1, np.int32)
    codes[positions] = column.codes
    return column.recoded(codes)
