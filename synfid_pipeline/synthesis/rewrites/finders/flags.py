"""Turns "one flag of several" into a rewrite."""

import numpy as np

from ....schema.holders import holders
from ....schema.invariants.facts import OneFlag
from ..computed import stand_in
from ..flags import PATTERN, SYMBOLS, OneOf
from .plan import Plan, Proposal, StandIn


def find_flags(plan: Plan) -> None:
    for fact in plan.facts(OneFlag):
        plan.add(_one_of(plan, fact.flags))


def _one_of(plan: Plan, flags: tuple[str, ...]) -> Proposal | None:
    """Propose that the flags are drawn together, as one of the patterns that enough people have.

    A pattern has a symbol for each flag: no, yes or null. Rows with a rarer one get the commonest.
    """
    real = plan.real
    columns = [real.columns[flag] for flag in flags]
    # (rows, flags): positions in `SYMBOLS`.
    symbols = np.column_stack([np.where(column.nulls(), 2, column.values == 1) for column in columns]).astype(np.uint8)
    # Each row's symbols as one string of bytes, which sorts far faster than the rows of a matrix.
    packed = symbols.view(f"V{len(flags)}").ravel()
    distinct, codes, counts = np.unique(packed, return_inverse=True, return_counts=True)
    patterns = ["".join(SYMBOLS[symbol] for symbol in bytes(pattern)) for pattern in distinct]

    is_public = real.noise.are_enough(holders(codes.astype(np.int32), real.person, len(patterns)), "rewrites", flags)
    public = [position for position in np.argsort(-counts, kind="stable") if is_public[position]]
    if not public:
        return None
    label = real.roles.get("label")
    rewrite = OneOf(
        flags=flags,
        patterns=tuple(patterns[position] for position in public),
        still_drawn=label if label in flags else None,
    )
    drawn = StandIn.of_names(np.where(is_public[codes], codes, public[0]), patterns)
    return Proposal(rewrite, [flag for flag in flags if flag != label], [], {stand_in(flags[0], PATTERN): drawn})
