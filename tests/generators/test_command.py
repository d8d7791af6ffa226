import subprocess
import sys
import tracemalloc

import psutil
import pytest

from synfid_pipeline import InputError
from synfid_pipeline.config.method import Partition
from synfid_pipeline.study.steps.synthetic import synthetic_events
from tests.support import SYNFID, alive, until

MINE = Partition("mine", 42)
COPY = "import shutil, sys; print('training', *sys.argv[3:]); open('calls', 'a').write('x')\n"
COPY += "shutil.copy('a.parquet', sys.argv[2])"
HANG = (
    "import subprocess, sys, time; open(sys.argv[2], 'w').write('half'); print('epoch 7', file=sys.stderr)\n"
    "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(300)'], start_new_session=True)\n"
    "open('pid', 'w').write(str(child.pid)); time.sleep(300)"
)


def configure(project, script, *extra, **settings):
    (project.path / "gen.py").write_text(script)
    command = [sys.executable, "gen.py", "{real}", "{output}", "{seed}", *extra]
    project.set(generators={"mine": {"command": command, "inputs": ["gen.py"], **settings}})


def helper(project):
    return psutil.Process(int(until(lambda: (project.path / "pid").exists() and (project.path / "pid").read_text())))


def test_the_command_reruns_for_its_inputs_the_real_data_and_the_seed_only(project):
    def calls(partition=MINE):
        synthetic_events.get(project.study().on(partition))
        return len((project.path / "calls").read_text())

    configure(project, COPY)
    assert [calls(), calls()] == [1, 1]
    project.set(assignment="shuffled", seeds=[42, 43])
    assert [calls(), calls(Partition("mine", 43))] == [1, 2]
    configure(project, COPY + "  # edited")
    assert calls() == 3
    (project.path / "real.csv").write_text((project.path / "real.csv").read_text().rsplit("\n", 2)[0])
    assert calls() == 4
    project.study().files.regenerate(MINE)
    assert calls() == 5


def test_arguments_reach_the_command_as_text_and_its_output_reaches_the_log(project):
    configure(project, COPY, "$HOME; *", "{other}")
    study, lines = project.study(), []
    study.files.log = lines.append
    synthetic_events.get(study.on(MINE))
    assert lines == ["training 42 $HOME; * {other}"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (
            "raise SystemExit('first\\nout of GPUs')",
            r"exited with status 1. Its error output ended:\n  first\n  out of GPUs",
        ),
        ("pass", "wrote nothing"),
        ("import sys; open(sys.argv[2], 'w').write('a,b')", "something other than Parquet"),
    ],
)
def test_a_failure_says_what_went_wrong(project, script, message):
    configure(project, script)
    with pytest.raises(InputError, match=message):
        synthetic_events.get(project.study().on(MINE))


def test_a_missing_program_is_named(project):
    project.set(generators={"mine": {"command": ["no-such-program"]}})
    with pytest.raises(InputError, match="cannot start no-such-program"):
        synthetic_events.get(project.study().on(MINE))


def test_the_time_limit_ends_the_command_and_its_children(project):
    configure(project, HANG, timeout=2)
    with pytest.raises(InputError, match=r"time limit of 2 s.*ended:\n  epoch 7$"):
        synthetic_events.get(project.study().on(MINE))
    pid = int((project.path / "pid").read_text())
    assert until(lambda: not psutil.pid_exists(pid) or not alive(psutil.Process(pid)), 10)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt its orphans")
def test_a_child_that_left_the_session_of_a_shell_that_exits_is_ended(project):
    script = 'setsid sh -c "echo \\$\\$ > pid; exec sleep 300" & until [ -s pid ]; do :; done; cp a.parquet "$0"'
    project.set(generators={"mine": {"command": ["sh", "-c", script, "{output}"]}})
    synthetic_events.get(project.study().on(MINE))
    assert not psutil.pid_exists(int((project.path / "pid").read_text()))


def test_a_flood_of_output_takes_no_memory(project):
    configure(project, "import os\nfor i in range(400): os.write(1 + i % 2, b'step\\n' * 100_000)\nexit('at last')")
    study = project.study()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"step\n  at last$"):
            synthetic_events.get(study.on(MINE))
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_killed_run_leaves_no_orphan_and_no_half_written_table(project):
    configure(project, HANG)
    with subprocess.Popen([*SYNFID, "explain", "mine", "burst"], cwd=project.path) as run:
        child = helper(project)
        run.kill()
    assert until(lambda: not alive(child) and not list((project.path / ".synfid").rglob("table.parquet")), 20)
