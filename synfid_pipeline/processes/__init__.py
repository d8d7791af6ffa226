"""Child processes that start fast, and end when synfid does, however it ends."""

import gc
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing import forkserver, resource_tracker
from pathlib import Path
from typing import Any

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's usual 700, collecting takes about 8% of the time."""


@contextmanager
def guarded(
    command: Sequence[str], *, grace: float, scratch: Path | None = None, **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a command without a shell. Leaving the block, or dying, ends it and all that it started.

    Args:
        command: The program and its arguments.
        grace: The seconds between the interrupt that it then gets, and the kill.
        scratch: A folder to remove if it is ended so.
        options: For `subprocess.Popen`.

    Yields:
        The guard's process, which has the command's output and exit status.
    """
    guard = [sys.executable, "-P", str(Path(__file__).with_name("guard.py")), str(grace), str(scratch or "")]
    with subprocess.Popen([*guard, *command], stdin=subprocess.PIPE, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            assert process.stdin
            process.stdin.close()
            process.wait()


@contextmanager
def paused_collector() -> Iterator[None]:
    """Collects no garbage within the block. It is for imports, which make a million objects and next to no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def freeze_objects() -> None:
    """Keeps the garbage collector, for good, from all that exists, and makes it run seldom. For synfid's processes."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextmanager
def frozen_imports() -> Iterator[None]:
    """Keeps the garbage collector, for good, from the objects that the block's imports make.

    Users would miss it: on the four small tables of benchmarks/pipeline.py, `synfid run` takes a quarter more
    processor time without it.
    """
    with paused_collector():
        yield
        freeze_objects()


def preload_workers(*modules: str) -> None:
    """Start the process that workers are forked from. It imports `modules` once, while the caller goes on."""
    forkserver.set_forkserver_preload(list(modules))
    resource_tracker.ensure_running()
    # It inherits both: Ctrl-C must not break into its imports, nor a file in the current folder shadow one.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    was_unset = "PYTHONSAFEPATH" not in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if was_unset:
            del os.environ["PYTHONSAFEPATH"]
