"""What a folder is written from. For a generator with `epsilon`, none of it has seen the real table without noise.

`Work` is the loaded project for one generator and seed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..config.sources import Histories, ReadOptions
from ..errors import InputError
from ..evaluation.disclosure.sentences import statement
from ..evaluation.entities.kinds import NATIVE
from ..results.decision import Decision, Status, TableVerdict
from ..results.disclosure import SearchName, SearchOutcome
from ..results.handover import Privacy
from ..schema.invariants.invariant import Invariant
from ..study.reading import read_real
from ..study.records import private_fits
from ..study.step import Work
from ..study.steps.generating import FIT_NAME, made_table
from ..study.steps.invariants import invariants
from ..study.steps.real import assignment_of, real_events
from ..study.steps.synthetic import kind_of, synthetic_events
from ..tables.events import Events
from ..tables.sources import open_table
from .export import with_named_entities


class Basis(NamedTuple):
    events: Events
    """The table that is handed over."""
    screened_by: Events
    """The table that tells which rules could name someone."""
    invariants: Sequence[Invariant]
    verdict: TableVerdict
    statuses: dict[str, Status]
    calibrated_on: Sequence[str]
    statement: str
    """What may be said of the table's privacy."""
    entities: str = "native"
    """Or how the rows were given theirs."""
    broken: Sequence[str] = ()
    unreliable: Sequence[str] = ()
    searches: dict[SearchName, SearchOutcome] | None = None
    privacy: Privacy | None = None


def basis_of(work: Work, decision: Decision) -> Basis:
    """What this partition's folder is written from. A private generator's ignores the decision."""
    if model := private_fits.private_model(work):
        return _from_noisy_answers(work, model)
    return Basis(
        events=with_named_entities(work, synthetic_events.get(work)),
        screened_by=real_events.get(work),
        invariants=invariants.get(work),
        verdict=decision.verdict,
        statuses=decision.rules,
        calibrated_on=decision.calibrated_on,
        statement=statement(decision.disclosure).text,
        entities="native" if kind_of(work) is NATIVE else assignment_of(work),
        broken=[check.name for check in decision.invariants if check.broken],
        unreliable=decision.probes.unreliable if decision.probes else [],
        searches=decision.disclosure.searches,
    )


def _from_noisy_answers(work: Work, model: Histories) -> Basis:
    """The basis for a private table, from that table and from its *fit*: the noisy answers that it was drawn from.

    The decision and the real table's schema have seen real rows without noise, so neither is used.
    """
    from ..synthesis.privacy.making import calibrated_on, invariants_of
    from ..synthesis.privacy.statuses import statuses_of

    table, fit, declared = made_table.get(work), private_fits.stored_fit(work, model), private_fits.declared_of(work)
    assert table is not None
    if not fit or table.schema.metadata[FIT_NAME].decode() != private_fits.name_of(fit):
        raise InputError(
            f"the private fit behind the table of {work.partition} is no longer in the store. Restore the store's "
            f"folder `{private_fits.FOLDER}`, or pay for a new fit with `synfid refit` and take another seed."
        )

    # The drawn table is read as if it were the real one, so that its columns' types come from itself.
    options = ReadOptions.model_validate({"time_unit": None if declared.dated else declared.time_unit})
    source = open_table(table.replace_schema_metadata(), "the private table", options)
    events = read_real(source, work.method.model_copy(update={"ignore": []}))
    statuses = statuses_of(events, fit, declared, work.rules.active)
    found = set(statuses.values())

    total = private_fits.total_with(work, model)  # With the other fits whose tables were handed over.
    assert total.unit
    privacy = Privacy(
        epsilon=fit.epsilon,
        delta=fit.delta,
        unit=total.unit,
        total_epsilon=total.epsilon,
        total_delta=total.delta,
    )
    return Basis(
        events=events,
        screened_by=events,
        invariants=invariants_of(fit, declared),
        verdict="unfit" if "off" in found else "fit" if found == {"fit"} else "undetermined",
        statuses=statuses,
        calibrated_on=calibrated_on(fit, declared, work.rules.active),
        statement=_guarantee(privacy, private_fits.other_units(work)),
        privacy=privacy,
    )


def _guarantee(privacy: Privacy, other_units: list[str]) -> str:
    """The README's paragraph on differential privacy. `other_units` are columns that were the person in other fits."""
    of_others = ""
    if other_units:
        of_others = "Some named another column as the person, so that sum holds for whoever is one person under each. "
    return (
        f"This folder is differentially private, with epsilon {privacy.epsilon:g} and delta {privacy.delta:g}, for "
        "adding or removing one person with all their rows. The manifest's `privacy` names the column that says who "
        f"that is. All private fits that this project has handed over come to epsilon "
        f"{privacy.total_epsilon:g} and delta {privacy.total_delta:g}. {of_others}"
        "That the sender chose this table, having checked it against the real one, is outside the guarantee. "
        "The columns' names, kinds and forms, the period, the invariants and the rules "
        "were declared public. Every identifier is made up, and equals a real one only by chance. So is a "
        "category's value such as other_ABCD, which stands for rare ones. The manifest's `unreliable` and `searches` "
        "are withheld, as they would tell of the real table: that they are empty does not mean that all is well."
    )
