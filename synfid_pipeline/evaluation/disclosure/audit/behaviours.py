"""Canaries who behave unusually. Each function plants one kind, and returns its attacker or None if it cannot."""

from dataclasses import replace

import numpy as np

from ....compiled import Floats, Longs
from ....schema.holders import NEXT_FEW
from ....tables.columns import Numbers
from ....tables.events import Events
from ..outliers import BURST
from .attacks import Attack, Attacker, by_extremes, by_lot, counts_between, drawn_in_blocks, surplus
from .training import DAY, Training

INSIDE, SECRETS = 12, 400
"""Of so many secrets of a kind, so many are put in."""
FEWEST_SECRETS = 3 * INSIDE
ROWS = 20
"""The most rows that a canary has, but for a long history."""
LONE = NEXT_FEW - 1
"""So many extreme canaries are always put in. More would be a crowd, which a generator may show."""
_SPENDS, _SPEND_SHOWN = (30, 60), 10
"""Multiples of the members' largest amount: what a large spender pays, and what gives one away."""
_LENGTH, _LENGTH_SHOWN = 10, 2.5
"""The same, of the longest history."""


def large_spenders(training: Training) -> Attacker | None:
    """Plant a few people who each pay far more than anyone real, and return the attack that looks for them."""
    name = training.amount
    if not name:
        return None
    largest = float(training.amounts[np.argmax(np.abs(training.amounts))])  # Payments may be negative.
    people = training.people(LONE, ROWS // 2)
    amounts = training.as_amounts(largest * training.random.uniform(*_SPENDS, len(people)))
    training.canaries.append(people.with_column(name, Numbers(amounts)))
    return beyond_all_others("a large spender", name, largest)


def beyond_all_others(about: str, name: str, largest: float) -> Attacker:
    """Looks in a column for entities far beyond the members' `largest` number."""

    def attack(table: Events) -> Attack:
        entity = table.ids.codes if table.ids else np.arange(len(table))
        extremes = np.zeros(entity.max() + 1)
        np.maximum.at(extremes, entity, np.nan_to_num(table.columns[name].values / largest))
        return by_extremes(about, extremes, _SPEND_SHOWN)

    return attack


def long_histories(training: Training) -> Attacker:
    """A few more are only just the longest. Cutting back left a tie at the top, where a real tail is ragged."""
    cut = max(int(training.members.sizes.max()), ROWS)
    longest = cut + NEXT_FEW
    training.canaries += [training.people(1, rows) for rows in range(cut + 1, longest + 1)]
    training.busy = training.people(LONE, _LENGTH * longest)

    def attack(table: Events) -> Attack:
        lengths = table.sizes if table.ids else np.empty(0)
        return by_extremes("a long history", lengths / longest, _LENGTH_SHOWN)

    return attack


def bursts(training: Training) -> Attacker | None:
    """Plant people whose rows all come within minutes. Each one's secret is that moment."""
    moments = np.unique(training.times(SECRETS))
    if len(moments) < FEWEST_SECRETS:
        return None
    moments = moments[drawn_in_blocks(len(moments), INSIDE, training.random)]  # Only each line's first is planted.
    people = training.people(INSIDE, ROWS)
    delays = training.on_the_clock(training.random.uniform(0, BURST, len(people)))
    training.canaries.append(replace(people, time=np.repeat(moments[:, 0], ROWS) + delays))
    # The usual count is that of a few moments nearby or, where times are dates, of the same weekday.
    step = 7 * DAY if training.resolution > 4 * BURST else 4 * BURST

    def attack(table: Events) -> Attack:
        times = np.sort(table.time)

        def rows(at: Longs) -> Floats:
            """Those of a burst that begins at each moment, with half its length to spare on each side."""
            return counts_between(times, at - BURST // 2, at + 3 * BURST // 2)

        usual = np.mean([rows(moments + steps * step) for steps in (-2, -1, 1, 2)], axis=0)
        return by_lot("the moment of a burst", surplus(rows(moments), usual))

    return attack


def large_amounts(training: Training, share_below: float) -> tuple[float, float]:
    """The range of the members' amounts that lies beyond this share of them, on the side of the largest."""
    sign = np.sign(training.amounts[np.argmax(np.abs(training.amounts))])
    low, high = sorted(sign * np.quantile(sign * training.amounts, [share_below, 1]))
    return float(low), float(high)
