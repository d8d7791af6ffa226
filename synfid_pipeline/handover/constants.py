"""Whether the constants of a rule pick out a few real people.

A rule is a tree of `Node`s: an operation `op` on its `args`, with a column's name or a constant as `value`. A
*comparison* is a node that is true or false of a row, such as `amount == 321.87`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa

from ..compiled import Flags
from ..engine.nodes import ORDERINGS, Node, columns_read, walk
from ..engine.triggers import row_values
from ..schema.holders import FEWEST_PEOPLE
from ..schema.personal import hold_contacts, seem_to_name
from ..schema.table import holder_of_rows, schema_of
from ..tables.columns import Categories, Numbers
from ..tables.events import Events

Constant = float | str
MATCHES = ("==", "!=", "in", "startswith", "endswith", "contains")
"""The comparisons that name a value, where the others set a limit."""
_ROUND_DIGITS = 2
"""A limit with no more significant digits, such as 5,000 or 0.25, is a policy and describes nobody."""
_PRECISE_DIGITS = 5
"""A number with so many, such as 321.87, was probably read off a real row."""


class RealPeople:
    """Holds rules' constants against the real table. `derived` has the derived columns' expressions."""

    def __init__(self, real: Events, derived: Mapping[str, Node]) -> None:
        self._real, self._derived = real, derived
        self._person = schema_of(real).person_of_rows(real)

    def are_picked_out(self, nodes: Sequence[Node]) -> bool:
        """Whether the constants among these nodes, alone or together, describe fewer than ten real people."""
        comparisons = [single for node in nodes for single in _comparisons(node)]
        return (
            any(self._picks_few(node) for node in comparisons if self._is_specific(node))
            or any(self._pick_few_together(node.args) for node in nodes if node.op == "and")
            or self._spells_a_rare_number(nodes, _PRECISE_DIGITS)
            or self._spells_a_rare_word(nodes)
        )

    def _below(self, node: Node) -> list[Node]:
        """The node and all that it is computed from, through derived columns too. A window's options are left out."""

        def operands(one: Node) -> tuple[Node, ...]:
            return (self._derived[one.value],) if one.op == "column" and one.value in self._derived else one.args

        return list(walk([node], operands))

    def _is_specific(self, comparison: Node) -> bool:
        """Whether it holds a column against more than a round limit, a 0 or a 1."""
        below = self._below(comparison)
        if not any(node.op == "column" for node in below):
            return False
        if any(isinstance(value, str) or _digits(value) > _ROUND_DIGITS for value in constants_in(below)):
            return True
        return comparison.op in MATCHES and any(value not in (0, 1) for value in constants_in(comparison.args))

    def _picks_few(self, comparison: Node) -> bool:
        """Whether few people match a value, or lie on one side of a limit.

        A value that nobody here holds may still be a real person's, and so may a precise limit that nobody reaches.
        """
        holds, fails = self._outcome(comparison)
        if comparison.op in MATCHES:
            matching, columns = fails if comparison.op == "!=" else holds, columns_read(self._below(comparison))
            return self._people(matching, columns) < FEWEST_PEOPLE or self._seeks_a_name(comparison, columns)
        fewer, below = min(self._people(holds), self._people(fails)), self._below(comparison)
        if fewer:
            return _are_few(fewer)
        return any(map(_is_precise, constants_in(below))) or self._spells_a_rare_number(below, _ROUND_DIGITS + 1)

    def _seeks_a_name(self, comparison: Node, columns: Collection[str]) -> bool:
        """Whether it looks in free text for what reads as a name or a contact. Many may have typed one person's."""
        described = schema_of(self._real).columns
        if not any(name in described and described[name].kind == "text" for name in columns):
            return False
        sought = [value for value in constants_in(comparison.args) if isinstance(value, str)]
        texts = pa.array(sought, pa.large_string())
        return bool(np.any(seem_to_name(texts) | hold_contacts(texts)))

    def _pick_few_together(self, conditions: Sequence[Node]) -> bool:
        """Whether few people have a row that meets all those conditions that hold its own values against constants."""
        on_the_row = [node for node in conditions if not node.windowed and constants_in(self._below(node))]
        parts = (part for node in on_the_row for part in self._below(node))
        comparisons = (comparison for part in parts for comparison in _comparisons(part))
        if len(on_the_row) < 2 or not any(map(self._is_specific, comparisons)):
            return False
        holds, _ = self._outcome(Node("and", tuple(on_the_row)))
        return _are_few(self._people(holds))

    def _spells_a_rare_word(self, nodes: Sequence[Node]) -> bool:
        """Whether a text, wherever it stands, is a value of few people in a column that the nodes read."""
        texts = [value for value in constants_in(nodes) if isinstance(value, str)]
        columns = {name: self._real.columns.get(name) for name in columns_read(nodes)}
        return any(
            _are_few(self._people(column.positions_in(pa.array([text], pa.large_string())) == 0, [name]))
            for name, column in columns.items()
            if isinstance(column, Categories)
            for text in texts
        )

    def _spells_a_rare_number(self, nodes: Sequence[Node], digits: int) -> bool:
        """Whether a constant of so many digits is, to its last, a value of few people in a column that the nodes read.

        So a home's coordinates stay behind, however wide a circle the rule draws around them.
        """
        columns = {name: self._real.columns.get(name) for name in columns_read(nodes)}
        numbers = [value for value in constants_in(nodes) if not isinstance(value, str) and _digits(value) >= digits]
        for value in numbers:
            # 0.001 for 52.123. A value within that of the constant is one that it was rounded or cut from.
            exponent = int(_decimal(float(value)).as_tuple().exponent)
            last_place = 10.0 ** min(0, exponent)
            for name, column in columns.items():
                if isinstance(column, Numbers):
                    is_spelt = np.abs(np.abs(column.values) - abs(float(value))) < 0.99 * last_place
                    if _are_few(self._people(is_spelt, [name])):
                        return True
        return False

    def _outcome(self, condition: Node) -> tuple[Flags, Flags]:
        """Two of (rows,): where it is true, and where it is false. It is neither on a null."""
        known = {*self._real.columns, *self._real.schema.roles.values()}
        # An option that every call overrides was never checked against the table, and may read anything.
        if not known.issuperset(columns_read([condition])):
            return np.zeros(len(self._real), bool), np.zeros(len(self._real), bool)
        [truth] = row_values(self._real, [condition])
        return truth.values == 1, truth.values == 0

    def _people(self, rows: Flags, columns: Collection[str] = ()) -> int:
        """How many stand behind these rows' values in the `columns`. A payee's detail has one, whoever paid."""
        of_columns = [holder_of_rows(self._real, name) for name in columns if name in self._real.columns]
        return min(len(np.unique(holder[rows])) for holder in (self._person, *of_columns))


def constants_in(nodes: Iterable[Node]) -> list[Constant]:
    """The numbers and texts that these nodes spell out, each once. `None`, which a rule holds as NaN, is none."""
    constants: list[Constant] = []
    for node in nodes:
        if node.op == "in":
            constants += node.value.constants
        elif node.op in ("text", "number") and node.value == node.value:
            constants.append(node.value)
    return list(dict.fromkeys(constants))


def constant_node(value: Constant) -> Node:
    return Node("text" if isinstance(value, str) else "number", value=value)


def _comparisons(node: Node) -> Iterator[Node]:
    """The node if it is a comparison. Each member of an `in` is one of its own, so that none hides behind another."""
    if node.op == "in":
        yield from (Node("==", (*node.args, constant_node(value))) for value in node.value.constants)
    elif node.op in (*MATCHES, *ORDERINGS):
        yield node


def _are_few(people: int) -> bool:
    return 0 < people < FEWEST_PEOPLE


def _is_precise(value: Constant) -> bool:
    return not isinstance(value, str) and _digits(value) >= _PRECISE_DIGITS


def _decimal(number: float) -> Decimal:
    """Without its sign, its trailing zeros, and the error that arithmetic on floats leaves."""
    return Decimal(f"{abs(number):.12g}").normalize()


def _digits(number: float) -> int:
    """How many significant digits it has. Closing nines do not count, as 249.99 stands for 250."""
    digits = "".join(map(str, _decimal(number).as_tuple().digits))
    return len(digits.rstrip("9") if digits.endswith("99") else digits)
