"""The leaderboard: generators across seeds."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ..results.decision import Decision, Measures
from ..results.scores import Verdict
from ..results.summary import Correlation, LayerStanding, Scorecard, Standing
from ..tables.events import ALL
from .distances import mean_of


def _usual(verdicts: Iterable[Verdict]) -> Verdict:
    """The commonest over the seeds, and the worse one in a tie."""
    order: list[Verdict] = ["degraded", "undetermined", "within_noise"]
    return max(order, key=Counter(verdicts).__getitem__)


def indistinguishable(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two generators' ratios over seeds differ by no more than 1, or by Welch's test at 5%.

    A ratio of 1 is the noise of the real sample itself, which no number of seeds removes.
    """
    if (near := abs(np.mean(one) - np.mean(other)) <= 1) or min(len(one), len(other)) < 2:
        return bool(near)
    from scipy.stats import ttest_ind  # Slow to import.

    with warnings.catch_warnings(action="ignore"):  # Equal ratios give no test.
        return bool(ttest_ind(one, other, equal_var=False).pvalue >= 0.05)


def leaderboard(rows: Iterable[Standing]) -> list[Standing]:
    """Native generators and then assigned ones, each by adjusted DR; and after them all, those that copy."""

    def score(row: Standing) -> tuple[bool, float]:
        # Within a kind the baseline is shared, so the gap ranks as the ratio does, and is always defined.
        return row.decision.copies, row.adjusted_gap or 0

    rows = sorted(rows, key=lambda row: (row.decision.copies, row.assignment or "", score(row), row.generator))

    def placed(row: Standing) -> Standing:
        peers = [other for other in rows if other.assignment == row.assignment and other is not row]
        vacant = row.decision.copies and all(other.decision.copies for other in peers)
        rank = 1 + vacant + sum(score(other) < score(row) for other in peers)
        alike = (o for o in peers if row.by_seed and o.by_seed and o.decision.copies == row.decision.copies)
        tied = [other.generator for other in alike if indistinguishable(row.by_seed, other.by_seed)]
        return row.model_copy(update={"rank": rank, "tied_with": tied})

    return [placed(row) for row in rows]


def standing(results: Sequence[Scorecard], decision: Decision, measures: Measures, *, yardstick: bool) -> Standing:
    """One generator over its seeds, not yet ranked."""
    scopes, metrics = [r.scopes[ALL] for r in results], [metric for result in results for metric in result.metrics]
    ratios = [scope.dr_adjusted for scope in scopes if scope.dr_adjusted is not None]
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
        verdict=_usual(scope.verdict for scope in scopes),
        degraded_seeds=sum(scope.verdict == "degraded" for scope in scopes),
        layers={
            name: LayerStanding(
                dr_adjusted=mean_of(result.layers[name].dr_adjusted for result in results),
                verdict=_usual(result.layers[name].verdict for result in results),
            )
            for name in results[0].layers
        },
        auc_gap=mean_of(metric.gap for metric in metrics if (metric.layer, metric.name) == ("downstream", "auc")),
        copied=max((metric.gap or 0 for metric in metrics if metric.layer == "copying"), default=None),
        rank=0,
        tied_with=[],
    )


def downstream_correlation(gaps: Iterable[tuple[float | None, float | None]]) -> Correlation:
    """Spearman's correlation between B_VR and the classifier's loss of AUC, across generators."""
    known = np.array([pair for pair in gaps if None not in pair])
    if len(known) < 3 or not np.ptp(known, axis=0).all():
        return Correlation(spearman=None, generators=len(known), reason="it takes three generators with different gaps")
    return Correlation(spearman=pd.DataFrame(known).corr("spearman").to_numpy()[0, 1], generators=len(known))
