"""Which rules must stay at home, since their text could name something real.

A rule is a tree of `Node`s: an operation `op` on its `args`, with a column's name or a constant as `value`.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...disclosure.identifiers import identifier_columns
from ...engine.kernels.equality import Members
from ...engine.nodes import ORDERINGS, Node, walk
from ...engine.rules import Rule
from ...tables.events import Events

NEEDS_A_LIST = "it needs a list"
NAMES_AN_ID = "it compares an identifier with a constant"
_ID_ROLES = ("entity", "device", "ip", "counterparty", "merchant", "bin")
_PUBLIC_ROLES = {"label", "country"}
"""Their values name nobody, even if only one entity has them."""
_EQUALITIES = ("==", "!=", "in", "startswith", "endswith", "contains")
_PASSING_ON = (
    "+", "-", "*", "/", "%", "abs", "floor", "round", "lower", "left", "coalesce",
    "previous", "min", "max", "mean", "quantile", "sum",
)  # fmt: skip
"""What these give still spells their arguments, or a part of them. A count, a length or a distance does not."""


class Screen:
    """Tells which rules may not be handed over, by the real table's ids. `derived` has derived columns' expressions."""

    def __init__(self, real: Events, derived: Mapping[str, Node]) -> None:
        self._real, self._derived = real, derived

    def why_withheld(self, rule: Rule) -> str | None:
        """Why the rule must stay at home, or None if it may go.

        The features, rules and derived columns that it reads count as its own.
        """
        # An option that every call overrides is no part of the meaning, and yet it is in the text.
        nodes = list(walk([rule.when, *rule.meaning.spots], lambda node: (*node.children, *self._definition(node))))
        if any(node.op == "in" and node.value.name for node in nodes):
            return NEEDS_A_LIST
        if any(self._spells_an_id(op, operands) for node in nodes for op, operands in _meetings(node)):
            return NAMES_AN_ID
        return None

    def _spells_an_id(self, op: str, operands: tuple[Node, ...]) -> bool:
        """Whether the operator sets a column in one operand against a constant in another that may be a real id."""
        sources = [list(walk([operand], self._spelt_from)) for operand in operands]
        for position, nodes in enumerate(sources):
            others = [node for other in (*sources[:position], *sources[position + 1 :]) for node in other]
            constants = tuple(node.value for node in others if node.op in ("text", "number") and _is_given(node))
            columns = [node.value for node in nodes if node.op == "column"]
            if constants and any(self._identifies(column, op, constants) for column in columns):
                return True
        return False

    def _identifies(self, column: str, op: str, constants: tuple[float | str, ...]) -> bool:
        """Whether comparing the column with these constants by `op` could give away a real id."""
        schema = self._real.schema
        if column == schema.roles["time"] or schema.roles_of(column) & _PUBLIC_ROLES:
            return False
        if column in self._identifiers:
            return op in _EQUALITIES or not self._is_measurement(column)
        return schema.kinds.get(column) == "category" and self._is_one_entitys(column, constants)

    @cached_property
    def _identifiers(self) -> set[str]:
        schema = self._real.schema
        by_role = {schema.roles[role] for role in _ID_ROLES if role in schema.roles}
        return {*by_role, *schema.entity_parts, *identifier_columns(self._real)}

    def _is_measurement(self, column: str) -> bool:
        """Whether the column holds times or fractions. Such a value can identify someone, but a threshold does not."""
        kind = self._real.schema.kinds.get(column, "category")
        return kind == "time" or (kind == "number" and bool(np.any(self._real.column(column).values % 1 > 0)))

    def _is_one_entitys(self, column: str, constants: tuple[float | str, ...]) -> bool:
        """Whether a constant is a real value that a single entity holds, as a card number among payment methods."""
        categories = self._real.column(column).categories
        spellings = pc.utf8_lower(Members.written(constants).spellings)
        levels = np.flatnonzero(pc.is_in(pc.utf8_lower(categories.text.cast(pa.large_string())), spellings))
        return any(len(np.unique(self._real.entity.codes[categories.codes == level])) == 1 for level in levels)

    def _definition(self, node: Node) -> tuple[Node, ...]:
        """The expression behind a derived column, as a tuple of one; empty for any other node."""
        return (self._derived[node.value],) if node.op == "column" and node.value in self._derived else ()

    def _spelt_from(self, node: Node) -> tuple[Node, ...]:
        """The nodes whose values can show in this node's value."""
        if node.op == "if":
            return node.args[::2]
        return node.args if node.op in _PASSING_ON else self._definition(node)


def _meetings(node: Node) -> Iterator[tuple[str, tuple[Node, ...]]]:
    """The places in a node where values meet: an operator, and its operands.

    A factor or a divisor is not among them, as it only cuts an id to its first digits.
    """
    if node.op == "in":
        for constant in node.value.constants:
            yield "in", (*node.args, Node("text" if isinstance(constant, str) else "number", value=constant))
    elif node.op in (*_EQUALITIES, *ORDERINGS, "+", "-", "%", "coalesce"):
        yield node.op, node.args
    elif node.op == "if":
        yield node.op, node.args[::2]
    for match in node.span.matches if node.span else ():
        if match.theirs != match.ours:
            yield "==", match


def _is_given(constant: Node) -> bool:
    """Whether a constant is not `None`, which a rule holds as the number NaN."""
    return bool(constant.value == constant.value)
