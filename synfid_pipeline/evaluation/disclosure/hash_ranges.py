"""The hashes of a table's rows, given part by part and read back range by range, so that few are in memory at once."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Self

import numpy as np

from ...compiled import Hashes, Longs

_MOST_BYTES_IN_MEMORY = 2**24
"""More go to a temporary file."""


class HashRanges:
    """An external sort of lines: a hash, and so many `fields` that go with it.

    Two of these with the same number of ranges have any hash in the same range.
    """

    def __init__(self, ranges: int, fields: int = 0) -> None:
        self._width = 1 + fields
        self._range_starts = np.arange(ranges, dtype=np.uint64) * np.uint64((2**64 - 1) // ranges)
        self._file = SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115 - `__exit__` closes it.
        self._offsets: list[Longs] = []
        """For each part, (ranges + 1,): where each range starts in the file, and where the last one ends."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, hashes: Hashes, *fields: Hashes) -> None:
        """Take in one part's, each of (rows,). All parts are added before any range is read."""
        lines = _by_hash(np.column_stack([hashes, *fields]))
        bounds = np.append(np.searchsorted(lines[:, 0], self._range_starts), len(lines))
        self._offsets.append(self._file.tell() + lines.itemsize * self._width * bounds)
        self._file.write(lines.tobytes())

    def __iter__(self) -> Iterator[Hashes]:
        """For each range, (1 + fields, rows): its hashes from all parts, sorted, and then their fields."""
        for number in range(len(self._range_starts)):
            pieces = [self._read(offsets[number], offsets[number + 1]) for offsets in self._offsets]
            lines = pieces[0] if len(pieces) == 1 else _by_hash(np.concatenate(pieces))
            yield np.ascontiguousarray(lines.T)

    def _read(self, start: int, end: int) -> Hashes:
        self._file.seek(start)
        return np.frombuffer(self._file.read(end - start), np.uint64).reshape(-1, self._width)


def _by_hash(lines: Hashes) -> Hashes:
    """The lines, (rows, 1 + fields), sorted by their first column."""
    return np.sort(lines, axis=0) if lines.shape[1] == 1 else lines.take(np.argsort(lines[:, 0]), axis=0)
