"""The amount's model. A row's normal score is its history's *level* plus a *residual*, whose *spread* is the history's.

Three small histograms so stand in for one of amounts by level, which would drown in noise.
"""

import numpy as np

from ...compiled import Floats
from ..fitted import HIDDEN
from . import grids
from .answers import Axis, Coding, PrivateFit
from .budget import query
from .building_times import size_shares
from .declared import Declared
from .estimates import chances, normalised, with_outliers
from .trees import Column, Table, exact_codec

HIDDEN_COLUMNS = {"level": f"{HIDDEN}level", "spread": f"{HIDDEN}spread"}
"""By the feature that each gives."""
_SPREADS = len(grids.SPREADS) + 2
_LEVELS = (grids.LEVELS[:-1] + grids.LEVELS[1:]) / 2
_SCORES = np.linspace(-8, 8, 321)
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
    answer = fit.answers[query("residuals", amount.name)]
    residuals = Table.of(answer, ordered=True)

    # Levels and residuals are not quite independent, so their sum is not quite normal. Each bin therefore gets the
    # range of sums that has its own share.
    by_row = answer.counts.sum(axis=(0, -1))  # By the axes after the spread.
    further = normalised(np.ravel(by_row).clip(min=0))
    in_classes = _below(_SCORES, residuals).reshape(len(_LEVELS), _SPREADS, len(further), -1)
    below = np.einsum("ls,f,lsfe->e", _weights(fit, amount, declared), further, in_classes)
    passed = np.cumsum([share for _, _, share in amount.bins])[:-1]
    edges = np.concatenate([[-np.inf], np.interp(passed, below, _SCORES), [np.inf]])

    by_level = Axis("level", tuple(np.arange(len(_LEVELS) - 1) + 0.5))
    by_spread = Axis("spread", tuple(np.arange(_SPREADS - 1) + 0.5))
    return Table([by_level, by_spread, *residuals.axes[1:]], np.diff(_below(edges, residuals)).clip(min=0))


def _below(scores: Floats, residuals: Table) -> np.ndarray:
    """(levels, spreads, further axes..., scores): the chance that level plus residual is below each."""
    several = _mixed(residuals.chances, _below_in_bins(scores, _LEVELS, grids.RESIDUALS))

    # The spread 0 comes first. It is of histories with one amount, which lies anywhere in the bin of its level.
    within_level = grids.LEVELS[:2] - _LEVELS[0]
    single = _mixed(np.ones_like(residuals.chances[:1, ..., :1]), _below_in_bins(scores, _LEVELS, within_level))
    below = np.concatenate([single, several], axis=1)

    # Whatever its history's spread, a row of a rare class has one of its own, and follows the level only in part.
    if grids.BY_CLASS.feature in (axis.feature for axis in residuals.axes):  # It is then the axis after the spread.
        rare_class, rare_spread = 1, grids.RARE_SPREAD - 1  # The residuals' table has no spread 0.
        in_bins = _below_in_bins(scores, grids.RARE_LEVEL * _LEVELS, grids.RESIDUALS)
        below[:, :, rare_class] = _mixed(residuals.chances[rare_spread, rare_class], in_bins)[:, None]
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
