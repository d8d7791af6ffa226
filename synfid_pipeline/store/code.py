"""A hash of the code that a module can reach, so that no change to the method leaves a stale number behind."""

import hashlib
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ..bundle import PACKAGE
from .entries import digest

_IMPORT = re.compile(r"^\s*from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
"""A relative import: its dots, its module and its names."""
_NUMERIC_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "pyarrow", "duckdb")


@cache
def _read(file: Path) -> tuple[str, list[Path]]:
    """A file's hash, and the files that it imports, in a function too, or may load as templates."""
    text = file.read_text("utf-8")
    candidates = list(file.parent.glob("templates/*"))
    if file.suffix == ".py":
        for dots, module, names in _IMPORT.findall(text):
            base = file.parents[len(dots) - 1].joinpath(*module.split("."))
            candidates += [base.with_suffix(".py"), base / "__init__.py"]
            candidates += [base / f"{name}.py" for name in re.findall(r"\w+", names)]  # A name may be a module.
    imported = [path for path in candidates if path.is_file() and path != PACKAGE / "__init__.py"]
    return hashlib.sha256(text.encode()).hexdigest(), imported


def reach(module: str) -> set[Path]:
    """The file of a module, given by its dotted name, and all of the package's files that it leads to."""
    reached: set[Path] = set()
    waiting = [PACKAGE.parent / f"{module.replace('.', '/')}.py"]
    while waiting:
        file = waiting.pop()
        if file not in reached:
            reached.add(file)
            _, imported = _read(file)
            waiting += imported
    return reached


@cache
def _libraries() -> list[str]:
    return [version(name) for name in _NUMERIC_LIBRARIES]


@cache
def code_of(module: str) -> str:
    """A hash of all the code that a module, given by its dotted name, reaches, and of the libraries' versions."""
    return digest([[_read(file)[0] for file in sorted(reach(module))], _libraries()])
