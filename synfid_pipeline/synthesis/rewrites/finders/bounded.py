"""Turns the order of numbers into rewrites: each number is limited by those that are settled before it."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import floyd_warshall

from ....compiled import Flags, Floats
from ....schema.invariants.facts import Order, Range
from ...rows import value_changes
from ..bounded import Bounded, Measure, NumberLimit
from ..computed import OWN
from ..limits import TOO_HIGH, TOO_LOW, Limits
from .arithmetic import ImpliedLimits
from .cases import Cases
from .plan import Plan, Proposal, StandIn
from .values import grids_of, group_of, price_list, special_rows

_MOST_LISTED = 500
_HABIT = 0.5
"""A number is a habit if this share of rows repeats their entity's previous value."""


def find_bounded(plan: Plan, implied: ImpliedLimits) -> None:
    """Claim the numbers of each order but one. The amount is limited only by columns that cannot yield to it."""
    numbers = set(plan.columns("number", "category"))
    orders = [order for order in plan.facts(Order) if {order.low, order.high} <= numbers]
    names = [name for name in plan.real.columns if any(name in (order.low, order.high) for order in orders)]
    names += [name for name in {**implied.above, **implied.below} if name not in names]
    pairs = _with_consequences(orders, names)
    strict = {(order.low, order.high) for order in orders if order.strict}

    settled = [name for name in names if not plan.can_make(name)]
    waiting = sorted((name for name in names if name not in settled), key=lambda name: _turn(plan, name))
    while waiting:
        # A neighbour of a settled number goes first, so that two ends of a chain are not drawn apart.
        neighbours = (name for name in waiting if any({(name, other), (other, name)} & pairs for other in settled))
        name = plan.amount if plan.amount in waiting else next(neighbours, waiting[0])
        above = [NumberLimit({low: 1}, (low, name) in strict) for low in settled if (low, name) in pairs]
        below = [NumberLimit({high: 1}, (name, high) in strict) for high in settled if (name, high) in pairs]
        above, below = (
            [limit for limit in limits if plan.can_make(name, limit.terms)]
            for limits in ([*above, *implied.above[name]], [*below, *implied.below[name]])
        )
        if above or below:
            plan.add(_bounded(plan, name, above, below))
        settled.append(name)
        waiting.remove(name)


def _with_consequences(orders: Sequence[Order], names: list[str]) -> set[tuple[str, str]]:
    """Each pair of (low, high) that follows from the orders."""
    if not names:
        return set()
    edges = np.zeros((len(names), len(names)))
    for order in orders:
        edges[names.index(order.low), names.index(order.high)] = 1
    lows, highs = np.nonzero(np.isfinite(floyd_warshall(edges)))
    return {(names[low], names[high]) for low, high in zip(lows, highs, strict=True) if low != high}


def _turn(plan: Plan, name: str) -> tuple[bool, bool, float]:
    """Numbers with values of their own come first, since a limit disturbs those. Then the larger come first."""
    values = plan.real.columns[name].values
    is_listed = len(price_list(plan, name, np.isfinite(values))) > 0
    return group_of(plan, name) is None, not is_listed, -float(np.nansum(np.abs(values)))


def _bounded(plan: Plan, name: str, above: list[NumberLimit], below: list[NumberLimit]) -> Proposal | None:
    """Propose a column that stays within limits which other columns set, or None if too few people have a value.

    The amount, a list of prices, a category and a habit are drawn as themselves, and then moved within the limits.
    Any other number is drawn by its place relative to them.
    """
    real, values = plan.real, plan.real.columns[name].values
    is_special = special_rows(plan, name)
    is_usual = np.isfinite(values) & ~is_special
    if not plan.has_enough_people(np.isfinite(values), name):
        return None
    listed = price_list(plan, name, is_usual if plan.has_enough_people(is_usual, name) else np.isfinite(values))
    ranges = [known for known in plan.facts(Range) if known.column == name]
    bounded = Bounded(
        column=name,
        measure="itself",
        above=tuple(above),
        below=tuple(below),
        is_positive=not plan.has_enough_people(is_usual & (values < 0), name, "negative"),
        group=group_of(plan, name),
        grids=grids_of(plan, name),
        listed=tuple(listed.tolist()) if len(listed) <= _MOST_LISTED else (),
    )
    limits = bounded.limits(real)
    slack = 1e-6 * np.abs(values)
    too_low, too_high = values + slack < limits.low, values - slack > limits.high
    is_marker = _are_markers(values, is_special, too_low | too_high)
    others = {TOO_LOW: too_low & ~is_marker, TOO_HIGH: too_high & ~is_marker}

    if name == plan.amount or len(listed) or real.kinds[name] != "number" or _is_habit(plan, values, bounded):
        cases = Cases.of(plan, name, special=is_marker, others=others)
        return cases.proposal(bounded, _columns_read(bounded), {"": StandIn.like(real, name)})

    ranges = [known for known in ranges if not known.case or plan.can_make(name, [known.case.column])]
    bounded = bounded.model_copy(update={"measure": _measure(bounded, limits), "ranges": tuple(ranges)})
    measured = bounded.measured(np.where(is_usual, values, np.nan), limits)
    cases = Cases.of(plan, name, special=is_special, others=others | {OWN: is_usual & np.isnan(measured)})

    # Only a marker may lie beyond the limits. A price point must yield to them.
    popular = {case: value for case, value in cases.specials.items() if value not in values[is_marker]}
    cases = Cases({case: value for case, value in cases.specials.items() if case not in popular}, cases.stand_ins)
    bounded = bounded.model_copy(update={"popular": popular})
    return cases.proposal(bounded, _columns_read(bounded), {bounded.measure: StandIn.of_numbers(measured)})


def _are_markers(values: Floats, is_special: Flags, is_beyond: Flags) -> Flags:
    """(rows,): whether it has a special value that mostly lies beyond the limits, as -1 for "unknown" does."""
    return np.isin(
        values, [value for value in np.unique(values[is_special]) if is_beyond[values == value].mean() > 0.5]
    )


def _is_habit(plan: Plan, values: Floats, bounded: Bounded) -> bool:
    """Whether entities keep the number for a while. A share of a changing limit would lose that."""
    asked = ~plan.real.is_first & np.isfinite(values) & (values != 0)
    return bounded.group is None and asked.any() and bool(np.mean(~value_changes(values)[asked]) > _HABIT)


def _measure(bounded: Bounded, limits: Limits) -> Measure:
    if not bounded.below:
        return "excess"
    return "share" if np.isfinite(limits.low).any() else "shortfall"


def _columns_read(bounded: Bounded) -> list[str]:
    limiting = [name for limit in (*bounded.above, *bounded.below) for name in limit.terms]
    grouping = [bounded.group.column] if bounded.group and bounded.group.column else []
    return [
        *limiting,
        *grouping,
        *bounded.grids.columns,
        *(known.case.column for known in bounded.ranges if known.case),
    ]
