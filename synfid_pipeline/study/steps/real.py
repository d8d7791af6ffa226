"""The steps on the real table, which all generators share."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...assignment import SizeDistribution, numbered, size_distribution
from ...compiled import Flags
from ...config.fields import Mode
from ...engine.rules import Rule, check_names, check_types
from ...engine.triggers import Triggers, run_rules
from ...entities.assigners import Blocks, Learned
from ...entities.kinds import Assigned, Linked
from ...metrics import noise, velocity
from ...metrics.scopes import Scope, scopes_of
from ...tables.events import Events
from ..cache import ARRAY, ARRAYS, EVENTS, TRIGGERS, Codec
from ..code import code_of
from ..inputs import Ingredients
from ..step import RULES, Step, Work
from ..store import digest

TRIGGER_ROW = "One row per {}: whether it triggers, and the peak of the tested value."


def assignment_of(work: Work) -> Mode:
    """The generator's own, or else the project's."""
    return work.inputs.assignments().get(work.partition.generator, work.method.assignment)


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


@Step(
    "real",
    "The fitted linker: its weights, and one row per real entity with its size and habits.",
    ARRAYS,
    [real_events],
    needed=lambda work: "learned" in (work.method.assignment, *work.inputs.assignments().values()),
)
def linker(work: Work) -> dict[str, np.ndarray]:
    from ...entities.linking import fit

    logging.getLogger("synfid").info("Fitting the linker")
    return fit(real_events.get(work)).to_arrays()


def _linked(work: Work) -> Linked:
    from ...entities.linking import Linker

    def memo(entities: Flags, compute: Callable[[], np.ndarray]) -> np.ndarray:
        key = shared_key(work, __name__, "linked control", hashlib.sha256(entities.tobytes()).hexdigest())
        return work.cache.get(key, ARRAY, compute)

    fitted = work.cache.once("linker", lambda: Linker.from_arrays(linker.get(work)))
    return Linked(Learned(fitted, real_events.get(work)), memo)


ASSIGNERS: dict[Mode, Callable[[Work], Assigned | Linked]] = {
    "consecutive": lambda work: Assigned("consecutive", Blocks("consecutive", sizes(work))),
    "shuffled": lambda work: Assigned("shuffled", Blocks("shuffled", sizes(work))),
    "learned": _linked,
}


def assigned_kind(work: Work, mode: Mode) -> Assigned | Linked:
    return ASSIGNERS[mode](work)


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
    [real_size_distribution, linker],
    lambda work: {"the assignment mode": work.method.assignment},
)
def control_assignments(work: Work) -> np.ndarray:
    return _drawn_controls(work, work.method.assignment)


def _drawn_controls(work: Work, mode: Mode) -> np.ndarray:
    rows = velocity.for_rules(real_events.get(work), [])
    return np.array([events.entity.codes for events in assigned_kind(work, mode).controls(rows, len(rows))])


def _control_codes(work: Work, mode: Mode) -> np.ndarray:
    """The project's own control is an asset. That of a generator which differs is only stored."""
    if mode == work.method.assignment:
        return control_assignments.get(work)
    return work.cache.get(shared_key(work, __name__, "controls", mode), ARRAY, lambda: _drawn_controls(work, mode))


def controls(work: Work, mode: Mode) -> list[Events]:
    return [real_events.get(work).with_ids(numbered(codes)) for codes in _control_codes(work, mode)]


@Step("real_rules", TRIGGER_ROW.format("real entity"), TRIGGERS, [real_events], parts=RULES)
def real_triggers(work: Work, names: list[str]) -> list[Triggers]:
    return run_rules(real_events.get(work), checked_rules(work, names), alerts=True)


@Step("control_rules", TRIGGER_ROW.format("pseudo-entity of the control"), TRIGGERS, [control_assignments], parts=RULES)
def control_triggers(work: Work, names: list[str]) -> list[Triggers]:
    return _control_triggers(work, work.method.assignment, checked_rules(work, names))


def _control_triggers(work: Work, mode: Mode, rules: list[Rule]) -> list[Triggers]:
    """The draws are stored end to end."""
    draws = [run_rules(control, rules) for control in controls(work, mode)]
    return [Triggers.joined(tables) for tables in zip(*draws, strict=True)]


def control_draws(work: Work, names: list[str] | None = None) -> list[list[Triggers]]:
    """Per rule, a table for each draw of this generator's control."""
    mode, rules = assignment_of(work), checked_rules(work, names)
    if mode == work.method.assignment:
        tables = control_triggers.each(work, names)
    else:
        keys = [shared_key(work, __name__, "control triggers", mode, rule.when.key) for rule in rules]
        tables = work.cache.get_many(
            keys, TRIGGERS, lambda lacking: _control_triggers(work, mode, [rules[i] for i in lacking])
        )
    lengths = _control_codes(work, mode).max(axis=1) + 1
    return [table.split(lengths) for table in tables]
