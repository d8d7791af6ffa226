"""summary.json."""

from typing import Literal

from pydantic import Field

from . import Figure, Result
from .decision import Decision, Measures, Queue
from .diagnosis import RuleDiagnosis
from .preview import Preview
from .scores import Assignment, LayerScore, MetricScore, Velocity, Verdict
from .thresholds import ThresholdRange, Transfer

FORMAT = 1


class RealScope(Result):
    """The real entities in one scope."""

    entities: int
    triggered: dict[str, int]
    """By rule, how many of them trigger it."""


class RealCounts(Result):
    """What the real table holds."""

    rows: int
    dropped_rows: int
    scopes: dict[str, RealScope]
    rarest_class: str | None
    """What precision and catch rate are about."""


class Run(Result):
    """One synthetic table."""

    generator: str
    seed: int


class Failure(Run):
    """A table that could not be made or scored."""

    error: str


class Scorecard(Velocity, Run):
    """Every figure of one synthetic table."""

    decision: Decision
    actions: dict[str, Queue]
    layers: dict[str, LayerScore]
    metrics: list[MetricScore]
    diagnosis: list[RuleDiagnosis]
    threshold_ranges: dict[str, ThresholdRange] = Field(default={})
    threshold_transfer: dict[str, list[Transfer]]
    """Thresholds that are tuned to a share of the entities."""
    budget_transfer: dict[str, list[Transfer]] = Field(default={})
    """Those that are tuned to a number of alerts, or to a catch rate."""
    untunable_rules: list[str] = Field(default=[])
    """They compare no quantity with a number, so they have no range and no transfer."""
    failed_gates: list[str]


class LayerStanding(Result):
    """One layer over a generator's seeds: its mean ratio and its commonest verdict."""

    dr_adjusted: Figure
    verdict: Verdict


class Standing(Result):
    """One generator, over its seeds."""

    generator: str
    decision: Decision
    measures: Measures
    """Over all seeds, by scope and rule."""
    yardstick: bool
    """It is a reference that is built from real rows."""
    entities: Literal["native", "assigned"]
    assignment: Assignment = None
    seeds: list[int]
    b_vr: Figure
    dr: Figure
    dr_consecutive: Figure = None
    dr_control: Figure
    adjusted_gap: Figure
    dr_adjusted: Figure
    by_seed: list[float]
    """The adjusted DR of each seed that has one."""
    spread: Figure
    """Their standard deviation."""
    verdict: Verdict
    degraded_seeds: int
    layers: dict[str, LayerStanding]
    auc_gap: Figure
    """The gap of the downstream metric `auc`."""
    copied: Figure
    """The largest gap in the layer `copying`, over all seeds."""
    rank: int
    """Among those with its assignment, by adjusted gap. Those that copy come last, and never first."""
    tied_with: list[str]
    """The generators whose adjusted DR cannot be told from this one's."""
    diagnosis: dict[int, list[RuleDiagnosis]] = Field(default={})
    """For the worst rules whose gap no seed's own diagnosis explains: by the seed that shows it most."""


class Correlation(Result):
    """The rank correlation, across generators, between B_VR and the downstream model's gap in AUC."""

    spearman: Figure
    generators: int
    reason: str | None = None


class Provenance(Result):
    """Hashes of what the summary was made from."""

    synfid: str
    """The version."""
    real: str | None
    holdout: str | None
    rules: dict[str, str]
    """Of each rule's meaning, whatever its wording."""
    settings: dict[str, str]
    inputs: dict[str, dict[str, str | None]]
    """By generator and seed."""


class Summary(Result):
    """Every figure of a synfid project."""

    format: int
    title: str
    real: RealCounts
    skipped_rules: dict[str, str]
    warnings: list[str]
    leaderboard: list[Standing]
    downstream_correlation: Correlation
    results: list[Scorecard]
    failed: list[Failure]
    pending: list[Run]
    built_in_generators: list[str] = Field(default=[])
    """The project's generators with `model: histories`, whether or not they have a result."""
    preview: Preview | None = None
    """Null where no table is recommended, or only a reference."""
    provenance: Provenance
