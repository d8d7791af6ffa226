"""How a rule uses a column, which decides what "the same distribution" means for it.

`rule.when` is the rule's condition as a tree of `Node`s, each an operation `op` on its `args`.
"""

from collections.abc import Iterable
from enum import Enum, auto

import numpy as np

from ...engine.kernels.functions import reads_text
from ...engine.nodes import Node, walk
from ...engine.rules import Rule
from ...schema.naming import MATCHING, carried_columns
from ...tables.columns import Numbers
from ...tables.events import Events
from ..metrics.scopes import Scope

_IGNORING_SIZE = ("distinct", "previous", "in", "==", "!=", "is_null")


class ColumnUse(Enum):
    """What about a column's values matters to a rule."""

    KEY = auto()
    """Only which rows have the same value, as with a device that is counted or grouped by."""
    NAMED = auto()
    """Which value is which, as in `country == 'NG'`."""
    QUANTITY = auto()
    """Their size, as with an amount."""


def use_of(real: Events, name: str, rule: Rule, scope: Scope) -> ColumnUse:
    """How the rule uses the column `name`, when it is judged on the rows of `scope`: all, a class or a segment."""
    column = real.columns[name]
    if isinstance(column, Numbers):
        known = column.values[np.isfinite(column.values)]
        if np.all((known == 0) | (known == 1)):
            return ColumnUse.NAMED
        # Whole numbers that the rule never computes with are ids or codes.
        if name in quantity_columns(rule) or np.any(known % 1):
            return ColumnUse.QUANTITY
    names_scope = name == scope.column and scope.third is None
    is_named = name in named_columns(rule) or name == real.schema.roles.get("label") or names_scope
    return ColumnUse.NAMED if is_named else ColumnUse.KEY


def quantity_columns(rule: Rule) -> set[str]:
    """The columns that the rule computes with, or compares by size."""
    operations = [node for node in walk([rule.when]) if node.op not in _IGNORING_SIZE and not reads_text(node.op)]
    return {argument.value for node in operations for argument in node.args if argument.op == "column"}


def named_columns(rule: Rule) -> set[str]:
    """The columns of which the rule names particular values, in its text or in a list."""
    return compared_columns(filter(names_values, walk([rule.when])))


def listed_columns(rule: Rule) -> set[str]:
    """The columns that the rule looks up in a named list, such as a block list."""
    return compared_columns(filter(reads_list, walk([rule.when])))


def names_values(node: Node) -> bool:
    """Whether the node matches its argument against particular values."""
    has_literal = any(argument.op in ("text", "number") for argument in node.args)
    return node.op == "in" or (node.op in MATCHING and has_literal)


def reads_list(node: Node) -> bool:
    """Whether the node looks its argument up in a list that the rule gives only by name."""
    return node.op == "in" and node.value.name is not None


def compared_columns(comparisons: Iterable[Node]) -> set[str]:
    """The columns whose values reach the arguments of these nodes."""
    return {name for node in comparisons for argument in node.args for name in carried_columns(argument)}
