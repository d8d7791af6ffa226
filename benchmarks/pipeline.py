"""`synfid run` as users wait for it: on small tables, unchanged, with many rules, and the demo."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.pipeline.metadata import MOST_PLOTTED_RULES
from synfid_pipeline.report import figures
from synfid_pipeline.report.charts import Chart
from synfid_pipeline.report.page import render_page
from synfid_pipeline.report.pictures import paint
from synfid_pipeline.study.steps.report import report_content
from synfid_pipeline.study.study import Study

from .common import fastest, processor_seconds, seconds, show, show_targets
from .workloads import varied_rules

ROOT = Path(__file__).parents[1]
WITHOUT_DAGSTER = """
import pathlib, sys
from synfid_pipeline.study.steps.results import scorecard
from synfid_pipeline.study.study import Study

study = Study.load(pathlib.Path(sys.argv[1]))
for partition in study.config.partitions:
    scorecard.get(study.on(partition))
study.publish()
"""


def drawing_seconds(config: Path) -> float:
    """The time to draw, with nothing cached, each plot of a finished project: the report's, and Dagster's."""
    content = report_content(Study.load(config).final())
    charts: list[Chart] = [figures.trigger_rates(table, MOST_PLOTTED_RULES) for table in content.summary.results]
    charts += [figures.entity_sizes(plots.shapes) for plots in content.plots.values()]

    def note(chart: Chart) -> str:
        charts.append(chart)
        return ""

    render_page(content, note)
    distinct = {repr(chart): chart for chart in charts}
    return seconds(lambda: [paint(chart) for chart in distinct.values()])


def project(folder: Path, generators: dict[str, Any], rules: Any = None, **settings: Any) -> Path:
    folder.mkdir()
    if rules:
        (folder / "rules.json").write_text(json.dumps({"rules": rules}))
        settings["rules"] = "rules.json"
    given = {"real": "../real.parquet", "columns": ROLES, "generators": generators, **settings}
    (folder / "synfid.json").write_text(json.dumps(given))
    return folder / "synfid.json"


def python(*arguments: object) -> float:
    """With bytecode cached, as after an install."""
    variables = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, cwd=ROOT, env=variables, check=True, capture_output=True))


def run(config: Path) -> float:
    return python("-m", "synfid_pipeline", "run", "--config", config)


def small_tables(folder: Path) -> dict[str, str]:
    """A real table and four generators' of 3,000 rows each, two of them without ids."""
    tables = [simulate(400, seed, largest=60).iloc[:3000] for seed in range(5)]
    for seed, name in enumerate(names := ["real", "a", "b", "c", "d"]):
        tables[seed].drop(columns=[ROLES["entity"]] * (seed > 2)).to_parquet(folder / f"{name}.parquet")
    return {name: f"../{name}.parquet" for name in names[1:]}


def first_handover() -> None:
    """`init`, `run` and `handover` from a CSV of 20,000 rows, with the audit, over importing three libraries."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        simulate(900, 3, largest=300).iloc[:20_000].to_csv(folder / "payments.csv", index=False)
        python("-m", "tests.kernels")
        config = ["--config", folder / "study" / "synfid.yaml"]
        commands = {
            "init": [folder / "study", "--real", folder / "payments.csv"],
            "run": config,
            "handover": ["ours", *config, "--to", folder / "vendor"],
        }
        times = {
            command: processor_seconds(partial(python, "-m", "synfid_pipeline", command, *arguments))
            for command, arguments in commands.items()
        }
    importing = fastest({"imports": partial(python, "-c", "import dagster, pandas, sklearn")}, 3, processor_seconds)
    show(["Processor seconds", *times, *importing], [["", *(f"{time:.1f}" for time in (times | importing).values())]])
    show_targets([("The three commands over the imports", sum(times.values()) / importing["imports"], "at most", 10)])


def runs() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generators = small_tables(folder)
        python("-m", "tests.kernels")
        config = project(folder / "small", generators)
        first, unchanged = run(config), run(config)
        demo = python("-m", "synfid_pipeline", "demo", folder / "demo")
        drawing = drawing_seconds(folder / "demo" / "synfid.yaml")
        through = run(project(folder / "through", generators, varied_rules(), max_concurrent_runs=1))
        direct = python("-c", WITHOUT_DAGSTER, project(folder / "direct", generators, varied_rules()))
    times = {
        "Four tables of 3,000 rows": first,
        "Unchanged": unchanged,
        "100 rules, in turn": through,
        "The same without Dagster": direct,
        "The demo": demo,
        "Its plots": drawing,
    }
    show(list(times), [[f"{time:.1f} s" for time in times.values()]])
    show_targets([
        ("Drawing's share of the demo", drawing / demo, "at most", 0.2),
        ("Dagster's share of a run with 100 rules", 1 - direct / through, "at most", 0.5),
    ])  # fmt: skip


def main() -> None:
    parts = {"runs": runs, "first-handover": first_handover}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
