"""When a condition that the real rows keep is more than luck.

The unit of evidence is the person, since one person's rows are alike: fifty rows of one card prove little more than
one. Each person counts with the share of their rows that break the condition.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from ...compiled import Flags
from ..holders import FEWEST_PEOPLE

MOST_BROKEN = 0.01
"""Real rows may break an invariant this often, as by typing errors."""
LEAST_CHANCE = 0.02
"""If chance broke a condition less often, hardly any table could break it on 1% of its rows."""
CLEAR_CHANCE = 0.1
"""The same for conditions that columns of unlike sizes or rare values come near by themselves, such as an order."""
CONTRAST = 10
"""Chance must break it this many times as often as the real rows do. Less is a correlation."""
_SURPRISE = 9.0
"""Minus the logarithm of the false finds that may be expected if each pair of columns is tried once."""


def surprise_needed(columns: int) -> float:
    """Minus the logarithm of the p-value that a find needs in a table of so many columns (Bonferroni)."""
    return _SURPRISE + 2 * math.log(max(columns, 2))


def is_beyond_chance(people: ArrayLike, broken: ArrayLike, chance: ArrayLike, *, needed: float) -> Flags:
    """Whether so many people keep a condition too well for luck. The arguments may be arrays of one shape.

    By Hoeffding's inequality, n people whom chance makes break it at the rate q break it as rarely as b with a
    probability of at most exp(-n KL(b, q)), where KL is the divergence of two coins.

    Args:
        broken, chance: The mean over people of the share of their rows that break it, as they are and by chance.
        needed: From `surprise_needed`.
    """
    people, broken = np.asarray(people), np.asarray(broken)
    chance = np.clip(chance, 0, 1 - 1e-9)  # Rounding can give a hair over 1.
    divergence = rel_entr(broken, chance) + rel_entr(1 - broken, 1 - chance)
    is_kept = (broken <= MOST_BROKEN) & (chance >= np.maximum(LEAST_CHANCE, CONTRAST * broken))
    return np.asarray(is_kept & (people >= FEWEST_PEOPLE) & (divergence >= needed / np.maximum(people, 1)))


def by_chance(values: np.ndarray) -> np.ndarray:
    """Values in random order, each moved to another row: the column as if it had nothing to do with the others."""
    return np.roll(values, len(values) // 2)
