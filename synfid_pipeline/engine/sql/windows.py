"""Aggregates and history as window functions.

| The rows that are seen | The frame |
|---|---|
| A stretch of time | `RANGE`, over microseconds |
| A calendar period | The period's start is part of the partition |
| The last N | `ROWS`; or, if only some rows count, `RANGE` over a running count of those |
| Another key's rows; only the earlier rows that count | As above, with each row there twice (`Steps.doubled`) |

A `Node` is the call, such as `sum(amount)`, and its `Span` says which rows it sees: their key, window and filter. A row
*counts* if it passes the filter. `sql(template, x=...)` fills a template, and `steps` holds the query's columns.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Protocol

from sqlglot import exp

from ...tables.units import DAY, HOUR, SECOND
from ..kernels.arithmetic import ROUNDING
from ..kernels.functions import SHRINK, SQUARABLE
from ..nodes import Node, Span
from .columns import SqlColumns
from .dialects import Sql, number
from .steps import POSITION, ascending

_MOST_ROWS = 10**10
"""More than any one group has."""

Frame = Callable[[Sql, str], Sql]
"""Gives a column with an aggregate over some rows. It takes the aggregate, and a name for it."""


class Arguments(Protocol):
    """Translates what is within a window function: its argument, keys and filter. Those may hold windows again."""

    number: Callable[[Node], Sql]
    truth: Callable[[Node], Sql]

    def comparable(self, node: Node, other: Node | None = None) -> Sql: ...
    def sort_keys(self, column: str) -> list[Sql]: ...
    def is_whole(self, node: Node) -> bool: ...


@dataclass
class _Groups:
    """The groups that a span cuts the table into."""

    partition: list[Sql]
    order: list[exp.Ordered]
    """By time and then, if the span needs it, so that no two rows are equal."""
    counts: Sql | None
    """The condition for a row to be seen. None is every row."""
    title: str


class Windows:
    """Translates window functions to SQL, on the table that `columns` reads."""

    def __init__(self, columns: SqlColumns, values: Arguments) -> None:
        self.columns, self.values = columns, values
        self.sql, self.steps = columns.sql, columns.steps

    @property
    def time(self) -> Sql:
        return self.columns.time

    def aggregate(self, node: Node, span: Span) -> Sql:
        """Any window function but `previous`, as a double."""
        if node.op == "since_previous":
            return self._seconds_since(self.previous(self.time, span))
        if node.args:
            typed = self.values.comparable if node.op == "distinct" else self.values.number
            argument = self.steps.named(typed(node.args[0]), "argument")
        else:
            argument = self.time
        # A row needs a second copy if others see it under another key, or if it looks at the last few before its time.
        twice = span.crosses or bool(span.last and span.past)
        with self._groups(span, argument, twice=twice, ordered=bool(span.last), sees_itself=True) as groups:
            if span.last:
                result = self._of_last(node, self._counted(argument, groups), groups, span, span.last)
            else:
                result = self._statistic(node, self._counted(argument, groups), self._time_frame(groups, span))
        return self._null_without_key(result, span)

    def previous(self, value: Sql, span: Span) -> Sql:
        """The value on the last earlier row that is in the window and counts."""
        value = self.steps.named(value, "argument")
        twice = span.crosses or span.past or span.where is not None
        with self._groups(span, value, twice=twice, ordered=True, sees_itself=False) as groups:
            if twice:
                # A row that counts starts a run, which lasts until the next. It is the only one in it that counts.
                run = exp.Window(partition_by=[part.copy() for part in (*groups.partition, self._rank(groups))])
                frame, template = self._frame(run, f"{groups.title}_previous"), "MAX(x)"
            else:
                frame, template = self._frame(_window(groups, groups.order), f"{groups.title}_previous"), "LAG(x)"
            result = frame(self.sql(template, x=self._counted(value, groups)), "previous")
            if span.window is not None:
                then = frame(self.sql(template, x=self._counted(self.time, groups)), "previous_time")
                template = "CASE WHEN t - earlier <= size THEN x END"
                result = self.sql(template, t=self.time, earlier=then, size=span.window, x=result)
        if span.last == 1 and not span.past:  # The row itself is then the last one, and leaves no room for another.
            template = "CASE WHEN NOT COALESCE(sees_itself, FALSE) THEN x END"
            result = self.sql(template, sees_itself=self._sees_itself(span), x=result)
        return self._null_without_key(result, span)

    @contextmanager
    def _groups(self, span: Span, argument: Sql, *, twice: bool, ordered: bool, sees_itself: bool) -> Iterator[_Groups]:
        """Yields the partition, order and filter of the span's windows over `argument`.

        Args:
            twice: Within the block each row is there twice: once to look, under its key `ours`, and once to be seen,
                under `theirs`. No other window can be taken meanwhile, so all that needs one is worked out first.
            ordered: Rows of equal times get an order.
            sees_itself: In that order, a row comes into its own window.
        """
        keys, time = self._keys(span), self.time
        period = [self._period(span.calendar)] if span.calendar else []
        # Whether a row counts in the windows that it is in. None if all do.
        counts = self.steps.named(self.values.truth(span.where), "counts") if span.where else None
        if span.past and span.window == 0:  # Not every dialect accepts a frame that ends before it starts.
            counts = exp.false()
        ties = [key for name in span.ties for key in self.values.sort_keys(name)] if ordered else []
        order = [time, *ties, POSITION] if ordered else [time]

        needs = [argument, *order, *period, *(side for key in keys for side in key), counts or time]
        with self.steps.doubled(needs) if twice else nullcontext() as is_seen:
            partition = [ours for ours, _ in keys]
            if is_seen:  # A column that is true in the copy that is seen. Only that copy counts.
                either = "CASE WHEN is_seen THEN theirs ELSE ours END"
                partition = [
                    ours if ours == theirs else self.sql(either, is_seen=is_seen, theirs=theirs, ours=ours)
                    for ours, theirs in keys
                ]
                counts = self.sql("is_seen AND x", is_seen=is_seen, x=counts) if counts else is_seen
                if ordered and span.past:
                    order.insert(1, is_seen)  # A row looks before any row of its time is seen.
                elif ordered:
                    order.append(self.sql("NOT x", x=is_seen) if sees_itself else is_seen)
            partition = [self.steps.named(key, "key") for key in partition]
            partition += [*period, self._apart(partition)]
            yield _Groups(partition, [ascending(key) for key in order], counts, _title(span))

    def _keys(self, span: Span) -> list[tuple[Sql, Sql]]:
        """Each part of the key, on the row that looks and on the rows that are seen."""
        comparable, named = self.values.comparable, self.steps.named
        return [
            (named(comparable(ours, theirs), "key"), named(comparable(theirs, ours), "key"))
            for ours, theirs in zip(span.ours, span.theirs, strict=True)
        ]

    def _period(self, calendar: str) -> Sql:
        """A column with the start of each row's day, week or month."""
        return self.steps.named(self.columns.clocks.period_start(self.columns.wall_clock, calendar), calendar)

    def _apart(self, keys: list[Sql]) -> Sql:
        """Gives each dropped row, and each with a null key, a group of its own: together they could be a huge one."""
        lacks = exp.or_(*(self.sql("x IS NULL", x=part) for part in (self.time, *self._nullable(keys))))
        return self.steps.named(self.sql("CASE WHEN lacks THEN x END", lacks=lacks, x=POSITION), "apart")

    def _nullable(self, keys: list[Sql]) -> list[Sql]:
        """The keys that may be null: all but the entity, as a row without one is dropped anyway."""
        entity = self.columns.text(self.columns.reading.columns["entity"])
        return [key for key in keys if key != entity]

    def _null_without_key(self, value: Sql, span: Span) -> Sql:
        """The value, null on the rows where a part of the span's key is null."""
        keys = self._nullable([ours for ours, _ in self._keys(span)])
        if not keys:
            return value
        has_key = exp.and_(*(self.sql("NOT x IS NULL", x=key) for key in keys))
        return self.sql("CASE WHEN has_key THEN x END", has_key=has_key, x=value)

    def _sees_itself(self, span: Span) -> Sql:
        """The condition that a row passes the span's filter and is in the group that it looks at."""
        conditions = [self.sql("a = b", a=ours, b=theirs) for ours, theirs in self._keys(span) if ours != theirs]
        return exp.and_(self.values.truth(span.where) if span.where else exp.true(), *conditions)

    def _counted(self, value: Sql, groups: _Groups) -> Sql:
        """The value, null on the rows that do not count, which every aggregate then skips."""
        return self.sql("CASE WHEN counts THEN x END", counts=groups.counts, x=value) if groups.counts else value

    def _frame(self, window: exp.Window, title: str) -> Frame:
        """The function that adds a column with an aggregate over this window. `title` names the window."""
        return lambda aggregate, name: self.steps.over(window, aggregate, name, title)

    def _time_frame(self, groups: _Groups, span: Span) -> Frame:
        """The frame of the span's stretch of time, with all rows at this row's time or, for the past, none."""
        extent = _extent("RANGE", span.window, stops_before=span.past and span.window != 0)
        title = f"{groups.title}_{span.calendar or _duration(span.window)}{'_past' if span.past else ''}"
        return self._frame(_window(groups, groups.order[:1], extent), title)

    def _rank(self, groups: _Groups) -> Sql:
        """How many rows that count the group has up to this one."""
        frame = self._frame(_window(groups, groups.order, _extent("ROWS", None)), f"{groups.title}_in_order")
        return frame(self.sql("COUNT(x)", x=self._counted(self.time, groups)), "rank")

    def _of_last(self, node: Node, value: Sql, groups: _Groups, span: Span, last: int) -> Sql:
        """The node's aggregate of `value` over the `last` rows that count, within the span's window."""
        if groups.counts:
            window = _window(groups, [ascending(self._rank(groups))], _extent("RANGE", last - 1))
        else:
            window = _window(groups, groups.order, _extent("ROWS", last - 1))
        of_last = self._statistic(node, value, self._frame(window, f"{groups.title}_last_{last}"))
        if span.window is None:
            return of_last
        # The window and the last rows both end at this row, so one of the two holds the other.
        in_time = self._time_frame(groups, span) if span.past else self._time_frame_to_row(groups, span.window)
        return self.sql(
            "CASE WHEN in_window > n THEN of_last ELSE of_window END",
            in_window=in_time(self.sql("COUNT(x)", x=self._counted(self.time, groups)), "count"),
            n=last,
            of_last=of_last,
            of_window=self._statistic(node, value, in_time),
        )

    def _time_frame_to_row(self, groups: _Groups, size: int) -> Frame:
        """From all rows at the window's start up to this row, without the later rows of the same time.

        The order is one long decimal: the time, and the row's rank in its low digits. Ranks fill under half of a
        microsecond's room, so going back by the window and one more half reaches the start's rows and no others.
        """
        place = self.sql(
            "CAST(CAST(t AS DECIMAL(19, 0)) * room + n AS DECIMAL(38, 0))",
            t=self.time,
            room=2 * _MOST_ROWS,
            n=self._rank(groups),
        )
        extent = _extent("RANGE", (2 * size + 1) * _MOST_ROWS)
        window = _window(groups, [ascending(self.steps.named(place, "time_and_rank"))], extent)
        return self._frame(window, f"{groups.title}_{_duration(size)}_to_this_row")

    def _statistic(self, node: Node, value: Sql, frame: Frame) -> Sql:
        """The node's aggregate of `value` over the rows of a frame."""

        def of(function: str) -> Sql:
            return frame(self.sql(f"{function}(x)", x=value), function)

        match node.op:
            case "count":
                return self.sql("CAST(x AS DOUBLE)", x=of("COUNT"))
            case "min" | "max":
                return of(node.op.upper())
            case "since_first":
                return self._seconds_since(of("MIN"))
            case "sum":
                return self._total(node, value, frame)
            case "mean":
                return self.sql("total / NULLIF(n, 0)", total=self._total(node, value, frame), n=of("COUNT"))
            case "std":  # Equal values must give 0, and not what rounding leaves.
                high, low = of("MAX"), of("MIN")
                template = "CASE WHEN high > low THEN deviation WHEN n > 1 THEN 0 END"
                deviation = self._deviation(value, frame, self.sql("GREATEST(high, -low)", high=high, low=low))
                return self.sql(template, high=high, low=low, deviation=deviation, n=of("COUNT"))
            case "distinct":
                gather, finish = self.sql.distinct
                gathered = frame(self.sql(gather, x=value), "distinct")
                return self.sql("CAST(x AS DOUBLE)", x=self._finished(finish, gathered))
            case _:
                gather, finish = self.sql.quantile
                gathered = frame(self.sql(gather, x=value, q=node.value), "quantile")
                return self._finished(finish, gathered, q=node.value)

    def _deviation(self, value: Sql, frame: Frame, largest: Sql) -> Sql:
        """The sample deviation of `value` over a frame, whose `largest` size may be too large to square.

        Databases abort on that. So, as in the engine, such a frame's deviation comes from shrunken values.
        """
        as_it_is = self.sql("STDDEV_SAMP(CASE WHEN ABS(x) < squarable THEN x END)", x=value, squarable=SQUARABLE)
        shrunken = self.sql(
            "STDDEV_SAMP(CASE WHEN ABS(x) < 1 THEN 0 WHEN ABS(x) < CAST('Infinity' AS DOUBLE) THEN x / shrink END)",
            x=value,
            shrink=SHRINK,
        )
        return self.sql(
            "CASE WHEN largest < squarable THEN as_it_is ELSE shrunken * shrink END",
            largest=largest,
            squarable=SQUARABLE,
            as_it_is=frame(as_it_is, "deviation"),
            shrunken=frame(shrunken, "shrunken_deviation"),
            shrink=SHRINK,
        )

    def _finished(self, template: str, gathered: Sql, **parts: float) -> Sql:
        """A column with the answer that `template` makes of a window's `gathered` values.

        It is made at once, so that later steps need not carry those along.
        """
        return self.steps.named(self.sql(template, x=gathered, **parts), gathered.name.rpartition("_")[0])

    def _total(self, node: Node, value: Sql, frame: Frame) -> Sql:
        """The sum of `value` over the frame. It is 0 over no rows, and where only rounding is left: 0.1 + 0.2 - 0.3."""
        total = frame(self.sql("SUM(x)", x=value), "sum")
        if self.values.is_whole(node.args[0]):
            return self.sql("COALESCE(x, 0)", x=total)
        size = frame(self.sql("SUM(ABS(x))", x=value), "sum_of_sizes")
        return self.sql("CASE WHEN ABS(x) > rounding * size THEN x ELSE 0 END", x=total, rounding=ROUNDING, size=size)

    def _seconds_since(self, earlier: Sql) -> Sql:
        return self.sql("CAST(t - earlier AS DOUBLE) / 1000000", t=self.time, earlier=earlier)


def _window(groups: _Groups, order: list[exp.Ordered], extent: exp.WindowSpec | None = None) -> exp.Window:
    """The window over the groups' partition, in this order and with this extent."""
    partition = [key.copy() for key in groups.partition]
    return exp.Window(partition_by=partition, order=exp.Order(expressions=[key.copy() for key in order]), spec=extent)


def _extent(kind: str, back: int | None, *, stops_before: bool = False) -> exp.WindowSpec:
    """A frame of the kind ROWS or RANGE, from `back` before the row, or from the start for None.

    It ends at the row or, with `stops_before`, 1 before it.
    """
    start = "UNBOUNDED" if back is None else number(back)
    end = {"end": number(1), "end_side": "PRECEDING"} if stops_before else {"end": "CURRENT ROW"}
    return exp.WindowSpec(kind=kind, start=start, start_side="PRECEDING", **end)


def _title(span: Span) -> str:
    """The span's key as part of a name, such as `by_merchant`."""
    parts = [node.value if node.op == "column" else node.op for node in span.theirs]
    return f"by_{'_'.join(parts)[:24] or 'nothing'}"


def _duration(microseconds: int | None) -> str:
    """A window's length as part of a column's name, such as `30m`."""
    if microseconds is None:
        return "ever"
    for unit, size in {"d": DAY, "h": HOUR, "m": 60 * SECOND, "s": SECOND}.items():
        if microseconds % size == 0:
            return f"{microseconds // size}{unit}"
    return f"{microseconds}us"
