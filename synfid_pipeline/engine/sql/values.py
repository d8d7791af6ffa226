"""The engine's nodes as SQL expressions. SQL has strict types, so a node is asked for as a number, text or truth.

A `Node` is one step of a rule: an operation `op` on its `args`. `sql(template, x=...)` fills a template in the dialect,
and `steps.named` gives an expression a column of its own in the query.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache

from sqlglot import exp

from ...tables.columns import number_text
from ...tables.loading import CATEGORY_ROLES
from ..kernels.equality import Members, as_number
from ..nodes import ORDERINGS, Node, column_node, origins
from .columns import Holds, SqlColumns
from .dialects import Sql, number
from .windows import Windows

_SEARCHES = {"startswith": "STARTS_WITH(x, s)", "endswith": "RIGHT(x, LENGTH(s)) = s"}
_CONDITIONS = {*ORDERINGS, *_SEARCHES, "contains", "==", "!=", "in", "and", "or", "not", "is_null", "rule"}
_ALWAYS_WHOLE = {*_CONDITIONS, "count", "distinct", "hour", "weekday", "day", "length", "floor"}
_PASSING_ON = ("if", "coalesce", "previous")
_LARGEST_UNNAMED = 60
"""An expression of more syntax nodes than this gets a column of its own."""


class NodeTranslator:
    """Translates nodes on the table that `columns` reads. `derived` has the expression of each derived column."""

    def __init__(self, columns: SqlColumns, derived: Mapping[str, Node]) -> None:
        self.columns, self.derived = columns, derived
        self.sql, self.steps = columns.sql, columns.steps
        self.arithmetic, self.spelling = columns.arithmetic, columns.spelling
        self.number = self._once(self._number, "number")
        """A node's value as a double."""
        self.text = self._once(self._text, "text")
        self.truth = self._once(self._truth, "condition")
        """A node's value as a boolean, which may be null."""
        self.windows = Windows(columns, self)

    def alerts(self, when: Node) -> Sql:
        """Whether a rule with the condition `when` alerts on the row. It is never null, and false on a dropped row."""
        return self.sql("COALESCE(x AND NOT t IS NULL, FALSE)", x=self.truth(when), t=self.columns.time)

    def holds(self, node: Node) -> Holds:
        """Whether the node's values are text, numbers, or either: a column whose type only the database knows."""
        kinds = {self._origin_holds(origin) for origin in origins(node)}
        return "text" if "text" in kinds else "either" if "either" in kinds else "number"

    def comparable(self, node: Node, other: Node | None = None) -> Sql:
        """The node in a type in which equal values are equal, also to those of `other`."""
        all_numbers = self.holds(node) == self.holds(other or node) == "number"
        return self.number(node) if all_numbers else self.text(node)

    def sort_keys(self, column: str) -> list[Sql]:
        """The expressions that order rows by a column as the engine does: numbers by size, then words by code point."""
        node = column_node(column)
        if self.holds(node) == "number":
            return [self.steps.named(self.number(node), "number")]
        text = self.steps.named(self.text(node), "text")
        as_number = self.steps.named(self.spelling.as_number(text), f"{column}_number")
        return [as_number, self.sql(self.sql.by_code_point, x=text)]

    def is_whole(self, node: Node) -> bool:
        """Whether the node is sure to give whole numbers, which need no tolerance."""
        return node.op in _ALWAYS_WHOLE or (node.op == "sum" and self.is_whole(node.args[0]))

    def _once(self, translate: Callable[[Node], Sql], hint: str) -> Callable[[Node], Sql]:
        """`translate`, remembered for each node, with a column of its own for any large result.

        Nodes are shared, so the text could otherwise grow exponentially. `hint` names such columns.
        """

        @cache
        def translated(node: Node) -> Sql:
            value = translate(node)
            is_large = sum(1 for _ in value.walk()) > _LARGEST_UNNAMED
            return self.steps.named(value, hint) if is_large else value

        return translated

    def _origin_holds(self, node: Node) -> Holds:
        """`holds`, for a node that makes its values and does not pass on an argument's."""
        if node.op != "column":
            return "text" if node.op in ("text", "lower", "left") else "number"
        if node.value not in self.derived:
            return self.columns.holds(node.value)
        is_category = any(self.columns.reading.columns.get(role) == node.value for role in CATEGORY_ROLES)
        return "text" if is_category else self.holds(self.derived[node.value])

    def _number(self, node: Node) -> Sql:
        """The node's value as a double; null for a word."""
        op, args = node.op, node.args
        if op in ("number", "text"):
            return self._double(_constant(node))
        if op == "column":
            derived = self.derived.get(node.value)
            return self.number(derived) if derived else self.columns.number(node.value)
        if op in _CONDITIONS:
            return self._double(self.sql("CAST(x AS INT)", x=self.truth(node)))
        if self.holds(node) == "text":
            return self.spelling.as_number(self.text(node))
        if op in _PASSING_ON:
            return self._passed_on(node, self.number)
        if node.span:
            return self.windows.aggregate(node, node.span)
        if op in ("+", "-", "*", "/", "%"):
            return self._operator(op, *args)
        if op in ("hour", "day", "weekday"):
            template = self.sql.weekday if op == "weekday" else f"EXTRACT({op.upper()} FROM x)"
            return self._double(self.sql(template, x=self.columns.wall_clock))
        if op == "length":
            return self._double(self.sql("LENGTH(x)", x=self.text(args[0])))
        if op == "round":
            return self.arithmetic.round(self.number(args[0]), node.value)
        functions: dict[str, Callable[..., Sql]] = {
            "abs": lambda value: self.sql("ABS(x)", x=value),
            "floor": self.arithmetic.floor,
            "log": self.arithmetic.log,
            "km": self.arithmetic.great_circle,
        }
        return functions[op](*map(self.number, args))

    def _operator(self, op: str, left: Node, right: Node) -> Sql:
        """`left <op> right` as a double, for + - * / and %."""
        # One double makes the operation one on doubles, so a constant beside it needs no cast.
        a = _constant(left) if left.op == "number" and right.op != "number" else self.number(left)
        b = _constant(right) if right.op == "number" else self.number(right)
        if op == "*":
            return self.arithmetic.multiply(a, b)
        if op == "/":
            return self.arithmetic.divide(a, b)
        return self.arithmetic.remainder(a, b) if op == "%" else self.arithmetic.add(op, a, b)

    def _text(self, node: Node) -> Sql:
        """The node's value as text, with a number spelt as a category spells it."""
        op, args = node.op, node.args
        if op == "text":
            return self.sql.text(node.value)
        if op == "number":
            is_null = math.isnan(node.value)
            return self.sql("CAST(NULL AS TEXT)") if is_null else self.sql.text(number_text(node.value))
        if op == "column":
            derived = self.derived.get(node.value)
            return self.text(derived) if derived else self.columns.text(node.value)
        if op == "lower":
            return self.spelling.lower(self.text(args[0]))
        if op == "left":
            return self.sql("LEFT(x, n)", x=self.text(args[0]), n=node.value)
        if self.holds(node) == "number":
            return self.spelling.of_number(self.number(node))
        return self._passed_on(node, self.text)

    def _passed_on(self, node: Node, typed: Callable[[Node], Sql]) -> Sql:
        """The value of `if`, `coalesce` or `previous`, which give out an argument. `typed` translates the arguments."""
        if node.span:
            return self.windows.previous(typed(node.args[0]), node.span)
        if node.op == "if":
            then, condition, otherwise = node.args
            return self.sql("CASE WHEN c THEN a ELSE b END", c=self.truth(condition), a=typed(then), b=typed(otherwise))
        first, *others = (typed(argument).copy() for argument in node.args)
        return exp.Coalesce(this=first, expressions=others)

    def _truth(self, node: Node) -> Sql:
        """The node's value as a boolean, which may be null. Any number but 0 is true."""
        op, args = node.op, node.args
        if op in ORDERINGS:
            return self._ordering(op, *args)
        if op in ("==", "!="):
            return self._equal(*args) if op == "==" else self.sql("NOT x", x=self._equal(*args))
        if op == "in":
            return self._is_among(args[0], node.value)
        if op in ("and", "or"):
            return (exp.and_ if op == "and" else exp.or_)(*map(self.truth, args))
        if op == "not":
            return self.sql("NOT x", x=self.truth(args[0]))
        if op == "is_null":
            return self.sql("x IS NULL", x=self.comparable(args[0]))
        if op == "rule":
            return self.steps.named(self.alerts(args[0]), "rule")
        if op in (*_SEARCHES, "contains"):
            sought = self.steps.named(self.text(args[1]), "text")
            return self.sql(_SEARCHES.get(op, self.sql.contains), x=self.text(args[0]), s=sought)
        return self.sql("x <> 0", x=self.number(node))

    def _ordering(self, op: str, left: Node, right: Node) -> Sql:
        """The condition `left <op> right`, for < <= > and >=, with the engine's tolerance."""
        if left.op == "number" and right.op != "number":
            return self._ordering(ORDERINGS[op], right, left)
        if right.op == "number":
            return self.arithmetic.compare_with(op, self.number(left), float(right.value), whole=self.is_whole(left))
        return self.arithmetic.compare(op, self.number(left), self.number(right))

    def _equal(self, left: Node, right: Node) -> Sql:
        """The condition `left == right`: exact for text, and with the engine's tolerance for numbers."""
        for value, constant in ((left, right), (right, left)):
            if constant.op in ("number", "text"):
                return self._is_among(value, Members.written((constant.value,)))
        kinds = {self.holds(left), self.holds(right)}
        if kinds == {"number"}:
            return self.arithmetic.compare("==", self.number(left), self.number(right))
        if "number" in kinds:  # A word is unequal to a number, where null would be unknown.
            return self.sql(
                "CASE WHEN NOT a IS NULL AND NOT b IS NULL THEN COALESCE(is_near, FALSE) END",
                a=self.comparable(left),
                b=self.comparable(right),
                is_near=self.arithmetic.compare("==", self.number(left), self.number(right)),
            )
        same_text = self.sql("a = b", a=self.text(left), b=self.text(right))
        if "text" in kinds:
            return same_text
        is_near = self.arithmetic.compare("==", self.number(left), self.number(right))
        return self._or_near(same_text, is_near, self.sql("a || b", a=self.text(left), b=self.text(right)))

    def _is_among(self, node: Node, members: Members) -> Sql:
        """The condition that the node's value is one of the members."""
        if self.holds(node) == "number":
            return self.arithmetic.is_among(self.number(node), members, whole=self.is_whole(node))
        spellings = [self.sql.text(spelling) for spelling in members.spellings.to_pylist()]
        same_text = self.sql.is_among(self.text(node), spellings)
        if self.holds(node) == "text" or all(map(math.isnan, members.numbers)):
            return same_text
        return self._or_near(same_text, self.arithmetic.is_among(self.number(node), members), self.text(node))

    def _or_near(self, same_text: Sql, is_near: Sql, text: Sql) -> Sql:
        """Equality for values that may be ids or quantities: `same_text`, or `is_near` if `text` has a decimal point.

        So 007 is not 7.
        """
        template = "same_text OR COALESCE(x LIKE '%.%' AND is_near, FALSE)"
        return self.sql(template, same_text=same_text, x=text, is_near=is_near)

    def _double(self, value: Sql) -> Sql:
        return self.sql("CAST(x AS DOUBLE)", x=value)


def _constant(node: Node) -> Sql:
    """A number or a quoted text as a numeric literal; NULL for a word, and for a number that is not finite."""
    value = as_number(node.value) if node.op == "text" else float(node.value)
    return number(value) if math.isfinite(value) else exp.Null()
