"""`synfid demo`."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..generators.simulator import ROLES, simulate
from ..report import terminal
from ..report.answer import answer
from ..store.entries import write_atomically
from ..study.study import Study
from .console import note, working
from .run import materialize

_HEADING = "# synfid's demo. Every row in data/ is simulated.\n"
_SEEDS = [1, 2]
_cards = partial(simulate, 2000, largest=150)


def _noisy_copy(seed: int) -> pd.DataFrame:
    """The real rows under new card numbers, with a few cents added to each amount."""
    rows = _cards(0)
    noise = np.random.default_rng(seed).integers(1, 10, len(rows)) / 100
    return rows.assign(card=rows["card"] + 10_000, amount=(rows["amount"] + noise).round(2))


@cache
def _other_cards(seed: int) -> pd.DataFrame:
    """Freshly simulated cards, which share no id with the real ones."""
    rows = _cards(10 + seed)
    return rows.assign(card=rows["card"] + 10_000)


def _without_ids(seed: int) -> pd.DataFrame:
    return _other_cards(seed).drop(columns="card")


def _high_amounts(seed: int) -> pd.DataFrame:
    """A faulty table: other cards, with every amount doubled."""
    return _other_cards(seed).assign(amount=lambda rows: 2 * rows["amount"])


def _shuffled_labels(seed: int) -> pd.DataFrame:
    rows = _other_cards(seed)
    return rows.assign(is_fraud=np.random.default_rng(seed).permutation(rows["is_fraud"]))


def _shuffled_columns(seed: int) -> pd.DataFrame:
    """A faulty table without ids, in which each column is shuffled by itself, so that no link between them is left."""
    rng = np.random.default_rng(seed)
    return _without_ids(seed).apply(lambda column: column.sample(frac=1, random_state=rng, ignore_index=True))


_GENERATORS: dict[str, tuple[Callable[[int], pd.DataFrame], str]] = {
    "linked_rows": (_without_ids, "other simulated cards without their ids, which the linker supplies"),
    "high_amounts": (_high_amounts, "other simulated cards with every amount doubled"),
    "shuffled_labels": (_shuffled_labels, "other simulated cards with the fraud labels dealt out at random"),
    "shuffled_columns": (_shuffled_columns, "other simulated cards with each column shuffled on its own"),
    "noisy_copy": (_noisy_copy, "the real rows under new ids, with a few cents added"),
}
_REFERENCES = {
    "real_rows": "the real rows without their ids, for comparison",
}
_TABLES: dict[str, Callable[[], pd.DataFrame]] = {"real": partial(_cards, 0)} | {
    f"{name}_{seed}": partial(make, seed) for name, (make, _) in _GENERATORS.items() for seed in _SEEDS
}
_RULES = """rules:
  - name: big_night_spend
    description: More than 300 in one payment before six in the morning
    action: review
    when: hour() < 6 and amount > 300
  - name: retry_after_failures
    description: A payment that goes through after two failures within an hour
    action: block
    window: 1h
    when: not failed and count(where=failed) >= 2
"""


def _config() -> str:
    """The text of the demo's synfid.yaml."""
    columns = "".join(f"  {role}: {column}\n" for role, column in ROLES.items())
    files = "".join(f"  {name}: data/{name}_{{seed}}.parquet  # {about}\n" for name, (_, about) in _GENERATORS.items())
    references = "".join(f"  {name}: {{reference: {name}}}  # {about}\n" for name, about in _REFERENCES.items())
    return f"""{_HEADING}title: Simulated card traffic
real: data/real.parquet
columns:
{columns}rules: [standard, patterns, team_rules.yaml]
segments: [payment_method]
assignment: learned
generators:
  ours: {{model: histories}}  # synfid's own generator, fitted on the real table
{files}{references}seeds: {_SEEDS}
output: results
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path("demo"), metavar="DIR", help="default: ./demo")


def run(arguments: Namespace) -> int:
    """Write a project with simulated card data and several generators, and run it."""
    config = write_project(arguments.folder)
    study = Study.load(config)
    status = materialize(study, study.config.partitions, as_json=False)
    handover = answer(Study.load(config).summary()).handover
    if handover:
        terminal.say(f"Next, hand the table over: {handover} --config {shlex.quote(str(config))}")
    return status


def write_project(folder: Path) -> Path:
    """Write the demo's tables, rules and config, and return the config's path. Files that exist stay as they are."""
    config, rules = folder / "synfid.yaml", folder / "team_rules.yaml"
    files = {folder / "data" / f"{name}.parquet": make for name, make in _TABLES.items()}
    if not (config.is_file() and config.read_bytes().startswith(_HEADING.encode())):
        taken = [path for path in (config, rules, *files) if path.exists()]
        if taken:
            raise InputError(f"{taken[0]} exists and is not the demo's. Name another folder.")
        write_atomically(rules, _RULES.encode())
        write_atomically(config, _config().encode())
    with working("Simulating card traffic"):
        for path, make in files.items():
            if not path.exists():
                write_atomically(path, make().to_parquet())
    note(f"The demo project is {config}. Its data is simulated.")
    return config
