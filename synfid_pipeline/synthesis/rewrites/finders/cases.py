"""Sets apart the rows that a rewrite's formula does not explain, so that the model draws them as cases."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....compiled import Flags, Floats
from ....tables.columns import Column, null_column, number_text
from ..computed import CASE, OWN, USUAL, Computed, either, stand_in
from .plan import Plan, Proposal, StandIn
from .values import MOST_SPECIALS, common_values

NEARLY_ALL = 0.99
"""A relation holds if this share of the rows keeps it."""
_VALUES_PER_MARKER = 4
"""A formula must explain more distinct values than this for each marker, or markers could excuse any formula."""


@dataclass(frozen=True)
class Cases:
    """A column's exceptions. The model draws each row's case: usual, a special value, or a value of its `OWN`."""

    specials: dict[str, float | None]
    """The cases that stand for one value, such as -1, or with None for a null."""
    stand_ins: dict[str, StandIn]
    """By what they hold, such as `CASE`."""

    @classmethod
    def of(
        cls,
        plan: Plan,
        name: str,
        *,
        special: Flags | None = None,
        null: Flags | None = None,
        others: Mapping[str, Flags] | None = None,
    ) -> Self:
        """The cases of a column. One that too few people have is left out, and its rows count as usual.

        Args:
            special: (rows,), those whose numbers are to come back as they are. Enough people hold each.
            null: (rows,), those whose null the formula would fill.
            others: The rows of further cases, such as `OWN`.
        """
        column = plan.real.columns[name]
        specials: dict[str, float | None] = {}
        rows_of_case: dict[str, Flags] = {}
        for value in [] if special is None else np.unique(column.values[special]).tolist():
            specials[number_text(value)] = value
            rows_of_case[number_text(value)] = special & (column.values == value)
        if null is not None and plan.has_enough_people(null, name, "null"):
            specials["null"], rows_of_case["null"] = None, null
        rows_of_case |= {
            case: rows for case, rows in (others or {}).items() if plan.has_enough_people(rows, name, case)
        }
        if not rows_of_case:
            return cls({}, {})

        codes = np.select(list(rows_of_case.values()), list(range(1, len(rows_of_case) + 1)), 0)
        stand_ins = {CASE: StandIn.of_names(codes, [USUAL, *rows_of_case])}
        if OWN in rows_of_case:
            own = either(~rows_of_case[OWN], null_column(len(codes), numeric=False), column)
            stand_ins[OWN] = StandIn.like(plan.real, name)._replace(column=own)
        return cls(specials, stand_ins)

    @classmethod
    def beside(cls, plan: Plan, name: str, computed: Column, agrees: Flags) -> Self:
        """The exceptions of a column that a formula gives where it `agrees`. The model draws the other rows' values."""
        is_null = plan.real.columns[name].nulls()
        return cls.of(plan, name, null=is_null & ~computed.nulls(), others={OWN: ~is_null & ~agrees})

    def proposal(
        self, rewrite: Computed, reads: Collection[str | None], stand_ins: Mapping[str, StandIn] | None = None
    ) -> Proposal:
        """Propose that the `rewrite` computes its column from the columns that it `reads`, but for these cases.

        Args:
            stand_ins: Further columns for the model to draw, by what they hold. The key "" is the column itself.
        """
        name = rewrite.column
        by_content = {**self.stand_ins, **(stand_ins or {})}
        by_name = {stand_in(name, what) if what else name: column for what, column in by_content.items()}
        return Proposal(rewrite.model_copy(update={"specials": self.specials}), [name], reads, by_name)


def cases_beside(
    plan: Plan, name: str, computed: Floats, tolerance: float, excused: Flags | None = None
) -> Cases | None:
    """The exceptions to a formula for the column `name`, or None if the formula leaves too much unexplained.

    A marker such as -1 may stand on any share of the rows, as long as enough people are left to show the relation.

    Args:
        computed: (rows,), what the formula gives.
        excused: (rows,), those that may have values of their own without counting against the formula.
    """
    values = plan.real.columns[name].values
    is_present = np.isfinite(values)
    is_tested = is_present if excused is None else is_present & ~excused
    agrees = np.abs(values - computed) <= tolerance
    differs = is_present & ~agrees
    if not plan.has_enough_people(agrees, name, "agrees"):
        return None

    is_unexplained = differs & is_tested
    markers = common_values(plan, name, is_unexplained) if is_unexplained.any() else np.empty(0)
    if len(markers) > MOST_SPECIALS:
        return None
    # A value that the formula gives on most of its rows is no marker, though a few of them are in error.
    markers = markers[np.array([agrees[values == marker].mean() < 0.5 for marker in markers], bool)]
    is_special = differs & np.isin(values, markers)

    explained_values = len(np.unique(values[agrees]))
    if explained_values <= _VALUES_PER_MARKER * len(markers) or agrees[is_tested & ~is_special].mean() < NEARLY_ALL:
        return None
    null, own = ~is_present & np.isfinite(computed), differs & ~is_special
    return Cases.of(plan, name, special=is_special, null=null, others={OWN: own})
