"""What a conditional model is fitted to: the binned features of real rows, and the outcomes that it chooses among."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from ...compiled import Flags, Floats, Ints, array_type, kernel
from ..model.trees import NONE

MOST_BINS = 72
_QUANTILES = np.concatenate([[0.002, 0.005, 0.01], np.linspace(0.02, 0.98, 49), [0.99, 0.995, 0.998]])
_ROWS_FOR_EDGES = 8_000
_CLASS_EDGES = np.array([0.01, 0.05, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.95, 0.985, 0.997])
_QUANTILES_PER_EXACT_CLASS = 2
_MOST_NOMINAL_CLASSES = 16
_EXTREME_RANK = 1e-4
"""It keeps the score of an outcome that no row has finite."""


class Sample(NamedTuple):
    """The rows and features of one conditional model. Each person's rows are together."""

    binned: Annotated[np.ndarray, array_type("u1", 2)]
    """(rows, features)."""
    bins: Annotated[Ints, "written"]
    """(features,): how many each has."""
    is_nominal: Annotated[Flags, "written"]
    """(features,)."""
    outcome: Annotated[Ints, "written"]
    """(rows,)."""
    person: Annotated[Ints, "written"]
    """(rows,)."""


@dataclass(frozen=True)
class Examples:
    """The features of real rows, in bins. Each person's rows are together."""

    binned: np.ndarray
    """(features, rows)."""
    edges: list[np.ndarray]
    """For each feature, the largest value of each bin."""
    is_nominal: Flags
    """(features,): whether its values are codes with no order."""
    person: Ints

    @classmethod
    def of(cls, features: np.ndarray, nominal: Sequence[int], person: Ints) -> Self:
        """`features` is (features, rows), with no NaN."""
        edges = [_edges(values) for values in features]
        binned = np.empty(features.shape, np.uint8)
        for feature, values in enumerate(features):
            _bin(np.ascontiguousarray(values), edges[feature], binned[feature])
        is_nominal = np.isin(np.arange(len(features)), nominal)
        return cls(binned, edges, is_nominal, person)

    def sample(self, features: Ints, outcome: np.ndarray) -> Sample:
        """These features of the rows whose `outcome`, which is (rows,), is not NONE."""
        rows = np.flatnonzero(outcome != NONE)
        return Sample(
            binned=np.ascontiguousarray(self.binned[features][:, rows].T),
            bins=np.array([len(self.edges[feature]) for feature in features], np.int32),
            is_nominal=self.is_nominal[features],
            outcome=outcome[rows].astype(np.int32),
            person=self.person[rows].astype(np.int32),
        )

    def in_values(self, nodes: np.ndarray, features: Ints) -> np.ndarray:
        """The nodes of a tree that was grown on a `sample` of these features, for use on all features, unbinned."""
        nodes = nodes.copy()
        for node in np.flatnonzero(nodes["feature"] != NONE):
            feature = nodes["feature"][node] = features[nodes["feature"][node]]
            nodes["threshold"][node] = self.edges[feature][int(nodes["threshold"][node])]
        return nodes


class Outcomes(NamedTuple):
    """Splits are sought for a few classes of outcomes, and leaves then count every outcome. Arrays are (outcomes,)."""

    klass: Ints
    score: Floats
    """Each one's normal score if they have an order, and otherwise 0."""
    smoothing: np.ndarray | float = 1.0
    """What each one's overall chance is multiplied by."""

    @property
    def classes(self) -> int:
        return int(self.klass.max()) + 1

    @classmethod
    def nominal(cls, counts: np.ndarray) -> Self:
        """Outcomes with no order and these numbers of rows. The commonest are classes of their own."""
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        last_class = min(int(np.count_nonzero(counts)), _MOST_NOMINAL_CLASSES - 1)
        return cls(np.minimum(rank, last_class).astype(np.int32), np.zeros(len(counts)))

    @classmethod
    def ordered(cls, counts: np.ndarray, apart: Flags | bool = False, is_exact: Flags | bool = False) -> Self:
        """Ascending outcomes, in classes by quantile. Those that are `apart` are classes of their own.

        An exact value shares no class with a range. Else no tree could tell that withdrawals are of 100 or 200, where
        other rows lie anywhere between.
        """
        middle_rank = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
        by_quantile = np.searchsorted(_CLASS_EDGES, middle_rank)
        quantiles = len(_CLASS_EDGES) + 1
        group = np.where(is_exact, quantiles + by_quantile // _QUANTILES_PER_EXACT_CLASS, by_quantile)
        group = np.where(apart, 2 * quantiles + np.arange(len(counts)), group)
        klass = np.unique(group, return_inverse=True)[1]
        return cls(klass.astype(np.int32), ndtri(middle_rank.clip(_EXTREME_RANK, 1 - _EXTREME_RANK)))


def _edges(values: np.ndarray) -> np.ndarray:
    """The upper edges of a feature's bins: each distinct value if there are few, and otherwise quantiles."""
    if len(values) == 0:
        return np.zeros(1, np.float32)
    sample = np.sort(values[:: 1 + len(values) // _ROWS_FOR_EDGES])
    distinct = np.unique(np.append(sample, values.max()))
    if len(distinct) <= MOST_BINS:
        return distinct
    of_rows = sample[(_QUANTILES * len(sample)).astype(int)]
    # Where one value has most of the rows, their quantiles would hardly tell the others apart.
    some_quantiles = _QUANTILES[1::4]  # So few that all edges together stay within `MOST_BINS`.
    of_values = distinct[(some_quantiles * len(distinct)).astype(int)]
    return np.unique(np.concatenate([of_rows, of_values, distinct[-1:]]))


@kernel
def _bin(
    values: Annotated[np.ndarray, array_type("f4")],
    edges: Annotated[np.ndarray, array_type("f4")],
    binned: Annotated[np.ndarray, array_type("u1")],
) -> None:
    """Count the edges below each value. With so few edges that is faster than a binary search."""
    binned[:] = 0
    for edge in edges[:-1]:
        for row in range(len(values)):
            binned[row] += values[row] > edge
