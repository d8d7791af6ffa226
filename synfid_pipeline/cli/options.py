"""Flags that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict, get_args

from ..config.fields import Kind, TimeUnit
from ..config.method import ExecutorName, Partition
from ..config.project import Config
from ..config.sources import ReadOptions, is_url
from ..errors import InputError
from ..tables.roles import REQUIRED_ROLES, ROLES

_SEVERAL = {"names": "NAME", "rename": "THEIRS=OURS"}
"""The read options that take several values, each with what help calls one."""


class Settings(TypedDict):
    """The fields of `Reading`, as keywords of the Python functions."""

    columns: dict[str, str | list[str]]
    time_unit: str | None
    timezone: str | None
    derive: dict[str, str]
    ignore: list[str]
    sample: float | None
    kinds: dict[str, str]


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, default=Path("synfid.yaml"), metavar="FILE", help="default: ./synfid.yaml"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else")


def add_invariants(parser: ArgumentParser) -> None:
    several: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    parser.add_argument("--invariants", **several, metavar="CONDITION", help="beside the found: 'refunded <= amount'")
    parser.add_argument("--not-invariants", **several, metavar="NAME", help="found ones that are an accident")


def add_shards(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("large tables", "A table that does not fit is worked on shard by shard.")
    group.add_argument("--memory", metavar="SIZE", help="such as 4GiB; default: half of the machine's")
    group.add_argument("--executor", choices=get_args(ExecutorName), default="local", help="default: local")


def add_partition(parser: ArgumentParser) -> None:
    """The arguments that `partition` reads."""
    parser.add_argument("generator", metavar="GENERATOR")
    parser.add_argument("--seed", type=int, help="default: the config's first")


def partition(config: Config, arguments: Namespace) -> Partition:
    """The generator and the seed that the arguments name. The config must have both."""
    seed = config.seeds[0] if arguments.seed is None else arguments.seed
    return config.select([arguments.generator], [seed])[0]


def add_settings(parser: ArgumentParser, *, required: bool = True) -> None:
    """Add a flag for each field of `Reading`. `required` is whether --entity and --time are."""
    group = parser.add_argument_group(
        "roles",
        "The column that plays each part. Rules refer to columns by role. Repeat --entity or --time for several.",
    )
    for role in ROLES:
        flags = dict.fromkeys([f"--{role.replace('_', '-')}", f"--{role}"])
        group.add_argument(*flags, action="append", metavar="COLUMN", required=required and role in REQUIRED_ROLES)
    group.add_argument("--role", action="append", default=[], metavar="ROLE=COLUMN", help="any other role")
    group.add_argument("--time-unit", choices=get_args(TimeUnit), help="of a numeric time column")
    group = parser.add_argument_group("every table")
    group.add_argument("--timezone", metavar="ZONE", help="of the calendar, and of times without one; default: UTC")
    group.add_argument("--derive", action="append", default=[], metavar="NAME=EXPRESSION", help="add a column")
    group.add_argument("--ignore", action="extend", nargs="+", default=[], metavar="COLUMN", help="do not read these")
    group.add_argument("--sample", type=float, metavar="SHARE", help="of the entities, such as 0.1")
    about = f"where `synfid describe` has it wrong: {', '.join(get_args(Kind))}"
    group.add_argument("--kinds", action="extend", nargs="+", default=[], metavar="COLUMN=KIND", help=about)


def add_reading(parser: ArgumentParser, of: str, prefix: str = "") -> None:
    """Add a flag for each field of `ReadOptions`.

    Args:
        parser: The command's.
        of: What help calls the table that they are for.
        prefix: Starts each flag's name, as "synthetic-" does.
    """
    group = parser.add_argument_group(f"reading {of}", "Ordinary exports need none of these.")
    for name in _read_options(prefix):
        flag, about = f"--{prefix}{name.replace('_', '-')}", ReadOptions.model_fields[name].description or ""
        if name in _SEVERAL:
            group.add_argument(flag, action="extend", nargs="+", metavar=_SEVERAL[name], help=about)
        else:
            group.add_argument(flag, metavar="VALUE", help=about.replace("%", "%%"))


def _read_options(prefix: str) -> list[str]:
    """The fields of `ReadOptions` that get a flag. With no prefix, --time-unit is the setting for every table."""
    return [name for name in ReadOptions.model_fields if prefix or name != "time_unit"]


def table(arguments: Namespace, path: str, prefix: str = "") -> dict[str, Any]:
    """A table's settings as the config has them, from its path or URL and the read options that start with `prefix`."""
    given = {name: getattr(arguments, prefix + name) for name in _read_options(prefix)}
    given["rename"] = given["rename"] and pairs(given["rename"], _SEVERAL["rename"])
    if len(given["names"] or ()) == 1:  # No table has just one column.
        given["names"] = [name.strip() for name in given["names"][0].split(",")]
    location = {"url" if is_url(path) else "path": path}
    return location | {name: value for name, value in given.items() if value is not None}


def pairs(given: Iterable[str], form: str) -> dict[str, str]:
    """Arguments such as `a=b` as a dict. `form`, such as NAME=FILE, is what an error says was expected."""
    values: dict[str, str] = {}
    for text in given:
        name, _, value = text.partition("=")
        if not name or not value:
            raise InputError(f"{text!r} is not of the form {form}")
        if name in values:
            raise InputError(f"{name!r} is given twice")
        values[name] = value
    return values


def settings(arguments: Namespace) -> Settings:
    """What the flags of `add_settings` say. The entity and the time may each be a list of columns."""
    given = [(role, column) for role in ROLES for column in getattr(arguments, role) or ()]
    given += [pair for text in arguments.role for pair in pairs([text], "ROLE=COLUMN").items()]
    columns: dict[str, str | list[str]] = {}
    for role in dict(given):  # `given` has pairs of a role and a column, from --ROLE and from --role.
        names = list(dict.fromkeys(column for its_role, column in given if its_role == role))
        if len(names) > 1 and role not in ("entity", "time"):
            raise InputError(f"the role {role!r} is given twice, as {names[0]!r} and as {names[1]!r}")
        columns[role] = names if len(names) > 1 else names[0]
    return Settings(
        columns=columns,
        time_unit=arguments.time_unit,
        timezone=arguments.timezone,
        derive=pairs(arguments.derive, "NAME=EXPRESSION"),
        ignore=arguments.ignore,
        sample=arguments.sample,
        kinds=pairs(arguments.kinds, "COLUMN=KIND"),
    )
