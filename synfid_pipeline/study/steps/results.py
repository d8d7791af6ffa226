"""A partition's scorecard, and the summary over all partitions.

A *partition* is one generator with one seed. `@Step` makes a function a cached step, read by `.get(work)`, where `Work`
holds the project and the partition. A *scope* is all rows, a class or a segment, and a *layer* a group of metrics.
"""

from ...config.method import Method, Partition
from ...config.project import Config
from ...config.sources import Histories
from ...evaluation.metrics import ranking
from ...evaluation.metrics.noise import NO_RATIO
from ...evaluation.metrics.scoring import layer_score
from ...evaluation.metrics.velocity import real_counts
from ...results.decision import Measure, MeasureName
from ...results.scores import LayerScore, MetricScore, ScopeScore
from ...results.summary import FORMAT, Failure, Run, Scorecard, Standing, Summary
from ...results.thresholds import Transfer
from ...store.cache import typed
from ...store.entries import digest
from ...tables.events import ALL
from ..checks import tables as checks
from ..checks.gates import check_names, gates
from ..inputs import Ingredients
from ..preview import preview_of
from ..records.provenance import VERSION, provenance
from ..step import Step, Task, Work
from . import whole
from .decision import decided, decision, queues
from .diagnosis import diagnosis, diagnosis_over_seeds
from .layers import layers
from .real import checked_rules, real_events, real_triggers, scopes
from .thresholds import thresholds
from .velocity import velocity_summary


def check_settings(work: Work) -> None:
    """Refuse a bad real table, rule, segment or gate before any generator runs."""
    checked_rules(work)
    check_names(work.method.gates, work.rules, scopes(work))


@Step(
    "results",
    "One row per layer: its ratio and verdict. With the decision, held against the gates.",
    typed(Scorecard),
    reads=[decision, velocity_summary, queues, thresholds, diagnosis, layers],
    settings=lambda work: {"the gates": digest(work.method.gates.model_dump())},
    checks={
        "gates": (
            "This partition passes the `gates` of the config. The leaderboard checks all partitions at once.",
            lambda work, result: gates(work.method.gates, result),
        )
    },
)
def scorecard(work: Work) -> Scorecard:
    """All that the other steps say of the partition's table, in one result."""
    check_settings(work)
    verdict, measures = decision.get(work)
    velocity = velocity_summary.get(work)
    diagnosed = diagnosis.get(work)
    by_layer = {name: layers.get(work, name) for name in work.method.active_layers}
    tuned = thresholds.get(work)

    metrics = [metric for scores in by_layer.values() for metric in scores]
    layer_scores: dict[str, LayerScore] = {name: layer_score(scores) for name, scores in by_layer.items()}
    layer_scores["P4"] = _as_layer(velocity.scopes[ALL])
    completed = {
        "scopes": {name: _with_measures(scope, measures[name]) for name, scope in velocity.scopes.items()},
        "warnings": velocity.warnings + _ratio_warnings(metrics),
    }
    result = Scorecard(
        **work.partition._asdict(),
        **dict(velocity.model_copy(update=completed)),
        decision=verdict,
        actions=queues.get(work),
        layers=layer_scores,
        metrics=metrics,
        diagnosis=diagnosed.rules,
        threshold_ranges=tuned.ranges,
        threshold_transfer=_tuned_to(["entity_share"], tuned.transfers),
        budget_transfer=_tuned_to(["alerts_per_1000_rows", "catch_rate"], tuned.transfers),
        untunable_rules=[name for name in verdict.rules if name not in tuned.ranges],
        failed_gates=[],
    )
    return result.model_copy(update={"failed_gates": gates(work.method.gates, result).problems})


def _as_layer(scope: ScopeScore) -> LayerScore:
    """The rules' score in one scope, in the shape of the other layers' scores."""
    degraded = [name for name, rule in scope.rules.items() if rule.verdict == "degraded"]
    return LayerScore(dr=scope.dr, dr_adjusted=scope.dr_adjusted, verdict=scope.verdict, degraded=degraded)


def _ratio_warnings(metrics: list[MetricScore]) -> list[str]:
    """One warning for all metrics whose adjusted ratio is undefined, if there are any."""
    unrated = sum(metric.dr_adjusted is None for metric in metrics)
    return [f"{unrated} metric(s) have {NO_RATIO}; each gives its reason."] if unrated else []


def _tuned_to(measures: list[MeasureName], transfers: dict[str, list[Transfer]]) -> dict[str, list[Transfer]]:
    """By rule, those of its `transfers` whose threshold was tuned to one of these measures."""
    return {rule: [tuned for tuned in transfers[rule] if tuned.measure in measures] for rule in transfers}


def _with_measures(scope: ScopeScore, measures: dict[str, dict[MeasureName, Measure]]) -> ScopeScore:
    """A scope's score, with the decision's `measures` of each rule beside that rule's score."""
    rules = {name: rule.model_copy(update={"measures": measures[name]}) for name, rule in scope.rules.items()}
    return scope.model_copy(update={"rules": rules})


def results_of(work: Work) -> list[Task]:
    """The tasks whose presence makes a partition finished. Its scorecard only gathers them."""
    steps = [*scorecard.reads, *decision.reads]  # A generator's decision reads what each of its tables' does.
    return [task for step in dict.fromkeys(steps) for task in step.tasks(work)]


def _built_in_generators(work: Work) -> list[str]:
    """The names of the project's generators with `model: histories`. `evaluate()` has no project, and so none."""
    generators = work.method.generators if isinstance(work.method, Config) else {}
    return sorted(name for name in generators if isinstance(generators[name], Histories))


def _leaderboard_settings(work: Work) -> Ingredients:
    """What the summary depends on: every setting, the finished partitions' results, and which others there are."""
    finished, failed, pending = work.outcomes
    keys = [(partition, [task.key for task in results_of(work.on(partition))]) for partition in finished]
    settings = work.method.model_dump(mode="json", include=set(Method.model_fields))
    return {
        "the settings": digest([settings, work.rules.skipped, _built_in_generators(work), VERSION]),
        "the results": digest([keys, failed, pending]),
    }


@Step(
    "results",
    "One row per generator, across its seeds.",
    typed(Summary),
    reads=[scorecard, real_triggers],
    settings=_leaderboard_settings,
    gathers=True,
)
def leaderboard(work: Work) -> Summary:
    """All of summary.json: the finished partitions' scorecards, and each generator's standing over them."""
    real, rules = real_events.get(work), checked_rules(work)
    results = [scorecard.get(work.on(partition)) for partition in work.outcomes.finished]

    def standing(generator: str) -> Standing:
        of_generator = [result for result in results if result.generator == generator]
        verdict, measures = decided(work, [Partition(generator, result.seed) for result in of_generator])
        row = ranking.standing(of_generator, verdict, measures, yardstick=work.inputs.is_yardstick(generator))
        return row.model_copy(update={"diagnosis": diagnosis_over_seeds(work, verdict, of_generator)})

    board = ranking.leaderboard(map(standing, {result.generator for result in results}))
    summary = Summary(
        format=FORMAT,
        title=work.method.title,
        real=whole.of_all_rows(work, real_counts(real, rules, real_triggers.each(work), scopes(work))),
        skipped_rules=work.rules.skipped,
        warnings=[
            *real.notes.warnings,
            *whole.real_warnings(work),
            *checks.date_warnings(real, rules),
            *checks.key_warnings(real),
        ],
        leaderboard=board,
        downstream_correlation=ranking.downstream_correlation((row.b_vr, row.auc_gap) for row in board),
        results=results,
        failed=[Failure(**partition._asdict(), error=error) for partition, error in work.outcomes.failed],
        pending=[Run(**partition._asdict()) for partition in work.outcomes.pending],
        built_in_generators=_built_in_generators(work),
        provenance=provenance(work),
    )
    return summary.model_copy(update={"preview": preview_of(work, summary)})
