"""The weights of the conditional logit: where they start, and how they are fitted to the choices that real rows made.

Fitting is stochastic gradient ascent on the log-likelihood, with Adagrad's step sizes. For one choice, the gradient in
each weight that an option uses is its residual: 1 if it was the true option, else 0, minus its probability.

A *choice* is one row's pick among *options*: entities to join, a NEW one, or plans for that. An option falls in one
*cell* of each feature, and its utility sums those cells' weights in its *context*, the set of weights for that kind of
option. The *glance* is a small logit that shortlists for the full one. A *key* is a column whose values recur within an
entity, and its `agreement` is Cohen's kappa between an entity's successive rows.

The constants were chosen on the simulator and the retail orders; `benchmarks.linking_accuracy` checks them.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ...compiled import Floats, Ints, array_type, at, helper, kernel
from .arrays import NEW, Cells, Options, Weights
from .bins import int64
from .features import glancing, joining
from .features.cells import (
    BEGINNING,
    CELLS_PER_FEATURE,
    CONTEXTS,
    GRID,
    JOINING,
    JOINING_CONTEXTS,
    base_context,
    summed_weights,
    weight_index,
)
from .records import Choice, Option

_LEAST_RESIDUAL = 0.02
"""Smaller residuals are carried from option to option until they add up to this, which spares most steps."""
_SHARPNESS = 1.2
"""All weights are multiplied by this for linking."""
_MEASURE_SHARPNESS = 1.35
"""And those of the measures, in joining, by this too."""
_CONSTANT_AGREEMENT, _COST_OF_CHANGING_A_CONSTANT = 0.99, 3.0
"""A key that agrees this well is taken for a constant of the entity, and a change in it costs this much utility."""


class Learner(NamedTuple):
    """One logit while it is fitted."""

    weights: Weights
    """A context that is no base holds only its corrections to its base."""
    squared_gradients: Weights
    """Adagrad's running sums."""
    rate: float
    is_glance: bool
    """A glance chooses only among entities that have begun, and has only the first few features."""
    folds: Annotated[np.ndarray, array_type("i4")]
    """(real entity,)"""
    held_out: int
    """It learns as if the entities of this fold did not exist."""
    share_seen: float
    """The share of the entities that are in the other folds."""


def initial_weights(agreement: Floats, measures: int) -> Weights:
    """The full logit's start: a value that the entity does not hold costs utility, by each key's `agreement`."""
    keys = len(agreement)
    weights = np.zeros((CONTEXTS, joining.feature_count(keys, measures), *GRID), np.float32)
    for key, cost in enumerate(_mismatch_costs(agreement)):
        weights[JOINING, _familiarity(key, keys), :, : joining.HELD] = -cost
    return weights.reshape(CONTEXTS, -1)


def initial_glances(agreement: Floats) -> Weights:
    """The glance's start, on the same lines as `initial_weights`."""
    weights = np.zeros((JOINING_CONTEXTS, glancing.feature_count(len(agreement)), *GRID), np.float32)
    for key, cost in enumerate(_mismatch_costs(agreement)):
        weights[JOINING, glancing.FIRST_KEY_MATCH + key, :, : glancing.MATCHED] = -cost
    return weights.reshape(JOINING_CONTEXTS, -1)


def _mismatch_costs(agreement: Floats) -> Floats:
    """(key,): from 0 for a key that agrees only by chance, to about 5 for one that never changes within an entity."""
    return -0.7 * np.log(1.001 - agreement)


def _familiarity(key: int, keys: int) -> int:
    """The position of the feature whose second bin tells whether the entity holds the row's value in a key."""
    return joining.first_of_key(key, keys) + joining.PerKey.FAMILIARITY_BY_VALUE


def fitted_weights(learners: list[Learner]) -> np.ndarray:
    """(learner, context, feature * cell), with each base added to its corrections, so a sweep looks up one weight."""
    weights = np.array([learner.weights for learner in learners])
    for context in range(weights.shape[1]):
        if context != base_context(context):
            weights[:, context] += weights[:, base_context(context)]
    return weights


def sharpened(weights: np.ndarray, agreement: Floats) -> np.ndarray:
    """Fitted weights, (model, context, feature * cell), made more decisive for linking.

    They were fitted on true histories, but in linking each wrong link blurs an entity for good.
    """
    keys = len(agreement)
    grids = weights.reshape(len(weights), CONTEXTS, -1, *GRID) * np.float32(_SHARPNESS)
    of_joining = grids[:, :JOINING_CONTEXTS]
    of_joining[:, :, joining.first_of_measures(keys) :] *= _MEASURE_SHARPNESS
    for key in np.flatnonzero(agreement > _CONSTANT_AGREEMENT):
        of_joining[:, :, _familiarity(int(key), keys), :, : joining.HELD] -= _COST_OF_CHANGING_A_CONSTANT
    return grids.reshape(weights.shape)


@kernel
def learn(learner: Learner, noted: Options, order: Ints) -> None:
    """Improve the learner's weights by one pass over the noted choices, taken in this order."""
    _learn(learner, noted, order, np.empty(len(noted.candidates)))


@helper
def _learn(learner: Learner, noted: Options, order: Ints, probabilities: Floats) -> None:
    """The body of `learn`. `probabilities` is room for those of one choice's options."""
    carried = 0.0
    for index in order:
        choice = noted.choices[index]
        if learner.folds[choice.owner] == learner.held_out:
            continue
        if learner.is_glance and noted.options[choice.true_option].context >= BEGINNING:
            continue
        _predict(learner, noted, choice, probabilities)
        for rank in range(choice.options):
            is_true = choice.first_option + rank == choice.true_option
            residual = is_true - probabilities[rank]
            if abs(residual) < _LEAST_RESIDUAL:
                carried += abs(residual)
                if carried < _LEAST_RESIDUAL:
                    continue
                residual = np.sign(residual) * _LEAST_RESIDUAL
                carried -= _LEAST_RESIDUAL
            option = noted.options[choice.first_option + rank]
            context = int64(option.context)
            _step(learner, context, noted.cells, option, residual)
            if context != base_context(context):
                _step(learner, base_context(context), noted.cells, option, residual)


@helper
def _predict(learner: Learner, noted: Options, choice: Choice, probabilities: Floats) -> None:
    """Write the probability of each of a choice's options: the softmax of their utilities."""
    best = -np.inf
    for rank in range(choice.options):
        probabilities[rank] = _utility(learner, noted.cells, noted.options[choice.first_option + rank])
        best = max(best, probabilities[rank])
    total = 0.0
    for rank in range(choice.options):
        probabilities[rank] = np.exp(probabilities[rank] - best)
        total += probabilities[rank]
    for rank in range(choice.options):
        probabilities[rank] /= total


@helper
def _utility(learner: Learner, cells: Cells, option: Option) -> float:
    """An option's utility by the weights so far; minus infinity if it does not exist for this learner."""
    if option.answer == NEW:
        if learner.is_glance:
            return -np.inf
        utility = option.offset + np.log(learner.share_seen)  # With fewer entities, fewer rows begin one.
    elif learner.folds[option.answer] == learner.held_out:
        return -np.inf
    else:
        utility = np.float64(option.offset)
    context, features = int64(option.context), _features_used(learner, option)
    utility += summed_weights(learner.weights, context, cells, option.first_cell, features)
    if context != base_context(context):
        utility += summed_weights(learner.weights, base_context(context), cells, option.first_cell, features)
    return float(utility)


@helper
def _step(learner: Learner, context: int, cells: Cells, option: Option, residual: float) -> None:
    """Take one Adagrad step in each weight that an option uses in this context."""
    gradient, rate = np.float32(residual), np.float32(learner.rate)
    for feature in range(_features_used(learner, option)):
        weight = at(context), weight_index(cells, option.first_cell, feature)
        learner.squared_gradients[weight] += gradient * gradient
        learner.weights[weight] += rate * gradient / np.sqrt(learner.squared_gradients[weight])


@helper
def _features_used(learner: Learner, option: Option) -> int:
    """How many of an option's features, from the first, the learner has weights for."""
    return int(min(learner.weights.shape[1] // CELLS_PER_FEATURE, option.features))
