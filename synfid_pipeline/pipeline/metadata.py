"""What Dagster shows of a result. The history is seen by many, so it holds no real row and no id."""

from collections.abc import Iterable, Sequence
from typing import Any

import dagster as dg

from ..engine.rules import Rule
from ..engine.triggers import Triggers
from ..report import tables, wording
from ..study.checks import Check
from ..tables.events import ALL, Events

Metadata = dict[str, Any]
ROWS, SCHEMA = "dagster/row_count", "dagster/column_schema"


def of_events(events: Events) -> Metadata:
    roles = events.schema.roles
    kinds = {**({roles["entity"]: "id"} if events.ids else {}), roles["time"]: "time", **events.schema.kinds}
    columns = [
        dg.TableColumn(name, kind, ", ".join(sorted(events.schema.roles_of(name)))) for name, kind in kinds.items()
    ]
    about = {ROWS: len(events), SCHEMA: dg.TableSchema(columns), "dropped_rows": events.notes.dropped_rows}
    return about | ({"entities": events.entities} if events.ids else {})


def of_triggers(rules: Sequence[Rule], outcomes: Sequence[Triggers]) -> Metadata:
    rates = {rule.name: float(own.triggered.mean()) for rule, own in zip(rules, outcomes, strict=True)}
    columns = [dg.TableColumn("triggered", "boolean"), dg.TableColumn("peak", "number")]
    about = {ROWS: len(outcomes[0].triggered), SCHEMA: dg.TableSchema(columns)}
    return about | ({"trigger_rate": rates[rules[0].name]} if len(rules) == 1 else {"trigger_rates": rates})


def scores(own: dict[str, Any]) -> Metadata:
    """Floats, which Dagster plots over time."""
    numbers = {key: float(own[key]) for key in ("b_vr", "dr", "dr_control", "dr_adjusted") if own.get(key) is not None}
    return numbers | {key: own[key] for key in ("verdict", "reason") if key in own}


def figure(name: str, *data: Any) -> dg.MetadataValue[Any]:
    from ..report import figures  # Matplotlib is slow to import, and most assets draw nothing.

    return dg.MetadataValue.md(f"![{name}]({getattr(figures, name)(*data)})")


def lines(texts: Iterable[str]) -> dg.MetadataValue[Any]:
    return dg.MetadataValue.md("\n".join(f"- {tables.escaped(text)}" for text in texts) or "None.")


def of_velocity(summary: dict[str, Any]) -> Metadata:
    scope = summary["scopes"][ALL]
    bars = figure("trigger_rates", scope["rules"], summary["entities"] == "assigned")
    rows = len(summary["scopes"]) * len(scope["rules"])
    return scores(scope) | {ROWS: rows, "trigger_rates": bars, "warnings": lines(summary["warnings"])}


def of_diagnosis(diagnosis: dict[str, Any]) -> Metadata:
    causes = (f"{own['rule']}: {own['causes'][0]['title']}" for own in diagnosis["rules"] if own["causes"])
    sizes = figure("entity_sizes", diagnosis["figures"]["shapes"])
    return {ROWS: len(diagnosis["rules"]), "causes": lines(causes), "entity_sizes": sizes}


def of_scorecard(result: dict[str, Any]) -> Metadata:
    layers = result["layers"]
    verdicts = (f"{name}: {wording.ratio(own['dr_adjusted'])}, {own['verdict']}" for name, own in layers.items())
    return scores(result["scopes"][ALL]) | {ROWS: len(layers), "layers": lines(verdicts)}


def of_leaderboard(summary: dict[str, Any]) -> Metadata:
    board = summary["leaderboard"]
    numbers = {
        f"{key}/{row['generator']}": float(row[key])
        for row in board
        for key in ("b_vr", "dr_adjusted")
        if row[key] is not None
    }
    table = dg.MetadataValue.md(tables.leaderboard_markdown(summary))
    return {ROWS: len(board), "leaderboard": table, "failed": len(summary["failed"]), **numbers}


def check_result(check: Check) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check.name,
        passed=not check.problems,
        severity=dg.AssetCheckSeverity.ERROR if check.name == "gates" else dg.AssetCheckSeverity.WARN,
        metadata={"offending": dg.MetadataValue.json(check.offending), "problems": lines(check.problems)},
    )
