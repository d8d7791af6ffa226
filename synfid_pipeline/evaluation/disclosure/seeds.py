"""One verdict for all of a generator's tables."""

from collections.abc import Iterable, Mapping

from ...results.disclosure import (
    SEARCHES,
    Disclosure,
    DisclosureVerdict,
    Finding,
    RealValues,
    SearchDetail,
    SearchName,
    SearchOutcome,
)
from .chance import FALSE_ALARMS


def pooled(tables: Mapping[int, Disclosure]) -> Disclosure:
    """The generator's disclosure, from that of each seed's table.

    The seeds share the false alarms (Bonferroni). A finding that is too weak for that becomes a caution, and its own
    table still leaks. The audit is the same for all seeds, and so needs no such allowance.
    """
    if len(tables) == 1:
        return next(iter(tables.values()))
    findings = [
        finding.model_copy(update={"seed": seed, "text": f"With seed {seed}: {finding.text}"})
        for seed, table in tables.items()
        for finding in table.findings
        if finding.kind != "audit"
    ]
    sure = [finding for finding in findings if finding.p_value <= FALSE_ALARMS / len(tables)]
    sure += [finding for table in tables.values() for finding in table.findings if finding.kind == "audit"]
    # Seeds repeat each other, so only the largest finding of each kind and column is kept.
    largest = {(finding.kind, finding.column): finding for finding in sorted(sure, key=lambda finding: finding.share)}
    # Outputs quote the first. A copied row or history says more than an identifier, which a new column would cure.
    gravest_first = sorted(largest.values(), key=lambda finding: (SEARCHES.index(finding.kind), -finding.share))
    cautions = list(dict.fromkeys(caution for table in tables.values() for caution in table.cautions))
    if findings and not sure:
        cautions += [f"{finding.text} Among {len(tables)} seeds, chance could do that." for finding in findings]
    verdict: DisclosureVerdict = "clear"
    if sure:
        verdict = "leaks"
    elif any(table.verdict == "unchecked" for table in tables.values()):
        verdict = "unchecked"
    return Disclosure(
        verdict=verdict,
        findings=gravest_first,
        cautions=cautions,
        searches={name: _outcome(name, sure, tables.values()) for name in SEARCHES},
        details={name: detail for name in SEARCHES if (detail := _worst_detail(name, tables.values()))},
        real_values=_most_real_values(tables.values()),
        near_copies=_largest(table.near_copies for table in tables.values()),
        twins=_largest(table.twins for table in tables.values()),
        membership_auc=_largest(table.membership_auc for table in tables.values()),
    )


def _outcome(name: SearchName, findings: Iterable[Finding], tables: Iterable[Disclosure]) -> SearchOutcome:
    """A search counts as run only if it ran on every table."""
    if any(finding.kind == name for finding in findings):
        return "found"
    return "not_run" if any(name in table.named("not_run") for table in tables) else "nothing_found"


def _worst_detail(name: SearchName, tables: Iterable[Disclosure]) -> SearchDetail | None:
    """That of a table on which the search found something; else of one on which it did not run; else the highest."""

    def gravity(table: Disclosure) -> tuple[bool, bool, float]:
        excess = max((figure.value - figure.chance for figure in table.details[name].figures), default=0)
        return name in table.named("found"), name in table.named("not_run"), excess

    worst = max((table for table in tables if name in table.details), key=gravity, default=None)
    return worst.details[name] if worst else None


def _most_real_values(tables: Iterable[Disclosure]) -> list[RealValues]:
    """For each column, the entry of the table that holds most."""
    by_column: dict[str, list[RealValues]] = {}
    for values in (values for table in tables for values in table.real_values):
        by_column.setdefault(values.column, []).append(values)
    return [max(entries, key=lambda values: values.common + values.rare) for entries in by_column.values()]


def _largest(figures: Iterable[float | None]) -> float | None:
    """The largest figure that is not None, if there is one."""
    return max((figure for figure in figures if figure is not None), default=None)
