"""synfid as users install it: from a wheel, away from the checkout, and on the oldest dependencies that it allows."""

import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.servers import graphql, ui
from tests.support import ROOT, SHARED, Folder, cards
from tests.test_docs import blocks, commands

pytestmark = pytest.mark.install
PIP = [sys.executable, "-m", "pip", "--quiet"]
EXTRAS = ("delta", "postgres")
FOLLOW_THEIR_USERS = ("dagster", "llvmlite", "pydantic-core")
"""Each release of a dependency demands its own release of these."""


def wheel(source, folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, source], check=True)
    return next(folder.glob("*.whl"))


def oldest():
    """Constraints: each dependency at its lower bound, and theirs as pinned."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    bounds = dict(re.match(r"([\w-]+)>=([\d.]+)", line).groups() for line in needed)
    pinned = dict(re.findall(r"^([\w.-]+)==(.*)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    kept = {name: version for name, version in pinned.items() if not name.startswith(FOLLOW_THEIR_USERS)}
    return "".join(f"{name}=={version}\n" for name, version in (kept | bounds).items())


class Installed:
    def __init__(self, folder):
        self.folder, self.bin, self.wheel = folder, folder / "env" / "bin", wheel(ROOT, folder)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
        (folder / "oldest.txt").write_text(oldest())
        self.add(self.wheel)

    def add(self, *packages):
        install = ["pip", "install", "--python", self.bin / "python", "--constraint", "oldest.txt", *packages]
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *install], cwd=self.folder, check=True)

    def run(self, *command, cwd=None, **variables):
        variables |= {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}", "VIRTUAL_ENV": str(self.bin.parent)}
        done = subprocess.run(
            command, cwd=cwd or self.folder, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-8000:]
        return done


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("installed") / "mes données à tester").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
            patch.delenv(name, raising=False)
        yield Installed(folder)


def test_the_demo_and_the_ui_work_in_a_folder_with_spaces_and_accents(installed):
    assert installed.run("synfid", "demo").stderr.count("Compiling synfid's kernels") == 1
    summary = json.loads((installed.folder / "demo/results/summary.json").read_text())
    verdicts = {row["generator"]: row["decision"]["verdict"] for row in summary["leaderboard"]}
    assert (len(verdicts), len(summary["results"])) == (7, 14)
    assert [verdicts[name] for name in ("ours", "shuffled_columns", "noisy_copy")] == ["fit", "unfit", "unfit"]
    candidates = [row["generator"] for row in summary["leaderboard"] if not row["yardstick"]]
    assert (candidates[0], candidates[-1]) == ("ours", "noisy_copy")
    assert "<svg" in (installed.folder / "demo/results/report.html").read_text(encoding="utf-8")
    with ui(installed.folder / "demo", [installed.bin / "synfid"]) as port:
        nodes = graphql(port, "{ assetNodes { assetKey { path } assetMaterializations(limit: 1) { runId } } }")
    never = [node["assetKey"]["path"] for node in nodes["assetNodes"] if not node["assetMaterializations"]]
    assert sorted(never) == [["generator_inputs"], ["handover"], ["real_file"]]


def test_the_tutorial_ends_in_a_handover_that_its_receiver_can_run(installed):
    folder = installed.folder / "tutorial"
    folder.mkdir()
    cards(400).to_csv(folder / "payments.csv", index=False)
    for language, text in blocks(ROOT / "docs" / "tutorial.md"):
        if language == "yaml":
            name = text.splitlines()[0].removeprefix("# ")
            (folder / name).write_text(text)
        elif language == "python":
            installed.run("python", "-c", text, cwd=folder)
        else:
            for program, *arguments in commands(text):
                if program == "cd":
                    folder /= arguments[0]
                elif arguments[0] != "ui":  # It never ends, and the demo's test starts it.
                    installed.run(program, *arguments, cwd=folder)
    assert folder.name == "vendor"
    assert "big_day" in json.loads((folder / "manifest.json").read_text())["rules"]


def test_a_wheel_built_from_the_git_url_bundles_the_same_files(installed, tmp_path):
    def data(file):
        with zipfile.ZipFile(file) as archive:
            return {name for name in archive.namelist() if not name.endswith(".py")}

    assert data(wheel(f"git+{ROOT.as_uri()}", tmp_path)) == data(installed.wheel)


def test_the_component_of_the_docs_loads_in_a_freshly_scaffolded_project(installed, tmp_path):
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    offline = {"DAGSTER_HOME": str(tmp_path), "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0"}
    create = Path(sys.executable).with_name("create-dagster")
    installed.run(create, "project", "team", "--no-uv-sync", cwd=tmp_path, **offline)
    offline |= {"cwd": (team := tmp_path / "team"), "PYTHONPATH": str(team / "src")}
    installed.run("dg", "scaffold", "defs", "synfid_pipeline.component.SynfidComponent", "cards", **offline)
    [text] = [text for _, text in blocks(ROOT / "docs" / "dagster.md") if text.startswith("# defs.yaml")]
    (team / "src/team/defs/cards/defs.yaml").write_text(text)
    Folder.create(team / "studies" / "cards")
    assert "All definitions loaded successfully" in installed.run("dg", "check", "defs", **offline).stdout
    listed = json.loads(installed.run("dg", "list", "defs", "--json", **offline).stdout)
    assert [job["name"] for job in listed["jobs"]] == ["cards_evaluate"]


def test_the_tests_of_tables_and_figures_pass_on_the_lower_bounds(installed):
    """The demo has tried the pipeline and Matplotlib, and the tutorial SQLGlot. The tables' tests try Babel."""
    installed.add(
        f"{installed.wheel}[{','.join(EXTRAS)}]", "pytest", "hypothesis", "jsonschema", "networkx", "openpyxl", "polars"
    )
    (checkout := installed.folder / "checkout").mkdir()
    for name in ("tests", "rules", "docs", "examples", "benchmarks", "pyproject.toml", "constraints.txt"):
        (checkout / name).symlink_to(ROOT / name)
    if SHARED.exists():
        (installed.folder / "shared").symlink_to(SHARED)
    folders = [f"tests/{name}" for name in ("tables", "api", "golden", "promises", "engine/test_rules.py")]
    installed.run("python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *folders, cwd=checkout)
