import sys

import pytest

from synfid_pipeline import InputError
from synfid_pipeline.config.method import Partition
from synfid_pipeline.study.steps.synthetic import synthetic_events
from tests.support import cards

MINE = Partition("mine", 42)
COPY = [sys.executable, "-c", "import shutil, sys; shutil.copy('ms.parquet', sys.argv[1])", "{output}"]


def in_milliseconds(table):
    return table.assign(time=table["time"].astype("datetime64[ms]").astype("int64"))


def test_a_commands_time_unit_is_its_own_and_does_not_call_it_again(project):
    in_milliseconds(cards()).to_parquet(project.path / "ms.parquet")
    project.set(generators={"mine": {"command": COPY}})
    with pytest.raises(InputError, match="time_unit: ms"):
        synthetic_events.get(project.study().on(MINE))
    (project.path / "ms.parquet").unlink()
    project.set(generators={"mine": {"command": COPY, "time_unit": "ms"}})
    study = project.study()
    assert list(synthetic_events.get(study.on(MINE)).time // 1000) == list(study.files.real().time // 1000)


def test_the_synthetic_time_unit_is_a_flag(project, synfid):
    in_milliseconds(cards()).to_parquet(own := project.path / "ms.parquet")
    call = "evaluate", project.path / "real.csv", own, "--entity", "card", "--time", "time", "--json"
    assert "time_unit: ms" in synfid(*call, "--layers").err
    assert synfid(*call, "--synthetic-time-unit", "ms", "--layers").json["results"][0]["scopes"]["all"]["b_vr"] == 0


def test_a_commands_output_keeps_the_key_that_it_was_first_stored_under(project):
    (project.path / "real.csv").write_text("card,time\n")
    (project.path / "code").mkdir()
    (project.path / "code" / "gen.py").write_text("pass\n")
    project.set(generators={"mine": {"command": ["gen", "{real}"], "inputs": ["code", "absent"]}})
    assert project.study().files.command_key(MINE) == "36ed0403cd985a8a74dddc80f1b486b6"


def test_a_holdout_needs_ids(project):
    project.set(holdout="b.parquet")
    files = project.study().files
    assert files.holdout(files.real()).entities == 120
    project.set(holdout="a.parquet")
    with pytest.raises(InputError, match=r"a\.parquet has no ids in 'card'"):
        project.study().files.holdout(files.real())
