"""Faults in what makes up an entity: copies, histories of the wrong length, and rows that do not belong together.

Each public function looks at the synthetic table beside its real reference. If it sees its fault, it yields a
`Suspect`: the fault in words, with experiments to try on the `gaps`, the rules' differences that still lack a cause.
An experiment is a `Trial`: its name, a change to the reference, and one to the synthetic table. A change takes the
table, the other one and a random stream.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from ....streams import seeded
from ....tables.events import Events
from ...metrics.differences import amount, share
from .. import experiments, signs
from ..findings import Gap
from ..sides import SideBySide
from .suspect import APART, Change, Suspect, Trial

# These only choose which experiments are run. Looser ones cost time, and tighter ones miss mild faults.
# `benchmarks/causes.py` checks them.
_FEWEST_COPIES = 0.02
"""Copies are suspected from this share on, if the reference has under half as many."""
_LENGTHS_DIFFER = 0.85
"""Lengths are suspected if a table keeps at most this share of its rows when cut to the other's lengths."""
_WORTH_CUTTING = 0.95
"""The table with the shorter histories is cut too if it would keep under this share of its rows."""


def duplicated_entities(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect if many entities repeat another's history. Copies count as fewer entities, which widens the noise."""
    if not tables.kind.own_histories:
        return
    copies, effective_entities = _copied_entities(tables.synthetic)
    if copies <= _FEWEST_COPIES:
        return
    reference_copies, _ = _copied_entities(tables.reference)
    if copies <= 2 * reference_copies:
        return

    def without_copies(events: Events, *_: object) -> Events:
        return events.of_entities(~signs.repeats(signs.history_hashes(events)))

    # The variance of a difference between two tables' rates goes as 1/n + 1/m.
    variance = 1 / tables.reference.entities + 1 / effective_entities
    variance_without_copies = 1 / tables.reference.entities + 1 / tables.synthetic.entities
    yield Suspect(
        cause="duplicated_entities",
        column=None,
        title="Entities are duplicated",
        sign="The share of entities that repeat another's history is "
        + tables.against(share(reference_copies), share(copies)),
        remedy="Replace each entity that repeats another with a newly generated one. "
        "Do not draw entities with replacement, and check the generator for mode collapse.",
        trials=[Trial("Keeping one of each", without_copies if reference_copies else None, without_copies)],
        gaps=gaps,
        noise_factor=np.sqrt(variance / variance_without_copies),
    )


def _copied_entities(events: Events) -> tuple[float, float]:
    """The share of entities that repeat another, and how many independent ones the table is worth (Kish's formula)."""
    _, copies_of_each = np.unique(signs.history_hashes(events), return_counts=True)
    return 1 - len(copies_of_each) / events.entities, events.entities**2 / np.sum(copies_of_each**2)


def duplicated_rows(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect if many rows equal another in their time and in every column."""
    copies = signs.repeated_rows(tables.synthetic).mean()
    if copies < _FEWEST_COPIES:
        return
    reference_copies = signs.repeated_rows(tables.reference).mean()
    if copies <= 2 * reference_copies:
        return

    def without_copies(events: Events, *_: object) -> Events:
        return events.take(~signs.repeated_rows(events))

    def thinned_as_much(events: Events, _other: Events, rng: Generator) -> Events:
        """The reference less as large a share of its rows as the synthetic table's copies beyond its own."""
        dropped = int(len(events) * (copies - reference_copies) / (1 - reference_copies))
        return events.take(rng.permutation(len(events)) >= dropped)

    # Copies may have been added to the other rows, or may stand in the place of some. Each case has its trial.
    thinning = f"Keeping one of each, and thinning {tables.kind.reference_name} as much,"
    yield Suspect(
        cause="duplicated_rows",
        column=None,
        title="Rows are duplicated",
        sign="The share of rows that repeat another is " + tables.against(share(reference_copies), share(copies)),
        remedy="Drop each row that repeats another. Check that no export or join repeats rows, "
        "and that the generator does not draw them with replacement.",
        trials=[
            Trial("Keeping one of each", without_copies if reference_copies else None, without_copies),
            Trial(thinning, thinned_as_much, without_copies),
        ],
        gaps=gaps,
    )


def wrong_lengths(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """Two suspects if histories have fewer rows than the real ones, or more: one ends them early, one thins them."""
    if not tables.kind.own_histories:
        return
    reference, synthetic = tables.both
    # The share of its rows that each table would keep, if its histories were cut to the other's lengths.
    reference_keeps, synthetic_keeps = _share_kept(reference, synthetic), _share_kept(synthetic, reference)
    least_kept = min(reference_keeps, synthetic_keeps)
    # A KS distance that chance exceeds less than once in a thousand times.
    ks_noise = 2 * np.sqrt(1 / reference.entities + 1 / synthetic.entities)
    if least_kept > _LENGTHS_DIFFER and signs.ks(reference.sizes, synthetic.sizes) < max(APART, ks_noise):
        return
    too_short = reference_keeps < synthetic_keeps
    length = "short" if too_short else "long"

    def suspect(action: str, cut: Change, remedy_if_long: str) -> Suspect:
        # The table with the longer histories is cut, and so is the other if it too would lose much.
        changes = [
            cut if kept < _WORTH_CUTTING or kept == least_kept else None for kept in (reference_keeps, synthetic_keeps)
        ]
        # Rows can be dropped afterwards, but only a generator can add them.
        remedy_if_short = f"Generate longer histories, and raise any limit on their length. {tables.advice.histories}"
        return Suspect(
            cause=f"histories_{length}",
            column=None,
            title=f"Histories are too {length}",
            sign="An entity has " + tables.against(_lengths_in_words(reference), _lengths_in_words(synthetic)),
            remedy=remedy_if_short if too_short else remedy_if_long,
            trials=[Trial(f"{action}, to match the other table's,", *changes)],
            gaps=gaps,
        )

    target = "the real length of the same rank: the longest as long as the longest real one, and so on down"
    yield suspect(
        "Ending the longer histories early", experiments.with_histories_ended, f"End each history at {target}."
    )
    yield suspect(
        "Thinning the longer histories",
        experiments.with_histories_thinned,
        f"Drop rows from each history at random, until it has {target}.",
    )


def _share_kept(events: Events, other: Events) -> float:
    """The share of a table's rows that is left when its histories are cut to the other table's lengths."""
    return float(experiments.shortened_sizes(events, other, seeded(0, "sizes")).sum() / len(events))


def _lengths_in_words(events: Events) -> str:
    mean, long = amount(events.sizes.mean()), amount(np.quantile(events.sizes, 0.99))
    return f"{mean} rows on average and {long} at the 99th percentile"


def independent_rows(tables: SideBySide, gaps: Sequence[Gap]) -> Iterator[Suspect]:
    """A suspect if an entity's rows resemble each other less than real ones do, in every column."""
    if not tables.lost_memory:
        return

    def dealt_out(events: Events, _: Events, rng: Generator) -> Events:
        return experiments.with_ids_shuffled(events, rng)

    reference, synthetic = np.mean(tables.lost_memory, axis=0)
    yield Suspect(
        cause="independent_rows",
        column=None,
        title="Rows are independent of each other",
        sign="A row's likeness to its entity's last row is " + tables.against(f"{reference:.2f}", f"{synthetic:.2f}"),
        remedy=f"Each row must follow from its entity's earlier rows. {tables.advice.histories}",
        trials=[Trial("Dealing each table's rows out to its entities at random", dealt_out, dealt_out)],
        gaps=gaps,
    )
