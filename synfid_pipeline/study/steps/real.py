"""The steps on the real table, which all generators share."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...assignment import SizeDistribution, numbered, size_distribution
from ...compiled import Flags
from ...engine.rules import Rule, check_names, check_types
from ...engine.triggers import Triggers, run_rules
from ...entities.assigners import ASSIGNERS
from ...entities.kinds import Assigned
from ...metrics import noise, velocity
from ...metrics.scopes import Scope, scopes_of
from ...tables.events import Events
from ..cache import ARRAY, ARRAYS, EVENTS, TRIGGERS, Codec
from ..code import code_of
from ..inputs import Ingredients
from ..step import RULES, Step, Work
from ..store import digest

TRIGGER_ROW = "One row per {}: whether it triggers, and the peak of the tested value."


def assignment(work: Work) -> Ingredients:
    return {"the assignment mode": work.method.assignment}


@Step(
    "real",
    "One row per real transaction, typed and in time order.",
    EVENTS,
    settings=lambda work: work.inputs.real_ingredients(),
    source="real_file",
)
def real_events(work: Work) -> Events:
    return work.inputs.real()


@Step(
    "real",
    "One row per transaction of the holdout, if there is one.",
    Codec[Events | None](
        lambda events: False if events is None else events.to_arrow(),
        lambda stored: None if stored is False else Events.from_arrow(stored),
    ),
    [real_events],
    lambda work: work.inputs.holdout_ingredients(),
)
def holdout_events(work: Work) -> Events | None:
    return work.inputs.holdout(real_events.get(work))


def segments(work: Work) -> Ingredients:
    return {"the segments": digest(work.method.segments)}


def scopes(work: Work) -> list[Scope]:
    real, names = real_events.get(work), work.method.segments
    return work.cache.once(("scopes", *names), lambda: scopes_of(real, names))


def shared_key(work: Work, module: str, *name: object) -> str:
    """For work on the real side that generators of like size share."""
    return digest([real_events.tasks(work)[0].key, code_of(module), name])


def checked_rules(work: Work, names: Iterable[str] | None = None) -> list[Rule]:
    """These rules, or all, once they are known to fit the real table."""
    real, roles, rules = real_events.get(work), work.method.columns, work.rules.active

    def check() -> dict[str, Rule]:
        check_names(rules, roles, [*roles.values(), *real.columns])
        check_types(rules, real)
        return {rule.name: rule for rule in rules}

    by_name = work.cache.once("rules", check)
    return rules if names is None else [by_name[name] for name in names]


@Step("real", "One row per real entity and class: its number of rows.", ARRAYS, [real_events])
def real_size_distribution(work: Work) -> dict[str, np.ndarray]:
    return size_distribution(real_events.get(work)).sizes


def sizes(work: Work) -> SizeDistribution:
    roles = work.method.columns
    return SizeDistribution(real_size_distribution.get(work), roles["entity"], roles.get("label"))


def assigned_kind(work: Work) -> Assigned:
    return Assigned(work.method.assignment, ASSIGNERS[work.method.assignment](sizes(work)))


def _units(work: Work) -> int:
    real = real_events.get(work)
    return real.entities if work.method.baseline.split == "entity" else len(real)


@Step(
    "real",
    "One row per repeat of the baseline: which half each entity or row is in.",
    ARRAY,
    [real_events],
    lambda work: {"the baseline settings": digest(work.method.baseline.model_dump())},
)
def baseline_splits(work: Work) -> np.ndarray:
    baseline = work.method.baseline
    return np.array([np.packbits(half) for half in noise.splits(_units(work), baseline.repeats, baseline.seed)])


def second_halves(work: Work) -> Iterator[Flags]:
    return (np.unpackbits(half, count=_units(work)).astype(bool) for half in baseline_splits.get(work))


@Step(
    "real",
    "One row per draw of the control: a pseudo-entity for each real row.",
    ARRAY,
    [real_size_distribution],
    assignment,
)
def control_assignments(work: Work) -> np.ndarray:
    rows = velocity.for_rules(real_events.get(work), [])
    return np.array([events.entity.codes for events in assigned_kind(work).controls(rows, len(rows))])


def controls(work: Work) -> list[Events]:
    return [real_events.get(work).with_ids(numbered(codes)) for codes in control_assignments.get(work)]


@Step("real_rules", TRIGGER_ROW.format("real entity"), TRIGGERS, [real_events], parts=RULES)
def real_triggers(work: Work, names: list[str]) -> list[Triggers]:
    return run_rules(real_events.get(work), checked_rules(work, names), alerts=True)


@Step("control_rules", TRIGGER_ROW.format("pseudo-entity of the control"), TRIGGERS, [control_assignments], parts=RULES)
def control_triggers(work: Work, names: list[str]) -> list[Triggers]:
    """The draws are stored end to end."""
    draws = [run_rules(control, checked_rules(work, names)) for control in controls(work)]
    return [Triggers.joined(tables) for tables in zip(*draws, strict=True)]


def control_draws(work: Work, names: list[str] | None = None) -> list[list[Triggers]]:
    """Per rule, a table for each draw of the control."""
    lengths = control_assignments.get(work).max(axis=1) + 1
    return [table.split(lengths) for table in control_triggers.each(work, names)]
