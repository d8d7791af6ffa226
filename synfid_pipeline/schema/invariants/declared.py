"""Reads a user's own invariant, and recognises the fact that it states, so that the generator can keep it."""

from ...engine.nodes import ORDERINGS, Node
from ...engine.rules import check_names, check_types
from ...tables.columns import Numbers, number_text
from ...tables.events import Events
from . import facts
from .checking import as_rule
from .facts import Case, Fact
from .invariant import Invariant
from .survey import digits_of, last_place
from .writing import name_of

_VALUES = ("+", "-", "*", "/", "%", "text", "number", "count", "sum")
"""The operations that plainly give no condition."""


def declared_invariant(text: str, position: int, real: Events) -> Invariant:
    """The invariant at this position in the config, from 1. A mistake in it raises an `InputError`."""
    rule, roles = as_rule(text, real, f"invariants, number {position}"), real.schema.roles
    check_names([rule], roles, [*roles.values(), *real.columns])
    if rule.when.op in _VALUES:
        raise rule.meaning.spots[rule.when].error("this is a value, not a condition. Write one as in refund <= amount.")
    check_types([rule], real)
    fact = _Reader(real).fact(rule.when)
    name = name_of(fact, real) if fact else f"declared_{position}"
    when = " ".join(text.splitlines()).strip()
    return Invariant(name=name, kind="declared", when=when, says=f"`{when}`", columns=tuple(rule.columns), fact=fact)


class _Reader:
    """Each method gives None for an expression of another form."""

    def __init__(self, real: Events) -> None:
        self._real = real

    def fact(self, node: Node) -> Fact | None:
        """The form of invariant that a user's condition has, or None if the generator knows no such form."""
        match node:
            case Node("or", (first, second)):  # kind != "refund" or amount < 0
                return self._unless(first, second) or self._unless(second, first)
            # amount < 0 if kind == "refund" else 1
            case Node("if", (condition, rows, Node("number", value=otherwise))) if otherwise != 0:
                case = _case(rows)
                return self._of_case(condition, case) if case else None
            # payer != payee
            case Node("!=", (Node("column", value=first), Node("column", value=second))):
                return facts.Different(first=first, second=second)
            # abs(total - (net + tax)) <= 0.01
            case Node("<=" | "<", (Node("abs", (Node("-", (result, formula)),)), Node("number", value=tolerance))):
                return self._formula(result, formula, tolerance)
            # refund <= amount
            case Node(op, (Node("column", value=left), Node("column", value=right))) if op in ORDERINGS:
                low, high = (left, right) if op.startswith("<") else (right, left)
                return facts.Order(low=low, high=high, strict="=" not in op)
            # count(by=order_id) == 1
            case Node("==" | "<=", (Node("count", span=span), Node("number", value=1))) if span:
                is_plain = not (span.window or span.calendar or span.where or span.past or span.last or span.matches)
                return facts.UniqueKey(key=span.by) if is_plain and span.by else None
            # is_chip + is_tap + is_online == 1
            case Node("==" | "<=" as op, (Node("+") as total, Node("number", value=1))):
                return self._one_flag(_terms(total) or {}, or_none=op == "<=")
            case Node("==", (left, right)):
                return self._formula(left, right) or self._formula(right, left) or self._of_case(node, None)
        return self._of_case(node, None)

    def _one_flag(self, terms: dict[str, int], *, or_none: bool) -> facts.OneFlag | None:
        """That one of these columns is set, or at most one. None unless all are added, and hold only 0 and 1."""
        values = {value for name in terms for value in self._real.column(name).categories.text.to_pylist()}
        are_flags = set(terms.values()) == {1} and values <= {"0", "1"}
        return facts.OneFlag(flags=tuple(terms), or_none=or_none) if are_flags else None

    def _unless(self, exception: Node, condition: Node) -> Fact | None:
        """`type != "fee" or amount <= 5` is about the rows on which the first part is false."""
        case = _case(Node("not", (exception,)))
        return self._of_case(condition, case) if case else None

    def _of_case(self, node: Node, case: Case | None) -> Fact | None:
        """A condition on one column, for the rows of a case, or for all."""
        match node:
            # A grid, as in `amount % 5 == 0`.
            case Node(
                "==", (Node("%", (Node("column", value=name), Node("number", value=step))), Node("number", value=0))
            ):
                return facts.Grid(column=name, step=step, case=case) if step > 0 else None
            # Business days, as in `weekday() < 5`.
            case Node("<" | "<=" as op, (Node("weekday"), Node("number", value=end))):
                weekdays = tuple(day for day in range(7) if day < end or (op == "<=" and day == end))
                return facts.BusinessDays(column=self._real.schema.roles["time"], weekdays=weekdays, case=case)
        if within := self._range(node):
            return within.model_copy(update={"case": case})

        # Otherwise the condition must itself name a column's values, or its nulls.
        outcome = _case(node)
        if not case or not outcome:
            return None
        if outcome.values == (None,):
            return facts.Nulls(column=outcome.column, filled=outcome.negated, case=case)
        if case.negated or outcome.negated or None in case.values:
            return None
        allowed = {str(value): tuple(map(str, outcome.values)) for value in case.values}
        return facts.Combinations(given=case.column, column=outcome.column, allowed=allowed)

    def _range(self, node: Node) -> facts.Range | None:
        """The range that one or two comparisons with constants give. A strict one moves in by a decimal place."""
        match node:
            case Node("and", (first, second)):
                one, other = self._range(first), self._range(second)
                if one and other and one.column == other.column and (one.low is None) != (other.low is None):
                    return one.model_copy(update=other.model_dump(exclude_none=True))
            # `0 < amount` is turned round.
            case Node(op, (Node("number") as end, Node("column") as column)) if op in ORDERINGS:
                return self._range(Node(ORDERINGS[op], (column, end)))
            case Node(op, (Node("column", value=name), Node("number", value=end))) if op in ORDERINGS:
                margin = 0 if "=" in op else last_place(self._real.column(name).values)
                if op.startswith(">"):
                    return facts.Range(column=name, low=round(end + margin, 12))
                return facts.Range(column=name, high=round(end - margin, 12))
        return None

    def _formula(self, result: Node, formula: Node, tolerance: float = 0.0) -> Fact | None:
        """What `result == formula` states: a copy, a part of the time, a counter, a balance, a sum or a product."""
        if result.op != "column":
            return None
        name, column = result.value, self._real.column(result.value)
        digits = digits_of(column.values) if isinstance(column, Numbers) else None
        if formula.op == "round":
            digits, formula = formula.value, formula.args[0]
        elif formula.op == "column":
            return facts.Equal(result=name, source=formula.value)
        match formula:
            case Node("hour" | "weekday" | "day" as part):
                return facts.TimePart(result=name, part=part)
            # A counter or a balance, as in `balance == previous(balance) - amount`.
            case Node("+" | "-" as op, (Node("previous", (earlier,), span=span), change)) if earlier == result:
                # Only the entity's own previous row will do, with no further options.
                if not span or span._replace(ties=()) != type(span)(by=(self._real.schema.roles["entity"],)):
                    return None
                if (op, change.op, change.value) == ("+", "number", 1):
                    return facts.Counter(column=name)
                if change.op == "column":
                    sign = 1 if op == "+" else -1
                    return facts.Balance(column=name, amount=change.value, sign=sign, tolerance=tolerance)
        if terms := _terms(formula):
            added, subtracted = (tuple(term for term in terms if terms[term] == sign) for sign in (1, -1))
            return facts.Sum(result=name, added=added, subtracted=subtracted, digits=digits, tolerance=tolerance)
        factors, rate = _factors(formula)
        if factors:
            return facts.Product(result=name, factors=factors, rate=rate, digits=digits, tolerance=tolerance)
        return None


def _case(node: Node) -> Case | None:
    """The rows on which a condition on one column's value is true."""
    match node:
        case Node("is_null", (Node("column", value=name),)):
            return Case(column=name, values=(None,))
        case Node("==" | "!=" as op, (Node("column", value=name), Node("text" | "number", value=value))):
            return Case(column=name, values=(_spelt(value),), negated=op == "!=")
        case Node("in", (Node("column", value=name),), members) if members.constants:
            return Case(column=name, values=tuple(map(_spelt, members.constants)))
        case Node("not", (condition,)):
            case = _case(condition)
            return case and case.model_copy(update={"negated": not case.negated})
    return None


def _spelt(constant: float | str) -> str:
    return constant if isinstance(constant, str) else number_text(constant)


def _terms(node: Node, sign: int = 1) -> dict[str, int] | None:
    """Each column of a sum of distinct columns, with its sign."""
    if node.op == "column":
        return {node.value: sign}
    if node.op not in ("+", "-"):
        return None
    left, right = _terms(node.args[0], sign), _terms(node.args[1], sign if node.op == "+" else -sign)
    return left | right if left and right and left.keys().isdisjoint(right) else None


def _factors(node: Node) -> tuple[tuple[str, ...], float]:
    """The columns of a product, and its constant. Any other expression has no columns, and the constant 0."""
    match node:
        case Node("column", value=name):
            return (name,), 1.0
        case Node("number", value=number):
            return (), number
        case Node("/", (product, Node("number", value=divisor))) if divisor:
            factors, rate = _factors(product)
            return factors, rate / divisor
        case Node("*", (first, second)):
            (left, left_rate), (right, right_rate) = _factors(first), _factors(second)
            if left_rate and right_rate:
                return left + right, left_rate * right_rate
    return (), 0.0
