"""Whether a result meets the config's gates.

A *gate* is a condition that a run must meet. A `Scorecard` is all the results of one synthetic table. A *scope* is all
rows, a class or a segment; a *layer* is a group of metrics; a *probe* is an ordinary rule that synfid wrote itself.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...config.gates import Gates, Limits
from ...engine.rules import RuleSet
from ...errors import InputError, suggest
from ...evaluation.metrics.scopes import Scope
from ...results.scores import LayerScore, ScopeScore
from ...results.summary import Scorecard
from ...tables.events import ALL
from .tables import Check


class _FailedGate(NamedTuple):
    gate: str
    """Its path under `gates` in the config."""
    problem: str
    """In words."""
    values: dict[str, object]
    """What was measured, and what the gate asks for."""


def check_names(gates: Gates, rules: RuleSet, scopes: Sequence[Scope]) -> None:
    """Raises `InputError` for a gate on a rule or class that does not exist, as it would never fail."""
    try:
        for name in gates.rules:
            rules.named(name)
    except InputError as error:
        raise InputError(f"gates: {error}") from None
    classes = [scope.name for scope in scopes if scope.name != ALL]
    for name in gates.classes:
        if name not in classes:
            raise InputError(f"gates: the real table has no class {name!r}. {suggest(name, classes)}")


def gates(wanted: Gates, result: Scorecard) -> Check:
    """Holds one table's result against the gates. Each that fails gives a problem, and its values under its name."""
    failed = [
        *_failed_decisions(wanted, result),
        *_failed_probes(wanted, result),
        *_failed_limits(wanted, result, ALL),
    ]
    for scope, limits in wanted.classes.items():
        failed += _failed_limits(limits, result, scope)
    return Check([failure.problem for failure in failed], {failure.gate: failure.values for failure in failed})


def _failed_decisions(wanted: Gates, result: Scorecard) -> Iterator[_FailedGate]:
    """The gates on the table's verdict and on single rules' statuses."""
    decision = result.decision
    if wanted.decision and decision.verdict != wanted.decision:
        # Without a reason, the decision's sentence says why, after its verdict and a colon.
        why = decision.reasons[0].text if decision.reasons else decision.text.partition(": ")[2]
        problem = f"the decision is {decision.verdict}: {why}"
        yield _FailedGate("decision", problem, {"value": decision.verdict, "wanted": "fit"})
    for name in wanted.rules:
        status = decision.rules[name]
        if status != "fit":
            problem = f"the rule {name} is {status}: {decision.gaps[name].text}"
            yield _FailedGate(f"rules.{name}", problem, {"value": status, "wanted": "fit"})


def _failed_probes(wanted: Gates, result: Scorecard) -> Iterator[_FailedGate]:
    """The gate on the share of probes within tolerance."""
    if wanted.probes is None:
        return
    share = result.decision.probes.within_tolerance if result.decision.probes else None
    values: dict[str, object] = {"value": share, "wanted": wanted.probes}
    if share is None:
        yield _FailedGate("probes", "the real table is too small for any probe, so none is within tolerance", values)
    elif share < wanted.probes:
        problem = f"{share:.1%} of the probes are within tolerance, and {wanted.probes:.1%} must be"
        yield _FailedGate("probes", problem, values)


def _failed_limits(limits: Limits, result: Scorecard, scope: str) -> Iterator[_FailedGate]:
    """The upper limits on one scope's figures and on layers' ratios. An undefined figure passes only within noise."""
    for name, limit in limits.limits.items():
        scores: LayerScore | ScopeScore
        if name in result.layers:
            scores = result.layers[name]
            value = scores.dr_adjusted
        else:
            scores = result.scopes[scope]
            value = getattr(scores, name)
        gate = name if scope == ALL else f"classes.{scope}.{name}"
        subject = name if scope == ALL else f"{name} in the class {scope}"

        # A layer's ratio is the mean of those that are defined, so it would hide a degraded metric that has none.
        hides_a_fault = any(
            metric.layer == name and metric.verdict == "degraded" and metric.dr_adjusted is None
            for metric in result.metrics
        )
        if hides_a_fault or (value is None and scores.verdict != "within_noise"):
            problem = f"{subject} is undefined and not within noise, so it cannot meet the limit of {limit:g}"
            yield _FailedGate(gate, problem, {"value": None, "limit": limit})
        elif value is not None and value > limit:
            problem = f"{subject} is {value:.3g}, above the limit of {limit:g}"
            yield _FailedGate(gate, problem, {"value": value, "limit": limit})
