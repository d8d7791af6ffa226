"""On two real executors, one of which is killed, every count and status equals the run in memory."""

import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import synfid_pipeline as synfid
from synfid_pipeline.study.shards import spark as spark_executor
from tests.study.shards.tables import SETTINGS, exact, payments
from tests.support import ROOT

pytestmark = pytest.mark.spark
MEMORY = "6MiB"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    import pyspark
    from pyspark.sql import SparkSession

    end_driver()
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.executorEnv.PYTHONPATH": str(ROOT),
    }
    home = tmp_path_factory.mktemp("spark")  # The workers write their logs there.
    for entry in ("bin", "jars", "python"):
        (home / entry).symlink_to(Path(pyspark.__path__[0], entry))
    (home / "RELEASE").touch()
    environment = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable, "SPARK_HOME": str(home)}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (environment | {"SPARK_SCALA_VERSION": "2.13"}).items():
            patch.setenv(name, value)
        session = SparkSession.builder.master("local-cluster[2,1,2048]").config(map=settings).getOrCreate()
        yield session
        session.stop()
    end_driver()


def end_driver():
    """A stopped session leaves its driver running, under the environment of its own time. The next starts a new one."""
    from pyspark import SparkContext

    if SparkContext._gateway:
        SparkContext._gateway.shutdown()
        SparkContext._gateway.proc.stdin.close()
        SparkContext._gateway = SparkContext._jvm = None


def executors(session):
    """The executors' processes, which descend from the driver that this test started."""
    driver = psutil.Process(session.sparkContext._gateway.proc.pid)

    def is_executor(child):
        try:
            return "CoarseGrainedExecutorBackend" in " ".join(child.cmdline())
        except psutil.NoSuchProcess:  # The driver also starts short-lived programs.
            return False

    return [child for child in driver.children() if is_executor(child)]


def test_spark_gives_the_run_in_memory_though_an_executor_is_killed(spark, tmp_path, monkeypatch):
    tables = tmp_path / "real.parquet", tmp_path / "synthetic.csv"
    payments(200, 1).to_parquet(tables[0])  # Spark reads and shuffles this one itself.
    payments(200, 2).to_csv(tables[1], index=False)
    killed, read_by_spark = [], []
    follow, files_for_spark = spark_executor.Spark._follow, spark_executor._files_for_spark

    def kill_one_under_way(outputs):
        while not any(path.exists() for path in outputs):
            time.sleep(0.005)
        running = executors(spark)
        running[0].kill()
        killed.append((len(running), sum(not path.exists() for path in outputs)))

    def follow_and_kill(self, stage, outputs, job, **options):
        if stage == "Running the rules: across entities" and not killed:
            threading.Thread(target=kill_one_under_way, args=[outputs], daemon=True).start()
        follow(self, stage, outputs, job, **options)

    def noted(source, headers):
        read_by_spark.append(files_for_spark(source, headers))
        return read_by_spark[-1]

    monkeypatch.setattr(spark_executor.Spark, "_follow", follow_and_kill)
    monkeypatch.setattr(spark_executor, "_files_for_spark", noted)
    on_spark = synfid.evaluate(*tables, **SETTINGS, memory=MEMORY, executor="spark").to_dict()

    [(running, shards_left)] = killed
    assert running == 2 and shards_left > 0
    assert [tables[0]] in read_by_spark
    assert exact(on_spark) == exact(synfid.evaluate(*tables, **SETTINGS).to_dict())
