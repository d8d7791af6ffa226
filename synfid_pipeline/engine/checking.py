"""Holds an expression against a table: its columns must exist, and it must not compute with words.

A `Meaning` is a parsed expression: its `root` node, and each node's *spot* in the text, for errors. A `Node` is an
operation `op` on its `args`, and a *feature* a named expression in a rule file.
"""

from collections.abc import Collection, Mapping

import numpy as np

from ..compiled import Flags
from ..errors import suggest
from ..tables.events import Events
from .kernels.equality import as_number
from .kernels.functions import reads_text
from .kernels.rows import TableCache
from .kernels.sweeping import whole_columns
from .kernels.text import gives_text
from .language.binding import Meaning
from .language.spots import Spot
from .nodes import Node, origins, walk, within_rule

_TAKE_ANYTHING = ("distinct", "previous", "is_null", "coalesce", "rule")
"""The functions whose arguments may be words or numbers."""


def check_names(meaning: Meaning, roles: Mapping[str, str], columns: Collection[str]) -> None:
    """Raise an `InputError` for a name that is not among the table's `columns`, or for a feature's that is.

    The `roles` are among the names that the message suggests.
    """
    for node, spot in meaning.spots.items():
        if node.op == "column" and node.value not in columns:
            known = [*columns, *roles, *meaning.in_reach]
            raise spot.error(f"no role or column is named {node.value!r}. {suggest(node.value, known)}")
    for name in meaning.features:
        if name in columns:
            spot = Spot(meaning.spots[meaning.root].origin)
            raise spot.error(f"{name!r} is both a feature and a column. Give the feature another name.")


def check_types(meaning: Meaning, events: Events, *, condition: bool) -> None:
    """Raise an `InputError` where the expression needs a number and, on this table, gets a word.

    Arithmetic on words gives null, so such a rule would silently never trigger.

    Args:
        condition: Whether the whole expression must be true or false, and so a number too.
    """
    table, root = TableCache(events), meaning.root
    for node in walk([root], within_rule):
        operands = _needed_as_numbers(node, table)
        if condition and node is root:
            operands.append(root)
        for operand in operands:
            if not _is_number(operand, table).all():
                what = repr(operand.value) if operand.value and operand.op in ("text", "column") else "this value"
                spot = meaning.spots.get(operand) or meaning.spots.get(node, meaning.spots[root])
                raise spot.error(
                    f"{what} is text, where a number is needed. Text is compared with quoted text, by == or in."
                )


def _is_number(node: Node, table: TableCache) -> Flags:
    """For each text that the node can take on this table, whether it spells a number. Numbers give one True."""
    flags = []
    for origin in origins(node):
        if origin.op == "text":
            flags.append(np.array([not np.isnan(as_number(origin.value))]))
        elif gives_text(origin, table.events):
            [column] = whole_columns(table, [origin])
            flags.append(~np.isnan(column.categories.level_numbers))
        else:
            flags.append(np.array([True]))
    return np.concatenate(flags)


def _needed_as_numbers(node: Node, table: TableCache) -> list[Node]:
    """Those of a node's operands that it reads as numbers or as conditions."""
    if node.op in ("==", "!=", "in"):
        return _compared_with_numbers(node, table)
    if node.op == "if":
        _value, condition, _otherwise = node.args
        return [condition]
    operands = [node.span.where] if node.span and node.span.where else []
    if node.op not in _TAKE_ANYTHING and not reads_text(node.op):
        operands += node.args
    return operands


def _compared_with_numbers(comparison: Node, table: TableCache) -> list[Node]:
    """The sides of `==`, `!=` or `in` that are text beside a number, and must therefore spell numbers.

    All quoted text must. A column passes if some of its values do, as codes such as 5411 and "n/a" can be mixed.
    """
    constants = comparison.value.constants if comparison.op == "in" else ()
    quoted_members = [Node("text", value=constant) for constant in constants if isinstance(constant, str)]
    text_sides = [side for side in comparison.args if gives_text(side, table.events)]
    is_all_text = len(text_sides) == len(comparison.args) and len(quoted_members) == len(constants)
    if is_all_text:
        return []
    text_columns = [side for side in text_sides if side.op != "text"]
    if text_columns:
        return [side for side in text_columns if not _is_number(side, table).any()]
    return text_sides + quoted_members
