"""The rules that calibration aims at besides the team's: those at other thresholds, and a grid of ordinary ones."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...compiled import Floats
from ...decision.agreement import SOLID_ENTITIES
from ...engine.calendar import local_time
from ...engine.language.binding import Meaning
from ...engine.nodes import Node
from ...engine.rules import Rule, load_rules
from ...engine.triggers import beyond, run_rules
from ...tables.events import Events
from ...tables.units import DAY, HOUR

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


def nearby_rules(real: Events, rules: Sequence[Rule]) -> list[Rule]:
    """Each rule that has a threshold, at a few others around it."""
    tunable = [rule for rule in rules if rule.test]
    nearby = []
    for rule, triggers in zip(tunable, run_rules(real, tunable), strict=True):
        assert triggers.peak is not None
        flagged = max(int(triggers.triggered.sum()), SOLID_ENTITIES)
        nearby += _flagging(rule, triggers.peak, flagged * np.array(_NEARBY))
    return nearby


def grid_rules(real: Events) -> list[Rule]:
    """Ordinary rules that the roles allow, with thresholds from the real table."""
    entries = [{"name": f"grid_{number}", **entry} for number, entry in enumerate(_entries(real))]
    templates = load_rules(entries, real.schema.roles, Path()).active
    grid = []
    for rule, triggers in zip(templates, run_rules(real, templates), strict=True):
        assert triggers.peak is not None
        grid += _flagging(rule, triggers.peak, real.entities * np.array(_SHARES_FLAGGED))
    return grid


def _entries(real: Events) -> Iterator[Mapping[str, object]]:
    """The grid's rules as a rule file would give them. Each has the threshold 1, which is replaced later."""
    roles, amounts = real.schema.roles, _amounts(real)
    has_clock = bool(np.any((real.time - real.time[0]) % HOUR))
    windows = WINDOWS if has_clock else WINDOWS[_WINDOWS_WITHIN_A_DAY:]

    yield from ({"when": when} for when in ("count() > 1", "since_previous() > 1", "since_previous() < 1"))
    main_forms = ["count() > 1"]
    if len(amounts):
        yield {"when": "amount > 1"}
        main_forms += ["sum(amount) > 1", f"count(where=amount > {np.quantile(amounts, 0.7)}) > 1"]
    yield from ({"window": window, "when": form} for form in main_forms for window in windows)
    for role in (role for role in _SHARED_CATEGORIES if role in roles):
        for window in _WINDOWS_ACROSS_ENTITIES:
            yield {"by": [role], "window": window, "when": "distinct(entity) > 1"}

    def in_every_other_window(forms: list[str], first: int) -> list[Mapping[str, object]]:
        return [
            {"window": window, "when": form}
            for number, form in enumerate(forms)
            for window in windows[(first + number) % 2 :: 2]
        ]

    further_forms, fine_forms = _further_forms(real, amounts, has_clock), _fine_forms(real, amounts, has_clock)
    yield from in_every_other_window(further_forms, 0)
    optional = in_every_other_window(fine_forms, 0) + in_every_other_window(further_forms + fine_forms, 1)
    yield from optional[: _OPTIONAL_WORK // len(real)]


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
    forms = ["count(where=weekday() >= 5) > 1"]
    if has_clock:
        forms += [f"count(where={hours}) > 1" for hours in _quiet_hours(real)]
    if len(amounts):
        small, very_large = np.quantile(amounts, [0.15, 0.93])
        forms += [f"count(where=amount < {small}) > 1", "count(past=True) == 0 and amount > 1"]
        forms += [f"count(where=amount > {very_large}) > 1", "max(amount) - min(amount) > 1"]
        forms += ["median(amount, past=True) > 0 and amount / median(amount, past=True) > 1"]
    forms += [f"distinct({role}) > 1" for role in _CATEGORIES if role in roles]
    if "merchant" in roles:
        forms += ["count(by=[entity, merchant]) > 1"]
    if "failed" in roles:
        forms += ["count(where=failed) > 1"]
    return forms


def _fine_forms(real: Events, amounts: Floats, has_clock: bool) -> list[str]:
    """Conditions on a window's other statistics of the amount, and on its rows in a part of the week or the day."""
    slices = ["weekday() <= 1", "weekday() == 2 or weekday() == 3", "weekday() >= 4"]
    if has_clock:
        slices += [" or ".join(_quiet_hours(real)), "since_previous() < 30", "since_previous() < 600"]
    forms = [f"count(where={rows}) > 1" for rows in slices]
    if len(amounts):
        forms += [f"{statistic}(amount) > 1" for statistic in ("std", "max", "mean")]
        forms += [f"count(where=amount < {np.quantile(amounts, 0.35)}) > 1"]
        forms += [f"sum(amount, where={rows}) > 1" for rows in slices[:4]]
    return forms


def _flagging(rule: Rule, peaks: Floats, entities: Floats) -> list[Rule]:
    """The rule at thresholds that flag about so many entities: each at least `SOLID_ENTITIES`, and no two as many.

    Args:
        peaks: Each real entity's value nearest to triggering, or NaN.
    """
    assert rule.test
    ascending = np.sort(peaks[np.isfinite(peaks)])
    likeliest_first = ascending[::-1] if rule.test.op.startswith(">") else ascending
    by_flagged = {}
    for aim in np.maximum(entities, 1.5 * SOLID_ENTITIES).astype(int):
        if aim < len(likeliest_first):
            threshold = float(likeliest_first[aim])
            by_flagged[int(beyond(peaks, rule.test.op, threshold).sum())] = threshold
    return [_at_threshold(rule, threshold) for flagged, threshold in by_flagged.items() if flagged >= SOLID_ENTITIES]


def _at_threshold(rule: Rule, threshold: float) -> Rule:
    """The rule with another threshold, and its other conditions as they are."""
    assert rule.test
    comparison = Node(rule.test.op, (rule.test.value, Node("number", value=threshold)))
    root = Node("and", (*rule.test.gates, comparison)) if rule.test.gates else comparison
    return Rule(rule.text, rule.source, Meaning(root, rule.meaning.spots))
