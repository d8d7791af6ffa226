"""Which rules must stay at home, since their text could name something real.

A rule is a tree of `Node`s: an operation `op` on its `args`, with a column's name or a constant as `value`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count

from ..engine.nodes import ORDERINGS, Node, walk
from ..engine.rules import Rule
from ..schema.holders import FEWEST_PEOPLE
from ..schema.table import schema_of
from ..tables.columns import number_text
from ..tables.events import Events
from .constants import MATCHES, RealPeople, constant_node, constants_in

NEEDS_A_LIST = "it needs a list"
NAMES_AN_ID = "it compares an identifier with a constant"
PICKS_OUT_FEW = f"its constants could describe fewer than {FEWEST_PEOPLE} real people"
_PASSING_ON = (
    "+", "-", "*", "/", "%", "abs", "floor", "round", "lower", "left", "coalesce",
    "previous", "min", "max", "mean", "quantile", "sum",
)  # fmt: skip
"""What these give still spells their arguments, or a part of them. A count, a length or a distance does not."""


class Screen:
    """Tells which rules may not be handed over, by the real table. `derived` has derived columns' expressions."""

    def __init__(self, real: Events, derived: Mapping[str, Node]) -> None:
        self._derived, self._people = derived, RealPeople(real, derived)
        # A derived column is judged by the columns that it spells.
        self._identifiers = set(schema_of(real).identifiers) - derived.keys()

    def why_withheld(self, rule: Rule) -> str | None:
        """Why the rule must stay at home, or None if it may go. The reason quotes nothing of it."""
        nodes = self._nodes(rule)
        if any(node.op == "in" and node.value.name for node in nodes):
            return NEEDS_A_LIST
        if any(self._spells_an_id(operands) for node in nodes for operands in _meetings(node)):
            return NAMES_AN_ID
        return PICKS_OUT_FEW if self._people.are_picked_out(nodes) else None

    def constants(self, rule: Rule) -> list[str]:
        """The numbers and the quoted texts that leave with the rule, for its sender to read."""
        constants = constants_in(self._nodes(rule))
        return [repr(value) if isinstance(value, str) else number_text(value) for value in constants]

    def _nodes(self, rule: Rule) -> list[Node]:
        """All that the rule spells out. The features, rules and derived columns that it reads count as its own."""
        # An option that every call overrides is no part of the meaning, and yet it is in the text.
        return list(walk([rule.when, *rule.meaning.spots], lambda node: (*node.children, *self._definition(node))))

    def _spells_an_id(self, operands: tuple[Node, ...]) -> bool:
        """Whether one of the operands spells an identifier, and another a constant."""
        # For each operand, the nodes whose characters can end up in its value.
        sources = [list(walk([operand], self._spelt_from)) for operand in operands]
        for position, nodes in enumerate(sources):
            others = [node for other in (*sources[:position], *sources[position + 1 :]) for node in other]
            has_constant = constants_in(node for node in others if node.op != "in")
            if has_constant and any(node.op == "column" and node.value in self._identifiers for node in nodes):
                return True
        return False

    def _definition(self, node: Node) -> tuple[Node, ...]:
        """The expression behind a derived column, as a tuple of one; empty for any other node."""
        return (self._derived[node.value],) if node.op == "column" and node.value in self._derived else ()

    def _spelt_from(self, node: Node) -> tuple[Node, ...]:
        """The nodes whose values can show in this node's value."""
        if node.op == "if":
            return node.args[::2]
        return node.args if node.op in _PASSING_ON else self._definition(node)


def neutral_names(withheld: Iterable[str], taken: Collection[str] = ()) -> dict[str, str]:
    """What the folder calls each withheld rule, since its own name may say whom it is about. None is among `taken`."""
    free = (name for number in count(1) if (name := f"withheld_{number}") not in taken)
    return dict(zip(withheld, free, strict=False))


def _meetings(node: Node) -> Iterator[tuple[Node, ...]]:
    """The operands of each place in a node where values meet.

    A factor or a divisor is not among them, as it only cuts an id to its first digits.
    """
    if node.op == "in":
        yield from ((*node.args, constant_node(value)) for value in node.value.constants)
    elif node.op in (*MATCHES, *ORDERINGS, "+", "-", "%", "coalesce"):
        yield node.args
    elif node.op == "if":
        yield node.args[::2]
    yield from (match for match in (node.span.matches if node.span else ()) if match.theirs != match.ours)
