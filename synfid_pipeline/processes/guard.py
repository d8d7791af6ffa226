"""Runs a command until it ends or standard input closes, as it does when the parent dies even by SIGKILL.

A script, so that it starts without importing the package.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def _kill_all(group: int) -> None:
    """Kill every descendant of this process, and every member of the command's process group."""
    for _ in range(10):  # Again, for those that were being started meanwhile.
        descendants = psutil.Process().children(recursive=True)
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
        psutil.wait_procs(descendants, timeout=0.2)


def main(grace: str, scratch: str, *command: str) -> int:
    """Run the command, and return its exit status as a shell would.

    Once standard input closes, the command is interrupted, and killed `grace` seconds later. The folder `scratch`,
    unless that is empty text, is then removed.
    """
    # Workers block SIGINT, and a shell's background jobs ignore it. The command would inherit either.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform == "linux":  # Orphans become this process's children, even those that called setsid.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    abandoned = threading.Event()

    def watch_parent() -> None:
        os.read(0, 1)
        abandoned.set()
        with suppress(OSError):
            os.kill(child.pid, signal.SIGINT)
            time.sleep(float(grace))
            os.kill(child.pid, signal.SIGKILL)

    threading.Thread(target=watch_parent, daemon=True).start()
    while True:
        pid, wait_status = os.wait()
        if pid == child.pid:  # Any other is an adopted orphan.
            break
    _kill_all(child.pid)
    if abandoned.is_set() and scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    status = os.waitstatus_to_exitcode(wait_status)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
