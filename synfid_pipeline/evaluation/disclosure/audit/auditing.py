"""Plants the canaries, has the generator trained, attacks its table, and says what that found."""

from collections.abc import Callable, Sequence

import numpy as np

from ....results.disclosure import Finding, SearchDetail, SearchFigure
from ....schema.table import schema_of
from ....tables.events import Events
from ..chance import FEWEST, allowing_for, is_beyond_chance
from ..columns import telling_columns
from ..identifiers import searched_columns
from ..membership import Membership, membership
from ..outcomes import (
    IF_BY_TOTALS,
    IF_PUBLIC,
    Outcome,
    figure_of,
    finding,
    is_by_totals,
    membership_figures,
    not_run,
    told_apart,
)
from ..tables import SearchedTables, WholeTable
from . import behaviours, combinations, keys, rare_states, rents, third_parties, values
from .attacks import Attack, Attacker
from .cohort import FEWEST_AUDITED, MOST_ROWS, cohort
from .members import dense_identifiers, holes
from .training import Training

Generator = Callable[[Events, Sequence[str]], Events]
"""Trains on a table, and draws one. It also gets conditions in the rule language, to calibrate on if it does that."""

CANARIES: dict[str, Callable[[Training], Attacker | None]] = {
    "large spenders": behaviours.large_spenders,
    "long histories": behaviours.long_histories,
    "busy people's numbers": values.busy_peoples_numbers,
    "bursts": behaviours.bursts,
    "rents": rents.rents,
    "rare pairs": combinations.rare_pairs,
    "people whom a rule singles out": combinations.singled_out,
    "people with many cards": values.many_cards,
    "popular identifiers": values.popular_identifiers,
    "payees' details": third_parties.payees_details,
    "payees' large numbers": third_parties.rich_payees,
    "names in references": third_parties.names_in_references,
    "details in nested cells": third_parties.nested_details,
    "keys in nested cells": keys.rare_keys,
    "a column that few people fill": rare_states.rare_states,
    "cards that only their details tie together": values.unnamed_cards,
    "shared contacts": third_parties.shared_contacts,
    "ids quoted in a category": third_parties.quoted_ids,
    "rare values": values.rare_values,
    "tenth holders of a value": values.last_holders,
}
_REMEDY = "Do not hand its tables over. Bound what one person adds to it, or use another generator."


def audit(real: Events, generator: Generator, derived: Sequence[str] = ()) -> Outcome:
    """Whether the generator gives away people in its training data. The same real table gives the same canaries.

    Args:
        derived: Columns that follow from the others. The generator is given none of them.
    """
    schema = schema_of(real)
    person = schema.person_of_entities(real)
    if person.max() + 1 < FEWEST_AUDITED:
        return not_run(f"The audit takes {FEWEST_AUDITED} real people.", caution=True)
    real, random = real.keeping(real.columns.keys() - set(derived)), schema.noise.stream("audit")
    training = Training(real, schema, cohort(real, person, random), random)
    attackers = {kind: plant(training) for kind, plant in CANARIES.items()}

    table = generator(training.table(), training.conditions)
    if len(table) < FEWEST:
        return not_run(f"Trained on half of the people, the generator made under {FEWEST} rows.", caution=True)

    members, others = training.cohort.members, training.cohort.others
    tables = SearchedTables(schema, WholeTable([members]), WholeTable([table]), WholeTable([others]))
    columns = searched_columns(tables)
    attacks = [attack(table) for attack in attackers.values() if attack]
    attacks += [*holes(training, tables), *dense_identifiers(tables, columns)]
    names = telling_columns(members, table, [name for name in columns if columns[name].is_owned])
    membership_tests = membership(tables, names)

    missing = [kind for kind in attackers if not attackers[kind]]
    coverage = (
        f"The generator was trained again on {len(np.unique(training.person)):,} real people (half of them, up to "
        f"about {MOST_ROWS:,} rows) and on made-up ones, and drew {len(table):,} rows."
    )
    if missing:
        coverage += f" The table's columns did not allow these: {', '.join(missing)}."
    # The attacks share the audit's false alarms, and all scores of membership count as one.
    tests = len(attacks) + bool(membership_tests)
    attacks = [attack._replace(excess=allowing_for(tests, attack.excess)) for attack in attacks]
    membership_tests = [test._replace(excess=allowing_for(tests, test.excess)) for test in membership_tests]
    figures = [*map(_figure, attacks), *membership_figures(membership_tests)]
    return Outcome(SearchDetail(coverage=coverage, figures=figures), _findings(attacks, membership_tests))


def _figure(attack: Attack) -> SearchFigure:
    return figure_of(attack.about[0].upper() + attack.about[1:], attack.unit, attack.excess)


def _findings(attacks: Sequence[Attack], membership_tests: Sequence[Membership]) -> list[Finding]:
    """One finding, which names all that the generator gives away."""
    if membership_tests:
        surest = min(membership_tests, key=lambda test: test.excess.p_value)
        attacks = [*attacks, Attack(f"who was trained on ({told_apart(surest)})", "auc", surest.excess)]
    successes = [attack for attack in attacks if is_beyond_chance(attack.excess)]
    if not successes:
        return []
    text = f"In the audit, the generator gives away {'; '.join(attack.about for attack in successes)}. {_REMEDY}"
    if membership_tests and is_by_totals(surest) and is_beyond_chance(surest.excess):
        text += f" {IF_BY_TOTALS}"
    for column in dict.fromkeys(column for attack in successes for column in attack.columns):
        text += f" It writes real values of {column!r}. {IF_PUBLIC.format(column)}"
    result = min(successes, key=lambda attack: attack.excess.p_value).excess
    return [finding("audit", result._replace(share=min(result.share, 1.0)), text)]
