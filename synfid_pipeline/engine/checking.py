"""Holds an expression against a table: its columns must exist, and it must not compute with words."""

from collections.abc import Collection, Mapping

import numpy as np

from ..compiled import Flags
from ..errors import suggest
from ..tables.events import Events
from .kernels.equality import as_number
from .kernels.functions import reads_text
from .kernels.rows import Table
from .kernels.sweeping import whole_columns
from .kernels.text import gives_text
from .language.binding import Meaning
from .language.spots import Spot
from .nodes import Node, origins, walk, within_rule

_TAKE_ANYTHING = ("distinct", "previous", "is_null", "coalesce", "rule")


def check_names(meaning: Meaning, roles: Mapping[str, str], columns: Collection[str]) -> None:
    for node, spot in meaning.spots.items():
        if node.op == "column" and node.value not in columns:
            known = [*columns, *roles, *meaning.in_reach]
            raise spot.error(f"no role or column is named {node.value!r}. {suggest(node.value, known)}")
    for name in meaning.features:
        if name in columns:
            spot = Spot(meaning.spots[meaning.root].origin)
            raise spot.error(f"{name!r} is both a feature and a column. Give the feature another name.")


def check_types(meaning: Meaning, events: Events, *, condition: bool) -> None:
    """Arithmetic on words gives null, so such a rule would silently never trigger."""
    types, root = _Types(Table(events)), meaning.root
    for node in walk([root], within_rule):
        for operand in [*types.needed_as_numbers(node), *[node] * (condition and node is root)]:
            if not types.numeric(operand).all():
                what = repr(operand.value) if operand.value and operand.op in ("text", "column") else "this value"
                spot = meaning.spots.get(operand) or meaning.spots.get(node, meaning.spots[root])
                raise spot.error(
                    f"{what} is text, where a number is needed. Text is compared with quoted text, by == or in."
                )


class _Types:
    def __init__(self, table: Table) -> None:
        self.table = table

    def numeric(self, node: Node) -> Flags:
        """For each value that the node can take, whether it is a number."""
        return np.concatenate([self._numeric_levels(origin) for origin in origins(node)])

    def _numeric_levels(self, node: Node) -> Flags:
        if node.op == "text":
            return np.array([not np.isnan(as_number(node.value))])
        if not gives_text(node, self.table.events):
            return np.array([True])
        return ~np.isnan(whole_columns(self.table, [node])[0].categories.level_numbers)

    def needed_as_numbers(self, node: Node) -> list[Node]:
        where = [node.span.where] if node.span and node.span.where else []
        if node.op in ("==", "!=", "in"):
            return self._compared(node)
        if node.op == "if":
            return [node.args[1]]
        return where if node.op in _TAKE_ANYTHING or reads_text(node.op) else [*where, *node.args]

    def _compared(self, node: Node) -> list[Node]:
        """Beside a number, text must spell numbers: all of it if quoted, and some of it if from a column."""
        constants = node.value.constants if node.op == "in" else ()
        words = [Node("text", value=constant) for constant in constants if isinstance(constant, str)]
        texts = [side for side in node.args if gives_text(side, self.table.events)]
        if len(texts) + len(words) == len(node.args) + len(constants):
            return []
        if categories := [side for side in texts if side.op != "text"]:
            return [side for side in categories if not self.numeric(side).any()]
        return texts + words
