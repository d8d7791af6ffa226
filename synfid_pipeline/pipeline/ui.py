"""`synfid ui`: Dagster's webserver and daemon, on the history that `synfid run` writes."""

import http.client
import json
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from ..config.project import Project
from ..engine.rules import rule_files
from ..errors import InputError
from ..processes import guarded
from ..study.inputs import stamp
from ..study.study import Study
from . import definitions
from .history import environment, opened

HOST = "127.0.0.1"


def _query(port: int, query: str) -> bool:
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection(HOST, port, timeout=120)) as link,
    ):
        link.request("POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"})
        return link.getresponse().status == 200
    return False


def _definition_stamps(project: Project) -> list[Any]:
    files = [project.file]
    with suppress(InputError):  # The UI shows the mistake once it has reloaded.
        entries = Project.load(project.file).config.rules
        files += [path for entry in entries for path in rule_files(entry, project.file.parent).values()]
    return [stamp(file) for file in files]


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        raise InputError(f"port {port} is in use or not allowed. Choose another with --port.") from None


def serve(study: Study, port: int, announce: Callable[[str], object]) -> None:
    """Until interrupted. Edits to the config and the rules reload the definitions, so schedules see them too."""
    project = study.project
    _require_free(port)
    definitions.build(study)
    with opened(project):
        loaded, ready = _definition_stamps(project), False
    command = [sys.executable, "-P", "-m", "dagster", "dev", "--module-name", definitions.__name__]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, signal.default_int_handler)
    own = environment(project) | {"PYTHONWARNINGS": "ignore"}
    with suppress(KeyboardInterrupt), guarded(command, grace=15, cwd=project.dagster_home, env=own) as server:
        while server.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                server.wait(1)
            if not ready:
                if ready := _query(port, "{ version }"):
                    announce(f"Dagster is at http://{HOST}:{port} (Ctrl-C stops it)")
            elif (now := _definition_stamps(project)) != loaded and _query(
                port, "mutation { reloadWorkspace { __typename } }"
            ):
                loaded = now
        raise InputError(f"Dagster stopped with status {server.returncode}; its messages are above")
