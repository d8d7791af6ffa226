"""Whether more of a table resembles the real one than chance allows.

Each row or entity has a score for how far its best real match stands out. A *control* is such scores of cases that are
known to be no copies.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ...compiled import Floats, Longs
from ...results.disclosure import SEARCHES
from ..inference import error_rates

FALSE_ALARMS = error_rates.DISCLOSURE
"""All searches share it equally."""
FEWEST = 20
"""With fewer rows, entities or values than this on a side, finding nothing is no evidence."""
CHANCE = 0.01
"""A match counts towards the reported share if it scores higher than all but this share of each control."""
_DEPTHS = np.array([4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 512, 1024, 2048])
"""How many of the highest places each of the rank tests looks at."""
_TAIL = 20
"""How many of a control's highest scores show the length of its tail."""
_FEWEST_OUTLIERS = 3
"""So that no single coincidence is a leak."""
_CHANCES = (CHANCE, 0.03, 0.1, 0.3)
"""The wider limits count faint copies too, where they are many."""


class Excess(NamedTuple):
    """One test's result: how much of a table resembles the real one, beside how much would by chance."""

    share: float
    """Of the table's rows, entities or values that match."""
    chance: float
    """The share for a table that copies nothing."""
    p_value: float
    copied: float = 0
    """For rows and twins: an estimate of the share of copies, which holds if the p-value is small."""


def excess(
    scores: Floats, matched: Longs, controls: Sequence[Floats], *, margin: float, outliers: bool = False
) -> Excess:
    """Tests whether the highest scores belong to the table more often than to each control.

    Args:
        scores: For each row or entity that was asked about, how far its best real match stands out.
        matched: That match. Each counts once, as many can resemble one real row by one coincidence.
        controls: The scores of rows or entities that are known to be no copies.
        margin: Taken off the table's scores. A generator that learnt from the real rows comes a little nearer to them
            than other real rows do, while a copy comes nearer by far.
        outliers: Whether a few scores far beyond every control's are enough, too few though they are for the ranks.
    """
    highest_first = np.argsort(-scores, kind="stable")
    once_each = scores[highest_first[np.unique(matched[highest_first], return_index=True)[1]]]
    p_value = max(_rank_test(once_each - margin, len(scores), control) for control in controls)
    if outliers:
        beyond = max(_outlier_test(once_each - margin, len(scores), control) for control in controls)
        p_value = min(1.0, 2 * p_value, 2 * beyond)
    levels = [_shares(scores, controls, chance) for chance in _CHANCES]
    share, chance = max(levels, key=lambda level: _surely_copied(level[0], level[1], len(scores)))
    return Excess(*levels[0], p_value, (share - chance) / (1 - chance))


def _shares(scores: Floats, controls: Sequence[Floats], chance: float) -> tuple[float, float]:
    """The shares of the table's `scores`, and of the highest control's, above what `chance` of that control exceeds."""
    limit = max(np.quantile(control, 1 - chance, method="higher") for control in controls)
    return float(np.mean(scores > limit)), max(float(np.mean(control > limit)) for control in controls)


def _surely_copied(share: float, chance: float, count: int) -> float:
    """The share of copies, less three standard errors, where `share` of `count` cases match and `chance` would."""
    standard_error = np.sqrt((share * (1 - share) + chance * (1 - chance)) / count)
    return float((share - chance - 3 * standard_error) / (1 - chance))


def _rank_test(scores: Floats, asked: int, control: Floats) -> float:
    """Fisher's exact test of who holds the highest 4, 6, 8, 12, 16, ... places, with Bonferroni's correction.

    Few places show a few plain copies, and many places show many faint ones. Ties go to the control.

    Args:
        scores: The table's, with each real match once.
        asked: How many scores the table had before that.
        control: The control's scores.

    Returns:
        The p-value.
    """
    ranking = np.argsort(-np.concatenate([control, scores]), kind="stable")
    held_by_table = np.cumsum(ranking >= len(control))
    depths = np.unique(np.minimum(_DEPTHS, len(scores)))
    tails = [hypergeometric_tail(held_by_table[depth - 1], depth, asked, len(control)) for depth in depths]
    return min(1.0, len(depths) * min(tails))


def _outlier_test(scores: Floats, asked: int, control: Floats) -> float:
    """The chance of three scores this far beyond the control's highest, if its tail goes on exponentially.

    The tail is taken to be twice as long as the control's highest scores suggest. The arguments are those of
    `_rank_test`.
    """
    if len(scores) < _FEWEST_OUTLIERS or len(control) <= _TAIL:
        return 1.0
    highest = np.sort(control)[-_TAIL - 1 :]
    lead = np.sort(scores)[-_FEWEST_OUTLIERS] - highest[-1]
    length = 2 * np.mean(highest[1:] - highest[0])
    if lead <= 0 or length == 0:
        return 1.0
    # Of those beyond the control's highest score, each further one is the table's with this chance.
    weight = asked * np.exp(-lead / length)
    return float((weight / (weight + len(control))) ** _FEWEST_OUTLIERS)


def hypergeometric_tail(hits: int, draws: int, marked: int, others: int) -> float:
    """The chance of at least `hits` marked ones in `draws` without replacement. scipy.stats is slow to import."""

    def log_choose(total: int, chosen: Longs | int) -> Floats:
        return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))

    counts = np.arange(hits, min(draws, marked) + 1)
    ways = log_choose(marked, counts) + log_choose(others, draws - counts)
    return float(np.exp(ways - log_choose(marked + others, draws)).sum())


def allowing_for(tests: int, result: Excess) -> Excess:
    """The result with Bonferroni's correction for being one of so many tests."""
    return result._replace(p_value=min(1.0, tests * result.p_value))


def is_beyond_chance(result: Excess) -> bool:
    """Whether it is a finding. Its p-value must already allow for the other tests of its own search."""
    return len(SEARCHES) * result.p_value <= FALSE_ALARMS
