"""Builds the model that the sampler draws from, out of a private fit and the declarations."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy.optimize import brentq

from ...compiled import Floats
from ...schema.invariants.facts import Fact
from ...tables.events import Schema
from ...tables.units import DAY, SECOND
from ..codecs.values import TextCodec
from ..fitted import Fitted
from ..model.columns import AS_OTHER_ROW, AS_REFERENCE, EARLIER, FRESH, OWN_CODE, SOURCES
from ..model.frames import CONTEXT
from ..model.outlines import draw_moments
from ..model.tables import draw_evenly
from ..model.world import World
from ..rewrites.base import Rewrite
from . import amounts, grids
from .ages import RANK_COLUMN, Aging
from .answers import Answer, Coding, PrivateFit
from .budget import query
from .building_times import entities_of, histories_per_person, people_of, times_model
from .codings import bare_world, design_of
from .declared import PLACE, Declared
from .estimates import SURE, normalised, surely_occurs
from .forms import form_of
from .keeping import Keeping
from .places import Located
from .restoring import FromOrigin, Persons, WithinPeriod
from .trees import Column, Table, columns_model

_EARLIER_RANGES = np.array([0.7, 0.4, 0.25, 0.15, 0.1, 0.05, 0.03])
"""How the chance of an earlier value is divided. Those that are open to a usual history add up to about 1."""
_SAMPLE = 1000
"""So many histories are drawn to estimate the table's rows."""
_ADOPTIONS_PER_VALUE, _MOST_ADOPTIONS = 3, 1_000_000
_STEEPEST_ZIPF = 8
_RARE_VALUES, _TICKETS = 50, 40
"""A category's rare values are replaced by so many made-up ones, each with so many tickets."""


def schema_of_fit(fit: PrivateFit, declared: Declared) -> Schema:
    """That of the tables that are drawn. Its types follow from the declarations and the answers."""

    def of_times(step: float) -> pa.DataType:
        return pa.date32() if step >= DAY else pa.timestamp("us")

    types = {declared.roles["time"]: of_times(fit.tick)} | dict.fromkeys(declared.place[:2], pa.float64())
    for coding in fit.codings:
        if declared.kind(coding.name) == "time":
            types[coding.name] = of_times(coding.steps[-1] * SECOND)
        elif coding.bins:
            types[coding.name] = pa.int64() if coding.steps[-1] >= 1 else pa.float64()
    return declared.schema(types)


def model_of(fit: PrivateFit, declared: Declared, facts: Sequence[Fact] = ()) -> Fitted:
    """The model that the default generator's sampler draws from, with histograms in place of its fitted trees.

    Args:
        facts: What the declared invariants say. The drawn rows are made to keep them.
    """
    times, entities = times_model(fit, declared), entities_of(fit.answers)
    random = np.random.default_rng(0)
    sample = draw_moments(times, draw_evenly(times.sizes, _SAMPLE, random).astype(np.int64), random)
    rows = round(len(sample.rows) * entities / _SAMPLE)

    columns = [RANK_COLUMN] if declared.column("account_age") else []
    worlds, codecs = {}, {}
    for coding in fit.codings:
        if coding.name == declared.column("amount"):
            # A history's level and spread are constants, and the sampler draws those before any row's cells.
            columns = [*amounts.hidden_columns(fit, coding), *columns]
        if not coding.bins:  # It holds words. They come from a world, which is the values that entities share.
            worlds[coding.name] = _world(fit, coding, declared, entities if coding.is_constant else rows)
            codecs[coding.name] = TextCodec(public=[*coding.values], form=form_of(coding.name, declared))
        columns.append(_column(fit, coding, declared, worlds.get(coding.name)))
    # An axis may split by another column of the row. This gives that column for each such feature.
    aliases = {grids.OTHER_COLUMN + name: name for name in worlds} | amounts.HIDDEN_COLUMNS

    label = declared.column("label")
    model = Fitted(
        entities=entities,
        rows=rows,
        times=times,
        columns=columns_model(columns, CONTEXT, aliases),
        worlds=worlds,
        codecs=codecs | ({label: TextCodec(public=fit.classes)} if label else {}),
        label=label,
        entity=TextCodec(form=form_of(declared.entity_part or declared.roles["entity"], declared)),
        entity_part=declared.entity_part,
        row_keys={},
        balance=None,
        rewrites=[],
        cautions=[],
    )
    # This model is never stored, so its rewrites need not be among those that the store knows.
    return model.model_copy(update={"rewrites": _rewrites(fit, declared, facts)})


def _rewrites(fit: PrivateFit, declared: Declared, facts: Sequence[Fact]) -> list[Rewrite]:
    """What turns drawn rows into the table's. The last is undone first, so the invariants are kept at the very end."""
    steps = {coding.name: coding.steps[-1] for coding in fit.codings if coding.bins}
    own_time = declared.roles["time"]
    times = [own_time, *(name for name, kind in declared.kinds.items() if kind == "time")]
    fixed = [own_time, declared.roles.get("amount", "")]
    rewrites: list[Rewrite] = [Keeping(known=tuple(facts), time=own_time, times=times, fixed=fixed, steps=steps)]
    rewrites += [FromOrigin(coding=coding) for coding in fit.codings if coding.name in times]
    if declared.place:
        places = next(coding.values for coding in fit.codings if coding.name == PLACE)
        rewrites.append(Located(columns=declared.place, values=places))
    if age := declared.column("account_age"):
        waits = fit.answers.get(query("waits", age))
        rewrites.append(Aging(column=age, step=steps[age], opens=declared.opens, closes=declared.closes, waits=waits))
    if person := declared.column("person"):
        form = form_of(person, declared)
        rewrites.append(Persons(column=person, form=form, entities_each=histories_per_person(fit.answers)))
    # The first and the last whole tick that lie in the period.
    first = (declared.opens + fit.tick - 1) // fit.tick * fit.tick
    last = (declared.closes - 1) // fit.tick * fit.tick
    return [*rewrites, WithinPeriod(first=first, last=last)]


def _column(fit: PrivateFit, coding: Coding, declared: Declared, world: World | None) -> Column:
    """How one column is drawn: the chances of a cell's source, and those of a fresh value's step and code."""
    design, name = design_of(coding, declared), coding.name
    sources = _sources(fit.answers[query("sources", name)])
    if world:
        other_code = world.minor_code if len(world.minor_adoptions) else OWN_CODE
        if not coding.values:
            return Column(design, Table.certain(other_code, design.codes), sources)
        answer = fit.answers[query("codes", name)]
        to_codes = np.eye(len(coding.values) + 1, design.codes, OWN_CODE + 1)
        to_codes[-1] *= surely_occurs(answer, -1)  # The values that are not common.
        return Column(design, Table.of(answer).spread(to_codes), sources)

    candidates = grids.TIME_STEPS if declared.kind(name) == "time" else grids.NUMBER_STEPS
    on_steps = fit.answers[query("steps", name)].counts[[candidates.index(step) for step in coding.steps]]
    is_amount = name == declared.column("amount")
    codes = amounts.code_table(fit, coding, declared) if is_amount else Table.of(fit.answers[query("codes", name)])
    return Column(design, codes.from_code(1, design.codes), sources, Table([], normalised(on_steps.clip(min=0))))


def _sources(answer: Answer) -> Table:
    to_sources = np.eye(SOURCES)[list(grids.SOURCES)]
    to_sources[grids.SOURCES.index(AS_REFERENCE), AS_OTHER_ROW] = 1  # The two are seldom open to the same row.
    to_sources[-1, EARLIER:] = _EARLIER_RANGES
    to_sources[0] *= surely_occurs(answer, 0)  # A null.
    return Table.of(answer).spread(to_sources[: answer.counts.shape[-1]])


def _world(fit: PrivateFit, coding: Coding, declared: Declared, cells: int) -> World:
    """The values that entities share, beside a category's common ones. The table has so many `cells` to fill."""
    if declared.kind(coding.name) == "category":
        adoptions = np.full(_RARE_VALUES, _TICKETS)
    else:
        sources = fit.answers[query("sources", coding.name)].counts
        fresh_share = normalised(sources.reshape(-1, sources.shape[-1]).sum(axis=0).clip(min=0))[
            grids.SOURCES.index(FRESH)
        ]
        collisions = _collision_chance(fit.answers[query("sharing", coding.name)], people_of(fit.answers))
        adoptions = _zipf_counts(min(round(cells * fresh_share), _MOST_ADOPTIONS), collisions)
    return bare_world(coding).model_copy(
        update={"minor_adoptions": adoptions, "minor_prices": np.zeros(len(adoptions))}
    )


def _collision_chance(answer: Answer, people: float) -> float:
    """The chance that two people's values are the same, from how much the buckets vary; 0 if noise explains that."""
    buckets = len(answer.counts)
    by_chance = answer.deviation**2 + people / buckets
    excess = buckets * (answer.counts.var() - by_chance)
    is_sure = excess > SURE * by_chance * np.sqrt(2 * buckets)
    return float(min(excess / max(answer.counts.sum(), 1) ** 2, 1)) if is_sure else 0.0


def _zipf_counts(adoptions: int, collisions: float) -> Floats:
    """(values,): their adoptions under the Zipf law with this chance of a collision. There are none without any."""
    if not collisions:
        return np.zeros(0)
    ranks = np.arange(1.0, max(adoptions // _ADOPTIONS_PER_VALUE, 2) + 1)

    def excess(exponent: float) -> float:
        return float(np.sum(normalised(ranks**-exponent) ** 2) - collisions)

    # Collisions grow with the exponent. If none in its range gives just so many, the nearer end is taken.
    if excess(0) >= 0:
        exponent = 0
    elif excess(_STEEPEST_ZIPF) <= 0:
        exponent = _STEEPEST_ZIPF
    else:
        exponent = brentq(excess, 0, _STEEPEST_ZIPF, xtol=1e-3)
    return np.rint(normalised(ranks**-exponent) * adoptions).clip(min=1)
