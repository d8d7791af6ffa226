import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import dagster as dg
import pytest

from synfid_pipeline import InputError
from synfid_pipeline.config.method import Partition
from synfid_pipeline.pipeline import history, ownership
from synfid_pipeline.pipeline.definitions import build
from synfid_pipeline.pipeline.graph import Graph
from synfid_pipeline.pipeline.runs import Request, execute
from synfid_pipeline.store.entries import digest
from synfid_pipeline.study.steps.velocity import velocity_summary
from tests.servers import running
from tests.support import ROOT, RULES, SYNFID, cards, until

A = Partition("a", 42)
KILL_THE_RUN = """
import sys, psutil
guard, worker, server, test = psutil.Process().parents()[:4]
assert any(part.endswith("guard.py") for part in guard.cmdline()), "the parent is not synfid's guard"
assert "multiprocessing.forkserver" in " ".join(worker.cmdline()), "the run is not in a worker"
assert (worker.cmdline(), test.pid) == (server.cmdline(), int(sys.argv[1])), "the worker is not this test's"
worker.kill()
"""
"""A generator that kills the worker which runs it, but only one that the process in its argument started."""


def materialize(project, instance, partition=A):
    study = project.study()
    selection = Graph.of(study).selection(study.of_partition(partition))
    return execute(build(study), instance, Request(partition, selection, study.invocation))


def test_one_partition_materializes_in_a_new_project_with_its_metadata_and_checks(project):
    project.set(gates={"b_vr": 0.001})
    cards().assign(card=lambda rows: "secret" + rows["card"].astype(str)).to_csv(project.path / "real.csv", index=False)
    cards(seed=1, ids=False).drop(columns="amount").to_parquet(project.path / "a.parquet")
    with history.opened(project.study().project) as instance:

        def shown(asset):
            return instance.get_latest_materialization_event(dg.AssetKey(asset)).asset_materialization.metadata

        assert materialize(project, instance) is None
        scope = velocity_summary.get(project.study().on(A)).to_json()["scopes"]["all"]
        assert (shown("velocity_summary")["b_vr"].value, shown("velocity_summary")["result"].value) == (
            float(f"{scope['b_vr']:.4g}"),
            "computed",
        )
        assert next(iter(shown("scorecard").items())) == ("decision", dg.MetadataValue.text("unfit"))
        assert shown("synthetic_events")["dagster/row_count"].value == len(cards(seed=1))
        log = instance.all_logs(instance.get_runs()[0].run_id)
        assert "secret" not in str(log)
        evaluations = [
            own.dagster_event.event_specific_data
            for own in log
            if own.dagster_event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION
        ]
        failed = {own.check_name: own.metadata["offending"].value for own in evaluations if not own.passed}
        assert failed == {
            "columns_present": {"amount": "missing"},
            "gates": {"b_vr": {"value": scope["b_vr"], "limit": 0.001}},
        }
        assert [own.partition for own in evaluations] == ["a|42"] * 5
        assert materialize(project, instance) is None
        assert shown("velocity_summary")["result"].value == "reused"


def test_failed_partitions_stop_no_other_and_never_show_an_old_result(project, synfid):
    assert synfid("run", "--config", project.config, "--generator", "a").status == 0
    assert project.summary["pending"] == [{"generator": "b", "seed": 42}]
    cards(seed=1).drop(columns="time").to_parquet(project.path / "a.parquet")
    crash = {"command": [sys.executable, "-c", KILL_THE_RUN, str(os.getpid())]}
    project.set(generators=project.get("generators") | {"aa": crash}, max_concurrent_runs=1)
    outcome = synfid("run", "--config", project.config, "--json")
    errors = {own["generator"]: own["error"] for own in outcome.json["failed"]}
    assert (outcome.status, [own["generator"] for own in outcome.json["results"]]) == (2, ["b"])
    assert errors["a"].startswith("a.parquet has no column 'time'")
    assert errors["aa"] == ownership.DIED
    assert "a.parquet has no column" in (project.path / "results" / "report.html").read_text()


def test_a_failed_gate_exits_1_and_bad_input_exits_2_leaving_the_results(project, synfid):
    project.set(generators={"b": "b.parquet"}, gates={"P1": 0.01})
    outcome = synfid("run", "--config", project.config)
    assert (outcome.status, "Gate failed: b, seed 42: P1 is" in outcome.out) == (1, True)
    before, real = project.summary_bytes, project.path / "real.csv"
    for spoil, message in [
        (lambda: project.rules([{"name": "r", "when": "amout > 1"}]), "Did you mean 'amount'"),
        (lambda: real.write_text(real.read_text().replace("2025-", "x", 1)), "as a time"),
        (lambda: real.write_text(real.read_text().split("\n")[0]), "real.csv has no rows"),
        (real.unlink, "real.csv does not exist"),
        (project.config.unlink, "synfid init"),
    ]:
        spoil()
        outcome = synfid("run", "--config", project.config, "--json")
        assert (outcome.status, outcome.out, project.summary_bytes) == (2, "", before)
        assert message in outcome.err


def test_an_unexpected_exception_does_not_look_like_a_failed_gate(project, synfid, monkeypatch):
    monkeypatch.setattr("synfid_pipeline.cli.run.materialize", lambda *_, **__: 1 / 0)
    outcome = synfid("run", "--config", project.config)
    assert (outcome.status, "ZeroDivisionError" in outcome.err) == (3, True)


@pytest.mark.parametrize("seeds", [[1], [1, 2]])
def test_ctrl_c_stops_a_run_without_calling_the_generator_failed(project, seeds):
    waiting = "import time; open('started', 'w'); time.sleep(300)"
    project.set(generators={"slow": {"command": [sys.executable, "-c", waiting]}}, seeds=seeds)
    with running([*SYNFID, "run"], cwd=project.path, stderr=subprocess.PIPE, text=True) as run:
        until((project.path / "started").exists)
        run.send_signal(signal.SIGINT)
        assert (run.wait(30), run.stderr.read()) == (130, "Interrupted. What was finished is kept.\n")
    assert project.study().failure(Partition("slow", 1)) is None


def test_rules_are_assets_of_their_own_until_there_are_many(project):
    def assets():
        keys = build(project.study()).resolve_asset_graph().get_all_asset_keys()
        return sorted(key.path[1] for key in keys if key.path[0] == "synthetic_triggers")

    project.rules([*RULES, {"name": "größe-1", "when": "amount > 1"}, {"name": "größe.1", "when": "amount > 2"}])
    assert [name[:6] for name in assets()] == ["burst", "gr_e_1", "gr_e_1", "spend"]
    project.rules([{"name": f"r{i}", "when": f"amount > {i}"} for i in range(26)])
    [only] = assets()
    assert only.startswith("rules_yaml")


def test_only_our_own_run_that_holds_no_lock_is_reaped(project, monkeypatch):
    monkeypatch.setattr(ownership, "_SILENCE", 0)
    study = project.study()
    with history.opened(study.project) as instance:
        runs = [
            instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus.STARTED, **given))
            for job, given in [
                ("evaluate", {"asset_selection": {dg.AssetKey("scorecard")}}),
                ("evaluate", {"asset_selection": {dg.AssetKey("scorecard")}}),
                ("evaluate", {"asset_selection": {dg.AssetKey("their_table")}}),
                ("__ASSET_JOB", {"asset_selection": {dg.AssetKey("scorecard"), dg.AssetKey("their_table")}}),
                ("evaluate", {}),
            ]
        ]
        with study.store.lock(digest(runs[0].run_id)):
            ownership.reap(Graph.of(study), instance, study.store)
        assert [instance.get_run_by_id(run.run_id).is_failure for run in runs] == [False, True, False, False, False]


def test_the_users_own_dagster_settings_are_kept(project):
    (home := project.path / "dagster_home").mkdir()
    (home / "dagster.yaml").write_text("run_retries: {max_retries: 4}\n")
    project.set(max_concurrent_runs=5)
    with history.opened(project.study().project) as instance:
        assert (instance.run_retries_max_retries, instance.get_settings("telemetry")) == (4, {"enabled": False})
        assert instance.get_concurrency_config().run_queue_config.max_concurrent_runs == 5


def test_a_limit_on_runs_that_is_edited_in_dagsters_own_file_is_not_undone_in_silence(project, caplog):
    project.set(max_concurrent_runs=5)
    os.utime(project.config, (0, 0))
    for its_limit, warnings in ((5, 0), (9, 1)):
        with history.opened(project.study().project):
            file = project.path / "dagster_home" / "dagster.yaml"
        file.write_text(file.read_text().replace("max_concurrent_runs: 5", f"max_concurrent_runs: {its_limit}"))
        with history.opened(project.study().project):
            assert caplog.text.count("has no effect, and is set back to 5. Set it in synfid.yaml") == warnings


def test_the_event_log_keeps_its_connections_and_closes_them_at_the_end(project):
    """Fails when the private parts of Dagster that `internals` relies on move."""
    with history.opened(project.study().project) as instance:
        for _ in range(6):
            instance.report_engine_event("kept", run := instance.add_run(dg.DagsterRun("evaluate")))
        assert [entry.message for entry in instance.all_logs(run.run_id)] == ["kept"]
        assert len(list(project.path.glob("dagster_home/history/runs/*.db-wal"))) == 4
    assert list(project.path.glob("dagster_home/history/runs/*.db-wal")) == []
    private = [file.name for file in (ROOT / "synfid_pipeline").rglob("*.py") if "from dagster._" in file.read_text()]
    assert private == ["internals.py"]


def test_a_runs_event_log_is_as_dagster_creates_it(project):
    def content(run_id):
        with closing(sqlite3.connect(home / "history" / "runs" / f"{run_id}.db")) as database:
            return sorted(database.iterdump()), database.execute("PRAGMA journal_mode").fetchall()

    home = project.path / "dagster_home"
    with history.opened(project.study().project) as instance:
        assert instance.all_logs("ours") == []
    with dg.DagsterInstance.from_config(str(home)) as instance:
        assert instance.all_logs("dagsters") == []
    assert content("ours") == content("dagsters")


def test_a_cron_that_cannot_be_is_refused(project):
    project.set(schedule={"cron": "99 * * * *"})
    with pytest.raises(InputError, match="not a valid cron schedule"):
        build(project.study())
