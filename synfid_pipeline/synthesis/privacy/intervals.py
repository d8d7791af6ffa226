"""The chances of the interval before a row, from the noisy answers. `model/gaps.py` explains its codes."""

from collections.abc import Mapping

import numpy as np

from ...tables.units import DAY, SECOND
from ..model import gaps
from . import grids, sessions
from .answers import Answer, Axis
from .estimates import chances, normalised, surely_occurs
from .trees import Table

_EXPECTED_GAPS, _ALWAYS_SHORT = 2.0 ** np.arange(-6, 4), 600 * SECOND / DAY
"""In days."""
_SHORT_PACES = normalised(np.diff(2 ** (np.arange(1, 13) / 3), prepend=0))
"""The chances of the codes of paces below one half, if those are spread evenly. There are 12, three to a doubling."""
_HALF_PACE = gaps.IN_PACE + len(_SHORT_PACES)
"""The code of an interval that is half as long as expected."""
_KINDS = np.digitize(grids.GAP_GROUPS[:-1], [gaps.IN_TRAFFIC, gaps.IN_PACE, _HALF_PACE])
"""Of each group: within a session, short in traffic, short as a pace, or longer."""
_LONG_PAUSES = 3
"""The last so many groups are of intervals that are at least eight times as long as expected."""
_LEAST_DENSITY = 1e-5
"""It keeps the logarithm finite, for a group of intervals that nobody has."""


def interval_table(answers: Mapping[str, Answer], tick: int) -> Table:
    """The chances of each code, for times with this resolution."""
    if "sessions" not in answers:
        answers = _from_quick_rows(answers)
    counted = answers["gaps"]
    of_groups = chances(counted, kinds=_KINDS)

    # One long pause squeezes all later rows of its history together, so noise must not make any up.
    for group in range(-_LONG_PAUSES, 0):
        of_groups[..., group] *= surely_occurs(counted, group)

    of_codes = _of_codes(Table(counted.axes, normalised(of_groups)), tick)
    return _within_room(sessions.by_rank(of_codes, answers["sessions"]))


def _from_quick_rows(answers: Mapping[str, Answer]) -> dict[str, Answer]:
    """The two answers about intervals, from a fit of the first three formats.

    Those counted each history's share of quick rows, which is about its share of sessions if it has no rare row. They
    split the intervals first by the quick rows that were still needed, and that axis is summed away.
    """
    quick, by_need = answers["quick rows"], answers["gaps"]
    without_rare_rows = quick.counts[:, 0] if len(quick.axes) > 1 else quick.counts
    return {
        "sessions": Answer(share=quick.share, deviation=quick.deviation, counts=without_rare_rows, axes=quick.axes[:1]),
        "gaps": Answer(
            share=by_need.share,
            deviation=by_need.deviation * np.sqrt(len(by_need.counts)),
            counts=by_need.counts.sum(axis=0),
            axes=by_need.axes[1:],
        ),
    }


def _of_codes(table: Table, tick: int) -> Table:
    """Each group's chance is divided among its codes as the groups on either side slope.

    An even division would make long intervals too long, and a long history would then run out of time.
    """
    edges, codes = grids.GAP_GROUPS, np.arange(gaps.CODES)
    first_codes, group = edges[:-1], grids.bin_of(codes, edges)
    of_groups = table.chances.reshape(-1, len(first_codes))  # (classes of all axes, groups)

    # (classes, codes): a pace's weight is interpolated between the groups' middles, as a logarithm. Others weigh 1.
    log_density = np.log(of_groups / np.diff(edges) + _LEAST_DENSITY)
    middles = (first_codes + edges[1:] - 1) / 2
    sloping = np.exp([np.interp(codes, middles, line) for line in log_density])
    first_possible = gaps.IN_SECONDS if tick < DAY else gaps.IN_TRAFFIC  # Dates have no intervals in seconds.
    is_possible = (codes == gaps.TIE) | (codes >= first_possible)
    weights = np.where(codes >= gaps.IN_PACE, sloping, 1) * is_possible

    weight_of_group = np.add.reduceat(weights, first_codes, axis=1)[:, group]
    of_codes = of_groups[:, group] * weights / np.maximum(weight_of_group, 1e-300)
    of_codes = normalised(of_codes)  # Noise may have given a chance to an impossible group.
    return Table(table.axes, of_codes.reshape(*table.chances.shape[:-1], len(codes)))


def _within_room(table: Table) -> Table:
    """With one more axis, on which no interval that is coded as short is long for the time that its history has left.

    No real one is. A drawn one would use up the history's time, and its last rows would then fall all at once.
    """
    days, lines = grids.days_of_short_gaps(), []
    for expected in _EXPECTED_GAPS:
        is_long = (days > expected / 2) & (days > _ALWAYS_SHORT)
        moved = table.chances * ~is_long
        moved[..., gaps.IN_PACE : _HALF_PACE] += (table.chances @ is_long)[..., None] * _SHORT_PACES
        lines.append(moved)
    edges = tuple(np.sqrt(_EXPECTED_GAPS[:-1] * _EXPECTED_GAPS[1:]))
    return Table([Axis("EXPECTED_GAP", edges), *table.axes], np.stack(lines))
