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
from ..evaluation.decision.choice import Use, best_use, results_of
from ..evaluation.metrics.noise import NO_RATIO
from ..results.decision import Caution, Decision, Measure, MeasureName, Queue, Reason, TableVerdict
from ..results.diagnosis import ColumnComparison, Plots, RuleDiagnosis
from ..results.scores import MetricScore
from ..results.summary import Scorecard, Standing
from ..results.thresholds import Transfer
from ..tables.events import ALL
from . import answer, wording
from .content import Content

_MOST_CELLS = 8000
"""Past so many measures of all generators, the page keeps only the telling ones. That keeps it quick to open."""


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
    """The answer says to use one of this generator's tables. The section is then about that table."""
    foremost: bool
    """It is the most usable generator."""

    @cached_property
    def results(self) -> list[Scorecard]:
        return results_of(self.content.summary, self.row)

    @cached_property
    def use(self) -> Use:
        return best_use(self.content.summary, self.row)

    @property
    def shown(self) -> Scorecard:
        """The table behind the plots: the one to use, if the generator serves at all."""
        return self.use.table

    @property
    def _tables(self) -> list[Scorecard]:
        """The scorecards that the section speaks of: the recommended table's, or else those of all seeds."""
        return [self.shown] if self.recommended else self.results

    @property
    def decision(self) -> Decision:
        """The decision on the recommended table alone, or on any other generator over all its seeds."""
        return self.shown.decision if self.recommended else self.row.decision

    @property
    def verdict(self) -> TableVerdict:
        return self.use.verdict if self.recommended else self.row.decision.verdict

    def plots(self, seed: int) -> Plots | None:
        """The figures from which one seed's plots are drawn, or None if this generator gets no plots."""
        return self.content.plots[Partition(self.row.generator, seed)] if self.plotted else None

    @cached_property
    def decisions(self) -> dict[str, Decision]:
        """For each rule, the worst first, the decision whose status and gap the page quotes.

        That is the answer's for the recommended generator, so that a rule has one gap wherever a reader looks.
        """
        if self.recommended:
            return self.use.decisions
        return dict.fromkeys(self.row.decision.worst_first, self.row.decision)

    def against_tolerance(self, rule: str) -> str:
        """Whether the rule's worst gap is within its tolerance, which an unchecked rule's may or may not be."""
        is_within = all(worst.within_tolerance for worst in self.decisions[rule].gaps[rule].both_ways)
        text = f"{'within' if is_within else 'beyond'} the tolerance of {100 * self.content.tolerances[rule]:g}%"
        may_be_chance = self.decisions[rule].unchecked.get(rule) == "beyond_tolerance"
        return f"{text}, though perhaps by chance" if may_be_chance else text

    @property
    def warnings(self) -> dict[str, list[int]]:
        """Each warning about the generator's tables, with its seeds. A missing ratio is shown elsewhere."""
        texts = (text for result in self.results for text in result.warnings if NO_RATIO not in text)
        return {text: [result.seed for result in self.results if text in result.warnings] for text in texts}

    @property
    def leaks(self) -> list[Reason]:
        return [reason for reason in self.row.decision.reasons if reason.kind == "copying"]

    @property
    def impossible_rows(self) -> list[Reason]:
        """The invariants that the table breaks or, failing any, that the generator does over all its seeds."""
        return self.decision.impossible_rows or self.row.decision.impossible_rows

    @cached_property
    def reasons(self) -> dict[str, Reason]:
        """One for each rule that is off, the worst first."""
        pooled, own = answer.reason_by_rule(self.row.decision), answer.reason_by_rule(self.decision)
        return {name: own.get(name) or pooled[name] for name in self.decisions if name in own or name in pooled}

    @cached_property
    def causes(self) -> list[list[answer.Explained]]:
        """For each cause, the rules that it explains, each from one seed. Both start with the worst rule.

        That no cause was found comes last, and is said only of rules for which no seed shows one.
        """
        causes: dict[tuple[str, str | None], dict[str, answer.Explained]] = {}
        place = {name: position for position, name in enumerate(self.decisions)}
        explanations = answer.explanations(self.content.summary, self.row)
        explanations.sort(key=lambda explained: place[explained.diagnosis.rule])
        found = [explained for explained in explanations if explained.cause.cause != "unexplained"]
        rules_with_cause = {explained.diagnosis.rule for explained in found}
        not_found = [explained for explained in explanations if explained.diagnosis.rule not in rules_with_cause]

        # By the kind of cause and its column, and then by rule. A rule keeps its first seed.
        for explained in found + not_found:
            by_rule = causes.setdefault((explained.cause.cause, explained.cause.column), {})
            by_rule.setdefault(explained.diagnosis.rule, explained)
        return [list(by_rule.values()) for by_rule in causes.values()]

    def columns_behind(self, explained: answer.Explained) -> list[ColumnComparison]:
        """The plots of the column that a cause names or, where none was found, of all that the rule reads."""
        plots, cause = self.plots(explained.seed), explained.cause
        if not plots:
            return []
        if cause.cause == "unexplained":
            return plots.columns.get(explained.diagnosis.rule, [])
        of_any_rule = [column for columns in plots.columns.values() for column in columns]
        named = [own for own in plots.columns.get(explained.diagnosis.rule, of_any_rule) if own.column == cause.column]
        return named[:1] if cause.cause == "column_distorted" else []

    @property
    def diagnosed(self) -> list[RuleDiagnosis]:
        """The root causes of each rule, the worst rule first, in the one seed's table that the plots show."""
        by_rule = {diagnosis.rule: diagnosis for diagnosis in self.shown.diagnosis}
        return [by_rule[name] for name in self.decisions if name in by_rule]

    @cached_property
    def transfers(self) -> dict[str, list[Transfer]]:
        """For each rule with a threshold, the worst first, the thresholds that were tuned on the table."""
        table = self.shown
        tunable = [name for name in self.decisions if name in table.threshold_ranges]
        return {name: table.threshold_transfer[name] + table.budget_transfer[name] for name in tunable}

    @property
    def all_transfers(self) -> list[Transfer]:
        return [tuned for of_rule in self.transfers.values() for tuned in of_rule]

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
        cautions = answer.cautions_of(self.decision)
        if self.recommended:
            cautions += [caution for caution in self.row.decision.cautions if caution.kind == "seeds"]
        for caution in cautions:
            if caution.layer and caution.metric and caution.seed is not None:
                metric = metrics[caution.seed, caution.layer, caution.metric]
                remarks.append(Remark(caution.text, _what_a_difference_means(metric), caution, metric, caution.seed))
            else:
                remarks.append(Remark(caution.text, wording.CAUTIONS.get(caution.kind, ""), caution))
        unchecked = self.decision.named("unchecked")
        if unchecked:
            text = f"It is unchecked for {wording.some(unchecked, len(unchecked))}. Each rule below gives its gap."
            remarks.append(Remark(text, wording.CAUTIONS["unchecked"]))
        return remarks

    def degraded(self, layer: str) -> list[Remark]:
        """A layer's metrics that are beyond noise, each once: in the table to take, or else with any seed."""
        remarks: dict[str, Remark] = {}
        for result in self._tables:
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
        if any(caution.layer == layer for caution in self.decision.cautions):
            return "caution"
        layers = self.shown.layers if self.recommended else self.row.layers
        return "borderline" if self.degraded(layer) else layers[layer].verdict

    @property
    def queues(self) -> dict[str, Queue]:
        """By action, the share of rows that it gets: in the recommended table, or else as a mean over the seeds."""
        queues = {}
        for action, queue in self.shown.actions.items():
            mean = fmean(table.actions[action].synthetic for table in self._tables)
            queues[action] = queue.model_copy(update={"synthetic": mean})
        return queues

    @cached_property
    def abridged(self) -> bool:
        """Whether the page leaves some figures to summary.json. The most usable generator is the last to lose any."""
        cells = sum(len(measures) for rules in self.row.measures.values() for measures in rules.values())
        return cells * (1 if self.foremost else len(self.content.summary.leaderboard)) > _MOST_CELLS

    def telling_scopes(self, rule: str) -> set[str | None]:
        """All rows, and the classes and segments of the rule's worst gaps and of its reason."""
        scopes: set[str | None] = {ALL, *(worst.scope for worst in self.decisions[rule].gaps[rule].both_ways)}
        return scopes | {self.reasons[rule].scope} if rule in self.reasons else scopes

    def measures(self, rule: str) -> dict[str, dict[MeasureName, Measure]]:
        """By scope, the measures behind the rule's status, as far as the page shows them."""
        if self.decisions[rule] is self.row.decision:
            measures = {scope: rules[rule] for scope, rules in self.row.measures.items()}
        else:
            measures = {scope: score.rules[rule].measures for scope, score in self.shown.scopes.items()}
        return {
            scope: own for scope, own in measures.items() if not self.abridged or scope in self.telling_scopes(rule)
        }
