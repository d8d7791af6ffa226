"""Turns the invariants of arithmetic, and counters, into rewrites."""

from collections import defaultdict

import numpy as np

from ....schema.invariants.facts import Counter, Equal, Order, Product, Sum
from ....tables.columns import Numbers
from ..arithmetic import START, STEP, Copy, Count, Multiple, Terms, Total
from ..bounded import NumberLimit
from ..computed import OWN, numbers_of
from ..limits import Group
from ..rounding import Direction, Rounding
from .cases import NEARLY_ALL, Cases
from .plan import NO_RANDOMNESS, Plan, Proposal, StandIn
from .values import grids_of, group_of, price_list

_DIRECTIONS: tuple[Direction, ...] = ("nearest", "down", "up")


class ImpliedLimits:
    """What keeps a remainder from going below 0, by column: a tip is at most what the tax leaves of the amount."""

    def __init__(self) -> None:
        self.above: dict[str, list[NumberLimit]] = defaultdict(list)
        self.below: dict[str, list[NumberLimit]] = defaultdict(list)
        """By column, the limits that it must stay above, and below."""
        self.sums: dict[str, Terms] = {}
        """The terms of each column that is computed as a sum."""

    def expanded(self, terms: Terms) -> Terms:
        """The same sum, with each computed sum in it replaced by its terms."""
        signs: Terms = defaultdict(int)
        for name, sign in terms.items():
            parts = self.expanded(self.sums[name]) if name in self.sums else {name: 1}
            for part, its_sign in parts.items():
                signs[part] += sign * its_sign
        return {name: sign for name, sign in signs.items() if sign}


def find_arithmetic(plan: Plan) -> ImpliedLimits:
    """Have one column of each equation computed from the others, and each counter from its row's position.

    Returns:
        The limits that the drawn columns must keep, so that the computed ones stay positive and in order.
    """
    implied = ImpliedLimits()
    for equal in plan.facts(Equal):
        _keep_equal(plan, equal)

    # Products that would claim the amount come after the sums, when there is no choice left.
    for product in plan.facts(Product):
        if product.result != plan.amount:
            _keep_product(plan, product)
    for total in plan.facts(Sum):
        _keep_sum(plan, total, implied)
    for product in plan.facts(Product):
        if product.result == plan.amount:
            _keep_product(plan, product)

    for order in plan.facts(Order):
        _keep_order_of_sums(plan, order, implied)
    for invariant in plan.invariants:
        if isinstance(invariant.fact, Counter) and plan.can_make(invariant.fact.column):
            plan.add(_count(plan, invariant.fact, has_skips=invariant.real > 0))
    for name in plan.free("number"):
        plan.add(_line_number(plan, name))
    return implied


def _keep_order_of_sums(plan: Plan, order: Order, implied: ImpliedLimits) -> None:
    """Keep `low <= high` by limiting the terms of a computed sum on either side, if neither side can be moved."""
    low, high = order.low, order.high
    has_sum = low in implied.sums or high in implied.sums
    if not has_sum or plan.can_make(low, [high]) or plan.can_make(high, [low]):
        return
    difference = implied.expanded({high: 1, low: -1})
    if set(difference.values()) == {1, -1}:
        _imply_limits(plan, difference, implied)


def _keep_equal(plan: Plan, equal: Equal) -> None:
    """Add to the plan a copy of one of two equal columns. The amount, the time or the fuller column is the source."""
    real, names = plan.real, (equal.result, equal.source)
    if real.roles["entity"] in names:
        return

    def is_better_as_source(name: str) -> tuple[bool, int]:
        is_time = name not in real.columns  # The row's own time is kept apart from the columns.
        nulls = 0 if is_time else int(real.columns[name].nulls().sum())
        return name == plan.amount or is_time, -nulls

    result, source = sorted(names, key=is_better_as_source)
    for name, other in ((result, plan.operand(source)), (source, plan.operand(result))):
        if not plan.can_make(name, [other]):
            continue
        copy = Copy(column=name, source=other)
        copied = copy.compute(real, NO_RANDOMNESS)
        cases = Cases.beside(plan, name, copied, copied.hashes() == real.columns[name].hashes())
        # The model makes new identifiers only for real columns, and none is ever copied into a column of another kind.
        kinds = {real.kinds[name], real.kinds.get(other or "", "time")}
        if "identifier" in kinds and (len(kinds) > 1 or OWN in cases.stand_ins):
            return
        if plan.add(cases.proposal(copy, [other])):
            return


def _keep_product(plan: Plan, product: Product) -> None:
    """Add to the plan the first column of a product that can be computed from the others.

    That is the result if possible, and else a factor by division. A result that is the amount is tried last.
    """
    result, factors = product.result, product.factors
    finest_first = sorted(factors, key=lambda name: Rounding.of(numbers_of(plan.real, name)).spacing)
    candidates = [*finest_first, result] if result == plan.amount else [result, *finest_first]
    for name in candidates:
        # Division gives neither a factor that is squared, nor any where the rate is 0.
        is_solvable = name == result or (factors.count(name) == 1 and product.rate != 0)
        if not (plan.can_make(name) and is_solvable):
            continue
        grids = grids_of(plan, name)
        others = tuple(factor for factor in factors if factor != name)
        if name == result:
            multiple = Multiple(column=name, rate=product.rate, factors=factors, grids=grids)
        elif _can_divide(plan, product, name) or not plan.can_make(result, factors):
            multiple = Multiple(column=name, rate=1 / product.rate, factors=(result,), divisors=others, grids=grids)
        else:
            continue
        ways = [multiple.model_copy(update={"direction": direction}) for direction in _DIRECTIONS]
        tolerance = product.tolerance if name == result else 0
        if plan.add(_best_of(plan, ways, [*multiple.factors, *multiple.divisors, *grids.columns], tolerance)):
            _note_main_part(plan, name, multiple.factors)
            return


def _can_divide(plan: Plan, product: Product, factor: str) -> bool:
    """Whether the factor is so fine that, rounded, it still gives any result. A price in cents times 3 does not."""
    if _has_structure(plan, factor):
        return False
    others = [np.abs(numbers_of(plan.real, name)) for name in product.factors if name != factor]
    leverage = abs(product.rate) * np.nanmax(np.prod(others, axis=0), initial=0)
    factor_step, result_step = (Rounding.of(numbers_of(plan.real, name)).spacing for name in (factor, product.result))
    return bool(leverage * factor_step <= result_step)


def _keep_sum(plan: Plan, total: Sum, implied: ImpliedLimits) -> None:
    """Add to the plan the first column of a sum that can be computed from the others.

    If that column is never negative, the limits which this puts on the others are noted in `implied`.
    """
    # The equation with all its terms on one side, so that it can be solved for any of them.
    zero: Terms = {total.result: -1} | dict.fromkeys(total.added, 1) | dict.fromkeys(total.subtracted, -1)
    if not zero.keys() <= set(plan.columns("number", "category")):
        return
    for name in _best_to_compute(plan, zero):
        terms = {other: -sign * zero[name] for other, sign in zero.items() if other != name}
        grids = grids_of(plan, name)
        ways = [Total(column=name, terms=terms, null_is_zero=zeros, grids=grids) for zeros in (False, True)]
        if plan.add(_best_of(plan, ways, [*terms, *grids.columns], total.tolerance)):
            _note_main_part(plan, name, tuple(other for other, sign in terms.items() if sign > 0))
            implied.sums[name] = terms
            if _is_positive(plan, name):
                _imply_limits(plan, terms, implied)
            return


def _best_to_compute(plan: Plan, zero: Terms) -> list[str]:
    """The columns of an equation that could be computed from the others, from the one that loses least by it.

    Args:
        zero: The equation as a sum that is 0, such as `{"total": -1, "net": 1, "tax": 1}`.
    """
    spacing = {name: Rounding.of(numbers_of(plan.real, name)).spacing for name in zero}
    grouped = {name for name in zero if plan.can_make(name) and group_of(plan, name)}

    def loss(name: str) -> tuple[bool, bool, bool, float]:
        # It shares its side of the equation, so it would be computed by subtraction, and might go below 0.
        is_remainder = list(zero.values()).count(zero[name]) > 1
        # Computed, it would take on finer decimals, stop being constant per group, or leave its list of prices.
        is_coarse = spacing[name] > min(spacing.values())
        loses_group = name in grouped and len(grouped) < len(zero)
        loses_structure = loses_group or (is_remainder and _has_structure(plan, name))
        size = float(np.nansum(np.abs(numbers_of(plan.real, name))))
        return is_coarse or loses_structure, name == plan.amount, is_remainder, -size

    return sorted((name for name in zero if plan.can_make(name)), key=loss)


def _has_structure(plan: Plan, name: str) -> bool:
    """Whether the column's values come from a list, or belong to entities or the like. Computing it would lose that."""
    values = numbers_of(plan.real, name)
    return len(price_list(plan, name, np.isfinite(values))) > 0 or group_of(plan, name) is not None


def _is_positive(plan: Plan, name: str) -> bool:
    return bool(np.mean(~(numbers_of(plan.real, name) < 0)) >= NEARLY_ALL)


def _imply_limits(plan: Plan, terms: Terms, implied: ImpliedLimits) -> None:
    """Note in `implied` the limits on a sum's terms that keep the sum at 0 or above.

    For `amount - tax - tip`, the tax is at most the amount, and the tip at most what the tax leaves of it.
    """
    added = [name for name, sign in terms.items() if sign > 0]
    subtracted = [name for name, sign in terms.items() if sign < 0]
    free = plan.free("number")

    # If a subtracted term cannot be lowered, an added one is raised to cover the rest.
    free_to_rise = [name for name in added if name in free]
    if free_to_rise and any(name not in free for name in subtracted):
        rising = free_to_rise[0]
        rest = {name: -sign for name, sign in terms.items() if name != rising}
        implied.above[rising].append(NumberLimit(rest))
        return

    def flexibility(name: str) -> int:
        """0 for a term that cannot be moved, 1 for one that keeps to a list or a group, and 2 for any other."""
        if not plan.can_make(name):
            return 0
        return 1 if _has_structure(plan, name) else 2

    # Otherwise each subtracted term is at most what the less flexible ones have left.
    left = dict.fromkeys(added, 1)
    for name in sorted(subtracted, key=flexibility):
        if left:
            implied.below[name].append(NumberLimit(dict(left)))
        left[name] = -1


def _best_of(plan: Plan, ways: list[Multiple] | list[Total], reads: list[str], tolerance: float) -> Proposal | None:
    """The way of computing a column that gives most real values, with the other rows as cases."""
    name = ways[0].column
    if not plan.can_make(name, reads):
        return None
    values = numbers_of(plan.real, name)
    computed = [way.compute(plan.real, NO_RANDOMNESS).values for way in ways]
    floating_error = 1e-6 * np.abs(values) + 1e-9
    exact_hits = [np.sum(np.abs(values - result) <= floating_error) for result in computed]
    best = int(np.argmax(exact_hits))
    # A half is rounded either way, and a part that was solved for inherits the rounding of the whole.
    agrees = np.abs(values - computed[best]) <= max(tolerance, ways[best].grids.usual.spacing) + floating_error
    if not plan.has_enough_people(agrees, name, "agrees"):
        return None
    return Cases.beside(plan, name, Numbers(computed[best]), agrees).proposal(ways[best], reads)


def _note_main_part(plan: Plan, computed: str, parts: tuple[str, ...]) -> None:
    """Note which of a computed column's parts would take over its role as the amount: the one with most values."""
    if parts:
        plan.main_parts[computed] = max(parts, key=lambda name: len(plan.real.columns[name].categories.levels))


def _count(plan: Plan, counter: Counter, *, has_skips: bool) -> Proposal:
    """Propose a column that counts an entity's rows. The model draws its start and its skips, where those vary."""
    real, name = plan.real, counter.column
    values = numbers_of(real, name)
    stand_ins = {}
    if counter.start is None:
        # An entity's start is its least value, less the null rows before its first filled one. All are (rows,).
        position = np.arange(len(real)) - real.at_first_row(np.arange(len(real)))  # Within the entity, from 0.
        # Rows with one time may stand in any order, so the first row need not have the least value.
        least = np.fmin.reduceat(values, real.starts[:-1])[real.entity]
        first_filled = np.fmin.reduceat(np.where(np.isnan(values), np.nan, position), real.starts[:-1])[real.entity]
        stand_ins[START] = StandIn.of_numbers(least - first_filled)

    # The rise from the row before. It is taken as 1 on a first row, and beside a null.
    rises = np.diff(values, prepend=np.nan)
    steps = np.where(real.is_first, 1, np.nan_to_num(rises, nan=1))
    skips = has_skips and plan.has_enough_people(steps != 1, name, "skips")
    if skips:
        stand_ins[STEP] = StandIn.of_numbers(steps)
    count = Count(column=name, start=counter.start, skips=skips)
    return Cases.of(plan, name, null=np.isnan(values)).proposal(count, [], stand_ins)


def _line_number(plan: Plan, name: str) -> Proposal | None:
    """Propose a column as a count of the rows of each value of an identifier, as an order's lines are numbered."""
    values = numbers_of(plan.real, name)
    start = values.min()
    if start not in (0, 1) or np.any(values % 1) or not plan.has_enough_people(values > start, name):
        return None
    for group in map(Group, plan.columns("identifier")):
        codes = group.codes(plan.real)
        # A cheap test first: each group has one first line.
        if np.count_nonzero(values == start) != np.count_nonzero(np.bincount(codes)):
            continue
        count = Count(column=name, start=int(start), skips=False, group=group)
        counted = count.compute(plan.real, NO_RANDOMNESS).values
        # An order's lines have one time and may stand in any order, so they are compared sorted within each group.
        if np.array_equal(values[np.lexsort((values, codes))], counted[np.argsort(codes, kind="stable")]):
            return Proposal(count, [name], [group.column])
    return None
