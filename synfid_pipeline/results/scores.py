"""Gaps against their noise: per rule, scope, metric and layer."""

from typing import Literal

from pydantic import Field

from . import Figure, Result
from .decision import Measure, MeasureName

Assignment = Literal["consecutive", "shuffled", "learned"] | None
"""How rows without ids got their entities; null for native ones."""
Verdict = Literal["within_noise", "degraded", "undetermined"]


class Ratios(Result):
    baseline: Figure
    """The mean gap between halves of the real table."""
    dr: Figure
    dr_control: Figure
    adjusted_gap: Figure
    """The gap to the control; with native entities, the gap itself."""
    adjusted_baseline: Figure
    dr_adjusted: Figure
    noise_band: Figure
    verdict: Verdict


class Score(Ratios):
    gap: Figure


class RuleScore(Score):
    real: Figure
    synthetic: Figure
    control: Figure
    matched: Figure
    """The synthetic rate at the control's number of rows."""
    measures: dict[MeasureName, Measure] = Field(default={})


class ScopeScore(Ratios):
    entities: int
    b_vr: Figure
    dr_consecutive: Figure = None
    """For linked entities, the DR of the same rows in consecutive blocks."""
    rules: dict[str, RuleScore]


class Velocity(Result):
    entities: Literal["native", "assigned"]
    assignment: Assignment = None
    rows: int
    dropped_rows: int
    size_ks: float
    scopes: dict[str, ScopeScore]
    warnings: list[str]


class Difference(Result):
    """How a degraded metric differs."""

    about: str
    direction: Literal["higher", "lower", "different"]
    text: str
    form: Literal["number", "percentiles", "shares", "none"]
    """What the two lists hold. Percentiles go from 5 to 95 in steps of 5."""
    unit: str
    reference: list[Figure]
    """The real table's figures or, for assigned entities, the control's."""
    synthetic: list[Figure]


class MetricScore(Score):
    layer: str
    name: str
    about: str = ""
    """What it measures."""
    real: Figure = None
    """With `synthetic` and `control`, given where the metric is a single number."""
    synthetic: Figure = None
    control: Figure = None
    part_of: str | None = None
    """The metric of which this is one figure, such as a pair of `correlations`. It is listed only if degraded."""
    reason: str | None = None
    note: str | None = None
    chance: Figure = None
    """With `difference`, given where it is degraded: how often noise gives such a gap in any metric of its layer."""
    difference: Difference | None = None


class LayerScore(Result):
    dr: Figure
    dr_adjusted: Figure
    verdict: Verdict
    degraded: list[str]
    reason: str | None = None
