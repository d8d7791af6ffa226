"""Tells patterns from chance, where many are tested at once."""

import numpy as np

from ...compiled import Flags, Floats


def discoveries(p_values: Floats, tests: int, *, false_share: float) -> Flags:
    """Which p-values pass Benjamini and Hochberg's test. Those of the further `tests` are taken to be 1."""
    ascending = np.sort(p_values)
    passes = ascending < false_share * np.arange(1, len(ascending) + 1) / max(tests, 1)
    return np.asarray(p_values <= ascending[passes].max(initial=-1))
