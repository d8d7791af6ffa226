"""Runs a command until it ends or standard input closes, as it does when the parent dies even by SIGKILL.

A script, so that it starts without importing the package.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil


def main(grace: str, scratch: str, *command: str) -> int:
    # A shell that starts synfid in the background has it ignore SIGINT, which children would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        child = psutil.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    parent_alive = threading.Thread(target=os.read, args=(0, 1), daemon=True)
    parent_alive.start()
    family: set[psutil.Process] = set()
    while parent_alive.is_alive() and child.poll() is None:
        with suppress(psutil.Error):
            family.update(child.children(recursive=True))  # Remembered, as some leave the process group.
        parent_alive.join(0.2)
    abandoned = not parent_alive.is_alive()
    if child.poll() is None:
        with suppress(psutil.Error):
            family.update(child.children(recursive=True))
            child.send_signal(signal.SIGINT)
            child.wait(float(grace))
    with suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    status = int(child.wait() or 0)
    if abandoned and scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
