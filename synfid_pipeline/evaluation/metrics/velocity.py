"""P4: trigger rates, B_VR, the baseline, DR, the control and the adjusted ratio.

A trigger rate is the share of a scope's entities that trigger a rule at least once, and B_VR is the mean over rules of
its absolute difference between two tables. Rates are arrays of (scope, rule); NaN marks a scope with no entity.

A *scope* is all entities, a class or a segment. The *baseline* is the B_VR between halves of the real table, and DR is
B_VR over it. For a table without ids, the *control* is the real rows given entities in the same way, and the adjusted
ratio is taken against that. A *trigger table*, `Triggers`, says which entities trigger one rule.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...compiled import Flags, Floats
from ...engine.rules import Rule, columns_of
from ...engine.triggers import Triggers, run_rules
from ...results.scores import RuleScore, ScopeScore, Score, Verdict
from ...results.summary import RealCounts, RealScope
from ...tables.events import ALL, Events
from ..entities.kinds import EntityKind, Sizes
from ..inference import floors, split_half
from . import noise
from .distances import mean_difference, ratio_of
from .noise import RealProfiles
from .scopes import Scope, rarest_class

_MOST_RULES_NAMED = 5
"""In one warning."""


def trigger_rates(events: Events, triggers: Sequence[Triggers], scopes: Iterable[Scope]) -> Floats:
    """(scope, rule): the rates, from each rule's trigger table on `events`."""
    rates = []
    for scope in scopes:
        in_scope = scope.entities(events)
        triggering = [np.count_nonzero(table.triggered & in_scope) for table in triggers]
        rates.append(ratio_of(triggering, in_scope.sum()))
    return np.array(rates)


def rates_of(events: Events, rules: Sequence[Rule], scopes: Iterable[Scope]) -> Floats:
    """(scope, rule): the rates, from running the rules."""
    return trigger_rates(events, run_rules(events, rules), scopes)


def real_counts(
    real: Events, rules: Sequence[Rule], triggers: Sequence[Triggers], scopes: Iterable[Scope]
) -> RealCounts:
    """The summary's account of the real table: each scope's entities, and how many of them trigger each rule."""
    by_scope = {}
    for scope in scopes:
        in_scope = scope.entities(real)
        triggered = {rule.name: (table.triggered & in_scope).sum() for rule, table in zip(rules, triggers, strict=True)}
        by_scope[scope.name] = RealScope(entities=in_scope.sum(), triggered=triggered)
    rarest = rarest_class(real)
    return RealCounts(
        rows=len(real),
        dropped_rows=real.notes.dropped_rows,
        scopes=by_scope,
        rarest_class=rarest.name if rarest else None,
    )


def for_rules(events: Events, rules: Sequence[Rule], scopes: Iterable[Scope] = ()) -> Events:
    """The table with only the label and the columns that these rules and scopes read, which makes draws cheaper."""
    scope_columns = {scope.column for scope in scopes if scope.column}
    return events.keeping(columns_of(rules) | scope_columns | {events.schema.column_of("label")})


def entity_split_rates(
    events: Events, triggers: Sequence[Triggers], scopes: Iterable[Scope], splits: Iterable[Flags]
) -> Floats:
    """(split, part, scope, rule): the rates in both parts of each split, by counting anew and running no rule.

    Args:
        triggers: Each rule's trigger table on `events`.
        splits: Each is (entity,), a mask of the second part.
    """
    dtype: Any = np.float32 if events.entities < 2**24 else np.float64  # The quickest in which counts stay exact.
    # (entity, rule + 1). The last column is all ones, so the same product also counts a scope's entities.
    columns = [table.triggered for table in triggers] + [np.ones(events.entities, bool)]
    triggered = np.column_stack(columns).astype(dtype)
    in_scope = np.array([scope.entities(events) for scope in scopes], dtype)

    def as_rates(counts: np.ndarray) -> Any:
        return ratio_of(counts[:, :-1].astype(float), counts[:, -1:])

    all_counts = in_scope @ triggered
    rates = []
    for in_second in splits:
        second_counts = (in_scope * in_second) @ triggered
        rates.append([as_rates(all_counts - second_counts), as_rates(second_counts)])
    return np.array(rates)


def pair_rates(pairs: Iterable[tuple[Events, Events]], rules: Sequence[Rule], scopes: Sequence[Scope]) -> Floats:
    """(pair, table, scope, rule): the rates, from running the rules on both tables of each pair."""
    rates = [[rates_of(events, rules, scopes) for events in pair] for pair in pairs]
    return np.array(rates).reshape(-1, 2, len(scopes), len(rules))  # It has its axes even without any pair.


@dataclass
class RateComparison:
    """A synthetic table's trigger rates beside the real ones."""

    real: Events
    synthetic: Events
    kind: EntityKind
    rules: Sequence[Rule]
    scopes: Sequence[Scope]
    real_rates: RealProfiles
    synthetic_rates: Floats
    """(scope, rule)."""
    matched_rates: Floats
    """(scope, rule): the synthetic rates at the control's size."""
    naming_ids: Collection[str] = ()
    """The rules that name real values of an identifier whose values in the table are new."""

    @cached_property
    def scores(self) -> dict[str, ScopeScore]:
        """By scope: B_VR, its ratios and its verdict, and the same for each rule."""
        return {scope.name: self._scope_score(position) for position, scope in enumerate(self.scopes)}

    def warnings(self) -> list[str]:
        """Sentences on the rules that are left out of the verdict, and on the ratios that are undefined."""
        warnings = []
        if self.naming_ids:
            listed = ", ".join(list(self.naming_ids)[:_MOST_RULES_NAMED])
            warnings.append(
                f"The table has none of the real ids that these rules name: {listed}. "
                "They count in B_VR, but not in its verdict."
            )
        if self._rules_of_another_size:
            names = [self.rules[position].name for position in self._rules_of_another_size[:_MOST_RULES_NAMED]]
            warnings.append(
                f"The rates of {', '.join(names)} depend on the table's size, which is "
                f"{self._sizes.synthetic / self._sizes.real:.2g} times the real one. "
                "They count in B_VR, but not in its verdict."
            )
        for scope, score in self.scores.items():
            unrated = [name for name, rule in score.rules.items() if None in (rule.dr, rule.dr_adjusted)]
            if not score.entities:
                warnings.append(f"No synthetic entity is in the scope {scope!r}, so its figures are undefined.")
            elif None in (score.dr, score.dr_adjusted):
                warnings.append(
                    f"In the scope {scope!r} the baseline is 0 or has too few entities, so DR is undefined."
                )
            elif scope == ALL and unrated:
                listed = ", ".join(unrated[:_MOST_RULES_NAMED])
                warnings.append(f"{len(unrated)} rule(s) have a baseline of 0, and so {noise.NO_RATIO}: {listed}.")
        return warnings

    @cached_property
    def _sizes(self) -> Sizes:
        return self.kind.sizes(self.real, self.synthetic)

    @cached_property
    def _rules_across_entities(self) -> list[int]:
        """The positions of the rules whose windows hold several entities' rows."""
        entity = self.real.schema.roles["entity"]
        return [position for position, rule in enumerate(self.rules) if rule.spans_entities(entity)]

    @cached_property
    def _unjudged_rules(self) -> list[int]:
        """The positions of the rules that count in B_VR, but not in its verdict."""
        naming = [position for position, rule in enumerate(self.rules) if rule.name in self.naming_ids]
        return [*naming, *self._rules_of_another_size]

    @cached_property
    def _rules_of_another_size(self) -> list[int]:
        """Rules across entities get no verdict if the tables differ too much in size, on which their rates depend."""
        return [] if self.kind.matches_population(self._sizes, thinned=False) else self._rules_across_entities

    def _scope_score(self, scope: int) -> ScopeScore:
        """B_VR with its ratios and verdict, over all rules and for each, in the scope at this position."""
        real_entities = int(self.scopes[scope].entities(self.real).sum())
        synthetic_entities = int(self.scopes[scope].entities(self.synthetic).sum())
        entities = real_entities, synthetic_entities
        rule_scores = {}
        for position, rule in enumerate(self.rules):
            root_n = position not in self._rules_across_entities
            rule_scores[rule.name] = RuleScore(
                real=self.real_rates.real[scope, position],
                synthetic=self.synthetic_rates[scope, position],
                control=self.kind.of_control(self.real_rates.control[scope, position]),
                matched=self.matched_rates[scope, position],
                **dict(self._score(scope, [position], entities, tests=len(self.rules), root_n=root_n)),
            )
        overall = self._score(scope, list(range(len(self.rules))), entities, tests=1, root_n=True)
        return ScopeScore(
            entities=synthetic_entities, b_vr=overall.gap, dr_consecutive=None, rules=rule_scores, **dict(overall)
        )

    def _score(self, scope: int, rules: list[int], entities: tuple[int, int], *, tests: int, root_n: bool) -> Score:
        """B_VR over some rules in one scope, with its ratios, band and verdict.

        Args:
            scope, rules: Their positions.
            entities: How many the scope has in the real table, and in the synthetic one.
            tests: How many such scores share the error rate.
            root_n: Whether the noise falls with the tables' size.
        """
        in_scope = RealProfiles(*(rates[..., scope, :] for rates in self.real_rates))
        judged = [rule for rule in rules if rule not in self._unjudged_rules]
        band = np.nan
        verdict: Verdict = "undetermined"
        if judged:
            real, matched = in_scope.of_elements(judged), self.matched_rates[scope, judged]
            scale = noise.noise_scale(self._sizes, equal_size=self.kind.equalised, root_n=root_n)
            floor = floors.of_shares(real.control, matched, sizes=entities, tests=tests)
            band = split_half.gap_null(real.null, mean_difference, scale=scale).band(tests=tests, floor=floor)
            gap = mean_difference(real.control, matched)
            # A band as wide as the rates themselves would pass a table that triggers nothing.
            verdict = noise.verdict_of(gap, band, entities=min(entities), useless_band=real.control.mean())
        return noise.score(
            self.kind,
            in_scope.of_elements(rules),
            synthetic=self.synthetic_rates[scope, rules],
            matched=self.matched_rates[scope, rules],
            distance=mean_difference,
            band=band,
            verdict=verdict,
        )


def beside_consecutive(scores: dict[str, ScopeScore], real_rates: Floats, block_rates: Floats) -> dict[str, ScopeScore]:
    """A linked table's scores by scope, with the DR that its rows would have in consecutive blocks.

    Args:
        real_rates, block_rates: (scope, rule), of the real table and of those blocks.
    """
    gaps = mean_difference(real_rates, block_rates)
    completed = {}
    for (scope, score), gap in zip(scores.items(), gaps, strict=True):
        ratio = gap / score.baseline if score.baseline else None
        completed[scope] = ScopeScore.model_validate(dict(score) | {"dr_consecutive": ratio})
    return completed
