"""The last summaries that a project published, numbered from the oldest."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Self

from pydantic import JsonValue

from ..config.project import Project
from .store import read_json, write_atomically

KEPT = 30


def _completes(new: Any, old: Any) -> bool:
    """Whether `new` is `old` again, or `old` with some of its missing results."""
    lacking = [(own["generator"], own["seed"]) for own in (*old["pending"], *old["failed"])]
    gained = [own for own in new["results"] if (own["generator"], own["seed"]) in lacking]
    return bool(new == old or (gained and all(own in new["results"] for own in old["results"])))


def _lacking(summary: Any) -> set[str]:
    unfinished = {own["generator"] for own in (*summary["pending"], *summary["failed"])}
    return unfinished - {own["generator"] for own in summary["leaderboard"]}


def _filled(summary: Any, older: Any) -> Any:
    """A generator with no result keeps its last one, so that a night's failure cannot hide a worse decision."""
    lacking = _lacking(summary)
    rows = {key: [own for own in older[key] if own["generator"] in lacking] for key in ("leaderboard", "results")}
    if "provenance" in summary and "provenance" in older:
        known = {name: own for name, own in older["provenance"]["inputs"].items() if name in lacking}
        summary["provenance"]["inputs"] |= known
    return summary | {key: summary[key] + rows[key] for key in rows}


@dataclass(frozen=True)
class History:
    folder: Path
    published: Path
    """summary.json, which is all that a project from before there was a history has."""

    @classmethod
    def of(cls, project: Project) -> Self:
        return cls(project.store / "summaries", project.output / "summary.json")

    def _numbered(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]" * 6 + ".json"))

    def newest_first(self, count: int) -> list[tuple[Path, JsonValue]]:
        """Passes over damaged files."""
        found: list[tuple[Path, JsonValue]] = []
        for path in reversed(self._numbered() or [self.published]):
            summary = read_json(path) if len(found) < count else None
            if isinstance(summary, dict) and summary.keys() >= {"leaderboard", "results", "pending", "failed"}:
                found.append((path, summary))
        return found

    def before(self, summary: JsonValue) -> JsonValue:
        """The summary that this one follows, whether or not it has been kept yet."""
        last = [own for _, own in self.newest_first(2)]
        if len(last) <= (position := int(bool(last) and _completes(summary, last[0]))):
            return None
        if not _lacking(found := last[position]):
            return found
        return reduce(_filled, [own for _, own in self.newest_first(KEPT)][position + 1 :], found)

    def keep(self, summary: JsonValue, content: bytes) -> None:
        """Before `published` is replaced. An evaluation that is made in parts counts once."""
        last = self.newest_first(1)
        if last and last[0][1] == summary:
            return
        if last and last[0][0] == self.published:
            self._append(self.published.read_bytes())
        if last and _completes(summary, last[0][1]):
            write_atomically(self.newest_first(1)[0][0], content)
        else:
            self._append(content)
        for path in self._numbered()[:-KEPT]:
            path.unlink()

    def _append(self, content: bytes) -> None:
        number = max((int(path.stem) for path in self._numbered()), default=0) + 1
        write_atomically(self.folder / f"{number:06}.json", content)
