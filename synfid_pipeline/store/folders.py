"""Folders that hold real rows or logs: closed to other users, and passed over by git."""

from collections.abc import Sequence
from pathlib import Path

_IGNORE_ALL = "*"


def make_private(folder: Path, *, for_group: bool, contents: Sequence[str] = (_IGNORE_ALL,)) -> None:
    """Create the folder if need be, and give it a `.gitignore`.

    A folder that exists keeps its rights, since someone chose them.

    Args:
        for_group: A new folder leaves its group the rights that the umask gives, for a cluster's workers.
        contents: What git is to ignore in a folder that exists, which may hold the user's own files too.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.mkdir(mode=0o770 if for_group else 0o700)
        patterns: Sequence[str] = [_IGNORE_ALL]
    except FileExistsError:
        patterns = contents
    gitignore = folder / ".gitignore"
    present = gitignore.read_text(errors="replace").splitlines() if gitignore.exists() else []
    missing = [pattern for pattern in patterns if pattern not in present]
    if missing and _IGNORE_ALL not in present:
        with gitignore.open("a") as file:
            file.write("\n".join(["", "# synfid keeps real data here.", *missing, ""]))
