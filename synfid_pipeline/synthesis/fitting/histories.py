"""Fits the whole model to a real table."""

from collections.abc import Callable, Collection, Sequence
from typing import cast

import numpy as np
from threadpoolctl import threadpool_limits

from ...compiled import Floats, Ints
from ...errors import InputError
from ...schema.forms.fitting import fit_form
from ...schema.holders import FEWEST_PEOPLE, holders
from ...schema.invariants.invariant import Invariant
from ...schema.kinds import naming_part
from ...tables.columns import Numbers, per_row
from ...tables.events import Events
from ..codecs.number_fitting import fit_numbers
from ..codecs.values import TextCodec
from ..fitted import BalanceColumn, Fitted
from ..model.frames import NOMINAL_CONTEXT, frame_of
from ..model.outlines import Moments, TimesModel
from ..model.tables import draw_evenly
from ..model.trees import NONE
from ..real import RealRows
from ..rewrites.finders.spellings import in_plain_columns
from ..rewrites.finding import rewritten
from ..rewrites.undoing import AnyRewrite
from .balance import balance_state, hidden_columns, real_balance
from .columns import fit_columns
from .dependencies import with_steady_constants
from .encoding import Encoder, public_levels, ranked_levels
from .plan import planned_columns
from .rare_combinations import with_rare_combinations_replaced
from .rare_nulls import with_rare_nulls_settled
from .third_parties import blurred, third_parties_of
from .times import fit_times

FEWEST_TO_FIT = 2 * FEWEST_PEOPLE
"""With fewer people, even a value that all of them hold might not pass its noisy threshold."""
_MUCH_SMALLER = 0.75


def fit(
    events: Events,
    derived: Collection[str] = (),
    invariants: Sequence[Invariant] = (),
    progress: Callable[[float], None] = lambda _: None,
) -> Fitted:
    """Fit the model to a real table.

    Args:
        derived: Columns that are left out, as they follow from the others.
        invariants: What the model is to keep by construction.
        progress: It is told the share of the work that is done.
    """
    real = RealRows.of(events, derived)
    people = int(real.person.max()) + 1
    if people < FEWEST_TO_FIT:
        raise InputError(
            f"the real table has {people} people. The model needs {FEWEST_TO_FIT} or more, so that nothing that it "
            "draws rests on a few. Check the roles `entity` and `person`."
        )
    with threadpool_limits(1):  # Sums in another order would give other trees.
        return _fit(events, real, invariants, progress)


def _fit(events: Events, real: RealRows, invariants: Sequence[Invariant], progress: Callable[[float], None]) -> Fitted:
    """Rewrite and protect the columns, then fit the times, and then the columns given those."""
    parts = events.schema.entity_parts
    entity_part = naming_part(events)
    ids = (events.columns[entity_part].categories if entity_part else events.entity).take(real.source_row)
    known = [invariant.fact for invariant in invariants]
    real, rewrites = _prepared(real, events, invariants)

    # Columns that the sampler does not draw.
    row_keys = {name: _row_key_codec(real, name) for name in real.columns if _is_row_key(real, name, parts)}
    balance = real_balance(real, known)
    label, klass, class_codec = _classes(real)
    real = real.without(*row_keys, *filter(None, [entity_part, label, balance and balance.fact.column]))

    times, moments = fit_times(real, klass)
    progress(0.3)
    frame = frame_of(moments, times.clock)
    encoder = Encoder(real, frame, ids, _amount_scores(real))
    entity_codec, hidden = encoder.encode_entity(ids)
    if balance:
        hidden += hidden_columns(balance, real)
    columns = planned_columns(encoder, list(real.columns), hidden, known)
    progress(0.5)
    model = fit_columns(
        columns,
        frame,
        real.person,
        real.noise,
        "rows",
        nominal_context=NOMINAL_CONTEXT,
        balance=balance and (balance_state(balance, columns, encoder), balance.around),
    )
    progress(1)

    rows = _expected_rows(times, moments)
    return Fitted(
        entities=events.entities,
        rows=rows,
        times=times,
        columns=model,
        worlds=encoder.worlds,
        codecs=encoder.codecs | ({label: class_codec} if label else {}),
        label=label,
        entity=entity_codec,
        entity_part=entity_part,
        row_keys=row_keys,
        balance=balance and BalanceColumn(balance.fact.column, balance.fact.before),
        rewrites=rewrites,
        cautions=[_smaller_table(rows / len(real))] if rows < _MUCH_SMALLER * len(real) else [],
    )


def _prepared(real: RealRows, events: Events, invariants: Sequence[Invariant]) -> tuple[RealRows, list[AnyRewrite]]:
    """The rows as the model is to learn them, and the rewrites that drawing must undo.

    What only a few people have is replaced, and what follows from other columns is rewritten or left out.
    """
    real, spellings = in_plain_columns(real, events)
    third_parties = third_parties_of(real, events, invariants)
    real = blurred(real, third_parties.free)
    real = with_rare_nulls_settled(real)
    real = with_rare_combinations_replaced(real, [invariant.fact for invariant in invariants])
    real = with_steady_constants(real)
    real, relations = rewritten(real, invariants)
    real = blurred(real, third_parties.in_equations)
    return real, cast(list[AnyRewrite], [*spellings, *relations])


def _is_row_key(real: RealRows, name: str, entity_parts: Collection[str]) -> bool:
    """Whether the column is an identifier without a role that has another value on each row."""
    if real.kinds[name] != "identifier" or name in entity_parts or name in real.roles.values():
        return False
    return bool(np.count_nonzero(real.columns[name].categories.counts()) == len(real))


def _row_key_codec(real: RealRows, name: str) -> TextCodec:
    column = real.columns[name]
    form, _ = fit_form(column.categories, real.person, real.noise, name, time=real.time)
    return TextCodec(form=form, is_numeric=isinstance(column, Numbers))


def _classes(real: RealRows) -> tuple[str | None, Ints, TextCodec]:
    """The label, if the timeline draws it; (rows,) each row's class, a rare one as the commonest; and its codec."""
    name = real.roles.get("label", "")
    if name not in real.columns or real.kinds[name] != "category" or real.is_constant(name):
        return None, np.zeros(len(real), np.int32), TextCodec()
    column = real.columns[name].categories
    null = len(column.levels)  # A missing label is one more class.
    codes = np.where(column.codes < 0, null, column.codes)
    null_is_common = real.noise.are_enough(holders(codes, real.person, null + 1)[null:], "no label")
    is_public = np.append(public_levels(real, name), null_is_common)
    if not is_public.any():
        return None, np.zeros(len(real), np.int32), TextCodec()
    ranked, place = ranked_levels(codes, is_public, real, name)
    texts = [*column.text.to_pylist(), None]
    is_numeric = isinstance(real.columns[name], Numbers)
    return name, place[codes], TextCodec(public=[texts[level] for level in ranked], is_numeric=is_numeric)


def _amount_scores(real: RealRows) -> Floats:
    """(rows,): the normal score of each row's amount, from which shared values get their price levels."""
    name = real.roles.get("amount", "")
    if name not in real.columns or real.kinds[name] != "number":
        return np.zeros(len(real))
    codec = fit_numbers(real.columns[name].values, real.person, real.noise, name)
    return np.asarray(per_row(codec.bins["score"].astype(float), codec.encode(real.columns[name].values), 0))


def _expected_rows(times: TimesModel, moments: Moments) -> int:
    """About how many rows a drawn table has. The real one may have more, as its largest entities are bounded."""
    entities = len(moments.rows.starts) - 1
    single_rows = draw_evenly(times.sizes, max(entities, 2000), np.random.default_rng(0)).mean() * entities
    return round(single_rows + int(np.sum(moments.series != NONE)))


def _smaller_table(share: float) -> str:
    return (
        f"synfid's table has about {share:.0%} of the real table's rows. A few people hold the rest, and no person "
        "may count for much more than the next few. If those are no people, such as a shared or test account, leave "
        "their rows out or check the role `entity`."
    )
