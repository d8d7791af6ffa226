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
    """Each is as a rule file would give it. Its threshold is replaced later."""
    has_clock = np.any((real.time - real.time[0]) % HOUR)
    windows = WINDOWS if has_clock else WINDOWS[_WINDOWS_WITHIN_A_DAY:]
    roles = real.schema.roles
    main_forms, further_forms = ["count() > 1"], ["count(where=weekday() >= 5) > 1"]
    if has_clock:
        early, late = np.quantile(local_time(real) % DAY, [0.12, 0.88]) // HOUR
        further_forms += [f"count(where=hour() <= {early}) > 1", f"count(where=hour() >= {late}) > 1"]

    amounts = real.role("amount").values if real.schema.kinds.get(roles.get("amount", "")) == "number" else np.empty(0)
    if np.isfinite(amounts).any():
        small, large, very_large = np.quantile(amounts[np.isfinite(amounts)], [0.15, 0.7, 0.93])
        main_forms += ["sum(amount) > 1", f"count(where=amount > {large}) > 1"]
        further_forms += [f"count(where=amount < {small}) > 1", "count(past=True) == 0 and amount > 1"]
        further_forms += [f"count(where=amount > {very_large}) > 1", "max(amount) - min(amount) > 1"]
        further_forms += ["median(amount, past=True) > 0 and amount / median(amount, past=True) > 1"]
        yield {"when": "amount > 1"}
    further_forms += [f"distinct({role}) > 1" for role in _CATEGORIES if role in roles]
    if "merchant" in roles:
        further_forms += ["count(by=[entity, merchant]) > 1"]
    if "failed" in roles:
        further_forms += ["count(where=failed) > 1"]

    yield from ({"when": when} for when in ("count() > 1", "since_previous() > 1", "since_previous() < 1"))
    yield from ({"window": window, "when": form} for form in main_forms for window in windows)
    for number, form in enumerate(further_forms):  # Every other window is enough for these.
        yield from ({"window": window, "when": form} for window in windows[number % 2 :: 2])
    for role in (role for role in _SHARED_CATEGORIES if role in roles):
        yield from (
            {"by": [role], "window": window, "when": "distinct(entity) > 1"} for window in _WINDOWS_ACROSS_ENTITIES
        )


def _flagging(rule: Rule, peaks: Floats, entities: Floats) -> list[Rule]:
    """The rule at thresholds that flag about so many entities. Each is solid, and flags others than the rest do.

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
    assert rule.test
    comparison = Node(rule.test.op, (rule.test.value, Node("number", value=threshold)))
    root = Node("and", (*rule.test.gates, comparison)) if rule.test.gates else comparison
    return Rule(rule.text, rule.source, Meaning(root, rule.meaning.spots))
