"""`synfid init`.

A rule's `Triggers` say which entities it flags on the real table. A `Source` is a table as it was given.
"""

import glob
import json
import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from ..api.arguments import source_of
from ..config.fields import as_list
from ..config.project import Config
from ..config.reading import joint_name, parts_of
from ..config.sources import is_url
from ..documents import validate
from ..engine.language.rule_files import GENERAL_PACKS
from ..engine.rules import Rule, RuleSet, check_types, load_rules
from ..engine.triggers import Triggers, beyond, run_rules
from ..errors import InputError, suggest
from ..evaluation.decision.thresholds import threshold_flagging
from ..report import terminal, wording
from ..schema.description import describe_columns, describe_person
from ..schema.people import named_person
from ..schema.table import schema_of
from ..store.entries import write_atomically
from ..study.checks import tables as checks
from ..study.reading import read_real
from ..tables.events import Events
from ..tables.reader import columns_behind, read_time
from ..tables.roles import REQUIRED_ROLES, ROLES, candidates, evident_date_format
from ..tables.sources import Source
from ..tables.sources.urls import Url, without_literal_secrets
from . import declaring, options
from .console import note, working
from .describe import show_columns

_LOWEST_USEFUL_RATE, _HIGHEST_USEFUL_RATE = 0.005, 0.8
"""A rule that triggers for a share of the entities outside this range earns a warning. A rule of thumb."""
_SUGGESTED_RATE = 0.05
"""The share of the entities for which the threshold that such a warning suggests would trigger."""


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
        choices=[role for role in ROLES if role not in REQUIRED_ROLES],
        metavar="ROLE",
        help="propose no column for these",
    )
    parser.add_argument("--epsilon", type=float, help="make the table differentially private, with this budget")
    options.add_settings(parser, required=False)
    options.add_reading(parser, "the real table")
    options.add_reading(parser, "the synthetic tables", "synthetic-")


def run(arguments: Namespace) -> int:
    """Write synfid.yaml for your own files, proposing a column for each role."""
    folder = arguments.folder
    file = folder / "synfid.yaml"
    if file.exists():
        raise InputError(f"{file} exists, and init overwrites nothing. Edit it, or name another folder.")
    reading = options.settings(arguments)
    real = options.table(arguments, arguments.real)
    given_roles, ignored = reading["columns"], reading["ignore"]
    synthetic = options.pairs(arguments.synthetic, "NAME=FILE")
    generators = {name: options.table(arguments, path, "synthetic_") for name, path in synthetic.items()}
    seeds = _seeds([path for path in synthetic.values() if not is_url(path)])
    time = joint_name(as_list(given_roles["time"])) if "time" in given_roles else None
    variables: dict[str, str] = {}  # By URL, the environment variable that is to hold its secret.
    remarks: list[str] = []  # For the user, at the end.

    with working("Reading the real table"):
        source = _real_source(real, time, ignored, remarks)
        roles, questions = _roles(source, given_roles, set(arguments.without), ignored, remarks)
        _settle_date_format(source, real, roles.get("time"), reading, remarks)
        if questions:
            problems = [*remarks, *questions, *_trouble_with_time(source, roles.get("time"), reading)]
            raise InputError(f"in {source.shown}:" + "".join(f"\n  {problem}" for problem in problems))

        settings = dict(reading)
        settings["real"] = _entry(folder, real, variables)
        settings["columns"] = roles
        entries = {name: _entry(folder, table, variables) for name, table in generators.items()}
        settings["generators"] = _with_own_generator(entries, arguments.epsilon)
        settings["seeds"] = seeds
        config = validate(Config, settings, "init")
        events = read_real(source, config)

        # Only the typed rows show who the person is. With that role, the table is read once more.
        is_person_open = "person" not in [*roles, *arguments.without]
        person = _proposed_person(events, is_private=bool(arguments.epsilon)) if is_person_open else None
        if person:
            settings["columns"] = roles | {"person": person}
            config = validate(Config, settings, "init")
            events = read_real(source, config)

        # Try the settings out, so that no config is written that cannot run.
        rules = load_rules(GENERAL_PACKS, config.columns, Path())
        check_types(rules.active, events)
        for warning in events.notes.warnings + checks.date_warnings(events, rules.active):
            note(warning, "yellow")
        outcomes = run_rules(events, rules.active)
        described = describe_person(events), describe_columns(events)
        if arguments.epsilon:
            settings |= declaring.proposals(events, source.options.time_unit or reading["time_unit"])
            settings["real"] = _entry(folder, declaring.read_options(events) | real, variables)
            validate(Config, settings, "init")
            remarks.append(
                "The guarantee takes `period`, `kinds`, `forms`, `series` and `invariants` as public. They were "
                "proposed from the real table, so keep only what you would tell the receiver anyway."
            )
    write_atomically(file, _config_text(settings).encode())

    terminal.say(f"{len(events):,} rows of {events.entities:,} entities.\n")
    rows = ([role, column, "given" if role in given_roles else "proposed"] for role, column in config.columns.items())
    terminal.table(["Role", "Column", ""], rows, numbers=())
    terminal.say()
    show_columns(*described, with_reasons=False)
    terminal.say("`synfid describe` says why, and lists every real value that may be written.\n")
    _show_rules(rules, outcomes)
    for remark in remarks + _remarks_on_secrets({"--real": real} | generators, variables):
        terminal.say(remark, "yellow")
    if not synthetic:
        terminal.say("No --synthetic file was given, so synfid's own generator will make a table.")
    terminal.say(f"\nWrote {file}. Check its roles, then run: synfid run --config {_quoted(str(file))}")
    return 0


def _real_source(real: dict[str, Any], time: str | None, ignored: list[str], remarks: list[str]) -> Source:
    """Open the real table from its settings, `real`. If it has no header, they gain names for its columns."""
    source = source_of(real, "--real", time, ignored)
    if source.content.headless:
        real["names"] = [f"column_{number}" for number in range(1, source.content.headless + 1)]
        source = source_of(real, "--real", None, ignored)
        remarks.append(
            f"{source.shown} seems to have no header, so its columns are called column_1 to {real['names'][-1]}. "
            "Name them with --names."
        )
    return source


def _with_own_generator(given: dict[str, Any], epsilon: float | None) -> dict[str, Any]:
    """The config's `generators`: those given, and synfid's own if there is none or if it is to be private."""
    if epsilon is not None:
        return {"private": {"model": "histories", "epsilon": f"{epsilon:g}"}, **given}
    return given or {"ours": {"model": "histories"}}


def _proposed_person(events: Events, *, is_private: bool) -> str | None:
    """The column that is named like a person's. A private project must declare its person, so it takes any found."""
    person = named_person(events)
    if person or not is_private:
        return person
    inferred = schema_of(events).person
    return inferred if inferred in events.columns else None


def _show_rules(rules: RuleSet, outcomes: Sequence[Triggers]) -> None:
    """Print how often each active rule triggers, given its outcome, and warn of those that will tell little."""
    paired = list(zip(rules.active, outcomes, strict=True))
    rows = ([rule.name, wording.percent(outcome.triggered.mean())] for rule, outcome in paired)
    terminal.table(["Rules that will run", "Entities that trigger"], rows, numbers=[1])
    terminal.show_skipped(rules.skipped)
    for rule, outcome in paired:
        advice = _advice(rule, outcome)
        if advice:
            terminal.say(f"Warning: {advice}", "yellow")


def _remarks_on_secrets(tables: dict[str, dict[str, Any]], variables: dict[str, str]) -> list[str]:
    """What to put in each environment variable. `tables` are settings by name, and `variables` are by URL."""
    remarks = []
    for url, variable in variables.items():
        users = [name for name, table in tables.items() if table.get("url") == url]
        secret = "the password" if "PASSWORD" in variable else "the whole URL"
        remarks.append(f"The config holds no secret. Put {secret} of {', '.join(users)} in the variable {variable}.")
    return remarks


def _roles(
    source: Source, given: dict[str, str | list[str]], unwanted: set[str], ignored: list[str], remarks: list[str]
) -> tuple[dict[str, str | list[str]], list[str]]:
    """Each role's column, or columns: those that are `given`, and proposals for the other roles but the `unwanted`.

    No `ignored` column is proposed. What the user should know is added to `remarks`.

    Returns:
        The roles that are settled, and a question for each that several columns fit, or that is required and none fits.
    """
    proposals = candidates(source, given, unwanted, ignored)
    questions = []
    for role in ROLES:
        flag = f"--{role.replace('_', '-')}"
        names = proposals.get(role, [])
        if len(names) > 1:
            how = f"Choose with {flag} COLUMN"
            if parts_of(names[0]):
                how += ", once for each part"
            elif role not in REQUIRED_ROLES:
                how += f", or pass --without {role}"
            questions.append(f"{role} could be {' or '.join(map(repr, names[:8]))}. {how}.")
        elif not names and role in REQUIRED_ROLES and role not in given:
            questions.append(
                f"no column looks like the {role}. Name it with {flag} COLUMN. {suggest('', source.names)}"
            )
    if "entity" not in given and source.content.unnamed:
        remarks.append(
            "A column with no name is not read. If it is the entity, pass "
            f"--rename {source.content.unnamed[0]}=entity --entity entity."
        )
    chosen = {role: parts_of(names[0]) or names[0] for role, names in proposals.items() if len(names) == 1} | given
    return {role: chosen[role] for role in (*ROLES, *given) if role in chosen}, questions


def _settle_date_format(
    source: Source, real: dict[str, Any], time: str | list[str] | None, reading: options.Settings, remarks: list[str]
) -> None:
    """Give the source, and its settings `real`, the `date_format` that its time evidently has, if they have none."""
    if not isinstance(time, str) or source.options.date_format or reading["time_unit"]:
        return
    date_format = evident_date_format(source, time)
    if date_format:
        real["date_format"] = date_format
        source.options = source.options.model_copy(update={"date_format": date_format})
        remarks.append(f'The digits in {time!r} are read as dates, in the one format that fits: "{date_format}".')


def _trouble_with_time(source: Source, time: str | list[str] | None, reading: options.Settings) -> list[str]:
    """Why the time cannot be read, if so. The user then learns all that is missing at once."""
    if time is None:
        return []
    read_options = source.options.model_copy(update={"time_unit": reading["time_unit"]})
    zone = next((zone for zone in available_timezones() if zone == reading["timezone"]), "UTC")
    try:
        columns = {name: source.column(name) for name in columns_behind(source, joint_name(as_list(time)))}
        read_time(columns, "the time", read_options, zone)
    except InputError as error:
        return [str(error)]
    return []


def _seeds(paths: list[str]) -> list[int]:
    """The seeds for which every path with {seed} has a file; 42 if none has {seed}. Each path must name a file."""
    seeds_by_path = []
    for given in paths:
        path = str(Path(given).expanduser())
        files = _files_named_by(path)
        if not files:
            raise InputError(f"{path} does not exist")
        if "{seed}" in path:
            seeds_by_path.append({int(file[1]) for file in files})
    if not seeds_by_path:
        return [42]
    common = set.intersection(*seeds_by_path)
    if not common:
        raise InputError("the synthetic files have no seed in common")
    return sorted(common)


def _files_named_by(path: str) -> list[re.Match[str]]:
    """A match for each file that a path names, literally or else as a glob. Its first group is the {seed}."""
    pattern = re.escape(path).replace(re.escape("{seed}"), r"(0|[1-9]\d*)")
    names = glob.glob(glob.escape(path).replace("{seed}", "*"))  # noqa: PTH207 - It may be absolute.
    if not names:
        names = glob.glob(path.replace("{seed}", "*"), recursive=True)  # noqa: PTH207
        pattern = re.sub(r"(\\\*)+/?|\\\?|\\\[.*?\\\]", ".*?", pattern)  # The glob has seen to its own wildcards.
    matches = [re.fullmatch(pattern, name) for name in names]
    return [match for match in matches if match]


def _without_secrets(url: str, variables: dict[str, str]) -> str:
    """The URL with an environment variable in place of its secrets.

    `variables` has the variable of each URL so far that needs one, and gains this one's.
    """
    taken = {variable for other, variable in variables.items() if other != url}

    def unused(name: str) -> str:
        numbered = [f"{name}_{number}" for number in range(2, len(taken) + 2)]
        return next(candidate for candidate in [name, *numbered] if candidate not in taken)

    safe_url, variable = without_literal_secrets(url, unused("SYNFID_DB_PASSWORD"), unused("SYNFID_DB_URL"))
    if variable:
        variables[url] = variable
    return safe_url


def _entry(folder: Path, table: dict[str, Any], variables: dict[str, str]) -> dict[str, Any] | str:
    """A table's settings as the config in `folder` has them: a bare path, if they are nothing more.

    A URL's secret is replaced by an environment variable, which is added to `variables` under the URL.
    """
    url = table.get("url")
    file = Url(url).file() if url else table["path"]
    if url and not file:
        return table | {"url": _without_secrets(url, variables)}
    path = _path_from(folder, str(file))
    read_options = {key: value for key, value in table.items() if key not in ("url", "path")}
    return {"path": path} | read_options if read_options else path


def _path_from(folder: Path, path: str) -> str:
    """A path as a config in `folder` has it: relative where the two lie near, so that they can move together."""
    whole = Path(path).expanduser().parent.resolve() / Path(path).name
    relative = os.path.relpath(whole, folder.resolve())
    return str(whole) if relative.count("..") > 2 else relative


def _advice(rule: Rule, outcome: Triggers) -> str | None:
    """For a rule that triggers for almost no entity or almost all, a warning with a better threshold; else None."""
    rate = float(outcome.triggered.mean())
    if _LOWEST_USEFUL_RATE <= rate <= _HIGHEST_USEFUL_RATE:
        return None
    extreme = "no entity" if rate < _LOWEST_USEFUL_RATE else "all entities"
    advice = f"{rule.name} triggers for almost {extreme}, so it tells generators apart poorly."
    if rule.test and outcome.peak is not None:
        strict_op = rule.test.op[0]  # >= as >, and <= as <.
        threshold = threshold_flagging(_SUGGESTED_RATE, rule.test, outcome.peak)
        new_rate = beyond(outcome.peak, strict_op, threshold).mean()
        if new_rate >= _LOWEST_USEFUL_RATE:
            return (
                f"{advice} A rule of your own with the threshold {strict_op} {wording.figure(threshold)} "
                f"in place of {rule.test.op} {rule.test.threshold:g} would trigger for {wording.percent(new_rate)}."
            )
    return f"{advice} No threshold does much better on this data."


def _quoted(text: str) -> str:
    """Text as a YAML scalar, in quotes unless it is a simple name or path."""
    plain = re.fullmatch(r"[\w./][\w./-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _inline(value: Any) -> str:
    """A dict, a list or a scalar as YAML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_quoted(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return _quoted(str(value))


def _config_text(settings: dict[str, Any]) -> str:
    """synfid.yaml for these settings, with comments that show what else can be set."""

    def block(entries: dict[str, Any]) -> str:
        return "".join(f"  {_quoted(key)}: {_inline(value)}\n" for key, value in entries.items())

    unused = ", ".join(role for role in ROLES if role not in settings["columns"])
    unit = f"time_unit: {settings['time_unit']}" if settings["time_unit"] else "# time_unit: s"
    zone = f"timezone: {settings['timezone']}" if settings["timezone"] else "# timezone: UTC"
    is_private = "period" in settings  # The kinds then stand among the public declarations.
    keys = ["derive", "ignore", "sample"] if is_private else ["derive", "ignore", "sample", "kinds"]
    others = "".join(f"{key}: {_inline(settings[key])}\n" for key in keys if settings[key])
    if is_private:
        others += f"""
# Public: the guarantee does not cover what stands here. Review it.
period: {_inline(settings["period"])}
kinds:
{block(settings["kinds"])}forms:  # In a pattern: # a digit, % one from 1, ? a capital, _ a small letter, * hex.
{block(settings["forms"])}series: {_inline(settings["series"])}  # such as {{every: month, same: [merchant]}}
invariants:  # The table keeps only these. `synfid describe` lists others that the real rows keep.
""" + "".join(f"  - {_quoted(text)}\n" for text in settings["invariants"])
    kinds = "" if settings["kinds"] else "# kinds: {shop_name: category}  # where `synfid describe` has a kind wrong\n"
    return f"""# Paths are relative to this file. `synfid schema config` describes every key.
real: {_inline(settings["real"])}

# role: column. Other roles that synfid knows: {unused or "none"}.
columns:
{block(settings["columns"])}{unit}  # for a numeric time column: s, ms, us, ns, m, h, d or excel
{zone}  # of the calendar, and of times written without one
{others}{kinds}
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
