"""Faults in time: the spacing of an entity's rows, and when the table's rows happen.

`tables` is the synthetic table beside its real reference, and `gaps` are the rules' differences that lack a cause. A
`Suspect` is a fault in words, with `Trial`s: changes to the tables that test whether it causes those gaps.
An experiment is a `Trial`: its name, a change to the reference, and one to the synthetic table. A change takes the
table, the other one and a random stream.
"""

from collections.abc import Iterator, Mapping, Sequence

from numpy.random import Generator

from ....tables.events import Events
from ...decision.sentences import rows_named
from ...metrics.scopes import Scope
from .. import experiments
from ..findings import Gap
from ..sides import SideBySide, rows_in
from .suspect import APART, FAR_APART, Suspect, Trial, repair_and_damage

_SPACING = "the intervals within entities"


def distorted_times(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect for the spacing, and one for the timestamps, where its distribution differs from the reference's."""
    if tables.spacing_distance > APART:
        yield _distorted_spacing(tables, gaps, {_SPACING: tables.spacing_distance}, scope=None)

    def restamped(events: Events, other: Events, _: Generator) -> Events:
        return experiments.with_timestamps(events, other)

    if max(tables.clock_distances.values()) > APART:
        action = "Mapping the timestamps of {changed} onto the quantiles of {model}"
        remedy = (
            "Keep the rows in their order, and map their times onto the real table's quantiles, "
            "finely enough to keep its hours and weekdays."
        )
        yield _suspect(tables, gaps, tables.clock_distances, repair_and_damage(action, restamped, tables), remedy)


def distorted_spacing_within(tables: SideBySide, gaps: Sequence[Gap], scope: Scope) -> Iterator[Suspect]:
    """A suspect if the intervals before the rows of `scope`, one class or segment, differ from the reference's."""
    distance = tables.spacing_distance_within(scope)
    if distance > FAR_APART:
        yield _distorted_spacing(tables, gaps, {f"the intervals among {rows_named(scope)}": distance}, scope)


def timing_is_lost(tables: SideBySide) -> bool:
    """Whether the times are so far from the reference's that any column's link to them would change too."""
    return max(tables.spacing_distance, *tables.clock_distances.values()) > FAR_APART


def lost_timing(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect if the times are far off, whose trial shuffles both tables' times.

    Mapping the times keeps the rows in order. Where that order is lost too, both tables must lose theirs.
    """

    def shuffled(events: Events, _: Events, rng: Generator) -> Events:
        return tables.kind.regrouped(experiments.with_times_shuffled(events, rng))

    def restamped_and_shuffled(events: Events, other: Events, rng: Generator) -> Events:
        return shuffled(experiments.with_timestamps(events, other), other, rng)

    if timing_is_lost(tables):
        action = "Dealing the synthetic timestamps out to each table's rows at random"
        distances = {_SPACING: tables.spacing_distance} | tables.clock_distances
        yield _suspect(tables, gaps, distances, [Trial(action, restamped_and_shuffled, shuffled)], remedy=None)


def _distorted_spacing(
    tables: SideBySide, gaps: Sequence[Gap], distances: Mapping[str, float], scope: Scope | None
) -> Suspect:
    """The suspect whose trials give either table the other's intervals, with those of any `scope` matched apart."""

    def respaced(events: Events, other: Events, rng: Generator) -> Events:
        return experiments.with_spacing(events, other, (rows_in(scope, events), rows_in(scope, other)), rng)

    action = "Mapping the intervals of {changed} onto the quantiles of {model}"
    remedy = (
        "Keep each entity's first time, and map the intervals between its rows onto the quantiles of the real ones, "
        "among entities with about as many rows."
    )
    if scope:
        action += ", in those rows and in the others apart,"
        remedy += f" Do so for the intervals before {rows_named(scope)} and for the others apart."
    trials = repair_and_damage(action, respaced, tables)
    # A table without ids has no intervals of its own to mend.
    return _suspect(tables, gaps, distances, trials, remedy if tables.kind.own_histories else None)


def _suspect(
    tables: SideBySide, gaps: Sequence[Gap], distances: Mapping[str, float], trials: Sequence[Trial], remedy: str | None
) -> Suspect:
    """The cause `timestamps_distorted`.

    Args:
        distances: KS distances, by what they are of. The largest is quoted.
        remedy: None where no change to the finished table would help.
    """
    farthest = max(distances, key=distances.__getitem__)
    generate_anew = f"A row's time must follow from its entity's earlier rows. {tables.advice.histories}"
    return Suspect(
        cause="timestamps_distorted",
        column=tables.reference.schema.roles["time"],
        title="The timestamps are distorted",
        sign=f"The distribution of {farthest} is {distances[farthest]:.2g} from that of "
        f"{tables.kind.reference_name} (KS).",
        remedy=remedy or generate_anew,
        trials=trials,
        gaps=gaps,
        remedy_if_repair_fails=generate_anew,
    )
