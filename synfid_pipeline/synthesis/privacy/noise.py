"""The noise and the account, both by OpenDP.

Every query is a vector of whole numbers that one person moves by at most `UNIT` in Euclidean length. It gets discrete
Gaussian noise from the system's secure generator, so there is no seed to keep secret. The costs add up in
zero-concentrated differential privacy (Bun and Steinke, 2016), whose parameter is rho.
"""

from collections.abc import Callable, Mapping
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from ...compiled import Longs
from ...errors import InputError

UNIT = 2**16
"""One person's whole weight. Whole numbers add up exactly, which floats do not."""
MOST_KEYS = 8
"""So many of a person's values count towards a category's common ones."""
_MARGIN = 1 + 1e-6
"""The noise is so much wider than the budget needs, so that no rounding overdraws it."""


@cache
def _opendp() -> ModuleType:
    try:
        import opendp.prelude as dp
    except ImportError:
        raise InputError("`epsilon` needs OpenDP. Install it with: pip install 'synfid[private]'") from None
    dp.enable_features("contrib")
    return dp


def _gaussian(scale: float) -> Any:
    dp = _opendp()
    return dp.m.make_gaussian(dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T="f64"), scale=scale)


def _thresholded(scale: float, threshold: int) -> Any:
    dp = _opendp()
    domain = dp.map_domain(dp.atom_domain(T=str), dp.atom_domain(T="i64"))
    metric = dp.l02inf_distance(dp.absolute_distance(T="i64"))
    return dp.m.make_gaussian_threshold(domain, metric, scale=scale, threshold=threshold)


def _least(is_enough: Callable[[float], bool], low: float, high: float) -> float:
    """The least number that is enough, to about six digits. `high` must be."""
    assert is_enough(high)
    for _ in range(24):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


@cache
def rho_for(epsilon: float, delta: float) -> float:
    """The largest rho that OpenDP converts to at most this epsilon."""

    def is_private(scale: float) -> bool:
        return bool(_opendp().c.make_zCDP_to_approxDP(_gaussian(scale)).map(1.0).epsilon(delta) <= epsilon)

    return float(_gaussian(_least(is_private, 0.01, 1e5)).map(1.0))


class Accountant:
    """Adds noise, and refuses to spend more than (epsilon, delta) in all.

    Half of delta pays for the conversion from rho, and half for the chance that a threshold lets a lone value out.
    """

    def __init__(self, epsilon: float, delta: float) -> None:
        self.rho, self.delta = rho_for(epsilon, delta / 2), delta / 2
        self.spent_rho = self.spent_delta = 0.0

    def deviation(self, share: float) -> float:
        """The noise's standard deviation, in people, for this share of the budget."""
        return float(_MARGIN / np.sqrt(2 * share * self.rho))

    def noisy(self, sums: Longs, share: float) -> Longs:
        mechanism = _gaussian(UNIT * self.deviation(share))
        self._spend(mechanism.map(float(UNIT)), 0)
        return np.array(mechanism(np.ascontiguousarray(sums, np.int64)), np.int64)

    def noisy_above_threshold(self, sums: Mapping[str, int], share: float) -> dict[str, int]:
        """The noisy sums that one person could not explain. A person adds to at most `MOST_KEYS` of them."""
        scale, distance = UNIT * self.deviation(share), (MOST_KEYS, UNIT, UNIT)

        def is_safe(threshold: float) -> bool:
            return bool(_thresholded(scale, int(threshold)).map(distance)[1] <= share * self.delta / _MARGIN)

        highest = 2 * UNIT + 12 * scale
        if not is_safe(highest):  # OpenDP's account has a floor, from the rounding of floats.
            raise InputError("`delta` is too small for so many categories. Raise it, or list values under `forms`.")
        mechanism = _thresholded(scale, int(_least(is_safe, UNIT + scale, highest)))
        self._spend(*mechanism.map(distance))
        return {key: count for key, count in mechanism(dict(sums)).items() if count > 0}

    def _spend(self, rho: float, delta: float) -> None:
        self.spent_rho += rho
        self.spent_delta += delta
        if self.spent_rho > self.rho or self.spent_delta > self.delta:
            raise RuntimeError("a query would overdraw the privacy budget")
