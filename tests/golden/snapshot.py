"""A summary's figures, in a form that is short enough to read in a diff.

The main figures stand by name. Every number, flag and verdict also counts in the checksum of its part of the summary.
Sentences count nowhere, so they can be edited freely.
"""

import math
import zlib
from collections import Counter, defaultdict

DIGITS = 4
"""The significant digits of a named figure."""
CHECKSUM_DECIMALS = 6
_WORD_KEYS = {
    *("verdict", "kind", "cause", "direction", "cut", "op", "form", "entities", "assignment", "rules", "unchecked"),
    *("generator", "rule", "scope", "measure", "metric", "name", "column", "part_of", "degraded", "tied_with"),
}
"""The keys that hold a name or a word of a fixed set, or a list or mapping of them. Other text is left out."""


def snapshot(summary):
    """From the JSON of summary.json."""
    standings = {row["generator"]: row for row in summary["leaderboard"]}
    results = {result["generator"]: result for result in summary["results"]}
    generators = {name: _main_figures(result, standings[name]) for name, result in results.items()}
    parts = summary | {"leaderboard": standings, "results": results}
    del parts["provenance"]  # Its hashes are of the input files, whose bytes depend on PyArrow's version.
    return {"generators": generators, "checksums": _checksums(parts)}


def _rounded(value):
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def _picked(source, *keys):
    return {key: _rounded(source[key]) for key in keys}


def _main_figures(result, standing):
    decision = result["decision"]
    rules = {}
    for name, status in decision["rules"].items():
        rules[name] = {"status": status}
        if name in decision["gaps"]:
            rules[name] |= _picked(decision["gaps"][name], "gap", "measure", "scope")
    causes = {
        diagnosis["rule"]: {
            " ".join(filter(None, (cause["cause"], cause["column"]))): _rounded(cause["share"])
            for cause in diagnosis["causes"]
        }
        for diagnosis in result["diagnosis"]
    }
    return {
        "verdict": decision["verdict"],
        "rank": standing["rank"],
        "table": _picked(result, "entities", "rows", "size_ks"),
        "disclosure": _picked(decision["disclosure"], "verdict", "near_copies", "twins"),
        "rules": rules,
        "causes": causes,
        "scopes": {
            name: _picked(scope, "verdict", "b_vr", "dr", "dr_adjusted") for name, scope in result["scopes"].items()
        },
        "layers": {name: _picked(layer, "verdict", "dr", "dr_adjusted") for name, layer in result["layers"].items()},
    }


def _leaves(value, path=()):
    """Each plain value with its path. A list's items are numbered within their layer, so one layer moves no other."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(value, list):
        seen = Counter()
        for item in value:
            layer = item.get("layer") if isinstance(item, dict) else None
            place = (layer, seen[layer]) if layer else (seen[layer],)
            seen[layer] += 1
            yield from _leaves(item, (*path, *place))
    else:
        yield path, value


def _part(path):
    """The name of the checksum that a path counts in. All that scikit-learn's trees give is under `downstream`."""
    if {"downstream", "auc_gap", "downstream_correlation"} & set(path):
        return "downstream"
    if path[0] == "results":
        depth = 4 if path[2] in ("metrics", "scopes") else 3
        is_section = len(path) > 3
        return " ".join(map(str, path[1:depth] if is_section else (path[1], "table")))
    return path[0]


def _hashed(value):
    """A number from 1 to 2."""
    return 1 + zlib.crc32(repr(value).encode()) / 2**32


def _checksums(summary):
    """For each part of the summary, how many values it has, and their weighted sum.

    Unlike a hash, a sum can be compared with a tolerance, so a last digit that differs between libraries does no harm.
    Each path has a weight of its own, so that values cannot swap places, and arcsinh keeps large ones from swamping it.
    """
    terms = defaultdict(list)
    for path, value in _leaves(summary):
        if isinstance(value, str) and path[-1] not in _WORD_KEYS and not _is_in_collection_of_words(path):
            continue
        is_number = type(value) in (int, float)
        terms[_part(path)].append(_hashed(path) * (math.asinh(value) if is_number else _hashed(value)))
    return {
        part: {"values": len(values), "sum": round(math.fsum(values), CHECKSUM_DECIMALS)}
        for part, values in terms.items()
    }


def _is_in_collection_of_words(path):
    return len(path) > 1 and path[-2] in _WORD_KEYS
