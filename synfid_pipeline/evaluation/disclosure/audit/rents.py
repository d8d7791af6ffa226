"""Canaries who each pay one amount at even intervals. The amount is the secret.

A generator may show it in two ways: as single payments of many entities, or as one entity's *series*, which is an
amount that it pays again and again. Either may be exact or blurred. Each way has a test of its own, since the noise
of the one would hide the other. Its score is a likelihood ratio over the blurs.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ....compiled import Floats
from ....tables.columns import Numbers
from ....tables.events import Events
from ..chance import allowing_for
from .attacks import Attack, Attacker, by_lot, counts_between, drawn_in_blocks
from .behaviours import FEWEST_SECRETS, INSIDE, ROWS, SECRETS, large_amounts
from .training import DAY, Training

_TENANTS = 2 * INSIDE
"""Other payments hide a blurred amount, so it takes more canaries than another secret does."""
_FEWEST_IN_A_BLOCK = FEWEST_SECRETS // INSIDE
"""Secrets. Where the amounts have few possible values, there are fewer tenants."""
_PAYMENTS = ROWS
_FEWEST_IN_A_SERIES = 3
"""Payments. An entity may pay one amount twice by chance."""
_CHEAPEST = 0.05
"""The quantile of the amounts at which rents begin. The wider their range, the further apart are a block's secrets."""
_BLURS = (0, 0.0025, 0.005, 0.01, 0.02, 0.04)
"""How far a generator may move an amount, as shares of it. The attacker takes each for equally likely."""
_SHOWN = (0.2, 0.6)
"""Likewise, the share of a canary's payments that lie within the blur."""
_AROUND = 3
"""The usual count within a blur is also read in a range so many times as wide, as a generator smooths it."""


class _Paid(NamedTuple):
    """A table's amounts, ascending, with each one once for each entity that pays it.

    A series of the generator's own making thus counts once, and does not drown the single payments.
    """

    singly: Floats
    in_series: Floats


def rents(training: Training) -> Attacker | None:
    """Plant the canaries, and return the attack. The attacker knows every other row that is trained on."""
    name = training.amount
    if not name:
        return None
    amounts = _possible_rents(training)
    if len(amounts) < FEWEST_SECRETS:
        return None
    blocks = min(_TENANTS, len(amounts) // _FEWEST_IN_A_BLOCK)
    amounts = amounts[drawn_in_blocks(len(amounts), blocks, training.random)]
    tenants = _paying_regularly(training, name, amounts[:, 0])
    training.canaries.append(tenants)

    def attack(table: Events) -> Attack:
        others = training.rows_without(tenants)
        written, known = _paid(table, name), _paid(others, name)
        scale = len(table) / (len(others) + len(tenants))
        as_single_payments = _log_ratio(amounts, written.singly, known.singly, scale, added=_PAYMENTS)
        as_a_series = _log_ratio(amounts, written.in_series, known.in_series, scale, added=1)
        ways = [by_lot("the amount of a rent", scores) for scores in (as_single_payments, as_a_series)]
        surest = min(ways, key=lambda way: way.excess.p_value)
        return surest._replace(excess=allowing_for(len(ways), surest.excess))

    return attack


def _possible_rents(training: Training) -> Floats:
    """Ascending amounts with about as many of the members' distinct amounts between any two neighbours."""
    low, high = large_amounts(training, _CHEAPEST)
    known = np.unique(training.amounts.clip(low, high))
    return np.unique(training.as_amounts(np.quantile(known, training.random.random(SECRETS))))


def _paying_regularly(training: Training, name: str, amounts: Floats) -> Events:
    """A made-up person for each amount, who pays it monthly, or more often if the real table is too short for that."""
    real, people = training.real.time, training.people(len(amounts), _PAYMENTS)
    interval = min(30 * DAY, np.ptp(real) / _PAYMENTS)
    turns = training.random.random((len(amounts), 1)) + np.arange(_PAYMENTS)
    people = replace(people, time=real[0] + training.on_the_clock(interval * turns.ravel()))
    return people.with_column(name, Numbers(np.repeat(amounts, _PAYMENTS)))


def _paid(events: Events, name: str) -> _Paid:
    """The amounts in the column `name`. Without ids, each row is an entity of its own."""
    entity = events.ids.codes if events.ids else np.arange(len(events))
    amounts, amount_of_row = np.unique(events.columns[name].values, return_inverse=True)
    pairs, payments = np.unique(amount_of_row * len(events) + entity, return_counts=True)
    paid, is_series = amounts[pairs // len(events)], payments >= _FEWEST_IN_A_SERIES
    return _Paid(paid[~is_series], paid[is_series])


def _log_ratio(secrets: Floats, written: Floats, known: Floats, scale: float, *, added: int) -> Floats:
    """(block, secret): the log of how much likelier the table's amounts are if that secret was put in.

    The count near a secret is Poisson's, with the mean `usual` without it and `usual + shown` with it. The ratio is
    the mean over the blurs and the shares shown, and over the case that the generator shows nothing in this way.

    Args:
        secrets: (block, secret), amounts.
        written, known: The ascending amounts of the table, and of the training rows but for these canaries'.
        scale: The table's rows for each one that was trained on.
        added: How many such amounts one canary adds to the training rows.
    """

    def near(amounts: Floats, blur: float) -> Floats:
        return counts_between(amounts, secrets - blur * np.abs(secrets), secrets + blur * np.abs(secrets))

    ratios = [np.zeros(secrets.shape)]
    for blur in _BLURS:
        smoothed = (near(known, blur) + near(known, _AROUND * blur) / _AROUND) / 2
        # Any secret nearby may have been put in too. So no count is expected to be 0.
        of_canaries = added * near(np.sort(secrets, axis=None), blur) / secrets.shape[1]
        usual = scale * (smoothed + of_canaries)
        for shown in scale * added * np.array(_SHOWN):
            ratios.append(near(written, blur) * np.log1p(shown / usual) - shown)
    return np.asarray(logsumexp(ratios, axis=0) - np.log(len(ratios)))
