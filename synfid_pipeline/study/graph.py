"""Every step, each after those that it reads. The keys, the plan and Dagster's assets derive from this list."""

import importlib
import pkgutil
from typing import Any

from . import steps
from .step import Step
from .steps.report import report


def _declared_steps() -> list[Step[Any]]:
    """The steps of every module in `steps/`, so that writing one is all it takes to add it."""
    declared = []
    for listed in pkgutil.iter_modules(steps.__path__):
        module = importlib.import_module(f"{steps.__name__}.{listed.name}")
        declared += [member for member in vars(module).values() if isinstance(member, Step)]
    return list(dict.fromkeys(declared))  # A module also holds the steps that it imports.


def _position(step: Step[Any]) -> tuple[bool, int, str]:
    """Sorts a step after those that it reads, as it has more steps upstream than any of them.

    The report publishes the results, and so is last.
    """
    return step is report, len(step.upstream), step.name


STEPS = sorted(_declared_steps(), key=_position)
PARTITIONED = [step for step in STEPS if step.partitioned]
"""These have a result for each generator and seed."""
FINAL = [step for step in STEPS if not step.partitioned and step.upstream.intersection(PARTITIONED)]
"""These sum up all partitions."""
REAL = [step for step in STEPS if step not in PARTITIONED + FINAL]
"""These read no synthetic table."""
