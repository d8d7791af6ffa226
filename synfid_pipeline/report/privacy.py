"""The privacy page: what a privacy officer signs on. Its sentences come from `disclosure.sentences`."""

from typing import NamedTuple

from ..results.disclosure import SEARCHES, Disclosure, RealValues, SearchDetail, SearchName, SearchOutcome
from ..schema.holders import FEWEST_PEOPLE

_TITLES: dict[SearchName, str] = {
    "rows": "Copied rows",
    "twins": "Copied histories",
    "identifiers": "Real identifiers",
    "outliers": "One person's extremes",
    "membership": "Who was trained on",
    "audit": "Audit of the generator",
}
_MARKS: dict[SearchOutcome, str] = {"found": "leaks", "nothing_found": "fit", "not_run": "unchecked"}
_MOST_COLUMNS, _MOST_CHARACTERS = 8, 90
"""Of the real values that are listed, so that the page prints on one sheet."""
NOT_TESTED = (
    "Attacks other than these, or with knowledge from outside the real table.",
    "Real values that are hashed, masked or respelt, and columns under `ignore`.",
    "What a group has in common, such as a town's usual amounts: the table is meant to show that.",
    "The rules, whose names and constants leave with it. `synfid handover` prints those.",
)


class SearchRow(NamedTuple):
    title: str
    outcome: str
    mark: str
    """The class of its sign on the page."""
    detail: SearchDetail


def search_rows(disclosure: Disclosure) -> list[SearchRow]:
    """Every search, also those that did not run."""
    rows = []
    for name in SEARCHES:
        outcome = disclosure.searches.get(name, "not_run")
        detail = disclosure.details.get(name, SearchDetail(coverage=""))
        rows.append(SearchRow(_TITLES[name], outcome.replace("_", " "), _MARKS[outcome], detail))
    return rows


def p_value(value: float | None) -> str:
    """A p-value to two digits, or nothing for a figure that is no test."""
    if value is None:
        return ""
    return "<0.001" if value < 0.001 else f"{value:.2g}"


def listed_values(disclosure: Disclosure) -> tuple[list[RealValues], int]:
    """The columns whose real values are listed, those with identifiers or rare values first, and how many are not."""
    ordered = sorted(disclosure.real_values, key=lambda values: (values.kind == "category", not values.rare))
    return ordered[:_MOST_COLUMNS], len(ordered[_MOST_COLUMNS:])


def examples(values: RealValues) -> str:
    """Some of a category's values. Those of an identifier are never quoted."""
    if values.kind != "category":
        return f"Not quoted. If they are public, say `kinds: {{{values.column}: category}}`."
    if not values.named:
        return f"Only values that well over {FEWEST_PEOPLE} people hold are quoted."
    shown: list[str] = []
    for value in values.named:
        if sum(map(len, shown)) >= _MOST_CHARACTERS:
            break
        shown.append(value)
    more = ", …" if len(shown) < values.common + values.rare else ""
    return ", ".join(value[:_MOST_CHARACTERS] for value in shown) + more
