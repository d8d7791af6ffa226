"""A hash of the code that a module can reach, so that no change to the method leaves a stale number behind."""

import hashlib
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ..bundle import PACKAGE
from .store import digest

_IMPORT = re.compile(r"^\s*from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_NUMERIC_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "pyarrow", "duckdb")


@cache
def _read(file: Path) -> tuple[str, list[Path]]:
    """A file's hash, and the files that it imports, in a function too, or may load as templates."""
    text, named = file.read_text("utf-8"), list(file.parent.glob("templates/*"))
    for dots, module, names in _IMPORT.findall(text) if file.suffix == ".py" else ():
        base = file.parents[len(dots) - 1].joinpath(*module.split("."))
        named += [base.with_suffix(".py"), base / "__init__.py", *(base / f"{n}.py" for n in re.findall(r"\w+", names))]
    imported = [path for path in named if path.is_file() and path != PACKAGE / "__init__.py"]
    return hashlib.sha256(text.encode()).hexdigest(), imported


def reach(module: str) -> set[Path]:
    found, waiting = set(), [PACKAGE.parent / f"{module.replace('.', '/')}.py"]
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _read(file)[1]
    return found


@cache
def _libraries() -> list[str]:
    return [version(name) for name in _NUMERIC_LIBRARIES]


@cache
def code_of(module: str) -> str:
    return digest([[_read(file)[0] for file in sorted(reach(module))], _libraries()])
