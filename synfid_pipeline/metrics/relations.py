"""P3: graphs of entities and what they share, and of who pays whom."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..assignment import seeded
from ..compiled import Floats, Ints, Longs, helper, kernel, mix
from .distances import log_slices, ratio_of, scalar, signed_exp, slices
from .metric import Layer, Metric, Setup
from .view import View

ATTRIBUTES = ("merchant", "device", "ip")
_MOST_ENTITIES, _MOST_STEPS, _MOST_PAIRS = 2000, 10_000_000, 50_000


def _adjacency(rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    known = columns >= 0
    return sparse.csr_array((np.ones(known.sum(), np.int32), (rows[known], columns[known])), shape=shape)


def links(view: View, role: str) -> sparse.csr_array:
    """Entities by attribute values, holding the number of rows."""
    column = view.categories(role)
    shape = view.events.entities, len(column.levels)
    return view.once(("links", role), lambda: _adjacency(view.entity, column.codes, shape))


def entity_degree(view: View, role: str) -> Floats:
    return np.diff(links(view, role).indptr).astype(float)


def attribute_degree(view: View, role: str) -> Floats:
    degree = np.bincount(links(view, role).indices)
    return degree[degree > 0].astype(float)


def repeat_share(view: View, role: str) -> Floats:
    """Per entity, the share of its rows after the first that return to a value it has used."""
    rows = links(view, role).sum(axis=1)
    return ratio_of(rows - entity_degree(view, role), rows - 1)


def component_size(view: View, role: str) -> Floats:
    """Per entity, the number of entities in its connected component."""
    graph = links(view, role)
    entities, nodes = graph.shape[0], sum(graph.shape)
    pointers = np.pad(graph.indptr, (0, graph.shape[1]), mode="edge")
    square = sparse.csr_array((graph.data, graph.indices + entities, pointers), shape=(nodes, nodes))
    labels = connected_components(square, directed=False)[1][:entities]
    return np.bincount(labels)[labels].astype(float)


@helper
def _share_a_value(starts: Any, values: Any, one: Any, other: Any) -> bool:
    i, j = starts[one], starts[other]
    while i < starts[one + 1] and j < starts[other + 1]:
        if values[i] == values[j]:
            return True
        i, j = i + (values[i] < values[j]), j + (values[j] < values[i])
    return False


@kernel
def _closure(
    starts: Longs, values: Ints, user_starts: Longs, users: Ints, chosen: Longs, most_pairs: int
) -> tuple[Floats, Floats]:
    """For chosen entities: the pairs of their neighbours, and the share of those that are neighbours too."""
    seen_by, neighbours = np.full(len(starts) - 1, -1, np.int64), np.empty(len(starts) - 1, np.int64)
    pairs, closed = np.zeros(len(chosen)), np.zeros(len(chosen))
    for position in range(len(chosen)):
        entity, degree = chosen[position], 0
        seen_by[entity] = entity
        for link in range(starts[entity], starts[entity + 1]):
            for user in range(user_starts[values[link]], user_starts[values[link] + 1]):
                if seen_by[users[user]] != entity:
                    seen_by[users[user]], neighbours[degree] = entity, users[user]
                    degree += 1
        pairs[position], found = degree * (degree - 1) / 2, 0
        tried = min(degree * (degree - 1) // 2, most_pairs)
        i = j = 0
        for attempt in range(tried):
            if tried < pairs[position]:
                word = mix(np.uint64(position * most_pairs + attempt + 1))
                i = int(np.int64(word >> np.uint64(32))) % degree
                j = (i + 1 + int(np.int64(word & np.uint64(2**32 - 1))) % (degree - 1)) % degree
            else:
                i, j = (i, j + 1) if j + 1 < degree else (i + 1, i + 2)
            found += _share_a_value(starts, values, neighbours[i], neighbours[j])
        closed[position] = found / max(tried, 1)
    return pairs, closed


class Closure(NamedTuple):
    clustering: float
    triangles: float
    estimated: bool


def closure(view: View, role: str) -> Closure:
    """Mean clustering and triangles of the graph that joins entities which share a value.

    That graph is never built: one merchant used by all would make it quadratic. Where it is large,
    entities and pairs of their neighbours are sampled.
    """

    def compute() -> Closure:
        graph = links(view, role)
        users, entities = graph.tocsc(), graph.shape[0]
        steps = max(1, np.sum(np.diff(users.indptr).astype(float) ** 2) / entities)
        count = min(entities, int(np.clip(_MOST_STEPS / steps, 50, _MOST_ENTITIES)))
        chosen, most_pairs = seeded(0, "closure").permutation(entities)[:count], _MOST_PAIRS // count
        arrays = [part for m in (graph, users) for part in (m.indptr.astype(np.int64), m.indices.astype(np.int32))]
        pairs, closed = _closure(*arrays, chosen, most_pairs)  # type: ignore[call-arg]
        triangles = (pairs * closed).mean() * entities / 3
        return Closure(closed.mean(), triangles, bool(count < entities or pairs.max() > most_pairs))

    return view.once(("closure", role), compute)


def reciprocity(view: View) -> float:
    """The share of payer-payee pairs in which the payee also pays the payer."""
    entities = view.events.entities
    payee = view.categories("counterparty").positions_in(view.events.entity.text)
    among = _adjacency(view.entity, np.where((payee < entities) & (payee != view.entity), payee, -1), (entities,) * 2)
    edges = links(view, "counterparty").nnz
    return (among > 0).multiply((among > 0).T).nnz / edges if edges else np.nan


class _Measure(NamedTuple):
    about: str
    profile: Callable[[View, str], Floats]
    natural: Callable[[Floats], Floats] = signed_exp
    unit: str = ""
    by_population: bool = False
    sampled: bool = False

    def metric(self, name: str, role: str) -> Metric:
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
    "entity_degree": _Measure(
        "the number of {} values that an entity uses", lambda view, role: log_slices(entity_degree(view, role))
    ),
    "degree": _Measure(
        "the number of entities that share a {} value",
        lambda view, role: log_slices(attribute_degree(view, role)),
        by_population=True,
    ),
    "repeat_share": _Measure(
        "the share of an entity's rows that return to any {} it has used",
        lambda view, role: slices(repeat_share(view, role)),
        np.asarray,
        "share",
    ),
    "component_size": _Measure(
        "the number of entities that a chain of shared {} values connects",
        lambda view, role: log_slices(component_size(view, role)),
        by_population=True,
    ),
    "clustering": _Measure(
        "the chance that two entities which share a {} with a third share one too",
        lambda view, role: scalar(closure(view, role).clustering),
        np.asarray,
        "share",
        sampled=True,
    ),
    "log_triangles": _Measure(
        "the number of triples of entities in which each pair shares a {}",
        lambda view, role: scalar(np.log1p(closure(view, role).triangles)),
        sampled=True,
    ),
}
_RECIPROCITY = _Measure(
    "the share of payees that pay their payer back", lambda view, _: scalar(reciprocity(view)), np.asarray, "share"
)
METRICS = [
    *(measure.metric(f"{role}_{name}", role) for role in ATTRIBUTES for name, measure in _PER_ATTRIBUTE.items()),
    _PER_ATTRIBUTE["entity_degree"].metric("out_degree", "counterparty"),
    _PER_ATTRIBUTE["degree"].metric("in_degree", "counterparty"),
    _RECIPROCITY.metric("reciprocity", "counterparty"),
]
LAYER = Layer("Relations", lambda real, _: Setup(METRICS, real))
