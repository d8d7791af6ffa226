"""The decision in the team's units."""

from collections.abc import Mapping, Sequence

from ..metrics.differences import amount, share
from ..metrics.scopes import Scope
from ..results.decision import Measure, MeasureName, Status


def rows_named(scope: Scope | None) -> str:
    if scope is None or scope.column is None:
        return "rows"
    is_class = scope.name in (scope.value, f"{scope.value} (class)")
    return f"rows of class {scope.value}" if is_class else f"rows with {scope.name}"


def off(rule: str, scope: Scope, name: MeasureName, measure: Measure, rarest: Scope | None) -> str:
    rows, whole = rows_named(scope), scope.column is None
    show = amount if name.startswith("alerts") else share
    real, synthetic = show(measure.real or 0), show(measure.synthetic or 0)
    where = "" if whole else f"Among {rows}, "
    if measure.synthetic is None:
        lacking = f"{rows_named(rarest)}{'' if whole else f' among its {rows}'}" if name == "catch_rate" else rows
        return f"{rule} cannot alert on {lacking}: the table has none."
    return {
        "entity_share": f"{rule} flags {synthetic} of the entities{'' if whole else f' that have {rows}'}; "
        f"on real traffic it flags {real}.",
        "alerts_per_1000_rows": f"{rule} raises {synthetic} alerts per 1,000 {rows}; real traffic raises {real}.",
        "alerts_per_entity": f"{where}{rule} raises {synthetic} alerts per entity; real traffic raises {real}.",
        "precision": f"{where}{rule} has {synthetic} of its alerts on {rows_named(rarest)}; on real traffic, {real}.",
        "catch_rate": f"{where}{rule} catches {synthetic} of the {rows_named(rarest)}; on real traffic, {real}.",
    }[name]


def unchecked(rule: str) -> str:
    return f"{rule} is unchecked: at these sizes, even a table on which it never fires would pass."


def verdict(name: str, statuses: Sequence[Status], unseen: Mapping[MeasureName, float], *, copies: bool) -> str:
    count, fit, off, unchecked = len(statuses), *map(statuses.count, ("fit", "off", "unchecked"))
    rules = f"{count} rule{'s' * (count != 1)}"
    if name == "undetermined":
        return f"Undetermined: {unchecked} of {rules} could not be checked. That takes more entities."
    if name == "unfit":
        faults = ["it copies real rows"] * copies + [f"{off} of {rules} {'is' if off == 1 else 'are'} off"] * bool(off)
        return f"Unfit: {', and '.join(faults)}." + f" It is still fit for {fit}." * bool(fit and not copies)
    text = f"Fit for {fit} of {rules}" + f", with {unchecked} unchecked" * bool(unchecked) + "."
    if unseen:
        text += (
            f" A rule could still differ unseen by up to {share(unseen['entity_share'])} in the entities that it "
            f"flags, and {share(unseen['alerts_per_1000_rows'])} in its alerts."
        )
    return text
