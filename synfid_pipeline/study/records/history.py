"""The summaries that a project published, and which of them a new one is held against.

An evaluation may publish many summaries, as its partitions end, fail and are repaired. It is over only once a summary
has a result for every partition and a later batch of runs publishes another. Until then each summary is held against
all since the end of the evaluation before, so no order of successes and failures can hide a worse decision.

A *partition* is one generator with one seed. A `Grade` is a generator's two verdicts: on fitness and on disclosure.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from ...config.project import Project
from ...errors import InputError
from ...results.changes import Changes
from ...store.entries import read_json, write_atomically
from .changes import Compared, Grade, changes, read_summary

KEPT = 30
"""How many of the latest summaries are kept. An older one stays while a comparison may need it."""


@dataclass(frozen=True)
class Entry:
    """A summary in the history."""

    number: int
    content: Any
    """As JSON."""
    summary: Compared
    interim: bool = False
    """Its own batch went on to publish another, so some of its results were yet to be replaced."""

    @property
    def is_final(self) -> bool:
        """Whether it ends an evaluation, if a later one follows it."""
        return not self.summary.unfinished and not self.interim

    def results(self, generator: str) -> list[Any]:
        """A generator's results in this summary, one for each seed, as JSON."""
        return [result for result in self.content["results"] if result["generator"] == generator]

    def is_part_of(self, later: "Entry") -> bool:
        """Whether every result is still there in the later one."""
        return all(result in later.content["results"] for result in self.content["results"])

    def grades(self, later: "Entry") -> dict[str, Grade]:
        """The decisions that a later summary must answer to.

        A decision on a generator's first seeds is none of them while those results stand: more seeds only complete it.
        """
        return {
            generator: grade
            for generator, grade in self.summary.grades.items()
            if generator not in self.summary.unfinished
            or any(result not in later.results(generator) for result in self.results(generator))
        }


def _since_final(earlier: Sequence[Entry], evaluations: int) -> Sequence[Entry]:
    """The entries from the end of the last evaluation on, or with `evaluations` of 2, of the one before."""
    finals = [position for position, entry in enumerate(earlier) if entry.is_final]
    return earlier[finals[-evaluations] :] if len(finals) >= evaluations else earlier


def last_changes(entries: Sequence[Entry]) -> Changes | None:
    """What the last of a history's entries, oldest first, changed. None in a project's first evaluation."""
    *earlier, now = entries
    recent = _since_final(earlier, 1)
    # Only a whole evaluation clears a worse decision: a failure or a partial run leaves the last one's standing.
    candidates = [*recent, *reversed(_since_final(earlier, 2))] if now.summary.unfinished else recent
    generators = dict.fromkeys([*now.summary.grades, *now.summary.unfinished])
    generator_baselines = {generator: _baseline_for(generator, candidates, now) for generator in generators}
    # An unfinished summary that the last one merely completes is no earlier state to compare with.
    baselines = [entry for entry in recent if entry.is_final or not entry.is_part_of(now)]
    if not baselines and not any(generator_baselines.values()):
        return None
    baseline = (baselines or recent)[0].summary
    for generator, entry in generator_baselines.items():
        if entry:
            baseline = baseline.with_generator(generator, entry.summary)
        elif generator in baseline.unfinished:  # Its first seeds, which the later ones only complete.
            baseline = baseline.without(generator)
    return changes(baseline, now.summary)


def _baseline_for(generator: str, entries: Sequence[Entry], now: Entry) -> Entry | None:
    """The one of `entries` to hold a generator against `now`: the first where it did better, or had earlier results."""
    graded = [entry for entry in entries if generator in entry.grades(now)]
    grade_now = now.summary.grades.get(generator)
    for entry in graded:
        if grade_now and grade_now.is_worse_than(entry.summary.grades[generator]):
            return entry
    for entry in graded:
        if entry.is_final or generator in now.summary.unfinished or entry.results(generator) != now.results(generator):
            return entry
    return None


def _followed_by(entries: Sequence[Entry], content: Any, *, same_batch: bool) -> list[Entry]:
    """The history with one more summary. That takes the last one's place if no decision is lost by it.

    Args:
        entries: The history, oldest first.
        content: The new summary, as JSON.
        same_batch: The batch of runs that made it also made the last entry.
    """
    summary = read_summary(content, "the new summary")
    if not entries:
        return [Entry(1, content, summary)]
    *earlier, last = entries
    if content == last.content:
        return list(entries)
    new = Entry(last.number + 1, content, summary)
    completes = not last.is_final and last.is_part_of(new) and len(new.summary.results) > len(last.summary.results)
    still_known = {
        (generator, grade)
        for entry in (*earlier[-1:], new)
        for generator, grade in entry.summary.grades.items()
        if generator not in entry.summary.unfinished
    }
    if (same_batch or completes) and last.grades(new).items() <= still_known:
        return [*earlier, replace(new, number=last.number)]
    return [*earlier, replace(last, interim=True) if same_batch else last, new]


def _still_needed(entries: Sequence[Entry]) -> set[int]:
    """The numbers of the entries that the next summary may be held against, however long a generator has failed."""
    *earlier, newest = entries
    recent = _since_final(earlier, 2)
    finals = [entry for entry in recent if entry.is_final]
    # For each grade that a generator has had in that time, the last entry that has it.
    latest_by_grade = {}
    for entry in recent:
        for generator, grade in entry.grades(newest).items():
            latest_by_grade[generator, grade] = entry
    return {entry.number for entry in (*finals, *latest_by_grade.values(), newest)}


class _Batches(NamedTuple):
    """batches.json. The summaries cannot hold this, since equal inputs must give equal summaries."""

    last_batch: str | None = None
    last_number: int = 0
    """Of the summary that the last batch wrote."""
    interim: Sequence[int] = ()
    """The numbers of the summaries that their own batch went on to follow with another."""


@dataclass(frozen=True)
class History:
    """The summaries that a project keeps, as numbered files in `folder`."""

    folder: Path
    published: Path
    """summary.json, which is all that a project from before there was a history has."""

    @classmethod
    def of(cls, project: Project) -> Self:
        return cls(project.store / "summaries", project.output / "summary.json")

    @property
    def _batches(self) -> Path:
        return self.folder.with_name("batches.json")

    def _file(self, number: int) -> Path:
        return self.folder / f"{number:06}.json"

    def _read_batches(self) -> _Batches:
        try:
            return _Batches(**read_json(self._batches))
        except TypeError:  # Earlier releases wrote none.
            return _Batches()

    def _files(self) -> dict[int, Path]:
        """The path of each kept summary by its number, oldest first."""
        return {int(path.stem): path for path in sorted(self.folder.glob("[0-9]" * 6 + ".json"))}

    def entries(self) -> list[Entry]:
        """The newest summary and the two evaluations before it, the oldest first. Passes over damaged files."""
        interim = self._read_batches().interim
        entries: list[Entry] = []
        files = self._files() or {1: self.published}
        for number, path in reversed(files.items()):
            content = read_json(path)
            with suppress(InputError):
                entries.insert(0, Entry(number, content, read_summary(content, path.name), number in interim))
            if sum(entry.is_final for entry in entries[:-1]) == 2:
                break
        return entries

    def _with(self, entries: Sequence[Entry], summary: Any, batch: str) -> list[Entry]:
        """`entries` as they would be once this batch of runs had published `summary`, which is JSON."""
        batches = self._read_batches()
        same_batch = bool(entries) and (batch, entries[-1].number) == (batches.last_batch, batches.last_number)
        return _followed_by(entries, summary, same_batch=same_batch)

    def changes(self, summary: Any, batch: str) -> Changes | None:
        """What a batch's summary changes. The answer is the same before and after it is kept."""
        return last_changes(self._with(self.entries(), summary, batch))

    def keep(self, summary: Any, content: bytes, batch: str) -> None:
        """Add a batch's summary to the history, and drop old ones. Call this before `published` is replaced.

        Args:
            summary: As JSON.
            content: The same as it is written to `published`.
            batch: The invocation that made it.
        """
        before = self.entries()
        if before and before[-1].content == summary:
            return
        if before and not self._file(before[-1].number).exists():  # The last entry is only in `published` so far.
            write_atomically(self._file(before[-1].number), self.published.read_bytes())
        entries = self._with(before, summary, batch)
        # First, so that a kill between the two writes can only make an evaluation last longer.
        batches = _Batches(batch, entries[-1].number, [entry.number for entry in entries if entry.interim])
        write_atomically(self._batches, json.dumps(batches._asdict()).encode())
        write_atomically(self._file(entries[-1].number), content)
        needed = _still_needed(entries)
        for number, path in list(self._files().items())[:-KEPT]:
            if number not in needed:
                path.unlink()
