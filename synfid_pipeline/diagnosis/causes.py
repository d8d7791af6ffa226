"""Names the causes of each gap: the generator's own, and what giving entities to rows does to real ones too."""

from collections.abc import Iterator, Sequence

from ..entities.kinds import Kind
from ..results.diagnosis import Cause
from . import suspects
from .advice import Advice
from .findings import ENOUGH, Gap, Grounds
from .lab import LEEWAY, MOST, Found, Lab, unsettled
from .sides import Pair, SideBySide
from .suspects.suspect import Search

_FURTHER_COLUMNS = 24
"""Beside those that the rules read, how many the signs of a fault are looked for in."""
_SHORTFALLS = {
    "independent_rows": (
        "The rows carry no entity",
        "The real rows themselves, without their ids,",
        "Set `assignment: learned`, which links the rows into entities. Or make a table with ids. {histories}",
    ),
    "linker_misses": (
        "The linker misses this rule on real rows too",
        "The real rows themselves, linked by a model that never saw their entities,",
        "This part is no fault of the generator. Test this rule on a table that has its own ids. {histories}",
    ),
}


def diagnose(tables: SideBySide, gaps: Sequence[Gap]) -> list[list[Cause]]:
    """For each gap its causes, the likeliest first; none where it is noise."""
    found: Found = {gap: {} for gap in gaps if gap.width and (gap.own_fault or gap.mostly_own)}
    kind = tables.kind
    if found:
        _investigate(tables, found)

    def causes(gap: Gap) -> list[Cause]:
        own = sorted(found.get(gap, {}).values(), key=lambda cause: -min(cause.share, MOST))
        imposed = list(_imposed(gap, kind, tables.advice))
        if gap.own_fault:
            return own + imposed if own else [*imposed, _unexplained(gap, kind, tables.advice)]
        return imposed + own or [_unexplained(gap, kind, tables.advice)]

    return [causes(gap) if gap.grounds < Grounds.NONE else [] for gap in gaps]


def _investigate(whole: SideBySide, found: Found) -> None:
    """Rules within entities are tried on a sample, if it shows their gap. The others need every entity."""

    def keeping(gaps: Sequence[Gap], *further: str) -> Pair:
        kept = {*further, whole.label or "", *(name for gap in gaps for name in gap.columns)}
        return whole.reference.keeping(kept), whole.synthetic.keeping(kept)

    def on_whole(tables: SideBySide, pair: Pair, searches: list[Search], gaps: Sequence[Gap]) -> None:
        for across in (False, True):
            own = [gap for gap in gaps if gap.across == across]
            Lab(tables, pair, own).search(searches, own, found)

    on_whole(whole, whole.both, suspects.OF_WHOLE_TABLES, list(found))
    real, gaps = whole.reference, unsettled(found, found)
    further = sorted(real.columns, key=lambda name: not real.schema.roles_of(name))[:_FURTHER_COLUMNS]
    tables = SideBySide(*keeping(gaps, *further), whole.kind, whole.rarest, whole.real, whole.advice)
    within = [gap for gap in gaps if not gap.across and tables.sample != tables.both]
    sample = Lab(tables, tables.sample, within)
    shown = [gap for gap in within if abs(sample.width(gap) / gap.width - 1) < LEEWAY]
    others = [gap for gap in gaps if gap not in shown]
    sample.search(suspects.FAULTS, shown, found)
    left = others + unsettled(shown, found, ENOUGH)  # A sample's noise can hide a cause.
    on_whole(tables, keeping(left), suspects.FAULTS, left)
    sample.search(suspects.LAST_RESORTS, shown, found)
    on_whole(tables, keeping(others), suspects.LAST_RESORTS, others)


def _imposed(gap: Gap, kind: Kind, advice: Advice) -> Iterator[Cause]:
    """What any generator without ids would show."""
    part = gap.reference - gap.real
    if kind.shortfall and (share := gap.share_of(part)) >= ENOUGH and (abs(part) > gap.band / 2 or not gap.own_fault):
        title, subject, remedy = _SHORTFALLS[kind.shortfall]
        evidence = f"{subject} give {gap.show(gap.reference)} instead of {gap.show(gap.real)}. " + (
            f"That accounts for {share:.0%} of the gap." if share < 1 else "That is at least as far off as this table."
        )
        yield Cause(
            cause=kind.shortfall,
            column=None,
            share=share,
            title=title,
            evidence=evidence,
            remedy=remedy.format(histories=advice.histories),
        )
    if gap.thinned and (share := gap.share_of(gap.synthetic - gap.matched)) >= ENOUGH:
        yield Cause(
            cause="table_larger", column=None, share=share, title="The table has more rows per hour than the real one",
            evidence=f"Thinned to the real number of rows before it gets entities, it gives {gap.show(gap.matched)} "
            f"instead of {gap.show(gap.synthetic)}. That accounts for {share:.0%} of the gap.",
            remedy="Generate as many rows as the real table has.",
        )  # fmt: skip


def _unexplained(gap: Gap, kind: Kind, advice: Advice) -> Cause:
    return Cause(
        cause="unexplained", column=None, share=0, title="No single cause",
        evidence=f"No one experiment accounts for {ENOUGH:.0%} of {kind.gap_name}.",
        remedy=f"{advice.last_resort} Several faults may act together, and a gap just beyond noise may be chance.",
    )  # fmt: skip
