"""Whether a team may test its rules on a table, and why."""

import math
from typing import Literal, NamedTuple

from pydantic import Field

from . import Figure, Result
from .disclosure import Disclosure

MeasureName = Literal["entity_share", "alerts_per_1000_rows", "alerts_per_entity", "precision", "catch_rate"]
Status = Literal["fit", "off", "unchecked"]
WhyUnchecked = Literal["too_rare", "beyond_tolerance", "names_identifier"]
TableVerdict = Literal["fit", "unfit", "undetermined"]


class FamilyWords(NamedTuple):
    """What to call a family of probes."""

    title: str
    subject: str
    """It completes "rules on ..."."""
    example: str


PROBE_FAMILIES = {
    "windows": FamilyWords("Windows", "counts and sums", "several large payments in two days"),
    "calendar": FamilyWords("Calendar", "the calendar", "a large amount in the last days of a month"),
    "sequences": FamilyWords("Sequences", "sequences", "twice the largest amount so far"),
    "other_columns": FamilyWords("Other columns", "other columns", "a day's spending on one type of payment"),
    "repeats": FamilyWords("Repeats", "repeated and round amounts", "the same amount again after a month"),
    "across_entities": FamilyWords("Across entities", "what entities share", "many cards at one merchant"),
}


class Measure(Result):
    """One figure of a rule's alerts in one scope, on both tables."""

    real: Figure
    synthetic: Figure
    band: Figure
    """How far apart noise alone can put the two. It is at most the whole scale: 1 for a share, 1,000 per 1,000 rows."""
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

    kind: Literal["rule", "copying", "invariant"]
    text: str
    rule: str | None = None
    scope: str | None = None
    measure: str | None = None
    real: Figure = None
    synthetic: Figure = None
    band: Figure = None
    seed: int | None = None
    """In a generator's decision, the seed whose table alone gives the reason."""
    invariant: str | None = None
    """The name of the one that is broken. `real` and `synthetic` are then the shares of rows that break it."""
    remedy: str | None = None
    """For a broken invariant."""


class InvariantCheck(Result):
    """A condition that the real rows keep, and how the table fares on it."""

    name: str
    kind: str
    """`declared` for the user's own."""
    when: str
    """In the rule language. It is null on the rows that it does not apply to."""
    says: str
    """The same in words, with the columns' names between backticks."""
    real: float
    """Of the rows that it applies to, the share that break it."""
    synthetic: Figure
    """Null if it applies to none of the table's rows, as where the table lacks a column."""
    rows: int
    """The table's rows that it applies to."""
    broken: bool
    """On over 1% more of those rows than in the real table, and beyond noise."""


class Caution(Result):
    """Something worth a look."""

    kind: Literal["layer", "unchecked", "disclosure", "identifiers", "copying_unchecked", "seeds", "protection"]
    """Only summaries of earlier versions have `identifiers`, with its `column` and `share`."""
    text: str
    layer: str | None = None
    metric: str | None = None
    seed: int | None = None
    rule: str | None = None
    column: str | None = None
    share: Figure = None


class WorstGap(Result):
    """A rule's largest gap in one direction, among its solid measures and the others that decide its status."""

    scope: str
    measure: MeasureName
    gap: Figure
    """Null where real traffic has none of what the table has."""
    within_tolerance: bool
    brief: str

    @property
    def signed(self) -> float:
        return math.inf if self.gap is None else self.gap

    @property
    def size(self) -> float:
        return abs(self.signed)


class RuleGap(Result):
    """How far a rule is from the real one.

    `scope`, `measure` and `gap` are of its first reason if it is off, and else of the larger of `above` and `below`.
    """

    scope: str
    measure: MeasureName
    gap: Figure
    brief: str
    """The worst gap, such as "6% more alerts". It gives both directions if both are beyond the tolerance."""
    text: str
    """The same, with whatever qualifies it."""
    above: WorstGap | None = None
    """Null where no measure that counts is above the real one."""
    below: WorstGap | None = None

    @property
    def both_ways(self) -> list[WorstGap]:
        """`above` and `below`, as far as there are any, the larger first."""
        return sorted(filter(None, (self.above, self.below)), key=lambda worst: -round(worst.size, 9))

    @property
    def quoted(self) -> list[WorstGap]:
        """The gaps that `brief` gives, at most one each way: any beyond the tolerance, or else the larger."""
        return [worst for worst in self.both_ways if not worst.within_tolerance] or self.both_ways[:1]

    @property
    def size(self) -> float:
        """What makes one rule worse than another of its status."""
        return max((worst.size for worst in self.both_ways), default=abs(self.gap or 0))


class ProbeFamily(Result):
    """How the probes of one kind fare."""

    rules: int
    within_tolerance: float


class Probes(Result):
    """How ordinary rules fare that are not in the book. The shares are null where the real table allows none."""

    rules: int
    within_tolerance: Figure
    """The share whose every solid measure over all rows is within tolerance, precision and catch rate included."""
    fit: Figure
    """The share that are within tolerance in every solid measure, class and segment, as a fit rule is."""
    families: dict[str, ProbeFamily] = Field(default={})
    """By the keys of `PROBE_FAMILIES`. One of which the real table allows no probe is left out."""
    unreliable: list[str] = Field(default=[])
    """The families on which a receiver should not rely, the worst first."""


class Detector(Result):
    """How well a classifier tells the table from the real one, as AUCs: 0.5 is not at all, and 1 is always."""

    histories: Figure
    """Null where the tables have too few entities."""
    rows: Figure
    tells: list[str]
    """What gives the table away, the plainest first, such as "the share of round amounts". They quote no rare value."""
    strengths: dict[str, float] = Field(default={})
    """For each tell, the AUC that it gives alone."""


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
    """Leaks, then the worst reason of each rule that is off, then broken invariants, then the rest."""
    cautions: list[Caution]
    unseen: dict[MeasureName, float]
    """The largest relative gap among the fit rules, over all rows."""
    disclosure: Disclosure = Disclosure(verdict="unchecked", findings=[], cautions=[])
    invariants: list[InvariantCheck] = Field(default=[])
    probes: Probes | None = None
    """Null where they are turned off. For a generator, the mean over its tables."""
    detector: Detector | None = None
    """Null where the probes are turned off. For a generator, the mean over its tables."""
    calibrated_on: list[str] = Field(default=[])
    """The rules to which the table was calibrated. Their agreement says little of other rules; the probes do."""

    @property
    def copies(self) -> bool:
        """Whether a leak is among the reasons."""
        return any(reason.kind == "copying" for reason in self.reasons)

    @property
    def impossible_rows(self) -> list[Reason]:
        """The reasons that are broken invariants, the worst first."""
        return [reason for reason in self.reasons if reason.kind == "invariant"]

    @property
    def worst_first(self) -> list[str]:
        """The rules' names in the one order of all outputs: off, unchecked and fit, each by its largest gap."""
        return sorted(self.rules, key=self.rank)

    def rank(self, rule: str) -> tuple[int, float]:
        """The key that sorts rules into that order."""
        size = self.gaps[rule].size if rule in self.gaps else 0
        return ("off", "unchecked", "fit").index(self.rules[rule]), -round(size, 9)

    def named(self, status: Status) -> list[str]:
        """The names of the rules with this status."""
        return [name for name in self.rules if self.rules[name] == status]


class Queue(Result):
    """The share of rows on which any rule of one action alerts."""

    rules: list[str]
    real: float
    synthetic: float
