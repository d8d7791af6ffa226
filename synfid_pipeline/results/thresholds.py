"""How rules fare at other thresholds than today's."""

from . import Figure, Result
from .decision import MeasureName


class ThresholdRange(Result):
    """The thresholds around today's at which a rule stays within tolerance. Its other conditions still apply."""

    quantity: str
    """What the threshold is on."""
    unit: str
    op: str
    current: float
    low: Figure
    """With `high`, null where the rule is not fit at today's threshold."""
    high: Figure


class Transfer(Result):
    """A threshold that was tuned on the synthetic table, and then tried on the real one."""

    quantity: str = ""
    """What the threshold is on."""
    measure: MeasureName = "entity_share"
    """What `target`, `synthetic` and `real` are figures of."""
    target: float
    op: str
    threshold: float
    synthetic: float
    real: float
    holds: bool | None = None
    """Whether the rule is within tolerance at this threshold, in every solid measure and not only the tuned one.

    Null where it flags too few real entities to tell, and nothing is far apart.
    """
    gap: str = ""
    """Its worst gap at this threshold, in words."""


class Thresholds(Result):
    """By rule, for those that have a threshold to tune."""

    ranges: dict[str, ThresholdRange]
    transfers: dict[str, list[Transfer]]
