"""Whether a team may test its rules on a table, and why."""

from typing import Literal

from . import Figure, Result

MeasureName = Literal["entity_share", "alerts_per_1000_rows", "alerts_per_entity", "precision", "catch_rate"]
Status = Literal["fit", "off", "unchecked"]


class Measure(Result):
    real: Figure
    synthetic: Figure
    band: Figure
    """How far apart noise alone can put the two."""
    off: bool
    """They differ by more than both the band and the tolerance."""


Measures = dict[str, dict[str, dict[MeasureName, Measure]]]
"""By scope and rule."""


class Reason(Result):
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
    kind: Literal["layer", "unchecked", "identifiers", "copying_unchecked", "seeds"]
    text: str
    layer: str | None = None
    metric: str | None = None
    seed: int | None = None
    rule: str | None = None
    column: str | None = None
    share: Figure = None


class Decision(Result):
    verdict: Literal["fit", "unfit", "undetermined"]
    text: str
    """The verdict in a sentence or two."""
    rules: dict[str, Status]
    reasons: list[Reason]
    """The worst first."""
    cautions: list[Caution]
    unseen: dict[MeasureName, float]
    """The largest relative difference that could have gone unseen in a rule that is fit, over all entities."""

    @property
    def copies(self) -> bool:
        return any(reason.kind == "copying" for reason in self.reasons)

    def named(self, status: Status) -> list[str]:
        return [name for name, own in self.rules.items() if own == status]


class Queue(Result):
    """The share of rows on which any rule of one action alerts."""

    rules: list[str]
    real: float
    synthetic: float
