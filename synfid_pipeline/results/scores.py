"""Gaps against their noise: per rule, scope, metric and layer."""

from typing import Literal

from pydantic import Field

from . import Figure, Result
from .decision import Measure, MeasureName

Assignment = Literal["consecutive", "shuffled", "learned"] | None
"""How rows without ids got their entities; null for native ones."""
Verdict = Literal["within_noise", "degraded", "undetermined"]


class Ratios(Result):
    """A gap, set against how much halves of the real table differ."""

    baseline: Figure
    """The mean gap between halves of the real table."""
    dr: Figure
    """The gap over the baseline."""
    dr_control: Figure
    """The control's own DR; null with native entities."""
    adjusted_gap: Figure
    """The gap to the control; with native entities, the gap itself."""
    adjusted_baseline: Figure
    """The mean gap between halves of the real table that are treated as the synthetic one is."""
    dr_adjusted: Figure
    """The adjusted gap over the adjusted baseline."""
    noise_band: Figure
    """The adjusted gap that a faultless table stays under."""
    verdict: Verdict


class Score(Ratios):
    """The same, with the gap itself."""

    gap: Figure
    """The distance between the real table and the synthetic one."""


class RuleScore(Score):
    """One rule in one scope. Its figures are trigger rates: the share of entities that trigger it at least once."""

    real: Figure
    synthetic: Figure
    control: Figure
    matched: Figure
    """The synthetic rate at the control's number of rows."""
    measures: dict[MeasureName, Measure] = Field(default={})


class ScopeScore(Ratios):
    """All rules in one scope: the whole table, a class or a segment."""

    entities: int
    """The synthetic ones in the scope."""
    b_vr: Figure
    """The mean over rules of the absolute difference between the real and the synthetic trigger rate."""
    dr_consecutive: Figure = None
    """For linked entities, the DR of the same rows in consecutive blocks."""
    rules: dict[str, RuleScore]


class Velocity(Result):
    """The trigger rates of one synthetic table."""

    entities: Literal["native", "assigned"]
    assignment: Assignment = None
    rows: int
    dropped_rows: int
    size_ks: float
    """The Kolmogorov-Smirnov distance between the real and the synthetic entities' numbers of rows."""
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
    """One metric of one layer."""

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
    """A layer's ratios are the means of its metrics'. It is degraded if any metric is."""

    dr: Figure
    dr_adjusted: Figure
    verdict: Verdict
    degraded: list[str]
    """The names of its degraded metrics, or rules."""
    reason: str | None = None
    """Why it has no figure at all, where that is so."""
