"""How well features tell two samples apart: all together, and each alone. Every AUC is cross-validated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ....compiled import Flags, Floats, Longs
from .features import Feature

FOLDS = 4
_BINS, _BINS_ALONE = 63, 12
"""A feature is cut at its quantiles into so many bins: for the trees, and for judging it alone."""
_EXAMPLES_PER_TREE, _FEWEST_TREES, _MOST_TREES = 60, 8, 60
"""More trees learn nothing more from a small sample, and cost as much as for a large one."""
_LEARNING_RATE, _LEAVES = 0.15, 12


@dataclass(frozen=True)
class Examples:
    """Real and synthetic histories, or rows. Arrays are (examples,)."""

    features: Sequence[Feature]
    is_synthetic: Flags
    fold: Longs
    """All of one person's examples are in one fold, so that none is recognised by another."""

    def auc(self, positions: Sequence[int] | None = None) -> float:
        """Of boosted trees on the features at these positions, or on all."""
        inputs, is_code = self._inputs(range(len(self.features)) if positions is None else positions)
        score = np.empty(len(inputs))
        with _thread_pools().limit(limits=1):
            for fold in range(FOLDS):
                is_tested = self.fold == fold
                model = _fitted(inputs[~is_tested], self.is_synthetic[~is_tested], is_code)
                score[is_tested] = model.decision_function(inputs[is_tested])
        return self._mean_auc(score)

    def auc_alone(self, feature: Feature) -> float:
        """Of the share of synthetic examples in each of the feature's bins. So a wider spread shows as a shift does."""
        bins = _binned(feature, _BINS_ALONE)
        counts = np.zeros((FOLDS, bins.max() + 1, 2))
        np.add.at(counts, (self.fold, bins, self.is_synthetic.astype(int)), 1)
        training = counts.sum(axis=0) - counts + 1  # One more of each kind keeps an empty bin at even odds.
        return self._mean_auc((training[..., 1] / training.sum(axis=-1))[self.fold, bins])

    def most_needed(self, random: np.random.Generator) -> Longs:
        """The features' positions, by how much the trees lose when each is shuffled, the most first."""
        inputs, is_code = self._inputs(range(len(self.features)))
        is_tested = self.fold == 0
        tested, aucs = inputs[is_tested], []
        with _thread_pools().limit(limits=1):
            model = _fitted(inputs[~is_tested], self.is_synthetic[~is_tested], is_code)
            for position in range(len(self.features)):
                shuffled = tested.copy()
                shuffled[:, position] = random.permutation(tested[:, position])
                aucs.append(_auc(model.decision_function(shuffled), self.is_synthetic[is_tested]))
        return np.argsort(aucs, kind="stable")

    def _inputs(self, positions: Sequence[int]) -> tuple[Floats, Flags]:
        """(examples, features) of bins, and (features,) whether they have no order."""
        chosen = [self.features[position] for position in positions]
        inputs = np.column_stack([_binned(feature, _BINS) for feature in chosen]).astype(float)
        return inputs, np.array([feature.is_code for feature in chosen])

    def _mean_auc(self, score: Floats) -> float:
        """Scores of different folds' models are not comparable, so each fold has its own AUC."""
        in_folds = (self.fold == fold for fold in range(FOLDS))
        return float(np.mean([_auc(score[in_fold], self.is_synthetic[in_fold]) for in_fold in in_folds]))


@cache
def _thread_pools() -> ThreadpoolController:
    """Those of scikit-learn. Finding them takes as long as fitting a small model."""
    import sklearn.ensemble  # noqa: F401 - The controller sees only what is imported by now.

    return ThreadpoolController().select(user_api="openmp")


def _fitted(inputs: Floats, is_synthetic: Flags, is_code: Flags) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier  # Slow to import.

    model = HistGradientBoostingClassifier(
        max_iter=int(np.clip(len(inputs) // _EXAMPLES_PER_TREE, _FEWEST_TREES, _MOST_TREES)),
        learning_rate=_LEARNING_RATE,
        max_leaf_nodes=_LEAVES,
        categorical_features=is_code,
        early_stopping=False,
        random_state=0,
    )
    return model.fit(inputs, is_synthetic)


def _binned(feature: Feature, bins: int) -> Longs:
    """(examples,): each value's bin, from 1. NaN has the bin 0."""
    if feature.is_code:
        return feature.values.astype(np.int64)
    is_known = ~np.isnan(feature.values)
    ascending = np.sort(feature.values[is_known])
    if not len(ascending):
        return np.zeros(len(is_known), np.int64)
    edges = np.unique(ascending[np.arange(1, bins) * len(ascending) // bins])
    # A value that is an edge has a bin of its own, so that a heap on one value shows.
    between = np.searchsorted(edges, feature.values, "left") + np.searchsorted(edges, feature.values, "right")
    return np.where(is_known, between + 1, 0)


def _auc(score: Floats, is_synthetic: Flags) -> float:
    """The chance that a synthetic example scores higher than a real one. A tie counts half."""
    real, synthetic = np.sort(score[~is_synthetic]), score[is_synthetic]
    below = np.searchsorted(real, synthetic, "left") + np.searchsorted(real, synthetic, "right")
    return float(below.mean() / (2 * len(real)))
