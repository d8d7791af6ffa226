"""A small sequence encoder: a fixed recurrent network, whose latent axes are fitted on real entities.

Each row feeds its gap, hour, amount and change of merchant to 16 recurrent units. An entity is the
mean of their states, seen along the real entities' first principal axes, in standard deviations.
"""

import numpy as np

from ..assignment import seeded
from ..compiled import Floats, Longs, at, kernel
from ..tables.times import DAY
from .view import View

UNITS = 16
AXES = 4


@kernel
def _mean_states(steps: Floats, starts: Longs, weights: Floats) -> Floats:
    inputs = len(weights) // UNITS - UNITS
    means = np.zeros((len(starts) - 1) * UNITS)
    signal, drive = np.empty(UNITS + inputs), np.empty(UNITS)
    for entity in range(len(starts) - 1):
        signal[:UNITS] = 0.0
        for row in range(starts[entity], starts[entity + 1]):
            for i in range(inputs):
                signal[UNITS + i] = steps[row * inputs + i]
            for unit in range(0, UNITS, 4):  # Four sums at a time stay in registers.
                a = b = c = d = 0.0
                for i in range(len(signal)):
                    first, value = i * UNITS + unit, signal[i]
                    a, b = a + weights[at(first)] * value, b + weights[at(first + 1)] * value
                    c, d = c + weights[at(first + 2)] * value, d + weights[at(first + 3)] * value
                drive[unit], drive[unit + 1], drive[unit + 2], drive[unit + 3] = a, b, c, d
            for unit in range(UNITS):
                signal[unit] = drive[unit] / (1 + abs(drive[unit]))
                means[at(entity * UNITS + unit)] += signal[unit]
        means[entity * UNITS : (entity + 1) * UNITS] /= starts[entity + 1] - starts[entity]
    return means


def _steps(view: View) -> np.ndarray:
    angle = (view.time % DAY * (2 * np.pi / DAY)).astype(np.float32)
    steps = [np.log1p(view.gaps), np.sin(angle), np.cos(angle)]
    if "amount" in view.events.schema.roles:
        steps.append(np.arcsinh(view.numbers("amount")))
    if "merchant" in view.events.schema.roles:
        merchant = view.categories("merchant").codes.astype(float)
        steps.append(np.abs(np.sign(merchant - view.earlier(merchant))))
    return np.column_stack(steps)


class Encoder:
    def __init__(self, real: View) -> None:
        steps = np.ma.masked_invalid(_steps(real))
        self._centre = np.ma.filled(steps.mean(axis=0), 0)
        spread = np.ma.filled(steps.std(axis=0), 0)
        self._scale = np.where(spread > 1e-6, spread, 1)
        # The last input is a constant, without which the states could not tell a pattern from its negative.
        random = seeded(0, "encoder")
        recurrent = random.normal(0, 0.9 / np.sqrt(UNITS), (UNITS, UNITS))
        self._weights = np.vstack([recurrent, random.normal(0, 0.6, (len(spread) + 1, UNITS))]).ravel()
        states = self._states(real)
        self._origin, self._projection = states.mean(axis=0), np.zeros((UNITS, AXES))
        if len(states) > AXES and np.ptp(states, axis=0).any():
            variances, axes = np.linalg.eigh(np.cov(states.T, bias=True))
            variances, axes = variances[::-1][:AXES], axes[:, ::-1][:, :AXES]
            signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(AXES)])  # The same on every machine.
            self._projection = axes * signs / np.sqrt(np.maximum(variances, 1e-6))

    def _states(self, view: View) -> np.ndarray:
        steps = np.ones((len(view.events), len(self._scale) + 1))
        steps[:, :-1] = (_steps(view) - self._centre) / self._scale
        steps[np.isnan(steps)] = 0
        return _mean_states(steps.ravel(), view.starts, self._weights).reshape(-1, UNITS)

    def encode(self, view: View) -> np.ndarray:
        """A row per entity, a column per axis."""
        return np.asarray(np.einsum("ei,ia->ea", self._states(view) - self._origin, self._projection))
