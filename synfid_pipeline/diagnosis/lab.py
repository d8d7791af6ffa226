"""Runs the suspects' experiments on one pair of tables, each for all the rules that it bears on at once."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ..assignment import seeded
from ..decision.counts import MEASURES, Alerts, count
from ..engine.triggers import run_rules
from ..results.diagnosis import Cause
from ..tables.events import Events
from .findings import ENOUGH, Gap
from .sides import Pair, SideBySide
from .suspects import LAST_RESORTS
from .suspects.suspect import Change, Search, Suspect, Trial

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
    triggers = dict(zip(gaps, run_rules(events, [gap.rule for gap in gaps], alerts=True), strict=True))
    figures: dict[Gap, float] = {}
    for scope in {gap.scope for gap in gaps}:
        own = [gap for gap in gaps if gap.scope == scope]
        measures = count(Alerts(events, [triggers[gap] for gap in own]), [scope], own[0].rarest).measures()[0]
        figures |= {gap: float(measures[i, MEASURES.index(gap.measure)]) for i, gap in enumerate(own)}
    return figures


class Lab:
    """The suspects come from `tables`, and are tried on `pair`. All the rules lie within entities, or none does."""

    def __init__(self, tables: SideBySide, pair: Pair, gaps: Sequence[Gap]) -> None:
        self._tables, self._given, self._gaps = tables, pair, gaps

    def _equalised(self, *pair: Events) -> Sequence[Events]:
        return self._tables.equalised(*pair) if self._gaps[0].across else pair

    @cached_property
    def _pair(self) -> Sequence[Events]:
        return self._equalised(*self._given)

    @cached_property
    def _before(self) -> list[dict[Gap, float]]:
        return [_figures(events, self._gaps) for events in self._pair]

    def width(self, gap: Gap) -> float:
        return self._before[1][gap] - self._before[0][gap]

    def search(self, searches: Iterable[Search], gaps: Sequence[Gap], found: Found) -> None:
        for search in searches:
            left = unsettled(gaps, found, MOST if search in LAST_RESORTS else _SETTLED)
            for suspect in search(self._tables, left) if left else ():
                repaired: set[Gap] = set()
                for trial in suspect.trials:
                    if chosen := [gap for gap in unsettled(suspect.gaps, found) if self.width(gap) * gap.width > 0]:
                        self._try(suspect, trial, chosen, found, repaired)
                for gap in unsettled(suspect.gaps, found):
                    if gap.band < abs(gap.width) < suspect.noise_factor * gap.band:
                        factor = suspect.noise_factor
                        text = f"So few distinct ones widen the noise {factor:.2g} times, which covers the gap."
                        _note(found, gap, suspect, 1, text, suspect.remedy)

    def _try(self, suspect: Suspect, trial: Trial, gaps: list[Gap], found: Found, repaired: set[Gap]) -> None:
        given, kind = self._pair, self._tables.kind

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
                if trial.is_repair and share >= MOST:
                    repaired.add(gap)
                remedy = suspect.remedy if gap in repaired else suspect.remedy_if_repair_fails or suspect.remedy
                _note(found, gap, suspect, share, text, remedy)


def _note(found: Found, gap: Gap, suspect: Suspect, share: float, text: str, remedy: str) -> None:
    key = suspect.cause, suspect.column
    if key not in found[gap] or found[gap][key].share < share:
        found[gap][key] = Cause(
            cause=suspect.cause, column=suspect.column, share=share, title=suspect.title,
            evidence=f"{suspect.sign} {text}", remedy=remedy,
        )  # fmt: skip
