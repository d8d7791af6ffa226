"""Flags that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict, get_args

from ..config.fields import TimeUnit
from ..config.method import Partition
from ..config.project import Config
from ..config.sources import ReadOptions
from ..errors import InputError
from ..tables.roles import ROLES


class Settings(TypedDict):
    """The fields of `Reading`, as keywords of the Python functions."""

    columns: dict[str, str]
    time_unit: str | None


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, default=Path("synfid.yaml"), metavar="FILE", help="default: ./synfid.yaml"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else")


def add_partition(parser: ArgumentParser) -> None:
    parser.add_argument("generator", metavar="GENERATOR")
    parser.add_argument("--seed", type=int, help="default: the config's first")


def partition(config: Config, arguments: Namespace) -> Partition:
    return config.select([arguments.generator], [] if arguments.seed is None else [arguments.seed])[0]


def add_settings(parser: ArgumentParser, *, required: bool = True) -> None:
    """A flag for each field of `Reading`."""
    group = parser.add_argument_group("roles", "The column that plays each part. Rules refer to columns by role.")
    for role in ROLES:
        flags = dict.fromkeys([f"--{role.replace('_', '-')}", f"--{role}"])
        group.add_argument(*flags, metavar="COLUMN", required=required and role in ("entity", "time"))
    group.add_argument("--role", action="append", default=[], metavar="ROLE=COLUMN", help="any other role")
    group.add_argument("--time-unit", choices=get_args(TimeUnit), help="of a numeric time column")


def add_reading(parser: ArgumentParser, of: str, prefix: str = "") -> None:
    group = parser.add_argument_group(f"reading {of}", "Ordinary exports need none of these.")
    for name in _read_options(prefix):
        about = (ReadOptions.model_fields[name].description or "").replace("%", "%%")
        group.add_argument(f"--{prefix}{name.replace('_', '-')}", metavar="VALUE", help=about)


def _read_options(prefix: str) -> list[str]:
    """With no prefix, --time-unit is the setting for every table."""
    return [name for name in ReadOptions.model_fields if prefix or name != "time_unit"]


def table(arguments: Namespace, path: str, prefix: str = "") -> dict[str, str]:
    """A table as the config names it."""
    given = {name: getattr(arguments, prefix + name) for name in _read_options(prefix)}
    return {"path": path} | {name: value for name, value in given.items() if value is not None}


def pairs(given: Iterable[str], form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given:
        name, _, value = text.partition("=")
        if not name or not value:
            raise InputError(f"{text!r} is not of the form {form}")
        if name in found:
            raise InputError(f"{name!r} is given twice")
        found[name] = value
    return found


def settings(arguments: Namespace) -> Settings:
    flagged = {role: column for role in ROLES if (column := getattr(arguments, role)) is not None}
    return Settings(columns=flagged | pairs(arguments.role, "ROLE=COLUMN"), time_unit=arguments.time_unit)
