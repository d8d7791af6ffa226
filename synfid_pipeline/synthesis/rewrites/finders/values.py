"""What finders ask of a column's values: which are common or special, on what grids they lie, and who shares one."""

import math

import numpy as np
from scipy.ndimage import median_filter

from ....compiled import Flags, Floats, Ints
from ....config.fields import Kind
from ....schema.holders import FEWEST_PEOPLE, holders
from ....schema.invariants.facts import Grid
from ....tables.columns import Numbers
from ..limits import Group
from ..rounding import Grids, Rounding
from .plan import Plan

MOST_SPECIALS = 20
GLANCE = 1_000
"""Most guesses are ruled out on this many rows."""
_SPIKE = 10
"""A special value has this many times the people of the values around it. A Monday after a weekend has three."""
_NEIGHBOURS = 21


def glance_at(rows: Flags) -> np.ndarray:
    """The positions of at most `GLANCE` of these rows, evenly spread."""
    positions = np.flatnonzero(rows)
    return positions[:: 1 + len(positions) // GLANCE]


def coded(values: Floats) -> tuple[Floats, Ints]:
    """The distinct numbers, ascending, and (rows,) each row's position among them, or -1 for a null."""
    is_present = np.isfinite(values)
    numbers, positions = np.unique(values[is_present], return_inverse=True)
    codes = np.full(len(values), -1, np.int32)
    codes[is_present] = positions
    return numbers, codes


def common_values(plan: Plan, name: str, rows: Flags) -> Floats:
    """The numbers that enough people hold on these rows, ascending."""
    numbers, codes = coded(plan.real.columns[name].values)
    people = holders(np.where(rows, codes, -1), plan.real.person, len(numbers))
    return numbers[plan.real.noise.are_enough(people, "rewrites", name)]


def price_list(plan: Plan, name: str, rows: Flags) -> Floats:
    """The common values, if they are few and most of these rows have one. Otherwise none."""
    common = common_values(plan, name, rows)
    is_list = rows.any() and np.isin(plan.real.columns[name].values[rows], common).mean() > 0.5
    # In a large table every cent is common, and then the values fill their grid.
    fills_grid = len(common) > 10 * MOST_SPECIALS and np.median(np.diff(common)) < 1.5 * Rounding.of(common).spacing
    return common if is_list and not fills_grid else np.empty(0)


def special_rows(plan: Plan, name: str) -> Flags:
    """(rows,): whether the value is a marker, such as -1 or 9999-12-31.

    Enough people hold a marker, and either far more than hold the values around it, or it lies far from them all.
    """
    numbers, codes = coded(plan.real.columns[name].values)
    if len(numbers) < FEWEST_PEOPLE:
        return np.zeros(len(codes), bool)
    people = holders(codes, plan.real.person, len(numbers))
    is_spike = people >= _SPIKE * median_filter(people, _NEIGHBOURS, mode="mirror")
    low, high = np.quantile(numbers, [0.1, 0.9], method="nearest")
    is_far = (numbers < low - 2 * (high - low)) | (numbers > high + 2 * (high - low))

    candidates = np.flatnonzero((is_spike | is_far) & plan.real.noise.are_enough(people, "rewrites", name))
    return np.isin(codes, candidates[np.argsort(-people[candidates], kind="stable")[:MOST_SPECIALS]])


def grids_of(plan: Plan, name: str) -> Grids:
    """A number's rounding, with the coarser ones that invariants give it on some rows."""
    usual, coarser = Rounding.of(plan.real.columns[name].values), []
    for grid in plan.facts(Grid):
        if grid.column == name and grid.case and plan.can_make(name, [grid.case.column]):
            decimals = Rounding.of(np.array([grid.step])).decimals
            coarser.append((grid.case, Rounding(decimals, round(grid.step * 10**decimals))))
    return Grids(usual, tuple(sorted(coarser, key=lambda pair: pair[1].spacing)))


def group_of(plan: Plan, name: str, by: tuple[Kind, ...] = ("identifier", "category")) -> Group | None:
    """The largest groups of rows that each share one value of the column: a person's, an entity's, an order's."""
    column = plan.real.columns[name]
    values = column.values if isinstance(column, Numbers) else np.where(column.nulls(), np.nan, column.codes)
    rows = np.flatnonzero(np.isfinite(values))
    chosen, fewest = None, 0.9 * len(rows)  # A key of the rows groups nothing.
    for group in [Group(), *(Group(other) for other in plan.columns(*by) if plan.can_make(name, [other]))]:
        if is_constant_in(plan, group, values, rows[:GLANCE]) and is_constant_in(plan, group, values, rows):
            count = int(np.count_nonzero(np.bincount(group.codes(plan.real)[rows])))
            chosen, fewest = (group, count) if count < fewest else (chosen, fewest)
    return chosen


def is_constant_in(plan: Plan, group: Group, values: Floats, rows: np.ndarray) -> bool:
    """Whether each group has one of the (rows,) values on the rows at these positions."""
    codes = plan.real.entity[rows] if group.column is None else plan.real.columns[group.column].categories.codes[rows]
    codes, values = codes[codes >= 0], values[rows][codes >= 0]
    of_code = np.empty(codes.max(initial=0) + 1)
    of_code[codes] = values
    return bool(np.array_equal(of_code[codes], values, equal_nan=True))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 0.0
    largest_power = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(largest_power, largest_power - 16, -1):
        for step in (10.0**power, 10.0**power / 2):
            nearest = float(f"{round((low + high) / 2 / step) * step:.15g}")
            if low <= nearest <= high:
                return nearest
    return (low + high) / 2
