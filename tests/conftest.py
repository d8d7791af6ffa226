import gc
import json
import os
from typing import NamedTuple

import pytest

from synfid_pipeline.cli.main import main
from tests.support import Folder

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


def pytest_collection_finish():
    gc.freeze()  # The imported modules stay, and going over them again and again is dear.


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
