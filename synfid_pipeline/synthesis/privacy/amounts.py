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

    def of_ranges(levels: Floats, edges: Floats) -> np.ndarray:
        return np.asarray(((scores - levels[:, None, None] - edges[:-1, None]) / np.diff(edges)[:, None]).clip(0, 1))

    several = np.einsum("...r,lre->l...e", residuals.chances, of_ranges(_LEVELS, grids.RESIDUALS))
    within_level = grids.LEVELS[:2] - _LEVELS[0]
    single = of_ranges(_LEVELS, within_level).reshape(len(_LEVELS), *[1] * (several.ndim - 2), -1)
    below = np.concatenate([np.broadcast_to(single, several[:, :1].shape), several], axis=1)
    if grids.BY_CLASS.feature in (axis.feature for axis in residuals.axes):  # It is then the second.
        of_rare = residuals.chances[grids.RARE_SPREAD - 1, 1]
        below[:, :, 1] = np.einsum("...r,lre->l...e", of_rare, of_ranges(grids.RARE_LEVEL * _LEVELS, grids.RESIDUALS))[
            :, None
        ]
    return below


def _weights(fit: PrivateFit, amount: Coding, declared: Declared) -> np.ndarray:
    """(levels, spreads): the share of each in the counts of magnitudes, where a long history weighs little more."""
    sizes = ((grids.SIZES[:-1] + grids.SIZES[1:] - 1) / 2).clip(min=1)
    weights = size_shares(fit.answers, declared) * np.sqrt(sizes / (1 + (sizes - 1) * _SAME_MAGNITUDE))

    def by_size(table: Table) -> np.ndarray:
        return table.chances[tuple(axis.place_of(sizes) for axis in table.axes)]

    return np.einsum(
        "n,nl,ns->ls", weights / weights.sum(), by_size(_levels(fit, amount)), by_size(_spreads(fit, amount))
    )
