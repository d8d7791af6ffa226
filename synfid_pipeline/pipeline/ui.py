"""`synfid ui`: Dagster's webserver and daemon, on the history that `synfid run` writes."""

import http.client
import json
import logging
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from ..config.project import Project
from ..engine.language.rule_files import watched_files
from ..errors import InputError
from ..processes import guarded
from ..study.inputs import stamp
from ..study.study import Study
from . import definitions
from .front import HOST, listening
from .history import environment, opened

_STOPPED = "Nothing is evaluated, by the schedule or otherwise, until this is corrected."
_RELOAD = "mutation { reloadWorkspace { __typename } }"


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
        files += watched_files(entries, project.file.parent)
    return [stamp(file) for file in files]


def serve(study: Study, port: int, announce: Callable[[str], object]) -> None:
    """Until interrupted. Edits to the config and the rules reload the definitions, so schedules see them too."""
    with listening(port, (project := study.project).output) as front:
        definitions.build(study)
        with opened(project):
            loaded, ready = _definition_stamps(project), False
        command = [sys.executable, "-P", "-m", "dagster_dg_cli.cli", "dev", "--module-name", definitions.__name__]
        command += ["--host", HOST, "--port", str(front.dagster_port), "--log-level", "warning"]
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
                elif (now := _definition_stamps(project)) != loaded and _query(port, _RELOAD):
                    loaded = now
                    try:
                        edited = Study.load(project.file)
                        front.output = edited.project.output
                        definitions.build(edited)  # Some mistakes, such as a bad cron, only Dagster can tell.
                    except InputError as error:
                        logging.getLogger("synfid").warning("Error: %s\n%s", error, _STOPPED)
            raise InputError(f"Dagster stopped with status {server.returncode}; its messages are above")
