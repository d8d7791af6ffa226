"""How an attack on the audit's table is judged."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from ....compiled import Floats
from ....tables.events import Events
from ...inference.ranks import ranking_scores
from ..chance import Excess
from ..tails import chance_of_heavier_top, chance_of_standing_apart, highest_first

_STEPS_PER_NAT = 10
"""Scores are rounded to these, so that the distribution of their sum can be worked out exactly."""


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


def by_lot(about: str, scores: Floats, inside: int) -> Attack:
    """Tests whether the secrets that were put in score higher than those that were left out.

    All secrets were drawn alike. So if the table does not depend on which went in, any `inside` of them are as likely
    to score so high, whatever the data and the generator. Leaving out many costs nothing, and makes a few hits enough.

    Args:
        scores: (secret,). The first `inside` were put in.
    """
    auc, _ = ranking_scores(np.arange(len(scores)) < inside, scores)
    share_as_high = 1 - np.searchsorted(np.sort(scores), scores) / len(scores)
    surprise = np.rint(-_STEPS_PER_NAT * np.log(share_as_high)).astype(int)
    # ways[k, total]: how many sets of k secrets have that total surprise.
    ways = np.zeros((inside + 1, inside * surprise.max() + 1))
    ways[0, 0] = 1
    for own in surprise:
        ways[1:, own:] += ways[:-1, : ways.shape[1] - own].copy()
    p_value = ways[inside, surprise[:inside].sum() :].sum() / ways[inside].sum()
    return Attack(about, "auc", Excess(auc, 0.5, float(p_value)))


def by_extremes(about: str, extremes: Floats, floor: float) -> Attack:
    """Tests whether some of the table's entities reach `floor`, as only a canary does, beyond its own tail.

    Args:
        extremes: (entities,), such as each one's largest amount.
    """
    reaching, ranked = int(np.sum(extremes >= floor)), highest_first(extremes)
    p_value = 2 * min(chance_of_heavier_top(ranked), chance_of_standing_apart(ranked, np.log(floor)))
    return Attack(about, "count", Excess(reaching, 0, min(p_value, 1) if reaching else 1))


def surplus(found: Floats, expected: Floats) -> Floats:
    """How far counts exceed what was expected, on the scale on which Poisson's noise is even."""
    return np.asarray(np.sqrt(found + 0.5) - np.sqrt(expected + 0.5))
