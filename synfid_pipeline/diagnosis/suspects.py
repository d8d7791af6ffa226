"""The faults that a table shows signs of, each with the experiments that would pin a gap on it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..assignment import seeded
from ..decision import sentences
from ..entities.kinds import Kind
from ..metrics.differences import amount, share
from ..metrics.scopes import Scope
from ..tables.columns import Numbers
from ..tables.events import Events
from . import experiments, signs
from .evidence import named_columns
from .experiments import Random
from .findings import Gap
from .sides import WEAKER, Strength, Tables, rows_of, typical_ratio
from .signs import ENTITY, TIME, Partner

_APART, _FAR_APART = 0.05, 0.1
"""KS distances: one that is worth an experiment, and one that noise hardly gives even to a category."""
Change = Callable[[Events, Events, Random], Events]
"""From a table and the other one."""


class Trial(NamedTuple):
    action: str
    reference: Change | None = None
    synthetic: Change | None = None


class Suspect(NamedTuple):
    cause: str
    column: str | None
    title: str
    sign: str
    remedy: str
    trials: Sequence[Trial]
    gaps: Sequence[Gap]
    """Those that it can bear on."""
    noise: float = 1
    """How many times wider it makes the noise."""


def _either_way(what: str, change: Change, kind: Kind, apart: Scope | None = None) -> list[Trial]:
    """A repair cannot bring back an order that the synthetic table has lost, so the reference is damaged too."""
    where = ", in those rows and in the others apart," * bool(apart)
    return [
        Trial(f"Mapping {what} onto the quantiles of {kind.reference_name}{where}", synthetic=change),
        Trial(f"Mapping {what} of {kind.reference_name} onto the synthetic quantiles{where}", reference=change),
    ]


def _among(scope: Scope | None) -> str:
    return f" among {sentences.rows_named(scope)}" if scope else ""


def _by_column(gaps: Sequence[Gap], columns: Callable[[Gap], Iterable[str]]) -> dict[str, list[Gap]]:
    found: dict[str, list[Gap]] = {}
    for gap in gaps:
        for name in columns(gap):
            found.setdefault(name, []).append(gap)
    return dict(sorted(found.items()))


def duplicated_entities(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    def without(events: Events, *_: object) -> Events:
        return events.of_entities(~signs.repeats(signs.fingerprints(events)))

    def copies(events: Events) -> tuple[float, float]:
        """Their share, and how many independent entities the table is worth."""
        counts = np.unique(signs.fingerprints(events), return_counts=True)[1]
        return 1 - len(counts) / events.entities, events.entities**2 / np.sum(counts**2)

    if not tables.kind.own_histories:
        return
    found, worth = copies(tables.synthetic)
    if found > 0.02 and found > 2 * (real := copies(tables.reference)[0]):
        sizes = [events.entities for events in tables.both]
        yield Suspect(
            "duplicated_entities", None, "Entities are duplicated",
            "The share of entities that repeat another's history is " + tables.against(share(real), share(found)),
            "Generate each entity anew, rather than drawing with replacement. Check the generator for mode collapse.",
            [Trial("Keeping one of each", without if real else None, without)], gaps,
            np.sqrt((1 / sizes[0] + 1 / worth) / (1 / sizes[0] + 1 / sizes[1])),
        )  # fmt: skip


def duplicated_rows(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    def without(events: Events, *_: object) -> Events:
        return events.take(~signs.repeated_rows(events))

    def thinned(events: Events, _: Events, random: Random) -> Events:
        return events.take(random.permutation(len(events)) >= int(len(events) * (found - real) / (1 - real)))

    if (found := signs.repeated_rows(tables.synthetic).mean()) < 0.02:
        return
    if found > 2 * (real := signs.repeated_rows(tables.reference).mean()):
        yield Suspect(
            "duplicated_rows", None, "Rows are duplicated",
            "The share of rows that repeat another is " + tables.against(share(real), share(found)),
            "Generate each row anew, rather than drawing with replacement. Check that no export or join repeats rows.",
            [
                Trial("Keeping one of each", without if real else None, without),
                Trial(f"Keeping one of each, and thinning {tables.kind.reference_name} as much,", thinned, without),
            ],
            gaps,
        )  # fmt: skip


def histories(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    if not tables.kind.own_histories:
        return
    real, synthetic = tables.both
    kept = [
        experiments.shortened_sizes(one, other, seeded(0, "sizes")).sum() / len(one)
        for one, other in (tables.both, tables.both[::-1])
    ]
    noise = 2 * np.sqrt(1 / real.entities + 1 / synthetic.entities)
    if min(kept) > 0.85 and signs.ks(real.sizes, synthetic.sizes) < max(_APART, noise):
        return
    length = "short" if kept[0] < kept[1] else "long"

    def sizes(events: Events) -> str:
        mean, long = amount(events.sizes.mean()), amount(np.quantile(events.sizes, 0.99))
        return f"{mean} rows on average and {long} at the 99th percentile"

    def trial(action: str, change: Change) -> Trial:
        return Trial(action, *(change if own < 0.95 or own == min(kept) else None for own in kept))

    yield Suspect(
        f"histories_{length}", None, f"Histories are too {length}",
        "An entity has " + tables.against(sizes(real), sizes(synthetic)),
        "Draw each entity's length from the real lengths"
        + (", and raise any limit on the length of a sequence." if length == "short" else ", and stop it there."),
        [
            trial("Ending the longer histories early, to match the other table's,", experiments.with_histories_ended),
            trial("Thinning the longer histories, to match the other table's,", experiments.with_histories_thinned),
        ],
        gaps,
    )  # fmt: skip


def independent_rows(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    def dealt(events: Events, _: Events, random: Random) -> Events:
        return experiments.with_ids_shuffled(events, random)

    if tables.lost_memory:
        real, synthetic = np.mean(tables.lost_memory, axis=0)
        yield Suspect(
            "independent_rows", None, "Rows are independent of each other",
            "A row's likeness to its entity's last row is " + tables.against(f"{real:.2f}", f"{synthetic:.2f}"),
            "Use a sequence model, which generates each row from the entity's earlier rows.",
            [Trial("Dealing each table's rows out to its entities at random", dealt, dealt)], gaps,
        )  # fmt: skip


def independent_columns(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """Without ids, entities are made from what goes together in the rows, so this can spoil any rule."""

    def shuffled(events: Events, _: Events, random: Random) -> Events:
        for name in events.columns:
            events = experiments.with_column_shuffled(events, name, random)
        return experiments.with_ids_shuffled(events, random)

    if not tables.kind.own_histories and tables.column_hold < WEAKER:
        yield Suspect(
            "interaction_lost", None, "The links between the columns are lost",
            f"The typical link between two columns keeps {share(tables.column_hold)} of its strength.",
            "Use a generator that draws a row's columns and its time together, or one that generates whole entities.",
            [Trial("Shuffling every column, and the entities, in both tables", shuffled, shuffled)], gaps,
        )  # fmt: skip


def sharing(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    for name, own in _by_column(gaps, lambda gap: gap.shared).items():

        def split(events: Events, other: Events, random: Random, name: str = name) -> Events:
            return experiments.with_less_sharing(events, other, name, random)

        holders = [
            signs.holdings(events, name)[2] for events in tables.equalised(*(e.keeping({name}) for e in tables.both))
        ]
        if not all(found.any() for found in holders):
            continue
        real, synthetic = (np.log(found[found > 0]).mean() for found in holders)
        if min(real, synthetic) >= WEAKER * max(real, synthetic) and abs(real - synthetic) < -np.log(WEAKER):
            continue
        others = [amount(found[found > 0].mean() - 1) for found in holders]
        sign = f"On average, the number of other entities that have an entity's {name!r} is " + tables.against(*others)
        if synthetic < real:
            yield Suspect(
                "sharing_lost", name, f"Entities share {name!r} too seldom", sign,
                f"Generate {name!r} for groups of entities together, or draw it from a pool that they share.",
                [Trial(f"Splitting the values of {tables.kind.reference_name} until as few share them", split)], own,
            )  # fmt: skip
        else:
            yield Suspect(
                "sharing_invented", name, f"Entities share {name!r} too often", sign,
                f"Let the generator make new values of {name!r} for each entity, rather than reuse a few.",
                [Trial("Splitting the synthetic values until as few share them", synthetic=split)], own,
            )  # fmt: skip


def distorted_columns(tables: Tables, gaps: Sequence[Gap], apart: Scope | None = None) -> Iterator[Suspect]:
    """With `apart`, that scope's rows and the others each have a distribution of their own."""
    for name, own, by_value in _read_columns(tables, gaps):
        distance = tables.column_distance(name, apart, by_value=by_value)
        if name == tables.label and not apart:  # A rare class can double, and the distance hardly show it.
            fewer, more = sorted(rows.mean() for rows in rows_of(tables.rarest, *tables.both))
            suspected = distance > _APART or fewer < WEAKER * more
        else:
            suspected = distance > _FAR_APART and not (apart and apart.column == name)
        if suspected:
            yield _distorted_column(tables, name, distance, own, apart, by_value=by_value)


def distorted_details(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A rule can turn on a far tail, on round numbers or on a value that it names, though the column looks right."""
    for name, own, by_value in _read_columns(tables, gaps):
        distance = tables.column_distance(name, None, by_value=by_value)
        if (
            name != tables.label
            and distance <= _FAR_APART
            and (by_value or isinstance(tables.reference.columns[name], Numbers))
        ):
            yield _distorted_column(tables, name, distance, own, None, by_value=by_value)


def _read_columns(tables: Tables, gaps: Sequence[Gap]) -> Iterator[tuple[str, list[Gap], bool]]:
    """Each with the gaps that depend on it, and whether it matters to those which value is which."""
    named = {gap: named_columns(gap.rule) | {tables.label, gap.scope.column} for gap in gaps}
    for name, own in _by_column(gaps, lambda gap: gap.columns).items():
        for by_value in (False, True):
            if chosen := [gap for gap in own if (name in named[gap]) == by_value]:
                yield name, chosen, by_value


def _distorted_column(
    tables: Tables, name: str, distance: float, gaps: list[Gap], apart: Scope | None, *, by_value: bool
) -> Suspect:
    def mapped(events: Events, other: Events, random: Random) -> Events:
        rows = rows_of(apart, events, other)
        return experiments.with_distribution(events, other, name, rows, random, by_value=by_value)

    return Suspect(
        "column_distorted", name, f"The column {name!r} is distorted",
        f"Its distribution{_among(apart)} is {distance:.2g} from the real one (KS).",
        f"Give {name!r} more weight in training, or transform it so that the generator learns its shape and tail.",
        _either_way("the values", mapped, tables.kind, apart), gaps,
    )  # fmt: skip


def distorted_times(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    def stamped(events: Events, other: Events, _: Random) -> Events:
        return experiments.with_timestamps(events, other)

    between, *others = tables.time_distances.values()
    trials = _spacing(tables) * (between > _APART)
    if trials := trials + _either_way("the timestamps", stamped, tables.kind) * (max(others) > _APART):
        yield _timestamps(tables, tables.time_distances, trials, gaps)


def _spacing(tables: Tables, apart: Scope | None = None) -> list[Trial]:
    def spaced(events: Events, other: Events, random: Random) -> Events:
        return experiments.with_gaps(events, other, rows_of(apart, events, other), random)

    return _either_way("the gaps", spaced, tables.kind, apart)


def _timing_is_lost(tables: Tables) -> bool:
    return max(tables.time_distances.values()) > _FAR_APART


def lost_timing(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """Mapping the times keeps the rows in order. Where that order is lost too, both tables must lose theirs."""

    def shuffled(events: Events, other: Events, random: Random) -> Events:
        return tables.kind.regrouped(experiments.with_times_shuffled(events, random))

    def restamped(events: Events, other: Events, random: Random) -> Events:
        return shuffled(experiments.with_timestamps(events, other), other, random)

    if _timing_is_lost(tables):
        trial = Trial("Dealing the synthetic timestamps out to each table's rows at random", restamped, shuffled)
        yield _timestamps(tables, tables.time_distances, [trial], gaps)


def _timestamps(tables: Tables, distances: dict[str, float], trials: list[Trial], gaps: Sequence[Gap]) -> Suspect:
    what, distance = max(distances.items(), key=lambda own: own[1])
    return Suspect(
        "timestamps_distorted", tables.reference.schema.roles["time"], "The timestamps are distorted",
        f"The distribution of {what} is {distance:.2g} from that of {tables.kind.reference_name} (KS).",
        "Condition the generator on time: model the hour, the weekday and the gap since the entity's last row.",
        trials, gaps,
    )  # fmt: skip


def _shuffling(name: str) -> list[Trial]:
    def shuffled(events: Events, _: Events, random: Random) -> Events:
        return experiments.with_column_shuffled(events, name, random)

    return [Trial(f"Shuffling {name!r} in both tables", shuffled, shuffled)]


def loose_labels(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    if (name := tables.label) and (own := [gap for gap in gaps if name in gap.columns]) and tables.label_hold < WEAKER:
        yield Suspect(
            "labels_loose", name, "The labels are loose from behaviour",
            f"The label's typical link to a column, the time or the entity keeps {share(tables.label_hold)} of its "
            "strength.",
            f"Generate the rows of each class apart, or condition the generator on {name!r}.", _shuffling(name), own,
        )  # fmt: skip


def changed_links(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A link has two ends. The column that has changed most in all of its links comes first."""
    symptoms: set[Partner] = {ENTITY} if tables.lost_memory else set()
    symptoms |= {*TIME} if _timing_is_lost(tables) else set()
    symptoms |= {("column", tables.label or "")} if tables.label_hold < WEAKER else set()
    found = []
    for name, own in _by_column(gaps, lambda gap: (c for c in gap.columns if ("column", c) not in symptoms)).items():
        strengths = tables.strengths(name)
        changed = {
            key: pair for key, pair in strengths.items() if min(pair) < WEAKER * max(pair) and key not in symptoms
        }
        kept = typical_ratio((max(pair), min(pair)) for pair in strengths.values())
        for columns in dict.fromkeys(tuple(gap.columns) for gap in own):
            if links := {key: pair for key, pair in changed.items() if key[0] != "column" or key[1] in columns}:
                chosen = [gap for gap in own if tuple(gap.columns) == columns]
                found.append((kept, _changed_link(tables, name, links, chosen)))
    yield from (suspect for _, suspect in sorted(found, key=lambda own: own[0]))


def _changed_link(tables: Tables, name: str, links: dict[Partner, Strength], gaps: list[Gap]) -> Suspect:
    """The largest change says which way. Of the links that go that way, one with a column of the rule is named."""
    change = {key: synthetic - real for key, (real, synthetic) in links.items()}
    way = np.sign(max(change.values(), key=abs))
    key = max(links, key=lambda key: (way * change[key] > 0, key[0] == "column", abs(change[key])))
    partner = repr(key[1]) if key[0] == "column" else f"the {key[0]}"
    cause, state, remedy = (
        ("interaction_lost", "lost", f"Generate {name!r} conditionally on {partner}.")
        if way < 0
        else ("interaction_invented", "too strong", f"Let {name!r} vary more freely of {partner}.")
    )
    sign = "Its strength is " + tables.against(*(f"{own:.2f}" for own in links[key]))
    return Suspect(
        cause, name, f"The link between {name!r} and {partner} is {state}", sign, remedy, _shuffling(name), gaps
    )


def within_scopes(tables: Tables, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A fault in the rarest class, or in a segment, hardly shows in the whole table."""
    scopes = {gap.scope: [g for g in gaps if g.scope == gap.scope] for gap in gaps}
    scopes = {scope: own for scope, own in scopes.items() if scope.column not in (None, tables.label)}
    if tables.rarest and tables.label_hold >= WEAKER:
        scopes[tables.rarest] = list(gaps)
    for scope, own in scopes.items():
        yield from distorted_columns(tables, own, scope)
        if (distance := tables.gap_distance(scope)) > _FAR_APART:
            yield _timestamps(tables, {f"the gaps{_among(scope)}": distance}, _spacing(tables, scope), own)


Search = Callable[[Tables, Sequence[Gap]], Iterator[Suspect]]
OF_WHOLE_TABLES: list[Search] = [duplicated_entities, duplicated_rows]
"""A sample would part the copies."""
FAULTS: list[Search] = [
    histories,
    independent_rows,
    independent_columns,
    sharing,
    distorted_columns,
    loose_labels,
    distorted_times,
]
"""Each comes before those that can be its symptoms: short histories also have other gaps and fewer merchants."""
LAST_RESORTS: list[Search] = [distorted_details, lost_timing, changed_links, within_scopes]
"""Any of the faults also changes these."""
