"""Whether a result meets the config's gates."""

from collections.abc import Iterator, Sequence

from ..config.gates import Gates, Limits
from ..engine.rules import RuleSet
from ..errors import InputError, suggest
from ..metrics.scopes import Scope
from ..results.summary import Scorecard
from ..tables.events import ALL
from .checks import Check

Failure = tuple[str, str, dict[str, object]]
"""The gate, the problem in words, and the offending values."""


def check_names(gates: Gates, rules: RuleSet, scopes: Sequence[Scope]) -> None:
    """A gate on something that does not exist would never fail."""
    try:
        for name in gates.rules:
            rules.named(name)
    except InputError as error:
        raise InputError(f"gates: {error}") from None
    known = [scope.name for scope in scopes[1:]]
    for name in gates.classes.keys() - set(known):
        raise InputError(f"gates: the real table has no class {name!r}. {suggest(name, known)}")


def gates(wanted: Gates, result: Scorecard) -> Check:
    failures = [*_decision(wanted, result), *_probes(wanted, result), *_limits(wanted, result, ALL)]
    failures += [failure for name, limits in wanted.classes.items() for failure in _limits(limits, result, name)]
    return Check([problem for _, problem, _ in failures], {gate: values for gate, _, values in failures})


def _decision(wanted: Gates, result: Scorecard) -> Iterator[Failure]:
    decision = result.decision
    if wanted.decision and decision.verdict != wanted.decision:
        why = decision.reasons[0].text if decision.reasons else decision.text.partition(": ")[2]
        yield "decision", f"the decision is {decision.verdict}: {why}", {"value": decision.verdict, "wanted": "fit"}
    for name in wanted.rules:
        status = decision.rules[name]
        if status != "fit":
            problem = f"the rule {name} is {status}: {decision.gaps[name].text}"
            yield f"rules.{name}", problem, {"value": status, "wanted": "fit"}


def _probes(wanted: Gates, result: Scorecard) -> Iterator[Failure]:
    if wanted.probes is None:
        return
    share = result.decision.probes.within_tolerance if result.decision.probes else None
    values: dict[str, object] = {"value": share, "wanted": wanted.probes}
    if share is None:
        yield "probes", "the real table is too small for any probe, so none is within tolerance", values
    elif share < wanted.probes:
        yield "probes", f"{share:.1%} of the probes are within tolerance, and {wanted.probes:.1%} must be", values


def _limits(limits: Limits, result: Scorecard, scope: str) -> Iterator[Failure]:
    """An undefined figure passes only where the verdict is within noise."""
    for gate, limit in limits.limits.items():
        scores = result.layers.get(gate) or result.scopes[scope]
        value = getattr(scores, "dr_adjusted" if gate in result.layers else gate)
        unrated = any((m.layer, m.dr_adjusted, m.verdict) == (gate, None, "degraded") for m in result.metrics)
        key, what = (gate, gate) if scope == ALL else (f"classes.{scope}.{gate}", f"{gate} in the class {scope}")
        if unrated or (value is None and scores.verdict != "within_noise"):
            problem = f"{what} is undefined and not within noise, so it cannot meet the limit of {limit:g}"
            yield key, problem, {"value": None, "limit": limit}
        elif value is not None and value > limit:
            yield key, f"{what} is {value:.3g}, above the limit of {limit:g}", {"value": value, "limit": limit}
