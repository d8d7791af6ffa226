"""Finds the rewrites of a real table. Nothing that draws or decodes may import this module."""

from collections.abc import Sequence
from typing import Any

from ..real import RealRows
from .base import Rewrite
from .finders.ages import find_ages
from .finders.plan import Plan


def rewritten(real: RealRows, invariants: Sequence[Any]) -> tuple[RealRows, list[Rewrite]]:
    """The columns that the model is to learn, and the rewrites by which `undoing.undone` restores the real ones.

    The label always stays. A role may name a column that is gone.
    """
    plan = Plan(real)
    find_ages(plan)
    return plan.applied()
