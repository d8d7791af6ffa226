"""Parses an expression into nodes. Python's parser reads the text; nothing is executed.

A `tree` is a part of Python's syntax tree, and `depth` is the number of levels above it.

A `Node` is an operation `op` on its `args`, and a `Spot` is where one is written. A `Span` holds a window function's
options. A *feature* is a named expression in a rule file.
"""

import ast
import math
import operator
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from ...errors import MAX_EXPRESSION_CHARACTERS, MAX_EXPRESSION_DEPTH, InputError, suggest
from ..kernels.equality import Members
from ..kernels.functions import ROW_FUNCTIONS, WINDOW_FUNCTIONS, Function
from ..nodes import Match, Node, Span, column_node
from .options import MOST_LAST, key_fields, window_fields
from .spots import Spot

_Tree = ast.expr | ast.keyword
_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.And: "and", ast.Or: "or",
    ast.Gt: ">", ast.GtE: ">=", ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
_OPTIONS = ("window", "by", "where", "past", "last")
_LITERALS = {"true": 1.0, "false": 0.0}
_LARGEST_NUMBER = 1e300
_LARGEST_EXACT_INTEGER = 2**53


class Expression(NamedTuple):
    """Parsed text. Its calls hold only the options that they state, and its features and rules are only named."""

    root: Node
    spots: dict[Node, Spot]
    """Where each node is first written. A node comes after its operands."""
    unmapped: list[str]
    """Names that are no role, and so must be columns."""


@dataclass
class Parser:
    """Parses one text, by either `expression` or `name`. A mistake raises an `InputError` that points at it."""

    origin: str
    """Where the text is, for messages."""
    text: str
    roles: Mapping[str, str]
    """For each role, its column."""
    features: Mapping[str, str] = field(default_factory=dict)
    """For each name, the file that defines it."""
    lists: Mapping[str, Members] = field(default_factory=dict)
    _spots: dict[Node, Spot] = field(default_factory=dict)
    _unmapped: list[str] = field(default_factory=list)

    def name(self) -> Expression:
        """The whole text as the name of a feature, role or column, whatever its characters."""
        node = self._named(self.text)
        return Expression(node, {node: Spot(self.origin)}, self._unmapped)

    def expression(self) -> Expression:
        """The text as an expression of the rule language."""
        self.text = re.sub(r"[\r\n\t]", " ", self.text).strip()
        root = self._node(self._syntax_tree(), depth=0)
        return Expression(root, self._spots, self._unmapped)

    def _syntax_tree(self) -> ast.expr:
        """The text as Python reads it."""
        whole = Spot(self.origin, self.text)
        if len(self.text) > MAX_EXPRESSION_CHARACTERS:
            raise whole.error(f"the expression is over the limit of {MAX_EXPRESSION_CHARACTERS:,} characters")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError) as error:
            raise self._syntax_error(error) from None
        except (RecursionError, MemoryError):
            raise too_deep(whole) from None

    def _syntax_error(self, error: SyntaxError | ValueError) -> InputError:
        """Python's complaint, as an error that points into the rule."""
        message = str(getattr(error, "msg", error))
        if "nested" in message:
            return too_deep(Spot(self.origin, self.text))
        if "invalid syntax" in message:
            message += " (equality is ==, and the words and, or, not are lower case)"
        character = getattr(error, "offset", None)  # From 1. Without one, the text ended too soon.
        before = self.text[: character - 1] if character else self.text
        return Spot(self.origin, self.text, start=len(before.encode(errors="replace"))).error(message)

    def _spot(self, tree: _Tree, last: _Tree | None = None) -> Spot:
        """Where a tree is written, or the stretch from it to the end of `last`."""
        return Spot(self.origin, self.text, tree.col_offset, (last or tree).end_col_offset or 0)

    def _fail(self, tree: _Tree, problem: str) -> NoReturn:
        """Raise an error that points at the tree."""
        raise self._spot(tree).error(problem)

    def _placed(self, node: Node, tree: _Tree, last: _Tree | None = None) -> Node:
        """Return the node, and note that it is written from `tree` to `last`, unless it was met before."""
        if node not in self._spots:
            self._spots[node] = self._spot(tree, last)
        return node

    def _node(self, tree: ast.expr, depth: int) -> Node:
        """The node for a tree, with its spot noted and the limit on nesting held."""
        if depth > MAX_EXPRESSION_DEPTH:
            raise too_deep(Spot(self.origin, self.text))
        return self._placed(self._translate(tree, depth + 1), tree)

    def _translate(self, tree: ast.expr, depth: int) -> Node:
        """The node for a tree. These cases are the whole grammar."""
        constant = self._constant(tree)
        if constant is not None:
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

    def _named(self, name: str) -> Node:
        """The feature of this name, or else the column of this role, or else the column of this name."""
        if name in self.features:
            return Node("named feature", value=(self.features[name], name))
        if name in self.roles:
            return column_node(self.roles[name])
        self._unmapped.append(name)
        return column_node(name)

    def _branch(self, tree: ast.expr, depth: int) -> Node:
        """One side of an if-else, which is the only place where `None` may stand."""
        is_null = isinstance(tree, ast.Constant) and tree.value is None
        return Node("number", value=math.nan) if is_null else self._node(tree, depth)

    def _constant(self, tree: ast.expr) -> float | str | None:
        """The number or text that a tree spells out, with true as 1 and false as 0. None if it is anything else."""
        match tree:
            case ast.Constant(value=str() as text):
                return text.encode(errors="replace").decode()  # An escape can spell half a character.
            case ast.Constant(value=int() | float() as number):
                if not abs(number) < _LARGEST_NUMBER:
                    self._fail(tree, "this number is too large")
                if isinstance(number, int) and abs(number) > _LARGEST_EXACT_INTEGER:
                    return _LongInteger(number)
                return float(number)
            case ast.Name(id=name) if name.lower() in _LITERALS and name not in self.roles:
                return _LITERALS[name.lower()]
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return self._constant(ast.copy_location(ast.Constant(-number), tree))
        return None

    def _comparison(self, tree: ast.Compare, depth: int) -> Node:
        """A comparison or an `in`. A chain such as `1 < x < 5` becomes an `and` of its links."""
        links = []
        left_tree, left = tree.left, self._node(tree.left, depth)
        for op, right_tree in zip(tree.ops, tree.comparators, strict=True):
            # Brackets around an operand lie outside its spot, so only the whole is sure to be balanced.
            first, last = (tree, tree) if len(tree.ops) == 1 else (left_tree, right_tree)
            if isinstance(op, ast.In):
                link = Node("in", (left,), self._members(right_tree))
            elif isinstance(op, ast.NotIn):
                link = Node("not", (Node("in", (left,), self._members(right_tree)),))
            elif type(op) in _OPERATORS:
                right = self._node(right_tree, depth)
                link = Node(_OPERATORS[type(op)], (left, right))
                left_tree, left = right_tree, right
            else:
                self._fail(tree, "the rule language has no `is`. Use == or is_null(x).")
            links.append(self._placed(link, first, last))
        return _joined("and", links)

    def _members(self, tree: ast.expr) -> Members:
        """What follows `in`: the name of a list, or constants in brackets."""
        if isinstance(tree, ast.Name):
            if tree.id not in self.lists:
                self._fail(
                    tree, f"in needs a list, and `lists` has none named {tree.id!r}. {suggest(tree.id, self.lists)}"
                )
            return self.lists[tree.id]
        if not isinstance(tree, ast.List | ast.Tuple | ast.Set):
            self._fail(tree, 'in needs a list, as in country in ["FR", "DE"]. To search text, use contains(x, s).')
        constants = set()
        for item in tree.elts:
            constant = self._constant(item)
            if constant is None:
                self._fail(item, "a list holds only numbers and quoted text")
            constants.add(constant)
        return Members.written(tuple(sorted(constants, key=repr)))

    def _call(self, name: str, tree: ast.Call, depth: int) -> Node:
        """A call of the function of this name."""
        if name == "col":
            return column_node(self._quoted_name(name, tree, example="Unit Price"))
        if name == "rule":
            return Node("named rule", value=self._quoted_name(name, tree, example="burst_1h"))
        function = WINDOW_FUNCTIONS.get(name) or ROW_FUNCTIONS.get(name)
        if not function:
            known = [*WINDOW_FUNCTIONS, *ROW_FUNCTIONS, "col", "rule"]
            self._fail(tree, f"unknown function {name!r}. {suggest(name, known)}")
        if not function.takes(len(tree.args)):
            self._fail(tree, f"{name} is written {name}({', '.join(function.parameters)})")
        args = tuple(self._node(argument, depth) for argument in tree.args)
        if name in ROW_FUNCTIONS:
            return self._row_call(name, function, args, tree)
        return self._window_call(name, args, tree, depth)

    def _quoted_name(self, function: str, tree: ast.Call, example: str) -> str:
        """The only argument of `col` or `rule`. The `example` is for the message."""
        name = self._constant(tree.args[0]) if len(tree.args) == 1 and not tree.keywords else None
        if not isinstance(name, str):
            self._fail(tree, f'{function} takes one quoted name, as in {function}("{example}")')
        return name

    def _row_call(self, name: str, function: Function, args: tuple[Node, ...], tree: ast.Call) -> Node:
        """A call of a function on the row. A setting, such as the digits of `round`, becomes the node's value."""
        if tree.keywords:
            self._fail(tree.keywords[0], f"{name} works on the row alone, and takes no options")
        if not function.setting:
            return Node(name, args)
        if len(args) < len(function.parameters):
            return Node(name, args, function.default)
        return Node(name, args[:-1], self._whole_number(tree.args[-1], function.parameters[-1], function.setting))

    def _window_call(self, name: str, args: tuple[Node, ...], tree: ast.Call, depth: int) -> Node:
        """A call of a window function. A median is a quantile, whose level becomes the node's value."""
        span = self._span(tree.keywords, depth)
        if name == "median":
            return Node("quantile", args, 0.5, span)
        if name == "quantile":
            value, level = args
            if level.op != "number" or not 0 <= level.value <= 1:
                self._fail(tree.args[1], "a quantile's level is a number from 0 to 1")
            return Node("quantile", (value,), level.value, span)
        return Node(name, args, span=span)

    def _whole_number(self, tree: ast.expr, parameter: str, allowed: range) -> int:
        """The whole number that a tree spells out for the named parameter."""
        number = self._constant(tree)
        if not isinstance(number, float) or not number.is_integer() or int(number) not in allowed:
            self._fail(tree, f"{parameter} is a whole number from {allowed[0]:,} to {allowed[-1]:,}")
        return int(number)

    def _span(self, keywords: list[ast.keyword], depth: int) -> Span:
        """The options that a call states. Binding takes the others from the rule."""
        stated: dict[str, Any] = {}
        for keyword in keywords:
            option = keyword.arg or "**"
            if option not in _OPTIONS:
                self._fail(keyword, f"unknown option {option!r}. {suggest(option, _OPTIONS)}")
            if option in stated:
                self._fail(keyword, f"the option {option!r} is given twice")
            stated |= self._option_fields(option, keyword.value, depth)
        return Span(**stated, stated=tuple(sorted(stated)))

    def _option_fields(self, option: str, value: ast.expr, depth: int) -> dict[str, Any]:
        """The fields of a `Span` that `option=value` sets."""
        word = value.id if isinstance(value, ast.Name) else self._constant(value)  # A word needs no quotes.
        if option == "window":
            try:
                return window_fields(word if isinstance(word, str) else self._spot(value).written)
            except ValueError as error:
                self._fail(value, str(error))
        if option == "by":
            parts = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
            return key_fields(match for part in parts for match in self._matches(part, depth))
        if option == "where":
            return {"where": self._node(value, depth)}
        if option == "last":
            return {"last": None if word == "all" else self._whole_number(value, "last", range(1, MOST_LAST + 1))}
        past = self._constant(value)
        if past not in (0, 1):
            self._fail(value, "past is True or False")
        return {"past": bool(past)}

    def _matches(self, tree: ast.expr, depth: int) -> list[Match]:
        """One part of `by`: an expression that the rows share, or pairs such as `{payee: entity}`."""
        if not isinstance(tree, ast.Dict):
            shared = self._key(tree, depth)
            return [Match(shared, shared)]
        # `{**x}` has None for a key. The dict stands in for it, and is refused as no form of the language.
        pairs = zip(tree.keys, tree.values, strict=True)
        return [Match(self._key(theirs or tree, depth), self._key(ours, depth)) for theirs, ours in pairs]

    def _key(self, tree: ast.expr, depth: int) -> Node:
        """An expression to group by. Quoted text is a name here, since a constant would group nothing."""
        node = self._node(tree, depth)
        if node.op == "number":
            self._fail(tree, "by takes roles, columns or expressions on them, as in by=[entity, merchant]")
        if node.op == "text":
            return self._placed(self._named(node.value), tree)
        return node


class _LongInteger(float):
    """A whole number with more digits than a float holds, which keeps them for comparing with ids."""

    def __init__(self, digits: int) -> None:
        self.digits = digits

    def __int__(self) -> int:
        return self.digits

    def __hash__(self) -> int:
        return hash(self.digits)

    def __repr__(self) -> str:
        return str(self.digits)


def too_deep(spot: Spot) -> InputError:
    """The error for an expression that is nested beyond the limit."""
    return spot.error(f"the expression is nested deeper than the limit of {MAX_EXPRESSION_DEPTH} levels")


FOLDED = {"+": operator.add, "*": operator.mul, "/": operator.truediv}
"""The operators that are worked out at once between two numbers."""


def folded(op: str, left: Node, right: Node) -> Node:
    """The node for `left <op> right`. `180 * 86400` becomes one number, so that it can be a threshold."""
    if op in FOLDED and left.op == right.op == "number" and right.value != 0:
        value = FOLDED[op](left.value, right.value)
        if math.isfinite(value):
            return Node("number", value=value)
    return Node(op, (left, right))


def _joined(op: str, parts: list[Node]) -> Node:
    """The `and` or the `or` of these parts, flattened: `a and (b and c)` has three arguments. One part is itself."""
    operands: list[Node] = []
    for part in parts:
        operands += part.args if part.op == op else [part]
    return operands[0] if len(operands) == 1 else Node(op, tuple(operands))
