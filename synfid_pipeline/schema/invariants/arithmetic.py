"""Finds columns that follow from others: copies, parts of the time, products and sums.

Trying every formula on every row would take hours in a wide table. So all formulas are tried on a few *probe* rows,
and only those that fit there are tried on the rest.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice

import numpy as np

from ...compiled import Floats, Longs
from ...engine.calendar import PERIODS, clock_for, day_of_month, hour, weekday
from ...tables.units import DAY, SECOND
from .chance import CLEAR_CHANCE, MOST_BROKEN, by_chance
from .facts import Equal, Part, Product, Sum, TimePart
from .survey import Survey, digits_of, last_place

Formula = Equal | TimePart | Product | Sum

_PROBES, _FITTING_PROBES = 8, 6
"""A formula must fit so many of the probe rows. The others may be slips."""
_SCREENED_ROWS = 200
_MOST_TRIED = 50
"""Of the formulas of one shape that fit a column's probe rows."""
_MOST_COLUMNS_FOR_THREE_TERMS = 40
_TOLERANCES = (0.6, 1.1)
"""In units of the result's last place: for a result that is rounded, and for one that is cut or has rounded terms."""
_LARGE_COUNT = 100
_PERCENT = 0.01
_MOST_DIGITS_OF_A_RATE = 8
_PARTS: dict[Part, tuple[Callable[[Longs], Longs], tuple[int, ...]]] = {
    "hour": (hour, (0,)),
    "weekday": (weekday, (0, 1)),
    "day": (day_of_month, (0,)),
    "month": (lambda clock: PERIODS["month"](clock) % 12 + 1, (0,)),
    "year": (lambda clock: PERIODS["month"](clock) // 12 + 1970, (0,)),
}
"""How each is read off the local clock, and the offsets with which tables write it."""


def find_formulas(survey: Survey) -> list[Formula]:
    """At most one for each column, the simplest first. None leads back to its own result, so none restates others."""
    found: dict[str, Formula] = {}
    for copy in [*_copies(survey), *_time_parts(survey)]:
        found.setdefault(copy.result, copy)

    names = [name for name in survey.named("number") if not _is_whole_copy(survey, found.get(name))]
    results = {name: _Result(survey, name, names) for name in survey.quantities if name not in found}
    # Each shape, such as `a * b`, yields the formulas that fit a column's probe rows. The first that fits all is taken.
    shapes: list[Callable[[_Result], Iterator[Product | Sum]]]
    shapes = [_products, _sums, _multiples, _differences, partial(_products, rate=_PERCENT)]
    if len(names) <= _MOST_COLUMNS_FOR_THREE_TERMS:
        shapes.append(_three_terms)
    for shape in shapes:
        for name, result in results.items():
            if name in found or len(result.target) < _PROBES:
                continue
            acyclic = (formula for formula in shape(result) if not _leads_to(name, inputs_of(formula), found))
            for formula in islice(acyclic, _MOST_TRIED):
                if fitted := result.fitted(formula):
                    found[name] = fitted
                    break
    return list(found.values())


def inputs_of(formula: Formula) -> tuple[str, ...]:
    """The columns from which it computes its result, the row's time aside."""
    match formula:
        case Equal():
            return (formula.source,)
        case Product():
            return formula.factors
        case Sum():
            return formula.added + formula.subtracted
    return ()


def _leads_to(name: str, inputs: tuple[str, ...], found: dict[str, Formula]) -> bool:
    """Whether the column is one of the inputs, or one from which they are computed."""
    seen, waiting = set(), list(inputs)
    while waiting:
        column = waiting.pop()
        if column not in seen:
            seen.add(column)
            waiting += inputs_of(found[column]) if column in found else ()
    return name in seen


def _is_whole_copy(survey: Survey, formula: Formula | None) -> bool:
    """Whether the formula is a copy whose source is filled wherever the copy is, so that the copy adds nothing."""
    if not isinstance(formula, Equal):
        return False
    only_copy_is_filled = survey.column(formula.source).nulls() & ~survey.column(formula.result).nulls()
    return not only_copy_is_filled.any()


def _copies(survey: Survey) -> Iterator[Equal]:
    """Columns that equal another wherever both are filled. The source is the one with a role, or else the fuller."""
    schema = survey.real.schema
    hashes = {name: survey.column(name).hashes() for name in survey.kinds}  # A null has the hash 0.
    names = sorted(hashes, key=lambda name: (not schema.roles_of(name), np.count_nonzero(hashes[name] == 0)))
    for source, result in combinations(names, 2):
        if survey.kinds[source] != survey.kinds[result]:
            continue
        # The first rows rule out most pairs cheaply.
        ours, theirs = hashes[result][:_SCREENED_ROWS], hashes[source][:_SCREENED_ROWS]
        if np.count_nonzero((ours != theirs) & (ours != 0) & (theirs != 0)) > _PROBES:
            continue
        asked = (hashes[result] != 0) & (hashes[source] != 0)
        ours, theirs = hashes[result][asked], hashes[source][asked]
        if survey.shows(asked, ours != theirs, ours != by_chance(theirs), CLEAR_CHANCE):
            yield Equal(result=result, source=source)


def _time_parts(survey: Survey) -> Iterator[TimePart | Equal]:
    """Columns that hold the hour of the row's time, its date, its count of seconds and the like."""
    zone, time = survey.real.schema.timezone, survey.real.time[survey.rows]
    clock = clock_for(time, zone).local(time)
    parts = {part: read(clock) for part, (read, _) in _PARTS.items()}
    midnight = (time - clock % DAY) / SECOND

    def equals(name: str, expected: np.ndarray) -> bool:
        """Whether the column has these (rows,) values, beyond chance. The first rows rule most columns out."""
        values = survey.values(name)
        if np.count_nonzero(np.abs(values[:_SCREENED_ROWS] - expected[:_SCREENED_ROWS]) > 0) > _PROBES:
            return False
        asked = ~np.isnan(values)
        values, expected = values[asked], expected[asked]
        return survey.shows(asked, values != expected, values != by_chance(expected), CLEAR_CHANCE)

    for name in survey.named("time"):
        if name != survey.time_name and equals(name, midnight):
            yield TimePart(result=name, part="date")
    for name in survey.named("number") + survey.named("category"):
        if survey.kinds[name] == "number" and equals(name, time / SECOND):
            yield Equal(result=name, source=survey.time_name)
        for part, (_, offsets) in _PARTS.items():
            for offset in offsets:  # Weekdays are counted from 0 or from 1.
                if equals(name, parts[part] + offset):
                    yield TimePart(result=name, part=part, offset=offset)


class _Result:
    """A column that may follow from the other `names`, with its probe rows."""

    def __init__(self, survey: Survey, name: str, names: list[str]) -> None:
        """Pick the few *probe* rows on which formulas for the column `name`, over the other `names`, are tried."""
        self.survey, self.name, self.others = survey, name, [other for other in names if other != name]
        values = survey.values(name)
        self.digits, self.unit = digits_of(values), last_place(values)

        # A probe tells most if its value is not 0, is no other probe's, and has few nulls beside it.
        rows = np.flatnonzero(np.isfinite(values) & (values != 0))[:_SCREENED_ROWS]
        _, first_of_each_value = np.unique(values[rows], return_index=True)
        rows = np.sort(rows[first_of_each_value])
        beside = np.array([survey.values(other)[rows] for other in self.others]).reshape(len(self.others), len(rows))
        probes = np.argsort(np.isnan(beside).sum(axis=0), kind="stable")[:_PROBES]
        self.target: Floats = values[rows[probes]]
        """(probes,): the column's own values."""
        self.beside: Floats = beside[:, probes]
        """(others, probes): the other columns' values."""

    def fitting(self, computed: Floats) -> Iterator[tuple[str, ...]]:
        """The choices of columns with which a formula fits the probe rows, the best first.

        Args:
            computed: The formula's value for every choice. For `a * b` it is (a, b, probes), where a and b each run
                over `others`.
        """
        is_close = np.abs(computed - self.target) <= _TOLERANCES[-1] * self.unit
        fitting_probes = np.count_nonzero(is_close, axis=-1)
        is_fit = fitting_probes >= _FITTING_PROBES
        choices = np.argwhere(is_fit)  # (choices, inputs)
        for inputs in choices[np.argsort(-fitting_probes[is_fit], kind="stable")]:
            if len(set(inputs)) == len(inputs):  # No column is used twice.
                yield tuple(self.others[position] for position in inputs)

    def fitted(self, formula: Product | Sum) -> Product | Sum | None:
        """The formula with its rounding, if all the rows keep it."""
        values, computed = self.survey.values(self.name), _computed(self.survey, formula)
        asked = ~np.isnan(values + computed)
        values, computed = values[asked], computed[asked]
        error, chance_error = np.abs(values - computed), np.abs(values - by_chance(computed))
        # Small counts that differ by 1 are other counts, and no rounding.
        is_fine = self.digits != 0 or (isinstance(formula, Product) and np.median(np.abs(self.target)) >= _LARGE_COUNT)
        is_cut = np.count_nonzero(np.trunc(computed.round(9)) != values) <= MOST_BROKEN * len(values)
        # The wider tolerance is only for a result that is fine, or whose decimals are cut off and not rounded.
        for units in _TOLERANCES if is_fine or is_cut else _TOLERANCES[:1]:
            tolerance = float(f"{units * self.unit:.2g}")
            if self.survey.shows(asked, error > tolerance, chance_error > tolerance, CLEAR_CHANCE):
                return formula.model_copy(update={"digits": self.digits, "tolerance": tolerance})
        return None


def _computed(survey: Survey, formula: Product | Sum) -> Floats:
    """(rows,): what the formula gives, before any rounding."""
    if isinstance(formula, Product):
        return np.asarray(formula.rate * np.prod([survey.values(name) for name in formula.factors], axis=0))
    return np.asarray(sum(map(survey.values, formula.added)) - sum(map(survey.values, formula.subtracted)))


def _products(result: _Result, rate: float = 1.0) -> Iterator[Product | Sum]:
    """The formulas `rate * a * b` that fit the result's probe rows, each pair of other columns once."""
    for first, second in result.fitting(rate * result.beside[:, None] * result.beside):
        if result.others.index(first) < result.others.index(second):
            yield Product(result=result.name, factors=(first, second), rate=rate)


def _sums(result: _Result) -> Iterator[Product | Sum]:
    """The formulas `a + b` that fit the result's probe rows, each pair of other columns once."""
    for first, second in result.fitting(result.beside[:, None] + result.beside):
        if result.others.index(first) < result.others.index(second):
            yield Sum(result=result.name, added=(first, second))


def _differences(result: _Result) -> Iterator[Product | Sum]:
    for first, second in result.fitting(result.beside[:, None] - result.beside):
        yield Sum(result=result.name, added=(first,), subtracted=(second,))


def _three_terms(result: _Result) -> Iterator[Product | Sum]:
    """The sums a + b + c and a + b - c of other columns that fit the result, each in one order only."""
    two = (result.beside[:, None] + result.beside)[:, :, None]
    for first, second, third in result.fitting(two + result.beside):
        if result.others.index(first) < result.others.index(second) < result.others.index(third):
            yield Sum(result=result.name, added=(first, second, third))
    for first, second, third in result.fitting(two - result.beside):
        if result.others.index(first) < result.others.index(second):
            yield Sum(result=result.name, added=(first, second), subtracted=(third,))


def _multiples(result: _Result) -> Iterator[Product | Sum]:
    """The result as a fixed rate of another column, such as a tax. The rate is tried with ever more digits."""
    # Rounding blurs the ratio least on the largest probes. Of three, one may be a slip.
    largest = np.argsort(-np.abs(result.target))[:3]
    ratios = np.median(result.target[largest] / result.beside[:, largest], axis=1)  # (others,)
    ratio_error = result.unit / np.abs(result.target[largest]).min()  # Relative, from the result's rounding.

    def are_close(values: Floats, computed: Floats) -> np.ndarray:
        return np.abs(values - computed) <= 2 * result.unit + ratio_error * np.abs(values)

    fitting_probes = are_close(result.target, ratios[:, None] * result.beside).sum(axis=1)
    for position in np.flatnonzero(fitting_probes >= _FITTING_PROBES):
        # The rate is then measured by least squares, on all rows that the rough ratio fits.
        source = result.others[position]
        values, sources = result.survey.values(result.name), result.survey.values(source)
        fits = are_close(values, ratios[position] * sources)
        centred = sources[fits] - sources[fits].mean()  # A line through 0 would be tilted by results that are cut.
        slope = values[fits] @ centred / (centred @ centred)
        rates = (float(f"{slope:.{digits}g}") for digits in range(1, _MOST_DIGITS_OF_A_RATE + 1))
        for rate in dict.fromkeys(filter(np.isfinite, rates)):
            yield Product(result=result.name, factors=(source,), rate=rate)
