"""Small tables and projects, and ways to wait for processes."""

import json
import shutil
import socket
import sys
import time
from functools import cache
from pathlib import Path

import pandas as pd
import psutil
import pytest
import yaml

from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.method import LAYER_NAMES
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.generators.simulator import simulate
from synfid_pipeline.report.tables import summary_json
from synfid_pipeline.study.steps.results import scorecard
from synfid_pipeline.study.study import Study
from synfid_pipeline.tables.loading import load_real

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
RETAIL = SHARED / "data" / "retail"
needs_shared = pytest.mark.skipif(not RETAIL.exists(), reason="the retail data and its exact answers are absent")
SYNFID = [sys.executable, "-m", "synfid_pipeline"]
COLUMNS = {"entity": "card", "time": "time", "label": "is_fraud", "amount": "amount", "merchant": "merchant"}
RULES = [
    {"name": "burst", "description": "Many at once", "window": "1h", "when": "count() > 2"},
    {"name": "spend", "window": "24h", "when": "sum(amount) > 300"},
]
ONLY_P1 = {name: name == "P1" for name in LAYER_NAMES}
RULES_ALONE = {"layers": dict.fromkeys(LAYER_NAMES, False), "probes": False}
"""Settings for a test of rules. The layers, the probes and the detector would take most of its time."""


@cache
def _cards(count, seed):
    return simulate(count, seed, largest=60)


def cards(count=120, seed=0, *, ids=True):
    """Simulated payments, in the columns of COLUMNS."""
    return _cards(count, seed)[[name for name in COLUMNS.values() if ids or name != "card"]].copy()


def events(table, **roles):
    """From a DataFrame or a dict of lists, whose columns are named by role unless `roles` says otherwise."""
    frame = pd.DataFrame(table)
    columns = {name: name for name in frame if name not in roles.values()} | roles
    return load_real(source_of(frame, "table", None), Reading(columns=columns, time_unit="s"))


def retail_config():
    return yaml.safe_load((RETAIL / "synfid.yaml").read_text())


def conformance_rules():
    return yaml.safe_load((SHARED / "conformance" / "rules.yaml").read_text())["rules"]


class Folder:
    """A project on disk, with two generators and two rules."""

    def __init__(self, path):
        self.path, self.config = path, path / "synfid.yaml"

    @classmethod
    def create(cls, path):
        path.mkdir(parents=True)
        folder = cls(path)
        cards().to_csv(path / "real.csv", index=False)
        cards(seed=1, ids=False).to_parquet(path / "a.parquet")
        cards(seed=2).to_parquet(path / "b.parquet")
        folder.rules(RULES)
        folder.config.write_text("{}")
        generators = {"a": "a.parquet", "b": "b.parquet"}
        folder.set(real="real.csv", columns=COLUMNS, rules=["rules.yaml"], generators=generators, layers=ONLY_P1)
        return folder

    def get(self, key, default=None):
        return yaml.safe_load(self.config.read_text()).get(key, default)

    def set(self, **settings):
        self.config.write_text(yaml.safe_dump(yaml.safe_load(self.config.read_text()) | settings, sort_keys=False))

    def rules(self, rules):
        (self.path / "rules.yaml").write_text(yaml.safe_dump({"rules": rules}))

    def study(self):
        return Study.load(self.config)

    @property
    def summary_bytes(self):
        return (self.path / "results" / "summary.json").read_bytes()

    @property
    def summary(self):
        return json.loads(self.summary_bytes)

    def copy(self, path, *, results):
        made = shutil.ignore_patterns(*[] if results else [".synfid", "dagster_home*", "results"])
        return Folder(shutil.copytree(self.path, path, ignore=made))

    def summary_from_nothing(self, path):
        """The bytes of summary.json from an empty store, with no Dagster."""
        study = self.copy(path, results=False).study()
        for partition in study.config.partitions:
            scorecard.get(study.on(partition))
        return summary_json(study.summary()).encode()


def publish(config):
    """Runs a project with no Dagster. Returns its report and its summary, as written."""
    study = Study.load(config)
    for partition in study.config.partitions:
        scorecard.get(study.on(partition))
    Study.load(config).publish()
    page, summary = ((study.project.output / name).read_text() for name in ("report.html", "summary.json"))
    return page, json.loads(summary)


def until(condition, seconds=120):
    """Asks less often as it waits, since each question costs a server time."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, f"still not so after {seconds} s"
        time.sleep(min(0.1 + waited / 5, 2))
    return value


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
