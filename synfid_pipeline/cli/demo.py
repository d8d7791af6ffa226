"""`synfid demo`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..generators.simulator import ROLES, simulate
from ..study.store import write_atomically
from ..study.study import Study
from .console import note, working
from .run import materialize

_HEADING = "# synfid's demo. Every row in data/ is simulated.\n"
_SEEDS = [1, 2]
_REFERENCES = ("real_rows", "independent_columns", "gaussian_copula", "entity_bootstrap")
_cards = partial(simulate, 1500, largest=400)


def _flat_amounts() -> pd.DataFrame:
    rows = _cards(100).drop(columns="card")
    return rows.assign(amount=round(rows["amount"].mean(), 2))


_TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "real": partial(_cards, 0),
    **{f"fresh_draw_{seed}": partial(_cards, 10 + seed) for seed in _SEEDS},
    "flat_amounts": _flat_amounts,
}


def _config() -> str:
    columns = "".join(f"  {role}: {column}\n" for role, column in ROLES.items())
    references = "".join(f"  {name}: {{reference: {name}}}\n" for name in _REFERENCES)
    return f"""{_HEADING}title: Simulated card traffic
real: data/real.parquet
columns:
{columns}rules: [standard, patterns]
generators:
  fresh_draw: data/fresh_draw_{{seed}}.parquet  # other cards from the same simulator, with their ids
  flat_amounts: data/flat_amounts.parquet  # other cards without ids, every amount at the mean
{references}seeds: {_SEEDS}
output: results
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path("demo"), metavar="DIR", help="default: ./demo")


def run(arguments: Namespace) -> int:
    """Write a project with simulated card data and several generators, and run it."""
    config = arguments.folder / "synfid.yaml"
    files = {arguments.folder / "data" / f"{name}.parquet": make for name, make in _TABLES.items()}
    if not (config.is_file() and config.read_bytes().startswith(_HEADING.encode())):
        if taken := [path for path in (config, *files) if path.exists()]:
            raise InputError(f"{taken[0]} exists and is not the demo's. Name another folder.")
        write_atomically(config, _config().encode())
    with working("Simulating card traffic"):
        for path, make in files.items():
            if not path.exists():
                write_atomically(path, make().to_parquet())
    note(f"The demo project is {config}. Its data is simulated.")
    study = Study.load(config)
    return materialize(study, study.config.partitions, as_json=False)
