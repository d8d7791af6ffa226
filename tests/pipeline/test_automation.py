import sys

import dagster as dg
import pytest

from synfid_pipeline.config.method import Partition
from synfid_pipeline.pipeline import history, ownership
from synfid_pipeline.pipeline.definitions import build
from synfid_pipeline.pipeline.graph import Graph
from synfid_pipeline.pipeline.resources import PUBLISHES, REGENERATE
from synfid_pipeline.pipeline.runs import Request, execute
from synfid_pipeline.study.graph import FINAL, STEPS
from synfid_pipeline.study.steps.results import scorecard
from tests.support import RULES, cards


@pytest.fixture
def project(project):
    project.set(probes=False)
    return project


@pytest.fixture
def instance(project):
    with history.opened(project.study().project) as own:
        yield own


def settle(project):
    """As after a finished run."""
    study = project.study()
    for step in STEPS[:-2]:
        for partition in study.config.partitions:
            step.each(study.on(partition))
    study.publish()
    for step in study.all_steps():
        study.ledger.mark_materialized(step)


def looker(project, instance, name):
    repository, cursor = build(project.study()).get_repository_def(), [None]

    def look():
        context = dg.build_sensor_context(instance, cursor=cursor[0], repository_def=repository)
        tick = repository.get_sensor_def(name).evaluate_tick(context)
        cursor[0] = tick.cursor
        return tick.run_requests

    return look


def test_the_schedule_runs_what_changed_and_the_nightly_commands(project, instance):
    command = [sys.executable, "-c", "import shutil, sys; shutil.copy('b.parquet', sys.argv[1])", "{output}"]
    project.set(generators={"a": "a.parquet", "kept": {"command": command}}, schedule={"timezone": "Asia/Tokyo"})
    settle(project)

    def tick():
        repository = build(project.study()).get_repository_def()
        schedule = repository.get_schedule_def("nightly")
        assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 2 * * *", "Asia/Tokyo")
        runs = schedule.evaluate_tick(dg.build_schedule_context(instance, repository_def=repository)).run_requests
        return {run.partition_key: REGENERATE in run.tags for run in runs}

    assert tick() == {}
    cards(seed=7, ids=False).to_parquet(project.path / "a.parquet")
    project.set(generators=project.get("generators") | {"again": {"command": command, "nightly": True}})
    assert tick() == {"a|42": False, "again|42": True}


def test_the_sensor_waits_for_a_file_that_is_still_being_written(project, instance):
    settle(project)
    look, content = looker(project, instance, "changed_inputs"), cards(seed=7, ids=False).to_parquet()
    assert [look(), look(), look()] == [[], [], []]
    with (project.path / "a.parquet").open("wb", buffering=0) as file:
        file.write(content[:100])
        assert [look(), look(), look()] == [[], [], []]
        file.write(content[100:])
    assert look() == []
    assert [run.partition_key for run in look()] == ["a|42"]
    assert look() == []


def test_results_are_published_once_when_the_runs_end_and_a_killed_one_is_listed(project, instance):
    look = looker(project, instance, "publish_results")
    run = instance.add_run(
        dg.DagsterRun(
            "evaluate",
            status=dg.DagsterRunStatus.STARTED,
            tags={"dagster/partition": "a|42", ownership.STUDY: "evaluate"},
        )
    )
    instance.report_engine_event("alive", run)
    assert look() == []
    instance.report_run_failed(run)
    [request] = look()
    assert request.asset_selection == [dg.AssetKey("leaderboard"), dg.AssetKey("report")]
    assert look() == []
    assert project.study().summary().to_json()["failed"] == [{"generator": "a", "seed": 42, "error": ownership.DIED}]


@pytest.mark.parametrize(("status", "listed"), [("FAILURE", "failed"), ("CANCELED", "pending")])
def test_a_nightly_run_that_ends_before_its_first_step_does_not_leave_the_last_table(project, instance, status, listed):
    command = [sys.executable, "-c", "import shutil, sys; shutil.copy('b.parquet', sys.argv[1])", "{output}"]
    project.set(generators={"again": {"command": command, "nightly": True}})
    settle(project)
    assert len(project.study().summary().results) == 1
    tags = {"dagster/partition": "again|42", ownership.STUDY: "evaluate", REGENERATE: "true"}
    instance.add_run(dg.DagsterRun("evaluate", status=dg.DagsterRunStatus[status], tags=tags))
    assert len(looker(project, instance, "publish_results")()) == 1
    summary = project.study().summary().to_json()
    assert (summary["results"], [run["generator"] for run in summary[listed]]) == ([], ["again"])


def test_a_refused_handover_is_no_failure_of_its_partition(project, instance):
    refused = {"asset_selection": {dg.AssetKey("handover")}, "tags": {"dagster/partition": "a|42"}}
    instance.add_run(dg.DagsterRun("__ASSET_JOB", status=dg.DagsterRunStatus.FAILURE, **refused))
    assert len(looker(project, instance, "publish_results")()) == 1
    assert project.study().summary().failed == []


def test_each_materialization_of_a_teams_asset_starts_its_tables_once(project, instance):
    project.set(generators={"a": {"path": "a.parquet", "asset": ["lake", "a"]}, "b": "b.parquet"})
    project.set(real={"path": "real.csv", "asset": "payments"})
    look = looker(project, instance, "upstream_assets")
    assert look() == []
    for key, partitions in [(["lake", "a"], ["a|42"]), (["payments"], [None, "a|42", "b|42"])]:
        instance.report_runless_asset_event(dg.AssetMaterialization(key))
        assert ([run.partition_key for run in look()], look()) == (partitions, [])


def test_foreign_runs_neither_start_nor_delay_a_publication(project, instance):
    look, theirs = looker(project, instance, "publish_results"), {"tags": {"dagster/partition": "2025-01-01|x"}}
    for status in (dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.FAILURE):
        instance.add_run(dg.DagsterRun("evaluate", status=status, **theirs))
    assert look() == []
    instance.add_run(dg.DagsterRun("evaluate", status=dg.DagsterRunStatus.SUCCESS, tags={ownership.STUDY: "evaluate"}))
    assert len(look()) == 1


@pytest.mark.parametrize("looks_before_the_edit", [2, 0])
def test_a_failed_publication_is_tried_again_and_then_waits_for_an_edit(project, instance, looks_before_the_edit):
    settle(project)
    look, failed = looker(project, instance, "publish_results"), dg.DagsterRunStatus.FAILURE
    assets, tags = {dg.AssetKey("leaderboard"), dg.AssetKey("report")}, {PUBLISHES: "1"}
    instance.add_run(dg.DagsterRun("evaluate", status=failed, asset_selection=assets, tags=tags))
    [again] = look()
    instance.add_run(dg.DagsterRun("evaluate", status=failed, asset_selection=assets, tags=again.tags))
    assert [look() for _ in range(looks_before_the_edit)] == [[]] * looks_before_the_edit
    project.rules(RULES[::-1])
    assert [set(run.asset_selection) for run in look()] == [assets]


def test_a_worse_decision_fails_the_leaderboards_check(project, instance):
    settle(project)
    cards(seed=2).eval("amount = amount * 9").to_parquet(project.path / "b.parquet")
    scorecard.get((study := project.study()).on(Partition("b", 42)))
    assert execute(build(study), instance, Request(None, Graph.of(study).keys(*FINAL), "")) is None
    key = dg.AssetCheckKey(dg.AssetKey("leaderboard"), "no_decision_worse")
    check = instance.get_latest_asset_check_evaluation_record(key).evaluation
    assert (check.passed, check.severity.name, check.description) == (False, "ERROR", "b was fit, and is now unfit.")
