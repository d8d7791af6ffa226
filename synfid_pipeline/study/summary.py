"""summary.json, and the report's content."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

from ..config.method import Partition
from ..diagnosis.evidence import names_ids
from ..metrics.ranking import downstream_correlation, leaderboard
from ..report.content import Content
from . import checks
from .comparison import Comparison
from .real_side import RealSide, real_counts

FORMAT = 1


def summarise(
    real: RealSide, finished: Iterable[Partition], failed: dict[Partition, str], pending: Sequence[Partition]
) -> dict[str, Any]:
    results = [Comparison(real, partition).scorecard() for partition in finished]
    board = leaderboard(results)
    return {
        "format": FORMAT,
        "title": real.method.title,
        "real": real_counts(real.events, real.rules, real.triggers(real.rules)),
        "skipped_rules": real.steps.rules.skipped,
        "warnings": [
            *real.events.notes.warnings,
            *checks.date_warnings(real.events, real.rules),
            *checks.key_warnings(real.events),
        ],
        "leaderboard": board,
        "downstream_correlation": downstream_correlation(board),
        "results": results,
        "failed": [partition._asdict() | {"error": error} for partition, error in failed.items()],
        "pending": [partition._asdict() for partition in pending],
    }


def report_content(real: RealSide, summary: dict[str, Any]) -> Content:
    schema, method, inputs = real.events.schema, real.method, real.steps.inputs
    partitions = [Partition(result["generator"], result["seed"]) for result in summary["results"]]
    files = {"real table": inputs.real_ingredients().get("the real file")}
    for partition in partitions:
        own = inputs.synthetic_ingredients(partition)
        files[str(partition)] = own.get("the generator's file") or own.get("the command's output")
    return Content(
        summary=summary,
        figures={partition: Comparison(real, partition).diagnosis()["figures"] for partition in partitions},
        rules={
            rule.name: rule.text.model_dump() | ({"when": None, "where": None} if names_ids(rule, schema) else {})
            for rule in real.rules
        },
        settings={"version": version("synfid"), "columns": dict(sorted(method.columns.items()))}
        | method.model_dump(include={"time_unit", "assignment", "baseline"}),
        checksums={name: checksum for name, checksum in files.items() if checksum},
    )
