"""The leaderboard: generators across seeds.

A `Scorecard` is one table's results, and a `Standing` one generator's row. A *ratio*, or adjusted DR, is the gap in
trigger rates as a multiple of that between halves of the real table. *Peers* get their entities in the same way.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ...results.decision import Decision, Measures
from ...results.scores import Verdict
from ...results.summary import Correlation, LayerStanding, Scorecard, Standing
from ...tables.events import ALL
from .distances import mean_of


def _commonest(verdicts: Iterable[Verdict]) -> Verdict:
    """The commonest of the seeds' verdicts, and the worse one in a tie."""
    order: list[Verdict] = ["degraded", "undetermined", "within_noise"]
    return max(order, key=Counter(verdicts).__getitem__)


def indistinguishable(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two generators' ratios over seeds differ by no more than 1, or by Welch's test at 5%.

    A ratio of 1 is the noise of the real sample itself, which no number of seeds removes.
    """
    if abs(np.mean(one) - np.mean(other)) <= 1:
        return True
    if min(len(one), len(other)) < 2:
        return False
    from scipy.stats import ttest_ind  # Slow to import.

    with warnings.catch_warnings(action="ignore"):  # Equal ratios give no test.
        return bool(ttest_ind(one, other, equal_var=False).pvalue >= 0.05)


def leaderboard(rows: Iterable[Standing]) -> list[Standing]:
    """The rows, ranked and in order: native generators and then assigned ones, and after them all, those that copy."""
    ordered = sorted(rows, key=lambda row: (row.decision.copies, row.assignment or "", _rank_key(row), row.generator))
    ranked = []
    for row in ordered:
        peers = [other for other in ordered if other.assignment == row.assignment and other is not row]
        ranked.append(row.model_copy(update={"rank": _rank(row, peers), "tied_with": _tied_with(row, peers)}))
    return ranked


def _rank_key(row: Standing) -> tuple[bool, float]:
    """A sort key, lowest for the best: whether it copies real data, and then its adjusted gap.

    Peers share their baseline, so the gap ranks as the adjusted DR does, and is always defined.
    """
    return row.decision.copies, row.adjusted_gap or 0


def _rank(row: Standing, peers: Sequence[Standing]) -> int:
    """A generator's place, from 1, among the others with its assignment."""
    rank = 1 + sum(_rank_key(other) < _rank_key(row) for other in peers)
    if row.decision.copies and all(other.decision.copies for other in peers):
        rank += 1  # Where all copy, the first place stays empty.
    return rank


def _tied_with(row: Standing, peers: Sequence[Standing]) -> list[str]:
    """The names of the peers whose ratios cannot be told from this generator's."""
    tied = []
    for other in peers:
        is_comparable = row.by_seed and other.by_seed and other.decision.copies == row.decision.copies
        if is_comparable and indistinguishable(row.by_seed, other.by_seed):
            tied.append(other.generator)
    return tied


def standing(results: Sequence[Scorecard], decision: Decision, measures: Measures, *, yardstick: bool) -> Standing:
    """One generator's row of the leaderboard, not yet ranked. Its figures are means over its seeds.

    Args:
        results: One for each seed.
        decision, measures: On all seeds as a whole.
        yardstick: It is a reference that is built from real rows.
    """
    scopes = [result.scopes[ALL] for result in results]
    metrics = [metric for result in results for metric in result.metrics]
    ratios = [scope.dr_adjusted for scope in scopes if scope.dr_adjusted is not None]
    auc_gaps = [metric.gap for metric in metrics if (metric.layer, metric.name) == ("downstream", "auc")]
    copied_shares = [metric.gap or 0 for metric in metrics if metric.layer == "copying"]

    def over_seeds(layer: str) -> LayerStanding:
        scores = [result.layers[layer] for result in results]
        return LayerStanding(
            dr_adjusted=mean_of(score.dr_adjusted for score in scores),
            verdict=_commonest(score.verdict for score in scores),
        )

    return Standing(
        generator=results[0].generator,
        decision=decision,
        measures=measures,
        yardstick=yardstick,
        entities=results[0].entities,
        assignment=results[0].assignment,
        seeds=[result.seed for result in results],
        b_vr=mean_of(scope.b_vr for scope in scopes),
        dr=mean_of(scope.dr for scope in scopes),
        dr_consecutive=mean_of(scope.dr_consecutive for scope in scopes),
        dr_control=mean_of(scope.dr_control for scope in scopes),
        adjusted_gap=mean_of(scope.adjusted_gap for scope in scopes),
        dr_adjusted=mean_of(ratios),
        by_seed=ratios,
        spread=float(np.std(ratios, ddof=1)) if len(ratios) > 1 else None,
        verdict=_commonest(scope.verdict for scope in scopes),
        degraded_seeds=sum(scope.verdict == "degraded" for scope in scopes),
        layers={name: over_seeds(name) for name in results[0].layers},
        auc_gap=mean_of(auc_gaps),
        copied=max(copied_shares, default=None),
        rank=0,
        tied_with=[],
    )


def downstream_correlation(gaps: Iterable[tuple[float | None, float | None]]) -> Correlation:
    """Spearman's correlation across generators between B_VR, the mean gap in trigger rates, and the loss of AUC.

    Args:
        gaps: For each generator, those two figures. One that lacks either is left out.
    """
    known = np.array([pair for pair in gaps if None not in pair])
    if len(known) < 3 or not np.ptp(known, axis=0).all():
        return Correlation(spearman=None, generators=len(known), reason="it takes three generators with different gaps")
    return Correlation(spearman=pd.DataFrame(known).corr("spearman").to_numpy()[0, 1], generators=len(known))
