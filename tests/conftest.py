import json
import os
import shutil
import sys
from typing import NamedTuple

import pytest

from synfid_pipeline.bundle import DAGSTER_YAML
from synfid_pipeline.cli.main import main
from synfid_pipeline.processes import freeze_objects
from synfid_pipeline.report import svg
from tests.support import Folder

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
freeze_objects()  # The imported modules stay, and going over them again and again is dear.


def pytest_collection_finish():
    freeze_objects()  # Now with those that the tests import.


_remembered_svg = {}


@pytest.fixture(autouse=True)
def each_plot_drawn_once(request, monkeypatch):
    """Many projects have equal charts. The tests of the report itself draw every one anew."""
    if "report" in request.path.parent.parts[-2:]:
        return
    draw = svg.svg_of

    def remembered(chart):
        if repr(chart) not in _remembered_svg:
            _remembered_svg[repr(chart)] = draw(chart)
        return _remembered_svg[repr(chart)]

    monkeypatch.setattr(svg, "svg_of", remembered)


@pytest.fixture(autouse=True)
def dagsters_databases_created_once(request, monkeypatch, tmp_path_factory):
    """Every new project has the same empty ones. The tests of runs and of the store create their own."""
    history = sys.modules.get("synfid_pipeline.pipeline.history")  # Too slow to import, if no test needs it.
    if not history or request.path.name in ("test_runs.py", "test_store.py"):
        return
    create, empty = history._create_databases, tmp_path_factory.getbasetemp() / "empty_databases"

    def copied(home):
        if not empty.exists():
            empty.mkdir()
            shutil.copy(DAGSTER_YAML, empty)
            create(empty)
        for name in ("schedules", "history"):
            shutil.copytree(empty / name, home / name)

    monkeypatch.setattr(history, "_create_databases", copied)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def synfid(capsys):
    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def project(tmp_path):
    return Folder.create(tmp_path / "project")
