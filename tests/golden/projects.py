"""Two projects whose summaries are frozen.

After a change that is meant to move a figure, freeze them anew with `python -m tests.golden.projects`.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from synfid_pipeline.generators.simulator import ROLES, simulate
from tests.support import RETAIL, SYNFID, Folder, retail_config

HERE = Path(__file__).parent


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


if __name__ == "__main__":
    for make in (simulated, retail):
        with tempfile.TemporaryDirectory() as folder:
            project = make(Path(folder))
            subprocess.run([*SYNFID, "run"], cwd=folder, check=True)
            (HERE / f"{make.__name__}.json").write_text(json.dumps(project.summary, separators=(",", ":")) + "\n")
