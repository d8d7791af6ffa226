"""Studies inside a team's own deployment."""

import os
import sys
from pathlib import Path

import dagster as dg
import pytest

from synfid_pipeline.component import build_definitions
from tests.servers import running
from tests.support import Folder, until

THEIRS = """
import pathlib, time
import dagster as dg
from synfid_pipeline.component import build_definitions

here = pathlib.Path(__file__).parent

@dg.asset(key=["warehouse", "payments"])
def payments(): ...

@dg.asset(partitions_def=dg.StaticPartitionsDefinition(["north"]))
def report():
    while not (here / "done").exists():
        time.sleep(0.2)

@dg.sensor(job_name="evaluate", default_status=dg.DefaultSensorStatus.RUNNING)
def once():
    return dg.RunRequest("once", partition_key="north")

defs = dg.Definitions.merge(
    dg.Definitions(
        [payments, report],
        jobs=[dg.define_asset_job("evaluate", [report])],
        sensors=[once],
        resources={"study": 1},
        executor=dg.multiprocess_executor,
    ),
    *(build_definitions(here / name / "synfid.yaml", key_prefix=name) for name in ("cards", "loans")),
)
"""
PAYMENTS = dg.AssetKey(["warehouse", "payments"])


def study(folder, **settings):
    project = Folder.create(folder)
    real = {"path": "real.csv", "asset": PAYMENTS.path}
    layers = dict.fromkeys(project.get("layers"), False)
    project.set(real=real, generators={"b": "b.parquet"}, layers=layers, **settings)
    return project


def test_every_name_takes_the_prefix_and_the_teams_asset_is_upstream(tmp_path):
    own = [build_definitions(study(tmp_path / name).config, key_prefix=["fraud", name]) for name in ("x", "y")]
    dg.Definitions.validate_loadable(both := dg.Definitions.merge(*own))
    graph = both.resolve_asset_graph()
    assert {tuple(key.path[:2]) for key in graph.get_all_asset_keys()} == {
        ("fraud", "x"),
        ("fraud", "y"),
        ("warehouse", "payments"),
    }
    assert PAYMENTS in graph.get(dg.AssetKey(["fraud", "x", "real_events"])).parent_keys
    assert (both.executor, list(both.schedules or []), [job.name for job in both.jobs]) == (
        None,
        [],
        ["fraud_x_evaluate", "fraud_y_evaluate"],
    )


@pytest.mark.browser
def test_two_studies_run_under_the_real_daemon_beside_a_foreign_run(tmp_path):
    projects = [study(tmp_path / "cards", report_url="https://reports.example/cards/"), study(tmp_path / "loans")]
    (tmp_path / "theirs.py").write_text(THEIRS)
    (home := tmp_path / "home").mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\nrun_queue: {dequeue_interval_seconds: 1}\n")
    daemon = [Path(sys.executable).with_name("dagster-daemon"), "run", "--python-file", tmp_path / "theirs.py"]

    def latest(*key):
        event = instance.get_latest_materialization_event(dg.AssetKey(key))
        return event and event.asset_materialization.metadata

    def foreign():
        return next(iter(instance.get_runs(dg.RunsFilter(job_name="evaluate"))), None)

    def worse():
        return instance.get_latest_asset_check_evaluation_record(
            dg.AssetCheckKey(dg.AssetKey(["cards", "leaderboard"]), "no_decision_worse")
        ).evaluation

    with (
        dg.DagsterInstance.from_config(str(home)) as instance,
        running(daemon, cwd=tmp_path, env=os.environ | {"DAGSTER_HOME": str(home)}),
    ):
        until(lambda: foreign() and foreign().status.name == "STARTED", 300)
        instance.report_runless_asset_event(dg.AssetMaterialization(PAYMENTS))
        until(lambda: latest("cards", "report") and latest("loans", "report"), 600)
        assert latest("cards", "report")["report"].value == "https://reports.example/cards/report.html"
        assert [own.summary["leaderboard"][0]["decision"]["verdict"] for own in projects] == ["fit", "fit"]
        assert (worse().passed, foreign().status.name) == (True, "STARTED")

        (tmp_path / "done").touch()
        assert until(lambda: foreign().is_finished and foreign().status.name) == "SUCCESS"
        assert "multiprocess executor" in str([entry.message for entry in instance.all_logs(foreign().run_id)])
        assert {run.status.name for run in instance.get_runs()} <= {"SUCCESS", "STARTED"}
        ticks = [
            tick
            for state in instance.all_instigator_state()
            for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id)
        ]
        assert (len(ticks) > 4, [tick.error for tick in ticks if tick.error]) == (True, [])
