"""How an attack on the audit's table is judged."""

from collections.abc import Callable
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from ....compiled import Floats, Longs
from ....tables.events import Events
from ...inference.ranks import ranking_scores
from ..chance import Excess
from ..tails import chance_of_heavier_top, chance_of_standing_apart, highest_first

_STEPS_PER_NAT = 10
"""Scores are rounded to these, so that the distribution of their sum can be worked out exactly."""
_MOST_REACHING = 100
"""Where more entities reach a floor, as a payee's many payers do, a part of the table is tested."""


class Attack(NamedTuple):
    """One attack's result."""

    about: str
    """What it looks for, to follow "the generator gives away"."""
    unit: Literal["auc", "count", "share"]
    excess: Excess
    columns: tuple[str, ...] = ()
    """Those whose values show, if that would be no leak where the values are public."""


Attacker = Callable[[Events], Attack]
"""Attacks the table that the generator made."""


def drawn_in_blocks(secrets: int, blocks: int, random: np.random.Generator) -> Longs:
    """(block, secret): positions among so many sorted secrets. A block has neighbours, in random order.

    Were the lots drawn over all secrets at once, chance would put several canaries side by side. They would be a
    crowd, which a generator may follow.
    """
    chosen = np.sort(random.permutation(secrets)[: secrets // blocks * blocks])
    return random.permuted(chosen.reshape(blocks, -1), axis=1)


def by_lot(about: str, scores: Floats, inside: int = 1) -> Attack:
    """Tests whether the secrets that were put in score higher than those that were left out.

    All secrets were drawn alike. So if the table does not depend on which went in, any `inside` of them are as likely
    to score so high, whatever the data and the generator. Leaving out many costs nothing, and makes a few hits enough.

    Args:
        scores: (secret,), or (block, secret) where each block had a draw of its own. The first `inside` were put in.
    """
    scores = np.atleast_2d(scores)
    is_inside = np.broadcast_to(np.arange(scores.shape[1]) < inside, scores.shape)
    auc, _ = ranking_scores(is_inside.ravel(), scores.ravel())
    share_as_high = 1 - np.searchsorted(np.sort(scores, axis=None), scores) / scores.size
    surprise = np.rint(-_STEPS_PER_NAT * np.log(share_as_high)).astype(int)
    chances = reduce(np.convolve, (_chances_of_totals(of_block, inside) for of_block in surprise))
    return Attack(about, "auc", Excess(auc, 0.5, float(chances[surprise[is_inside].sum() :].sum())))


def _chances_of_totals(surprise: Longs, inside: int) -> Floats:
    """(total,): the chance that `inside` of these secrets, drawn by lot, have each total surprise."""
    # ways[k, total]: how many sets of k secrets have that total surprise.
    ways = np.zeros((inside + 1, inside * surprise.max() + 1))
    ways[0, 0] = 1
    for own in surprise:
        ways[1:, own:] += ways[:-1, : ways.shape[1] - own].copy()
    return np.asarray(ways[inside] / ways[inside].sum())


def by_extremes(about: str, extremes: Floats, floor: float) -> Attack:
    """Tests whether some of the table's entities reach `floor`, as only a canary does, beyond its own tail.

    Args:
        extremes: (entities,), such as each one's largest amount.
    """
    reaching = int(np.sum(extremes >= floor))
    ranked = highest_first(extremes[:: 1 + reaching // _MOST_REACHING])
    p_value = 2 * min(chance_of_heavier_top(ranked), chance_of_standing_apart(ranked, np.log(floor)))
    return Attack(about, "count", Excess(reaching, 0, min(p_value, 1) if reaching else 1))


def surplus(found: Floats, expected: Floats) -> Floats:
    """How far counts exceed what was expected, on the scale on which Poisson's noise is even."""
    return np.asarray(np.sqrt(found + 0.5) - np.sqrt(expected + 0.5))


def counts_between(ascending: np.ndarray, low: np.ndarray, high: np.ndarray) -> Floats:
    """How many of the sorted values lie in each range, with both its ends."""
    return np.asarray(np.searchsorted(ascending, high, "right") - np.searchsorted(ascending, low), float)
