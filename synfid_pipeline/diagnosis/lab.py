"""Runs the suspects' experiments on one pair of tables, each for all the rules that it bears on at once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..assignment import seeded
from ..decision.counts import MEASURES, Alerts, counts, fractions, values
from ..engine.triggers import Triggers, run_rules
from ..results.diagnosis import Cause
from ..tables.events import Events
from .findings import ENOUGH, Gap
from .sides import Tables
from .suspects import LAST_RESORTS, Change, Search, Suspect, Trial

MOST = 0.5
"""A cause of this much of a gap goes before the later suspects, which may be its symptoms."""
_SETTLED = 0.75
"""With this much, they are not even tried."""
LEEWAY = 0.25
"""As a share of the gap, how far an experiment may overshoot, and how far a sample may be from the whole."""
Found = dict[Gap, dict[tuple[str, str | None], Cause]]
"""By cause and column."""


def closed(before: float, after: float) -> float:
    """The share of a gap that an experiment closes: none if it moves away, overshoots or leaves no figure."""
    left = after / before if before else np.nan
    return 1 - abs(left) if -LEEWAY <= left < 1 else 0


def unsettled(gaps: Iterable[Gap], found: Found, share: float = _SETTLED) -> list[Gap]:
    return [gap for gap in gaps if all(cause.share < share for cause in found[gap].values())]


def _figures(events: Events, gaps: Sequence[Gap]) -> dict[Gap, float]:
    def figure(gap: Gap, triggers: Triggers) -> float:
        sums = counts(Alerts(events, [triggers]), [gap.scope], gap.rarest, np.zeros(events.entities, np.int8), 1)
        return float(values(fractions(sums))[0, 0, 0, MEASURES.index(gap.measure)])

    tables = run_rules(events, [gap.rule for gap in gaps], alerts=True)
    return {gap: figure(gap, triggers) for gap, triggers in zip(gaps, tables, strict=True)}


class Lab:
    """The gaps are all of rules within entities, or all of rules across them."""

    def __init__(self, tables: Tables, gaps: Sequence[Gap]) -> None:
        self._given, self._gaps = tables, gaps

    @cached_property
    def _tables(self) -> Tables:
        both = self._equalised(*self._given.both)
        return self._given if both == self._given.both else replace(self._given, reference=both[0], synthetic=both[1])

    def _equalised(self, reference: Events, synthetic: Events) -> tuple[Events, Events]:
        """Rules across entities depend on how many there are."""
        kind = self._given.kind
        fewer, more = sorted(map(kind.size, (reference, synthetic)))
        if not self._gaps[0].across or fewer > 0.98 * more:
            return reference, synthetic
        return kind.thinned(reference, fewer, seeded(0, "cut")), kind.thinned(synthetic, fewer, seeded(0, "cut"))

    @cached_property
    def _before(self) -> list[dict[Gap, float]]:
        return [_figures(events, self._gaps) for events in self._tables.both]

    def width(self, gap: Gap) -> float:
        return self._before[1][gap] - self._before[0][gap]

    def search(self, searches: Iterable[Search], gaps: Sequence[Gap], found: Found) -> None:
        for search in searches:
            left = unsettled(gaps, found, MOST if search in LAST_RESORTS else _SETTLED)
            for suspect in search(self._tables, left) if left else ():
                for trial in suspect.trials:
                    if chosen := [gap for gap in unsettled(suspect.gaps, found) if self.width(gap) * gap.width > 0]:
                        self._try(suspect, trial, chosen, found)
                for gap in unsettled(suspect.gaps, found):
                    if gap.band < abs(gap.width) < suspect.noise * gap.band:
                        text = f"So few distinct ones widen the noise {suspect.noise:.2g} times, which covers the gap."
                        _note(found, gap, suspect, 1, text)

    def _try(self, suspect: Suspect, trial: Trial, gaps: list[Gap], found: Found) -> None:
        given, kind = self._tables.both, self._tables.kind

        def side_after(side: int, change: Change | None) -> Events:
            if not change:
                return given[side]
            events = change(given[side], given[1 - side], seeded(side, suspect.cause, suspect.column))
            return kind.regrouped(events) if suspect.column and suspect.column == self._tables.label else events

        changed = self._equalised(side_after(0, trial.reference), side_after(1, trial.synthetic))
        moved = [side for side in (1, 0) if changed[side] is not given[side]]
        after = [_figures(changed[side], gaps) if side in moved else self._before[side] for side in (0, 1)]
        for gap in gaps:
            if (share := closed(self.width(gap), after[1][gap] - after[0][gap])) >= ENOUGH:
                # A sample's figures are put on the finding's scale, so that a diagnosis has one figure for each side.
                ends = gap.reference, gap.matched
                scaled = [ends[0] + (own[gap] - self._before[0][gap]) * gap.width / self.width(gap) for own in after]
                moves = " and ".join(
                    f"{(kind.reference_name, 'this table')[side]} from {gap.show(ends[side])} to about "
                    + gap.show(scaled[side])
                    for side in moved
                )
                text = f"{trial.action} takes {moves}. That accounts for {share:.0%} of {kind.gap_name}."
                _note(found, gap, suspect, share, text)


def _note(found: Found, gap: Gap, suspect: Suspect, share: float, text: str) -> None:
    key = suspect.cause, suspect.column
    if key not in found[gap] or found[gap][key].share < share:
        found[gap][key] = Cause(
            cause=suspect.cause, column=suspect.column, share=share, title=suspect.title,
            evidence=f"{suspect.sign} {text}", remedy=suspect.remedy,
        )  # fmt: skip
