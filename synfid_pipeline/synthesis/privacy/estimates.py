"""Turns noisy counts into chances."""

import numpy as np
from scipy.optimize import least_squares
from scipy.special import gammainc

from ...compiled import Floats, Longs
from . import grids
from .answers import Answer, Axis

SEEN = 2.5
"""In standard deviations of the noise: a count below this may well be of nobody."""
SURE = 4.5
"""Noise alone takes one in 300,000 counts so far."""
_BEND = 0.25
"""How much the slope of a smooth histogram's logarithm is expected to change from one cell to the next."""
_MOST_EVALUATIONS = 60
_FEWEST = 0.3
"""A smooth tail ends where a cell is expected to hold fewer people."""
_UNLIKE = np.array([0.05, 0.2, 0.5, 1.0, 2.5])
"""By how much a class's chances may differ from those that it falls back on, relative to those."""
_LEARNING_ROUNDS = 20
_NEAR_A_COUNT = np.linspace(-5, 5, 21)
"""In standard deviations of the noise: the edges of the ranges in which the true count is looked for."""
_TILTS = np.linspace(-1.5, 1.5, 31)
"""By how much the mean of ordered outcomes may shift from one class of sizes to the next, in standard deviations."""
_MOVING = np.array([0.4, 0.7, 1])
"""The shares of a class that the shift may be due to. The rest stay, as new accounts start late whatever their size."""
_MISFIT = 0.25
"""By this share a count is expected to differ from a shifted class's."""
_TREND_KEPT, _TREND_DOUBT = 0.3, 0.35
"""The next shift is expected to be this share of the last, give or take so much."""
_TO_A_NEIGHBOUR, _FROM_ALL_SIZES = 0.03, 0.01
"""The shares of a class's chances that may have moved, so that an outcome can occur that shorter histories lack."""
_OFF_A_CURVE = 0.1
"""A count is expected to differ from a fitted curve by this share, beside what sampling explains."""
_HIDDEN_PER_DEVIATION, _MOST_HIDDEN = 1, 0.3
"""So many outliers for each person that the noise may add are allowed for in a class, up to this share of it."""
_OUTLIERS_SPREAD = 2.5
"""Their standard deviation, over that of their class."""


def smoothed(noisy: Floats, deviation: float, *, reach: int, widths: Floats | None = None) -> Floats:
    """(cells,): counts of ordered cells that are near the noisy ones, and smooth where the noise leaves a choice.

    This is penalised least squares on the logarithm (Whittaker's smoother). Beyond the last cell that is surely held,
    it lets a tail fall on for at most `reach` cells. It is all zeros if no cell is surely held.
    """
    # A cell is surely held if its own count says so, or if it is seen and its sum with both neighbours is sure.
    with_neighbours = np.convolve(noisy, np.ones(3))[1:-1] / np.sqrt(3)  # Scaled to the noise of one cell.
    is_held = (noisy > SURE * deviation) | ((with_neighbours > SURE * deviation) & (noisy > SEEN * deviation))
    counts = np.zeros(len(noisy))
    if not is_held.any():
        return counts
    first, last = np.flatnonzero(is_held)[[0, -1]]
    span = slice(max(first - reach, 0), last + reach + 1)
    widths = np.ones(len(noisy)) if widths is None else widths
    counts[span] = _smooth_fit(noisy[span], deviation, widths[span])

    # What is beyond all doubt stays as it was counted, and both tails only fall.
    counts = np.where(noisy > 2 * SURE * deviation, noisy, counts)
    for outwards in (slice(last, None), slice(first, None, -1)):
        counts[outwards] = np.minimum.accumulate(counts[outwards])
    return np.where(counts >= _FEWEST, counts, 0)


def _smooth_fit(noisy: Floats, deviation: float, widths: Floats) -> Floats:
    """(cells,): the counts that are nearest to the noisy ones, under a penalty on bends in their log density."""
    bends = np.diff(np.eye(len(noisy)), n=2, axis=0) / _BEND  # As a matrix that takes second differences.

    def errors(log_density: Floats) -> Floats:
        return np.append((widths * np.exp(log_density) - noisy) / deviation, bends @ log_density)

    def jacobian(log_density: Floats) -> np.ndarray:
        return np.vstack([np.diag(widths * np.exp(log_density) / deviation), bends])

    start = np.log(np.maximum(noisy, deviation / 4) / widths)  # A count below 0 has no logarithm.
    with np.errstate(over="ignore"):
        fit = least_squares(errors, start, jacobian, max_nfev=_MOST_EVALUATIONS)
        return np.asarray(widths * np.exp(fit.x))


def normalised(counts: Floats) -> Floats:
    """Shares along the last axis. Where there is no count, the first outcome has them all."""
    total = counts.sum(axis=-1, keepdims=True)
    return np.where(total > 0, counts / np.maximum(total, 1e-300), np.arange(counts.shape[-1]) == 0)


def chances(answer: Answer, *, ordered: bool = False, kinds: Longs | None = None) -> np.ndarray:
    """(classes of each axis..., outcomes): the chances in each class.

    A thin class falls back on all that share its classes of the earlier axes. If the first axis is the size, its
    classes fall back on the trend of the shorter histories, since the longest are nothing like the usual ones.

    Args:
        ordered: Whether neighbouring outcomes are alike, so that their counts may be smoothed.
        kinds: (outcomes,), from 0. A class may well have more or less of all outcomes of one kind.
    """
    noisy, deviation = answer.counts, answer.deviation
    own = _overall(noisy.reshape(-1, noisy.shape[-1]), deviation, ordered)
    for depth, axis in enumerate(answer.axes):
        later = tuple(range(depth + 1, len(answer.axes)))
        sums = noisy.sum(axis=later)
        of_sums = deviation * np.sqrt(noisy.size / sums.size)
        if depth == 0 and axis.feature in ("size", "SIZE"):
            own = _along_sizes(sums, of_sums, own)
            continue
        prior = own[..., None, :]
        if kinds is not None:
            prior = _with_own_kinds(sums, of_sums, prior, kinds)
        own = shrunk(sums, of_sums, prior)
    return own


def _with_own_kinds(noisy: np.ndarray, deviation: float, prior: np.ndarray, kinds: Longs) -> np.ndarray:
    """(classes..., outcomes): the prior, with each kind's chance moved towards the class's own.

    A kind's count can be told where those of its outcomes cannot. It is fitted to them by least squares.
    """
    is_of_kind = np.eye(kinds.max() + 1)[kinds]  # (outcomes, kinds)
    prior_of_kinds = prior @ is_of_kind
    within_kind = prior / np.maximum(prior_of_kinds[..., kinds], 1e-300)
    precision = np.maximum(within_kind**2 @ is_of_kind, 1e-12)  # That of a kind's count, where one outcome's is 1.
    counted = (noisy * within_kind) @ is_of_kind / precision

    expected = np.maximum(counted.sum(axis=-1, keepdims=True), deviation) * prior_of_kinds
    of_kind = np.broadcast_to(deviation / np.sqrt(precision), expected.shape)  # The deviation of each count.
    counts, is_expected = np.zeros(expected.shape), expected > 0
    counts[is_expected] = _posterior_means((counted / of_kind)[is_expected], (expected / of_kind)[is_expected])
    return np.asarray(normalised(counts * of_kind)[..., kinds] * within_kind)


def _overall(lines: np.ndarray, deviation: float, ordered: bool) -> Floats:
    """(outcomes,): the chances in all of (classes, outcomes) together.

    Most classes of a table with several axes are empty, and their noise would hide its rarer outcomes. So half of the
    estimate weighs each class by the share of its squared counts that noise does not explain.
    """
    noise = lines.shape[1] * deviation**2
    informative = 1 - noise / np.maximum((lines**2).sum(axis=1), noise)
    estimates = []
    for weights in (np.ones(len(lines)), informative):
        noisy, of_sum = weights @ lines, deviation * np.linalg.norm(weights)
        counts = smoothed(noisy, of_sum, reach=3) if ordered else np.where(noisy > SEEN * of_sum, noisy, 0)
        estimates += [normalised(counts)] if counts.any() else []
    return np.mean(estimates, axis=0) if estimates else normalised(lines.sum(axis=0).clip(min=0))


def _along_sizes(noisy: np.ndarray, deviation: float, together: Floats) -> np.ndarray:
    """(classes, outcomes): each class's chances, where its prior is the class before it, shifted."""
    lines: list[Floats] = []
    before, trend = together, 0.0
    for line in noisy:
        prior, shift = _shifted(line, deviation, before, _TREND_KEPT * trend)
        own = shrunk(line, deviation, prior)
        trend = shift if lines else 0.0  # The first class differs from all together, which is no trend.
        lines.append(own)
        blurred = np.convolve(np.pad(own, 1, "edge"), [_TO_A_NEIGHBOUR, 1, _TO_A_NEIGHBOUR], "valid")
        before = normalised(blurred * (together > 0) + own * (together == 0) + _FROM_ALL_SIZES * together)
    return np.array(lines)


def _shifted(noisy: Floats, deviation: float, before: Floats, expected: float) -> tuple[Floats, float]:
    """The chances `before` under exponential tilting, and the tilt: the posterior means, given the noisy counts.

    One tilt can be told from far fewer people than a chance for each outcome can.
    """
    ranks = np.cumsum(before) - before / 2
    scores = (ranks - 0.5) * np.sqrt(12)  # They have about the mean 0 and the variance 1.
    # A candidate has a tilt and a share that moves. The fewer move, the further they must go. (candidates, outcomes)
    tilt, moving = (grid.reshape(-1, 1) for grid in np.meshgrid(_TILTS, _MOVING))
    tilted = normalised(before * np.exp(tilt / moving * scores))
    candidates = moving * tilted + (1 - moving) * before

    precision = 1 / (deviation**2 + (_MISFIT * noisy.clip(min=0)) ** 2)
    _, misfit = scaled_to_fit(candidates, noisy, precision)
    misfit += ((tilt.ravel() - expected) / _TREND_DOUBT) ** 2  # The prior: the tilt is near the expected one.
    posterior = normalised(relative_likelihoods(misfit))
    return posterior @ candidates, float(posterior @ tilt.ravel())


def scaled_to_fit(shapes: np.ndarray, noisy: Floats, precision: Floats) -> tuple[np.ndarray, Floats]:
    """Give each of (shapes, cells) the number of people that suits the noisy counts best, by weighted least squares.

    The counts and their precision are (cells,), or (shapes, cells) if each shape has its own.

    Returns:
        (shapes, cells): the counts.
        (shapes,): their misfits, as sums of squared errors times each cell's `precision`.
    """
    people = np.vecdot(shapes, precision * noisy) / np.vecdot(shapes**2, precision)
    counts = people.clip(min=0)[:, None] * shapes
    return counts, np.vecdot((counts - noisy) ** 2, precision)


def variance_around_a_curve(counts: np.ndarray) -> np.ndarray:
    """That of real counts around a smooth curve."""
    return np.asarray(counts + (_OFF_A_CURVE * counts) ** 2)


def near_curve(curve: Floats, noisy: Floats, deviation: float, seen: Floats) -> Floats:
    """(cells,): each follows its own count as far as real counts vary more around a curve than the noise does.

    Args:
        seen: Counts that noise does not explain. Where they are above the curve, it is the curve that is wrong.
    """
    variance = variance_around_a_curve(np.maximum(curve, seen))
    trust = variance / (variance + deviation**2)
    return np.asarray((curve + trust * (noisy - curve)).clip(min=0))


def classes_of_sizes(axis: Axis, people_by_size: Floats) -> tuple[Floats, Floats]:
    """(classes,) twice: the people in each class of this axis, and their usual size, from those by `grids.SIZES`."""
    class_of_size, classes = axis.place_of(grids.MIDDLE_SIZES), len(axis.edges) + 1
    people = np.asarray(np.bincount(class_of_size, people_by_size, classes), float)
    weights = people_by_size + 1e-9  # A class of nobody has the mean of its bins.
    log_sizes = np.bincount(class_of_size, weights * np.log(grids.MIDDLE_SIZES)) / np.bincount(class_of_size, weights)
    return people, np.exp(log_sizes)


def relative_likelihoods(misfit: np.ndarray) -> np.ndarray:
    """The normal likelihood for each sum of squared standard errors, over that of the best."""
    return np.asarray(np.exp((misfit.min() - misfit) / 2))


def shrunk(noisy: np.ndarray, deviation: float, prior: np.ndarray) -> np.ndarray:
    """Chances between the noisy counts' and the prior's, along the last axis."""
    is_possible = (prior > 0) | (noisy > SURE * deviation)
    total = np.maximum((noisy * is_possible).sum(axis=-1, keepdims=True), deviation)
    expected = total * prior
    counts, is_expected = np.zeros(noisy.shape), expected > 0
    in_deviations = _posterior_means(noisy[is_expected] / deviation, expected[is_expected] / deviation)
    counts[is_expected] = deviation * in_deviations

    # A sure count stands. Where the prior explains some of it, it must be twice as sure.
    is_sure = noisy > np.where(expected > deviation, 2, 1) * SURE * deviation
    never_occurs = (expected > 2 * SURE * deviation) & (noisy < SEEN * deviation)
    counts = np.select([never_occurs, is_sure], [0, noisy], counts)
    return np.where(counts.any(axis=-1, keepdims=True), normalised(counts), prior)


def _posterior_means(noisy: Floats, expected: Floats) -> Floats:
    """(cells,): the true counts. All are in standard deviations of the noise.

    Each is taken to have a gamma distribution around the expected one, whose width is one of `_UNLIKE`. How common
    each width is, is learned from all the cells (adaptive shrinkage; Stephens, 2017). So an axis that makes no
    difference adds little noise, and one that makes much is followed.
    """
    edges = (noisy[:, None] + _NEAR_A_COUNT).clip(min=0)
    shape = _UNLIKE[:, None, None] ** -2
    scaled = edges * shape / expected[:, None]  # (widths, cells, edges)
    mass = np.diff(gammainc(shape, scaled)).clip(min=1e-300)
    within = (np.diff(gammainc(shape + 1, scaled)) * expected[:, None]).clip(mass * edges[:, :-1], mass * edges[:, 1:])
    within /= mass  # The mean count in each range.
    joint = mass * np.exp(-((within - noisy[:, None]) ** 2).clip(max=30) / 2)

    # Expectation and maximisation, with one made-up cell of each width so that none is ruled out.
    likelihood, common = normalised(joint.sum(axis=2).T), np.ones(len(_UNLIKE))
    for _ in range(_LEARNING_ROUNDS):
        common = 1 + normalised(likelihood * common).sum(axis=0)
    joint *= common[:, None, None]
    return np.asarray((joint * within).sum(axis=(0, 2)) / joint.sum(axis=(0, 2)))


def with_outliers(own: np.ndarray, answer: Answer) -> np.ndarray:
    """(classes of sizes, ..., ordered outcomes): these chances, with room for the odd people whom noise may hide.

    Among the few longest histories, some are far from all others, and raise most of a rule's alerts. No histogram shows
    them, but the rules' totals do. Calibration can only choose them if the model draws some.
    """
    by_size = answer.counts.reshape(len(own), -1)
    people = np.maximum(by_size.sum(axis=1), answer.deviation).reshape(-1, *[1] * (own.ndim - 1))
    hidden = np.minimum(_HIDDEN_PER_DEVIATION * answer.deviation / people, _MOST_HIDDEN)

    outcome = np.arange(own.shape[-1])
    distance = outcome - (own @ outcome)[..., None]
    variance = (own * distance**2).sum(axis=-1, keepdims=True) + 1 / 12  # A bin has a width of its own.
    wide = normalised(np.exp(-(distance**2) / (2 * _OUTLIERS_SPREAD**2 * variance)))
    return np.asarray((1 - hidden) * own + hidden * wide)


def surely_occurs(answer: Answer, outcome: int) -> bool:
    """Whether noise cannot explain this outcome's counts. An outcome such as a null must not be made up."""
    lines = answer.counts.reshape(-1, answer.counts.shape[-1])
    # It may be in any class, or spread over them as the other outcomes are. Empty classes then add no noise.
    of_others = np.delete(lines, outcome, axis=1).sum(axis=1).clip(min=0)
    return any(
        weights @ lines[:, outcome] > SURE * answer.deviation * np.linalg.norm(weights)
        for weights in (np.ones(len(lines)), of_others)
    )
