"""Probes: ordinary rules that nobody has written yet.

They are made from the roles, with thresholds from the real table alone, so they are the same for every generator. The
share of them on which a table agrees estimates how a rule written tomorrow will fare. Nothing may be calibrated on
them, or that estimate would flatter.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ..compiled import Floats
from ..engine.rules import Rule, load_rules
from ..engine.triggers import beyond, run_rules
from ..results.decision import Probes
from ..tables.events import Events
from .agreement import SOLID_ENTITIES, Agreement
from .counts import ALERTS_PER_ROW, ALL_ROWS, ENTITY_SHARE

MOST_PROBES = 60
WINDOWS = ("20m", "2d", "2h", "14d", "12h", "5d", "45d")
"""Short and long take turns. None is a usual choice, so that a probe is hardly ever a rule of the team's."""
_QUANTITIES = 36
"""So many pairs of a form and a window are computed. Further thresholds on one cost next to nothing."""
_SHARES_FLAGGED = (0.02, 0.15, 0.06, 0.3)
"""The shares of the real entities at which thresholds are aimed."""
_AIMED_ENTITIES, _LARGEST_SHARE = 50, 0.4
"""A probe is aimed at no fewer entities than the first, and dropped if it flags more than the second."""


class Probe(NamedTuple):
    """A rule, as a rule file would give it."""

    window: str
    when: str


def probes_for(real: Events) -> list[Probe]:
    """Up to `MOST_PROBES` probes that suit the real table. A table of under 50 entities has none."""
    forms = list(_forms(real))
    # Every form gets one window before any gets a second.
    templates = [
        Probe(WINDOWS[(position + turn) % len(WINDOWS)], form)
        for turn in range(len(WINDOWS))
        for position, form in enumerate(forms)
    ][:_QUANTITIES]
    rules = as_rules([_with_threshold(template, 1) for template in templates], real.schema.roles)

    choices: list[list[Probe]] = []
    seen_peaks = set()
    for position, (template, rule, triggers) in enumerate(zip(templates, rules, run_rules(real, rules), strict=True)):
        assert rule.test and triggers.peak is not None, f"{template} has no threshold"
        # Where times are dates, all windows under a day are one and the same.
        if triggers.peak.tobytes() not in seen_peaks:
            seen_peaks.add(triggers.peak.tobytes())
            shares = np.roll(_SHARES_FLAGGED, -position)
            choices.append([_with_threshold(template, at) for at in _thresholds(triggers.peak, rule.test.op, shares)])

    # Every quantity gets one threshold before any gets a second.
    in_turn = [probes[turn] for turn in range(len(_SHARES_FLAGGED)) for probes in choices if turn < len(probes)]
    return in_turn[:MOST_PROBES]


def as_rules(probes: Sequence[Probe], roles: dict[str, str]) -> list[Rule]:
    """The probes parsed as rules named `probe_0` and so on. `roles` gives each role's column."""
    entries = [{"name": f"probe_{position}", **probe._asdict()} for position, probe in enumerate(probes)]
    return load_rules(entries, roles, Path()).active if entries else []


def probe_rules(real: Events) -> list[Rule]:
    """The real table's probes, ready to run. Two rules are the same if their `when.key` is."""
    return as_rules(probes_for(real), real.schema.roles)


def _with_threshold(template: Probe, threshold: float) -> Probe:
    return template._replace(when=template.when.format(f"{threshold:.12g}"))


def _forms(real: Events) -> Iterator[str]:
    """Conditions on one entity's history that the roles allow, with {} for the threshold.

    As in a team's book, some count rows in a window, and others pick out one large payment in unusual circumstances.
    The mix was tuned on the simulator and the retail orders. `benchmarks/probes.py` checks it.
    """
    roles = real.schema.roles
    has_amounts = real.schema.kinds.get(roles.get("amount", "")) == "number"
    amounts = real.role("amount").values if has_amounts else np.empty(0)
    amounts = amounts[np.isfinite(amounts)]
    if len(amounts):
        small, large = (f"{amount:.2g}" for amount in np.quantile(amounts, [0.25, 0.85]))
        yield "sum(amount) > {}"
        yield "count(past=True) == 0 and amount > {}"
        yield "std(amount) > {}"
        yield "mean(amount, past=True) > 0 and amount / mean(amount, past=True) > {}"
        yield f"count(where=amount > {large}) > {{}}"
        yield f"count(where=amount < {small}) > {{}}"
        yield "(hour() < 11 or hour() >= 18) and mean(amount) > {}"
        yield "weekday() >= 4 and max(amount) > {}"
        for role in ("merchant", "device", "counterparty"):
            if role in roles:
                yield f"count(by=[entity, {role}], past=True) == 0 and amount > {{}}"

    yield "count() > {}"
    yield "count() > 2 and since_previous() < {}"
    yield "count(where=hour() < 10 or hour() >= 19) > {}"
    for role in ("merchant", "device", "ip", "country", "payment_method", "counterparty"):
        if role in roles:
            yield f"distinct({role}) > {{}}"
    if "merchant" in roles:
        yield "count(by=[entity, merchant]) > {}"
    if "failed" in roles:
        yield "count(where=failed) > {}"
    if "latitude" in roles and "longitude" in roles:
        yield "km(previous(latitude), previous(longitude), latitude, longitude) > {}"


def _thresholds(peaks: Floats, op: str, shares: Floats) -> list[float]:
    """Round thresholds that flag about these shares of the entities, without those that flag too few or too many.

    Args:
        peaks: Each entity's value nearest to triggering, or NaN.
    """
    ascending = np.sort(peaks[np.isfinite(peaks)])
    likeliest_first = ascending[::-1] if op == ">" else ascending
    most = _LARGEST_SHARE * len(peaks)
    by_entities_flagged: dict[int, float] = {}
    for share in shares:
        aim = int(min(max(share * len(peaks), _AIMED_ENTITIES), most))
        if aim < len(likeliest_first):
            threshold = float(f"{likeliest_first[aim]:.2g}")
            flagged = int(beyond(peaks, op, threshold).sum())
            if SOLID_ENTITIES <= flagged <= most:
                by_entities_flagged.setdefault(flagged, threshold)
    return list(by_entities_flagged.values())


def score(agreement: Agreement) -> Probes:
    """The shares of the probes that are within tolerance over all rows, and that are fit.

    `agreement` holds a synthetic table's figures against the real ones, with the probes as its rules.
    """
    probes = len(agreement.agrees)
    if not probes:
        return Probes(rules=0, within_tolerance=None, fit=None)
    over_all_rows = agreement.within_tolerance[ALL_ROWS][:, [ENTITY_SHARE, ALERTS_PER_ROW]].all(axis=1)
    return Probes(rules=probes, within_tolerance=over_all_rows.mean(), fit=agreement.agrees.mean())


def mean(tables: Sequence[Probes]) -> Probes | None:
    """The mean of a generator's tables' scores, or None without any.

    Pooling their counts would average the noise away, and flatter.
    """
    if not tables or not tables[0].rules:
        return tables[0] if tables else None
    return Probes(
        rules=tables[0].rules,
        within_tolerance=fmean(table.within_tolerance or 0 for table in tables),
        fit=fmean(table.fit or 0 for table in tables),
    )
