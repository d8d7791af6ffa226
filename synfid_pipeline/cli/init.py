"""`synfid init`."""

import glob
import json
import os
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..api.arguments import source_of
from ..api.triggering import events_for_rules
from ..config.fields import as_list
from ..config.project import Config
from ..config.reading import joint_name, parts_of
from ..config.sources import is_url
from ..decision.thresholds import threshold_flagging
from ..documents import validate
from ..engine.language.rule_files import GENERAL_PACKS
from ..engine.rules import Rule, load_rules
from ..engine.triggers import Triggers, beyond, run_rules
from ..errors import InputError, suggest
from ..report import terminal, wording
from ..study.store import write_atomically
from ..tables.roles import ROLES, candidates
from ..tables.sources import Source
from ..tables.sources.urls import Url, without_literal_secrets
from . import options
from .console import working

_FEW, _MOST = 0.005, 0.8
_OURS = {"ours": {"model": "histories"}}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write synfid.yaml")
    parser.add_argument(
        "--real", required=True, metavar="TABLE", help="the real transactions: a file, a folder, a glob or a URL"
    )
    parser.add_argument(
        "--synthetic",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME=FILE",
        help="a generator's output; FILE may hold {seed}",
    )
    parser.add_argument(
        "--without",
        action="extend",
        nargs="+",
        default=[],
        choices=ROLES[2:],
        metavar="ROLE",
        help="propose no column for these",
    )
    options.add_settings(parser, required=False)
    options.add_reading(parser, "the real table")
    options.add_reading(parser, "the synthetic tables", "synthetic-")


def run(arguments: Namespace) -> int:
    """Write synfid.yaml for your own files, proposing a column for each role."""
    if (file := arguments.folder / "synfid.yaml").exists():
        raise InputError(f"{file} exists, and init overwrites nothing. Edit it, or name another folder.")
    reading, table = options.settings(arguments), options.table(arguments, arguments.real)
    given, synthetic = reading["columns"], options.pairs(arguments.synthetic, "NAME=FILE")
    generators = {name: options.table(arguments, path, "synthetic_") for name, path in synthetic.items()}
    seeds = _seeds([path for path in synthetic.values() if not is_url(path)])
    time = joint_name(as_list(given["time"])) if "time" in given else None
    variables: dict[str, str] = {}
    with working("Reading the real table"):
        source, remarks = source_of(table, "--real", time, reading["ignore"]), []
        if source.content.headless:
            table["names"] = [f"column_{number}" for number in range(1, source.content.headless + 1)]
            source = source_of(table, "--real", None, reading["ignore"])
            remarks.append(
                f"{source.shown} seems to have no header, so its columns are called column_1 to {table['names'][-1]}. "
                "Name them with --names."
            )
        settings = dict(reading) | {
            "real": _entry(arguments.folder, table, variables),
            "columns": _roles(source, given, set(arguments.without), reading["ignore"], remarks),
            "generators": {name: _entry(arguments.folder, entry, variables) for name, entry in generators.items()}
            or _OURS,
            "seeds": seeds,
        }
        config = validate(Config, settings, "init")
        rules = load_rules(GENERAL_PACKS, config.columns, Path())
        events = events_for_rules(source, config, rules)
        outcomes = run_rules(events, rules.active)
    write_atomically(file, _text(settings).encode())
    terminal.say(f"{len(events):,} rows of {events.entities:,} entities.\n")
    rows = ([role, column, "given" if role in given else "proposed"] for role, column in config.columns.items())
    terminal.table(["Role", "Column", ""], rows, numbers=())
    terminal.say()
    rows = (
        [rule.name, wording.percent(own.triggered.mean())] for rule, own in zip(rules.active, outcomes, strict=True)
    )
    terminal.table(["Rules that will run", "Entities that trigger"], rows, numbers=[1])
    terminal.show_skipped(rules.skipped)
    for rule, own in zip(rules.active, outcomes, strict=True):
        if advice := _advice(rule, own):
            terminal.say(f"Warning: {advice}", "yellow")
    for url, variable in variables.items():
        users = [name for name, entry in ({"--real": table} | generators).items() if entry.get("url") == url]
        secret = "the password" if "PASSWORD" in variable else "the whole URL"
        remarks.append(f"The config holds no secret. Put {secret} of {', '.join(users)} in the variable {variable}.")
    for remark in remarks:
        terminal.say(remark, "yellow")
    if not synthetic:
        terminal.say("No --synthetic file was given, so synfid's own generator will make a table.")
    terminal.say(f"\nWrote {file}. Check its roles, then run: synfid run --config {_quoted(str(file))}")
    return 0


def _roles(
    source: Source, given: dict[str, str | list[str]], unwanted: set[str], ignored: list[str], remarks: list[str]
) -> dict[str, str | list[str]]:
    found, questions = candidates(source, given, unwanted, ignored), []
    for role in ROLES:
        flag, names = f"--{role.replace('_', '-')}", found.get(role, [])
        if len(names) > 1:
            otherwise = "" if role in ROLES[:2] else f", or pass --without {role}"
            if parts_of(names[0]):
                otherwise = ", once for each part"
            questions.append(
                f"{role} could be {' or '.join(map(repr, names[:8]))}. Choose with {flag} COLUMN{otherwise}."
            )
        elif not names and role in ROLES[:2] and role not in given:
            questions.append(
                f"no column looks like the {role}. Name it with {flag} COLUMN. {suggest('', source.names)}"
            )
    if "entity" not in given and source.content.unnamed:
        remarks.append(
            "A column with no name is not read. If it is the entity, pass "
            f"--rename {source.content.unnamed[0]}=entity --entity entity."
        )
    if questions:
        raise InputError(f"in {source.shown}:" + "".join(f"\n  {question}" for question in [*remarks, *questions]))
    chosen: dict[str, str | list[str]] = {role: parts_of(names[0]) or names[0] for role, names in found.items()}
    chosen |= given
    return {role: chosen[role] for role in (*ROLES, *given) if role in chosen}


def _seeds(paths: list[str]) -> list[int]:
    """Those for which every path with {seed} has a file."""
    common: set[int] | None = None
    for path in (str(Path(path).expanduser()) for path in paths):
        pattern = re.escape(path).replace(re.escape("{seed}"), r"(0|[1-9]\d*)")
        if not (names := glob.glob(glob.escape(path).replace("{seed}", "*"))):  # noqa: PTH207 - It may be absolute.
            names = glob.glob(path.replace("{seed}", "*"), recursive=True)  # noqa: PTH207
            pattern = re.sub(r"(\\\*)+/?|\\\?|\\\[.*?\\\]", ".*?", pattern)
        if not (files := [match for name in names if (match := re.fullmatch(pattern, name))]):
            raise InputError(f"{path} does not exist")
        if "{seed}" in path:
            own = {int(match[1]) for match in files}
            common = own if common is None else common & own
    if common == set():
        raise InputError("the synthetic files have no seed in common")
    return sorted(common or {42})


def _without_secrets(url: str, variables: dict[str, str]) -> str:
    """`variables` has the environment variable of each URL so far that needs one, and gains this one's."""
    taken = {variable for other, variable in variables.items() if other != url}
    suffixes = ["", *(f"_{number}" for number in range(2, len(taken) + 2))]
    password, whole = (
        next(name + suffix for suffix in suffixes if name + suffix not in taken)
        for name in ("SYNFID_DB_PASSWORD", "SYNFID_DB_URL")
    )
    safe_url, variable = without_literal_secrets(url, password, whole)
    if variable:
        variables[url] = variable
    return safe_url


def _entry(folder: Path, table: dict[str, Any], variables: dict[str, str]) -> dict[str, Any] | str:
    """A table as the config in `folder` names it."""
    if (url := table.get("url")) and not (file := Url(url).file()):
        return table | {"url": _without_secrets(url, variables)}
    path, others = _from(folder, str(file) if url else table["path"]), table.keys() - {"url", "path"}
    return {"path": path} | {key: own for key, own in table.items() if key in others} if others else path


def _from(folder: Path, path: str) -> str:
    """Relative to the config where the two lie near each other, so that they can move together."""
    whole = Path(path).expanduser().parent.resolve() / Path(path).name
    relative = os.path.relpath(whole, folder.resolve())
    return str(whole) if relative.count("..") > 2 else relative


def _advice(rule: Rule, outcome: Triggers) -> str | None:
    if _FEW <= (rate := float(outcome.triggered.mean())) <= _MOST:
        return None
    extreme = "no entity" if rate < _FEW else "all entities"
    advice = f"{rule.name} triggers for almost {extreme}, so it tells generators apart poorly."
    if rule.test and outcome.peak is not None:
        op, threshold = rule.test.op[0], threshold_flagging(0.05, rule.test, outcome.peak)
        flagged = beyond(outcome.peak, op, threshold).mean()
        if flagged >= _FEW:
            return (
                f"{advice} A rule of your own with the threshold {op} {wording.figure(threshold)} "
                f"in place of {rule.test.op} {rule.test.threshold:g} would trigger for {wording.percent(flagged)}."
            )
    return f"{advice} No threshold does much better on this data."


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[\w./][\w./-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_quoted(key)}: {_inline(own)}" for key, own in value.items()) + "}"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list) else _quoted(str(value))


def _text(settings: dict[str, Any]) -> str:
    def block(entries: dict[str, Any]) -> str:
        return "".join(f"  {_quoted(key)}: {_inline(value)}\n" for key, value in entries.items())

    unused = ", ".join(role for role in ROLES if role not in settings["columns"])
    unit = f"time_unit: {settings['time_unit']}" if settings["time_unit"] else "# time_unit: s"
    zone = f"timezone: {settings['timezone']}" if settings["timezone"] else "# timezone: UTC"
    others = "".join(f"{key}: {_inline(settings[key])}\n" for key in ("derive", "ignore", "sample") if settings[key])
    return f"""# Paths are relative to this file. `synfid schema config` describes every key.
real: {_inline(settings["real"])}

# role: column. Other roles that synfid knows: {unused or "none"}.
columns:
{block(settings["columns"])}{unit}  # for a numeric time column: s, ms, us, ns, m, h, d or excel
{zone}  # of the calendar, and of times written without one
{others}
# Built-in packs, and your own YAML or JSON rule files. Try them with `synfid triggers`.
rules: [{", ".join(GENERAL_PACKS)}]

generators:
{block(settings["generators"])}  # per_seed: out/table_{{seed}}.parquet
  # mine: {{command: [python, gen.py, "{{real_parquet}}", "{{output}}", "{{seed}}"], inputs: [gen.py]}}
  # best_without_ids: {{reference: real_rows}}

# Each seed is a partition. Several show how much of a score is chance.
seeds: {settings["seeds"]}

# assignment: learned  # link the rows of a table without ids by a model of the real entities
# gates: {{decision: fit}}  # `synfid run` exits 1 unless every generator is fit for the rules
# schedule: {{cron: "0 2 * * *", timezone: UTC}}  # nightly, while `synfid ui` is up
output: results
"""
