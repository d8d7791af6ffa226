"""What differs between two summaries, of this version of synfid or an earlier one.

A summary is an evaluation's summary.json. A *scope* is all rows, a class or a segment, and a figure's *band* is the
largest difference that chance explains.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeVar

from pydantic import Field, JsonValue, ValidationError

from ...errors import InputError
from ...results import Figure, Result
from ...results.changes import Changes, DecisionChange, InputChange, Move, RuleChange
from ...results.summary import Provenance, Run

V = TypeVar("V")
_VERDICTS = ("fit", "undetermined", "unfit")
_DISCLOSURES = ("clear", "unchecked", "leaks")
"""Both from best to worst."""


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


class _Disclosure(Result):
    verdict: Literal["clear", "unchecked", "leaks"]


class _Reason(Result):
    kind: str


class Grade(NamedTuple):
    """The two verdicts on a table. Either can get worse."""

    verdict: str
    disclosure: str

    def is_worse_than(self, other: "Grade") -> bool:
        """Whether either verdict is worse than the other grade's, even if the second verdict is better."""
        less_fit = _VERDICTS.index(self.verdict) > _VERDICTS.index(other.verdict)
        less_safe = _DISCLOSURES.index(self.disclosure) > _DISCLOSURES.index(other.disclosure)
        return less_fit or less_safe


class _Decision(Result):
    verdict: Literal["fit", "undetermined", "unfit"]
    rules: dict[str, str]
    reasons: list[_Reason] = Field(default=[])
    disclosure: _Disclosure | None = None

    @property
    def grade(self) -> Grade:
        """The verdict, with that on disclosure, which a summary of an earlier release may lack."""
        if self.disclosure:
            return Grade(self.verdict, self.disclosure.verdict)
        # Earlier releases looked for copied rows only, so they could show a leak but clear no table.
        copies = any(reason.kind == "copying" for reason in self.reasons)
        return Grade(self.verdict, "leaks" if copies else "unchecked")


class _Standing(Result):
    generator: str
    decision: _Decision | None = None


class Compared(Result):
    """As much of a summary as is compared. What earlier versions did not write is optional."""

    leaderboard: list[_Standing]
    results: list[_Result]
    failed: list[Run] = Field(default=[])
    pending: list[Run] = Field(default=[])
    provenance: Provenance | None = None

    @cached_property
    def decisions(self) -> dict[str, _Decision]:
        return {row.generator: row.decision for row in self.leaderboard if row.decision}

    @cached_property
    def grades(self) -> dict[str, Grade]:
        return {generator: decision.grade for generator, decision in self.decisions.items()}

    @cached_property
    def unfinished(self) -> dict[str, str]:
        """The generators that lack the result of one seed or more, each with `failed` or `pending`."""
        return {run.generator: "pending" for run in self.pending} | {run.generator: "failed" for run in self.failed}

    def without(self, generator: str) -> Self:
        """This summary without one generator's decision and results."""
        return type(self)(
            leaderboard=[row for row in self.leaderboard if row.generator != generator],
            results=[result for result in self.results if result.generator != generator],
            failed=self.failed,
            pending=self.pending,
            provenance=self.provenance,
        )

    def with_generator(self, generator: str, other: Self) -> Self:
        """This summary, with the decision, the results and the tables of one generator taken from another."""
        rest = self.without(generator)
        leaderboard = rest.leaderboard + [row for row in other.leaderboard if row.generator == generator]
        results = rest.results + [result for result in other.results if result.generator == generator]
        provenance = self.provenance
        if provenance and other.provenance:
            tables = provenance.inputs | {generator: other.provenance.inputs.get(generator, {})}
            provenance = provenance.model_copy(update={"inputs": tables})
        return type(self)(
            leaderboard=leaderboard, results=results, failed=self.failed, pending=self.pending, provenance=provenance
        )


class _Spot(NamedTuple):
    """Where a figure stands in a summary. The rule is None for a figure of all rules."""

    generator: str
    seed: int
    scope: str
    rule: str | None
    measure: str


def read_summary(summary: JsonValue, shown: str) -> Compared:
    """What is compared of a summary's JSON. If it is no summary, an InputError that calls it `shown`."""
    try:
        return Compared.model_validate(summary)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        cause = f"{where}: {problem['msg']}" if where else "it holds no keys with values"
        raise InputError(f"{shown} is not a summary.json of synfid ({cause})") from None


def _differing(old: Mapping[str, V], new: Mapping[str, V]) -> list[tuple[str, V | None, V | None]]:
    """The name, the old value and the new value of each key that differs. A missing value is None."""
    return [(name, old.get(name), new.get(name)) for name in {**old, **new} if old.get(name) != new.get(name)]


def _hashes(provenance: Provenance, other: Provenance) -> dict[str, Mapping[str, object]]:
    """By kind of input and by name, the hashes that can be held against the other summary's."""
    return {
        "synfid": {"synfid's version": provenance.synfid},
        "real": {"the real table": provenance.real},
        "holdout": {"the holdout": provenance.holdout},
        "rule": provenance.rules,
        # A setting that only one version of synfid has is no edit, and a new seed is no new table.
        "setting": {name: value for name, value in provenance.settings.items() if name in other.settings},
        "generator": {
            name: {seed: value for seed, value in seeds.items() if seed in other.inputs.get(name, {})}
            for name, seeds in provenance.inputs.items()
        },
    }


def _inputs(old: Compared, new: Compared) -> list[InputChange] | None:
    """The tables, rules and settings whose hashes differ; None if a summary does not say what it was made from."""
    if not old.provenance or not new.provenance:
        return None
    before, after = _hashes(old.provenance, new.provenance), _hashes(new.provenance, old.provenance)
    inputs = []
    for kind in before:
        for name, was, now in _differing(before[kind], after[kind]):
            # A summary has no hash of a generator without a result, though the config still names it.
            if was is None:
                change = "changed" if kind == "generator" and name in old.unfinished else "added"
            elif now is None:
                change = new.unfinished.get(name, "removed") if kind == "generator" else "removed"
            else:
                change = "changed"
            inputs.append(InputChange(kind=kind, name=name, change=change))
    return inputs


def _figures(summary: Compared) -> dict[_Spot, _Measure]:
    """All that is compared of a summary's figures: each scope's adjusted gap, and each rule's measures."""
    figures = {}
    for result in summary.results:
        for scope_name, scope in result.scopes.items():
            gap = _Measure(real=None, synthetic=scope.adjusted_gap, band=scope.noise_band)
            figures[_Spot(result.generator, result.seed, scope_name, None, "adjusted_gap")] = gap
            for rule, scores in scope.rules.items():
                for measure, figure in scores.measures.items():
                    figures[_Spot(result.generator, result.seed, scope_name, rule, measure)] = figure
    return figures


def _shift_in_bands(was: _Measure, now: _Measure, band: float | None) -> float:
    """How far synthetic minus real has moved, in multiples of `band`. 0 where that cannot be told."""
    if band is None or was.synthetic is None or now.synthetic is None:
        return 0.0
    shift = abs(now.synthetic - (now.real or 0) - was.synthetic + (was.real or 0))
    if band:
        return shift / band
    return math.inf if shift > 1e-12 else 0.0  # With no noise, anything but rounding is a move.


def _moves(old: Compared, new: Compared) -> Iterator[tuple[float, Move]]:
    """Each figure that differs between the summaries, after the size of its move in noise bands."""
    before = _figures(old)
    for spot, now in _figures(new).items():
        was = before.get(spot)
        if not was or (was.real, was.synthetic) == (now.real, now.synthetic):
            continue
        # Both figures are noisy, so their bands add as independent errors do.
        band = None if was.band is None or now.band is None else math.hypot(was.band, now.band)
        size = _shift_in_bands(was, now, band)
        figures = {"old": was.synthetic, "new": now.synthetic, "old_real": was.real, "new_real": now.real}
        yield size, Move.model_validate(spot._asdict() | figures | {"band": band, "beyond_noise": size > 1})


def _decision(generator: str, old: Compared, new: Compared) -> DecisionChange | None:
    """How a generator's decision changed; None where it is as it was, on all its seeds."""
    was, now = old.grades.get(generator), new.grades.get(generator)
    worse = bool(was and now and now.is_worse_than(was))
    details: dict[str, object] = {}
    if was and generator in new.unfinished:
        details["unfinished"] = new.unfinished[generator]
    # An earlier release's summary has no verdict on disclosure. Gaining one is then a change only if it is worse.
    if was and now and was.disclosure != now.disclosure and (worse or old.decisions[generator].disclosure):
        details |= {"old_disclosure": was.disclosure, "new_disclosure": now.disclosure}
    verdicts = {"old": was and was.verdict, "new": now and now.verdict}
    if verdicts["old"] == verdicts["new"] and not details:
        return None
    return DecisionChange.model_validate({"generator": generator, "worse": worse, **verdicts, **details})


def changes(old: Compared, new: Compared) -> Changes:
    """What differs between two summaries: inputs, decisions, rules' statuses and figures, largest move first."""
    generators = sorted(old.grades.keys() | new.grades.keys())
    decisions = list(filter(None, (_decision(generator, old, new) for generator in generators)))
    rules = []
    for generator, decision in new.decisions.items():
        if generator in old.decisions:
            for rule, was, now in _differing(old.decisions[generator].rules, decision.rules):
                rules.append(RuleChange(generator=generator, rule=rule, old=was, new=now))
    return Changes(
        worse=any(decision.worse for decision in decisions),
        inputs=_inputs(old, new),
        decisions=decisions,
        rules=rules,
        moves=[move for _, move in sorted(_moves(old, new), key=lambda sized: -sized[0])],
    )
