"""The probes: ordinary rules made from the real table, and how each synthetic table fares on them.

`@Step` makes a function a cached step, read by `.get(work)`; its description says what it returns. `Work` holds the
project and the *partition*, one generator and seed. A *scope* is all rows, a class or a segment.
"""

import logging

import numpy as np

from ...decision import probes
from ...decision.agreement import Agreement
from ...decision.counts import Alerts, Counts, count
from ...engine.rules import Rule
from ...metrics.scopes import rarest_class
from ...results.decision import Probes
from ...tables.events import Events
from ..cache import ARRAY, typed
from ..step import Step, Work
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


def _counts(work: Work, events: Events) -> np.ndarray:
    """(quantity, scope, probe): the probes' `Counts` on this table, as one array."""
    alerts = Alerts.of(events, _probe_rules(work))
    return count(alerts, scopes(work), rarest_class(real_events.get(work))).to_array()


@Step(
    "decision",
    "One row per scope and probe: its alerts and entities on the real table.",
    ARRAY,
    reads=[probe_book],
    settings=segments,
    needed=_turned_on,
)
def real_probes(work: Work) -> np.ndarray:
    return _counts(work, real_events.get(work))


@Step(
    "decision",
    "One row per scope and probe: its alerts and entities on this table.",
    ARRAY,
    reads=[probe_book, assigned_synthetic],
    settings=segments,
    needed=_turned_on,
)
def synthetic_probes(work: Work) -> np.ndarray:
    logging.getLogger("synfid").info("Running the probes")
    return _counts(work, with_entities(work))


def probes_of(work: Work) -> Probes | None:
    """How the partition's table fares on the probes. None where they are turned off."""
    if not _turned_on(work):
        return None
    # A table may be calibrated on the team's rules, so a probe that is one of them says nothing of new rules.
    team_rules = {rule.when.key for rule in work.rules.active}
    is_new = np.array([probe.when.key not in team_rules for probe in _probe_rules(work)], bool)
    real, synthetic = (Counts(*step.get(work)[..., is_new]) for step in (real_probes, synthetic_probes))
    return probes.score(Agreement(real, synthetic, work.method.tolerance))
