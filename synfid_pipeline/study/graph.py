"""Every step, each after those that it reads. The keys, the plan and Dagster's assets derive from this list."""

import importlib
import pkgutil
from typing import Any

from . import steps
from .step import Step
from .steps.report import report


def _declared_steps() -> list[Step[Any]]:
    """The steps of every module in `steps/`, so that writing one is all it takes to add it."""
    names = [f"{steps.__name__}.{module.name}" for module in pkgutil.iter_modules(steps.__path__)]
    members = [member for name in names for member in vars(importlib.import_module(name)).values()]
    return list(dict.fromkeys(member for member in members if isinstance(member, Step)))


def _position(step: Step[Any]) -> tuple[bool, int, str]:
    """A step has more steps upstream than any that it reads. The report publishes the results, and so is last."""
    return step is report, len(step.upstream), step.name


STEPS = sorted(_declared_steps(), key=_position)
PARTITIONED = [step for step in STEPS if step.partitioned]
FINAL = [step for step in STEPS if not step.partitioned and step.upstream.intersection(PARTITIONED)]
REAL = [step for step in STEPS if step not in PARTITIONED + FINAL]
