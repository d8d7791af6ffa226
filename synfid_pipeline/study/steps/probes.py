"""What stands beside the verdict: the probes, which are ordinary rules made from the real table, and the detector.

`@Step` makes a function a cached step, read by `.get(work)`; its description says what it returns. `Work` holds the
project and the *partition*, one generator and seed. A *scope* is all rows, a class or a segment.
"""

import logging
from collections.abc import Sequence
from itertools import compress

import numpy as np

from ...engine.rules import Rule
from ...evaluation.decision import probes
from ...evaluation.decision.detector import detecting
from ...evaluation.metrics.scopes import rarest_class
from ...results.decision import Detector, Probes
from ...store.cache import ARRAY, typed
from ..step import Step, Work
from . import whole
from .real import real_events, scopes, segments
from .synthetic import assigned_synthetic, with_entities


def _turned_on(work: Work) -> bool:
    return work.method.probes


@Step(
    "decision",
    "One row per probe: an ordinary rule, with a threshold that suits the real table.",
    typed(list[probes.Probe]),
    reads=[real_events],
    needed=_turned_on,
)
def probe_book(work: Work) -> list[probes.Probe]:
    logging.getLogger("synfid").info("Choosing the probes")
    return probes.probes_for(real_events.get(work))


def _probe_rules(work: Work) -> list[Rule]:
    """The probes, parsed as rules that the engine can run."""
    return work.cache.once("probes", lambda: probes.as_rules(probe_book.get(work), work.method.columns))


@Step(
    "decision",
    "One row per scope and probe: its alerts and entities on the real table.",
    ARRAY,
    reads=[probe_book],
    settings=segments,
    needed=_turned_on,
)
def real_probes(work: Work) -> np.ndarray:
    real = real_events.get(work)
    return probes.counts_of(real, _probe_rules(work), scopes(work), rarest_class(real))


@Step(
    "decision",
    "One row per scope and probe: its alerts and entities on this table, beside the real ones.",
    ARRAY,
    reads=[real_probes, assigned_synthetic],
    settings=segments,
    needed=_turned_on,
)
def synthetic_probes(work: Work) -> np.ndarray:
    logging.getLogger("synfid").info("Running the probes")
    real, rules = real_events.get(work), _probe_rules(work)
    if rules and whole.in_shards(work):
        return whole.probe_counts(work, rules)
    return probes.counts_beside(
        real, real_probes.get(work), with_entities(work), rules, scopes(work), rarest_class(real)
    )


def probes_of(work: Work) -> Probes | None:
    """How the partition's table fares on the probes. None where they are turned off."""
    if not _turned_on(work):
        return None
    # A table may be calibrated on the team's rules, so a probe that is one of them says nothing of new rules.
    team_rules = {rule.when.key for rule in work.rules.active}
    is_new = np.array([probe.when.key not in team_rules for probe in _probe_rules(work)], bool)
    new_probes = list(compress(probe_book.get(work), is_new))
    return probes.score(new_probes, synthetic_probes.get(work)[..., is_new], work.method.tolerance)


@Step(
    "decision",
    "One row: how well a classifier tells this table's histories and rows from real ones, and by what.",
    typed(Detector),
    reads=[assigned_synthetic],
    needed=_turned_on,
)
def detector(work: Work) -> Detector:
    logging.getLogger("synfid").info("Running the detector")
    return detecting.detect(real_events.get(work), with_entities(work))


def detector_of(tables: Sequence[Work]) -> Detector | None:
    """The detector's mean over the tables of these partitions. None where the probes are turned off."""
    return detecting.mean([detector.get(table) for table in tables if _turned_on(table)])
