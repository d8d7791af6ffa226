"""Runs the four searches, and says whether a table is clear or leaks.

They look for copied rows, *twins* (entities that repeat a real history), real identifiers, and *membership* (signs of
who was trained on). Each test gives an `Excess`: the share that matches, the share by chance, and a p-value.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from ..metrics.differences import share
from ..results.disclosure import SEARCHES, Disclosure, DisclosureVerdict, Finding, SearchName
from ..tables.events import Events
from .chance import FALSE_ALARMS, FEWEST, Excess
from .columns import telling_columns
from .identifiers import Reappearing, identifier_columns, is_owned, reappearing
from .membership import membership
from .rows import CopiedRows, copied_rows
from .tables import SearchedTables, WholeTable
from .twins import FEWEST_ENTITIES, FEWEST_ROWS, Twins, twins

_SEARCHES = 4
"""Rows, twins, identifiers and membership share the false alarms equally."""
_RETRAIN = "Do not hand this table over. Use a generator that draws new {}, or train this one less closely."


def search(real: Events, synthetic: Events, holdout: Events | None = None) -> Disclosure:
    """Whether a real person can be found in `synthetic`, for tables that are whole and in memory."""
    return search_tables(
        SearchedTables(WholeTable([real]), WholeTable([synthetic]), WholeTable([holdout]) if holdout else None)
    )


def search_tables(tables: SearchedTables) -> Disclosure:
    """Whether a real person can be found in any row of the synthetic table."""
    real, synthetic = tables.real.parts[0], tables.synthetic.parts[0]
    identifiers = identifier_columns(real)
    names = telling_columns(real, synthetic, [name for name in identifiers if is_owned(real, name)])
    row_tests, twin_tests = copied_rows(tables, names), twins(tables, names)
    identifier_tests, membership_test = reappearing(tables, identifiers), membership(tables, names)
    findings = [
        *_of_rows(row_tests),
        *_of_twins(twin_tests),
        *_of_identifiers(identifier_tests),
        *_of_membership(membership_test),
    ]

    rows_searched = bool(row_tests) and len(synthetic) >= FEWEST
    cautions = list(_stray_identifiers(identifier_tests))
    if not rows_searched:
        cautions.append(f"Finding copied rows takes {FEWEST} rows in each table, and two columns that vary.")
    if synthetic.ids and not twin_tests:
        cautions.append(f"Finding twins takes histories of {FEWEST_ROWS} rows or more, {FEWEST_ENTITIES} of them real.")
    if tables.holdout and not membership_test:
        cautions.append(
            f"Testing membership takes {FEWEST} entities in the holdout, and two columns like the real ones."
        )
    # New ids alone do not clear a table: every disguise starts with those.
    searched = len(synthetic) >= FEWEST and (row_tests or twin_tests or membership_test)
    verdict: DisclosureVerdict = "clear" if searched else "unchecked"
    ran = {"rows": rows_searched, "twins": twin_tests, "identifiers": identifier_tests, "membership": membership_test}
    found = {finding.kind for finding in findings}
    return Disclosure(
        searches={
            name: "found" if name in found else "nothing_found" if ran.get(name) else "not_run" for name in SEARCHES
        },
        verdict="leaks" if findings else verdict,
        findings=findings,
        cautions=cautions,
        near_copies=_copied(row_tests) or (0 if rows_searched else None),
        twins=_with_a_twin(twin_tests),
        membership_auc=membership_test.share if membership_test else None,
    )


def _is_beyond_chance(result: Excess) -> bool:
    return _SEARCHES * result.p_value <= FALSE_ALARMS


def _leaks(test: CopiedRows | Twins | Reappearing) -> bool:
    return _is_beyond_chance(test.excess)


def _excess_share(test: CopiedRows | Twins) -> float:
    return test.excess.share - test.excess.chance


def _copied(tests: Sequence[CopiedRows]) -> float:
    """The estimated share of copies among all rows, by the leaking test that finds most. 0 if none leaks."""
    return max((test.part * test.excess.copied for test in filter(_leaks, tests)), default=0)


def _with_a_twin(tests: Sequence[Twins]) -> float | None:
    """The share of entities with a twin, by the test that finds most or, without a finding, by all views together."""
    leaking = list(filter(_leaks, tests))
    if leaking:
        return max(leaking, key=_excess_share).excess.share
    return tests[-1].excess.share if tests else None


def _finding(kind: SearchName, result: Excess, text: str, **more: Any) -> Finding:
    """A test's result as a finding, with a p-value that allows for all searches. `more` are further fields."""
    p_value = _SEARCHES * result.p_value
    return Finding(kind=kind, share=result.share, chance=result.chance, text=text, p_value=p_value, **more)


def _of_rows(tests: Sequence[CopiedRows]) -> Iterator[Finding]:
    """One finding if any test leaks: of the group that holds most copies."""
    leaking = list(filter(_leaks, tests))
    if not leaking:
        return
    # Of the tests that find about as many, the exact one says most, and then the first.
    most = max(test.part * _excess_share(test) for test in leaking)
    about_as_many = [test for test in leaking if test.part * _excess_share(test) >= most - 0.2 * abs(most)]
    worst = max(about_as_many, key=lambda test: test.exact)
    text = (
        f"{share(worst.excess.share)} of {worst.which} are {'exact' if worst.exact else 'near'} copies of real ones; "
        f"chance gives {share(worst.excess.chance)}. {_RETRAIN.format('rows')}"
    )
    yield _finding("rows", worst.excess._replace(p_value=min(test.excess.p_value for test in leaking)), text)


def _of_twins(tests: Sequence[Twins]) -> Iterator[Finding]:
    """One finding if any test leaks: of the view that shows most twins."""
    leaking = list(filter(_leaks, tests))
    if not leaking:
        return
    worst = max(leaking, key=_excess_share)
    text = (
        f"{share(worst.excess.share)} of the entities with at least {FEWEST_ROWS} rows have a real twin, alike in "
        f"{worst.about}; chance gives {share(worst.excess.chance)}. {_RETRAIN.format('histories')}"
    )
    yield _finding("twins", worst.excess._replace(p_value=min(test.excess.p_value for test in leaking)), text)


def _of_identifiers(tests: Sequence[Reappearing]) -> Iterator[Finding]:
    """A finding for each column that leaks."""
    for test in filter(_leaks, tests):
        text = (
            f"Real identifiers reappear: {share(test.excess.share)} of the values in {test.column!r} belong to one "
            f"real entity; chance gives {share(test.excess.chance)}. Make new values for that column, or remove it."
        )
        yield _finding("identifiers", test.excess, text, column=test.column)


def _stray_identifiers(tests: Sequence[Reappearing]) -> Iterator[str]:
    """A caution for each column with more real values than chance gives, but too few for a finding."""
    for test in tests:
        if not _leaks(test) and test.excess.share > 2 * test.excess.chance:
            yield (
                f"{test.hits:,} value(s) in {test.column!r} belong to one real entity each. That is too few to tell "
                "from chance. If they identify people, replace them."
            )


def _of_membership(result: Excess | None) -> Iterator[Finding]:
    """One finding, if the test was made and its AUC is beyond chance."""
    if result and _is_beyond_chance(result):
        text = (
            "The table shows who was trained on: such entities lie nearer to it than held-out ones, with an AUC of "
            f"{result.share:.2f}, where chance gives 0.5. {_RETRAIN.format('values')}"
        )
        yield _finding("membership", result, text)
