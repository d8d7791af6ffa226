"""Runs side by side on this machine, in worker processes, so that a crash costs one partition only.

Run as a module, this is the worker. It takes a request per line as JSON, and answers with the error or null.
"""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg

from ..config.method import Partition
from ..config.project import Project
from ..study.project import Study
from .definitions import build
from .history import CONFIG_VARIABLE, DIED, environment
from .runs import Request, execute

Outcome = tuple[Request, str | None]


class Workers:
    def __init__(self, project: Project, count: int) -> None:
        self._project, self._closed = project, False
        self._processes = [self._start() for _ in range(count)]

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=environment(self._project),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # Ctrl-C goes to the parent alone, which then closes their input.
        )

    def _ask(self, slot: int, request: Request) -> str | None:
        if self._processes[slot].poll() is not None:
            self._processes[slot] = self._start()
        process, line = (
            self._processes[slot],
            [request.partition, [key.path for key in request.assets], request.invocation],
        )
        assert process.stdin and process.stdout
        with suppress(OSError, ValueError):
            process.stdin.write(json.dumps(line).encode() + b"\n")
            return json.loads(process.stdout.readline())
        process.wait()
        return DIED

    def run(self, requests: Sequence[Request]) -> Iterator[Outcome]:
        """In the order in which they end."""
        waiting, ended = iter(requests), queue.SimpleQueue[Outcome]()

        def feed(slot: int) -> None:
            while not self._closed and (request := next(waiting, None)):
                try:
                    ended.put((request, self._ask(slot, request)))
                except OSError as error:
                    ended.put((request, f"cannot start a worker: {error.strerror}"))

        for slot in range(len(self._processes)):
            threading.Thread(target=feed, args=(slot,), daemon=True).start()
        return (ended.get() for _ in requests)

    def close(self) -> None:
        self._closed = True
        for process in self._processes:
            assert process.stdin
            process.stdin.close()
            process.wait()


@contextmanager
def workers(project: Project, count: int) -> Iterator[Workers]:
    started = Workers(project, count)
    try:
        yield started
    finally:
        started.close()


def _serve() -> None:
    lines = queue.SimpleQueue[str]()

    def listen() -> None:
        for line in sys.stdin:
            lines.put(line)
        os._exit(0)  # The parent is done, or dead.

    threading.Thread(target=listen, daemon=True).start()
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    definitions = None
    while True:
        partition, keys, invocation = json.loads(lines.get())
        request = Request(Partition(*partition), [dg.AssetKey(path) for path in keys], invocation)
        try:
            definitions = definitions or build(Study.load(Path(os.environ[CONFIG_VARIABLE])))
            with dg.DagsterInstance.get() as instance:
                error = execute(definitions, instance, request)
        except Exception as failure:  # Dagster's own, as on a full disk.
            error = str(failure).partition("\n")[0]
        print(json.dumps(error), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
