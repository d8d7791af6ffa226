"""`synfid run` as users wait for it: the first time, unchanged, and with many rules."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from synfid_pipeline.compiled import compile_all
from synfid_pipeline.generators.references import REFERENCES
from synfid_pipeline.generators.simulator import ROLES, simulate

from .common import seconds, show, show_targets
from .workloads import FIVE, varied_rules

WITHOUT_DAGSTER = "import sys, pathlib, synfid_pipeline.study.study as p; s = p.Study.load(pathlib.Path(sys.argv[1]))\n"
WITHOUT_DAGSTER += "for own in s.config.partitions: p.graph.results.scorecard.get(s.on(own))\ns.publish()"


def project(folder: Path, rules: list[dict[str, Any]], **settings: Any) -> Path:
    folder.mkdir()
    (folder / "rules.json").write_text(json.dumps({"rules": rules}))
    generators = {name: {"reference": name} for name in REFERENCES}
    given = {"real": "../real.parquet", "columns": ROLES, "rules": "rules.json", "generators": generators, **settings}
    (folder / "synfid.json").write_text(json.dumps(given))
    return folder / "synfid.json"


def python(*arguments: object) -> float:
    return seconds(lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True))


def run(config: Path) -> float:
    return python("-m", "synfid_pipeline", "run", "--config", config)


def main() -> None:
    compile_all()
    with tempfile.TemporaryDirectory() as name:
        simulate(5000, largest=2000).to_parquet((folder := Path(name)) / "real.parquet")
        first = run(config := project(folder / "fifteen", FIVE, seeds=[1, 2, 3]))
        unchanged = run(config)
        through = run(project(folder / "through", varied_rules(), max_concurrent_runs=1))
        direct = python("-c", WITHOUT_DAGSTER, project(folder / "direct", varied_rules()))
    heads = ["15 partitions, first run", "Unchanged", "100 rules, 5 partitions", "The same without Dagster"]
    show(heads, [[f"{own:.1f} s" for own in (first, unchanged, through, direct)]])
    show_targets([
        ("Unchanged run over the first", unchanged / first, "at most", 0.1),
        ("Dagster's share of a run with 100 rules", 1 - direct / through, "at most", 0.5),
    ])  # fmt: skip


if __name__ == "__main__":
    main()
