"""The real table's invariants, which the generator keeps and the judge checks.

`@Step` makes a function a cached step, read by `.get(work)`; its description says what it returns.
"""

import logging

from ...schema.invariants.discovery import discover
from ...schema.invariants.invariant import INVARIANTS, Invariant
from ...store.cache import Codec
from ...store.entries import digest
from ..step import Step, Work
from .real import real_events


@Step(
    "real",
    "One row per invariant: a condition that the real rows keep, with the share that break it.",
    Codec(lambda found: INVARIANTS.dump_python(found, mode="json"), INVARIANTS.validate_python),
    reads=[real_events],
    settings=lambda work: {"the invariants": digest([work.method.invariants, sorted(work.method.not_invariants)])},
)
def invariants(work: Work) -> list[Invariant]:
    logging.getLogger("synfid").info("Finding the invariants")
    return discover(real_events.get(work), work.method.invariants, work.method.not_invariants)
