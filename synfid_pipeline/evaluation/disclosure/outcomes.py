"""Turns each search's tests into what is reported of it: its findings, its figures and what it covered.

Each test gives an `Excess`: the share that matches, the share by chance, and a p-value.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from ...results.disclosure import SEARCHES, Finding, SearchDetail, SearchFigure, SearchName, SearchOutcome
from ..metrics.differences import share
from .chance import FEWEST, Excess, is_beyond_chance
from .identifiers import Reappearing
from .membership import FALSE_ACCUSATIONS, Membership, strongest, strongest_by_chance
from .outliers import Outliers
from .rows import CopiedRows
from .twins import FEWEST_ENTITIES, FEWEST_ROWS, Twins

_RETRAIN = "Do not hand this table over. Use a generator that draws new {}, or train this one less closely."
IF_BY_TOTALS = (
    "That takes no copied row: the table follows the real totals closely for so few people. With synfid's generator, "
    "`calibrate: false` weakens the sign, and `epsilon` bounds it."
)
IF_PUBLIC = "If its values are public, say `kinds: {{{}: category}}`."


class Outcome(NamedTuple):
    """What one search has to say. It ran if it has a figure."""

    detail: SearchDetail
    findings: Sequence[Finding] = ()
    cautions: Sequence[str] = ()

    @property
    def state(self) -> SearchOutcome:
        if self.findings:
            return "found"
        return "nothing_found" if self.detail.figures else "not_run"


class _Test(Protocol):
    @property
    def excess(self) -> Excess: ...


def not_run(why: str, *, caution: bool = False) -> Outcome:
    """With `caution`, the user had reason to expect the search, and is told among the cautions too."""
    return Outcome(SearchDetail(coverage=why), cautions=[why] if caution else [])


def finding(kind: SearchName, result: Excess, text: str, **more: Any) -> Finding:
    """A test's result as a finding, with a p-value that allows for all searches. `more` are further fields."""
    p_value = len(SEARCHES) * result.p_value
    return Finding(kind=kind, share=result.share, chance=result.chance, text=text, p_value=p_value, **more)


def leaks(test: _Test) -> bool:
    return is_beyond_chance(test.excess)


def excess_share(test: _Test) -> float:
    return test.excess.share - test.excess.chance


def figure_of(about: str, unit: Literal["share", "auc", "count"], result: Excess) -> SearchFigure:
    """A test's result as a figure. Its p-value must already allow for the other tests of its own search."""
    p_value = min(1.0, len(SEARCHES) * result.p_value)
    return SearchFigure(about=about, unit=unit, value=result.share, chance=result.chance, p_value=p_value)


def _share_figure(about: str, test: _Test) -> SearchFigure:
    return figure_of(about, "share", test.excess)


def _with_least_p_value(test: _Test, tests: Iterable[_Test]) -> Excess:
    return test.excess._replace(p_value=min(other.excess.p_value for other in tests))


def of_rows(tests: Sequence[CopiedRows], columns: int, rows: int) -> Outcome:
    """One finding if any test leaks: of the group that holds most copies. The table has so many `rows`."""
    findings = []
    if leaking := list(filter(leaks, tests)):
        # Of the tests that find about as many, the exact one says most, and then the first.
        most = max(test.part * excess_share(test) for test in leaking)
        about_as_many = [test for test in leaking if test.part * excess_share(test) >= most - 0.2 * abs(most)]
        worst = max(about_as_many, key=lambda test: test.exact)
        text = (
            f"{share(worst.excess.share)} of {worst.which} are {'exact' if worst.exact else 'near'} copies of real "
            f"ones; chance gives {share(worst.excess.chance)}. {_RETRAIN.format('rows')}"
        )
        findings.append(finding("rows", _with_least_p_value(worst, leaking), text))
    elif not tests or rows < FEWEST:
        return not_run(
            f"Finding copied rows takes {FEWEST} rows in each table, and two columns that vary.", caution=True
        )
    figures = [_share_figure("Rows equal to a real one", tests[-1]), _share_figure("Rows near a real one", tests[0])]
    coverage = f"In {columns} columns: every row for equality, and a draw of rows and of each small class for nearness."
    return Outcome(SearchDetail(coverage=coverage, figures=figures), findings)


def of_twins(tests: Sequence[Twins], *, has_ids: bool) -> Outcome:
    """One finding if any test leaks. The figure is of the view that shows most twins, or else of all together."""
    if not has_ids:
        return not_run("The table has no ids, and so no histories.")
    if not tests:
        why = f"Finding twins takes histories of {FEWEST_ROWS} rows or more, {FEWEST_ENTITIES} of them real."
        return not_run(why, caution=True)
    leaking, findings = list(filter(leaks, tests)), []
    worst = max(leaking, key=excess_share, default=tests[-1])
    if leaking:
        text = (
            f"{share(worst.excess.share)} of the entities with at least {FEWEST_ROWS} rows have a real twin, alike in "
            f"{worst.about}; chance gives {share(worst.excess.chance)}. {_RETRAIN.format('histories')}"
        )
        findings.append(finding("twins", _with_least_p_value(worst, leaking), text))
    coverage = f"A draw of the histories with {FEWEST_ROWS} rows or more, compared in {len(tests) - 1} ways."
    return Outcome(SearchDetail(coverage=coverage, figures=[_share_figure("Entities with a twin", worst)]), findings)


def of_identifiers(tests: Sequence[Reappearing]) -> Outcome:
    """A finding for each column that leaks, and a caution for each other one that holds real values of note."""
    if not tests:
        return not_run("The table has no ids, and no other column that could hold an identifier.")
    findings, cautions = [], []
    for test in tests:
        name, result = test.column, test.excess
        if leaks(test) and not test.sharing.is_business:
            text = (
                f"Real identifiers reappear: {share(result.share)} of the values in {name!r} are real people's; "
                f"chance gives {share(result.chance)}. Make new values for that column, or remove it."
            )
            remedy = "" if test.sharing.is_personal else f" {IF_PUBLIC.format(name)}"
            findings.append(finding("identifiers", result, text + remedy, column=name))
        elif leaks(test):
            cautions.append(
                f"The table names {test.rare:,} real merchant(s) in {name!r} that few real people use, which is more "
                f"than chance gives. {IF_PUBLIC.format(name)} If not, replace them."
            )
        elif result.share > 2 * result.chance:
            cautions.append(
                f"{test.rare:,} value(s) in {name!r} belong to a few real people each. That is too few to tell from "
                "chance. If they identify people, replace them."
            )
    worst = min(tests, key=lambda test: (test.excess.p_value, -excess_share(test)))
    names = ", ".join(dict.fromkeys(repr(test.column) for test in tests))
    figure = _share_figure(f"Real values in {worst.column!r}, the worst column", worst)
    detail = SearchDetail(coverage=f"The values of {names}, however many people hold them.", figures=[figure])
    return Outcome(detail, findings, cautions)


def of_outliers(tests: Sequence[Outliers]) -> Outcome:
    """One finding, which names each quantity that gives someone away."""
    if not tests:
        return not_run(f"Finding outliers takes {FEWEST} real entities, and as many rows in the table.")
    leaking, findings = list(filter(leaks, tests)), []
    if leaking:
        text = (
            f"The table shows real people who stand alone by {' and by '.join(test.about for test in leaking)}. "
            "Do not hand it over. Bound what one person adds, or leave such people out before training."
        )
        findings.append(finding("outliers", min(leaking, key=lambda test: test.excess.p_value).excess, text))
    shown = SearchFigure(
        about="Lone extremes that the table shows", unit="count", value=sum(t.shown for t in leaking), chance=0
    )
    coverage = f"Both ends of each column of numbers or dates, and lengths and bursts: {len(tests)} quantities. "
    if lone := sum(test.lone for test in tests):
        coverage += f"Real extremes that only one or two people come near: {lone}."
    else:
        coverage += "No real person stands far apart in any of them, so no table could show one."
    return Outcome(SearchDetail(coverage=coverage, figures=[shown]), findings)


def of_membership(tests: Sequence[Membership], *, has_holdout: bool) -> Outcome:
    """One finding if any score leaks: of the surest."""
    if not has_holdout:
        return not_run("It needs a `holdout`: real people that the generator never saw.")
    if not tests:
        why = f"Testing membership takes {FEWEST} people in the holdout, and columns like the real ones."
        return not_run(why, caution=True)
    surest = min(tests, key=lambda test: test.excess.p_value)
    remedy = f"Do not hand it over. {IF_BY_TOTALS}" if is_by_totals(surest) else _RETRAIN.format("values")
    text = f"The table shows who was trained on: {told_apart(surest)}. {remedy}"
    families = list(dict.fromkeys(test.family for test in tests))
    coverage = f"{tests[0].people:,} people, trained on or held out, by the strongest score of: {'; '.join(families)}."
    detail = SearchDetail(coverage=coverage, figures=list(membership_figures(tests)))
    return Outcome(detail, [finding("membership", surest.excess, text)] if leaks(surest) else [])


def is_by_totals(test: Membership) -> bool:
    return test.family == "their part in the totals"


def told_apart(test: Membership) -> str:
    """A clause on how well a score tells members from others."""
    score = f"{test.family}, {test.variant}," if test.variant else test.family
    return f"among {test.group}, the score for {score} has an AUC of {test.excess.share:.2f}; chance gives 0.5"


def membership_figures(tests: Sequence[Membership]) -> Iterator[SearchFigure]:
    """For each group, the strongest score's AUC and the share of members that it finds."""
    for test in strongest(tests):
        about, chance = f"Members among {test.group}", strongest_by_chance(test, tests)
        yield figure_of(about, "auc", test.excess._replace(chance=chance))
        about = f"Members found at {FALSE_ACCUSATIONS:.0%} false alarms, among {test.group}"
        yield SearchFigure(about=about, unit="share", value=test.found, chance=FALSE_ACCUSATIONS)
