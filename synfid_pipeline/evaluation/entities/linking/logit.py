"""The weights of the conditional logit: where they start, and how they are fitted to the choices that real rows made.

Fitting is stochastic gradient ascent on the log-likelihood, with Adagrad's step sizes. For one choice, the gradient in
each weight that an option uses is its residual: 1 if it was the true option, else 0, minus its probability.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ....compiled import Floats, Ints, array_type, at, helper, kernel
from .arrays import NEW, Cells, ChoiceSets, Weights
from .bins import int64
from .features import existing_entity, prefilter
from .features.layout import (
    CELLS_PER_FEATURE,
    EXISTING_SEGMENT,
    EXISTING_SEGMENT_COUNT,
    GRID,
    NEW_SEGMENT,
    SEGMENT_COUNT,
    base_segment,
    summed_weights,
    weight_index,
)
from .records import Choice, Option

_LEAST_RESIDUAL = 0.02
"""Smaller residuals are carried from option to option until they add up to this, which spares most steps."""
_SHARPNESS = 1.2
"""All weights are multiplied by this for linking."""
_QUANTITY_SHARPNESS = 1.35
"""And those of the quantities, for existing entities, by this too."""
_CONSTANT_AGREEMENT, _COST_OF_CHANGING_A_CONSTANT = 0.99, 3.0
"""A key that agrees this well is taken for a constant of the entity, and a change in it costs this much utility."""
_MISMATCH_SCALE, _AGREEMENT_CEILING = 0.7, 1.001
"""A mismatch starts at a cost of -scale * log(ceiling - agreement). A ceiling over 1 keeps that finite."""


class Learner(NamedTuple):
    """One logit while it is fitted."""

    weights: Weights
    """A segment that is no base holds only its corrections to its base."""
    squared_gradients: Weights
    """Adagrad's running sums."""
    rate: float
    is_prefilter: bool
    """A prefilter chooses only among entities that have begun, and has only the first few features."""
    folds: Annotated[np.ndarray, array_type("i4")]
    """(real entity,)"""
    held_out: int
    """It learns as if the entities of this fold did not exist."""
    share_seen: float
    """The share of the entities that are in the other folds."""


def initial_weights(agreement: Floats, quantities: int) -> Weights:
    """The full logit's starting point: a value that the entity has never had costs utility.

    Args:
        agreement: (key,), Cohen's kappa between an entity's successive rows. The higher, the greater the cost.
        quantities: How many numeric attributes there are.

    Returns:
        (segment, feature * cell)
    """
    keys = len(agreement)
    weights = np.zeros((SEGMENT_COUNT, existing_entity.feature_count(keys, quantities), *GRID), np.float32)
    for key, cost in enumerate(_mismatch_costs(agreement)):
        weights[EXISTING_SEGMENT, _familiarity(key, keys), :, : existing_entity.HELD] = -cost
    return weights.reshape(SEGMENT_COUNT, -1)


def initial_prefilter_weights(agreement: Floats) -> Weights:
    """The prefilter's start, on the same lines as `initial_weights`."""
    weights = np.zeros((EXISTING_SEGMENT_COUNT, prefilter.feature_count(len(agreement)), *GRID), np.float32)
    for key, cost in enumerate(_mismatch_costs(agreement)):
        weights[EXISTING_SEGMENT, prefilter.FIRST_KEY_MATCH + key, :, : prefilter.MATCHED] = -cost
    return weights.reshape(EXISTING_SEGMENT_COUNT, -1)


def _mismatch_costs(agreement: Floats) -> Floats:
    """(key,): from 0 for a key that agrees only by chance, to about 5 for one that never changes within an entity."""
    return -_MISMATCH_SCALE * np.log(_AGREEMENT_CEILING - agreement)


def _familiarity(key: int, keys: int) -> int:
    """The position of the feature whose second bin tells whether the entity holds the row's value in a key."""
    return existing_entity.first_of_key(key, keys) + existing_entity.PerKey.FAMILIARITY_BY_VALUE


def fitted_weights(learners: list[Learner]) -> np.ndarray:
    """The learners' weights, with each base segment added to its corrections, so that a feature takes one look-up.

    Returns:
        (learner, segment, feature * cell)
    """
    weights = np.array([learner.weights for learner in learners])
    for segment in range(weights.shape[1]):
        if segment != base_segment(segment):
            weights[:, segment] += weights[:, base_segment(segment)]
    return weights


def sharpened(weights: np.ndarray, agreement: Floats) -> np.ndarray:
    """The weights at a lower temperature, which makes linking more decisive.

    They were fitted on true histories, but in linking each wrong link spoils an entity's history for good.

    Args:
        weights: (model, segment, feature * cell), as is the result.
        agreement: (key,), Cohen's kappa between an entity's successive rows.
    """
    keys = len(agreement)
    # (model, segment, feature, first bin, second bin)
    grids = weights.reshape(len(weights), SEGMENT_COUNT, -1, *GRID) * np.float32(_SHARPNESS)
    of_existing = grids[:, :EXISTING_SEGMENT_COUNT]
    of_existing[:, :, existing_entity.first_of_quantities(keys) :] *= _QUANTITY_SHARPNESS
    for key in np.flatnonzero(agreement > _CONSTANT_AGREEMENT):
        of_existing[:, :, _familiarity(int(key), keys), :, : existing_entity.HELD] -= _COST_OF_CHANGING_A_CONSTANT
    return grids.reshape(weights.shape)


@kernel
def learn(learner: Learner, recorded: ChoiceSets, order: Ints) -> None:
    """Improve the learner's weights in place, by one pass over the recorded choices.

    Args:
        order: (choice,), indices into `recorded.choices`.
    """
    _learn(learner, recorded, order, np.empty(len(recorded.candidates)))


@helper
def _learn(learner: Learner, recorded: ChoiceSets, order: Ints, probabilities: Floats) -> None:
    """The body of `learn`: for each choice, step each option's weights by its residual.

    Args:
        probabilities: Room for those of one choice's options.
    """
    carried = 0.0
    for index in order:
        choice = recorded.choices[index]
        if learner.folds[choice.real_entity] == learner.held_out:
            continue
        if learner.is_prefilter and recorded.options[choice.true_option].segment >= NEW_SEGMENT:
            continue
        _predict(learner, recorded, choice, probabilities)
        for rank in range(choice.options):
            is_true = choice.first_option + rank == choice.true_option
            residual = is_true - probabilities[rank]
            if abs(residual) < _LEAST_RESIDUAL:  # Small residuals are saved up, and taken as one step.
                carried += abs(residual)
                if carried < _LEAST_RESIDUAL:
                    continue
                residual = np.sign(residual) * _LEAST_RESIDUAL
                carried -= _LEAST_RESIDUAL
            option = recorded.options[choice.first_option + rank]
            segment = int64(option.segment)
            _step(learner, segment, recorded.cells, option, residual)
            if segment != base_segment(segment):
                _step(learner, base_segment(segment), recorded.cells, option, residual)


@helper
def _predict(learner: Learner, recorded: ChoiceSets, choice: Choice, probabilities: Floats) -> None:
    """Write the probability of each of a choice's options: the softmax of their utilities."""
    best = -np.inf
    for rank in range(choice.options):
        probabilities[rank] = _utility(learner, recorded.cells, recorded.options[choice.first_option + rank])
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
    if option.outcome == NEW:
        if learner.is_prefilter:
            return -np.inf
        utility = option.offset + np.log(learner.share_seen)  # With fewer entities, fewer rows begin one.
    elif learner.folds[option.outcome] == learner.held_out:
        return -np.inf
    else:
        utility = np.float64(option.offset)
    segment, features = int64(option.segment), _features_used(learner, option)
    utility += summed_weights(learner.weights, segment, cells, option.first_cell, features)
    if segment != base_segment(segment):
        utility += summed_weights(learner.weights, base_segment(segment), cells, option.first_cell, features)
    return float(utility)


@helper
def _step(learner: Learner, segment: int, cells: Cells, option: Option, residual: float) -> None:
    """Take one Adagrad step in each weight that an option uses in this segment."""
    gradient, rate = np.float32(residual), np.float32(learner.rate)
    for feature in range(_features_used(learner, option)):
        weight = at(segment), weight_index(cells, option.first_cell, feature)
        learner.squared_gradients[weight] += gradient * gradient
        learner.weights[weight] += rate * gradient / np.sqrt(learner.squared_gradients[weight])


@helper
def _features_used(learner: Learner, option: Option) -> int:
    """How many of an option's features, from the first, the learner has weights for."""
    return int(min(learner.weights.shape[1] // CELLS_PER_FEATURE, option.features))
