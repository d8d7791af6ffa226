"""The one check, before any command writes, that it leaves its inputs alone."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatch
from pathlib import Path

from ..config.project import Project
from ..config.sources import File
from ..errors import InputError
from ..tables.sources import open_file
from ..tables.sources.globs import Pattern
from .inputs import input_paths, named_tables


def refuse_overwriting(
    outputs: Iterable[Path], inputs: Iterable[str | os.PathLike[str] | File], folder: Path = Path()
) -> None:
    """Raise `InputError` if writing an output would replace an input, or add to one.

    A new file adds to an input if it lies in a folder that is read, or matches a glob: the next run would read it.

    Args:
        outputs: The files that are about to be written. They need not exist.
        inputs: Files, folders, globs and URLs, as the user gave them.
        folder: Where relative inputs start.
    """
    files = [given if isinstance(given, File) else File.model_validate({"path": os.fspath(given)}) for given in inputs]
    sources = [open_file(file, folder, None) for file in files]
    paths = [path.resolve() for source in sources for path in source.paths()]
    patterns = [source.given for source in sources if isinstance(source.given, Pattern)]
    for output in outputs:
        target = output.resolve()
        for path in paths:
            if _is_same(target, path):
                raise InputError(f"the output would overwrite the input {output}. Choose another place for it.")
            if any(_is_same(parent, path) for parent in target.parents):
                raise InputError(f"{output} would lie in the input folder {path.name}. Choose another place for it.")
        for pattern in patterns:
            if _would_match(target, pattern):
                raise InputError(f"{output} would become part of the input {pattern.text}. Choose another place.")


def refuse_overwriting_project(outputs: Iterable[Path], project: Project) -> None:
    """The same, for a project's config, tables, rules, lists and commands' inputs."""
    refuse_overwriting(outputs, [*named_tables(project), *input_paths(project)], project.file.parent)


def _is_same(one: Path, other: Path) -> bool:
    # Some file systems ignore case, and only they can tell.
    return one == other or (one.exists() and other.exists() and one.samefile(other))


def _would_match(target: Path, pattern: Pattern) -> bool:
    """Whether the glob would find the target, or a folder above it, once it exists."""
    start, parts = pattern.folder, list(Path(pattern.text).expanduser().parts)
    while parts and not set(parts[0]) & set("*?["):
        start /= parts.pop(0)
    start = start.resolve()
    return target.is_relative_to(start) and _starts_with(target.relative_to(start).parts, parts)


def _starts_with(names: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether a path's first names match all the parts of a glob."""
    if not parts:
        return True
    if not names:
        return False
    if parts[0] == "**":
        return _starts_with(names, parts[1:]) or _starts_with(names[1:], parts)
    return fnmatch(names[0], parts[0]) and _starts_with(names[1:], parts[1:])
