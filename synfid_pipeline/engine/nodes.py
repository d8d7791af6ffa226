"""What a rule means, as a graph of nodes. Equal meanings have equal keys, so they are computed and stored once."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

ORDERINGS = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
"""Each ordering comparison, and the one that holds with its sides swapped."""
NEIGHBOURS = ("previous", "since_previous")
"""The functions that depend on the order of rows with equal times."""


class Span(NamedTuple):
    """The rows that an aggregate or a history function sees."""

    by: tuple[str, ...]
    window: int | None
    """Microseconds; None is all history."""
    where: "Node | None"
    past: bool = False
    ties: tuple[str, ...] = ()
    """The columns whose values order rows with equal times."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    op: str
    """`number`, `text`, `column`, an operator, or a function's name."""
    args: tuple["Node", ...] = ()
    value: Any = None
    """The constant, the column's name, the members of `in`, or a quantile's level."""
    span: Span | None = None
    key: str = field(init=False)

    def __post_init__(self) -> None:
        meaning = repr((self.op, self.args, self.value, self.span))
        object.__setattr__(self, "key", hashlib.sha256(meaning.encode()).hexdigest()[:32])

    def __repr__(self) -> str:
        return self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    @property
    def children(self) -> tuple["Node", ...]:
        return (*self.args, self.span.where) if self.span and self.span.where else self.args


def walk(roots: Iterable[Node]) -> Iterator[Node]:
    """Each distinct node once, in a fixed order."""
    seen: set[Node] = set()
    waiting = list(roots)[::-1]
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            yield node
            waiting += node.children[::-1]


def columns_read(roots: Iterable[Node]) -> list[str]:
    names: list[str] = []
    for node in walk(roots):
        names += [node.value] if node.op == "column" else node.span.by if node.span else []
    return list(dict.fromkeys(names))


class Test(NamedTuple):
    """A condition seen as `value <op> threshold` at the rows where all `gates` hold."""

    value: Node
    op: str
    threshold: float
    gates: tuple[Node, ...]


def tested_value(when: Node) -> Test | None:
    """The last comparison with a number that the condition requires, preferring one on a window."""
    parts = when.args if when.op == "and" else (when,)
    tests = []
    for part in parts:
        if part.op in ORDERINGS:
            left, right = part.args
            gates = tuple(other for other in parts if other != part)
            if right.op == "number":
                tests.append(Test(left, part.op, right.value, gates))
            elif left.op == "number":
                tests.append(Test(right, ORDERINGS[part.op], left.value, gates))
    windowed = [test for test in tests if any(node.span for node in walk([test.value]))]
    return (windowed or tests)[-1] if tests else None
