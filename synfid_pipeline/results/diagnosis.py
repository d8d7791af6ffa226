"""Root causes, and the data of the report's plots."""

from typing import Literal

from . import Figure, Result
from .decision import MeasureName
from .scores import Verdict

Sides = dict[str, list[Figure]]
"""Values for `real`, `synthetic` and, where there is one, `control`."""


class Cause(Result):
    """A fault that explains part of a rule's gap, and what to do about it."""

    cause: str
    """One of those that docs/causes.md lists."""
    column: str | None
    share: float
    """How much of the finding's gap it accounts for, from 0 to 1. For a fault, the gap is that to any control."""
    title: str
    evidence: str
    remedy: str


class Finding(Result):
    """The difference that a rule's causes explain."""

    scope: str
    measure: MeasureName
    real: Figure
    control: Figure
    synthetic: Figure
    off: bool
    """The decision calls this measure off."""
    text: str


class RuleDiagnosis(Result):
    """The figures beside `finding` are of the trigger rate over all entities."""

    rule: str
    finding: Finding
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


class Shapes(Result):
    """How entities and rows are distributed in each table, whatever the rules."""

    sizes: list[float]
    """Numbers of rows, at which the series `at_least` is taken."""
    days: float
    """The real table's span."""
    ks: float
    """The KS distance between the tables' entity sizes."""
    series: dict[str, Sides]
    """`at_least` has shares of entities; `rows_per_day` and `gap_variance` (in square hours) have quantiles over
    entities; `over_span` and `by_hour` have shares of rows."""


class Curves(Result):
    """One rule's trigger `rates` at each of the `thresholds`."""

    thresholds: list[Figure]
    threshold: float
    """The rule's own."""
    rates: Sides


class ColumnComparison(Result):
    """One column's distribution in each table."""

    column: str
    values: Sides
    """Quantiles, or the shares of the `labels`."""
    labels: list[str] | None = None
    by_rank: bool = False
    """Some labels are ranks, such as "#2", because their values may not be shared."""


class Volume(Result):
    """One rule's alerts over the real span, `Shapes.days`, in equal bins."""

    per_day: Sides
    """Alerts per day. The synthetic ones are scaled to the real table's number of rows."""
    outside: float
    """The share of the synthetic alerts that lie outside the real span, and so in no bin."""


class Plots(Result):
    shapes: Shapes
    volumes: dict[str, Volume]
    """For every rule. `curves` and `columns` are for the three worst, and for the worst of each cause."""
    curves: dict[str, Curves]
    columns: dict[str, list[ColumnComparison]]


class Diagnosis(Result):
    rules: list[RuleDiagnosis]
    plots: Plots
