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
"""The most special values, such as -1 for "unknown", that a column may have."""
SAMPLE_ROWS = 1_000
"""Most guesses are ruled out on this many rows."""
_SPIKE = 10
"""A special value has this many times the people of the values around it. A Monday after a weekend has three."""
_NEIGHBOURS = 21
"""So many distinct values, centred on one, are those around it."""
_FAR = 2
"""A value is far from the rest if it lies this many times their central range beyond that range."""
_MOST_GROUPS_PER_ROW = 0.9
"""A column with more distinct values per row than this is a key of the rows, and groups nothing."""


def sample_rows(rows: Flags) -> np.ndarray:
    """The positions of at most `SAMPLE_ROWS` of these rows, evenly spread."""
    positions = np.flatnonzero(rows)
    return positions[:: 1 + len(positions) // SAMPLE_ROWS]


def successive_rows(plan: Plan, rows: Flags) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of flagged rows that follow one another in a history: the earlier's and the later's position."""
    positions = np.flatnonzero(rows)
    earlier, later = positions[:-1], positions[1:]
    is_same_entity = plan.real.entity[earlier] == plan.real.entity[later]
    return earlier[is_same_entity], later[is_same_entity]


def chance_of_change(codes: np.ndarray) -> float:
    """The chance that two of these codes, picked at random, differ. The code -1, a null, counts as a value."""
    shares = np.bincount(codes + 1) / max(len(codes), 1)
    return float(1 - np.sum(shares**2))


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

    # From here on, arrays have one entry for each distinct number.
    people = holders(codes, plan.real.person, len(numbers))
    is_spike = people >= _SPIKE * median_filter(people, _NEIGHBOURS, mode="mirror")
    low, high = np.quantile(numbers, [0.1, 0.9], method="nearest")
    margin = _FAR * (high - low)
    is_far = (numbers < low - margin) | (numbers > high + margin)
    is_common = plan.real.noise.are_enough(people, "rewrites", name)

    candidates = np.flatnonzero((is_spike | is_far) & is_common)
    commonest_first = candidates[np.argsort(-people[candidates], kind="stable")]
    return np.isin(codes, commonest_first[:MOST_SPECIALS])


def grids_of(plan: Plan, name: str) -> Grids:
    """A number's rounding, with the coarser ones that invariants give it on some rows."""
    usual, coarser = Rounding.of(plan.real.columns[name].values), []
    for grid in plan.facts(Grid):
        if grid.column == name and grid.case and plan.can_make(name, [grid.case.column]):
            decimals = Rounding.of(np.array([grid.step])).decimals
            coarser.append((grid.case, Rounding(decimals, round(grid.step * 10**decimals))))
    # Each pair is the rows that a grid is for, and its rounding. The finest comes first.
    return Grids(usual, tuple(sorted(coarser, key=lambda pair: pair[1].spacing)))


def group_of(plan: Plan, name: str, by: tuple[Kind, ...] = ("identifier", "category")) -> Group | None:
    """The coarsest grouping of rows in which the column `name` is constant, such as by entity or by order, or None.

    Args:
        by: The kinds of columns that may group the rows, beside the entity.
    """
    column = plan.real.columns[name]
    values = column.values if isinstance(column, Numbers) else np.where(column.nulls(), np.nan, column.codes)
    rows = np.flatnonzero(np.isfinite(values))
    by_columns = [Group(other) for other in plan.columns(*by) if plan.can_make(name, [other])]

    coarsest, fewest_groups = None, _MOST_GROUPS_PER_ROW * len(rows)
    for group in [Group(), *by_columns]:
        # The first rows rule out most groupings cheaply.
        if is_constant_in(plan, group, values, rows[:SAMPLE_ROWS]) and is_constant_in(plan, group, values, rows):
            groups = int(np.count_nonzero(np.bincount(group.codes(plan.real)[rows])))
            if groups < fewest_groups:
                coarsest, fewest_groups = group, groups
    return coarsest


def is_constant_in(plan: Plan, group: Group, values: Floats, rows: np.ndarray) -> bool:
    """Whether `values`, (rows,), are constant within each group. Only the positions in `rows` are looked at."""
    codes = plan.real.entity[rows] if group.column is None else plan.real.columns[group.column].categories.codes[rows]
    has_group = codes >= 0
    codes, values = codes[has_group], values[rows][has_group]
    # Each group is left with the value of one of its rows, which all the others must equal.
    value_of_group = np.empty(codes.max(initial=0) + 1)
    value_of_group[codes] = values
    return bool(np.array_equal(value_of_group[codes], values, equal_nan=True))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`: 50 from 43 to 58."""
    if low <= 0 <= high:
        return 0.0
    middle = (low + high) / 2
    largest_power = math.ceil(math.log10(max(abs(low), abs(high))))
    # Try ever finer steps (100, 50, 10, 5, ...), as far as a float has digits.
    for power in range(largest_power, largest_power - 16, -1):
        for step in (10.0**power, 10.0**power / 2):
            nearest = float(f"{round(middle / step) * step:.15g}")  # The text drops floating point's error.
            if low <= nearest <= high:
                return nearest
    return middle
