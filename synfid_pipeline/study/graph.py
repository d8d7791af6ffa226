"""Every step, each after those that it reads. The keys, the plan and Dagster's assets derive from this list."""

from typing import Any

from .step import Step
from .steps import decision, diagnosis, layers, real, report, results, synthetic, velocity

STEPS: list[Step[Any]] = [
    real.real_events,
    real.holdout_events,
    real.real_size_distribution,
    real.linker,
    real.baseline_splits,
    real.control_assignments,
    real.real_triggers,
    real.control_triggers,
    layers.real_noise,
    synthetic.synthetic_events,
    synthetic.assigned_synthetic,
    synthetic.synthetic_triggers,
    velocity.rule_noise,
    velocity.velocity_summary,
    layers.layer_noise,
    layers.layers,
    decision.alert_measures,
    decision.queues,
    decision.real_identifiers,
    decision.decision,
    diagnosis.diagnosis,
    results.scorecard,
    results.leaderboard,
    report.report,
]
PARTITIONED = [step for step in STEPS if step.partitioned]
FINAL = [step for step in STEPS if not step.partitioned and step.upstream.intersection(PARTITIONED)]
REAL = [step for step in STEPS if step not in PARTITIONED + FINAL]
