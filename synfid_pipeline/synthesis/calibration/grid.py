"""The rules that calibration aims at besides the team's: those at other thresholds, and a grid of ordinary ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...compiled import Floats
from ...decision.agreement import SOLID_ENTITIES
from ...engine.calendar import local_time
from ...engine.rules import Rule
from ...engine.triggers import beyond, run_rules
from ...tables.events import Events
from ...tables.units import DAY, HOUR
from .targets import AddedRule, parsed

WINDOWS = ("5m", "1h", "6h", "1d", "3d", "7d", "30d", "90d")
"""The probes use none of these, so no rule of the grid is a probe."""
_WINDOWS_WITHIN_A_DAY = 3
_WINDOWS_ACROSS_ENTITIES = ("1h", "1d", "7d")
_SHARES_FLAGGED = (0.01, 0.04, 0.12, 0.35)
"""The shares of the real entities that the grid's thresholds flag."""
_NEARBY = (0.4, 0.7, 1.5, 2.5)
"""A team's rule is also held at thresholds that flag these multiples of its entities."""
_OPTIONAL_WORK = 15_000_000
"""Rows times the pairs of a form and a window that refine the grid. A small table needs them most, as chance moves
its totals furthest, and pays least for them. benchmarks/histories.py checks both the quality and the speed."""
_CATEGORIES = ("merchant", "device", "ip", "country", "payment_method", "counterparty")
_SHARED_CATEGORIES = ("merchant", "device", "ip", "counterparty")


def nearby_rules(real: Events, rules: Sequence[Rule]) -> list[AddedRule]:
    """Each rule that has a threshold, at a few others around it."""
    nearby = []
    for position, (rule, triggers) in enumerate(zip(rules, run_rules(real, rules), strict=True)):
        if rule.test and triggers.peak is not None:
            flagged = max(int(triggers.triggered.sum()), SOLID_ENTITIES)
            thresholds = _flagging(rule, triggers.peak, flagged * np.array(_NEARBY))
            nearby += [AddedRule(position, at) for at in thresholds if at != rule.test.threshold]
    return nearby


def grid_rules(real: Events) -> list[AddedRule]:
    """Ordinary rules that the roles allow, with thresholds from the real table."""
    conditions = list(_conditions(real))
    templates = parsed(conditions, real.schema.roles)
    grid = []
    for condition, rule, triggers in zip(conditions, templates, run_rules(real, templates), strict=True):
        assert triggers.peak is not None
        thresholds = _flagging(rule, triggers.peak, real.entities * np.array(_SHARES_FLAGGED))
        grid += [AddedRule(condition, threshold) for threshold in thresholds]
    return grid


def _conditions(real: Events) -> Iterator[str]:
    """The grid's templates. Each has the threshold 1, which is replaced later."""
    roles, amounts = real.schema.roles, _amounts(real)
    has_clock = bool(np.any((real.time - real.time[0]) % HOUR))
    windows = WINDOWS if has_clock else WINDOWS[_WINDOWS_WITHIN_A_DAY:]

    yield from ("count() > 1", "since_previous() > 1", "since_previous() < 1")
    main_forms = ["count(W) > 1"]
    if len(amounts):
        yield "amount > 1"
        main_forms += ["sum(amount, W) > 1", f"count(W, where=amount > {_rounded(np.quantile(amounts, 0.7))}) > 1"]
    yield from (form.replace("W", f'window="{window}"') for form in main_forms for window in windows)
    for role in (role for role in _SHARED_CATEGORIES if role in roles):
        for window in _WINDOWS_ACROSS_ENTITIES:
            yield f'distinct(entity, by=[{role}], window="{window}") > 1'

    def in_every_other_window(forms: list[str], first: int) -> list[str]:
        return [
            form.replace("W", f'window="{window}"')
            for number, form in enumerate(forms)
            for window in windows[(first + number) % 2 :: 2]
        ]

    further_forms, fine_forms = _further_forms(real, amounts, has_clock), _fine_forms(real, amounts, has_clock)
    yield from in_every_other_window(further_forms, 0)
    optional = in_every_other_window(fine_forms, 0) + in_every_other_window(further_forms + fine_forms, 1)
    yield from optional[: _OPTIONAL_WORK // len(real)]


def _rounded(value: float) -> float:
    """To two digits, so that no threshold is one person's exact value."""
    return float(f"{value:.2g}")


def _amounts(real: Events) -> Floats:
    """The amounts that are not null. There are none if the table has no such role."""
    if real.schema.kinds.get(real.schema.roles.get("amount", "")) != "number":
        return np.empty(0)
    amounts = real.role("amount").values
    return amounts[np.isfinite(amounts)]


def _quiet_hours(real: Events) -> list[str]:
    """Conditions for the first and the last eighth or so of a day's rows."""
    early, late = np.quantile(local_time(real) % DAY, [0.12, 0.88]) // HOUR
    return [f"hour() <= {early}", f"hour() >= {late}"]


def _further_forms(real: Events, amounts: Floats, has_clock: bool) -> list[str]:
    """Conditions on a window that count some of its rows or its categories, or set an amount against the past."""
    roles = real.schema.roles
    forms = ["count(W, where=weekday() >= 5) > 1"]
    if has_clock:
        forms += [f"count(W, where={hours}) > 1" for hours in _quiet_hours(real)]
    if len(amounts):
        small, very_large = map(_rounded, np.quantile(amounts, [0.15, 0.93]))
        forms += [f"count(W, where=amount < {small}) > 1", "count(W, past=True) == 0 and amount > 1"]
        forms += [f"count(W, where=amount > {very_large}) > 1", "max(amount, W) - min(amount, W) > 1"]
        forms += ["median(amount, W, past=True) > 0 and amount / median(amount, W, past=True) > 1"]
    forms += [f"distinct({role}, W) > 1" for role in _CATEGORIES if role in roles]
    if "merchant" in roles:
        forms += ["count(W, by=[entity, merchant]) > 1"]
    if "failed" in roles:
        forms += ["count(W, where=failed) > 1"]
    return forms


def _fine_forms(real: Events, amounts: Floats, has_clock: bool) -> list[str]:
    """Conditions on a window's other statistics of the amount, and on its rows in a part of the week or the day."""
    slices = ["weekday() <= 1", "weekday() == 2 or weekday() == 3", "weekday() >= 4"]
    if has_clock:
        slices += [" or ".join(_quiet_hours(real)), "since_previous() < 30", "since_previous() < 600"]
    forms = [f"count(W, where={rows}) > 1" for rows in slices]
    if len(amounts):
        forms += [f"{statistic}(amount, W) > 1" for statistic in ("std", "max", "mean")]
        forms += [f"count(W, where=amount < {_rounded(np.quantile(amounts, 0.35))}) > 1"]
        forms += [f"sum(amount, W, where={rows}) > 1" for rows in slices[:4]]
    return forms


def _flagging(rule: Rule, peaks: Floats, entities: Floats) -> list[float]:
    """Round thresholds that flag about so many entities: each at least `SOLID_ENTITIES`, and no two as many.

    Args:
        peaks: Each real entity's value nearest to triggering, or NaN.
    """
    assert rule.test
    ascending = np.sort(peaks[np.isfinite(peaks)])
    likeliest_first = ascending[::-1] if rule.test.op.startswith(">") else ascending
    by_flagged = {}
    for aim in np.maximum(entities, 1.5 * SOLID_ENTITIES).astype(int):
        if aim < len(likeliest_first):
            threshold = _rounded(likeliest_first[aim])
            by_flagged[int(beyond(peaks, rule.test.op, threshold).sum())] = threshold
    return [threshold for flagged, threshold in by_flagged.items() if flagged >= SOLID_ENTITIES]
