"""Whether the table shows who was in the data that its generator learnt from.

*Members* were trained on, and the holdout's people were not. Each of an attacker's scores is tested by Mann and
Whitney's U, over all people and over the tenth with the longest histories, and the strongest one counts.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ...compiled import Flags, Floats
from ...schema.holders import holders
from ...streams import seeded
from ...tables.columns import Numbers
from ...tables.events import Events
from ..inference.ranks import ks_statistic, ranking_scores
from . import membership_scores as scores
from .chance import FEWEST, Excess, allowing_for
from .membership_scores import Candidates, Family, Score
from .profiles import People, leaning, profiles
from .tables import SearchedTables, stacked

LEAST_AUC = 0.55
"""A lower one is no finding, however significant."""
FALSE_ACCUSATIONS = 0.01
"""The share of members that a score finds is given where it accuses this share of the others."""
MOST_PEOPLE = 5000
"""How many are asked about on each side. It bounds the cost, and leaves the AUC a standard error of 0.006."""
_MOST_IN_TOTALS = 4 * MOST_PEOPLE
"""Of the table's people. Their mean is then surer than that of the people who are asked about."""
_UNLIKE = 0.05
"""A Kolmogorov-Smirnov distance from which a column tells the holdout from the members without any generator."""
_KS_NOISE = 1.95
"""Equal distributions exceed this, times the root of 1/n + 1/m, once in a thousand."""
_OUTLINED_COLUMNS = 3
"""In more dimensions, no outline is near any other."""
_UNLIKE_IN_TOTALS = 2
"""In standard errors of an AUC: from where the members' own totals tell the holdout apart without any generator."""


class Membership(NamedTuple):
    """The test of one score in one group. Its share is the AUC."""

    group: str
    family: Family
    variant: str
    people: int
    standard_error: float
    found: float
    """The share of members who score higher than all but `FALSE_ACCUSATIONS` of the others."""
    excess: Excess


def membership(tables: SearchedTables, names: Sequence[str]) -> list[Membership]:
    """A test of each score in each group, allowing for the others. Empty without a holdout, or for small tables."""
    if not tables.holdout or len(tables.synthetic.parts[0]) < FEWEST:
        return []
    candidates, is_member = _candidates(tables)
    if _smaller_side(is_member) < FEWEST:
        return []
    is_long = candidates.lengths >= np.quantile(candidates.lengths, 0.9, method="higher")
    groups = {"all people": np.ones(len(is_member), bool)}
    if not is_long.all() and _smaller_side(is_member[is_long]) >= FEWEST:
        groups["the tenth with the longest histories"] = is_long
    tests = [
        _tested(group, score._replace(of_people=score.of_people[chosen]), is_member[chosen])
        for score in _scores(tables, candidates, is_member, names)
        for group, chosen in groups.items()
    ]
    return [test._replace(excess=allowing_for(len(tests), test.excess)) for test in tests]


def strongest(tests: Sequence[Membership]) -> list[Membership]:
    """For each group, the test with the highest AUC. That of all people is first."""
    groups = dict.fromkeys(test.group for test in tests)
    return [max((t for t in tests if t.group == group), key=lambda test: test.excess.share) for group in groups]


def strongest_by_chance(test: Membership, tests: Sequence[Membership]) -> float:
    """About the AUC that the strongest score in this test's group has where the table gives nobody away."""
    tried = sum(other.group == test.group for other in tests)
    return float(0.5 + test.standard_error * ndtri(tried / (tried + 1)))


def _candidates(tables: SearchedTables) -> tuple[Candidates, Flags]:
    """Up to `MOST_PEOPLE` members and as many others, and (people,) who is a member."""
    assert tables.holdout
    random = seeded(0, "membership")
    parts = (tables.real.parts[0], tables.holdout.parts[0])
    sides, people = zip(*(_some_people(tables, part, MOST_PEOPLE, random) for part in parts), strict=True)
    members, others = (int(person.max()) + 1 for person in people)
    person = np.concatenate([people[0], members + people[1]])
    return Candidates(stacked(sides), person), np.arange(members + others) < members


def _some_people(tables: SearchedTables, part: Events, most: int, random: np.random.Generator) -> People:
    """Up to so many of the part's people, drawn and numbered at random."""
    person = tables.people(part)
    place = random.permutation(person.max() + 1).astype(np.int32)[person]
    return part.with_ids(None).take(place < most), place[place < most]


def _smaller_side(is_member: Flags) -> int:
    return int(min(is_member.sum(), (~is_member).sum()))


def _scores(tables: SearchedTables, candidates: Candidates, is_member: Flags, names: Sequence[str]) -> Iterator[Score]:
    """Every score that the tables allow, in those of the columns `names` in which the holdout is like the members."""
    table = tables.synthetic.parts[0]
    names = [name for name in names if _are_alike(_typical_values(candidates, is_member, name), is_member)]
    yield from scores.nearest_rows(candidates, tables.synthetic, names)
    if table.schema.roles["time"] in names:
        yield from scores.rows_at_their_times(candidates, tables.synthetic)
    yield from scores.density_of_values(candidates, table, names)
    yield from scores.guessed_columns(candidates, table, names)
    if table.ids:
        numbers = [name for name in names if isinstance(table.column(name), Numbers)][:_OUTLINED_COLUMNS]
        ours = scores.outlines(candidates.rows, candidates.person, numbers)
        theirs = scores.outlines(table, tables.people(table), numbers)
        alike = [_are_alike(feature, is_member) for feature in ours.T]
        yield from scores.nearest_outline(ours[:, alike], theirs[:, alike])
        yield from _part_in_totals(tables, candidates, is_member, names[: scores.MOST_COLUMNS])


def _part_in_totals(
    tables: SearchedTables, candidates: Candidates, is_member: Flags, names: Sequence[str]
) -> Iterator[Score]:
    """How far the table's totals lean towards each person, unless the holdout is another kind of people.

    The score adds up many small differences, so it would tell such a holdout apart under any good table. As a control,
    half of the members stand in for the table, which then knows none of the remaining people.
    """
    table = _some_people(tables, tables.synthetic.parts[0], _MOST_IN_TOTALS, seeded(0, "totals"))
    people, mean_of_table = profiles((candidates.rows, candidates.person), table, names)
    remains = ~is_member | (np.arange(len(is_member)) % 2 == 0)
    control, _ = ranking_scores(is_member[remains], leaning(people[remains], people[~remains].mean(axis=0)))
    if control < 0.5 + _UNLIKE_IN_TOTALS * _standard_error(is_member[remains]):
        yield Score("their part in the totals", leaning(people, mean_of_table))


def _typical_values(candidates: Candidates, is_member: Flags, name: str) -> Floats:
    """(people,): the column's number on one of their rows, or how many other members hold its category."""
    rows = np.empty(len(is_member), np.int64)
    shuffled = seeded(0, "typical rows").permutation(len(candidates.person))
    rows[candidates.person[shuffled]] = shuffled
    column = candidates.rows.column(name)
    if isinstance(column, Numbers):
        return column.values[rows]
    codes, of_members = column.codes + 1, is_member[candidates.person]  # A null counts as a value.
    members = holders(codes[of_members], candidates.person[of_members], len(column.levels) + 1)
    # On a coarse scale, since a member's common value has exactly one holder less than another person's.
    return np.asarray(np.minimum(members[codes[rows]] - is_member, 3), float)


def _are_alike(of_people: Floats, is_member: Flags) -> bool:
    """Whether members and others are distributed alike. A holdout from a later year is not, in its times."""
    members, others = of_people[is_member], of_people[~is_member]
    noise = _KS_NOISE * np.sqrt(1 / len(members) + 1 / len(others))
    return bool(ks_statistic(members, others) < max(_UNLIKE, noise))


def _tested(group: str, scored: Score, is_member: Flags) -> Membership:
    """How well a score tells members from others: its AUC, by Mann and Whitney's test, and the share it finds."""
    family, score, variant = scored
    members, others = score[is_member], score[~is_member]
    auc, _ = ranking_scores(is_member, score)
    standard_error = _standard_error(is_member)
    p_value = float(ndtr((0.5 - auc) / standard_error)) if auc > LEAST_AUC else 1.0
    found = float(np.mean(members > np.quantile(others, 1 - FALSE_ACCUSATIONS, method="higher")))
    return Membership(group, family, variant, len(score), standard_error, found, Excess(auc, 0.5, p_value))


def _standard_error(is_member: Flags) -> float:
    """That of the AUC of a score that knows nothing of these people."""
    members = int(is_member.sum())
    return float(np.sqrt((len(is_member) + 1) / (12 * members * (len(is_member) - members))))
