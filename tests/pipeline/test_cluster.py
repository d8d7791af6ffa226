"""Two workers, Postgres and Redis, all on loopback."""

import os
import subprocess
from collections import Counter
from contextlib import ExitStack

import dagster as dg
import pytest

from synfid_pipeline.pipeline import history, ownership
from synfid_pipeline.pipeline.graph import Graph
from synfid_pipeline.study.graph import FINAL, REAL
from tests.servers import kill, postgres, running
from tests.support import SYNFID, Folder, free_port, until

pytestmark = pytest.mark.cluster


@pytest.fixture
def servers(monkeypatch, tmp_path):
    queue = ["redis-server", "--bind", "127.0.0.1", "--port", redis := free_port(), "--save", ""]
    with running(queue, cwd=tmp_path, stdout=subprocess.DEVNULL), postgres() as port:
        monkeypatch.setenv("SYNFID_POSTGRES_URL", f"postgresql://synfid@127.0.0.1:{port}/postgres")
        monkeypatch.setenv("SYNFID_REDIS_URL", f"redis://127.0.0.1:{redis}/0")
        yield


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    project = Folder.create(tmp_path_factory.mktemp("local") / "project")
    project.set(generators=project.get("generators") | {"c": {"reference": "gaussian_copula"}}, seeds=[1, 2], layers={})
    subprocess.run([*SYNFID, "run"], cwd=project.path, check=True)
    return project


@pytest.fixture
def cluster(local, servers, tmp_path):
    project = local.copy(tmp_path / "cluster", results=False)
    project.set(cluster={})
    with ExitStack() as stack, history.opened(project.study().project) as instance:
        workers = [
            stack.enter_context(running([*SYNFID, "worker", "--name", f"{name}@test"], cwd=project.path))
            for name in "ab"
        ]
        yield project, instance, workers


def test_two_workers_share_a_backfill_and_give_the_local_bytes(cluster, local, synfid):
    import celery

    project, instance, _ = cluster
    assert synfid("run", "--config", project.config).status == 0
    assert project.summary_bytes == local.summary_bytes
    with celery.Celery(broker=os.environ["SYNFID_REDIS_URL"]) as app:
        done = [sum(own["total"].values()) for own in app.control.inspect(timeout=10, limit=2).stats().values()]
    assert (len(done), sum(done)) == (2, 6)
    assert min(done) > 0
    events = [entry.asset_materialization for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]
    shared = Counter(own.asset_key for own in events if own and not own.partition)
    assert (set(shared), set(shared.values())) == (set(Graph.of(project.study()).keys(*REAL, *FINAL)), {1})
    launched = [run for run in instance.get_runs() if "dagster/partition" in run.tags]
    assert all(instance.all_logs(run.run_id, dg.DagsterEventType.RUN_STARTING) for run in launched)
    # Each entry is written before anything that uses it, so none was computed a second time.
    entries, store = project.study().store.entries, project.study().store
    written = {path.stem: path.stat().st_mtime_ns for path in entries.glob("*.manifest")}
    assert all(written[used] <= time for key, time in written.items() for used in store.verified(key).uses)


def test_a_rerun_completes_after_a_worker_is_killed_midway(cluster, local, synfid):
    project, instance, workers = cluster
    with running([*SYNFID, "run"], cwd=project.path) as run:
        until(
            lambda: (
                sum(own.status.name == "STARTED" and "dagster/partition" in own.tags for own in instance.get_runs())
                == 2
            )
        )
        kill(workers[0])
        assert run.wait(600) == 2
    assert [own["error"] for own in project.summary["failed"]] == [ownership.DIED]
    assert synfid("run", "--config", project.config).status == 0
    assert project.summary_bytes == local.summary_bytes


def test_no_worker_and_no_server_each_give_a_message(servers, project, synfid, monkeypatch):
    project.set(cluster={"patience": 1})
    assert "Start `synfid worker`" in synfid("run", "--config", project.config).err
    for url in ("redis://127.0.0.1:{}", "rediss://127.0.0.1:{}", "rediss://127.0.0.1:{}/0?ssl_cert_reqs=CERT_REQUIRED"):
        monkeypatch.setenv("SYNFID_REDIS_URL", url.format(free_port()))
        assert "Connection refused" in synfid("run", "--config", project.config).err
