"""Seeded random streams."""

import zlib

import numpy as np


def seeded(seed: int, *purpose: object) -> np.random.Generator:
    """A random stream of its own for each purpose, so that no draw depends on which others were made."""
    return np.random.default_rng([seed, zlib.crc32(repr(purpose).encode())])
