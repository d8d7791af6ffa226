"""Whether a team may test its rules on a table, and why."""

from typing import Literal

from pydantic import Field

from . import Figure, Result
from .disclosure import Disclosure

MeasureName = Literal["entity_share", "alerts_per_1000_rows", "alerts_per_entity", "precision", "catch_rate"]
Status = Literal["fit", "off", "unchecked"]
WhyUnchecked = Literal["too_rare", "beyond_tolerance"]
TableVerdict = Literal["fit", "unfit", "undetermined"]


class Measure(Result):
    """One figure of a rule's alerts in one scope, on both tables."""

    real: Figure
    synthetic: Figure
    band: Figure
    """How far apart noise alone can put the two."""
    off: bool
    """They differ by more than both the band and the tolerance."""
    gap: Figure = None
    """(synthetic - real) / real."""
    solid: bool = False
    """At least 20 real entities contribute to its numerator."""
    within_tolerance: bool = False
    cut: Literal["real", "synthetic"] | None = None
    """For a rule across entities, the table that was cut to the other's number of entities."""


Measures = dict[str, dict[str, dict[MeasureName, Measure]]]
"""By scope and rule."""


class Reason(Result):
    """Why a table is unfit."""

    kind: Literal["rule", "copying"]
    text: str
    rule: str | None = None
    scope: str | None = None
    measure: str | None = None
    real: Figure = None
    synthetic: Figure = None
    band: Figure = None
    seed: int | None = None
    """In a generator's decision, the seed whose table alone gives the reason."""


class Caution(Result):
    """Something worth a look."""

    kind: Literal["layer", "unchecked", "disclosure", "identifiers", "copying_unchecked", "seeds"]
    """Only summaries of earlier versions have `identifiers`, with its `column` and `share`."""
    text: str
    layer: str | None = None
    metric: str | None = None
    seed: int | None = None
    rule: str | None = None
    column: str | None = None
    share: Figure = None


class RuleGap(Result):
    """The measure that says best how far a rule is from the real one. For a fit rule, its largest solid gap."""

    scope: str
    measure: MeasureName
    gap: Figure
    brief: str
    """Such as "6% more alerts"."""
    text: str
    """The same, with whatever qualifies it."""


class Probes(Result):
    """How ordinary rules fare that are not in the book. The shares are null where the real table allows none."""

    rules: int
    within_tolerance: Figure
    """The share whose entities flagged and alerts per row, over all rows, are both within tolerance."""
    fit: Figure
    """The share that are within tolerance in every solid measure, class and segment, as a fit rule is."""


class Decision(Result):
    """Whether a team may test its rules on a table, or on a generator's tables.

    Summaries of earlier versions lack the fields that have a default.
    """

    verdict: TableVerdict
    text: str
    """The verdict in a sentence or two. An undetermined one says what would settle it."""
    rules: dict[str, Status]
    gaps: dict[str, RuleGap] = Field(default={})
    unchecked: dict[str, WhyUnchecked] = Field(default={})
    reasons: list[Reason]
    """Leaks, then the worst reason of each rule that is off, then the rest."""
    cautions: list[Caution]
    unseen: dict[MeasureName, float]
    """The largest relative gap among the fit rules, over all rows."""
    disclosure: Disclosure = Disclosure(verdict="unchecked", findings=[], cautions=[])
    probes: Probes | None = None
    """Null where they are turned off. For a generator, the mean over its tables."""
    calibrated_on: list[str] = Field(default=[])
    """The rules to which the table was calibrated. Their agreement says little of other rules; the probes do."""

    @property
    def copies(self) -> bool:
        """Whether a leak is among the reasons."""
        return any(reason.kind == "copying" for reason in self.reasons)

    def named(self, status: Status) -> list[str]:
        """The names of the rules with this status."""
        return [name for name in self.rules if self.rules[name] == status]


class Queue(Result):
    """The share of rows on which any rule of one action alerts."""

    rules: list[str]
    real: float
    synthetic: float
