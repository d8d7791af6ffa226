"""What `synfid run` computes after each kind of edit."""

import random
import subprocess
import time

import psutil
import pytest

from synfid_pipeline.cli.main import main
from tests.support import COLUMNS, RULES, SYNFID, Folder, alive, cards, until

FINAL = {"leaderboard", "report"}
TABLES = {"synthetic_events", "assigned_synthetic", "synthetic_triggers/burst", "synthetic_triggers/spend"}
SUMMARIES = {"rule_noise", "velocity_summary", "diagnosis", "scorecard"}
DECISION = {"alert_measures", "queues", "thresholds", "decision"}
WHOLE = (
    TABLES
    | SUMMARIES
    | DECISION
    | {"synthetic_probes", "synthetic_invariants", "detector", "layer_noise/P1", "layers/P1"}
)
UNASSIGNED = {"synthetic_events"}
REAL = {"real_events", "real_size_distribution", "baseline_splits", "control_assignments", "real_noise/P1"}
REAL |= {"holdout_events", "probe_book", "real_probes", "invariants", "real_invariants"}
REAL |= {f"{side}_triggers/{rule['name']}" for side in ("real", "control") for rule in RULES}


def of(generators, assets, seed=42):
    return {f"{name} {seed} {asset}" for name in generators for asset in assets}


def touch(project, _=0):
    for file in project.path.glob("*.*"):
        if file.is_file():
            file.write_bytes(file.read_bytes())


def description(project, n=0):
    project.rules([RULES[0] | {"description": f"Wording {n}"}, RULES[1]])


def threshold(project, n=0):
    project.rules([RULES[0], RULES[1] | {"when": f"sum(amount) > {200 + n}"}])


def generator_file(project, n=0):
    cards(seed=5 + n, ids=False).to_parquet(project.path / "a.parquet")


def new_seed(project, n=0):
    project.set(seeds=[42, 7 + n])


def new_generator(project, _=0):
    project.set(generators=project.get("generators") | {"c": {"reference": "row_bootstrap"}})


def removed_generator(project, _=0):
    project.set(generators={"a": "a.parquet"})


def baseline(project, n=0):
    project.set(baseline={"repeats": 30 + n})


def gate(project, n=0):
    project.set(gates={"b_vr": 1 + n})


def real_file(project, n=0):
    cards(seed=8 + n).to_csv(project.path / "real.csv", index=False)


def assignment(project, n=0):
    project.set(assignment=["shuffled", "consecutive"][n])


def columns(project, n=0):
    project.set(columns={role: name for role, name in COLUMNS.items() if role != ["merchant", "label"][n]})


def read_option(project, n=0):
    project.set(generators=project.get("generators") | {"a": {"path": "a.parquet", "decimal": ".,"[n]}})


EDITS = {
    touch: set(),
    description: {"report"},
    threshold: {"real_triggers/spend", "control_triggers/spend"}
    | of("ab", SUMMARIES | DECISION | {"synthetic_triggers/spend"})
    | FINAL,
    generator_file: of("a", WHOLE) | FINAL,
    new_seed: of("ab", WHOLE - UNASSIGNED, 7) | FINAL,
    new_generator: of("c", WHOLE) | FINAL,
    removed_generator: FINAL,
    baseline: {"baseline_splits"} | of("ab", SUMMARIES) | FINAL,
    gate: of("ab", {"scorecard"}) | FINAL,
    real_file: REAL | of("ab", WHOLE) | FINAL,
    assignment: {name for name in REAL if "control" in name} | of("ab", WHOLE - UNASSIGNED) | FINAL,
    columns: REAL | of("ab", WHOLE) | FINAL,
    read_option: of("a", WHOLE) | FINAL,
}


def names(steps):
    return {f"{own['generator']} {own['seed']} {own['asset']}" if own["generator"] else own["asset"] for own in steps}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Folder.create(tmp_path_factory.mktemp("finished") / "project")
    assert main(["run", "--config", str(project.config)]) == 0
    return project


SAME_PLAN_AS = {columns: real_file, read_option: generator_file}
"""A run only carries its plan out, so of edits with equal plans, one is run."""
NOT_OF_ONE_KEY = (description, threshold, generator_file, real_file, new_generator)
"""After these the summary is held against one from an empty store. `tests/study/test_stale.py` does so for keys."""


@pytest.mark.parametrize("edit", SAME_PLAN_AS, ids=lambda edit: edit.__name__)
def test_another_way_of_reading_a_file_is_planned_as_a_new_file(finished, synfid, tmp_path, edit):
    edit(project := finished.copy(tmp_path / "moved", results=True))
    planned = synfid("run", "--config", project.config, "--dry-run", "--json").json["would_compute"]
    assert names(planned) == EDITS[edit] == EDITS[SAME_PLAN_AS[edit]]


@pytest.mark.parametrize("edit", [edit for edit in EDITS if edit not in SAME_PLAN_AS], ids=lambda edit: edit.__name__)
def test_an_edit_computes_exactly_what_reads_it_as_the_dry_run_said(finished, synfid, tmp_path, edit):
    edit(project := finished.copy(tmp_path / "moved", results=True))
    planned = synfid("run", "--config", project.config, "--dry-run", "--json").json["would_compute"]
    outcome = synfid("run", "--config", project.config, "--json")
    assert outcome.status == 0
    assert names(outcome.json["computed"]) == names(planned) == EDITS[edit]
    if edit in NOT_OF_ONE_KEY:
        assert project.summary_bytes == project.summary_from_nothing(tmp_path / "fresh")
    assert "Nothing would be computed" in synfid("run", "--config", project.config, "--dry-run").out


def test_a_dry_run_says_why(finished, synfid, tmp_path):
    generator_file(project := finished.copy(tmp_path / "moved", results=True))
    assert "a, seed 42: the generator's file changed" in synfid("run", "--config", project.config, "--dry-run").out


def test_deleted_output_comes_back_with_nothing_computed(finished, synfid, tmp_path):
    project = finished.copy(tmp_path / "moved", results=True)
    (project.path / "results" / "summary.json").unlink()
    assert synfid("run", "--config", project.config, "--json").json["computed"] == []
    assert project.summary_bytes == finished.summary_bytes
    assert str(tmp_path.parent).encode() not in project.summary_bytes


def test_random_edits_end_in_the_summary_of_a_run_from_nothing(finished, synfid, tmp_path):
    project, draw = finished.copy(tmp_path / "moved", results=True), random.Random(0)
    for turn in range(3):
        for edit in draw.sample(list(EDITS), 3):
            edit(project, draw.randrange(2))
        assert synfid("run", "--config", project.config, *["--generator", "a"] * (turn == 1)).status == 0
    fresh = project.copy(tmp_path / "fresh", results=False)
    assert synfid("run", "--config", fresh.config).status == 0
    assert project.summary_bytes == fresh.summary_bytes


def test_runs_killed_at_random_moments_and_then_two_at_once_end_in_the_same_summary(finished, project):
    draw, history = random.Random(0), project.path / "dagster_home"
    for progress in (0, 1, 9, 13):
        with subprocess.Popen([*SYNFID, "run"], cwd=project.path) as run:
            until(lambda n=progress: history.exists() and len(list(history.glob("materialized/*"))) >= n)
            time.sleep(draw.random() / 2)
            family = psutil.Process(run.pid).children(recursive=True)
            run.kill()
        assert until(lambda family=family: not any(map(alive, family)), 30)
    runs = [subprocess.Popen([*SYNFID, "run"], cwd=project.path) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert project.summary_bytes == finished.summary_bytes
