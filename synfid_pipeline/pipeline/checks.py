"""The asset checks: those that a step declares, and the leaderboard's, which look at all partitions and the past.

A `Step` is a cached computation, the `Graph` names its assets, and a `Study` is the loaded project.
"""

from typing import Any

import dagster as dg

from ..report.tables import escaped
from ..study.checks.overall import OVERALL_CHECKS, CheckOutcome
from ..study.step import Step, Work
from ..study.steps.results import leaderboard
from ..study.study import Study
from .graph import Graph
from .metadata import lines

_SHOWN = 5


def specs(graph: Graph, step: Step[Any]) -> list[dg.AssetCheckSpec]:
    """The declarations of the checks on a step's asset."""
    conditions = {name: condition for name, (condition, _) in step.checks.items()}
    if step is leaderboard:
        conditions |= {name: condition for name, (condition, _) in OVERALL_CHECKS.items()}
    # Dagster prints a check's description under "Failed" too, so it must not read as a finding.
    return [
        dg.AssetCheckSpec(
            name,
            asset=graph.site.key(step.name),
            description=f"Passes if {condition[0].lower()}{condition[1:]}",
            partitions_def=graph.partitions if step.partitioned else None,
        )
        for name, condition in conditions.items()
    ]


def results(step: Step[Any], study: Study, work: Work) -> list[dg.AssetCheckResult]:
    """Run the checks on a step's asset. `work` is that of the run's partition, or of the whole study."""
    findings = {
        name: CheckOutcome(check.problems, check.offending, is_error=name == "gates")
        for name, check in step.check(work).items()
    }
    if step is leaderboard:
        findings |= {name: test(study) for name, (_, test) in OVERALL_CHECKS.items()}
    where = f"{work.at}: " if step.partitioned else ""
    return [_result(name, finding, where) for name, finding in findings.items()]


def _result(name: str, finding: CheckOutcome, where: str) -> dg.AssetCheckResult:
    """A check's finding as Dagster shows it. `where` starts the description, to name a partition."""
    sentences = [problem.rstrip(".") for problem in finding.problems[:_SHOWN]] or ["Passed"]
    if len(finding.problems) > _SHOWN:
        sentences.append(f"And {len(finding.problems) - _SHOWN} more")
    if finding.evidence:
        sentences.append(finding.evidence)
    metadata = {"offending": dg.MetadataValue.json(dict(finding.offending)), "problems": lines(finding.problems)}
    return dg.AssetCheckResult(
        check_name=name,
        passed=not finding.problems,
        severity=dg.AssetCheckSeverity.ERROR if finding.is_error else dg.AssetCheckSeverity.WARN,
        description=escaped(f"{where}{'. '.join(sentences)}."),
        metadata=metadata if finding.checked is None else metadata | {"checked": finding.checked},
    )
