"""A number's expected score, by linear regression, and the local residual draw that rests on it.

A leaf matches donors only roughly on an entity's level of spending, so a donor's own amount would scatter too widely.
The drawn score is therefore the donor's, moved by the difference between the two rows' expected scores, and with
its residual scaled from the donor's spread of scores to the entity's own.
"""

import numpy as np

from ...compiled import helper
from .features import UNKNOWN, Memory
from .records import TERM, Model

TERMS = 12
_RIDGE = 20
"""Rows' worth of doubt about each weight."""
_SPIKE = 4
"""A number is a price point, and is never moved, if it is this many times commoner than the numbers around it."""


def fit_terms(features: np.ndarray, chosen: list[int], scores: np.ndarray) -> np.ndarray:
    """(TERMS,) of `records.TERM`. `features` is (chosen, rows), and an unknown one counts as 0."""
    values = np.where(features == UNKNOWN, 0, features).astype(float)
    values -= values.sum(axis=1, keepdims=True) / max(len(scores), 1)
    terms = np.zeros(TERMS, TERM)
    terms["feature"][: len(chosen)] = chosen
    terms["weight"][: len(chosen)] = np.linalg.solve(values @ values.T + _RIDGE * np.eye(len(chosen)), values @ scores)
    return terms


def expected_scores(terms: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(rows,), up to a constant. `features` is (TERMS, rows)."""
    return np.asarray(terms["weight"] @ np.where(features == UNKNOWN, 0, features))


def price_points(row_counts: np.ndarray, is_public: np.ndarray) -> np.ndarray:
    """(levels,): whether each number stands out from its neighbours, as 9.99 or 100 do."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(row_counts, 3, mode="edge"), 7)
    return np.asarray(is_public & (row_counts >= _SPIKE * np.median(around, axis=1)))


@helper
def expected_score(model: Model, memory: Memory, part: int) -> float:
    """The regression's score for the row in hand, from the features so far."""
    total = 0.0
    for position in range(TERMS):
        term = model.terms[part, memory.progress[0].rare_class, position]
        if memory.vector[term.feature] != UNKNOWN:
            total += term.weight * memory.vector[term.feature]
    return total


@helper
def moved_level(model: Model, part: int, level: int, shift: float, coin: float) -> int:
    """The level whose score lies `shift` from this one's. `coin` is uniform, and rounds between two levels."""
    first, count = model.parts[part].first_level, model.parts[part].levels
    if model.levels[first + level].is_price_point or count < 2:
        return level
    score = model.levels[first + level].score + shift
    low, high = 0, count - 1
    while high - low > 1:
        middle = (low + high) // 2
        if model.levels[first + middle].score <= score:
            low = middle
        else:
            high = middle
    below, above = model.levels[first + low], model.levels[first + high]
    moved = high if below.score + coin * (above.score - below.score) < score else low
    return level if model.levels[first + moved].is_price_point else moved
