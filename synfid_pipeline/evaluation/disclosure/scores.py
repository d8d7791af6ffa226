"""The searches' results as scores of the layer `copying`, where its gate and the leaderboard read them.

A `Disclosure` is what the searches for real data found in one table. A *layer* is a group of metrics.
"""

from ...results.disclosure import Disclosure, SearchName
from ...results.scores import MetricScore
from ..metrics.differences import of_rows
from ..metrics.noise import metric_score, unavailable
from .chance import CHANCE

LAYER = "copying"


def copying_scores(disclosure: Disclosure) -> list[MetricScore]:
    """A score for near copies of rows and, if they were sought, one for twins of entities.

    Each one's gap is the share that is copied beyond chance, and 0 without a finding.
    """
    if disclosure.near_copies is None:
        scores = [unavailable(LAYER, "near_copies", "the tables are too small, or too few of their columns vary")]
    else:
        about = "the rows are near copies of real ones"
        scores = [_score(disclosure, "rows", "near_copies", about, disclosure.near_copies)]
    if disclosure.twins is not None:
        gap = max((finding.beyond_chance for finding in disclosure.findings if finding.kind == "twins"), default=0)
        scores.append(_score(disclosure, "twins", "twins", "the entities have a real twin", gap))
    return scores


def _score(disclosure: Disclosure, kind: SearchName, name: str, about: str, gap: float) -> MetricScore:
    """The metric `name`, with this `gap`. It is degraded if the disclosure has a finding of this kind."""
    figures = {"layer": LAYER, "name": name, "about": about, "gap": gap, "adjusted_gap": gap}
    finding = next((finding for finding in disclosure.findings if finding.kind == kind), None)
    if finding is None:
        return metric_score(**figures, noise_band=CHANCE, verdict="within_noise")
    difference = of_rows(about, finding.share, finding.chance).model_copy(update={"text": finding.text})
    band = min(finding.chance, gap)
    return metric_score(**figures, noise_band=band, verdict="degraded", chance=finding.p_value, difference=difference)
