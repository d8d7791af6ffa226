"""Runs the searches on one table, and says whether it is clear or leaks.

They look for copied rows, *twins* (entities that repeat a real history), real identifiers, *outliers* (one person's
extremes) and *membership* (signs of who was trained on). The *audit* is of the generator, and is done beforehand.
"""

from collections.abc import Sequence

from ...results.disclosure import Disclosure, DisclosureVerdict, SearchName
from ...schema.table import schema_of
from ...tables.events import Events
from . import outcomes
from .chance import FEWEST
from .columns import telling_columns
from .identifiers import reappearing, searched_columns
from .membership import membership, strongest
from .outcomes import Outcome
from .outliers import outliers
from .real_values import real_values
from .rows import CopiedRows, copied_rows
from .tables import SearchedTables, WholeTable
from .twins import twins

NOT_AUDITED = outcomes.not_run("It needs a generator that synfid can run: its own, or a command with `audit: true`.")
_CLEARING: tuple[SearchName, ...] = ("rows", "twins", "membership")
"""One of these must have run. New ids alone do not clear a table: every disguise starts with those."""


def search(real: Events, synthetic: Events, holdout: Events | None = None) -> Disclosure:
    """What the searches find in `synthetic`, for tables that are whole and in memory."""
    held_out = WholeTable([holdout]) if holdout else None
    return search_tables(SearchedTables(schema_of(real), WholeTable([real]), WholeTable([synthetic]), held_out))


def search_tables(tables: SearchedTables, audit: Outcome = NOT_AUDITED) -> Disclosure:
    """What the searches find in all rows of the synthetic table, together with the audit of its generator."""
    real, synthetic = tables.real.parts[0], tables.synthetic.parts[0]
    identifiers = searched_columns(tables)
    owned = [name for name, sharing in identifiers.items() if sharing.is_owned]  # These have a search of their own.
    names = telling_columns(real, synthetic, owned)
    row_tests, membership_tests = copied_rows(tables, names), membership(tables, names)
    identifier_tests = reappearing(tables, identifiers)
    searches: dict[SearchName, Outcome] = {
        "rows": outcomes.of_rows(row_tests, len(names), len(synthetic)),
        "twins": outcomes.of_twins(twins(tables, names), has_ids=bool(synthetic.ids)),
        "identifiers": outcomes.of_identifiers(identifier_tests),
        "outliers": outcomes.of_outliers(outliers(tables)),
        "membership": outcomes.of_membership(membership_tests, has_holdout=bool(tables.holdout)),
        "audit": audit,
    }
    findings = [finding for outcome in searches.values() for finding in outcome.findings]
    # Without a finding, a table is clear only if it is large enough, and a search that could have failed it has run.
    is_searched = len(synthetic) >= FEWEST and any(searches[name].state != "not_run" for name in _CLEARING)
    verdict: DisclosureVerdict = "clear" if is_searched else "unchecked"
    return Disclosure(
        verdict="leaks" if findings else verdict,
        findings=findings,
        cautions=[caution for outcome in searches.values() for caution in outcome.cautions],
        searches={name: outcome.state for name, outcome in searches.items()},
        details={name: outcome.detail for name, outcome in searches.items()},
        real_values=list(real_values(tables, identifier_tests)),
        near_copies=None if searches["rows"].state == "not_run" else _copied(row_tests),
        twins=next((figure.value for figure in searches["twins"].detail.figures), None),
        membership_auc=strongest(membership_tests)[0].excess.share if membership_tests else None,
    )


def _copied(tests: Sequence[CopiedRows]) -> float:
    """The estimated share of copies among all rows, by the leaking test that finds most. 0 if none leaks."""
    return max((test.part * test.excess.copied for test in filter(outcomes.leaks, tests)), default=0)
