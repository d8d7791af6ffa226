"""Parses the rule language into nodes. Python's parser reads the text; nothing is executed."""

import ast
import math
import re
import warnings
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NoReturn

from ..errors import MAX_EXPRESSION_CHARACTERS, MAX_EXPRESSION_DEPTH, InputError, suggest
from ..tables.times import DAY, HOUR, LATEST, SECOND
from .functions import ROW_FUNCTIONS, WINDOW_FUNCTIONS
from .nodes import NEIGHBOURS, Node, Span

_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.And: "and", ast.Or: "or",
    ast.Gt: ">", ast.GtE: ">=", ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
_UNITS = {"s": SECOND, "m": 60 * SECOND, "h": HOUR, "d": DAY}
_OPTIONS = ("window", "by", "where", "past")
_LITERALS = {"true": 1.0, "false": 0.0}


def parse_window(text: str) -> int | None:
    spelt = text.strip().lower()
    if spelt == "all":
        return None
    if not (match := re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?) *([smhd])", spelt)):
        raise ValueError(f"{text!r} is not a window. Write a number with s, m, h or d, such as 30m, or all.")
    return min(int(Fraction(match[1]) * _UNITS[match[2]]), LATEST)


@dataclass(frozen=True)
class Spot:
    """A place in a rule's text, for messages."""

    origin: str
    text: str = ""
    offset: int = 0

    def error(self, problem: str) -> InputError:
        if not self.text:
            return InputError(f"{self.origin}: {problem}")
        start = max(0, self.offset - 50)
        excerpt, caret = self.text[start : start + 100], " " * (self.offset - start) + "^"
        return InputError(f"{self.origin}, character {self.offset + 1}: {problem}\n    {excerpt}\n    {caret}")


@dataclass
class Parser:
    """Parses the fields of one rule."""

    roles: dict[str, str]
    span: Span
    """The rule's own `by`, `window` and `where`."""
    ties: tuple[str, ...] = ()
    spots: dict[Node, Spot] = field(default_factory=dict)
    unmapped: list[str] = field(default_factory=list)
    """Names that are no role, and so must be columns."""
    _spot: Spot = field(default_factory=lambda: Spot(""))

    def column(self, name: str, spot: Spot) -> Node:
        if name not in self.roles:
            self.unmapped.append(name)
        node = Node("column", value=self.roles.get(name, name))
        self.spots.setdefault(node, spot)
        return node

    def condition(self, text: str, origin: str) -> Node:
        text = re.sub(r"[\r\n\t]", " ", text).strip()
        self._spot = Spot(origin, text)
        if len(text) > MAX_EXPRESSION_CHARACTERS:
            raise self._spot.error(f"the expression is over the limit of {MAX_EXPRESSION_CHARACTERS:,} characters")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError) as error:
            spot = replace(self._spot, offset=(getattr(error, "offset", 0) or len(text) + 1) - 1)
            if "nested" in (message := str(getattr(error, "msg", error))):
                raise self._too_deep() from None
            hint = " (equality is ==, and the words and, or, not are lower case)" * ("invalid syntax" in message)
            raise spot.error(message + hint) from None
        except (RecursionError, MemoryError):
            raise self._too_deep() from None
        node = self._node(tree, 0)
        if node.op in ("+", "-", "*", "/", "%", "text") or (node.span and node.op not in ("previous", "min", "max")):
            self._fail(tree, "this is a value, not a condition. Compare it with something, as in count() > 3.")
        return node

    def _too_deep(self) -> InputError:
        return self._spot.error(f"the expression is nested deeper than the limit of {MAX_EXPRESSION_DEPTH} levels")

    def _at(self, tree: Any) -> Spot:
        return replace(self._spot, offset=len(self._spot.text.encode()[: tree.col_offset].decode()))

    def _fail(self, tree: Any, problem: str) -> NoReturn:
        raise self._at(tree).error(problem)

    def _node(self, tree: ast.expr, depth: int) -> Node:
        if depth > MAX_EXPRESSION_DEPTH:
            raise self._too_deep()
        node = self._build(tree, depth + 1)
        if node not in self.spots:
            self.spots[node] = self._at(tree)
        return node

    def _build(self, tree: ast.expr, depth: int) -> Node:
        if (constant := self._constant(tree)) is not None:
            return Node("text" if isinstance(constant, str) else "number", value=constant)
        match tree:
            case ast.Name(id=name):
                return self.column(name, self._at(tree))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Node("not", (self._node(operand, depth),))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                factor = Node("number", value=-1.0 if isinstance(sign, ast.USub) else 1.0)
                return Node("*", (factor, self._node(operand, depth)))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _arithmetic(_OPERATORS[type(op)], self._node(left, depth), self._node(right, depth))
            case ast.BoolOp(op=logic, values=values):
                return _joined(_OPERATORS[type(logic)], [self._node(value, depth) for value in values])
            case ast.Compare():
                return self._comparison(tree, depth)
            case ast.Call(func=ast.Name(id=name)):
                return self._call(name, tree, depth)
            case ast.Constant(value=None):
                self._fail(tree, "a comparison with null is never true. Use is_null(x).")
        self._fail(tree, "the rule language does not have this form. It has + - * / %, comparisons, in, and, or, not.")

    def _constant(self, tree: ast.expr) -> float | str | None:
        match tree:
            case ast.Constant(value=str() as text):
                return text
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
        parts, left = [], self._node(tree.left, depth)
        for op, operand in zip(tree.ops, tree.comparators, strict=True):
            if isinstance(op, ast.In | ast.NotIn):
                if not isinstance(operand, ast.List | ast.Tuple | ast.Set):
                    self._fail(operand, 'in needs a list, as in country in ["FR", "DE"]')
                part = Node("in", (left,), tuple(sorted({self._member(item) for item in operand.elts}, key=repr)))
                self.spots.setdefault(part, self._at(tree))
                parts.append(Node("not", (part,)) if isinstance(op, ast.NotIn) else part)
            elif type(op) in _OPERATORS:
                right = self._node(operand, depth)
                parts.append(Node(_OPERATORS[type(op)], (left, right)))
                self.spots.setdefault(parts[-1], self._at(tree))
                left = right
            else:
                self._fail(tree, "the rule language has no `is`. Use == or is_null(x).")
        return _joined("and", parts)

    def _member(self, tree: ast.expr) -> float | str:
        if (constant := self._constant(tree)) is None:
            self._fail(tree, "a list holds only numbers and quoted text")
        return constant

    def _call(self, name: str, tree: ast.Call, depth: int) -> Node:
        if name == "col":
            if len(tree.args) != 1 or tree.keywords or not isinstance(text := self._constant(tree.args[0]), str):
                self._fail(tree, 'col takes one quoted name, as in col("Unit Price")')
            return Node("column", value=text)
        if not (function := WINDOW_FUNCTIONS.get(name) or ROW_FUNCTIONS.get(name)):
            self._fail(tree, f"unknown function {name!r}. {suggest(name, [*WINDOW_FUNCTIONS, *ROW_FUNCTIONS, 'col'])}")
        if len(tree.args) != len(function.parameters):
            self._fail(tree, f"{name} is written {name}({', '.join(function.parameters)})")
        args = tuple(self._node(argument, depth) for argument in tree.args)
        if name in ROW_FUNCTIONS:
            if tree.keywords:
                self._fail(tree.keywords[0], f"{name} works on the row alone, and takes no options")
            return Node(name, args)
        span = self._span(tree.keywords, depth)._replace(ties=self.ties if name in NEIGHBOURS else ())
        if name == "quantile" and not (args[1].op == "number" and 0 <= args[1].value <= 1):
            self._fail(tree.args[1], "a quantile's level is a number from 0 to 1")
        if name in ("median", "quantile"):
            return Node("quantile", args[:1], args[1].value if name == "quantile" else 0.5, span)
        return Node(name, args, span=span)

    def _span(self, keywords: list[ast.keyword], depth: int) -> Span:
        span = self.span
        for position, keyword in enumerate(keywords):
            option, value = keyword.arg or "**", keyword.value
            if option not in _OPTIONS:
                self._fail(keyword, f"unknown option {option!r}. {suggest(option, _OPTIONS)}")
            if any(earlier.arg == option for earlier in keywords[:position]):
                self._fail(keyword, f"the option {option!r} is given twice")
            if option == "window":
                try:
                    span = span._replace(window=parse_window(ast.unparse(value).strip("'")))
                except ValueError as error:
                    self._fail(value, str(error))
            elif option == "by":
                items = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
                span = span._replace(by=tuple(sorted({self._key_column(item, depth) for item in items})))
            elif option == "where":
                span = span._replace(where=self._node(value, depth))
            elif (past := self._constant(value)) in (0, 1):
                span = span._replace(past=bool(past))
            else:
                self._fail(value, "past is True or False")
        return span

    def _key_column(self, tree: ast.expr, depth: int) -> str:
        node = self._node(tree, depth)
        if node.op not in ("column", "text"):
            self._fail(tree, "by takes roles or columns, as in by=[entity, merchant]")
        return str((self.column(node.value, self._at(tree)) if node.op == "text" else node).value)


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


def _arithmetic(op: str, left: Node, right: Node) -> Node:
    """Folds `180 * 86400`, so that it can be a threshold."""
    if left.op == right.op == "number" and op in "+*/" and right.value != 0:
        a, b = left.value, right.value
        if math.isfinite(value := a + b if op == "+" else a * b if op == "*" else a / b):
            return Node("number", value=value)
    return Node(op, (left, right))


def _joined(op: str, parts: list[Node]) -> Node:
    flat = tuple(inner for part in parts for inner in (part.args if part.op == op else (part,)))
    return flat[0] if len(flat) == 1 else Node(op, flat)
