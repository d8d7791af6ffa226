"""The one way by which a project's table is written out, and the checks for real data that it must pass.

A *partition* is one generator with one seed, and so one table. A `Study` is the loaded project, and `Work` the same for
one partition. A *reference* is a built-in generator made from real rows. A `Package` is the files that are written.
"""

import logging
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import Protocol, TypeVar

from ..config.method import Partition
from ..config.sources import Reference
from ..errors import InputError
from ..evaluation.entities.kinds import Assigned, Linked
from ..study.overwriting import refuse_overwriting_project
from ..study.step import Work
from ..study.steps.disclosure import disclosure_of
from ..study.steps.synthetic import kind_of, with_entities
from ..study.study import Study
from ..tables.columns import Categories
from ..tables.events import Events

Written = TypeVar("Written", covariant=True)
_ADD_WITH_REAL = "For use where the real table may be seen, add --with-real."


class Refused(InputError):
    """A table may not be written, since it is unsafe or unfit. The message says why."""


class Audience(Enum):
    """Who gets the files, which decides what must be known of the table."""

    SEES_REAL_DATA = auto()
    """Any table may be written."""
    TEAM = auto()
    """No reference, and no table that leaks. One that could not be searched gets a warning."""
    OUTSIDE = auto()
    """Only a table that was searched, and is clear."""


class Package(Protocol[Written]):
    """The files that a table is written as."""

    @property
    def audience(self) -> Audience: ...

    def paths(self, partition: Partition, folder: Path) -> list[Path]:
        """All that it may write."""

    def check(self, study: Study, partition: Partition, folder: Path) -> None:
        """Raise `InputError` for what stands in the way and needs no evaluation to see."""

    def write(self, study: Study, partition: Partition, folder: Path) -> Written:
        """Write the files of a table that its audience may see."""


def export(study: Study, partition: Partition, folder: Path, package: Package[Written]) -> Written:
    """Write a partition's table as this package, computing whatever the store lacks.

    Raises:
        Refused: The package's audience may not see the table. Nothing is then written.
    """
    check_request(study, partition, folder, package)
    if package.audience is not Audience.SEES_REAL_DATA:
        _check_disclosure(study.on(partition), package.audience)
    return package.write(study, partition, folder)


def check_request(study: Study, partition: Partition, folder: Path, package: Package[object]) -> None:
    """Raise for all that `export` can refuse without evaluating, such as a reference or a bad folder."""
    study.on(partition)  # It raises for a partition that the config lacks.
    is_reference = isinstance(study.config.generators[partition.generator], Reference)
    if is_reference and package.audience is not Audience.SEES_REAL_DATA:
        advice = _ADD_WITH_REAL if package.audience is Audience.TEAM else "It is not handed over."
        raise Refused(f"{partition.generator} is a reference, which is made of real values. {advice}")
    if package.audience is Audience.OUTSIDE and "copying" not in study.config.active_layers:
        raise Refused("disclosure is not checked while the layer `copying` is off. Turn it on under `layers`.")
    refuse_overwriting_project(package.paths(partition, folder), study.project)
    package.check(study, partition, folder)


def _check_disclosure(work: Work, audience: Audience) -> None:
    """Search the table for real data, and raise `Refused` if the result is not good enough for the audience."""
    # Turning the layer off saves time in an evaluation. It is no consent to write real rows.
    searching = work.method.model_copy(update={"layers": work.method.layers | {"copying": True}})
    disclosure = disclosure_of(replace(work, method=searching))
    if disclosure.verdict == "leaks":
        lines = [f"{work.partition} leaks real data, so nothing was written."]
        lines += [f"  {finding.text}" for finding in disclosure.findings]
        if audience is Audience.TEAM:
            lines.append(_ADD_WITH_REAL)
        raise Refused("\n".join(lines))
    if disclosure.verdict != "clear":
        doubts = [f"{work.partition} is not known to be clear of real data.", *disclosure.cautions]
        if audience is Audience.OUTSIDE:
            raise Refused("\n".join(doubts))
        logging.getLogger("synfid").warning(" ".join(doubts))


def with_named_entities(work: Work, events: Events) -> Events:
    """The partition's events, in which assigned entities have the ids that users get."""
    kind = kind_of(work)
    if not isinstance(kind, Assigned | Linked):
        return events
    assigned = with_entities(work)
    return events.with_ids(Categories(assigned.entity.codes, kind.assigner.names(assigned)))
