"""Keeps new identifiers off the real ones, without holding a real one and without leaving telling holes.

Were only the real values avoided, each value that is never written would be a real one. So much more is blocked:

- Where real values crowd, as a counter's do, their whole range is.
- Each other real value falls into a bucket by a salted hash, and the whole bucket is blocked. That is about half of
  all possible values, of which nearly all are nobody's.
"""

import base64
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from ...compiled import Flags, Hashes
from .strings import salted_hashes

_RANGE_CHARACTERS = 2
"""A range is the values that differ only in so many last characters, such as 18,200 to 18,299."""
CROWDED = 0.1
"""Real values crowd where they take this share of the possible ones."""
_BUCKETS_PER_VALUE = 1.5
"""With so many, about half of the buckets hold a real value."""
_BUCKETS_PER_RANGE = 32
"""A crowded range is no secret, so few others need be blocked with it."""


class Buckets(BaseModel):
    """A set of hashes that also claims many that it was not given: a Bloom filter with one hash function."""

    model_config = ConfigDict(frozen=True)

    count: int
    bits: str
    """A bit for each bucket, in Base64."""

    @classmethod
    def of(cls, hashes: Hashes, buckets_each: float) -> Self:
        """The set of these hashes, with so many buckets for each. The more there are, the fewer others it claims."""
        is_filled = np.zeros(int(len(hashes) * buckets_each) + 2, bool)
        is_filled[hashes % np.uint64(len(is_filled))] = True
        return cls(count=len(is_filled), bits=base64.b64encode(np.packbits(is_filled).tobytes()).decode())

    def claim(self, hashes: Hashes) -> Flags:
        """For each hash, whether its bucket is filled."""
        bucket = (hashes % np.uint64(self.count)).astype(np.int64)
        packed = np.frombuffer(base64.b64decode(self.bits), np.uint8)
        byte, bit = np.divmod(bucket, 8)
        return np.asarray((packed[byte] >> (7 - bit)) & 1 == 1)  # `packbits` fills a byte from its highest bit.


class Blocked(BaseModel):
    """The values that may not be written."""

    model_config = ConfigDict(frozen=True)

    salt: int
    ranges: Buckets
    values: Buckets

    @classmethod
    def of(cls, real: pa.Array, salt: int) -> Self:
        """Blocks these distinct values, and many others."""
        # Values that differ only in their last characters make a range, such as 18,200 to 18,299.
        range_of_value, ranges = pd.factorize(salted_hashes(real, salt, without_last=_RANGE_CHARACTERS))
        possible_in_range = 10**_RANGE_CHARACTERS
        is_crowded = np.bincount(range_of_value, minlength=len(ranges)) >= CROWDED * possible_in_range
        scattered = salted_hashes(real, salt)[~is_crowded[range_of_value]]
        return cls(
            salt=salt,
            ranges=Buckets.of(ranges[is_crowded], _BUCKETS_PER_RANGE),
            values=Buckets.of(scattered, _BUCKETS_PER_VALUE),
        )

    def covers(self, text: pa.Array) -> Flags:
        """(values,): whether each is blocked."""
        in_range = self.ranges.claim(salted_hashes(text, self.salt, without_last=_RANGE_CHARACTERS))
        return in_range | self.values.claim(salted_hashes(text, self.salt))
