"""Two projects whose figures are frozen.

After a change that is meant to move a figure, freeze them anew with `python -m tests.golden.projects`.
"""

import json
import tempfile
from pathlib import Path

import yaml

from synfid_pipeline.generators.simulator import ROLES, simulate
from tests.golden.snapshot import snapshot
from tests.support import RETAIL, Folder, retail_config

HERE = Path(__file__).parent
HEADING = "# After a change that is meant to move a figure, freeze anew: python -m tests.golden.projects\n"


def _project(path, **settings):
    (path / "synfid.yaml").write_text(json.dumps(settings))
    return Folder(path)


def simulated(path):
    def save(name, cards, seed, change=lambda rows: rows):
        change(simulate(cards, seed, largest=60)).to_parquet(path / f"{name}.parquet")
        return f"{name}.parquet"

    generators = {
        "native": save("native", 400, 1, lambda rows: rows.assign(amount=rows["amount"] * 3)),
        "assigned": save("assigned", 300, 2, lambda rows: rows.drop(columns="card").assign(amount=900.0)),
        "ours": {"model": "histories"},
    }
    return _project(
        path, real=save("real", 400, 0), columns=ROLES, rules=["standard", "patterns"], generators=generators
    )


def retail(path):
    config = retail_config()
    return _project(
        path,
        real=str(RETAIL / config["real"]),
        columns=config["columns"],
        rules=[str(RETAIL / name) for name in config["rules"]],
        generators={"tvae": str(RETAIL / "synthetic/tvae_0.parquet"), "native": {"reference": "entity_bootstrap"}},
    )


def summary_of(make, folder):
    """The JSON summary of the project that `make` writes, evaluated in an empty folder."""
    (folder / "project").mkdir()
    return json.loads(make(folder / "project").summary_from_nothing(folder / "fresh"))


if __name__ == "__main__":
    for make in (simulated, retail):
        with tempfile.TemporaryDirectory() as folder:
            figures = snapshot(summary_of(make, Path(folder)))
        text = yaml.safe_dump(figures, sort_keys=False, default_flow_style=None, width=160)
        (HERE / f"{make.__name__}.yaml").write_text(HEADING + text)
