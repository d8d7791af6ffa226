import errno
import hashlib
import json
import os
import sqlite3
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from synfid_pipeline import InputError
from synfid_pipeline.config.method import Partition
from synfid_pipeline.pipeline import history
from synfid_pipeline.store.cache import Cache, typed
from synfid_pipeline.store.entries import Store
from synfid_pipeline.study.inputs import files_in
from synfid_pipeline.study.steps.decision import decision
from synfid_pipeline.study.steps.results import scorecard
from synfid_pipeline.study.steps.synthetic import synthetic_events
from synfid_pipeline.study.steps.velocity import velocity_summary
from tests.support import RULES, cards

KEY, A = "a" * 32, Partition("a", 42)


def evaluated(project):
    study = project.study()
    for partition in study.config.partitions:
        for step in (*decision.reads, scorecard):
            step.each(study.on(partition))
    study.summary()
    return study


def test_a_store_of_format_1_opens(tmp_path):
    manifest = {"key": KEY, "suffix": ".json", "sha256": hashlib.sha256(b"[1]").hexdigest(), "by": "x", "uses": []}
    (tmp_path / "entries").mkdir()
    (tmp_path / "store.json").write_text('{"format": 1}')
    (tmp_path / "entries" / f"{KEY}.json").write_text("[1]")
    (tmp_path / "entries" / f"{KEY}.manifest").write_text(json.dumps(manifest))
    assert Store(tmp_path).get(KEY) == [1]


def test_a_store_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "store.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="has format 2"):
        Store(tmp_path)


@pytest.mark.parametrize("pattern", ["*.parquet", "*.json", "*.manifest"])
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data.replace(b"1", b"2") + b" "])
def test_damaged_entries_are_recomputed(project, pattern, damage):
    project.set(probes=pattern == "*.parquet")  # They are slow, and their counts are the only arrays here.
    before = (study := evaluated(project)).summary()
    steps = [step for step in study.all_steps() if study.store.verified(step.key)]
    for step in steps:
        study.ledger.mark_materialized(step)
    assert study.ledger.stale(steps) == []
    for file in project.study().store.entries.glob(pattern):
        file.write_bytes(damage(file.read_bytes()))
    assert project.study().ledger.stale(steps)
    assert evaluated(project).summary() == before


def test_a_full_disk_gives_a_message_and_leaves_no_part_of_an_entry(tmp_path, monkeypatch):
    def fill(path, content, write=Path.write_bytes):
        write(path, content[:2])
        raise OSError(errno.ENOSPC, "No space left on device")

    (store := Store(tmp_path)).put(KEY, [1], "x", [])
    files = set(store.entries.iterdir())
    monkeypatch.setattr(Path, "write_bytes", fill)
    for key in (KEY, "b" * 32):
        with pytest.raises(InputError, match="No space left on device"):
            store.put(key, [2, 3], "x", [])
    assert (store.get(KEY), set(store.entries.iterdir())) == ([1], files)


def test_of_several_that_need_an_entry_at_once_one_computes_it(tmp_path):
    calls = []

    def compute():
        calls.append(sum(range(10**6)))
        return "value"

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda name: Cache(Store(tmp_path), name).get(KEY, typed(str), compute), "abcd"))
    assert (found, len(calls)) == (["value"] * 4, 1)


def test_a_file_replaced_during_a_run_is_not_stored_under_its_old_hash(project):
    study = project.study()
    study.of_partition(A)
    cards(seed=9, ids=False).to_parquet(project.path / "a.parquet")
    with pytest.raises(InputError, match="changed while it was being read"):
        synthetic_events.get(study.on(A))


def test_clean_drops_what_is_unreferenced_and_never_an_input(project, synfid):
    entries = evaluated(project).store.entries
    (project.path / "a.parquet").rename(inside := entries / f"{KEY}.parquet")
    project.set(generators={"a": str(inside)})
    project.rules(RULES[:1])
    evaluated(project)
    before = set(entries.iterdir())
    assert synfid("clean", "--config", project.config).status == 0
    assert inside in set(entries.iterdir()) < before
    kept = set(entries.iterdir())
    project.set(seeds=[42, 43], generators={"a": str(inside)})
    study = evaluated(project)
    assert [step.asset for step in study.all_steps() if study.computed_now(step) and step.partition in (None, A)] == [
        "leaderboard"
    ]
    assert kept < set(entries.iterdir())


def test_clean_removes_nothing_while_a_run_is_under_way(project, synfid):
    (store := project.study().store).put(KEY, [1], "x", [])
    with store.lock("b" * 32):
        files = set(store.folder.rglob("*"))
        assert "A run is using the store" in synfid("clean", "--config", project.config).err
        assert set(store.folder.rglob("*")) == files
    assert synfid("clean", "--config", project.config).status == 0
    assert store.get(KEY) is None


def test_row_splits_give_another_baseline_and_the_same_gap(project):
    by_entity = velocity_summary.get(project.study().on(A)).to_json()["scopes"]["all"]
    project.set(baseline={"split": "row", "repeats": 10})
    by_row = velocity_summary.get(project.study().on(A)).to_json()["scopes"]["all"]
    assert by_row["b_vr"] == by_entity["b_vr"]
    assert 0 < by_row["baseline"] != by_entity["baseline"]


def test_a_change_behind_a_linked_folder_is_seen(project):
    for name in ("real", "elsewhere"):
        (project.path / name).mkdir()
    (project.path / "real" / "more").symlink_to("../elsewhere")
    project.set(real="real")
    for rows in (500, 300):
        cards()[:rows].to_parquet(project.path / "elsewhere" / "part.parquet")
        assert len(project.study().files.real()) == rows
    (project.path / "elsewhere" / "loop").symlink_to("../real")
    assert files_in(project.path / "real") == [project.path / "real" / "more" / "part.parquet"]


@pytest.fixture
def group_umask():
    before = os.umask(0o002)
    yield
    os.umask(before)


def added_by_git(folder):
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    listed = subprocess.run(["git", "ls-files", "-o", "--exclude-standard"], cwd=folder, capture_output=True, text=True)
    return set(listed.stdout.split())


def test_a_new_store_and_history_are_private_and_git_passes_them_over(project, group_umask):
    inputs = added_by_git(project.path)
    with history.opened((study := evaluated(project)).project):
        folders = study.store.folder, study.project.dagster_home
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders] == [0o700, 0o700]
    assert added_by_git(project.path) == inputs


def test_a_folder_that_exists_keeps_its_rights_and_its_own_files(project, group_umask):
    project.path.chmod(0o2775)
    (project.path / ".gitignore").write_text("*.log")
    with closing(sqlite3.connect(project.path / "b.db")) as database:
        cards(seed=2).to_sql("b", database, index=False)
    project.set(store=".", generators={"b": "b.db"})
    (project.path / "mine.log").touch()
    inputs = added_by_git(project.path)
    evaluated(project)
    evaluated(project)
    assert (stat.S_IMODE(project.path.stat().st_mode), added_by_git(project.path)) == (0o2775, inputs)
    assert (project.path / ".gitignore").read_text().count("/entries") == 1
    made = [path for name in ("entries", "fetched", "locks") for path in (project.path / name).rglob("*")]
    assert [path for path in made if not path.stat().st_mode & stat.S_IWGRP] == []


def test_a_clusters_new_store_is_open_to_its_group_alone(project, group_umask):
    project.set(cluster={})
    (store := project.study().store).put(KEY, [1], "x", [])
    assert stat.S_IMODE(store.folder.stat().st_mode) == 0o770
