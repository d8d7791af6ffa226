"""Whether a table breaks the real table's invariants: by more than a margin, and beyond noise.

A `Tally` counts, for one table and one invariant, the rows that it applies to and those that break it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ...results.decision import InvariantCheck, Reason
from ...schema.invariants.checking import Tally
from ...schema.invariants.invariant import Invariant
from ..inference import error_rates
from ..metrics.differences import share

MARGIN = 0.01
"""A table may break an invariant on this share more of the rows that it applies to than the real table does."""

_REMEDIES = {
    "combinations": "Have the generator draw these columns as one, and split that afterwards.",
    "nulls": "Have the generator draw whether the column is filled together with what decides it.",
    "order": "Have the generator draw the gap or the ratio between the two columns, in place of one of them.",
    "arithmetic": "Leave the column out of the generator's training, and compute it afterwards.",
    "grid": "Have the generator count this column in its steps, such as notes or business days.",
    "range": "Have the generator draw this column apart for each value of the category.",
    "history": "It takes a generator that draws each entity's rows in order, and gives keys afresh.",
    "declared": "Give the condition to the generator as a constraint.",
}


class Circumstances(NamedTuple):
    """What a remedy depends on, beside the invariant."""

    is_ours: bool = False
    """synfid's own model drew the table."""
    imposed_entity: str | None = None
    """The entity's column, if the table came without ids."""


class Checked(NamedTuple):
    """The real table's invariants, and how some tables fare on them."""

    checks: list[InvariantCheck]
    reasons: list[Reason]
    """One for each that is broken, the worst first."""


def is_broken(real: Tally, synthetic: Tally, *, alpha: float) -> bool:
    """Whether the synthetic table breaks an invariant on over `MARGIN` more of its rows, and beyond noise.

    Entities are the unit of the noise, as one odd entity can break it on all its rows. The two tables' means of each
    entity's share of broken rows are compared by a one-sided z-test at the level `alpha`. Of the pooled and the
    unpooled standard error it takes the larger: with rare events, either is too small where its table is the smaller.
    """
    if not real.entities or not synthetic.entities or synthetic.share - real.share <= MARGIN:
        return False
    unpooled = _variance(real) / real.entities + _variance(synthetic) / synthetic.entities
    pooled = _variance(_added([real, synthetic])) * (1 / real.entities + 1 / synthetic.entities)
    difference = synthetic.shares / synthetic.entities - real.shares / real.entities
    return bool(difference > ndtri(1 - alpha) * math.sqrt(max(unpooled, pooled)))


def _variance(tally: Tally) -> float:
    """Of the entities' shares of broken rows."""
    return max(0.0, tally.squared_shares / tally.entities - (tally.shares / tally.entities) ** 2)


def _added(tallies: Sequence[Tally]) -> Tally:
    return Tally(*np.sum(tallies, axis=0).tolist())


def check(
    invariants: Sequence[Invariant],
    real: Sequence[Tally],
    by_seed: Mapping[int, Sequence[Tally]],
    circumstances: Circumstances,
) -> Checked:
    """Judge one table, or a generator's. Those are pooled, and also judged one by one, so that none is averaged away.

    All invariants and tables share the false alarms (Bonferroni).
    """
    tests = len(invariants) * (len(by_seed) + (len(by_seed) > 1))
    checks, reasons = [], []
    for position, (invariant, of_real) in enumerate(zip(invariants, real, strict=True)):
        tables = {seed: tallies[position] for seed, tallies in by_seed.items()}
        pooled = _added(list(tables.values()))
        failing = next(_failing(of_real, pooled, tables, alpha=error_rates.INVARIANTS / tests), None)
        checks.append(
            InvariantCheck(
                name=invariant.name,
                kind=invariant.kind,
                when=invariant.condition,
                says=invariant.says,
                real=invariant.real,
                synthetic=pooled.share if pooled.rows else None,
                rows=int(pooled.rows),
                broken=failing is not None,
            )
        )
        if failing:
            reasons.append(_reason(invariant, *failing, circumstances))
    return Checked(checks, sorted(reasons, key=lambda reason: (reason.real or 0) - (reason.synthetic or 0)))


def _failing(
    real: Tally, pooled: Tally, tables: Mapping[int, Tally], *, alpha: float
) -> Iterator[tuple[int | None, Tally]]:
    """The tallies that break an invariant, each with its seed: first the pooled one, which has none."""
    for seed, tally in ((None, pooled), *tables.items()):
        if is_broken(real, tally, alpha=alpha):
            yield seed, tally


def _reason(invariant: Invariant, seed: int | None, tally: Tally, circumstances: Circumstances) -> Reason:
    """Why a broken invariant makes the table unfit, with the seed if there are several."""
    in_real = f"{share(invariant.real)} of the real ones" if invariant.real else "no real one"
    text = (
        f"The invariant {invariant.name} says that {invariant.says}. "
        f"Of the rows that it applies to, {share(tally.share)} break it, and {in_real}."
    )
    reason = Reason(
        kind="invariant",
        invariant=invariant.name,
        text=text,
        remedy=_remedy(invariant, circumstances),
        real=invariant.real,
        synthetic=tally.share,
    )
    return reason if seed is None else reason.model_copy(update={"seed": seed, "text": f"With seed {seed}: {text}"})


def _remedy(invariant: Invariant, circumstances: Circumstances) -> str:
    """What to do about a broken invariant, which depends on who made the table and its ids."""
    if circumstances.is_ours and invariant.fact is None:
        return "synfid's model cannot keep a condition of this form. Split it into plainer ones, or drop it."
    if circumstances.is_ours:
        advice = "synfid's model could not keep it beside the others. Leave out one of its columns with `ignore`."
    elif circumstances.imposed_entity in invariant.columns:
        advice = "Imposed ids cannot keep it. Use a generator that draws whole histories, such as `model: histories`."
    else:
        advice = f"{_REMEDIES[invariant.kind]} Or use `model: histories`."
    if invariant.kind == "declared":
        return advice
    return f"{advice} If the real rows keep it by accident, add {invariant.name} to `not_invariants`."
