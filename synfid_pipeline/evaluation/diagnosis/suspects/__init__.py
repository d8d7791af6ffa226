"""The faults that a table can show signs of, in the order in which they are tried.

A search is a function that looks for the signs of one kind of fault. It takes the two tables and the gaps that still
lack a cause, and yields a `Suspect` for each fault that it sees, with the experiments that would pin a gap on it.

The two tables are the synthetic one and its real reference. A `Gap` is one rule's difference between them.
"""

from collections.abc import Iterator, Sequence

from ..findings import Gap
from ..sides import SideBySide
from . import columns, entities, links, times
from .suspect import Search, Suspect


def distorted_within_scopes(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """Suspects for columns and times that are distorted in the rarest class or a segment, but hardly over all rows."""
    gaps_by_scope = {}
    for scope in dict.fromkeys(gap.scope for gap in gaps):
        is_segment = scope.column not in (None, tables.label)
        if is_segment:
            gaps_by_scope[scope] = [gap for gap in gaps if gap.scope == scope]
    # Where the labels are loose, every column of the class is distorted, as a symptom.
    if tables.rarest and not tables.labels_are_loose:
        gaps_by_scope[tables.rarest] = list(gaps)

    for scope, scope_gaps in gaps_by_scope.items():
        yield from columns.distorted_columns(tables, scope_gaps, scope)
        yield from times.distorted_spacing_within(tables, scope_gaps, scope)


OF_WHOLE_TABLES: list[Search] = [entities.duplicated_entities, entities.duplicated_rows]
"""These are never tried on a sample, which would part the copies."""
FAULTS: list[Search] = [
    entities.wrong_lengths,
    entities.independent_rows,
    links.independent_columns,
    columns.changed_sharing,
    columns.distorted_columns,
    links.unclustered_labels,
    links.loose_labels,
    times.distorted_times,
]
"""Each comes before those that can be its symptoms: short histories also have other spacing and fewer merchants."""
LAST_RESORTS: list[Search] = [
    columns.distorted_details,
    times.lost_timing,
    links.changed_links,
    distorted_within_scopes,
]
"""Any of the `FAULTS` also brings the signs of these."""
