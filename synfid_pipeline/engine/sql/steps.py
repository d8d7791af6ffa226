"""A query as a chain of named steps. Each passes on every column of the one before it, and adds some.

The table is never joined with itself, so it is read once, and needs no key.

A step is one common table expression. A `hint` is the stem of a new column's name.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlglot import exp

from .dialects import Dialect, Sql

POSITION = exp.column("input_position")
_INPUT = "synfid_input"


@dataclass(eq=False)
class _Step:
    name: str
    columns: dict[str, Sql] = field(default_factory=dict)
    windows: dict[exp.Window, str] = field(default_factory=dict)
    """With their names."""
    within: "_Doubling | None" = None
    copies: str | None = None
    """If it gives each row twice, the name of the column that tells the two apart."""
    keeps: Sql | None = None
    """If it drops rows, the condition for those that stay."""


@dataclass(eq=False)
class _Doubling:
    """The two steps between which each row is there twice."""

    start: _Step
    end: _Step
    is_seen: Sql


class Steps:
    """Places each new column in the earliest step that can compute it.

    Each window has a step of its own, unless the steps are `merged`. A step then takes all that it can compute.
    A table with a `row_number` column has its rows in that order, and passes on only the columns that are asked for.
    """

    def __init__(self, dialect: Dialect, row_number: str | None, *, merged: bool = False) -> None:
        """Begin with one step, which gives each of the table's rows its position: from `row_number`, if it has one."""
        self._dialect, self._merged = dialect, merged
        self._uses: Counter[str] = Counter()
        first = _Step("synfid_rows")
        if row_number:
            first.columns[POSITION.name] = exp.column(dialect.identifier(row_number), _INPUT)
        else:
            first.columns = {"input_row": dialect(dialect.whole_row), POSITION.name: dialect(dialect.position)}
        self._steps = [first]
        self._step_of = dict.fromkeys(first.columns, first)
        self._names: dict[tuple[Sql, exp.Window | None, _Doubling | None], str] = {}
        self._doublings: list[_Doubling] = []
        self._open: _Doubling | None = None

    def __len__(self) -> int:
        return len(self._steps)

    def cell(self, column: str) -> Sql:
        """A column of the table, as it is there."""
        source = exp.column(self._dialect.identifier(column), _INPUT)
        if (source, None, None) not in self._names:
            self._names[source, None, None] = self._add(source.copy(), f"{column}_cell", self._steps[0])
        return exp.column(self._names[source, None, None])

    def named(self, value: Sql, hint: str) -> Sql:
        """A column with this value, so that it is written once however often it is used."""
        is_short = isinstance(value, exp.Column | exp.Literal | exp.Boolean | exp.Null)
        return value if is_short else self._placed(value, None, hint, "values")

    def over(self, window: exp.Window, aggregate: Sql, hint: str, title: str) -> Sql:
        """A column with an aggregate over a window. `title` names the window, should it be new."""
        return self._placed(aggregate, window, hint, title)

    @contextmanager
    def doubled(self, needs: Iterable[Sql]) -> Iterator[Sql]:
        """Within this, each row is there twice: once to look at a window, and once to be seen in one.

        The two copies can then have other keys, or other places among equal times.

        Args:
            needs: All that will be read within.

        Yields:
            The condition that holds for the copy that is seen, which is dropped on leaving.
        """
        earliest = self._earliest(needs)
        usable = [doubling for doubling in self._doublings if self._steps.index(doubling.start) >= earliest]
        self._open = usable[0] if usable else self._new_doubling()
        yield self._open.is_seen
        self._open = None

    def select(self, table: exp.Table, results: list[Sql], *, ordered: bool = True) -> exp.Select:
        """The whole query, which selects the `results` from the last step. If `ordered`, rows keep their order."""
        query = exp.select(*results, copy=False)
        source = exp.alias_(table, _INPUT, table=True)
        for step in self._steps:
            query.with_(step.name, as_=self._body(step).from_(source, copy=False), copy=False)
            source = exp.table_(step.name)
        query.from_(source, copy=False)
        position = exp.column(POSITION.name, self._steps[-1].name)  # A bare name could be that of a result.
        return query.order_by(ascending(position), copy=False) if ordered else query

    def _body(self, step: _Step) -> exp.Select:
        """A step's SELECT, without its FROM: the columns so far, and its new ones."""
        passed_on = [] if step is self._steps[0] else [exp.Star()]
        body = exp.select(*passed_on, *(exp.alias_(value, name) for name, value in step.columns.items()), copy=False)
        for window, name in step.windows.items():
            definition = window.copy()
            definition.set("this", exp.to_identifier(name))
            body.append("windows", definition)
        if step.copies:
            both = exp.values([(False,), (True,)], alias="copies", columns=[step.copies])
            body.join(both, join_type="cross", copy=False)
        if self._dialect.inlines_steps and not step.windows:
            body.offset(0, copy=False)  # The planner does not look through an OFFSET.
        return body.where(step.keeps, copy=False)

    def _new_doubling(self) -> _Doubling:
        """Add two steps, between which each row is there twice: once to look, and once to be seen."""
        is_seen = exp.column(self._unique("is_seen"))
        start = _Step(self._unique("each_row_twice"), copies=is_seen.name)
        end = _Step(self._unique("each_row_once"), keeps=exp.not_(is_seen))
        self._steps += [start, end]
        self._step_of[is_seen.name] = start
        self._doublings.append(_Doubling(start, end, is_seen))
        return self._doublings[-1]

    def _placed(self, value: Sql, window: exp.Window | None, hint: str, title: str) -> Sql:
        """The column that holds the value, over `window` if given. `hint` names a new one, and `title` its step."""
        outside = self._names.get((value, window, None))
        if outside and self._open and not window and self._index(outside) < self._steps.index(self._open.start):
            return exp.column(outside)
        if (value, window, self._open) not in self._names:
            step = self._step_for(value, window, title)
            column = value.copy()
            if window:
                if window not in step.windows:
                    step.windows[window] = self._unique(title) if self._merged else "w"
                column = exp.Window(this=column, alias=exp.to_identifier(step.windows[window]), over="OVER")
            self._names[value.copy(), window, self._open] = self._add(column, hint, step)
        return exp.column(self._names[value, window, self._open])

    def _step_for(self, value: Sql, window: exp.Window | None, title: str) -> _Step:
        """The first step that can compute the value over `window`, or else a new one named after `title`."""
        windows = [window] if window else []
        earliest = self._earliest([value, *windows])
        for step in self._steps[earliest:]:
            # Unless steps are merged, each has one window. While rows are doubled, only the steps in that stretch do.
            suits_window = self._merged or list(step.windows) == windows
            if suits_window and step.within is self._open and not step.copies:
                return step
        step = _Step(self._unique("step" if self._merged else title), within=self._open)
        self._steps.insert(self._steps.index(self._open.end) if self._open else len(self._steps), step)
        return step

    def _earliest(self, expressions: Iterable[Sql]) -> int:
        """The position of the first step that has all the columns which these read."""
        names = {column.name for expression in expressions for column in expression.find_all(exp.Column)}
        return 1 + max((self._index(name) for name in names & self._step_of.keys()), default=0)

    def _index(self, column: str) -> int:
        """The position of the step that computes a column. From outside, a doubling's are as late as its last."""
        step = self._step_of[column]
        if step.within and step.within is not self._open:
            return self._steps.index(step.within.end) - 1
        return self._steps.index(step)

    def _add(self, value: Sql, hint: str, step: _Step) -> str:
        """Add a column with this value to the step, and return its name."""
        name = self._unique(hint)
        step.columns[name] = value
        self._step_of[name] = step
        return name

    def _unique(self, hint: str) -> str:
        """A new plain name, made of the hint and a number, which also keeps it from being a keyword."""
        stem = "_".join(re.findall("[a-z0-9]+", hint.lower()))[:50]
        stem = stem if stem[:1].isalpha() else f"column_{stem}"
        self._uses[stem] += 1
        return f"{stem}_{self._uses[stem]}"


def ascending(value: Sql) -> exp.Ordered:
    """The value as a term of ORDER BY, with nulls last, which the dialects do not agree on by themselves."""
    return exp.Ordered(this=value.copy(), nulls_first=False)
