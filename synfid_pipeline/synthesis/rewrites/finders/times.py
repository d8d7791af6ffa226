"""Finds for each further column of times what it is best measured from, and which others it never passes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from ....compiled import Flags, Floats
from ....schema.invariants.facts import BusinessDays, Order
from ....tables.units import DAY
from ...rows import value_changes
from ..calendars import DAY_SECONDS, EVERY_DAY, Calendar
from ..computed import numbers_of
from ..limits import TOO_HIGH, TOO_LOW, Group, extreme_of_group
from ..times import OFFSET, TIME_OF_DAY, Offset, Origin, Strictness, TimeLimit
from .calendars import calendar_of
from .cases import NEARLY_ALL, Cases
from .plan import Plan, Proposal, StandIn
from .values import group_of, sample_rows, special_rows

Side = Literal["after", "before"]
_ABOUT_AS_STEADY = 1.25
"""Of origins whose offsets spread at most this much more than the steadiest one's, the nearest is taken."""
_CUT_OFFS = np.array([0, *np.arange(-23, 24) * 3600, *np.arange(1, 31) * -DAY_SECONDS])
"""Shifts of an origin, in seconds: to an hour of the day, or to a day of the week or the month."""
_STRANGE_HOURS = 0.05
"""A column keeps hours of its own if an offset would put this share of its times at hours that it hardly has."""


@dataclass(frozen=True)
class _Times:
    """A column of times, or with the name None the rows' own."""

    name: str | None
    seconds: Floats
    """(rows,), with NaN for a marker as for a null."""
    markers: tuple[float, ...] = ()

    @classmethod
    def of(cls, plan: Plan, name: str) -> Self:
        """A real column of times, with its markers, such as 9999-12-31, set apart and made NaN."""
        values, is_special = plan.real.columns[name].values, special_rows(plan, name)
        return cls(name, np.where(is_special, np.nan, values), tuple(np.unique(values[is_special]).tolist()))

    @property
    def is_usual(self) -> Flags:
        return np.isfinite(self.seconds)


class _Link(NamedTuple):
    """How a column lies to a possible origin, in seconds."""

    origin: Origin
    spread: float
    """How much the offset varies."""
    distance: float
    """The offset's median size."""


def find_times(plan: Plan) -> None:
    """Have each further column of times drawn as an offset from another time, as a delivery is from its payment.

    As in Prim's spanning tree, the column that keeps closest to a settled one is settled next.
    """
    columns = [_Times.of(plan, name) for name in plan.columns("time")]
    columns = [column for column in columns if plan.has_enough_people(column.is_usual, column.name)]
    waiting = {column.name: column for column in columns if column.name and plan.can_make(column.name)}
    groups = {name: group_of(plan, name) for name in waiting}

    def usable_for(name: str, others: list[_Times]) -> list[_Times]:
        return [other for other in others if plan.can_make(name, [other.name])]

    # The row's own time, and the columns that no rewrite can claim, are settled from the start.
    newly_settled = [_Times(None, numbers_of(plan.real, None))]
    newly_settled += [column for column in columns if column.name not in waiting]
    settled: list[_Times] = []
    links: dict[str, list[_Link]] = {name: [] for name in waiting}
    while waiting:
        for name, column in waiting.items():
            for other in usable_for(name, newly_settled):
                links[name] += _links(plan, column, groups[name], other)
        settled += newly_settled

        # A column that is constant in a group waits for the others, since it must keep clear of all the group's rows.
        best = {name: _best(links[name]) for name in waiting}
        name = min(waiting, key=lambda name: (groups[name] is not None, best[name].spread, best[name].distance))
        column = waiting.pop(name)
        plan.add(_offset(plan, name, column, groups[name], best[name], usable_for(name, settled)))
        newly_settled = [column]


def _links(plan: Plan, column: _Times, group: Group | None, other: _Times) -> list[_Link]:
    """The ways to count a time from another: from its own row's, or from the latest in its group.

    Each comes with how much the offset then varies, and its usual size.
    """
    sample = sample_rows(column.is_usual)
    if np.mean(other.is_usual[sample]) < 0.5:
        return []
    links = []
    origins = [Origin(other.name), Origin(other.name, "greatest")] if group else [Origin(other.name)]
    for origin in origins:
        origin_seconds = extreme_of_group(other.seconds, plan.real, group, origin.of_group)
        offsets = (column.seconds - origin_seconds)[sample]
        spread = _spread(offsets)
        has_only_dates = not np.any(column.seconds[sample] % DAY_SECONDS)
        if has_only_dates:  # Terms of 14, 30 or 60 days are steady too, so each further term counts as one day.
            terms = _effective_count(np.ceil(offsets / DAY_SECONDS))
            spread = min(spread, DAY_SECONDS * (terms - 1))
        links.append(_Link(origin, spread, float(np.nanmedian(np.abs(offsets)))))
    return links


def _best(links: list[_Link]) -> _Link:
    """Of the links whose offsets vary about least, the one to the nearest origin."""
    steadiest = min(link.spread for link in links)
    return min((link for link in links if link.spread <= _ABOUT_AS_STEADY * steadiest), key=lambda link: link.distance)


def _effective_count(values: Floats) -> float:
    """About how many distinct values matter: one over the chance that two are equal, or infinity if none are."""
    _, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    all_pairs = counts.sum() * (counts.sum() - 1)
    equal_pairs = np.sum(counts * (counts - 1))
    return float(all_pairs / equal_pairs) if equal_pairs else np.inf


def _spread(seconds: Floats) -> float:
    """The width of the middle 80% of the values."""
    low, high = np.nanquantile(seconds, [0.1, 0.9])
    return float(high - low)


@dataclass(frozen=True)
class _Placed:
    """A column of times on its calendar."""

    times: _Times
    calendar: Calendar
    group: Group | None
    clock_step: float | None
    """Of its time of day, if that is drawn apart."""

    @cached_property
    def position(self) -> Floats:
        """(rows,): the index, among the moments that the calendar allows, of the latest at or before each time."""
        return self.calendar.down(self.times.seconds)

    @cached_property
    def clock(self) -> Floats:
        """(rows,): the time of day if that is drawn apart, and else 0."""
        return self.times.seconds % DAY_SECONDS if self.clock_step else np.zeros(len(self.times.seconds))


def _offset(
    plan: Plan, name: str, column: _Times, group: Group | None, link: _Link, others: list[_Times]
) -> Proposal | None:
    """Propose a column of times as an offset on its calendar, within the limits that other times set.

    Args:
        group: The rows that share one value of the column, if any do.
        link: Its best origin.
        others: The times that are settled before it, of which the origin is one.

    Returns:
        None if the model may as well draw the column as it is, as it may a date of birth.
    """
    origin = next(other for other in others if other.name == link.origin.column)
    origin_seconds = extreme_of_group(origin.seconds, plan.real, group, link.origin.of_group)
    placed = _on_calendar(plan, name, column, group, origin_seconds)
    calendar = placed.calendar
    after = tuple(limit for other in others if (limit := _limit(plan, placed, other, "after")))
    before = tuple(limit for other in others if (limit := _limit(plan, placed, other, "before")))
    open_days = tuple(
        (fact.case, fact.weekdays)
        for fact in plan.facts(BusinessDays)
        if fact.column == name and fact.case and plan.can_make(name, [fact.case.column])
    )

    exact = _exact_origin(plan, placed, others)
    is_offset_steadier = _ABOUT_AS_STEADY * _spread(column.seconds - origin_seconds) < _spread(column.seconds)
    has_origin = exact or is_offset_steadier or after or before
    has_closed_days = calendar.weekdays != EVERY_DAY or calendar.day_of_month or open_days
    if not (has_origin or has_closed_days):
        return None

    is_habit = not exact and _is_habit(plan, placed, placed.position - calendar.down(origin_seconds))
    offset = Offset(
        column=name,
        calendar=calendar,
        origin=(exact or link.origin) if has_origin and not is_habit else None,
        group=group,
        after=after,
        before=before,
        clock_step=placed.clock_step,
        open_days=open_days,
        markers={other.name: other.markers for other in others if other.name and other.markers},
    )
    return _proposal(plan, offset, placed)


def _on_calendar(plan: Plan, name: str, column: _Times, group: Group | None, origin_seconds: Floats) -> _Placed:
    """The column with its calendar. If it is monthly or keeps hours of its own, the time of day is drawn apart."""
    calendar = calendar_of(plan, name, column.is_usual)
    if calendar.step < DAY_SECONDS and (calendar.day_of_month or _keeps_own_hours(column, origin_seconds)):
        return _Placed(column, calendar._replace(step=DAY_SECONDS), group, clock_step=calendar.step)
    return _Placed(column, calendar, group, clock_step=None)


def _exact_origin(plan: Plan, placed: _Placed, others: list[_Times]) -> Origin | None:
    """An origin and a cut-off from which nearly all dates have one offset, as the end of a payment's month has."""
    if placed.calendar.step != DAY_SECONDS:
        return None
    sample = sample_rows(placed.times.is_usual)
    for other in others:
        origins = extreme_of_group(other.seconds, plan.real, placed.group, "least")[sample]
        # (cut-offs, sampled rows). An offset that nearly all rows have is also their median.
        offsets = placed.position[sample] - placed.calendar.down(origins + _CUT_OFFS[:, None])
        medians = np.sort(offsets, axis=1)[:, [len(sample) // 2]]
        share_at_median = np.mean(offsets == medians, axis=1)
        if share_at_median.max() >= NEARLY_ALL:
            return Origin(other.name, shift=float(_CUT_OFFS[share_at_median.argmax()]))
    return None


def _proposal(plan: Plan, offset: Offset, placed: _Placed) -> Proposal:
    """Propose a time as an offset from its origin, with its time of day, and the rows that break its limits."""
    # (rows,): each time's position in its calendar's steps, and any time of day that is drawn apart.
    column, position, clock = placed.times, placed.position, placed.clock
    limits = offset.limits(plan.real, np.nan_to_num(clock))
    is_special = np.isfinite(plan.real.columns[offset.column].values) & ~column.is_usual
    others = {TOO_LOW: position < limits.low, TOO_HIGH: position > limits.high}
    cases = Cases.of(plan, offset.column, special=is_special, others=others)
    stand_ins = {OFFSET: StandIn.of_numbers(position - offset.origins(plan.real))}
    if offset.clock_step:
        stand_ins[TIME_OF_DAY] = StandIn.of_numbers(clock.round(6))
    reads = [
        offset.origin.column if offset.origin else None,
        offset.group.column if offset.group else None,
        *(limit.column for limit in (*offset.after, *offset.before)),
        *(case.column for case, _ in offset.open_days),
    ]
    return cases.proposal(offset, reads, stand_ins)


def _limit(plan: Plan, placed: _Placed, other: _Times, side: Side) -> TimeLimit | None:
    """The strictest limit by which the column is always `after`, or `before`, the `other`.

    None if over 1% of the rows break even the loosest, or if the two columns' ranges keep them apart anyway.
    """
    column, position, calendar = placed.times, placed.position, placed.calendar
    is_compared = column.is_usual & other.is_usual
    if not plan.has_enough_people(is_compared, column.name, other.name):
        return None
    low, high = (other, column) if side == "after" else (column, other)
    is_invariant = any(
        (plan.operand(order.low), plan.operand(order.high)) == (low.name, high.name) for order in plan.facts(Order)
    )
    # Dates of birth lie before every payment, and need no limit to stay there.
    if not is_invariant and np.nanmax(low.seconds) < np.nanmin(high.seconds):
        return None

    tightest: Literal["least", "greatest"] = "greatest" if side == "after" else "least"
    seconds = extreme_of_group(other.seconds, plan.real, placed.group, tightest) - placed.clock

    def breaks(strictness: Strictness) -> Flags:
        limit = TimeLimit(other.name, strictness)
        if side == "after":
            return np.asarray(position < limit.earliest(seconds, calendar))
        return np.asarray(position > limit.latest(seconds, calendar))

    broken_anyway = breaks("or within a step")
    if not is_invariant and broken_anyway[is_compared].mean() > 1 - NEARLY_ALL:
        return None
    for strictness in ("strictly", "or equal"):
        # An order that an invariant states holds to the second, and rows that break it are drawn as cases.
        if (is_invariant and strictness == "or equal") or not np.any(breaks(strictness) & ~broken_anyway):
            return TimeLimit(other.name, strictness)
    return TimeLimit(other.name, "or within a step")


def _keeps_own_hours(column: _Times, origin: Floats) -> bool:
    """Whether the column keeps to some hours, as a nightly batch does, that an offset from the origin would miss."""
    is_known = column.is_usual & np.isfinite(origin)
    seconds, origin = column.seconds[is_known], origin[is_known]
    # Give each row the offset of a distant one, as drawing offsets would, and see where the times then fall.
    with_another_offset = origin + np.roll(seconds - origin, len(seconds) // 2)

    def count_by_hour(times: Floats) -> np.ndarray:
        return np.bincount((times // 3600 % 24).astype(int), minlength=24)

    real, moved = count_by_hour(seconds), count_by_hour(with_another_offset)
    is_strange_hour = real < moved / 4
    return bool(moved[is_strange_hour].sum() > _STRANGE_HOURS * len(seconds))


def _is_habit(plan: Plan, placed: _Placed, offsets: Floats) -> bool:
    """Whether entities keep the time for a while, as they keep a card's expiry, and more often than its `offsets`."""
    column = placed.times
    # Only a row on a later day than its entity's last can tell the two apart.
    is_compared = ~plan.real.is_first & column.is_usual & value_changes(plan.real.time // DAY)
    if placed.group or not is_compared.any():
        return False
    keeps_time = np.mean(~value_changes(column.seconds)[is_compared])
    keeps_offset = np.mean(~value_changes(offsets)[is_compared])
    return bool(keeps_time > 0.5 and keeps_time > keeps_offset)
