"""Faults in what goes together: a column with another, with the label, with the time or with the entity.

A *link* is such an association, with a `Partner`; its `Strengths` are one number for the real reference and one for the
synthetic table. A search yields a `Suspect` for each fault that it sees in `tables`: a description, and `Trial`s that
change the tables to test whether it causes the `gaps`, the rules' unexplained differences.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from ....tables.events import Events
from ...decision.sentences import rows_named
from ...metrics.differences import share
from ...metrics.scopes import Scope
from .. import experiments, signs
from ..findings import Gap
from ..sides import WEAKER, SideBySide, Strengths, typical_ratio
from ..signs import ENTITY, TIME, Partner
from .suspect import Suspect, Trial, gaps_by_column
from .times import timing_is_lost

_LEAST_CLUSTERING = 0.05
"""The label counts as clustered from this correlation on. Not tuned: a lower one only costs more experiments."""


def independent_columns(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect if a table without ids has lost the links between its columns.

    Its entities are made from what goes together in the rows, so that can spoil any rule.
    """
    if tables.kind.own_histories or tables.column_links_kept >= WEAKER:
        return

    def all_shuffled(events: Events, _: Events, rng: Generator) -> Events:
        for name in events.columns:
            events = experiments.with_column_shuffled(events, name, rng)
        return experiments.with_ids_shuffled(events, rng)

    yield Suspect(
        cause="interaction_lost",
        column=None,
        title="The links between the columns are lost",
        sign=f"The typical link between two columns keeps {share(tables.column_links_kept)} of its strength.",
        remedy=f"A row's columns and its time must be drawn together. {tables.advice.histories}",
        trials=[Trial("Shuffling every column, and the entities, in both tables", all_shuffled, all_shuffled)],
        gaps=gaps,
    )


def unclustered_labels(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect for each column, such as a merchant or device, on whose values real fraud gathers and synthetic not.

    Real fraud strikes a terminal, and so its other customers.
    """
    label, rarest = tables.label, tables.rarest
    if not label or not rarest:
        return
    label_gaps = [gap for gap in gaps if label in gap.columns]
    for name, key_gaps in gaps_by_column(label_gaps, lambda gap: gap.shared - {label}).items():
        reference, synthetic = (signs.clustering(events, name, rarest.rows(events)) for events in tables.both)
        is_lost = reference.correlation > _LEAST_CLUSTERING and synthetic.correlation < WEAKER * reference.correlation
        if not is_lost:
            continue
        # A label that has lost its other links too is loose from everything, which is another cause.
        other_links = [link for partner, link in tables.strengths(label).items() if partner != Partner("column", name)]
        if typical_ratio(other_links) < WEAKER:
            continue

        scattered = partial(_scattered, name=name, scope=rarest)
        positives = rows_named(rarest)
        yield Suspect(
            cause="labels_unclustered",
            column=name,
            title=f"The label no longer clusters by {name!r}",
            sign=f"After one of the {positives}, the chance that the next row with its {name!r} is one too, where "
            f"another entity makes it, is {tables.against(share(reference.recurrence), share(synthetic.recurrence))}",
            remedy=f"Gather the {positives} on fewer values of {name!r}: about {reference.values:,}, as in "
            f"{tables.kind.reference_name}, not {synthetic.values:,}. Give the same value to those that are close in "
            "time, whatever their entity.",
            trials=[Trial(f"Scattering the {positives} over {name!r} in both tables", scattered, scattered)],
            gaps=key_gaps,
        )


def _scattered(events: Events, _: Events, rng: Generator, *, name: str, scope: Scope) -> Events:
    return experiments.with_rows_scattered(events, name, scope.rows(events), rng)


def loose_labels(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect if the label has lost most of its links to the columns, the time and the entity."""
    label = tables.label
    label_gaps = [gap for gap in gaps if label in gap.columns]
    if not label or not label_gaps or not tables.labels_are_loose:
        return
    yield Suspect(
        cause="labels_loose",
        column=label,
        title="The labels are loose from behaviour",
        sign="The label's typical link to a column, the time or the entity keeps "
        f"{share(tables.label_links_kept)} of its strength.",
        remedy=f"Generate {label!r} with the behaviour that it marks, not apart from it. {tables.advice.histories}",
        trials=[_shuffling(label)],
        gaps=label_gaps,
    )


def changed_links(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """Suspects for columns whose link to the entity, the time or another of a rule's columns has changed much.

    A link has two ends. The column that has changed most in all of its links is the likelier culprit, and comes first.
    """
    symptoms = _symptoms_of_other_faults(tables)
    ranked: list[tuple[float, Suspect]] = []
    for name, column_gaps in gaps_by_column(gaps, lambda gap: gap.columns).items():
        if Partner("column", name) in symptoms:
            continue
        links = tables.strengths(name)
        # Each link's weaker side over its stronger: near 1 for a column whose links are as they were.
        likeness = typical_ratio(Strengths(max(link), min(link)) for link in links.values())
        changed = {
            partner: link
            for partner, link in links.items()
            if min(link) < WEAKER * max(link) and partner not in symptoms
        }
        # Gaps that depend on the same columns share one suspect.
        for columns in dict.fromkeys(tuple(gap.columns) for gap in column_gaps):
            relevant = {
                partner: link
                for partner, link in changed.items()
                if partner.kind != "column" or partner.name in columns
            }
            if relevant:
                alike = [gap for gap in column_gaps if tuple(gap.columns) == columns]
                ranked.append((likeness, _changed_link(tables, name, relevant, alike)))

    for _, suspect in sorted(ranked, key=lambda pair: pair[0]):
        yield suspect


def _symptoms_of_other_faults(tables: SideBySide) -> set[Partner]:
    """The partners whose links have all changed by a fault of their own, for which no column is to blame."""
    symptoms = set()
    if tables.lost_memory:
        symptoms.add(ENTITY)
    if timing_is_lost(tables):
        symptoms.update(TIME)
    if tables.label and tables.labels_are_loose:
        symptoms.add(Partner("column", tables.label))
    return symptoms


def _changed_link(tables: SideBySide, name: str, links: dict[Partner, Strengths], gaps: Sequence[Gap]) -> Suspect:
    """The suspect for a column with these changed links.

    The largest change says whether links were lost or invented. Of those that went that way, one with a column is
    named if there is any, as it is the easiest to mend.
    """
    change = {partner: link.synthetic - link.reference for partner, link in links.items()}
    direction = np.sign(max(change.values(), key=abs))

    def merit(partner: Partner) -> tuple[bool, bool, float]:
        went_that_way = bool(direction * change[partner] > 0)
        return went_that_way, partner.kind == "column", abs(change[partner])

    partner = max(links, key=merit)

    if partner.kind == "column":
        partner_name = repr(partner.name)
        remedy = f"Redraw {name!r} in each row, from its real distribution among rows with a like {partner_name}."
    else:
        partner_name = f"the {partner.kind}"
        remedy = f"{name!r} must follow from the entity's earlier rows, as far as it really does. "
        remedy += tables.advice.for_columns([name])
    link = links[partner]
    return Suspect(
        cause="interaction_lost" if direction < 0 else "interaction_invented",
        column=name,
        title=f"The link between {name!r} and {partner_name} is {'lost' if direction < 0 else 'too strong'}",
        sign="Its strength is " + tables.against(f"{link.reference:.2f}", f"{link.synthetic:.2f}"),
        remedy=remedy,
        trials=[_shuffling(name)],
        gaps=gaps,
    )


def _shuffling(name: str) -> Trial:
    """The trial that takes all of a column's links from both tables."""

    def shuffled(events: Events, _: Events, rng: Generator) -> Events:
        return experiments.with_column_shuffled(events, name, rng)

    return Trial(f"Shuffling {name!r} in both tables", shuffled, shuffled)
