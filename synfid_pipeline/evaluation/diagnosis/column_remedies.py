"""A distorted column in words: what is wrong with it, and what to do, as fits a quantity, a category or an id.

These sentences are shared. So they name a value only if its column identifies nobody and many real entities hold it,
and they give a percentile only rounded, and only if many real entities lie on each side of it.

The *reference* is what the synthetic table is held against: the real table, or its rows under assigned entities. A
`Scope` is the rows of one class or segment. A `ColumnUse` says whether rules read a column as a QUANTITY, by NAMED
values, or as a KEY to count or group by.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...compiled import Floats
from ...schema.holders import FEWEST_PEOPLE
from ...schema.naming import anonymous_columns, has_real_values
from ...tables.columns import Categories, Column
from ..decision.sentences import rows_named
from ..metrics import showing
from ..metrics.differences import amount, share
from ..metrics.scopes import Scope
from .column_uses import ColumnUse
from .evidence import may_show_values
from .sides import SideBySide, rows_in
from .signs import ENTITY

# These choose between wordings, and move no figure. They are not tuned.
_MATCHED = 0.02
"""Within this KS distance, a user would say that the distribution is matched."""
_MANY_NULLS = 0.1
"""A difference in the share of nulls that is told before anything else."""
_DOMINANT = 0.2
"""The share of the rows from which one value, if it has twice the real commonest one's, has taken the column over."""
_KEPT_BY_ENTITIES = 0.5
"""From this likeness between an entity's successive values on, the value belongs to the entity rather than the row."""
_PERCENTILES = {50: "median", 90: "90th percentile", 99: "99th percentile", 10: "10th percentile"}
"""The first that differs is quoted."""


@dataclass(frozen=True)
class ColumnFault:
    """The column `name`, which rules use as `use`, differs from the reference's: in all rows, or those of `scope`."""

    tables: SideBySide
    name: str
    use: ColumnUse
    scope: Scope | None = None

    @property
    def distance(self) -> float:
        """The KS distance between the two tables' columns."""
        return self.tables.column_distance(self.name, self.use, self.scope)

    @property
    def has_collapsed(self) -> bool:
        """Whether one value has taken over far more of the rows than any real one has."""
        reference, synthetic = (_commonest_share(column.categories) for column in self._columns)
        return synthetic > max(_DOMINANT, 2 * reference)

    def title(self) -> str:
        """The fault as a heading."""
        if self._only_details_differ:
            return f"The column {self.name!r} is distorted in its tails or its round values"
        return f"The column {self.name!r} is distorted{self._among}"

    def sign(self) -> str:
        """The plainest fact that shows the fault, with both tables' figures."""
        if self._nulls_differ:
            return f"Its share of empty cells{self._among} is {self.tables.against(*map(share, self._null_shares))}"
        if self.use == ColumnUse.QUANTITY:
            distance = f"Its distribution{self._among} is {self.distance:.2g} from the real one (KS)."
            return " ".join([distance, *self._percentile_apart()])
        if self._is_spelling:
            return "Its values are new, and the rule reads how they are spelt."
        if self.use == ColumnUse.NAMED:
            value, real_share, synthetic_share = self._value_apart
            shares = self.tables.against(real_share, synthetic_share)
            return f"The share of {rows_named(self.scope)} that have {value} is {shares}"
        reference, synthetic = (column.categories for column in self._columns)
        commonest = self.tables.against(share(_commonest_share(reference)), share(_commonest_share(synthetic)))
        variety = self.tables.against(_variety(reference), _variety(synthetic))
        return f"The share of {rows_named(self.scope)} with the commonest value is {commonest} There are {variety}"

    def remedy(self) -> str:
        """What to do to the finished table."""
        if self._nulls_differ:
            reference, synthetic = map(share, self._null_shares)
            return (
                f"Leave {self.name!r} empty in {reference} of the {rows_named(self.scope)}, not {synthetic}, "
                "and give the rest the real distribution."
            )
        if self.use == ColumnUse.QUANTITY:
            return self._quantity_remedy()
        if self._is_spelling:
            return (
                f"Give the new values of {self.name!r} the real form: the same length, and each prefix or ending that "
                "many real values have, such as a BIN, in its real share. Copy no whole value."
            )
        remedy = self._named_remedy() if self.use == ColumnUse.NAMED else self._key_remedy()
        if self._belongs_to_entities:
            remedy += " A real entity mostly keeps its value, so change an entity's rows together."
        return remedy

    def remedy_if_repair_fails(self) -> str:
        """What to do where the experiment that matched the distribution left most of the gap."""
        generate_anew = f"it also matters which row has which value. {self.tables.advice.for_columns([self.name])}"
        if self.use == ColumnUse.QUANTITY and not self._nulls_differ:
            return f"Matching the distribution of {self.name!r} is not enough, as {generate_anew}"
        # The experiment tried one way of choosing the rows to change, and the user's may do better.
        return f"{self.remedy()} If the gap stays, {generate_anew}"

    def _quantity_remedy(self) -> str:
        """The advice for a column whose size matters: to map it onto the real quantiles."""
        if self._only_details_differ:
            return (
                f"The bulk of {self.name!r} matches already. Map its far tails onto the real quantiles too, and give "
                "values that many real entities share, such as round numbers, their real shares of the rows."
            )
        remedy = (
            f"Map {self.name!r} onto the real table's quantiles, so that each row keeps its rank. "
            "Interpolate between them, so that no rare real value is copied."
        )
        # Matching only the whole column would leave the rarest class distorted, and bring this cause back.
        apart = self.scope or self.tables.rarest
        return f"{remedy} Do so for the {rows_named(apart)} and for the others apart." if apart else remedy

    def _named_remedy(self) -> str:
        """The advice for a column whose values rules name: to give each its real share."""
        value, reference, synthetic = self._value_apart
        remedy = (
            f"Give each value of {self.name!r} its real share of the {rows_named(self.scope)}: "
            f"{value} should have {reference}, not {synthetic}."
        )
        if not may_show_values(self.tables.real.schema, self.name):
            remedy += " If its values identify people, copy none, and test this rule on real data."
        return remedy

    def _key_remedy(self) -> str:
        """The advice for a column that is counted or grouped by: to redraw it at the real frequencies."""
        reference, synthetic = (column.categories for column in self._columns)
        return (
            f"Redraw {self.name!r}{self._among} from made-up values that are as frequent as the real ones: "
            f"{_variety(reference)}, of which the commonest has {share(_commonest_share(reference))}, "
            f"not {share(_commonest_share(synthetic))}."
        )

    @property
    def _among(self) -> str:
        """Words such as " among rows of class 1", for a sentence; empty without a scope."""
        return f" among {rows_named(self.scope)}" if self.scope else ""

    @cached_property
    def _columns(self) -> list[Column]:
        """The reference's column and the synthetic one, within the scope."""
        return [events.columns[self.name].take(rows_in(self.scope, events)) for events in self.tables.both]

    @cached_property
    def _null_shares(self) -> list[float]:
        """The column's share of nulls in the reference, and in the synthetic table."""
        nulls = [column.nulls() for column in self._columns]
        return [np.count_nonzero(is_null) / max(1, len(is_null)) for is_null in nulls]

    @property
    def _nulls_differ(self) -> bool:
        """Whether the nulls make up most of the distance."""
        reference, synthetic = self._null_shares
        return abs(reference - synthetic) > max(_MANY_NULLS, self.distance / 2)

    @cached_property
    def _is_spelling(self) -> bool:
        """Whether it is an identifier with new values, of which a rule reads a part."""
        real = self.tables.real
        is_read = self.use == ColumnUse.NAMED and self.name in anonymous_columns(real)
        return is_read and not has_real_values(self.tables.synthetic, real, self.name)

    @property
    def _only_details_differ(self) -> bool:
        return self.use == ColumnUse.QUANTITY and self.distance <= _MATCHED

    @property
    def _belongs_to_entities(self) -> bool:
        """Whether a real entity mostly keeps its value from row to row. False for a table without ids."""
        if not self.tables.kind.own_histories:
            return False
        memory = self.tables.strengths(self.name, [ENTITY]).get(ENTITY)
        return memory is not None and memory.reference > _KEPT_BY_ENTITIES

    def _percentile_apart(self) -> list[str]:
        """A list of one sentence, on the first shareable percentile that differs by a tenth; or an empty one."""
        reference, synthetic = (column.values[np.isfinite(column.values)] for column in self._columns)
        is_date = self.tables.real.schema.kinds[self.name] == "time"
        if is_date or not len(reference) or not len(synthetic):
            return []
        for percent, percentile in _PERCENTILES.items():
            real_value, synthetic_value = np.percentile(reference, percent), np.percentile(synthetic, percent)
            if not np.isclose(synthetic_value, real_value, rtol=0.1, atol=0) and self._is_in_a_crowd(real_value):
                rounded = (amount(float(f"{value:.2g}")) for value in (real_value, synthetic_value))
                return [f"Its {percentile} is about {self.tables.against(*rounded)}"]
        return []

    def _is_in_a_crowd(self, value: float) -> bool:
        """Whether many real entities have a row of the scope at or below this value, and many at or above it."""
        real = self.tables.real
        values, in_scope = real.columns[self.name].values, rows_in(self.scope, real)
        holders = [len(np.unique(real.entity.codes[in_scope & side])) for side in (values <= value, values >= value)]
        return min(holders) >= FEWEST_PEOPLE

    @cached_property
    def _value_apart(self) -> tuple[str, str, str]:
        """The real value whose share differs most: what to call it, its real share and its synthetic share."""
        reference, synthetic = (column.categories for column in self._columns)
        by_frequency = reference.text.take(np.argsort(-reference.counts(), kind="stable"))
        if not len(by_frequency):  # The real column is all null.
            return "any value", share(0), share(1 - self._null_shares[1])

        def shares_of(column: Categories) -> Floats:
            """(real value,): its share of the column's rows. Nulls and values that are not real are in none."""
            positions = column.positions_in(by_frequency)
            counts = np.bincount(positions[positions >= 0], minlength=len(by_frequency))
            return counts[: len(by_frequency)] / max(1, len(positions))

        reference_shares, synthetic_shares = shares_of(reference), shares_of(synthetic)
        differences = np.abs(reference_shares - synthetic_shares)
        # Of two values, each differs as much as the other, and the rarer one says more.
        rank = 1 if len(by_frequency) == 2 and np.isclose(*differences) else int(differences.argmax())
        called = self._called(by_frequency[rank].as_py(), rank)
        return called, share(reference_shares[rank]), share(synthetic_shares[rank])

    def _called(self, value: str, rank: int) -> str:
        """The value in quotes if it may be shared, and otherwise its rank by frequency, which counts from 0."""
        # Holders are counted in the real table: the control deals one entity's rows out to many.
        real = self.tables.real
        if may_show_values(real.schema, self.name) and showing.labels(real, self.name, [value]) == [value]:
            return f"'{value}'"
        return f"the real value #{rank + 1} by frequency" if rank else "the commonest real value"


def _commonest_share(column: Categories) -> float:
    return float(column.counts().max(initial=0) / max(1, len(column.codes)))


def _variety(column: Categories) -> str:
    return f"{np.count_nonzero(column.counts()):,} distinct values in {len(column.codes):,} rows"
