"""A rule at other thresholds: the range in which it stays fit, and whether a threshold that is tuned here holds.

Only the threshold moves. The rule's other conditions still apply.

Values and thresholds are multiplied by -1 for a rule that alerts *below* its threshold. So throughout this module,
a larger value is nearer to alerting, and a larger threshold is stricter.

A rule's `Test` is its comparison of a value with a threshold, and an entity's *peak* is its value nearest to alerting.
A rule is *fit*, or *agrees*, if its measures, such as alerts per row, are within the tolerance of the real ones in each
*scope*: all rows, each class and each segment. A `Family` has those scopes and each rule's tolerance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple, Self

import numpy as np

from ...compiled import Flags, Floats
from ...engine.kernels.arithmetic import TOLERANCE
from ...engine.nodes import Test
from ...engine.rules import Rule
from ...engine.triggers import gated, row_values
from ...results.decision import MeasureName
from ...results.thresholds import ThresholdRange, Transfer
from ...tables.events import Events
from . import sentences
from .agreement import Agreement
from .comparison import cuts, needs_cutting
from .counts import ALL_ROWS, MEASURES, Counts
from .statuses import Family
from .units import unit_of

TARGETS: dict[MeasureName, tuple[float, ...]] = {
    "entity_share": (0.01, 0.05),
    "alerts_per_1000_rows": (1, 10),
    "catch_rate": (0.25, 0.5),
}
"""What thresholds are tuned to: at most so many entities or alerts, or at least such a catch rate."""
_DIGITS = np.arange(100, 1000)
"""A range is checked at every threshold of three significant digits."""
_DECADES = 6
"""A range is sought so many powers of ten to either side of today's threshold."""


class _Ranked(NamedTuple):
    """For one table and scope, the sorted values behind each count. Those beyond a threshold are its count."""

    sizes: tuple[int, int, int]
    """The scope's entities, rows and positives."""
    flagged: Floats
    alerts: Floats
    true_alerts: Floats
    alerting_entities: Floats
    caught_entities: Floats

    def counts(self, limits: Floats) -> Floats:
        """(field of `Counts`, limit): how many values lie above each limit."""
        above = [len(values) - np.searchsorted(values, limits, side="right") for values in self[1:]]
        return np.array(np.broadcast_arrays(*self.sizes, *above), float)


def _ranked(events: Events, test: Test, family: Family) -> list[_Ranked]:
    """For each of the family's scopes, the sorted values that the rule tests on this table."""
    node, sign = gated(test)  # The tested value, which is null where the rule's other conditions fail.
    values = sign * row_values(events, [node])[0].values  # (rows,)
    can_alert = ~np.isnan(values)
    is_positive = family.rarest.rows(events) if family.rarest else np.zeros(len(events), bool)

    def peaks(rows: Flags) -> Floats:
        """Each entity's largest value on these rows."""
        largest = np.full(events.entities, -np.inf)
        np.maximum.at(largest, events.entity.codes[rows], values[rows])
        return largest

    overall_peaks = peaks(can_alert)
    ranked = []
    for scope in family.scopes:
        in_scope, is_member = scope.rows(events), scope.entities(events)
        rows, positives = in_scope & can_alert, in_scope & can_alert & is_positive
        ranked.append(
            _Ranked(
                sizes=(is_member.sum(), in_scope.sum(), (in_scope & is_positive).sum()),
                flagged=np.sort(overall_peaks[is_member]),
                alerts=np.sort(values[rows]),
                true_alerts=np.sort(values[positives]),
                alerting_entities=np.sort(peaks(rows) if scope.column else overall_peaks),
                caught_entities=np.sort(peaks(positives)),
            )
        )
    return ranked


@dataclass(frozen=True)
class Tuning:
    """One rule on both tables, ready to be counted at any threshold."""

    test: Test
    family: Family
    tolerance: float
    real: Sequence[Sequence[_Ranked]]
    """By (draw, scope). A table is one draw, unless it is cut to the other's number of entities."""
    synthetic: Sequence[Sequence[_Ranked]]

    @classmethod
    def of(cls, rule: Rule, test: Test, real: Events, synthetic: Events, family: Family) -> Self:
        """The rule's tested values, ranked in both tables. `test` is the rule's own, worded as it may be shown."""
        entities = min(real.entities, synthetic.entities)

        def draws(events: Events) -> list[list[_Ranked]]:
            is_cut = events.entities > entities and needs_cutting(rule, real, synthetic)
            parts = cuts(events, entities, [rule], family.scopes) if is_cut else [events]
            return [_ranked(part, test, family) for part in parts]

        return cls(test, family, family.tolerances[rule.name], draws(real), draws(synthetic))

    @property
    def _sign(self) -> int:
        """1 for a rule that alerts above its threshold, and -1 for one that alerts below."""
        return 1 if self.test.op.startswith(">") else -1

    def _agreement(self, thresholds: Floats, *, inclusive: bool) -> Agreement:
        """Both tables' measures at each threshold, along the rule axis. If `inclusive`, a value at one alerts."""
        # The engine takes numbers as equal within this margin.
        margin = np.maximum(TOLERANCE * np.abs(thresholds), np.finfo(float).tiny)
        limits = thresholds - margin if inclusive else thresholds + margin

        def counts(draws: Sequence[Sequence[_Ranked]]) -> Counts:
            # Each draw's array is (field of `Counts`, scope, threshold).
            by_draw = [np.stack([scope.counts(limits) for scope in draw], axis=1) for draw in draws]
            return Counts.mean([Counts(*fields) for fields in by_draw])

        return Agreement(counts(self.real), counts(self.synthetic), self.tolerance)

    def range(self, *, is_fit: bool) -> ThresholdRange:
        """The unbroken run of thresholds around today's at which the rule agrees. One that is not fit has none."""
        low = high = None
        if is_fit:
            current = self._sign * self.test.threshold
            thresholds = np.union1d(_round_numbers(self.real[0][ALL_ROWS].alerts, around=current), [current])
            agrees = self._agreement(thresholds, inclusive=self.test.op.endswith("=")).agrees
            # The run ends at the nearest threshold on each side at which the rule does not agree.
            looser = thresholds[~agrees & (thresholds < current)].max(initial=-np.inf)
            stricter = thresholds[~agrees & (thresholds > current)].min(initial=np.inf)
            run = self._sign * thresholds[(looser < thresholds) & (thresholds < stricter)]
            low, high = run.min() + 0.0, run.max() + 0.0  # Adding zero turns -0.0 into 0.0.
        return ThresholdRange(
            quantity=self.test.text,
            unit=unit_of(self.test.value),
            op=self.test.op,
            current=self.test.threshold,
            low=low,
            high=high,
        )

    def transfers(self) -> list[Transfer]:
        """Thresholds that are tuned to each of the `TARGETS` on the synthetic table, and then tried on the real one."""
        tuned = list(self._tuned())
        agreement = self._agreement(np.array([threshold for *_, threshold in tuned]), inclusive=False)
        transfers = []
        for position, (name, target, threshold) in enumerate(tuned):  # In `agreement`, each threshold is a rule.
            cell = ALL_ROWS, position, MEASURES.index(name)
            gap = sentences.worst_gaps(agreement, position, agreement.worst_measures(position), self.family.scopes)
            cannot_tell = agreement.too_rare[position] and not agreement.disagrees[:, position].any()
            if cannot_tell:
                gap += f", but {sentences.too_rare(agreement.real_counts.flagged[ALL_ROWS, position])}"
            transfers.append(
                Transfer(
                    quantity=self.test.text,
                    measure=name,
                    target=target,
                    op=self.test.op[0],  # A tuned threshold is strict: > for >=.
                    threshold=self._sign * threshold + 0.0,  # Adding 0 turns -0.0 into 0.0.
                    synthetic=agreement.synthetic[cell],
                    real=agreement.real[cell],
                    holds=None if cannot_tell else bool(agreement.agrees[position]),
                    gap=gap,
                )
            )
        return transfers

    def _tuned(self) -> Iterator[tuple[MeasureName, float, float]]:
        """Each target that the synthetic table can meet, with a round threshold above which it does."""
        table = self.synthetic[0][ALL_ROWS]
        entities, rows, positives = table.sizes
        # Both ascend: each entity's largest value of what the rule tests, and each row's value.
        peaks, values = (ranked[np.isfinite(ranked)] for ranked in (table.flagged, table.alerts))
        if not len(values):
            return

        for target in TARGETS["entity_share"]:
            yield "entity_share", target, _rounded(_loosest_within(peaks, target * entities), ROUND_CEILING)
        for target in TARGETS["alerts_per_1000_rows"]:
            yield "alerts_per_1000_rows", target, _rounded(_loosest_within(values, target * rows / 1000), ROUND_CEILING)
        for target in TARGETS["catch_rate"]:
            to_catch = int(np.ceil(target * positives))
            if 0 < to_catch <= len(table.true_alerts):
                last_caught = table.true_alerts[-to_catch]  # The values on the rarest class's rows ascend too.
                below_the_last_caught = np.searchsorted(values, last_caught, side="left") - 1
                if below_the_last_caught >= 0:
                    yield "catch_rate", target, _rounded(values[below_the_last_caught], ROUND_FLOOR)


def threshold_flagging(share: float, test: Test, peaks: Floats) -> float:
    """The loosest threshold beyond which at most this share of the entities' peaks lie. NaN if none has a peak."""
    _, sign = gated(test)
    ascending = np.sort(sign * peaks[np.isfinite(peaks)])
    return sign * _loosest_within(ascending, share * len(peaks)) if len(ascending) else np.nan


def _rounded(threshold: float, direction: str) -> float:
    """To three significant digits, since one row's exact value could point to a person."""
    return float(Context(prec=3, rounding=direction).create_decimal(f"{threshold:.12g}"))


def _loosest_within(ascending: Floats, budget: float) -> float:
    """The lowest of these values that has no more than the budget above it."""
    return ascending[max(len(ascending) - 1 - int(budget), 0)]


def _round_numbers(ascending: Floats, *, around: float) -> Floats:
    """The numbers of three significant digits that span these values: only whole ones, if the values are whole."""
    values = ascending[np.isfinite(ascending)]
    if not values.any():
        return np.zeros(1)
    # Not the largest value, which one outlier could put far above all that matters.
    magnitude = abs(around) or np.median(np.abs(values[values != 0]))
    exponent = int(np.clip(np.log10(magnitude), -290, 290))  # So that all the decades stay within a float's range.
    middle = exponent - 2  # The digits run from 100.
    powers = range(middle - _DECADES, middle + _DECADES + 1)
    # Dividing by a power of ten gives the float that the decimal would, and multiplying by its inverse does not.
    decades = [_DIGITS * 10.0**power if power >= 0 else _DIGITS / 10.0**-power for power in powers]
    positive = np.concatenate(decades)
    numbers = np.concatenate([-positive[::-1], [0], positive])

    if (values % 1 == 0).all():
        numbers = numbers[numbers % 1 == 0]
    return numbers[(values[0] <= numbers) & (numbers <= values[-1])]
