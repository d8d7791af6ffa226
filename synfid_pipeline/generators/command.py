"""Runs a user's generator."""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..config.project import Project
from ..config.sources import Command
from ..errors import InputError
from ..processes import guarded

_LAST_LINES = 8


def run_command(
    generator: Command, project: Project, seed: int, scratch: Path, log: Callable[[str], object]
) -> pa.Table:
    """The table that the command writes. What it prints goes to `log` as it comes."""
    for name in generator.inputs:
        if not project.path(name).exists():
            raise InputError(f"the command's input {name} does not exist")
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        values = {"real": project.path(project.config.real.path), "output": folder / "table.parquet", "seed": seed}
        command = [re.sub(r"\{(real|output|seed)\}", lambda m: str(values[m[1]]), part) for part in generator.command]
        problem = _run(command, generator.timeout, project.file.parent, folder, log)
        if not problem:
            try:
                return pq.read_table(folder / "table.parquet")
            except FileNotFoundError:
                problem = "wrote nothing to {output}"
            except (OSError, pa.ArrowException):
                problem = "wrote something other than Parquet to {output}"
        lines = [line for line in (folder / "stderr").read_text(errors="replace").splitlines() if line.strip()]
    ending = "".join(f"\n  {line[:300]}" for line in lines[-_LAST_LINES:])
    # The summary repeats this message, and holds no absolute path.
    ending = ending.replace(str(values["output"]), "{output}").replace(f"{project.file.parent}/", "")
    ending = re.sub(r"""(?<![\w.:/])/(?:[^\s"'/]+/)+""", ".../", ending)
    raise InputError(f"the command {problem}" + (f". Its error output ended:{ending}" if ending else ""))


def _run(command: list[str], limit: float, cwd: Path, folder: Path, log: Callable[[str], object]) -> str | None:
    """What went wrong, if anything."""
    out, err, deadline = folder / "stdout", folder / "stderr", time.monotonic() + limit
    with (
        out.open("wb") as stdout,
        err.open("wb") as stderr,
        out.open(errors="replace") as new_output,
        err.open(errors="replace") as new_errors,
        guarded(command, grace=1, cwd=cwd, stdout=stdout, stderr=stderr, scratch=folder) as process,
    ):
        while process.returncode is None and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            for stream in (new_output, new_errors):
                if text := stream.read().strip():
                    log(text[-20_000:])
        if process.returncode is None:
            raise InputError(
                f"the command was stopped at its time limit of {limit:g} s. Raise `timeout` if it needs more."
            )
        return f"exited with status {process.returncode}" if process.returncode else None
