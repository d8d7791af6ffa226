"""Whether the table shows who was in the data that its generator learnt from."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from ..inference.ranks import ks_statistic, ranking_scores
from ..inference.streams import seeded
from ..tables.columns import Numbers
from ..tables.events import Events
from .chance import FEWEST, Excess
from .matching import Queries, SearchScale, best_matches
from .tables import SearchedTables

LEAST_AUC = 0.55
"""A lower one is no finding, however significant."""
_ENTITIES, _ROWS_EACH = 5000, 4
"""How many are asked about on each side. They bound the cost, and leave the AUC a standard error of 0.006."""
_UNLIKE = 0.2
"""A Kolmogorov-Smirnov distance from which a column tells the holdout from the real table without any generator."""


def membership(tables: SearchedTables, names: Sequence[str]) -> Excess | None:
    """Mann and Whitney's test of whether trained-on entities lie nearer the table than held-out ones.

    An entity's nearness is how far the best synthetic match of its rows stands out, on average.

    Returns:
        The AUC as the share. None without a holdout, or where the tables are too small.
    """
    if not tables.holdout:
        return None
    sides, random = (tables.real.parts[0], tables.holdout.parts[0]), seeded(0, "membership")
    if min(*(side.entities for side in sides), len(tables.synthetic.parts[0])) < FEWEST:
        return None
    trained, held_out = (_drawn(side, random) for side in sides)
    names = [name for name in names if _ks_distance(trained, held_out, name) < _UNLIKE]
    if len(names) < 2:
        return None
    scale = SearchScale(tables.synthetic, names)
    queries = Queries.joined([scale.queries(trained), scale.queries(held_out)])
    matches = best_matches(scale, queries, ((part, np.zeros(len(part), np.uint64)) for part in tables.synthetic))
    trained_nearness, held_out_nearness = (
        np.bincount(side.entity.codes, scores) / side.sizes
        for side, scores in zip((trained, held_out), np.split(matches.standing_out, [len(trained)]), strict=True)
    )
    is_trained_on = np.repeat([True, False], [trained.entities, held_out.entities])
    auc, _ = ranking_scores(is_trained_on, np.concatenate([trained_nearness, held_out_nearness]))
    standard_error = np.sqrt((trained.entities + held_out.entities + 1) / (12 * trained.entities * held_out.entities))
    return Excess(auc, 0.5, float(ndtr((0.5 - auc) / standard_error)) if auc > LEAST_AUC else 1.0)


def _drawn(events: Events, random: np.random.Generator) -> Events:
    """Some entities, and about `_ROWS_EACH` rows of each."""
    entity = events.entity.codes
    is_chosen = random.permutation(events.entities) < _ENTITIES
    return events.take(is_chosen[entity] & (random.random(len(events)) * events.sizes[entity] < _ROWS_EACH))


def _ks_distance(trained: Events, held_out: Events, name: str) -> float:
    """The Kolmogorov-Smirnov distance between the two tables in the column `name`, or 0 if it holds no numbers.

    A holdout from a later year lies far from the table in its times, whatever the generator did.
    """
    if not isinstance(trained.column(name), Numbers):
        return 0.0
    return ks_statistic(trained.column(name).values, held_out.column(name).values)
