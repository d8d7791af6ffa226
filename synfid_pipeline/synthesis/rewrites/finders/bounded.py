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
    """Keep orders such as `refund <= amount`: settle the numbers one by one, each limited by those before it.

    Args:
        implied: Further limits, which keep computed sums from going below 0.
    """
    numbers = set(plan.columns("number", "category"))
    orders = [order for order in plan.facts(Order) if {order.low, order.high} <= numbers]
    names = [name for name in plan.real.columns if any(name in (order.low, order.high) for order in orders)]
    names += [name for name in {**implied.above, **implied.below} if name not in names]
    pairs = _with_consequences(orders, names)
    strict = {(order.low, order.high) for order in orders if order.strict}

    # Columns that no rewrite can claim are settled from the start.
    settled = [name for name in names if not plan.can_make(name)]
    waiting = sorted((name for name in names if name not in settled), key=lambda name: _turn(plan, name))
    while waiting:
        name = _next_to_settle(plan, waiting, settled, pairs)
        lows = [NumberLimit({low: 1}, (low, name) in strict) for low in settled if (low, name) in pairs]
        highs = [NumberLimit({high: 1}, (name, high) in strict) for high in settled if (name, high) in pairs]
        # A limit that is itself computed from this column would close a circle.
        above = [limit for limit in lows + implied.above[name] if plan.can_make(name, limit.terms)]
        below = [limit for limit in highs + implied.below[name] if plan.can_make(name, limit.terms)]
        if above or below:
            plan.add(_bounded(plan, name, above, below))
        settled.append(name)
        waiting.remove(name)


def _next_to_settle(plan: Plan, waiting: list[str], settled: list[str], pairs: set[tuple[str, str]]) -> str:
    """The amount, so that it is limited least. Else a neighbour of a settled number, among `pairs` of (low, high).

    Neighbours go first so that the two ends of a chain are not drawn apart.
    """
    if plan.amount in waiting:
        return plan.amount
    for name in waiting:
        if any((name, other) in pairs or (other, name) in pairs for other in settled):
            return name
    return waiting[0]


def _with_consequences(orders: Sequence[Order], names: list[str]) -> set[tuple[str, str]]:
    """Each pair of (low, high) that follows from the orders."""
    if not names:
        return set()
    edges = np.zeros((len(names), len(names)))
    for order in orders:
        edges[names.index(order.low), names.index(order.high)] = 1
    has_path = np.isfinite(floyd_warshall(edges))  # So `a <= b` and `b <= c` give `a <= c`.
    lows, highs = np.nonzero(has_path)
    return {(names[low], names[high]) for low, high in zip(lows, highs, strict=True) if low != high}


def _turn(plan: Plan, name: str) -> tuple[bool, bool, float]:
    """A key for sorting. Numbers that belong to a group or a price list come first, since a limit disturbs those.

    Among the others, the larger come first.
    """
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
    slack = 1e-6 * np.abs(values)  # For floating point's error.
    too_low, too_high = values + slack < limits.low, values - slack > limits.high
    is_marker = _are_markers(values, is_special, too_low | too_high)
    # The few real rows that break a limit become cases, so that as many drawn rows break it.
    others = {TOO_LOW: too_low & ~is_marker, TOO_HIGH: too_high & ~is_marker}

    if name == plan.amount or len(listed) or real.kinds[name] != "number" or _is_habit(plan, values, bounded):
        cases = Cases.of(plan, name, special=is_marker, others=others)
        return cases.proposal(bounded, _columns_read(bounded), {"": StandIn.like(real, name)})

    bounded = bounded.model_copy(update={"measure": _measure(bounded, limits), "ranges": _known_ranges(plan, name)})
    measured = bounded.measured(np.where(is_usual, values, np.nan), limits)
    cases = Cases.of(plan, name, special=is_special, others=others | {OWN: is_usual & np.isnan(measured)})

    # Only a marker may lie beyond the limits. A price point must yield to them.
    popular = {case: value for case, value in cases.specials.items() if value not in values[is_marker]}
    cases = Cases({case: value for case, value in cases.specials.items() if case not in popular}, cases.stand_ins)
    bounded = bounded.model_copy(update={"popular": popular})
    return cases.proposal(bounded, _columns_read(bounded), {bounded.measure: StandIn.of_numbers(measured)})


def _known_ranges(plan: Plan, name: str) -> tuple[Range, ...]:
    """The ranges that invariants give the column, but for those on rows that a column computed from it picks."""
    ranges = [known for known in plan.facts(Range) if known.column == name]
    return tuple(known for known in ranges if not known.case or plan.can_make(name, [known.case.column]))


def _are_markers(values: Floats, is_special: Flags, is_beyond: Flags) -> Flags:
    """(rows,): whether it has a special value that mostly lies beyond the limits, as -1 for "unknown" does."""
    markers = [value for value in np.unique(values[is_special]) if is_beyond[values == value].mean() > 0.5]
    return np.isin(values, markers)


def _is_habit(plan: Plan, values: Floats, bounded: Bounded) -> bool:
    """Whether entities keep the number for a while. A share of a changing limit would lose that."""
    asked = ~plan.real.is_first & np.isfinite(values) & (values != 0)
    return bounded.group is None and asked.any() and bool(np.mean(~value_changes(values)[asked]) > _HABIT)


def _measure(bounded: Bounded, limits: Limits) -> Measure:
    """How to state a number by its limits: its excess over the low one, its shortfall from the high one, or a share."""
    if not bounded.below:
        return "excess"
    return "share" if np.isfinite(limits.low).any() else "shortfall"


def _columns_read(bounded: Bounded) -> list[str]:
    """The columns that the rewrite needs: those that limit it, group it, or pick rows for a rounding or a range."""
    limiting = [name for limit in (*bounded.above, *bounded.below) for name in limit.terms]
    grouping = [bounded.group.column] if bounded.group and bounded.group.column else []
    picking_ranges = [known.case.column for known in bounded.ranges if known.case]
    return [*limiting, *grouping, *bounded.grids.columns, *picking_ranges]
