"""Writing a handover into its folder: over an earlier one, on a full disk, and with a kill at any moment."""

import hashlib
import itertools
import json
import os
import shutil
from pathlib import Path

import pytest

from synfid_pipeline import InputError
from synfid_pipeline.handover.folder import write_whole


def handover(text, *names):
    files = dict.fromkeys(["table.parquet", *names], text)
    manifest = {"synfid": "1", "files": dict.fromkeys(files, hashlib.sha256(text).hexdigest())}
    return files | {"manifest.json": json.dumps(manifest).encode()}


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_full_disk_leaves_the_earlier_handover_or_no_folder(tmp_path, monkeypatch):
    write_bytes = Path.write_bytes
    write_whole(tmp_path / "out", handover(b"first"))

    def until_the_disk_is_full(path, data):
        if path.name == "manifest.json":
            raise OSError(28, "No space left on device")
        write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", until_the_disk_is_full)
    for name in ("out", "new"):
        with pytest.raises(InputError, match="No space left"):
            write_whole(tmp_path / name, handover(b"second"))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["manifest.json", "out", "table.parquet"]
    assert held(tmp_path / "out") == handover(b"first")


def test_a_users_file_or_edit_is_never_replaced(tmp_path):
    write_whole(tmp_path, handover(b"first"))
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"already holds notes\.txt"):
        write_whole(tmp_path, handover(b"second"))
    (tmp_path / "notes.txt").replace(tmp_path / "table.parquet")
    with pytest.raises(InputError, match="was edited"):
        write_whole(tmp_path, handover(b"second"))
    assert (tmp_path / "table.parquet").read_text() == "mine"


def test_the_folder_stays_the_same_one_as_a_mount_point_must_and_keeps_its_rights(tmp_path):
    (tmp_path / "lost+found").mkdir()
    tmp_path.chmod(0o2770)
    before = tmp_path.stat()
    write_whole(tmp_path, handover(b"first", "table.csv"))
    for name in ("table.parquet", "manifest.json"):
        (tmp_path / name).chmod(0o660)
    write_whole(tmp_path, handover(b"second", "load.sql"))
    assert (tmp_path.stat().st_ino, tmp_path.stat().st_mode) == (before.st_ino, before.st_mode)
    assert held(tmp_path) == handover(b"second", "load.sql")
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in held(tmp_path)} == {0o660}


class Killed(BaseException):
    pass


def killed_at(step, folder, files):
    """Writes the files, with no change to the disk from the given one on, as after a kill. Says if it came to that."""
    changes = itertools.count()

    def dying(change):
        def unless_killed(*arguments, **options):
            if next(changes) >= step:
                raise Killed
            return change(*arguments, **options)

        return unless_killed

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in [(Path, "write_bytes"), (os, "replace"), (os, "unlink"), (os, "rmdir"), (os, "mkdir")]:
            patch.setattr(owner, name, dying(getattr(owner, name)))
        try:
            write_whole(folder, files)
        except Killed:
            return True
    return False


def test_after_kills_at_any_moments_a_manifest_is_true_and_the_next_handover_tidies_up(tmp_path):
    folder = tmp_path / "out"
    versions = [handover(b"1", "table.csv"), handover(b"2", "load.sql"), handover(b"3"), handover(b"4")]
    kills = 0
    for steps in itertools.product(range(18), repeat=2):
        write_whole(folder, versions[0])
        for step, files in zip(steps, versions[1:], strict=False):
            kills += killed_at(step, folder, files)
            assert not (folder / "manifest.json").exists() or held(folder) in versions
        write_whole(folder, versions[-1])
        assert sorted(path.name for path in tmp_path.rglob("*")) == ["manifest.json", "out", "table.parquet"]
        shutil.rmtree(folder)
    assert 400 < kills < 2 * 18**2, "the steps must reach from the first change to past the last"
