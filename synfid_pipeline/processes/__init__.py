"""Child processes that end when synfid does, however it ends."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def guarded(
    command: Sequence[str], *, grace: float, scratch: Path | None = None, **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a command without a shell. Leaving the block, or dying, ends it and all that it started.

    They get `grace` seconds between an interrupt and a kill; `scratch` is then removed.
    """
    guard = [sys.executable, "-P", str(Path(__file__).with_name("guard.py")), str(grace), str(scratch or "")]
    with subprocess.Popen([*guard, *command], stdin=subprocess.PIPE, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            assert process.stdin
            process.stdin.close()
            process.wait()
