"""Every sentence on privacy, for the terminal, the page, Dagster and the folder.

They say which searches ran and what each found, and claim nothing else. They hold no figure and no value of the real
table, so they may leave the building.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ...results.disclosure import Disclosure, SearchName

SOUGHT: dict[SearchName, str] = {
    "rows": "copied rows",
    "twins": "copied histories",
    "identifiers": "real identifiers",
    "outliers": "one person's extremes",
    "membership": "differences from a holdout",
    "audit": "people given away after a test training",
}
"""What each search looks for, to follow "searches for"."""
LIMIT = "That is evidence against these attacks, and no proof that nobody can be recognised."

_SHARED = "It holds real ids that many people share."


class Statement(NamedTuple):
    """What may be said of a table's privacy."""

    brief: str
    """For a cell or a line of its own: "clear; 4 of 6 searches ran"."""
    outcome: str
    """What was found, or what was sought in vain."""
    not_searched: str
    """A sentence on the searches that did not run. Empty if all did."""
    limit: str
    """For a table that is clear, a sentence on what that does not mean. Otherwise empty."""

    @property
    def text(self) -> str:
        """The sentences as one paragraph."""
        return " ".join(filter(None, (self.outcome, self.not_searched, self.limit)))


def statement(disclosure: Disclosure) -> Statement:
    """What may be said of a table, or of a generator's tables, after these searches."""
    in_vain, not_run = disclosure.named("nothing_found"), disclosure.named("not_run")
    not_searched = f"Not searched for: {_listed(not_run)}." if not_run and disclosure.searches else ""
    if disclosure.verdict == "leaks":
        found = list(dict.fromkeys(finding.kind for finding in disclosure.findings))
        outcome = f"It leaks real data: searches found {_listed(found)}." if found else "It leaks real data."
        return Statement("leaks", outcome, "", "")
    if disclosure.verdict == "unchecked":
        return Statement("unchecked", "It was not searched well enough to be called clear.", not_searched, "")
    if not in_vain:
        return Statement("clear", "An earlier version called it clear, and did not record its searches.", "", LIMIT)
    brief = f"clear; {len(in_vain)} of {len(SOUGHT)} searches ran"
    outcome = f"Searches for {_listed(in_vain)} found nothing."
    if any(values.kind == "identifier" and values.common for values in disclosure.real_values):
        outcome += f" {_SHARED}"
    return Statement(brief, outcome, not_searched, LIMIT)


def _listed(names: Sequence[SearchName]) -> str:
    """What these searches look for, as "a, b and c"."""
    *others, last = (SOUGHT[name] for name in names)
    return f"{', '.join(others)} and {last}" if others else last
