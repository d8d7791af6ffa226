"""The leaderboard: generators across seeds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..tables.events import ALL
from .distances import known_mean, number

Entry = dict[str, Any]


def _mean(entries: Sequence[Entry], key: str) -> float | None:
    return number(known_mean(np.array([entry[key] for entry in entries], float)))


def _usual_verdict(entries: Sequence[Entry]) -> str:
    """The commonest over the seeds, and the worse one in a tie."""
    counts = Counter(entry["verdict"] for entry in entries)
    return max(("degraded", "undetermined", "within_noise"), key=lambda verdict: counts[verdict])


def indistinguishable(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two generators' ratios over seeds differ by no more than Welch's 95% interval, or than 1.

    A ratio of 1 is the noise of the real sample itself, which no number of seeds removes.
    """
    margin = 0.0
    if min(len(one), len(other)) > 1:
        variances = np.array([np.var(values, ddof=1) / len(values) for values in (one, other)])
        if variances.any():
            freedom = variances.sum() ** 2 / np.sum(variances**2 / [len(one) - 1, len(other) - 1])
            margin = stdtrit(freedom, 0.975) * np.sqrt(variances.sum())
    return bool(abs(np.mean(one) - np.mean(other)) <= max(1.0, margin))


def leaderboard(results: Sequence[Entry]) -> list[Entry]:
    """Native generators and then assigned ones, each by adjusted DR."""
    groups = defaultdict(list)
    for result in results:
        groups[result["entities"], result["generator"]].append(result)
    rows = [_row(own) for own in groups.values()]
    # Within a kind the baseline is shared, so the gap ranks as the ratio does, and is always defined.
    rows.sort(key=lambda row: (row["entities"] != "native", row["adjusted_gap"], row["generator"]))
    for row in rows:
        peers = [other for other in rows if other["entities"] == row["entities"]]
        row["rank"] = 1 + sum(other["adjusted_gap"] < row["adjusted_gap"] for other in peers)
        row["tied_with"] = [
            other["generator"]
            for other in peers
            if other is not row
            and row["by_seed"]
            and other["by_seed"]
            and indistinguishable(row["by_seed"], other["by_seed"])
        ]
    return rows


def _row(results: Sequence[Entry]) -> Entry:
    scopes = [result["scopes"][ALL] for result in results]
    ratios = [scope["dr_adjusted"] for scope in scopes if scope["dr_adjusted"] is not None]
    layers = {name: [result["layers"][name] for result in results] for name in results[0]["layers"]}
    auc = [m for result in results for m in result["metrics"] if (m["layer"], m["name"]) == ("downstream", "auc")]
    return {
        "generator": results[0]["generator"],
        "entities": results[0]["entities"],
        "seeds": [result["seed"] for result in results],
        **{key: _mean(scopes, key) for key in ("b_vr", "dr", "dr_control", "adjusted_gap", "dr_adjusted")},
        "by_seed": ratios,
        "spread": float(np.std(ratios, ddof=1)) if len(ratios) > 1 else None,
        "verdict": _usual_verdict(scopes),
        "degraded_seeds": sum(scope["verdict"] == "degraded" for scope in scopes),
        "layers": {
            name: {"dr_adjusted": _mean(own, "dr_adjusted"), "verdict": _usual_verdict(own)}
            for name, own in layers.items()
        },
        "auc_gap": _mean(auc, "gap"),
        "copied": max(
            (m["gap"] for result in results for m in result["metrics"] if m["layer"] == "copying"), default=None
        ),
    }


def downstream_correlation(rows: Sequence[Entry]) -> Entry:
    """Spearman's correlation between B_VR and the classifier's loss of AUC, across generators."""
    frame = pd.DataFrame([(row["b_vr"], row["auc_gap"]) for row in rows], columns=["b_vr", "auc"], dtype=float).dropna()
    if len(frame) < 3 or frame.nunique().min() < 2:
        return {"spearman": None, "generators": len(frame), "reason": "it takes three generators with different gaps"}
    return {"spearman": float(np.corrcoef(frame.rank().T)[0, 1]), "generators": len(frame)}
