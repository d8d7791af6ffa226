"""The amount's model. A row's normal score is its history's *level* plus a *residual*, whose *spread* is the history's.

Three small histograms so stand in for one of amounts by level, which would drown in noise.
"""

import numpy as np
from scipy.special import ndtri

from ...compiled import Floats
from ..fitted import HIDDEN
from . import grids
from .answers import Axis, Coding, PrivateFit
from .budget import query
from .building_times import people_of, size_shares
from .declared import Declared
from .estimates import SEEN, chances, normalised, with_outliers
from .trees import Column, Table, exact_codec

HIDDEN_COLUMNS = {"level": f"{HIDDEN}level", "spread": f"{HIDDEN}spread"}
"""By the feature that each gives."""
_SPREADS = len(grids.SPREADS) + 2
_LEVELS = (grids.LEVELS[:-1] + grids.LEVELS[1:]) / 2
_SCORES = np.linspace(-8, 8, 321)
_RARE_CLASS = 1
_LEAST_OF_A_TAIL = 0.25
"""If 1% of all rows lie in a tail, at least 0.25% of the commonest class do, even where rare rows seem to fill it."""
_SAME_MAGNITUDE = 0.15
"""About how often two amounts of one history share a cell of the magnitudes."""


def _levels(fit: PrivateFit, amount: Coding) -> Table:
    answer = fit.answers[query("levels", amount.name)]
    return Table(answer.axes, with_outliers(chances(answer, ordered=True), answer))


def _spreads(fit: PrivateFit, amount: Coding) -> Table:
    """A history with a single row has the spread 0."""
    several = Table.of(fit.answers[query("spreads", amount.name)]).from_code(1, _SPREADS)
    single = np.broadcast_to(np.eye(_SPREADS)[0], several.chances.shape)
    return Table([Axis("size", (1,)), *several.axes], np.stack([single, several.chances]))


def hidden_columns(fit: PrivateFit, amount: Coding) -> list[Column]:
    tables = {"level": _levels(fit, amount), "spread": _spreads(fit, amount)}
    return [
        Column.of_bins(HIDDEN_COLUMNS[name], exact_codec(np.arange(table.chances.shape[-1])), table)
        for name, table in tables.items()
    ]


def code_table(fit: PrivateFit, amount: Coding, declared: Declared) -> Table:
    """The chances of the amount's bins, by level, spread and the residuals' further axes."""
    residuals = Table.of(fit.answers[query("residuals", amount.name)], ordered=True)

    # A bin begins at its normal score. That holds for a rare row, whose residual is from the very level that it is
    # added to. The others' levels and residuals each have the blur of their own bins and noise, so their sums vary
    # too much, and the edges are moved out.
    passed = np.cumsum([share for _, _, share in amount.bins])[:-1].clip(0, 1)
    of_bins = _in_bins(_mended_edges(passed, _below_by_class(fit, amount, declared, residuals)), residuals)
    if _is_by_class(residuals):
        of_bins[:, :, _RARE_CLASS] = _in_bins(ndtri(passed), residuals)[:, :, _RARE_CLASS]

    by_level = Axis("level", tuple(np.arange(len(_LEVELS) - 1) + 0.5))
    by_spread = Axis("spread", tuple(np.arange(_SPREADS - 1) + 0.5))
    return Table([by_level, by_spread, *residuals.axes[1:]], of_bins)


def _in_bins(edges: Floats, residuals: Table) -> np.ndarray:
    """(levels, spreads, further axes..., bins): the chances of the bins between which these scores lie."""
    return np.diff(_below(np.concatenate([[-np.inf], edges, [np.inf]]), residuals)).clip(min=0)


def _below_by_class(fit: PrivateFit, amount: Coding, declared: Declared, residuals: Table) -> np.ndarray:
    """(classes, scores): the share of all rows that are of each class, and whose sum is below each of `_SCORES`."""
    answer, classes = fit.answers[query("residuals", amount.name)], 2 if _is_by_class(residuals) else 1
    by_cell = answer.counts.sum(axis=(0, -1)).reshape(classes, -1)  # A cell is a class of each further axis.
    in_cells = _below(_SCORES, residuals).reshape(len(_LEVELS), _SPREADS, *by_cell.shape, -1)
    below = np.einsum("ls,kc,lskce->ke", _weights(fit, amount, declared), normalised(by_cell.clip(min=0)), in_cells)

    # Too large a share of rare rows would bend the others' amounts, and too small a one does little harm. So theirs is
    # only what noise does not explain. A history of one row has no residual, and is counted in.
    counted = by_cell.sum(axis=1)
    rare = max(counted[1:].sum() - SEEN * answer.deviation * np.sqrt(answer.counts.size / classes), 0)
    single_rows = size_shares(fit.answers, declared)[1] * people_of(fit.answers)
    commonest = max(max(counted[0], 0) + single_rows, rare, 1)
    return np.asarray(below * normalised(np.array([commonest, rare]))[:classes, None])


def _mended_edges(passed: Floats, below_by_class: np.ndarray) -> Floats:
    """(bins - 1,): the scores between which the commonest class fills what the rare rows leave of each bin.

    Args:
        passed: (bins - 1,), the share of all rows that lie below each bin's end.
    """
    commonest, rare = below_by_class[0], below_by_class[1:].sum(axis=0)
    share = commonest[-1]
    own_passed = (passed - np.interp(ndtri(passed), _SCORES, rare)) / share
    own_passed = own_passed.clip(_LEAST_OF_A_TAIL * passed, 1 - _LEAST_OF_A_TAIL * (1 - passed))
    return np.asarray(np.interp(np.maximum.accumulate(own_passed), commonest / share, _SCORES))


def _is_by_class(residuals: Table) -> bool:
    """If so, the class is the axis after the spread."""
    return grids.BY_CLASS.feature in (axis.feature for axis in residuals.axes)


def _below(scores: Floats, residuals: Table) -> np.ndarray:
    """(levels, spreads, further axes..., scores): the chance that level plus residual is below each."""
    several = _mixed(residuals.chances, _below_in_bins(scores, _LEVELS, grids.RESIDUALS))

    # The spread 0 comes first. It is of histories with one amount, which lies anywhere in the bin of its level.
    within_level = grids.LEVELS[:2] - _LEVELS[0]
    single = _mixed(np.ones_like(residuals.chances[:1, ..., :1]), _below_in_bins(scores, _LEVELS, within_level))
    below = np.concatenate([single, several], axis=1)

    # Whatever its history's spread, a row of a rare class has one of its own, and follows the level only in part.
    if _is_by_class(residuals):
        rare_spread = grids.RARE_SPREAD - 1  # The residuals' table has no spread 0.
        in_bins = _below_in_bins(scores, grids.RARE_LEVEL * _LEVELS, grids.RESIDUALS)
        below[:, :, _RARE_CLASS] = _mixed(residuals.chances[rare_spread, _RARE_CLASS], in_bins)[:, None]
    return below


def _below_in_bins(scores: Floats, levels: Floats, edges: Floats) -> np.ndarray:
    """(levels, bins, scores): the chance of being below each score, for a residual that is even within one bin."""
    beyond_low_edge = scores - levels[:, None, None] - edges[:-1, None]
    return np.asarray((beyond_low_edge / np.diff(edges)[:, None]).clip(0, 1))


def _mixed(chances_of_bins: np.ndarray, in_bins: np.ndarray) -> np.ndarray:
    """(levels, ..., scores): the mean of (levels, bins, scores) over the bins, whose chances are (..., bins)."""
    return np.asarray(np.einsum("...b,lbs->l...s", chances_of_bins, in_bins))


def _weights(fit: PrivateFit, amount: Coding, declared: Declared) -> np.ndarray:
    """(levels, spreads): the share of each in the counts of magnitudes, where a long history weighs little more."""
    sizes = grids.MIDDLE_SIZES
    weights = size_shares(fit.answers, declared) * np.sqrt(sizes / (1 + (sizes - 1) * _SAME_MAGNITUDE))

    def by_size(table: Table) -> np.ndarray:
        return table.chances[tuple(axis.place_of(sizes) for axis in table.axes)]

    return np.einsum(
        "n,nl,ns->ls", weights / weights.sum(), by_size(_levels(fit, amount)), by_size(_spreads(fit, amount))
    )
