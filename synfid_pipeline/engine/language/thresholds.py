"""Finds a rule's threshold: the number that a team would tune, and not one that only guards a division.

A `Node` is an operation `op` on its `args`; a window function's `span` has its options. A *guard* is a condition that
only makes another meaningful, such as `b > 0` beside `a / b > 3`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..nodes import ORDERINGS, Node, Test, walk
from .spots import Spot

_STATISTICS = ("mean", "std", "quantile")
_BINDS_LOOSELY = ("+", "-", "*", "/", "%", "if", "and", "or", "not", "in", "==", "!=", *ORDERINGS)


class _Bound(NamedTuple):
    """One of a rule's required conditions, read as `value <op> threshold`."""

    condition: Node
    value: Node
    op: str
    threshold: float

    @property
    def from_below(self) -> bool:
        """Whether it asks for a high value."""
        return self.op.startswith(">")

    @property
    def requires_positive(self) -> bool:
        """Whether only a value above 0 can meet it."""
        return self.from_below and (self.threshold > 0 or (self.threshold == 0 and self.op == ">"))

    @property
    def quantity(self) -> Node:
        """The value without a constant factor."""
        return _factor_and_quantity(self.value)[1]


def tested_value(when: Node, spots: Mapping[Node, Spot]) -> Test | None:
    """Of the comparisons with a number that the condition `when` requires, the likeliest to be its threshold.

    Args:
        spots: Where the nodes are written, for the result's text.

    Returns:
        That comparison, with all other required conditions as its gates. None if there are only guards.
    """
    required = [node for node in walk([when], _conjuncts) if node.op != "and"]
    with_number = {}
    for condition in required:
        for value, op, other in _readings(condition):
            if other.op == "number":
                with_number[condition] = _Bound(condition, value, op, other.value)
    positive = {bound.quantity for bound in with_number.values() if bound.requires_positive}
    readings = (with_number.get(condition) or _as_ratio(condition, positive) for condition in required)
    bounds = [bound for bound in readings if bound]

    candidates = _without_guards(bounds, required, with_number)
    if not candidates:
        return None
    best = max(reversed(candidates), key=_likelihood)  # Of equals, the last: guards are mostly written first.
    gates = tuple(condition for condition in required if condition != best.condition)
    return Test(best.value, best.op, best.threshold, gates, _written(best.value, spots))


def _conjuncts(node: Node) -> tuple[Node, ...]:
    """The arguments of an `and`, and nothing for any other node."""
    return node.args if node.op == "and" else ()


def _readings(condition: Node) -> list[tuple[Node, str, Node]]:
    """An ordering comparison as (left, op, right): with its sides swapped, and as it stands. Empty for other nodes."""
    if condition.op not in ORDERINGS:
        return []
    left, right = condition.args
    return [(right, ORDERINGS[condition.op], left), (left, condition.op, right)]


def _factor_and_quantity(node: Node) -> tuple[float | None, Node]:
    """`3 * x` as 3 and x. A node without a positive constant factor gives None and itself."""
    if node.op == "*":
        left, right = node.args
        for factor, quantity in ((left, right), (right, left)):
            if factor.op == "number" and factor.value > 0:
                return factor.value, quantity
    return None, node


def _as_ratio(condition: Node, positive: set[Node]) -> _Bound | None:
    """`a > 3 * b` as `a / b > 3`, if b is among the values that the rule requires to be `positive`."""
    for left, op, right in _readings(condition):
        factor, base = _factor_and_quantity(right)
        if factor and base in positive:
            return _Bound(condition, Node("/", (left, base)), op, factor)
    return None


def _without_guards(bounds: list[_Bound], required: Sequence[Node], with_number: Collection[Node]) -> list[_Bound]:
    """The bounds, but for those that only make another part of the rule meaningful.

    Args:
        required: All the conditions that the rule joins by `and`.
        with_number: Those of them that compare something with a number.
    """
    nodes = list(walk(required))
    used_elsewhere = {child for node in nodes if node not in with_number for child in node.children}
    divisors = {bound.value.args[1] for bound in bounds if bound.value.op == "/"}
    samples = {node.span for node in nodes if node.op in _STATISTICS}

    def is_guard(bound: _Bound) -> bool:
        quantity = bound.quantity
        if quantity in divisors and (bound.threshold == 0 or bound.from_below):  # `b > 10 and a / b > 3`
            return True
        if bound.threshold == 0 and bound.value in used_elsewhere:  # `a > 0 and sum(a) > 500`
            return True
        return bound.from_below and quantity.op == "count" and quantity.span in samples  # `count() > 5 and std(a) < 1`

    return [bound for bound in bounds if not is_guard(bound)]


def _likelihood(bound: _Bound) -> tuple[bool, bool, bool]:
    """A sort key, highest for the likeliest threshold: not 0, no mere demand for history, and on a window."""
    return bound.threshold != 0, not _asks_for_history(bound), bound.value.windowed


def _asks_for_history(bound: _Bound) -> bool:
    """Whether it only asks for enough earlier rows, as `count(past=True) >= 3` does."""
    span = bound.value.span
    if bound.value.op != "count" or not bound.from_below or not span:
        return False
    return span.past and span.window is None and not (span.calendar or span.last or span.where)


def _written(value: Node, spots: Mapping[Node, Spot]) -> str:
    """A tested value as the rule spells it. One that has no spot is a ratio from `_as_ratio`, whose sides have one."""
    if value in spots:
        return spots[value].written
    sides = []
    for side in value.args:
        text = spots[side].written
        needs_brackets = side.op in _BINDS_LOOSELY and not text.isidentifier()
        sides.append(f"({text})" if needs_brackets else text)
    return " / ".join(sides)
