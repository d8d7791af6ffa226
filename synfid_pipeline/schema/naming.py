"""The columns whose values a safe table makes anew, and the rules that name such values.

A rule's condition is a tree of `Node`s, each an operation `op` on its `args`.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags
from ..config.fields import NAMING_KINDS
from ..engine.nodes import ORDERINGS, Node, walk
from ..tables.columns import Categories, number_text
from ..tables.events import Events
from .table import schema_of

MATCHING = ("==", "!=", "startswith", "endswith", "contains")
_HIDING = ("distinct", "is_null", "in", "rule", "length", *MATCHING, *ORDERINGS)
"""The operations whose result shows nothing of their arguments' values."""
_FIND = {"startswith": pc.starts_with, "endswith": pc.ends_with, "contains": pc.match_substring}
_RESPELLING = ("lower", "coalesce", "previous", "if", "only_where")
"""The operations that pass a value on whole."""


def anonymous_columns(real: Events) -> list[str]:
    """The identifiers and the free text. Tables are compared by how their values are shared, and never by name."""
    return [name for name, column in schema_of(real).columns.items() if column.kind in NAMING_KINDS]


def carried_columns(root: Node) -> set[str]:
    """The columns whose values can show in a node's value: `amount` in `max(amount)`, but not in `amount > 5`."""
    below = walk([root], lambda node: () if node.op in _HIDING else _value_arguments(node))
    return {node.value for node in below if node.op == "column"}


def named_values(condition: Node, real: Events, derived: Mapping[str, Node]) -> dict[str, pa.Array]:
    """By anonymous column, the real values that the condition names, by a constant or in a list.

    A prefix such as a BIN names none, unless the only value that has it is the prefix itself.

    Args:
        derived: The derived columns' expressions, which the condition may read.
    """

    def below(node: Node) -> tuple[Node, ...]:
        return (derived[node.value],) if node.op == "column" and node.value in derived else node.children

    named: dict[str, list[pa.Array]] = {}
    for node in walk([condition], below):
        constants = _constants(node)
        for name in _whole_columns(node, derived) if len(constants) else ():
            if name in anonymous_columns(real):
                values = real.column(name).categories.compact().text
                is_named = _are_named(_folded(values), _folded(constants), node.op)
                named.setdefault(name, []).append(values.filter(is_named))
    return {name: values for name, parts in named.items() if len(values := pa.concat_arrays(parts))}


def has_real_values(synthetic: Events, real: Events, name: str, named: pa.Array | None = None) -> bool:
    """Whether most rows of the table's column hold real values, or any row one of the `named` ones."""
    if name == real.schema.roles["entity"] and synthetic.ids is None:
        return False
    column = synthetic.column(name).categories
    if named is not None and _is_among(column, named).any():
        return True
    # A column of nothing but nulls is a fault, which the rule's status is to show.
    is_real = _is_among(column, real.column(name).categories.compact().text)
    return bool(2 * np.count_nonzero(is_real) >= np.count_nonzero(~column.nulls()))


def _is_among(column: Categories, values: pa.Array) -> Flags:
    positions = column.positions_in(values)
    return np.asarray((positions >= 0) & (positions < len(values)))


def _value_arguments(node: Node) -> tuple[Node, ...]:
    return node.args[::2] if node.op == "if" else node.args  # An `if` has its condition between its two values.


def _whole_columns(comparison: Node, derived: Mapping[str, Node]) -> Iterator[str]:
    """The columns whose values reach the comparison whole, and not as a part such as their first digits."""

    def passed_on(node: Node) -> tuple[Node, ...]:
        if node.op == "column" and node.value in derived:
            return (derived[node.value],)
        return _value_arguments(node) if node.op in _RESPELLING else ()

    return (node.value for node in walk(comparison.args, passed_on) if node.op == "column")


def _constants(node: Node) -> pa.Array:
    """What a comparison matches its argument against, as text. Any other node has none."""
    if node.op == "in":
        return node.value.spellings.cast(pa.large_string())
    literals = [argument for argument in node.args if argument.op in ("text", "number")] if node.op in MATCHING else []
    texts = [literal.value if literal.op == "text" else number_text(literal.value) for literal in literals]
    return pa.array(texts, pa.large_string())


def _folded(text: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(text))


def _are_named(values: pa.Array, constants: pa.Array, op: str) -> Flags:
    """(values,): whether each is one of the constants that a rule holds the column against, by the operation `op`.

    A search, such as `startswith`, that also finds other values is a pattern, and so names none.
    """
    is_named = np.asarray(pc.is_in(values, value_set=constants))
    if op in _FIND and np.any(np.asarray(_FIND[op](values, constants[0].as_py())) & ~is_named):
        return np.zeros(len(values), bool)
    return is_named
