"""Root causes, and the data of the report's plots."""

from typing import Literal

from . import Figure, Result
from .scores import Verdict

Sides = dict[str, list[Figure]]
"""Values for `real`, `synthetic` and, where there is one, `control`."""


class Cause(Result):
    cause: str
    column: str | None
    share: float
    title: str
    evidence: str
    remedy: str


class RuleDiagnosis(Result):
    rule: str
    real: Figure
    control: Figure
    synthetic: Figure
    gap: Figure
    adjusted_gap: Figure
    verdict: Verdict
    direction: Literal["more", "fewer", "as many"]
    control_share: Figure
    causes: list[Cause]
    entities: dict[str, dict[str, dict[str, Figure]]]
    """Per side, for the `triggering` entities and the `others`: their share, and their medians."""


class Transfer(Result):
    target: float
    op: str
    threshold: float
    synthetic: float
    real: float


class Shapes(Result):
    sizes: list[float]
    days: float
    ks: float
    series: dict[str, Sides]


class Curves(Result):
    thresholds: list[Figure]
    threshold: float
    rates: Sides


class ColumnComparison(Result):
    column: str
    values: Sides
    """Quantiles, or the shares of the `labels`."""
    labels: list[str] | None = None
    by_rank: bool = False


class Plots(Result):
    shapes: Shapes
    curves: dict[str, Curves]
    columns: dict[str, list[ColumnComparison]]


class Diagnosis(Result):
    rules: list[RuleDiagnosis]
    threshold_transfer: dict[str, list[Transfer]]
    plots: Plots
