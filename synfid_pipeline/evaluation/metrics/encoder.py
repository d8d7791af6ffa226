"""A small sequence encoder: an echo state network, whose latent axes are fitted on real entities.

Each row feeds its gap, hour, amount and change of merchant to 16 recurrent units, whose weights are random and fixed.
An entity is the mean of their states, seen along the real entities' first principal axes, in standard deviations.

A `View` is a table arranged entity by entity, in time order.
"""

import numpy as np

from ...compiled import Floats, Longs, at, helper, kernel
from ...streams import seeded
from ...tables.times import DAY
from .view import View

UNITS = 16
"""A multiple of 4, which the kernel relies on. The time per row grows with its square."""
AXES = 4
_SPECTRAL_RADIUS = 0.9
"""About that of the recurrent weights. Below 1, the states forget a row in time."""
_INPUT_SCALE = 0.6
"""The input weights' standard deviation. Much larger ones saturate the units, and much smaller keep them linear."""
_CONSTANT = 1e-6
"""A spread or variance below this is rounding error, and is not scaled up."""


@helper
def _multiply(signal: Floats, weights: Floats, product: Floats) -> None:
    """Write `signal @ weights` into `product`, (unit,). The weights are (signal, unit), flattened."""
    for unit in range(0, UNITS, 4):  # Four units' sums at a time stay in registers.
        a = b = c = d = 0.0
        for i in range(len(signal)):
            first, value = i * UNITS + unit, signal[i]
            a += weights[at(first)] * value
            b += weights[at(first + 1)] * value
            c += weights[at(first + 2)] * value
            d += weights[at(first + 3)] * value
        product[unit], product[unit + 1], product[unit + 2], product[unit + 3] = a, b, c, d


@kernel
def _mean_states(inputs: Floats, starts: Longs, weights: Floats) -> Floats:
    """Runs the network over each entity's rows: state = softsign([state, row's inputs] @ weights), from a state of 0.

    Args:
        inputs: (row, input), flattened. The rows are entity by entity, in time order.
        starts: (entity + 1,), where each entity's rows begin.
        weights: (unit + input, unit), flattened.

    Returns:
        (entity, unit), flattened: the mean state over the entity's rows.
    """
    inputs_per_row = len(weights) // UNITS - UNITS
    means = np.zeros((len(starts) - 1) * UNITS)
    signal = np.empty(UNITS + inputs_per_row)  # The state, and then the row's inputs.
    drive = np.empty(UNITS)
    for entity in range(len(starts) - 1):
        signal[:UNITS] = 0.0
        for row in range(starts[entity], starts[entity + 1]):
            for i in range(inputs_per_row):
                signal[UNITS + i] = inputs[row * inputs_per_row + i]
            _multiply(signal, weights, drive)
            for unit in range(UNITS):
                signal[unit] = drive[unit] / (1 + abs(drive[unit]))
                means[at(entity * UNITS + unit)] += signal[unit]
        means[entity * UNITS : (entity + 1) * UNITS] /= starts[entity + 1] - starts[entity]
    return means


def _inputs(view: View) -> Floats:
    """(row, input), entity by entity: what the network reads of each row, not yet standardised. NaN if unknown."""
    time_of_day = (view.time % DAY * (2 * np.pi / DAY)).astype(np.float32)  # An angle, so that midnight is no jump.
    inputs = [np.log1p(view.gaps), np.sin(time_of_day), np.cos(time_of_day)]
    if "amount" in view.events.schema.roles:
        inputs.append(np.arcsinh(view.numbers("amount")))
    if "merchant" in view.events.schema.roles:
        merchant = view.categories("merchant").codes.astype(float)
        has_changed = np.abs(np.sign(merchant - view.earlier(merchant)))  # Unlike `!=`, this keeps a first row's NaN.
        inputs.append(has_changed)
    return np.column_stack(inputs)


def _whitening(states: Floats) -> Floats:
    """(unit, axis): projects states, (entity, unit), on their first principal axes, each scaled to a variance of 1.

    It is all 0 where there are too few entities, or they do not differ.
    """
    if len(states) <= AXES or not np.ptp(states, axis=0).any():
        return np.zeros((UNITS, AXES))
    variances, axes = np.linalg.eigh(np.cov(states.T, bias=True))
    variances, axes = variances[::-1][:AXES], axes[:, ::-1][:, :AXES]  # The largest come last.
    # An eigenvector's sign is arbitrary. Making its largest element positive gives the same on every machine.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(AXES)])
    return np.asarray(axes * signs / np.sqrt(np.maximum(variances, _CONSTANT)))


class Encoder:
    """Turns each entity's rows into `AXES` numbers. The inputs' scales and the axes are fitted on `real`."""

    def __init__(self, real: View) -> None:
        """Take the inputs' scales from the real table, draw the weights, and fit the axes on the real entities."""
        inputs = np.ma.masked_invalid(_inputs(real))  # (row, input)
        self._centre = np.ma.filled(inputs.mean(axis=0), 0)
        spread = np.ma.filled(inputs.std(axis=0), 0)
        self._scale = np.where(spread > _CONSTANT, spread, 1)

        rng = seeded(0, "encoder")
        recurrent_weights = rng.normal(0, _SPECTRAL_RADIUS / np.sqrt(UNITS), (UNITS, UNITS))
        input_weights = rng.normal(0, _INPUT_SCALE, (len(spread) + 1, UNITS))  # The last row is the bias.
        self._weights = np.vstack([recurrent_weights, input_weights]).ravel()

        states = self._states(real)  # (entity, unit)
        self._origin = states.mean(axis=0)
        self._projection = _whitening(states)

    def encode(self, view: View) -> Floats:
        """(entity, axis). Over the real entities, each axis has the mean 0 and the variance 1."""
        return np.asarray(np.einsum("eu,ua->ea", self._states(view) - self._origin, self._projection))

    def _states(self, view: View) -> Floats:
        """(entity, unit): the network's mean state over each entity's rows."""
        # The last input stays 1. Without such a bias, the states could not tell a pattern from its negative.
        inputs = np.ones((len(view.events), len(self._scale) + 1))
        inputs[:, :-1] = (_inputs(view) - self._centre) / self._scale
        inputs[np.isnan(inputs)] = 0
        return _mean_states(inputs.ravel(), view.starts, self._weights).reshape(-1, UNITS)
