"""The asset checks: those that a step declares, and the leaderboard's, which look at all partitions and the past."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from ..report.tables import escaped
from ..results.summary import Summary
from ..study.checks import Check
from ..study.step import Step, Work
from ..study.steps.results import leaderboard
from ..study.study import Study
from .graph import Graph
from .metadata import lines

_ERRORS = ("gates", "no_decision_worse")
_SHOWN = 5


def _gates(study: Study, summary: Summary) -> Check:
    failed = {f"{own.generator}, seed {own.seed}": own.failed_gates for own in summary.results if own.failed_gates}
    return Check([f"{partition}: {problem}" for partition in failed for problem in failed[partition]], failed)


def _none_failed(study: Study, summary: Summary) -> Check:
    errors = {f"{own.generator}, seed {own.seed}": own.error for own in summary.failed}
    return Check([f"{partition}: {error}" for partition, error in errors.items()], errors)


def _no_decision_worse(study: Study, summary: Summary) -> Check:
    worse = [own for own in found.decisions if own.worse] if (found := study.changes()) else []
    problems = [f"{own.generator} was {own.old}, and is now {own.new}" for own in worse]
    return Check(problems, {own.generator: {"old": own.old, "new": own.new} for own in worse})


_OVER_ALL: dict[str, tuple[str, Callable[[Study, Summary], Check]]] = {
    "gates": ("Every evaluated partition passes the `gates` of the config.", _gates),
    "no_partition_failed": ("Every partition that was run has a result.", _none_failed),
    "no_decision_worse": ("No generator's decision is worse than in the summary before.", _no_decision_worse),
}


def specs(graph: Graph, step: Step[Any]) -> list[dg.AssetCheckSpec]:
    # Dagster prints a check's description under "Failed" too, so it must not read as a finding.
    return [
        dg.AssetCheckSpec(
            name,
            asset=graph.site.key(step.name),
            description=f"Passes if {text[0].lower()}{text[1:]}",
            partitions_def=graph.partitions if step.partitioned else None,
        )
        for name, (text, _) in {**(_OVER_ALL if step is leaderboard else {}), **step.checks}.items()
    ]


def results(step: Step[Any], study: Study, work: Work) -> list[dg.AssetCheckResult]:
    over_all = {name: test(study, step.get(work)) for name, (_, test) in _OVER_ALL.items() if step is leaderboard}
    where = f"{work.at}: " if step.partitioned else ""
    return [_result(name, check, where) for name, check in (over_all | step.check(work)).items()]


def _result(name: str, check: Check, where: str) -> dg.AssetCheckResult:
    shown = [problem.rstrip(".") for problem in check.problems[:_SHOWN]]
    shown += [f"And {len(check.problems) - _SHOWN} more"] * (len(check.problems) > _SHOWN)
    return dg.AssetCheckResult(
        check_name=name,
        passed=not check.problems,
        severity=dg.AssetCheckSeverity.ERROR if name in _ERRORS else dg.AssetCheckSeverity.WARN,
        description=escaped(f"{where}{'. '.join(shown) or 'Passed'}."),
        metadata={"offending": dg.MetadataValue.json(dict(check.offending)), "problems": lines(check.problems)},
    )
