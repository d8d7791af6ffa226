"""Turns noisy counts into chances."""

import numpy as np
from scipy.optimize import least_squares

from ...compiled import Floats
from .answers import Answer

_SEEN = 2.5
"""In standard deviations of the noise: a count below this may well be of nobody."""
SURE = 4.5
"""Noise alone takes one in 300,000 counts so far."""
_BEND = 0.25
"""How much the slope of a smooth histogram's logarithm is expected to change from one cell to the next."""
_FEWEST = 0.3
"""A smooth tail ends where a cell is expected to hold fewer people."""
_UNLIKE = 0.6
"""How much a class's chances are expected to differ from those that it falls back on, relative to those."""


def smoothed(noisy: Floats, deviation: float, *, reach: int, widths: Floats | None = None) -> Floats:
    """(cells,): counts of ordered cells that are near the noisy ones, and smooth where the noise leaves a choice.

    This is penalised least squares on the logarithm (Whittaker's smoother). Beyond the last cell that is surely held,
    it lets a tail fall on for at most `reach` cells. It is all zeros if no cell is surely held.
    """
    with_neighbours = np.convolve(noisy, np.ones(3))[1:-1] / np.sqrt(3)
    is_held = (noisy > SURE * deviation) | ((with_neighbours > SURE * deviation) & (noisy > _SEEN * deviation))
    counts = np.zeros(len(noisy))
    if not is_held.any():
        return counts
    held = np.flatnonzero(is_held)
    span = slice(max(held[0] - reach, 0), held[-1] + reach + 1)
    observed, width = noisy[span], (np.ones(len(noisy)) if widths is None else widths)[span]
    bends = np.diff(np.eye(len(observed)), 2, axis=0) / _BEND

    def errors(logs: Floats) -> Floats:
        return np.append((width * np.exp(logs) - observed) / deviation, bends @ logs)

    def slopes(logs: Floats) -> np.ndarray:
        return np.vstack([np.diag(width * np.exp(logs) / deviation), bends])

    start = np.log(np.maximum(observed, deviation / 4) / width)
    with np.errstate(over="ignore"):
        counts[span] = width * np.exp(least_squares(errors, start, slopes, max_nfev=60).x)

    # A tail only falls, and what is sure stays as it was counted.
    counts = np.where(noisy > 2 * SURE * deviation, noisy, counts)
    counts[held[-1] :] = np.minimum.accumulate(counts[held[-1] :])
    counts[: held[0] + 1] = np.minimum.accumulate(counts[held[0] :: -1])[::-1]
    return np.where(counts >= _FEWEST, counts, 0)


def normalised(counts: Floats) -> Floats:
    """Shares along the last axis. Where there is no count, the first outcome has them all."""
    total = counts.sum(axis=-1, keepdims=True)
    return np.where(total > 0, counts / np.maximum(total, 1e-300), np.arange(counts.shape[-1]) == 0)


def chances(answer: Answer, *, ordered: bool = False) -> np.ndarray:
    """(classes of each axis..., outcomes): the chances in each class.

    A thin class falls back on all that share its classes of the earlier axes. Along the first axis it also leans on
    the class before it, since the longest histories are more like the next longest than like the usual ones.

    Args:
        ordered: Whether neighbouring outcomes are alike, so that their counts may be smoothed.
    """
    return _chances(answer.counts, answer.deviation, ordered)


def _chances(noisy: np.ndarray, deviation: float, ordered: bool) -> np.ndarray:
    if noisy.ndim == 1:
        counts = smoothed(noisy, deviation, reach=3) if ordered else np.where(noisy > _SEEN * deviation, noisy, 0)
        return normalised(counts if counts.any() else noisy.clip(min=0))
    classes = noisy.shape[-2]
    together = _chances(noisy.sum(axis=-2), deviation * np.sqrt(classes), ordered)
    if noisy.ndim > 2:
        return _shrunk(noisy, deviation, together[..., None, :])
    lines, before = [], together
    for line in noisy:
        before = _shrunk(line, deviation, 0.3 * together + 0.7 * before)
        lines.append(before)
    return np.array(lines)


def _shrunk(noisy: np.ndarray, deviation: float, prior: np.ndarray) -> np.ndarray:
    """Chances between the noisy counts' and the prior's: the posterior mean under normal errors."""
    is_possible = (prior > 0) | (noisy > SURE * deviation)
    total = np.maximum((noisy * is_possible).sum(axis=-1, keepdims=True), deviation)
    expected = total * prior
    variance = (_UNLIKE * expected) ** 2 + _UNLIKE * deviation * expected
    counts = (expected + variance / (variance + deviation**2) * (noisy - expected)).clip(min=0)
    counts = np.where(noisy > SURE * deviation, noisy, counts)
    counts = np.where((expected > 2 * SURE * deviation) & (noisy < _SEEN * deviation), 0, counts)  # It never occurs.
    return np.where(counts.any(axis=-1, keepdims=True), normalised(counts), prior)
