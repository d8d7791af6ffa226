"""What a rule means, as a graph of nodes. Equal meanings have equal keys, so they are computed and stored once."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

ORDERINGS = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
"""Each ordering comparison, and the one that holds with its sides swapped."""
NEIGHBOURS = ("previous", "since_previous")
"""The functions that look at the row before this one."""


class Match(NamedTuple):
    """Part of a grouping key: the rows whose value of `theirs` equals this row's value of `ours`.

    `by: {payee: entity}`, the payments to this row's entity, has the column `payee` as `theirs`.
    """

    theirs: "Node"
    ours: "Node"


class Span(NamedTuple):
    """The rows that a window function sees from one row: the options of a call such as `count(window="1h")`."""

    by: tuple[str, ...] = ()
    """The columns that they share with this row."""
    window: int | None = None
    """Microseconds; None is all history, or a calendar window."""
    where: "Node | None" = None
    """A condition that they must meet."""
    past: bool = False
    """Whether the rows at this row's own time are left out."""
    ties: tuple[str, ...] = ()
    """The columns whose values order rows with equal times."""
    calendar: str | None = None
    """day, week or month."""
    last: int | None = None
    """Only so many of them, the latest."""
    matches: tuple[Match, ...] = ()
    """The rest of the key: expressions, and columns that are matched with other columns."""
    stated: tuple[str, ...] = ()
    """Until the call is bound to a rule, the fields that it sets itself."""

    def __repr__(self) -> str:
        """The text that is hashed into a node's key. The fields after `ties` are written only if they are set.

        The downstream model takes its features in the order of their keys, so its scores depend on this spelling.
        """
        always = ("by", "window", "where", "past", "ties")
        fields = [f"{name}={value!r}" for name, value in self._asdict().items() if name in always or value]
        return f"Span({', '.join(fields)})"

    @property
    def ours(self) -> tuple["Node", ...]:
        """The grouping key, as read on this row."""
        return (*map(column_node, self.by), *(match.ours for match in self.matches))

    @property
    def theirs(self) -> tuple["Node", ...]:
        """The grouping key, as read on the rows that it sees."""
        return (*map(column_node, self.by), *(match.theirs for match in self.matches))

    @property
    def crosses(self) -> bool:
        """Whether a row sees another group than its own, as under `by: {payee: entity}`."""
        return any(match.theirs != match.ours for match in self.matches)


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One step of an expression. `amount > 3` is `Node(">", (Node("column", value="amount"), Node("number", ...)))`."""

    op: str
    """`number`, `text`, `column`, an operator or a function's name, or one of these:

    - `if`: its arguments are the value, the condition and the other value, in Python's order.
    - `rule`: 1 where its argument is true, and otherwise 0, never null.
    - `only_where`: its first argument, null where the second is not true.
    - `named feature`, `named rule`: a name that binding has yet to replace by its meaning.
    """
    args: tuple["Node", ...] = ()
    value: Any = None
    """The constant, the column's name, the members of `in`, or a function's constant argument."""
    span: Span | None = None
    """Set for a window function, and for nothing else."""
    key: str = field(init=False)
    """A hash of the fields above."""
    children: tuple["Node", ...] = field(init=False)
    """All the nodes that it reads: `args`, and those in the span's filter and key."""
    depth: int = field(init=False)
    windowed: bool = field(init=False)
    """Whether it, or a node below it, reads other rows."""

    def __post_init__(self) -> None:
        """Work out what follows from the node's meaning: its hash, all the nodes that it reads, and its depth."""
        children = self.args
        if self.span:
            if self.span.where:
                children += (self.span.where,)
            children += tuple(dict.fromkeys(side for match in self.span.matches for side in match))
        meaning = repr((self.op, self.args, self.value, self.span))
        self.__dict__.update(  # The class is frozen.
            key=hashlib.sha256(meaning.encode()).hexdigest()[:32],
            children=children,
            depth=1 + max((child.depth for child in children), default=0),
            windowed=bool(self.span) or any(child.windowed for child in children),
        )

    def __repr__(self) -> str:
        return self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    @property
    def ordered(self) -> bool:
        """Whether it depends on the order of rows with equal times."""
        return bool(self.span and (self.span.last or self.op in NEIGHBOURS))


@lru_cache(maxsize=1024)
def column_node(name: str) -> Node:
    """The node that reads the table's column of this name."""
    return Node("column", value=name)


def walk(roots: Iterable[Node], below: Callable[[Node], tuple[Node, ...]] = attrgetter("children")) -> Iterator[Node]:
    """Each distinct node once, depth first and from left to right. `below` gives the nodes to visit under a node."""
    seen: set[str] = set()
    waiting = list(roots)[::-1]
    while waiting:
        node = waiting.pop()
        if node.key not in seen:
            seen.add(node.key)
            yield node
            waiting += below(node)[::-1]


def within_rule(node: Node) -> tuple[Node, ...]:
    """A node's children, for a `walk` that does not enter the rules that a rule names."""
    return () if node.op == "rule" else node.children


def _passed_on(node: Node) -> tuple[Node, ...]:
    """The arguments whose values a node gives out unchanged."""
    if node.op == "if":
        value, _condition, otherwise = node.args
        return value, otherwise
    if node.op in ("previous", "coalesce"):
        return node.args
    return ()


def origins(node: Node) -> list[Node]:
    """The nodes from which this one's values come: `a` and `b` for `coalesce(a, previous(b))`, and for most, itself."""
    return [source for source in walk([node], _passed_on) if not _passed_on(source)]


def columns_read(roots: Iterable[Node]) -> list[str]:
    """The names of the columns that these expressions read or group by, each once, in the order of `walk`."""
    names: list[str] = []
    for node in walk(roots):
        if node.op == "column":
            names.append(node.value)
        elif node.span:
            names += node.span.by
    return list(dict.fromkeys(names))


class Test(NamedTuple):
    """A condition seen as `value <op> threshold` at the rows where all `gates` hold.

    `count() > 3 and amount > 0` has the value `count()`, the threshold 3 and the gate `amount > 0`.
    """

    value: Node
    op: str
    """One of `ORDERINGS`."""
    threshold: float
    gates: tuple[Node, ...]
    text: str = ""
    """The value as the rule spells it."""
