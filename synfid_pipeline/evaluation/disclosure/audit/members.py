"""Attacks on the audit's real people: the members, who were trained on."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ....tables.columns import Column, Numbers
from ..chance import FEWEST, Excess, hypergeometric_tail
from ..identifiers import Sharing, reappearing
from ..tables import SearchedTables
from .attacks import Attack
from .training import Training

_LEAST_HOLE = 0.01
"""How much rarer the members' values must be in the table than their neighbours, as a share of all values."""
_NEIGHBOURS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
"""In steps of the column, such as days."""
_DECIMALS = 6
_SHORTEST_CODE = 6
"""In characters. Shorter ids are hit by any generator that counts its own from 1."""


def holes(training: Training, tables: SearchedTables) -> Iterator[Attack]:
    """A generator that avoids the real dates of birth shows them, as the dates that it never writes.

    They are held against their neighbours that nobody has, which any other generator writes no more often.
    """
    for name in training.columns_of("number", "time"):
        column = training.cohort.members.columns[name]
        if name not in training.constant or not isinstance(column, Numbers):
            continue
        ours = np.unique(column.values[np.isfinite(column.values)].round(_DECIMALS))
        if len(ours) < FEWEST:
            continue
        # Ours are the members' values. Theirs lie a few steps from those, and no real row has them.
        around = (ours + np.diff(ours).min() * _NEIGHBOURS[:, None]).round(_DECIMALS)
        theirs = np.setdiff1d(around, training.real.columns[name].values.round(_DECIMALS))
        written = tables.synthetic.parts[0].columns[name].values.round(_DECIMALS)

        # Fisher's exact test of whether the table writes fewer of ours.
        our_hits, their_hits = (int(np.isin(values, written).sum()) for values in (ours, theirs))
        p_value = hypergeometric_tail(their_hits, our_hits + their_hits, len(theirs), len(ours))
        our_share, their_share = our_hits / len(ours), their_hits / len(theirs)
        is_hole = their_share - our_share >= _LEAST_HOLE and our_share < their_share / 2
        about = f"the real values of {name!r}, by avoiding them"
        yield Attack(about, "share", Excess(1 - our_share, 1 - their_share, p_value if is_hole else 1.0))


def dense_identifiers(tables: SearchedTables, columns: dict[str, Sharing]) -> Iterator[Attack]:
    """A generator that draws account numbers from the real range writes real ones, if those lie close together."""
    real = tables.real.parts[0]
    codes = {name: own for name, own in columns.items() if own.is_personal and _is_long(real.columns[name])}
    # The generator never saw the others' values, and so cannot avoid them.
    for test in reappearing(SearchedTables(tables.schema, tables.real, tables.synthetic), codes):
        if test.column in codes:
            excess = Excess(test.excess.share, 0, test.p_value_if_not_counted)
            yield Attack(f"real values of {test.column!r}", "share", excess)


def _is_long(column: Column) -> bool:
    return bool(np.median(np.asarray(pc.utf8_length(column.categories.compact().text))) >= _SHORTEST_CODE)
