"""Whether a result stays under the config's limits."""

from ..results.summary import Scorecard
from ..tables.events import ALL
from .checks import Check


def gates(limits: dict[str, float], result: Scorecard) -> Check:
    """An undefined figure passes only where the verdict is within noise."""
    problems, offending = [], {}
    for gate, limit in limits.items():
        scores = result.layers.get(gate) or result.scopes[ALL]
        value = getattr(scores, "dr_adjusted" if gate in result.layers else gate)
        unrated = any((m.layer, m.dr_adjusted, m.verdict) == (gate, None, "degraded") for m in result.metrics)
        if unrated or (value is None and scores.verdict != "within_noise"):
            problems.append(f"{gate} is undefined and not within noise, so it cannot meet the limit of {limit:g}")
        elif value is not None and value > limit:
            problems.append(f"{gate} is {value:.3g}, above the limit of {limit:g}")
        else:
            continue
        offending[gate] = {"value": None if unrated else value, "limit": limit}
    return Check(problems, offending)
