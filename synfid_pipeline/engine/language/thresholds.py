"""Finds a rule's threshold: the number that a team would tune, and not one that only guards a division."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..nodes import ORDERINGS, Node, Test, walk
from .spots import Spot

_STATISTICS = ("mean", "std", "quantile")
_BINDS_LOOSELY = ("+", "-", "*", "/", "%", "if", "and", "or", "not", "in", "==", "!=", *ORDERINGS)


class _Bound(NamedTuple):
    part: Node
    value: Node
    op: str
    threshold: float

    @property
    def from_below(self) -> bool:
        return self.op.startswith(">")


def tested_value(when: Node, spots: Mapping[Node, Spot]) -> Test | None:
    """Of the comparisons with a number that the condition requires, the likeliest to be its threshold."""
    parts = [node for node in walk([when], lambda node: node.args if node.op == "and" else ()) if node.op != "and"]
    plain = {part: _Bound(part, a, op, b.value) for part in parts for a, op, b in _readings(part) if b.op == "number"}
    positive = {
        _scaled(bound.value)[1]
        for bound in plain.values()
        if bound.from_below and (bound.threshold > 0 or (bound.threshold == 0 and bound.op == ">"))
    }
    bounds = [bound for part in parts if (bound := plain.get(part) or _ratio(part, positive))]

    nodes = list(walk(parts))
    operands = {child for node in nodes if node not in plain for child in node.children}
    divisors = {bound.value.args[1] for bound in bounds if bound.value.op == "/"}
    samples = {node.span for node in nodes if node.op in _STATISTICS}

    def is_guard(bound: _Bound) -> bool:
        quantity = _scaled(bound.value)[1]
        if bound.threshold == 0 and (bound.value in operands or quantity in divisors):
            return True
        return bound.from_below and (quantity in divisors or (quantity.op == "count" and quantity.span in samples))

    if not (candidates := [bound for bound in bounds if not is_guard(bound)]):
        return None
    best = max(reversed(candidates), key=lambda b: (b.threshold != 0, not _asks_for_history(b), b.value.windowed))
    gates = tuple(part for part in parts if part != best.part)
    return Test(best.value, best.op, best.threshold, gates, _written(best.value, spots))


def _readings(part: Node) -> Iterator[tuple[Node, str, Node]]:
    """A comparison with its sides swapped, and as it stands."""
    if part.op in ORDERINGS:
        left, right = part.args
        yield from ((right, ORDERINGS[part.op], left), (left, part.op, right))


def _scaled(node: Node) -> tuple[float | None, Node]:
    """`3 * x` as 3 and x."""
    for factor, other in (node.args, node.args[::-1]) if node.op == "*" else ():
        if factor.op == "number" and factor.value > 0:
            return factor.value, other
    return None, node


def _ratio(part: Node, positive: set[Node]) -> _Bound | None:
    """`a > 3 * b` is `a / b > 3` where the rule also requires b to be positive."""
    for left, op, right in _readings(part):
        factor, base = _scaled(right)
        if factor and base in positive:
            return _Bound(part, Node("/", (left, base)), op, factor)
    return None


def _asks_for_history(bound: _Bound) -> bool:
    """As `count(past=True) >= 3` does."""
    if bound.value.op != "count" or not bound.from_below or not (span := bound.value.span):
        return False
    return span.past and span.window is None and not (span.calendar or span.last or span.where)


def _written(value: Node, spots: Mapping[Node, Spot]) -> str:
    if value in spots:
        return spots[value].written
    sides = [(side, spots[side].written) for side in value.args]
    return " / ".join(f"({text})" if n.op in _BINDS_LOOSELY and not text.isidentifier() else text for n, text in sides)
