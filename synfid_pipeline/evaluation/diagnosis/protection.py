"""The cause that only synfid's own tables have: they leave out what a few real people do."""

from ...results.diagnosis import Cause
from ..decision.bound import Bound
from .findings import Gap


def with_few_people(causes: list[Cause], gap: Gap, bound: Bound | None) -> list[Cause]:
    """The gap's causes, led by the bound on a person's weight where that explains enough of it.

    The experiments would call the same thing a fault of the generator, so those that explain no more are dropped.
    """
    if not bound or not causes or not gap.real:
        return causes
    share = bound.share_of(gap.synthetic / gap.real - 1, gap.rule.name, gap.scope.name, gap.measure)
    if not share:
        return causes
    few_people = Cause(
        cause="few_people",
        column=None,
        share=share,
        title="A few real people raise much of this rule's alerts",
        evidence="To protect them, synfid lets no person count for much more than the next few, and matches nothing "
        f"that rests on fewer than ten. That accounts for {share:.0%} of the gap.",
        remedy="No seed changes this. Test this rule on real data, or leave those few out of the real table.",
    )
    return [few_people, *(cause for cause in causes if cause.share > share)]
