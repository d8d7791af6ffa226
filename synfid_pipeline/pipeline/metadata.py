"""What Dagster shows of a result. The history is seen by many, so it holds no real row and no id."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import dagster as dg

from ..engine.triggers import Triggers
from ..metrics.scoring import layer_score
from ..report import tables, wording
from ..results import Result
from ..results.diagnosis import Diagnosis
from ..results.scores import Velocity
from ..results.summary import Scorecard, Summary
from ..study.checks import Check
from ..study.step import RULES, Step
from ..study.study import Study
from ..tables.events import ALL, Events

Metadata = dict[str, Any]
"""Dagster's own format."""
ROWS, SCHEMA = "dagster/row_count", "dagster/column_schema"


def of_events(events: Events) -> Metadata:
    roles = events.schema.roles
    kinds = {**({roles["entity"]: "id"} if events.ids else {}), roles["time"]: "time", **events.schema.kinds}
    columns = [
        dg.TableColumn(name, kind, ", ".join(sorted(events.schema.roles_of(name)))) for name, kind in kinds.items()
    ]
    about = {ROWS: len(events), SCHEMA: dg.TableSchema(columns), "dropped_rows": events.notes.dropped_rows}
    return about | ({"entities": events.entities} if events.ids else {})


def of_triggers(tables: dict[str, Triggers]) -> Metadata:
    rates = {name: float(table.triggered.mean()) for name, table in tables.items()}
    columns = [dg.TableColumn("triggered", "boolean"), dg.TableColumn("peak", "number")]
    name, first = next(iter(tables.items()))
    about = {ROWS: len(first.triggered), SCHEMA: dg.TableSchema(columns)}
    return about | ({"trigger_rate": rates[name]} if len(rates) == 1 else {"trigger_rates": rates})


def scores(score: Result) -> Metadata:
    """Floats, which Dagster plots over time."""
    keys = "b_vr", "dr", "dr_control", "dr_adjusted", "verdict", "reason"
    return {key: value for key, value in score if key in keys and value is not None}


def figure(name: str, *data: Any) -> dg.MetadataValue[Any]:
    from ..report import figures  # Matplotlib is slow to import, and most assets draw nothing.

    return dg.MetadataValue.md(f"![{name}]({getattr(figures, name)(*data)})")


def lines(texts: Iterable[str]) -> dg.MetadataValue[Any]:
    return dg.MetadataValue.md("\n".join(f"- {tables.escaped(text)}" for text in texts) or "None.")


def of_velocity(summary: Velocity) -> Metadata:
    scope = summary.scopes[ALL]
    bars = figure("trigger_rates", scope.rules, summary.entities == "assigned")
    rows = len(summary.scopes) * len(scope.rules)
    return scores(scope) | {ROWS: rows, "trigger_rates": bars, "warnings": lines(summary.warnings)}


def of_diagnosis(diagnosis: Diagnosis) -> Metadata:
    causes = (f"{own.rule}: {own.causes[0].title}" for own in diagnosis.rules if own.causes)
    sizes = figure("entity_sizes", diagnosis.plots.shapes)
    return {ROWS: len(diagnosis.rules), "causes": lines(causes), "entity_sizes": sizes}


def of_scorecard(result: Scorecard) -> Metadata:
    layers = result.layers
    verdicts = (f"{name}: {wording.ratio(own.dr_adjusted)}, {own.verdict}" for name, own in layers.items())
    return scores(result.scopes[ALL]) | {ROWS: len(layers), "layers": lines(verdicts)}


def of_leaderboard(summary: Summary) -> Metadata:
    board, keys = summary.leaderboard, ("b_vr", "dr_adjusted")
    numbers = {
        f"{key}/{row.generator}": value for row in board for key, value in row if key in keys and value is not None
    }
    table = dg.MetadataValue.md(tables.leaderboard_markdown(summary))
    return {ROWS: len(board), "leaderboard": table, "failed": len(summary.failed), **numbers}


_DESCRIPTIONS: dict[str, Callable[[Any], Metadata]] = {
    "real_events": of_events,
    "synthetic_events": of_events,
    "real_size_distribution": lambda sizes: {
        ROWS: sum(map(len, sizes.values())),
        "entities": {name: len(sizes[name]) for name in sizes},
    },
    "baseline_splits": lambda splits: {ROWS: len(splits)},
    "control_assignments": lambda draws: {ROWS: len(draws)},
    "assigned_synthetic": lambda codes: {ROWS: len(codes), "entities": int(codes.max()) + 1},
    "velocity_summary": of_velocity,
    "diagnosis": of_diagnosis,
    "layers": lambda metrics: scores(layer_score(metrics)) | {ROWS: len(metrics)},
    "scorecard": of_scorecard,
    "leaderboard": of_leaderboard,
}


def describe(step: Step[Any], study: Study, results: Mapping[str, Any]) -> Metadata:
    """`results` are those of one asset's parts. A step needs no description."""
    if step.parts == RULES:
        return of_triggers(dict(results))
    if step.name == "report":
        return {"report": dg.MetadataValue.path(str(study.project.output / "report.html"))}
    return _DESCRIPTIONS[step.name](*results.values()) if step.name in _DESCRIPTIONS else {}


def check_result(name: str, check: Check) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name,
        passed=not check.problems,
        severity=dg.AssetCheckSeverity.ERROR if name == "gates" else dg.AssetCheckSeverity.WARN,
        metadata={"offending": dg.MetadataValue.json(dict(check.offending)), "problems": lines(check.problems)},
    )
