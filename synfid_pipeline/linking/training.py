"""Fits the weights to the choices that real rows made: a conditional logit, by Adagrad."""

from typing import Any

import numpy as np

from ..compiled import Ints, at, helper, kernel
from .bins import wide
from .features import BEGINNING, CELLS, JOINING
from .records import OptionArrays, Weights
from .sweep import NEW, score

_LEAST_ERROR = 0.02
"""Smaller errors are carried from option to option until they add up to this, which spares most steps."""


@helper
def _first_context(context: int) -> int:
    return JOINING if context < BEGINNING else context - context % 2


@helper
def _step(state: Any, context: int, cells: Any, first: int, tables: int, error: Any, rate: Any) -> None:
    for table in range(tables):
        cell = at(table * CELLS + cells[at(first + table)])
        state[1, at(context), cell] += error * error
        state[0, at(context), cell] += rate * error / np.sqrt(state[1, at(context), cell])


@helper
def _learn(
    state: Any, noted: Any, order: Ints, folds: Ints, unseen: int, share: float, rate: float, chances: Any
) -> None:
    weights, most, carried = state[0], state.shape[2] // CELLS, 0.0
    glancing = state.shape[1] == BEGINNING
    for c in order:
        choice = noted.choices[c]
        if folds[choice.entity] == unseen or (glancing and noted.options[choice.truth].context >= BEGINNING):
            continue
        best, total = -np.inf, 0.0
        for o in range(choice.options):
            option = noted.options[choice.first + o]
            context, tables, chances[o] = wide(option.context), min(most, option.tables), -np.inf
            if not glancing if option.entity == NEW else folds[option.entity] != unseen:
                chances[o] = option.offset + (np.log(share) if option.entity == NEW else 0.0)
                chances[o] += score(weights, context, noted.cells, option.first, tables)
                if context != _first_context(context):
                    chances[o] += score(weights, _first_context(context), noted.cells, option.first, tables)
            best = max(best, chances[o])
        for o in range(choice.options):
            chances[o] = np.exp(chances[o] - best)
            total += chances[o]
        for o in range(choice.options):
            option, error = noted.options[choice.first + o], (choice.first + o == choice.truth) - chances[o] / total
            if abs(error) < _LEAST_ERROR:
                carried += abs(error)
                if carried < _LEAST_ERROR:
                    continue
                error, carried = np.sign(error) * _LEAST_ERROR, carried - _LEAST_ERROR
            context, tables = wide(option.context), min(most, option.tables)
            _step(state, context, noted.cells, option.first, tables, np.float32(error), np.float32(rate))
            if context != _first_context(context):
                _step(
                    state,
                    _first_context(context),
                    noted.cells,
                    option.first,
                    tables,
                    np.float32(error),
                    np.float32(rate),
                )


@kernel
def learn(
    state: Weights, noted: OptionArrays, order: Ints, folds: Ints, unseen: int, share: float, rate: float
) -> None:
    """One pass over the choices, as if the entities of the fold `unseen` did not exist; the rest are this `share`.

    `state` is the weights and their sums of squared gradients. One for glances has only joining's first tables.
    """
    _learn(state, noted, order, folds, unseen, share, rate, np.empty(len(noted.candidates)))


def summed(states: np.ndarray) -> np.ndarray:
    """Each model's weights, with a context's corrections added to its kind's, so that linking looks up one weight."""
    weights = states[:, 0].copy()
    for context in range(weights.shape[1]):
        if (first := _first_context(context)) != context:
            weights[:, context] += states[:, 0, first]
    return weights
