"""Whether a real person can be found in a table."""

from typing import Literal

from . import Figure, Result

FindingKind = Literal["rows", "twins", "identifiers", "membership"]
DisclosureVerdict = Literal["clear", "leaks", "unchecked"]


class Finding(Result):
    """One way in which real data gets out. It quotes no real value."""

    kind: FindingKind
    share: float
    """Of the rows, the entities or a column's distinct values. For `membership`, the AUC."""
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


class Disclosure(Result):
    """What the searches for real people found in a table."""

    verdict: DisclosureVerdict
    findings: list[Finding]
    cautions: list[str]
    """What is worth a look but is no leak, and which searches the tables did not allow."""
    near_copies: Figure = None
    """The share of rows, beyond chance, that were found to be copies. Null where rows could not be searched."""
    twins: Figure = None
    """The share of entities with a twin, chance included. Null where none could be searched for."""
    membership_auc: Figure = None
    """With a holdout: how often an entity that was trained on lies nearer the table than a held-out one."""

    @property
    def copied(self) -> float:
        """The share of rows or entities, beyond chance, that were found to be copies."""
        return max([self.near_copies or 0, *(f.beyond_chance for f in self.findings if f.kind == "twins")])
