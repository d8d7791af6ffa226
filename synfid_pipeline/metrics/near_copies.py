"""Near copies: rows that lie closer to a real row than real rows lie to those of other entities."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc

from ..assignment import seeded
from ..compiled import Floats
from ..results.scores import MetricScore
from ..tables.events import Events
from . import noise
from .differences import of_rows
from .points import Points, Space, spaces
from .view import View

NAME = "near_copies"
CHANCE = 0.01
"""The limit of nearness is this quantile of a real row's distance to the rows of other entities."""
FALSE_ALARMS = 0.002
_NEAREST, _FARTHEST = 1e-4, 0.25
"""In ranks from 0 to 1. The first is the limit where many rows are equal; unequal categories lie beyond the second."""
_MARGIN, _MARGIN_WITH_HOLDOUT = 2, 1.5
"""A generator that favours common values comes near real rows more often than they come near each other."""
_MOST_BY_HOLDOUT = 0.1
"""A table that is near the holdout more often than this has copied it too."""
_MOST_OF_IT = 0.7
_INDEXED, _MOST_INDEXED, _FEWEST_QUERIES, _MOST_QUERIES = 30_000, 200_000, 500, 4000


class _Found(NamedTuple):
    space: Space
    share: float
    """Of the synthetic points, those that are near a real one."""
    by_chance: float
    bound: float
    """The share that a table which copies nothing stays under."""
    lead: float
    """How far the distinct real points that were hit exceed that bound."""
    probability: float

    @property
    def rank(self) -> float:
        return self.share - self.by_chance if self.lead > 0 else self.lead


class _Index:
    def __init__(self, points: Floats) -> None:
        from scipy.spatial import KDTree  # Slow to import.

        self._tree = KDTree(points, balanced_tree=False, compact_nodes=False)

    def distances(self, points: Floats, limit: float) -> Floats:
        """To the nearest point; infinite beyond `limit`."""
        return np.asarray(self._tree.query(points, distance_upper_bound=limit + 1e-12)[0])

    def hits(self, points: Floats, limit: float) -> np.ndarray:
        """The nearest point's position, for those within `limit`."""
        distances, found = self._tree.query(points, distance_upper_bound=limit + 1e-12)
        return np.asarray(found[np.isfinite(distances)])


def _sample(points: Floats, count: int = _MOST_QUERIES) -> Floats:
    return points[seeded(0, NAME).permutation(len(points))[:count]]


def _limit(real: Points) -> tuple[float, float]:
    """The limit, and the share of real points within it of another entity's. Halves are held against each other."""
    entities, numbers = np.unique(real.entity, return_inverse=True)
    second = seeded(0, NAME).permutation(len(entities))[numbers] % 2 == 1
    pairs = [(_sample(real.coordinates[own]), _Index(real.coordinates[~own])) for own in (second, ~second)]

    def distances(count: int, limit: float) -> Floats:
        return np.concatenate([index.distances(points[:count], limit) for points, index in pairs])

    # A first look bounds the search, which makes it fast.
    rough = min(_FARTHEST, np.quantile(distances(100, _FARTHEST), 10 * CHANCE, method="higher"))
    found = distances(_MOST_QUERIES, rough := max(rough, _NEAREST))
    limit = min(rough, np.quantile(found, CHANCE / 2, method="lower")) or _NEAREST
    return float(limit), max(CHANCE, 1 - np.mean(found > limit + 1e-12) ** 2)


def _distinct(known: Points, hits: np.ndarray, most: float, count: int, asked: float) -> int:
    """The real points that were hit by `count` synthetic ones, which are the share `asked` of all.

    No one coincidence counts for more than `most`. Two entities with the same habits meet on many days, so an entity
    counts for more than its share only if most of it is hit.
    """
    hit, entity = np.unique(hits), np.unique(known.entity, return_inverse=True)[1]
    _, first, per_group = np.unique(known.group[hit], return_index=True, return_counts=True)
    sizes = np.bincount(entity)
    capped = np.bincount(entity[hit[first]], np.minimum(per_group, most), len(sizes))
    whole = np.bincount(entity[hit], minlength=len(sizes)) > _MOST_OF_IT * asked * sizes
    return int(np.where(whole, capped, np.minimum(capped, max(most, count / len(sizes)))).sum())


def _search(space: Space, real: View, synthetic: View, holdout: View | None, tests: int) -> _Found | None:
    rows = len(real.events)
    part = np.clip(_FEWEST_QUERIES / len(synthetic.events), _INDEXED / rows, _MOST_INDEXED / rows)
    known, own = space.points(real, part), _sample(every := space.points(synthetic, part).coordinates)
    if min(len(np.unique(known.group)), count := len(own)) < noise.FEWEST or not np.ptp(known.entity):
        return None
    (limit, by_chance), index = _limit(known), _Index(known.coordinates)
    hits = index.hits(own, limit)
    if len(hits) > by_chance * count:
        # A generator may reuse each column's real values, and still copy no row.
        shuffled = space.shuffled(synthetic, part, count)
        by_chance = max(by_chance, len(index.hits(shuffled, limit)) / len(shuffled) if len(shuffled) else 0)
    margin: float = _MARGIN
    if holdout and len(unseen := space.points(holdout, part).coordinates) >= max(noise.FEWEST, len(known.entity) / 10):
        missed = 1 - len(_Index(unseen).hits(own, limit)) / count
        by_chance = max(by_chance, min(_MOST_BY_HOLDOUT, 1 - missed ** (len(known.entity) / len(unseen))))
        margin = _MARGIN_WITH_HOLDOUT
    # The real side's own rate rests on few hits too, where it has few points.
    allowed = min(1, margin * by_chance + noise.COINCIDENCES / len(known.entity))
    tail = tests * bdtrc(np.arange(-1, count + 1), count, allowed)
    bound = int(np.argmax(tail <= FALSE_ALARMS)) - 1
    distinct = _distinct(known, hits, max(2, by_chance * count / 4), count, count / len(every))
    return _Found(space, len(hits) / count, by_chance, bound / count, (distinct - bound) / count, tail[distinct])


def _searches(real: Events, synthetic: Events, holdout: Events | None) -> Iterator[_Found]:
    views = View(real), View(synthetic), View(holdout) if holdout else None
    chosen = list(spaces(*views[:2]))
    for space in chosen:
        if (found := _search(space, *views, len(chosen))) and found.bound < 1:
            yield found


def near_copies(real: Events, synthetic: Events, holdout: Events | None) -> MetricScore:
    """The gap is the share of near copies beyond chance, in the space that shows the most."""
    found = max(_searches(real, synthetic, holdout), key=lambda own: own.rank, default=None)
    if found is None:
        return noise.unavailable("copying", NAME, "the tables are too small, or their rows too much alike")
    gap, band = (max(0, (own - found.by_chance) / (1 - found.by_chance)) for own in (found.share, found.bound))
    notes = [f"Held against {'the holdout and ' * bool(holdout)}the distance between real entities."]
    notes += ["Estimated from a sample."] * (len(real) > _INDEXED or len(synthetic) > _MOST_QUERIES)
    given: dict[str, Any] = {"layer": "copying", "name": NAME, "note": " ".join(notes), "verdict": "within_noise"}
    if found.lead > 0:
        difference = of_rows(found.space.about, gap, band)
        given |= {"verdict": "degraded", "chance": found.probability, "difference": difference}
    else:
        gap = min(gap, band)  # The hits were on a few real rows or entities.
    return noise.metric_score(gap=gap, adjusted_gap=gap, noise_band=band, **given)
