"""What `synfid compare` finds between two summaries."""

from . import Figure, Result


class InputChange(Result):
    kind: str
    """synfid, real, holdout, rule, setting or generator."""
    name: str
    change: str
    """changed, added or removed."""


class DecisionChange(Result):
    generator: str
    old: str | None
    """Null where that summary has no decision for the generator."""
    new: str | None
    worse: bool


class RuleChange(Result):
    generator: str
    rule: str
    old: str | None
    new: str | None


class Move(Result):
    """A figure that differs. Without a rule, it is the scope's adjusted gap."""

    generator: str
    seed: int
    scope: str
    rule: str | None
    measure: str
    old: Figure
    new: Figure
    old_real: Figure
    new_real: Figure
    band: Figure
    """How far noise can move the difference from the real figure."""
    beyond_noise: bool


class Changes(Result):
    worse: bool
    """Whether any generator's decision got worse."""
    inputs: list[InputChange] | None
    """Null where a summary has no provenance."""
    decisions: list[DecisionChange]
    rules: list[RuleChange]
    moves: list[Move]
    """Those beyond noise first."""
