"""`synfid run`.

A `Study` is the loaded project, and a `Partition` one generator with one seed.
"""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from ..compiled import compile_all
from ..config.method import Partition
from ..processes import frozen_imports, preload_workers
from ..report import terminal
from ..results.summary import FORMAT, Summary
from ..study.plan import RunPlan
from ..study.study import Study
from . import options
from .console import note, print_json, working


def configure(parser: ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("--generator", action="extend", nargs="+", default=[], metavar="G", help="only these")
    parser.add_argument("--seed", action="extend", nargs="+", default=[], type=int, metavar="S", help="only these")
    parser.add_argument("--dry-run", action="store_true", help="say what would be computed and why, and stop")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    """Evaluate the generators through Dagster, computing only what changed."""
    study = Study.load(arguments.config)
    partitions = study.config.select(arguments.generator, arguments.seed)
    if arguments.dry_run:
        return _dry_run(study, partitions, as_json=arguments.json)
    return materialize(study, partitions, as_json=arguments.json)


def materialize(study: Study, partitions: Collection[Partition], *, as_json: bool) -> int:
    """Compute what these partitions lack, publish, and print the summary. Returns the exit status."""
    with working("Looking for what changed"):
        plan = RunPlan.of(study, partitions)
        if plan.steps:
            study.check()
            with frozen_imports():
                compile_all()  # First, so that the workers find the kernels in the cache.
                if len(plan.partitions) > 1 and not study.config.cluster:
                    fits_trees = study.config.probes or "downstream" in study.config.active_layers
                    models = ["sklearn.ensemble"] if fits_trees else []
                    preload_workers("synfid_pipeline.pipeline.preloaded", *models)
                from ..pipeline.backfill import carry_out  # Slow to import, and an unchanged run needs no Dagster.
            study = carry_out(study, plan, note)
        study.publish()
    summary = study.summary()
    computed = [step.to_dict() for step in study.all_steps() if study.computed_now(step)]
    if as_json:
        print_json(summary.to_json() | {"computed": computed})
    else:
        terminal.show_summary(summary, study.changes())
        terminal.say(f"\nComputed {len(computed)} result(s)." if computed else "\nNothing had to be computed.")
        terminal.say(f"Report: {_shown(study.project.output / 'report.html')}")
    return _exit_status(study, summary, partitions, as_json=as_json)


def _exit_status(study: Study, summary: Summary, partitions: Collection[Partition], *, as_json: bool) -> int:
    """2 if one of these partitions has no result, else 1 if one fails a gate, else 0.

    It also prints what the summary leaves out of each error: that is for sharing, and the terminal is not.
    """
    failures = {Partition(run.generator, run.seed): run.error for run in summary.failed}
    pending = {Partition(run.generator, run.seed) for run in summary.pending}
    unfinished = [partition for partition in partitions if partition in failures or partition in pending]
    for partition in unfinished:
        error = study.failure(partition) or "its inputs changed during the run"
        if as_json or error != failures.get(partition):
            note(f"{partition}: {error}", "red")
    if unfinished:
        return 2
    gated = [result for result in summary.results if (result.generator, result.seed) in partitions]
    return 1 if any(result.failed_gates for result in gated) else 0


def _shown(path: Path) -> Path:
    """The path from the current folder, if it lies below that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _dry_run(study: Study, partitions: Collection[Partition], *, as_json: bool) -> int:
    """Print what a run of these partitions would compute, and why. Returns the exit status."""
    reasons = RunPlan.of(study, partitions).reasons(study)
    if as_json:
        print_json({"format": FORMAT, "would_compute": [task.to_dict() | {"why": why} for task, why in reasons]})
        return 0
    groups = defaultdict(list)
    for task, why in reasons:
        groups[str(task.partition or "Shared"), why].append(task.asset)
    for (where, why), assets in groups.items():
        terminal.say(f"{where}: {why}", "bold")
        terminal.say(f"  {', '.join(assets)}")
    terminal.say(f"{len(reasons)} result(s) would be computed." if reasons else "Nothing would be computed.")
    return 0
