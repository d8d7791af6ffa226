"""What differs between two summaries, of this version of synfid or an earlier one."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, TypeVar

from pydantic import Field, JsonValue, ValidationError

from ..errors import InputError
from ..results import Figure, Result
from ..results.changes import Changes, DecisionChange, InputChange, Move, RuleChange
from ..results.summary import Provenance, Run

V = TypeVar("V")
_BEST_FIRST = ("fit", "undetermined", "unfit")


class _Measure(Result):
    real: Figure
    synthetic: Figure
    band: Figure


class _Rule(Result):
    measures: dict[str, _Measure] = Field(default={})


class _Scope(Result):
    adjusted_gap: Figure
    noise_band: Figure
    rules: dict[str, _Rule]


class _Result(Run):
    scopes: dict[str, _Scope]


class _Decision(Result):
    verdict: Literal["fit", "undetermined", "unfit"]
    rules: dict[str, str]


class _Standing(Result):
    generator: str
    decision: _Decision | None = None


class _Summary(Result):
    """As much of a summary as is compared. What earlier versions did not write is optional."""

    leaderboard: list[_Standing]
    results: list[_Result]
    provenance: Provenance | None = None


class _Spot(NamedTuple):
    generator: str
    seed: int
    scope: str
    rule: str | None
    measure: str


def _read(summary: JsonValue, shown: str) -> _Summary:
    try:
        return _Summary.model_validate(summary)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        cause = f"{where}: {problem['msg']}" if where else "it holds no keys with values"
        raise InputError(f"{shown} is not a summary.json of synfid ({cause})") from None


def _differing(old: Mapping[str, V], new: Mapping[str, V]) -> list[tuple[str, V | None, V | None]]:
    return [(name, old.get(name), new.get(name)) for name in {**old, **new} if old.get(name) != new.get(name)]


def _inputs(old: Provenance, new: Provenance) -> Iterator[InputChange]:
    def hashes(own: Provenance, other: Provenance) -> dict[str, Mapping[str, object]]:
        return {
            "synfid": {"synfid's version": own.synfid},
            "real": {"the real table": own.real},
            "holdout": {"the holdout": own.holdout},
            "rule": own.rules,
            # A setting that only one version of synfid has is no edit, and a new seed is no new table.
            "setting": {name: value for name, value in own.settings.items() if name in other.settings},
            "generator": {
                name: {seed: value for seed, value in seeds.items() if seed in other.inputs.get(name, {})}
                for name, seeds in own.inputs.items()
            },
        }

    after = hashes(new, old)
    for kind, before in hashes(old, new).items():
        for name, was, now in _differing(before, after[kind]):
            change = "added" if was is None else "removed" if now is None else "changed"
            yield InputChange(kind=kind, name=name, change=change)


def _figures(summary: _Summary) -> dict[_Spot, _Measure]:
    found = {}
    for result in summary.results:
        for name, scope in result.scopes.items():
            at = result.generator, result.seed, name
            gap = _Measure(real=None, synthetic=scope.adjusted_gap, band=scope.noise_band)
            found[_Spot(*at, None, "adjusted_gap")] = gap
            for rule, scores in scope.rules.items():
                found |= {_Spot(*at, rule, measure): own for measure, own in scores.measures.items()}
    return found


def _moves(old: _Summary, new: _Summary) -> Iterator[tuple[float, Move]]:
    """Each with its size in bands. A difference from the real figure is noisy on both nights, so the bands add up."""
    before = _figures(old)
    for spot, now in _figures(new).items():
        if not (was := before.get(spot)) or (was.real, was.synthetic) == (now.real, now.synthetic):
            continue
        size, band = 0.0, None if was.band is None or now.band is None else math.hypot(was.band, now.band)
        if band is not None and was.synthetic is not None and now.synthetic is not None:
            shift = abs(now.synthetic - (now.real or 0) - was.synthetic + (was.real or 0))
            size = shift / band if band else math.inf if shift > 1e-12 else 0.0
        figures = {"old": was.synthetic, "new": now.synthetic, "old_real": was.real, "new_real": now.real}
        yield size, Move.model_validate(spot._asdict() | figures | {"band": band, "beyond_noise": size > 1})


def changes(old: JsonValue, new: JsonValue, shown: tuple[str, str] = ("the old summary", "the new one")) -> Changes:
    both = [_read(summary, name) for summary, name in zip((old, new), shown, strict=True)]
    before, after = ({row.generator: row.decision for row in own.leaderboard if row.decision} for own in both)
    decisions = [
        DecisionChange(
            generator=generator,
            old=was,
            new=now,
            worse=bool(was and now and _BEST_FIRST.index(now) > _BEST_FIRST.index(was)),
        )
        for generator, was, now in _differing(*({g: d.verdict for g, d in own.items()} for own in (before, after)))
    ]
    rules = [
        RuleChange(generator=generator, rule=rule, old=was, new=now)
        for generator in after
        if generator in before
        for rule, was, now in _differing(before[generator].rules, after[generator].rules)
    ]
    known = [own.provenance for own in both if own.provenance]
    return Changes(
        worse=any(own.worse for own in decisions),
        inputs=list(_inputs(*known)) if len(known) == 2 else None,
        decisions=decisions,
        rules=rules,
        moves=[move for _, move in sorted(_moves(*both), key=lambda sized: -sized[0])],
    )
