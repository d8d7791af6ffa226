"""Runs the suspects' experiments on one pair of tables, each for all the rules that it bears on at once.

A `Gap` is one rule's difference between two tables, in one figure. A pair is the reference, which is the real table or
its rows under assigned entities, and the synthetic table. A *search* yields `Suspect`s: faults that the tables show
signs of. Each has *trials*, changes to either table, and explains the share of a gap that a trial closes.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ...engine.triggers import run_rules
from ...results.diagnosis import Cause
from ...streams import seeded
from ...tables.events import Events
from ..decision.counts import MEASURES, Alerts, count
from .findings import ENOUGH, Gap
from .sides import Pair, SideBySide
from .suspects import LAST_RESORTS
from .suspects.suspect import Change, Search, Suspect, Trial

# Shares of a gap. Higher ones run more experiments and name more symptoms. `benchmarks/causes.py` checks them.
MOST = 0.5
"""A cause of this much goes before the later suspects, which may be its symptoms, and spares the last resorts."""
_SETTLED = 0.75
"""With a cause of this much, no later suspect is tried."""
LEEWAY = 0.25
"""How far an experiment may overshoot, and how far a sample's gap may be from the whole tables'."""

_REFERENCE, _SYNTHETIC = 0, 1
"""Positions in a pair of tables."""
Figures = dict[Gap, float]
"""One table's figure for each gap, in that gap's rule, scope and measure."""


def closed(before: float, after: float) -> float:
    """The share of a gap that an experiment closes, 1 - |after / before|, from the differences before and after it.

    It is 0 if the experiment moves away, overshoots by more than `LEEWAY`, or leaves no figure.
    """
    remaining = after / before if before else np.nan
    return 1 - abs(remaining) if -LEEWAY <= remaining < 1 else 0


class Casebook:
    """The causes found so far for each of the `gaps`. Of one cause and column, the best experiment is kept."""

    def __init__(self, gaps: Sequence[Gap]) -> None:
        self.gaps = gaps
        self._causes: dict[Gap, dict[tuple[str, str | None], Cause]] = {gap: {} for gap in gaps}

    def causes_of(self, gap: Gap) -> list[Cause]:
        """The causes that are recorded for a gap, in the order in which they were first found."""
        return list(self._causes.get(gap, {}).values())

    def unsettled(self, gaps: Iterable[Gap], share: float = _SETTLED) -> list[Gap]:
        """The gaps of which no single cause explains this share yet."""
        return [gap for gap in gaps if all(cause.share < share for cause in self.causes_of(gap))]

    def record(self, gap: Gap, suspect: Suspect, *, share: float, outcome: str, remedy: str) -> None:
        """Notes that the suspect explains this `share` of the gap. `outcome` tells the experiment in words."""
        key = suspect.cause, suspect.column
        earlier = self._causes[gap].get(key)
        if earlier is None or earlier.share < share:
            self._causes[gap][key] = Cause(
                cause=suspect.cause,
                column=suspect.column,
                share=share,
                title=suspect.title,
                evidence=f"{suspect.sign} {outcome}",
                remedy=remedy,
            )


class Lab:
    """Tries suspects on one pair of tables, and records in the casebook what each explains."""

    def __init__(self, tables: SideBySide, pair: Pair, gaps: Sequence[Gap], casebook: Casebook) -> None:
        """Runs no rule yet.

        Args:
            tables: Where the signs of faults are looked for.
            pair: What the experiments change: the same tables, a sample of them or some of their columns.
            gaps: All that may be tried here. Either all their rules are across entities, or none is.
        """
        self._tables = tables
        self._given_pair = pair
        self._gaps = gaps
        self._casebook = casebook

    def difference(self, gap: Gap) -> float:
        """The synthetic figure less the reference's, on this lab's tables before any experiment."""
        return self._before[_SYNTHETIC][gap] - self._before[_REFERENCE][gap]

    def search(self, searches: Iterable[Search], gaps: Sequence[Gap]) -> None:
        """Runs each search in turn, for those of the gaps that the earlier ones have not settled."""
        for search in searches:
            open_gaps = self._casebook.unsettled(gaps, MOST if search in LAST_RESORTS else _SETTLED)
            if not open_gaps:
                continue
            for suspect in search(self._tables, open_gaps):
                self._run_trials(suspect)
                self._blame_wider_noise(suspect)

    @cached_property
    def _pair(self) -> Pair:
        """The tables that experiments start from."""
        return self._comparable(self._given_pair)

    @cached_property
    def _before(self) -> list[Figures]:
        """The reference's figures and the synthetic table's, before any experiment."""
        return [_figures(events, self._gaps) for events in self._pair]

    def _comparable(self, pair: Pair) -> Pair:
        """The pair thinned to one size if this lab's rules are across entities, and otherwise as it is."""
        return self._tables.equalised(*pair) if self._gaps[0].across_entities else pair

    def _run_trials(self, suspect: Suspect) -> None:
        """Runs each of the suspect's trials, and records it as a cause of each gap that one closes enough of."""
        repaired: set[Gap] = set()
        for trial in suspect.trials:
            # A gap that goes the other way on this lab's tables cannot be explained on them.
            gaps = [
                gap for gap in self._casebook.unsettled(suspect.gaps) if self.difference(gap) * gap.generator_part > 0
            ]
            if not gaps:
                continue
            # By side, each gap's figure once the trial has changed that table. A side that it leaves alone is missing.
            changed = self._after(trial, suspect, gaps)
            reference, synthetic = (changed.get(side, self._before[side]) for side in (_REFERENCE, _SYNTHETIC))

            for gap in gaps:
                share = closed(self.difference(gap), synthetic[gap] - reference[gap])
                if share < ENOUGH:
                    continue
                if trial.is_repair and share >= MOST:
                    repaired.add(gap)
                remedy = suspect.remedy
                if suspect.remedy_if_repair_fails and gap not in repaired:
                    remedy = suspect.remedy_if_repair_fails
                moves = " and ".join(self._move(gap, side, figures[gap]) for side, figures in changed.items())
                outcome = f"{trial.action} takes {moves}. That accounts for {share:.0%} of {gap.kind.gap_name}."
                self._casebook.record(gap, suspect, share=share, outcome=outcome, remedy=remedy)

    def _after(self, trial: Trial, suspect: Suspect, gaps: Sequence[Gap]) -> dict[int, Figures]:
        """The figures of each table that the trial changes, by its position in the pair, the synthetic one first."""

        def apply(change: Change | None, side: int) -> Events:
            table, other = self._pair[side], self._pair[1 - side]
            if not change:
                return table
            table = change(table, other, seeded(side, suspect.cause, suspect.column))
            # Where entities are assigned class by class, other labels make other entities.
            changes_label = suspect.column is not None and suspect.column == self._tables.label
            return self._tables.kind.regrouped(table) if changes_label else table

        pair = self._comparable((apply(trial.reference, _REFERENCE), apply(trial.synthetic, _SYNTHETIC)))
        changed = [side for side in (_SYNTHETIC, _REFERENCE) if pair[side] is not self._pair[side]]
        return {side: _figures(pair[side], gaps) for side in changed}

    def _move(self, gap: Gap, side: int, after: float) -> str:
        """How one table's figure moved, such as "this table from 12% to about 4%"."""
        # A sample's figures are put on the finding's scale, so that a diagnosis has one figure for each table.
        scaled = gap.reference + (after - self._before[_REFERENCE][gap]) * gap.generator_part / self.difference(gap)
        if side == _SYNTHETIC:
            return f"this table from {gap.show(gap.matched)} to about {gap.show(scaled)}"
        return f"{gap.kind.reference_name} from {gap.show(gap.reference)} to about {gap.show(scaled)}"

    def _blame_wider_noise(self, suspect: Suspect) -> None:
        """Records the suspect as the cause of each gap that lies within the noise only as the fault widens it."""
        factor = suspect.noise_factor
        for gap in self._casebook.unsettled(suspect.gaps):
            if gap.band < abs(gap.generator_part) < factor * gap.band:
                outcome = f"So few distinct ones widen the noise {factor:.2g} times, which covers the gap."
                self._casebook.record(gap, suspect, share=1, outcome=outcome, remedy=suspect.remedy)


def _figures(events: Events, gaps: Sequence[Gap]) -> Figures:
    """Runs the gaps' rules on a table."""
    triggers = dict(zip(gaps, run_rules(events, [gap.rule for gap in gaps], alerts=True), strict=True))
    figures: Figures = {}
    for scope in {gap.scope for gap in gaps}:
        in_scope = [gap for gap in gaps if gap.scope == scope]
        alerts = Alerts(events, [triggers[gap] for gap in in_scope])
        (measures,) = count(alerts, [scope], in_scope[0].rarest).measures()  # (rule, measure)
        for position, gap in enumerate(in_scope):
            figures[gap] = float(measures[position, MEASURES.index(gap.measure)])
    return figures
