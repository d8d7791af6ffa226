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
    """Part of a key: the rows whose value of `theirs` equals this row's value of `ours`."""

    theirs: "Node"
    ours: "Node"


class Span(NamedTuple):
    """The rows that an aggregate or a history function sees."""

    by: tuple[str, ...] = ()
    """The columns that they share with this row."""
    window: int | None = None
    """Microseconds; None is all history, or a calendar window."""
    where: "Node | None" = None
    past: bool = False
    ties: tuple[str, ...] = ()
    """The columns whose values order rows with equal times."""
    calendar: str | None = None
    """day, week or month."""
    last: int | None = None
    matches: tuple[Match, ...] = ()
    """The rest of the key: expressions, and columns that are matched with other columns."""
    stated: tuple[str, ...] = ()
    """Until the call is bound to a rule, the fields that it sets itself."""

    def __repr__(self) -> str:
        """Unused options stay out, so that a further one changes no key. Keys order the downstream features."""
        fields = [(name, value) for i, (name, value) in enumerate(self._asdict().items()) if i < 5 or value]
        return f"Span({', '.join(f'{name}={value!r}' for name, value in fields)})"

    @property
    def ours(self) -> tuple["Node", ...]:
        """The key, as read on this row."""
        return (*map(column_node, self.by), *(match.ours for match in self.matches))

    @property
    def theirs(self) -> tuple["Node", ...]:
        """The key, as read on the rows that it sees."""
        return (*map(column_node, self.by), *(match.theirs for match in self.matches))

    @property
    def crosses(self) -> bool:
        """Whether a row sees another group than its own."""
        return any(match.theirs != match.ours for match in self.matches)


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    op: str
    """`number`, `text`, `column`, an operator, or a function's name."""
    args: tuple["Node", ...] = ()
    value: Any = None
    """The constant, the column's name, the members of `in`, or a function's constant argument."""
    span: Span | None = None
    key: str = field(init=False)
    children: tuple["Node", ...] = field(init=False)
    depth: int = field(init=False)
    windowed: bool = field(init=False)
    """Whether it reads other rows."""

    def __post_init__(self) -> None:
        meaning, children = repr((self.op, self.args, self.value, self.span)), self.args
        if span := self.span:
            keys = dict.fromkeys(node for match in span.matches for node in match)
            children += (*([span.where] if span.where else []), *keys)
        self.__dict__.update(
            key=hashlib.sha256(meaning.encode()).hexdigest()[:32],
            children=children,
            depth=1 + max((child.depth for child in children), default=0),
            windowed=bool(span) or any(child.windowed for child in children),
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
    return Node("column", value=name)


def walk(roots: Iterable[Node], below: Callable[[Node], tuple[Node, ...]] = attrgetter("children")) -> Iterator[Node]:
    """Each distinct node once, in a fixed order."""
    seen: set[str] = set()
    waiting = list(roots)[::-1]
    while waiting:
        if (node := waiting.pop()).key not in seen:
            seen.add(node.key)
            yield node
            waiting += below(node)[::-1]


def within_rule(node: Node) -> tuple[Node, ...]:
    """For a walk that does not enter the rules that a rule names."""
    return () if node.op == "rule" else node.children


def passed_on(node: Node) -> tuple[Node, ...]:
    """The arguments whose values a node gives out unchanged."""
    return node.args[::2] if node.op == "if" else node.args if node.op in ("previous", "coalesce") else ()


def origins(node: Node) -> list[Node]:
    """The nodes from which this one's values come."""
    return [own for own in walk([node], passed_on) if not passed_on(own)]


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
    text: str = ""
    """The value as the rule spells it."""
