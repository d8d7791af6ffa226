"""An error's cells, output and paths reach the terminal and the run's log, and nothing that gets shared."""

import sys

import dagster as dg
import pytest

from synfid_pipeline.pipeline import history
from synfid_pipeline.study.records.failures import shareable
from tests.support import cards

MARKER = "4111MARKER"


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        ("a.csv, column 'x': '4111' is not a number. Correct it.", "a.csv, column 'x': a cell is not a number"),
        ("a.csv, column 'time': 4111 is too large for a time in 's'", "a.csv, column 'time'"),
        ("a.csv has no column 'time'. Known: Jane Doe, 4111.", "a.csv has no column 'time'"),
        ("a.csv has several columns named \"O'Doe. J\". Rename all but one.", "a.csv has several columns named ..."),
        ("cannot read a.csv: Expected 3 columns, got 4: Jane,4111,x,y", "cannot read a.csv"),
        ("the command exited with status 1. Its error output ended:\n  4111", "the command exited with status 1"),
        ("KeyError: 4111", "KeyError"),
        ("cannot write to the store: File too large for 4111", "cannot write to the store: File too large"),
        ("/home/jane/a.csv, column 'x': 1", "a.csv, column 'x'"),
        ("cannot read t in sqlite:////home/jane/a.db: no", "cannot read t in its database"),
    ],
)  # fmt: skip
def test_only_the_first_clause_and_a_known_cause_are_shared(error, shown):
    assert shareable(error) == f"{shown}. The run's log has the details."


def test_an_error_that_quotes_nothing_is_shared_whole():
    assert shareable("data/a.csv does not exist") == "data/a.csv does not exist"
    assert shareable("/home/J. Doe/a.csv is empty", ["/home/J. Doe/a.csv"]) == "a.csv is empty"


def test_a_run_prints_and_logs_what_it_keeps_out_of_files_and_metadata(project, synfid, tmp_path):
    (folder := tmp_path / f"of {MARKER}").mkdir()
    table = cards(seed=1).astype({"time": str})
    table.loc[table.index[3], "time"] = f"ask {MARKER}"
    table.to_csv(folder / "typed_over.csv", index=False)
    crash = {"command": [sys.executable, "-c", f"exit('bad row: ' + {MARKER.lower()!r}.upper())"]}
    for generator in (crash, str(folder / "typed_over.csv"), str(folder / "absent.csv")):
        project.set(generators={"mine": generator}, gates={"decision": "fit"}, probes=False)
        outcome = synfid("run", "--config", project.config, "--json")
        assert (outcome.status, MARKER in outcome.err, MARKER in outcome.out) == (2, True, False)
        for file in (project.path / "results").iterdir():
            assert MARKER not in file.read_text()
            assert str(tmp_path) not in file.read_text()

    kinds = dg.DagsterEventType
    with history.opened(project.study().project) as instance:
        events = [entry for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]
    shared = [e for e in events if e.dagster_event_type in (kinds.ASSET_MATERIALIZATION, kinds.ASSET_CHECK_EVALUATION)]
    assert "the command exited with status 1" in str(shared)
    assert MARKER not in str(shared)
    assert sum(MARKER in str(entry) for entry in events if entry.dagster_event_type == kinds.STEP_FAILURE) == 3
