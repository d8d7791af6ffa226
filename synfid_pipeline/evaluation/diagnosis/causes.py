"""Names the causes of each gap: the generator's faults, and what giving entities to rows does to real ones too.

A `Gap` is one rule's difference between the real and the synthetic table, in one figure. `SideBySide` is the synthetic
table beside its reference: the real table or, without ids, the *control*, which is the real rows given entities in the
same way. A `Cause` explains a share of a gap, and a `Casebook` collects those that experiments find.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...results.diagnosis import Cause
from . import suspects
from .advice import Advice
from .findings import ENOUGH, Gap, Grounds
from .lab import LEEWAY, MOST, Casebook, Lab
from .sides import Pair, SideBySide
from .suspects.suspect import Search

_FURTHER_COLUMNS = 24
"""Beside the columns that the rules read, how many are searched for signs. The time grows with its square."""
_JUST_BEYOND = 1.25
"""Up to so many noise bands, a gap without a cause may well be chance. It only chooses a sentence."""


def diagnose(tables: SideBySide, gaps: Sequence[Gap]) -> list[list[Cause]]:
    """For each gap its causes, the likeliest first. A gap that is only noise has none."""
    casebook = Casebook([gap for gap in gaps if gap.generator_part and (gap.blames_generator or gap.mostly_generator)])
    if casebook.gaps:
        _investigate(tables, casebook)
    return [_ranked_causes(gap, casebook.causes_of(gap), tables.advice) for gap in gaps]


def _ranked_causes(gap: Gap, faults: Sequence[Cause], advice: Advice) -> list[Cause]:
    """The generator's `faults`, given in the order in which they were tried, and the assignment's part of the gap."""
    if gap.grounds == Grounds.NONE:
        return []
    # Causes of most of the gap tie, so they keep their order, in which a fault comes before its symptoms.
    faults = sorted(faults, key=lambda cause: -min(cause.share, MOST))
    imposed = [*_missed_by_control(gap, advice), *_table_larger(gap)]

    if gap.blames_generator and faults:
        return [*faults, *imposed]
    if gap.blames_generator:
        return [*imposed, _unexplained(gap, advice)]
    return [*imposed, *faults] or [_unexplained(gap, advice)]


def _investigate(whole: SideBySide, casebook: Casebook) -> None:
    """Runs the searches for the casebook's gaps, and records the causes in it.

    To save time, rules within entities are tried on a sample, if it shows their gap. The others need every entity.
    """

    def with_columns_of(gaps: Sequence[Gap], further: Sequence[str] = ()) -> Pair:
        """Both tables without needless columns, which every experiment would copy."""
        kept = {name for gap in gaps for name in gap.columns} | {*further, whole.label or ""}
        return whole.reference.keeping(kept), whole.synthetic.keeping(kept)

    def search_whole(tables: SideBySide, pair: Pair, searches: Sequence[Search], gaps: Sequence[Gap]) -> None:
        for across_entities in (False, True):
            alike = [gap for gap in gaps if gap.across_entities == across_entities]
            Lab(tables, pair, alike, casebook).search(searches, alike)

    search_whole(whole, whole.both, suspects.OF_WHOLE_TABLES, casebook.gaps)

    # The gaps that faults of the whole table leave are searched on their rules' columns, and a few more.
    gaps = casebook.unsettled(casebook.gaps)
    roles_first = sorted(whole.reference.columns, key=lambda name: not whole.reference.schema.roles_of(name))
    reference, synthetic = with_columns_of(gaps, roles_first[:_FURTHER_COLUMNS])
    tables = replace(whole, reference=reference, synthetic=synthetic)

    within = [gap for gap in gaps if not gap.across_entities and tables.sample != tables.both]
    sample_lab = Lab(tables, tables.sample, within, casebook)

    def shows_in_sample(gap: Gap) -> bool:
        """Whether the samples differ by about as much as the generator makes the whole tables differ."""
        return abs(sample_lab.difference(gap) / gap.generator_part - 1) < LEEWAY

    sampled = [gap for gap in within if shows_in_sample(gap)]
    unsampled = [gap for gap in gaps if gap not in sampled]

    sample_lab.search(suspects.FAULTS, sampled)
    # A sample's noise can hide a cause, so a gap that got none there is tried on the whole tables too.
    remaining = unsampled + casebook.unsettled(sampled, ENOUGH)
    search_whole(tables, with_columns_of(remaining), suspects.FAULTS, remaining)
    sample_lab.search(suspects.LAST_RESORTS, sampled)
    search_whole(tables, with_columns_of(unsampled), suspects.LAST_RESORTS, unsampled)


def _missed_by_control(gap: Gap, advice: Advice) -> Iterator[Cause]:
    """The cause that any generator without ids would show, if it matters here: the control is off too."""
    cause = gap.kind.shortfall
    assignment_part = gap.reference - gap.real
    share = gap.share_of(assignment_part)
    may_be_noise = gap.blames_generator and abs(assignment_part) <= gap.band / 2
    if not cause or share < ENOUGH or may_be_noise:
        return

    if cause == "independent_rows":
        title = "The rows carry no entity"
        control = "The real rows themselves, without their ids,"
        remedy = "Set `assignment: learned`, which links the rows into entities. Or make a table with ids."
    else:
        title = "The linker misses this rule on real rows too"
        control = "The real rows themselves, linked by a model that never saw their entities,"
        remedy = "This part is no fault of the generator. Test this rule on a table that has its own ids."
    extent = f"That accounts for {share:.0%} of the gap." if share < 1 else "That is at least as far off as this table."
    yield Cause(
        cause=cause,
        column=None,
        share=share,
        title=title,
        evidence=f"{control} give {gap.show(gap.reference)} instead of {gap.show(gap.real)}. {extent}",
        remedy=f"{remedy} {advice.histories}",
    )


def _table_larger(gap: Gap) -> Iterator[Cause]:
    """The cause of a table without ids whose extra rows crowd its entities, if it matters here."""
    share = gap.share_of(gap.synthetic - gap.matched)
    if gap.thinned and share >= ENOUGH:
        yield Cause(
            cause="table_larger",
            column=None,
            share=share,
            title="The table has more rows per hour than the real one",
            evidence=f"Thinned to the real number of rows before it gets entities, it gives {gap.show(gap.matched)} "
            f"instead of {gap.show(gap.synthetic)}. That accounts for {share:.0%} of the gap.",
            remedy="Generate as many rows as the real table has.",
        )


def _unexplained(gap: Gap, advice: Advice) -> Cause:
    """The stand-in cause for a gap that no experiment explains."""
    remedy = f"{advice.last_resort(gap.columns)} Several faults may act together."
    if gap.band < abs(gap.generator_part) < _JUST_BEYOND * gap.band:
        remedy += " This gap is only just beyond noise, so it may be chance, and another seed may not have it."
    return Cause(
        cause="unexplained",
        column=None,
        share=0,
        title="No single cause",
        evidence=f"No one experiment accounts for {ENOUGH:.0%} of {gap.kind.gap_name}.",
        remedy=remedy,
    )
