"""What `synfid compare` finds between two summaries."""

from typing import Literal

from . import Figure, Result


class InputChange(Result):
    """Something that the two summaries were made from, and that differs."""

    kind: str
    """synfid, real, holdout, rule, setting or generator."""
    name: str
    change: str
    """changed, added or removed. A generator with no result is failed or pending."""


class DecisionChange(Result):
    """A generator whose decision differs, or is missing."""

    generator: str
    old: str | None
    """Null where that summary has no decision for the generator."""
    new: str | None
    worse: bool
    old_disclosure: str | None = None
    """Given, with the next, where the verdict on disclosure changed."""
    new_disclosure: str | None = None
    unfinished: Literal["failed", "pending"] | None = None
    """Given where the generator had a decision, and now lacks the result of one seed or more."""

    @property
    def before(self) -> str:
        """The old decision in words."""
        return _in_words(self.old or "none", self.old_disclosure)

    @property
    def after(self) -> str:
        """The new decision in words."""
        if self.unfinished and self.new:
            return f"{_in_words(self.new, self.new_disclosure)} with a seed {self.unfinished}"
        return _in_words(self.new or self.unfinished or "none", self.new_disclosure)


def _in_words(verdict: str, disclosure: str | None) -> str:
    return f"{verdict} (disclosure: {disclosure})" if disclosure else verdict


class RuleChange(Result):
    """A rule whose status differs for one generator. Null where that summary lacks it."""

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
    """All that differs between two summaries."""

    worse: bool
    """Whether any generator's decision got worse."""
    inputs: list[InputChange] | None
    """Null where a summary has no provenance."""
    decisions: list[DecisionChange]
    rules: list[RuleChange]
    moves: list[Move]
    """Those beyond noise first."""

    @property
    def unfinished(self) -> list[DecisionChange]:
        """The generators that could have got worse unseen."""
        return [decision for decision in self.decisions if decision.unfinished]

    @property
    def headline(self) -> str:
        """Whether any decision got worse, in a sentence."""
        if self.worse:
            return "A decision got worse."
        if self.unfinished:
            return "A decision may have got worse: results are missing."
        return "No decision got worse." if self.decisions else "No decision changed."
