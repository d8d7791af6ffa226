"""When histories start, where too few are so long to count it.

An entity *arrives*, before the period or within it, and then waits for its first row. A long history waits next to no
time, so if it starts late it is a new account. The starts of shorter histories tell how common those are, once their
waits are allowed for.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import softmax

from ...compiled import Floats
from . import grids
from .answers import Answer
from .estimates import SURE, classes_of_sizes, near_curve, normalised, scaled_to_fit, variance_around_a_curve
from .trees import Table

_WIDTHS = np.diff(grids.STARTS)
_WITHIN_A_BIN = (np.arange(4) + 0.5) / 4
_ARRIVALS = np.vstack([np.zeros(len(_WITHIN_A_BIN)), grids.STARTS[:-1, None] + _WIDTHS[:, None] * _WITHIN_A_BIN])
"""(arrivals, points), in traffic. The first is before the period, and each other one is spread over a bin of starts."""
_IN_THE_LAST_BIN = np.array([1 / 2, 3 / 4, 7 / 8])
START_EDGES = np.append(grids.STARTS[:-1], grids.STARTS[-2] + _WIDTHS[-1] * _IN_THE_LAST_BIN)
"""Those of the starts that are drawn. The sampler's scale stretches towards the period's end, so in one last bin too
many long histories would be squeezed into the last days. The very end is left out for the same reason."""
_MISFIT_PER_FACTOR = 0.05
"""A class is expected to differ from the curve by this further share for each factor of e between their sizes."""
_BEND_OF_ARRIVALS, _DOUBT_OF_SHARE, _DOUBT_OF_TREND, _DOUBT_OF_PACE = 0.5, 4.0, 1.0, 1.5
"""The standard deviations of the priors on a `_Curve`, whose parameters are logarithms."""
_MOST_EVALUATIONS = 40


class _Curve(NamedTuple):
    """The starts of histories of any size."""

    log_rates: Floats
    """(bins,): how fast entities of one row arrive in each, against all that were there before the period."""
    trend: float
    """A history that is e times as long has its chance of an arrival multiplied by the time then left to this power.
    It is 0 if new accounts are as often long as old ones, and more if length takes time."""
    log_pace: float
    """The wait is as if the history had so many more rows, at random times. Rows that come in bursts make it fewer."""

    @classmethod
    def of(cls, parameters: Floats) -> "_Curve":
        return cls(parameters[:-2], *parameters[-2:])

    def chances(self, sizes: Floats) -> np.ndarray:
        """(sizes, bins): the chances of each start."""
        time_left = 1 - _ARRIVALS
        log_weights = np.append(0, self.log_rates + np.log(_WIDTHS))
        by_size = self.trend * np.outer(np.log(sizes), np.log(time_left.mean(axis=1)))
        arrivals = softmax(log_weights + by_size, axis=1)  # (sizes, arrivals)

        # The chance that all of a history's rows fall after an edge, as (sizes, arrivals, points, edges).
        one_is_after = np.minimum((1 - grids.STARTS) / time_left[..., None], 1)
        all_are_after = one_is_after ** (sizes * np.exp(self.log_pace))[:, None, None, None]
        return np.asarray(np.einsum("sa,sab->sb", arrivals, -np.diff(all_are_after.mean(axis=2))))

    def prior_errors(self) -> Floats:
        """In standard deviations. The rate of arrivals changes little from one bin to the next."""
        others = self.log_rates.mean() / _DOUBT_OF_SHARE, self.trend / _DOUBT_OF_TREND, self.log_pace / _DOUBT_OF_PACE
        return np.append(np.diff(self.log_rates) / _BEND_OF_ARRIVALS, others)


def start_table(answer: Answer, people_by_size: Floats) -> Table:
    """The chances of `START_EDGES` by size. `people_by_size` is by the bins of `grids.SIZES`.

    Each class gets a curve that is fitted to it and its neighbours, and follows its own counts where they are sure.
    """
    (axis,) = answer.axes
    _, sizes = classes_of_sizes(axis, people_by_size)
    lines = []
    for size, noisy in zip(sizes, answer.counts, strict=True):
        curve = _fitted_curve(answer, sizes, centre=size)
        seen = np.where(noisy > SURE * answer.deviation, noisy, 0)
        lines.append(near_curve(curve, noisy, answer.deviation, seen) if curve.any() else _WIDTHS)
    counted = normalised(np.array(lines))
    in_last_bin = counted[:, -1:] * normalised(np.diff(_IN_THE_LAST_BIN, prepend=0))
    return Table(answer.axes, np.hstack([counted[:, :-1], in_last_bin]))


def _fitted_curve(answer: Answer, sizes: Floats, centre: float) -> Floats:
    """(bins,): the expected counts of the class whose usual size is `centre`, by weighted least squares."""
    noisy, seen = answer.counts, answer.counts.clip(min=0)
    further_misfit = _MISFIT_PER_FACTOR * np.abs(np.log(sizes / centre))[:, None] * seen
    precision = 1 / (answer.deviation**2 + variance_around_a_curve(seen) + further_misfit**2)

    def errors(parameters: Floats) -> Floats:
        curve = _Curve.of(parameters)
        counts, _ = scaled_to_fit(curve.chances(sizes), noisy, precision)
        return np.append((counts - noisy) * np.sqrt(precision), curve.prior_errors())

    fit = least_squares(errors, np.zeros(len(_WIDTHS) + 2), max_nfev=_MOST_EVALUATIONS)
    counts, _ = scaled_to_fit(_Curve.of(fit.x).chances(sizes), noisy, precision)
    return np.asarray(counts[np.flatnonzero(sizes == centre)[0]])
