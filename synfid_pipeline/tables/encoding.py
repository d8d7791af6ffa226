"""Numbers a column's distinct values in the order in which they first appear."""

from typing import Any

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba.extending import intrinsic

from ..compiled import Bytes, Flags, Ints, Longs, at, helper, kernel
from .columns import Categories

_MANY_ROWS = 20_000
"""From here, text repays the kernel below, which is up to twice as fast as Arrow's. A test holds them equal."""
_ODD = np.uint64(0x9E3779B97F4A7C15)


def distinct(values: pa.ChunkedArray | pa.Array) -> Categories:
    if len(values) >= _MANY_ROWS and values.type in (pa.string(), pa.large_string()):
        return _distinct_text(values)
    encoded = pc.dictionary_encode(values if len(values) else pa.array([], values.type))
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    return _as_given(encoded)


def dictionary_of(values: pa.ChunkedArray) -> tuple[Ints, pa.ChunkedArray]:
    """The codes of a column that comes encoded, and the values that they use. Those may repeat, or be null."""
    if pa.types.is_string_view(values.type.value_type):  # Arrow cannot take from those.
        values = values.cast(pa.dictionary(values.type.index_type, pa.large_string()))
    parts = [_as_given(chunk).compact() for chunk in values.chunks]
    starts = np.cumsum([0, *(len(part.levels) for part in parts)], dtype=np.int32)
    codes = [np.where(own.nulls(), -1, own.codes + start) for own, start in zip(parts, starts, strict=False)]
    levels = pa.chunked_array([part.levels for part in parts], values.type.value_type)
    return np.concatenate([np.empty(0, np.int32), *codes]), levels


def _as_given(encoded: pa.DictionaryArray) -> Categories:
    indices = encoded.indices.cast(pa.int32())
    return Categories(np.asarray(pc.fill_null(indices, -1) if indices.null_count else indices), encoded.dictionary)


def _distinct_text(values: pa.ChunkedArray | pa.Array) -> Categories:
    text = values.cast(pa.large_string())
    if isinstance(text, pa.ChunkedArray):
        text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int64, text.offset + len(text) + 1)[text.offset :]
    nulls = np.asarray(text.is_null()) if text.null_count else np.empty(0, bool)
    codes, first_rows = _number_texts(ends, np.frombuffer(data or b"", np.uint8), nulls)
    return Categories(codes, text.take(first_rows).cast(values.type))


@intrinsic
def _word(_: Any, data: Any, position: Any) -> Any:
    """The eight bytes from a position, in one load."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])
        return builder.load(builder.bitcast(start, context.get_value_type(numba.uint64).as_pointer()), align=1)

    return numba.uint64(data, numba.int64), build


@helper
def _ends(data: Any, start: int, end: int) -> Any:
    """A text's first eight bytes and its last eight. With its length, they are all of a text of up to sixteen."""
    if end - start >= 8:
        return _word(data, start), _word(data, end - 8)
    if start + 8 <= len(data):
        return _word(data, start) & ((np.uint64(1) << np.uint64(8 * (end - start))) - np.uint64(1)), np.uint64(0)
    head = np.uint64(0)
    for i in range(end - start):
        head |= np.uint64(data[start + i]) << np.uint64(8 * i)
    return head, np.uint64(0)


@helper
def _stirred(state: Any, word: Any) -> Any:
    return (state ^ (state >> np.uint64(29)) ^ word) * _ODD


@helper
def _same_middle(data: Any, one: int, other: int, length: int) -> bool:
    differ = np.uint64(0)
    for i in range(8, length - 8, 8):
        differ |= _word(data, one + i) ^ _word(data, other + i)
    return bool(differ == 0)


@helper
def _hash(data: Any, start: int, end: int, head: Any, tail: Any) -> Any:
    state = _stirred(head * _ODD, tail + np.uint64(end - start))
    for i in range(start + 8, end - 8, 8):
        state = _stirred(state, _word(data, i))
    return _stirred(state, np.uint64(0))


@helper
def _fill(ends: Any, data: Any, nulls: Any, codes: Any, known: Any, slots: Any, done: int, levels: int) -> Any:
    """Number the rows from `done` until the table of slots is half full."""
    last = np.uint64(len(slots) - 1)
    for row in range(done, len(codes)):
        code = -1
        if not (len(nulls) and nulls[at(row)]):
            start, end = ends[at(row)], ends[at(row + 1)]
            head, tail = _ends(data, start, end)
            hashed = _hash(data, start, end, head, tail)
            slot = (hashed >> np.uint64(32)) & last
            while slots[slot] >= 0:
                own = known[at(slots[slot])]
                alike = (own[0] == head) & (own[1] == tail) & (own[2] == np.uint64(end - start))
                if alike and (end - start <= 16 or _same_middle(data, ends[own[4]], start, end - start)):
                    break
                slot = (slot + np.uint64(1)) & last
            if slots[slot] < 0:
                if 2 * levels >= len(slots):
                    return row, levels
                own = known[levels]
                own[0], own[1], own[2], own[3], own[4] = head, tail, end - start, hashed, row
                slots[slot] = levels
                levels += 1
            code = slots[slot]
        codes[at(row)] = code
    return len(codes), levels


@kernel
def _number_texts(ends: Longs, data: Bytes, nulls: Flags) -> tuple[Ints, Longs]:
    """Each row's code, and each code's first row."""
    codes, done, levels, size = np.empty(len(ends) - 1, np.int32), 0, 0, 1 << 14
    known = np.empty((0, 5), np.uint64)  # For each code: head, tail, length, hash and first row.
    while done < len(codes):
        slots, before, known = np.full(size, -1, np.int32), known, np.empty((size // 2, 5), np.uint64)
        for level in range(levels):
            slot = np.int64(before[level, 3] >> np.uint64(32)) & (size - 1)
            while slots[slot] >= 0:
                slot = (slot + 1) & (size - 1)
            slots[slot] = level
            for field in range(5):
                known[level, field] = before[level, field]
        done, levels = _fill(ends, data, nulls, codes, known, slots, done, levels)
        size *= 4
    first_rows = np.empty(levels, np.int64)
    for level in range(levels):
        first_rows[level] = known[level, 4]
    return codes, first_rows
