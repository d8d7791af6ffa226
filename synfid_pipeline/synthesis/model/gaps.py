"""The codec of the interval between two of an entity's rows.

A short interval is coded in seconds, and one of hours or days in traffic. One that is about as long as the entity's
usual ones is coded as its *pace*: its length over what the entity's remaining rows and lifetime lead one to expect.
That keeps a long history within its lifetime.

*Traffic* is time, as the share of all rows that have passed. The clock's *tick* is the resolution of the times.
"""

import math

from ...compiled import Longs, OutHashes, helper
from ...tables.units import HOUR, SECOND
from .clock import ClockArrays, time_at
from .trees import uniform

MOST_FIXED = 16
"""So many exact intervals, such as a retry after 60 seconds, have codes of their own."""
QUICK = HOUR
_ALWAYS_IN_SECONDS = 600 * SECOND

# Each kind of code is a run of bins on a logarithmic scale: its first code, its lowest edge, and its bins per doubling.
TIE = 0
FIRST_FIXED = 1
IN_SECONDS, _FEWEST_SECONDS, _SECONDS_BINS = FIRST_FIXED + MOST_FIXED, 2.0**-4, 2
IN_TRAFFIC, _FEWEST_DAYS, _TRAFFIC_BINS = IN_SECONDS + 32, 2.0**-8, 2
IN_PACE, LEAST_PACE, _PACE_BINS = IN_TRAFFIC + 20, 2.0**-5, 3
CODES = IN_PACE + 42
_MOST_DAYS = 4.0
"""A longer interval is always coded as a pace."""
SHORT = 0.5
"""An interval is short if it has less than this share of the traffic that is expected between two rows."""
_MOST_OF_THE_ROOM = 0.999
"""An interval that took all of it would have an infinite pace."""


@helper
def encode_gap(
    clock: ClockArrays, fixed: Longs, gap: int, traffic: float, room: float, rows_left: int, short: float
) -> int:
    """The code of an interval of `gap` microseconds, in which so much `traffic` passed.

    Args:
        room: The traffic from the earlier row to the end of the entity's lifetime.
        rows_left: With the later row.
        short: `SHORT`, or less to code more of the intervals as paces. `_ALWAYS_IN_SECONDS` then shrinks in proportion.
            Decoding does not need it.
    """
    if gap == 0:
        return TIE
    for position in range(len(fixed)):
        if gap == fixed[position]:
            return FIRST_FIXED + position
    is_short = traffic < short * room / (rows_left + 1)
    is_very_short = gap <= _ALWAYS_IN_SECONDS * short / SHORT
    if is_very_short or (is_short and gap <= QUICK):
        return _code(gap / SECOND, IN_SECONDS, IN_TRAFFIC, _FEWEST_SECONDS, _SECONDS_BINS)
    days = traffic * clock.settings[0].days
    if is_short and days < _MOST_DAYS:
        return _code(days, IN_TRAFFIC, IN_PACE, _FEWEST_DAYS, _TRAFFIC_BINS)
    share_of_room = min(traffic / max(room, 1e-12), _MOST_OF_THE_ROOM)
    # Were the remaining rows spread at random, this would be an exponential variable with mean one.
    pace = -math.log1p(-share_of_room) * rows_left
    return _code(pace, IN_PACE, CODES, LEAST_PACE, _PACE_BINS)


@helper
def decode_gap(
    clock: ClockArrays,
    fixed: Longs,
    code: int,
    time: int,
    traffic: float,
    room: float,
    rows_left: int,
    random: OutHashes,
) -> int:
    """The later row's time, given the earlier one's `time` and the `traffic` at the end of its tick.

    This undoes `encode_gap`, whose other arguments it shares. The interval is drawn within its code's bin.
    """
    tick = clock.settings[0].tick
    if code == TIE:
        return time
    if code < IN_SECONDS:
        return int(time + fixed[code - FIRST_FIXED])
    if code < IN_TRAFFIC:
        return int(time + tick * _draw_ticks(code - IN_SECONDS, tick, random))
    if code < IN_PACE:
        passing = _value(code - IN_TRAFFIC + uniform(random), _FEWEST_DAYS, _TRAFFIC_BINS) / clock.settings[0].days
    else:
        pace = _value(code - IN_PACE + uniform(random), LEAST_PACE, _PACE_BINS)
        passing = -room * math.expm1(-pace / rows_left)
    return int(max(time_at(clock, traffic + passing), time + tick))


@helper
def _draw_ticks(its_bin: int, tick: int, random: OutHashes) -> int:
    """A whole number of ticks, at least one, drawn evenly within this bin of the intervals in seconds."""
    lowest = _value(its_bin, _FEWEST_SECONDS, _SECONDS_BINS) * SECOND if its_bin > 0 else 0.0
    highest = _value(its_bin + 1, _FEWEST_SECONDS, _SECONDS_BINS) * SECOND
    first, end = max(math.ceil(lowest / tick), 1), math.ceil(highest / tick)
    return first + int(uniform(random) * max(end - first, 0))


@helper
def _code(value: float, first: int, end: int, lowest: float, bins_per_doubling: int) -> int:
    """The value's code, from `first` to before `end`, on a logarithmic scale that starts at `lowest`."""
    return min(first + int(math.log2(max(value / lowest, 1.0)) * bins_per_doubling), end - 1)


@helper
def _value(bins: float, lowest: float, bins_per_doubling: int) -> float:
    """The value that lies so many bins above `lowest` on a logarithmic scale."""
    return float(lowest * 2.0 ** (bins / bins_per_doubling))
