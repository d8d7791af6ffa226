"""Finds the values of a column that are markers, such as -1 or 9999-12-31, and no measurements."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.ndimage import median_filter

from ....compiled import Flags, Floats, Ints
from ....config.fields import Kind
from ....schema.holders import FEWEST_PEOPLE, holders
from ....tables.columns import Categories, Column, number_text
from ..computed import CASE, USUAL, stand_in
from .plan import Plan

NEARLY_ALL = 0.99
"""A relation holds if this share of the rows keeps it."""
_SPIKE = 10
"""A special value has this many times the people of the values around it. A Monday after a weekend has three."""
_NEIGHBOURS = 21
_MOST_SPECIALS = 20


@dataclass(frozen=True)
class Cases:
    """The rows of a column that are not computed, because they are null or have a special value."""

    specials: dict[str, float | None]
    stand_ins: dict[str, tuple[Column, Kind]]

    @classmethod
    def of(cls, plan: Plan, name: str, *, special: Flags, null: Flags) -> "Cases":
        """`special` are the rows whose numbers are to come back as they are, and `null` those whose null must.

        Nulls that too few people have are left to be computed like any other row.
        """
        values = plan.real.columns[name].values
        specials: dict[str, float | None] = {}
        codes = np.zeros(len(values), np.int32)
        for value in np.unique(values[special]).tolist():
            specials[number_text(value)] = value
            codes[special & (values == value)] = len(specials)
        if plan.has_enough_people(null, name, "null"):
            specials["null"] = None
            codes[null] = len(specials)
        if not specials:
            return cls({}, {})
        case = Categories(codes, pa.array([USUAL, *specials], pa.large_string()))
        return cls(specials, {stand_in(name, CASE): (case, "category")})


def coded(values: Floats) -> tuple[Floats, Ints]:
    """The distinct numbers, ascending, and (rows,) each row's position among them, or -1 for a null."""
    is_present = np.isfinite(values)
    numbers, positions = np.unique(values[is_present], return_inverse=True)
    codes = np.full(len(values), -1, np.int32)
    codes[is_present] = positions
    return numbers, codes


def common_values(plan: Plan, name: str, rows: Flags | None = None) -> Floats:
    """The numbers that enough people hold, on these `rows` if any are given. They are ascending."""
    numbers, codes = coded(plan.real.columns[name].values)
    people = holders(codes if rows is None else np.where(rows, codes, -1), plan.real.person, len(numbers))
    return numbers[plan.real.noise.are_enough(people, "rewrites", name)]


def special_rows(plan: Plan, name: str) -> Flags:
    """(rows,): whether the value is one that enough people hold, and that stands out by its people or its distance."""
    numbers, codes = coded(plan.real.columns[name].values)
    if len(numbers) < FEWEST_PEOPLE:
        return np.zeros(len(codes), bool)
    people = holders(codes, plan.real.person, len(numbers))
    is_spike = people >= _SPIKE * median_filter(people, _NEIGHBOURS, mode="mirror")
    low, high = np.quantile(numbers, [0.1, 0.9])
    is_far = (numbers < low - 2 * (high - low)) | (numbers > high + 2 * (high - low))

    candidates = np.flatnonzero((is_spike | is_far) & plan.real.noise.are_enough(people, "rewrites", name))
    return np.isin(codes, candidates[np.argsort(-people[candidates], kind="stable")[:_MOST_SPECIALS]])


def cases_beside(plan: Plan, name: str, computed: Floats, tolerance: Floats | float) -> Cases | None:
    """The cases that set a column apart from its `computed` values, or None if they do not explain nearly all rows.

    A marker such as -1 may stand on any share of the rows, as long as enough people are left to show the relation.
    """
    values = plan.real.columns[name].values
    is_present = np.isfinite(values)
    agrees = np.abs(values - computed) <= tolerance
    differs = is_present & ~agrees
    if not plan.has_enough_people(agrees, name, "agrees"):
        return None

    # A value that the formula gives on most of its rows is no marker, though a few of them are in error.
    markers = common_values(plan, name, differs) if differs.any() else np.empty(0)
    if len(markers) > _MOST_SPECIALS:
        return None
    markers = markers[[agrees[values == marker].mean() < 0.5 for marker in markers]]
    is_special = differs & np.isin(values, markers)
    if len(markers) >= len(np.unique(values[agrees])) / 2 or agrees[is_present & ~is_special].mean() < NEARLY_ALL:
        return None
    return Cases.of(plan, name, special=is_special, null=~is_present & np.isfinite(computed))
