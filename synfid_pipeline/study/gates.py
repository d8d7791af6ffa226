"""Whether a result stays under the config's limits."""

from typing import Any

from ..tables.events import ALL
from .checks import Check


def gates(limits: dict[str, float], result: dict[str, Any]) -> Check:
    """An undefined figure passes only where the verdict is within noise."""
    offending = {}
    for gate, limit in limits.items():
        scores = result["layers"].get(gate) or result["scopes"][ALL]
        value = scores["dr_adjusted" if gate in result["layers"] else gate]
        unrated = [m for m in result["metrics"] if m["layer"] == gate and m["dr_adjusted"] is None]
        if any(metric["verdict"] == "degraded" for metric in unrated):
            offending[gate] = {"value": None, "limit": limit}
        elif scores["verdict"] != "within_noise" if value is None else value > limit:
            offending[gate] = {"value": value, "limit": limit}
    problems = [
        f"{gate} is undefined and not within noise, so it cannot meet the limit of {own['limit']:g}"
        if own["value"] is None
        else f"{gate} is {own['value']:.3g}, above the limit of {own['limit']:g}"
        for gate, own in offending.items()
    ]
    return Check("gates", problems, offending)
