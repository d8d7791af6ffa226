"""The hashes of a table's rows, given part by part and read back range by range, so that few are in memory at once."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Self

import numpy as np

from ...compiled import Hashes, Longs

_MOST_BYTES_IN_MEMORY = 2**24
"""More go to a temporary file."""


class HashRanges:
    """An external sort. Two of these with the same number of ranges have any hash in the same range."""

    def __init__(self, ranges: int) -> None:
        self._range_starts = np.arange(ranges, dtype=np.uint64) * np.uint64((2**64 - 1) // ranges)
        self._file = SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115 - `__exit__` closes it.
        self._offsets: list[Longs] = []
        """For each part, (ranges + 1,): where each range starts in the file, and where the last one ends."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, hashes: Hashes) -> None:
        """Take in one part's. All are added before any is read."""
        ascending = np.sort(hashes)
        bounds = np.append(np.searchsorted(ascending, self._range_starts), len(ascending))
        self._offsets.append(self._file.tell() + ascending.itemsize * bounds)
        self._file.write(ascending.tobytes())

    def __iter__(self) -> Iterator[Hashes]:
        """Each range's hashes from all parts, sorted."""
        for number in range(len(self._range_starts)):
            pieces = [self._read(offsets[number], offsets[number + 1]) for offsets in self._offsets]
            yield pieces[0] if len(pieces) == 1 else np.sort(np.concatenate(pieces))

    def _read(self, start: int, end: int) -> Hashes:
        self._file.seek(start)
        return np.frombuffer(self._file.read(end - start), np.uint64)
