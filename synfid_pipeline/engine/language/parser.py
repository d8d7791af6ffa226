"""Parses an expression into nodes. Python's parser reads the text; nothing is executed."""

import ast
import math
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn

from ...errors import MAX_EXPRESSION_CHARACTERS, MAX_EXPRESSION_DEPTH, InputError, suggest
from ...tables.times import DAY, HOUR, LATEST, SECOND
from ..calendar import PERIODS
from ..kernels.equality import Members
from ..kernels.functions import ROW_FUNCTIONS, WINDOW_FUNCTIONS, Function
from ..nodes import Match, Node, Span, column_node
from .spots import Spot

MOST_LAST = 10**9
_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.And: "and", ast.Or: "or",
    ast.Gt: ">", ast.GtE: ">=", ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
_UNITS = {"s": SECOND, "m": 60 * SECOND, "h": HOUR, "d": DAY}
_OPTIONS = ("window", "by", "where", "past", "last")
_LITERALS = {"true": 1.0, "false": 0.0}


def parse_window(text: str) -> dict[str, Any]:
    """The fields of a span that a window sets."""
    spelt = text.strip().lower()
    if spelt == "all" or spelt in PERIODS:
        return {"window": None, "calendar": None if spelt == "all" else spelt}
    if not (match := re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?) *([smhd])", spelt)):
        raise ValueError(
            f"{text!r} is not a window. Write a number with s, m, h or d, such as 30m; or day, week, month or all."
        )
    return {"window": min(int(Fraction(match[1]) * _UNITS[match[2]]), LATEST), "calendar": None}


def key_fields(matches: Iterable[Match]) -> dict[str, Any]:
    """The fields of a span that a key sets, the same in whatever order it is written."""
    given = set(matches)
    plain = {match for match in given if match.ours == match.theirs and match.ours.op == "column"}
    return {"by": tuple(sorted(match.ours.value for match in plain)), "matches": tuple(sorted(given - plain, key=repr))}


def too_deep(spot: Spot) -> InputError:
    return spot.error(f"the expression is nested deeper than the limit of {MAX_EXPRESSION_DEPTH} levels")


class Expression(NamedTuple):
    """Parsed text. Its calls hold only the options that they state, and its features and rules are only named."""

    root: Node
    spots: dict[Node, Spot]
    unmapped: list[str]
    """Names that are no role, and so must be columns."""


@dataclass
class Parser:
    """Parses one expression."""

    origin: str
    text: str
    roles: Mapping[str, str]
    features: Mapping[str, str] = field(default_factory=dict)
    """For each name, the file that defines it."""
    lists: Mapping[str, Members] = field(default_factory=dict)
    _spots: dict[Node, Spot] = field(default_factory=dict)
    _unmapped: list[str] = field(default_factory=list)

    def name(self) -> Expression:
        """The whole text as one name, whatever its characters."""
        node = self._named(self.text)
        return Expression(node, {node: Spot(self.origin)}, self._unmapped)

    def expression(self) -> Expression:
        self.text = re.sub(r"[\r\n\t]", " ", self.text).strip()
        whole = Spot(self.origin, self.text)
        if len(self.text) > MAX_EXPRESSION_CHARACTERS:
            raise whole.error(f"the expression is over the limit of {MAX_EXPRESSION_CHARACTERS:,} characters")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError) as error:
            if "nested" in (message := str(getattr(error, "msg", error))):
                raise too_deep(whole) from None
            before = self.text[: (getattr(error, "offset", 0) or len(self.text) + 1) - 1]
            hint = " (equality is ==, and the words and, or, not are lower case)" * ("invalid syntax" in message)
            raise whole._replace(start=len(before.encode(errors="replace"))).error(message + hint) from None
        except (RecursionError, MemoryError):
            raise too_deep(whole) from None
        return Expression(self._node(tree, 0), self._spots, self._unmapped)

    def _named(self, name: str) -> Node:
        if name in self.features:
            return Node("named feature", value=(self.features[name], name))
        if name not in self.roles:
            self._unmapped.append(name)
        return column_node(self.roles.get(name, name))

    def _at(self, tree: Any, last: Any = None) -> Spot:
        return Spot(self.origin, self.text, tree.col_offset, (last or tree).end_col_offset)

    def _fail(self, tree: Any, problem: str) -> NoReturn:
        raise self._at(tree).error(problem)

    def _placed(self, node: Node, tree: Any, last: Any = None) -> Node:
        if node not in self._spots:
            self._spots[node] = self._at(tree, last)
        return node

    def _node(self, tree: ast.expr, depth: int) -> Node:
        if depth > MAX_EXPRESSION_DEPTH:
            raise too_deep(Spot(self.origin, self.text))
        return self._placed(self._build(tree, depth + 1), tree)

    def _build(self, tree: ast.expr, depth: int) -> Node:
        if (constant := self._constant(tree)) is not None:
            return Node("text" if isinstance(constant, str) else "number", value=constant)
        match tree:
            case ast.Name(id=name):
                return self._named(name)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Node("not", (self._node(operand, depth),))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                factor = Node("number", value=-1.0 if isinstance(sign, ast.USub) else 1.0)
                return Node("*", (factor, self._node(operand, depth)))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return folded(_OPERATORS[type(op)], self._node(left, depth), self._node(right, depth))
            case ast.BoolOp(op=logic, values=values):
                return _joined(_OPERATORS[type(logic)], [self._node(value, depth) for value in values])
            case ast.IfExp(body=body, test=test, orelse=otherwise):
                return Node("if", (self._branch(body, depth), self._node(test, depth), self._branch(otherwise, depth)))
            case ast.Compare():
                return self._comparison(tree, depth)
            case ast.Call(func=ast.Name(id=name)):
                return self._call(name, tree, depth)
            case ast.Constant(value=None):
                self._fail(tree, "a comparison with null is never true. Use is_null(x).")
        self._fail(
            tree, "the rule language does not have this form. It has + - * / %, comparisons, in, and, or, not, if-else."
        )

    def _branch(self, tree: ast.expr, depth: int) -> Node:
        is_null = isinstance(tree, ast.Constant) and tree.value is None
        return Node("number", value=math.nan) if is_null else self._node(tree, depth)

    def _constant(self, tree: ast.expr) -> float | str | None:
        match tree:
            case ast.Constant(value=str() as text):
                return text.encode(errors="replace").decode()  # An escape can spell half a character.
            case ast.Constant(value=int() | float() as number):
                if not abs(number) < 1e300:
                    self._fail(tree, "this number is too large")
                return _Whole(number) if isinstance(number, int) and abs(number) > 2**53 else float(number)
            case ast.Name(id=name) if name.lower() in _LITERALS and name not in self.roles:
                return _LITERALS[name.lower()]
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return self._constant(ast.copy_location(ast.Constant(-number), tree))
        return None

    def _comparison(self, tree: ast.Compare, depth: int) -> Node:
        parts, start, left = [], tree.left, self._node(tree.left, depth)
        for op, operand in zip(tree.ops, tree.comparators, strict=True):
            # Brackets around an operand lie outside its place, so only the whole is sure to be balanced.
            place = (tree, tree) if len(tree.ops) == 1 else (start, operand)
            if isinstance(op, ast.In | ast.NotIn):
                part = Node("in", (left,), self._members(operand))
                parts.append(self._placed(Node("not", (part,)) if isinstance(op, ast.NotIn) else part, *place))
            elif type(op) in _OPERATORS:
                right = self._node(operand, depth)
                parts.append(self._placed(Node(_OPERATORS[type(op)], (left, right)), *place))
                start, left = operand, right
            else:
                self._fail(tree, "the rule language has no `is`. Use == or is_null(x).")
        return _joined("and", parts)

    def _members(self, tree: ast.expr) -> Members:
        if isinstance(tree, ast.Name):
            if tree.id not in self.lists:
                self._fail(
                    tree, f"in needs a list, and `lists` has none named {tree.id!r}. {suggest(tree.id, self.lists)}"
                )
            return self.lists[tree.id]
        if not isinstance(tree, ast.List | ast.Tuple | ast.Set):
            self._fail(tree, 'in needs a list, as in country in ["FR", "DE"]. To search text, use contains(x, s).')
        return Members.written(tuple(sorted({self._member(item) for item in tree.elts}, key=repr)))

    def _member(self, tree: ast.expr) -> float | str:
        if (constant := self._constant(tree)) is None:
            self._fail(tree, "a list holds only numbers and quoted text")
        return constant

    def _call(self, name: str, tree: ast.Call, depth: int) -> Node:
        if name in ("col", "rule"):
            if len(tree.args) != 1 or tree.keywords or not isinstance(text := self._constant(tree.args[0]), str):
                example = "Unit Price" if name == "col" else "burst_1h"
                self._fail(tree, f'{name} takes one quoted name, as in {name}("{example}")')
            return column_node(text) if name == "col" else Node("named rule", value=text)
        if not (function := WINDOW_FUNCTIONS.get(name) or ROW_FUNCTIONS.get(name)):
            known = [*WINDOW_FUNCTIONS, *ROW_FUNCTIONS, "col", "rule"]
            self._fail(tree, f"unknown function {name!r}. {suggest(name, known)}")
        if not function.takes(len(tree.args)):
            self._fail(tree, f"{name} is written {name}({', '.join(function.parameters)})")
        args = tuple(self._node(argument, depth) for argument in tree.args)
        if name in ROW_FUNCTIONS:
            if tree.keywords:
                self._fail(tree.keywords[0], f"{name} works on the row alone, and takes no options")
            return Node(name, args[:1], self._setting(function, tree)) if function.whole else Node(name, args)
        span = self._span(tree.keywords, depth)
        if name == "quantile" and not (args[1].op == "number" and 0 <= args[1].value <= 1):
            self._fail(tree.args[1], "a quantile's level is a number from 0 to 1")
        if name in ("median", "quantile"):
            return Node("quantile", args[:1], args[1].value if name == "quantile" else 0.5, span)
        return Node(name, args, span=span)

    def _setting(self, function: Function, tree: ast.Call) -> int | None:
        if len(tree.args) < len(function.parameters) or not function.whole:
            return function.default
        return self._whole(tree.args[-1], function.parameters[-1], function.whole)

    def _whole(self, tree: ast.expr, name: str, allowed: range) -> int:
        number = self._constant(tree)
        if not isinstance(number, float) or not number.is_integer() or int(number) not in allowed:
            self._fail(tree, f"{name} is a whole number from {allowed[0]:,} to {allowed[-1]:,}")
        return int(number)

    def _span(self, keywords: list[ast.keyword], depth: int) -> Span:
        stated: dict[str, Any] = {}
        for keyword in keywords:
            if (option := keyword.arg or "**") not in _OPTIONS:
                self._fail(keyword, f"unknown option {option!r}. {suggest(option, _OPTIONS)}")
            if option in stated:
                self._fail(keyword, f"the option {option!r} is given twice")
            stated |= self._option(option, keyword.value, depth)
        return Span(**stated, stated=tuple(sorted(stated)))

    def _option(self, option: str, value: ast.expr, depth: int) -> dict[str, Any]:
        word = value.id if isinstance(value, ast.Name) else self._constant(value)
        if option == "window":
            try:
                return parse_window(word if isinstance(word, str) else self._at(value).written)
            except ValueError as error:
                self._fail(value, str(error))
        if option == "by":
            items = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
            return key_fields(match for item in items for match in self._matches(item, depth))
        if option == "where":
            return {"where": self._node(value, depth)}
        if option == "last":
            return {"last": None if word == "all" else self._whole(value, "last", range(1, MOST_LAST + 1))}
        if (past := self._constant(value)) not in (0, 1):
            self._fail(value, "past is True or False")
        return {"past": bool(past)}

    def _matches(self, tree: ast.expr, depth: int) -> list[Match]:
        if not isinstance(tree, ast.Dict):
            return [Match(key := self._key(tree, depth), key)]
        pairs = zip(tree.keys, tree.values, strict=True)
        return [Match(self._key(theirs or tree, depth), self._key(ours, depth)) for theirs, ours in pairs]

    def _key(self, tree: ast.expr, depth: int) -> Node:
        if (node := self._node(tree, depth)).op == "number":
            self._fail(tree, "by takes roles, columns or expressions on them, as in by=[entity, merchant]")
        return self._placed(self._named(node.value), tree) if node.op == "text" else node


class _Whole(float):
    """A whole number with more digits than a float holds, which keeps them for comparing with ids."""

    def __init__(self, digits: int) -> None:
        self.digits = digits

    def __int__(self) -> int:
        return self.digits

    def __hash__(self) -> int:
        return hash(self.digits)

    def __repr__(self) -> str:
        return str(self.digits)


def folded(op: str, left: Node, right: Node) -> Node:
    """Folds `180 * 86400`, so that it can be a threshold."""
    if left.op == right.op == "number" and op in "+*/" and right.value != 0:
        a, b = left.value, right.value
        if math.isfinite(value := a + b if op == "+" else a * b if op == "*" else a / b):
            return Node("number", value=value)
    return Node(op, (left, right))


def _joined(op: str, parts: list[Node]) -> Node:
    flat = tuple(inner for part in parts for inner in (part.args if part.op == op else (part,)))
    return flat[0] if len(flat) == 1 else Node(op, flat)
