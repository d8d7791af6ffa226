"""Where a study lives in Dagster: the names that it may use, and whose deployment it is."""

import re
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from ..config.project import Config
from ..store.entries import digest
from ..study.records.ledger import Ledger
from ..study.study import Study

JOB = "evaluate"
SERVED_AT = "/results"
"""Where `synfid ui` serves the output folder, on the same port as Dagster."""


def identifier(name: str) -> str:
    """A name as an ASCII word, as Dagster needs for outputs. If it has to change, a short hash keeps it distinct."""
    if re.fullmatch(r"[A-Za-z0-9_]+", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)}_{digest(name)[:4]}"


@dataclass(frozen=True)
class Site:
    """A study in one Dagster deployment: its config `file`, and the `prefix` of its asset keys and other names."""

    file: Path
    prefix: tuple[str, ...] = ()
    alone: bool = True
    """The deployment is synfid's own, that of `synfid run` and `synfid ui`, and not a team's."""

    def key(self, *parts: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, *parts])

    def name(self, name: str) -> str:
        """A name with the study's prefix, for a job, op, group, resource, sensor or schedule."""
        return "_".join([*map(identifier, self.prefix), name])

    @property
    def job(self) -> str:
        return self.name(JOB)

    @property
    def resource(self) -> str:
        return self.name("synfid_study")

    def study(self, invocation: str | None = None) -> Study:
        """The study as the project stands now, within the batch `invocation`, or a new one."""
        study = Study.load(self.file, invocation)
        if not self.alone:  # What `synfid run` has materialized is not in the team's history.
            study.ledger = Ledger(study.store.folder / "materialized" / self.job, study.store)
        return study

    def report_link(self, config: Config) -> str | None:
        """Where Dagster's pages link to the report; None in a team's deployment with no `report_url`."""
        # A link with no host is right on whichever port a tunnel ends.
        folder = config.report_url or (SERVED_AT if self.alone else None)
        return folder and f"{folder.removesuffix('/report.html').rstrip('/')}/report.html"
