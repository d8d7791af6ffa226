"""Writes a fact as an invariant: its name, its condition in the rule language, and the same in words."""

import json
import keyword
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...engine.calendar import clock_for
from ...errors import MAX_EXPRESSION_CHARACTERS
from ...tables.columns import Numbers, number_text
from ...tables.events import Events
from ...tables.units import DAY, SECOND
from ..table import schema_of
from . import facts
from .checking import as_rule
from .facts import Case, Fact
from .invariant import Invariant, InvariantKind
from .places import SQUARES_PER_ROW
from .survey import MOST_VALUES

_LONGEST_NAME = 80
_LONGEST_CONDITION = MAX_EXPRESSION_CHARACTERS - 100
"""That leaves room for the words which join `when` and `applies`."""
_MOST_LISTED = 4
"""A sentence lists so many values. The condition has them all."""
_DAY = DAY // SECOND
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MID_MONTH = f"(time / {_DAY} - day() + 16)"
_CLOCK = {
    "hour": "hour()",
    "weekday": "weekday()",
    "day": "day()",
    # The language has no month. The middle of the row's month, in days, lies well inside a month of mean length.
    "month": f"floor({_MID_MONTH} / 30.436875) % 12 + 1",
    "year": f"floor({_MID_MONTH} / 365.2425) + 1970",
}
_IS_ALONE = 'count(window="0s") == 1'


class _Text(NamedTuple):
    kind: InvariantKind
    name: Sequence[str | None]
    """The words of its name."""
    when: str
    says: str
    applies: str | None = None


def written(fact: Fact, real: Events) -> Invariant | None:
    """The invariant that states this fact of this table. Its share of broken rows is yet to be measured.

    None if it has so many long values that the rule language would refuse it.
    """
    text = _Writer(real).text(fact)
    if len(text.when) + len(text.applies or "") > _LONGEST_CONDITION:
        return None
    conditions = filter(None, (text.when, text.applies))
    columns = dict.fromkeys(column for condition in conditions for column in as_rule(condition, real).columns)
    return Invariant(
        name=name_of(fact, real),
        kind=text.kind,
        when=text.when,
        applies=text.applies,
        says=text.says,
        columns=tuple(columns),
        fact=fact,
    )


def name_of(fact: Fact, real: Events) -> str:
    """The name of a fact's invariant, such as `order_refunded_amount`."""
    words = " ".join(word or "null" for word in _Writer(real).text(fact).name)
    return re.sub(r"[\W_]+", "_", words.lower()).strip("_")[:_LONGEST_NAME]


class _Writer:
    """Has a method for each `form` of fact."""

    def __init__(self, real: Events) -> None:
        self._real = real

    def text(self, fact: Fact) -> _Text:
        text: _Text = getattr(self, f"_{fact.form}")(fact)
        return text

    def _column(self, name: str) -> str:
        """A column as the rule language reaches it."""
        is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        means_another = self._real.schema.column_of(name) != name or name.lower() in ("true", "false")
        return name if is_plain and not means_another else f"col({_quoted(name)})"

    def _is_in(self, name: str, values: Iterable[str]) -> str:
        """The condition that a column has one of these values, such as `kind in ["fee", "refund"]`."""
        is_numeric = isinstance(self._real.column(name), Numbers)
        return f"{self._column(name)} in [{', '.join(value if is_numeric else _quoted(value) for value in values)}]"

    def _is_case(self, case: Case) -> str:
        """A condition that is true on the case's rows, and false on the others."""
        column, values = self._column(case.column), [value for value in case.values if value is not None]
        if not values:
            condition = f"is_null({column})"
        elif None in case.values or self._real.column(case.column).nulls().any() or case.negated:
            condition = f"coalesce({self._is_in(case.column, values)}, {str(None in case.values).lower()})"
        else:
            condition = self._is_in(case.column, values)
        return f"not {condition}" if case.negated else condition

    def _within(self, case: Case | None, text: _Text) -> _Text:
        """The text for only the rows of a case."""
        if case is None:
            return text
        name = (*text.name, case.column, *(() if case.negated else case.values[:1]))
        return text._replace(name=name, applies=self._is_case(case), says=f"{text.says} where {_in_words(case)}")

    def _rare_values_aside(self, name: str, text: _Text) -> _Text:
        """The text for only the rows on which a category has no rare value. Those can be neither allowed nor named."""
        named = list(schema_of(self._real).columns[name].public)[:MOST_VALUES]
        if not named or np.count_nonzero(self._real.column(name).categories.counts()) == len(named):
            return text
        applies = f"{text.applies} and coalesce({self._is_in(name, named)}, true)"
        return text._replace(applies=applies, says=f"{text.says}, rare values aside")

    def _combinations(self, fact: facts.Combinations) -> _Text:
        """The condition that a column has only the values which go with the `given` column's, and that in words."""
        alike: dict[tuple[str, ...], list[str]] = {}  # By what they allow, the given column's values.
        for value, allowed in fact.allowed.items():
            alike.setdefault(allowed, []).append(value)
        clauses = [
            f"({self._is_in(fact.given, values)} and {self._is_in(fact.column, allowed)})"
            for allowed, values in alike.items()
        ]
        allowed, values = next(iter(alike.items()))
        when = " or ".join(clauses) if len(clauses) > 1 else self._is_in(fact.column, allowed)
        says = f"`{fact.column}` is {_listed(allowed)} where `{fact.given}` is {_listed(values)}"
        if len(clauses) > 1:
            says = f"`{fact.given}` limits `{fact.column}`: for example, {says}"
        name = ("combinations", fact.given, fact.column)
        text = _Text("combinations", name, when, says, self._is_in(fact.given, fact.allowed))
        return self._rare_values_aside(fact.column, text)

    def _one_flag(self, fact: facts.OneFlag) -> _Text:
        """The condition that some flags add up to 1, or to at most 1, and that in words."""
        op, how_many = ("<=", "at most") if fact.or_none else ("==", "exactly")
        total = _total([self._column(flag) for flag in fact.flags])
        when = f"{total} {op} 1"
        says = f"{how_many} one of {_names(fact.flags, ', ')} is set"
        return _Text("combinations", ("one flag", fact.flags[0]), when, says)

    def _place(self, fact: facts.Place) -> _Text:
        """The condition that a row's place is in one of the listed squares of a grid, and that in words."""
        row, column = (f"floor({self._column(name)} / {fact.degrees})" for name in (fact.latitude, fact.longitude))
        squares = [north * SQUARES_PER_ROW + east for north, east in fact.squares]
        says = f"`{fact.latitude}` and `{fact.longitude}` lie near a place where many people are"
        name = ("place", fact.latitude, fact.longitude)
        return _Text("combinations", name, f"{row} * {SQUARES_PER_ROW} + {column} in {squares}", says)

    def _nulls(self, fact: facts.Nulls) -> _Text:
        """The condition that a column is filled, or null, on the rows of a case, and that in words."""
        state, opposite = ("filled", "null") if fact.filled else ("null", "filled")
        is_state = Case(column=fact.column, values=(None,), negated=fact.filled)
        name = (state, fact.column, fact.case.column)
        if fact.case.negated and fact.case.values != (None,):
            # "Null unless declined" is asked of the filled rows, among which a broken one is not lost.
            others, rows = _opposite(fact.case), _opposite(is_state)
            when = self._is_case(others)
            if not when.startswith("coalesce"):
                when = f"coalesce({when}, false)"
            says = f"`{fact.column}` is {opposite} only where {_in_words(others)}"
            return self._rare_values_aside(others.column, _Text("nulls", name, when, says, self._is_case(rows)))
        says = f"`{fact.column}` is {state} where {_in_words(fact.case)}"
        return _Text("nulls", name, self._is_case(is_state), says, self._is_case(fact.case))

    def _order(self, fact: facts.Order) -> _Text:
        """The condition that one column never exceeds another, and that in words."""
        is_time = self._real.schema.kinds.get(fact.low, "time") == "time"
        loosely, strictly = ("no later than", "before") if is_time else ("at most", "less than")
        relation = strictly if fact.strict else loosely
        when = f"{self._column(fact.low)} {'<' if fact.strict else '<='} {self._column(fact.high)}"
        return _Text("order", ("order", fact.low, fact.high), when, f"`{fact.low}` is {relation} `{fact.high}`")

    def _different(self, fact: facts.Different) -> _Text:
        when = f"{self._column(fact.first)} != {self._column(fact.second)}"
        return _Text("order", ("different", fact.first, fact.second), when, f"`{fact.second}` is not `{fact.first}`")

    def _equal(self, fact: facts.Equal) -> _Text:
        when = f"{self._column(fact.result)} == {self._column(fact.source)}"
        return _Text("arithmetic", ("equal", fact.result, fact.source), when, f"`{fact.result}` equals `{fact.source}`")

    def _sum(self, fact: facts.Sum) -> _Text:
        """The condition that a column is the sum of others, within a tolerance, and that in words."""
        formula = " - ".join([" + ".join(map(self._column, fact.added)), *map(self._column, fact.subtracted)])
        in_words = " - ".join([_names(fact.added, " + "), *(f"`{name}`" for name in fact.subtracted)])
        when = _near(self._column(fact.result), formula, fact.tolerance)
        return _Text("arithmetic", ("sum", fact.result), when, f"`{fact.result}` is {in_words}")

    def _product(self, fact: facts.Product) -> _Text:
        """The condition that a column is a rate times others, within a tolerance, and that in words."""
        rate = [] if fact.rate == 1 else [number_text(fact.rate)]
        when = _near(self._column(fact.result), " * ".join([*rate, *map(self._column, fact.factors)]), fact.tolerance)
        says = f"`{fact.result}` is {' * '.join([*rate, _names(fact.factors, ' * ')])}"
        return _Text("arithmetic", ("product", fact.result), when, says)

    def _time_part(self, fact: facts.TimePart) -> _Text:
        """The condition that a column is a part of the row's time, such as its hour or date, and that in words."""
        result = self._column(fact.result)
        if fact.part == "date":
            when = f"0 <= time - {result} < {_DAY}"
        else:
            when = f"{result} == {_CLOCK[fact.part]}{f' + {fact.offset}' if fact.offset else ''}"
        return _Text("arithmetic", (fact.part, fact.result), when, f"`{fact.result}` is the {fact.part} of the row")

    def _grid(self, fact: facts.Grid) -> _Text:
        step = number_text(fact.step)
        says = f"`{fact.column}` is {'a whole number' if fact.step == 1 else f'a multiple of {step}'}"
        when = f"{self._column(fact.column)} % {step} == 0"
        return self._within(fact.case, _Text("grid", ("grid", fact.column), when, says))

    def _range(self, fact: facts.Range) -> _Text:
        """The condition that a number keeps to a range, on the rows of any case, and that in words."""
        column = self._column(fact.column)
        low, high = (None if end is None else number_text(end) for end in (fact.low, fact.high))
        if low is None:
            when, size = f"{column} <= {high}", f"at most {high}"
        elif high is None:
            when, size = f"{column} >= {low}", f"at least {low}"
        elif low == high:
            when, size = f"{column} == {low}", low
        else:
            when, size = f"{low} <= {column} <= {high}", f"from {low} to {high}"
        return self._within(fact.case, _Text("range", ("range", fact.column), when, f"`{fact.column}` is {size}"))

    def _business_days(self, fact: facts.BusinessDays) -> _Text:
        days_off = " or a ".join(name for day, name in enumerate(_WEEKDAYS) if day not in fact.weekdays)
        when = f"{self._weekday_of(fact.column)} in {list(fact.weekdays)}"
        says = f"`{fact.column}` is never on a {days_off}"
        return self._within(fact.case, _Text("grid", ("business days", fact.column), when, says))

    def _weekday_of(self, name: str) -> str:
        """An expression for the local weekday of a column of times, with 0 for Monday.

        `weekday()` reads only the row's time. That of another column is counted from 1970, a Thursday, which is 3.
        """
        if name == self._real.schema.roles["time"]:
            return "weekday()"
        seconds = self._real.column(name).values
        time = np.rint(seconds[np.isfinite(seconds)][:10_000] * SECOND).astype(np.int64)
        offsets = clock_for(time, self._real.schema.timezone).local(time) - time
        # With the summer's offset, a winter midnight is read as one in the morning, and so stays on its date.
        offset = int(offsets.max()) // SECOND if len(offsets) else 0
        local = f"({self._column(name)} + {offset})" if offset else self._column(name)
        return f"(floor({local} / {_DAY}) + 3) % 7"

    def _balance(self, fact: facts.Balance) -> _Text:
        """The condition that a running balance changes from row to row by its amount, and that in words."""
        column, amount = self._column(fact.column), self._column(fact.amount)
        if fact.debit:
            change = f"coalesce({amount}, 0) - coalesce({self._column(fact.debit)}, 0)"
            by = f"`{fact.amount}` less `{fact.debit}`"
        elif fact.signed_by:
            # A chain of `if ... else`, built from the inside. A value with no known sign gives null, and is not asked.
            change, by = "None", f"`{fact.amount}`, with the sign that `{fact.signed_by}` gives"
            for sign, term in ((0, "0"), (-1, f"-{amount}"), (1, amount)):
                if values := [value for value in fact.signs if fact.signs[value] == sign]:
                    change = f"{term} if {self._is_in(fact.signed_by, values)} else {change}"
        else:
            change, by = (amount, f"`{fact.amount}`") if fact.sign > 0 else (f"-{amount}", f"minus `{fact.amount}`")
        # A row that shows the balance before its own change differs from the last by that row's change.
        change = f"previous({change})" if fact.before else change
        when = _near(f"{column} - previous({column})", change, fact.tolerance)
        says = f"`{fact.column}` changes from row to row by {by}"
        return _Text("history", ("balance", fact.column), when, says, f"{_IS_ALONE} and previous({_IS_ALONE})")

    def _counter(self, fact: facts.Counter) -> _Text:
        column = self._column(fact.column)
        expected, says = f"previous({column}) + 1", f"`{fact.column}` rises by 1 with each row"
        if fact.start is not None:
            expected, says = f"coalesce({expected}, {fact.start})", f"{says}, from {fact.start}"
        return _Text("history", ("counter", fact.column), f"{column} == {expected}", says)

    def _milestone(self, fact: facts.Milestone) -> _Text:
        """The condition that some values keep their place in a history, and that in words."""
        is_case, in_words = self._is_case(fact.case), _in_words(fact.case)
        so_far = f"count(where={is_case})"
        when, applies, says = {
            "first": (f"count(past=True) == 0 and {so_far} == 1", is_case, "only on an entity's first row"),
            "last": (f"count(where={is_case}, past=True) == 0", f"{so_far} > 0", "only on an entity's last row"),
            "once": (f"{so_far} == 1", is_case, "at most once for an entity"),
            "start": (is_case, "count() == 1", "on every entity's first row"),
        }[fact.place]
        name = (fact.place, fact.case.column, *(() if fact.place == "start" else fact.case.values))
        return _Text("history", name, when, f"{in_words} {says}", applies)

    def _unique_key(self, fact: facts.UniqueKey) -> _Text:
        when = f"count(by=[{', '.join(map(self._column, fact.key))}]) == 1"
        return _Text("history", ("unique", *fact.key), when, f"no two rows have the same {_names(fact.key, ' and ')}")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _near(value: str, formula: str, tolerance: float) -> str:
    return f"abs({value} - ({formula})) <= {tolerance}"


def _total(terms: Sequence[str]) -> str:
    """Their sum, bracketed in halves where a plain one would nest too deep for the language."""
    if len(terms) <= 20:
        return " + ".join(terms)
    half = len(terms) // 2
    return f"({_total(terms[:half])}) + ({_total(terms[half:])})"


def _opposite(case: Case) -> Case:
    return case.model_copy(update={"negated": not case.negated})


def _names(columns: Iterable[str], between: str) -> str:
    return between.join(f"`{name}`" for name in columns)


def _listed(values: Sequence[str | None]) -> str:
    """Values as alternatives in a sentence, such as `"chip", "tap" or null`."""
    words = ["null" if value is None else _quoted(value) for value in values]
    if len(words) > _MOST_LISTED:
        named = _MOST_LISTED - 1
        words = [*words[:named], f"one of {len(words) - named} more"]
    *first, last = words
    return f"{', '.join(first)} or {last}" if first else last


def _in_words(case: Case) -> str:
    """The rows of a case as a clause, such as: `kind` is "fee" or "refund"."""
    if case.values == (None,):
        return f"`{case.column}` is {'filled' if case.negated else 'null'}"
    return f"`{case.column}` is {'not ' if case.negated else ''}{_listed(case.values)}"
