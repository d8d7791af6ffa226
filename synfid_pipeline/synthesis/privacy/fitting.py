"""Asks the queries, each chosen from the declarations and the answers before it. It never holds a real row."""

from collections.abc import Sequence
from functools import partial
from math import prod

import numpy as np

from ...config.declarations import MOST_VALUES
from ...config.sources import Histories
from ...engine.rules import Rule, check_names, columns_of
from ...tables.sources import Source
from ...tables.units import DAY, HOUR
from ..model.clock import Clock
from . import encodings, grids
from .answers import Answer, Axis, Coding, PrivateFit
from .budget import query, shares_of
from .building_times import clock_of, people_of, size_shares, tick_of
from .codings import bins_of, is_constant, steps_of
from .curator import Curator
from .declared import PLACE, Declared
from .encodings import Encoding, Known
from .making import sketch_of
from .noise import Accountant
from .totals import measurements_of, rules_of, within_entities

_PEOPLE_PER_DEVIATION = 3
"""A class of sizes needs so many people for each one that the noise may add to a cell."""
_AMOUNT_REACH, _AMOUNT_BINS, _NUMBER_BINS = 5, 60, 16


def fit_privately(
    source: Source,
    declared: Declared,
    model: Histories,
    rules: Sequence[Rule],
    accountant: Accountant | None = None,
) -> PrivateFit:
    """Spend the model's budget on the real table.

    Args:
        rules: The team's, which are public.
        accountant: For tests and audits, one that adds other noise. The fit then has no guarantee.
    """
    assert model.epsilon
    check_names(rules, declared.roles, [*declared.roles.values(), *declared.kinds, *declared.method.derive])
    ruled = columns_of(within_entities(rules, declared.roles)) if model.calibrate else ()
    shares = shares_of(declared, calibrate=model.calibrate, ruled=ruled)
    curator = Curator(source, declared, shares, accountant or Accountant(model.epsilon, model.delta))
    asker = _Asker(curator, declared)
    known = asker.ask_about_times()
    codings = asker.ask_about_columns(known)
    fit = PrivateFit(
        epsilon=model.epsilon,
        delta=model.delta,
        answers=curator.answers,
        tick=known.clock.tick,
        classes=known.classes,
        codings=codings,
    )
    if not model.calibrate:
        return fit

    # Which totals are worth their noise, and how to bound them, is read off a table from the answers so far.
    measurements = measurements_of(sketch_of(fit, declared), rules, declared, people_of(fit.answers), curator.deviation)
    for name, how in measurements.items():
        curator.totals(name, partial(encodings.rule_totals, rules=rules_of(how, rules, declared), how=how))
    return fit.model_copy(update={"answers": curator.answers, "measurements": measurements})


class _Asker:
    """Asks for the histograms from which the model is built."""

    def __init__(self, curator: Curator, declared: Declared) -> None:
        self._curator, self._declared = curator, declared
        self._by_class = [grids.BY_CLASS] if declared.column("label") else []

    def _ask(self, name: str, encoding: Encoding, outcomes: int, *axes: Axis, needed: int = 0) -> Answer:
        """A histogram by the first `needed` axes, and by as many of the others as its noise allows."""
        return self._curator.histogram(name, encoding, outcomes, self._affordable(name, outcomes, axes, needed))

    def _affordable(self, name: str, outcomes: int, axes: Sequence[Axis], needed: int) -> list[Axis]:
        """The first of these axes: the `needed` ones, and more while a cell outweighs its noise."""
        used = [self._within_reach(axis, name) if axis.feature in ("size", "SIZE") else axis for axis in axes]
        while len(used) > needed:
            cells = outcomes * prod(len(axis.edges) + 1 for axis in used)
            if cells * self._curator.deviation(name) <= people_of(self._curator.answers):
                break
            used.pop()
        return used

    def _within_reach(self, by_size: Axis, name: str) -> Axis:
        """Without the classes of the longest histories that are too few for this query's noise."""
        answers = self._curator.answers
        people = size_shares(answers, self._declared) * people_of(answers)
        enough = _PEOPLE_PER_DEVIATION * self._curator.deviation(name)
        edges = [edge for edge in by_size.edges[1:] if people[grids.SIZES[:-1] > edge].sum() >= enough]
        return by_size._replace(edges=(by_size.edges[0], *edges))

    def ask_about_times(self) -> Known:
        """Asks about the people, the calendar and the histories' times. Returns what the later queries need of it."""
        declared, label = self._declared, self._declared.column("label")
        # Without the role `person`, everyone has one history.
        counts_of_histories = len(grids.HISTORIES_PER_PERSON) - 1 if "person" in declared.roles else 1
        self._ask("people", encodings.histories_per_person, counts_of_histories)
        self._ask("sizes", encodings.sizes, len(grids.SIZES) - 1)
        clock = self._ask_about_calendar()
        classes: list[str | None] = [*self._values("classes", label), None] if label else [None]  # The null is last.

        known = Known(clock, classes)
        self._ask_about_histories(known, has_label=bool(label))
        if declared.series:
            self._ask_about_series(known)
        return known

    def _ask_about_calendar(self) -> Clock:
        """Asks how fine the times are, and how rows are spread over the period, the week, the month and the day."""
        tick = tick_of(self._ask("tick", encodings.ticks, len(grids.TICKS)), self._declared)
        outcomes_by_query = {
            "trend": min(grids.MOST_STRETCHES, len(self._declared.days)),
            "weekdays": grids.DAYS_OF_WEEK,
            "days of the month": grids.DAYS_OF_MONTH,
        }
        if tick < DAY:
            outcomes_by_query["hours"] = DAY // HOUR
        for name, outcomes in outcomes_by_query.items():
            self._ask(name, partial(encodings.arrivals, by=name), outcomes)
        return clock_of(self._curator.answers, tick, self._declared)

    def _ask_about_histories(self, known: Known, *, has_label: bool) -> None:
        """Asks when histories start, how long they last, and how their rows follow each other.

        Each query lists its axes by importance, as the last ones are dropped where the noise is too large.
        """

        def if_labelled(axis: Axis) -> list[Axis]:
            return [axis] if has_label else []

        self._ask_of_each_history(known, "starts", grids.STARTS, grids.BY_SIZE)
        self._ask_of_each_history(known, "lives", grids.LIVES, grids.BY_SIZE, grids.BY_START)
        sessions = partial(encodings.sessions, known=known)
        self._ask("sessions", sessions, len(grids.SESSION_SHARES) - 1, grids.BY_SIZE, needed=1)

        after_rare, before_rare = if_labelled(grids.BY_PREVIOUS_CLASS), if_labelled(grids.BY_RARE_TO_COME)
        gap_axes = grids.BY_TIMELINE_SIZE, *after_rare, *before_rare, grids.BY_PREVIOUS_GAP
        self._ask_of_each_row(known, "gaps", len(grids.GAP_GROUPS) - 1, *gap_axes)
        if has_label:
            self._ask_of_each_history(known, "rare shares", grids.RARE_SHARES, grids.BY_SIZE)
            class_axes = grids.BY_NEEDED_RARE, grids.BY_PREVIOUS_CLASS, grids.BY_OWN_GAP
            self._ask_of_each_row(known, "order of classes", len(known.classes), *class_axes)

    def _ask_about_series(self, known: Known) -> None:
        """Asks how many recurring series a history has, whether one opens it, and when they fall due."""
        no_or_yes = np.arange(3)  # As the edges of two bins.
        self._ask_of_each_history(known, "series", grids.SERIES, grids.BY_ROUGH_SIZE)
        self._ask_of_each_history(known, "openings", no_or_yes, grids.BY_ROUGH_SIZE)
        outcomes_by_query = {
            "due days": grids.DAYS_OF_MONTH + grids.DAYS_OF_WEEK,
            "delays": len(grids.DELAYS) - 1,
            "persistences": len(grids.PERSISTENCES) - 1,
        }
        for name, outcomes in outcomes_by_query.items():
            self._ask(name, partial(encodings.schedules, known=known, what=name), outcomes)

    def _ask_of_each_history(self, known: Known, name: str, edges: np.ndarray, *axes: Axis) -> None:
        """Asks for one of `encodings.outlines`, in bins with these edges. The first axis is always used."""
        self._ask(name, partial(encodings.outlines, known=known, what=name), len(edges) - 1, *axes, needed=1)

    def _ask_of_each_row(self, known: Known, name: str, outcomes: int, *axes: Axis) -> None:
        """Asks for one of `encodings.moments`. The first axis is always used."""
        used = self._affordable(name, outcomes, axes, needed=1)
        encoding = partial(encodings.moments, known=known, what=name, is_by_class=grids.BY_PREVIOUS_CLASS in used)
        self._curator.histogram(name, encoding, outcomes, used)

    def _values(self, name: str, column: str) -> list[str]:
        """A category's values that may be written, the commonest first."""
        values = list(dict.fromkeys(self._declared.form(column).values))
        if not values:
            values = self._curator.common_values(name, partial(encodings.words, name=column)).values[:MOST_VALUES]
            if column != PLACE:
                return values
            squares = self._curator.common_values(query("squares", PLACE), partial(encodings.squares, exact=values))
            return values + squares.values[:MOST_VALUES]
        answer = self._ask(name, partial(encodings.declared_values, name=column, values=values), len(values))
        return [values[position] for position in np.argsort(-answer.counts, kind="stable")]

    def ask_about_columns(self, known: Known) -> list[Coding]:
        """Asks about each column that is drawn. Returns their codings in the order of drawing, constants first."""
        codings: list[Coding] = []
        for name in self._declared.drawn:
            coding = self._coding(name)
            # Its companion is the latest category before it. A constant can lean only on another constant.
            may_lead = [each for each in codings if each.is_constant or not coding.is_constant]
            categories = [each for each in may_lead if len(each.values) > 1]
            self._ask_about_cells(known, coding, companion=categories[-1] if categories else None)
            codings.append(coding)
        return sorted(codings, key=lambda coding: not coding.is_constant)

    def _coding(self, name: str) -> Coding:
        """Asks what a column's values are like, and returns the values or bins that its cells are then counted by."""
        declared, is_amount = self._declared, name == self._declared.column("amount")
        constant = name == declared.column("account_age") or name in declared.method.entity_columns
        if not constant and not is_amount:
            constant = is_constant(self._ask(query("constancy", name), partial(encodings.constancy, name=name), 2))
        coding = Coding(name=name, is_constant=constant and not is_amount)
        if declared.kind(name) == "category":
            return coding.model_copy(update={"values": self._values(query("values", name), name)})
        if not declared.is_number(name):
            self._ask(query("sharing", name), partial(encodings.sharing, name=name), grids.BUCKETS)
            return coding

        candidates = grids.TIME_STEPS if declared.kind(name) == "time" else grids.NUMBER_STEPS
        answer = self._ask(
            query("steps", name), partial(encodings.steps, name=name, candidates=candidates), len(candidates)
        )
        coding = coding.model_copy(update={"steps": steps_of(answer, candidates)})
        cells = 2 * len(grids.MAGNITUDES) - 1
        answer = self._ask(query("magnitudes", name), partial(encodings.magnitudes, coding=coding), cells)
        reach, fewest = (_AMOUNT_REACH, _AMOUNT_BINS) if is_amount else (0, _NUMBER_BINS)
        return coding.model_copy(update={"bins": bins_of(answer, coding.steps[-1], reach=reach, fewest=fewest)})

    def _ask_about_ages(self, known: Known, coding: Coding) -> None:
        """Asks which accounts are new and how long those waited for their first row, and how old the others are."""
        waits, axes = partial(encodings.waits, coding=coding), (grids.BY_LATENESS, grids.BY_INTERVAL)
        self._ask(query("waits", coding.name), waits, len(grids.WAITS), *axes, needed=1)
        old_ages = partial(encodings.old_ages, known=known, coding=coding)
        self._ask(query("codes", coding.name), old_ages, len(coding.bins), grids.BY_FIRST_TRAFFIC, grids.BY_ROUGH_SIZE)

    def _ask_about_cells(self, known: Known, coding: Coding, companion: Coding | None) -> None:
        """Asks how a cell follows from the history so far, and from the `companion` category on its row."""

        def ask(what: str, outcomes: int, *axes: Axis, needed: int = 0) -> None:
            encoding = partial(encodings.cells, known=known, coding=coding, companion=companion, what=what)
            self._ask(query(what, coding.name), encoding, outcomes, *axes, needed=needed)

        by_companion = [Axis(grids.OTHER_COLUMN + companion.name, grids.COMMONEST_CODES)] if companion else []
        outcomes = len(coding.bins) or len(coding.values) + 1  # A number's bins, or the common values and "other".
        has_codes = coding.bins or coding.values
        if coding.is_constant:
            ask("sources", 2, *by_companion)  # A constant is null or fresh.
            if coding.name == self._declared.column("account_age"):
                self._ask_about_ages(known, coding)
            elif has_codes:
                ask("codes", outcomes, *by_companion, grids.BY_ROUGH_SIZE)
            return

        # First where a value comes from, such as an earlier row, and then what a fresh one is.
        by_series = [grids.BY_SERIES] if self._declared.series else []
        by_other_class = [grids.BY_CLASS, grids.BY_LATEST_OF_OTHER_ROWS] if self._by_class else []
        by_habits = self._by_class if coding.bins else [grids.BY_LATEST, *by_other_class, grids.by_distinct(coding)]
        axes = *by_series, grids.BY_REPEATS, *by_habits, grids.BY_GAP, *by_companion
        ask("sources", len(grids.SOURCES), *axes, needed=len(by_series) + 1)
        if coding.name == self._declared.column("amount"):
            ask("levels", len(grids.LEVELS) - 1, grids.BY_SIZE, needed=1)
            ask("spreads", len(grids.SPREADS) + 1, grids.BY_SIZE)
            axes = grids.BY_SPREAD, *self._by_class, *by_companion, grids.BY_GAP
            ask("residuals", len(grids.RESIDUALS) - 1, *axes, needed=1 + len(self._by_class))
        elif has_codes:
            by_row_before = [grids.BY_PREVIOUS, grids.BY_GAP] if coding.bins else []
            ask("codes", outcomes, *self._by_class, *by_row_before, *by_companion)
