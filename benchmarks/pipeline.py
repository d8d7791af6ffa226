"""`synfid run` as users wait for it: beside release 531ab2f, unchanged, and with many rules."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from synfid_pipeline.generators.simulator import ROLES, simulate

from .common import seconds, show, show_targets
from .workloads import varied_rules

ROOT, RELEASE = Path(__file__).parents[1], "531ab2f"
WARM_UP = "import synfid_pipeline.cli.main, synfid_pipeline.pipeline.backfill\n"
WARM_UP += "synfid_pipeline.compiled.compile_all()"
WITHOUT_DAGSTER = "import sys, pathlib, synfid_pipeline.study.study as p; s = p.Study.load(pathlib.Path(sys.argv[1]))\n"
WITHOUT_DAGSTER += "for own in s.config.partitions: p.graph.results.scorecard.get(s.on(own))\ns.publish()"


def project(folder: Path, generators: dict[str, Any], rules: Any = None, **settings: Any) -> Path:
    folder.mkdir()
    if rules:
        (folder / "rules.json").write_text(json.dumps({"rules": rules}))
        settings["rules"] = "rules.json"
    given = {"real": "../real.parquet", "columns": ROLES, "generators": generators, **settings}
    (folder / "synfid.json").write_text(json.dumps(given))
    return folder / "synfid.json"


def python(*arguments: object, code: Path = ROOT) -> float:
    """With bytecode cached, as after an install."""
    variables = os.environ | {"PYTHONPATH": str(code), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, cwd=code, env=variables, check=True, capture_output=True))


def run(config: Path, code: Path = ROOT) -> float:
    return python("-m", "synfid_pipeline", "run", "--config", config, code=code)


def released(folder: Path) -> Path:
    """It draws with Matplotlib, which is installed beside it."""
    subprocess.run(["git", "archive", "--output", archive := folder.with_suffix(".zip"), RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, folder)
    if not find_spec("matplotlib"):
        python("-m", "pip", "install", "--target", folder, "--constraint", folder / "constraints.txt", "matplotlib")
    return folder


def small_tables(folder: Path) -> dict[str, str]:
    """A real table and four generators' of 3,000 rows each, two of them without ids."""
    tables = [simulate(400, seed, largest=60).iloc[:3000] for seed in range(5)]
    for seed, name in enumerate(names := ["real", "a", "b", "c", "d"]):
        tables[seed].drop(columns=[ROLES["entity"]] * (seed > 2)).to_parquet(folder / f"{name}.parquet")
    return {name: f"../{name}.parquet" for name in names[1:]}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        generators, old = small_tables(folder := Path(name)), released(Path(name) / "released")
        for code in (ROOT, old):
            python("-c", WARM_UP, code=code)
        before = run(project(folder / "before", generators), old)
        first = run(config := project(folder / "now", generators))
        unchanged = run(config)
        demos = [python("-m", "synfid_pipeline", "demo", folder / f"demo_{c.name}", code=c) for c in (old, ROOT)]
        through = run(project(folder / "through", generators, varied_rules(), max_concurrent_runs=1))
        direct = python("-c", WITHOUT_DAGSTER, project(folder / "direct", generators, varied_rules()))
    heads = [
        f"Four tables of 3,000 rows, {RELEASE}",
        "Now",
        "Unchanged",
        "100 rules, in turn",
        "The same without Dagster",
        f"The demo, {RELEASE}",
        "Now",
    ]
    show(heads, [[f"{own:.1f} s" for own in (before, first, unchanged, through, direct, *demos)]])
    show_targets([
        (f"Four small tables, over {RELEASE}", first / before, "at most", 1 / 3),
        (f"An unchanged run, over {RELEASE}'s first", unchanged / before, "at most", 0.1),
        (f"The demo, over {RELEASE}'s", demos[1] / demos[0], "at most", 1),
        ("Dagster's share of a run with 100 rules", 1 - direct / through, "at most", 0.5),
    ])  # fmt: skip


if __name__ == "__main__":
    main()
