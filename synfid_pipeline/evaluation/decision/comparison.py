"""Both tables' counts, and how far chance alone could put their measures apart.

Entities are the unit of the permutation test, since one card's alerts are not independent.

`Alerts` is a table with its rules' outcomes, and `Counts` their totals. A *measure* is a ratio of those, such as alerts
per row, in a `Scope`: all rows, a class or a segment. `rarest` is the class that precision and catch rate are about.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from ...compiled import Flags, Floats
from ...engine.rules import Rule
from ...streams import seeded
from ...tables.events import Events
from ..inference import permutation
from ..inference.permutation import Bundles, MaxT
from ..inference.resampling import regroupings
from ..metrics.scopes import Scope
from ..metrics.velocity import for_rules
from .counts import ALL_ROWS, Alerts, Counts, count_by_group

PERMUTATIONS = 500
CUTS = 5
"""How often the larger table is cut to the smaller's number of entities, for the rules across entities."""
_SAME_SIZE = 0.98
"""Tables whose numbers of entities are nearer than this are not cut."""
_CELLS_AT_ONCE = 120
"""Scopes times rules that are permuted together. It bounds the memory."""
_RULE_AXIS = 1
"""Of (scope, rule, measure)."""


class Comparison(NamedTuple):
    """All that the verdict needs of one table, or of a generator's tables together."""

    real: Counts
    synthetic: Counts
    null: MaxT
    """Of the differences in the measures, by (scope, rule, measure)."""
    real_cut: Flags
    """(rule,): the real counts are those of a table cut to the other's number of entities."""
    synthetic_cut: Flags

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The comparison as named arrays, for the store. `from_arrays` is the reverse."""
        counts = {"real": self.real.to_array(), "synthetic": self.synthetic.to_array()}
        return counts | self.null._asdict() | {"real_cut": self.real_cut, "synthetic_cut": self.synthetic_cut}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        """The reverse of `to_arrays`."""
        null = MaxT(arrays["standard_error"], arrays["largest_t"])
        counts = Counts(*arrays["real"]), Counts(*arrays["synthetic"])
        return cls(*counts, null, arrays["real_cut"], arrays["synthetic_cut"])


def needs_cutting(rule: Rule, real: Events, synthetic: Events) -> bool:
    """Whether the larger table must be cut to the other's number of entities for this rule.

    A rule across entities alerts more the more entities there are.
    """
    fewer, more = sorted([real.entities, synthetic.entities])
    return fewer < _SAME_SIZE * more and rule.spans_entities(real.schema.roles["entity"])


def cuts(events: Events, entities: int, rules: Sequence[Rule], scopes: Sequence[Scope]) -> list[Events]:
    """`CUTS` random parts of a table, with so many entities each. They keep the columns of these rules and scopes."""
    needed = for_rules(events, rules, scopes)
    if events.entities <= entities:
        return [needed] * CUTS
    return [needed.of_entities(chosen) for chosen in cut_choices(events.entities, entities)]


def cut_choices(total: int, entities: int) -> list[Flags]:
    """For each cut, (total,): which of a table's entities are among the so many that it keeps."""
    return [seeded(draw, "cut").permutation(total) < entities for draw in range(CUTS)]


def compare(
    real: Alerts, synthetic: Alerts, rules: Sequence[Rule], scopes: Sequence[Scope], rarest: Scope | None
) -> Comparison:
    """Both tables' counts and noise, for every rule in every scope at once.

    `rules` are those whose outcomes the tables hold. The larger table is cut for those that need it.
    """
    is_cut = np.array([needs_cutting(rule, real.events, synthetic.events) for rule in rules])
    whole, cut = np.flatnonzero(~is_cut).tolist(), np.flatnonzero(is_cut).tolist()
    parts = []
    if whole:
        parts.append(compare_as_given(real.only(whole), synthetic.only(whole), scopes, rarest))
    if cut:
        cut_rules = [rules[position] for position in cut]
        parts.append(_compare_at_one_size(real.only(cut), synthetic.only(cut), cut_rules, scopes, rarest))
    return _side_by_side(parts, order=np.argsort(whole + cut))


def compare_as_given(
    real: Alerts,
    synthetic: Alerts,
    scopes: Sequence[Scope],
    rarest: Scope | None,
    *,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
) -> Comparison:
    """Both tables' counts and their permutation null, with no table cut, whatever the rules and sizes."""
    bundles, is_in_second = _deals(real.events.entities, synthetic.events.entities, permutations, seed)
    in_second = is_in_second.astype(float)  # All batches of rules share the same deals.

    def compare_batch(positions: range) -> Comparison:
        # The last group holds the entities that fill no bundle. They count in the measures, but are not permuted.
        counts = [
            count_by_group(table.only(positions), scopes, rarest, group_of_entity=of_entity, groups=full + 1)
            for table, (of_entity, full) in zip((real, synthetic), bundles, strict=True)
        ]
        real_counts, synthetic_counts = counts
        real_bundles = [field[:-1] for field in real_counts]
        synthetic_bundles = [field[:-1] for field in synthetic_counts]
        null = permutation.permutation_null(real_bundles, synthetic_bundles, statistic=_measures, in_second=in_second)
        uncut = np.zeros(len(positions), bool)
        return Comparison(real_counts.total(), synthetic_counts.total(), null, real_cut=uncut, synthetic_cut=uncut)

    positions, at_once = range(len(real.rules)), max(1, _CELLS_AT_ONCE // len(scopes))
    batches = [compare_batch(positions[start : start + at_once]) for start in positions[::at_once]]
    return _side_by_side(batches, order=np.array(positions))


@lru_cache(maxsize=2 * CUTS)
def _deals(real_entities: int, synthetic_entities: int, permutations: int, seed: int) -> tuple[list[Bundles], Flags]:
    """Both tables' bundles of entities, and (permutation, bundle) whether it is dealt to the second table.

    They are remembered, as they are dear to draw, and the same for all tables of these sizes.
    """
    rng = seeded(seed, "deals")
    bundles = permutation.bundled([real_entities, synthetic_entities], rng)
    return bundles, regroupings(bundles[0].full, bundles[1].full, permutations=permutations, rng=rng) == 1


def _measures(*counts: Floats) -> Floats:
    return Counts(*counts).measures()


def _compare_at_one_size(
    real: Alerts, synthetic: Alerts, rules: Sequence[Rule], scopes: Sequence[Scope], rarest: Scope | None
) -> Comparison:
    """The mean comparison over several cuts of the larger table, on each of which the rules run again.

    The cuts share the permutations.
    """
    entities = min(real.events.entities, synthetic.events.entities)

    def draws(table: Alerts) -> list[Alerts]:
        if table.events.entities == entities:
            return [table] * CUTS
        return [table.among(chosen, rules, scopes) for chosen in cut_choices(table.events.entities, entities)]

    comparisons = [
        compare_as_given(*pair, scopes, rarest, permutations=PERMUTATIONS // CUTS, seed=seed)
        for seed, pair in enumerate(zip(draws(real), draws(synthetic), strict=True), start=1)
    ]
    return _averaged(comparisons)._replace(
        real_cut=np.full(len(rules), real.events.entities > entities),
        synthetic_cut=np.full(len(rules), synthetic.events.entities > entities),
    )


def _side_by_side(parts: Sequence[Comparison], *, order: np.ndarray) -> Comparison:
    """Comparisons of different rules on the same tables, joined into one.

    `order` gives each rule's position among those of all parts.
    """

    def counts(tables: list[Counts]) -> Counts:
        joined = np.concatenate([table.to_array() for table in tables], axis=-1)  # (field, scope, rule)
        return Counts(*joined[..., order])

    null = permutation.joined([part.null for part in parts], axis=_RULE_AXIS)
    return Comparison(
        real=counts([part.real for part in parts]),
        synthetic=counts([part.synthetic for part in parts]),
        null=null._replace(standard_error=null.standard_error.take(order, axis=_RULE_AXIS)),
        real_cut=np.concatenate([part.real_cut for part in parts])[order],
        synthetic_cut=np.concatenate([part.synthetic_cut for part in parts])[order],
    )


def _averaged(tables: Sequence[Comparison]) -> Comparison:
    """The same rules on several tables: their mean counts, with the noise of one."""
    return Comparison(
        real=Counts.mean([table.real for table in tables]),
        synthetic=Counts.mean([table.synthetic for table in tables]),
        null=permutation.typical([table.null for table in tables]),
        real_cut=np.any([table.real_cut for table in tables], axis=0),
        synthetic_cut=np.any([table.synthetic_cut for table in tables], axis=0),
    )


def pooled(seeds: Sequence[Comparison]) -> Comparison:
    """A generator's tables as one, with the noise of their mean."""
    mean = _averaged(seeds)
    # The variance of a sample's mean falls with its size, so the smaller table has the larger share.
    real_entities, synthetic_entities = mean.real.entities[ALL_ROWS], mean.synthetic.entities[ALL_ROWS]
    variance_share = (real_entities / (real_entities + synthetic_entities))[:, None]
    draws = np.array([seed.synthetic.measures() for seed in seeds])
    return mean._replace(null=permutation.of_mean(mean.null, draws, variance_share=variance_share))
