"""Faults in one column: its distribution, and how many entities share its values.

A search takes the synthetic table beside its real reference, and the `gaps`: rules' differences that still lack a
cause. It yields `Suspect`s, each a fault in words with the experiments that would pin those gaps on it.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from ....compiled import Longs
from ....tables.events import Events
from ...metrics.differences import amount
from ...metrics.scopes import Scope
from .. import experiments, signs
from ..column_remedies import ColumnFault
from ..column_uses import ColumnUse, use_of
from ..findings import Gap
from ..sides import WEAKER, SideBySide, rows_in
from .suspect import APART, FAR_APART, Suspect, Trial, gaps_by_column, repair_and_damage


def distorted_columns(tables: SideBySide, gaps: Sequence[Gap], scope: Scope | None = None) -> Iterator[Suspect]:
    """A suspect for each column whose distribution is far from the reference's: in all rows, or those of `scope`."""
    for name, use, column_gaps in _columns_read(tables, gaps):
        distance = tables.column_distance(name, use, scope)
        if name == tables.label and not scope:
            # A rare class can double, and the distance hardly show it.
            fewer, more = sorted(rows_in(tables.rarest, events).mean() for events in tables.both)
            is_suspect = distance > APART or fewer < WEAKER * more
        else:
            defines_scope = scope is not None and scope.column == name
            is_suspect = distance > FAR_APART and not defines_scope
        if is_suspect:
            yield _distorted_column(ColumnFault(tables, name, use, scope), column_gaps)


def distorted_details(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect for each column that looks right, as a rule can still turn on a far tail or a single value."""
    for name, use, column_gaps in _columns_read(tables, gaps):
        looks_right = tables.column_distance(name, use) <= FAR_APART
        if looks_right and name != tables.label and use != ColumnUse.KEY:
            yield _distorted_column(ColumnFault(tables, name, use), column_gaps)


def _columns_read(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[tuple[str, ColumnUse, list[Gap]]]:
    """Each column that the gaps depend on, once for each way in which they use it, with the gaps that use it so."""
    for name, column_gaps in gaps_by_column(gaps, lambda gap: gap.columns).items():
        uses = {gap: use_of(tables.reference, name, gap.rule, gap.scope) for gap in column_gaps}
        for use in ColumnUse:
            users = [gap for gap in column_gaps if uses[gap] == use]
            if users:
                yield name, use, users


def _distorted_column(fault: ColumnFault, gaps: Sequence[Gap]) -> Suspect:
    """The suspect for one distorted column. Its trials give either table's column the other's distribution."""

    def redistributed(events: Events, other: Events, rng: Generator) -> Events:
        in_scope = rows_in(fault.scope, events), rows_in(fault.scope, other)
        return experiments.with_distribution(events, other, fault.name, fault.use, in_scope, rng)

    if fault.use == ColumnUse.QUANTITY:
        action = "Mapping the values of {changed} onto the quantiles of {model}"
    else:
        action = "Giving the values of {changed} the shares that they have in {model}"
    if fault.scope:
        action += ", in those rows and in the others apart,"
    return Suspect(
        cause="column_distorted",
        column=fault.name,
        title=fault.title(),
        sign=fault.sign(),
        remedy=fault.remedy(),
        trials=repair_and_damage(action, redistributed, fault.tables),
        gaps=gaps,
        remedy_if_repair_fails=fault.remedy_if_repair_fails(),
    )


def changed_sharing(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect for each column that rules group by, such as a device, whose values too few or many entities share."""
    for name, column_gaps in gaps_by_column(gaps, lambda gap: gap.shared).items():
        pair = tables.equalised(tables.reference.keeping({name}), tables.synthetic.keeping({name}))
        reference_holders, synthetic_holders = (_holders(events, name) for events in pair)
        if not len(reference_holders) or not len(synthetic_holders):
            continue

        # In logs, so that a few values which everyone holds do not decide. The ratio of the logs tells where most
        # values have one holder, and their difference where most have many.
        reference, synthetic = np.log(reference_holders).mean(), np.log(synthetic_holders).mean()
        ratio_is_alike = min(reference, synthetic) >= WEAKER * max(reference, synthetic)
        if ratio_is_alike and abs(reference - synthetic) < -np.log(WEAKER):
            continue

        split = partial(experiments.with_less_sharing, name=name)
        if synthetic < reference:
            cause, how_often = "sharing_lost", "seldom"
            trial = Trial(f"Splitting the values of {tables.kind.reference_name} until as few share them", split)
        else:
            cause, how_often = "sharing_invented", "often"
            trial = Trial("Splitting the synthetic values until as few share them", synthetic=split)
        others = amount(reference_holders.mean() - 1), amount(synthetic_holders.mean() - 1)
        sign = f"On average, the number of other entities that have an entity's {name!r} is {tables.against(*others)}"

        fault = ColumnFault(tables, name, ColumnUse.KEY)
        sharers = "Entities" if tables.kind.own_histories else "Rows"
        if fault.distance > FAR_APART and (fault.has_collapsed or not tables.kind.own_histories):
            # The fault is plain in the rows alone, so it is put in their terms.
            sign, remedy = f"{fault.sign()} {sign}", fault.remedy()
        elif tables.kind.own_histories:
            remedy = (
                f"Replace each entity's values of {name!r} from a pool of made-up ones, each with as many holders as "
                f"a real value has: an entity should share a value with about {others[0]} others, not {others[1]}. "
                "Give a value to entities that are active at the same time, and in the same class."
            )
        else:
            remedy = f"A table without ids cannot say which entities share a {name!r}. {tables.advice.histories}"
        yield Suspect(cause, name, f"{sharers} share {name!r} too {how_often}", sign, remedy, [trial], column_gaps)


def _holders(events: Events, name: str) -> Longs:
    """For each distinct pair of an entity and a value that it has, how many entities have that value."""
    holders = signs.holdings(events, name).holders
    return holders[holders > 0]
