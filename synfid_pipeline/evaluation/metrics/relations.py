"""P3: graphs of entities and what they share, and of who pays whom.

A `View` is a table arranged entity by entity. A *role*, such as "merchant", names a column by its meaning.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...compiled import Floats, Ints, Longs, at, helper, kernel, mix
from ...streams import seeded
from .distances import log_slices, ratio_of, scalar, signed_exp, slices
from .metric import Layer, Metric, Setup
from .view import View

ATTRIBUTES = ("merchant", "device", "ip")

# Clustering is estimated from a sample of entities, and of pairs of their neighbours. These limits trade its
# precision for time, which `benchmarks/evaluation.py` checks. The sampling noise is part of every split's gap.
_FEWEST_SAMPLED_ENTITIES, _MOST_SAMPLED_ENTITIES = 50, 2000
_MOST_STEPS = 10_000_000
"""From an entity over a value to a neighbour, for all sampled entities together."""
_MOST_PAIRS = 50_000
"""Of neighbours, for all sampled entities together."""


def _adjacency(rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    """A matrix of how often each (row, column) is listed. A negative column is a null, and is left out."""
    is_known = columns >= 0
    ones = np.ones(is_known.sum(), np.int32)
    # The rows ascend, so a counting sort by column leaves nothing to be sorted, as one by row would.
    return sparse.csc_array((ones, (rows[is_known], columns[is_known])), shape=shape).tocsr()


def links(view: View, role: str) -> sparse.csr_array:
    """(entity, value): how many of the entity's rows have that value in the column with this role."""
    column = view.categories(role)
    shape = view.events.entities, len(column.levels)
    return view.once(("links", role), lambda: _adjacency(view.entity, column.codes, shape))


def entity_degree(view: View, role: str) -> Floats:
    """(entity,): how many distinct values it has in the column with this role."""
    return np.diff(links(view, role).indptr).astype(float)


def attribute_degree(view: View, role: str) -> Floats:
    """(value,): how many entities use it, for each value that occurs in the column with this role."""
    degree = np.bincount(links(view, role).indices)
    return degree[degree > 0].astype(float)


def repeat_share(view: View, role: str) -> Floats:
    """(entity,): the share of its rows after the first that return to a value it has used, in this role's column."""
    rows = links(view, role).sum(axis=1)
    return ratio_of(rows - entity_degree(view, role), rows - 1)


def component_size(view: View, role: str) -> Floats:
    """(entity,): how many entities, itself included, a chain of shared values in this role's column connects it to."""
    graph = links(view, role)
    entities, values = graph.shape
    # One square matrix over both sorts of node, the entities first. The values' rows stay empty.
    row_starts = np.pad(graph.indptr, (0, values), mode="edge")
    nodes = entities + values
    square = sparse.csr_array((graph.data, graph.indices + entities, row_starts), shape=(nodes, nodes))
    _, component_of_node = connected_components(square, directed=False)
    component = component_of_node[:entities]
    return np.bincount(component)[component].astype(float)


@helper
def _share_a_value(value_starts: Longs, values: Ints, one: int, other: int) -> bool:
    """Whether two entities have a value in common. Entity e's are values[value_starts[e] : value_starts[e + 1]]."""
    i, j = value_starts[one], value_starts[other]
    end_of_one, end_of_other = value_starts[one + 1], value_starts[other + 1]
    while i < end_of_one and j < end_of_other:
        ours, theirs = values[at(i)], values[at(j)]
        if ours == theirs:
            return True
        # Both lists are sorted, so the one with the smaller value moves on. Sums do that without a branch.
        i, j = i + (ours < theirs), j + (theirs < ours)
    return False


@helper
def _random_pair(count: int, draw: int) -> tuple[int, int]:
    """Two different numbers below `count`, from the two halves of a hash of `draw`."""
    word = mix(np.uint64(draw))
    high_half, low_half = np.int64(word >> np.uint64(32)), np.int64(word & np.uint64(2**32 - 1))
    first = int(high_half) % count
    step = 1 + int(low_half) % (count - 1)  # Never a whole turn, which would come back to the first.
    return first, (first + step) % count


@kernel
def _local_clustering(
    value_starts: Longs, values: Ints, user_starts: Longs, users: Ints, sampled: Longs, most_pairs: int
) -> tuple[Floats, Floats]:
    """The local clustering coefficients of some entities. Entities are neighbours if they share a value.

    Args:
        value_starts, values: Each entity's values, sorted, as the `indptr` and `indices` of a sparse matrix.
        user_starts, users: Each value's entities, likewise.
        sampled: The entities to measure.
        most_pairs: Of an entity with more pairs of neighbours, this many are drawn at random.

    Returns:
        For each sampled entity: its number of pairs of neighbours, and the share of those that are neighbours too.
    """
    entities = len(value_starts) - 1
    last_seen_from = np.full(entities, -1, np.int32)  # Lists a neighbour once, and needs no clearing.
    neighbours = np.empty(entities, np.int32)
    pairs, clustering = np.zeros(len(sampled)), np.zeros(len(sampled))
    for position in range(len(sampled)):
        # List the entity's neighbours: the other users of each of its values.
        entity, degree = sampled[position], 0
        last_seen_from[entity] = entity
        for link in range(value_starts[entity], value_starts[entity + 1]):
            value = values[link]
            for use in range(user_starts[value], user_starts[value + 1]):
                user = users[at(use)]
                neighbours[at(degree)] = user  # The next overwrites it, unless it is new. That needs no branch.
                degree += last_seen_from[at(user)] != entity
                last_seen_from[at(user)] = entity

        all_pairs = degree * (degree - 1) // 2
        closed = 0  # Pairs of its neighbours that are neighbours themselves.
        if all_pairs > most_pairs:
            for attempt in range(most_pairs):
                i, j = _random_pair(degree, position * most_pairs + attempt + 1)
                closed += _share_a_value(value_starts, values, neighbours[i], neighbours[j])
        else:
            for i in range(degree):
                for j in range(i + 1, degree):
                    closed += _share_a_value(value_starts, values, neighbours[i], neighbours[j])
        pairs[position] = all_pairs
        clustering[position] = closed / max(min(all_pairs, most_pairs), 1)
    return pairs, clustering


class Closure(NamedTuple):
    """How often two neighbours of an entity are neighbours themselves."""

    clustering: float
    """The mean over entities of that share."""
    triangles: float
    estimated: bool
    """Whether the two rest on a sample."""


def closure(view: View, role: str) -> Closure:
    """Mean clustering and triangles of the graph that joins entities which share a value in this role's column.

    That graph is never built: one merchant used by all would make it quadratic. Where it is large,
    entities and pairs of their neighbours are sampled.
    """
    return view.once(("closure", role), lambda: _closure_of(links(view, role)))


def _closure_of(by_entity: sparse.csr_array) -> Closure:
    """How often two entities that share a value with a third also share one with each other, from a sample of entities.

    Args:
        by_entity: (entity, value), with an entry where the entity has used the value.
    """
    by_value, entities = by_entity.tocsc(), by_entity.shape[0]
    users_per_value = np.diff(by_value.indptr).astype(float)
    # A value with n users costs each of them n steps to list as neighbours.
    steps_per_entity = max(1, np.sum(users_per_value**2) / entities)
    affordable = int(np.clip(_MOST_STEPS / steps_per_entity, _FEWEST_SAMPLED_ENTITIES, _MOST_SAMPLED_ENTITIES))
    sampled = seeded(0, "closure").permutation(entities)[:affordable]
    most_pairs = _MOST_PAIRS // len(sampled)
    pairs, clustering = _local_clustering(
        by_entity.indptr.astype(np.int64),
        by_entity.indices.astype(np.int32),
        by_value.indptr.astype(np.int64),
        by_value.indices.astype(np.int32),
        sampled,
        most_pairs,
    )
    triangles = (pairs * clustering).mean() * entities / 3  # Each is seen from its three corners.
    return Closure(clustering.mean(), triangles, estimated=bool(len(sampled) < entities or pairs.max() > most_pairs))


def reciprocity(view: View) -> float:
    """The share of payer-payee pairs in which the payee also pays the payer. NaN if nobody pays."""
    entities = view.events.entities
    payee = view.categories("counterparty").positions_in(view.events.entity.text)
    is_another_entity = (payee < entities) & (payee != view.entity)
    pays = _adjacency(view.entity, np.where(is_another_entity, payee, -1), (entities, entities)) > 0
    pairs = links(view, "counterparty").nnz
    return pays.multiply(pays.T).nnz / pairs if pairs else np.nan


class _GraphMetric(NamedTuple):
    """A `Metric` that can be taken on the column of any role."""

    about: str
    """With {} for the role."""
    profile: Callable[[View, str], Floats]
    """Takes the view and the role."""
    natural: Callable[[Floats], Floats] = signed_exp
    unit: str = ""
    by_population: bool = False
    sampled: bool = False
    """It comes from `closure`, and so may be an estimate."""

    def on_role(self, role: str, *, name: str) -> Metric:
        """The metric, under this name, on the column with this role."""
        return Metric(
            name,
            self.about.format(role),
            lambda view: self.profile(view, role),
            needs=(role,),
            equal_size=True,
            root_n=not self.by_population,
            by_population=self.by_population,
            estimated=(lambda view: closure(view, role).estimated) if self.sampled else None,
            natural=self.natural,
            unit=self.unit,
        )


_PER_ATTRIBUTE = {
    "entity_degree": _GraphMetric(
        "the number of {} values that an entity uses", lambda view, role: log_slices(entity_degree(view, role))
    ),
    "degree": _GraphMetric(
        "the number of entities that share one {} value",
        lambda view, role: log_slices(attribute_degree(view, role)),
        by_population=True,
    ),
    "repeat_share": _GraphMetric(
        "the share of an entity's rows that return to any {} it has used",
        lambda view, role: slices(repeat_share(view, role)),
        natural=np.asarray,
        unit="share",
    ),
    "component_size": _GraphMetric(
        "the number of entities that a chain of shared {} values connects",
        lambda view, role: log_slices(component_size(view, role)),
        by_population=True,
    ),
    "clustering": _GraphMetric(
        "the chance that two entities which share one {} value with a third also share one",
        lambda view, role: scalar(closure(view, role).clustering),
        natural=np.asarray,
        unit="share",
        sampled=True,
    ),
    "log_triangles": _GraphMetric(
        "the number of triples of entities in which each pair shares one {} value",
        lambda view, role: scalar(np.log1p(closure(view, role).triangles)),
        sampled=True,
    ),
}
_RECIPROCITY = _GraphMetric(
    "the share of payees that pay their payer back",
    lambda view, _: scalar(reciprocity(view)),
    natural=np.asarray,
    unit="share",
)
METRICS = [
    *(metric.on_role(role, name=f"{role}_{name}") for role in ATTRIBUTES for name, metric in _PER_ATTRIBUTE.items()),
    _PER_ATTRIBUTE["entity_degree"].on_role("counterparty", name="out_degree"),
    _PER_ATTRIBUTE["degree"].on_role("counterparty", name="in_degree"),
    _RECIPROCITY.on_role("counterparty", name="reciprocity"),
]
LAYER = Layer("Relations", lambda real, _: Setup(METRICS, real))
