"""Arrow text as bytes, for work on millions of values at once."""

import numpy as np
import pyarrow as pa

from ...compiled import Bytes, Hashes, Longs, kernel, mix


def bytes_of(text: pa.Array) -> tuple[Bytes, Longs]:
    """The UTF-8 bytes of `large_string` values without nulls, and (values + 1,) where each starts."""
    _, offsets, content = text.buffers()
    starts = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return np.frombuffer(content or b"", np.uint8), starts


def from_bytes(content: Bytes, starts: Longs) -> pa.Array:
    """The reverse of `bytes_of`."""
    return pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(content))


def from_matrix(characters: np.ndarray) -> pa.Array:
    """Text from (values, length) bytes."""
    values, length = characters.shape
    return from_bytes(np.ascontiguousarray(characters).ravel(), np.arange(values + 1, dtype=np.int64) * length)


def salted_hashes(text: pa.Array, salt: int, *, without_last: int = 0) -> Hashes:
    """(values,): a hash of each value's length and bytes, but for the last few."""
    if len(text) == 0:
        return np.empty(0, np.uint64)
    content, starts = bytes_of(text)
    return _hashes(content, starts, salt, without_last)


@kernel
def _hashes(content: Bytes, starts: Longs, salt: int, without_last: int) -> Hashes:
    """(values,): a salted hash of each text's length, and of its bytes but for the last `without_last`.

    Args:
        content: All texts' bytes, end to end.
        starts: (values + 1,), where each text begins, and where the last ends.
    """
    hashes = np.empty(len(starts) - 1, np.uint64)
    for value in range(len(hashes)):
        state = mix(np.uint64(salt) + np.uint64(starts[value + 1] - starts[value]))
        for position in range(starts[value], starts[value + 1] - without_last):
            state = mix(state + np.uint64(content[position]))
        hashes[value] = state
    return hashes
