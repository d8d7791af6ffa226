"""The checks over all partitions, on which a team alerts. Each passes only on evidence, and says how much it had.

A *partition* is one generator with one seed, and a `Study` the loaded project with its results.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...config.gates import Gates
from ...results.summary import Run
from ..study import Study

_NOTHING_EVALUATED = "No partition has a result"


class CheckOutcome(NamedTuple):
    """One check's outcome, as Dagster is to show it."""

    problems: list[str]
    """The check passes if there are none."""
    offending: Mapping[str, object]
    is_error: bool
    """A failure is only a warning while its sole cause is partitions yet to run, as in the middle of any backfill."""
    evidence: str = ""
    """What was checked, in words."""
    checked: int | None = None


def _named(run: Run) -> str:
    return f"{run.generator}, seed {run.seed}"


def gates(study: Study) -> CheckOutcome:
    """Whether every partition has a result that meets the config's `gates`, its conditions for passing."""
    summary = study.summary()
    if study.config.gates == Gates():
        problems = [] if summary.results else [_NOTHING_EVALUATED]
        return CheckOutcome(problems, {}, not problems, "The config sets no gates, so 0 partitions were checked", 0)
    failed_gates = {_named(result): result.failed_gates for result in summary.results if result.failed_gates}
    errors = {_named(run): ["not checked, as it ended in an error"] for run in summary.failed}
    pending = {_named(run): ["not checked, as it has not run on today's inputs"] for run in summary.pending}
    offending = failed_gates | errors | pending
    problems = [f"{partition}: {problem}" for partition, reasons in offending.items() for problem in reasons]
    if not study.config.partitions:
        problems.append(_NOTHING_EVALUATED)
    checked = len(summary.results)
    evidence = f"Checked {checked} of {len(study.config.partitions)} partitions"
    is_error = bool(failed_gates or errors or not problems)  # Partitions that have yet to run are only a warning.
    return CheckOutcome(problems, offending, is_error, evidence, checked)


def no_partition_failed(study: Study) -> CheckOutcome:
    """Whether some partition has run, and none ended in an error. A failure here is only a warning."""
    summary = study.summary()
    errors = {_named(run): run.error for run in summary.failed}
    problems = [f"{partition}: {error}" for partition, error in errors.items()]
    ended = len(summary.results) + len(summary.failed)
    if not ended:
        problems.append(_NOTHING_EVALUATED)
    return CheckOutcome(
        problems, errors, False, f"{ended} of {len(study.config.partitions)} partitions have run", ended
    )


def no_decision_worse(study: Study) -> CheckOutcome:
    """Whether every generator's decision is still there, and no worse than in the evaluation before."""
    changes = study.changes()
    decisions = changes.decisions if changes else []
    offending = [change for change in decisions if change.worse or change.unfinished]
    offending.sort(key=lambda change: not change.worse)
    problems = [f"{change.generator} was {change.before}, and is now {change.after}" for change in offending]
    if not problems and not study.summary().results:
        problems.append(_NOTHING_EVALUATED)
    # The check's severity. It is only a warning if all that is wrong is that something has yet to run.
    is_error = not problems or any(change.worse or change.unfinished == "failed" for change in offending)
    values = {change.generator: {"old": change.before, "new": change.after} for change in offending}
    return CheckOutcome(problems, values, is_error, "" if changes else "There is no earlier evaluation to compare with")


OVERALL_CHECKS: dict[str, tuple[str, Callable[[Study], CheckOutcome]]] = {
    "gates": ("Every partition has a result that passes the `gates` of the config.", gates),
    "no_partition_failed": ("Every partition that was run has a result.", no_partition_failed),
    "no_decision_worse": (
        "Every generator that had a decision in the evaluation before has one now, and none is worse.",
        no_decision_worse,
    ),
}
"""By name, what must hold and the test."""
