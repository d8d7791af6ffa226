"""Finds the rewrites of a real table. Nothing that draws or decodes may import this module."""

from collections.abc import Sequence

from ...schema.invariants.invariant import Invariant
from ..real import RealRows
from .base import Rewrite
from .finders.ages import find_ages, find_spans
from .finders.arithmetic import find_arithmetic
from .finders.bounded import find_bounded
from .finders.flags import find_flags
from .finders.functions import find_functions
from .finders.places import find_places
from .finders.plan import Plan
from .finders.times import find_times


def rewritten(real: RealRows, invariants: Sequence[Invariant]) -> tuple[RealRows, list[Rewrite]]:
    """The columns that the model is to learn, and the rewrites by which `undoing.undone` restores the real ones.

    The label always stays. Another role may name a column that is gone. If the amount is computed, as a price times a
    quantity is, its role passes to its main part.
    """
    plan = Plan(real, invariants)

    # A column goes to the first finder that claims it, so those that settle it fully come before those that limit it.
    find_flags(plan)
    implied = find_arithmetic(plan)
    find_places(plan)
    find_spans(plan)
    find_functions(plan)
    find_ages(plan)
    find_times(plan)
    find_bounded(plan, implied)
    return plan.applied()
