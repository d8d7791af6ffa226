"""One generator's evidence, in the order in which the page shows it."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from ..config.method import Partition
from ..metrics.noise import NO_RATIO
from ..results.decision import Caution, Measure, MeasureName, Queue, Reason
from ..results.diagnosis import Plots
from ..results.scores import MetricScore
from ..results.summary import Scorecard, Standing
from ..tables.events import ALL
from . import answer, wording
from .content import Content

_MOST_CELLS = 4000
"""Past this many measures, a generator's tables keep only the scopes in which something is off."""


class Remark(NamedTuple):
    """A caution, or a metric that is degraded."""

    text: str
    meaning: str
    caution: Caution | None = None
    metric: MetricScore | None = None
    seed: int | None = None


def _meaning(metric: MetricScore) -> str:
    return wording.METRICS.get(metric.part_of or metric.name, wording.LAYERS[metric.layer].meaning)


@dataclass(frozen=True)
class Section:
    content: Content
    row: Standing
    anchor: str
    plotted: bool

    @cached_property
    def results(self) -> list[Scorecard]:
        return answer.results_of(self.content.summary, self.row)

    @cached_property
    def shown(self) -> Scorecard:
        """The table behind the plots: the one to use, if the generator serves at all."""
        return answer.best_table(self.content.summary, self.row)

    def plots(self, seed: int) -> Plots | None:
        return self.content.plots[Partition(self.row.generator, seed)] if self.plotted else None

    @property
    def warnings(self) -> dict[str, list[int]]:
        """With the seeds that give each. A metric without a ratio says so itself."""
        texts = (text for result in self.results for text in result.warnings if NO_RATIO not in text)
        return {text: [result.seed for result in self.results if text in result.warnings] for text in texts}

    @cached_property
    def reasons(self) -> dict[str | None, list[Reason]]:
        """By rule, the worst first; copying is under None."""
        found: dict[str | None, list[Reason]] = {}
        for reason in self.row.decision.reasons:
            found.setdefault(reason.rule, []).append(reason)
        return found

    @cached_property
    def causes(self) -> list[list[answer.Explained]]:
        """With each rule once, from the first seed that shows it."""
        return [
            [own for i, own in enumerate(group) if all(own.diagnosis.rule != o.diagnosis.rule for o in group[:i])]
            for group in answer.causes_of(self.content.summary, self.row)
        ]

    def causes_for(self, rule: str) -> dict[int, answer.Explained]:
        """By their place in `causes`."""
        return {i: own for i, group in enumerate(self.causes) for own in group if own.diagnosis.rule == rule}

    @cached_property
    def cautions(self) -> list[Remark]:
        """The unchecked rules make one."""
        metrics = {(result.seed, own.layer, own.name): own for result in self.results for own in result.metrics}
        found = [
            Remark(c.text, _meaning(own := metrics[c.seed, c.layer, c.metric]), c, own, c.seed)
            if c.layer and c.metric and c.seed is not None
            else Remark(c.text, wording.CAUTIONS.get(c.kind, ""), c)
            for c in answer.cautions_of(self.row)
        ]
        unchecked = self.row.decision.named("unchecked")
        if unchecked:
            text = f"It is unchecked for {wording.some(unchecked, len(unchecked))}. Each rule below gives its gap."
            found.append(Remark(text, wording.CAUTIONS["unchecked"]))
        return found

    def degraded(self, layer: str) -> list[Remark]:
        """A layer's metrics that are beyond noise with any seed, each once."""
        found: dict[str, Remark] = {}
        for result in self.results:
            for own in (own for own in result.metrics if own.layer == layer and own.difference):
                assert own.difference
                found.setdefault(own.name, Remark(own.difference.text, _meaning(own), None, own, result.seed))
        return list(found.values())

    def state(self, layer: str) -> str:
        """A layer's verdict spends 5% by itself, so one that is degraded and no caution may well be chance."""
        if layer == "copying" and self.row.decision.copies:
            return "leaks"
        if any(caution.layer == layer for caution in self.row.decision.cautions):
            return "caution"
        return "borderline" if self.degraded(layer) else self.row.layers[layer].verdict

    @property
    def queues(self) -> dict[str, Queue]:
        """Means over the seeds."""
        return {
            name: own.model_copy(update={"synthetic": fmean(result.actions[name].synthetic for result in self.results)})
            for name, own in self.shown.actions.items()
        }

    @cached_property
    def abridged(self) -> bool:
        cells = sum(len(measures) for rules in self.row.measures.values() for measures in rules.values())
        return cells > _MOST_CELLS or not self.plotted

    def measures(self, rule: str) -> dict[str, dict[MeasureName, Measure]]:
        """By scope."""
        return {
            scope: rules[rule]
            for scope, rules in self.row.measures.items()
            if scope == ALL or not self.abridged or any(measure.off for measure in rules[rule].values())
        }
