"""One generator's evidence, in the order in which the page shows it.

`Content` is all that the page is made from. A `Standing` is a generator's row of the leaderboard, over all seeds, and
a `Scorecard` one seed's results. A *layer* is a group of metrics on one aspect of a table, such as its times.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from ..config.method import Partition
from ..decision.agreement import ROUNDING
from ..metrics.noise import NO_RATIO
from ..results.decision import Caution, Decision, Measure, MeasureName, Queue, Reason
from ..results.diagnosis import Plots
from ..results.scores import MetricScore
from ..results.summary import Scorecard, Standing
from ..tables.events import ALL
from . import answer, wording
from .content import Content

_MOST_CELLS = 4000
"""Past this many measures, a generator's tables keep only the scopes in which something is off."""
_SEVERITY = {"off": 0, "unchecked": 1, "fit": 2}


class Remark(NamedTuple):
    """A caution, or a metric that is degraded."""

    text: str
    meaning: str
    caution: Caution | None = None
    metric: MetricScore | None = None
    seed: int | None = None


def _what_a_difference_means(metric: MetricScore) -> str:
    """A sentence on what a difference in this metric means for the team or, failing one, in its layer."""
    return wording.METRICS.get(metric.part_of or metric.name, wording.LAYERS[metric.layer].meaning)


@dataclass(frozen=True)
class Section:
    content: Content
    row: Standing
    anchor: str
    """Its id in the page, and the start of the ids of its parts."""
    plotted: bool
    """Whether the page has room for this generator's plots."""
    recommended: bool
    """The answer says to use one of this generator's tables."""

    @cached_property
    def results(self) -> list[Scorecard]:
        return answer.results_of(self.content.summary, self.row)

    @cached_property
    def shown(self) -> Scorecard:
        """The table behind the plots: the one to use, if the generator serves at all."""
        return answer.best_table(self.content.summary, self.row)

    def plots(self, seed: int) -> Plots | None:
        """The figures from which one seed's plots are drawn, or None if this generator gets no plots."""
        return self.content.plots[Partition(self.row.generator, seed)] if self.plotted else None

    @cached_property
    def decisions(self) -> dict[str, Decision]:
        """For each rule, the worst first, the decision whose status and gap the page quotes.

        That is the answer's for the recommended generator, so that a rule has one gap wherever a reader looks.
        """
        if self.recommended:
            decisions = answer.deciding(self.row, self.shown)
        else:
            decisions = dict.fromkeys(self.row.decision.rules, self.row.decision)

        def worst_first(name: str) -> tuple[int, float]:
            gap = decisions[name].gaps[name].gap
            return _SEVERITY[decisions[name].rules[name]], -abs(float("inf") if gap is None else gap)

        return {name: decisions[name] for name in sorted(decisions, key=worst_first)}

    def against_tolerance(self, rule: str) -> str:
        """Whether the rule's quoted gap is within its tolerance, which an unchecked rule's may or may not be."""
        gap, tolerance = self.decisions[rule].gaps[rule].gap, self.content.tolerances[rule]
        if gap is None:
            return "not measurable against the tolerance"
        side = "within" if abs(gap) <= ROUNDING * tolerance else "beyond"
        return f"{side} the tolerance of {100 * tolerance:g}%"

    @property
    def warnings(self) -> dict[str, list[int]]:
        """With the seeds that give each. A metric without a ratio says so itself."""
        texts = (text for result in self.results for text in result.warnings if NO_RATIO not in text)
        return {text: [result.seed for result in self.results if text in result.warnings] for text in texts}

    @property
    def leaks(self) -> list[Reason]:
        return [reason for reason in self.row.decision.reasons if reason.kind == "copying"]

    @cached_property
    def reasons(self) -> dict[str, Reason]:
        """One for each rule that is off, the worst first."""
        return answer.reason_by_rule(self.row.decision)

    @cached_property
    def causes(self) -> list[list[answer.Explained]]:
        """For each cause, the rules that it explains, each from the first seed that shows it."""
        causes = []
        for group in answer.causes_of(self.content.summary, self.row):
            by_rule: dict[str, answer.Explained] = {}
            for explained in group:
                by_rule.setdefault(explained.diagnosis.rule, explained)
            causes.append(list(by_rule.values()))
        return causes

    def causes_for(self, rule: str) -> Iterator[tuple[int, answer.Explained]]:
        """Each with its place in `causes`."""
        for position, group in enumerate(self.causes):
            yield from ((position, explained) for explained in group if explained.diagnosis.rule == rule)

    @cached_property
    def cautions(self) -> list[Remark]:
        """A remark for each of the decision's cautions. The unchecked rules make one together."""
        metrics = {
            (result.seed, metric.layer, metric.name): metric for result in self.results for metric in result.metrics
        }
        remarks = []
        for caution in answer.cautions_of(self.row):
            if caution.layer and caution.metric and caution.seed is not None:
                metric = metrics[caution.seed, caution.layer, caution.metric]
                remarks.append(Remark(caution.text, _what_a_difference_means(metric), caution, metric, caution.seed))
            else:
                remarks.append(Remark(caution.text, wording.CAUTIONS.get(caution.kind, ""), caution))
        unchecked = self.row.decision.named("unchecked")
        if unchecked:
            text = f"It is unchecked for {wording.some(unchecked, len(unchecked))}. Each rule below gives its gap."
            remarks.append(Remark(text, wording.CAUTIONS["unchecked"]))
        return remarks

    def degraded(self, layer: str) -> list[Remark]:
        """A layer's metrics that are beyond noise with any seed, each once."""
        remarks: dict[str, Remark] = {}
        for result in self.results:
            for metric in result.metrics:
                if metric.layer == layer and metric.difference and metric.name not in remarks:
                    remarks[metric.name] = Remark(
                        metric.difference.text, _what_a_difference_means(metric), None, metric, result.seed
                    )
        return list(remarks.values())

    def state(self, layer: str) -> str:
        """How a layer fares, in words.

        Its verdict spends 5% by itself, so one that is degraded and no caution may well be chance.
        """
        if layer == "copying" and self.row.decision.copies:
            return "leaks"
        if any(caution.layer == layer for caution in self.row.decision.cautions):
            return "caution"
        return "borderline" if self.degraded(layer) else self.row.layers[layer].verdict

    @property
    def queues(self) -> dict[str, Queue]:
        """By action, with means over the seeds."""
        queues = {}
        for action, queue in self.shown.actions.items():
            mean = fmean(result.actions[action].synthetic for result in self.results)
            queues[action] = queue.model_copy(update={"synthetic": mean})
        return queues

    @cached_property
    def abridged(self) -> bool:
        """Whether the page leaves out some of the measures, for lack of room."""
        cells = sum(len(measures) for rules in self.row.measures.values() for measures in rules.values())
        return cells > _MOST_CELLS or not self.plotted

    def measures(self, rule: str) -> dict[str, dict[MeasureName, Measure]]:
        """A rule's measures that the page shows, by scope: all rows, a class or a segment."""
        return {
            scope: rules[rule]
            for scope, rules in self.row.measures.items()
            if scope == ALL or not self.abridged or any(measure.off for measure in rules[rule].values())
        }
