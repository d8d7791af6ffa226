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
from .front import HOST, Front, listening
from .graph import Graph
from .history import environment, opened
from .ownership import busy, resume_backfills

_STOPPED = "Nothing is evaluated, by the schedule or otherwise, until this is corrected."
_log = logging.getLogger("synfid")
_RELOAD = "mutation { reloadWorkspace { __typename } }"


def _query(port: int, query: str) -> bool:
    """Send a GraphQL query to Dagster on this port. Returns whether it answered with success."""
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection(HOST, port, timeout=120)) as link,
    ):
        link.request("POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"})
        return link.getresponse().status == 200
    return False


def _definition_stamps(project: Project) -> list[Any]:
    """The stamps of the files that the definitions are built from: the config and the rules."""
    files = [project.file]
    with suppress(InputError):  # The UI shows the mistake once it has reloaded.
        entries = Project.load(project.file).config.rules
        files += watched_files(entries, project.file.parent)
    return [stamp(file) for file in files]


def serve(study: Study, port: int, announce: Callable[[str], object]) -> None:
    """Run Dagster's UI and daemon on this port until interrupted. `announce` gets a line once they answer.

    Edits to the config and the rules reload the definitions, so schedules see them too.
    """
    with listening(port, study.project.output) as front:
        definitions.build(study)  # So that a mistake stops this command, with its message.
        for name in (signal.SIGINT, signal.SIGTERM):
            signal.signal(name, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            while True:
                study = _run_dagster(study, front, port, announce)


def _run_dagster(study: Study, front: Front, port: int, announce: Callable[[str], object]) -> Study:
    """Run Dagster until it must start again, as it reads `max_concurrent_runs` only then. Returns the edited study."""
    project, edited = study.project, study
    with opened(project) as instance:
        loaded_stamps = _definition_stamps(project)
        resume_backfills(Graph.of(study), instance, study.store)
        command = [sys.executable, "-P", "-m", "dagster_dg_cli.cli", "dev", "--module-name", definitions.__name__]
        command += ["--host", HOST, "--port", str(front.dagster_port), "--log-level", "warning"]
        variables = environment(project) | {"PYTHONWARNINGS": "ignore"}
        limit, is_ready = study.config.max_concurrent_runs, False
        with guarded(command, grace=15, cwd=project.dagster_home, env=variables) as server:
            while server.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    server.wait(1)
                if not is_ready:
                    is_ready = _query(port, "{ version }")
                    if is_ready:
                        announce(f"Dagster is at http://{HOST}:{port} (Ctrl-C stops it)")
                    continue
                # Once it is up, each second: reload the definitions if the config or a rule file has been edited.
                stamps = _definition_stamps(project)
                if stamps != loaded_stamps and _query(port, _RELOAD):
                    loaded_stamps = stamps
                    edited = _follow_edit(edited, front)
                if edited.config.max_concurrent_runs != limit and not busy(Graph.of(edited), instance):
                    return edited
    raise InputError(f"Dagster stopped with status {server.returncode}; its messages are above")


def _follow_edit(study: Study, front: Front) -> Study:
    """The study after an edit to its config or rules, whose output folder is then served.

    A mistake is logged, and leaves the study as it was.
    """
    try:
        edited = Study.load(study.project.file)
        front.output = edited.project.output
        definitions.build(edited)  # Some mistakes, such as a bad cron, only Dagster can tell.
    except InputError as error:
        _log.warning("Error: %s\n%s", error, _STOPPED)
        return study
    if edited.config.max_concurrent_runs != study.config.max_concurrent_runs:
        _log.warning(
            f"`max_concurrent_runs` is now {edited.config.max_concurrent_runs}. Dagster restarts for it once no run is "
            "under way. To have it at once, restart this command: a backfill goes on afterwards."
        )
    return edited
