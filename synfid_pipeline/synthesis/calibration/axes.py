"""Chooses the shares that calibration matches: the axes that suit the real table, and which of them to cross."""

from itertools import combinations

import numpy as np

from ...evaluation.decision.drafting.vocabulary import columns_of_kind, named, quantities_of, two_digits
from ...schema.table import schema_of
from ...streams import seeded
from ...tables.events import Events
from ...tables.units import DAY, SECOND
from .shares import Axis, Shares, values_of

_QUANTILES = np.arange(1, 10) / 10
_MOST_VALUES = 10
"""Of a category. The others share a bin."""
_RANKS = (1, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100, 300)
_WORK, _FEWEST_CROSSINGS, _MOST_CROSSINGS = 6_000_000, 20, 100
"""`_WORK` is rows times crossings. A large table's shares are moved least by chance, and cost the most."""
_HISTORY_LENGTHS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_MOST_HABITUAL = 40
_TRIPLES = 0.25
"""The share of the crossings that have three axes, once every axis has had its turn alone and with its neighbour."""
_ENTITIES_PER_CROSSING = 6
"""Few entities cannot meet many totals, and the effort would cost the rules theirs."""


def shares_for(real: Events) -> Shares:
    """As many crossings as the table affords: single axes, then neighbouring rows, then pairs and triples."""
    axes = _axes(real)
    affordable = int(np.clip(_WORK // len(real), _FEWEST_CROSSINGS, _MOST_CROSSINGS))
    most = min(affordable, max(real.entities // _ENTITIES_PER_CROSSING, len(axes)))
    positions, random = range(len(axes)), seeded(0, "crossings")
    crossings = [[axis] for axis in positions]
    crossings += [[axis, axis] for axis in positions]  # An axis that comes twice is read on the row before, too.

    # Pairs and triples are picked at random, and share the room that is left.
    pairs, triples = (random.permutation(list(combinations(positions, size))).tolist() for size in (2, 3))
    left = max(most - len(crossings), 0)
    crossings += pairs[: round((1 - _TRIPLES) * left)] + triples
    crossings = crossings[:most]

    axes += _axes_of_habits(real)
    habitual = list(range(len(axes)))[:_MOST_HABITUAL]

    # How much the largest merchants have decides many rules across entities, and choosing entities would else move it.
    for name in _repeated_identifiers(real):
        crossings.append([len(axes), len(axes) + 1])
        axes += [Axis(named(name), ranks=_RANKS), Axis(_earlier_uses(name), edges=[0])]
    return Shares(axes, crossings, habitual)


def _axes_of_habits(real: Events) -> list[Axis]:
    """Further axes, which are crossed with no other: a history's length, and how far it keeps to its values."""
    axes = [Axis("count()", edges=_HISTORY_LENGTHS)]
    for name in _repeated_identifiers(real):
        earlier_uses = _earlier_uses(name)
        axes.append(Axis(f"{earlier_uses} / count()", edges=_QUANTILES.tolist()))
        axes.append(Axis(f"{named(name)} == previous({named(name)})", edges=[0]))
    for quantity in quantities_of(real):
        axes.append(Axis(f"{quantity} == previous({quantity})", edges=[0]))
    return axes


def _earlier_uses(identifier: str) -> str:
    return f"count(by=[entity, {named(identifier)}], past=True)"


def _repeated_identifiers(real: Events) -> list[str]:
    return [name for name in columns_of_kind(real, "identifier") if name not in real.row_keys]


def _axes(real: Events) -> list[Axis]:
    """Those on which the real rows differ. No edge is anyone's exact value, and each value may be written."""
    schema = schema_of(real)
    earlier_uses = map(_earlier_uses, _repeated_identifiers(real))
    numbers = [*quantities_of(real), "since_previous()", "hour()", "weekday()", "day()", *earlier_uses]

    whole_days = np.quantile(real.time // DAY, _QUANTILES).round()
    axes = [Axis("time", edges=np.unique(whole_days * DAY / SECOND).tolist())]
    for expression, column in zip(numbers, values_of(numbers, real), strict=True):
        values = column.values[np.isfinite(column.values)]
        if len(values) and np.ptp(values):
            axes.append(Axis(expression, edges=np.unique(two_digits(np.quantile(values, _QUANTILES))).tolist()))
    for name in columns_of_kind(real, "category"):
        if schema.columns[name].public:
            axes.append(Axis(named(name), values=list(schema.columns[name].public)[:_MOST_VALUES]))
    return axes
