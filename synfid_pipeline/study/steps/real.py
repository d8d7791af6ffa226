"""The steps on the real table, which all generators share.

`@Step` makes a function a cached step; its description says what it returns. It is read by `.get(work)` or, with a part
for each rule, by `.each(work)`. `Work` holds the settings, rules, inputs and cache, and any *partition*: one generator
and seed. A `Mode` is a way to give entities to rows without ids.
"""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ...compiled import Flags
from ...config.fields import Mode
from ...engine.rules import Rule, check_names, check_types
from ...engine.triggers import Triggers, run_rules
from ...evaluation.entities.assigners import Blocks, Learned
from ...evaluation.entities.blocks import SizeDistribution, numbered, size_distribution
from ...evaluation.entities.kinds import Assigned, Linked
from ...evaluation.metrics import noise, velocity
from ...evaluation.metrics.scopes import Scope, scopes_of
from ...schema.naming import anonymous_columns
from ...store.cache import ARRAY, ARRAYS, EVENTS, TRIGGERS, Codec
from ...store.code import code_of
from ...store.entries import digest
from ...tables.events import Events
from ..inputs import Ingredients
from ..step import RULES, Step, Work

TRIGGER_ROW = "One row per {}: whether it triggers, and the peak of the tested value."


@Step(
    "real",
    "One row per real transaction, typed and in time order.",
    EVENTS,
    settings=lambda work: work.inputs.real_ingredients(),
    source="real_file",
)
def real_events(work: Work) -> Events:
    return work.inputs.real()


def _encode_holdout(holdout: Events | None) -> Any:
    """False stands for no holdout, since the store answers None for a result that it lacks."""
    return False if holdout is None else holdout.to_arrow()


def _decode_holdout(stored: Any) -> Events | None:
    return None if stored is False else Events.from_arrow(stored)


@Step(
    "real",
    "One row per transaction of the holdout, if there is one.",
    Codec(_encode_holdout, _decode_holdout),
    reads=[real_events],
    settings=lambda work: work.inputs.holdout_ingredients(),
)
def holdout_events(work: Work) -> Events | None:
    return work.inputs.holdout(real_events.get(work))


def shared_key(work: Work, module: str, *label: object) -> str:
    """A key in the store for work on the real table that is no step, as when generators of like size share it.

    Args:
        module: The name of the module that does the work. The key changes with its code, as with the real table.
        label: All else that the work depends on.
    """
    return digest([real_events.tasks(work)[0].key, code_of(module), label])


def segments(work: Work) -> Ingredients:
    """The settings of any step that uses `scopes`."""
    return {"the segments": digest(work.method.segments)}


def scopes(work: Work) -> list[Scope]:
    """The parts of a table that are judged apart: all of it, each class, and each of the project's segments."""
    real, columns = real_events.get(work), work.method.segments
    return work.cache.once(("scopes", *columns), lambda: scopes_of(real, columns))


def checked_rules(work: Work, names: Iterable[str] | None = None) -> list[Rule]:
    """The rules of these names, or all. Raises `InputError` if any rule does not fit the real table's columns."""
    real, roles, rules = real_events.get(work), work.method.columns, work.rules.active

    def check() -> dict[str, Rule]:
        check_names(rules, roles, [*roles.values(), *real.columns])
        check_types(rules, real)
        return {rule.name: rule for rule in rules}

    by_name = work.cache.once("rules", check)
    return rules if names is None else [by_name[name] for name in names]


@Step("real_rules", TRIGGER_ROW.format("real entity"), TRIGGERS, reads=[real_events], parts=RULES)
def real_triggers(work: Work, names: list[str]) -> list[Triggers]:
    return run_rules(real_events.get(work), checked_rules(work, names), alerts=True)


# The baseline: random halves of the real table.


def _baseline_units(work: Work) -> int:
    """How many entities or rows the baseline halves."""
    real = real_events.get(work)
    return real.entities if work.method.baseline.split == "entity" else len(real)


@Step(
    "real",
    "One row per repeat of the baseline: which half each entity or row is in.",
    ARRAY,
    reads=[real_events],
    settings=lambda work: {"the baseline settings": digest(work.method.baseline.model_dump())},
)
def baseline_splits(work: Work) -> np.ndarray:
    """(repeat, byte), with a bit for each entity or row. `second_halves` unpacks them."""
    baseline = work.method.baseline
    splits = noise.splits(_baseline_units(work), baseline.repeats, baseline.seed)
    return np.array([np.packbits(in_second) for in_second in splits])


def second_halves(work: Work) -> Iterator[Flags]:
    """For each repeat of the baseline, a mask of the real entities or rows in its second half."""
    return (np.unpackbits(bits, count=_baseline_units(work)).astype(bool) for bits in baseline_splits.get(work))


# Assignment: what it takes to give entities to a table without ids.


def assignment_of(work: Work) -> Mode:
    """How the partition's rows would get entities: as its generator says, or else as the project does."""
    return work.inputs.assignments().get(work.partition.generator, work.method.assignment)


@Step("real", "One row per real entity and class: its number of rows.", ARRAYS, reads=[real_events])
def real_size_distribution(work: Work) -> dict[str, np.ndarray]:
    return size_distribution(real_events.get(work)).sizes


def sizes(work: Work) -> SizeDistribution:
    """The real entities' numbers of rows, by class."""
    roles = work.method.columns
    return SizeDistribution(real_size_distribution.get(work), roles["entity"], roles.get("label"))


@Step(
    "real",
    "The fitted linker: its weights, and one row per real entity with its size and habits.",
    ARRAYS,
    reads=[real_events],
    needed=lambda work: "learned" in (work.method.assignment, *work.inputs.assignments().values()),
)
def linker(work: Work) -> dict[str, np.ndarray]:
    from ...evaluation.entities.linking import fit  # Only a project that links should wait for it to load.

    logging.getLogger("synfid").info("Fitting the linker")
    real = real_events.get(work)
    return fit(real, identifiers=anonymous_columns(real)).to_arrays()


def _linked(work: Work) -> Linked:
    """The kind of a table whose entities the fitted linker finds."""
    from ...evaluation.entities.linking import Linker

    def stored_control(real_entities: Flags, compute: Callable[[], np.ndarray]) -> np.ndarray:
        key = shared_key(work, __name__, "linked control", hashlib.sha256(real_entities.tobytes()).hexdigest())
        return work.cache.get(key, ARRAY, compute)

    fitted = work.cache.once("linker", lambda: Linker.from_arrays(linker.get(work)))
    return Linked(Learned(fitted, real_events.get(work)), stored_control)


ASSIGNERS: dict[Mode, Callable[[Work], Assigned | Linked]] = {
    "consecutive": lambda work: Assigned("consecutive", Blocks("consecutive", sizes(work))),
    "shuffled": lambda work: Assigned("shuffled", Blocks("shuffled", sizes(work))),
    "learned": _linked,
}


def assigned_kind(work: Work, mode: Mode) -> Assigned | Linked:
    """How a table without ids gets its entities in this mode, and is set beside the real one."""
    return ASSIGNERS[mode](work)


# The control: the real rows without their ids, given entities as a synthetic table is. It is drawn several times.


@Step(
    "real",
    "One row per draw of the control: a pseudo-entity for each real row.",
    ARRAY,
    reads=[real_size_distribution, linker],
    settings=lambda work: {"the assignment mode": work.method.assignment},
)
def control_assignments(work: Work) -> np.ndarray:
    return _draw_control_codes(work, work.method.assignment)


def _draw_control_codes(work: Work, mode: Mode) -> np.ndarray:
    """(draw, row): the number of each real row's pseudo-entity."""
    bare_rows = velocity.for_rules(real_events.get(work), [])
    draws = assigned_kind(work, mode).controls(bare_rows, len(bare_rows))
    return np.array([control.entity.codes for control in draws])


def _control_codes(work: Work, mode: Mode) -> np.ndarray:
    """`_draw_control_codes`, from the store. The project's own mode has a step; a generator's other mode has none."""
    if mode == work.method.assignment:
        return control_assignments.get(work)
    key = shared_key(work, __name__, "controls", mode)
    return work.cache.get(key, ARRAY, lambda: _draw_control_codes(work, mode))


def controls(work: Work, mode: Mode) -> list[Events]:
    """Each draw of the control in this mode: the real table, with pseudo-entities for ids."""
    return [real_events.get(work).with_ids(numbered(codes)) for codes in _control_codes(work, mode)]


@Step(
    "control_rules",
    TRIGGER_ROW.format("pseudo-entity of the control"),
    TRIGGERS,
    reads=[control_assignments],
    parts=RULES,
)
def control_triggers(work: Work, names: list[str]) -> list[Triggers]:
    return _run_on_controls(work, work.method.assignment, checked_rules(work, names))


def _run_on_controls(work: Work, mode: Mode, rules: list[Rule]) -> list[Triggers]:
    """For each rule, one trigger table that holds all draws of the control, end to end."""
    by_draw = [run_rules(control, rules) for control in controls(work, mode)]
    return [Triggers.joined(draws) for draws in zip(*by_draw, strict=True)]


def control_draws(work: Work, names: list[str] | None = None) -> list[list[Triggers]]:
    """For each of these rules, or all: a trigger table for each draw of the partition's control."""
    mode, rules = assignment_of(work), checked_rules(work, names)

    def compute(missing: list[int]) -> list[Triggers]:
        return _run_on_controls(work, mode, [rules[position] for position in missing])

    if mode == work.method.assignment:
        joined = control_triggers.each(work, names)
    else:
        keys = [shared_key(work, __name__, "control triggers", mode, rule.when.key) for rule in rules]
        joined = work.cache.get_many(keys, TRIGGERS, compute)
    entities_per_draw = _control_codes(work, mode).max(axis=1) + 1
    return [table.split(entities_per_draw) for table in joined]
