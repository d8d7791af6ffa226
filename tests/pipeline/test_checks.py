"""The leaderboard's checks as Dagster records them, through backfills, failures and retries."""

import sqlite3
import sys
from contextlib import closing

import dagster as dg
import pytest

from synfid_pipeline import InputError
from synfid_pipeline.config.method import Partition
from synfid_pipeline.pipeline import history, ownership
from synfid_pipeline.pipeline.definitions import build, build_definitions
from synfid_pipeline.pipeline.graph import partition_key
from synfid_pipeline.pipeline.resources import INVOCATION, REGENERATE
from synfid_pipeline.store.entries import digest
from synfid_pipeline.study.graph import FINAL
from synfid_pipeline.study.steps.synthetic import synthetic_events
from synfid_pipeline.study.study import Study
from tests.support import cards, publish

BATCH = {INVOCATION: "tonight"}


@pytest.fixture
def project(project):
    """Both tables are the real one, which is fit while nothing looks for copies."""
    for name in "ab":
        cards().to_parquet(project.path / f"{name}.parquet")
    project.set(layers=dict.fromkeys(project.get("layers"), False), gates={"decision": "fit"}, probes=False)
    return project


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


def launch(project, instance, assets, generator=None, tags=None):
    """Returns the run's outcome."""
    return (
        build(project.study())
        .resolve_job_def("evaluate")
        .execute_in_process(
            instance=instance,
            asset_selection=[dg.AssetKey(name) for name in assets],
            partition_key=generator and partition_key(Partition(generator, 42)),
            tags=tags,
            raise_on_error=False,
        )
    )


def checks(project, instance):
    """As the sensor publishes at the end of a batch."""
    outcome = launch(project, instance, [step.name for step in FINAL], tags=BATCH)
    return {
        check.check_name: (check.passed, check.severity.name, check.description)
        for check in outcome.get_asset_check_evaluations()
    }


def test_a_later_failure_in_the_backfill_does_not_hide_a_worse_decision(project, instance, synfid):
    copy = [sys.executable, "-c", "import shutil, sys; shutil.copy('b.parquet', sys.argv[1])", "{output}"]
    project.set(generators={"a": "a.parquet", "b": {"command": copy}})
    publish(project.config)
    cards().assign(amount=900).to_parquet(project.path / "a.parquet")
    (project.path / "b.parquet").rename(project.path / "away")
    assert launch(project, instance, ["scorecard"], "a", BATCH).success
    worse = (False, "ERROR", "a was fit, and is now unfit.")
    assert checks(project, instance)["no_decision_worse"] == worse  # With the table that b wrote last night.

    assert not launch(project, instance, ["synthetic_events"], "b", BATCH | {REGENERATE: "true"}).success
    assert checks(project, instance)["no_decision_worse"] == (*worse[:2], f"{worse[2]} b was fit, and is now failed.")
    assert "A decision got worse" in (project.path / "results" / "report.html").read_text()
    assert synfid("compare", "--config", project.config).status == 1

    (project.path / "away").rename(project.path / "b.parquet")
    publish(project.config)
    assert checks(project, instance)["no_decision_worse"] == worse


def test_gates_pass_only_once_every_partition_has_a_result(project, instance):
    assert {passed for passed, _, _ in checks(project, instance).values()} == {False}
    launch(project, instance, ["scorecard"], "a", BATCH)
    waiting = "b, seed 42: not checked, as it has not run on today's inputs. Checked 1 of 2 partitions."
    assert checks(project, instance)["gates"] == (False, "WARN", waiting)
    (project.path / "b.parquet").unlink()
    launch(project, instance, ["scorecard"], "b", BATCH)
    failed = "b, seed 42: not checked, as it ended in an error. Checked 1 of 2 partitions."
    assert checks(project, instance)["gates"] == (False, "ERROR", failed)
    project.set(generators={"a": "a.parquet"})
    assert checks(project, instance)["gates"] == (True, "ERROR", "Passed. Checked 1 of 1 partitions.")


def test_the_report_alone_evaluates_a_new_project(project, instance):
    project.set(generators={"a": "a.parquet", "b": "absent.csv"})
    assert launch(project, instance, ["report"]).success
    summary = project.summary
    assert ([result["generator"] for result in summary["results"]], summary["pending"]) == (["a"], [])
    assert summary["failed"] == [{"generator": "b", "seed": 42, "error": "absent.csv does not exist"}]


def test_a_retry_fetches_again_what_its_batch_could_not(project):
    def store(table):
        with closing(sqlite3.connect(project.path / "a.db")) as database:
            cards().to_sql(table, database, index=False)

    store("another")
    project.set(generators={"a": {"path": "a.db", "table": "payments"}})
    with history.opened(project.study().project) as instance:
        failed = launch(project, instance, ["scorecard"], "a", BATCH)
        during_outage = Study.load(project.config, "tonight")
        assert during_outage.summary().failed
        store("payments")
        assert not launch(project, instance, ["scorecard"], "a", BATCH).success  # A batch asks a database once.

        job = dg.build_reconstructable_job("synfid_pipeline.pipeline.definitions", "job", (str(project.config),))
        again = dg.ReexecutionOptions(failed.run_id)
        inherited = {"asset_selection": [dg.AssetKey("scorecard")], "tags": failed.dagster_run.tags}
        with dg.execute_job(job, instance, reexecution_options=again, **inherited) as retry:
            assert retry.success
    assert Study.load(project.config, "tonight").finished(Partition("a", 42))
    # This one has hashed the table as unreadable, and would store its rows under that key.
    with pytest.raises(InputError, match="has no table"):
        synthetic_events.get(during_outage.on(Partition("a", 42)))


def test_a_sensor_that_does_not_share_the_store_fails_no_run_and_names_the_folder(
    project, instance, tmp_path, monkeypatch
):
    monkeypatch.setattr(ownership, "_SILENCE", 0)
    run = instance.add_run(
        dg.DagsterRun("evaluate", status=dg.DagsterRunStatus.STARTED, asset_selection={dg.AssetKey("scorecard")})
    )

    def look(folder):
        repository = build_definitions(folder.config).get_repository_def()
        context = dg.build_sensor_context(instance, repository_def=repository)
        message = repository.get_sensor_def("publish_results").evaluate_tick(context).skip_message
        return instance.get_run_by_id(run.run_id).is_failure, message

    (store := project.study().store).put("a" * 32, [1], "x", [])
    elsewhere = project.copy(tmp_path / "image", results=True)
    with store.lock(digest(run.run_id)):
        store.sign_in(run.run_id)
        failed, message = look(elsewhere)
        assert (failed, str(elsewhere.study().store.folder) in message) == (False, True)
        assert look(project) == (False, "Waiting for the runs under way.")
    assert look(project)[0]
