"""Runs a user's generator."""

import os
import re
import selectors
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..config.project import Project
from ..config.sources import Command
from ..errors import InputError
from ..processes import guarded

_LAST_LINES = 8
_LAST_BYTES = 20_000


def run_command(
    generator: Command,
    project: Project,
    seed: int,
    scratch: Path,
    log: Callable[[str], object],
    real: Callable[[], pa.Table],
) -> pa.Table:
    """The table that the command writes. What it prints goes to `log` as it comes. `real` gives {real_parquet}."""
    for name in generator.inputs:
        if not project.path(name).exists():
            raise InputError(f"the command's input {name} does not exist")
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        values = {"real": project.path(project.config.real.path), "output": folder / "table.parquet", "seed": seed}
        if generator.takes("real_parquet"):
            values["real_parquet"] = folder / "real.parquet"
            pq.write_table(real(), values["real_parquet"])
        command = [re.sub(r"\{(\w+)\}", lambda m: str(values.get(m[1], m[0])), part) for part in generator.command]
        problem, errors = _run(command, generator.timeout, project.file.parent, folder, log)
        if not problem:
            try:
                return pq.read_table(folder / "table.parquet")
            except FileNotFoundError:
                problem = "wrote nothing to {output}"
            except (OSError, pa.ArrowException):
                problem = "wrote something other than Parquet to {output}"
    lines = [line for line in errors.decode(errors="replace").splitlines() if line.strip()]
    ending = "".join(f"\n  {line[:300]}" for line in lines[-_LAST_LINES:])
    raise InputError(f"the command {problem}" + (f". Its error output ended:{ending}" if ending else ""))


def _run(
    command: list[str], limit: float, cwd: Path, folder: Path, log: Callable[[str], object]
) -> tuple[str | None, bytes]:
    """What went wrong, if anything, and the end of the error output. Each second's last lines are logged."""
    errors, deadline = b"", time.monotonic() + limit
    with (
        guarded(command, grace=1, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, scratch=folder) as process,
        selectors.DefaultSelector() as pipes,
    ):
        assert process.stdout and process.stderr
        streams = [pipes.register(own, selectors.EVENT_READ).fd for own in (process.stdout, process.stderr)]
        running = True
        while running and pipes.get_map():  # The pipes alone would not do: a process that got away may hold them.
            if (running := process.poll() is None) and time.monotonic() > deadline:
                return f"was stopped at its time limit of {limit:g} s. Raise `timeout` if it needs more", errors
            new, pause = dict.fromkeys(streams, b""), time.monotonic() + 1
            while pipes.get_map() and (left := pause - time.monotonic()) > 0:
                for ready, _ in pipes.select(left):
                    if not (chunk := os.read(ready.fd, 1 << 16)):
                        pipes.unregister(ready.fd)
                    new[ready.fd] = (new[ready.fd] + chunk)[-_LAST_BYTES:]
            errors = (errors + new[streams[1]])[-_LAST_BYTES:]
            for text in filter(bytes.strip, new.values()):
                log(text.decode(errors="replace").strip())
        return f"exited with status {status}" if (status := process.wait()) else None, errors
