"""The decision in the team's units.

A `Scope` is all rows, one class or one segment. A `Measure` is both tables' figure for a rule, such as its precision.
"""

import math
from collections.abc import Sequence

from ...results.decision import Measure, MeasureName
from ..metrics.differences import amount, share
from ..metrics.scopes import Scope
from ..metrics.showing import printable
from .agreement import SOLID_ENTITIES, Agreement
from .counts import MEASURES

PRECISION_UNCHECKED = "its precision and catch rate rest on too few entities to check"
_NOUNS: dict[MeasureName, str] = {
    "entity_share": "entities flagged",
    "alerts_per_1000_rows": "alerts",
    "alerts_per_entity": "alerts per entity",
    "precision": "precision",
    "catch_rate": "catch rate",
}


def counted(count: int, noun: str) -> str:
    """Such as "1 rule" or "1,200 rules"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def rows_named(scope: Scope | None) -> str:
    """What a sentence calls the scope's rows: "rows", "rows of class 1" or "rows with country=DE"."""
    if scope is None or scope.column is None:
        return "rows"
    # Only the name is fit to be shown. A segment's is "column=value", and a class's is its value.
    is_segment = "=" in scope.name and scope.name != printable(scope.value or "")
    return f"rows with {scope.name}" if is_segment else f"rows of class {scope.name.removesuffix(' (class)')}"


def gap(name: MeasureName, relative: float, scope: Scope) -> str:
    """A relative gap in words, such as "6% more alerts" or "21 times the alerts among rows of class 1"."""
    noun = _NOUNS[name]
    where = f" among {rows_named(scope)}" if scope.column else ""
    is_share = name in ("precision", "catch_rate")
    more, fewer = ("higher", "lower") if is_share else ("more", "fewer")
    if relative == 0:
        return "no gap"
    if math.isnan(relative) or relative == -1:
        return f"no {noun}{where}"
    if math.isinf(relative):
        return f"a {noun}{where} above the real zero" if is_share else f"{noun}{where} where real traffic has none"
    if relative >= 1:
        return f"{amount(round(1 + relative, 1))} times the {noun}{where}"
    # A tolerance is a round number, and a gap just beside it must not read as if it lay on it.
    percent = 100 * abs(relative)
    would_look_round = percent > 1 and round(percent) % 5 == 0
    size = f"{percent:.3g}%" if would_look_round else share(abs(relative))
    return f"{size} {more if relative > 0 else fewer} {noun}{where}"


def worst_gaps(agreement: Agreement, rule: int, worst: Sequence[tuple[int, int]], scopes: Sequence[Scope]) -> str:
    """A rule's largest gap in words and, if that in the other direction is beyond the tolerance too, both.

    Args:
        worst: As `Agreement.worst_measures` gives them.
    """
    beyond = [(scope, measure) for scope, measure in worst if not agreement.within_tolerance[scope, rule, measure]]
    words = [
        gap(MEASURES[measure], agreement.gap[scope, rule, measure], scopes[scope])
        for scope, measure in beyond or worst[:1]
    ]
    return ", and ".join(words) or "no gap"


def too_rare(flagged: float) -> str:
    """The clause that says a rule cannot be checked, as it flags only so many real entities."""
    if not flagged:
        return "it flags no real entity, so it cannot be checked"
    # A mean over cuts is rounded down, so that it never reads as enough.
    return f"it flags only {max(1, int(flagged))} of the {SOLID_ENTITIES} real entities that a check takes"


def cut(side: str) -> str:
    """The clause that says which table, "real" or "synthetic", was cut down for the comparison."""
    return f"the {side} table was cut to the other's number of entities"


def figures(rule: str, scope: Scope, name: MeasureName, measure: Measure, rarest: Scope | None) -> str:
    """A sentence with both tables' figures for one measure."""
    rows, positives = rows_named(scope), rows_named(rarest)
    if measure.synthetic is None:
        lacking = rows
        if name == "catch_rate":
            lacking = f"{positives} among its {rows}" if scope.column else positives
        return f"{rule} cannot alert on {lacking}: the table has none."

    show = amount if name.startswith("alerts") else share
    real, synthetic = show(measure.real or 0), show(measure.synthetic)
    among = f"Among {rows}, " if scope.column else ""
    entities = f"entities that have {rows}" if scope.column else "entities"
    sentence = {
        "entity_share": f"{rule} flags {synthetic} of the {entities}; on real traffic it flags {real}",
        "alerts_per_1000_rows": f"{rule} raises {synthetic} alerts per 1,000 {rows}; real traffic raises {real}",
        "alerts_per_entity": f"{among}{rule} raises {synthetic} alerts per entity; real traffic raises {real}",
        "precision": f"{among}{rule} has {synthetic} of its alerts on {positives}; on real traffic, {real}",
        "catch_rate": f"{among}{rule} catches {synthetic} of the {positives}; on real traffic, {real}",
    }[name]
    return f"{sentence} ({cut(measure.cut)})." if measure.cut else f"{sentence}."
