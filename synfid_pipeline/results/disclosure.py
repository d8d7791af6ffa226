"""Whether a real person can be found in a table."""

from typing import Literal, get_args

from pydantic import Field

from . import Figure, Result

SearchName = Literal["rows", "twins", "identifiers", "outliers", "membership", "audit"]
SEARCHES: tuple[SearchName, ...] = get_args(SearchName)
SearchOutcome = Literal["found", "nothing_found", "not_run"]
DisclosureVerdict = Literal["clear", "leaks", "unchecked"]


class Finding(Result):
    """One way in which real data gets out. It quotes no real value."""

    kind: SearchName
    share: float
    """Of the rows, the entities or a column's distinct values. For `membership`, the AUC.

    For `audit`, the figure of the attack that succeeded.
    """
    chance: float
    """The same figure for a table that copies nothing."""
    text: str
    """What was found, and what to do."""
    p_value: float
    """At most how often a table that copies nothing gives a finding as strong, in any of the searches."""
    column: str | None = None
    """For `identifiers`."""
    seed: int | None = None
    """In a generator's decision, the seed whose table gives the finding."""

    @property
    def beyond_chance(self) -> float:
        """The share that is left once chance matches are taken out: (share - chance) / (1 - chance)."""
        return max(0, (self.share - self.chance) / (1 - self.chance))


class SearchFigure(Result):
    """One thing that a search measured, beside what a table that gives nobody away would show."""

    about: str
    """Such as "Rows that lie near a real one"."""
    unit: Literal["share", "auc", "count"]
    value: float
    chance: float
    p_value: float | None = None
    """How often chance gives as much in any of the tests. At 0.01 or less it is a finding. None if it is no test."""

    def in_words(self, number: float) -> str:
        """The value or the chance level, in the figure's unit."""
        return {"share": f"{number:.1%}", "auc": f"AUC {number:.2f}", "count": f"{number:,.0f}"}[self.unit]


class SearchDetail(Result):
    """What one search covered, and what it measured."""

    coverage: str
    """A sentence or two. For a search that did not run: why not, and what would let it."""
    figures: list[SearchFigure] = Field(default=[])


class RealValues(Result):
    """The real values that one column of a table holds."""

    column: str
    kind: Literal["category", "identifier", "text"]
    common: int
    """How many of them ten or more real people hold."""
    rare: int
    """How many fewer hold."""
    named: list[str] = Field(default=[])
    """Of a category, the commonest of those that may be written."""


class Disclosure(Result):
    """What the searches for real people found in a table."""

    verdict: DisclosureVerdict
    findings: list[Finding]
    cautions: list[str]
    """What is worth a look but is no leak, and which searches the tables did not allow."""
    searches: dict[SearchName, SearchOutcome] = Field(default={})
    """Each search's outcome. Summaries of earlier versions have none."""
    details: dict[SearchName, SearchDetail] = Field(default={})
    real_values: list[RealValues] = Field(default=[])
    """For each column of words or ids that holds any."""
    near_copies: Figure = None
    """The share of rows, beyond chance, that were found to be copies. Null where rows could not be searched."""
    twins: Figure = None
    """The share of entities with a twin, chance included. Null where none could be searched for."""
    membership_auc: Figure = None
    """With a holdout: how often an entity that was trained on scores higher than a held-out one."""

    def named(self, outcome: SearchOutcome) -> list[SearchName]:
        """The searches with this outcome. One that is not recorded did not run."""
        return [name for name in SEARCHES if self.searches.get(name, "not_run") == outcome]

    @property
    def copied(self) -> float:
        """The share of rows or entities, beyond chance, that were found to be copies."""
        return max([self.near_copies or 0, *(f.beyond_chance for f in self.findings if f.kind == "twins")])
