"""Runs a user's generator."""

import json
import os
import re
import selectors
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..config.project import Project
from ..config.sources import RULES, Command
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
    stand_in: bytes | None = None,
    conditions: Sequence[str] = (),
) -> pa.Table:
    """Call a generator's command, and return the table that it writes. Any failure is an InputError.

    Args:
        generator: Its settings.
        project: The command runs in its folder.
        seed: Fills in {seed}.
        scratch: Where to make the temporary folder for {output} and {real_parquet}.
        log: Gets what the command prints, as it comes.
        real: Gives the table for {real_parquet}, if the command takes that.
        stand_in: The content of a file for {real}, in place of the real one.
        conditions: Of further rules, whose file follows the project's in {rules}.
    """
    for name in generator.inputs:
        if not project.path(name).exists():
            raise InputError(f"the command's input {name} does not exist")
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        values = {"real": project.path(project.config.real.path), "output": folder / "table.parquet", "seed": seed}
        if stand_in is not None:
            values["real"] = file = folder / f"stand_in{Path(project.config.real.path).suffix}"
            file.write_bytes(stand_in)
        if generator.takes("real_parquet"):
            values["real_parquet"] = folder / "real.parquet"
            pq.write_table(real(), values["real_parquet"])
        rules = [*project.config.rules, *([_rule_file(conditions, folder)] if conditions else [])]
        command = []
        for argument in generator.command:
            command += rules if argument == RULES else [_filled_in(argument, values)]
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


def _rule_file(conditions: Sequence[str], folder: Path) -> str:
    """Write a rule for each condition into the folder, and return the file's path."""
    file = folder / "further_rules.json"
    file.write_text(json.dumps({"rules": as_rule_texts(conditions)}))
    return str(file)


def as_rule_texts(conditions: Sequence[str]) -> list[dict[str, str]]:
    """The audit's conditions as entries of a rule file, under names that no team's rule has."""
    return [{"name": f"audit_{sha256(when.encode()).hexdigest()[:12]}", "when": when} for when in conditions]


def _filled_in(argument: str, values: Mapping[str, object]) -> str:
    """The argument with each {name} among `values` replaced. Other braces stay."""
    return re.sub(r"\{(\w+)\}", lambda placeholder: str(values.get(placeholder[1], placeholder[0])), argument)


def _run(
    command: list[str], limit: float, cwd: Path, scratch: Path, log: Callable[[str], object]
) -> tuple[str | None, bytes]:
    """Run a command in `cwd` for up to `limit` seconds, and `log` the last of what it prints in each second.

    The folder `scratch` is removed if the command has to be stopped.

    Returns:
        What went wrong, as words to follow "the command", or None; and the end of its error output.
    """
    errors = b""
    deadline = time.monotonic() + limit
    with (
        guarded(command, grace=1, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, scratch=scratch) as process,
        selectors.DefaultSelector() as pipes,
    ):
        assert process.stdout and process.stderr
        stdout = pipes.register(process.stdout, selectors.EVENT_READ).fd
        stderr = pipes.register(process.stderr, selectors.EVENT_READ).fd
        running = True
        while running and pipes.get_map():  # The pipes alone would not do: a process that got away may hold them.
            running = process.poll() is None
            if running and time.monotonic() > deadline:
                return f"was stopped at its time limit of {limit:g} s. Raise `timeout` if it needs more", errors
            printed = _read_for_a_second(pipes)
            errors = (errors + printed[stderr])[-_LAST_BYTES:]
            for text in (printed[stdout], printed[stderr]):
                if text.strip():
                    log(text.decode(errors="replace").strip())
        status = process.wait()
        return f"exited with status {status}" if status else None, errors


def _read_for_a_second(pipes: selectors.BaseSelector) -> defaultdict[int, bytes]:
    """By file descriptor, the last bytes that came within a second. A pipe that closes is unregistered."""
    printed: defaultdict[int, bytes] = defaultdict(bytes)
    end = time.monotonic() + 1
    while pipes.get_map() and time.monotonic() < end:
        for ready, _ in pipes.select(end - time.monotonic()):
            chunk = os.read(ready.fd, 1 << 16)
            if not chunk:
                pipes.unregister(ready.fd)
            printed[ready.fd] = (printed[ready.fd] + chunk)[-_LAST_BYTES:]
    return printed
